"""The pooling functions of ``tf.nn``, on NumPy arrays.

Names, arguments, defaults and results are TensorFlow's, which this module never imports. Both
layouts work everywhere, averages leave the padding out, and `name` is ignored.

>>> import numpy as np
>>> import fastpool.tf as nn
>>> nn.max_pool2d(np.ones((1, 5, 5, 3)), ksize=3, strides=2, padding="SAME").shape
(1, 3, 3, 3)
"""

from typing import Any, Literal

from numpy.typing import ArrayLike

from ._frontends.tf import pooling as _pooling
from ._frontends.tf import regions as _regions
from ._frontends.tf import resizing as _resizing
from ._spec.arguments import Array, PerAxis
from ._spec.arguments import errors_of as _errors_of
from ._spec.types import Widths

__all__ = [
    "avg_pool",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "crop_and_resize",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_pool_with_argmax",
    "pool",
    "resize",
]

_PaddingName = Literal["SAME", "VALID"]


def max_pool(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: _PaddingName | Widths,
    data_format: str | None = None,
    name: str | None = None,
) -> Array:
    """Take the largest value in each window of an array with 1, 2 or 3 spatial axes.

    `ksize` and `strides` are an integer, one for each spatial axis, or one for every axis. In 1D
    and 2D, `padding` may be a (before, after) pair for every axis, besides "SAME" or "VALID".

    Examples
    --------
    >>> max_pool([[[1], [5], [2]]], 2, 2, "SAME").ravel()
    array([5, 2])
    """
    return _pooling.ANY_MAX.run(input, (ksize, strides, padding, data_format))


def max_pool1d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: _PaddingName | Widths,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Array:
    """As `max_pool`, for an array with 1 spatial axis."""
    return _pooling.MAX[1].run(input, (ksize, strides, padding, data_format))


def max_pool2d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: _PaddingName | Widths,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Array:
    """As `max_pool`, for an array with 2 spatial axes."""
    return _pooling.MAX[2].run(input, (ksize, strides, padding, data_format))


def max_pool3d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: _PaddingName,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Array:
    """As `max_pool`, for an array with 3 spatial axes."""
    return _pooling.MAX[3].run(input, (ksize, strides, padding, data_format))


def avg_pool(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: _PaddingName,
    data_format: str | None = None,
    name: str | None = None,
) -> Array:
    """Average each window of an array with 1, 2 or 3 spatial axes.

    Examples
    --------
    >>> avg_pool([[[1.0], [5.0], [2.0]]], 2, 2, "SAME").ravel()
    array([3., 2.])
    """
    return _pooling.ANY_AVERAGE.run(input, (ksize, strides, padding, data_format))


def avg_pool1d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: _PaddingName,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Array:
    """As `avg_pool`, for an array with 1 spatial axis."""
    return _pooling.AVERAGE[1].run(input, (ksize, strides, padding, data_format))


def avg_pool2d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: _PaddingName,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Array:
    """As `avg_pool`, for an array with 2 spatial axes."""
    return _pooling.AVERAGE[2].run(input, (ksize, strides, padding, data_format))


def avg_pool3d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: _PaddingName,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Array:
    """As `avg_pool`, for an array with 3 spatial axes."""
    return _pooling.AVERAGE[3].run(input, (ksize, strides, padding, data_format))


def max_pool_with_argmax(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: _PaddingName,
    data_format: str = "NHWC",
    output_dtype: Any = "int64",
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> tuple[Array, Array]:
    """As `max_pool2d`, but also give each winner's offset within its flattened image or batch.

    Examples
    --------
    >>> max_pool_with_argmax([[[[1, 9], [5, 2]]]], (1, 2), 1, "VALID")
    (array([[[[5, 9]]]]), array([[[[2, 1]]]]))
    """
    return _pooling.ARGMAX.run(
        input, (ksize, strides, padding, data_format, output_dtype, include_batch_in_index)
    )


def pool(
    input: ArrayLike,
    window_shape: PerAxis,
    pooling_type: Literal["MAX", "AVG"],
    strides: PerAxis | None = None,
    padding: _PaddingName | Widths = "VALID",
    data_format: str | None = None,
    dilations: PerAxis | None = None,
    name: str | None = None,
) -> Array:
    """Take the "MAX" or "AVG" of each window, whose cells may be `dilations` apart.

    Examples
    --------
    >>> pool([[[1], [5], [2], [0]]], [2], "MAX", dilations=[2]).ravel()
    array([2, 5])
    """
    return _pooling.POOL.run(
        input, (window_shape, pooling_type, strides, padding, data_format, dilations)
    )


def resize(
    images: ArrayLike,
    size: PerAxis,
    method: Literal[
        "nearest",
        "bilinear",
        "bicubic",
        "lanczos3",
        "lanczos5",
        "gaussian",
        "mitchellcubic",
        "area",
    ] = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Array:
    """Do as ``tf.image.resize`` does. The result is float32, unless the method is "nearest"."""
    return _resizing.RESIZE.run(images, (size, method, preserve_aspect_ratio, antialias))


def crop_and_resize(
    image: ArrayLike,
    boxes: ArrayLike,
    box_indices: ArrayLike,
    crop_size: PerAxis,
    method: Literal["nearest", "bilinear"] = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Array:
    """Sample normalised ``(y1, x1, y2, x2)`` boxes into float32, as ``tf.image`` does.

    Examples
    --------
    >>> crop_and_resize([[[[0], [4], [8]]]], [[0, 0, 1, 0.5]], [0], (1, 3)).ravel()
    array([0., 2., 4.], dtype=float32)
    """
    with _errors_of("crop_and_resize"):
        joined = _regions.read_boxes(boxes, box_indices)
        return _regions.CROP.run(image, joined, (crop_size, method, extrapolation_value))
