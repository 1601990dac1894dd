"""The pooling and sampling functions of ``paddle.nn.functional``, on NumPy arrays.

Names, arguments, defaults and results are Paddle's, which this module never imports. `name` is
ignored. `pool2d`, `pool2d_max` and `flatten_contiguous_range` take a model file's attributes.

>>> import fastpool.paddle as F
>>> F.max_pool2d([[[[1, 5, 2, 0], [3, 4, 8, 6]]]], 2)
array([[[[5, 8]]]])
"""

from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from ._frontends import flatten as _flatten
from ._frontends.paddle import keywords as _keywords
from ._frontends.paddle import pooling as _pooling
from ._frontends.paddle import resizing as _resizing
from ._frontends.paddle import sampling as _sampling
from ._frontends.paddle import signatures as _signatures
from ._frontends.paddle import unpooling as _unpooling
from ._spec.arguments import Array, Integer, PerAxis
from ._spec.arguments import errors_of as _errors_of
from ._spec.types import OutputSize, Widths
from ._spec.types import overloaded as _overloaded

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "affine_grid",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "flatten",
    "flatten_contiguous_range",
    "flatten_continuous_range",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "grid_sample",
    "interpolate",
    "lp_pool1d",
    "lp_pool2d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "pool2d",
    "pool2d_max",
]


@_overloaded[_signatures.MaxPool1d]()
def max_pool1d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Widths | str = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Array | _signatures.WithMask:
    """Take the largest value in each window of an ``(N, C, L)`` array.

    With `return_mask`, also give each winner's row-major offset within its own plane, as int32.

    Examples
    --------
    >>> max_pool1d([[[1, 5, 2, 0]]], 2, return_mask=True)
    (array([[[5, 2]]]), array([[[1, 2]]], dtype=int32))
    """
    return _pooling.MAX[1].run(x, (kernel_size, stride, padding, return_mask, ceil_mode))


@_overloaded[_signatures.MaxPool]()
def max_pool2d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Widths | str = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Array | _signatures.WithMask:
    """Take the largest value in each window of a batch of images."""
    return _pooling.MAX[2].run(
        x, (kernel_size, stride, padding, return_mask, ceil_mode, data_format)
    )


@_overloaded[_signatures.MaxPool]()
def max_pool3d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Widths | str = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Array | _signatures.WithMask:
    """Take the largest value in each window of a batch of volumes."""
    return _pooling.MAX[3].run(
        x, (kernel_size, stride, padding, return_mask, ceil_mode, data_format)
    )


def avg_pool1d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Widths | str = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Array:
    """Average each window of an ``(N, C, L)`` array, leaving out the padding if `exclusive`.

    Examples
    --------
    >>> avg_pool1d([[[2.0, 4.0, 6.0]]], 2, padding=1)
    array([[[2., 5.]]])
    """
    return _pooling.AVERAGE[1].run(x, (kernel_size, stride, padding, ceil_mode, exclusive))


def avg_pool2d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Widths | str = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Array:
    """Average each window of a batch of images.

    As in Paddle, `divisor_override` gives ``average * prod(kernel_size) / divisor_override``.
    """
    return _pooling.AVERAGE[2].run(
        x, (kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format)
    )


def avg_pool3d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Widths | str = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Array:
    """Average each window of a batch of volumes."""
    return _pooling.AVERAGE[3].run(
        x, (kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format)
    )


@_keywords.aliases(input="x")
def lp_pool1d(
    x: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Widths | str = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Array:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a batch of signals, keeping signs."""
    return _pooling.NORM[1].run(
        x, (norm_type, kernel_size, stride, padding, ceil_mode, data_format)
    )


@_keywords.aliases(input="x")
def lp_pool2d(
    x: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Widths | str = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Array:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a batch of images, keeping signs."""
    return _pooling.NORM[2].run(
        x, (norm_type, kernel_size, stride, padding, ceil_mode, data_format)
    )


@_overloaded[_signatures.AdaptiveMaxPool]()
@_keywords.aliases(input="x", return_indices="return_mask")
def adaptive_max_pool1d(
    x: ArrayLike, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Array | _signatures.WithMask:
    """Reduce an ``(N, C, L)`` array to `output_size` by maxima."""
    return _pooling.ADAPTIVE_MAX[1].run(x, (output_size, return_mask))


@_overloaded[_signatures.AdaptiveMaxPool]()
@_keywords.aliases(input="x", return_indices="return_mask")
def adaptive_max_pool2d(
    x: ArrayLike, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Array | _signatures.WithMask:
    """Reduce a batch of images to `output_size` by maxima."""
    return _pooling.ADAPTIVE_MAX[2].run(x, (output_size, return_mask))


@_overloaded[_signatures.AdaptiveMaxPool]()
@_keywords.aliases(input="x", return_indices="return_mask")
def adaptive_max_pool3d(
    x: ArrayLike, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Array | _signatures.WithMask:
    """Reduce a batch of volumes to `output_size` by maxima."""
    return _pooling.ADAPTIVE_MAX[3].run(x, (output_size, return_mask))


@_keywords.aliases(input="x")
def adaptive_avg_pool1d(x: ArrayLike, output_size: OutputSize, name: str | None = None) -> Array:
    """Reduce an ``(N, C, L)`` array to `output_size` by averages."""
    return _pooling.ADAPTIVE_AVERAGE[1].run(x, (output_size,))


@_keywords.aliases(input="x")
def adaptive_avg_pool2d(
    x: ArrayLike, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Array:
    """Reduce a batch of images to `output_size` by averages."""
    return _pooling.ADAPTIVE_AVERAGE[2].run(x, (output_size, data_format))


@_keywords.aliases(input="x")
def adaptive_avg_pool3d(
    x: ArrayLike, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
) -> Array:
    """Reduce a batch of volumes to `output_size` by averages."""
    return _pooling.ADAPTIVE_AVERAGE[3].run(x, (output_size, data_format))


def max_unpool1d(
    x: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    data_format: str = "NCL",
    output_size: Sequence[Integer] | None = None,
    name: str | None = None,
) -> Array:
    """Put the values of `max_pool1d` back at their `indices`, among zeros."""
    return _unpooling.max_unpool(
        1, x, indices, (kernel_size, stride, padding, data_format), output_size
    )


def max_unpool2d(
    x: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    data_format: str = "NCHW",
    output_size: Sequence[Integer] | None = None,
    name: str | None = None,
) -> Array:
    """Put the values of `max_pool2d` back at their `indices`, among zeros."""
    return _unpooling.max_unpool(
        2, x, indices, (kernel_size, stride, padding, data_format), output_size
    )


def max_unpool3d(
    x: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    data_format: str = "NCDHW",
    output_size: Sequence[Integer] | None = None,
    name: str | None = None,
) -> Array:
    """Put the values of `max_pool3d` back at their `indices`, among zeros."""
    return _unpooling.max_unpool(
        3, x, indices, (kernel_size, stride, padding, data_format), output_size
    )


@_overloaded[_signatures.FractionalMaxPool]()
def fractional_max_pool2d(
    x: ArrayLike,
    output_size: OutputSize,
    kernel_size: PerAxis | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Array | _signatures.WithMask:
    """Take maxima over unevenly spaced windows of a batch of images.

    Without `kernel_size` the windows lie end to end. Their places follow from `random_u`, which by
    default comes from NumPy's global generator.

    Examples
    --------
    >>> fractional_max_pool2d([[[[2, 4, 3, 1, 5, 2, 3]]]], (1, 5), random_u=0.3)
    array([[[[2, 4, 1, 5, 3]]]])
    """
    return _pooling.FRACTIONAL[2].run(
        x, (output_size, kernel_size, _pooling.drawn(random_u), return_mask)
    )


@_overloaded[_signatures.FractionalMaxPool]()
def fractional_max_pool3d(
    x: ArrayLike,
    output_size: OutputSize,
    kernel_size: PerAxis | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Array | _signatures.WithMask:
    """Take maxima over unevenly spaced windows of a batch of volumes."""
    return _pooling.FRACTIONAL[3].run(
        x, (output_size, kernel_size, _pooling.drawn(random_u), return_mask)
    )


def grid_sample(
    x: ArrayLike,
    grid: ArrayLike,
    mode: Literal["bilinear", "linear", "nearest"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Array:
    """Sample an ``(N, C, [D,] H, W)`` array at the normalised ``(x, y[, z])`` points of `grid`.

    Unlike in the other frameworks, corners are aligned by default.
    """
    return _sampling.GRID.run(x, grid, (mode, padding_mode, align_corners))


def affine_grid(
    theta: ArrayLike,
    out_shape: Sequence[Integer],
    align_corners: bool = True,
    name: str | None = None,
) -> Array:
    """Make the grid with which `grid_sample` applies `theta` and gives a result of `out_shape`."""
    return _sampling.AFFINE_GRID.run(theta, out_shape, align_corners)


@_keywords.aliases(input="x", start_dim="start_axis", end_dim="stop_axis")
def flatten(
    x: ArrayLike, start_axis: Integer = 0, stop_axis: Integer = -1, name: str | None = None
) -> Array:
    """Merge the axes from `start_axis` to `stop_axis`, both included. Give a view if one exists."""
    with _errors_of("flatten"):
        return _flatten.merge_axes(x, start_axis, stop_axis, ("x", "start_axis", "stop_axis"))


def pool2d(
    x: ArrayLike,
    ksize: PerAxis | None = None,
    strides: PerAxis = 1,
    paddings: PerAxis = 0,
    *,
    pooling_type: Literal["avg", "max"] = "avg",
    global_pooling: bool = False,
    adaptive: bool = False,
    exclusive: bool = True,
    ceil_mode: bool = False,
    padding_algorithm: Literal["EXPLICIT", "SAME", "VALID"] = "EXPLICIT",
    data_format: str = "NCHW",
    **hints: Any,
) -> Array:
    """Run the graph operator ``pool2d``.

    Parameters
    ----------
    x : array_like
        A batch of images, laid out as `data_format` says.
    ksize, strides : int or (int, int)
        Along the height, then the width. With `adaptive`, `ksize` is the size of the result.
    paddings : int or sequence of int
        ``(height, width)`` or ``(top, bottom, left, right)``. A `padding_algorithm` of "SAME" or
        "VALID" overrides them.
    pooling_type : {"avg", "max"}
    global_pooling : bool
        Pool each whole plane, whatever the other attributes say.
    exclusive, ceil_mode : bool
        As in `avg_pool2d`.
    **hints
        A model's attributes that change no result, such as ``use_cudnn`` and ``op_role``.

    Examples
    --------
    >>> pool2d([[[[1, 5, 2], [3, 4, 8]]]], [2, 2], pooling_type="max")
    array([[[[5, 8]]]])
    """
    window = ksize, strides, paddings
    switches = global_pooling, adaptive, exclusive, ceil_mode
    return _pooling.GRAPH.run(
        x, (*window, pooling_type, *switches, padding_algorithm, data_format, (*hints,))
    )


def pool2d_max(
    x: ArrayLike,
    ksize: PerAxis | None = None,
    strides: PerAxis = 1,
    paddings: PerAxis = 0,
    *,
    pooling_type: Literal["max"] = "max",
    global_pooling: bool = False,
    adaptive: bool = False,
    exclusive: bool = True,
    ceil_mode: bool = False,
    padding_algorithm: Literal["EXPLICIT", "SAME", "VALID"] = "EXPLICIT",
    data_format: str = "NCHW",
    **hints: Any,
) -> Array:
    """Run a `pool2d` that takes maxima, under the name that Paddle.js gives it."""
    window = ksize, strides, paddings
    switches = global_pooling, adaptive, exclusive, ceil_mode
    return _pooling.GRAPH_MAX.run(
        x, (*window, pooling_type, *switches, padding_algorithm, data_format, (*hints,))
    )


def flatten_contiguous_range(
    x: ArrayLike,
    start_axis: Integer = 1,
    stop_axis: Integer = 1,
    axis: int | None = None,
    **hints: Any,
) -> Array:
    """Run the graph operator behind `flatten`, which always copies. It ignores `axis` and `hints`.

    Examples
    --------
    >>> import numpy as np
    >>> flatten_contiguous_range(np.ones((2, 3, 4, 5)), start_axis=1, stop_axis=2).shape
    (2, 12, 5)
    """
    with _errors_of("flatten_contiguous_range"):
        _keywords.check_hints(hints)
        copy = _flatten.reshapable("x", x).copy()
        return _flatten.merge_axes(copy, start_axis, stop_axis, ("x", "start_axis", "stop_axis"))


flatten_continuous_range = flatten_contiguous_range


@_keywords.aliases(input="x")
def interpolate(
    x: ArrayLike,
    size: PerAxis | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: Literal["nearest", "linear", "bilinear", "bicubic", "trilinear", "area"] = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Array:
    """Resize the spatial axes to `size`, or by `scale_factor`."""
    if align_mode is None or type(align_mode) is bool:  # the arguments are in torch's order
        recompute_scale_factor, align_mode = align_mode, 0
        if type(data_format) is bool:
            antialias, data_format = data_format, None
    options = align_corners, align_mode, data_format, recompute_scale_factor, antialias
    return _resizing.interpolate(x, (size, scale_factor, mode, *options))
