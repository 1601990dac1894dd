"""Samples complex numbers, whose parts are two channels along a new last axis."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime.call import Call
from .._runtime.layout import Layout, dense_layout
from .._spec.arguments import Array
from .._spec.dtypes import BOOL, part_dtype
from .._spec.missing import as_nodata, find_holes
from .._spec.sampling import Sampling
from .plan import Kinds, MaskedSamplingPlan, SamplingPlan


def _parts(x: Array) -> Array:
    return x[..., None].view(part_dtype(x.dtype))


class ComplexSamplingPlan:
    """Takes the arrays ``(x, *coordinates[, mask])``. A cell is missing as a whole."""

    def __init__(self, sampling: Sampling, kinds: Kinds, masked: bool) -> None:
        (ndim, stored), *coordinates = kinds
        self.sampling, self.masked = sampling, masked
        self.dtype = sampling.dtype or stored.newbyteorder("=")
        self.nodata = None if sampling.nodata is None else as_nodata(sampling.nodata, stored)
        self.skipna = sampling.skipna or self.nodata != self.nodata
        self.has_holes = masked or self.skipna or self.nodata is not None
        fill = np.array(0 if sampling.fill is None else sampling.fill, complex)
        outside = find_holes(fill.astype(stored), None, self.skipna, self.nodata)
        real = replace(
            sampling,
            source=sampling.source.with_parts(),
            fill=_parts(fill).astype(object),
            fill_holes=np.stack([outside] * 2, -1),
            dtype=part_dtype(self.dtype),
            skipna=False,
            nodata=None,
        )
        plan = MaskedSamplingPlan if self.has_holes else SamplingPlan
        self.parts = plan(real, [(ndim + 1, part_dtype(stored)), *coordinates])

    def bind(self, *layouts: Layout) -> Call:
        (shape, strides, stored), *coordinates = layouts[: len(layouts) - self.masked]
        result_shape = self.sampling.result_shape(shape, *(each[0] for each in coordinates))
        part = part_dtype(stored)
        if any(0 < abs(stride) < part.itemsize for stride in strides):  # cells overlap
            call = self.bind(dense_layout(shape, stored, range(len(shape))), *layouts[1:])
            return call._replace(run=lambda x, *rest, out=None: call.run(x.copy(), *rest, out=out))
        masks = [dense_layout((*shape, 2), BOOL, range(len(shape) + 1))] * self.has_holes
        call = self.parts.bind(((*shape, 2), (*strides, part.itemsize), part), *coordinates, *masks)

        def run(x: Array, *others: Array, out: Array | None = None) -> Any:
            arrays, target = [_parts(x), *others], None if out is None else _parts(out)
            if self.has_holes:
                holes = find_holes(
                    x, arrays.pop() if self.masked else None, self.skipna, self.nodata
                )
                pairs = np.ascontiguousarray(np.stack([holes] * 2, -1))
                values, missing = call.run(*arrays, pairs, out=target)
            else:
                values = call.run(*arrays, out=target)
            values = values.view(self.dtype)[..., 0] if out is None else out
            if self.has_holes:
                values[missing[..., 0]] = math.nan if self.nodata is None else self.nodata
            return (values, missing[..., 0].copy()) if self.masked else values

        return Call(run, result_shape, self.dtype, call.order[:-1])
