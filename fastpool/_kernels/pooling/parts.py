"""The steps that every pooling loop order is made of, specialised for one reducer."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..inlining import inline
from ..simd import BOOL, Array, Operand, Vector
from .reducers import Cells, Reducer, State
from .walk import Job, Row, moved, smaller


class Unrolled(NamedTuple):
    """The extents of a whole window that get straight-line code. Loops run over those of 0."""

    layers: int = 0
    rows: int = 0
    taps: int = 0
    new_rows: int = 0  # that the window above did not have, and so are worth prefetching
    new_taps: int = 0


@dataclass(frozen=True)
class Parts:
    """The compile-time choices of a pooling kernel."""

    reducer: Reducer
    source: np.dtype
    masked: bool
    results: tuple[np.dtype | None, np.dtype | None, np.dtype | None]  # values, indices, mask
    unrolled: Unrolled = field(default_factory=Unrolled)

    @property
    def index(self) -> np.dtype:
        return np.dtype(f"i{self.reducer.accumulator.itemsize}")

    def lift(
        self,
        job: Job,
        row: Row,
        tap: Sequence[Operand],
        lanes: int,
        count: Vector | None,
        *,
        prefetch: bool = True,
        first_index: Operand = 0,
    ) -> State:
        """Read neighbouring elements at one (layer, row, column) tap of a window, as a state.

        Lanes from `count` on hold nothing of use. `first_index` is the first lane's place in the
        plan's table of indices.
        """
        (layer, line, column), buffers = tap, job.buffers
        offset = line * job.rows.tap_step + column * job.columns.tap_step
        position = line * job.rows.tap_index_step + column * job.columns.tap_index_step
        if isinstance(layer, Vector) or layer:
            offset += simd.load(buffers.layers + 16 * layer)
            position += simd.load(buffers.layers + 16 * layer + 8)

        def cells_of(address: Vector, dtype: np.dtype) -> Vector:
            cells = Array(address, dtype, job.source_limit).moved(offset)
            if prefetch:
                cells.moved(job.ahead).prefetch(row.offset, lanes)
            return cells.load(row.offset, lanes, count)

        masked = cells_of(buffers.source_mask, BOOL).astype(BOOL) if self.masked else None
        index = None
        if self.reducer.indexed:
            index = Array(job.lane_indices, self.index).load(first_index, lanes)
            index = index + row.position + position
        return self.reducer.lift(
            Cells(cells_of(buffers.source, self.source), masked, index), job.constants
        )

    def write(
        self,
        job: Job,
        row: Row,
        at: Operand,
        count: Vector | None,
        state: State,
        divisor: Vector,
        scribble: Operand | None = None,
    ) -> None:
        """Finish a state and store its first `count` lanes. `divisor` is the columns' share.

        What lies from `scribble` to the row's limit is this thread's, but already written.
        """
        kind, buffers = self.reducer.divisor, job.buffers
        divisor = simd.full(divisor, kind, state[0].lanes) * row.divisor.astype(kind)
        results = iter(self.reducer.finish(state, divisor, job.constants))
        limits = (row.limit, None) if scribble is None else (scribble, row.limit)
        for address, dtype in zip(
            (buffers.values, buffers.indices, buffers.mask), self.results, strict=True
        ):
            if dtype is not None:
                Array(address, dtype, limits[0]).store(
                    row.target + at, next(results), count, limits[1]
                )

    def folder(self, lanes: int, masked: bool = True, widens: bool = False) -> Any:
        """Make ``fold(job, row, taps, count)``, which folds `taps` columns of a window.

        If it `widens`, stretches of a row join a wider total, so that a long sum does not drift.
        """
        start = self.starter(lanes)

        @simd.step
        def add_tap(job: Job, row: Row, tap: Any, count: Vector, state: State) -> State:
            return self.reducer.combine(
                self.lift(job, row, tap, lanes, count if masked else None), state
            )

        @inline
        def fold(job: Job, row: Row, taps: int, count: int) -> State:
            state = start()
            for layer in range(row.layers):
                for line in range(row.taps):
                    for column in range(taps):
                        state = add_tap(job, row, (layer, line, column), count, state)
            return state

        @simd.step
        def add_stretch(state: State, *total: State) -> State:
            state = self.reducer.widen(state)
            return self.reducer.combine(state, total[0]) if total else state

        narrow = simd.step(self.reducer.narrow)

        @inline
        def fold_widening(job: Job, row: Row, taps: int, count: int) -> State:
            total = add_stretch(start())
            for layer in range(row.layers):
                for line in range(row.taps):
                    for first in range(0, taps, 64):
                        state = start()
                        for column in range(first, smaller(first + 64, taps)):
                            state = add_tap(job, row, (layer, line, column), count, state)
                        total = add_stretch(state, total)
            return narrow(total)

        return fold_widening if widens else fold

    def starter(self, lanes: int) -> Any:
        @simd.step
        def start() -> State:
            return self.reducer.identity(lanes)

        return start

    def unrolled_folder(self, lanes: int, unrolled: Unrolled) -> Any:
        """Make a `folder` for whole windows, which reads whole vectors."""
        layers, rows, taps, new_rows, new_taps = unrolled
        start = self.starter(lanes)

        def fold_lanes(job: Job, row: Row, place: Any, lanes: int) -> State:
            layer, line = place
            states = [
                self.lift(
                    job,
                    row,
                    (deep if layers else layer, line + down, column),
                    lanes,
                    None,
                    prefetch=down >= rows - new_rows and column >= taps - new_taps,
                )
                for deep, down, column in np.ndindex(layers or 1, rows or 1, taps)
            ]
            return self.reducer.fold(states)

        @simd.step
        def fold_at_once(job: Job, row: Row, *_: Vector) -> State:
            return fold_lanes(job, row, (0, 0), lanes)

        @simd.step
        def add_block(job: Job, row: Row, place: Any, count: Vector, state: State) -> State:
            def whole() -> State:
                return fold_lanes(job, row, place, lanes)

            def half() -> State:
                low = fold_lanes(job, row, place, lanes // 2)
                return tuple(simd.concatenate([part, part]) for part in low)

            block = simd.branch(count > lanes // 2, whole, half) if taps == 1 else whole()
            return self.reducer.combine(tuple(block), state)

        @inline
        def fold(job: Job, row: Row, taps: int, count: int) -> State:
            state = start()
            for layer in range(1 if layers else row.layers):
                for line in range(1 if rows else row.taps):
                    state = add_block(job, row, (layer, line), count, state)
            return state

        return fold_at_once if layers and rows else fold

    def dispatcher(
        self, lanes: int, columns: bool, loop_of: Callable[[Any], Any], any_loop: Any
    ) -> Any:
        """Make ``run(job, row, taps, place, times, steps, spare)``, which picks one of two loops.

        Each is called as ``loop(job, row, place, times)``, and moves the row by `steps` each time.
        ``loop_of(fold)`` makes the one for whole windows, from an `unrolled_folder`. That reads
        whole vectors, up to `spare` elements further on, so it stops short of the array's end.
        The two add in different orders, so which one a window gets must not depend on `times`.
        Without `columns`, windows are one column wide.
        """
        unrolled = self.unrolled if columns else self.unrolled._replace(taps=1, new_taps=1)

        @simd.step
        def is_whole(row: Row, columns: Vector) -> Vector:
            pairs = zip((row.layers, row.taps, columns), unrolled, strict=False)
            return functools.reduce(operator.and_, [n.equals(known) for n, known in pairs if known])

        @simd.step
        def is_clear(job: Job, row: Row, times: Vector, steps: Any, spare: Vector) -> Vector:
            travel = simd.maximum((times - 1) * steps[0], 0)
            return row.offset + travel + job.reach + spare + lanes <= job.source_limit

        whole_loop = loop_of(self.unrolled_folder(lanes, unrolled))

        @inline
        def run_any(
            job: Job, row: Row, taps: int, place: Any, times: int, steps: Any, spare: int
        ) -> None:
            any_loop(job, row, place, times)

        @inline
        def run(
            job: Job, row: Row, taps: int, place: Any, times: int, steps: Any, spare: int
        ) -> None:
            whole = is_whole(row, taps)
            while times > 0:
                now = times
                while whole and now > 1 and not is_clear(job, row, now, steps, spare):
                    now = now - 1 if now < 8 else now - now // 8
                if whole and is_clear(job, row, now, steps, spare):
                    whole_loop(job, row, place, now)
                else:
                    any_loop(job, row, place, now)
                row = moved(row, now * steps[0], now * steps[1], now * steps[2])
                times -= now

        return run if unrolled.taps and (columns or unrolled.rows) else run_any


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
