"""The pooling and sampling functions of ``paddle.nn.functional``, on NumPy arrays.

Names, arguments, defaults and results are Paddle's, which this module never imports. `name` is
ignored. `pool2d`, `pool2d_max` and `flatten_contiguous_range` take a model file's attributes.

>>> import fastpool.paddle as F
>>> F.max_pool2d([[[[1, 5, 2, 0], [3, 4, 8, 6]]]], 2)
array([[[[5, 8]]]])
"""

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from ._api.pooling import as_exponent
from ._api.unpooling import unpool
from ._frontends.shared import (
    BASIC_MODES,
    OutputSize,
    by_rank,
    check_fractional_fit,
    describe_images,
    image_grid,
    indexed_maximum,
    merge_axes,
    reshapable,
    spatial_axes,
    spatial_padding,
    unpooled_sizes,
)
from ._old_dispatch import Pooler, Sampler
from ._plan.cache import memoised
from ._plan.description import Operation, Pooling
from ._spec.arguments import (
    Array,
    Padding,
    PerAxis,
    Shape,
    as_array,
    as_flag,
    as_real,
    choose,
    errors_of,
    is_sequence,
    per_axis,
)
from ._window import (
    Fractional,
    Names,
    Sliding,
    Windows,
    adaptive_windows,
    sliding_windows,
)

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

Function = TypeVar("Function", bound=Callable[..., Any])

_LAYOUTS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
_PADDINGS = {"SAME": "same", "VALID": "valid"}
_POOLING_TYPES: dict[str, Operation] = {"max": "max", "avg": "mean"}
_MODES = {2: BASIC_MODES, 3: BASIC_MODES}
_NAMES = Names(size="kernel_size")
_GRAPH_NAMES = Names(size="ksize", stride="strides", padding="paddings")
# The attributes in a model file that change no result.
_HINT = re.compile(r"is_test|(op|use)_\w+|with_quant_attr|(mkl|one)dnn_data_type")


def _aliases(**targets: str) -> Callable[[Function], Function]:
    """Let a function take torch's keywords too, where Paddle does."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def renamed(*arguments: Any, **keywords: Any) -> Any:
            if keywords.keys().isdisjoint(targets):
                return function(*arguments, **keywords)
            for alias in keywords.keys() & targets:
                if targets[alias] in keywords:
                    raise TypeError(
                        f"{function.__name__}: give {targets[alias]} or {alias}, not both."
                    )
                keywords[targets[alias]] = keywords.pop(alias)
            return function(*arguments, **keywords)

        return cast(Function, renamed)

    return decorate


def _layout(rank: int, data_format: Any) -> str:
    return choose("data_format", data_format, {layout: layout for layout in _LAYOUTS[rank]})


def _padding(padding: Any, layout: str, name: str = "padding") -> Any:
    """Translate each of Paddle's five ways to give padding."""
    rank = len(layout) - 2
    if isinstance(padding, str):
        return choose(name, padding.upper(), _PADDINGS)
    if is_sequence(padding) and any(map(is_sequence, padding)):
        return spatial_padding(padding, layout, name)
    if is_sequence(padding) and len(padding) == 2 * rank:
        return list(zip(padding[::2], padding[1::2], strict=True))
    return per_axis(name, padding, rank, least=0)


def _sliding(
    shape: Shape, layout: str, window: Any, exclusive: Any = True, names: Names = _NAMES
) -> dict[int, Sliding]:
    size, stride, padding, ceil_mode = window
    return sliding_windows(
        shape,
        spatial_axes("x", shape, layout),
        size,
        stride,
        _padding(padding, layout, names.padding),
        rounding="ceil_keep" if as_flag("ceil_mode", ceil_mode) else "truncate",
        counting="real" if as_flag("exclusive", exclusive) else "symmetric",
        allow_empty=True,
        names=names,
    )


def _windows(rank: int, shape: Shape, window: Any, exclusive: Any = True) -> dict[int, Sliding]:
    kernel_size, stride, padding, ceil_mode, data_format = window
    if isinstance(padding, str) and padding.upper() == "VALID" and as_flag("ceil_mode", ceil_mode):
        raise ValueError(f"padding={padding!r} needs ceil_mode=False.")
    layout = _layout(rank, data_format)
    return _sliding(shape, layout, (kernel_size, stride, padding, ceil_mode), exclusive)


def _maximum(shape: Shape, windows: Mapping[int, Windows], return_mask: Any) -> Pooling:
    if not as_flag("return_mask", return_mask):
        return Pooling("max", windows)
    if 1 in windows:
        raise ValueError("return_mask needs a data_format with the channels first.")
    return indexed_maximum(shape, windows, tuple(windows), np.dtype(np.int32))


def _describe_max(rank: int, shape: Shape, _: np.dtype, window: Any, return_mask: Any) -> Pooling:
    return _maximum(shape, _windows(rank, shape, window), return_mask)


def _describe_average(
    rank: int, shape: Shape, _: np.dtype, window: Any, exclusive: Any, divisor: Any
) -> Pooling:
    windows = _windows(rank, shape, window, exclusive)
    if divisor is not None:  # Paddle rescales the average, as if every window were whole
        divisor = as_real("divisor_override", divisor) / math.prod(w.size for w in windows.values())
    return Pooling("mean", windows, divisor=divisor)


def _describe_norm(rank: int, shape: Shape, _: np.dtype, window: Any, norm_type: Any) -> Pooling:
    kernel_size, stride, padding, ceil_mode, data_format = window
    if isinstance(padding, bool):  # torch has ceil_mode in this position
        window = kernel_size, stride, 0, padding or ceil_mode, data_format
    if (exponent := as_exponent("norm_type", norm_type)) == -math.inf:
        raise ValueError("norm_type must not be -inf.")
    return Pooling("norm", _windows(rank, shape, window), exponent=exponent, absolute=False)


def _describe_adaptive_max(
    rank: int, shape: Shape, _: np.dtype, output_size: Any, return_mask: Any
) -> Pooling:
    axes = spatial_axes("x", shape, _LAYOUTS[rank][0])
    return _maximum(shape, adaptive_windows(shape, axes, output_size), return_mask)


def _describe_adaptive_average(
    rank: int, shape: Shape, _: np.dtype, output_size: Any, data_format: Any
) -> Pooling:
    axes = spatial_axes("x", shape, _layout(rank, data_format))
    return Pooling("mean", adaptive_windows(shape, axes, output_size))


def _describe_fractional(
    rank: int, shape: Shape, _: np.dtype, window: Any, return_mask: Any
) -> Pooling:
    output_size, kernel_size, random_u = window
    if not 0 < (shift := as_real("random_u", random_u)) < 1:
        raise ValueError(f"random_u must lie strictly between 0 and 1, not {random_u!r}.")
    even = adaptive_windows(shape, spatial_axes("x", shape, _LAYOUTS[rank][0]), output_size)
    sizes = per_axis("kernel_size", 0 if kernel_size is None else kernel_size, rank, least=0)
    windows = {}
    for (axis, bins), size in zip(even.items(), sizes, strict=True):
        check_fractional_fit("x", shape, axis, size, bins.count)
        windows[axis] = Fractional(bins.length, bins.count, size, shift)
    return _maximum(shape, windows, return_mask)


def _drawn(random_u: Any) -> Any:
    return np.random.uniform(1e-7, 1) if random_u is None else random_u  # noqa: NPY002 (seedable)


def _check_hints(names: Iterable[str]) -> None:
    for name in names:
        if not _HINT.fullmatch(name):
            raise TypeError(f"there is no attribute {name!r}.")


def _describe_graph(
    types: Mapping[str, Operation],
    shape: Shape,
    _: np.dtype,
    window: Any,
    attributes: Any,
    *hints: str,
) -> Pooling:
    _check_hints(hints)
    ksize, strides, paddings, ceil_mode, padding_algorithm = window
    pooling_type, global_pooling, adaptive, exclusive, data_format = attributes
    operation = choose("pooling_type", pooling_type, types)
    layout = _layout(2, "NCHW" if data_format == "AnyLayout" else data_format)
    axes = spatial_axes("x", shape, layout)
    if as_flag("global_pooling", global_pooling):
        return Pooling(operation, adaptive_windows(shape, axes, 1, "ksize"))
    if as_flag("adaptive", adaptive):
        counts = per_axis("ksize", ksize, 2, least=0)
        return Pooling(operation, adaptive_windows(shape, axes, counts, "ksize"))
    padding = choose("padding_algorithm", padding_algorithm, {"EXPLICIT": paddings, **_PADDINGS})
    window = ksize, strides, padding, ceil_mode
    return Pooling(operation, _sliding(shape, layout, window, exclusive, _GRAPH_NAMES))


@memoised
def _unpooled_sizes(rank: int, shape: Shape, window: Any, output_size: Any) -> dict[int, int]:
    (kernel_size, stride, padding, data_format), layout = window, _LAYOUTS[rank][0]
    axes = spatial_axes("x", shape, choose("data_format", data_format, {layout: layout}))
    sizes = per_axis("kernel_size", kernel_size, rank)
    strides = sizes if stride is None else per_axis("stride", stride, rank)
    pads = per_axis("padding", padding, rank, least=0)
    return unpooled_sizes(shape, axes, sizes, strides, pads, output_size)


def _unpool(rank: int, x: Any, indices: Any, window: Any, output_size: Any) -> Array:
    with errors_of(f"max_unpool{rank}d"):
        x, indices = as_array("x", x), as_array("indices", indices)
        lengths = _unpooled_sizes(rank, x.shape, window, output_size)
        return unpool(x, indices, lengths, ("x", "indices"))


_MAX1, _MAX2, _MAX3 = by_rank("max_pool", _describe_max, "x")
_AVERAGE1, _AVERAGE2, _AVERAGE3 = by_rank("avg_pool", _describe_average, "x")
_NORM1, _NORM2 = by_rank("lp_pool", _describe_norm, "x", (1, 2))
_ADAPTIVE_MAX1, _ADAPTIVE_MAX2, _ADAPTIVE_MAX3 = by_rank(
    "adaptive_max_pool", _describe_adaptive_max, "x"
)
_ADAPTIVE_AVERAGE1, _ADAPTIVE_AVERAGE2, _ADAPTIVE_AVERAGE3 = by_rank(
    "adaptive_avg_pool", _describe_adaptive_average, "x"
)
_FRACTIONAL2, _FRACTIONAL3 = by_rank("fractional_max_pool", _describe_fractional, "x", (2, 3))
_GRID = Sampler("grid_sample", functools.partial(describe_images, "x", _MODES))
_GRAPH = Pooler("pool2d", functools.partial(_describe_graph, _POOLING_TYPES))
_GRAPH_MAX = Pooler("pool2d_max", functools.partial(_describe_graph, {"max": "max"}))


def max_pool1d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """Take the largest value in each window of an ``(N, C, L)`` array.

    With `return_mask`, also give each winner's row-major offset within its own plane, as int32.

    Examples
    --------
    >>> max_pool1d([[[1, 5, 2, 0]]], 2, return_mask=True)
    (array([[[5, 2]]]), array([[[1, 2]]], dtype=int32))
    """
    return _MAX1.run(x, ((kernel_size, stride, padding, ceil_mode, "NCL"), return_mask))


def max_pool2d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Take the largest value in each window of a batch of images."""
    return _MAX2.run(x, ((kernel_size, stride, padding, ceil_mode, data_format), return_mask))


def max_pool3d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """Take the largest value in each window of a batch of volumes."""
    return _MAX3.run(x, ((kernel_size, stride, padding, ceil_mode, data_format), return_mask))


def avg_pool1d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """Average each window of an ``(N, C, L)`` array, leaving out the padding if `exclusive`.

    Examples
    --------
    >>> avg_pool1d([[[2.0, 4.0, 6.0]]], 2, padding=1)
    array([[[2., 5.]]])
    """
    return _AVERAGE1.run(x, ((kernel_size, stride, padding, ceil_mode, "NCL"), exclusive, None))


def avg_pool2d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Average each window of a batch of images.

    As in Paddle, `divisor_override` gives ``average * prod(kernel_size) / divisor_override``.
    """
    window = kernel_size, stride, padding, ceil_mode, data_format
    return _AVERAGE2.run(x, (window, exclusive, divisor_override))


def avg_pool3d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """Average each window of a batch of volumes."""
    window = kernel_size, stride, padding, ceil_mode, data_format
    return _AVERAGE3.run(x, (window, exclusive, divisor_override))


@_aliases(input="x")
def lp_pool1d(
    x: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Any:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a batch of signals, keeping signs."""
    return _NORM1.run(x, ((kernel_size, stride, padding, ceil_mode, data_format), norm_type))


@_aliases(input="x")
def lp_pool2d(
    x: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Take ``sum(x ** p) ** (1 / p)`` over each window of a batch of images, keeping signs."""
    return _NORM2.run(x, ((kernel_size, stride, padding, ceil_mode, data_format), norm_type))


@_aliases(input="x", return_indices="return_mask")
def adaptive_max_pool1d(
    x: ArrayLike, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Reduce an ``(N, C, L)`` array to `output_size` by maxima."""
    return _ADAPTIVE_MAX1.run(x, (output_size, return_mask))


@_aliases(input="x", return_indices="return_mask")
def adaptive_max_pool2d(
    x: ArrayLike, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Reduce a batch of images to `output_size` by maxima."""
    return _ADAPTIVE_MAX2.run(x, (output_size, return_mask))


@_aliases(input="x", return_indices="return_mask")
def adaptive_max_pool3d(
    x: ArrayLike, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Reduce a batch of volumes to `output_size` by maxima."""
    return _ADAPTIVE_MAX3.run(x, (output_size, return_mask))


@_aliases(input="x")
def adaptive_avg_pool1d(x: ArrayLike, output_size: OutputSize, name: str | None = None) -> Any:
    """Reduce an ``(N, C, L)`` array to `output_size` by averages."""
    return _ADAPTIVE_AVERAGE1.run(x, (output_size, "NCL"))


@_aliases(input="x")
def adaptive_avg_pool2d(
    x: ArrayLike, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Any:
    """Reduce a batch of images to `output_size` by averages."""
    return _ADAPTIVE_AVERAGE2.run(x, (output_size, data_format))


@_aliases(input="x")
def adaptive_avg_pool3d(
    x: ArrayLike, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
) -> Any:
    """Reduce a batch of volumes to `output_size` by averages."""
    return _ADAPTIVE_AVERAGE3.run(x, (output_size, data_format))


def max_unpool1d(
    x: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    data_format: str = "NCL",
    output_size: Sequence[int] | None = None,
    name: str | None = None,
) -> Array:
    """Put the values of `max_pool1d` back at their `indices`, among zeros."""
    return _unpool(1, x, indices, (kernel_size, stride, padding, data_format), output_size)


def max_unpool2d(
    x: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    data_format: str = "NCHW",
    output_size: Sequence[int] | None = None,
    name: str | None = None,
) -> Array:
    """Put the values of `max_pool2d` back at their `indices`, among zeros."""
    return _unpool(2, x, indices, (kernel_size, stride, padding, data_format), output_size)


def max_unpool3d(
    x: ArrayLike,
    indices: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    data_format: str = "NCDHW",
    output_size: Sequence[int] | None = None,
    name: str | None = None,
) -> Array:
    """Put the values of `max_pool3d` back at their `indices`, among zeros."""
    return _unpool(3, x, indices, (kernel_size, stride, padding, data_format), output_size)


def fractional_max_pool2d(
    x: ArrayLike,
    output_size: OutputSize,
    kernel_size: PerAxis | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Take maxima over unevenly spaced windows of a batch of images.

    Without `kernel_size` the windows lie end to end. Their places follow from `random_u`, which by
    default comes from NumPy's global generator.

    Examples
    --------
    >>> fractional_max_pool2d([[[[2, 4, 3, 1, 5, 2, 3]]]], (1, 5), random_u=0.3)
    array([[[[2, 4, 1, 5, 3]]]])
    """
    return _FRACTIONAL2.run(x, ((output_size, kernel_size, _drawn(random_u)), return_mask))


def fractional_max_pool3d(
    x: ArrayLike,
    output_size: OutputSize,
    kernel_size: PerAxis | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Take maxima over unevenly spaced windows of a batch of volumes."""
    return _FRACTIONAL3.run(x, ((output_size, kernel_size, _drawn(random_u)), return_mask))


def grid_sample(
    x: ArrayLike,
    grid: ArrayLike,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Array:
    """Sample an ``(N, C, [D,] H, W)`` array at the normalised ``(x, y[, z])`` points of `grid`.

    Unlike in the other frameworks, corners are aligned by default.
    """
    return _GRID.run(x, grid, (mode, padding_mode, align_corners))


def affine_grid(
    theta: ArrayLike, out_shape: Sequence[int], align_corners: bool = True, name: str | None = None
) -> Array:
    """Make the grid with which `grid_sample` applies `theta` and gives a result of `out_shape`."""
    with errors_of("affine_grid"):
        return image_grid(theta, out_shape, align_corners, "out_shape")


@_aliases(input="x", start_dim="start_axis", end_dim="stop_axis")
def flatten(
    x: ArrayLike, start_axis: int = 0, stop_axis: int = -1, name: str | None = None
) -> Array:
    """Merge the axes from `start_axis` to `stop_axis`, both included. Give a view if one exists."""
    with errors_of("flatten"):
        return merge_axes(x, start_axis, stop_axis, ("x", "start_axis", "stop_axis"))


def pool2d(
    x: ArrayLike,
    ksize: PerAxis | None = None,
    strides: PerAxis = 1,
    paddings: PerAxis = 0,
    *,
    pooling_type: str = "avg",
    global_pooling: bool = False,
    adaptive: bool = False,
    exclusive: bool = True,
    ceil_mode: bool = False,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
    **hints: Any,
) -> Any:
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
    window = ksize, strides, paddings, ceil_mode, padding_algorithm
    return _GRAPH.run(
        x, (window, (pooling_type, global_pooling, adaptive, exclusive, data_format), *hints)
    )


def pool2d_max(
    x: ArrayLike,
    ksize: PerAxis | None = None,
    strides: PerAxis = 1,
    paddings: PerAxis = 0,
    *,
    pooling_type: str = "max",
    global_pooling: bool = False,
    adaptive: bool = False,
    exclusive: bool = True,
    ceil_mode: bool = False,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
    **hints: Any,
) -> Any:
    """Run a `pool2d` that takes maxima, under the name that Paddle.js gives it."""
    window = ksize, strides, paddings, ceil_mode, padding_algorithm
    return _GRAPH_MAX.run(
        x, (window, (pooling_type, global_pooling, adaptive, exclusive, data_format), *hints)
    )


def flatten_contiguous_range(
    x: ArrayLike, start_axis: int = 1, stop_axis: int = 1, axis: int | None = None, **hints: Any
) -> Array:
    """Run the graph operator behind `flatten`, which always copies. It ignores `axis` and `hints`.

    Examples
    --------
    >>> flatten_contiguous_range(np.ones((2, 3, 4, 5)), start_axis=1, stop_axis=2).shape
    (2, 12, 5)
    """
    with errors_of("flatten_contiguous_range"):
        _check_hints(hints)
        copy = reshapable("x", x).copy()
        return merge_axes(copy, start_axis, stop_axis, ("x", "start_axis", "stop_axis"))


flatten_continuous_range = flatten_contiguous_range
