"""Spells a pooling in ONNX's terms."""

from collections.abc import Iterator

from ..._spec.pooling import Pooling
from ..._spec.windows import Sliding
from ..forms import Attributes, Form, Windows, changed, leaves_gaps

_OP_TYPES = {"max": "MaxPool", "mean": "AveragePool", "norm": "LpPool"}


def _sliding(windows: Windows) -> Attributes:
    return {"kernel_shape": windows.sizes} | changed(
        strides=(windows.strides, 1),
        pads=(windows.before + windows.after, 0),
        dilations=(windows.dilations, 1),
    )


def runs_in_onnxruntime(rule: Sliding, length: int) -> bool:
    """It refuses pads as large as the window, and misplaces some windows of ``auto_pad``."""
    if isinstance(rule.padding, str):
        return rule.dilation == 1 and not leaves_gaps(rule, length)
    return max(rule.padding) < rule.size


def pooling_forms(pooling: Pooling, rank: int) -> Iterator[Form]:
    op_type, exponent = _OP_TYPES[pooling.operation], pooling.exponent
    if pooling.operation == "norm" and not (exponent > 0 and exponent.is_integer()):
        return
    power = {"p": int(exponent)} if pooling.operation == "norm" else {}
    divisors: list[Attributes] = [{}]
    if pooling.operation == "mean":
        divisors.append({"count_include_pad": 1})
    placings: list[Attributes] = [{}, {"ceil_mode": 1}]
    placings += [{"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}]
    for placing in placings:
        for divisor in divisors:
            yield Form(
                op_type, _sliding, placing | divisor | power, is_reliable=runs_in_onnxruntime
            )
    yield Form(f"Global{op_type}", lambda windows: {}, power)
