"""Wide or uneven windows over few channels, global ones above all.

A window's rows are first folded into a line of scratch memory, unless it has only one. What is left
of it is one *run* of neighbouring elements, which is folded a vector at a time. A group of windows
does that side by side. Then one tree of shuffles folds the lanes of them all.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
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
from ..states import NO_SCRIBBLING, Reduction, lanes_of_pixels, shuffled
from ..view import GLOBAL, View
from ..walk import Block, Place, divide_round_up
from . import lines
from .base import LONGEST_CHAIN, NO_SETUP, PREFETCH_BYTES, Loop, Setup

_SOURCE_ROWS = 32  # that a group goes down before the next one starts, if there are no lines
_SOURCE_TILE = 256  # windows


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
    starts: list[Place]  # from the row's column 0
    taps: list[Vector]
    common: Vector  # pixels that every window has, in whole vectors. No more than one is left.
    divisors: Vector  # the columns' share, in each lane of the outputs


class _Kernel:
    def __init__(self, reduction: Reduction, form: Form) -> None:
        self.reduction, self.form, self.reducer = reduction, form, reduction.reducer
        self.job = job = reduction.job
        self.lane_indices = reduction.lane_indices(form.lanes, form.channels)
        self.near = PREFETCH_BYTES // job.traits.source.itemsize
        # Each slot's first pixel, taps and divisor.
        self.slots = Pointer(simd.stack(3 * 8 * form.group), INT64)

    def run_on_source(self) -> None:
        job, single = self.job, self.job.columns.outputs.equals(1)
        average = divide_round_up(job.columns.length, job.columns.outputs)
        tile = simd.clamp(2**16 / simd.maximum(average, 1), self.form.group, _SOURCE_TILE)
        tiles = divide_round_up(job.columns.outputs, tile)
        cached = self.near * 4 / simd.maximum(abs(job.rows.step), 1)
        most_rows = simd.where(single, 2**20, simd.maximum(cached, _SOURCE_ROWS))
        for block in self.reduction.blocks(tiles, most_rows):
            for plane in simd.loop(0, block.planes):
                origin, target = block.plane(plane)
                row = block.first_row
                top = origin.moved(row * job.rows.step, row * job.rows.index_step)
                self._pool_source(block, top, target, block.tile * tile, tile)

    def _pool_source(
        self, block: Block, top: Place, target: Vector, first: Vector, tile: Vector
    ) -> None:
        """Pool a tile of some rows. If each has one window, a group is several rows instead."""
        job, form, single = self.job, self.form, self.job.columns.outputs.equals(1)
        stop = simd.where(single, block.rows, simd.minimum(first + tile, job.columns.outputs))
        at = Variable(first)
        for _ in simd.loop_while(lambda: at.get() < stop):
            left = stop - at.get()
            group = self._locate_group(simd.where(single, 0, at.get()), simd.where(single, 1, left))
            count = simd.where(single, simd.minimum(left, form.group), group.windows)
            rows_apart = [
                simd.where(single, at.get() + simd.minimum(count - 1, slot), 0)
                for slot in range(form.group)
            ]
            starts = [
                start.moved(row * job.rows.step, row * job.rows.index_step)
                for start, row in zip(group.starts, rows_apart, strict=True)
            ]
            group = group._replace(windows=count, starts=starts)
            turns, rows = simd.where(single, left / count, block.rows), simd.where(single, count, 1)
            divisor = self.reduction.divisor(block, 1, group.divisors, group.divisors.lanes)
            is_alone = single | count.equals(job.columns.outputs)
            limit = simd.where(is_alone, target + block.rows * job.row_length, NO_SCRIBBLING)
            onward = simd.maximum(form.group * job.rows.step, self.near)
            ahead = simd.where(single & (job.rows.step <= self.near), onward, self.near // 8)
            last = (
                simd.maximum((block.rows - 1) * job.rows.step, 0)
                + job.columns.length * form.channels
            )
            clear = top.offset + last + form.lanes <= self.reduction.limit
            fold = self._folder(group, functools.partial(self._read_source, ahead), clear)
            for turn in simd.loop(0, turns):
                down = turn * rows
                state = fold(top.moved(down * job.rows.step, down * job.rows.index_step))
                place = target + down * job.row_length + at.get() * form.channels
                self.reduction.write(place, state, divisor, count * form.channels, limit)
            at.set(at.get() + simd.where(single, turns * count, count))

    def _read_source(self, ahead: Vector, place: Place, count: Vector | None) -> State:
        self.reduction.source.prefetch(place.offset + ahead, self.form.lanes)
        return self.reduction.read(place, self.form.lanes, self.lane_indices, count)

    def run_on_lines(self) -> None:
        job, form = self.job, self.form
        rows = lines.FoldedRows(self.reduction, form.channels)
        settings = rows.settings
        tiles = divide_round_up(job.columns.outputs, settings.tile)
        for block in self.reduction.blocks(tiles, settings.lines):
            at = Variable(block.tile * settings.tile)
            stop = simd.minimum(at.get() + settings.tile, job.columns.outputs)
            begin, last = job.columns.taps(at.get()).first, job.columns.taps(stop - 1)
            begin = simd.clamp(begin, 0, job.columns.length)
            end = simd.clamp(last.first + last.taps, begin, job.columns.length)
            rows.fill(block, begin, end)
            for _ in simd.loop_while(lambda: at.get() < stop):  # noqa: B023
                group = self._locate_group(at.get(), stop - at.get(), begin)
                fold = self._folder(
                    group, lambda place, _: rows.lines.load(place.offset, form.lanes)
                )
                is_alone = group.windows.equals(job.columns.outputs)
                limit = simd.where(is_alone, block.end_target, NO_SCRIBBLING)
                for line in simd.loop(0, block.planes * block.rows):
                    state = fold(Place(line * settings.pitch, simd.integer(0)))
                    share, lanes = rows.divisors.load(line), group.divisors.lanes
                    divisor = self.reduction.divisor(block, share, group.divisors, lanes)
                    target = block.target + line * job.row_length + at.get() * form.channels
                    self.reduction.write(
                        target, state, divisor, group.windows * form.channels, limit
                    )
                at.set(at.get() + group.windows)

    def _locate_group(self, first: Vector, most: Vector, origin: Operand = 0) -> _Group:
        """Take up to `most` windows from `first` on, while their lengths are near enough."""
        form, columns, slots = self.form, self.job.columns, self.slots
        most = simd.minimum(most, form.group)
        found = Variable((simd.integer(0), simd.integer(2**62), simd.integer(0)))
        going = Variable(simd.full(True, bool))
        for _ in simd.loop_while(going.get):
            count, shortest, longest = found.get()
            window = columns.taps(first + count)
            shortest, longest = (
                simd.minimum(shortest, window.taps),
                simd.maximum(longest, window.taps),
            )
            fits = (simd.maximum(longest - 1, 0) & -form.pixels) <= shortest
            with simd.when(fits):
                start = simd.where(window.taps > 0, window.first - origin, 0)
                for field, value in enumerate((start, window.taps, window.divisor)):
                    slots.store(field * form.group + count, value)
                found.set((count + 1, shortest, longest))
            going.set(fits & (count + 1 < most))
        count, _, longest = found.get()
        numbers = [simd.minimum(count - 1, slot) for slot in range(form.group)]
        starts, taps, shares = ([slots.load(n * form.group + k) for k in numbers] for n in range(3))
        places = [Place(start * form.channels, start * columns.index_step) for start in starts]
        divisors = simd.from_scalars([share.astype(self.reducer.divisor_dtype) for share in shares])
        lanes = [lane // form.channels % form.group for lane in range(form.group * form.room)]
        common = simd.maximum(longest - 1, 0) & -form.pixels
        return _Group(count, places, taps, common, simd.shuffle(divisors, lanes))

    def _folder(
        self,
        group: _Group,
        read: Callable[[Place, Vector | None], State],
        clear: Vector | None = None,
    ) -> Callable[[Place], State]:
        """Make the function that folds a group's windows in the row that starts at some place."""
        form, reduction, index_step = self.form, self.reduction, self.job.columns.index_step
        counts = [(taps - group.common) * form.channels for taps in group.taps]
        masks = [reduction.lane_mask(0, count, form.lanes) for count in counts]

        used = None if form.room == form.channels else simd.integer(form.pixels * form.channels)

        def read_all(row: Place, pixel: Vector, counts: list) -> list[State]:
            row = row.moved(pixel * form.channels, pixel * index_step)
            pairs = zip(group.starts, counts, strict=True)
            states = [read(row.moved(*start), count) for start, count in pairs]
            if not form.has_lines:
                reduction.inspect(states)
            return states

        def fold(row: Place) -> State:
            whole = functools.partial(read_all, row, group.common, [None] * form.group)
            partly = functools.partial(read_all, row, group.common, counts)
            last = whole() if clear is None else simd.branch(clear, whole, partly)
            totals = [Variable(reduction.only(*pair)) for pair in zip(masks, last, strict=True)]
            for pixel in simd.loop(0, group.common, form.pixels):
                for total, state in zip(
                    totals, read_all(row, pixel, [used] * form.group), strict=True
                ):
                    reduction.add(total, state)
            return self._fold_lanes([total.get() for total in totals])

        return fold

    def _fold_lanes(self, states: list[State]) -> State:
        """Fold the pixels of each state, and give the results side by side.

        Each level folds neighbouring stretches of two states into alternate stretches of one. The
        first levels, which have the most to do, so move nothing across a register's halves.
        """
        pixels, channels, stretch = self.form.pixels, self.form.channels, 1
        lanes = functools.partial(lanes_of_pixels, channels=channels)
        states = [shuffled(state, range(pixels * channels)) for state in states]
        while len(states) > 1:
            evens = [p - stretch + pixels if p & stretch else p for p in range(pixels)]
            sides = lanes(evens), lanes([pixel + stretch for pixel in evens])
            states = [
                self.reducer.fold([shuffled(a, side, b) for side in sides])
                for a, b in zip(states[::2], states[1::2], strict=True)
            ]
            stretch *= 2
        (state,) = states
        while pixels > stretch:
            pixels //= 2
            halves = [lanes(range(start, start + pixels)) for start in (0, pixels)]
            state = self.reducer.fold([shuffled(state, half) for half in halves])
        return shuffled(state, [n % (pixels * channels) for n in range(pixels * self.form.room)])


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
        self.safe_cells = LONGEST_CHAIN * (1 if self.has_lines else 8)

    def applies(self) -> bool:
        view, columns = self.view, self.view.columns.sliding
        dense = columns.dilation == 1 if columns else not isinstance(view.columns.rule, Transposed)
        return bool(view.known_channels) and view.contiguous and dense

    def suits(self) -> bool:
        columns = self.view.columns.sliding  # lines that are mostly gaps would be a waste
        return not (self.has_lines and columns and columns.stride > 8 * columns.size + 16)

    def longest_chain(self, rows: int, columns: int) -> int:
        return max(rows, columns // 8)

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
