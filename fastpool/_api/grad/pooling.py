"""The gradients of pooling."""

from collections.abc import Sequence

from numpy.typing import ArrayLike, DTypeLike

from ..._plan.indexing import move
from ..._runtime.layout import dense, memory_order
from ..._spec.arguments import Array, Padding, PerAxis, as_array, check_dtype, errors_of
from .. import pooling as forward
from ..unpooling import check_unpooling, unpooled_sizes
from .checks import as_floats, as_upstream
from .transpose import pull_back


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
    skipna: bool = False,
    return_indices: bool = False,
    indices: ArrayLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.max_pool`. All of a window's goes to the first of a tie.

    `indices`, from a forward call with ``return_indices=True``, saves finding them again.
    """
    window = size, stride, padding, dilation, ceil_mode, axis
    return pull_back(forward.MAX, grad_output, x, (window, skipna, return_indices), indices)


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
    skipna: bool = False,
    return_indices: bool = False,
    indices: ArrayLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.min_pool`, as `max_pool` does."""
    window = size, stride, padding, dilation, ceil_mode, axis
    return pull_back(forward.MIN, grad_output, x, (window, skipna, return_indices), indices)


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
    skipna: bool = False,
    count_padding: bool = False,
    min_count: int = 1,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.avg_pool`. A window short of `min_count` passes on none."""
    window = size, stride, padding, dilation, ceil_mode, axis
    return pull_back(
        forward.AVERAGE, grad_output, x, (window, skipna, count_padding, min_count, dtype)
    )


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
    skipna: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.sum_pool`."""
    window = size, stride, padding, dilation, ceil_mode, axis
    return pull_back(forward.SUM, grad_output, x, (window, skipna, dtype))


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
    skipna: bool = False,
) -> Array:
    """Give the gradient of `fastpool.lp_pool`. It is 0 at a cell or a norm of 0."""
    window = size, stride, padding, dilation, ceil_mode, axis
    return pull_back(forward.NORM, grad_output, x, (window, skipna, p))


def adaptive_avg_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    output_size: int | Sequence[int | None],
    *,
    axis: PerAxis | None = None,
) -> Array:
    """Give the gradient of `fastpool.adaptive_avg_pool`."""
    return pull_back(forward.ADAPTIVE_AVERAGE, grad_output, x, (output_size, axis, False))


def adaptive_max_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    output_size: int | Sequence[int | None],
    *,
    axis: PerAxis | None = None,
    return_indices: bool = False,
    indices: ArrayLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.adaptive_max_pool`, as `max_pool` does."""
    return pull_back(
        forward.ADAPTIVE_MAX, grad_output, x, (output_size, axis, return_indices), indices
    )


def global_avg_pool(grad_output: ArrayLike, x: ArrayLike, *, axis: PerAxis | None = None) -> Array:
    """Give the gradient of `fastpool.global_avg_pool`."""
    return pull_back(forward.GLOBAL_AVERAGE, grad_output, x, (axis, False))


def global_max_pool(
    grad_output: ArrayLike,
    x: ArrayLike,
    *,
    axis: PerAxis | None = None,
    return_indices: bool = False,
    indices: ArrayLike | None = None,
) -> Array:
    """Give the gradient of `fastpool.global_max_pool`, as `max_pool` does."""
    return pull_back(forward.GLOBAL_MAX, grad_output, x, (axis, return_indices), indices)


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
        values, indices = as_floats("values", values), as_array("indices", indices)
        sizes = unpooled_sizes(values.ndim, output_size, axis)
        upstream = as_upstream(grad_output, check_unpooling(values, indices, sizes))
    taken = move("take", upstream, indices, tuple(sorted(sizes)), values.shape)
    return dense(
        taken, memory_order(values.shape, values.strides), check_dtype("values", values.dtype)
    )
