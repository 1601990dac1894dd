"""Pools a dask array a chunk at a time. Only a call that is given one imports this.

Each output chunk is computed from just the cells that its windows read, with the windows
restated on those cells. So no chunking is too fine, and nothing is ever padded.
"""

import bisect
import functools
import itertools
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from .._old_dispatch import Pooler, run_pooling
from .._plan.description import Pooling
from .._plan.pooling.view import unpooled
from .._runtime.layout import dense_steps
from .._spec.arguments import Array, Shape, check_dtype, is_masked
from .._window import Sliding, Windows


class Piece(NamedTuple):
    """Along one axis, some cells of an input chunk and their place among those gathered."""

    chunk: int
    source: slice
    target: slice


class Stretch(NamedTuple):
    """Along one axis, an output chunk: where its input starts, its windows, and that input."""

    start: int
    windows: Windows
    pieces: list[Piece]


def check_lazy(name: str, x: Any) -> Any:
    """Give `x` back if it is a dask array of known shape."""
    if not isinstance(x, da.Array):
        raise TypeError(
            f"{name} is a lazy {type(x).__name__}, and only a dask array can stay lazy. "
            f"Pass the dask array that it holds, or {name}.compute()."
        )
    if np.isnan(x.shape).any():
        raise ValueError(
            f"{name} has chunks of unknown size. Call {name}.compute_chunk_sizes() first."
        )
    return x


def pool_lazily(pooler: Pooler, x: Any, attributes: tuple[Any, ...], out: Array | None) -> Any:
    """Give lazy values, or lazy (values, indices)."""
    name = pooler.input_name
    source = check_dtype(name, check_lazy(name, x).dtype)
    if out is not None:
        raise TypeError(
            f"{name} is a dask array, and a result written to out cannot stay lazy. "
            "Leave out unset, and call store(out) on the result."
        )
    pooling = pooler.describe(x.shape, source, *attributes)
    for axis, windows in pooling.windows.items():
        if not isinstance(windows, Sliding) and x.numblocks[axis] > 1:
            raise ValueError(
                f"{name} is a dask array with {x.numblocks[axis]} chunks along axis {axis}, and "
                f"this call cannot stay lazy across them. Pass {name}.rechunk("
                f"{dict.fromkeys(pooling.windows, -1)}), or {name}.compute()."
            )
    dtype = pooling.result_dtype(source)
    if pooling.indexed is None:
        pool = functools.partial(_pool_chunk, pooling)
        return map_windows(pooler.name, pool, x, pooling.windows, dtype)
    pool = functools.partial(_pool_chunk_with_indices, pooling, x.shape)
    pairs = map_windows(pooler.name, pool, x, pooling.windows, dtype, with_starts=True)
    values = pairs.map_blocks(operator.getitem, 0, meta=pairs._meta)
    plain = np.empty((0,) * x.ndim, pooling.index_dtype)
    return values, pairs.map_blocks(operator.getitem, 1, meta=plain)


def _pool_chunk(pooling: Pooling, cells: Array, windows: Mapping[int, Windows]) -> Any:
    return run_pooling(cells, (replace(pooling, windows=windows),))


def _pool_chunk_with_indices(
    pooling: Pooling, shape: Shape, cells: Array, windows: Mapping[int, Windows], starts: Shape
) -> tuple[Array, Array]:
    values, local = _pool_chunk(pooling, cells, windows)
    axes = pooling.indexed or ()
    local_steps, steps = dense_steps(cells.shape, axes), dense_steps(shape, axes)
    indices = np.zeros_like(local)
    for axis in axes:
        position = local // local_steps[axis] % max(cells.shape[axis], 1)
        indices += (starts[axis] + position) * steps[axis]
    indices[local < 0] = -1
    return values, indices


def map_windows(
    label: str,
    function: Callable[..., Any],
    x: Any,
    windows: Mapping[int, Windows],
    dtype: np.dtype,
    with_starts: bool = False,
) -> Any:
    """Make each output chunk ``function(cells, their windows)``.

    With `with_starts`, a third argument tells where in `x` those cells begin.
    """
    axes = [
        _stretches(windows.get(axis, unpooled(length)), x.chunks[axis])
        for axis, length in enumerate(x.shape)
    ]
    name = f"{label}-{tokenize(function, x, dict(windows))}"
    tasks: dict[Any, Any] = {}
    for position in np.ndindex(*map(len, axes)):
        stretches = [axis[number] for axis, number in zip(axes, position, strict=True)]
        keys, targets = [], []
        for number, pieces in enumerate(itertools.product(*(s.pieces for s in stretches))):
            # Cut in a task of its own, so that only a neighbour's rim travels between workers.
            cut = functools.partial(_cut, tuple(piece.source for piece in pieces))
            keys.append((f"cut-{name}", *position, number))
            tasks[keys[-1]] = cut, (x.name, *(piece.chunk for piece in pieces))
            targets.append(tuple(piece.target for piece in pieces))
        arguments: list[Any] = [{axis: stretches[axis].windows for axis in windows}]
        if with_starts:
            arguments.append(tuple(stretch.start for stretch in stretches))
        tasks[name, *position] = functools.partial(_apply, function, arguments, targets), *keys
    chunks = tuple(tuple(stretch.windows.count for stretch in axis) for axis in axes)
    meta = (np.ma if is_masked(x._meta) else np).empty((0,) * x.ndim, dtype)
    return da.Array(HighLevelGraph.from_collections(name, tasks, [x]), name, chunks, meta=meta)


def _stretches(windows: Windows, chunks: tuple[int, ...]) -> list[Stretch]:
    """Split an axis's windows about where its input is split."""
    edges = [0, *itertools.accumulate(chunks)]
    if not isinstance(windows, Sliding) or not windows.count:
        return [Stretch(0, windows, _pieces(edges, slice(0, windows.length)))]
    inner = (min(-(-edge // windows.stride), windows.count) for edge in edges[:-1])
    bounds = sorted({*inner, windows.count})
    parts = (windows.part(range(*ends)) for ends in itertools.pairwise(bounds))
    return [Stretch(cells.start, part, _pieces(edges, cells)) for cells, part in parts]


def _pieces(edges: list[int], cells: slice) -> list[Piece]:
    start, stop = cells.start, cells.stop
    if start == stop:  # windows of padding alone still need the other axes' lengths
        return [Piece(0, slice(0, 0), slice(0, 0))]
    pieces = []
    for chunk in range(bisect.bisect_right(edges, start) - 1, bisect.bisect_left(edges, stop)):
        edge = edges[chunk]
        low, high = max(start, edge), min(stop, edges[chunk + 1])
        pieces.append(
            Piece(chunk, slice(low - edge, high - edge), slice(low - start, high - start))
        )
    return pieces


def _cut(source: tuple[slice, ...], chunk: Any) -> Array:
    piece = chunk[source]
    # A view of a rim would keep the whole chunk in memory.
    return piece.copy(order="K") if 2 * piece.size < chunk.size else piece


def _apply(
    function: Callable[..., Any],
    arguments: list[Any],
    targets: list[tuple[slice, ...]],
    *pieces: Any,
) -> Any:
    if len(pieces) == 1:
        return function(pieces[0], *arguments)
    shape = tuple(side.stop for side in targets[-1])
    cells = np.empty_like(np.asarray(max(pieces, key=np.size)), shape=shape)
    if masked := [piece for piece in pieces if is_masked(piece)]:
        mask = np.zeros_like(cells, bool)
        cells = np.ma.MaskedArray(cells, mask, fill_value=masked[0].fill_value)
    for target, piece in zip(targets, pieces, strict=True):
        cells[target] = piece
    return function(cells, *arguments)
