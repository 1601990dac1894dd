"""A resizing function that takes any kind of array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._resizing.plan import ResizingPlan
from .._spec.arguments import Array, Shape, as_array
from .._spec.dtypes import check_number
from .._spec.resizing import Resizing
from .protocol import Attributes, Centres
from .runner import Runner


class Resizer(Runner):
    describe: Callable[..., Resizing]

    def _plan(self, kinds: tuple[tuple[int, np.dtype], ...], *attributes: Any) -> ResizingPlan:
        ndim, stored = kinds[0]
        dtype = check_number(self.input_name, stored)
        return ResizingPlan(self.describe(ndim, dtype, *attributes), stored, masked=len(kinds) > 1)

    def _outcome(
        self, shape: Shape, dtype: np.dtype, attributes: Attributes
    ) -> tuple[Resizing, Shape, np.dtype]:
        resizing = self.describe(len(shape), check_number(self.input_name, dtype), *attributes)
        rules = resizing.axes(shape, list(range(len(shape))))
        return resizing, resizing.result_shape(shape, rules), resizing.dtype

    def _run_lazily(self, x: Any, attributes: Attributes) -> Any:
        from .lazy_resizing import resize_lazily

        if not self.axis_at:  # a framework's way of rounding positions holds only on a whole axis
            return as_array(self.input_name, x)  # which refuses it
        return resize_lazily(self.name, _run, self._outcome(x.shape, x.dtype, attributes)[0], x)

    def centres(self, shape: Shape, dtype: np.dtype, attributes: Attributes) -> dict[int, Centres]:
        pairs = enumerate(zip(shape, self._outcome(shape, dtype, attributes)[1], strict=True))
        return {
            axis: (np.arange(new) + 0.5) * old / new - 0.5
            for axis, (old, new) in pairs
            if old != new
        }


_DESCRIBED = Resizer("resize", lambda ndim, dtype, resizing: resizing)


def _run(resizing: Resizing, x: Array) -> Array:
    return _DESCRIBED.run(x, (resizing,))
