"""A pooling function that takes any kind of array."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._pooling.composite import plan_pooling
from .._runtime.call import Plan
from .._spec.arguments import Shape
from .._spec.dtypes import check_dtype, check_number
from .._spec.pooling import Pooling
from .._spec.windows import Rule, Sliding
from .protocol import Attributes, Centres
from .runner import Runner


class Pooler(Runner):
    describe: Callable[..., Pooling]

    def __init__(
        self,
        name: str,
        describe: Callable[..., Pooling],
        input_name: str = "x",
        axis_at: Shape = (),
        takes_complex: bool = False,
    ) -> None:
        super().__init__(name, describe, input_name, axis_at)
        self._check_dtype = check_number if takes_complex else check_dtype

    def _plan(self, kinds: tuple[tuple[int, np.dtype], ...], *attributes: Any) -> Plan:
        (ndim, stored), *mask = kinds
        pooling = self.describe(ndim, self._check_dtype(self.input_name, stored), *attributes)
        return plan_pooling(pooling, stored, ndim, masked=bool(mask))

    def _outcome(
        self, shape: Shape, dtype: np.dtype, attributes: Attributes
    ) -> tuple[Pooling, Shape, np.dtype]:
        source = self._check_dtype(self.input_name, dtype)
        pooling = self.describe(len(shape), source, *attributes)
        return pooling, pooling.result_shape(shape), pooling.result_dtype(source)

    def _run_lazily(self, x: Any, attributes: Attributes) -> Any:
        from .lazy_pooling import pool_lazily

        return pool_lazily(
            self.name, run_pooling, self._outcome(x.shape, x.dtype, attributes)[0], x
        )

    def centres(self, shape: Shape, dtype: np.dtype, attributes: Attributes) -> dict[int, Centres]:
        pooling = self._outcome(shape, dtype, attributes)[0]
        return {axis: _centres(rule, shape[axis]) for axis, rule in pooling.windows.items()}


def _centres(rule: Rule, length: int) -> Centres:
    if isinstance(rule, Sliding) and (rule.size == 1 or any(rule.pads(length))):
        starts = np.arange(rule.count(length)) * rule.stride - rule.pads(length)[0]
        return starts + (rule.span - 1) / 2
    return functools.partial(_average, rule)  # as xarray's coarsen has it


def _average(rule: Rule, coordinates: Any, axis: int) -> Any:
    return run_pooling(Pooling("mean", {axis: rule}, skipna=True), coordinates)


_DESCRIBED = Pooler("fastpool", lambda ndim, dtype, pooling: pooling, takes_complex=True)


def run_pooling(pooling: Pooling, x: Any) -> Any:
    """Run a pooling that is already described."""
    return _DESCRIBED.run(x, (pooling,))
