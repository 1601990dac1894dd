"""What a pooling computes, apart from the order of its loops.

A reducer lifts elements to a state, combines states in any order, and finishes a state into
results. A state is a tuple of vectors whose elements have one width, so they permute alike.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import simd
from ..power import power
from ..records import Field
from ..simd import FLOAT32, FLOAT64, INT64, Vector, where

State = tuple[Vector, ...]


class Constants(NamedTuple):
    """The reducers' run-time numbers, which so cost no compilation."""

    exponent: Field  # float bits
    min_count: Field
    volume: Field  # cells in a whole window
    fill: Field  # float bits if the accumulator is a float


class Cells(NamedTuple):
    """A vector of input elements."""

    value: Vector
    masked: Vector | None
    position: Vector | None


@dataclass(frozen=True)
class Reducer:
    accumulator: np.dtype

    indexed = False  # has indices as a second result
    idempotent = False  # folding a cell twice does no harm
    parts = 1  # vectors in a state

    @property
    def divisor(self) -> np.dtype:
        """The dtype in which `finish` wants each window's divisor."""
        return FLOAT64 if self.accumulator.itemsize == 8 else FLOAT32

    def identity(self, lanes: int) -> State:
        return (simd.full(0, self.accumulator, lanes),)

    def lift(self, cells: Cells, constants: Constants) -> State:
        return (cells.value.astype(self.accumulator),)

    def combine(self, a: State, b: State) -> State:
        return tuple(x + y for x, y in zip(a, b, strict=True))

    def fold(self, states: Sequence[State]) -> State:
        if len(states) == 1:
            return states[0]
        half = (len(states) + 1) // 2
        return self.combine(self.fold(states[:half]), self.fold(states[half:]))

    def repeat(self, state: State, times: Vector) -> State:
        """Give the fold of so many copies of a state."""
        return tuple(where(times > 0, part * times.astype(part.dtype), 0) for part in state)

    def widen(self, state: State) -> State:
        """Give a state that takes millions of combinations without drifting."""
        return tuple(v.astype(FLOAT64) if v.dtype == FLOAT32 else v for v in state)

    def narrow(self, state: State) -> State:
        """Undo `widen`."""
        return tuple(a.astype(b.dtype) for a, b in zip(state, self.identity(1), strict=True))

    def finish(self, state: State, divisor: Vector, constants: Constants) -> State:
        """Give the values, then any indices, then any mask."""
        return state


@dataclass(frozen=True)
class Sum(Reducer):
    pass


@dataclass(frozen=True)
class Mean(Reducer):
    quotient: np.dtype  # precise enough for the result
    guarded: bool  # NaN below `min_count`

    @property
    def divisor(self) -> np.dtype:
        return self.quotient

    def finish(self, state: State, divisor: Vector, constants: Constants) -> State:
        # A reciprocal would be quicker, but then the mean of equal integers is not always exact.
        mean = state[0].astype(self.quotient) / divisor
        return (where(divisor < constants.min_count, math.nan, mean) if self.guarded else mean,)


@dataclass(frozen=True)
class LongSum(Reducer):
    """A sum or mean of 64-bit integers, exact in two halves, as a saturated 64-bit integer."""

    signed: bool  # of the result
    rounding: str  # "none" for a sum, else "nearest" or "zero"

    parts = 2

    def identity(self, lanes: int) -> State:
        return super().identity(lanes) * 2

    def lift(self, cells: Cells, constants: Constants) -> State:
        value = cells.value if cells.value.dtype.itemsize == 8 else cells.value.astype(INT64)
        return (value >> 32).astype(INT64), (value & 0xFFFFFFFF).astype(INT64)

    def finish(self, state: State, divisor: Vector, constants: Constants) -> State:
        high, low = state
        if self.rounding != "none":
            too_few = (divisor < constants.min_count) & (constants.min_count > 1)
            high, low = (
                where(too_few, 0, half) for half in self._divide(high, low, divisor.astype(INT64))
            )
        return (simd.join_halves(high, low, np.dtype("i8" if self.signed else "u8")),)

    def _divide(self, high: Vector, low: Vector, count: Vector) -> State:
        flip = count < 0
        high, low = simd.carry_halves(where(flip, -high, high), where(flip, -low, low))
        count = simd.maximum(where(flip, -count, count), 1)
        rest = (high % count + count) % count
        high, low = (high - rest) / count, rest << 32 | low
        low, rest = low / count, low % count
        nearest = 2 * rest + (low & 1) > count
        up = nearest if self.rounding == "nearest" else (high < 0) & (rest > 0)
        return high, low + up.astype(INT64)


@dataclass(frozen=True)
class Norm(Reducer):
    whole_exponent: int  # 0 when the exponent is only known at run time
    absolute: bool
    divides: bool

    def lift(self, cells: Cells, constants: Constants) -> State:
        value = cells.value.astype(self.accumulator)
        value = abs(value) if self.absolute and self.whole_exponent != 2 else value
        if self.whole_exponent:
            return (math.prod([value] * (self.whole_exponent - 1), start=value),)
        return (power(value, constants.exponent.view(FLOAT64)),)

    def finish(self, state: State, divisor: Vector, constants: Constants) -> State:
        total = state[0] / divisor if self.divides else state[0]
        if self.whole_exponent in (1, 2):
            return (total if self.whole_exponent == 1 else simd.math("sqrt", total),)
        return (power(total, simd.full(1, FLOAT64) / constants.exponent.view(FLOAT64)),)


@dataclass(frozen=True)
class Extreme(Reducer):
    """The maximum or minimum. NaN wins."""

    largest: bool
    of: str  # "value", "magnitude" or "truth"

    idempotent = True

    def identity(self, lanes: int) -> State:
        if self.accumulator.kind == "f":
            low, high = -math.inf, math.inf
        else:
            low, high = np.iinfo(self.accumulator).min, np.iinfo(self.accumulator).max
        if self.of != "value":
            low = 0
        return (simd.full(low if self.largest else high, self.accumulator, lanes),)

    def lift(self, cells: Cells, constants: Constants) -> State:
        value = cells.value.astype(bool) if self.of == "truth" else cells.value
        value = value.astype(self.accumulator)
        return (abs(value) if self.of == "magnitude" else value,)

    def beats(self, a: Vector, b: Vector) -> Vector:
        return a > b if self.largest else a < b

    def combine(self, a: State, b: State) -> State:
        return self.fold([a, b])

    def fold(self, states: Sequence[State]) -> State:
        values = [state[0] for state in states]
        best = values[0]
        for value in values[1:]:
            best = where(self.beats(best, value), best, value)
        if self.accumulator.kind != "f" or len(values) == 1:
            return (best,)
        # The instruction keeps a NaN only in the last place. One test finds the others by twos.
        others = values[:-1]
        pairs = zip(others[::2], [*others[1::2], others[-1]], strict=False)
        clean = [~a.isnan() & ~b.isnan() for a, b in pairs]
        for mask in clean[1:]:
            clean[0] &= mask
        return (simd.nan_unless(clean[0], best),)

    def repeat(self, state: State, times: Vector) -> State:
        return choose(times > 0, state, self.identity(times.lanes))

    def widen(self, state: State) -> State:
        return state


@dataclass(frozen=True)
class ArgExtreme(Extreme):
    """An extreme and its index: that of the first of equal values, or of the last NaN."""

    indexed = True
    parts = 2

    @property
    def index(self) -> np.dtype:
        return np.dtype(f"i{self.accumulator.itemsize}")

    def identity(self, lanes: int) -> State:
        return *super().identity(lanes), simd.full(np.iinfo(self.index).max, self.index, lanes)

    def lift(self, cells: Cells, constants: Constants) -> State:
        assert cells.position is not None
        return *super().lift(cells, constants), cells.position

    def fold(self, states: Sequence[State]) -> State:
        (best,) = super().fold(states)
        first = self.identity(best.lanes)[1]
        for value, index in states:
            first = where(value.equals(best), simd.minimum(first, index), first)

        def last_nan() -> State:
            last = simd.full(0, self.index, best.lanes)
            for value, index in states:
                last = where(value.isnan(), simd.maximum(last, index), last)
            return (where(best.isnan(), last, first),)

        if self.accumulator.kind != "f":
            return best, first
        return best, *simd.branch(~best.isnan().any(), lambda: [first], last_nan)

    def finish(self, state: State, divisor: Vector, constants: Constants) -> State:
        return state[0], where(state[1].equals(np.iinfo(self.index).max), -1, state[1])


@dataclass(frozen=True)
class Mode(Reducer):
    """Only a marker: counting takes a table, which `mode.py` keeps."""

    skips_nan: bool


@dataclass(frozen=True)
class Wrapper(Reducer):
    """Changes part of what another reducer does."""

    inner: Reducer

    def __post_init__(self) -> None:
        self.__dict__.update(
            indexed=self.inner.indexed,
            idempotent=self.inner.idempotent,
            parts=self.inner.parts + isinstance(self, Skipping),
        )

    @property
    def divisor(self) -> np.dtype:
        return self.inner.divisor


@dataclass(frozen=True)
class Skipping(Wrapper):
    """Leaves out masked cells, and NaN if asked. The state gains a tally.

    The tally counts the cells left out where there is a divisor to mend. Otherwise it only
    tells whether any cell was kept, which cannot overflow a narrow accumulator.
    """

    skips_nan: bool
    masks: bool  # takes and gives a mask
    counts: bool

    def identity(self, lanes: int) -> State:
        return *self.inner.identity(lanes), *Reducer.identity(self, lanes)

    def lift(self, cells: Cells, constants: Constants) -> State:
        absent = cells.value.isnan() if self.skips_nan else cells.masked
        assert absent is not None
        absent = absent if cells.masked is None else absent | cells.masked
        kept = choose(absent, self.inner.identity(absent.lanes), self.inner.lift(cells, constants))
        one = simd.full(1, self.accumulator)
        return *kept, where(absent if self.counts else ~absent, one, 0)

    def combine(self, a: State, b: State) -> State:
        tally = a[-1] + b[-1] if self.counts else simd.maximum(a[-1], b[-1])
        return *self.inner.combine(a[:-1], b[:-1]), tally

    def repeat(self, state: State, times: Vector) -> State:
        tally = Reducer.repeat(self, state[-1:], times if self.counts else simd.minimum(times, 1))
        return *self.inner.repeat(state[:-1], times), *tally

    def widen(self, state: State) -> State:
        return *self.inner.widen(state[:-1]), *Reducer.widen(self, state[-1:])

    def finish(self, state: State, divisor: Vector, constants: Constants) -> State:
        if self.counts:
            divisor = divisor - state[-1]
        empty = divisor < constants.min_count if self.counts else state[-1].equals(0)
        value, *indices = self.inner.finish(state[:-1], divisor, constants)
        if self.masks:
            return where(empty, 0, value), *indices, empty
        if isinstance(self.inner, Extreme) and self.inner.of != "truth":
            value = where(empty, math.nan, value)
        return value, *indices


@dataclass(frozen=True)
class Filling(Wrapper):
    """Completes each partial window with a constant, which takes part in the result."""

    source: np.dtype  # the register dtype of the fill
    huge: bool  # float32 cannot count a window's cells

    @property
    def divisor(self) -> np.dtype:
        return FLOAT64 if self.huge else self.inner.divisor

    def identity(self, lanes: int) -> State:
        return self.inner.identity(lanes)

    def lift(self, cells: Cells, constants: Constants) -> State:
        return self.inner.lift(cells, constants)

    def combine(self, a: State, b: State) -> State:
        return self.inner.combine(a, b)

    def fold(self, states: Sequence[State]) -> State:
        return self.inner.fold(states)

    def widen(self, state: State) -> State:
        return self.inner.widen(state)

    def finish(self, state: State, divisor: Vector, constants: Constants) -> State:
        bits = constants.fill.view(FLOAT64) if self.source.kind == "f" else constants.fill
        fill = simd.full(bits, self.source, divisor.lanes)
        masked = simd.full(0, bool, divisor.lanes)
        volume = simd.full(constants.volume, divisor.dtype, divisor.lanes)
        extra = self.inner.repeat(self.lift(Cells(fill, masked, None), constants), volume - divisor)
        volume = volume.astype(self.inner.divisor)
        return self.inner.finish(self.combine(state, extra), volume, constants)


def choose(mask: Vector, chosen: State, other: State) -> State:
    return tuple(where(mask, a, b) for a, b in zip(chosen, other, strict=True))
