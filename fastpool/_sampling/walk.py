"""The traversal that all sampling loops share, which locates the points a block at a time.

The result is seen as ``(*outer, rows, columns)`` points, each with some channels. Rows and columns
are cut into tiles, and a block is one row of a tile.
"""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .. import _simd as simd
from .._runtime.arguments import Arguments, Buffer
from .._simd import Vector, where
from .._spec.dtypes import FLOAT64
from .._spec.sampling import Border
from .._spec.sampling_sources import grid_span
from .job import Buffers, Job, OwnAxis, RunAxes, SampledAxis, Setup
from .locate import Axis, Locator
from .readers import Reader, Row
from .table import Table

_OUTER = 3  # the number of the first outer dimension, after channels, columns and rows


class Dimension(NamedTuple):
    """A run of the result's axes, with its step in each array, in bytes."""

    length: Vector
    image: Vector
    samples: Vector
    slopes: Vector
    fill: Vector
    coordinates: list[Vector]
    counted: Vector  # the coordinate whose index it counts, or -1


class Cursor(NamedTuple):
    """Addresses in each array, at some point and channel."""

    image: Vector
    samples: Vector
    slopes: Vector
    fill: Vector
    coordinates: list[Vector]
    point: list[Vector]  # its index along each sampled axis of the result


class Block(NamedTuple):
    """Located points, which are in the walk's table."""

    start: Cursor
    points: Vector
    channels: Vector
    row: Vector
    opens: Vector  # whether no earlier block of its task has the same planes of the image


class Walk:
    def __init__(self, arguments: Arguments, locator: Locator, reader: Reader) -> None:
        self.arguments, self.locator, self.reader = arguments, locator, reader
        self.job, self.setup = Job.read(arguments.job), Setup.read(arguments.job + Job.nbytes)
        self.buffers, self.table = arguments.buffers(Buffers), Table(locator, arguments.scratch)
        numbers = range(len(Buffers._fields), len(Buffers._fields) + len(reader.dtypes))
        self._coordinates = [Buffer(arguments.arrays, number) for number in numbers]
        self._sampled_axes = arguments.job + (Job.nbytes + Setup.nbytes)
        self.axes = list(map(self._axis, range(locator.rank), locator.borders))
        self.channels, self.columns, self.rows = map(self._dimension, range(_OUTER))
        self._component_step = _stride(self._coordinates[0], self.setup.component_axis)
        self.image, self.samples = map(address_of, self.buffers[:2])

    def _axis(self, number: int, border: Border) -> Axis:
        sampled, image = SampledAxis.read(self._sampled_axes, number), self.buffers.image
        length, aligned = image.length(sampled.image), sampled.aligned.astype(FLOAT64)
        span = grid_span(length.astype(FLOAT64), aligned)
        period = span if border == "wrap" else simd.maximum(2 * span, 1)
        return Axis(length, image.stride(sampled.image), span * 0.5, (aligned - 1) * 0.5, period)

    def _run_at(self, number: simd.Operand) -> Vector:
        nbytes = RunAxes.nbytes + len(self._coordinates) * OwnAxis.nbytes
        return self._sampled_axes + self.locator.rank * SampledAxis.nbytes + number * nbytes

    def _dimension(self, number: simd.Operand) -> Dimension:
        address, buffers = self._run_at(number), self.buffers
        run, samples = RunAxes.read(address), buffers.samples

        def merged_length() -> Vector:
            spanned = samples.length(run.slowest) * samples.stride(run.slowest)
            return spanned / samples.stride(run.fastest)

        return Dimension(
            simd.branch(run.fastest < 0, lambda: simd.integer(1), merged_length, likely=None),
            _stride(buffers.image, run.image),
            _stride(samples, run.fastest),
            _stride(buffers.slopes, run.fastest) if self.locator.has_slopes else simd.integer(0),
            run.fill_step,
            [
                _stride(array, OwnAxis.read(address + RunAxes.nbytes, position).axis)
                for position, array in enumerate(self._coordinates)
            ],
            run.counted,
        )

    def _origin(self) -> Cursor:
        zero, fill = simd.integer(0), self._run_at(_OUTER + self.setup.outer_dimensions)
        slopes = address_of(self.buffers.slopes) if self.locator.has_slopes else zero
        coordinates, point = list(map(address_of, self._coordinates)), [zero] * len(self.axes)
        return Cursor(self.image, self.samples, slopes, fill, coordinates, point)

    def blocks(self, prefetch: Callable[[Vector, Vector], None] | None = None) -> Iterator[Block]:
        """Loop over the kernel's blocks. Each located vector gets ``prefetch(image, at)``."""
        job, tasks = self.job, (self.arguments.first_task, self.arguments.end_task)
        across = (self.columns.length - 1) / job.tile_width + 1
        down = (self.rows.length - 1) / job.tile_height + 1
        for tile in simd.loop(*(task * job.tiles_in_task for task in tasks)):
            left, top = tile % across * job.tile_width, tile / across % down * job.tile_height
            outer = simd.Variable(_moved(self._origin(), self.columns, left))
            rest = simd.Variable(tile / across / down)
            for number in simd.loop(_OUTER, _OUTER + self.setup.outer_dimensions):
                along = self._dimension(number)
                outer.set(_moved(outer.get(), along, rest.get() % along.length))
                rest.set(rest.get() / along.length)
            channel = rest.get() * job.group
            corner = self.at_channel(outer.get(), channel)
            points = simd.minimum(self.columns.length - left, job.tile_width)
            channels = simd.minimum(self.channels.length - channel, job.group)
            for row in simd.loop(top, simd.minimum(top + job.tile_height, self.rows.length)):
                new_planes = row.equals(top) | self.rows.image.differs(0)
                opens = (tile % job.tiles_in_task).equals(0) & new_planes
                block = Block(_moved(corner, self.rows, row), points, channels, row, opens)
                for at in self._locating(block):
                    if prefetch:
                        prefetch(block.start.image, at)
                yield block

    def row_of(self, block: Block) -> Row:
        return Row(
            addresses=block.start.coordinates,
            steps=self.columns.coordinates,
            component_step=self._component_step,
            point=block.start.point,
            counted=simd.maximum(self.columns.counted, 0),  # any will do for a row of one point
            length=block.points,
            number=block.row,
            rows=self.rows.length,
        )

    def _locating(self, block: Block) -> Iterator[Vector]:
        read = self.reader.open(self.locator, self.axes, self.row_of(block))
        for at in simd.loop(0, block.points, self.locator.lanes):
            save = functools.partial(self.table.save, at)
            self.locator.locate(self.axes, read(at, block.points - at), save)
            yield at

    def at_channel(self, start: Cursor, channel: Vector) -> Cursor:
        return _moved(start, self.channels, channel)

    def in_mask(self, address: Vector, itemsize: int) -> Vector:
        """Give the address in the mask that goes with one in the image."""
        return address_of(self.buffers.mask) + (address - self.image) // itemsize

    def in_result_mask(self, address: Vector, itemsize: int) -> Vector:
        return address_of(self.buffers.result_mask) + (address - self.samples) // itemsize


def address_of(buffer: Buffer) -> Vector:
    return buffer.pointer("u1").address


def _stride(buffer: Buffer, axis: Vector) -> Vector:
    """Give an axis's stride, or 0 for -1. An array without axes has no table of strides to read."""
    return simd.branch(axis < 0, lambda: simd.integer(0), lambda: buffer.stride(axis), likely=None)


def _moved(cursor: Cursor, along: Dimension, count: Vector) -> Cursor:
    return Cursor(
        cursor.image + count * along.image,
        cursor.samples + count * along.samples,
        cursor.slopes + count * along.slopes,
        cursor.fill + count * along.fill,
        [at + count * step for at, step in zip(cursor.coordinates, along.coordinates, strict=True)],
        [where(along.counted.equals(n), count, at) for n, at in enumerate(cursor.point)],
    )
