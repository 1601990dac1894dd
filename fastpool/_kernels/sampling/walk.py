"""The traversal that all sampling loops share: it locates the points a block at a time.

The result is seen as ``(*dimensions, columns)`` points, each with some channels. A task is one
block of the columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import simd
from ..records import Field, argument, read, workspace
from ..simd import FLOAT64, Array, Vector
from .locate import Axis, Locator

Source = Literal["grid", "points", "displacement", "affine"]


class Dimension(NamedTuple):
    """Steps are in elements."""

    length: Field
    image: Field
    samples: Field
    slopes: Field
    channels: Field  # when the dimension runs over groups of them
    columns: Field  # when it runs over blocks of them
    column: Field  # of the matrix, or -1
    coordinates: Field  # table of one step for each coordinate


class Job(NamedTuple):
    dimensions: Field  # table of Dimension, the fastest first
    rank: Field
    columns: Dimension
    block: Field
    batch: Field  # blocks in a task
    channels: Field
    group: Field  # channels in a task
    image_channel_step: Field
    samples_channel_step: Field
    image_limit: Field
    clears: Field  # elements from each of its channels on that a task is to zero first
    axes: Field  # table of Axis
    starts: Field  # table of each coordinate's (offset, limit) in its array
    fill: Field  # table: its bits as stored, then its parts as float bits
    scratch: Field


class Block(NamedTuple):
    """Located points. The first three fields are addresses at the task's first channel."""

    image: Field  # the sampled array, or its gradient
    samples: Field  # the result, or the upstream gradient
    slopes: Field  # the gradient of the coordinates
    records: Field
    count: Field
    channels: Field
    image_limit: Field
    opens: Field  # whether this is the first block of its task


@dataclass(frozen=True)
class Reader:
    """Where coordinates come from. Each tuple has an entry for each of the locator's axes."""

    source: Source
    dtypes: tuple[np.dtype, ...]
    arrays: tuple[int, ...]  # the number of the caller's coordinate, in array order
    interleaved: bool  # one array holds a point's coordinates side by side, in reverse


# In the tuple of arrays: the job, the image, the samples, the slopes, the matrix, the coordinates.
_MATRIX, _COORDINATES = 4, 5
_AHEAD = 512  # points by which to prefetch


def load_strided(array: Array, offset: Vector, step: Vector, lanes: int, count: Vector) -> Vector:
    """Read `count` elements `step` apart."""

    def scattered() -> list[Vector]:
        offsets = [offset + simd.minimum(count - 1, lane) * step for lane in range(lanes)]
        return array.gather(offsets)

    def strided() -> list[Vector]:
        return simd.branch(
            step.equals(0), lambda: [simd.spread(array.load(offset), lanes)], scattered
        )

    array.prefetch(offset + _AHEAD * step)
    return simd.branch(step.equals(1), lambda: [array.load(offset, lanes, count)], strided)[0]


def walk(
    locator: Locator,
    reader: Reader,
    itemsizes: tuple[int, int],
    use_block: Callable[..., None],
    prefetch: Callable[[Job, Block, Vector], None] = lambda *_: None,
) -> Callable[..., None]:
    """Make a kernel of ``use_block(job, block)``. `itemsizes` are the image's and the samples'.

    ``prefetch(job, block, record)`` is called on each vector of points as soon as it is located.
    """
    rank, lanes, record_bytes = locator.rank, locator.lanes, locator.record_bytes
    reads, placed = reader.source != "affine", reader.source in ("displacement", "affine")

    def matrix_column(arrays: Vector, column: simd.Operand) -> list[Vector]:
        matrix = Array(argument(arrays, _MATRIX), FLOAT64)
        return [matrix.load(row * (rank + 1) + column) for row in reader.arrays]

    def slope_of(arrays: Vector, dimension: Dimension) -> list[Vector]:
        column = matrix_column(arrays, simd.maximum(dimension.column, 0))
        return [simd.where(dimension.column < 0, 0, entry) for entry in column]

    @simd.step
    def unpack(arrays: Vector, scratch: Vector) -> Any:
        job = read(Job, argument(arrays, 0))
        axes = [read(Axis, job.axes, number) for number in range(rank)]
        streams = (
            [
                (
                    argument(arrays, _COORDINATES + (0 if reader.source == "grid" else array)),
                    simd.load(job.columns.coordinates + 8 * number),
                    simd.load(job.starts + 16 * number + 8),
                )
                for number, array in enumerate(reader.arrays)
            ]
            if reads
            else []
        )
        slope = slope_of(arrays, job.columns) if placed else []
        return job, workspace(scratch, job.scratch), (axes, streams, slope)

    @simd.step
    def first_place(arrays: Vector, job: Job) -> Any:
        starts = [simd.load(job.starts + 16 * number) for number in range(rank)]
        return (0, 0, 0, 0, 0), starts, matrix_column(arrays, rank) if placed else []

    def moved(arrays: Vector, place: Any, dimension: Dimension, index: Vector, placed: bool) -> Any:
        offsets, starts, origin = place
        steps = (
            dimension.image,
            dimension.samples,
            dimension.slopes,
            dimension.channels,
            dimension.columns,
        )
        if placed:
            slope = slope_of(arrays, dimension)
            origin = [at + step * index for at, step in zip(origin, slope, strict=True)]
        return (
            [offset + index * step for offset, step in zip(offsets, steps, strict=True)],
            [at + index * simd.load(dimension.coordinates + 8 * n) for n, at in enumerate(starts)],
            origin,
        )

    @simd.step
    def descend(arrays: Vector, job: Job, number: Vector, rest: Vector, place: Any) -> Any:
        dimension = read(Dimension, job.dimensions, number)
        return rest / dimension.length, moved(
            arrays, place, dimension, rest % dimension.length, placed
        )

    @simd.step
    def divide(job: Job, task: Vector, end: Vector) -> Any:
        """Give a task's place on the slower dimensions, and the range to do on the fastest."""
        length = read(Dimension, job.dimensions).length
        return task / length, task % length, simd.minimum(task % length + end - task, length)

    @simd.step
    def advance(arrays: Vector, job: Job, place: Any, index: Vector) -> Any:
        return moved(arrays, place, read(Dimension, job.dimensions), index, placed)

    @simd.step
    def open_block(arrays: Vector, job: Job, records: Vector, place: Any, opens: Vector) -> Block:
        (image, samples, slopes, channel, first), _, _ = moved(
            arrays, place, job.columns, place[0][-1], False
        )
        return Block(
            argument(arrays, 1) + image * itemsizes[0],
            argument(arrays, 2) + samples * itemsizes[1],
            argument(arrays, 3) + slopes * locator.weight.itemsize,
            records,
            simd.minimum(job.columns.length - first, job.block),
            simd.minimum(job.channels - channel, job.group),
            job.image_limit - image,
            opens,
        )

    def read_coordinates(streams: Any, starts: Any, column: Vector, count: Vector) -> list[Vector]:
        if reader.interleaved:
            address, _, limit = streams[0]
            offset = starts[0] - (rank - 1 - reader.arrays[0]) + column * rank
            grid = Array(address, reader.dtypes[0], limit)
            grid.moved(_AHEAD * rank).prefetch(offset, lanes * rank)
            whole = [
                grid.load(offset + part * lanes, lanes, count * rank - part * lanes)
                for part in range(rank)
            ]
            joined = simd.shuffle(simd.concatenate(whole), range(rank * lanes))
            return [simd.deinterleave(joined, rank)[rank - 1 - row] for row in reader.arrays]
        return [
            load_strided(Array(address, dtype, limit), start + column * step, step, lanes, count)
            for (address, step, limit), start, dtype in zip(
                streams, starts, reader.dtypes, strict=True
            )
        ]

    @simd.step
    def locate(fixed: Any, place: Any, at: Vector, count: Vector, record: Vector) -> None:
        (axes, streams, slope), ((*_, first), starts, origin) = fixed, place
        column = first + at
        lane = simd.arange(lanes, locator.position)
        bases: list[Any] = [None] * rank
        firsts = [at + step * column for step, at in zip(slope, origin, strict=True)]
        if reads:
            given = read_coordinates(streams, starts, column, count)
            given = [coordinate.astype(locator.position) for coordinate in given]
        elif locator.position == FLOAT64:
            given = [lane * step + first for step, first in zip(slope, firsts, strict=True)]
        else:  # float32 is enough for the way from the first point's pixel
            wholes, fractions = zip(*map(locator.split, firsts), strict=True)
            given = [
                simd.math("fmuladd", lane, *each) for each in zip(slope, fractions, strict=True)
            ]
            bases = [simd.full(first, locator.position, lanes) for first in wholes]
        if placed and reads:
            bases = [simd.math("fmuladd", lane, *each) for each in zip(slope, firsts, strict=True)]
        locator.save(record, locator.locate(axes, given, bases))

    prefetch_step = simd.step(prefetch)

    def sample(arrays: Any, scratch: Any, begin: Any, end: Any) -> None:
        job, records, fixed = unpack(arrays, scratch)
        task, end = begin * job.batch, end * job.batch
        next_task = task
        while task < end:
            rest, index, stop = divide(job, task, end)
            outer = first_place(arrays, job)
            for number in range(1, job.rank):
                rest, outer = descend(arrays, job, number, rest, outer)
            while index < stop:
                place = advance(arrays, job, outer, index)
                block = open_block(arrays, job, records, place, task == next_task)
                next_task += job.batch * block.opens
                task += 1
                record, at = records, 0
                while at < block.count:
                    locate(fixed, place, at, block.count - at, record)
                    prefetch_step(job, block, record)
                    record += record_bytes
                    at += lanes
                use_block(job, block)
                index += 1

    return sample
