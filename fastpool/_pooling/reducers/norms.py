"""Norms: the root of a sum of powers."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ... import _simd as simd
from ..._simd import Vector, where
from ..._spec.dtypes import FLOAT64
from .base import Cells, Context, Divisor, Part, Reducer, State, all_bits, choose
from .sums import Sum


@dataclass(frozen=True)
class Norm(Sum):
    whole_exponent: int  # 1 to 4, or 0 if it is only known at run time
    absolute: bool  # signs are dropped first
    has_divisor: bool  # for the sum of powers
    may_underflow: bool

    @property
    def divides(self) -> bool:
        return self.has_divisor

    @property
    def _least_normal(self) -> float:
        return float(np.finfo(self.accumulator.str).smallest_normal)

    @property
    def _negates(self) -> bool:
        """Whether it adds up negated squares. Those that underflow are -0.0, and true zeros 0.0."""
        return self.may_underflow and self.whole_exponent == 2

    def power(self, value: Vector, context: Context) -> Vector:
        value = abs(value) if self.absolute and self.whole_exponent not in (2, 4) else value
        if self.whole_exponent:
            return math.prod([value] * (self.whole_exponent - 1), start=value)
        return simd.power(value, context.constants.exponent)

    def root(self, total: Vector, divisor: Divisor, context: Context) -> Vector:
        total = total / divisor if self.has_divisor else total
        if self.whole_exponent in (1, 2):
            return total if self.whole_exponent == 1 else simd.math("sqrt", total)
        return simd.power(total, 1 / context.constants.exponent)

    def lift(self, cells: Cells, context: Context) -> State:
        value = cells.value.astype(self.accumulator)
        if self._negates:
            return (simd.math("fma", -value, value, 0),)
        power = self.power(value, context)
        if self.watches and self.may_underflow:
            underflows = (abs(power) < self._least_normal) & value.differs(0)
            context.alarm.sound_on([all_bits(underflows, power.dtype)])
        return (power,)

    def inspect(self, lifted: Sequence[State], context: Context) -> None:
        super().inspect(lifted, context)
        if self.watches and self._negates:
            # Read as signed integers, the negative floats nearest to zero are the lowest of all.
            bits = f"i{self.accumulator.itemsize}"
            lowest = functools.reduce(simd.minimum, [state[0].view(bits) for state in lifted])
            underflows = lowest < simd.full(-self._least_normal, self.accumulator).view(bits)
            context.alarm.sound_on([all_bits(underflows, self.accumulator)])

    def is_trusted(self, total: Vector) -> Vector:
        # Above this, all the powers that a window can lose to underflow change no digit.
        enough = self._least_normal * 2.0 ** (40 if total.dtype.itemsize == 4 else 120)
        return super().is_trusted(total) & (abs(total) >= enough * self.may_underflow)

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        total = self.total(state, context)
        return (self.root(abs(total) if self._negates else total, divisor, context),)


@dataclass(frozen=True)
class RelativeNorm(Reducer):
    """A norm that no exponent can overflow, at the price of a power for each combination.

    A state is the magnitude whose power is the largest, and the sum of powers over that power.
    """

    plain: Norm
    positive: bool  # the exponent is

    @property
    def parts(self) -> tuple[Part, ...]:
        # The third part holds the exponent, for `combine`.
        leader = Part(FLOAT64, 0 if self.positive else math.inf)
        return leader, Part(FLOAT64, 0), Part(FLOAT64, 0)

    def lift(self, cells: Cells, context: Context) -> State:
        value = cells.value.astype(FLOAT64)
        one = simd.full(1, FLOAT64, value.lanes)
        unit = (
            one if self.plain.absolute else self.plain.power(where(value < 0, -one, one), context)
        )
        leader = where(value.isnan(), 1, abs(value))
        return leader, where(value.isnan(), value, unit), one * abs(context.constants.exponent)

    def combine(self, a: State, b: State) -> State:
        leads = a[0] > b[0] if self.positive else a[0] < b[0]
        (leader, total, _), (other, rest, _) = choose(leads, a, b), choose(leads, b, a)
        ratio = simd.minimum(leader, other) / simd.maximum(leader, other)
        exponent = simd.maximum(a[2], b[2])
        weight = where(leader.equals(other), 1, simd.power(ratio, exponent))
        return leader, total + rest * weight, exponent

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        return (state[0] * self.plain.root(state[1], divisor, context),)
