"""Checks the arguments of the sampling functions, and describes their calls."""

import contextlib
import numbers
from typing import Any

import numpy as np

from .arguments import (
    Array,
    Shape,
    as_array,
    as_axes,
    as_dtype,
    as_flag,
    as_real,
    choose,
    is_masked,
    is_sequence,
    per_axis,
)
from .dtypes import check_number
from .sampling import TAPS, Border, Mode, Sampling
from .sampling_sources import Displacement, Grid, Matrix, Points, Source

# The keywords of the functions that work in pixels, as the caller gave them: axis, mode,
# padding_mode and fill, then optionally skipna, nodata and dtype.
Options = tuple[Any, ...]

_MODES: dict[str, Mode] = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "cubic": "cubic",
    "bicubic": "cubic",
}
_GRID_BORDERS: dict[str, Border] = {
    "zeros": "constant",
    "border": "border",
    "reflection": "reflection",
}
_BORDERS: dict[str, Border] = {
    "constant": "constant",
    "border": "border",
    "reflection": "reflection",
    "mirror": "mirror",
    "wrap": "wrap",
}
_MOST_TAPS = 256  # a point's taps are unrolled
_MOST_AXES = 64  # of a NumPy array
_POINTS_HINT = " For a list of (row, column) points, move its last axis to the front."


def _as_mode(mode: Any, rank: int) -> Mode:
    chosen = choose("mode", mode, _MODES)
    if TAPS[chosen] ** rank > _MOST_TAPS:
        raise ValueError(
            f"mode={mode!r} on {rank} axes would blend over {_MOST_TAPS} cells a point."
        )
    return chosen


def describe_grid(
    ndim: int,
    grid_ndim: int,
    mode: Any,
    padding_mode: Any,
    align_corners: Any,
    channel_axis: Any = 1,
    *,
    names: tuple[str, str] = ("x", "grid"),
    rounds_first: bool = False,
    truncate: bool = False,
) -> Sampling:
    if ndim < 3:
        raise ValueError(f"{names[0]} has {ndim} axes, but needs batch, channel and spatial axes.")
    channel = (
        () if is_sequence(channel_axis) else as_axes("channel_axis", channel_axis, ndim, names[0])
    )
    if channel not in ((1,), (ndim - 1,)):
        raise ValueError(f"channel_axis must be 1 or -1, not {channel_axis!r}.")
    aligned, rank = as_flag("align_corners", align_corners), ndim - 2
    source = Grid(names, ndim, grid_ndim, channel != (1,), aligned, rounds_first)
    borders = (choose("padding_mode", padding_mode, _GRID_BORDERS),) * rank
    return Sampling(source, _as_mode(mode, rank), borders, truncate=truncate)


def describe_points(ndim: int, *arguments: Any) -> Sampling:
    *ndims, options = arguments
    axes = _sampled_axes("coordinates", len(ndims), options[0], ndim, _POINTS_HINT)
    return _in_pixels(Points(ndim, axes, ndims), *options[1:])


def describe_displacement(ndim: int, *arguments: Any) -> Sampling:
    *ndims, options = arguments
    axes = _sampled_axes("displacement", len(ndims), options[0], ndim)
    return _in_pixels(Displacement(ndim, axes, ndims), *options[1:])


def describe_matrix(
    ndim: int, matrix_ndim: int, shape: Shape, output_size: Any, options: Options
) -> Sampling:
    """`shape` is that of the matrix's last two axes."""
    rank, leading = shape[1] - 1, matrix_ndim - 2
    axes = _sampled_axes("matrix", rank, options[0], ndim)
    if leading > min(axes):
        raise ValueError(
            f"matrix has {leading} leading axes, which are those of x, but axis {min(axes)} of x "
            "is sampled."
        )
    sizes = None if output_size is None else as_output_size(output_size, shape)
    return _in_pixels(Matrix(ndim, axes, leading, sizes, shape[0] > rank), *options[1:])


def as_output_size(output_size: Any, matrix_shape: Shape) -> Shape:
    return per_axis("output_size", output_size, matrix_shape[1] - 1, 0, 2**62)


def _sampled_axes(name: str, count: int, axis: Any, ndim: int, hint: str = "") -> Shape:
    if not 1 <= count <= ndim:
        raise ValueError(f"{name} is for {count} axes, but x has {ndim}.{hint}")
    axes = tuple(range(ndim - count, ndim)) if axis is None else as_axes("axis", axis, ndim)
    if len(axes) != count:
        raise ValueError(f"axis={axis!r} names {len(axes)} axes, but {name} is for {count}.{hint}")
    return axes


def _in_pixels(
    source: Source,
    mode: Any,
    padding_mode: Any,
    fill: Any,
    skipna: Any = False,
    nodata: Any = None,
    dtype: Any = None,
) -> Sampling:
    rank = len(source.axes)
    names = padding_mode if isinstance(padding_mode, list | tuple) else [padding_mode] * rank
    if len(names) != rank:
        raise ValueError(
            f"padding_mode={padding_mode!r} has {len(names)} entries, but there are {rank} axes."
        )
    return Sampling(
        source,
        _as_mode(mode, rank),
        tuple(choose("padding_mode", name, _BORDERS) for name in names),
        _as_fill(fill),
        None if dtype is None else _as_result_dtype(dtype),
        as_flag("skipna", skipna),
        None if nodata is None else _as_number("nodata", nodata),
    )


def _as_number(name: str, value: Any) -> float:
    """Keep an integer exact, which a float may not."""
    if is_masked(value):
        raise TypeError(f"{name} must be a real number, not a masked one.")
    value = value[()] if isinstance(value, np.ndarray) else value
    exact = isinstance(value, numbers.Integral) and abs(int(value)) < 2**64
    return int(value) if exact else as_real(name, value)


def _as_result_dtype(dtype: Any) -> np.dtype:
    with contextlib.suppress(TypeError):
        if np.dtype(dtype).kind == "c":
            return check_number("dtype", np.dtype(dtype))
    return as_dtype("dtype", dtype)


def _as_fill_number(value: Any) -> complex:
    is_complex = isinstance(value, complex | np.complexfloating)
    return complex(value) if is_complex else _as_number("fill", value)


def _as_fill(fill: Any) -> Array:
    if not is_sequence(fill):
        return np.array(_as_fill_number(fill), object)
    given = np.array(fill if isinstance(fill, list | tuple) else as_array("fill", fill), object)
    return np.array([_as_fill_number(each) for each in given.flat], object).reshape(given.shape)


def as_coordinates(name: str, coordinates: Any) -> tuple[Array, ...]:
    """Give one array for each axis, from a sequence or along an array's first axis."""
    if not isinstance(coordinates, list | tuple):
        coordinates = as_array(name, coordinates)
        if not coordinates.ndim:
            raise TypeError(
                f"{name} must hold one array for each sampled axis, not a single number."
            )
    if len(coordinates) > _MOST_AXES:  # refused before it is split, which would take long
        raise ValueError(f"{name} is for {len(coordinates)} axes, more than x has.{_POINTS_HINT}")
    if isinstance(coordinates, np.ndarray):
        return tuple([coordinates[number, ...] for number in range(len(coordinates))])
    return tuple([as_array(name, each) for each in coordinates])


def as_displacement(displacement: Any, shape: Shape, axis: Any) -> tuple[Array, ...]:
    """Do as `as_coordinates` does, and recognise the layouts of other libraries' flows."""
    if not isinstance(displacement, list | tuple):
        displacement = as_array("displacement", displacement)
        flow = displacement.shape
        is_usual = axis is None and flow and flow[1:] == shape[-flow[0] :]
        if not is_usual and (advice := _flow_advice(flow, shape, axis)):
            raise ValueError(
                f"displacement has shape {displacement.shape}, but its first axis must run over "
                f"the sampled axes of x (shape {shape}), in array order. {advice}"
            )
    return as_coordinates("displacement", displacement)


def _flow_advice(flow: Shape, shape: Shape, axis: Any) -> str:
    """Tell how to pass a flow that does not fit as it is, but would with another axis first."""

    def fits(count: int, lengths: Shape) -> bool:
        named = count if axis is None else len(axis) if is_sequence(axis) else 1
        if not 1 <= count == named <= len(shape):
            return False
        axes = range(-count, 0) if axis is None else sorted(as_axes("axis", axis, len(shape)))
        wanted = shape if len(lengths) == len(shape) else [shape[each] for each in axes]
        pairs = zip(lengths[::-1], wanted[::-1], strict=False)
        return len(lengths) <= len(wanted) and all(own in (1, other) for own, other in pairs)

    if len(flow) < 2 or fits(flow[0], flow[1:]):
        return ""
    order = "and [::-1] after that if it holds (x, y), as OpenCV's and torch's flows do."
    if flow[-1] == len(flow) - 1 and flow[:-1] in (shape[: len(flow) - 1], shape[1 - len(flow) :]):
        return f"Pass np.moveaxis(displacement, -1, 0), {order}"
    if flow[1] == len(flow) - 2 and (flow[:1], flow[2:]) == (shape[:1], shape[2:]):
        return f"Pass np.moveaxis(displacement, 1, 0)[:, :, None], {order}"
    return ""
