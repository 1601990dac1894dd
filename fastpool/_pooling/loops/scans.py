"""Long windows that slide a cell at a time along one row, at a cost that no size changes.

The windows of a *stretch* all hold one cell, its *pivot*. A scan backward folds from each window's
start up to the pivot, and a scan forward from there to each one's end (van Herk, Gil and Werman).
Nothing is ever subtracted, so nothing leaves a residue.
"""

from __future__ import annotations

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._runtime.layout import round_up
from ..._runtime.records import Count, Record
from ..._simd import Operand, Variable, Vector
from ..._spec.arguments import Shape
from ..._spec.dtypes import INT64
from ..job import Traits
from ..reducers.base import Reducer, State
from ..states import Lines, Reduction, Source, copy_within, shuffled
from ..walk import Block, Place, divide_round_up
from .base import Loop, Setup

_MOST_PIXELS = 32  # in a vector
_LEAST_SIZE = 128  # of a window, under which the passes of `Bands` are quicker
_TILE = 4096  # windows


class Settings(Record):
    stretch: Count  # windows, in whole vectors
    tile: Count  # windows, in whole stretches


class _Kernel:
    def __init__(self, reduction: Reduction, pixels: int, channels: int) -> None:
        self.reduction, self.reducer = reduction, reduction.reducer
        self.pixels, self.channels, self.lanes = pixels, channels, pixels * channels
        self.job = job = reduction.job
        self.settings, self.columns = Settings.read(job.settings), job.columns.sliding(stride=1)
        self.to_pivot = Lines(self.reducer, job.scratch, self.settings.stretch * channels)
        self.lane_indices = reduction.lane_indices(self.lanes, channels)

    def run(self) -> None:
        job, settings, outputs = self.job, self.settings, self.columns.outputs
        for block in self.reduction.blocks(divide_round_up(outputs, settings.tile), 2**20):
            start = block.tile * settings.tile
            stop = simd.minimum(start + settings.tile, outputs)
            for line in simd.loop(0, block.planes * block.rows):
                row = block.first_row + line % block.rows
                origin = block.plane(line / block.rows)[0]
                origin = origin.moved(row * job.rows.step, row * job.rows.index_step)
                for first in simd.loop(start, stop, settings.stretch):
                    count = simd.minimum(stop - first, settings.stretch)
                    self._pool(block, origin, block.target + line * job.row_length, first, count)

    def _pool(
        self, block: Block, origin: Place, target: Vector, first: Vector, count: Vector
    ) -> None:
        """Pool a stretch of `count` windows."""
        reducer, pixels, channels = self.reducer, self.pixels, self.channels
        start, whole = first - self.columns.before, count + pixels - 1 & -pixels
        pivot, length = start + self.columns.size - 1, self.columns.length

        carry, end = Variable(reducer.identity(self.lanes)), simd.minimum(pivot, length)
        for column in simd.loop(simd.maximum(start + whole, 0), end, pixels):
            self.reduction.add(carry, self._read(origin, column, end))
        carry.set(self._picked(self._scan(carry.get(), backward=True), [0] * pixels))
        for done in simd.loop(0, whole, pixels):
            at = whole - pixels - done
            cells = self._read(origin, start + at, length)
            self.to_pivot.store(at * channels, self._continue(carry, cells, backward=True))

        carry.set(reducer.identity(self.lanes))
        for at in simd.loop(0, count, pixels):
            onward = self._continue(carry, self._read(origin, pivot + at, length), backward=False)
            state = reducer.combine(self.to_pivot.load(at * channels, self.lanes), onward)
            place, divisor = target + (first + at) * channels, self._divisor(block, first + at)
            self.reduction.write(place, state, divisor, (count - at) * channels)

    def _read(self, origin: Place, column: Vector, end: Vector) -> State:
        """Lift a vector of a row's pixels. Those before the row, or from `end` on, are left out."""
        reduction, lanes, channels = self.reduction, self.lanes, self.channels
        place = origin.moved(column * channels, column * self.job.columns.index_step)

        def whole() -> State:
            return reduction.fold_cells([reduction.read(place, lanes, self.lane_indices)])

        def partial() -> State:
            bounds = reduction.lowest, reduction.limit
            values, mask = reduction.source
            near = Source(
                copy_within(values, place.offset, lanes, *bounds),
                mask and copy_within(mask, place.offset, lanes, *bounds),
            )
            at_start = place._replace(offset=simd.integer(0))
            state = reduction.read(at_start, lanes, self.lane_indices, source=near)
            kept = reduction.lane_mask(-column * channels, (end - column) * channels, lanes)
            return reduction.only(kept, reduction.fold_cells([state]))

        def at_edge() -> State:
            touches = (column > -self.pixels) & (column < end)
            return simd.branch(touches, partial, lambda: self.reducer.identity(lanes), likely=None)

        return simd.branch((column >= 0) & (column + self.pixels <= end), whole, at_edge)

    def _picked(self, state: State, pixels: list[int]) -> State:
        """Shuffle whole pixels. Those past the vector's own are of no cells."""
        lanes = [each * self.channels + n for each in pixels for n in range(self.channels)]
        return shuffled(state, lanes, self.reducer.identity(self.lanes))

    def _scan(self, state: State, backward: bool) -> State:
        """Fold each pixel with all those before it, or all those after."""
        pixels = self.pixels
        for level in range(pixels.bit_length() - 1):
            # In each group of pixels, one half takes in the total of the other.
            half = 1 << level
            inner = [n & -2 * half | (half if backward else half - 1) for n in range(pixels)]
            picks = [inner[n] if bool(n & half) != backward else pixels + n for n in range(pixels)]
            state = self.reducer.combine(state, self._picked(state, picks))
        return state

    def _continue(self, carry: Variable[State], cells: State, backward: bool) -> State:
        """Scan on from `carry`, which has the fold so far in every pixel."""
        last = [0 if backward else self.pixels - 1] * self.pixels
        scanned = self._scan(cells, backward)
        folded = self.reducer.combine(carry.get(), scanned)
        if len(cells) == 1:  # one more combination is cheaper than waiting for the shuffle
            self.reduction.add(carry, self._picked(scanned, last))
        else:
            carry.set(self._picked(folded, last))
        return folded

    def _divisor(self, block: Block, output: Vector) -> Vector:
        columns, (low, high) = self.columns, self.columns.whole()

        def with_share(share: Operand) -> Vector:
            return self.reduction.divisor(block, 1, share, self.lanes)

        def by_lane() -> Vector:
            pixels = simd.constant([lane // self.channels for lane in range(self.lanes)], INT64)
            return with_share(columns.taps(pixels + output).divisor)

        if not (self.reducer.divides and self.job.traits.counts):
            return with_share(1)
        is_whole = (output >= low) & (simd.minimum(output + self.pixels, columns.outputs) <= high)
        return simd.branch(is_whole, lambda: with_share(columns.size), by_lane)


def emit(
    arguments: Arguments, traits: Traits, reducer: Reducer, pixels: int, channels: int
) -> Vector:
    reduction = Reduction(arguments, traits, reducer)
    _Kernel(reduction, pixels, channels).run()
    return reduction.gave_up()


class Scans(Loop):
    emit = emit
    effort = 3

    def applies(self) -> bool:
        view, columns = self.view, self.view.columns.sliding
        if not columns or view.rows.pooled or view.layered or not view.known_channels:
            return False
        steps = columns.stride, columns.dilation
        return view.contiguous and steps == (1, 1) and columns.size > _MOST_PIXELS

    def suits(self) -> bool:
        # The states of a variance cost more to pass through memory.
        return self.pooling.operation in ("var", "std") or self.pooling.volume >= _LEAST_SIZE

    def longest_chain(self, rows: int, columns: int) -> int:
        return columns * self.view.known_channels // 4

    def choices(self, reducer: Reducer) -> tuple[int, int]:
        channels = self.view.known_channels
        pixels = simd.lanes_of(reducer.accumulator) // (1 if channels == 3 else channels)
        return min(max(pixels, 1), _MOST_PIXELS), channels

    def setup(self, shape: Shape, result_shape: Shape, reducer: Reducer) -> Setup:
        (pixels, channels), columns = self.choices(reducer), self.view.columns.sliding
        assert columns
        outputs = self.view.columns.length(result_shape)
        stretch = min(columns.size - 1 & -pixels, round_up(outputs, pixels))
        settings = Settings.pack(stretch=stretch, tile=round_up(_TILE, stretch))
        return Setup(settings, stretch * channels * reducer.state_bytes)
