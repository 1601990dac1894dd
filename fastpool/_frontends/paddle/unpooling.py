"""Reads the arguments of Paddle's unpooling."""

from typing import Any

from ..._api.unpooling import unpool
from ..._spec.arguments import Array, Shape, as_array, choose, errors_of, per_axis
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


def max_unpool(rank: int, x: Any, indices: Any, window: Any, output_size: Any) -> Array:
    with errors_of(f"max_unpool{rank}d"):
        x, indices = as_array("x", x), as_array("indices", indices)
        lengths = _unpooled_sizes(rank, x.shape, window, output_size)
        return unpool(x, indices, lengths, ("x", "indices"))
