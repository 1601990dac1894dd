"""The traversal that all sampling loops share: it locates the points a block at a time.

The result is seen as ``(*dimensions, columns)`` points, each with some channels. A task is one
block of the columns.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import simd
from ..records import Field, argument, read, workspace
from ..simd import FLOAT64, Array, Vector
from .coordinates import Cursor, Reader
from .locate import Axis, Locator

# The tuple of arrays that a kernel gets. The coordinates' come last.
_JOB, _IMAGE, _SAMPLES, _SLOPES, _MATRIX, _COORDINATES = range(6)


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


class Place(NamedTuple):
    """The sums of the dimensions' steps up to some row of points."""

    image: Field
    samples: Field
    slopes: Field
    channel: Field
    column: Field
    cursors: Any


def walk(
    locator: Locator,
    reader: Reader,
    itemsize: int,
    use_block: Callable[..., None],
    prefetch: Callable[[Job, Block, Vector], None] = lambda *_: None,
) -> Callable[..., None]:
    """Make a kernel of ``use_block(job, block)``. `itemsize` is the image's and the samples'.

    ``prefetch(job, block, record)`` is called on each vector of points as soon as it is located.
    """
    rank, lanes, record_bytes = locator.rank, locator.lanes, locator.record_bytes

    def matrix_entry(arrays: Vector, axis: int, column: Vector) -> Vector:
        """Give what one index adds to a coordinate. Column -1 adds nothing."""
        if not reader.placed:
            return simd.full(0, FLOAT64)
        at = reader.numbers[axis] * (rank + 1) + simd.maximum(column, 0)
        return simd.where(column < 0, 0, Array(argument(arrays, _MATRIX), FLOAT64).load(at))

    @simd.step
    def unpack(arrays: Vector, scratch: Vector) -> Any:
        job, cursors = read(Job, argument(arrays, _JOB)), []
        for axis, number in enumerate(reader.numbers):
            array = _COORDINATES + (0 if reader.source == "grid" else number)
            cursor = Cursor(
                address=argument(arrays, array) if reader.stored else 0,
                limit=simd.load(job.starts + 16 * axis + 8),
                offset=simd.load(job.starts + 16 * axis),
                step=simd.load(job.columns.coordinates + 8 * axis),
                origin=matrix_entry(arrays, axis, simd.full(rank, "i8")),
                slope=matrix_entry(arrays, axis, job.columns.column),
            )
            cursors.append(cursor)
        axes = [read(Axis, job.axes, axis) for axis in range(rank)]
        return job, workspace(scratch, job.scratch), axes, Place(0, 0, 0, 0, 0, cursors)

    @simd.step
    def moved(arrays: Vector, job: Job, place: Place, number: Vector, index: Vector) -> Place:
        dimension = read(Dimension, job.dimensions, number)
        return Place(
            place.image + index * dimension.image,
            place.samples + index * dimension.samples,
            place.slopes + index * dimension.slopes,
            place.channel + index * dimension.channels,
            place.column + index * dimension.columns,
            [
                cursor._replace(
                    offset=cursor.offset + index * simd.load(dimension.coordinates + 8 * axis),
                    origin=cursor.origin + matrix_entry(arrays, axis, dimension.column) * index,
                )
                for axis, cursor in enumerate(place.cursors)
            ],
        )

    @simd.step
    def divide(job: Job, number: Vector, task: Vector) -> tuple[Vector, Vector, Vector]:
        """Give a task's place on the slower dimensions, its index on this one, and its length."""
        length = read(Dimension, job.dimensions, number).length
        return task / length, task % length, length

    @simd.step
    def open_block(arrays: Vector, job: Job, records: Vector, place: Place, opens: Vector) -> Block:
        samples = place.samples + place.column * job.columns.samples
        slopes = place.slopes + place.column * job.columns.slopes
        return Block(
            argument(arrays, _IMAGE) + place.image * itemsize,
            argument(arrays, _SAMPLES) + samples * itemsize,
            argument(arrays, _SLOPES) + slopes * locator.weight.itemsize,
            records,
            simd.minimum(job.columns.length - place.column, job.block),
            simd.minimum(job.channels - place.channel, job.group),
            job.image_limit - place.image,
            opens,
        )

    @simd.step
    def locate(job: Job, axes: Any, place: Place, block: Block, at: Vector, record: Vector) -> None:
        points = reader.read(locator, place.cursors, place.column + at, block.count - at)
        locator.save(record, locator.locate(axes, *points))
        prefetch(job, block, record)

    def sample(arrays: Any, scratch: Any, begin: Any, end: Any) -> None:
        job, records, axes, start = unpack(arrays, scratch)
        step = next_task = begin * job.batch
        while step < end * job.batch:
            rest, index, length = divide(job, 0, step)
            outer = start
            for number in range(1, job.rank):
                rest, along, _ = divide(job, number, rest)
                outer = moved(arrays, job, outer, number, along)
            while index < length and step < end * job.batch:
                place = moved(arrays, job, outer, 0, index)
                block = open_block(arrays, job, records, place, step == next_task)
                record, at = records, 0
                while at < block.count:
                    locate(job, axes, place, block, at, record)
                    record += record_bytes
                    at += lanes
                use_block(job, block)
                next_task += job.batch * block.opens
                step += 1
                index += 1

    return sample
