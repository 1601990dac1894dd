"""A workload as a call of fastpool, with everything else done beforehand."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import fastpool

from .inputs import Array, Inputs, make_inputs, stream
from .spelling import SPELLINGS, native, onnx_inputs, require
from .workload import Workload


def as_arrays(result: Any) -> list[Array]:
    """Give plain arrays, with NaN for what is masked."""
    results = result if isinstance(result, tuple | list) else [result]
    return [each.filled(np.nan) if np.ma.isMA(each) else np.asarray(each) for each in results]


def channels_last(x: Array) -> Array:
    return np.moveaxis(x, 1, -1)


def from_channels_last(result: Any) -> list[Array]:
    return [np.moveaxis(each, -1, 1) for each in as_arrays(result)]


def from_picture(picture: Any) -> list[Array]:
    return [np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)[None]]


def as_picture(x: Array) -> Array:
    return x[0, 0] if x.shape[1] == 1 else channels_last(x)[0]


class Call(NamedTuple):
    """Only `run` is timed. `read` turns its result into (N, C, *spatial) arrays, for checking."""

    run: Callable[[], Any]
    read: Callable[[Any], list[Array]] = as_arrays

    def results(self) -> list[Array]:
        return self.read(self.run())


def fastpool_call(workload: Workload, inputs: Inputs) -> Call:
    if workload.passes != "forward":
        return Call(_gradient(workload, inputs))
    require(workload.api == "native" or workload.missing == "none")
    name, arguments = SPELLINGS[workload.api](workload)
    module = importlib.import_module(f"fastpool.{workload.api}".removesuffix(".native"))
    if workload.api == "onnx":
        return Call(partial(module.run, name, *onnx_inputs(workload, inputs.operands), **arguments))
    function = getattr(module, name)
    if workload.api == "pillow":
        return Call(partial(function, as_picture(inputs.x), **arguments), from_picture)
    if workload.api == "tf" and workload.layout == "last":
        return Call(partial(function, channels_last(inputs.x), **arguments), from_channels_last)
    return Call(partial(function, *inputs.operands, **arguments))


def _gradient(workload: Workload, inputs: Inputs) -> Callable[[], Any]:
    name, arguments = native(workload)
    require(workload.api == "native" and hasattr(fastpool.grad, name))
    forward = partial(getattr(fastpool, name), *inputs.operands, **arguments)
    backward = partial(getattr(fastpool.grad, name), inputs.upstream, *inputs.operands, **arguments)
    keeps_indices = name.endswith(("max_pool", "min_pool")) and not workload.recompute

    def run_forward() -> dict[str, Array]:
        if keeps_indices:
            return {"indices": forward(return_indices=True)[1]}
        if workload.passes == "both":
            forward()
        return {}

    if workload.passes == "backward":
        return partial(backward, **run_forward())
    return lambda: backward(**run_forward())


def on_new_shapes(
    prepare: Callable[[Workload, Inputs], Call], workload: Workload
) -> Callable[[], None]:
    """Give a function that makes one call on each of a stream of shapes."""
    runs = [prepare(*each).run for each in stream(workload)]

    def run_all() -> None:
        for run in runs:
            run()

    return run_all


def prepared(workload: Workload) -> Callable[[], Any]:
    """Make the inputs and call once, so that later calls compile nothing."""
    if workload.shapes == "new":
        run = on_new_shapes(fastpool_call, workload)
    else:
        run = fastpool_call(workload, make_inputs(workload)).run
    run()
    return run


def first_call(workload: Workload) -> Callable[[], Any]:
    """Give a call that has its kernels, from a neighbouring shape, but was never made itself."""
    prepared(workload.grown([2] * workload.rank))
    return fastpool_call(workload, make_inputs(workload)).run
