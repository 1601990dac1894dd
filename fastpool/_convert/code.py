"""Writes steps as Python for their framework. The code reads ``x``, and leaves ``y``."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._spec.arguments import Array
from .calls import takes_grid
from .steps import Call, Crop, Pad, Scale, Step, Transpose, transposes


class Code(NamedTuple):
    imports: list[str]
    lines: list[str]


def write(call: Call, steps: Sequence[Step], ndim: int) -> Code:
    if call.framework == "onnx":
        return _model(call, steps, ndim)
    if call.framework == "tf" and "data_format" in call.attributes:
        number = steps.index(call)
        steps = [*steps[:number], *_with_channels_last(call), *steps[number + 1 :]]
    dialect = _DIALECTS[call.framework]
    inputs = ["x", *["y"] * (len(steps) - 1)]
    lines = [f"y = {_expression(dialect, step, x)}" for step, x in zip(steps, inputs, strict=True)]
    return Code(list(dialect.imports), lines)


def _with_channels_last(call: Call) -> list[Step]:
    """Restate a channels-first call of TensorFlow, which it runs on a CPU only with oneDNN."""
    attributes = dict(call.attributes)
    ndim = len(attributes.pop("data_format"))
    there, back = transposes(ndim, to_channels_last=True)
    if isinstance(padding := attributes.get("padding"), list):
        attributes["padding"] = [padding[axis] for axis in there.axes]
    return [there, Call("tf", call.op, attributes), back]


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value}"'  # only ever one of the front ends' own words
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value)


def _keywords(attributes: Mapping[str, Any]) -> Iterator[str]:
    return (f"{name}={_literal(value)}" for name, value in attributes.items())


def _runs(factors: Array) -> str:
    """Write a flat list in which long runs of one value are short, as in ``[1.0] * 9 + [2.0]``."""
    runs = [
        (text, len(list(run)))
        for text, run in itertools.groupby(map(_literal, factors.ravel().tolist()))
    ]
    lists = []
    for long, group in itertools.groupby(runs, lambda run: run[1] > 2):
        if long:
            lists += [f"[{text}] * {count}" for text, count in group]
        else:
            lists.append(f"[{', '.join(text for text, count in group for _ in range(count))}]")
    return " + ".join(lists)


def _index(entry: slice | int | None) -> str:
    if not isinstance(entry, slice):
        return repr(entry)
    bounds = ["" if bound is None else str(bound) for bound in (entry.start, entry.stop)]
    return ":".join(bounds if entry.step is None else [*bounds, str(entry.step)])


class _Dialect(NamedTuple):
    """Templates for a framework that computes as it goes."""

    imports: tuple[str, ...]
    module: str
    transpose: str
    pad: str
    factors: str


_DIALECTS = {
    "torch": _Dialect(
        ("import torch.nn.functional as F",),
        "F",
        "{x}.permute({axes})",
        "F.pad({x}, {last_axis_first}, value={value})",
        "x.new_tensor({values}).reshape({shape})",
    ),
    "tf": _Dialect(
        ("import tensorflow as tf",),
        "tf.nn",
        "tf.transpose({x}, {axes})",
        "tf.pad({x}, {pairs}, constant_values={value})",
        "tf.constant({values}, y.dtype, {shape})",
    ),
    "paddle": _Dialect(
        ("import paddle", "import paddle.nn.functional as F"),
        "F",
        "paddle.transpose({x}, {axes})",
        "F.pad({x}, {first_axis_first}, value={value})",
        "paddle.to_tensor({values}, y.dtype).reshape({shape})",
    ),
}


def _expression(dialect: _Dialect, step: Step, x: str) -> str:
    match step:
        case Call(op=op, attributes=attributes):
            arguments = x, *(["grid"] if takes_grid(step) else []), *_keywords(attributes)
            module = "tf.image" if op == "resize" else dialect.module
            return f"{module}.{op}({', '.join(arguments)})"
        case Transpose(axes):
            return dialect.transpose.format(x=x, axes=_literal(axes))
        case Pad(widths, value):
            return dialect.pad.format(
                x=x,
                value=_literal(value),
                pairs=_literal(widths),
                first_axis_first=_flat(widths),
                last_axis_first=_flat(reversed(widths)),
            )
        case Crop(slices):
            return f"{x}[{', '.join(map(_index, slices))}]"
    factors = [
        dialect.factors.format(values=_runs(part), shape=_literal(part.shape))
        if part.ndim
        else _literal(part.item())
        for part in step.parts
    ]
    return " * ".join([x, *factors])


def _flat(pairs: Iterable[Sequence[int]]) -> list[int]:
    return list(itertools.chain(*pairs))


class _Node(NamedTuple):
    """An ONNX node. Its first input is the output of the node before."""

    op_type: str
    constants: Mapping[str, str | None]  # its other inputs, as code; None is one left out
    attributes: Mapping[str, Any]


def _integers(values: Iterable[int]) -> str:
    return f"np.int64({list(values)})"


def _nodes(step: Step) -> Iterator[_Node]:
    match step:
        case Call(op=op, attributes=attributes):
            given = dict(attributes)
            constants: dict[str, str | None] = {}
            if op == "Resize":
                constants["roi"] = None
                constants["scales"] = (
                    f"np.float32({given.pop('scales')})" if "scales" in given else None
                )
                if "sizes" in given:
                    constants["sizes"] = _integers(given.pop("sizes"))
            yield _Node(op, constants, given)
        case Transpose(axes):
            yield _Node("Transpose", {}, {"perm": axes})
        case Pad(widths, value):
            pads = _integers(_flat(zip(*widths, strict=True)))
            yield _Node("Pad", {"pads": pads, "value": f"np.float32({_literal(value)})"}, {})
        case Crop(slices):
            yield from _crop_nodes(slices)
        case Scale(parts=parts):
            for part in parts:
                factors = f"np.float32({_runs(part)}).reshape({_literal(part.shape)})"
                yield _Node("Mul", {"factors": factors}, {})


def _crop_nodes(slices: Sequence[slice | int | None]) -> Iterator[_Node]:
    if slices[0] is None:
        yield _Node("Unsqueeze", {"axes": _integers([0])}, {})
    cuts = {n: cut for n, cut in enumerate(slices) if isinstance(cut, slice) and cut != slice(None)}
    if cuts:
        constants = {
            "starts": _integers(cut.start or 0 for cut in cuts.values()),
            "ends": _integers(cut.stop or 2**63 - 1 for cut in cuts.values()),
            "axes": _integers(cuts),
            "steps": _integers(cut.step or 1 for cut in cuts.values()),
        }
        yield _Node("Slice", constants, {})
    if slices[0] == 0:
        yield _Node("Squeeze", {"axes": _integers([0])}, {})


def _made(op_type: str, reads: list[str], output: str, attributes: Mapping[str, Any]) -> str:
    arguments = *map(_literal, (op_type, reads, [output])), *_keywords(attributes)
    return f"    helper.make_node({', '.join(arguments)}),"


def _session(call: Call, steps: Sequence[Step]) -> list[str]:
    if call.op != "Resize" or not any(isinstance(step, Transpose) for step in steps):
        return ["session = onnxruntime.InferenceSession(model.SerializeToString())"]
    return [
        "# onnxruntime would merge the transposes into a Resize that it cannot run.",
        "options = onnxruntime.SessionOptions()",
        "options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL",
        "session = onnxruntime.InferenceSession(model.SerializeToString(), options)",
    ]


def _model(call: Call, steps: Sequence[Step], ndim: int) -> Code:
    """Write code that builds a float32 model, and runs it in onnxruntime."""
    nodes = [node for step in steps for node in _nodes(step)]
    inputs = ["x", "grid"] if takes_grid(call) else ["x"]
    made, constants, reads = [], [], inputs
    for number, node in enumerate(nodes, 1):
        for role, value in node.constants.items():
            reads = [*reads, f"{role}{number}" if value else ""]
            if value:
                constants.append(f'    numpy_helper.from_array({value}, "{reads[-1]}"),')
        output = "y" if number == len(nodes) else f"step{number}"
        made.append(_made(node.op_type, reads, output, node.attributes))
        reads = [output]

    def declared(*names: str) -> str:
        info = "helper.make_tensor_value_info({}, TensorProto.FLOAT, [None] * {})"
        return f"[{', '.join(info.format(_literal(name), ndim) for name in names)}]"

    # Below opset 22, ONNX's shape inference miscounts ceil_mode's windows. But onnxruntime has
    # no GlobalLpPool of that opset.
    opset = 21 if call.op == "GlobalLpPool" else 22
    feeds = ", ".join(f'"{name}": {name}' for name in inputs)
    imports = [
        "import numpy as np",
        "import onnxruntime",
        "from onnx import TensorProto, helper, numpy_helper",
    ]
    lines = [
        "nodes = [",
        *made,
        "]",
        *(["constants = [", *constants, "]"] if constants else ["constants = []"]),
        f"inputs = {declared(*inputs)}",
        f"outputs = {declared('y')}",
        'graph = helper.make_graph(nodes, "recipe", inputs, outputs, constants)',
        f'opsets = [helper.make_opsetid("", {opset})]',
        "model = helper.make_model(graph, opset_imports=opsets, ir_version=10)",
        *_session(call, steps),
        f"(y,) = session.run(None, {{{feeds}}})",
    ]
    return Code(imports, lines)
