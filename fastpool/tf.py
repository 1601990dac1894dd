"""The pooling functions of ``tf.nn``, on NumPy arrays.

Names, arguments, defaults and results are TensorFlow's, which this module never imports. Both
layouts work everywhere, averages leave the padding out, and `name` is ignored.

>>> import fastpool.tf as nn
>>> nn.max_pool2d(np.ones((1, 5, 5, 3)), ksize=3, strides=2, padding="SAME").shape
(1, 3, 3, 3)
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._frontends.shared import by_rank, indexed_maximum, spatial_axes, spatial_padding, unwrapped
from ._old_dispatch import Pooler
from ._plan.description import Operation, Pooling
from ._spec.arguments import (
    Array,
    Padding,
    PerAxis,
    Shape,
    as_dtype,
    as_flag,
    choose,
    is_sequence,
    per_axis,
)
from ._window import Names, Sliding, sliding_windows

__all__ = [
    "avg_pool",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_pool_with_argmax",
    "pool",
]

_SPATIAL = {1: "W", 2: "HW", 3: "DHW"}
_PADDINGS = {"SAME": "same", "VALID": "valid"}
_POOLING_TYPES: dict[str, Operation] = {"MAX": "max", "AVG": "mean"}
_NAMES = Names("input", "ksize", "strides")
_POOL_NAMES = Names("input", "window_shape", "strides", "padding", "dilations")


def _layout(rank: int | None, shape: Shape, data_format: Any) -> str:
    """Give the layout's name. Without a `rank`, the input decides."""
    if (spatial := _SPATIAL.get(rank or len(shape) - 2)) is None:
        raise ValueError(f"input has shape {shape}, but must have 3, 4 or 5 axes.")
    last, first = f"N{spatial}C", f"NC{spatial}"
    return choose("data_format", data_format, {None: last, last: last, first: first})


def _split(name: str, value: Any, layout: str) -> tuple[Shape, int]:
    """Give the spatial entries of `ksize` or `strides`, and the entry for the channels."""
    rank = len(layout) - 2
    if not is_sequence(value) or len(value) in (1, rank):
        return per_axis(name, 1 if value is None else unwrapped(value), rank), 1
    if len(value) != len(layout):
        lengths = " or ".join(map(str, sorted({1, rank, len(layout)})))
        raise ValueError(f"{name}={value!r} has {len(value)} entries, but must have {lengths}.")
    entries = dict(zip(layout, per_axis(name, value, len(layout)), strict=True))
    if entries["N"] != 1:
        raise ValueError(f"{name}={value!r} must be 1 for the batch axis.")
    return tuple(entries[letter] for letter in _SPATIAL[rank]), entries["C"]


def _padding(padding: Any, layout: str, sizes: Shape, explicit: bool, size_name: str) -> Any:
    if not (explicit and is_sequence(padding)):
        return choose("padding", padding, _PADDINGS)
    pairs = spatial_padding(padding, layout)
    if any(max(pair) >= size for pair, size in zip(pairs, sizes, strict=True)):
        raise ValueError(f"padding={padding!r} must be less than {size_name}={sizes}.")
    return pairs


def _windows(shape: Shape, layout: str, window: Any, plain_max: bool) -> dict[int, Sliding]:
    """Only a `plain_max`, in 1D or 2D with no indices, may pad explicitly or pool channels."""
    ksize, strides, padding = window
    axes = spatial_axes("input", shape, layout)
    (sizes, depth) = _split("ksize", ksize, layout)
    (steps, depth_step) = _split("strides", strides, layout)
    padding = _padding(padding, layout, sizes, plain_max, "ksize")
    if depth == depth_step == 1:
        return sliding_windows(shape, axes, sizes, steps, padding, allow_empty=True, names=_NAMES)
    if not plain_max:
        raise ValueError(f"ksize={ksize!r} and strides={strides!r} must be 1 for the channels.")
    channels = layout.index("C")
    if depth != depth_step or shape[channels] % depth or max(*sizes, *steps) > 1:
        raise ValueError(
            f"to pool channels, ksize={ksize!r} and strides={strides!r} must be equal, divide the "
            f"{shape[channels]} channels, and be 1 for every other axis."
        )
    return sliding_windows(shape, (channels,), depth, allow_empty=True, names=_NAMES)


def _describe_max(
    rank: int | None, shape: Shape, _: np.dtype, window: Any, data_format: Any
) -> Pooling:
    layout = _layout(rank, shape, data_format)
    return Pooling("max", _windows(shape, layout, window, plain_max="D" not in layout))


def _describe_average(
    rank: int | None, shape: Shape, _: np.dtype, window: Any, data_format: Any
) -> Pooling:
    layout = _layout(rank, shape, data_format)
    return Pooling("mean", _windows(shape, layout, window, plain_max=False))


def _describe_argmax(
    shape: Shape, _: np.dtype, window: Any, data_format: Any, output_dtype: Any, with_batch: Any
) -> Pooling:
    layout = _layout(2, shape, data_format)
    windows = _windows(shape, layout, window, plain_max=False)
    dtype = as_dtype("output_dtype", getattr(output_dtype, "as_numpy_dtype", output_dtype))
    if dtype not in (np.int32, np.int64):
        raise TypeError(f"output_dtype must be int32 or int64, not {dtype.name}.")
    first = 0 if as_flag("include_batch_in_index", with_batch) else 1
    return indexed_maximum(shape, windows, tuple(range(first, 4)), dtype)


def _describe_pool(
    shape: Shape, _: np.dtype, window: Any, pooling_type: Any, data_format: Any
) -> Pooling:
    window_shape, strides, padding, dilations = window
    operation = choose("pooling_type", pooling_type, _POOLING_TYPES)
    layout = _layout(None, shape, data_format)
    axes = spatial_axes("input", shape, layout)
    sizes = per_axis("window_shape", window_shape, len(axes))
    steps = per_axis("strides", 1 if strides is None else strides, len(axes))
    gaps = per_axis("dilations", 1 if dilations is None else dilations, len(axes))
    if any(step > size for step, size in zip(steps, sizes, strict=True)):
        raise ValueError(f"strides={strides!r} must not exceed window_shape={window_shape!r}.")
    explicit = operation == "max" and len(axes) == 2
    padding = _padding(padding, layout, sizes, explicit, "window_shape")
    if max(gaps) > 1 and (max(steps) > 1 or padding != "valid"):
        raise ValueError(f"dilations={dilations!r} needs strides of 1 and padding='VALID'.")
    windows = sliding_windows(
        shape, axes, sizes, steps, padding, gaps, allow_empty=True, names=_POOL_NAMES
    )
    return Pooling(operation, windows)


_MAX, _MAX1, _MAX2, _MAX3 = by_rank("max_pool", _describe_max, "input", (None, 1, 2, 3))
_AVERAGE, _AVERAGE1, _AVERAGE2, _AVERAGE3 = by_rank(
    "avg_pool", _describe_average, "input", (None, 1, 2, 3)
)
_ARGMAX = Pooler("max_pool_with_argmax", _describe_argmax, "input")
_POOL = Pooler("pool", _describe_pool, "input")


def max_pool(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: Padding,
    data_format: str | None = None,
    name: str | None = None,
) -> Any:
    """Take the largest value in each window of an array with 1, 2 or 3 spatial axes.

    `ksize` and `strides` are an integer, one for each spatial axis, or one for every axis. In 1D
    and 2D, `padding` may be a (before, after) pair for every axis, besides "SAME" or "VALID".

    Examples
    --------
    >>> max_pool([[[1], [5], [2]]], 2, 2, "SAME").ravel()
    array([5, 2])
    """
    return _MAX.run(input, ((ksize, strides, padding), data_format))


def max_pool1d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: Padding,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Any:
    """As `max_pool`, for an array with 1 spatial axis."""
    return _MAX1.run(input, ((ksize, strides, padding), data_format))


def max_pool2d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: Padding,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Any:
    """As `max_pool`, for an array with 2 spatial axes."""
    return _MAX2.run(input, ((ksize, strides, padding), data_format))


def max_pool3d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Any:
    """As `max_pool`, for an array with 3 spatial axes."""
    return _MAX3.run(input, ((ksize, strides, padding), data_format))


def avg_pool(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Any:
    """Average each window of an array with 1, 2 or 3 spatial axes.

    Examples
    --------
    >>> avg_pool([[[1.0], [5.0], [2.0]]], 2, 2, "SAME").ravel()
    array([3., 2.])
    """
    return _AVERAGE.run(input, ((ksize, strides, padding), data_format))


def avg_pool1d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: str,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Any:
    """As `avg_pool`, for an array with 1 spatial axis."""
    return _AVERAGE1.run(input, ((ksize, strides, padding), data_format))


def avg_pool2d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Any:
    """As `avg_pool`, for an array with 2 spatial axes."""
    return _AVERAGE2.run(input, ((ksize, strides, padding), data_format))


def avg_pool3d(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Any:
    """As `avg_pool`, for an array with 3 spatial axes."""
    return _AVERAGE3.run(input, ((ksize, strides, padding), data_format))


def max_pool_with_argmax(
    input: ArrayLike,
    ksize: PerAxis,
    strides: PerAxis | None,
    padding: str,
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
    window = ksize, strides, padding
    return _ARGMAX.run(input, (window, data_format, output_dtype, include_batch_in_index))


def pool(
    input: ArrayLike,
    window_shape: PerAxis,
    pooling_type: str,
    strides: PerAxis | None = None,
    padding: Padding = "VALID",
    data_format: str | None = None,
    dilations: PerAxis | None = None,
    name: str | None = None,
) -> Any:
    """Take the "MAX" or "AVG" of each window, whose cells may be `dilations` apart.

    Examples
    --------
    >>> pool([[[1], [5], [2], [0]]], [2], "MAX", dilations=[2]).ravel()
    array([2, 5])
    """
    return _POOL.run(
        input, ((window_shape, strides, padding, dilations), pooling_type, data_format)
    )
