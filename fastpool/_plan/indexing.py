"""Lays out and runs a move of values through indices."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from .._kernels import indexing
from .._kernels.compiler import compile_kernel
from .._kernels.records import pack
from .._kernels.runtime import Launch
from .._runtime.layout import (
    Layout,
    allocator,
    dense,
    dense_steps,
    has_steps,
    layout_of,
    memory_order,
)
from .._runtime.threads import get_num_threads
from .._spec.arguments import Array, Shape
from .cache import CAPACITY

_WORTH_CUTTING = 2**18  # bytes


def check_indices(name: str, indices: Array, volume: int, least: int = 0) -> None:
    if indices.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {indices.dtype.name}.")
    if not indices.size:
        return
    # Read as unsigned, negative indices are the largest, so one pass mostly tells.
    if least == 0 and indices.dtype == np.int64 and indices.view(np.uint64).max() < volume:
        return
    for index in int(indices.min()), int(indices.max()):
        if not least <= index < volume:
            raise ValueError(f"{name} holds {index}, which is out of range for {volume} cells.")


def move(
    how: indexing.Move,
    values: Array,
    indices: Array,
    axes: Shape,
    shape: Shape,
    order: Sequence[int] = (),
) -> Array:
    """Give an array of `shape`, through row-major `indices` within `axes`.

    "put" and "add" write `values` at the indices into zeros. "take" reads `values` there.
    """
    cut = max(math.prod(shape), values.size) * values.itemsize > _WORTH_CUTTING
    layouts, threads = map(layout_of, (values, indices)), get_num_threads() if cut else 1
    return _plan(how, *layouts, axes, shape, tuple(order), threads)(values, indices)


@functools.lru_cache(maxsize=CAPACITY)
def _plan(
    how: indexing.Move,
    values: Layout,
    indices: Layout,
    axes: Shape,
    shape: Shape,
    given_order: Shape,
    threads: int,
) -> Callable[[Array, Array], Array]:
    order = list(given_order or memory_order(*values[:2]))
    before = order[: min(map(order.index, axes), default=0)]
    working = [*before, *axes, *(axis for axis in order if axis not in (*before, *axes))]
    dtype = values[2] if values[2].isnative else values[2].newbyteorder("=")
    index_dtype = np.dtype(np.int32 if indices[2] == np.int32 else np.int64)
    new_result = allocator(shape, dtype, working)
    sizes = math.prod(values[0]), math.prod(shape)
    if 0 in sizes:
        return lambda *_: np.zeros_like(new_result())
    pooled, full = sizes[::-1] if how == "take" else sizes
    outer = math.prod(shape[axis] for axis in before)
    inner = math.prod(shape[axis] for axis in working[len(before) + len(axes) :])
    parts = -(-threads // outer)
    job = pack(indexing.Job(pooled // outer, full // (outer * inner), inner, parts))
    moved = dtype if how == "add" else np.dtype(f"u{dtype.itemsize}")
    kernel = compile_kernel(indexing.build, how, moved, index_dtype)
    launch = Launch(kernel, outer * parts, 5e-10 * pooled + 2e-11 * full * dtype.itemsize)
    ready = order == working and all(
        stored == wanted and has_steps((lengths, strides, stored), dense_steps(lengths, working))
        for (lengths, strides, stored), wanted in ((values, dtype), (indices, index_dtype))
    )

    def run(source: Array, places: Array) -> Array:
        if not ready:
            source, places = dense(source, working, dtype), dense(places, working, index_dtype)
        result = new_result()
        launch.run(
            (job, result, places, source) if how == "take" else (job, source, places, result)
        )
        return result if ready else dense(result, order)

    return run
