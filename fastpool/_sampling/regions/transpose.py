"""Copies features between planes and channels side by side."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._runtime.compiler import Kernel, compile_kernel
from ..._runtime.launch import launcher
from ..._runtime.records import Count, Record
from ..._simd import Vector
from ..._spec.sampling import float_for
from ..shuffles import transposed

Item = TypeVar("Item")

_TILE = 256  # rows and columns in a task
_BYTE_SECONDS = 5e-11


class Buffers(NamedTuple, Generic[Item]):
    source: Item  # dense matrices, one after another
    target: Item


class Job(Record):
    rows: Count  # of a source matrix
    columns: Count


def side(dtype: np.dtype) -> int:
    """Count the rows of the squares. Matrices must have at least as many rows and columns."""
    return simd.lanes_of(float_for(dtype))


def compile_transpose(dtype: np.dtype) -> Kernel:
    return compile_kernel(
        emit, np.dtype(f"{'f' if dtype.itemsize >= 4 else 'u'}{dtype.itemsize}"), side(dtype)
    )


def plan(
    kernel: Kernel, itemsize: int, matrices: int, rows: int, columns: int
) -> Callable[[tuple[Any, ...]], int]:
    tasks = matrices * max(rows // _TILE, 1) * max(columns // _TILE, 1)
    seconds = matrices * rows * columns * itemsize * _BYTE_SECONDS
    return launcher(kernel, Job.pack(rows=rows, columns=columns), tasks, seconds)


def emit(arguments: Arguments, dtype: np.dtype, lanes: int) -> None:
    job, buffers = Job.read(arguments.job), arguments.buffers(Buffers)
    down, across = (simd.maximum(length // _TILE, 1) for length in (job.rows, job.columns))
    for task in simd.loop(arguments.first_task, arguments.end_task):
        start = task / (down * across) * job.rows * job.columns
        source, target = (buffer.pointer(dtype).moved(start) for buffer in buffers)
        for left in _squares(task % across, across, job.columns, lanes):
            for top in _squares(task / across % down, down, job.rows, lanes):
                corner = source.moved(top * job.columns + left)
                rows = [corner.load(row * job.columns, lanes) for row in range(lanes)]
                for column, vector in enumerate(transposed(rows)):
                    target.store((left + column) * job.rows + top, vector)


def _squares(tile: Vector, tiles: Vector, length: Vector, lanes: int) -> Iterator[Vector]:
    """Loop over the starts of a tile's squares. The last tile is longer, and its last overlaps."""
    end = simd.where(tile.equals(tiles - 1), length, (tile + 1) * _TILE)
    for at in simd.loop(tile * _TILE, end, lanes):
        yield simd.minimum(at, end - lanes)
