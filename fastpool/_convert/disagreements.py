"""The calls on which runtimes are known to give different results."""

from collections.abc import Iterator
from dataclasses import replace

from .._frontends.forms import leaves_gaps
from .._spec.arguments import Shape
from .._spec.pooling import Pooling
from .._spec.shapes import Unknown
from .._spec.windows import Sliding
from .goals import lengths_for
from .steps import Call
from .tables import all_taps, overhang

MARK = "Runtimes disagree"


def about_pooling(call: Call, pooling: Pooling, shape: Shape) -> list[str]:
    """Give a note for each disagreement that some length allowed by `shape` meets."""
    reasons: list[str] = []
    for axis, rule in pooling.windows.items():
        if not isinstance(rule, Sliding):
            continue
        for length in lengths_for(rule) if isinstance(shape[axis], Unknown) else [shape[axis]]:
            if not all_taps(rule.on(length)).taps.all():
                reasons.append("a window has no cell of the input, and its value varies")
            if call.framework == "onnx":
                reasons += _in_onnx(call, pooling, rule, length)
    return [f"{MARK}: {reason}." for reason in dict.fromkeys(reasons)]


def _in_onnx(call: Call, pooling: Pooling, rule: Sliding, length: int) -> Iterator[str]:
    windows, pads = rule.on(length), rule.pads(length)
    if isinstance(rule.padding, str):
        if rule.dilation > 1:
            yield "onnxruntime leaves dilation out of SAME padding"
        if leaves_gaps(rule, length):
            yield "onnxruntime lets SAME padding be negative, which can shift the windows"
        return
    if max(pads) >= rule.size:
        yield "onnxruntime refuses pads as large as the window"
    if rule.span > length + sum(pads):
        yield "the window is longer than the padded input, which OpenVINO refuses"
    if rule.rounding != "ceil":
        return
    if replace(rule, rounding="ceil_keep").count(length) > windows.outputs:
        yield (
            "ceil_mode's last window would start in the padding. onnxruntime drops it, but "
            "OpenVINO's MaxPool and ONNX's shape inference below opset 22 keep it"
        )
    if overhang(windows) > pads[1]:
        if call.attributes.get("auto_pad") in ("VALID", b"VALID"):
            yield "VALID obeys ceil_mode in onnxruntime, but not by the specification's formula"
        if rule.counting == "padded":
            yield "ONNX's evaluator and OpenVINO can count ceil_mode's overhang in the divisor"
        if pooling.operation == "norm":
            yield "OpenVINO rescales the norm of a window that ceil_mode cuts short"
        if pooling.operation != "max" and overhang(windows) > pads[1] + 1:
            yield "ONNX's evaluator shifts the windows if ceil_mode overhangs by two cells or more"
