"""Samples a dask array. Each task gets only the box of cells that its points lie in."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np

from .._spec.arguments import Array, Shape
from .._spec.sampling import TAPS, Sampling
from .._spec.sampling_sources import Matrix, Points, Source
from .lazy import Chunks, empty_like_chunks, map_chunks

Box = tuple[slice, ...]  # along every axis
Run = Callable[[Sampling, Sequence[Array], Array], Array]  # samples an array that is in memory


def sample_lazily(
    label: str, run: Run, sampling: Sampling, x: Any, coordinates: Sequence[Array], dtype: np.dtype
) -> Any:
    """Sample by a matrix, or at points."""
    shape = sampling.result_shape(x.shape, *(each.shape for each in coordinates))
    job = _Job(label, run, sampling, x, empty_like_chunks(x, dtype))
    if 0 in shape:
        return da.from_array(np.empty_like(job.meta, shape=shape), -1)
    if isinstance(sampling.source, Matrix):
        return _warp(job, coordinates[0], shape)
    return _sample(job, coordinates)


@dataclass(frozen=True)
class _Job:
    label: str
    run: Run
    sampling: Sampling
    x: Any
    meta: Array

    @property
    def axes(self) -> Shape:
        return self.sampling.source.axes

    def box_around(self, positions: Sequence[Array] | Array, place: Sequence[Any]) -> Box:
        """Give cells that serve as well as the whole array, anywhere among `positions`.

        Along the axes that are not sampled, they are those of `place`.
        """
        box, reach = list(place), TAPS[self.sampling.mode] // 2 + 1
        for axis, border, along in zip(self.axes, self.sampling.borders, positions, strict=True):
            length, known = self.x.shape[axis], along[~np.isnan(along)]
            least, most = map(float, (known.min(), known.max()) if known.size else (0, 0))
            start, stop = np.floor(least) - reach, np.floor(most) + reach + 1
            if border == "wrap" and (start < 0 or stop > length):
                start, stop = 0, length
            elif border in ("reflection", "mirror"):
                start, stop = min(start, 2 * length - stop - 1), max(stop, 1 - start)
            box[axis] = slice(int(np.clip(start, 0, length - 1)), int(np.clip(stop, 1, length)))
        return tuple(box)

    def chunk(self, box: Box, source: Source, coordinates: Sequence[Array], shape: Shape) -> Any:
        """Give a chunk of `shape`, from coordinates that count from the start of `box`."""
        fill, others = self.sampling.fill, [a for a in range(len(box)) if a not in self.axes]
        if fill is not None and fill.ndim:
            fill = np.broadcast_to(fill, [self.x.shape[axis] for axis in others])
            fill = fill[tuple(box[axis] for axis in others)]
        sampling = replace(self.sampling, source=source, fill=fill)
        task = functools.partial(_sample_cells, self.run, sampling, coordinates, shape)
        chunks = tuple((length,) for length in shape)
        return map_chunks(self.label, task, self.x[box].rechunk(-1), chunks, self.meta)


def _sample_cells(
    run: Run, sampling: Sampling, coordinates: Sequence[Array], shape: Shape, cells: Array
) -> Array:
    return run(sampling, coordinates, cells).reshape(shape)


def _slices(sizes: Sequence[int]) -> list[slice]:
    edges = [0, *itertools.accumulate(filter(None, sizes))]
    return [slice(*pair) for pair in itertools.pairwise(edges)]


def _assemble(make: Callable[..., Any], choices: Sequence[Sequence[Any]], *chosen: Any) -> Any:
    """Join ``make(one of each axis's choices)``, for all such, into one array."""
    axis = len(chosen)
    if axis == len(choices):
        return make(*chosen)
    return da.concatenate([_assemble(make, choices, *chosen, each) for each in choices[axis]], axis)


def _warp(job: _Job, matrix: Array, shape: Shape) -> Any:
    axes, rank, leading = job.axes, len(job.axes), matrix.ndim - 2
    matrices = np.broadcast_to(matrix, (*shape[:leading], *matrix.shape[-2:]))
    projective = matrix.shape[-2] > rank

    def make(*place: slice) -> Any:
        own, lengths = matrices[place[:leading]].copy(), tuple(s.stop - s.start for s in place)
        sizes = tuple(lengths[axis] for axis in axes)
        own[..., rank] += own[..., :rank] @ [place[axis].start for axis in axes]
        corners = list(itertools.product(*((0, size - 1) for size in sizes)))
        box = job.box_around(_positions(own, corners), place)
        divisor = own[..., rank:, :] if projective else np.eye(rank + 1)[rank]
        if any(starts := [box[axis].start for axis in axes]):
            own[..., :rank, :] -= np.array(starts)[:, None] * divisor
        return job.chunk(box, Matrix(len(shape), axes, leading, sizes, projective), [own], lengths)

    with np.errstate(all="ignore"):
        return _assemble(make, list(map(_slices, _warp_chunks(job, matrix, shape))))


def _positions(matrix: Array, outputs: Sequence[Any]) -> Array:
    """Give positions whose span along each axis holds those of every output among `outputs`."""
    rank = matrix.shape[-1] - 1
    mapped = np.moveaxis(matrix @ np.array([(*each, 1) for each in outputs]).T, -2, 0)
    if len(mapped) > rank:
        crosses_horizon = ((mapped[rank] <= 0).any(-1) & (mapped[rank] >= 0).any(-1)).any()
        mapped = mapped[:rank] / (np.nan if crosses_horizon else mapped[rank])
    return np.tile([-np.inf, np.inf], (rank, 1)) if np.isnan(mapped).any() else mapped


def _warp_chunks(job: _Job, matrix: Array, shape: Shape) -> Chunks:
    """Size the result's chunks as the input's, or smaller if the warp shrinks the picture."""
    chunks, middle = list(job.x.chunks), np.array([shape[axis] // 2 for axis in job.axes])
    for step, axis in zip(np.eye(len(middle), dtype=int), job.axes, strict=True):
        cells = np.abs(np.diff(_positions(matrix, [middle, middle + step]))).max()  # an output
        # Outputs past the input's end read nothing, so more chunks would save nothing.
        cells = np.fmin(cells, job.x.shape[axis] / shape[axis])
        size = max(int(max(chunks[axis]) / max(cells, 1)), 1)
        chunks[axis] = (size,) * (shape[axis] // size) + (shape[axis] % size,)
    return tuple(chunks)


def _sample(job: _Job, coordinates: Sequence[Array]) -> Any:
    """Sample the points in each chunk together, then put them back in their order."""
    x, axes, first = job.x, job.axes, min(job.axes)
    spread = np.broadcast_arrays(*coordinates)
    flat = [each.ravel().astype(np.float64) for each in spread]
    edges = [np.cumsum(x.chunks[axis])[:-1] for axis in axes]
    homes = [np.searchsorted(*pair, "right") for pair in zip(edges, flat, strict=True)]
    home = np.ravel_multi_index(homes, [x.numblocks[axis] for axis in axes])
    order = np.argsort(home, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(home[order])) + 1)

    def make(*place: Any) -> Any:
        """Take a group of points for the first sampled axis, and a slice for each other axis."""
        positions = [along[place[first]] for along in flat]
        box = job.box_around(positions, place)
        inside = [along - box[axis].start for axis, along in zip(axes, positions, strict=True)]
        shape = tuple(s.stop - s.start if isinstance(s, slice) else len(s) for s in place)
        return job.chunk(box, Points(x.ndim, axes, [1] * len(axes)), inside, shape)

    choices: list[Any] = [
        groups if axis == first else [slice(0, 1)] if axis in axes else _slices(sizes)
        for axis, sizes in enumerate(x.chunks)
    ]
    spare = tuple(0 if axis in axes and axis != first else slice(None) for axis in range(x.ndim))
    grouped = _assemble(make, choices)[spare].rechunk({first: -1})
    return _take(grouped, np.argsort(order).reshape(spread[0].shape), first, job.meta)


def _take(x: Any, indices: Array, axis: int, like: Array) -> Any:
    """Do as `np.take` does, along an axis that is one chunk."""
    if not indices.ndim:
        return x[(*[slice(None)] * axis, int(indices))]
    chunks = (*x.chunks[:axis], *((length,) for length in indices.shape), *x.chunks[axis + 1 :])
    return da.map_blocks(
        functools.partial(np.take, indices=indices, axis=axis),
        x,
        chunks=chunks,
        new_axis=list(range(axis + 1, axis + indices.ndim)) or None,
        dtype=like.dtype,
        meta=np.empty_like(like, shape=(0,) * len(chunks)),
    )
