"""The native sampling functions."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.sampling.locate import TAPS, Mode, Padding
from .._old_dispatch import Sampler
from .._plan.description import Sampling
from .._spec.arguments import (
    Array,
    PerAxis,
    Shape,
    as_array,
    as_axes,
    as_flag,
    as_real,
    check_dtype,
    choose,
    errors_of,
    is_sequence,
    per_axis,
    shares_doc,
)

_MODES: dict[str, Mode] = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "cubic": "cubic",
    "bicubic": "cubic",
}
_GRID_PADDINGS: dict[str, Padding] = {
    "zeros": "constant",
    "border": "border",
    "reflection": "reflection",
}
_PADDINGS: dict[str, Padding] = {
    "constant": "constant",
    "border": "border",
    "reflection": "reflection",
    "wrap": "wrap",
}
_MOST_TAPS = 256  # a point's taps are unrolled

_documents_pixels = shares_doc(
    "{pixels}",
    """axis : int or tuple of int, optional
        The axis of each coordinate. Defaults to the last ones. All other axes are channels.
    mode : {"linear", "nearest", "cubic"}, optional
        Nearest rounds half to even and copies values untouched. Cubic is Keys' with a = -0.75.
    padding_mode : {"constant", "border", "reflection", "wrap"}, optional
        What lies outside: `fill`, the edge pixel, a mirror image that repeats the edge pixel, or
        the far side.
    fill : number, optional
        Also the value at a NaN coordinate, and at an infinite one that is reflected or wrapped.
    out : ndarray, optional
        Where to put the result. It must have its shape and dtype, and may overlap an input.""",
)


def _checked_mode(mode: Any, shape: Shape, axes: Shape, name: str) -> Mode:
    chosen = choose("mode", mode, _MODES)
    if TAPS[chosen] ** len(axes) > _MOST_TAPS:
        raise ValueError(
            f"mode={mode!r} on {len(axes)} axes would blend over {_MOST_TAPS} cells a point."
        )
    for axis in axes:
        if not shape[axis]:
            raise ValueError(
                f"axis {axis} of {name} (shape {shape}) is empty: it has nothing to sample."
            )
    return chosen


def describe_grid(
    shape: Shape,
    grid: Shape,
    mode: Any,
    padding_mode: Any,
    align_corners: Any,
    channel_axis: Any = 1,
    *,
    names: tuple[str, str] = ("x", "grid"),
    rounds_first: bool = False,
    truncate: bool = False,
) -> Sampling:
    """Check the arguments of a grid sampling."""
    if len(shape) < 3:
        raise ValueError(
            f"{names[0]} has shape {shape}, but needs batch, channel and spatial axes."
        )
    rank = len(shape) - 2
    if len(grid) < 2 or grid[0] != shape[0] or grid[-1] != rank:
        raise ValueError(
            f"{names[1]} has shape {grid}, but {names[0]} (shape {shape}) needs "
            f"({shape[0]}, *points, {rank}): the same batch, and a coordinate per spatial axis."
        )
    if is_sequence(channel_axis) or as_axes(
        "channel_axis", channel_axis, len(shape), names[0]
    ) not in ((1,), (rank + 1,)):
        raise ValueError(f"channel_axis must be 1 or -1, not {channel_axis!r}.")
    points = grid[1:-1]
    if channel_axis % len(shape) == 1:
        axes, result, carried = range(2, rank + 2), (*shape[:2], *points), {0: 0, 1: 1}
    else:
        axes, result = range(1, rank + 1), (shape[0], *points, shape[-1])
        carried = {0: 0, len(result) - 1: rank + 1}
    return Sampling(
        "grid",
        tuple(axes),
        result,
        carried,
        ((0, *(axis for axis in range(len(result)) if axis not in carried)),),
        _checked_mode(mode, shape, tuple(axes), names[0]),
        choose("padding_mode", padding_mode, _GRID_PADDINGS),
        as_flag("align_corners", align_corners),
        rounds_first,
        truncate,
    )


def _sampled_axes(name: str, count: int, axis: Any, shape: Shape) -> Shape:
    if not 1 <= count <= len(shape):
        raise ValueError(
            f"{name} is for {count} axes, but x has shape {shape}. Its first axis must run over "
            "the sampled axes; for a list of (row, column) points, pass its transpose."
        )
    axes = (
        tuple(range(len(shape) - count, len(shape)))
        if axis is None
        else as_axes("axis", axis, len(shape))
    )
    if len(axes) != count:
        raise ValueError(f"axis={axis!r} names {len(axes)} axes, but {name} is for {count}.")
    return axes


def _in_pixels(
    shape: Shape, axes: Shape, mode: Any, padding_mode: Any, fill: Any
) -> dict[str, Any]:
    exact = isinstance(fill, numbers.Integral) and abs(int(fill)) < 2**64
    return {
        "mode": _checked_mode(mode, shape, axes, "x"),
        "padding": choose("padding_mode", padding_mode, _PADDINGS),
        "fill": int(fill) if exact else as_real("fill", fill),
    }


def _describe_points(shape: Shape, *arguments: Any) -> Sampling:
    *shapes, axis, mode, padding_mode, fill = arguments
    axes = _sampled_axes("coordinates", len(shapes), axis, shape)
    try:
        points = np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            f"coordinates have shapes {shapes}, which do not broadcast together."
        ) from None
    first, end = min(axes), min(axes) + len(points)
    after = [axis for axis in range(first, len(shape)) if axis not in axes]
    result = (*shape[:first], *points, *(shape[axis] for axis in after))
    carried = {**dict(enumerate(range(first))), **dict(enumerate(after, end))}
    spans = tuple(tuple(range(end - len(each), end)) for each in shapes)
    return Sampling(
        "points", axes, result, carried, spans, **_in_pixels(shape, axes, mode, padding_mode, fill)
    )


def _describe_warp(shape: Shape, *arguments: Any) -> Sampling:
    *shapes, axis, mode, padding_mode, fill = arguments
    axes = _sampled_axes("displacement", len(shapes), axis, shape)
    spans = []
    for number, each in enumerate(shapes):
        span = (
            range(len(shape))
            if len(each) == len(shape)
            else sorted(axes)[max(len(axes) - len(each), 0) :]
        )
        if len(span) != len(each) or any(
            n not in (1, shape[a]) for n, a in zip(each, span, strict=True)
        ):
            raise ValueError(
                f"displacement[{number}] has shape {each}. It must broadcast to the sampled axes, "
                f"{tuple(shape[a] for a in sorted(axes))}, or have all the axes of x, {shape}."
            )
        spans.append(tuple(span))
    carried = {axis: axis for axis in range(len(shape)) if axis not in axes}
    return Sampling(
        "displacement",
        axes,
        shape,
        carried,
        tuple(spans),
        **_in_pixels(shape, axes, mode, padding_mode, fill),
    )


def _describe_affine(
    shape: Shape, rank: int, output_size: Any, axis: Any, mode: Any, padding_mode: Any, fill: Any
) -> Sampling:
    axes = _sampled_axes("matrix", rank, axis, shape)
    sizes = (
        {}
        if output_size is None
        else dict(zip(axes, per_axis("output_size", output_size, rank, 0, 2**62), strict=True))
    )
    result = tuple(sizes.get(axis, length) for axis, length in enumerate(shape))
    carried = {axis: axis for axis in range(len(shape)) if axis not in axes}
    return Sampling(
        "affine", axes, result, carried, (), **_in_pixels(shape, axes, mode, padding_mode, fill)
    )


GRID = Sampler("grid_sample", describe_grid)
POINTS = Sampler("sample", _describe_points, ("x", "coordinates"))
WARP = Sampler("warp", _describe_warp, ("x", "displacement"))
AFFINE = Sampler("warp_affine", _describe_affine, ("x", "matrix"))


def as_coordinates(name: str, coordinates: Any) -> tuple[Array, ...]:
    """Give one array for each axis, from a sequence or along an array's first axis."""
    if not isinstance(coordinates, list | tuple):
        coordinates = as_array(name, coordinates)
        if not coordinates.ndim:
            raise TypeError(
                f"{name} must hold one array for each sampled axis, not a single number."
            )
    return tuple([as_array(name, each) for each in coordinates])


def as_matrix(matrix: Any) -> Array:
    """Give a fresh float64 array of shape (rank, rank + 1)."""
    matrix = as_array("matrix", matrix)
    check_dtype("matrix", matrix.dtype)
    rows, columns = matrix.shape if matrix.ndim == 2 else (0, 0)
    if rows == columns > 1 and matrix[-1].tolist() == [0] * (rows - 1) + [1]:
        rows -= 1
    if columns != rows + 1 or not rows:
        raise ValueError(
            f"matrix has shape {matrix.shape}. For n axes it must be (n, n + 1), or square with "
            "a last row of (0, ..., 0, 1)."
        )
    return np.array(matrix[:rows], np.float64, order="C")


def grid_sample(
    x: ArrayLike,
    grid: ArrayLike,
    *,
    mode: str = "linear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    channel_axis: int = 1,
    out: Array | None = None,
) -> Array:
    """Sample a batch at a normalised grid, as neural networks do.

    Parameters
    ----------
    x : array_like
        Of shape ``(N, C, *spatial)``, in any memory order.
    grid : array_like
        Of shape ``(N, *points, rank)``. Each point is ``(x, y[, z])``, the last spatial axis
        first, and -1 to 1 spans an axis. NaN is read as -1.
    mode : {"linear", "nearest", "cubic"}, optional
        Or "bilinear" and "bicubic", at any rank. Cubic is Keys' with a = -0.75.
    padding_mode : {"zeros", "border", "reflection"}, optional
        What lies outside `x`.
    align_corners : bool, optional
        Put -1 and 1 on the centres of the corner pixels, rather than on their outer edges.
    channel_axis : {1, -1}, optional
        -1 takes `x` as ``(N, *spatial, C)`` and gives ``(N, *points, C)``.
    out : ndarray, optional
        Where to put the result. It must have its shape and dtype, and may overlap an input.

    Returns
    -------
    ndarray
        Of shape ``(N, C, *points)`` and the dtype of `x`. Integers round and saturate.

    Examples
    --------
    >>> grid_sample([[[[0.0, 2.0], [4.0, 6.0]]]], [[[[0, 0], [1, -1]]]], align_corners=True)
    array([[[[3., 2.]]]])
    """
    return GRID.run(x, grid, (mode, padding_mode, align_corners, channel_axis), out)


def _at_arrays(
    sampler: Sampler, x: Any, given: Any, attributes: tuple[Any, ...], out: Any
) -> Array:
    with errors_of(sampler.name):
        x, coordinates = as_array("x", x), as_coordinates(sampler.input_names[1], given)
        return sampler.plan(x, coordinates, attributes).run(x, coordinates, out)


@_documents_pixels
def sample(
    x: ArrayLike,
    coordinates: ArrayLike | Sequence[ArrayLike],
    *,
    axis: PerAxis | None = None,
    mode: str = "linear",
    padding_mode: str = "constant",
    fill: float = 0,
    out: Array | None = None,
) -> Array:
    """Sample at pixel coordinates, in array order.

    Parameters
    ----------
    x : array_like
        Values to sample, in any memory order.
    coordinates : sequence of array_like
        One array for each sampled axis, broadcast together. A whole number gives that pixel
        exactly, even beside a NaN.
    {pixels}

    Returns
    -------
    ndarray
        Like `x`, with the coordinates' shape in place of the sampled axes. Integers round and
        saturate.

    Examples
    --------
    >>> sample([[0.0, 2.0], [4.0, 6.0]], ([0.5, 1, 9], [0.5, 0, 0]), fill=-1)
    array([ 3.,  4., -1.])
    """
    return _at_arrays(POINTS, x, coordinates, (axis, mode, padding_mode, fill), out)


@_documents_pixels
def warp(
    x: ArrayLike,
    displacement: ArrayLike | Sequence[ArrayLike],
    *,
    axis: PerAxis | None = None,
    mode: str = "linear",
    padding_mode: str = "constant",
    fill: float = 0,
    out: Array | None = None,
) -> Array:
    """Sample at each pixel's own position plus a displacement.

    Parameters
    ----------
    x : array_like
        Values to sample, in any memory order.
    displacement : sequence of array_like
        One array for each sampled axis, in pixels. Each broadcasts to the shape of the sampled
        axes, or has as many axes as `x` so as to differ over a batch.
    {pixels}

    Returns
    -------
    ndarray
        Of the shape and dtype of `x`. A displacement of zero returns `x` bit for bit.

    Examples
    --------
    >>> warp([0.0, 2.0, 4.0], [0.5], padding_mode="border")
    array([1., 3., 4.])
    """
    return _at_arrays(WARP, x, displacement, (axis, mode, padding_mode, fill), out)


@_documents_pixels
def warp_affine(
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = None,
    *,
    axis: PerAxis | None = None,
    mode: str = "linear",
    padding_mode: str = "constant",
    fill: float = 0,
    out: Array | None = None,
) -> Array:
    """Sample at ``matrix @ (*index, 1)`` for each index of the result. No grid is built.

    Parameters
    ----------
    x : array_like
        Values to sample, in any memory order.
    matrix : array_like
        From result to input, in array order: ``(n, n + 1)``, or its square homogeneous form.
    output_size : int or tuple of int, optional
        Result length along each sampled axis. Defaults to that of `x`.
    {pixels}

    Examples
    --------
    >>> warp_affine([[1, 2], [3, 4]], [[0, 1, 0], [1, 0, 0]])
    array([[1, 3],
           [2, 4]])
    """
    with errors_of("warp_affine"):
        x, matrix = as_array("x", x), as_matrix(matrix)
        plan = AFFINE.plan(x, (), (len(matrix), output_size, axis, mode, padding_mode, fill))
        return plan.run(x, (), out, matrix)
