"""Medians, quantiles, variances and standard deviations of sliding windows."""

import math
from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._containers.pooler import Pooler
from .._spec.arguments import Array, Integer, as_real
from .._spec.operations import OperationName
from .._spec.pooling import Pooling
from .._spec.types import Axes, Container, Padding, PaddingModes, Sizes, Window
from .pooling import as_min_count, as_result_dtype, documents_windows, sliding, with_holes


class _Ranking(Window, total=False):
    min_count: Integer
    dtype: DTypeLike | None


class _Spread(Window, total=False):
    min_count: Integer
    ddof: float


def _describe_quantile(
    ndim: int,
    source: np.dtype,
    window: Any,
    skipna: Any,
    nodata: Any,
    min_count: Any,
    dtype: Any,
    q: Any,
) -> Pooling:
    quantile = as_real("q", q)
    if not 0 <= quantile <= 1:
        raise ValueError(f"q must lie between 0 and 1, not {q!r}.")
    result, least = as_result_dtype(dtype, source), as_min_count(min_count)
    pooling = sliding("quantile", ndim, window, dtype=result, min_count=least, quantile=quantile)
    return with_holes(pooling, source, skipna, nodata)


def _spread(operation: OperationName) -> Pooler:
    def describe(
        ndim: int, source: np.dtype, window: Any, skipna: Any, nodata: Any, least: Any, ddof: Any
    ) -> Pooling:
        if not 0 <= as_real("ddof", ddof) < math.inf:
            raise ValueError(f"ddof must be finite and not negative, not {ddof!r}.")
        pooling = sliding(operation, ndim, window, min_count=as_min_count(least), ddof=float(ddof))
        return with_holes(pooling, source, skipna, nodata)

    return Pooler(f"{operation}_pool", describe, axis_at=(0, 5))


_MEDIAN = Pooler("median_pool", _describe_quantile, axis_at=(0, 5))
_QUANTILE = Pooler("quantile_pool", _describe_quantile, axis_at=(0, 5))
_VARIANCE, _DEVIATION = _spread("var"), _spread("std")


@overload
def median_pool(x: Container, size: Sizes, **options: Unpack[_Ranking]) -> Container: ...
@overload
def median_pool(x: ArrayLike, size: Sizes, **options: Unpack[_Ranking]) -> Array: ...
@documents_windows
def median_pool(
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
    min_count: Integer = 1,
    dtype: DTypeLike | None = None,
) -> Any:
    """Take the middle value of each sliding window, or the mean of the middle two.

    Parameters
    ----------
    {window}
    min_count, dtype : optional
        As in `avg_pool`.

    Returns
    -------
    ndarray
        By default of the dtype of `x` if that is a float, and otherwise float64.

    Examples
    --------
    >>> median_pool([5, 6, 900, 4, 7], 3, stride=1)
    array([6., 6., 7.])
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return _MEDIAN.run(x, (window, skipna, nodata, min_count, dtype, 0.5), out)


@overload
def quantile_pool(
    x: Container, size: Sizes, q: float, **options: Unpack[_Ranking]
) -> Container: ...
@overload
def quantile_pool(x: ArrayLike, size: Sizes, q: float, **options: Unpack[_Ranking]) -> Array: ...
@documents_windows
def quantile_pool(
    x: ArrayLike,
    size: Sizes,
    q: float,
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
    min_count: Integer = 1,
    dtype: DTypeLike | None = None,
) -> Any:
    """Take a quantile of each sliding window, by NumPy's linear method.

    Parameters
    ----------
    {window}
    q : float
        From 0 for the smallest value to 1 for the largest.
    min_count, dtype : optional
        As in `avg_pool`.

    Returns
    -------
    ndarray
        By default of the dtype of `x` if that is a float, and otherwise float64.

    Examples
    --------
    >>> quantile_pool([0, 10, 20, 30, 5, 5, 5, 9], 4, 0.75)
    array([22.5,  6. ])
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return _QUANTILE.run(x, (window, skipna, nodata, min_count, dtype, q), out)


@overload
def var_pool(x: Container, size: Sizes, **options: Unpack[_Spread]) -> Container: ...
@overload
def var_pool(x: ArrayLike, size: Sizes, **options: Unpack[_Spread]) -> Array: ...
@documents_windows
def var_pool(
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
    min_count: Integer = 1,
    ddof: float = 0,
) -> Any:
    """Take the variance of each sliding window.

    Parameters
    ----------
    {window}
    min_count : int, optional
        As in `avg_pool`.
    ddof : float, optional
        The divisor is the count of cells less this. A window of no more cells has no result.

    Returns
    -------
    ndarray
        Of the dtype of `x` if that is a float, and otherwise float64.

    Examples
    --------
    >>> var_pool([1, 3, 5, 5], 2)
    array([1., 0.])
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return _VARIANCE.run(x, (window, skipna, nodata, min_count, ddof), out)


@overload
def std_pool(x: Container, size: Sizes, **options: Unpack[_Spread]) -> Container: ...
@overload
def std_pool(x: ArrayLike, size: Sizes, **options: Unpack[_Spread]) -> Array: ...
@documents_windows
def std_pool(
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
    min_count: Integer = 1,
    ddof: float = 0,
) -> Any:
    """Take the standard deviation of each sliding window.

    Parameters
    ----------
    {window}
    min_count : int, optional
        As in `avg_pool`.
    ddof : float, optional
        The divisor is the count of cells less this. A window of no more cells has no result.

    Returns
    -------
    ndarray
        Of the dtype of `x` if that is a float, and otherwise float64.

    Examples
    --------
    >>> std_pool([1, 3, 5, 11], 2)
    array([1., 3.])
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return _DEVIATION.run(x, (window, skipna, nodata, min_count, ddof), out)
