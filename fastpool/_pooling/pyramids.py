"""Pyramids of means that read their input once."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

import numpy as np

from .._runtime.call import Call
from .._runtime.layout import Layout, dense_layout, memory_order, round_up
from .._spec.arguments import Array, Shape, is_masked, keep_fill_value
from .._spec.dtypes import FLOAT64, is_float
from .._spec.operations import sum_bound
from .._spec.pooling import Pooling
from .._spec.windows import Sliding
from .plan import PoolingPlan

_SLAB_BYTES = 2**23
_MOST_PLANS = 256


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


class MeanLevels:
    """Takes the array ``(x,)``, and gives a list of levels.

    It pools each level's totals from those of the level before, and divides them. Where totals
    would not be exact, it runs `otherwise`.
    """

    def __init__(
        self, factors: Mapping[int, int], levels: int, otherwise: Callable[[Array], list[Array]]
    ) -> None:
        self.factors, self.levels, self.otherwise = factors, levels, otherwise
        self._plans: dict[Hashable, PoolingPlan] = {}

    def bind(self, *layouts: Layout) -> Call:
        layout = shape, _, stored = layouts[0]
        dtype, factors = stored.newbyteorder("="), self.factors
        cells = math.prod(min(factor**self.levels, shape[a]) for a, factor in factors.items())
        exact = is_float(dtype) or (dtype.kind != "c" and sum_bound(dtype, cells) <= 2**51)
        if 0 in shape or not exact:
            return Call(self.otherwise, shape, dtype, ())

        stages, sizes, scale = [], dict.fromkeys(factors, 1), 1
        for _ in range(self.levels):
            steps = {axis: min(factor, layout[0][axis]) for axis, factor in factors.items()}
            sizes = {axis: min(size * steps[axis], shape[axis]) for axis, size in sizes.items()}
            cells = math.prod(sizes.values())
            if dtype == FLOAT64:  # scaled down by a power of two, so that no total overflows
                shrink = (1 << (cells - 1).bit_length()) // scale
                add, scale = self._bind(layout, steps, dtype, shrink), scale * shrink
            else:
                add = self._bind(layout, steps, _total_dtype(dtype, cells))
            layout = dense_layout(add.shape, add.dtype, add.order)
            divide = self._bind(layout, {}, dtype, cells / scale)
            ragged = [axis for axis, size in sizes.items() if shape[axis] % size]
            stages.append(
                (add.run, divide.run, [_ragged_end(shape, sizes, a) for a in ragged], scale)
            )

        def run(totals: Array) -> list[Array]:
            found = []
            for add, divide, ragged_ends, scale in stages:
                totals = add(totals)
                found.append(level := divide(totals))
                for end, counts in ragged_ends:
                    with np.errstate(all="ignore"):
                        means = totals[end] / (functools.reduce(np.multiply, counts) / scale)
                    level[end] = means if is_float(dtype) else np.rint(means)
            return found

        return Call(run, shape, dtype, ())

    def _bind(
        self,
        layout: Layout,
        steps: Mapping[int, int],
        dtype: np.dtype,
        divisor: float | None = None,
    ) -> Call:
        """Bind the sum of blocks, over a `divisor` if there is one."""
        key = layout[2], tuple(steps.values()), dtype, divisor
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            pooling = Pooling("sum", blocks_of(steps), dtype)
            if divisor is not None:
                pooling = replace(pooling, operation="mean", divisor=divisor, counts=False)
            plan = self._plans[key] = PoolingPlan(pooling, layout[2], len(layout[0]))
        return plan.bind(layout)


def _total_dtype(source: np.dtype, cells: int) -> np.dtype:
    if is_float(source):
        return FLOAT64
    widths = (width for width in (2, 4, 8) if sum_bound(source, cells) <= 256**width)
    return np.dtype(f"{source.kind}{next(widths)}")


def _ragged_end(
    shape: Shape, sizes: Mapping[int, int], ragged: int
) -> tuple[tuple[slice, ...], list[Array]]:
    """Give the last, shorter windows of an axis, and their counts of cells along every axis."""
    counts = []
    for axis, size in sizes.items():
        starts = np.arange(shape[axis] // size * size if axis == ragged else 0, shape[axis], size)
        along = np.minimum(shape[axis] - starts, size)
        counts.append(along.reshape(-1, *[1] * (len(shape) - axis - 1)))
    return (*[slice(None)] * ragged, slice(-1, None)), counts
