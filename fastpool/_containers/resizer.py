"""A resizing function that takes any kind of array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _dispatch as dispatch
from .._resizing.plan import ResizingPlan
from .._spec.arguments import Array, as_array, errors_of, is_masked
from .._spec.resizing import Resizing, check_resizable
from .masked import run_masked


class Resizer:
    """``describe(ndim, dtype, *attributes)`` checks the attributes, and gives their `Resizing`."""

    def __init__(self, name: str, describe: Callable[..., Resizing], input_name: str = "x") -> None:
        self.name, self.describe, self.input_name = name, describe, input_name
        self.function = dispatch.Function(name, self._plan)

    def _plan(self, kinds: tuple[tuple[int, np.dtype], ...], *attributes: Any) -> ResizingPlan:
        ndim, stored = kinds[0]
        dtype = check_resizable(self.input_name, stored)
        return ResizingPlan(self.describe(ndim, dtype, *attributes))

    def run(self, x: Any, attributes: tuple[Any, ...], out: Array | None = None) -> Array:
        if type(x) is not np.ndarray:
            with errors_of(self.name):
                x = as_array(self.input_name, x, allow_masked=True)
            if is_masked(x):
                return run_masked(self.function, x, (), attributes, out)
        return dispatch.run(self.function, (x,), attributes, out)
