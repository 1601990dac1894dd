"""Rounds float32 to float16 with vector instructions, which NumPy's `astype` does not use."""

import numpy as np

from .. import _simd as simd
from .._spec.arguments import Array
from .._spec.dtypes import FLOAT16, FLOAT32
from .arguments import Arguments
from .compiler import compile_kernel
from .copying import Buffers
from .launch import launcher
from .layout import divide_round_up

_TASK_CELLS = 4096
_CELL_SECONDS = 1e-10


def emit(arguments: Arguments) -> None:
    (source, target), lanes = arguments.buffers(Buffers), simd.lanes_of(FLOAT32)
    singles, halves = source.pointer(FLOAT32), target.pointer(FLOAT16)
    first = arguments.first_task * _TASK_CELLS
    end = simd.minimum(arguments.end_task * _TASK_CELLS, source.length(0))
    rest = end & -lanes
    for at in simd.loop(first, rest, lanes):
        halves.store(at, singles.load(at, lanes))
    with simd.when(rest < end):
        halves.store(rest, singles.load(rest, lanes, end - rest), end - rest)


def cast(array: Array, dtype: np.dtype) -> Array:
    """Do as ``array.astype(dtype, copy=False)`` does."""
    if dtype != FLOAT16 or array.dtype != FLOAT32 or not array.size:
        return array.astype(dtype, copy=False)
    result, tasks = np.empty_like(array, dtype), divide_round_up(array.size, _TASK_CELLS)
    launch = launcher(compile_kernel(emit), b"", tasks, array.size * _CELL_SECONDS)
    launch((array.ravel("K"), result.ravel("K")))
    return result
