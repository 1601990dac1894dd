"""The steps that every pooling loop order is made of, specialised for one reducer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import simd
from ..compiler import inline
from ..simd import Array, Operand, Vector
from .reducers import Cells, Reducer, State
from .walk import Buffers, Job, Row

BOOL = np.dtype(bool)


@dataclass(frozen=True)
class Parts:
    """The compile-time choices of a pooling kernel.

    `layers`, `rows` and `taps` are the extents of a whole window where they are small enough to
    unroll, and otherwise 0. Other windows, such as those at the edges, take run-time loops.
    """

    reducer: Reducer
    source: np.dtype
    masked: bool
    results: tuple[np.dtype | None, np.dtype | None, np.dtype | None]  # values, indices, mask
    layers: int = 0
    rows: int = 0
    taps: int = 0

    @property
    def index(self) -> np.dtype:
        return np.dtype(f"i{self.reducer.accumulator.itemsize}")

    def lane_indices(self, job: Job, lanes: int, start: Operand = 0) -> Vector | None:
        """Load a stretch of the plan's table of indices, if the reducer wants them."""
        if not self.reducer.indexed:
            return None
        return Array(job.lane_indices, self.index).load(start, lanes)

    def lift(
        self,
        job: Job,
        buffers: Buffers,
        offset: Vector,
        index: Vector | None,
        lanes: int,
        count: Vector | None,
    ) -> State:
        """Read input elements as a state. Lanes from `count` on hold nothing of use."""
        value = Array(buffers.source, self.source, job.source_limit).load(offset, lanes, count)
        masked = None
        if self.masked:
            mask = Array(buffers.source_mask, BOOL, job.source_limit)
            masked = mask.load(offset, lanes, count).astype(BOOL)
        return self.reducer.lift(Cells(value, masked, index), job.constants)

    def lift_tap(
        self,
        job: Job,
        buffers: Buffers,
        row: Row,
        tap: Sequence[Operand],
        stretch: "Stretch",
    ) -> State:
        """Read a stretch of the input at one (layer, row, column) tap of a window."""
        layer, line, column = tap
        offset = row.offset + stretch.offset + line * job.rows.tap_step
        position = row.position + stretch.position + line * job.rows.tap_index_step
        offset += column * job.columns.tap_step
        position += column * job.columns.tap_index_step
        if isinstance(layer, Vector) or layer:
            offset += simd.load(buffers.layers + 16 * layer)
            position += simd.load(buffers.layers + 16 * layer + 8)
        index = stretch.indices + position if stretch.indices is not None else None
        return self.lift(job, buffers, offset, index, stretch.lanes, stretch.count)

    def write(
        self,
        job: Job,
        buffers: Buffers,
        row: Row,
        offset: Operand,
        count: Vector | None,
        state: State,
        divisor: Vector,
    ) -> None:
        """Finish a state and store its first `count` lanes. `divisor` is the columns' share."""
        kind = self.reducer.divisor
        divisor = simd.full(divisor, kind, state[0].lanes) * row.divisor.astype(kind)
        results = iter(self.reducer.finish(state, divisor, job.constants))
        addresses = buffers.values, buffers.indices, buffers.mask
        for address, dtype in zip(addresses, self.results, strict=True):
            if dtype is not None:
                Array(address, dtype, row.limit).store(row.target + offset, next(results), count)

    def extender(self, stretch_of: Callable[..., "Stretch"]) -> Any:
        """Make ``extend(job, buffers, row, taps, place, state)``, which folds taps into a state.

        It visits `taps` columns of each row, and ``stretch_of(job, place)`` says what to read.
        """

        @simd.step
        def add_tap(
            job: Job, buffers: Buffers, row: Row, place: Any, tap: Any, state: State
        ) -> State:
            cells = self.lift_tap(job, buffers, row, tap, stretch_of(job, place))
            return self.reducer.combine(cells, state)

        @inline
        def extend(
            job: Job, buffers: Buffers, row: Row, taps: int, place: Any, state: State
        ) -> State:
            for line in range(row.taps):  # outermost, so a fold can stop and resume at any row
                for layer in range(row.layers):
                    for column in range(taps):
                        state = add_tap(job, buffers, row, place, (layer, line, column), state)
            return state

        return extend

    def folder(self, stretch_of: Callable[..., "Stretch"], lanes: int, width: int) -> Any:
        """Make ``fold(job, buffers, row, taps, place)``, unrolled for whole windows of `width`."""
        reducer, layers, rows = self.reducer, self.layers, self.rows
        extend, unrolled = self.extender(stretch_of), layers * rows * width > 0

        @simd.step
        def start() -> State:
            return reducer.identity(lanes)

        @simd.step
        def fold_whole(job: Job, buffers: Buffers, row: Row, place: Any) -> State:
            stretch = stretch_of(job, place)
            taps = np.ndindex(layers, rows, width) if unrolled else [(0, 0, 0)]
            return reducer.fold([self.lift_tap(job, buffers, row, tap, stretch) for tap in taps])

        @inline
        def fold(job: Job, buffers: Buffers, row: Row, taps: int, place: Any) -> State:
            if unrolled & (row.layers == layers) & (row.taps == rows) & (taps == width):
                return fold_whole(job, buffers, row, place)
            return extend(job, buffers, row, taps, place, start())

        return fold


@dataclass(frozen=True)
class Stretch:
    """Neighbouring input elements, placed from the start of a tile's row."""

    offset: Vector
    position: Operand
    lanes: int
    count: Vector | None
    indices: Vector | None  # each lane's index, less `position`


def save(address: Vector, state: State, pitch: Operand) -> None:
    """Put a state in scratch memory, its parts `pitch` bytes apart."""
    for number, part in enumerate(state):
        simd.store(address + number * pitch, part)


def restore(address: Vector, model: State, pitch: Operand) -> State:
    """Fetch a saved state of the same type as `model`."""
    return tuple(
        simd.load(address + number * pitch, part.dtype, part.lanes)
        for number, part in enumerate(model)
    )
