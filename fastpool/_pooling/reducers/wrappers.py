"""Reducers that change part of what another does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ... import _simd as simd
from ..._simd import Vector, where
from ..._spec.dtypes import FLOAT64
from .base import Cells, Context, Divisor, Part, Reducer, State, choose
from .extremes import Extreme
from .holes import Holes, cell_of
from .sums import Sum, too_few


@dataclass(frozen=True)
class Wrapper(Reducer):
    """Its state is that of `inner`, and then any parts of its own."""

    inner: Reducer

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.inner.parts

    @property
    def idempotent(self) -> bool:
        return self.inner.idempotent

    @property
    def indexed(self) -> bool:
        return self.inner.indexed

    @property
    def divides(self) -> bool:
        return self.inner.divides

    @property
    def divisor_dtype(self) -> np.dtype:
        return self.inner.divisor_dtype

    def apart(self, state: State) -> tuple[State, State]:
        """Give the inner reducer's parts, and the others."""
        count = len(self.inner.parts)
        return state[:count], state[count:]

    def inspect(self, lifted: Sequence[State], context: Context) -> None:
        self.inner.inspect([self.apart(state)[0] for state in lifted], context)


@dataclass(frozen=True)
class Backed(Wrapper):
    """Runs a sum beside a `backup` of wider range, whose result stands in where the sum's is lost.

    So every other window gets the same bits as from the quick kernel.
    """

    inner: Sum
    backup: Reducer

    @property
    def parts(self) -> tuple[Part, ...]:
        return *self.inner.parts, *self.backup.parts

    def lift(self, cells: Cells, context: Context) -> State:
        return *self.inner.lift(cells, context), *self.backup.lift(cells, context)

    def combine(self, a: State, b: State) -> State:
        plain, backup = zip(self.apart(a), self.apart(b), strict=True)
        return *self.inner.combine(*plain), *self.backup.combine(*backup)

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        plain, backup = self.apart(state)
        trusted = self.inner.is_trusted(plain[0])
        result = self.inner.finish(plain, divisor, context)
        return choose(trusted, result, self.backup.finish(backup, divisor, context))


@dataclass(frozen=True)
class Omitting(Wrapper):
    """Leaves some cells out."""

    holes: Holes

    def marked(self, results: State, empty: Vector, context: Context) -> State:
        """Mask the windows that have too few cells left, or else give them `nodata`."""
        value, *indices = results
        if self.holes.masked:
            return where(empty, 0, value), *indices, empty
        if self.holes.nodata:
            value = where(empty, self.holes.marker(context.constants, simd.SCALAR), value)
        elif isinstance(self.inner, Extreme) and self.inner.of != "truth":
            value = where(empty, math.nan, value)
        return value, *indices


@dataclass(frozen=True)
class Skipping(Omitting):
    """The state gains a tally of the cells.

    The tally counts the cells left out where there is a divisor to mend. Otherwise it only
    tells whether any cell was kept, which cannot overflow a narrow accumulator.
    """

    counts: bool
    scaled: bool  # the divisor is the count of cells times a number that the caller gave

    @property
    def parts(self) -> tuple[Part, ...]:
        return *self.inner.parts, Part(self.accumulator, 0)

    def lift(self, cells: Cells, context: Context) -> State:
        absent = self.holes.among(cells, context.constants)
        kept = choose(absent, self.inner.identity(absent.lanes), self.inner.lift(cells, context))
        one = simd.full(1, self.accumulator)
        return *kept, where(absent if self.counts else ~absent, one, 0)

    def combine(self, a: State, b: State) -> State:
        tally = a[-1] + b[-1] if self.counts else simd.maximum(a[-1], b[-1])
        return *self.inner.combine(a[:-1], b[:-1]), tally

    def repeat(self, state: State, times: Vector) -> State:
        tally = super().repeat(state[-1:], times if self.counts else simd.minimum(times, 1))
        return *self.inner.repeat(state[:-1], times), *tally

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        tally = state[-1]
        empty = tally.equals(0)
        if self.counts:
            cells = simd.full(divisor, self.divisor_dtype, tally.lanes)
            scale = context.constants.divisor.astype(self.divisor_dtype)
            kept = (simd.math("rint", cells / scale) if self.scaled else cells) - tally
            divisor, empty = kept * scale if self.scaled else kept, too_few(kept, context)
        return self.marked(self.inner.finish(state[:-1], divisor, context), empty, context)


@dataclass(frozen=True)
class Filling(Wrapper):
    """Completes each partial window with a constant, which takes part in the result."""

    source: np.dtype  # the register dtype of the fill
    huge: bool  # float32 cannot count a window's cells

    @property
    def divides(self) -> bool:
        return True

    @property
    def adds_integers(self) -> bool:
        return self.inner.adds_integers

    @property
    def divisor_dtype(self) -> np.dtype:
        return FLOAT64 if self.huge else self.inner.divisor_dtype

    def lift(self, cells: Cells, context: Context) -> State:
        return self.inner.lift(cells, context)

    def combine(self, a: State, b: State) -> State:
        return self.inner.combine(a, b)

    def fold(self, states: Sequence[State]) -> State:
        return self.inner.fold(states)

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        if isinstance(divisor, int):  # the window is whole
            return self.inner.finish(state, divisor, context)
        lanes = divisor.lanes
        fill = cell_of(context.constants.fill, self.source, lanes)
        lifted = self.lift(Cells(fill, simd.full(0, bool, lanes)), context)
        self.inspect([lifted], context)
        volume = simd.full(context.constants.volume, divisor.dtype, lanes)
        completed = self.combine(state, self.inner.repeat(lifted, volume - divisor))
        return self.inner.finish(completed, volume.astype(self.inner.divisor_dtype), context)
