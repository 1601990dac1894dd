"""What every reducer has."""

from __future__ import annotations

import abc
import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ... import _simd as simd
from ..._runtime.records import Bits, Count, Real, Record
from ..._simd import Vector
from ..._spec.dtypes import FLOAT32, FLOAT64

State = tuple[Vector, ...]  # what is known of some cells, in each lane
Divisor = Vector | int  # an int if every window's is the same, and known while compiling


class Constants(Record):
    """The reducers' numbers that are read at run time, and so cost no compilation."""

    divisor: Real  # that the caller gave, or 1
    exponent: Real
    min_count: Count
    volume: Count  # cells in a whole window
    fill: Bits
    nodata: Bits
    quantile: Real
    ddof: Real


class Alarm:
    """Notes that a quick reducer met values that it may get wrong, such as NaN or a huge sum.

    The kernel then gives up, and the plan runs the same loop with a more careful reducer.
    """

    def __init__(self) -> None:
        self._bits = simd.Variable(simd.full(0, "i4", simd.lanes_of("i4")))
        self._totals, self._probes = (
            {d: simd.Variable(simd.full(0, d, simd.lanes_of(d))) for d in (FLOAT32, FLOAT64)}
            for _ in range(2)
        )

    def sound_on(self, signs: Sequence[Vector]) -> None:
        """Sound if any bit of these vectors is set."""
        for sign in signs:
            for register in _registers(sign.view("i4")):
                self._bits.set(self._bits.get() | register)

    def sound_unless_finite(self, value: Vector) -> None:
        """Sound on NaN and infinities, and perhaps on huge values. A running total tells."""
        total = self._totals[value.dtype]
        total.set(total.get() + functools.reduce(operator.add, _registers(value)))

    def sound_on_nan(self, values: Sequence[Vector]) -> None:
        """Sound on NaN in some registers, and perhaps on huge values of both signs.

        It adds them up, for a kernel that keeps the units for comparisons busy.
        """
        probe = self._probes[values[0].dtype]
        probe.set(probe.get() + functools.reduce(operator.add, values))

    def has_sounded(self) -> Vector:
        signs = [(~(abs(total.get()) < math.inf)).any() for total in self._totals.values()]
        signs += [probe.get().isnan().any() for probe in self._probes.values()]
        return functools.reduce(operator.or_, signs, self._bits.get().differs(0).any())


def _registers(value: Vector) -> list[Vector]:
    """Cut a vector into registers, and fill up the last with lanes from the start."""
    lanes = simd.lanes_of(value.dtype)
    starts = range(0, value.lanes, lanes)
    return [simd.shuffle(value, [n % value.lanes for n in range(at, at + lanes)]) for at in starts]


class Context(NamedTuple):
    """What a reducer may use in a kernel."""

    constants: Constants
    alarm: Alarm


class Cells(NamedTuple):
    """A vector of input elements."""

    value: Vector
    masked: Vector | None = None
    position: Vector | None = None  # each one's index, if the reducer gives indices


class Part(NamedTuple):
    """One vector of a state."""

    dtype: np.dtype
    identity: float  # its value for no cells at all


@dataclass(frozen=True)
class Reducer(abc.ABC):
    """What a pooling computes, apart from the order of its loops.

    It lifts cells to states, combines states in any order, and finishes a state into results.
    The defaults are those of a sum.
    """

    accumulator: np.dtype  # of a state's first part. It sets the number of lanes.

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Part(self.accumulator, 0),)

    def __post_init__(self) -> None:
        # Worked out once, as every new shape asks for it.
        object.__setattr__(self, "_state_bytes", sum(part.dtype.itemsize for part in self.parts))

    @property
    def state_bytes(self) -> int:
        """The size of one lane of a state."""
        return vars(self)["_state_bytes"]

    @property
    def idempotent(self) -> bool:
        """Whether folding a cell twice does no harm."""
        return False

    @property
    def indexed(self) -> bool:
        """Whether it needs each cell's index, and gives indices as a second result."""
        return False

    @property
    def divides(self) -> bool:
        """Whether `finish` looks at its divisor."""
        return False

    @property
    def adds_integers(self) -> bool:
        """Whether a state is just an integer total, so that a loop may add cells its own way."""
        return False

    @property
    def adds_narrow_first(self) -> bool:
        """Whether a loop may add a few float32 cells in pairs, and then `lift` their total."""
        return False

    @property
    def drops_nan(self) -> bool:
        """Whether ``combine(a, b)`` is `b` where `a` is NaN, so that NaN can mask lanes out."""
        return False

    @property
    def divisor_dtype(self) -> np.dtype:
        return FLOAT64 if self.accumulator.itemsize == 8 else FLOAT32

    def identity(self, lanes: int) -> State:
        return tuple(simd.full(part.identity, part.dtype, lanes) for part in self.parts)

    def lift(self, cells: Cells, context: Context) -> State:
        return (cells.value.astype(self.accumulator),)

    def inspect(self, lifted: Sequence[State], context: Context) -> None:
        """Sound the alarm if `combine` may get these wrong. A loop shows it every cell."""
        return

    def combine(self, a: State, b: State) -> State:
        return tuple(x + y for x, y in zip(a, b, strict=True))

    def fold(self, states: Sequence[State]) -> State:
        """Combine several states, in pairs."""
        if len(states) == 1:
            return states[0]
        half = (len(states) + 1) // 2
        return self.combine(self.fold(states[:half]), self.fold(states[half:]))

    def repeat(self, state: State, times: Vector) -> State:
        """Give the fold of so many copies of a state."""
        return tuple(simd.where(times > 0, part * times.astype(part.dtype), 0) for part in state)

    @abc.abstractmethod
    def finish(self, state: State, divisor: Divisor, context: Context) -> State:
        """Give the values, then any indices, then any mask."""


def choose(mask: Vector, chosen: State, other: State) -> State:
    return tuple(simd.where(mask, a, b) for a, b in zip(chosen, other, strict=True))


def all_bits(mask: Vector, dtype: np.dtype) -> Vector:
    """Give all ones where a mask is set, in integers as wide as `dtype`."""
    return -mask.astype(f"i{dtype.itemsize}")
