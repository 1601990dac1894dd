"""Rules that more than one framework's front end has."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._api.affine_grid import make_affine_grid
from .._api.sampling import describe_grid
from .._old_dispatch import Pooler
from .._plan.cache import memoised
from .._plan.description import Pooling, Sampling
from .._spec.arguments import (
    Array,
    Shape,
    as_array,
    as_axes,
    as_integer,
    choose,
    is_lazy,
    is_sequence,
    per_axis,
)
from .._window import Windows, padding_pairs, unpooled_length

OutputSize = int | Sequence[int | None]

BASIC_MODES = "bilinear", "linear", "nearest"


def by_rank(
    name: str,
    describe: Callable[..., Pooling],
    input_name: str,
    ranks: Sequence[int | None] = (1, 2, 3),
) -> list[Pooler]:
    """Give a `Pooler` for each rank, from ``describe(rank, shape, dtype, *attributes)``."""
    return [
        Pooler(f"{name}{rank}d" if rank else name, functools.partial(describe, rank), input_name)
        for rank in ranks
    ]


def spatial_axes(name: str, shape: Shape, layout: str) -> Shape:
    """Check a shape against a layout such as "NHWC", and give the axes other than N and C."""
    if len(shape) != len(layout):
        raise ValueError(
            f"{name} has shape {shape}, but must have the {len(layout)} axes ({', '.join(layout)})."
        )
    return tuple(axis for axis, letter in enumerate(layout) if letter not in "NC")


def spatial_padding(padding: Any, layout: str, name: str = "padding") -> list[tuple[int, int]]:
    """Give the spatial pairs, from a (before, after) pair for every axis of a layout."""
    if len(padding) != len(layout) or not all(map(is_sequence, padding)):
        raise ValueError(f"{name}={padding!r} must have a pair for each axis of {layout}.")
    pairs = dict(zip(layout, padding_pairs(name, padding, len(layout)), strict=True))
    if pairs.pop("N") != (0, 0) or pairs.pop("C") != (0, 0):
        raise ValueError(f"{name}={padding!r} must not pad the batch or the channels.")
    return list(pairs.values())


def check_fractional_fit(
    name: str, shape: Shape, axis: int, size: int, count: int, spare: int = 0
) -> None:
    """Check that each of `count` windows can start at a place of its own, with `spare` more."""
    if shape[axis] < (needed := max(count, 1) + size - 1 + spare):
        raise ValueError(
            f"kernel_size={size} with output_size={count} needs {needed} elements along "
            f"axis {axis} of {name} (shape {shape})."
        )


def check_filled(name: str, shape: Shape, axes: Shape) -> None:
    for axis in axes:
        if shape[axis] == 0:
            raise ValueError(f"axis {axis} of {name} (shape {shape}) must not be empty.")


def indexed_maximum(
    shape: Shape, windows: Mapping[int, Windows], axes: Shape, dtype: np.dtype
) -> Pooling:
    """Describe a max pooling that also gives offsets within `axes`, in a narrow `dtype`."""
    cells = math.prod(shape[axis] for axis in axes)
    if cells - 1 > np.iinfo(dtype).max:
        raise ValueError(f"indices among {cells} cells do not fit {dtype.name}.")
    return Pooling("max", windows, indexed=axes, index_dtype=dtype)


def unwrapped(value: Any) -> Any:
    """Take a sequence of one entry for that entry, which then applies to every axis."""
    return value[0] if is_sequence(value) and len(value) == 1 else value


def unpooled_sizes(
    shape: Shape, axes: Shape, sizes: Shape, strides: Shape, padding: Shape, output_size: Any
) -> dict[int, int]:
    """Give the lengths of an unpooling, by axis, as torch and Paddle choose and limit them."""
    lengths = defaults = tuple(
        unpooled_length(shape[axis], size, stride, pad, pad)
        for axis, size, stride, pad in zip(axes, sizes, strides, padding, strict=True)
    )
    if output_size is not None:
        if not is_sequence(output_size):
            raise TypeError(f"output_size must be a sequence of integers, not {output_size!r}.")
        spatial = output_size[2:] if len(output_size) == len(axes) + 2 else output_size
        lengths = per_axis("output_size", spatial, len(axes), least=0, most=2**62)
    for axis, length, default, stride in zip(axes, lengths, defaults, strides, strict=True):
        if length < 0:
            raise ValueError(f"padding={padding} leaves axis {axis} with {length} elements.")
        if abs(length - default) >= stride:
            raise ValueError(
                f"output_size gives axis {axis} {length} elements, but with this kernel_size, "
                f"stride and padding it must have {default - stride + 1} to {default + stride - 1}."
            )
    return dict(zip(axes, lengths, strict=True))


def describe_images(
    name: str, modes: Mapping[int, Sequence[str]], shape: Shape, grid: Shape, *attributes: Any
) -> Sampling:
    """Describe a sampling of the input `name` at a grid of its rank. `modes` are by rank."""
    if len(shape) - 2 not in modes:
        raise ValueError(f"{name} has shape {shape}, but must be (N, C, H, W) or (N, C, D, H, W).")
    choose("mode", attributes[0], dict.fromkeys(modes[len(shape) - 2]))
    check_grid_rank(name, shape, grid)
    return describe_grid(shape, grid, *attributes, names=(name, "grid"))


def check_grid_rank(name: str, shape: Shape, grid: Shape) -> None:
    if len(grid) != len(shape):
        raise ValueError(f"grid (shape {grid}) must have as many axes as {name} (shape {shape}).")


def image_grid(theta: Any, size: Any, align_corners: Any, name: str, least: int = 0) -> Array:
    """Make a 2D or 3D affine grid, for a `size` that the caller calls `name`."""
    return make_affine_grid(theta, _image_size(size, name, least), align_corners, name)


@memoised
def _image_size(size: Any, name: str, least: int) -> Shape:
    if not is_sequence(size) or len(size) not in (4, 5):
        raise ValueError(f"{name} must be (N, C, H, W) or (N, C, D, H, W), not {size!r}.")
    return per_axis(name, size, len(size), least)


def reshapable(name: str, x: Any) -> Array:
    """Give an array to reshape, which stays masked or lazy if it is."""
    return x if is_lazy(x) else as_array(name, x, allow_masked=True)


def merge_axes(x: Any, start: Any, stop: Any, names: tuple[str, str, str]) -> Array:
    """Merge the axes from `start` to `stop`, both included. `names` are the three arguments'."""
    x = reshapable(names[0], x)
    return x.reshape(_merged(x.shape or (1,), start, stop, names))


@memoised
def _merged(shape: Shape, start: Any, stop: Any, names: tuple[str, str, str]) -> Shape:
    (first,) = as_axes(names[1], as_integer(names[1], start), len(shape), names[0])
    (last,) = as_axes(names[2], as_integer(names[2], stop), len(shape), names[0])
    if first > last:
        raise ValueError(f"{names[1]}={start} comes after {names[2]}={stop}.")
    return *shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]
