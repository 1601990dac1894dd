"""Seeded arrays for a workload."""

import math
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fastpool

from .workload import NODATA, REGIONS, SAMPLING, SLIDING, Workload

Array = NDArray[Any]

NEW_SHAPES = 100  # in a stream, which is more than fastpool remembers for one call
_MISSING_SHARE = 0.07
_CACHE_LINE, _MALLOC_ALIGNMENT = 64, 16


class Inputs(NamedTuple):
    """The array, its grid, points, matrix, boxes or indices, and an upstream gradient."""

    x: Array
    where: Array | None = None
    upstream: Array | None = None

    @property
    def operands(self) -> list[Array]:
        return [self.x] if self.where is None else [self.x, self.where]


def make_inputs(workload: Workload) -> Inputs:
    x, where = _array(workload), _where(workload)
    if workload.passes == "forward":
        return Inputs(x, where)
    layout = "first" if workload.operation == "affine_grid" else workload.layout
    return Inputs(x, where, noise(output_shape(workload), workload.dtype, layout))


def _array(workload: Workload) -> Array:
    shape, missing = workload.shape, workload.missing
    if workload.operation == "affine_grid":
        return noise((shape[0], workload.rank, workload.rank + 1), workload.dtype)
    # The last axis is cut out of a longer one.
    longer, kept = {
        "whole": (shape[-1], slice(None)),
        "cropped": (shape[-1] + 5, slice(2, -3)),
        "stepped": (2 * shape[-1], slice(None, None, 2)),
    }[workload.view]
    x = noise((*shape[:-1], longer), workload.dtype, workload.layout)[..., kept]
    if workload.has_labels:
        x //= 64  # four labels, at random
    if workload.func.startswith("nan") and x.dtype.kind == "f":
        missing = "nan"
    if missing == "none":
        return x
    layout = "fortran" if missing == "fortran-mask" else workload.layout
    holes = np.abs(noise(shape, layout=layout, seed=1)) < _MISSING_SHARE
    if missing.endswith("mask"):
        return np.ma.MaskedArray(x, holes)
    x[holes] = np.nan if missing == "nan" else NODATA
    return x


def stream(workload: Workload) -> list[tuple[Workload, Inputs]]:
    """Give calls of distinct shapes, whose arrays share memory, as if each had just been made."""
    side = math.ceil(1600 ** (1 / workload.rank))
    numbers = np.random.default_rng(0).choice(side**workload.rank, NEW_SHAPES, replace=False)
    extras = np.transpose(np.unravel_index(numbers, (side,) * workload.rank)).tolist()
    largest = make_inputs(workload.grown([side] * workload.rank))

    def inputs_of(call: Workload) -> Inputs:
        if workload.operation == "affine_grid":
            return make_inputs(call)
        upstream = largest.upstream
        upstream = upstream if upstream is None else _start_of(upstream, output_shape(call), call)
        return Inputs(_start_of(largest.x, call.shape, call), _where(call), upstream)

    return [(call, inputs_of(call)) for call in map(workload.grown, extras)]


def _start_of(array: Array, shape: tuple[int, ...], workload: Workload) -> Array:
    order = _order(len(shape), workload.layout)
    cells = array.transpose(order).reshape(-1)[: math.prod(shape)]
    return cells.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def _order(ndim: int, layout: str) -> list[int]:
    axes = list(range(ndim))
    return {"first": axes, "last": [0, *axes[2:], 1], "fortran": axes[::-1]}[layout]


def output_shape(workload: Workload) -> tuple[int, ...]:
    if workload.operation in REGIONS:
        return (workload.boxes, workload.shape[1], *workload.each("output"))
    if workload.operation == "affine_grid":
        return (workload.shape[0], *workload.spatial, workload.rank)
    if workload.operation == "max_unpool":
        return (*workload.shape[:2], *map(mul, workload.spatial, workload.each("size")))
    if workload.operation not in SLIDING:
        return (*workload.shape[:2], *workload.each("output"))
    window = {key: workload.each(key) for key in ("size", "stride", "padding", "dilation")}
    return fastpool.pool_shape(workload.shape, **window, ceil_mode=workload.ceil_mode)


def noise(
    shape: tuple[int, ...], dtype: str = "float32", layout: str = "first", seed: int = 0
) -> Array:
    """Give random values: floats between -1 and 1, or integers that fit in a byte."""
    order = _order(len(shape), layout)
    stored = _allocate(tuple(shape[axis] for axis in order), dtype)
    generator = np.random.default_rng(seed)
    if stored.dtype.kind == "f":
        np.subtract(generator.random(stored.shape, np.float32), 0.5, out=stored)
        stored *= 2
    else:
        stored[...] = generator.integers(0, 128 if dtype == "int8" else 256, stored.shape, np.uint8)
    return stored.transpose(np.argsort(order))


def _allocate(shape: tuple[int, ...], dtype: str) -> Array:
    """Always start as far into a cache line, since alignment changes the timings."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    offset = (_MALLOC_ALIGNMENT - memory.ctypes.data) % _CACHE_LINE
    return np.ndarray(shape, dtype, memory, offset)


def _normalised_points(workload: Workload) -> list[Array]:
    """Give each axis's coordinates, in array order. -1 to 1 spans it, and some fall outside."""
    lengths = workload.each("output")
    if workload.points == "random":
        return list(1.05 * noise((workload.rank, workload.shape[0], *lengths)))
    lines = np.ix_(*[np.linspace(-1, 1, length, dtype=np.float32) for length in lengths])
    return [
        0.98 * line + 0.08 * lines[axis - 1] + 0.02 * np.sin(7 * line)
        for axis, line in enumerate(lines)
    ]


def _where(workload: Workload) -> Array | None:
    if workload.operation in REGIONS:
        return _boxes(workload)
    if workload.operation == "max_unpool":
        return _winners(workload)
    if workload.operation == "warp_perspective":
        return np.vstack([_turn(workload), [*(0.1 / np.array(workload.spatial)), 1]])
    if workload.operation == "warp_affine":
        return _turn(workload)
    return _coordinates(workload) if workload.operation in SAMPLING else None


def _boxes(workload: Workload) -> Array:
    generator, sides = np.random.default_rng(0), np.array(workload.spatial[::-1])
    sizes = generator.uniform(0.05, 0.5, (workload.boxes, workload.rank)) * sides
    starts = generator.random(sizes.shape) * (sides - sizes)
    items = np.arange(workload.boxes) % workload.shape[0]
    return np.column_stack([items, starts, starts + sizes]).astype(workload.dtype)


def _winners(workload: Workload) -> Array:
    """Give the indices that a max pooling to the workload's shape finds."""
    full = noise(output_shape(workload), layout=workload.layout)
    return fastpool.max_pool(full, workload.each("size"), return_indices=True)[1]


def _turn(workload: Workload) -> Array:
    shear = np.triu(np.full((workload.rank, workload.rank), 0.08), 1)
    linear, centre = 0.98 * np.eye(workload.rank) + shear - shear.T, np.divide(workload.spatial, 2)
    if workload.angle is not None:
        angle = math.radians(workload.angle)
        linear = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    return np.column_stack([linear, centre - linear @ centre])


def _coordinates(workload: Workload) -> Array:
    rank, lengths = workload.rank, workload.each("output")
    dtype = "float64" if workload.dtype == "float64" else "float32"
    points = _normalised_points(workload)
    if workload.operation == "grid_sample":
        grid = _allocate((workload.shape[0], *lengths, rank), dtype)
        for component, values in enumerate(points[::-1]):
            grid[..., component] = values
        return np.asfortranarray(grid) if workload.points_layout == "fortran" else grid
    pixels = _allocate((rank, *lengths), dtype)
    for axis, own_position in enumerate(np.indices(lengths, sparse=True)):
        pixels[axis] = (points[axis] + 1) * (workload.spatial[axis] - 1) / 2
        if workload.operation == "warp":
            pixels[axis] -= own_position
    return np.asfortranarray(pixels) if workload.points_layout == "fortran" else pixels
