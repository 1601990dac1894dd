"""Readers: for each source of coordinates, the code that gives a vector of them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _simd as simd
from .._simd import Pointer, Vector, where
from .._spec.dtypes import FLOAT32, FLOAT64, INT32
from .locate import Axis, Coordinates, Locator, Position, fold
from .shuffles import halves, lane_order, transposed
from .strided import load_scattered, load_strided

TILE_HEIGHT, TILE_WIDTH = 32, 256  # points, whose cells stay in the caches at any angle
_AHEAD = 256  # points by which to prefetch

# Adding this to a float64 leaves its fraction in the lower 32 bits, and its whole part above them.
_SPLITTER = 1.5 * 2.0**20
LONGEST_SPLIT = 2**18  # the longest axis on which that is right
_FRACTION_BITS = 23  # kept of a position that a matrix gives, if the weights are float32


class Row(NamedTuple):
    """A row of points. Lists are in the caller's order of arrays and of coordinates."""

    addresses: list[Vector]  # in each array of coordinates, of the first point
    steps: list[Vector]  # in bytes, from one point to the next
    component_step: Vector  # in bytes, between one point's coordinates in a grid
    point: list[Vector]  # the first one's index, along each sampled axis of the result
    counted: Vector  # the entry of `point` that grows along the row
    length: Vector
    number: Vector  # among all the rows
    rows: Vector


# Takes a point's number and how many are left. It is called for each vector of a row, in order.
Read = Callable[[Vector, Vector], Coordinates]


@dataclass(frozen=True)
class Reader(ABC):
    numbers: tuple[int, ...]  # for each of the locator's axes, that of the caller's coordinate
    dtypes: tuple[np.dtype, ...]  # of the arrays of coordinates

    @abstractmethod
    def open(self, locator: Locator, axes: Sequence[Axis], row: Row) -> Read:
        """Do what a whole row needs done once."""


@dataclass(frozen=True)
class GridReader(Reader):
    def open(self, locator: Locator, axes: Sequence[Axis], row: Row) -> Read:
        (dtype,), (step,), rank, lanes = self.dtypes, row.steps, locator.rank, locator.lanes
        dense = step.equals(rank * dtype.itemsize) & row.component_step.equals(dtype.itemsize)

        def read(at: Vector, count: Vector) -> Coordinates:
            address = row.addresses[0] + at * step

            def together() -> list[Vector]:
                grid = Pointer(address, dtype)
                grid.prefetch(_AHEAD * rank, lanes * rank)
                return simd.deinterleave(grid.load(0, rank * lanes), rank)

            def apart() -> list[Vector]:
                starts = [address + number * row.component_step for number in range(rank)]
                return [load_scattered(start, dtype, step, lanes, count) for start in starts]

            backward = simd.branch(dense & (count >= lanes), together, apart)
            values = [backward[-1 - number].astype(locator.position) for number in self.numbers]
            return Coordinates(lambda: values)

        return read


@dataclass(frozen=True)
class PointsReader(Reader):
    crosswise: tuple[bool, ...]  # for each array, whether a tile's columns run on in its memory

    def open(self, locator: Locator, axes: Sequence[Axis], row: Row) -> Read:
        lines = [
            _turned(address, step, dtype, row, locator.lanes) if crosswise else (address, step)
            for address, step, dtype, crosswise in zip(
                row.addresses, row.steps, self.dtypes, self.crosswise, strict=True
            )
        ]

        def read(at: Vector, count: Vector) -> Coordinates:
            values = []
            for number in self.numbers:
                dtype, (start, step) = self.dtypes[number], lines[number]
                if not self.crosswise[number]:
                    Pointer(start + at * step, dtype).prefetch(_AHEAD)
                given = load_strided(start + at * step, dtype, step, locator.lanes, count)
                values.append(given.astype(locator.position))
            return Coordinates(lambda: values)

        return read


def _turned(
    address: Vector, step: Vector, dtype: np.dtype, row: Row, lanes: int
) -> tuple[Vector, Vector]:
    """Give the address and step of a row of an array whose columns run on, if possible in a copy.

    The first of each few rows transposes them all, which reads whole vectors.
    """
    copy, within = (
        Pointer(simd.stack(lanes * TILE_WIDTH * dtype.itemsize), dtype),
        row.number % lanes,
    )
    whole = (row.number - within + lanes <= row.rows) & (row.length >= lanes)
    with simd.when(whole & within.equals(0)):
        for at in simd.loop(0, row.length, lanes):
            first = simd.minimum(at, row.length - lanes)
            columns = [Pointer(address + (first + lane) * step, dtype) for lane in range(lanes)]
            for number, line in enumerate(
                transposed([each.load_raw(0, lanes) for each in columns])
            ):
                copy.store_raw(number * TILE_WIDTH + first, line)
    return where(whole, copy.at(within * TILE_WIDTH), address), where(whole, dtype.itemsize, step)


@dataclass(frozen=True)
class DisplacementReader(PointsReader):
    def open(self, locator: Locator, axes: Sequence[Axis], row: Row) -> Read:
        given = super().open(locator, axes, row)

        def read(at: Vector, count: Vector) -> Coordinates:
            along = simd.arange(locator.lanes, locator.position) + at
            bases = [
                simd.math("fmuladd", along, row.counted.equals(number), row.point[number])
                for number in self.numbers
            ]
            return given(at, count)._replace(bases=bases)

        return read


@dataclass(frozen=True)
class MatrixReader(Reader):
    """Works in float64. A position that misses a whole pixel only by rounding is that pixel."""

    projective: bool
    splits: bool  # the weights are float32, and no axis is longer than `LONGEST_SPLIT`

    def open(self, locator: Locator, axes: Sequence[Axis], row: Row) -> Read:
        numbers = [*self.numbers, *[locator.rank] * self.projective]
        lines, first = [matrix_line(row, number) for number in numbers], first_index(row)

        def positions(at: Vector) -> list[Vector]:
            index = simd.arange(locator.lanes, FLOAT64) + (first + at)
            values = [simd.math("fmuladd", index, slope, start) for start, slope in lines]
            if self.projective:
                factor = 1 / values.pop()
                # On the horizon this adds NaN, which gets the fill under any border.
                values = [simd.math("fmuladd", value, factor, factor - factor) for value in values]
            return [_snap(value, locator, axes) for value in values]

        if not self.splits:
            return lambda at, count: Coordinates(functools.partial(positions, at))

        # This rounds a position as `_snap` does. One that is far outside stays outside.
        splitter = _SPLITTER + 2.0 ** -(_FRACTION_BITS + 1) + 0.5 * (locator.mode == "nearest")
        index = simd.constant(lane_order(locator.lanes), FLOAT64) + first
        early = 0 if self.projective else splitter
        firsts = [simd.math("fmuladd", index, slope, start + early) for start, slope in lines]
        passed = simd.Variable(simd.full(0, FLOAT64, locator.lanes // 2))

        def read(at: Vector, count: Vector) -> Coordinates:
            along = simd.concatenate([passed.get()] * 2)
            passed.set(passed.get() + locator.lanes)
            pairs = zip(lines, firsts, strict=True)
            values = [simd.math("fmuladd", along, slope, start) for (_, slope), start in pairs]
            if self.projective:
                factor = 1 / values.pop()
                values = [simd.math("fmuladd", value, factor, splitter) for value in values]
            return Coordinates(functools.partial(positions, at), (), list(map(_split, values)))

        return read


def matrix_line(row: Row, number: int) -> tuple[Vector, Vector]:
    """Give what one row of a matrix makes of index 0 of a row of points, and its slope."""
    rank = len(row.point)
    entries = Pointer(row.addresses[0], FLOAT64).moved(number * (rank + 1))
    terms = [
        entries.load(column) * where(row.counted.equals(column), 0, index)
        for column, index in enumerate(row.point)
    ]
    return fold([*terms, entries.load(rank)]), entries.load(row.counted)


def first_index(row: Row) -> Vector:
    """Give the index along a row at which its block starts."""
    return fold([where(row.counted.equals(n), index, 0) for n, index in enumerate(row.point)])


def _snap(x: Vector, locator: Locator, axes: Sequence[Axis]) -> Vector:
    if locator.weight == FLOAT32:
        rounder = 1.5 * 2.0 ** (52 - _FRACTION_BITS)
        return x + rounder - rounder
    # The error of a turn's offset grows with the distance to its centre.
    tolerance = fold([axis.length for axis in axes]).astype(FLOAT64) * 2.0**-48
    whole = simd.math("rint", x)
    return where(abs(x - whole) <= tolerance, whole, x)


def _split(x: Vector) -> Position:
    """Take apart a position to which `_SPLITTER` was added."""
    low, high = halves(x)
    fraction = (low.view("u4") >> 32 - _FRACTION_BITS).view(INT32).astype(FLOAT32)
    whole = high - int(np.float64(_SPLITTER).view("i8") >> 32)
    return Position(whole, fraction * 2.0**-_FRACTION_BITS)
