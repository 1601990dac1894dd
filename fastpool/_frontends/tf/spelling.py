"""Spells calls in TensorFlow's terms."""

import functools
from collections.abc import Iterator

from ..._spec.pooling import Pooling
from ..._spec.windows import Sliding
from ..forms import Attributes, Extent, Form, Request, leaves_gaps
from .pooling import SPATIAL


def _sliding(request: Request) -> Attributes:
    return {"ksize": request.sizes, "strides": request.strides}


def _padded(channels_last: bool, request: Request) -> Attributes:
    pairs = [[0, 0], *map(list, zip(request.before, request.after, strict=True))]
    pairs.insert(len(pairs) if channels_last else 1, [0, 0])
    return _sliding(request) | {"padding": pairs}


def _dilated(request: Request) -> Attributes:
    return {"window_shape": request.sizes, "dilations": request.dilations}


def pooling_forms(pooling: Pooling, rank: int) -> Iterator[Form]:
    if rank > 3 or pooling.operation == "norm":
        return

    def is_reliable(rule: Sliding, length: int) -> bool:
        return rank < 3 or not leaves_gaps(rule, length)

    kind = "max" if pooling.operation == "max" else "avg"
    op = f"{kind}_pool{rank}d"
    for last in True, False:
        layout = {} if last else {"data_format": f"NC{SPATIAL[rank]}"}
        for padding in "VALID", "SAME":
            yield Form(op, _sliding, {"padding": padding, **layout}, last, is_reliable)
        yield Form("pool", _dilated, {"pooling_type": kind.upper(), **layout}, last)
        yield Form(op, functools.partial(_padded, last), layout, last)


def sampling_calls() -> Iterator[Attributes]:
    return iter(())


def resizing_calls(extent: Extent) -> Iterator[Attributes]:
    if extent.scales or not extent.channels_last:
        return
    for method in "nearest", "bilinear", "bicubic", "lanczos3":  # no other framework has the rest
        yield {"size": extent.sizes, "method": method}
        yield {"size": extent.sizes, "method": method, "antialias": True}
