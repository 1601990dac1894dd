"""Pools a dask array. Windows are restated on each chunk's cells, so nothing is ever padded."""

import bisect
import functools
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._runtime.layout import dense_steps
from .._spec.arguments import Array, Shape, is_masked, keep_fill_value
from .._spec.dtypes import BOOL, FLOAT64, check_number, is_float
from .._spec.pooling import Pooling
from .._spec.windows import Adaptive, ListedWindows, Rule, Sliding, SlidingWindows
from .lazy import Chunks, empty_like_chunks, map_chunks, map_parts
from .lazy_borders import pool_with_borders
from .masked import present_cells

Run = Callable[[Pooling, Array], Any]  # pools an array that is in memory


def pool_lazily(label: str, run: Run, pooling: Pooling, x: Any) -> Any:
    """Give lazy values, or lazy (values, indices), of a pooling that was checked against `x`."""
    if pooling.borders:
        return pool_with_borders(functools.partial(pool_lazily, label, run), pooling, x)
    pooling = replace(pooling, allow_empty=True, nonempty=(), check=None)
    meta = empty_like_chunks(x, pooling.result_dtype(check_number("x", x.dtype)))
    if pooling.indexed is None and (chunks := _chunks_if_windows_fit(pooling.windows, x.chunks)):
        return map_chunks(label, functools.partial(run, pooling), x, chunks, meta)
    if long := _axes_to_pool_in_pieces(pooling, x):
        return _pool_in_pieces(functools.partial(pool_lazily, label, run), pooling, x, long, meta)
    axes = {axis: _Placed(rule, x.shape[axis]) for axis, rule in pooling.windows.items()}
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
    axes = {axis: _Placed(rule, x.shape[axis]) for axis, rule in blocks.windows.items()}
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


class _Placed(NamedTuple):
    """A rule on an axis, as `map_parts` divides it."""

    rule: Rule
    length: int

    @property
    def outputs(self) -> int:
        return self.rule.count(self.length)

    def output_at(self, cell: int) -> int:
        windows = self.rule.on(self.length)
        if isinstance(windows, SlidingWindows):
            return -(-cell // windows.stride)
        return bisect.bisect_left(range(self.outputs), cell, key=lambda n: windows.taps(n).first)

    def part(self, outputs: range) -> tuple[slice, Rule]:
        """Restate uneven windows as listed ones, even all of them: kernels take only one kind."""
        windows = self.rule.on(self.length)
        if not outputs:
            return slice(0, self.length), self.rule
        if isinstance(windows, SlidingWindows):
            return windows.part(outputs)
        starts, sizes, _ = windows.taps(np.arange(outputs.start, outputs.stop))
        start, stop = int(starts[0]), int((starts + sizes).max())
        return slice(start, stop), ListedWindows(stop - start, len(outputs), starts - start, sizes)


def _axes_to_pool_in_pieces(pooling: Pooling, x: Any) -> list[int]:
    """List the axes whose adaptive windows outgrow the chunks, if their pieces can be combined."""
    plain = Pooling(pooling.operation, pooling.windows, names=pooling.names, allow_empty=True)
    if pooling.operation == "norm":
        plain = replace(plain, exponent=pooling.exponent)
    elif pooling.operation in ("max", "min", "mean"):
        # An integer mean is rounded from the exact sum, which pieces do not give.
        dtype = pooling.dtype if pooling.dtype and is_float(pooling.dtype) else None
        plain = replace(plain, skipna=pooling.skipna, nodata=pooling.nodata, dtype=dtype)
    else:
        return []
    if pooling != plain or x.dtype.kind == "c":
        return []
    rules = pooling.windows.items()
    if not x.size or not all(isinstance(r, Adaptive) or r == Sliding(1) for _, r in rules):
        return []
    return [a for a, rule in rules if 0 < rule.count(x.shape[a]) * max(x.chunks[a]) < x.shape[a]]


def _pool_in_pieces(
    pool: Callable[[Pooling, Any], Any], pooling: Pooling, x: Any, axes: list[int], meta: Array
) -> Any:
    """Pool each window's piece in each chunk, and then the pieces. No window is ever gathered."""
    pieces, windows = {}, {}
    for axis, rule in pooling.windows.items():
        windows[axis] = _Placed(rule, x.shape[axis]).part(range(rule.count(x.shape[axis])))[1]
    for axis in axes:
        length, outputs = x.shape[axis], windows[axis].count(x.shape[axis])
        starts, sizes, _ = windows[axis].on(length).taps(np.arange(outputs))
        edges = np.unique(np.concatenate([starts, starts + sizes, np.cumsum(x.chunks[axis])]))
        first, end = np.searchsorted(edges, [starts, starts + sizes])
        pieces[axis] = ListedWindows(length, len(edges) - 1, edges[:-1], np.diff(edges))
        windows[axis] = ListedWindows(len(edges) - 1, outputs, first, end - first)
    if pooling.operation != "mean":
        first_stage = replace(pooling, windows=pieces)
        if pooling.operation == "norm":
            first_stage = replace(first_stage, dtype=FLOAT64)
        return pool(replace(pooling, windows=windows, dtype=meta.dtype), pool(first_stage, x))
    find_present = functools.partial(present_cells, pooling)
    present = x.map_blocks(find_present, dtype=BOOL, meta=np.empty(meta.shape, BOOL))
    means = pool(replace(pooling, windows=pieces, dtype=FLOAT64), x)
    # Scaled to sum to less than 1, so that no total overflows.
    scale = 2.0 ** math.prod(x.shape[axis] for axis in windows).bit_length()
    weights = pool(Pooling("sum", pieces), present) / scale
    weighted = _combine(np.multiply, 0.0, means, weights, empty_like_chunks(x, FLOAT64))
    total, weight = (pool(Pooling("sum", windows), each) for each in (weighted, weights))
    blank = math.nan if pooling.nodata is None else pooling.nodata
    return _combine(np.divide, blank, total, weight, meta)


def _combine(operation: np.ufunc, blank: float, values: Any, weights: Any, meta: Array) -> Any:
    """Apply an operation lazily, and give `blank` where the weight is 0."""
    combine = functools.partial(_combine_chunks, operation, blank, meta.dtype)
    return da.map_blocks(combine, values, weights, dtype=meta.dtype, meta=meta)


def _combine_chunks(
    operation: np.ufunc, blank: float, result: np.dtype, values: Any, weights: Array
) -> Array:
    with np.errstate(all="ignore"):  # on the data alone, as a masked division would mask a NaN
        found = np.where(weights > 0, operation(np.asarray(values), weights), blank).astype(result)
    if not is_masked(values):
        return found
    return keep_fill_value(np.ma.MaskedArray(found, values.mask), values)


def _pool_part(
    run: Run, pooling: Pooling, shape: Shape, cells: Array, windows: dict[int, Rule], starts: Shape
) -> Any:
    if all(isinstance(rule, ListedWindows) and rule.outputs == 1 for rule in windows.values()):
        windows = dict.fromkeys(windows, Adaptive(1))  # the same, but it has a quicker loop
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
