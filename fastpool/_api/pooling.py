"""The native pooling functions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._containers.pooler import Pooler
from .._containers.weigher import Weigher
from .._spec.arguments import (
    Array,
    Integer,
    Shape,
    as_axes,
    as_dtype,
    as_flag,
    as_integer,
    as_real,
    errors_of,
    is_sequence,
    shares_doc,
)
from .._spec.borders import borders_of
from .._spec.missing import as_nodata
from .._spec.operations import OperationName
from .._spec.pooling import Pooling, adaptive_rules, sliding_rules
from .._spec.shapes import Unknown, pooled_shape
from .._spec.types import (
    Axes,
    Container,
    Geometry,
    Indexed,
    OutputSizes,
    Padding,
    PaddingModes,
    Sizes,
    Uneven,
    Window,
)
from .._spec.windows import Counting, Rule, Sliding

_WINDOW_DOC = """x : array_like
        Values to pool, in any memory order. A masked array gives a masked result that ignores
        masked cells, a dask array a lazy one, and an xarray object another, whose dimensions
        `axis` or a dict as `size` may name.
    size : int or tuple of int
        Window length along each pooled axis. An integer applies to each of `axis`, or without
        that to every axis of a 1-D or 2-D array.
    stride : int or tuple of int, optional
        Step between windows. Defaults to `size`, so windows do not overlap.
    padding : int, sequence of int or (before, after), or {"valid", "same", "same_lower"}
        How far windows may overhang each edge.
    dilation : int or tuple of int, optional
        Step between the cells of a window.
    ceil_mode : bool, optional
        Keep a last, partial window, unless it would start in the padding.
    axis : int or tuple of int, optional
        Axes to pool. Defaults to the last ``len(size)``.
    padding_mode : {None, "border", "reflection", "mirror", "wrap"}, or one for each axis
        With None, padding has no value and is left out. The others give it values that count:
        before ``a b c`` come ``a a``, ``b a``, ``c b`` and ``b c``.
    skipna : bool, optional
        Leave NaN out. Otherwise a window that holds a NaN gives NaN.
    nodata : number, optional
        Leave out cells of this value, and give it where no cell is left.
    out : ndarray, optional
        Where to put the values. It must have their shape and dtype, and may overlap `x`."""


documents_windows = shares_doc("{window}", _WINDOW_DOC)


def pooled_axes(ndim: int, name: str, size: Any, axis: Any) -> Shape:
    """Give the axes that `size`, which the caller calls `name`, applies to."""
    if axis is not None:
        return as_axes("axis", axis, ndim)
    if is_sequence(size):
        if len(size) > ndim:
            raise ValueError(
                f"{name}={size!r} has {len(size)} entries, but x has {ndim} dimensions."
            )
        return tuple(range(ndim - len(size), ndim))
    if ndim not in (1, 2):
        raise ValueError(
            f"{name}={size!r} does not say which of the {ndim} axes of x it is for. "
            f"Give {name} one entry for each of the last axes, as in {name}=({size!r}, {size!r}), "
            "or name them, as in axis=(-2, -1)."
        )
    return tuple(range(ndim))


def windows_of(
    ndim: int, window: tuple[Any, ...], counting: Counting = "real"
) -> dict[int, Sliding]:
    """Resolve the native (size, stride, padding, dilation, ceil_mode, axis)."""
    size, stride, padding, dilation, ceil_mode, axis = window
    axes = pooled_axes(ndim, "size", size, axis)
    return sliding_rules(
        axes,
        size,
        stride,
        padding,
        dilation,
        rounding="ceil" if as_flag("ceil_mode", ceil_mode) else "floor",
        counting=counting,
    )


def sliding(
    operation: OperationName, ndim: int, window: Any, counting: Counting = "real", **options: Any
) -> Pooling:
    """Describe a pooling whose `window` has the attributes of `windows_of`, then padding_mode."""
    windows = windows_of(ndim, window[:-1], counting)
    return Pooling(operation, windows, borders=borders_of(window[-1], windows), **options)


def with_holes(pooling: Pooling, source: np.dtype, skipna: Any, nodata: Any) -> Pooling:
    """Check which cells are to be left out. The result's dtype must hold `nodata` too."""
    skipna = as_flag("skipna", skipna)
    if nodata is not None:
        nodata = as_nodata(nodata, source)
        as_nodata(nodata, pooling.result_dtype(source))
        skipna = skipna or math.isnan(nodata)
    return replace(pooling, skipna=skipna, nodata=nodata)


def as_result_dtype(dtype: Any, source: np.dtype) -> np.dtype | None:
    if dtype is None or source.kind != "c":
        return None if dtype is None else as_dtype("dtype", dtype)
    for known in map(np.dtype, ("c8", "c16")):
        if known == dtype:
            return known
    raise TypeError(f"dtype must be complex64 or complex128, since x is complex, not {dtype!r}.")


def as_min_count(min_count: Any) -> int:
    return max(as_integer("min_count", min_count, 0), 1)


def _with_indices(pooling: Pooling, return_indices: Any) -> Pooling:
    wanted = as_flag("return_indices", return_indices)
    return replace(pooling, indexed=tuple(sorted(pooling.windows))) if wanted else pooling


def _selecting(operation: OperationName) -> Pooler:
    def describe(
        ndim: int, source: np.dtype, window: Any, skipna: Any, nodata: Any, return_indices: Any
    ) -> Pooling:
        pooling = _with_indices(sliding(operation, ndim, window), return_indices)
        return with_holes(pooling, source, skipna, nodata)

    return Pooler(f"{operation}_pool", describe, axis_at=(0, 5))


def _describe_average(
    ndim: int,
    source: np.dtype,
    window: Any,
    skipna: Any,
    nodata: Any,
    count_padding: Any,
    min_count: Any,
    dtype: Any,
) -> Pooling:
    counting: Counting = "padded" if as_flag("count_padding", count_padding) else "real"
    result, least = as_result_dtype(dtype, source), as_min_count(min_count)
    pooling = sliding("mean", ndim, window, counting, dtype=result, min_count=least)
    return with_holes(pooling, source, skipna, nodata)


def _describe_sum(
    ndim: int, source: np.dtype, window: Any, skipna: Any, nodata: Any, dtype: Any
) -> Pooling:
    pooling = sliding("sum", ndim, window, dtype=as_result_dtype(dtype, source))
    return with_holes(pooling, source, skipna, nodata)


def as_exponent(name: str, value: Any) -> float:
    exponent = as_real(name, value)
    if exponent == 0 or math.isnan(exponent):
        raise ValueError(f"{name} must be a non-zero number, not {value!r}.")
    return exponent


def _describe_norm(
    ndim: int, source: np.dtype, window: Any, skipna: Any, nodata: Any, p: Any
) -> Pooling:
    pooling = sliding("norm", ndim, window, exponent=as_exponent("p", p))
    return with_holes(pooling, source, skipna, nodata)


def _uneven(
    operation: OperationName,
    windows: Mapping[int, Rule],
    source: np.dtype,
    skipna: Any,
    nodata: Any,
    dtype: Any,
    return_indices: Any,
) -> Pooling:
    pooling = Pooling(operation, windows, as_result_dtype(dtype, source))
    return with_holes(_with_indices(pooling, return_indices), source, skipna, nodata)


def _adaptive(name: str, operation: OperationName) -> Pooler:
    def describe(
        ndim: int, source: np.dtype, output_size: Any, axis: Any, *options: Any
    ) -> Pooling:
        axes = pooled_axes(ndim, "output_size", output_size, axis)
        return _uneven(operation, adaptive_rules(axes, output_size), source, *options)

    return Pooler(name, describe, axis_at=(1,), takes_complex=operation == "mean")


def _global(name: str, operation: OperationName) -> Pooler:
    def describe(ndim: int, source: np.dtype, axis: Any, *options: Any) -> Pooling:
        if axis is None and ndim < 3:
            raise ValueError(
                f"x has {ndim} dimensions, but without axis it must be (N, C, *spatial). "
                "Name the axes to pool, as in axis=(-2, -1)."
            )
        axes = tuple(range(2, ndim)) if axis is None else as_axes("axis", axis, ndim)
        return _uneven(operation, adaptive_rules(axes, 1), source, *options)

    return Pooler(name, describe, axis_at=(0,), takes_complex=operation == "mean")


MAX, MIN, MODE = _selecting("max"), _selecting("min"), _selecting("mode")
AVERAGE = Pooler("avg_pool", _describe_average, axis_at=(0, 5), takes_complex=True)
SUM = Pooler("sum_pool", _describe_sum, axis_at=(0, 5), takes_complex=True)
NORM = Pooler("lp_pool", _describe_norm, axis_at=(0, 5))
ADAPTIVE_AVERAGE = _adaptive("adaptive_avg_pool", "mean")
ADAPTIVE_MAX = _adaptive("adaptive_max_pool", "max")
GLOBAL_AVERAGE = _global("global_avg_pool", "mean")
GLOBAL_MAX = _global("global_max_pool", "max")


@overload
def max_pool(
    x: Container, size: Sizes, *, return_indices: Literal[False] = ..., **window: Unpack[Window]
) -> Container: ...
@overload
def max_pool(
    x: Container, size: Sizes, *, return_indices: Literal[True], **window: Unpack[Window]
) -> tuple[Container, Any]: ...
@overload
def max_pool(
    x: Container, size: Sizes, *, return_indices: bool, **window: Unpack[Window]
) -> Container | tuple[Container, Any]: ...
@overload
def max_pool(
    x: ArrayLike, size: Sizes, *, return_indices: Literal[False] = ..., **window: Unpack[Window]
) -> Array: ...
@overload
def max_pool(
    x: ArrayLike, size: Sizes, *, return_indices: Literal[True], **window: Unpack[Window]
) -> Indexed: ...
@overload
def max_pool(
    x: ArrayLike, size: Sizes, *, return_indices: bool, **window: Unpack[Window]
) -> Array | Indexed: ...
@documents_windows
def max_pool(
    x: ArrayLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    axis: Axes | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    out: Array | None = None,
    return_indices: bool = False,
) -> Any:
    """Take the largest value in each sliding window.

    Parameters
    ----------
    {window}
    return_indices : bool, optional
        Also give each winner's row-major offset within the pooled axes.

    Returns
    -------
    values : ndarray
        Same dtype as `x`. A window of padding alone gives the lowest value of that dtype.
    indices : ndarray of int64
        Only with `return_indices`: the first of equal values, or the last NaN. -1 if no cell.

    Examples
    --------
    >>> max_pool([[1, 5, 2, 0], [3, 4, 8, 6]], (2, 2))
    array([[5, 8]])
    >>> max_pool([1, 5, 2, 0], 3, stride=1, padding="same", return_indices=True)
    (array([5, 5, 5, 2]), array([1, 1, 1, 2]))
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return MAX.run(x, (window, skipna, nodata, return_indices), out)


@overload
def min_pool(
    x: Container, size: Sizes, *, return_indices: Literal[False] = ..., **window: Unpack[Window]
) -> Container: ...
@overload
def min_pool(
    x: Container, size: Sizes, *, return_indices: Literal[True], **window: Unpack[Window]
) -> tuple[Container, Any]: ...
@overload
def min_pool(
    x: Container, size: Sizes, *, return_indices: bool, **window: Unpack[Window]
) -> Container | tuple[Container, Any]: ...
@overload
def min_pool(
    x: ArrayLike, size: Sizes, *, return_indices: Literal[False] = ..., **window: Unpack[Window]
) -> Array: ...
@overload
def min_pool(
    x: ArrayLike, size: Sizes, *, return_indices: Literal[True], **window: Unpack[Window]
) -> Indexed: ...
@overload
def min_pool(
    x: ArrayLike, size: Sizes, *, return_indices: bool, **window: Unpack[Window]
) -> Array | Indexed: ...
@documents_windows
def min_pool(
    x: ArrayLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    axis: Axes | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    out: Array | None = None,
    return_indices: bool = False,
) -> Any:
    """Take the smallest value in each sliding window.

    Parameters
    ----------
    {window}
    return_indices : bool, optional
        Also give each winner's row-major offset within the pooled axes.

    Returns
    -------
    values : ndarray
        Same dtype as `x`. A window of padding alone gives the highest value of that dtype.
    indices : ndarray of int64
        Only with `return_indices`: the first of equal values, or the last NaN. -1 if no cell.

    Examples
    --------
    >>> min_pool([3.0, np.nan, 4.0, 1.0], 2, skipna=True)
    array([3., 1.])
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return MIN.run(x, (window, skipna, nodata, return_indices), out)


@overload
def avg_pool(
    x: Container,
    size: Sizes,
    *,
    count_padding: bool = ...,
    min_count: Integer = ...,
    dtype: DTypeLike | None = ...,
    weights: ArrayLike | None = ...,
    **window: Unpack[Window],
) -> Container: ...
@overload
def avg_pool(
    x: ArrayLike,
    size: Sizes,
    *,
    count_padding: bool = ...,
    min_count: Integer = ...,
    dtype: DTypeLike | None = ...,
    weights: ArrayLike | None = ...,
    **window: Unpack[Window],
) -> Array: ...
@documents_windows
def avg_pool(
    x: ArrayLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    axis: Axes | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    out: Array | None = None,
    count_padding: bool = False,
    min_count: Integer = 1,
    dtype: DTypeLike | None = None,
    weights: ArrayLike | None = None,
) -> Any:
    """Average each sliding window.

    Parameters
    ----------
    {window}
    count_padding : bool, optional
        Count padding as zeros. The overhang that `ceil_mode` adds never counts.
    min_count : int, optional
        A window that counts fewer cells gives NaN, or is masked if `x` is a masked array.
    dtype : dtype, optional
        Of the result. An integer dtype rounds to nearest, ties to even, saturates, and holds
        NaN as 0.
    weights : array_like, optional
        Of each cell, broadcast against `x`. None may be negative. A window whose weights are all
        zero has no mean.

    Returns
    -------
    ndarray
        By default of the dtype of `x` if that is a float or complex, and otherwise float64.

    Examples
    --------
    >>> avg_pool([1, 2, 3], 2, ceil_mode=True)
    array([1.5, 3. ])
    >>> avg_pool(np.uint8([250, 255, 0, 3]), 2, dtype=np.uint8)
    array([252,   2], dtype=uint8)
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    pooler = AVERAGE if weights is None else Weigher(AVERAGE, weights)
    return pooler.run(x, (window, skipna, nodata, count_padding, min_count, dtype), out)


@overload
def sum_pool(
    x: Container, size: Sizes, *, dtype: DTypeLike | None = ..., **window: Unpack[Window]
) -> Container: ...
@overload
def sum_pool(
    x: ArrayLike, size: Sizes, *, dtype: DTypeLike | None = ..., **window: Unpack[Window]
) -> Array: ...
@documents_windows
def sum_pool(
    x: ArrayLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    axis: Axes | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """Add up each sliding window.

    Parameters
    ----------
    {window}
    dtype : dtype, optional
        Of the result. An integer dtype rounds to nearest, ties to even, saturates, and holds
        NaN as 0.

    Returns
    -------
    ndarray
        By default of the dtype of `x` if that is a float or complex, else a 64-bit integer.

    Examples
    --------
    >>> sum_pool([1, 2, 3, 4], 3, stride=1)
    array([6, 9])
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return SUM.run(x, (window, skipna, nodata, dtype), out)


@overload
def lp_pool(
    x: Container, size: Sizes, *, p: float = ..., **window: Unpack[Window]
) -> Container: ...
@overload
def lp_pool(x: ArrayLike, size: Sizes, *, p: float = ..., **window: Unpack[Window]) -> Array: ...
@documents_windows
def lp_pool(
    x: ArrayLike,
    size: Sizes,
    *,
    p: float = 2,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    axis: Axes | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    out: Array | None = None,
) -> Any:
    """Take the norm ``sum(abs(x) ** p) ** (1 / p)`` of each sliding window.

    Parameters
    ----------
    {window}
    p : float, optional
        Any number but 0. ``inf`` and ``-inf`` give the largest and smallest magnitude.

    Returns
    -------
    ndarray
        Of the dtype of `x` if that is a float, and otherwise float64.

    Examples
    --------
    >>> lp_pool([3, -4, 5, 12], 2)
    array([ 5., 13.])
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return NORM.run(x, (window, skipna, nodata, p), out)


@overload
def mode_pool(x: Container, size: Sizes, **window: Unpack[Window]) -> Container: ...
@overload
def mode_pool(x: ArrayLike, size: Sizes, **window: Unpack[Window]) -> Array: ...
@documents_windows
def mode_pool(
    x: ArrayLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    axis: Axes | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    out: Array | None = None,
) -> Any:
    """Take the most frequent value in each sliding window.

    A tie goes to the value that comes first in the window, in row-major order.

    Parameters
    ----------
    {window}

    Returns
    -------
    ndarray
        Same dtype as `x`. A window with no cell to count gives NaN, or 0 in an integer dtype.

    Examples
    --------
    >>> mode_pool([[7, 7, 2, 1], [7, 3, 1, 2]], 2)
    array([[7, 2]])
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return MODE.run(x, (window, skipna, nodata, False), out)


@overload
def adaptive_avg_pool(
    x: Container,
    output_size: OutputSizes,
    *,
    dtype: DTypeLike | None = ...,
    **options: Unpack[Uneven],
) -> Container: ...
@overload
def adaptive_avg_pool(
    x: ArrayLike,
    output_size: OutputSizes,
    *,
    dtype: DTypeLike | None = ...,
    **options: Unpack[Uneven],
) -> Array: ...
def adaptive_avg_pool(
    x: ArrayLike,
    output_size: OutputSizes,
    *,
    axis: Axes | None = None,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """Average over as many windows as `output_size` asks for.

    Along an axis of length ``n`` with ``o`` outputs, window ``i`` runs from ``floor(i * n / o)``
    up to ``ceil((i + 1) * n / o)``.

    Parameters
    ----------
    x : array_like
        Values to pool.
    output_size : int or tuple of int or None
        Result length along each pooled axis. None keeps an axis as it is.
    axis : int or tuple of int, optional
        Axes to pool. Defaults to the last ``len(output_size)``.
    skipna, nodata, dtype : optional
        As in `avg_pool`.

    Examples
    --------
    >>> adaptive_avg_pool([1, 2, 3, 4, 5], 2)
    array([2., 4.])
    """
    return ADAPTIVE_AVERAGE.run(x, (output_size, axis, skipna, nodata, dtype, False))


@overload
def adaptive_max_pool(
    x: Container,
    output_size: OutputSizes,
    *,
    return_indices: Literal[False] = ...,
    **options: Unpack[Uneven],
) -> Container: ...
@overload
def adaptive_max_pool(
    x: Container,
    output_size: OutputSizes,
    *,
    return_indices: Literal[True],
    **options: Unpack[Uneven],
) -> tuple[Container, Any]: ...
@overload
def adaptive_max_pool(
    x: Container, output_size: OutputSizes, *, return_indices: bool, **options: Unpack[Uneven]
) -> Container | tuple[Container, Any]: ...
@overload
def adaptive_max_pool(
    x: ArrayLike,
    output_size: OutputSizes,
    *,
    return_indices: Literal[False] = ...,
    **options: Unpack[Uneven],
) -> Array: ...
@overload
def adaptive_max_pool(
    x: ArrayLike,
    output_size: OutputSizes,
    *,
    return_indices: Literal[True],
    **options: Unpack[Uneven],
) -> Indexed: ...
@overload
def adaptive_max_pool(
    x: ArrayLike, output_size: OutputSizes, *, return_indices: bool, **options: Unpack[Uneven]
) -> Array | Indexed: ...
def adaptive_max_pool(
    x: ArrayLike,
    output_size: OutputSizes,
    *,
    axis: Axes | None = None,
    skipna: bool = False,
    nodata: float | None = None,
    return_indices: bool = False,
) -> Any:
    """Take the maximum over the windows of `adaptive_avg_pool`, with indices as in `max_pool`.

    Examples
    --------
    >>> adaptive_max_pool([1, 2, 3, 4, 5], 2)
    array([3, 5])
    """
    return ADAPTIVE_MAX.run(x, (output_size, axis, skipna, nodata, None, return_indices))


@overload
def global_avg_pool(
    x: Container, *, dtype: DTypeLike | None = ..., **options: Unpack[Uneven]
) -> Container: ...
@overload
def global_avg_pool(
    x: ArrayLike, *, dtype: DTypeLike | None = ..., **options: Unpack[Uneven]
) -> Array: ...
def global_avg_pool(
    x: ArrayLike,
    *,
    axis: Axes | None = None,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """Average whole axes, and keep them with length 1.

    Parameters
    ----------
    x : array_like
        Values to pool.
    axis : int or tuple of int, optional
        Axes to pool. Defaults to all but the first two, as for ``(N, C, *spatial)``.
    skipna, nodata, dtype : optional
        As in `avg_pool`.

    Examples
    --------
    >>> global_avg_pool(np.ones((2, 3, 7, 7))).shape
    (2, 3, 1, 1)
    """
    return GLOBAL_AVERAGE.run(x, (axis, skipna, nodata, dtype, False))


@overload
def global_max_pool(
    x: Container, *, return_indices: Literal[False] = ..., **options: Unpack[Uneven]
) -> Container: ...
@overload
def global_max_pool(
    x: Container, *, return_indices: Literal[True], **options: Unpack[Uneven]
) -> tuple[Container, Any]: ...
@overload
def global_max_pool(
    x: Container, *, return_indices: bool, **options: Unpack[Uneven]
) -> Container | tuple[Container, Any]: ...
@overload
def global_max_pool(
    x: ArrayLike, *, return_indices: Literal[False] = ..., **options: Unpack[Uneven]
) -> Array: ...
@overload
def global_max_pool(
    x: ArrayLike, *, return_indices: Literal[True], **options: Unpack[Uneven]
) -> Indexed: ...
@overload
def global_max_pool(
    x: ArrayLike, *, return_indices: bool, **options: Unpack[Uneven]
) -> Array | Indexed: ...
def global_max_pool(
    x: ArrayLike,
    *,
    axis: Axes | None = None,
    skipna: bool = False,
    nodata: float | None = None,
    return_indices: bool = False,
) -> Any:
    """Take the maximum over the axes of `global_avg_pool`, with indices as in `max_pool`.

    Examples
    --------
    >>> global_max_pool([[1, 5], [3, 4]], axis=1)
    array([[5],
           [4]])
    """
    return GLOBAL_MAX.run(x, (axis, skipna, nodata, None, return_indices))


@overload
def pool_shape(shape: Sequence[Integer], size: Sizes, **window: Unpack[Geometry]) -> Shape: ...
@overload
def pool_shape(
    shape: Sequence[Integer | None], size: Sizes, **window: Unpack[Geometry]
) -> tuple[int | None, ...]: ...
def pool_shape(
    shape: Sequence[Integer | None],
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    axis: Axes | None = None,
) -> tuple[int | None, ...]:
    """Give the shape that pooling an array of `shape` would have. This compiles nothing.

    A length of None is unknown, and stays so. The other parameters are those of `max_pool`.

    Examples
    --------
    >>> pool_shape((1, 64, 112, 112), (3, 3), stride=2, padding=1)
    (1, 64, 56, 56)
    >>> pool_shape((None, 64, None, 112), (2, 2))
    (None, 64, None, 56)
    """
    with errors_of("pool_shape"):
        if not is_sequence(shape):
            raise TypeError(f"shape must be a sequence of integers, not {shape!r}.")
        lengths = tuple(
            Unknown() if length is None else as_integer("shape", length, 0, 2**63 - 1)
            for length in shape
        )
        windows = windows_of(len(lengths), (size, stride, padding, dilation, ceil_mode, axis))
        result = pooled_shape(Pooling("max", windows), lengths)
    return tuple(None if isinstance(length, Unknown) else length for length in result)
