"""The gradients of pooling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ... import _dispatch as dispatch
from ..._containers.pooler import Pooler
from ..._pooling.backward import BackwardPlan
from ..._spec.arguments import Array, Integer, PerAxis, as_array, errors_of
from ..._spec.types import OutputSize, Padding, PaddingModes
from .. import pooling as forward
from ..unpooling import Unpooler, unpooled_lengths
from .checks import as_floats, check_floats


class _Gradient:
    """The gradient of a pooling function, which takes the same attributes."""

    def __init__(self, pooler: Pooler) -> None:
        self.describe = pooler.describe
        self.function = dispatch.Function(f"grad.{pooler.name}", self._plan)

    def _plan(self, kinds: Sequence[tuple[int, np.dtype]], *attributes: Any) -> BackwardPlan:
        (ndim, stored), (_, upstream), *_ = kinds
        pooling = self.describe(ndim, check_floats("x", stored), *attributes)
        check_floats("grad_output", upstream)
        if pooling.nodata is not None:
            raise ValueError("nodata has no gradient. Make those cells NaN, and pass skipna=True.")
        if pooling.borders:
            raise ValueError("padding_mode has no gradient. Leave it None, and pad x first.")
        return BackwardPlan(pooling, stored, ndim)

    def run(
        self,
        grad_output: ArrayLike,
        x: ArrayLike,
        attributes: tuple[Any, ...],
        indices: ArrayLike | None = None,
    ) -> Array:
        with errors_of(self.function.name):
            arrays = [as_array("x", x), as_array("grad_output", grad_output)]
            if indices is not None:
                arrays.append(as_array("indices", indices))
            return dispatch.run(self.function, arrays, attributes)


_UNPOOL = Unpooler("grad.max_unpool", unpooled_lengths)
_MAX = _Gradient(forward.MAX)
_MIN = _Gradient(forward.MIN)
_AVERAGE = _Gradient(forward.AVERAGE)
_SUM = _Gradient(forward.SUM)
_NORM = _Gradient(forward.NORM)
_ADAPTIVE_AVERAGE = _Gradient(forward.ADAPTIVE_AVERAGE)
_ADAPTIVE_MAX = _Gradient(forward.ADAPTIVE_MAX)
_GLOBAL_AVERAGE = _Gradient(forward.GLOBAL_AVERAGE)
_GLOBAL_MAX = _Gradient(forward.GLOBAL_MAX)


def max_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    axis: PerAxis | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    return_indices: bool = False,
    indices: ArrayLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.max_pool`. All of a window's goes to the first of a tie.

    `indices`, from a forward call with ``return_indices=True``, saves finding them again.
    """
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return _MAX.run(grad_output, x, (window, skipna, nodata, return_indices), indices)


def min_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    axis: PerAxis | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    return_indices: bool = False,
    indices: ArrayLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.min_pool`, as `max_pool` does."""
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return _MIN.run(grad_output, x, (window, skipna, nodata, return_indices), indices)


def avg_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    axis: PerAxis | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    count_padding: bool = False,
    min_count: Integer = 1,
    dtype: DTypeLike | None = None,
    weights: ArrayLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.avg_pool`. A window short of `min_count` passes on none."""
    if weights is not None:
        raise ValueError("grad.avg_pool: weights has no gradient. Use that of sum_pool instead.")
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return _AVERAGE.run(grad_output, x, (window, skipna, nodata, count_padding, min_count, dtype))


def sum_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    axis: PerAxis | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.sum_pool`."""
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return _SUM.run(grad_output, x, (window, skipna, nodata, dtype))


def lp_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    size: PerAxis,
    *,
    p: float = 2,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    axis: PerAxis | None = None,
    padding_mode: PaddingModes = None,
    skipna: bool = False,
    nodata: float | None = None,
) -> Array:
    """Give the gradient of `fastpool.lp_pool`. It is 0 at a cell or a norm of 0."""
    window = size, stride, padding, dilation, ceil_mode, axis, padding_mode
    return _NORM.run(grad_output, x, (window, skipna, nodata, p))


def adaptive_avg_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    output_size: OutputSize,
    *,
    axis: PerAxis | None = None,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.adaptive_avg_pool`."""
    return _ADAPTIVE_AVERAGE.run(grad_output, x, (output_size, axis, skipna, nodata, dtype, False))


def adaptive_max_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    output_size: OutputSize,
    *,
    axis: PerAxis | None = None,
    skipna: bool = False,
    nodata: float | None = None,
    return_indices: bool = False,
    indices: ArrayLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.adaptive_max_pool`, as `max_pool` does."""
    return _ADAPTIVE_MAX.run(
        grad_output, x, (output_size, axis, skipna, nodata, None, return_indices), indices
    )


def global_avg_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    *,
    axis: PerAxis | None = None,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.global_avg_pool`."""
    return _GLOBAL_AVERAGE.run(grad_output, x, (axis, skipna, nodata, dtype, False))


def global_max_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    *,
    axis: PerAxis | None = None,
    skipna: bool = False,
    nodata: float | None = None,
    return_indices: bool = False,
    indices: ArrayLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.global_max_pool`, as `max_pool` does."""
    return _GLOBAL_MAX.run(grad_output, x, (axis, skipna, nodata, None, return_indices), indices)


def max_unpool(
    grad_output: ArrayLike,
    values: ArrayLike,
    indices: ArrayLike,
    output_size: PerAxis,
    *,
    axis: PerAxis | None = None,
) -> Array:
    """Give the gradient of `fastpool.max_unpool`. As in torch, each of equal indices gets it."""
    with errors_of("grad.max_unpool"):
        values, upstream = as_floats("values", values), as_floats("grad_output", grad_output)
    return _UNPOOL.run(values, indices, (output_size, axis), upstream)
