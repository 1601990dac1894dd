"""The pooling and sampling functions of ``torch.nn.functional``, on NumPy arrays.

Names, arguments, defaults and results are PyTorch's, which this module never imports.

>>> import fastpool.torch as F
>>> F.max_pool2d([[[1, 5, 2, 0], [3, 4, 8, 6]]], 2)
array([[[5, 8]]])
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._api.pooling import as_exponent
from ._api.unpooling import unpool
from ._fractional import fractional_max_pool
from ._frontends.shared import (
    BASIC_MODES,
    OutputSize,
    by_rank,
    check_filled,
    check_fractional_fit,
    describe_images,
    image_grid,
    merge_axes,
    unpooled_sizes,
    unwrapped,
)
from ._old_dispatch import Sampler
from ._plan.cache import memoised
from ._plan.description import Pooling
from ._spec.arguments import (
    Array,
    PerAxis,
    Shape,
    as_array,
    as_flag,
    as_integer,
    as_real,
    check_dtype,
    errors_of,
    is_sequence,
    per_axis,
)
from ._window import Adaptive, Counting, Names, Sliding, adaptive_windows, sliding_windows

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
]

_NAMES = Names("input", "kernel_size")
_MODES = {2: (*BASIC_MODES, "bicubic", "cubic"), 3: BASIC_MODES}


def _pooled_axes(rank: int, shape: Shape, needs_channels: bool = True) -> Shape:
    if len(shape) not in (rank + 1, rank + 2):
        spatial = ("L", "H, W", "D, H, W")[rank - 1]
        raise ValueError(
            f"input has shape {shape}, but must be (N, C, {spatial}) or (C, {spatial})."
        )
    axes = tuple(range(len(shape) - rank, len(shape)))
    check_filled("input", shape, (axes[0] - 1, *axes) if needs_channels else axes)
    return axes


def _window(rank: int, kernel_size: Any, stride: Any, padding: Any) -> tuple[Shape, Shape, Shape]:
    sizes = per_axis("kernel_size", unwrapped(kernel_size), rank)
    absent = stride is None or (is_sequence(stride) and len(stride) == 0)
    strides = sizes if absent else per_axis("stride", unwrapped(stride), rank)
    return sizes, strides, per_axis("padding", unwrapped(padding), rank, least=0)


def _windows(
    rank: int, shape: Shape, window: tuple[Any, ...], counting: Counting = "real"
) -> dict[int, Sliding]:
    kernel_size, stride, padding, dilation, ceil_mode = window
    sizes, strides, pads = _window(rank, kernel_size, stride, padding)
    if any(pad > size // 2 for pad, size in zip(pads, sizes, strict=True)):
        raise ValueError(
            f"padding={padding!r} must be at most half of kernel_size={kernel_size!r}."
        )
    return sliding_windows(
        shape,
        _pooled_axes(rank, shape),
        sizes,
        strides,
        pads,
        unwrapped(dilation),
        rounding="ceil" if as_flag("ceil_mode", ceil_mode) else "floor",
        counting=counting,
        names=_NAMES,
    )


def _maximum(windows: dict[int, Any], return_indices: Any) -> Pooling:
    indexed = tuple(windows) if as_flag("return_indices", return_indices) else None
    return Pooling("max", windows, indexed=indexed)


def _describe_max(rank: int, shape: Shape, _: np.dtype, window: Any, indices: Any) -> Pooling:
    return _maximum(_windows(rank, shape, window), indices)


def _describe_average(
    rank: int, shape: Shape, dtype: np.dtype, window: Any, count_include_pad: Any, divisor: Any
) -> Pooling:
    if divisor is not None and as_integer("divisor_override", divisor, most=2**63 - 1) == 0:
        raise ValueError("divisor_override must not be 0.")
    padded = as_flag("count_include_pad", count_include_pad)
    whole = dtype == np.int64  # the one integer dtype that torch averages
    return Pooling(
        "mean",
        _windows(rank, shape, window, "padded" if padded else "real"),
        dtype if whole else None,
        divisor=None if divisor is None else int(divisor),
        counts=divisor is None,
        truncate=whole,
    )


def _describe_norm(rank: int, shape: Shape, _: np.dtype, window: Any, norm_type: Any) -> Pooling:
    windows, exponent = _windows(rank, shape, window), as_exponent("norm_type", norm_type)
    if math.isinf(exponent):
        return Pooling("norm", windows, exponent=exponent)
    # torch multiplies an average by the size of a whole window, even where one is cut short.
    cut = any(w.reach(range(w.count)).stop > w.length for w in windows.values())
    divisor = 1 / math.prod(w.size for w in windows.values()) if cut else None
    return Pooling("norm", windows, divisor=divisor, exponent=exponent, absolute=False)


def _adaptive(shape: Shape, axes: Shape, output_size: Any) -> dict[int, Adaptive]:
    if output_size is None:
        raise TypeError("output_size must be an integer, or one integer or None for each axis.")
    return adaptive_windows(shape, axes, output_size, array="input")


def _describe_adaptive_max(
    rank: int, shape: Shape, _: np.dtype, output_size: Any, indices: Any
) -> Pooling:
    return _maximum(_adaptive(shape, _pooled_axes(rank, shape), output_size), indices)


def _describe_adaptive_average(rank: int, shape: Shape, _: np.dtype, output_size: Any) -> Pooling:
    axes = _pooled_axes(rank, shape, needs_channels=False)
    return Pooling("mean", _adaptive(shape, axes, output_size))


@memoised
def _unpooled_sizes(rank: int, shape: Shape, window: Any, output_size: Any) -> dict[int, int]:
    return unpooled_sizes(shape, _pooled_axes(rank, shape), *_window(rank, *window), output_size)


def _unpool(rank: int, input: Any, indices: Any, window: Any, output_size: Any) -> Array:
    with errors_of(f"max_unpool{rank}d"):
        input, indices = as_array("input", input), as_array("indices", indices)
        sizes = _unpooled_sizes(rank, input.shape, window, output_size)
        return unpool(input, indices, sizes, ("input", "indices"))


def _fractional_counts(lengths: Shape, output_size: Any, output_ratio: Any) -> Shape:
    if output_size is not None:
        return per_axis("output_size", output_size, len(lengths), least=0)
    if output_ratio is None:
        raise ValueError("give either output_size or output_ratio.")
    given = output_ratio if is_sequence(output_ratio) else [output_ratio] * len(lengths)
    ratios = [as_real("output_ratio", ratio) for ratio in given]
    if len(ratios) != len(lengths) or not all(0 <= ratio < math.inf for ratio in ratios):
        raise ValueError(
            f"output_ratio={output_ratio!r} must be one positive number, or {len(lengths)} of them."
        )
    return tuple(int(length * ratio) for length, ratio in zip(lengths, ratios, strict=True))


def _fractional_samples(planes: Shape, rank: int, given: Any) -> list[Array]:
    """Give each pooled axis its samples, one a plane."""
    batch, channels = (1, *planes)[-2:]
    if given is None:
        given = np.random.random((batch, channels, rank))  # noqa: NPY002 (obeys np.random.seed)
    samples = as_array("_random_samples", given)
    if samples.shape[1:] != (channels, rank) or len(samples) < batch:
        raise ValueError(
            f"_random_samples has shape {samples.shape}, but must have {(batch, channels, rank)}."
        )
    if check_dtype("_random_samples", samples.dtype).kind in "biu":
        samples = samples.astype(np.float64)
    if not ((samples >= 0) & (samples <= 1)).all():
        raise ValueError("_random_samples must lie between 0 and 1.")
    # torch reads them as (W, H) in 2D, but as (D, H, W) in 3D.
    return [samples[:batch, :, n].reshape(planes) for n in ((1, 0) if rank == 2 else (0, 1, 2))]


@memoised
def _fractional_windows(
    rank: int, shape: Shape, kernel_size: Any, output_size: Any, output_ratio: Any
) -> tuple[Shape, Shape]:
    axes, sizes = _pooled_axes(rank, shape), per_axis("kernel_size", kernel_size, rank)
    counts = _fractional_counts(shape[-rank:], output_size, output_ratio)
    for axis, size, count in zip(axes, sizes, counts, strict=True):
        check_fractional_fit("input", shape, axis, size, count, spare=rank - 2)
    return sizes, counts


def _fractional(rank: int, input: Any, window: Any, return_indices: Any, samples: Any) -> Any:
    with errors_of(f"fractional_max_pool{rank}d"):
        input = as_array("input", input, allow_masked=True)
        check_dtype("input", input.dtype)
        sizes, counts = _fractional_windows(rank, input.shape, *window)
        samples = _fractional_samples(input.shape[:-rank], rank, samples)
        indexed = as_flag("return_indices", return_indices)
        return fractional_max_pool(input, sizes, counts, samples, indexed)


_MAX1, _MAX2, _MAX3 = by_rank("max_pool", _describe_max, "input")
_AVERAGE1, _AVERAGE2, _AVERAGE3 = by_rank("avg_pool", _describe_average, "input")
_NORM1, _NORM2, _NORM3 = by_rank("lp_pool", _describe_norm, "input")
_ADAPTIVE_MAX1, _ADAPTIVE_MAX2, _ADAPTIVE_MAX3 = by_rank(
    "adaptive_max_pool", _describe_adaptive_max, "input"
)
_ADAPTIVE_AVERAGE1, _ADAPTIVE_AVERAGE2, _ADAPTIVE_AVERAGE3 = by_rank(
    "adaptive_avg_pool", _describe_adaptive_average, "input"
)
_GRID = Sampler(
    "grid_sample", functools.partial(describe_images, "input", _MODES), ("input", "grid")
)


def max_pool1d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take the largest value in each window of a ``([N,] C, L)`` array.

    With `return_indices`, also give each winner's row-major offset within its own plane.

    Examples
    --------
    >>> max_pool1d([[1, 5, 2, 0]], 2, return_indices=True)
    (array([[5, 2]]), array([[1, 2]]))
    """
    return _MAX1.run(input, ((kernel_size, stride, padding, dilation, ceil_mode), return_indices))


def max_pool1d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> tuple[Array, Array]:
    """As `max_pool1d`, but always give (values, indices)."""
    return _MAX1.run(input, ((kernel_size, stride, padding, dilation, ceil_mode), True))


def max_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take the largest value in each window of a ``([N,] C, H, W)`` array."""
    return _MAX2.run(input, ((kernel_size, stride, padding, dilation, ceil_mode), return_indices))


def max_pool2d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> tuple[Array, Array]:
    """As `max_pool2d`, but always give (values, indices)."""
    return _MAX2.run(input, ((kernel_size, stride, padding, dilation, ceil_mode), True))


def max_pool3d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take the largest value in each window of a ``([N,] C, D, H, W)`` array."""
    return _MAX3.run(input, ((kernel_size, stride, padding, dilation, ceil_mode), return_indices))


def max_pool3d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> tuple[Array, Array]:
    """As `max_pool3d`, but always give (values, indices)."""
    return _MAX3.run(input, ((kernel_size, stride, padding, dilation, ceil_mode), True))


def avg_pool1d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Any:
    """Average each window of a ``([N,] C, L)`` array.

    Padding counts as zeros by default. An int64 average rounds toward zero.

    Examples
    --------
    >>> avg_pool1d([[2.0, 4.0, 6.0]], 2, padding=1)
    array([[1., 5.]])
    """
    window = kernel_size, stride, padding, 1, ceil_mode
    return _AVERAGE1.run(input, (window, count_include_pad, None))


def avg_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """Average each window of a ``([N,] C, H, W)`` array."""
    window = kernel_size, stride, padding, 1, ceil_mode
    return _AVERAGE2.run(input, (window, count_include_pad, divisor_override))


def avg_pool3d(
    input: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """Average each window of a ``([N,] C, D, H, W)`` array."""
    window = kernel_size, stride, padding, 1, ceil_mode
    return _AVERAGE3.run(input, (window, count_include_pad, divisor_override))


def lp_pool1d(
    input: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
) -> Any:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a ``([N,] C, L)`` array.

    As in torch, signs are kept, and the sum of a window that `ceil_mode` cuts short is scaled up
    to a whole window.

    Examples
    --------
    >>> lp_pool1d([[1.0, -3.0, 4.0]], 1, 2, ceil_mode=True)
    array([[-2.,  8.]])
    """
    return _NORM1.run(input, ((kernel_size, stride, 0, 1, ceil_mode), norm_type))


def lp_pool2d(
    input: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
) -> Any:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a ``([N,] C, H, W)`` array."""
    return _NORM2.run(input, ((kernel_size, stride, 0, 1, ceil_mode), norm_type))


def lp_pool3d(
    input: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
) -> Any:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a ``([N,] C, D, H, W)`` array."""
    return _NORM3.run(input, ((kernel_size, stride, 0, 1, ceil_mode), norm_type))


def adaptive_max_pool1d(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Reduce a ``([N,] C, L)`` array to `output_size` by maxima."""
    return _ADAPTIVE_MAX1.run(input, (output_size, return_indices))


def adaptive_max_pool1d_with_indices(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> tuple[Array, Array]:
    """As `adaptive_max_pool1d`, but always give (values, indices)."""
    return _ADAPTIVE_MAX1.run(input, (output_size, True))


def adaptive_max_pool2d(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Reduce a ``([N,] C, H, W)`` array to `output_size` by maxima."""
    return _ADAPTIVE_MAX2.run(input, (output_size, return_indices))


def adaptive_max_pool2d_with_indices(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> tuple[Array, Array]:
    """As `adaptive_max_pool2d`, but always give (values, indices)."""
    return _ADAPTIVE_MAX2.run(input, (output_size, True))


def adaptive_max_pool3d(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Reduce a ``([N,] C, D, H, W)`` array to `output_size` by maxima."""
    return _ADAPTIVE_MAX3.run(input, (output_size, return_indices))


def adaptive_max_pool3d_with_indices(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> tuple[Array, Array]:
    """As `adaptive_max_pool3d`, but always give (values, indices)."""
    return _ADAPTIVE_MAX3.run(input, (output_size, True))


def adaptive_avg_pool1d(input: ArrayLike, output_size: OutputSize) -> Any:
    """Reduce a ``([N,] C, L)`` array to `output_size` by averages."""
    return _ADAPTIVE_AVERAGE1.run(input, (output_size,))


def adaptive_avg_pool2d(input: ArrayLike, output_size: OutputSize) -> Any:
    """Reduce a ``([N,] C, H, W)`` array to `output_size` by averages."""
    return _ADAPTIVE_AVERAGE2.run(input, (output_size,))


def adaptive_avg_pool3d(input: ArrayLike, output_size: OutputSize) -> Any:
    """Reduce a ``([N,] C, D, H, W)`` array to `output_size` by averages."""
    return _ADAPTIVE_AVERAGE3.run(input, (output_size,))


def max_unpool1d(
    input: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[int] | None = None,
) -> Array:
    """Put the values of `max_pool1d` back at their `indices`, among zeros.

    Examples
    --------
    >>> max_unpool1d([[5, 2]], [[1, 2]], 2)
    array([[0, 5, 2, 0]])
    """
    return _unpool(1, input, indices, (kernel_size, stride, padding), output_size)


def max_unpool2d(
    input: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[int] | None = None,
) -> Array:
    """Put the values of `max_pool2d` back at their `indices`, among zeros."""
    return _unpool(2, input, indices, (kernel_size, stride, padding), output_size)


def max_unpool3d(
    input: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[int] | None = None,
) -> Array:
    """Put the values of `max_pool3d` back at their `indices`, among zeros."""
    return _unpool(3, input, indices, (kernel_size, stride, padding), output_size)


def fractional_max_pool2d(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: ArrayLike | None = None,
) -> Any:
    """Take maxima over randomly spaced windows of a ``([N,] C, H, W)`` array.

    Each plane's windows follow from its `_random_samples`, which are of shape ``(N, C, 2)`` and by
    default come from NumPy's global generator.

    Examples
    --------
    >>> fractional_max_pool2d(np.ones((3, 9, 12)), 2, output_ratio=0.7).shape
    (3, 6, 8)
    """
    window = kernel_size, output_size, output_ratio
    return _fractional(2, input, window, return_indices, _random_samples)


def fractional_max_pool2d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """As `fractional_max_pool2d`, but always give (values, indices)."""
    window = kernel_size, output_size, output_ratio
    return _fractional(2, input, window, True, _random_samples)


def fractional_max_pool3d(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: ArrayLike | None = None,
) -> Any:
    """Take maxima over randomly spaced windows of a ``([N,] C, D, H, W)`` array."""
    window = kernel_size, output_size, output_ratio
    return _fractional(3, input, window, return_indices, _random_samples)


def fractional_max_pool3d_with_indices(
    input: ArrayLike,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """As `fractional_max_pool3d`, but always give (values, indices)."""
    window = kernel_size, output_size, output_ratio
    return _fractional(3, input, window, True, _random_samples)


def grid_sample(
    input: ArrayLike,
    grid: ArrayLike,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Array:
    """Sample an ``(N, C, [D,] H, W)`` array at the normalised ``(x, y[, z])`` points of `grid`.

    Examples
    --------
    >>> grid_sample([[[[1.0, 3.0]]]], [[[[0.0, 0.0], [1.0, 0.0]]]], align_corners=False)
    array([[[[2. , 1.5]]]])
    """
    return _GRID.run(
        input, grid, (mode, padding_mode, False if align_corners is None else align_corners)
    )


def affine_grid(theta: ArrayLike, size: Sequence[int], align_corners: bool | None = None) -> Array:
    """Make the grid with which `grid_sample` applies `theta` and gives a result of shape `size`."""
    with errors_of("affine_grid"):
        aligned = False if align_corners is None else align_corners
        return image_grid(theta, size, aligned, "size", least=1)


def flatten(input: ArrayLike, start_dim: int = 0, end_dim: int = -1) -> Array:
    """Merge the axes from `start_dim` to `end_dim`, both included. Give a view if one exists.

    Examples
    --------
    >>> flatten(np.ones((2, 3, 4)), 1).shape
    (2, 12)
    """
    with errors_of("flatten"):
        return merge_axes(input, start_dim, end_dim, ("input", "start_dim", "end_dim"))
