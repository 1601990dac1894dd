"""A pooling function that takes any kind of array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dispatch as dispatch
from .._pooling.plan import PoolingPlan
from .._spec.arguments import as_array, errors_of, is_masked
from .._spec.dtypes import check_dtype
from .._spec.pooling import Pooling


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
        if type(x) is np.ndarray:
            return dispatch.run(self.function, (x,), attributes, out)
        with errors_of(self.name):
            x = as_array(self.input_name, x, allow_masked=True)
        if not is_masked(x):
            return dispatch.run(self.function, (x,), attributes, out)
        arrays = np.asarray(x), np.ma.getmaskarray(x)
        values, *indices, mask = dispatch.run(self.function, arrays, attributes, out)
        values = np.ma.MaskedArray(values, mask)
        return (values, *indices) if indices else values
