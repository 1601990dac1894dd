"""Reads the arguments of torch's unpooling."""

import functools
from typing import Any

from ..._api.unpooling import Unpooler
from ..._spec.arguments import Array, Shape
from ..limits import unpooled_sizes
from .pooling import filled_axes, read_window


def _lengths(rank: int, shape: Shape, window: Any, output_size: Any) -> dict[int, int]:
    return unpooled_sizes(shape, filled_axes(rank, shape), *read_window(rank, *window), output_size)


_UNPOOLERS = {
    rank: Unpooler(f"max_unpool{rank}d", functools.partial(_lengths, rank), ("input", "indices"))
    for rank in (1, 2, 3)
}


def max_unpool(rank: int, input: Any, indices: Any, window: Any, output_size: Any) -> Array:
    return _UNPOOLERS[rank].run(input, indices, (window, output_size))
