"""Sweeps down or along the strips of a block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .... import _simd as simd
from ...._simd import Operand, Variable, Vector
from ...reducers.base import Divisor, State
from ...states import NO_SCRIBBLING, Reduction
from ...walk import Block, Place, divide_round_up
from ..base import PREFETCH_BYTES
from .across import Across, Edge, Row
from .form import Form

_LEAST_ALONG = 8  # strips, from which on a row is swept along


class _Turn(NamedTuple):
    """One row of a strip, or the step from one such to the next."""

    place: Place  # of the first window's first tap, which may be padding
    target: Vector
    row: Vector  # of the result

    def after(self, turns: Vector, step: _Turn) -> _Turn:
        place = self.place.moved(turns * step.place.offset, turns * step.place.position)
        return _Turn(place, self.target + turns * step.target, self.row + turns * step.row)


class _Sweep(NamedTuple):
    first: _Turn
    step: _Turn
    turns: Vector
    # The turns that need no checks: their rows are real, and their loads and stores are safe.
    first_plain: Vector
    end_plain: Vector
    ahead: Vector  # by which to prefetch


class Sweeper:
    """Pools strips of one width."""

    def __init__(self, reduction: Reduction, form: Form) -> None:
        self.reduction, self.form, self.reducer = reduction, form, reduction.reducer
        self.job, self.across = reduction.job, Across(reduction, form)
        self.rows = self.job.rows.sliding(form.rows, form.row_stride)
        self.first_whole, self.end_whole = self.rows.whole()

    def inner_outputs(self) -> tuple[Vector, Vector]:
        """Give the range of a row's outputs that a strip can take without masks."""
        form, channels = self.form, self.across.channels
        first, end = self.across.columns.whole()
        # Only a strip at an edge inspects the cells that it would share with one to its right.
        shares = form.stride > 1 and form.reach > form.stride * form.width
        return first * channels, simd.minimum(end, self.job.columns.outputs - shares) * channels

    def pool_inner(self, block: Block, output: Vector, strips: Vector) -> None:
        if self.form.carried:
            self._sweep_down(block, output, strips, None)
        else:
            self._sweep_either_way(block, output, strips)

    def pool_edge(self, block: Block, output: Vector) -> None:
        self._sweep_down(block, output, 1, self.across.edge(output))

    def _first_turn(self, block: Block, plane: Vector, row: Vector, output: Vector) -> _Turn:
        job, (origin, target) = self.job, block.plane(plane)
        top, element = row * self.rows.stride - self.rows.before, self.across.first_element(output)
        index = top * job.rows.index_step + element / self.across.channels * job.columns.index_step
        target += (row - block.first_row) * job.row_length + output
        return _Turn(origin.moved(top * job.rows.step + element, index), target, row)

    def _step_down(self, rows: Operand) -> _Turn:
        down, extent = simd.integer(rows * self.rows.stride), self.job.rows
        place = Place(down * extent.step, down * extent.index_step)
        return _Turn(place, rows * self.job.row_length, simd.integer(rows))

    def _sweep_either_way(self, block: Block, output: Vector, strips: Vector) -> None:
        """One loop serves both directions, with steps that are chosen at run time."""
        form, job = self.form, self.job
        along = (strips >= _LEAST_ALONG) | (strips > block.rows)
        pixels = simd.integer(form.pixels * form.stride)
        onward = Place(pixels * (form.channels or 1), pixels * job.columns.index_step)
        sideways = _Turn(onward, simd.integer(form.width), simd.integer(0))
        steps = sideways, self._step_down(1)
        inner, outer = simd.branch(along, lambda: steps, lambda: steps[::-1], likely=None)
        turns, sweeps = simd.where(along, strips, block.rows), simd.where(along, block.rows, strips)
        ahead = simd.where(along, self._distance_along(), block.ahead)
        for plane in simd.loop(0, block.planes):
            corner = self._first_turn(block, plane, block.first_row, output)
            for sweep in simd.loop(0, sweeps):
                first = corner.after(sweep, outer)
                low, high = self.first_whole - first.row, self.end_whole - first.row
                is_whole = (low <= 0) & (high > 0)
                low = simd.where(along, 0, simd.maximum(low, 0))
                high = simd.where(along, simd.where(is_whole, turns, 0), high)
                self._sweep(block, _Sweep(first, inner, turns, low, high, ahead), None)

    def _distance_along(self) -> Vector:
        """Past a row's end lies another row of the same windows, so skip whole rows of windows."""
        near = PREFETCH_BYTES // self.job.traits.source.itemsize
        advance = simd.maximum(self.job.rows.advance(), 1)
        by_rows = (self.job.rows.step <= 4 * near) & (self.form.rows > 1)
        return simd.where(by_rows, divide_round_up(simd.integer(near), advance) * advance, near)

    def _sweep_down(self, block: Block, output: Vector, strips: Operand, edge: Edge | None) -> None:
        form, rows, first_plain = self.form, self.rows, self.first_whole
        if form.divisor or not self.reducer.divides:  # then only a turn's new rows need be real
            old_rows = (form.rows - form.new_rows) * rows.dilation
            first_plain = divide_round_up(simd.maximum(rows.before - old_rows, 0), rows.stride)
        # Dilated windows share rows only with those a dilation further down.
        gap = rows.dilation if form.carried else 1
        step = self._step_down(gap)
        for phase in simd.loop(0, simd.minimum(block.rows, gap)):
            row, turns = block.first_row + phase, divide_round_up(block.rows - phase, gap)
            ends = first_plain, self.end_whole
            low, high = (divide_round_up(simd.maximum(end - row, 0), gap) for end in ends)
            for plane in simd.loop(0, block.planes):
                for strip in simd.loop(0, strips):
                    first = self._first_turn(block, plane, row, output + strip * form.width)
                    sweep = _Sweep(first, step, turns, low, high, block.ahead)
                    if edge:
                        sweep = sweep._replace(
                            end_plain=simd.minimum(high, self._safe_turns(block, sweep))
                        )
                    self._sweep(block, sweep, edge)

    def _scribbling_limit(self, block: Block) -> Vector:
        """A row shorter than a strip may scribble on the rows after it, if those come later."""
        in_order = not (self.job.traits.dilated and self.form.carried)
        return simd.integer(block.end_target if in_order else NO_SCRIBBLING)

    def _safe_turns(self, block: Block, sweep: _Sweep) -> Vector:
        """Count the first turns down a strip that can load and store whole vectors, or fewer."""
        (first, step, turns, *_), width = sweep, self.form.width
        height = (turns - 1) * step.place.offset + (self.rows.span - 1) * self.job.rows.step
        lowest = first.place.offset + simd.minimum(height, 0) + block.layers.lowest
        highest = first.place.offset + simd.maximum(height, 0) + block.layers.highest
        safe = Variable(
            simd.where(self.across.is_inside(lowest) & self.across.is_inside(highest), turns, 0)
        )
        room = self._scribbling_limit(block) - first.target - width
        with simd.when(
            (self.job.row_length < width) & (room < (turns - 1) * step.target), likely=False
        ):
            safe.set(simd.minimum(safe.get(), room // step.target + 1))
        return safe.get()

    def _sweep(self, block: Block, sweep: _Sweep, edge: Edge | None) -> None:
        form, rows, (first, step, turns, low, high, ahead) = self.form, self.rows, sweep
        carried, high = Variable([self.across.nothing()] * form.carried), simd.minimum(high, turns)
        if form.layers and block.layers.count is not None:
            high = simd.where(block.layers.count.equals(form.layers), high, 0)
        # Turns before the first only fill what is carried, so skip those that are all padding.
        top, turn = first.row * rows.stride - rows.before, Variable(simd.integer(-form.carried))
        if form.carried and not self.job.traits.dilated:
            turn.set(simd.clamp(-((top + form.rows - 1) // form.row_stride), -form.carried, 0))
        for _ in simd.loop_while(lambda: turn.get() < turns):
            with simd.when(turn.get().equals(low) & (low < high)):
                known = form.divisor if edge else form.whole_divisor
                whole = self._divisors(block, form.rows, edge, known)
                for number in simd.loop(low, high):
                    self._plain_turn(block, first.after(number, step), carried, edge, whole, ahead)
                turn.set(high)
            with simd.when(turn.get() < turns):
                at = first.after(turn.get(), step)
                window = self._fold_down(
                    carried, self._read_checked(block, at, simd.maximum(top, 0), edge)
                )
                with simd.when(turn.get() >= 0):
                    divisors = self._divisors(block, rows.taps(at.row).divisor, edge, form.divisor)
                    self._write_checked(block, at, self.across.fold(window, edge), divisors, edge)
                turn.set(turn.get() + 1)

    def _divisors(
        self, block: Block, rows: Operand, edge: Edge | None, known: int
    ) -> list[Divisor]:
        """Give each vector of outputs its divisor, from the rows' share unless it is `known`."""
        form, counts = self.form, self.job.traits.counts
        shares = edge.divisors if edge else [form.taps if counts else 1] * form.vectors
        rows = rows if counts else 1
        return [known or self.reduction.divisor(block, rows, each, form.lanes) for each in shares]

    def _new_rows(self, at: _Turn) -> list[Place]:
        form, extent = self.form, self.job.rows
        taps = (tap * extent.dilation for tap in range(form.rows - form.new_rows, form.rows))
        return [at.place.moved(tap * extent.step, tap * extent.index_step) for tap in taps]

    def _plain_turn(
        self,
        block: Block,
        at: _Turn,
        carried: Variable[list[Row]],
        edge: Edge | None,
        divisors: Sequence[Divisor],
        ahead: Vector,
    ) -> None:
        places = self._new_rows(at)
        if self.across.takes_channels_apart and not edge and isinstance(divisors[0], int):
            self.across.pool_channels_apart(places, at.target, divisors[0], ahead)
            return
        window = self._fold_down(carried, self._read(block, places, edge, ahead))
        for vector, state in enumerate(self.across.fold(window, edge)):
            self.reduction.write(at.target + vector * self.form.lanes, state, divisors[vector])

    def _write_checked(
        self,
        block: Block,
        at: _Turn,
        states: Sequence[State],
        divisors: Sequence[Divisor],
        edge: Edge | None,
    ) -> None:
        for vector, (state, divisor) in enumerate(zip(states, divisors, strict=True)):
            start = vector * self.form.lanes
            count = self.job.row_length - start if edge else None
            self.reduction.write(
                at.target + start, state, divisor, count, self._scribbling_limit(block)
            )

    def _read_checked(self, block: Block, at: _Turn, top: Vector, edge: Edge | None) -> list[Row]:
        """Read a turn's new rows. Those above `top` or past the end are padding."""
        form, rows, found = self.form, self.rows, []
        for tap, place in enumerate(self._new_rows(at), form.rows - form.new_rows):
            row = at.row * rows.stride - rows.before + tap * rows.dilation

            def read(place: Place = place) -> Row:
                return self._read(block, [place], edge, None)[0]

            found.append(simd.branch((row >= top) & (row < rows.length), read, self.across.nothing))
        return found

    def _read(
        self, block: Block, places: Sequence[Place], edge: Edge | None, ahead: Vector | None
    ) -> list[Row]:
        """Read some rows, each through all the layers, as `Across.read` does."""
        if block.layers.count is None or (self.form.layers and ahead is not None):
            others = [block.layers.place(layer) for layer in range(1, self.form.layers)]
            stacks = ([place, *(place.moved(*layer) for layer in others)] for place in places)
            return [
                self._fold_rows([self.across.read(p, edge, ahead) for p in each]) for each in stacks
            ]
        totals = [Variable(self.across.nothing()) for _ in places]
        for layer in block.layers.each(Place(simd.integer(0), simd.integer(0))):
            for total, place in zip(totals, places, strict=True):
                row = self.across.read(place.moved(*layer), edge, ahead)
                total.set(self._fold_rows([total.get(), row]))
        return [total.get() for total in totals]

    def _fold_rows(self, rows: Sequence[Row]) -> Row:
        return [self.reducer.fold(column) for column in zip(*rows, strict=True)]

    def _fold_down(self, carried: Variable[list[Row]], new: list[Row]) -> Row:
        """Add new rows to every window that has them, and give the one that is then complete."""
        form, earlier = self.form, carried.get()
        everything, windows = self._fold_rows(new), []
        for later in range(form.carried + 1):
            skipped = max(later * form.new_rows - (form.rows - form.new_rows), 0)
            own = self._fold_rows(new[skipped:]) if skipped else everything
            windows.append(self._fold_rows([earlier[later], own]) if later < form.carried else own)
        carried.set(windows[1:])
        return windows[0]
