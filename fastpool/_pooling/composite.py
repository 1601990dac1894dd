"""Chooses a pooling's plan, and pools complex numbers as pairs of real ones."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime.call import Call, Plan
from .._runtime.layout import Layout, dense_layout
from .._spec.arguments import Array
from .._spec.dtypes import part_dtype
from .._spec.missing import find_holes
from .._spec.pooling import Pooling
from .borders import BorderedPlan
from .plan import PoolingPlan


def plan_pooling(pooling: Pooling, stored: np.dtype, ndim: int, masked: bool) -> Plan:
    if stored.kind == "c":
        return ComplexPlan(pooling, stored, ndim, masked)
    return (BorderedPlan if pooling.borders else PoolingPlan)(pooling, stored, ndim, masked)


def _pairs(x: Array) -> Array:
    return x[..., None].view(part_dtype(x.dtype))


class ComplexPlan:
    """A sum or mean. A cell is left out as a whole, so its holes become a mask of both parts."""

    def __init__(self, pooling: Pooling, stored: np.dtype, ndim: int, masked: bool) -> None:
        self.pooling, self.masked = pooling, masked
        self.dtype = pooling.result_dtype(stored.newbyteorder("="))
        self.has_holes = masked or pooling.skipna or pooling.nodata is not None
        real = replace(pooling, dtype=part_dtype(self.dtype), skipna=False, nodata=None)
        self.parts = plan_pooling(real, part_dtype(stored), ndim + 1, self.has_holes)
        nothing = math.nan if pooling.operation == "mean" else 0
        self.nothing = nothing if pooling.nodata is None else pooling.nodata

    def bind(self, *layouts: Layout) -> Call:
        shape, strides, stored = layouts[0]
        result_shape, part = self.pooling.result_shape(shape), part_dtype(stored)
        call = self.parts.bind(((*shape, 2), (*strides, part.itemsize), part))
        if call.order[-1] != len(shape):  # only if cells overlap, or there are none
            return self._on_copy(shape, stored)

        def run(x: Array, mask: Array | None = None, out: Array | None = None) -> Any:
            pairs, target = _pairs(x), None if out is None else _pairs(out)
            if not self.has_holes:
                values = call.run(pairs, out=target)
                return values.view(self.dtype)[..., 0] if out is None else out
            holes = find_holes(x, mask, self.pooling.skipna, self.pooling.nodata)
            values, empty = call.run(pairs, np.stack([holes, holes], -1), out=target)
            values = values.view(self.dtype)[..., 0] if out is None else out
            if self.masked:
                return values, empty[..., 0].copy()
            values[empty[..., 0]] = self.nothing
            return values

        return Call(run, result_shape, self.dtype, call.order[:-1])

    def _on_copy(self, shape: tuple[int, ...], stored: np.dtype) -> Call:
        call = self.bind(dense_layout(shape, stored, range(len(shape))))
        return call._replace(run=lambda x, *mask, out=None: call.run(x.copy(), *mask, out=out))
