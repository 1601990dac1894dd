"""Reads and runs a `Call`, through its framework's front end."""

import inspect
from collections.abc import Callable, Collection
from types import ModuleType
from typing import Any

from numpy.typing import ArrayLike

from .. import onnx, paddle, tf, torch
from .._frontends.onnx import pooling as onnx_pooling
from .._frontends.paddle import pooling as paddle_pooling
from .._frontends.tf import pooling as tf_pooling
from .._frontends.torch import pooling as torch_pooling
from .._spec.dtypes import FLOAT32
from .._spec.pooling import Pooling
from .steps import TITLES, Call, Framework

_MODULES: dict[Framework, ModuleType] = {"torch": torch, "tf": tf, "paddle": paddle}

_POOLERS = {
    "torch": torch_pooling.POOLERS,
    "onnx": [operator.pooler for operator in onnx_pooling.OPERATORS],
    "tf": tf_pooling.POOLERS,
    "paddle": paddle_pooling.POOLERS,
}
POOLINGS: dict[str, dict[str, Callable[..., Pooling]]] = {
    framework: {pooler.name: pooler.describe for pooler in poolers}
    for framework, poolers in _POOLERS.items()
}


def arguments_of(call: Call, inputs: int = 1) -> dict[str, Any]:
    """Give the keywords for a call's reader: its arguments after the `inputs`, with defaults."""
    attributes = dict(call.attributes)
    if call.framework == "onnx":
        outputs, opset = attributes.pop("outputs", 1), attributes.pop("opset", None)
        return {"outputs": outputs, "opset": opset, "attributes": attributes}
    signature = inspect.signature(getattr(_MODULES[call.framework], call.op))
    bound = signature.bind(*[None] * inputs, **attributes)
    bound.apply_defaults()
    arguments = list(bound.arguments.items())[inputs:]
    return {name: value for name, value in arguments if name != "name"}


def known_ops(framework: Framework) -> list[str]:
    return list(POOLINGS[framework])


def check_op(call: Call, known: Collection[str]) -> None:
    if call.op not in known:
        title = TITLES[call.framework]
        raise ValueError(f"op must be one of {title}'s {', '.join(known)}, not {call.op!r}.")


def read_pooling(call: Call, ndim: int) -> Pooling:
    """Give what a call means for floats."""
    readers = POOLINGS[call.framework]
    check_op(call, readers)
    return readers[call.op](ndim, FLOAT32, **arguments_of(call))


def run(call: Call, *inputs: ArrayLike) -> Any:
    if call.framework == "onnx":
        return onnx.run(call.op, *inputs, **call.attributes)[0]
    return getattr(_MODULES[call.framework], call.op)(*inputs, **call.attributes)


def takes_grid(call: Call) -> bool:
    return call.op in ("grid_sample", "GridSample")
