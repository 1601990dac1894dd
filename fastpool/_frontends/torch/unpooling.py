"""Reads the arguments of torch's unpooling."""

from typing import Any

from ..._api.unpooling import unpool
from ..._spec.arguments import Array, as_array, errors_of
from ..limits import unpooled_sizes
from .pooling import filled_axes, read_window


def max_unpool(rank: int, input: Any, indices: Any, window: Any, output_size: Any) -> Array:
    with errors_of(f"max_unpool{rank}d"):
        input, indices = as_array("input", input), as_array("indices", indices)
        axes = filled_axes(rank, input.shape)
        sizes = unpooled_sizes(input.shape, axes, *read_window(rank, *window), output_size)
        return unpool(input, indices, sizes, ("input", "indices"))
