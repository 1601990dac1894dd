"""Norms: the root of a sum of powers."""

import math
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
        power = self.power(value, context)
        if not self.may_underflow:
            return (power,)
        # A power that vanishes leaves a trace, by which `doubts` tells it from a true zero.
        trace = simd.minimum(abs(value), self._least_normal)
        if self.whole_exponent == 2:
            return (simd.maximum(trace, power),)
        return (where(abs(power) < trace, trace, power),)

    def doubts(self, total: Vector) -> Vector:
        size = abs(total)
        untrusted = ~(size < math.inf)
        if self.may_underflow:
            # Above this, all the traces that a window can hold change no digit.
            enough = self._least_normal * 2.0 ** (40 if total.dtype.itemsize == 4 else 120)
            untrusted |= (size > 0) & (size < enough)
        return all_bits(untrusted, total.dtype)

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        return (self.root(self.total(state, context), divisor, context),)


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
