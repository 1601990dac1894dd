"""Pyramids of images and volumes."""

import math
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from .._containers.pooler import Pooler, run_pooling
from .._containers.runner import as_unread
from .._pooling.pyramids import blocks_of, has_exact_totals, mean_levels, slab_by_slab
from .._spec.arguments import (
    LARGEST_ATTRIBUTE,
    Array,
    Integer,
    as_array,
    as_integer,
    choose,
    errors_of,
    is_labelled,
    is_lazy,
    is_masked,
    per_axis,
)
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
        if not is_labelled(x):
            unread = as_unread("x", x)
            _LEVEL.check(unread, (place, 1, *options), None)
            source = unread if is_lazy(unread) else as_array("x", unread, allow_masked=True)
    if not is_mean:
        return [source := _LEVEL.run(source, (place, 1, *options)) for _ in range(count)]

    def from_original(cells: Any) -> list[Any]:
        return [_LEVEL.run(cells, (place, steps, *options)) for steps in range(1, count + 1)]

    if not isinstance(source, np.ndarray) or not source.size:
        return from_original(source)
    factors = _factors(source.ndim, *place)
    has_holes = (
        is_masked(source) or nodata is not None or (skipna and source.dtype.kind not in "iu")
    )
    if not has_holes and has_exact_totals(source, factors, count):
        return mean_levels(run_pooling, source, factors, count)
    return slab_by_slab(from_original, source, factors, count)
