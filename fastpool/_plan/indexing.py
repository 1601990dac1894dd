"""Lays out and runs a move of values through indices."""

import math

import numpy as np

from .._arguments import Array, Shape
from .._kernels import indexing
from .._kernels.compiler import compile_kernel
from .._kernels.records import pack
from .._kernels.runtime import Launch
from .._kernels.threads import get_num_threads
from .memory import allocator, dense, memory_order

_WORTH_CUTTING = 2**18  # bytes


def check_indices(name: str, indices: Array, volume: int, least: int = 0) -> None:
    if indices.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {indices.dtype.name}.")
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not least <= index < volume:
            raise ValueError(f"{name} holds {index}, which is out of range for {volume} cells.")


def move(
    how: indexing.Move,
    values: Array,
    indices: Array,
    axes: Shape,
    shape: Shape,
    order: list[int] | None = None,
) -> Array:
    """Give an array of `shape`, through row-major `indices` within `axes`.

    "put" and "add" write `values` at the indices into zeros. "take" reads `values` there.
    """
    order = order or memory_order(values.shape, values.strides)
    before = order[: min(map(order.index, axes), default=0)]
    working = [*before, *axes, *(axis for axis in order if axis not in (*before, *axes))]
    dtype = values.dtype.newbyteorder("=") if not values.dtype.isnative else values.dtype
    result = allocator(shape, dtype, working)()
    if not values.size or not result.size:
        result[...] = 0
        return result
    index_dtype = np.dtype(np.int32 if indices.dtype == np.int32 else np.int64)
    source, places = dense(values, working, dtype), dense(indices, working, index_dtype)
    pooled, full = (result, source) if how == "take" else (source, result)
    outer = math.prod(shape[axis] for axis in before)
    inner = math.prod(shape[axis] for axis in working[len(before) + len(axes) :])
    parts = -(-get_num_threads() // outer) if full.nbytes > _WORTH_CUTTING else 1
    job = indexing.Job(pooled.size // outer, full.size // (outer * inner), inner, parts)
    moved = dtype if how == "add" else np.dtype(f"u{dtype.itemsize}")
    kernel = compile_kernel(indexing.build, how, moved, index_dtype)
    seconds = 5e-10 * pooled.size + 2e-11 * full.nbytes
    Launch(kernel, outer * parts, seconds).run((pack(job), pooled, places, full))
    return dense(result, order)
