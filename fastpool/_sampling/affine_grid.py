"""Writes the grid of an affine map.

A point is its row's start plus its column's offset. The offsets of a tile of columns are worked out
once, and a task adds one row's start to them.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments
from .._runtime.call import Call
from .._runtime.compiler import STACK_BYTES, compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import Layout, allocator, divide_round_up
from .._runtime.records import Count, Record
from .._simd import Pointer, Vector
from .._spec.arguments import Array, Shape
from .._spec.dtypes import FLOAT64
from .._spec.sampling import float_for
from .._spec.sampling_sources import grid_coordinate, grid_span

_BYTE_SECONDS, _ROW_SECONDS = 2e-11, 1e-8


class Buffers(NamedTuple):
    theta: Any
    grid: Any


class Job(Record):
    rows: Count  # of one item
    tile: Count  # columns
    aligned: Count


def emit(arguments: Arguments, rank: int, stored: np.dtype, dtype: np.dtype) -> None:
    job, (theta, grid) = Job.read(arguments.job), arguments.buffers(Buffers)
    working, first, end = float_for(dtype), arguments.first_task, arguments.end_task
    offsets, lanes = Pointer(arguments.scratch, working), simd.lanes_of(working)
    width = grid.length(rank)
    tiles = (width - 1) / job.tile + 1

    def coordinate(index: Vector, length: Vector) -> Vector:
        span = simd.maximum(grid_span(length, job.aligned), 1)
        return grid_coordinate(*(each.astype(FLOAT64) for each in (index, length, span)))

    for sheet in simd.loop(first / job.rows, (end - 1) / job.rows + 1):
        item, left = sheet / tiles, sheet % tiles * job.tile
        matrix, top = theta.pointer("u1").at(item * theta.stride(0)), sheet * job.rows

        def column_of(number: int, matrix: Vector = matrix) -> list[Vector]:
            places = [matrix + n * theta.stride(1) + number * theta.stride(2) for n in range(rank)]
            return [Pointer(place, stored).load(0).astype(FLOAT64) for place in places]

        columns = [column_of(number) for number in range(rank + 1)]
        points = simd.minimum(width - left, job.tile)
        for at in simd.loop(0, points, lanes):
            along = coordinate(simd.arange(lanes, FLOAT64) + (left + at), width)
            offsets.store(at * rank, simd.interleave([along * slope for slope in columns[0]]))

        stop = simd.minimum(end - top, job.rows)
        # A row that is shorter than a vector may scribble on this task's later rows.
        limit = simd.where(tiles > 1, 0, (item * job.rows + stop) * width * rank)
        for row in simd.loop(simd.maximum(first - top, 0), stop):
            start, rest = columns[rank], row
            for number in range(1, rank):
                length = grid.length(rank - number)
                down, rest = coordinate(rest % length, length), rest / length
                start = [a + down * b for a, b in zip(start, columns[number], strict=True)]
            starts = simd.interleave([simd.full(each, working, lanes) for each in start])
            target = grid.pointer(dtype, limit).moved(
                ((item * job.rows + row) * width + left) * rank
            )
            for wanted in simd.loop(0, points, lanes):
                at = simd.maximum(simd.minimum(wanted, points - lanes), 0)  # overlap, to be whole
                values = offsets.load(at * rank, lanes * rank) + starts
                _store(target.moved(at * rank), values, points * rank)


def _store(target: Pointer, values: Vector, room: Vector) -> None:
    whole, part = lambda: target.store(0, values), lambda: target.store(0, values, room)
    simd.branch(room >= values.lanes, whole, part)


class AffineGridPlan:
    """Takes the array ``(theta,)``, whose shape `check` must accept."""

    def __init__(
        self, shape: Shape, dtype: np.dtype, aligned: bool, check: Callable[[Shape], None]
    ) -> None:
        self.shape, self.dtype, self.aligned, self.check = shape, dtype, aligned, check

    def bind(self, *layouts: Layout) -> Call:
        ((theta_shape, _, stored),), (batch, *heights, width, rank) = layouts, self.shape
        self.check(theta_shape)
        order, rows, launch = range(len(self.shape)), math.prod(heights), None
        new_grid = allocator(self.shape, self.dtype, order)

        def prepare() -> Callable[[Any], int]:
            working = float_for(self.dtype)
            lanes = simd.lanes_of(working)
            tile = STACK_BYTES // (rank * working.itemsize) & -lanes
            tasks = batch * divide_round_up(width, tile) * rows
            seconds = (
                _BYTE_SECONDS * math.prod(self.shape) * working.itemsize + _ROW_SECONDS * tasks
            )
            job = Job.pack(rows=rows, tile=tile, aligned=self.aligned)
            kernel = compile_kernel(emit, rank, stored, self.dtype)
            return launcher(kernel, job, tasks, seconds, tile * rank * working.itemsize)

        def run(theta: Array) -> Array:
            nonlocal launch
            grid = new_grid()
            if grid.size:
                launch = launch or prepare()
                launch((theta, grid))
            return grid

        return Call(run, self.shape, self.dtype, order)
