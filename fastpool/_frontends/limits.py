"""The limits that torch and Paddle both put on unpooling and on fractional windows."""

from typing import Any

from .._spec.arguments import Shape, is_sequence, per_axis
from .._spec.windows import unpooled_length


def check_fractional_fit(
    name: str, shape: Shape, axis: int, size: int, count: int, spare: int = 0
) -> None:
    """Check that each of `count` windows can start at a place of its own, with `spare` more."""
    if shape[axis] < (needed := max(count, 1) + size - 1 + spare):
        raise ValueError(
            f"kernel_size={size} with output_size={count} needs {needed} elements along "
            f"axis {axis} of {name} (shape {shape})."
        )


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
