"""The traversal that all sampling loops share, which locates the points a block at a time.

The result is seen as ``(*outer, rows, columns)`` points, each with some channels. Rows and columns
are cut into tiles, and a block is one row of a tile.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

from .. import _simd as simd
from .._runtime.arguments import Arguments, Buffer
from .._runtime.records import Bits, Bytes, Count, Record
from .._simd import Vector
from .locate import Axis, Locator
from .readers import Reader, Row
from .table import Table

Item = TypeVar("Item")


class Buffers(NamedTuple, Generic[Item]):
    """What a kernel is launched with. The arrays of coordinates follow these."""

    image: Item  # the sampled array, or its gradient
    samples: Item  # the result, or the upstream gradient
    slopes: Item | None = None  # the gradient of the coordinates
    mask: Item | None = None  # laid out as the image is
    result_mask: Item | None = None  # laid out as the samples are


class Dimension(Record):
    """Its steps in each array. Those in the arrays of coordinates follow, as a table of `Step`."""

    length: Count
    image: Bytes
    samples: Bytes
    slopes: Bytes
    fill: Bytes
    channels: Count  # that one step passes, if it runs over groups of them
    counted: Count  # the coordinate whose index it counts, or -1


class Step(Record):
    step: Bytes


class Job(Record):
    """Then come each `Axis`, the dimensions (channels, columns, rows, outer ones), and the fill."""

    outer_dimensions: Count  # the fastest comes first
    tile_width: Count
    tile_height: Count
    tiles_in_task: Count
    group: Count  # channels in a task
    component_step: Bytes  # between one point's coordinates in a grid
    image_end: Bytes  # from the image's origin to just past its highest element
    plane_bytes: Bytes  # of a plane that is worth fetching whole and in advance, or else 0
    fill_validity: Bytes  # from a fill to the number that is 0 if it counts as missing
    nodata: Bits  # as the image stores it, in the machine's byte order
    missing_result: Bits


class Cursor(NamedTuple):
    """Addresses in each array, at some point and channel."""

    image: Vector
    samples: Vector
    slopes: Vector
    fill: Vector
    channel: Vector
    coordinates: list[Vector]
    point: list[Vector]  # its index along each sampled axis of the result


class Block(NamedTuple):
    """Located points, which are in the walk's table."""

    start: Cursor
    points: Vector
    channels: Vector
    row: Vector


class Walk:
    def __init__(self, arguments: Arguments, locator: Locator, reader: Reader) -> None:
        self.arguments, self.locator, self.reader = arguments, locator, reader
        self.job, self.buffers = Job.read(arguments.job), arguments.buffers(Buffers)
        self.table = Table(locator, arguments.scratch)
        self.axes = [Axis.read(arguments.job + Job.nbytes, n) for n in range(locator.rank)]
        self.channels, self.columns, self.rows = (self._dimension(n)[0] for n in range(3))
        self.image, self.samples = map(address_of, self.buffers[:2])

    def _dimension_at(self, number: simd.Operand) -> Vector:
        nbytes = Dimension.nbytes + len(self.reader.dtypes) * Step.nbytes
        return self.arguments.job + (Job.nbytes + len(self.axes) * Axis.nbytes) + number * nbytes

    def _dimension(self, number: simd.Operand) -> tuple[Dimension, list[Vector]]:
        address, arrays = self._dimension_at(number), range(len(self.reader.dtypes))
        steps: list[Vector] = [Step.read(address + Dimension.nbytes, n).step for n in arrays]
        return Dimension.read(address), steps

    def _origin(self) -> Cursor:
        zero, first = simd.integer(0), len(Buffers._fields)
        arrays = [Buffer(self.arguments.arrays, first + n) for n in range(len(self.reader.dtypes))]
        slopes = address_of(self.buffers.slopes) if self.locator.has_slopes else zero
        fill = self._dimension_at(3 + self.job.outer_dimensions)
        coordinates, point = list(map(address_of, arrays)), [zero] * len(self.axes)
        return Cursor(self.image, self.samples, slopes, fill, zero, coordinates, point)

    def _moved(self, cursor: Cursor, number: simd.Operand, count: Vector) -> Cursor:
        along, steps = self._dimension(number)
        return Cursor(
            cursor.image + count * along.image,
            cursor.samples + count * along.samples,
            cursor.slopes + count * along.slopes,
            cursor.fill + count * along.fill,
            cursor.channel + count * along.channels,
            [at + count * step for at, step in zip(cursor.coordinates, steps, strict=True)],
            [simd.where(along.counted.equals(n), count, at) for n, at in enumerate(cursor.point)],
        )

    def blocks(self, prefetch: Callable[[Vector, Vector], None] | None = None) -> Iterator[Block]:
        """Loop over the kernel's blocks. ``prefetch(image, at)`` follows the locating of a vector."""
        job, tasks = self.job, (self.arguments.first_task, self.arguments.end_task)
        across = (self.columns.length - 1) / job.tile_width + 1
        down = (self.rows.length - 1) / job.tile_height + 1
        for tile in simd.loop(*(task * job.tiles_in_task for task in tasks)):
            left, top = tile % across * job.tile_width, tile / across % down * job.tile_height
            corner = simd.Variable(self._moved(self._origin(), 1, left))
            rest = simd.Variable(tile / across / down)
            for number in simd.loop(3, 3 + job.outer_dimensions):
                length = self._dimension(number)[0].length
                corner.set(self._moved(corner.get(), number, rest.get() % length))
                rest.set(rest.get() / length)
            points = simd.minimum(self.columns.length - left, job.tile_width)
            channels = simd.minimum(self.channels.length - corner.get().channel, job.group)
            for row in simd.loop(top, simd.minimum(top + job.tile_height, self.rows.length)):
                block = Block(self._moved(corner.get(), 2, row), points, channels, row)
                for at in self._locating(block):
                    if prefetch:
                        prefetch(block.start.image, at)
                yield block

    def _locating(self, block: Block) -> Iterator[Vector]:
        start, steps = block.start, self._dimension(1)[1]
        counted = simd.maximum(self.columns.counted, 0)  # any will do for a row of one point
        row = Row(start.coordinates, steps, self.job.component_step, start.point, counted)
        read = self.reader.open(self.locator, self.axes, row)
        for at in simd.loop(0, block.points, self.locator.lanes):
            save = functools.partial(self.table.save, at)
            self.locator.locate(self.axes, read(at, block.points - at), save)
            yield at

    def at_channel(self, start: Cursor, channel: Vector) -> Cursor:
        return self._moved(start, 0, channel)

    def in_mask(self, address: Vector, itemsize: int) -> Vector:
        """Give the address in the mask that goes with one in the image."""
        return address_of(self.buffers.mask) + (address - self.image) // itemsize

    def in_result_mask(self, address: Vector, itemsize: int) -> Vector:
        return address_of(self.buffers.result_mask) + (address - self.samples) // itemsize


def address_of(buffer: Buffer) -> Vector:
    return buffer.pointer("u1").address
