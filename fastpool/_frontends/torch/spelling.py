"""Spells calls in torch's terms."""

import itertools
from collections.abc import Iterator

from ..._spec.pooling import Pooling
from ..._spec.windows import Sliding
from ..forms import Attributes, Extent, Form, Request, changed, grid_switches


def _sliding(request: Request) -> Attributes:
    optional = changed(padding=(request.before, 0), dilation=(request.dilations, 1))
    attributes = {"kernel_size": request.sizes, "stride": request.strides, **optional}
    # Lists of one entry would do everywhere but in lp_pool1d.
    return {name: each[0] if len(each) == 1 else each for name, each in attributes.items()}


def _adaptive(request: Request) -> Attributes:
    return {"output_size": request.outputs}


def pooling_forms(pooling: Pooling, rank: int) -> Iterator[Form]:
    if rank > 3:
        return

    def shortest(rule: Sliding) -> int:
        return rule.size if rank == 3 else 1  # in 3D, torch leaves padding out of this check

    indices = changed(return_indices=(pooling.indexed is not None, False))
    for ceil in {}, {"ceil_mode": True}:
        if pooling.operation == "max":
            yield Form(f"max_pool{rank}d", _sliding, ceil | indices)
        elif pooling.operation == "norm":
            switches = {"norm_type": pooling.exponent, **ceil}
            yield Form(f"lp_pool{rank}d", _sliding, switches, shortest=shortest)
        else:
            divisors: list[Attributes] = [{}, {"count_include_pad": False}]
            if rank > 1:
                divisors.append({"divisor_override": 1})
            for divisor in divisors:
                yield Form(f"avg_pool{rank}d", _sliding, ceil | divisor, shortest=shortest)
    if pooling.operation == "max":
        yield Form(f"adaptive_max_pool{rank}d", _adaptive, indices)
    elif pooling.operation == "mean":
        yield Form(f"adaptive_avg_pool{rank}d", _adaptive, {})


def sampling_calls() -> Iterator[Attributes]:
    return grid_switches(("bilinear", "nearest", "bicubic"), (False, True))


def resizing_calls(extent: Extent) -> Iterator[Attributes]:
    if extent.channels_last:
        return
    amounts: list[Attributes] = [{"size": extent.sizes}]
    if extent.scales:
        scaled = {"scale_factor": extent.scales}
        amounts = [scaled, {**scaled, "recompute_scale_factor": True}]
    modes = "nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", "lanczos"
    options: list[Attributes] = [{}, {"align_corners": True}]
    if extent.sizes[-1] > 1:  # otherwise torch's antialiasing repeats the first row
        options += [{**option, "antialias": True} for option in options]
    for amount, option, mode in itertools.product(amounts, options, modes):
        yield {**amount, "mode": mode, **option}
