"""What both routing kernels have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import _simd as simd
from ..._runtime.layout import divide_round_up
from ..._runtime.records import Count, Record
from ..._simd import Vector, where
from ..._spec.windows import SlidingWindows
from ..reducers.base import Alarm, all_bits

TAP_SECONDS = 2e-11  # for each byte
_TURNS_PER_SHARED = 6  # in a band, which first goes through the windows that it shares


class Buffers(NamedTuple):
    """All are dense, in one order."""

    source: Any
    upstream: Any
    gradient: Any


class Axis(Record):
    length: Count
    outputs: Count
    before: Count


def pack_axis(windows: SlidingWindows) -> bytes:
    return Axis.pack(length=windows.length, outputs=windows.outputs, before=windows.before)


class Form(NamedTuple):
    """A window."""

    rows: int
    row_stride: int
    taps: int
    stride: int

    @property
    def shared_rows(self) -> int:
        """The windows above a window that have rows in common with it."""
        return (self.rows - 1) // self.row_stride

    @property
    def kept_rows(self) -> int:
        """The rows of a window that the one above has too."""
        return self.rows - self.row_stride

    @property
    def shared_columns(self) -> int:
        return (self.taps - 1) // self.stride


class Geometry(NamedTuple):
    planes: int
    rows: SlidingWindows
    columns: SlidingWindows
    channels: int

    @property
    def form(self) -> Form:
        return Form(self.rows.size, self.rows.stride, self.columns.size, self.columns.stride)

    def bands(self, wanted: int) -> tuple[int, int]:
        """Cut the rows into even bands of about `wanted` turns. Give their turns, and their number.

        A *turn* is a stride's worth of rows, from where a window starts, or would if it existed.
        """
        turns = divide_round_up(self.rows.length + self.rows.before, self.rows.stride)
        least = _TURNS_PER_SHARED * ((self.rows.size - 1) // self.rows.stride)
        band = divide_round_up(turns, divide_round_up(turns, max(wanted, least, 1)))
        return band, divide_round_up(turns, band)


@dataclass(frozen=True)
class Contest:
    """Which cell of a window wins, and in what dtypes."""

    largest: bool
    stored: np.dtype
    working: np.dtype

    @property
    def worst(self) -> float:
        return -math.inf if self.largest else math.inf

    def best(self, candidates: Sequence[Vector]) -> Vector:
        if len(candidates) == 1:
            return candidates[0]
        half = len(candidates) // 2
        earlier, later = self.best(candidates[:half]), self.best(candidates[half:])
        return simd.quick_extreme(later, earlier, self.largest)

    def shares(
        self, candidates: Sequence[Vector], gradient: Vector, hopeless: simd.Operand, alarm: Alarm
    ) -> list[Vector]:
        """Give a gradient to the first of the best candidates, and zero to the others.

        A best value that equals `hopeless` could be that of padding, and sounds the alarm.
        """
        best, shares = self.best(candidates), []
        alarm.sound_on([all_bits(best.equals(hopeless), self.working)])
        for candidate in candidates[:-1]:
            wins = candidate.equals(best)
            shares.append(where(wins, gradient, 0))
            gradient = where(wins, 0, gradient)
        return [*shares, gradient]
