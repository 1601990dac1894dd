"""Sums and means."""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ... import _simd as simd
from ..._simd import Vector, where
from ..._spec.dtypes import INT64
from .base import Cells, Context, Divisor, Part, Reducer, State, all_bits

_HEADROOM = 2.0**64  # more than the cells of any window


@dataclass(frozen=True)
class Sum(Reducer):
    # What sounds the alarm for an overflow. Watching the totals is quicker, but NaN sounds it too.
    watches: Literal["totals", "cells"] | None
    narrow_first: bool = field(default=False, kw_only=True)

    @property
    def adds_narrow_first(self) -> bool:
        return self.narrow_first

    @property
    def adds_integers(self) -> bool:
        return self.accumulator.kind != "f"

    def is_trusted(self, total: Vector) -> Vector:
        return abs(total) < math.inf

    def inspect(self, lifted: Sequence[State], context: Context) -> None:
        if self.watches == "cells":
            # float32 adds up only windows of fewer cells than the headroom.
            headroom = _HEADROOM if self.accumulator.itemsize == 8 else 2.0**24
            safe = float(np.finfo(self.accumulator.str).max) / headroom
            huge = functools.reduce(operator.or_, [abs(state[0]) > safe for state in lifted])
            context.alarm.sound_on([all_bits(huge, self.accumulator)])

    def total(self, state: State, context: Context) -> Vector:
        if self.watches == "totals":
            context.alarm.sound_unless_finite(state[0])
        return state[0]

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        return (self.total(state, context),)


@dataclass(frozen=True)
class Mean(Sum):
    quotient: np.dtype  # a float that is precise enough for the result
    has_min_count: bool
    rounds: bool  # the result is an integer
    of_bytes: bool = False  # the cells are uint8

    @property
    def divides(self) -> bool:
        return True

    @property
    def divisor_dtype(self) -> np.dtype:
        return self.quotient

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        total = self.total(state, context)
        shifts = self.rounds and self.adds_integers and not self.has_min_count
        if shifts and isinstance(divisor, int) and divisor > 1 and divisor.bit_count() == 1:
            return (self._shift(total, divisor),)
        # A reciprocal would be quicker, but then the mean of equal integers is not always exact.
        divisor = simd.full(divisor, self.quotient, total.lanes)
        mean = total.astype(self.quotient) / divisor
        return (where(too_few(divisor, context), math.nan, mean) if self.has_min_count else mean,)

    def _shift(self, total: Vector, divisor: int) -> Vector:
        """Divide by a power of two. Ties go to the even neighbour."""
        places = divisor.bit_length() - 1
        if self.of_bytes and divisor <= 8 and total.lanes % 16 == 0 and simd.vector_bytes() == 16:
            # The lowest bits decide which way to round. As bytes, twice as many go at once. Wider
            # registers lose that gain, since they narrow their halves apart.
            ups = [round(low / divisor) - low // divisor for low in range(16)] * (total.lanes // 16)
            up = simd.lookup_bytes(simd.constant(ups, "u1"), (total & 15).astype("i1"))
            return (total >> places).astype("u1") + up
        return (total + (total >> places & 1) + (divisor // 2 - 1)) >> places


@dataclass(frozen=True)
class Share(Reducer):
    """How much each cell weighs in its window's mean, for the gradient: 0 if there is no mean."""

    @property
    def divides(self) -> bool:
        return True

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        divisor = simd.full(divisor, self.divisor_dtype, state[0].lanes)
        return (where(too_few(divisor, context), 0, 1 / divisor),)


def too_few(divisor: Vector, context: Context) -> Vector:
    """Tell which windows count too few cells to have a mean."""
    return divisor < context.constants.min_count


@dataclass(frozen=True)
class Scaled(Reducer):
    """Runs a float64 sum or mean on values so much smaller that no total overflows."""

    inner: Reducer

    def lift(self, cells: Cells, context: Context) -> State:
        return self.inner.lift(cells._replace(value=cells.value * (1 / _HEADROOM)), context)

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        (small,), top = self.inner.finish(state, divisor, context), np.finfo("f8").max / _HEADROOM
        # Rounding alone must not carry the mean of the largest values past the largest.
        barely_over = (abs(small) > top) & (abs(small) < top * (1 + 2.0**-40))
        return (where(barely_over, simd.clamp(small, -top, top), small) * _HEADROOM,)


@dataclass(frozen=True)
class LongSum(Reducer):
    """A sum or mean of 64-bit integers, exact in two halves, as a saturated 64-bit integer."""

    signed: bool  # of the result
    rounding: Literal["nearest", "zero"] | None  # of a mean, or None for a sum

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Part(INT64, 0),) * 2

    @property
    def divides(self) -> bool:
        return self.rounding is not None

    def lift(self, cells: Cells, context: Context) -> State:
        value = cells.value if cells.value.dtype.itemsize == 8 else cells.value.astype(INT64)
        return (value >> 32).astype(INT64), (value & 0xFFFFFFFF).astype(INT64)

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        high, low = state
        if self.rounding:
            count = simd.full(divisor, INT64, high.lanes)
            # A divisor that the caller gave may be negative, and is no count.
            lacking = too_few(count, context) & (context.constants.min_count > 1)
            high, low = (where(lacking, 0, half) for half in self._divide(high, low, count))
        return (simd.join_halves(high, low, np.dtype("i8" if self.signed else "u8")),)

    def _divide(self, high: Vector, low: Vector, count: Vector) -> State:
        flip = count < 0
        high, low = simd.carry_halves(where(flip, -high, high), where(flip, -low, low))
        count = simd.maximum(abs(count), 1)
        rest = (high % count + count) % count
        high, low = (high - rest) / count, rest << 32 | low
        low, rest = low / count, low % count
        nearest = 2 * rest + (low & 1) > count
        up = nearest if self.rounding == "nearest" else (high < 0) & (rest > 0)
        return high, low + up.astype(INT64)
