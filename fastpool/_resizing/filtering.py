"""The kernel that filters up to three axes, with no whole intermediate.

The rows of the result are cut into tiles, and a task is some rows of one tile. Rows flow through::

    source --before--> staged rows --across--> ring of rows --after--> result

The pass across takes a band of rows at a time. Without an axis before it reads the source itself,
and without one after it writes the result. The ring holds the latest rows, so that each is resized
across only once. `tiling.py` chooses the sizes.
"""

from typing import Literal, NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments, Buffer
from .._runtime.records import Bytes, Count, Elements, Record
from .._simd import Operand, Pointer, Variable, Vector
from .._spec.arguments import Array
from .._spec.dtypes import BOOL, INT64
from .arithmetic import Arithmetic
from .cells import Cells, Holes, Holey, Plain, Translucent
from .lookups import BAND_ROWS, by_lookups
from .passes import Across, Band, weigh_rows
from .rows import Cursor, Place, Walk
from .tables import Entry, Table, TableShape

# How the pass across goes. Each has a function, such as `by_pixels`.
Way = Literal["pixels", "small_pixels", "columns", "lookups"]


class End(NamedTuple):
    """How the source is read, or the result written."""

    dtype: np.dtype
    pairs: np.dtype | None = None  # if cells may be missing, the dtype of `Holey`'s pairs
    masked: bool = False
    alpha_channels: int = 0  # if not 0, the pixels are `Translucent`


class Design(NamedTuple):
    """What the kernel is compiled for."""

    source: End
    before: Arithmetic | None
    across: Arithmetic
    after: Arithmetic | None
    result: End
    way: Way = "pixels"

    @property
    def band_rows(self) -> int:
        if self.way == "columns":
            return self.across.band_rows
        return {"pixels": 1, "small_pixels": 8, "lookups": BAND_ROWS}[self.way]


class Job(Record):
    walk: Walk
    before: TableShape
    across: TableShape
    after: TableShape
    holes: Holes
    source_limit: Elements  # the offset just past the source's highest element
    rows: Count  # of the result
    task_rows: Count
    tile_tasks: Count
    strips: Count  # the pass across does a row in so many even parts, each of which fits the cache
    tile_strips: Count
    # Where things start in a thread's scratch. The source's columns come first.
    result_columns: Bytes
    staged: Bytes
    ring: Bytes
    ring_offsets: Bytes
    staged_step: Elements
    ring_step: Elements
    ring_rows: Count
    # Whether the ring takes each window's rows in turn, rather than all the rows. That skips those
    # between windows, and serves windows that move backward.
    by_windows: Count


class Arrays(NamedTuple):
    source: Array | Buffer
    source_mask: Array | Buffer | None
    result: Array | Buffer
    result_mask: Array | Buffer | None
    before: Array | Buffer | None
    across: Array | Buffer
    after: Array | Buffer | None


def emit(arguments: Arguments, design: Design) -> None:
    job = Job.read(arguments.job)
    first, end = arguments.first_task, arguments.end_task
    for number in simd.loop(first / job.tile_tasks, (end - 1) / job.tile_tasks + 1):
        tile, passed = _Tile(arguments, design, number), number * job.tile_tasks
        first_row = simd.maximum(first - passed, 0) * job.task_rows
        end_row = simd.minimum((end - passed) * job.task_rows, job.rows)
        if design.after:
            _Ring(tile, design.after).fill_result(first_row, end_row)
        else:
            tile.fill_result(first_row, end_row)


def _cells(end: End, values: Buffer, mask: Buffer, holes: Holes, limit: Vector | int) -> Cells:
    cells = Plain(values.pointer(end.dtype, limit))
    if end.pairs is not None:
        masks = Plain(mask.pointer(BOOL, limit)) if end.masked else None
        return Holey(cells, masks, holes, end.pairs)
    return Translucent(cells, end.alpha_channels) if end.alpha_channels else cells


class _Tile:
    def __init__(self, arguments: Arguments, design: Design, number: Vector) -> None:
        self.design, self.scratch = design, arguments.scratch
        self.job = job = Job.read(arguments.job)
        self.arrays = arrays = arguments.buffers(Arrays)
        self.levels = arguments.job + Job.nbytes
        self.source = _cells(
            design.source, arrays.source, arrays.source_mask, job.holes, job.source_limit
        )
        self.result = _cells(design.result, arrays.result, arrays.result_mask, job.holes, -(2**62))
        self.across = Across(design.across, self.table(arrays.across, job.across), job.walk)
        first_strip = number * job.tile_strips
        self.strips = first_strip, simd.minimum(first_strip + job.tile_strips, job.strips)
        self.first, self.end = map(self._first_output, self.strips)
        self.low, self.high = self.across.reach(self.first, self.end)
        self.sources, self.targets = (
            Pointer(simd.stack(8 * design.band_rows), INT64) for _ in range(2)
        )

    def table(self, buffer: Buffer, shape: TableShape) -> Table:
        return Table(buffer.pointer("u1").address, shape)

    def rows_in_scratch(self, start: Vector, dtype: np.dtype) -> Plain:
        return Plain(Pointer(self.scratch + start, dtype, limit=2**62))

    def _first_output(self, strip: Vector) -> Vector:
        return strip * self.job.across.outputs / self.job.strips

    def add_to_band(self, row: Vector, place: Place, target: Vector) -> None:
        """Note where a row of the band comes from and goes. Any pass before is done now."""
        job, before = self.job, self.design.before
        self.targets.store(row, target)
        if before is None:
            self.sources.store(row, place.source)
            return
        table, step = self.table(self.arrays.before, job.before), job.walk.before_step
        entry = table.entry(place.before)
        following = table.entry(simd.minimum(place.before + 1, job.before.outputs - 1))
        unread = simd.maximum(following.first, entry.first + entry.count)

        def row_at(cell: Operand) -> Vector:
            return place.source + self.low + cell * step

        def prefetch(at: Vector) -> None:  # there are too many rows for the CPU to follow itself
            for cell in simd.loop(unread, following.first + following.count):
                self.source.prefetch(row_at(cell) + at, before.lanes)

        staged = self.rows_in_scratch(job.staged, before.writes)
        start, length = row * job.staged_step, self.high - self.low
        rows = self.source, lambda tap: row_at(entry.first + tap)
        weigh_rows(before, entry, *rows, staged, start, length, prefetch)
        self.sources.store(row, start - self.low)

    def resize_band(self, rows: Vector, target: Cells) -> None:
        design, job = self.design, self.job
        source = Band(self.source, self.sources, padded=False)
        if design.before:
            staged = self.rows_in_scratch(job.staged, design.before.writes)
            source = Band(staged, self.sources, padded=True)
        bands = source, Band(target, self.targets, padded=design.after is not None)
        if design.way == "pixels":
            self.across.by_pixels(*bands, self.first, self.end)
            return
        if design.way == "small_pixels":
            self.across.by_small_pixels(*bands, self.first, self.end, rows)
            return
        for row in simd.loop(rows, design.band_rows):  # a short band repeats its last row
            for offsets in self.sources, self.targets:
                offsets.store(row, offsets.load(rows - 1))
        if design.way == "lookups":
            by_lookups(self.across, *bands, self.first, self.end)
            return
        room = self.scratch, self.scratch + job.result_columns
        for strip in simd.loop(*self.strips):
            first, end = self._first_output(strip), self._first_output(strip + 1)
            self.across.by_columns(*bands, first, end, room)

    def fill_result(self, first_row: Vector, end_row: Vector) -> None:
        cursor = Cursor(self.job.walk, self.levels, first_row)
        for first in simd.loop(first_row, end_row, self.design.band_rows):
            rows = simd.minimum(end_row - first, self.design.band_rows)
            for row in simd.loop(0, rows):
                place = cursor.place()
                self.add_to_band(row, place, place.result)
                cursor.advance()
            self.resize_band(rows, self.result)


class _Ring:
    """The rows that the pass after reads. They are numbered in the order that they are made."""

    def __init__(self, tile: _Tile, arithmetic: Arithmetic) -> None:
        self.tile, self.arithmetic, job = tile, arithmetic, tile.job
        self.table, self.by_windows = tile.table(tile.arrays.after, job.after), job.by_windows > 0
        self.cells = tile.rows_in_scratch(job.ring, tile.design.across.writes)
        # Each slot's offset is listed twice over, so that no run of slots wraps round.
        self.offsets = Pointer(tile.scratch + job.ring_offsets, INT64)
        for slot in simd.loop(0, job.ring_rows):
            for copy in 0, job.ring_rows:
                self.offsets.store(copy + slot, slot * job.ring_step)
        self.first_cell = simd.maximum(self.table.entry(0).window, 0)
        self.plane_rows = self._window(job.after.outputs - 1)[1]

    def _window(self, output: Vector) -> tuple[Vector, Vector]:
        """Give the range of numbers of the rows in an output's window, within its plane."""
        shape, window = self.table.shape, self.table.entry(output).window
        first = simd.maximum(window, 0) - self.first_cell
        end = simd.minimum(window + shape.width, shape.length) - self.first_cell
        own = output * shape.width
        return (
            simd.where(self.by_windows, own, first),
            simd.where(self.by_windows, own + shape.width, end),
        )

    def _first_tap(self, output: Vector, entry: Entry) -> Vector:
        own = output * self.table.shape.width + entry.skipped
        return simd.where(self.by_windows, own, entry.first - self.first_cell)

    def _cell(self, number: Vector) -> Vector:
        """Give the place along the axis of a plane's row."""
        shape = self.table.shape

        def in_window() -> Vector:
            cell = self.table.entry(number / shape.width).window + number % shape.width
            return simd.clamp(cell, 0, shape.length - 1)

        return simd.branch(self.by_windows, in_window, lambda: number + self.first_cell, None)

    def fill_result(self, first_row: Vector, end_row: Vector) -> None:
        tile, job, outputs = self.tile, self.tile.job, self.table.shape.outputs
        made = Variable(
            first_row / outputs * self.plane_rows + self._window(first_row % outputs)[0]
        )
        last_row = end_row - 1
        needed = last_row / outputs * self.plane_rows + self._window(last_row % outputs)[1]
        maker = Cursor(job.walk, tile.levels, made.get(), self.plane_rows)
        free_slot = Variable(simd.integer(0))
        start, length = tile.first * job.walk.channels, (tile.end - tile.first) * job.walk.channels

        def make_band() -> None:
            rows = simd.minimum(needed - made.get(), tile.design.band_rows)
            for row in simd.loop(0, rows):
                target = self.offsets.load(free_slot.get() + row) - start
                tile.add_to_band(row, maker.place(self._cell(maker.index)), target)
                maker.advance()
            tile.resize_band(rows, self.cells)
            made.set(made.get() + rows)
            slot = free_slot.get() + rows
            free_slot.set(simd.where(slot < job.ring_rows, slot, slot - job.ring_rows))

        def fill_row(cursor: Cursor) -> None:
            entry = self.table.entry(cursor.index)
            first = cursor.plane * self.plane_rows + self._first_tap(cursor.index, entry)
            for _ in simd.loop_while(lambda: made.get() < first + entry.count):
                make_band()
            slots = self.offsets.moved(free_slot.get() + job.ring_rows - (made.get() - first))
            result = cursor.place().result + start
            weigh_rows(self.arithmetic, entry, self.cells, slots.load, tile.result, result, length)

        cursor = Cursor(job.walk, tile.levels, first_row)
        for _ in simd.loop(first_row, end_row):
            fill_row(cursor)
            cursor.advance()
