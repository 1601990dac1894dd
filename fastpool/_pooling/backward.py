"""Plans the gradient of a pooling."""

import abc
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._runtime.call import Call
from .._runtime.casting import cast
from .._runtime.layout import Layout, dense, layout_of, order_of
from .._spec.arguments import Array, Shape
from .._spec.dtypes import FLOAT32, FLOAT64, INT32, INT64, check_dtype
from .._spec.operations import OPERATIONS, OperationName
from .._spec.pooling import Pooling
from .indexing import Mover, check_indices
from .plan import PoolingPlan
from .routing import Router
from .spreading import Spreader

# From the input, the upstream gradient and any indices. The second is dense, in the working dtype.
PullBack = Callable[..., Array]


def check_upstream(shape: Shape, result_shape: Shape) -> None:
    if shape != result_shape:
        raise ValueError(
            f"grad_output has shape {shape}, but the forward call gives {result_shape}."
        )


class _Gradient(abc.ABC):
    def __init__(self, pooling: Pooling, stored: np.dtype, ndim: int) -> None:
        self.pooling, self.stored, self.ndim = (
            replace(pooling, dtype=None, indexed=None),
            stored,
            ndim,
        )
        self.dtype = check_dtype("x", stored)
        self.working = FLOAT64 if stored.itemsize == 8 else FLOAT32  # halves add up in float32

    @abc.abstractmethod
    def bind(self, layout: Layout, pooled: Shape, order: Shape) -> PullBack: ...

    def without_nan(self, pull_back: PullBack) -> PullBack:
        """Give no gradient to the cells that `skipna` left out."""

        def run(x: Array, upstream: Array) -> Array:
            gradient = pull_back(x, upstream)
            np.copyto(gradient, 0, where=np.isnan(x))
            return gradient

        return run if self.pooling.skipna else pull_back


class _Winner(_Gradient):
    """All of a window's gradient goes to the cell that it selected."""

    def __init__(self, pooling: Pooling, stored: np.dtype, ndim: int) -> None:
        super().__init__(pooling, stored, ndim)
        self.axes = axes = tuple(sorted(pooling.windows))
        self.finders = {
            dtype: PoolingPlan(replace(self.pooling, indexed=axes, index_dtype=dtype), stored, ndim)
            for dtype in (INT32, INT64)
        }
        self.movers = {dtype: Mover("add", axes, self.working, dtype) for dtype in (INT32, INT64)}
        self.router = Router(pooling, stored, self.working, ndim)

    def bind(
        self, layout: Layout, pooled: Shape, order: Shape, given: Layout | None = None
    ) -> PullBack:
        if given is not None:
            return self._by_indices(layout[0], pooled, order, given)
        route, searches = self.router.bind(layout, pooled, order), None

        def run(x: Array, upstream: Array) -> Array:
            nonlocal searches
            if route and (gradient := route(x, upstream)) is not None:
                return cast(gradient, self.dtype)
            searches = searches or self._by_search(layout, pooled, order)
            return searches(x, upstream)

        return run

    def _by_search(self, layout: Layout, pooled: Shape, order: Shape) -> PullBack:
        dtype = INT32 if self._volume(layout[0]) < 2**31 else INT64
        find = self.finders[dtype].bind_shaped(layout, pooled, order).run
        add = self.movers[dtype].bind(pooled, layout[0], order)
        return lambda x, upstream: cast(add(upstream, find(x)[1]), self.dtype)

    def _volume(self, shape: Shape) -> int:
        return math.prod([shape[axis] for axis in self.axes])

    def _by_indices(self, shape: Shape, pooled: Shape, order: Shape, given: Layout) -> PullBack:
        if given[0] != pooled:
            raise ValueError(f"indices has shape {given[0]}, but the result has {pooled}.")
        add = self.movers[INT32 if given[2] == INT32 else INT64].bind(pooled, shape, order)
        volume = self._volume(shape)

        def run(x: Array, upstream: Array, indices: Array) -> Array:
            check_indices("indices", indices, volume, least=-1)
            return cast(add(upstream, indices), self.dtype)

        return run


class _Sum(_Gradient):
    def __init__(self, pooling: Pooling, stored: np.dtype, ndim: int) -> None:
        super().__init__(pooling, stored, ndim)
        self.spreader = Spreader(pooling.windows, ndim, self.working, self.dtype)

    def bind(self, layout: Layout, pooled: Shape, order: Shape) -> PullBack:
        spread = self.spreader.bind(pooled, layout[0], order)
        return self.without_nan(lambda x, upstream: spread(upstream))


class _Mean(_Gradient):
    """The forward kernel's own divisors weigh the upstream gradient, which is then spread."""

    def __init__(self, pooling: Pooling, stored: np.dtype, ndim: int) -> None:
        super().__init__(pooling, stored, ndim)
        divisor = 0 if pooling.skipna else pooling.common_divisor
        self.uniform = divisor >= pooling.min_count
        weighing = replace(self.pooling, operation="share", dtype=self.working)
        self.weigher = PoolingPlan(weighing, stored, ndim)
        # Unless cells are skipped, all planes have the same weights.
        unpooled = [axis for axis in range(ndim) if axis not in pooling.windows]
        self.alike = [] if pooling.skipna else unpooled
        self.sample = tuple(slice(1 if axis in self.alike else None) for axis in range(ndim))
        how: OperationName = "mean" if self.uniform else "sum"
        self.spreader = Spreader(
            pooling.windows, ndim, self.working, self.dtype, how, divisor or None
        )

    def bind(self, layout: Layout, pooled: Shape, order: Shape) -> PullBack:
        spread = self.spreader.bind(pooled, layout[0], order)
        if self.uniform:
            return lambda x, upstream: spread(upstream)
        shape, weights_shape = list(layout[0]), list(pooled)
        for axis in self.alike:
            shape[axis] = weights_shape[axis] = shape[axis] and 1
        sample = (tuple(shape), *layout[1:])
        weigh = self.weigher.bind_shaped(sample, tuple(weights_shape), order).run

        def run(x: Array, upstream: Array) -> Array:
            with np.errstate(all="ignore"):
                return spread(dense(upstream * weigh(x[self.sample]), order))

        return self.without_nan(run)


class _Norm(_Gradient):
    """A cell gets ``sign(x) * (abs(x) / norm) ** (p - 1)`` of each of its windows' gradients."""

    def __init__(self, pooling: Pooling, stored: np.dtype, ndim: int) -> None:
        super().__init__(pooling, stored, ndim)
        self.power, windows = pooling.exponent - 1, pooling.windows
        dtypes = self.working, FLOAT64
        self.norms = {dtype: PoolingPlan(self.pooling, dtype, ndim) for dtype in dtypes}
        self.spreaders = {dtype: Spreader(windows, ndim, dtype, dtype) for dtype in dtypes}
        self.root_spreader = Spreader(
            windows, ndim, FLOAT64, FLOAT64, "norm", None, abs(self.power)
        )
        winning = replace(self.pooling, operation="max" if self.power > 0 else "min")
        self.winner = _Winner(winning, self.working, ndim)

    def bind(self, layout: Layout, pooled: Shape, order: Shape) -> PullBack:
        def run(x: Array, upstream: Array) -> Array:
            with np.errstate(all="ignore"):
                x = dense(x, order, self.working)
                return cast(self._pull_back(x, upstream, order), self.dtype)

        return self.without_nan(run)

    def _pull_back(self, x: Array, upstream: Array, order: Shape) -> Array:
        power = self.power
        if math.isinf(power):
            return self.winner.bind(layout_of(x), upstream.shape, order)(
                abs(x), upstream
            ) * np.sign(x)
        if power == 0:
            return self.spreaders[x.dtype].bind(upstream.shape, x.shape, order)(upstream) * np.sign(
                x
            )
        # The narrowest way that loses nothing. Powers other than 1 soon leave float32's range.
        for dtype in dict.fromkeys([x.dtype, FLOAT64] if power == 1 else [FLOAT64]):
            cells = x.astype(dtype, copy=False)
            norms = (
                self.norms[dtype].bind_shaped(layout_of(cells), upstream.shape, order).run(cells)
            )
            try:
                # Under 1, a power is nearer to 1 than its base, so there is nothing wider to try.
                with np.errstate(over="raise", under="raise") if abs(power) >= 1 else np.errstate():
                    return self._directly(cells, upstream, norms, order)
            except FloatingPointError:
                continue
        return self._by_roots(cells, upstream, norms, order)

    def _directly(self, x: Array, upstream: Array, norms: Array, order: Shape) -> Array:
        if x.dtype == FLOAT32 and np.isinf(norms).any():
            raise FloatingPointError
        shares = np.where(
            norms == 0, 0, upstream / (norms if self.power == 1 else norms**self.power)
        )
        gradient = self.spreaders[x.dtype].bind(norms.shape, x.shape, order)(dense(shares, order))
        slopes = x if self.power == 1 else np.where(x == 0, 0, np.copysign(abs(x) ** self.power, x))
        with np.errstate(under="ignore"):  # which is then that of the answer
            gradient *= slopes
        return gradient

    def _by_roots(self, x: Array, upstream: Array, norms: Array, order: Shape) -> Array:
        """Take the power last: a sum of ``(a / norm) ** q`` is the q-th power of a norm itself."""
        root, sizes = abs(self.power), abs(x)
        usable = (norms > 0) & (norms < np.inf)
        if usable.any():  # only ratios matter, so move them all to the middle of the range
            middle = -(np.frexp(norms[usable].min())[1] + np.frexp(norms[usable].max())[1]) // 2
            norms, sizes = np.ldexp(norms, middle), np.ldexp(sizes, middle)
        if self.power > 0:
            norms = np.where(norms == 0, 0, 1 / norms)
        else:
            sizes = 1 / sizes
        spread, gradient = self.root_spreader.bind(norms.shape, x.shape, order), np.zeros_like(x)
        for sign in 1, -1:
            weights = np.maximum(sign * upstream, 0, dtype=FLOAT64) ** (1 / root) * norms
            gradient += sign * (spread(dense(weights, order)) * sizes) ** root
        return np.where(x == 0, 0, gradient * np.sign(x))


_GRADIENTS: dict[str | None, type[_Gradient]] = {
    "winner": _Winner,
    "sum": _Sum,
    "mean": _Mean,
    "norm": _Norm,
}


class BackwardPlan:
    """Takes the arrays ``(x, grad_output[, indices])``, and gives the gradient of `x`.

    The first two must be floats. It checks their shapes, and the indices' dtype and range.
    """

    def __init__(self, pooling: Pooling, dtype: np.dtype, ndim: int) -> None:
        self.pooling = pooling
        self.gradient = _GRADIENTS[OPERATIONS[pooling.operation].gradient](pooling, dtype, ndim)

    def bind(self, *layouts: Layout) -> Call:
        layout, upstream_layout, *indices = layouts
        pooled, order, working = (
            self.pooling.result_shape(layout[0]),
            order_of(layout),
            self.gradient.working,
        )
        check_upstream(upstream_layout[0], pooled)
        pull_back = self.gradient.bind(layout, pooled, order, *indices)

        def run(x: Array, upstream: Array, *indices: Array) -> Array:
            return pull_back(x, dense(upstream, order, working), *indices)

        return Call(run, layout[0], self.gradient.dtype, order)
