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
from ..._simd import Variable, Vector
from ..._spec.arguments import Shape
from ..._spec.dtypes import INT64
from ..job import Traits
from ..reducers.base import Reducer, State
from ..states import Lines, Reduction, Source, copy_within, shuffled
from ..walk import Block, Place, divide_round_up
from .base import Loop, Setup

_MOST_LANES = 32
_LEAST_SIZE = 128  # of a window, under which the passes of `Bands` are quicker
_TILE = 4096  # windows


class Settings(Record):
    stretch: Count  # windows, in whole vectors
    tile: Count  # windows, in whole stretches


class _Kernel:
    def __init__(self, reduction: Reduction, lanes: int) -> None:
        self.reduction, self.reducer, self.lanes = reduction, reduction.reducer, lanes
        self.job = job = reduction.job
        self.settings, self.columns = Settings.read(job.settings), job.columns.sliding(stride=1)
        self.to_pivot = Lines(self.reducer, job.scratch, self.settings.stretch)
        self.lane_indices = reduction.lane_indices(lanes, 1)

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
                    self._pool(block, origin, block.target + line * outputs, first, count)

    def _pool(
        self, block: Block, origin: Place, target: Vector, first: Vector, count: Vector
    ) -> None:
        """Pool a stretch of `count` windows."""
        reducer, lanes, length = self.reducer, self.lanes, self.columns.length
        start, whole = first - self.columns.before, count + lanes - 1 & -lanes
        pivot = start + self.columns.size - 1

        carry, end = Variable(reducer.identity(lanes)), simd.minimum(pivot, length)
        for cell in simd.loop(simd.maximum(start + whole, 0), end, lanes):
            self.reduction.add(carry, self._read(origin, cell, end))
        carry.set(shuffled(self._scan(carry.get(), backward=True), [0] * lanes))
        for done in simd.loop(0, whole, lanes):
            at = whole - lanes - done
            cells = self._read(origin, start + at, length)
            self.to_pivot.store(at, self._continue(carry, cells, backward=True))

        carry.set(reducer.identity(lanes))
        for at in simd.loop(0, count, lanes):
            onward = self._continue(carry, self._read(origin, pivot + at, length), backward=False)
            state = reducer.combine(self.to_pivot.load(at, lanes), onward)
            divisor = self._divisor(block, first + at)
            self.reduction.write(target + first + at, state, divisor, count - at)

    def _read(self, origin: Place, cell: Vector, end: Vector) -> State:
        """Lift a vector of a row's cells. Those before the row, or from `end` on, are no cells."""
        reduction, lanes = self.reduction, self.lanes
        place = origin.moved(cell, cell * self.job.columns.index_step)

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
            kept = reduction.lane_mask(-cell, end - cell, lanes)
            return reduction.only(kept, reduction.fold_cells([state]))

        def at_edge() -> State:
            touches = (cell > -lanes) & (cell < end)
            return simd.branch(touches, partial, lambda: self.reducer.identity(lanes), likely=None)

        return simd.branch((cell >= 0) & (cell + lanes <= end), whole, at_edge)

    def _scan(self, state: State, backward: bool) -> State:
        """Fold each lane with all those before it, or all those after."""
        lanes = self.lanes
        for level in range(lanes.bit_length() - 1):
            # In each group of lanes, one half takes in the total of the other.
            half = 1 << level
            inner = [lane & -2 * half | (half if backward else half - 1) for lane in range(lanes)]
            picks = [inner[n] if bool(n & half) != backward else lanes + n for n in range(lanes)]
            state = self.reducer.combine(
                state, shuffled(state, picks, self.reducer.identity(lanes))
            )
        return state

    def _continue(self, carry: Variable[State], cells: State, backward: bool) -> State:
        """Scan on from `carry`, which has the fold so far in every lane."""
        scanned, last = (
            self._scan(cells, backward),
            [0 if backward else self.lanes - 1] * self.lanes,
        )
        folded = self.reducer.combine(carry.get(), scanned)
        if len(cells) == 1:  # one more combination is cheaper than waiting for the shuffle
            self.reduction.add(carry, shuffled(scanned, last))
        else:
            carry.set(shuffled(folded, last))
        return folded

    def _divisor(self, block: Block, output: Vector) -> Vector:
        reduction, columns, lanes = self.reduction, self.columns, self.lanes
        if not (self.reducer.divides and self.job.traits.counts):
            return reduction.divisor(block, 1, 1, lanes)
        low, high = columns.whole()

        def by_lane() -> Vector:
            shares = columns.taps(simd.arange(lanes, INT64) + output).divisor
            return reduction.divisor(block, 1, shares, lanes)

        is_whole = (output >= low) & (simd.minimum(output + lanes, columns.outputs) <= high)
        return simd.branch(
            is_whole, lambda: reduction.divisor(block, 1, columns.size, lanes), by_lane
        )


def emit(arguments: Arguments, traits: Traits, reducer: Reducer, lanes: int) -> Vector:
    reduction = Reduction(arguments, traits, reducer)
    _Kernel(reduction, lanes).run()
    return reduction.gave_up()


class Scans(Loop):
    emit = emit
    effort = 3

    def applies(self) -> bool:
        view, columns = self.view, self.view.columns.sliding
        if not columns or view.rows.pooled or view.layered or view.known_channels != 1:
            return False
        steps = columns.stride, columns.dilation
        return view.contiguous and steps == (1, 1) and columns.size > _MOST_LANES

    def suits(self) -> bool:
        # The states of a variance cost more to pass through memory.
        return self.pooling.operation in ("var", "std") or self.pooling.volume >= _LEAST_SIZE

    def longest_chain(self, rows: int, columns: int) -> int:
        return columns // 4

    def choices(self, reducer: Reducer) -> tuple[int]:
        return (min(simd.lanes_of(reducer.accumulator), _MOST_LANES),)

    def setup(self, shape: Shape, result_shape: Shape, reducer: Reducer) -> Setup:
        (lanes,), columns = self.choices(reducer), self.view.columns.sliding
        assert columns
        outputs = self.view.columns.length(result_shape)
        stretch = min(columns.size - 1 & -lanes, round_up(outputs, lanes))
        settings = Settings.pack(stretch=stretch, tile=round_up(_TILE, stretch))
        return Setup(settings, stretch * reducer.state_bytes)
