"""Seeded arrays for a workload."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fastpool

from .workload import SAMPLING, SLIDING, Workload

Array = NDArray[Any]

NEW_SHAPES = 100  # in a stream, which is more than fastpool remembers for one call
_MISSING_SHARE = 0.07
_CACHE_LINE, _MALLOC_ALIGNMENT = 64, 16


class Inputs(NamedTuple):
    """The array, where to sample it (a grid, points, a matrix, boxes), and an upstream gradient."""

    x: Array
    where: Array | None = None
    upstream: Array | None = None

    @property
    def operands(self) -> list[Array]:
        return [self.x] if self.where is None else [self.x, self.where]


def make_inputs(workload: Workload) -> Inputs:
    x = noise(workload.shape, workload.dtype, workload.layout)
    if workload.func.startswith("nan") and x.dtype.kind == "f":
        x[np.random.default_rng(1).random(x.shape, np.float32) < _MISSING_SHARE] = np.nan
    if workload.has_labels:
        x //= 64  # four labels, at random
    if workload.mask != "none":
        x = np.ma.MaskedArray(x, np.abs(noise(x.shape, layout=workload.mask)) < _MISSING_SHARE)
    where = _where(workload) if workload.operation in (*SAMPLING, "roi_align") else None
    if workload.passes == "forward":
        return Inputs(x, where)
    return Inputs(x, where, noise(output_shape(workload), workload.dtype, workload.layout))


def stream(workload: Workload) -> list[tuple[Workload, Inputs]]:
    """Give calls of distinct shapes, whose arrays share memory, as if each had just been made."""
    side = math.ceil(1600 ** (1 / workload.rank))
    numbers = np.random.default_rng(0).choice(side**workload.rank, NEW_SHAPES, replace=False)
    extras = np.transpose(np.unravel_index(numbers, (side,) * workload.rank)).tolist()
    largest = make_inputs(workload.grown([side] * workload.rank))

    def inputs_of(call: Workload) -> Inputs:
        where = None if largest.where is None else _where(call)
        upstream = largest.upstream
        upstream = upstream if upstream is None else _start_of(upstream, output_shape(call), call)
        return Inputs(_start_of(largest.x, call.shape, call), where, upstream)

    return [(call, inputs_of(call)) for call in map(workload.grown, extras)]


def _start_of(array: Array, shape: tuple[int, ...], workload: Workload) -> Array:
    order = _order(len(shape), workload.layout)
    cells = array.transpose(order).reshape(-1)[: math.prod(shape)]
    return cells.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def _order(ndim: int, layout: str) -> list[int]:
    axes = list(range(ndim))
    return {"first": axes, "last": [0, *axes[2:], 1], "fortran": axes[::-1]}[layout]


def output_shape(workload: Workload) -> tuple[int, ...]:
    if workload.operation == "roi_align":
        return (workload.boxes, workload.shape[1], *workload.each("output"))
    if workload.operation not in SLIDING:
        return (*workload.shape[:2], *workload.each("output"))
    window = {key: workload.each(key) for key in ("size", "stride", "padding", "dilation")}
    return fastpool.pool_shape(workload.shape, **window, ceil_mode=workload.ceil_mode)


def noise(shape: tuple[int, ...], dtype: str = "float32", layout: str = "first") -> Array:
    """Give random values: floats between -1 and 1, or integers that fit in a byte."""
    order = _order(len(shape), layout)
    stored = _allocate(tuple(shape[axis] for axis in order), dtype)
    generator = np.random.default_rng(0)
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


def _where(workload: Workload) -> Array:
    rank, lengths = workload.rank, workload.each("output")
    if workload.operation == "roi_align":
        generator, sides = np.random.default_rng(0), np.array(workload.spatial[::-1])
        sizes = generator.uniform(0.05, 0.5, (workload.boxes, rank)) * sides
        starts = generator.random(sizes.shape) * (sides - sizes)
        items = np.arange(workload.boxes) % workload.shape[0]
        return np.column_stack([items, starts, starts + sizes]).astype(np.float32)
    if workload.operation == "warp_perspective":
        tilt = [*(0.1 / np.array(workload.spatial)), 1]
        return np.vstack([_where(replace(workload, operation="warp_affine")), tilt])
    if workload.operation == "warp_affine":
        shear = np.triu(np.full((rank, rank), 0.08), 1)
        linear, centre = 0.98 * np.eye(rank) + shear - shear.T, np.divide(workload.spatial, 2)
        if workload.angle is not None:
            cos, sin = (
                math.cos(math.radians(workload.angle)),
                math.sin(math.radians(workload.angle)),
            )
            linear = np.array([[cos, sin], [-sin, cos]])
        return np.column_stack([linear, centre - linear @ centre])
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
