"""Reads the arguments of torch's sliding and adaptive pooling."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._api.pooling import as_exponent
from ..._spec.arguments import Shape, as_flag, as_integer, is_sequence, per_axis
from ..._spec.operations import OperationName
from ..._spec.pooling import Names, Pooling, adaptive_rules, sliding_rules
from ..._spec.windows import Counting, Rule, Sliding
from ..layouts import by_rank, unwrapped

_NAMES = Names("input", "kernel_size")


def pooled_axes(rank: int, ndim: int) -> Shape:
    if ndim not in (rank + 1, rank + 2):
        spatial = ("L", "H, W", "D, H, W")[rank - 1]
        raise ValueError(
            f"input has {ndim} dimensions, but must be (N, C, {spatial}) or (C, {spatial})."
        )
    return tuple(range(ndim - rank, ndim))


def filled_axes(rank: int, shape: Shape) -> Shape:
    """Give the pooled axes of a shape of which only the batch may be empty."""
    axes = pooled_axes(rank, len(shape))
    if 0 in shape[-rank - 1 :]:
        axis = shape.index(0, axes[0] - 1)
        raise ValueError(f"axis {axis} of input (shape {shape}) must not be empty.")
    return axes


def read_window(
    rank: int, kernel_size: Any, stride: Any, padding: Any
) -> tuple[Shape, Shape, Shape]:
    """Give the size, stride and padding of each axis."""
    sizes = per_axis("kernel_size", unwrapped(kernel_size), rank)
    absent = stride is None or (is_sequence(stride) and len(stride) == 0)
    strides = sizes if absent else per_axis("stride", unwrapped(stride), rank)
    return sizes, strides, per_axis("padding", unwrapped(padding), rank, least=0)


def _sliding(
    axes: Shape,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: Any,
    counting: Counting = "real",
) -> dict[int, Sliding]:
    sizes, strides, pads = read_window(len(axes), kernel_size, stride, padding)
    if any(pad > size // 2 for pad, size in zip(pads, sizes, strict=True)):
        raise ValueError(
            f"padding={padding!r} must be at most half of kernel_size={kernel_size!r}."
        )
    return sliding_rules(
        axes,
        sizes,
        strides,
        pads,
        unwrapped(dilation),
        rounding="ceil" if as_flag("ceil_mode", ceil_mode) else "floor",
        counting=counting,
        names=_NAMES,
    )


def _adaptive(axes: Shape, output_size: Any) -> Mapping[int, Rule]:
    if output_size is None:
        raise TypeError("output_size must be an integer, or one integer or None for each axis.")
    return adaptive_rules(axes, output_size)


def _pooling(operation: OperationName, windows: Mapping[int, Rule], **fields: Any) -> Pooling:
    """Describe a pooling of which only the batch may be empty."""
    channels = min(windows) - 1
    return Pooling(operation, windows, names=_NAMES, nonempty=(channels, *windows), **fields)


def _maximum(windows: Mapping[int, Rule], return_indices: Any) -> Pooling:
    indexed = tuple(windows) if as_flag("return_indices", return_indices) else None
    return _pooling("max", windows, indexed=indexed)


def _describe_max(
    rank: int,
    ndim: int,
    _: np.dtype,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: Any,
    return_indices: Any,
) -> Pooling:
    windows = _sliding(pooled_axes(rank, ndim), kernel_size, stride, padding, dilation, ceil_mode)
    return _maximum(windows, return_indices)


def _describe_average(
    rank: int,
    ndim: int,
    dtype: np.dtype,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: Any,
    count_include_pad: Any,
    divisor_override: Any = None,
) -> Pooling:
    divisor = None
    if divisor_override is not None:
        divisor = as_integer("divisor_override", divisor_override, most=2**63 - 1)
    if divisor == 0:
        raise ValueError("divisor_override must not be 0.")
    counting: Counting = "padded" if as_flag("count_include_pad", count_include_pad) else "real"
    whole = dtype == np.int64  # the one integer dtype that torch averages
    return _pooling(
        "mean",
        _sliding(pooled_axes(rank, ndim), kernel_size, stride, padding, 1, ceil_mode, counting),
        dtype=dtype if whole else None,
        divisor=divisor,
        counts=divisor is None,
        truncate=whole,
    )


def _describe_norm(
    rank: int, ndim: int, _: np.dtype, norm_type: Any, kernel_size: Any, stride: Any, ceil_mode: Any
) -> Pooling:
    windows = _sliding(pooled_axes(rank, ndim), kernel_size, stride, 0, 1, ceil_mode)
    if math.isinf(exponent := as_exponent("norm_type", norm_type)):
        return _pooling("norm", windows, exponent=exponent)
    # torch multiplies an average by the size of a whole window, even where one is cut short.
    divisor = 1 / math.prod(rule.size for rule in windows.values()) if ceil_mode else None
    return _pooling("norm", windows, divisor=divisor, exponent=exponent, absolute=False)


def _describe_adaptive_max(
    rank: int, ndim: int, _: np.dtype, output_size: Any, return_indices: Any
) -> Pooling:
    return _maximum(_adaptive(pooled_axes(rank, ndim), output_size), return_indices)


def _describe_adaptive_average(rank: int, ndim: int, _: np.dtype, output_size: Any) -> Pooling:
    axes = pooled_axes(rank, ndim)  # here alone, torch lets the channels be empty
    return Pooling("mean", _adaptive(axes, output_size), names=_NAMES, nonempty=axes)


MAX = by_rank("max_pool", _describe_max, "input")
AVERAGE = by_rank("avg_pool", _describe_average, "input")
NORM = by_rank("lp_pool", _describe_norm, "input")
ADAPTIVE_MAX = by_rank("adaptive_max_pool", _describe_adaptive_max, "input")
ADAPTIVE_AVERAGE = by_rank("adaptive_avg_pool", _describe_adaptive_average, "input")
POOLERS = [
    pooler
    for family in (MAX, AVERAGE, NORM, ADAPTIVE_MAX, ADAPTIVE_AVERAGE)
    for pooler in family.values()
]
