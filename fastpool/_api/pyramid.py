"""Pyramids of images and volumes."""

import math
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _dispatch as dispatch
from .._containers.pooler import Pooler
from .._containers.runner import as_unread
from .._pooling.pyramids import MeanLevels, blocks_of, slab_by_slab
from .._spec.arguments import (
    LARGEST_ATTRIBUTE,
    Array,
    Integer,
    as_array,
    as_flag,
    as_integer,
    choose,
    errors_of,
    is_labelled,
    is_lazy,
    per_axis,
)
from .._spec.dtypes import check_number
from .._spec.operations import OperationName
from .._spec.pooling import Names, Pooling
from .._spec.types import Axes, Container, Sizes
from .pooling import pooled_axes, with_holes

Reduce = Literal["mean", "max", "min", "mode"]

_REDUCTIONS: dict[str, OperationName] = {"mean": "mean", "max": "max", "min": "min", "mode": "mode"}
_MOST_LEVELS = 64  # by which any axis has shrunk to one cell


class _Options(TypedDict, total=False):
    axis: Axes | None
    factor: Sizes
    reduce: Reduce
    skipna: bool
    nodata: float | None


def _factors(ndim: int, factor: Any, axis: Any) -> dict[int, int]:
    axes = pooled_axes(ndim, "factor", factor, axis)
    return dict(zip(axes, per_axis("factor", factor, len(axes)), strict=True))


def _describe(
    ndim: int, source: np.dtype, place: Any, steps: int, reduce: Any, skipna: Any, nodata: Any
) -> Pooling:
    """Describe the pooling that goes down so many levels in one step."""
    operation = choose("reduce", reduce, _REDUCTIONS)
    if source.kind == "c" and operation != "mean":
        raise TypeError(f"x has dtype {source.name}, whose values have no {operation}.")
    if source.kind == "b" and operation == "mean":
        raise TypeError("x has dtype bool, which cannot hold a mean. Use reduce='max' or 'mode'.")
    factors = _factors(ndim, *place)
    sizes = {axis: min(factor**steps, LARGEST_ATTRIBUTE) for axis, factor in factors.items()}
    if math.prod(sizes.values()) >= 2**63:
        raise ValueError(f"level {steps} would have windows of 2**63 cells or more.")
    dtype = source if operation == "mean" else None
    pooling = Pooling(operation, blocks_of(sizes), dtype, names=Names(size="factor"))
    return with_holes(replace(pooling, allow_empty=True), source, skipna, nodata)


_LEVEL = Pooler("pyramid", _describe, axis_at=(0, 1), takes_complex=True)


@overload
def pyramid(x: Container, levels: Integer, **options: Unpack[_Options]) -> list[Container]: ...
@overload
def pyramid(x: ArrayLike, levels: Integer, **options: Unpack[_Options]) -> list[Array]: ...
def pyramid(
    x: ArrayLike,
    levels: Integer,
    *,
    axis: Axes | None = None,
    factor: Sizes = 2,
    reduce: Reduce = "mean",
    skipna: bool = False,
    nodata: float | None = None,
) -> list[Any]:
    """Shrink an array again and again.

    Parameters
    ----------
    x : array_like
        Values to shrink. A masked, dask or xarray input gives levels of its own kind.
    levels : int
        How many arrays to give. `x` itself is not among them.
    axis : int or tuple of int, optional
        Axes to shrink. Defaults to the last ``len(factor)``, or every axis of a 1-D or 2-D array.
    factor : int or tuple of int, optional
        How many times shorter each level is than the one before. A ragged last window is kept.
    reduce : {"mean", "max", "min", "mode"}, optional
        A mean is that of the original cells, rounded once. A mode is that of the level before.
    skipna : bool, optional
        Leave NaN out.
    nodata : number, optional
        Leave out cells of this value, and give it where no cell is left.

    Returns
    -------
    list of ndarray
        Of the dtype of `x`, from the largest to the smallest.

    Examples
    --------
    >>> pyramid(np.uint8([0, 1, 1, 2, 9]), 2)
    [array([0, 2, 9], dtype=uint8), array([1, 9], dtype=uint8)]
    """
    place, options, source = (factor, axis), (reduce, skipna, nodata), x
    with errors_of("pyramid"):
        count = as_integer("levels", levels, 1, _MOST_LEVELS)
        is_mean = choose("reduce", reduce, _REDUCTIONS) == "mean"
        keeps_all = not as_flag("skipna", skipna) and nodata is None
        if type(x) is not np.ndarray and not is_labelled(x):
            unread = as_unread("x", x)
            _LEVEL.check(unread, (place, 1, *options), None)
            source = unread if is_lazy(unread) else as_array("x", unread, allow_masked=True)
    if not is_mean:
        return [source := _LEVEL.run(source, (place, 1, *options)) for _ in range(count)]
    if type(source) is np.ndarray and keeps_all:
        return dispatch.run(_MEANS, (source,), (place, count))
    return _means_from_original(source, place, count, options)


def _means_from_original(x: Any, place: Any, count: int, options: Any) -> list[Any]:
    def build(cells: Any) -> list[Any]:
        return [_LEVEL.run(cells, (place, steps, *options)) for steps in range(1, count + 1)]

    if not isinstance(x, np.ndarray) or not x.size:
        return build(x)
    with errors_of("pyramid"):
        factors = _factors(x.ndim, *place)
    return slab_by_slab(build, x, factors, count)


def _plan_means(kinds: Any, place: Any, count: int) -> MeanLevels:
    ((ndim, stored),), options = kinds, ("mean", False, None)
    _describe(ndim, check_number("x", stored), place, 1, *options)
    factors = _factors(ndim, *place)
    place = tuple(factors.values()), tuple(factors)  # the caller's may be lists, and change
    return MeanLevels(factors, count, lambda x: _means_from_original(x, place, count, options))


_MEANS = dispatch.Function("pyramid", _plan_means)
