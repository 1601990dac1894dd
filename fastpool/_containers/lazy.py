"""Maps a function over a dask array, each output chunk from the cells that it reads.

Only a call that is given a dask array imports this.
"""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import dask.array as da
import numpy as np
from dask.base import tokenize

from .._spec.arguments import Array, Shape, is_masked

Chunks = tuple[Shape, ...]


class Divisible(Protocol):
    """The outputs along one axis. The cells that they read never move backward."""

    @property
    def outputs(self) -> int: ...

    def output_at(self, cell: int) -> int:
        """Give the first output that belongs with the cells from this one on."""

    def part(self, outputs: range) -> tuple[slice, Any]:
        """Give the cells that some neighbouring outputs read, and those outputs on them alone."""


class _Split(NamedTuple):
    """How an axis is cut. The lists have an entry for the start of each chunk, and the end."""

    whole: Divisible
    outputs: list[int]
    edges: list[int]  # of the input
    halo: tuple[int, int]  # the cells that a chunk takes from the one before, and the one after


def check_lazy(name: str, x: Any, out: Any = None) -> Any:
    """Give `x` back if it is a dask array of known shape, and the result can stay lazy."""
    if not isinstance(x, da.Array):
        raise TypeError(
            f"{name} is a lazy {type(x).__name__}, and only a dask array can stay lazy. "
            f"Pass the dask array that it holds, or {name}.compute()."
        )
    if np.isnan(x.shape).any():
        raise ValueError(
            f"{name} has chunks of unknown size. Call {name}.compute_chunk_sizes() first."
        )
    if out is not None:
        raise TypeError(
            f"{name} is a dask array, and a result written to out cannot stay lazy. "
            "Leave out unset, and call store(out) on the result."
        )
    return x


def empty_like_chunks(x: Any, dtype: np.dtype) -> Array:
    """Give what dask calls a result's meta: an empty array, masked if the chunks of `x` are."""
    return (np.ma if is_masked(da.utils.meta_from_array(x)) else np).empty((0,) * x.ndim, dtype)


def map_chunks(
    label: str, function: Callable[..., Any], x: Any, chunks: Chunks, meta: Array
) -> Any:
    """Make each output chunk from one chunk of the input."""
    name = f"{label}-{tokenize(function, x.name, chunks)}"
    return da.map_blocks(function, x, name=name, chunks=chunks, dtype=meta.dtype, meta=meta)


def map_parts(
    label: str,
    function: Callable[[Array, dict[int, Any], Shape], Any],
    x: Any,
    axes: Mapping[int, Divisible],
    meta: Array,
) -> Any:
    """Make each output chunk ``function(cells, each axis's part, where in x the cells begin)``."""
    if not x.size:  # dask would not rechunk it
        x = da.from_array(np.empty_like(empty_like_chunks(x, x.dtype), shape=x.shape), -1)
    splits = {axis: _split(whole, x.chunks[axis]) for axis, whole in axes.items()}
    others = {axis: tuple(filter(None, sizes)) or (0,) for axis, sizes in enumerate(x.chunks)}
    chunks = others | {axis: _differences(split.edges) for axis, split in splits.items()}
    origins = [[0, *itertools.accumulate(sizes)] for sizes in chunks.values()]
    outputs = others | {axis: _differences(split.outputs) for axis, split in splits.items()}
    x = x.rechunk(chunks)
    if halos := {axis: split.halo for axis, split in splits.items() if any(split.halo)}:
        x = da.overlap.overlap(x, halos, "none", allow_rechunk=False)
    apply = functools.partial(_apply, function, splits, origins)
    return map_chunks(label, apply, x, tuple(outputs.values()), meta)


def _differences(edges: Sequence[int]) -> Shape:
    return tuple(end - start for start, end in itertools.pairwise(edges))


def _split(whole: Divisible, chunks: Shape) -> _Split:
    """Cut an axis's outputs about where its input is cut."""
    length, cuts, before, after = sum(chunks), [], 0, 0
    for edge in itertools.accumulate(chunks[:-1]):
        output = whole.output_at(edge) if edge else 0
        if 0 < output < whole.outputs:
            start = whole.part(range(output, output + 1))[0].start
            end = whole.part(range(output - 1, output))[0].stop
            edge = sorted([start, edge, end])[1]
            before, after = max(before, edge - start), max(after, end - edge)
            cuts.append((output, edge))
    outputs, edges, shortest = [0], [0], max(before, after, 1)  # a halo must lie in one chunk
    for output, edge in cuts:
        if output > outputs[-1] and edges[-1] + shortest <= edge <= length - shortest:
            outputs.append(output)
            edges.append(edge)
    halo = (before, after) if len(edges) > 1 else (0, 0)
    return _Split(whole, [*outputs, whole.outputs], [*edges, length], halo)


def _apply(
    function: Callable[..., Any],
    splits: Mapping[int, _Split],
    origins: list[list[int]],
    chunk: Array,
    block_id: Shape,
) -> Any:
    starts = [edges[number] for edges, number in zip(origins, block_id, strict=True)]
    parts, inside = {}, [slice(None)] * chunk.ndim
    for axis, split in splits.items():
        number = block_id[axis]
        cells, parts[axis] = split.whole.part(range(*split.outputs[number : number + 2]))
        first = max(starts[axis] - split.halo[0], 0)
        inside[axis], starts[axis] = slice(cells.start - first, cells.stop - first), cells.start
    return function(chunk[tuple(inside)], parts, tuple(starts))
