"""A pooling function that takes any kind of array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dispatch as dispatch
from .._pooling.plan import PoolingPlan
from .._spec.arguments import as_array, check_out, errors_of, is_lazy, is_masked, is_stored
from .._spec.dtypes import check_dtype
from .._spec.pooling import Pooling
from .masked import run_masked


class Pooler:
    """``describe(ndim, dtype, *attributes)`` checks the attributes, and gives their `Pooling`."""

    def __init__(self, name: str, describe: Callable[..., Pooling], input_name: str = "x") -> None:
        self.name, self.describe, self.input_name = name, describe, input_name
        self.function = dispatch.Function(name, self._plan)

    def _plan(self, kinds: Any, *attributes: Any) -> PoolingPlan:
        (ndim, stored), *mask = kinds
        pooling = self.describe(ndim, check_dtype(self.input_name, stored), *attributes)
        return PoolingPlan(pooling, stored, ndim, masked=bool(mask))

    def run(self, x: Any, attributes: tuple[Any, ...], out: Any = None) -> Any:
        """Give the values, or (values, indices)."""
        if type(x) is not np.ndarray:
            with errors_of(self.name):
                if is_lazy(x):
                    return self._run_lazily(x, attributes, out)
                if is_stored(x):
                    self._check(x, attributes, out)
                x = as_array(self.input_name, x, allow_masked=True)
            if is_masked(x):
                return run_masked(self.function, x, (), attributes, out)
        return dispatch.run(self.function, (x,), attributes, out)

    def _check(self, x: Any, attributes: tuple[Any, ...], out: Any) -> tuple[Pooling, np.dtype]:
        """Check a call without reading `x`. Give its pooling, and the dtype of its values."""
        source = check_dtype(self.input_name, x.dtype)
        pooling = self.describe(len(x.shape), source, *attributes)
        shape, dtype = pooling.result_shape(x.shape), pooling.result_dtype(source)
        if out is not None:
            check_out(out, shape, dtype)
        return pooling, dtype

    def _run_lazily(self, x: Any, attributes: tuple[Any, ...], out: Any) -> Any:
        from .lazy import check_lazy
        from .lazy_pooling import pool_lazily

        pooling, dtype = self._check(check_lazy(self.input_name, x, out), attributes, None)
        return pool_lazily(self.name, self.input_name, pooling, x, dtype, run_pooling)


_DESCRIBED = Pooler("fastpool", lambda ndim, dtype, pooling: pooling)


def run_pooling(pooling: Pooling, x: Any) -> Any:
    """Run a pooling that is already described."""
    return _DESCRIBED.run(x, (pooling,))
