"""Patches: small rectangles of an image that hold all the slots of a vector of points.

The points of a smooth warp lie close together. Loading a patch's rows whole and picking cells out
of them then takes several times fewer loads than gathering.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _simd as simd
from .._simd import Pointer, Vector, where
from .._spec.dtypes import INT32

_LONGEST_AXIS = 2**15 - 1  # since a row and a column are packed as two int16
_NARROWEST_REGISTER = 32  # bytes; with less, gathering is as quick


class Patch(NamedTuple):
    """Each lane is an int32 with a column in its lower half, and a row in its upper."""

    corner: Vector  # of the patch in the image
    shifts: Vector  # of each point's first slot in the patch


@dataclass(frozen=True)
class PatchShape:
    """If it `permutes`, points may lie anywhere along a patch.

    Otherwise each is at its own lane's column or the next, as in a flow or a slight turn.
    """

    lanes: int
    taps: int
    permutes: bool

    @classmethod
    def best(cls, dtype: np.dtype, taps: int) -> "PatchShape | None":
        lanes = simd.lanes_of(dtype)
        if simd.vector_bytes() < _NARROWEST_REGISTER:
            return None
        return cls(lanes, taps, simd.permute_reach(dtype) >= 2 * lanes)

    @property
    def _row_shifts(self) -> int:
        return 3 if self.permutes else 2

    @property
    def height(self) -> int:
        return self.taps + self._row_shifts - 1

    @property
    def width(self) -> int:
        return 2 * self.lanes if self.permutes else self.lanes + self.taps

    def fits(self, rows: int, columns: int) -> bool:
        """Tell whether an image of this size can be read in patches."""
        return self.height <= rows <= _LONGEST_AXIS and self.width <= columns <= _LONGEST_AXIS

    def pays(self, planes: int) -> bool:
        """Tell whether patches save more in this many planes than it costs to look for them."""
        return planes * self.taps > 2 if self.permutes else planes > 2 and self.taps <= 2

    def find(
        self, lengths: Sequence[Vector], rows: Vector, columns: Vector
    ) -> tuple[Patch, Vector]:
        """Guess a patch from the first and last points, and tell whether it holds them all.

        It lies inside the image, which must be at least as large.
        """
        lanes = self.lanes

        def pairs(row: Vector | int, column: Vector | int) -> Vector:
            return (simd.full(row, INT32, lanes) << 16 | simd.full(column, INT32, lanes)).view("i2")

        points = pairs(rows, columns)
        if not self.permutes:
            points -= pairs(0, simd.arange(lanes))
        ends = [
            simd.shuffle(points.view(INT32), [lane] * lanes).view("i2") for lane in (0, lanes - 1)
        ]
        highest = pairs(lengths[0] - self.height, lengths[1] - self.width)
        corner = simd.clamp(simd.minimum(*ends), 0, highest)
        most = pairs(self._row_shifts - 1, self.width - self.taps if self.permutes else 1)
        shifts = points - corner
        fits = (shifts.view("u2") <= most.view("u2")).all()
        return Patch(corner.view(INT32), shifts.view(INT32)), fits

    def read(
        self, image: Pointer, row_step: Vector, corner: Vector, shifts: Vector
    ) -> list[Vector]:
        """Give the cells of each slot. `corner` is a scalar, and `row_step` is in bytes."""
        lanes, taps = self.lanes, self.taps
        start = image.at(corner & 0xFFFF) + simd.integer(corner >> 16) * row_step
        lines = [Pointer(start + row * row_step, image.dtype) for row in range(self.height)]
        shifts = shifts.astype(f"i{image.dtype.itemsize}")
        if self.permutes:
            tables = [line.load(0, 2 * lanes) for line in lines]
            picked = [
                [simd.permute(table, shifts + tap) for tap in range(taps)] for table in tables
            ]
        else:
            further = _has_bit(shifts, 0)
            loaded = [_shifted_loads(line, lanes, taps + 1) for line in lines]
            picked = [[where(further, b, a) for a, b in itertools.pairwise(row)] for row in loaded]
        cells = []
        for down, across in np.ndindex(taps, taps):
            cell = picked[down][across]
            for shift in range(1, self._row_shifts):
                cell = where(_has_bit(shifts, 15 + shift), picked[down + shift][across], cell)
            cells.append(cell)
        return cells


def _has_bit(value: Vector, bit: int) -> Vector:
    """Move a bit to the sign, which a blend reads. The fence keeps LLVM from comparing instead."""
    moved = (value << 8 * value.dtype.itemsize - 1 - bit).view(f"f{value.dtype.itemsize}")
    return simd.math("arithmetic.fence", moved).view(value.dtype) < 0


def _shifted_loads(line: Pointer, lanes: int, count: int) -> list[Vector]:
    """Give the vectors that start at each of the first `count` elements."""
    if count != 3 or simd.shuffle_lanes(line.dtype) != 4:
        return [line.load(start, lanes) for start in range(count)]
    first, third = line.load(0, lanes), line.load(2, lanes)
    # Loads are the scarce thing, and one shuffle within blocks of four gives the vector between.
    order = [lane + 1 if lane % 4 < 2 else lanes + lane - 1 for lane in range(lanes)]
    return [first, simd.shuffle(first, order, third), third]
