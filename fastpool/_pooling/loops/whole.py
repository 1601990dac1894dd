"""What the loops for modes and quantiles share. They see windows whole, and have no reducer."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Operand, Pointer, Vector, where
from ..._spec.dtypes import BOOL, FLOAT32, FLOAT64, is_float
from ..._spec.pooling import Pooling
from ..job import Job, Traits
from ..reducers.base import Cells
from ..reducers.holes import Holes, cell_of
from ..view import View
from .base import Loop


@dataclass(frozen=True)
class Statistic:
    """What such a kernel is specialised on, apart from the shape of its windows."""

    is_mode: bool  # or else a quantile
    is_median: bool  # which takes less arithmetic than any other
    holes: Holes
    fills: bool  # a constant completes partial windows

    @classmethod
    def of(cls, pooling: Pooling, source: np.dtype, masked: bool) -> Statistic:
        holes = Holes.of(pooling, source, masked)
        is_mode = pooling.operation == "mode"
        return cls(
            is_mode, not is_mode and pooling.quantile == 0.5, holes, pooling.fill is not None
        )


class WindowLoop(Loop):
    """A loop whose kernel takes a `Statistic` in the place of a reducer."""

    def __init__(self, pooling: Pooling, view: View, source: np.dtype) -> None:
        super().__init__(pooling, view)
        self.source = source


class WholeWindows:
    """A job with its statistic: how cells are read, and results written."""

    def __init__(self, arguments: Arguments, traits: Traits, statistic: Statistic) -> None:
        self.job = job = Job(arguments, traits, needs_indices=statistic.is_mode)
        self.statistic, self.constants = statistic, job.header.constants
        self.dtype = statistic.holes.source
        self.nan_wins = self.dtype.kind == "f" and not statistic.holes.nan
        self.values = job.buffers.source.pointer(traits.source)
        self.mask: Pointer | None = job.buffers.source_mask.pointer(BOOL) if traits.masked else None

    def read(self, offset: Operand, lanes: int = simd.SCALAR) -> Cells:
        masked = self.mask.load(offset, lanes).astype(BOOL) if self.mask else None
        return Cells(self.values.load(offset, lanes), masked)

    def absent(self, cells: Cells) -> Vector:
        return self.statistic.holes.among(cells, self.constants)

    def fill(self, lanes: int = simd.SCALAR) -> Vector:
        return cell_of(self.constants.fill, self.dtype, lanes)

    def rank(self, count: Vector) -> tuple[Vector, Vector]:
        """Give the quantile's rank among so many cells, and how far it lies toward the next."""
        if self.statistic.is_median:
            steps = simd.maximum(count, 1) - 1
            return steps >> 1, (steps & 1).astype(FLOAT32) * 0.5
        place = simd.maximum(count.astype(FLOAT64) - 1, 0) * self.constants.quantile
        rank = simd.math("floor", place)
        return rank.astype(count.dtype), place - rank

    def encode(self, value: Vector) -> Vector:
        return simd.encode(value, self.job.traits.values)

    def between(self, lower: Vector, upper: Vector, fraction: Vector) -> Vector:
        """Interpolate as NumPy does, and encode. A cell that is hit exactly loses no digit."""
        traits, is_median = self.job.traits, self.statistic.is_median
        fits_single = traits.source.itemsize <= 2 or self.dtype == FLOAT32 == traits.values
        real = FLOAT32 if is_median and fits_single and traits.values.itemsize <= 4 else FLOAT64
        low, high = lower.astype(real), upper.astype(real)
        fraction, value = simd.full(fraction, real, low.lanes), low * 0.5 + high * 0.5
        if not is_median:
            gap = high - low
            value = where(fraction < 0.5, low + gap * fraction, high - gap * (1 - fraction))
            value = where(gap < math.inf, value, low * (1 - fraction) + high * fraction)
        exact = fraction.equals(0) | lower.equals(upper)
        return where(exact, self.encode(lower), self.encode(value))

    def write(self, target: Vector, encoded: Vector, count: Vector | None = None) -> None:
        """Store the first `count` results of windows that lack nothing."""
        self._store(target, encoded, simd.full(False, BOOL, encoded.lanes), count)

    def write_checked(
        self,
        target: Vector,
        encoded: Vector,
        cells: Vector,
        has_nan: Vector,
        count: Vector | None = None,
    ) -> None:
        """Store results, but for those of windows with a NaN or with too few `cells`."""
        holes, lanes = self.statistic.holes, encoded.lanes
        zero = simd.full(0, encoded.dtype, lanes)
        is_real = is_float(self.job.traits.values)
        nothing = nan = self.encode(simd.full(math.nan, "f4", lanes)) if is_real else zero
        if holes.masked or holes.nodata:
            nothing = zero if holes.masked else self.encode(holes.marker(self.constants, lanes))
        least, most = self.constants.min_count, min(2 ** (8 * cells.dtype.itemsize), 2**63) - 1
        empty = (cells < simd.minimum(least, most)) | simd.spread(least > most, lanes)
        self._store(target, where(empty, nothing, where(has_nan, nan, encoded)), empty, count)

    def _store(self, target: Vector, encoded: Vector, empty: Vector, count: Vector | None) -> None:
        buffers = self.job.buffers
        buffers.values.pointer(self.job.traits.values).store_raw(target, encoded, count)
        if self.mask:
            buffers.mask.pointer(BOOL).store(target, empty, count)
