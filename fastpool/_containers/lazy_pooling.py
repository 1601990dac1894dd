"""Pools a dask array. Windows are restated on each chunk's cells, so nothing is ever padded."""

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime.layout import dense_steps
from .._spec.arguments import Array, Shape
from .._spec.pooling import Pooling
from .._spec.windows import Rule, Sliding
from .lazy import Chunks, empty_like_chunks, map_chunks, map_parts

Run = Callable[[Pooling, Array], Any]  # pools an array that is in memory


def pool_lazily(label: str, name: str, pooling: Pooling, x: Any, dtype: np.dtype, run: Run) -> Any:
    """Give lazy values, or lazy (values, indices), of a pooling that was checked against `x`."""
    pooling = replace(pooling, allow_empty=True, nonempty=(), check=None)
    meta = empty_like_chunks(x, dtype)
    if pooling.indexed is None and (chunks := _chunks_if_windows_fit(pooling.windows, x.chunks)):
        return map_chunks(label, functools.partial(run, pooling), x, chunks, meta)
    for axis, rule in pooling.windows.items():
        if not isinstance(rule, Sliding) and x.numblocks[axis] > 1:
            raise ValueError(
                f"{name} is a dask array with {x.numblocks[axis]} chunks along axis {axis}, and "
                f"this call cannot stay lazy across them. Pass {name}.rechunk("
                f"{dict.fromkeys(pooling.windows, -1)}), or {name}.compute()."
            )
    axes = {axis: _place(rule, x.shape[axis]) for axis, rule in pooling.windows.items()}
    pooled = map_parts(label, functools.partial(_pool_part, run, pooling, x.shape), x, axes, meta)
    if pooling.indexed is None:
        return pooled
    metas = meta, np.empty(meta.shape, pooling.index_dtype)
    return tuple(
        pooled.map_blocks(operator.getitem, n, dtype=each.dtype, meta=each)
        for n, each in enumerate(metas)
    )


def reduce_blocks_lazily(
    reduce: Callable[[Array], Any], x: Any, blocks: Pooling, dtype: np.dtype
) -> Any:
    """Apply a function that makes one value of each block of the cells that it is given."""
    axes = {axis: _place(rule, x.shape[axis]) for axis, rule in blocks.windows.items()}
    meta = empty_like_chunks(x, dtype)
    if chunks := _chunks_if_windows_fit(blocks.windows, x.chunks):
        return map_chunks("block_reduce", reduce, x, chunks, meta)
    return map_parts("block_reduce", functools.partial(_of_cells, reduce), x, axes, meta)


def _of_cells(reduce: Callable[[Array], Any], cells: Array, *_: Any) -> Any:
    return reduce(cells)


def _chunks_if_windows_fit(rules: Mapping[int, Rule], chunks: Chunks) -> Chunks | None:
    """Give the result's chunks, if pooling each chunk as if it stood alone gives that result."""
    pooled = list(chunks)
    for axis, rule in rules.items():
        sizes, length = chunks[axis], sum(chunks[axis])
        if len(sizes) > 1 and not (
            isinstance(rule, Sliding)
            and rule.span <= rule.stride
            and not rule.pads(length)[0]
            and not any(size % rule.stride for size in set(sizes[:-1]))
        ):
            return None
        counts = {size: rule.count(size) for size in set(sizes)}
        pooled[axis] = tuple(map(counts.__getitem__, sizes))
        if min(counts.values()) < 1 or sum(pooled[axis]) != rule.count(length):
            return None
    return tuple(pooled)


class _Whole:
    """Windows on an axis that is one chunk."""

    stride = 1

    def __init__(self, rule: Rule, length: int) -> None:
        self.rule, self.length, self.outputs = rule, length, rule.count(length)

    def part(self, outputs: range) -> tuple[slice, Rule]:
        return slice(0, self.length), self.rule


def _place(rule: Rule, length: int) -> Any:
    return (
        rule.on(length)
        if isinstance(rule, Sliding) and rule.count(length)
        else _Whole(rule, length)
    )


def _pool_part(
    run: Run, pooling: Pooling, shape: Shape, cells: Array, windows: dict[int, Rule], starts: Shape
) -> Any:
    pooled = run(replace(pooling, windows=windows), cells)
    if pooling.indexed is None:
        return pooled
    values, local = pooled
    local_steps = dense_steps(cells.shape, pooling.indexed)
    steps, indices = dense_steps(shape, pooling.indexed), np.zeros_like(local)
    for axis in pooling.indexed:
        position = local // local_steps[axis] % max(cells.shape[axis], 1)
        indices += (starts[axis] + position) * steps[axis]
    indices[local < 0] = -1
    return values, indices
