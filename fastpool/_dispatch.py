"""The one path from any public function to its plan.

A public function passes its attributes untouched, with a function that checks them and describes
the call. That function runs only when the plan is not yet cached.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._arguments import Array, as_array, check_dtype, errors_of, is_lazy, is_masked
from ._plan.cache import fingerprint, plans, remember
from ._plan.description import Pooling
from ._plan.pooling import PoolingPlan


class Pooler(NamedTuple):
    """A pooling function: ``describe(shape, dtype, *attributes)`` gives its `Pooling`."""

    name: str
    describe: Callable[..., Pooling]
    input_name: str = "x"

    def __call__(self, x: Any, *attributes: Any, out: Array | None = None) -> Any:
        """Give the values, or (values, indices)."""
        if type(x) is np.ndarray and out is None:
            plan = plans.get((self, x.shape, x.strides, x.dtype, False, fingerprint(attributes)))
            if plan is not None:
                return plan.run(x)
        with errors_of(self.name):
            if is_lazy(x):
                from ._lazy import pool_lazily

                return pool_lazily(self, x, attributes, out)
            x = as_array(self.input_name, x, allow_masked=True)
            return self.plan(x, attributes).run(x, out)

    def plan(self, x: Array, attributes: tuple[Any, ...]) -> PoolingPlan:
        masked = is_masked(x)
        key = self, x.shape, x.strides, x.dtype, masked, fingerprint(attributes)
        if (plan := plans.get(key)) is None:
            pooling = self.describe(x.shape, check_dtype(self.input_name, x.dtype), *attributes)
            plan = remember(key, PoolingPlan(pooling, x.shape, x.strides, x.dtype, masked))
        return plan


# Runs a description that is already made: ``run_pooling(x, pooling)``.
run_pooling = Pooler("fastpool", lambda shape, dtype, pooling: pooling)
