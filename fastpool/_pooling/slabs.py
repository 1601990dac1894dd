"""Gathers chosen cells along each axis into a dense array, which NumPy does slowly for pixels.

Two tables hold offsets in bytes: one for the slower axes, and one for the faster. A task takes one
entry of the first, and adds each of the second.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments
from .._runtime.compiler import compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import Layout, allocator
from .._spec.arguments import Array
from .._spec.dtypes import INT64
from .._spec.windows import Positions

_ENOUGH_FASTER = 64  # entries, over which the start of a task is spread
_MOST_KEPT = 2**13  # entries, from one call to the next
_CELL_SECONDS = 4e-10


class Buffers(NamedTuple):
    source: Any
    slab: Any
    slower: Any
    faster: Any


def emit(arguments: Arguments, itemsize: int) -> None:
    source, slab, slower, faster = arguments.buffers(Buffers)
    count, bits = faster.length(0), np.dtype(f"u{itemsize}")
    for task in simd.loop(arguments.first_task, arguments.end_task):
        origin = source.pointer("u1").at(slower.pointer(INT64).load(task))
        row = slab.pointer(bits).moved(task * count)
        for at in simd.loop(0, count):
            row.store(at, simd.load(origin + faster.pointer(INT64).load(at), bits))


def gatherer(
    layout: Layout, cells: Mapping[int, Positions], order: Sequence[int]
) -> Callable[[Array], Array]:
    """Give what gathers from arrays of one layout. The other axes keep all their cells."""
    shape, strides, dtype = layout
    lengths = tuple(len(cells[axis]) if axis in cells else n for axis, n in enumerate(shape))
    new_slab, split = allocator(lengths, dtype, order), len(order)
    while split and math.prod([lengths[axis] for axis in order[split:]]) < _ENOUGH_FASTER:
        split -= 1

    def table(axes: Sequence[int]) -> Positions:
        offsets = np.zeros(1, INT64)
        for axis in axes:
            if lengths[axis] != 1 or axis in cells:
                chosen = cells[axis] if axis in cells else np.arange(shape[axis])
                offsets = (offsets[:, None] + chosen * strides[axis]).ravel()
        return offsets

    kept: tuple[Any, ...] = ()

    def gather(x: Array) -> Array:
        nonlocal kept
        slab, tables = new_slab(), kept or (table(order[:split]), table(order[split:]))
        kept = tables if len(tables[0]) + len(tables[1]) <= _MOST_KEPT else ()
        if slab.size:
            kernel = compile_kernel(emit, dtype.itemsize)
            launcher(kernel, b"", len(tables[0]), _CELL_SECONDS * slab.size)((x, slab, *tables))
        return slab

    return gather
