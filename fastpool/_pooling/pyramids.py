"""Pyramids of means that read their input once."""

import functools
import math
from collections.abc import Callable, Mapping

import numpy as np

from .._runtime.layout import memory_order, round_up
from .._spec.arguments import Array, is_masked, keep_fill_value
from .._spec.dtypes import FLOAT64, is_float
from .._spec.operations import sum_bound
from .._spec.pooling import Pooling
from .._spec.windows import Sliding

_SLAB_BYTES = 2**23

Run = Callable[[Pooling, Array], Array]


def blocks_of(sizes: Mapping[int, int]) -> dict[int, Sliding]:
    """Give windows that tile each axis, the last of them perhaps ragged."""
    return {axis: Sliding(size, size, rounding="ceil") for axis, size in sizes.items()}


def slab_by_slab(
    build: Callable[[Array], list[Array]], x: Array, factors: Mapping[int, int], levels: int
) -> list[Array]:
    """Build all the levels of one slab of `x` while that is in the caches, then of the next."""
    if x.nbytes <= _SLAB_BYTES:
        return build(x)
    axis = next(axis for axis in memory_order(x.shape, x.strides) if x.shape[axis] > 1)
    window = factors.get(axis, 1) ** levels
    step = round_up(max(_SLAB_BYTES * x.shape[axis] // x.nbytes, 1), window)
    starts, before = range(0, x.shape[axis], step), [slice(None)] * axis
    slabs = [build(x[(*before, slice(start, start + step))]) for start in starts]
    if not is_masked(x):
        return [np.concatenate(parts, axis) for parts in zip(*slabs, strict=True)]
    return [
        keep_fill_value(np.ma.concatenate(parts, axis), x) for parts in zip(*slabs, strict=True)
    ]


def has_exact_totals(x: Array, factors: Mapping[int, int], levels: int) -> bool:
    """Tell whether `mean_levels` can add up the cells, and divide without a wrong digit."""
    cells = math.prod(min(factor**levels, x.shape[axis]) for axis, factor in factors.items())
    return is_float(x.dtype) or (x.dtype.kind != "c" and sum_bound(x.dtype, cells) <= 2**51)


def mean_levels(run: Run, x: Array, factors: Mapping[int, int], levels: int) -> list[Array]:
    """Pool each level's totals from those of the level before, and divide them."""
    dtype, totals, found = x.dtype.newbyteorder("="), x, []
    sizes, scale = dict.fromkeys(factors, 1), 1
    for _ in range(levels):
        steps = {axis: min(factor, totals.shape[axis]) for axis, factor in factors.items()}
        sizes = {axis: min(size * steps[axis], x.shape[axis]) for axis, size in sizes.items()}
        cells, windows = math.prod(sizes.values()), blocks_of(steps)
        if dtype == FLOAT64:  # scaled down by a power of two, so that no total overflows
            shrink = (1 << (cells - 1).bit_length()) // scale
            adding = Pooling("mean", windows, divisor=shrink, counts=False)
            scale *= shrink
        else:
            adding = Pooling("sum", windows, _total_dtype(dtype, cells))
        totals = run(adding, totals)
        level = run(Pooling("mean", {}, dtype, divisor=cells / scale, counts=False), totals)
        _mend_ragged_ends(level, totals, x.shape, sizes, scale)
        found.append(level)
    return found


def _total_dtype(source: np.dtype, cells: int) -> np.dtype:
    if is_float(source):
        return FLOAT64
    widths = (width for width in (2, 4, 8) if sum_bound(source, cells) <= 256**width)
    return np.dtype(f"{source.kind}{next(widths)}")


def _mend_ragged_ends(
    level: Array, totals: Array, shape: tuple[int, ...], sizes: Mapping[int, int], scale: int
) -> None:
    """Divide the totals of the last, shorter windows of each axis by their own counts."""
    for ragged in [axis for axis, size in sizes.items() if shape[axis] % size]:
        shares = []
        for axis, size in sizes.items():
            starts = np.arange(0, shape[axis], size)[-1 if axis == ragged else 0 :]
            counts = np.minimum(shape[axis] - starts, size)
            shares.append(counts.reshape(-1, *[1] * (len(shape) - axis - 1)))
        end = (*[slice(None)] * ragged, slice(-1, None))
        with np.errstate(all="ignore"):
            means = totals[end] / (functools.reduce(np.multiply, shares) / scale)
        level[end] = means if is_float(level.dtype) else np.rint(means)
