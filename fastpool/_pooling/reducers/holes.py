"""Which cells a pooling leaves out."""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass

import numpy as np

from ... import _simd as simd
from ..._simd import Vector
from ..._spec.dtypes import BOOL, FLOAT64, is_float
from ..._spec.pooling import Pooling
from .base import Cells, Constants


def cell_of(bits: Vector, source: np.dtype, lanes: int) -> Vector:
    """Read a constant that stands for a cell. `source` is the cells' register dtype."""
    return simd.full(bits.view(FLOAT64) if source.kind == "f" else bits, source, lanes)


@dataclass(frozen=True)
class Holes:
    source: np.dtype  # the cells' register dtype
    masked: bool
    nan: bool
    nodata: bool

    @classmethod
    def of(cls, pooling: Pooling, source: np.dtype, masked: bool) -> Holes:
        nan = pooling.skipna and is_float(source)
        return cls(simd.register_dtype(source), masked, nan, pooling.nodata is not None)

    @property
    def possible(self) -> bool:
        return self.masked or self.nan or self.nodata

    def marker(self, constants: Constants, lanes: int) -> Vector:
        return cell_of(constants.nodata, self.source, lanes)

    def among(self, cells: Cells, constants: Constants) -> Vector:
        """Tell which lanes hold a cell that is left out."""
        value, signs = cells.value, [] if cells.masked is None else [cells.masked]
        if self.nan:
            signs.append(value.isnan())
        if self.nodata:
            signs.append(value.equals(self.marker(constants, value.lanes)))
        return functools.reduce(operator.or_, signs or [simd.full(False, BOOL, value.lanes)])
