"""Variances and standard deviations."""

import math
from dataclasses import dataclass

from ... import _simd as simd
from ..._simd import Vector, where
from .base import Cells, Context, Divisor, Part, Reducer, State, choose
from .sums import too_few
from .wrappers import Omitting


@dataclass(frozen=True)
class Variance(Reducer):
    """A state is a count, one cell as an anchor, and the sums of distances from it and of squares.

    The anchor lies among the window's own cells, so a large common offset cancels no digits.
    Unlike a running mean, it costs no division.
    """

    root: bool

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Part(self.accumulator, 0),) * 4

    def lift(self, cells: Cells, context: Context) -> State:
        value = cells.value.astype(self.accumulator)
        # LLVM drops the addition of -0.0, but must keep that of 0.0.
        one, zero = (simd.full(number, value.dtype, value.lanes) for number in (1, -0.0))
        return one, value, zero, zero

    def combine(self, a: State, b: State) -> State:
        anchor = where(a[0] > 0, a[1], b[1])
        gap = b[1] - anchor
        moved = b[2] + b[0] * gap
        return a[0] + b[0], anchor, a[2] + moved, a[3] + (b[3] + gap * (b[2] + moved))

    def repeat(self, state: State, times: Vector) -> State:
        count, _, total, squares = super().repeat(state, times)
        return count, where(times > 0, state[1], 0), total, squares

    def is_undefined(self, state: State, context: Context) -> Vector:
        return too_few(state[0], context) | (state[0] <= context.constants.ddof)

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        count, anchor, total, squares = state
        spread = simd.maximum(0, squares * count - total * total)
        variance = spread / (count * (count - context.constants.ddof))

        def without_products() -> Vector:
            smaller = simd.maximum(0, squares - total * (total / count))
            return where(variance < math.inf, variance, smaller / (count - context.constants.ddof))

        variance = simd.branch((variance < math.inf).all(), lambda: variance, without_products)
        # Only an infinite or NaN cell gives NaN. Otherwise the squares have overflowed.
        poison = (anchor - anchor) + (total - total)
        variance = where(variance.isnan(), math.inf, variance) + poison
        variance = where(self.is_undefined(state, context), math.nan, variance)
        return (simd.math("sqrt", variance) if self.root else variance,)


@dataclass(frozen=True)
class SkippingVariance(Omitting):
    """Leaves out missing cells. It needs no tally, since a variance counts its own."""

    inner: Variance

    def lift(self, cells: Cells, context: Context) -> State:
        absent = self.holes.among(cells, context.constants)
        return choose(absent, self.identity(absent.lanes), self.inner.lift(cells, context))

    def combine(self, a: State, b: State) -> State:
        return self.inner.combine(a, b)

    def repeat(self, state: State, times: Vector) -> State:
        return self.inner.repeat(state, times)

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        results = self.inner.finish(state, divisor, context)
        return self.marked(results, self.inner.is_undefined(state, context), context)
