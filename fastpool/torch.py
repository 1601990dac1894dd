"""The pooling and sampling functions of ``torch.nn.functional``, on NumPy arrays.

Names, arguments, defaults and results are PyTorch's, which this module never imports.

>>> import fastpool.torch as F
>>> F.max_pool2d([[[1, 5, 2, 0], [3, 4, 8, 6]]], 2)
array([[[5, 8]]])
"""

from collections.abc import Sequence
from typing import Literal

from numpy.typing import ArrayLike

from ._frontends import flatten as _flatten
from ._frontends.torch import fractional as _fractional
from ._frontends.torch import pooling as _pooling
from ._frontends.torch import regions as _regions
from ._frontends.torch import resizing as _resizing
from ._frontends.torch import sampling as _sampling
from ._frontends.torch import signatures as _signatures
from ._frontends.torch import unpooling as _unpooling
from ._spec.arguments import Array, Integer, PerAxis
from ._spec.arguments import errors_of as _errors_of
from ._spec.types import Indexed, OutputSize
from ._spec.types import overloaded as _overloaded

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_with_indices",
    "affine_grid",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "flatten",
    "fractional_max_pool2d",
    "fractional_max_pool2d_with_indices",
    "fractional_max_pool3d",
    "fractional_max_pool3d_with_indices",
    "grid_sample",
    "interpolate",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool1d_with_indices",
    "max_pool2d",
    "max_pool2d_with_indices",
    "max_pool3d",
    "max_pool3d_with_indices",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "roi_align",
    "roi_pool",
]


@_overloaded[_signatures.MaxPool]()
def max_pool1d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Array | Indexed:
    """Take the largest value in each window of a ``([N,] C, L)`` array.

    With `return_indices`, also give each winner's row-major offset within its own plane.

    Examples
    --------
    >>> max_pool1d([[1, 5, 2, 0]], 2, return_indices=True)
    (array([[5, 2]]), array([[1, 2]]))
    """
    return _pooling.MAX[1].run(
        input, (kernel_size, stride, padding, dilation, ceil_mode, return_indices)
    )


def max_pool1d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Indexed:
    """As `max_pool1d`, but always give (values, indices)."""
    return _pooling.MAX[1].run(input, (kernel_size, stride, padding, dilation, ceil_mode, True))


@_overloaded[_signatures.MaxPool]()
def max_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Array | Indexed:
    """Take the largest value in each window of a ``([N,] C, H, W)`` array."""
    return _pooling.MAX[2].run(
        input, (kernel_size, stride, padding, dilation, ceil_mode, return_indices)
    )


def max_pool2d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Indexed:
    """As `max_pool2d`, but always give (values, indices)."""
    return _pooling.MAX[2].run(input, (kernel_size, stride, padding, dilation, ceil_mode, True))


@_overloaded[_signatures.MaxPool]()
def max_pool3d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Array | Indexed:
    """Take the largest value in each window of a ``([N,] C, D, H, W)`` array."""
    return _pooling.MAX[3].run(
        input, (kernel_size, stride, padding, dilation, ceil_mode, return_indices)
    )


def max_pool3d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Indexed:
    """As `max_pool3d`, but always give (values, indices)."""
    return _pooling.MAX[3].run(input, (kernel_size, stride, padding, dilation, ceil_mode, True))


def avg_pool1d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Array:
    """Average each window of a ``([N,] C, L)`` array.

    Padding counts as zeros by default. An int64 average rounds toward zero.

    Examples
    --------
    >>> avg_pool1d([[2.0, 4.0, 6.0]], 2, padding=1)
    array([[1., 5.]])
    """
    return _pooling.AVERAGE[1].run(
        input, (kernel_size, stride, padding, ceil_mode, count_include_pad)
    )


def avg_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Integer | None = None,
) -> Array:
    """Average each window of a ``([N,] C, H, W)`` array."""
    return _pooling.AVERAGE[2].run(
        input, (kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    )


def avg_pool3d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Integer | None = None,
) -> Array:
    """Average each window of a ``([N,] C, D, H, W)`` array."""
    return _pooling.AVERAGE[3].run(
        input, (kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    )


def lp_pool1d(
    input: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
) -> Array:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a ``([N,] C, L)`` array.

    As in torch, signs are kept, and the sum of a window that `ceil_mode` cuts short is scaled up
    to a whole window.

    Examples
    --------
    >>> lp_pool1d([[1.0, -3.0, 4.0]], 1, 2, ceil_mode=True)
    array([[-2.,  8.]])
    """
    return _pooling.NORM[1].run(input, (norm_type, kernel_size, stride, ceil_mode))


def lp_pool2d(
    input: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
) -> Array:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a ``([N,] C, H, W)`` array."""
    return _pooling.NORM[2].run(input, (norm_type, kernel_size, stride, ceil_mode))


def lp_pool3d(
    input: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
) -> Array:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a ``([N,] C, D, H, W)`` array."""
    return _pooling.NORM[3].run(input, (norm_type, kernel_size, stride, ceil_mode))


@_overloaded[_signatures.AdaptiveMaxPool]()
def adaptive_max_pool1d(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Array | Indexed:
    """Reduce a ``([N,] C, L)`` array to `output_size` by maxima."""
    return _pooling.ADAPTIVE_MAX[1].run(input, (output_size, return_indices))


def adaptive_max_pool1d_with_indices(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Indexed:
    """As `adaptive_max_pool1d`, but always give (values, indices)."""
    return _pooling.ADAPTIVE_MAX[1].run(input, (output_size, True))


@_overloaded[_signatures.AdaptiveMaxPool]()
def adaptive_max_pool2d(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Array | Indexed:
    """Reduce a ``([N,] C, H, W)`` array to `output_size` by maxima."""
    return _pooling.ADAPTIVE_MAX[2].run(input, (output_size, return_indices))


def adaptive_max_pool2d_with_indices(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Indexed:
    """As `adaptive_max_pool2d`, but always give (values, indices)."""
    return _pooling.ADAPTIVE_MAX[2].run(input, (output_size, True))


@_overloaded[_signatures.AdaptiveMaxPool]()
def adaptive_max_pool3d(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Array | Indexed:
    """Reduce a ``([N,] C, D, H, W)`` array to `output_size` by maxima."""
    return _pooling.ADAPTIVE_MAX[3].run(input, (output_size, return_indices))


def adaptive_max_pool3d_with_indices(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Indexed:
    """As `adaptive_max_pool3d`, but always give (values, indices)."""
    return _pooling.ADAPTIVE_MAX[3].run(input, (output_size, True))


def adaptive_avg_pool1d(input: ArrayLike, output_size: OutputSize) -> Array:
    """Reduce a ``([N,] C, L)`` array to `output_size` by averages."""
    return _pooling.ADAPTIVE_AVERAGE[1].run(input, (output_size,))


def adaptive_avg_pool2d(input: ArrayLike, output_size: OutputSize) -> Array:
    """Reduce a ``([N,] C, H, W)`` array to `output_size` by averages."""
    return _pooling.ADAPTIVE_AVERAGE[2].run(input, (output_size,))


def adaptive_avg_pool3d(input: ArrayLike, output_size: OutputSize) -> Array:
    """Reduce a ``([N,] C, D, H, W)`` array to `output_size` by averages."""
    return _pooling.ADAPTIVE_AVERAGE[3].run(input, (output_size,))


def max_unpool1d(
    input: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[Integer] | None = None,
) -> Array:
    """Put the values of `max_pool1d` back at their `indices`, among zeros.

    Examples
    --------
    >>> max_unpool1d([[5, 2]], [[1, 2]], 2)
    array([[0, 5, 2, 0]])
    """
    return _unpooling.max_unpool(1, input, indices, (kernel_size, stride, padding), output_size)


def max_unpool2d(
    input: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[Integer] | None = None,
) -> Array:
    """Put the values of `max_pool2d` back at their `indices`, among zeros."""
    return _unpooling.max_unpool(2, input, indices, (kernel_size, stride, padding), output_size)


def max_unpool3d(
    input: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[Integer] | None = None,
) -> Array:
    """Put the values of `max_pool3d` back at their `indices`, among zeros."""
    return _unpooling.max_unpool(3, input, indices, (kernel_size, stride, padding), output_size)


@_overloaded[_signatures.FractionalMaxPool]()
def fractional_max_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: ArrayLike | None = None,
) -> Array | Indexed:
    """Take maxima over randomly spaced windows of a ``([N,] C, H, W)`` array.

    Each plane's windows follow from its `_random_samples`, which are of shape ``(N, C, 2)`` and by
    default come from NumPy's global generator.

    Examples
    --------
    >>> import numpy as np
    >>> fractional_max_pool2d(np.ones((3, 9, 12)), 2, output_ratio=0.7).shape
    (3, 6, 8)
    """
    window = kernel_size, output_size, output_ratio
    return _fractional.max_pool(2, input, window, return_indices, _random_samples)


def fractional_max_pool2d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: ArrayLike | None = None,
) -> Indexed:
    """As `fractional_max_pool2d`, but always give (values, indices)."""
    window = kernel_size, output_size, output_ratio
    return _fractional.max_pool(2, input, window, True, _random_samples)


@_overloaded[_signatures.FractionalMaxPool]()
def fractional_max_pool3d(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: ArrayLike | None = None,
) -> Array | Indexed:
    """Take maxima over randomly spaced windows of a ``([N,] C, D, H, W)`` array."""
    window = kernel_size, output_size, output_ratio
    return _fractional.max_pool(3, input, window, return_indices, _random_samples)


def fractional_max_pool3d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: ArrayLike | None = None,
) -> Indexed:
    """As `fractional_max_pool3d`, but always give (values, indices)."""
    window = kernel_size, output_size, output_ratio
    return _fractional.max_pool(3, input, window, True, _random_samples)


def grid_sample(
    input: ArrayLike,
    grid: ArrayLike,
    mode: Literal["bilinear", "linear", "nearest", "bicubic", "cubic"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool | None = None,
) -> Array:
    """Sample an ``(N, C, [D,] H, W)`` array at the normalised ``(x, y[, z])`` points of `grid`.

    Examples
    --------
    >>> grid_sample([[[[1.0, 3.0]]]], [[[[0.0, 0.0], [1.0, 0.0]]]], align_corners=False)
    array([[[[2. , 1.5]]]])
    """
    return _sampling.GRID.run(
        input, grid, (mode, padding_mode, False if align_corners is None else align_corners)
    )


def affine_grid(
    theta: ArrayLike, size: Sequence[Integer], align_corners: bool | None = None
) -> Array:
    """Make the grid with which `grid_sample` applies `theta` and gives a result of shape `size`."""
    return _sampling.AFFINE_GRID.run(theta, size, False if align_corners is None else align_corners)


def flatten(input: ArrayLike, start_dim: Integer = 0, end_dim: Integer = -1) -> Array:
    """Merge the axes from `start_dim` to `end_dim`, both included. Give a view if one exists.

    Examples
    --------
    >>> import numpy as np
    >>> flatten(np.ones((2, 3, 4)), 1).shape
    (2, 12)
    """
    with _errors_of("flatten"):
        return _flatten.merge_axes(input, start_dim, end_dim, ("input", "start_dim", "end_dim"))


def interpolate(
    input: ArrayLike,
    size: PerAxis | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: Literal[
        "nearest", "nearest-exact", "linear", "bilinear", "bicubic", "trilinear", "lanczos", "area"
    ] = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Array:
    """Resize the axes of ``(N, C, *spatial)`` to `size`, or by `scale_factor`."""
    attributes = size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    return _resizing.interpolate(input, attributes)


def roi_align(
    input: ArrayLike,
    boxes: ArrayLike | Sequence[ArrayLike],
    output_size: PerAxis,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Array:
    """Average bilinear samples in the bins of each box, as ``torchvision.ops.roi_align`` does.

    `boxes` is ``(K, 5)`` with the batch index first, or a list with an ``(L, 4)`` for each image.
    """
    attributes = output_size, spatial_scale, sampling_ratio, aligned
    with _errors_of("roi_align"):
        return _regions.ALIGN.run(input, _regions.read_boxes(boxes), attributes)


def roi_pool(
    input: ArrayLike,
    boxes: ArrayLike | Sequence[ArrayLike],
    output_size: PerAxis,
    spatial_scale: float = 1.0,
) -> Array:
    """Take the largest cell in the bins of each box, as ``torchvision.ops.roi_pool`` does."""
    with _errors_of("roi_pool"):
        return _regions.POOL.run(input, _regions.read_boxes(boxes), (output_size, spatial_scale))
