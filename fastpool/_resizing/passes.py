"""The passes of filtering: down a stack of rows, and across a band of them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _simd as simd
from .._simd import Operand, Pointer, Vector
from .._spec.dtypes import INT64
from .arithmetic import Arithmetic, RowAt, Sum, in_order, looped_sum, with_sum
from .cells import Cells, Plain
from .rows import Walk
from .tables import Entry, Table
from .transpose import BLOCK_BYTES, transpose_blocks

SMALL_PIXEL = 4  # elements


def weigh_rows(
    arithmetic: Arithmetic,
    entry: Entry,
    source: Cells,
    row_at: RowAt,
    target: Cells,
    start: Vector,
    length: Vector,
    prefetch: Callable[[Vector], None] | None = None,
) -> None:
    """Add up `length` elements of an output's rows, and store them from the offset `start`.

    `prefetch` is told where in the row each vector is.
    """
    lanes = arithmetic.lanes

    def whole_vectors(total: Sum) -> None:
        for step in simd.loop(0, length, lanes):
            at = simd.minimum(step, length - lanes)  # the last vector overlaps its neighbour
            if prefetch:
                prefetch(step)
            sums = total(lambda row, at=at: source.load([row + at], lanes))  # type: ignore[misc]
            target.store([start + at], in_order(arithmetic, sums))

    def part_of_one() -> None:
        total = looped_sum(arithmetic, entry, row_at, lanes)
        sums = total(lambda row: source.load([row], lanes, length))
        target.store([start], in_order(arithmetic, sums), length)

    simd.branch(
        length >= lanes,
        lambda: with_sum(arithmetic, entry, row_at, lanes, whole_vectors),
        part_of_one,
    )


class Band(NamedTuple):
    """Some rows. Each has its first pixel at an offset that is listed in `offsets`."""

    cells: Cells
    offsets: Pointer
    padded: bool  # there is room for a vector past the end of each


class Across(NamedTuple):
    """The pass along the rows."""

    arithmetic: Arithmetic
    table: Table
    walk: Walk

    def reach(self, first: Operand, end: Operand) -> tuple[Vector, Vector]:
        """Give the range of a source row's elements that a range of outputs may read."""
        shape = self.table.shape
        a, b = self.table.entry(first).window, self.table.entry(end - 1).window
        last = simd.minimum(simd.maximum(a, b) + shape.width, shape.length) - 1
        return self._elements(simd.maximum(simd.minimum(a, b), 0), last)

    def whole_row(self) -> tuple[Vector, Vector]:
        return self._elements(0, self.table.shape.length - 1)

    def _elements(self, first_pixel: Operand, last_pixel: Vector) -> tuple[Vector, Vector]:
        a, b = first_pixel * self.walk.pixel_step, last_pixel * self.walk.pixel_step
        channel = (self.walk.channels - 1) * self.walk.channel_step
        low = simd.minimum(a, b) + simd.minimum(channel, 0)
        return low, simd.maximum(a, b) + simd.maximum(channel, 0) + 1

    def by_pixels(self, source: Band, target: Band, first: Vector, end: Vector) -> None:
        """Resize one row. The lanes are a pixel's channels."""
        row, result = source.offsets.load(0), target.offsets.load(0)
        channels, pixel_step = self.walk.channels, self.walk.pixel_step
        for output in simd.loop(first, end):
            entry = self.table.entry(output)
            row_at = _evenly(row + entry.first * pixel_step, pixel_step)
            start = result + output * channels
            weigh_rows(self.arithmetic, entry, source.cells, row_at, target.cells, start, channels)

    def by_small_pixels(
        self, source: Band, target: Band, first: Vector, end: Vector, rows: Vector
    ) -> None:
        """Resize a band of rows, which share each output's weights. A pixel fits a short vector."""
        channels, pixel_step = self.walk.channels, self.walk.pixel_step

        def resize(output: Vector, lanes: int) -> None:
            count = None if lanes == 1 else channels

            def load(row: Vector, pixel: Vector) -> Vector:
                return source.cells.load([row + pixel], lanes, count)

            def each_row(total: Sum) -> None:
                simd.assume(rows > 0)
                for row in simd.loop(0, rows):
                    sums = total(functools.partial(load, source.offsets.load(row)))
                    start = target.offsets.load(row) + output * channels
                    # In a padded row, the next output overwrites the lanes that are too many.
                    target.cells.store([start], sums, None if target.padded else count)

            entry = self.table.entry(output)
            row_at = _evenly(entry.first * pixel_step, pixel_step)
            with_sum(self.arithmetic, entry, row_at, lanes, each_row)

        def resize_all(lanes: int) -> None:
            for output in simd.loop(first, end):
                resize(output, lanes)

        if isinstance(source.cells, Plain) and isinstance(target.cells, Plain):
            # A grey pixel is one number, which is quicker to load than part of a vector.
            is_grey = channels.equals(1)
            simd.branch(is_grey, lambda: resize_all(1), lambda: resize_all(SMALL_PIXEL), None)
        else:
            resize_all(SMALL_PIXEL)

    def by_columns(
        self, source: Band, target: Band, first: Vector, end: Vector, room: tuple[Vector, Vector]
    ) -> None:
        """Resize a band of rows. It is turned on its side, so that the lanes are its rows.

        `room` has the addresses at which to keep the columns of the source and of the target.
        """
        arithmetic, walk, rows = self.arithmetic, self.walk, self.arithmetic.band_rows
        low, high = self.reach(first, end)
        # A block of columns that is moved back from the end of a row can start below `low`.
        spare = BLOCK_BYTES // arithmetic.reads.itemsize
        columns = Pointer(room[0], arithmetic.reads).moved((spare - low) * rows)
        _turn_into(columns, rows, source, low, high, self.whole_row()[1])

        sums = Pointer(room[1], simd.raw_dtype(arithmetic.writes))
        sums = sums.moved(-first * walk.channels * rows)

        def weigh(channels: Operand) -> None:
            for output in simd.loop(first, end):
                self._weigh_columns(output, channels, columns, sums.moved(output * channels * rows))

        simd.branch(walk.channels.equals(1), lambda: weigh(1), lambda: weigh(walk.channels), None)

        offsets = Pointer(simd.stack(8 * rows), INT64)
        offsets.store(0, simd.shuffle(target.offsets.load(0, rows), arithmetic.lane_order(rows)))
        target = target._replace(offsets=offsets)
        _turn_out_of(sums, rows, target, first * walk.channels, end * walk.channels)

    def _weigh_columns(
        self, output: Vector, channels: Operand, columns: Pointer, sums: Pointer
    ) -> None:
        walk, rows, entry = self.walk, self.arithmetic.band_rows, self.table.entry(output)

        def each_channel(total: Sum) -> None:
            simd.assume(walk.channels > 0)
            for channel in simd.loop(0, channels):
                own = columns.moved(channel * walk.channel_step * rows)
                sums.store_raw(channel * rows, total(lambda at, own=own: own.load(at, rows)))  # type: ignore[misc]

        step = walk.pixel_step * rows
        with_sum(self.arithmetic, entry, _evenly(entry.first * step, step), rows, each_channel)


def _evenly(start: Vector, step: Vector) -> RowAt:
    return lambda tap: start + tap * step


def _each_square(
    dtype: np.dtype,
    rows: int,
    band: Band,
    columns: tuple[Vector, Vector, Vector],
    move: Callable[[list[list[Vector]], list[Vector]], None],
) -> None:
    """Go through a band in squares, as many at once as a register has blocks.

    `columns` are the first, the end, and the end of the whole row. `move` is given the offsets of
    each vector's blocks in the band, and those of the vectors on their side.
    """
    side, (first, end, row_end) = BLOCK_BYTES // dtype.itemsize, columns
    lanes = min(rows, simd.lanes_of(dtype))
    for first_row in simd.loop(0, rows, lanes):
        offsets = [band.offsets.load(first_row + row) for row in range(lanes)]
        for step in simd.loop(first, end, side):
            at = step if band.padded else simd.minimum(step, row_end - side)
            upright = [[offset + at for offset in offsets[row::side]] for row in range(side)]
            move(upright, [(at + column) * rows + first_row for column in range(side)])


def _turn_into(
    columns: Pointer, rows: int, band: Band, first: Vector, end: Vector, row_end: Vector
) -> None:
    def move(upright: list[list[Vector]], turned: list[Vector]) -> None:
        vectors = [band.cells.load(each, len(upright)).astype(columns.dtype) for each in upright]
        for offset, vector in zip(turned, transpose_blocks(vectors), strict=True):
            columns.store_raw(offset, vector)

    _each_square(columns.dtype, rows, band, (first, end, row_end), move)


def _turn_out_of(columns: Pointer, rows: int, band: Band, first: Vector, end: Vector) -> None:
    def move(upright: list[list[Vector]], turned: list[Vector]) -> None:
        vectors = [columns.load_raw(offset, len(turned) * len(upright[0])) for offset in turned]
        for offsets, vector in zip(upright, transpose_blocks(vectors), strict=True):
            band.cells.store(offsets, vector)

    _each_square(columns.dtype, rows, band, (first, end, end), move)
