"""Wide or uneven windows over few channels, global ones above all.

A window's rows are first folded into a line of scratch memory, unless it has only one. What is left
of it is one *run* of neighbouring elements, which is folded a vector at a time. A group of windows
does that side by side. Then one tree of shuffles folds the lanes of them all.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Operand, Pointer, Variable, Vector
from ..._spec.arguments import Shape
from ..._spec.dtypes import INT64
from ..._spec.pooling import Pooling
from ..._spec.windows import Transposed
from ..job import Traits
from ..reducers.base import Reducer, State
from ..states import NO_SCRIBBLING, Lines, Reduction, lanes_of_pixels, pinned, shuffled
from ..view import GLOBAL, View
from ..walk import Block, Place, divide_round_up
from . import lines
from .base import LONGEST_CHAIN, NO_SETUP, PREFETCH_BYTES, Loop, Setup

_SOURCE_ROWS = 32  # that a group goes down before the next one starts, if there are no lines
_SOURCE_TILE = 2**15  # pixels
_LONG_RUN = 16  # vectors, from which on windows are folded one after another
_ADDED_NARROW = 8  # vectors


@dataclass(frozen=True)
class Form:
    channels: int
    pixels: int  # in a vector
    group: int  # windows, a power of two that is at most `pixels`
    has_lines: bool

    @property
    def lanes(self) -> int:
        """A power of two, so with three channels the last quarter goes unused."""
        return self.pixels * self.room

    @property
    def room(self) -> int:
        return 4 if self.channels == 3 else self.channels


class _Group(NamedTuple):
    """Some windows of a row. Slots past their number repeat the last."""

    windows: Vector
    starts: list[Place]  # from the start of the row
    taps: list[Vector]
    common: Vector  # pixels that every window has, in whole vectors. No more than one is left.
    divisors: Vector  # the columns' share, in each lane of the outputs
    repeats: Vector  # of the whole group, along the row
    step: Place  # from one repeat to the next


class _Rows(NamedTuple):
    """The rows that runs lie in: the source's own, or lines."""

    first: Place
    step: Place
    number: Operand
    target: Vector
    # Reads a vector, or only so many lanes, at the sum of a place that is fixed and one that moves.
    read: Callable[[Place, Place, Vector | None], State]
    prefetch: Callable[[Vector], None]
    is_clear: Vector | None  # whether whole vectors can be read past every run; None if always
    divisor: Callable[[Vector], Operand]  # a row's share


class _Kernel:
    def __init__(self, reduction: Reduction, form: Form) -> None:
        self.reduction, self.form, self.reducer = reduction, form, reduction.reducer
        self.job = reduction.job
        self.lane_indices = reduction.lane_indices(form.lanes, form.channels)
        # Each slot's first pixel, taps and divisor.
        self.slots = Pointer(simd.stack(3 * 8 * form.group), INT64)
        # If each row of the source has one window, the rows stand in for the windows of a row.
        self.by_rows = self.job.columns.outputs.equals(1) & (not form.has_lines)

    def run_on_source(self) -> None:
        job, near = self.job, PREFETCH_BYTES // self.job.traits.source.itemsize
        average = simd.maximum(job.columns.length / job.columns.outputs, 1)
        tile = simd.maximum(_SOURCE_TILE / average & -self.form.group, self.form.group)
        cached = near * 4 / simd.maximum(abs(job.rows.step), 1)
        most_rows = simd.where(self.by_rows, 2**20, simd.maximum(cached, _SOURCE_ROWS))
        # Uneven windows are taken down the rows, which then each want only their next few lines.
        ahead = simd.where(self.by_rows | job.columns.slides, near, near // 16)

        source, lanes = self.reduction.source, self.form.lanes

        def read(fixed: Place, moving: Place, count: Vector | None) -> State:
            place = Place(moving.offset, moving.position + fixed.position)
            return self.reduction.read(
                place, lanes, self.lane_indices, count, source.moved(fixed.offset)
            )

        def prefetch(offset: Vector) -> None:
            source.prefetch(offset + ahead)

        step = Place(job.rows.step, job.rows.index_step)
        for block in self.reduction.blocks(divide_round_up(job.columns.outputs, tile), most_rows):
            first = block.tile * tile
            stop = simd.where(
                self.by_rows, block.rows, simd.minimum(first + tile, job.columns.outputs)
            )
            reach = simd.maximum((block.rows - 1) * step.offset, 0) + self.form.lanes
            reach += job.columns.length * self.form.channels
            for plane in simd.loop(0, block.planes):
                origin, target = block.plane(plane)
                top, number = (
                    _after(origin, block.first_row, step),
                    simd.where(self.by_rows, 1, block.rows),
                )
                is_clear = top.offset + reach <= self.reduction.limit
                rows = _Rows(top, step, number, target, read, prefetch, is_clear, lambda _: 1)
                self._pool(block, rows, first, stop, 0)

    def run_on_lines(self) -> None:
        job, form, zero = self.job, self.form, simd.integer(0)
        folded = lines.FoldedRows(self.reduction, form.channels)
        settings = folded.settings
        for block in self.reduction.blocks(
            divide_round_up(job.columns.outputs, settings.tile), settings.lines
        ):
            first = block.tile * settings.tile
            stop = simd.minimum(first + settings.tile, job.columns.outputs)
            begin, end = folded.cells_under(first, stop)
            folded.fill(block, begin, end)
            rows = _Rows(
                first=Place(zero, zero),
                step=Place(settings.pitch, zero),
                number=block.planes * block.rows,
                target=block.target,
                read=lambda a, b, _: folded.lines.load(a.offset + b.offset, form.lanes),
                prefetch=lambda _: None,
                is_clear=None,
                divisor=folded.divisors.load,
            )
            self._pool(block, rows, first, stop, begin)

    def _pool(
        self, block: Block, rows: _Rows, first: Vector, stop: Vector, origin: Operand
    ) -> None:
        """Pool the windows from `first` up to `stop`, in rows that start at the pixel `origin`."""
        job, channels, at = self.job, self.form.channels, Variable(first)
        for _ in simd.loop_while(lambda: at.get() < stop):
            group = self._next_group(at.get(), stop, origin)
            fold, outputs = self._folder(group, rows), group.windows * channels
            # Stores may scribble only if everything after them is still to be written.
            is_alone = group.windows.equals(job.columns.outputs)
            limit = simd.where(is_alone, rows.target + rows.number * job.row_length, NO_SCRIBBLING)
            for row in simd.loop(0, rows.number):
                start, share = _after(rows.first, row, rows.step), rows.divisor(row)
                divisor = self.reduction.divisor(block, share, group.divisors, group.divisors.lanes)
                target = rows.target + row * job.row_length + at.get() * channels
                for repeat in simd.loop(0, group.repeats):
                    state = fold(_after(start, repeat, group.step))
                    self.reduction.write(target + repeat * outputs, state, divisor, outputs, limit)
            at.set(at.get() + group.repeats * group.windows)

    def _next_group(self, first: Vector, stop: Vector, origin: Operand) -> _Group:
        """Evenly spaced windows make groups that repeat. Others are looked up one by one."""
        form, job, windows = self.form, self.job, self.job.columns.sliding()
        first_whole, end_whole = windows.whole()
        even = simd.where(
            job.columns.slides & (first >= first_whole), simd.minimum(stop, end_whole), 0
        )
        even = simd.where(self.by_rows, stop, even) - first
        is_even = self.by_rows | (even >= form.group)
        most = simd.where(is_even, 1, simd.minimum(stop - first, form.group))
        found, common = self._look_up(simd.where(self.by_rows, 0, first), most, origin)
        count = simd.where(is_even, simd.minimum(even, form.group), found)

        along = Place(windows.stride * form.channels, windows.stride * job.columns.index_step)
        down = Place(job.rows.step, job.rows.index_step)
        step = Place(*(simd.where(self.by_rows, a, b) for a, b in zip(down, along, strict=True)))
        skipped, starts, taps, shares = simd.where(self.by_rows, first, 0), [], [], []
        for slot in range(form.group):
            entry = simd.minimum(found - 1, slot)
            pixel, length, share = (self.slots.load(n * form.group + entry) for n in range(3))
            start = Place(pixel * form.channels, pixel * job.columns.index_step)
            starts.append(_after(start, skipped + simd.minimum(count - 1, slot) - entry, step))
            taps.append(length)
            shares.append(share.astype(self.reducer.divisor_dtype))
        lanes = [lane // form.channels % form.group for lane in range(form.group * form.room)]
        divisors, repeats = (
            simd.shuffle(simd.from_scalars(shares), lanes),
            simd.where(is_even, even / count, 1),
        )
        onward = Place(count * step.offset, count * step.position)
        return _Group(count, starts, taps, common, divisors, repeats, onward)

    def _look_up(self, first: Vector, most: Vector, origin: Operand) -> tuple[Vector, Vector]:
        """Fill up to `most` slots, while lengths are near enough. Give how many, and `common`."""
        form, zero = self.form, simd.integer(0)
        found, going = Variable((zero, simd.integer(2**62), zero)), Variable(simd.full(True, bool))
        for _ in simd.loop_while(going.get):
            count, shortest, common = found.get()
            window = self.job.columns.taps(first + count)
            shortest = simd.minimum(shortest, window.taps)
            common = simd.maximum(common, window.taps - 1 & -form.pixels)
            with simd.when(common <= shortest):
                start = simd.where(window.taps > 0, window.first - origin, 0)
                for field, value in enumerate((start, window.taps, window.divisor)):
                    self.slots.store(field * form.group + count, value)
                found.set((count + 1, shortest, common))
            going.set((common <= shortest) & (count + 1 < most))
        return found.get()[0], found.get()[2]

    def _folder(self, group: _Group, rows: _Rows) -> Callable[[Place], State]:
        """Make the function that folds a group's windows in the row that starts at some place."""
        form, reduction = self.form, self.reduction
        rests = [(taps - group.common) * form.channels for taps in group.taps]
        masks = [reduction.lane_mask(0, rest, form.lanes) for rest in rests]

        def fold(row: Place) -> State:
            rows.prefetch(row.offset + group.starts[0].offset)

            def ends(counts: Sequence[Vector | None] = ()) -> list[State]:
                return self._read(rows, group.starts, row, group.common, counts)

            last = (
                ends()
                if rows.is_clear is None
                else simd.branch(rows.is_clear, ends, lambda: ends(rests))
            )
            totals = Variable([reduction.only(*pair) for pair in zip(masks, last, strict=True)])
            is_long = group.common >= _LONG_RUN * form.pixels
            with simd.when(is_long, likely=False):
                self._add(totals, self._fold_in_turn(rows, row, group))
            for pixel in simd.loop(0, simd.where(is_long, 0, group.common), form.pixels):
                self._add(totals, self._read(rows, group.starts, row, pixel))
            return self._fold_lanes(totals.get())

        return fold

    def _read(
        self,
        rows: _Rows,
        starts: Sequence[Place],
        row: Place,
        pixel: Vector,
        counts: Sequence[Vector | None] = (),
    ) -> list[State]:
        """Read a vector of pixels, or only `counts` lanes, from `pixel` on in each of some runs."""
        form, step = self.form, Place(simd.integer(self.form.channels), self.job.columns.index_step)
        used = None if form.room == form.channels else simd.integer(form.pixels * form.channels)
        pairs = zip(starts, counts or [used] * len(starts), strict=True)
        place = _after(row, pixel, step)
        states = [rows.read(start, place, count) for start, count in pairs]
        if not form.has_lines:
            self.reduction.inspect(states)
        return states

    def _read_added(self, starts: Sequence[Place], row: Place, pixel: Vector) -> State:
        """Do as `_read` does in the source, but add the vectors up in pairs before lifting them."""
        source = self.reduction.source.values.moved(row.offset + pixel * self.form.channels)
        return self.reduction.lift_total([source.load(at.offset, self.form.lanes) for at in starts])

    def _add(self, totals: Variable[list[State]], states: Sequence[State]) -> None:
        totals.set([self.reducer.combine(*pair) for pair in zip(totals.get(), states, strict=True)])

    def _fold_in_turn(self, rows: _Rows, row: Place, group: _Group) -> list[State]:
        """Fold the common pixels of long runs one run at a time, which memory serves best."""
        form, reducer, index_step = self.form, self.reducer, self.job.columns.index_step
        places = Pointer(simd.stack(2 * 8 * form.group), INT64)
        for slot, start in enumerate(group.starts):
            places.store(2 * slot, simd.from_scalars(start))
        capacity = form.group * form.lanes
        kept = Lines(reducer, simd.stack(capacity * reducer.state_bytes), simd.integer(capacity))
        kept.clear(0, capacity)
        pixels = range(0, max(form.group // 2, 2) * form.pixels, form.pixels)  # to hide latency
        narrow_first = reducer.adds_narrow_first
        if narrow_first:
            pixels = range(0, _ADDED_NARROW * form.pixels, form.pixels)
        stride = len(pixels) * form.pixels
        per_line = simd.CACHE_LINE // self.job.traits.source.itemsize
        lines_read = range(0, stride * form.channels, per_line)
        for number in simd.loop(0, group.windows):
            start = Place(places.load(2 * number), places.load(2 * number + 1))
            abreast = [start.moved(pixel * form.channels, pixel * index_step) for pixel in pixels]
            totals = Variable([reducer.identity(form.lanes)] * (1 if narrow_first else len(pixels)))
            for pixel in simd.loop(0, group.common & -stride, stride):
                for line in lines_read:
                    rows.prefetch(row.offset + start.offset + pixel * form.channels + line)
                if narrow_first:
                    self._add(totals, [self._read_added(abreast, row, pixel)])
                else:
                    self._add(totals, self._read(rows, abreast, row, pixel))
            total = Variable([reducer.fold(totals.get())])
            for pixel in simd.loop(group.common & -stride, group.common, form.pixels):
                self._add(total, self._read(rows, [start], row, pixel))
            kept.store(number * form.lanes, total.get()[0])
        return [kept.load(slot * form.lanes, form.lanes) for slot in range(form.group)]

    def _fold_lanes(self, states: list[State]) -> State:
        """Fold the pixels of each state, and give the results side by side.

        Each level folds two states into one. The first levels, which have the most to do, move
        nothing out of its block of 16 bytes.
        """
        pixels, channels, stretch = self.form.pixels, self.form.channels, 1
        lanes = functools.partial(lanes_of_pixels, channels=channels)
        states = [shuffled(state, range(pixels * channels)) for state in states]
        block = min(16 // (self.form.room * self.reducer.accumulator.itemsize), len(states))
        while len(states) > 1:
            if stretch < block:  # each block gets the pairs of one state, then those of the other
                starts = (b + side for b in range(0, pixels, block) for side in (0, pixels))
                evens, apart = [start + p for start in starts for p in range(0, block, 2)], 1
            else:  # the stretches of the two states alternate
                evens = [p - stretch + pixels if p & stretch else p for p in range(pixels)]
                apart = stretch
            sides = lanes(evens), lanes([pixel + apart for pixel in evens])
            states = [
                self.reducer.fold([pinned(shuffled(a, side, b)) for side in sides])
                for a, b in zip(states[::2], states[1::2], strict=True)
            ]
            stretch *= 2
        (state,) = states
        while pixels > stretch:
            pixels //= 2
            halves = [lanes(range(start, start + pixels)) for start in (0, pixels)]
            state = self.reducer.fold([shuffled(state, half) for half in halves])
        return shuffled(state, [n % (pixels * channels) for n in range(pixels * self.form.room)])


def _after(place: Place, times: Operand, step: Place) -> Place:
    return place.moved(times * step.offset, times * step.position)


def emit(arguments: Arguments, traits: Traits, reducer: Reducer, form: Form) -> Vector:
    reduction = Reduction(arguments, traits, reducer)
    kernel = _Kernel(reduction, form)
    kernel.run_on_lines() if form.has_lines else kernel.run_on_source()
    return reduction.gave_up()


class Runs(Loop):
    emit = emit

    def __init__(self, pooling: Pooling, view: View) -> None:
        super().__init__(pooling, view)
        self.has_lines = view.rows.pooled or view.layered
        # The lanes that three channels leave unused would need a mask.
        self.can_add_narrow = not self.has_lines and view.known_channels != 3
        self.safe_cells = LONGEST_CHAIN * (1 if self.has_lines else 8)

    def applies(self) -> bool:
        view, columns = self.view, self.view.columns.sliding
        dense = columns.dilation == 1 if columns else not isinstance(view.columns.rule, Transposed)
        return bool(view.known_channels) and view.contiguous and dense

    def suits(self) -> bool:
        columns = self.view.columns.sliding  # lines that are mostly gaps would be a waste
        return not (self.has_lines and columns and columns.stride > 8 * columns.size + 16)

    def longest_chain(self, rows: int, columns: int) -> int:
        return max(rows, columns // (32 if self.view.known_channels == 1 else 8))

    def choices(self, reducer: Reducer) -> tuple[Form]:
        channels, itemsize = self.view.known_channels, reducer.accumulator.itemsize
        room = 4 if channels == 3 else channels
        pixels = max(simd.lanes_of(reducer.accumulator) // room, 4)
        if channels == 1 and itemsize >= 4:  # windows that are not global are mostly short
            pixels = max(pixels, 8) if self.view.columns.rule is GLOBAL else 8
        registers = -(-pixels * room * itemsize // simd.vector_bytes())
        group = min(max(8 // registers, 2), pixels)
        return (Form(channels, pixels, group, self.has_lines),)

    def setup(self, shape: Shape, result_shape: Shape, reducer: Reducer) -> Setup:
        if not self.has_lines:
            return NO_SETUP
        columns, channels = self.view.columns, self.view.least_channels
        length, outputs = columns.length(shape), columns.length(result_shape)
        room, tile = lines.room_in_line(reducer), outputs
        if length * channels > room and outputs > 1:
            assert not isinstance(columns.rule, Transposed)
            advance = columns.rule.most_advance(length, outputs)
            tile = max(room // (advance * channels) & -8, 8)
            length = min(length, tile * advance + columns.most_taps(shape, result_shape))
        return lines.lay_out(reducer, channels, tile, length)
