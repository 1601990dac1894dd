"""The gradient of resizing."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ... import _dispatch as dispatch
from ..._resizing.plan import AdjointPlan
from ..._spec.arguments import Array, PerAxis, as_array, errors_of
from ..._spec.dtypes import is_float
from ..._spec.missing import find_holes
from .. import resizing as forward
from ..resizing import Mode
from .checks import check_floats, working_dtype

_NAME = "grad.resize"


def _plan(kinds: tuple[tuple[int, np.dtype], ...], *attributes: Any) -> AdjointPlan:
    (_, upstream), (ndim, stored) = kinds
    check_floats("grad_output", upstream)
    resizing = forward.describe(ndim, check_floats("x", stored), *attributes)
    if not is_float(resizing.dtype):
        raise TypeError(f"dtype is {resizing.dtype.name}, but only floats have a gradient.")
    return AdjointPlan(resizing, upstream, stored)


_ADJOINT = dispatch.Function(_NAME, _plan)


def resize(
    grad_output: ArrayLike,
    x: ArrayLike,
    size: PerAxis,
    *,
    axis: PerAxis | None = None,
    mode: Mode = "linear",
    antialias: bool = True,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.resize`. That of a missing cell is 0.

    Examples
    --------
    >>> resize([1.0, 1.0, 1.0, 5.0], [0.0, 4.0], 4)
    array([2., 6.])
    """
    with errors_of(_NAME):
        arrays = as_array("grad_output", grad_output), as_array("x", x)
    attributes = size, axis, mode, antialias, skipna, nodata, dtype
    call = dispatch.bind(_ADJOINT, arrays, attributes)
    if not skipna and nodata is None:
        return call.run(*arrays)
    resizing = forward.describe(arrays[1].ndim, call.dtype, *attributes)
    holes = find_holes(arrays[1], None, resizing.skipna, resizing.nodata)
    gradient = np.empty_like(arrays[1], call.dtype)
    upstream = arrays[0].astype(working_dtype(call.dtype))
    gradient[...] = _around_holes(upstream, holes, size, axis, mode, antialias)
    return gradient


def _around_holes(
    upstream: Array, holes: Array, size: PerAxis, axis: PerAxis | None, mode: Mode, antialias: bool
) -> Array:
    """Follow the forward call: beside a hole, the valid cells' linear weights are rescaled."""
    valid = (~holes).astype(upstream.dtype)

    def resized(cells: Array, mode: Mode) -> Array:
        return forward.resize(cells, size, axis=axis, mode=mode, antialias=antialias)

    def spread(part: Array, mode: Mode) -> Array:
        return resize(part, valid, size, axis=axis, mode=mode, antialias=antialias)

    gentle: Mode = "linear" if mode in ("cubic", "lanczos") else mode
    weights = resized(valid, gentle)
    clear = np.zeros_like(weights, bool)
    if gentle != mode:
        clear = ~np.isnan(resized(np.where(holes, np.nan, valid), mode))
    share = np.divide(upstream, weights, out=np.zeros_like(weights), where=(weights > 0) & ~clear)
    gradient = spread(share, gentle)
    if clear.any():
        gradient += spread(np.where(clear, upstream, 0), mode)
    return np.where(holes, 0, gradient)
