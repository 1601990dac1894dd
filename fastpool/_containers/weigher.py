"""A weighted mean, as the ratio of two plain ones: of the weighted cells, and of their weights."""

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from .._spec.arguments import (
    Array,
    Shape,
    as_array,
    check_out,
    errors_of,
    is_labelled,
    is_lazy,
    is_masked,
    keep_fill_value,
)
from .._spec.dtypes import BOOL, FLOAT64, check_dtype
from .._spec.pooling import Pooling
from .._spec.windows import Sliding
from .masked import present_cells
from .pooler import Pooler, run_pooling
from .protocol import Attributes
from .runner import as_unread


class Weigher(Pooler):
    """Does what the mean `plain` does, with `weights`. It is made for one call."""

    def __init__(self, plain: Pooler, weights: Any) -> None:
        super().__init__(plain.name, plain.describe, axis_at=plain.axis_at, takes_complex=True)
        self.weights = weights

    def for_variable(self, x: Any, dims: tuple[Hashable, ...]) -> "Weigher":
        from .labelled import lined_up

        return Weigher(self, lined_up("weights", self.weights, x, dims))

    def run(self, x: Any, attributes: Attributes, out: Any = None) -> Any:
        if is_labelled(x):
            return super().run(x, attributes, out)
        with errors_of(self.name):
            x = as_unread("x", x)
            pooling, shape, dtype = self._outcome(x.shape, x.dtype, attributes)
            if any(
                getattr(rule, "counting", "real") != "real" for rule in pooling.windows.values()
            ):
                raise ValueError("count_padding=True cannot go with weights: padding has none.")
            weights = _as_weights(self.weights, x.shape, is_lazy(x))
            if is_lazy(x):
                from .lazy import check_lazy

                return _weighted_mean(pooling, check_lazy("x", x, out), weights, dtype)
            if out is not None:
                check_out(out, shape, dtype, is_masked(x))
            mean = _weighted_mean(pooling, as_array("x", x, allow_masked=True), weights, dtype)
        if out is None:
            return mean
        out[...] = mean
        return out


def _as_weights(weights: Any, shape: Shape, may_be_lazy: bool) -> Any:
    """Give float64 weights with as many axes as `shape`."""
    lazy = may_be_lazy and is_lazy(weights)
    weights = as_unread("weights", weights) if lazy else as_array("weights", weights)
    check_dtype("weights", weights.dtype)
    lengths = zip(reversed(weights.shape), reversed(shape), strict=False)
    if weights.ndim > len(shape) or any(own not in (1, length) for own, length in lengths):
        raise ValueError(
            f"weights has shape {weights.shape}, which does not broadcast to that of x, {shape}."
        )
    weights = weights[(*[None] * (len(shape) - weights.ndim), ...)]
    if lazy:
        return weights.map_blocks(_checked, meta=np.empty((0,) * weights.ndim))
    weights = _checked(weights)
    # Only their ratios matter, so keep them under 1, where no product overflows.
    return np.ldexp(weights, -math.frexp(weights.max(initial=0))[1])


def _checked(weights: Array) -> Array:
    weights = as_array("weights", weights).astype(FLOAT64, copy=False)
    for extreme in weights.min(initial=0), weights.max(initial=0):
        if not 0 <= extreme < math.inf:
            raise ValueError(f"weights must be finite and not negative, but one is {extreme}.")
    return weights


def _weighted_mean(pooling: Pooling, x: Any, weights: Any, dtype: np.dtype) -> Any:
    mean = replace(pooling, dtype=None, skipna=False, nodata=None, min_count=1)
    wide = np.dtype("c16") if dtype.kind == "c" else FLOAT64
    if is_lazy(x) or is_masked(x) or pooling.skipna or pooling.nodata is not None:
        present = _each_cell(functools.partial(present_cells, pooling), BOOL, x)
        terms = _each_cell(functools.partial(_product, wide), wide, x, weights, present)
        totals = [run_pooling(mean, each) for each in (terms, present * weights)]
    else:
        # Along the axes where the weights are all alike, x can shrink before it is weighed.
        pooled = {axis for axis, rule in pooling.windows.items() if rule != Sliding(1)}
        alike = {axis for axis in pooled if weights.shape[axis] == 1}
        present = np.ones([n if axis in pooled else 1 for axis, n in enumerate(x.shape)], BOOL)
        shrunk = run_pooling(replace(_along(mean, alike), dtype=wide), x) if alike else x
        terms, rest = _product(wide, shrunk, weights), _along(mean, pooled - alike)
        totals = [run_pooling(rest, each) for each in (terms, weights)]
    if pooling.min_count > 1:
        counts = run_pooling(replace(mean, operation="sum"), present)
        totals[1] = totals[1] * (counts >= pooling.min_count)
    like = x._meta if is_lazy(x) else x
    return _each_cell(functools.partial(_ratio, pooling.nodata, dtype, like), dtype, *totals)


def _along(pooling: Pooling, axes: set[int]) -> Pooling:
    windows = {axis: rule for axis, rule in pooling.windows.items() if axis in axes}
    borders = {axis: border for axis, border in (pooling.borders or {}).items() if axis in axes}
    return replace(pooling, windows=windows, borders=borders or None)


def _each_cell(function: Callable[..., Array], dtype: np.dtype, *arrays: Any) -> Any:
    """Apply an element-wise function to arrays that broadcast, lazily if the first is lazy."""
    if not is_lazy(arrays[0]):
        return function(*arrays)
    import dask.array as da

    axes = tuple(range(arrays[0].ndim))
    operands = [item for each in arrays for item in (da.asarray(each), axes)]
    return da.blockwise(function, axes, *operands, dtype=dtype)


def _product(wide: np.dtype, x: Array, weights: Array, present: Array | None = None) -> Array:
    with np.errstate(all="ignore"):
        terms = np.asarray(np.multiply(np.asarray(x), weights, dtype=wide))
    if present is not None:
        np.copyto(terms, 0, where=~present)
    return terms


def _ratio(nodata: float | None, dtype: np.dtype, like: Array, total: Array, weight: Array) -> Any:
    with np.errstate(all="ignore"):
        ratio = np.asarray(total / weight)
    empty = np.broadcast_to(~(weight > 0), ratio.shape)
    ratio[empty] = math.nan
    values = run_pooling(Pooling("sum", {}, dtype), ratio)  # which rounds as every mean does
    if is_masked(like):
        values[empty] = 0
        return keep_fill_value(np.ma.MaskedArray(values, empty.copy()), like)
    if nodata is not None:
        values[empty] = nodata
    return values
