"""Reads the arguments of Paddle's unpooling."""

import functools
from typing import Any

from ..._api.unpooling import Unpooler
from ..._spec.arguments import Array, Shape, choose, per_axis
from ..layouts import spatial_axes
from ..limits import unpooled_sizes
from .pooling import LAYOUTS


def _unpooled_sizes(rank: int, shape: Shape, window: Any, output_size: Any) -> dict[int, int]:
    (kernel_size, stride, padding, data_format), layout = window, LAYOUTS[rank][0]
    axes = spatial_axes("x", len(shape), choose("data_format", data_format, {layout: layout}))
    sizes = per_axis("kernel_size", kernel_size, rank)
    strides = sizes if stride is None else per_axis("stride", stride, rank)
    pads = per_axis("padding", padding, rank, least=0)
    return unpooled_sizes(shape, axes, sizes, strides, pads, output_size)


_UNPOOLERS = {
    rank: Unpooler(f"max_unpool{rank}d", functools.partial(_unpooled_sizes, rank), ("x", "indices"))
    for rank in (1, 2, 3)
}


def max_unpool(rank: int, x: Any, indices: Any, window: Any, output_size: Any) -> Array:
    return _UNPOOLERS[rank].run(x, indices, (window, output_size))
