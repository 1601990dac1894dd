"""Tables of taps: how they lie in memory, and how a kernel reads them.

A table has an entry for each output of an axis. Each output has a window of `width` cells, which
may overhang the axis. Windows only ever move one way, and an output's taps are a run of its window.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from .. import _simd as simd
from .._runtime.records import Bytes, Count, Record
from .._simd import Operand, Vector
from .._spec.arguments import Array

# An entry starts with these fields. One weight for each cell of the window follows.
HEADER = np.dtype([("first", "i8"), ("count", "i4"), ("skipped", "i4"), ("bits", "i4")])
FIRST, COUNT, SKIPPED, BITS = 0, 8, 12, 16
LOW_BITS = 11  # in the lower piece of a split weight


class Weights(NamedTuple):
    """How weights are stored. Integers are int16 scaled by ``2**bits``, and end with a spare 0."""

    itemsize: int
    most_bits: int = 0  # 0 for floats
    balanced: bool = False  # they are rounded so that their sum is exact, rather than one by one
    same_bits: bool = False  # all outputs have as many bits as the one that can have fewest
    split: bool = False  # each has two pieces. The high ones of a window come before the low ones

    def entry_bytes(self, width: int) -> int:
        return HEADER.itemsize + self.itemsize * (width + (self.most_bits > 0))


class AxisTaps(Protocol):
    """The taps of an axis, as a planner sees them."""

    length: int  # of the input
    outputs: int
    width: int  # cells in a window
    step: float  # cells from one window to the next
    drift: int  # the most cells by which rounding can add to any number of steps
    weighs_bytes: bool  # int16 weights are precise enough
    has_lobes: bool  # a weight may be negative

    def table(self, weights: Weights) -> tuple[bytes, Callable[[], Array]]:
        """Give the table's packed `TableShape`, and a function that finds or fills it."""

    def parts(self, most_outputs: int) -> list[tuple[int, Self]]:
        """Split the outputs into runs, if that can be done. Give the first of each with it."""


class TableShape(Record):
    length: Count
    outputs: Count
    width: Count
    entry_bytes: Bytes


def pack_shape(taps: AxisTaps, weights: Weights) -> bytes:
    entry_bytes = weights.entry_bytes(taps.width)
    return TableShape.pack(
        length=taps.length, outputs=taps.outputs, width=taps.width, entry_bytes=entry_bytes
    )


@dataclass(frozen=True)
class Entry:
    """One output's taps, in a kernel."""

    address: Vector
    width: Vector

    def _field(self, offset: int) -> Vector:
        return simd.integer(simd.load(self.address + offset, "u4", constant=True))

    @property
    def first(self) -> Vector:
        return simd.load(self.address + FIRST, constant=True)

    @property
    def count(self) -> Vector:
        return self._field(COUNT)

    @property
    def skipped(self) -> Vector:
        """The cells of the window that come before the first tap."""
        return self._field(SKIPPED)

    @property
    def window(self) -> Vector:
        """The window's first cell."""
        return self.first - self.skipped

    @property
    def bits(self) -> Vector:
        return simd.load(self.address + BITS, "i4", constant=True)

    def weight(self, tap: Operand, dtype: np.dtype) -> Vector:
        offset = HEADER.itemsize + (self.skipped + tap) * dtype.itemsize
        return simd.load(self.address + offset, dtype, constant=True)

    def weight_pair(self, tap: Operand, piece: int) -> Vector:
        """Give the int16 weights of a tap and the next, as one int32."""
        offset = HEADER.itemsize + (self.skipped + tap + piece * (self.width + 1)) * 2
        return simd.load(self.address + offset, "i4", constant=True)


class Table(NamedTuple):
    """A table, in a kernel."""

    address: Vector
    shape: TableShape

    def entry(self, output: Operand) -> Entry:
        return Entry(self.address + output * self.shape.entry_bytes, self.shape.width)
