"""Spells calls in ONNX's terms."""

import itertools
from collections.abc import Iterator

from ..._spec.pooling import Pooling
from ..._spec.windows import Sliding
from ..forms import Attributes, Extent, Form, Request, changed, grid_switches, leaves_gaps

_OP_TYPES = {"max": "MaxPool", "mean": "AveragePool", "norm": "LpPool"}


def _unpadded(request: Request) -> Attributes:
    steps = changed(strides=(request.strides, 1), dilations=(request.dilations, 1))
    return {"kernel_shape": request.sizes, **steps}


def _padded(request: Request) -> Attributes:
    return _unpadded(request) | changed(pads=(request.before + request.after, 0))


def runs_in_onnxruntime(rule: Sliding, length: int) -> bool:
    """It refuses pads as large as the window, and misplaces some windows of ``auto_pad``."""
    if isinstance(rule.padding, str):
        return rule.dilation == 1 and not leaves_gaps(rule, length)
    return max(rule.padding) < rule.size


def pooling_forms(pooling: Pooling, rank: int) -> Iterator[Form]:
    op_type, exponent = _OP_TYPES[pooling.operation], pooling.exponent
    if rank > 3:  # which onnxruntime refuses
        return
    if pooling.operation == "norm" and not (exponent > 0 and exponent.is_integer()):
        return
    power = {"p": int(exponent)} if pooling.operation == "norm" else {}
    divisors: list[Attributes] = [{}]
    if pooling.operation == "mean":
        divisors.append({"count_include_pad": 1})
    placings: list[Attributes] = [{}, {"ceil_mode": 1}]
    placings += [{"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}]
    for placing in placings:
        spell = _unpadded if "auto_pad" in placing else _padded
        for divisor in divisors:
            yield Form(op_type, spell, placing | divisor | power, is_reliable=runs_in_onnxruntime)
    yield Form(f"Global{op_type}", lambda request: {}, power)


def sampling_calls() -> Iterator[Attributes]:
    return grid_switches(("linear", "nearest", "cubic"), (0, 1))


def resizing_calls(extent: Extent) -> Iterator[Attributes]:
    first = 1 if extent.channels_last else 2
    axes = list(range(first, first + len(extent.sizes)))
    amount: Attributes = {"sizes": extent.sizes, "axes": axes}
    if extent.scales:
        amount = {"scales": [1.0] * first + extent.scales + [1.0] * (2 - first)}
    roundings = "floor", "round_prefer_ceil", "round_prefer_floor", "ceil"
    filters: list[Attributes] = [{"mode": "nearest", "nearest_mode": each} for each in roundings]
    smooth = {"antialias": 1, "exclude_outside": 1}
    # With the channels last, onnxruntime has no linear in 3-D, and shrinks by no plain cubic.
    if len(axes) != 3 or not extent.channels_last:
        filters += [{"mode": "linear"}, {"mode": "linear", **smooth}]
    if len(axes) == 2:
        cubic = {"mode": "cubic", "cubic_coeff_a": extent.slope}
        if not (extent.channels_last and extent.shrinks):
            filters += [cubic, {**cubic, "exclude_outside": 1}]
        filters.append({**cubic, **smooth})
    maps = "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"
    for switches, map in itertools.product(filters, maps):
        yield {**amount, **switches, "coordinate_transformation_mode": map}
