"""Reads and runs a `Call`, through its framework's front end."""

import inspect
from types import ModuleType
from typing import Any, Literal

from numpy.typing import ArrayLike

from .. import onnx, paddle, tf, torch
from .._frontends.onnx import pooling as onnx_pooling
from .._frontends.onnx import resizing as onnx_resizing
from .._frontends.onnx import sampling as onnx_sampling
from .._frontends.onnx import spelling as onnx_spelling
from .._frontends.paddle import pooling as paddle_pooling
from .._frontends.paddle import resizing as paddle_resizing
from .._frontends.paddle import sampling as paddle_sampling
from .._frontends.paddle import spelling as paddle_spelling
from .._frontends.tf import pooling as tf_pooling
from .._frontends.tf import resizing as tf_resizing
from .._frontends.tf import spelling as tf_spelling
from .._frontends.torch import pooling as torch_pooling
from .._frontends.torch import resizing as torch_resizing
from .._frontends.torch import sampling as torch_sampling
from .._frontends.torch import spelling as torch_spelling
from .._spec.arguments import as_array, as_integer
from .._spec.dtypes import FLOAT32
from .._spec.pooling import Pooling
from .._spec.resizing import Resizing
from .._spec.sampling import Sampling
from .steps import TITLES, Call, Framework

Kind = Literal["pooling", "sampling", "resizing"]

SPELLINGS: dict[Framework, ModuleType] = {
    "torch": torch_spelling,
    "onnx": onnx_spelling,
    "tf": tf_spelling,
    "paddle": paddle_spelling,
}
_MODULES: dict[Framework, ModuleType] = {"torch": torch, "tf": tf, "paddle": paddle}

# By framework and op: the kind of the op, and what reads its attributes.
READERS: dict[Framework, dict[str, tuple[Kind, Any]]] = {
    "torch": {
        **{pooler.name: ("pooling", pooler) for pooler in torch_pooling.POOLERS},
        "grid_sample": ("sampling", torch_sampling.GRID),
        "interpolate": ("resizing", torch_resizing),
    },
    "onnx": {
        **{operator.name: ("pooling", operator) for operator in onnx_pooling.OPERATORS},
        "GridSample": ("sampling", onnx_sampling.OPERATORS[0]),
        **{operator.name: ("resizing", operator) for operator in onnx_resizing.OPERATORS},
    },
    "tf": {
        **{pooler.name: ("pooling", pooler) for pooler in tf_pooling.POOLERS},
        "resize": ("resizing", tf_resizing),
    },
    "paddle": {
        **{pooler.name: ("pooling", pooler) for pooler in paddle_pooling.POOLERS},
        "grid_sample": ("sampling", paddle_sampling.GRID),
        "interpolate": ("resizing", paddle_resizing),
    },
}
_SIGNATURES = {
    (framework, op): inspect.signature(getattr(module, op))
    for framework, module in _MODULES.items()
    for op in READERS[framework]
}
_RESIZE_INPUTS = "roi", "scales", "sizes"


def kind_of(call: Call) -> Kind:
    known, title = READERS[call.framework], TITLES[call.framework]
    if call.op not in known:
        raise ValueError(f"op must be one of {title}'s {', '.join(known)}, not {call.op!r}.")
    return known[call.op][0]


def op_for(framework: Framework, kind: Kind) -> str:
    """Give the name of a framework's grid sampling or resize, or "" if it has none."""
    return next((op for op, (its, _) in READERS[framework].items() if its == kind), "")


def takes_grid(call: Call) -> bool:
    return kind_of(call) == "sampling"


def arguments_of(call: Call) -> dict[str, Any]:
    """Give the keywords for a call's reader: its arguments after the arrays, with defaults."""
    attributes = dict(call.attributes)
    if call.framework == "onnx":
        outputs, opset = attributes.pop("outputs", 1), attributes.pop("opset", None)
        return {"outputs": outputs, "opset": opset, "attributes": attributes}
    arrays = 1 + takes_grid(call)
    signature = _SIGNATURES[call.framework, call.op]
    bound = signature.bind(*[None] * arrays, **attributes)
    bound.apply_defaults()
    arguments = list(bound.arguments.items())[arrays:]
    return {name: value for name, value in arguments if name != "name"}


def _reader(call: Call) -> Any:
    return READERS[call.framework][call.op][1]


def read_pooling(call: Call, ndim: int) -> Pooling:
    if kind_of(call) != "pooling":
        raise ValueError(f"call must be a pooling, not {call.op}.")
    return _reader(call).describe(ndim, FLOAT32, **arguments_of(call))


def read_if_valid(call: Call, rank: int) -> Pooling | None:
    """Read a pooling of so many spatial axes, or give None if its front end refuses it."""
    try:
        return read_pooling(call, rank + 2)
    except (TypeError, ValueError):
        return None


def read_sampling(call: Call, ndim: int) -> Sampling:
    arguments = arguments_of(call)
    if call.framework == "onnx":
        return _reader(call).describe(ndim, ndim, *arguments.values())
    if call.framework == "torch" and arguments["align_corners"] is None:
        arguments["align_corners"] = False
    return _reader(call).describe([(ndim, FLOAT32)] * 2, *arguments.values())


def read_resizing(call: Call, ndim: int) -> Resizing:
    reader, arguments = _reader(call), arguments_of(call)
    if call.framework != "onnx":
        return reader.describe(ndim, FLOAT32, **arguments)
    attributes, opset = arguments["attributes"], arguments["opset"]
    own = reader.defaults_at(None if opset is None else as_integer("opset", opset))
    inputs = {name: attributes.pop(name, None) for name in _RESIZE_INPUTS if name not in own}
    values = {
        name: as_array(name, value).ravel().tolist() or None
        for name, value in inputs.items()
        if value is not None
    }
    return reader.describe(ndim, FLOAT32, tuple(arguments.values()), values)


def run(call: Call, *arrays: ArrayLike) -> Any:
    attributes = dict(call.attributes)
    if call.framework != "onnx":
        return getattr(_MODULES[call.framework], call.op)(*arrays, **attributes)
    inputs = [attributes.pop(name, None) for name in _RESIZE_INPUTS if call.op == "Resize"]
    return onnx.run(call.op, *arrays, *inputs, **attributes)[0]
