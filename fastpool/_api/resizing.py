"""The native resizing function."""

import math
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._containers.resizer import Resizer
from .._spec import filters
from .._spec.arguments import Array, as_dtype, as_flag, choose, per_axis
from .._spec.dtypes import is_float
from .._spec.missing import as_nodata
from .._spec.resizing import AxisResize, Resizing, filtered, nearest
from .._spec.types import Axes, Container, Sizes
from .pooling import pooled_axes

Mode = Literal["linear", "cubic", "lanczos", "area", "nearest"]

_FILTERS = {
    "nearest": filters.NEAREST,
    "linear": filters.LINEAR,
    "cubic": filters.cubic(-0.5),
    "lanczos": filters.lanczos(3),
    "area": filters.AREA,
}


def describe(
    ndim: int,
    source: np.dtype,
    size: Any,
    axis: Any,
    mode: Any,
    antialias: Any,
    skipna: Any,
    nodata: Any,
    dtype: Any,
) -> Resizing:
    axes = pooled_axes(ndim, "size", size, axis)
    if not axes:
        raise ValueError(f"size={size!r} and axis={axis!r} name no axis to resize.")
    filter, stretch = choose("mode", mode, _FILTERS), as_flag("antialias", antialias)
    method = nearest("centre", "floor")
    if filter != filters.NEAREST:
        method = filtered(filter, stretch=stretch, edge="drop")
    sizes = per_axis("size", size, len(axes))
    rules = {axis: AxisResize(outputs, method) for axis, outputs in zip(axes, sizes, strict=True)}
    result = source if dtype is None else _result_dtype(source, dtype)
    skipna = as_flag("skipna", skipna)
    if nodata is not None:
        as_nodata(nodata, result)
        held = as_nodata(nodata, source)
        nodata = float(nodata) if is_float(source) else held  # a wider result has more digits
        if math.isnan(nodata):
            skipna, nodata = True, None
    skipna = skipna and (is_float(source) or source.kind == "c")
    return Resizing(lambda _shape, _order: rules, result, "nearly", skipna=skipna, nodata=nodata)


def _result_dtype(source: np.dtype, dtype: Any) -> np.dtype:
    if source.kind != "c":
        return as_dtype("dtype", dtype)
    if dtype not in (np.dtype("c8"), np.dtype("c16")):
        raise TypeError(f"dtype must be complex64 or complex128 for a complex x, not {dtype!r}.")
    return np.dtype(dtype)


RESIZE = Resizer("resize", describe, axis_at=(1,))


class _Keywords(TypedDict, total=False):
    axis: Axes | None
    mode: Mode
    antialias: bool
    skipna: bool
    nodata: float | None
    dtype: DTypeLike | None
    out: Array | None


@overload
def resize(x: Container, size: Sizes, **keywords: Unpack[_Keywords]) -> Container: ...
@overload
def resize(x: ArrayLike, size: Sizes, **keywords: Unpack[_Keywords]) -> Array: ...
def resize(
    x: ArrayLike,
    size: Sizes,
    *,
    axis: Axes | None = None,
    mode: Mode = "linear",
    antialias: bool = True,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """Resize some axes, so that the result covers the same extent as `x` with other cells.

    Parameters
    ----------
    x : array_like
        Real or complex values, in any memory order. A masked array gives a masked result, a dask
        array a lazy one, and an xarray object another, whose dimensions `axis` or a dict as `size`
        may name.
    size : int or tuple of int
        New length of each resized axis. An integer applies to each of `axis`, or without that to
        every axis of a 1-D or 2-D array.
    axis : int or tuple of int, optional
        Axes to resize. Defaults to the last ``len(size)``, so an (H, W, 3) image needs (0, 1).
    mode : {"linear", "cubic", "lanczos", "area", "nearest"}, optional
        The first three are Pillow's filters. "area" weighs each cell by how much of it an output
        covers. "nearest" copies the cell under the output's centre.
    antialias : bool, optional
        When shrinking, widen the filter so that every cell counts. It makes no difference to "area"
        and "nearest".
    skipna : bool, optional
        Leave NaN out. Otherwise it spreads to every output whose filter covers it.
    nodata : number, optional
        Leave out the cells that equal this. An output with no cell left has this value.
    dtype : dtype, optional
        Of the result. Defaults to that of `x`. Integers are rounded and clipped once, at the end.
    out : ndarray, optional
        Where to put the result. It must have its shape and dtype, and may overlap `x`.

    Returns
    -------
    ndarray
        In the memory order of `x`.

    Examples
    --------
    >>> resize([0.0, 4.0], 4)
    array([0., 1., 3., 4.])
    >>> resize([[1, 3, 5, 7], [1, 3, -1, -1]], (1, 2), mode="area", nodata=-1)
    array([[2, 6]])
    """
    return RESIZE.run(x, (size, axis, mode, antialias, skipna, nodata, dtype), out)
