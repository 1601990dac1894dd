"""Runs a pooling backward. A sum's gradient is the same kernel on transposed windows."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._old_dispatch import Pooler
from ..._once import once
from ..._plan.cache import plans, remember
from ..._plan.description import Pooling
from ..._plan.indexing import check_indices, move
from ..._plan.pooling import PoolingPlan
from ..._runtime.layout import dense
from ..._spec.arguments import Array, as_array, errors_of
from .checks import as_floats, as_upstream, working_dtype


def pull_back(
    pooler: Pooler, grad_output: Any, x: Any, attributes: tuple[Any, ...], indices: Any = None
) -> Array:
    """Give the gradient of ``pooler(x, *attributes)``."""
    with errors_of(f"grad.{pooler.name}"):
        x = as_floats("x", x)
        forward = pooler.plan(x, attributes)
        upstream = as_upstream(grad_output, forward.shape)
        key = forward, "backward"
        backward = plans.get(key) or remember(key, Backward(forward))
        if indices is not None:
            indices = backward.checked(as_array("indices", indices))
    with np.errstate(all="ignore"):
        return backward.run(dense(upstream, forward.order, backward.working), x, indices)


class Backward:
    """The plans that a forward plan's gradient needs, each made when first used."""

    def __init__(self, forward: PoolingPlan) -> None:
        self.forward, self.pooling = forward, forward.pooling
        self.axes = tuple(sorted(self.pooling.windows))
        self.volume = math.prod(forward.source_shape[axis] for axis in self.axes)
        self.dtype = np.dtype(forward.source.type)
        self.working = working_dtype(self.dtype)
        self._plans: dict[Any, PoolingPlan] = {}

    def checked(self, indices: Array) -> Array:
        if indices.shape != self.forward.shape:
            raise ValueError(
                f"indices has shape {indices.shape}, but the result has {self.forward.shape}."
            )
        check_indices("indices", indices, self.volume, least=-1)
        return indices

    def run(self, upstream: Array, x: Array, indices: Array | None) -> Array:
        pooling = self.pooling
        if pooling.operation in ("max", "min"):
            return self._to_winners(upstream, x, pooling.operation, indices).astype(
                self.dtype, copy=False
            )
        if pooling.operation == "norm":
            gradient = self._of_norm(upstream, x.astype(self.working, copy=False)).astype(
                self.dtype, copy=False
            )
        elif pooling.operation == "mean":
            divisors = self._divisors
            if pooling.skipna:
                divisors = divisors - self._pool(np.isnan(x), "sum", dtype=self.working)
            if np.ndim(divisors) == 0 and divisors >= pooling.min_count:
                gradient = self._spread(upstream, self.dtype, float(divisors))
            else:
                shares = upstream / np.where(divisors < pooling.min_count, np.inf, divisors).astype(
                    self.working
                )
                gradient = self._spread(shares, self.dtype)
        else:
            gradient = self._spread(upstream, self.dtype)
        if pooling.skipna:
            gradient[np.isnan(x)] = 0
        return gradient

    def _run(self, pooling: Pooling, array: Array) -> Any:
        forward = pooling.windows is self.pooling.windows
        key = forward, pooling.operation, pooling.dtype, array.strides, array.dtype
        if key not in self._plans:
            self._plans[key] = PoolingPlan(
                pooling, array.shape, array.strides, array.dtype, order=self.forward.order
            )
        return self._plans[key].run(array)

    def _pool(self, array: Array, operation: Any, **changes: Any) -> Any:
        """Pool over the forward call's windows."""
        return self._run(replace(self.pooling, operation=operation, **changes), array)

    @once
    def _transposed(self) -> dict[int, Any]:
        windows: Mapping[int, Any] = self.pooling.windows
        return {axis: each.transposed() for axis, each in windows.items()}

    def _spread(self, shares: Array, dtype: np.dtype, divisor: float | None = None) -> Array:
        """Give each cell the sum of the shares of the windows that hold it."""
        if not shares.size:
            return np.zeros(self.forward.source_shape, dtype)
        operation: Any = "sum" if divisor is None else "mean"
        pooling = Pooling(operation, self._transposed, dtype, divisor=divisor, counts=False)
        return self._run(pooling, dense(shares, self.forward.order))

    @once
    def _divisors(self) -> Any:
        """Give each window's divisor, to broadcast against the result, or one number for all."""
        product: Any = np.float64(1)
        for axis, windows in self.pooling.windows.items():
            each = windows.taps(np.arange(windows.count)).divisor
            trailing = (1,) * (len(self.forward.shape) - 1 - axis)
            product = product * (
                each[0] if each.size and not np.ptp(each) else each.reshape(-1, *trailing)
            )
        return product

    def _to_winners(
        self, upstream: Array, x: Array, operation: str, indices: Array | None = None
    ) -> Array:
        if indices is None:
            index_dtype = np.dtype(np.int32 if self.volume < 2**31 else np.int64)
            _, indices = self._pool(x, operation, indexed=self.axes, index_dtype=index_dtype)
        return move("add", upstream, indices, self.axes, x.shape, self.forward.order)

    def _of_norm(self, upstream: Array, x: Array) -> Array:
        p = self.pooling.exponent
        if math.isinf(p):
            return self._to_winners(upstream, np.abs(x), "max" if p > 0 else "min") * np.sign(x)
        if p == 1:
            return self._spread(upstream, self.working) * np.sign(x)
        if p != 2:  # other powers soon leave the range of float32
            x = x.astype(np.float64, copy=False)
        norms = self._pool(x, "norm")
        gradient = self._spread(np.where(norms == 0, 0, upstream / norms ** (p - 1)), x.dtype)
        gradient *= x if p == 2 else np.where(x == 0, 0, np.copysign(np.abs(x) ** (p - 1), x))
        return gradient
