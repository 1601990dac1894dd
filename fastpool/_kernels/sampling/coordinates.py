"""Where coordinates come from: a grid, arrays of points, a displacement or a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import simd
from ..records import Field
from ..simd import FLOAT64, Array, Vector
from .locate import Locator

Source = Literal["grid", "points", "displacement", "affine"]

_AHEAD = 512  # points by which to prefetch


class Cursor(NamedTuple):
    """One coordinate along a row of points: as stored, and as the matrix gives it."""

    address: Field
    limit: Field
    offset: Field
    step: Field
    origin: Field  # float64
    slope: Field


@dataclass(frozen=True)
class Reader:
    """Each tuple has an entry for each of the locator's axes."""

    source: Source
    dtypes: tuple[np.dtype, ...]
    numbers: tuple[int, ...]  # of the caller's coordinates, in array order
    interleaved: bool  # one array holds a point's coordinates side by side, in reverse

    @property
    def stored(self) -> bool:
        return self.source != "affine"

    @property
    def placed(self) -> bool:
        """Whether a point's own index counts. A displacement's matrix is the identity."""
        return self.source in ("displacement", "affine")

    def read(
        self, locator: Locator, cursors: Sequence[Cursor], column: Vector, count: Vector
    ) -> tuple[list[Vector], list[Any]]:
        """Give a vector of points as coordinates, and any whole numbers to add to those."""
        lane = simd.arange(locator.lanes, locator.position)
        bases: list[Any] = [None] * locator.rank
        firsts = [cursor.origin + cursor.slope * column for cursor in cursors]

        def along(starts: Sequence[Vector]) -> list[Vector]:
            return [
                simd.math("fmuladd", lane, cursor.slope, start)
                for cursor, start in zip(cursors, starts, strict=True)
            ]

        if self.stored:
            given = self._load(cursors, column, count, locator.lanes)
            return [each.astype(locator.position) for each in given], along(
                firsts
            ) if self.placed else bases
        if locator.position == FLOAT64:
            return along(firsts), bases
        # float32 is enough for the way from the first point's pixel.
        wholes, fractions = zip(*map(locator.split, firsts), strict=True)
        return along(fractions), [simd.full(whole, lane.dtype, lane.lanes) for whole in wholes]

    def _load(
        self, cursors: Sequence[Cursor], column: Vector, count: Vector, lanes: int
    ) -> list[Vector]:
        arrays = [
            Array(c.address, dtype, c.limit) for c, dtype in zip(cursors, self.dtypes, strict=True)
        ]
        if not self.interleaved:
            return [
                load_strided(array, cursor.offset + column * cursor.step, cursor.step, lanes, count)
                for array, cursor in zip(arrays, cursors, strict=True)
            ]
        rank, grid = len(cursors), arrays[0]
        offset = cursors[self.numbers.index(rank - 1)].offset + column * rank
        grid.moved(_AHEAD * rank).prefetch(offset, lanes * rank)
        parts = [
            grid.load(offset + at, lanes, count * rank - at) for at in range(0, rank * lanes, lanes)
        ]
        components = simd.deinterleave(
            simd.shuffle(simd.concatenate(parts), range(rank * lanes)), rank
        )
        return [components[rank - 1 - number] for number in self.numbers]


def load_strided(array: Array, offset: Vector, step: Vector, lanes: int, count: Vector) -> Vector:
    """Read `count` elements `step` apart."""

    def scattered() -> list[Vector]:
        offsets = [offset + simd.minimum(count - 1, lane) * step for lane in range(lanes)]
        return array.gather(offsets)

    def strided() -> list[Vector]:
        return simd.branch(
            step.equals(0), lambda: [simd.spread(array.load(offset), lanes)], scattered
        )

    array.prefetch(offset + _AHEAD * step)
    return simd.branch(step.equals(1), lambda: [array.load(offset, lanes, count)], strided)[0]
