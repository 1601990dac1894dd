"""Windows that overlap heavily: fold the rows into padded lines, then fold along the lines.

Tall windows are cut at a *pivot*, a row that is a multiple of their height. The folds from each row
down to the pivot are kept, and the fold from the pivot on grows by a row at a time. So an output
row costs three combinations whatever the height (van Herk, Gil and Werman).

Along the lines, each *pass* widens the windows several times over, for a *band* of short lines at
once. Nothing is ever subtracted, so nothing leaves a residue.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._runtime.layout import round_up
from ..._runtime.records import Count, Elements, Record
from ..._simd import Operand, Pointer, Variable, Vector
from ..._spec.arguments import Shape
from ..._spec.dtypes import INT64
from ..._spec.pooling import Pooling
from ..._spec.windows import SlidingWindows
from ..job import TASKS, Traits
from ..reducers.base import Divisor, Reducer, State
from ..states import NO_SCRIBBLING, Lines, Reduction
from ..view import View
from ..walk import Block, Place, divide_round_up
from .base import LARGEST_STEP, PREFETCH_BYTES, Loop, Setup

_TALL = 6  # from this many overlapping windows on, rows are folded about a pivot
_BAND_BYTES = 8192  # the three bands fit the first-level cache
_KEPT_BYTES = 2**19  # and the folds down to a pivot the second
_MOST_LINES = 32  # in a band
_MOST_TAPS = 16  # of a pass


class Settings(Record):
    """Scratch memory holds three bands, then the kept folds, then the columns' divisors.

    The windows here are trimmed of taps that are padding in every one of them.
    """

    span: Count
    before: Count
    tile: Count  # windows
    band: Elements  # from one to the next
    lines: Count  # in a band
    kept_line: Elements
    capacity: Elements
    height: Count  # of the windows, or 0 to fold each from scratch
    passes: Count  # whose records follow


class Pass(Record):
    """Folds `parts` windows of the pass before, and single cells for what is left of `size`."""

    size: Count
    parts: Count


@dataclass(frozen=True)
class Form:
    lanes: int  # several registers, to hide latency
    # At a stride: the lanes in which each output is taken, once every pass is done or by the last.
    picked_lanes: int
    picks_after_passes: bool
    uniform: bool  # the columns' share of every divisor is their size


class _Kernel:
    def __init__(self, reduction: Reduction, form: Form) -> None:
        self.reduction, self.form, self.reducer = reduction, form, reduction.reducer
        self.job = job = reduction.job
        self.settings = settings = Settings.read(job.settings)
        self.memory = Lines(self.reducer, job.scratch, settings.capacity)
        self.divisors = Pointer(self.memory.end, self.reducer.divisor_dtype)
        self.taps = Pointer(simd.stack(8 * _MOST_TAPS), INT64)  # where a pass reads
        self.columns, self.channels = job.columns.sliding(), job.channels.length
        # The rows' folds that are kept: that from the pivot on, no rows at all, and those above.
        self.from_pivot = 3 * settings.band
        self.to_pivot = self.from_pivot + settings.kept_line
        self.pivot, self.folded_to = Variable(simd.integer(-1)), Variable(simd.integer(0))

    def run(self) -> None:
        job, settings, columns, channels = self.job, self.settings, self.columns, self.channels
        # Spare lanes are computed too. Litter there could be slow, or sound the alarm.
        self.memory.clear(0, self.to_pivot + simd.where(settings.height > 0, settings.kept_line, 0))
        tiles = divide_round_up(columns.outputs, settings.tile)
        for block in self.reduction.blocks(tiles, settings.lines):
            first = block.tile * settings.tile
            outputs = simd.minimum(columns.outputs - first, settings.tile)
            left = first * columns.stride - settings.before
            width = (outputs - 1) * columns.stride + settings.span
            begin, end = (simd.clamp(edge, 0, columns.length) for edge in (left, left + width))
            lead = simd.clamp(begin - left, 0, width) * channels
            line, real = width * channels, (end - begin) * channels
            if self.reducer.divides and not self.form.uniform:
                with simd.when(block.opens_sheet):
                    self._fill_divisors(first, outputs)
            for plane in simd.loop(0, block.planes):
                origin = block.plane(plane)[0].moved(
                    begin * channels, begin * job.columns.index_step
                )
                with simd.when(block.opens_sheet | block.first_row.equals(0)):
                    self.pivot.set(simd.integer(-1))
                for row in simd.loop(0, block.rows):
                    start = (plane * block.rows + row) * line
                    self.memory.clear(start, start + lead)
                    self._fold_down(block, origin, block.first_row + row, start + lead, real)
                    self.memory.clear(start + lead + real, start + line)
            self._fold_along(block, line, first, outputs)

    def _fill_divisors(self, first: Vector, outputs: Vector) -> None:
        low, high = self.columns.whole()
        lanes, at = simd.lanes_of(self.divisors.dtype), Variable(first)
        for _ in simd.loop_while(lambda: at.get() < first + outputs):
            is_whole = (at.get() >= low) & (at.get() < high)
            stop = simd.where(is_whole, simd.minimum(high, first + outputs), at.get() + 1)
            share = simd.full(self.job.columns.taps(at.get()).divisor, self.divisors.dtype, lanes)
            begin, end = ((each - first) * self.channels for each in (at.get(), stop))
            for element in simd.loop(begin, end, lanes):
                self.divisors.store(element, share)
            at.set(stop)
        ones = simd.full(1, self.divisors.dtype, self.form.lanes)
        self.divisors.store(outputs * self.channels, ones)

    def _add_rows(
        self,
        total: State,
        block: Block,
        origin: Place,
        rows: tuple[Vector, Operand],
        at: Vector,
        real: Vector,
    ) -> State:
        """Add to `total` the elements from `at` on of (the first row, how many)."""
        extent, lanes, (first, count) = self.job.rows, self.form.lanes, rows
        top = origin.moved(first * extent.step + at, first * extent.index_step)
        indices = self.reduction.row_indices(at, lanes)
        near = PREFETCH_BYTES // self.job.traits.source.itemsize
        ahead = simd.where(real < abs(extent.step) / 2, extent.sliding().stride * extent.step, near)
        return self.reduction.fold_rows(total, block.layers, top, count, indices, real - at, ahead)

    def _fold_down(
        self, block: Block, origin: Place, row: Vector, start: Vector, real: Vector
    ) -> None:
        """Fold the rows of one row of windows into the first band, from `start` on."""
        memory, lanes, settings = self.memory, self.form.lanes, self.settings
        first, taps, _ = self.job.rows.taps(row)

        def from_scratch() -> None:
            for at in simd.loop(0, real, lanes):
                state = self.reducer.identity(lanes)
                memory.store(
                    start + at, self._add_rows(state, block, origin, (first, taps), at, real)
                )

        def about_pivot() -> None:
            end = first + taps
            pivot = simd.minimum(divide_round_up(first, settings.height) * settings.height, end)
            with simd.when(pivot.differs(self.pivot.get()) | (self.folded_to.get() > end)):
                self.pivot.set(pivot)
                self.folded_to.set(pivot)
                for rows in simd.loop(0, pivot - first):
                    kept, one = self.to_pivot + rows * settings.kept_line, (pivot - 1 - rows, 1)
                    for at in simd.loop(0, real, lanes):
                        state = self._add_rows(
                            memory.load(kept + at, lanes), block, origin, one, at, real
                        )
                        memory.store(kept + settings.kept_line + at, state)
            done = self.folded_to.get()
            below = simd.where(done > pivot, self.from_pivot, self.to_pivot)
            above, new = self.to_pivot + (pivot - first) * settings.kept_line, (done, end - done)
            for at in simd.loop(0, real, lanes):
                state = self._add_rows(memory.load(below + at, lanes), block, origin, new, at, real)
                memory.store(self.from_pivot + at, state)
                memory.store(
                    start + at, self.reducer.combine(memory.load(above + at, lanes), state)
                )
            self.folded_to.set(end)

        simd.branch((settings.height > 0) & (taps > 0), about_pivot, from_scratch, likely=None)

    def _open_pass(self, number: Vector) -> tuple[Vector, Vector, Vector]:
        """Fill in where a pass reads. Give its number of taps, its band, and their reach."""
        table, band = self.job.settings + Settings.nbytes, self.settings.band
        this, tap_step = Pass.read(table, number), self.columns.dilation * self.channels
        earlier = simd.where(number > 0, Pass.read(table, simd.maximum(number - 1, 0)).size, 1)
        source = simd.where(number > 0, 2 - (number & 1), 0) * band
        for part in simd.loop(0, this.parts):
            self.taps.store(
                part, source + simd.minimum(part * earlier, this.size - earlier) * tap_step
            )
        singles = simd.maximum(this.size - this.parts * earlier, 0)
        for cell in simd.loop(0, singles):
            self.taps.store(this.parts + cell, (this.parts * earlier + cell) * tap_step)
        return this.parts + singles, (1 + (number & 1)) * band, (this.size - 1) * tap_step

    def _fold_taps(self, taps: Vector, at: Vector, lanes: int) -> State:
        def read(tap: Operand) -> State:
            return self.memory.load(self.taps.load(tap) + at, lanes)

        odd = taps & 1
        opening = lambda: read(0), lambda: self.reducer.combine(read(0), read(1))
        total = Variable(simd.branch(odd > 0, *opening, likely=None))
        for tap in simd.loop(2 - odd, taps, 2):
            total.set(self.reducer.fold([read(tap), read(tap + 1), total.get()]))
        return total.get()

    def _fold_along(self, block: Block, line: Vector, first: Vector, outputs: Vector) -> None:
        job, form, memory, lanes = self.job, self.form, self.memory, self.form.lanes
        lines, length = block.planes * block.rows, outputs * self.channels
        whole_passes = self.settings.passes - (not form.picks_after_passes)
        for number in simd.loop(0, whole_passes):
            taps, band, reach = self._open_pass(number)
            for at in simd.loop(0, lines * line - reach, lanes):
                memory.store(band + at, self._fold_taps(taps, at, lanes))
        taps, band, _ = self._open_pass(self.settings.passes - 1)
        if form.picks_after_passes:
            done, band = band, 3 * self.settings.band - band
            self._pick(
                lines, line, outputs, band, lambda at: memory.load(done + at, form.picked_lanes)
            )
        elif form.picked_lanes:
            self._pick(
                lines, line, outputs, band, lambda at: self._fold_taps(taps, at, form.picked_lanes)
            )
        limit = simd.where(outputs < job.columns.outputs, NO_SCRIBBLING, block.end_target)
        for plane in simd.loop(0, block.planes):
            for row in simd.loop(0, block.rows):
                number, share = (
                    plane * block.rows + row,
                    job.rows.taps(block.first_row + row).divisor,
                )
                target = block.target + number * job.row_length + first * self.channels
                for at in simd.loop(0, length, lanes):
                    if form.picked_lanes:
                        state = memory.load(band + number * length + at, lanes)
                    else:
                        state = self._fold_taps(taps, number * line + at, lanes)
                    self._write(
                        target + at, state, self._divisor(block, share, at), length - at, limit
                    )

    def _pick(
        self,
        lines: Vector,
        line: Vector,
        outputs: Vector,
        band: Vector,
        read: Callable[[Vector], State],
    ) -> None:
        """Pack the strided windows of each line together, in `band`."""
        channels, few = self.channels, self.form.picks_after_passes
        for number in simd.loop(0, lines):
            for pixel in simd.loop(0, outputs):
                source = number * line + pixel * self.columns.stride * channels
                packed = band + (number * outputs + pixel) * channels
                for channel in [0] if few else simd.loop(0, channels, self.form.picked_lanes):
                    self.memory.store(packed + channel, read(source + channel))

    def _divisor(self, block: Block, row_share: Vector, at: Vector) -> Divisor:
        lanes, size = self.form.lanes, self.columns.size if self.job.traits.counts else 1
        by_lane = self.reducer.divides and not self.form.uniform
        columns = self.divisors.load(at, lanes) if by_lane else size
        return self.reduction.divisor(block, row_share, columns, lanes)

    def _write(
        self, target: Vector, state: State, divisor: Divisor, count: Vector, limit: Vector
    ) -> None:
        simd.branch(
            count >= self.form.lanes,
            lambda: self.reduction.write(target, state, divisor),
            lambda: self.reduction.write(target, state, divisor, count, limit),
        )


def emit(arguments: Arguments, traits: Traits, reducer: Reducer, form: Form) -> Vector:
    reduction = Reduction(arguments, traits, reducer)
    _Kernel(reduction, form).run()
    return reduction.gave_up()


@functools.lru_cache(maxsize=1024)
def _cheapest_passes(size: int, overlap: bool) -> tuple[int, tuple[tuple[int, int], ...]]:
    """Find passes that build windows of `size`: their loads and stores, and each (size, parts).

    A pass's parts may `overlap` if folding a cell twice does no harm.
    """
    options = [(size + 2, ((size, size),))] if size <= _MOST_TAPS else []
    found: list[tuple[int, tuple[tuple[int, int], ...]]] = list(options)
    for parts in range(2, min(size, 6)) if size < 200 else [4]:
        cost, earlier = _cheapest_passes(-(-size // parts) if overlap else size // parts, overlap)
        cost += parts + 2 + (0 if overlap else size % parts)
        found.append((cost, (*earlier, (size, parts))))
    return min(found)


@functools.lru_cache(maxsize=1024)
def _packed_passes(size: int, overlap: bool) -> bytes:
    passes = _cheapest_passes(size, overlap)[1]
    return b"".join([Pass.pack(size=size, parts=parts) for size, parts in passes])


def _lanes(reducer: Reducer) -> int:
    return simd.lanes_of(reducer.accumulator) * (
        4 if reducer.state_bytes <= reducer.accumulator.itemsize else 2
    )


def _trimmed(windows: SlidingWindows) -> tuple[int, int]:
    """Give the (size, before) of windows without the taps that are padding in all of them."""
    before, dilation = windows.before, windows.dilation
    first = max(0, -(((windows.outputs - 1) * windows.stride - before) // dilation))
    end = min(windows.size, (windows.length - 1 + before) // dilation + 1)
    return (end - first, before - first * dilation) if end > first else (1, -windows.length)


class Bands(Loop):
    emit = emit
    effort = 4
    has_lines = True

    def __init__(self, pooling: Pooling, view: View) -> None:
        columns = view.columns.sliding
        # A line of one window's columns, with all their channels, must not crowd out the cache.
        room = 2**16 if view.rows.pooled else 2**12
        crowded = (
            columns and view.least_channels >= 256 and view.least_channels * columns.span > room
        )
        super().__init__(pooling, view.with_channels_as_columns() if crowded else view)

    def applies(self) -> bool:
        columns = self.view.columns.sliding
        if not (columns and self.view.contiguous):
            return False
        return max(columns.stride, columns.dilation) <= LARGEST_STEP

    def suits(self) -> bool:
        rows, columns = self.view.rows.sliding, self.view.columns.sliding
        assert columns
        along, down = columns.size / columns.stride, rows.size / rows.stride if rows else 1
        if not self.view.known_channels:
            return along * down > 6
        return columns.stride == 1 or along > 4 or down >= _TALL

    def choices(self, reducer: Reducer) -> tuple[Form]:
        columns = self.view.columns.sliding
        assert columns
        register, channels = simd.lanes_of(reducer.accumulator), self.view.known_channels
        # If a vector holds several outputs, it is cheaper to fold everywhere and then pick.
        after = columns.stride > 1 and 0 < channels * columns.stride < register
        picked = 0 if columns.stride == 1 else 4 if after else register
        return (Form(_lanes(reducer), picked, after, reducer.divides and columns.counts_every_tap),)

    def setup(self, shape: Shape, result_shape: Shape, reducer: Reducer) -> Setup:
        view, rows, lanes = self.view, self.view.rows.sliding, _lanes(reducer)
        windows = view.columns.windows(shape, result_shape)
        assert isinstance(windows, SlidingWindows)
        channels, stride, lane_bytes = (
            view.channels.length(shape),
            windows.stride,
            reducer.state_bytes,
        )
        size, before = _trimmed(windows)
        span = (size - 1) * windows.dilation + 1
        tall = rows and rows.dilation == 1 and rows.size >= _TALL * rows.stride
        kept = view.rows.most_taps(shape, result_shape) if tall else 0

        line_bytes = min(max(_KEPT_BYTES // (kept + 1), 1024), _BAND_BYTES)
        tile = max(line_bytes // lane_bytes // channels, 3 * span) // stride + 1
        tile = -(-windows.outputs // max(windows.outputs // tile, 1))
        line = ((tile - 1) * stride + span) * channels
        all_rows = view.rows.length(result_shape) * view.planes.length(shape)
        lines = min(max(_BAND_BYTES // (line * lane_bytes), 1), _MOST_LINES, all_rows)
        # Odd numbers of cache lines, so that the lines spread over the cache's sets.
        unit = simd.CACHE_LINE // reducer.accumulator.itemsize
        kept_line, band = (round_up(n * line + 2 * lanes, 2 * unit) + unit for n in (1, lines))
        capacity = 3 * band + (2 + kept) * kept_line

        passes = _packed_passes(size, reducer.idempotent)
        settings = Settings.pack(
            span=span,
            before=before,
            tile=tile,
            band=band,
            lines=lines,
            kept_line=kept_line,
            capacity=capacity,
            height=rows.size if rows and tall else 0,
            passes=len(passes) // Pass.nbytes,
        )
        settings += passes
        divisor_bytes = 8 * (tile * channels + 2 * lanes) * reducer.divides
        # Each start refolds up to a window's height.
        sheets = -(-windows.outputs // tile)
        grain = 4 * kept // rows.stride * TASKS // (all_rows * sheets) + 1 if rows else 1
        return Setup(settings, capacity * lane_bytes + divisor_bytes, min(grain, TASKS // 8))
