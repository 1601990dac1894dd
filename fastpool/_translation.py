"""Rules that more than one framework's front end has."""

import functools
import math
from collections.abc import Callable
from typing import Any

from ._arguments import (
    Array,
    Shape,
    as_array,
    as_axes,
    as_integer,
    is_lazy,
    is_sequence,
    per_axis,
)
from ._dispatch import Pooler
from ._plan.description import Pooling
from ._window import unpooled_length


def by_rank(
    name: str, describe: Callable[..., Pooling], input_name: str, ranks: Shape = (1, 2, 3)
) -> list[Pooler]:
    """Give a `Pooler` for each rank, from ``describe(rank, shape, dtype, *attributes)``."""
    return [Pooler(name.format(n), functools.partial(describe, n), input_name) for n in ranks]


def spatial_axes(name: str, shape: Shape, layout: str) -> Shape:
    """Check a shape against a layout such as "NHWC", and give the axes other than N and C."""
    if len(shape) != len(layout):
        raise ValueError(
            f"{name} has shape {shape}, but must have the {len(layout)} axes ({', '.join(layout)})."
        )
    return tuple(axis for axis, letter in enumerate(layout) if letter not in "NC")


def check_filled(name: str, shape: Shape, axes: Shape) -> None:
    for axis in axes:
        if shape[axis] == 0:
            raise ValueError(f"axis {axis} of {name} (shape {shape}) must not be empty.")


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


def reshapable(name: str, x: Any) -> Array:
    """Give an array to reshape, which stays masked or lazy if it is."""
    return x if is_lazy(x) else as_array(name, x, allow_masked=True)


def merge_axes(x: Any, start: Any, stop: Any, names: tuple[str, str, str]) -> Array:
    """Merge the axes from `start` to `stop`, both included. `names` are the three arguments'."""
    x = reshapable(names[0], x)
    shape = x.shape or (1,)
    (first,) = as_axes(names[1], as_integer(names[1], start), len(shape), names[0])
    (last,) = as_axes(names[2], as_integer(names[2], stop), len(shape), names[0])
    if first > last:
        raise ValueError(f"{names[1]}={start} comes after {names[2]}={stop}.")
    return x.reshape((*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]))
