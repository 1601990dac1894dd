"""Maxima and minima."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ... import _simd as simd
from ..._simd import Vector, where
from .base import Cells, Context, Divisor, Part, Reducer, State, all_bits, choose


@dataclass(frozen=True)
class Extreme(Reducer):
    """The maximum or minimum. NaN wins."""

    largest: bool
    of: Literal["value", "magnitude", "truth"]
    # x86's own maximum may lose a NaN. The quick way is to use it, and sound the alarm on one.
    on_nan: Literal["alarm", "keep", "impossible"]

    @property
    def parts(self) -> tuple[Part, ...]:
        low, high = -math.inf, math.inf
        if self.accumulator.kind != "f":
            low, high = np.iinfo(self.accumulator).min, np.iinfo(self.accumulator).max
        low = low if self.of == "value" else 0
        return (Part(self.accumulator, low if self.largest else high),)

    @property
    def idempotent(self) -> bool:
        return True

    @property
    def drops_nan(self) -> bool:
        quick = self.on_nan != "keep" and not simd.quick_extreme_keeps_nan()
        return quick and self.accumulator.kind == "f" and not self.indexed

    def lift(self, cells: Cells, context: Context) -> State:
        value = cells.value.astype(bool) if self.of == "truth" else cells.value
        value = value.astype(self.accumulator)
        return (abs(value) if self.of == "magnitude" else value,)

    def inspect(self, lifted: Sequence[State], context: Context) -> None:
        if self.on_nan == "alarm":
            values = [state[0] for state in lifted]
            pairs = zip(values[::2], [*values[1::2], values[-1]], strict=False)
            masks = [a.isnan() | b.isnan() for a, b in pairs]  # one comparison tests two
            context.alarm.sound_on([all_bits(mask, self.accumulator) for mask in masks])

    def combine(self, a: State, b: State) -> State:
        return self.fold([a, b])

    def fold(self, states: Sequence[State]) -> State:
        values = [state[0] for state in states]
        if self.on_nan == "keep":
            return (simd.extreme(values, self.largest),)
        # The later value goes second, where x86 can take it straight from memory.
        return (functools.reduce(lambda a, b: simd.quick_extreme(a, b, self.largest), values),)

    def repeat(self, state: State, times: Vector) -> State:
        return choose(times > 0, state, self.identity(times.lanes))

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        return state


@dataclass(frozen=True)
class ArgExtreme(Extreme):
    """An extreme and its index: that of the first of equal values, or of the last NaN."""

    @property
    def parts(self) -> tuple[Part, ...]:
        index = np.dtype(f"i{self.accumulator.itemsize}")
        return *super().parts, Part(index, np.iinfo(index).max)

    @property
    def indexed(self) -> bool:
        return True

    def lift(self, cells: Cells, context: Context) -> State:
        assert cells.position is not None
        return *super().lift(cells, context), cells.position

    def fold(self, states: Sequence[State]) -> State:
        (best,), nowhere = super().fold(states), self.parts[1].identity
        candidates = [where(value.equals(best), index, nowhere) for value, index in states]
        first = functools.reduce(simd.minimum, candidates)
        if self.on_nan != "keep":
            return best, first
        last_nan = functools.reduce(simd.maximum, [where(v.isnan(), i, 0) for v, i in states])
        return best, where(best.isnan(), last_nan, first)

    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        value, index = state
        return value, where(index.equals(self.parts[1].identity), -1, index)
