"""Plans the gradient of a pooling."""

from typing import Any

import numpy as np

from .._api.grad.checks import as_upstream
from .._api.grad.transpose import Backward
from .._runtime.call import Call
from .._runtime.layout import Layout, dense
from .._spec.pooling import Pooling
from .plan import old_plan


class BackwardPlan:
    """Takes the arrays ``(x, grad_output[, indices])``, and gives the gradient of `x`.

    The first two must be floats. It checks their shapes, and the indices' dtype and range.
    """

    def __init__(self, pooling: Pooling, dtype: np.dtype, ndim: int) -> None:
        self.pooling = pooling

    def bind(self, *layouts: Layout) -> Call:
        forward = old_plan(self.pooling, layouts[0], False)
        as_upstream(np.empty(layouts[1][0], "f4"), forward.shape)
        backward = Backward(forward)

        def run(x: Any, upstream: Any, indices: Any = None) -> Any:
            indices = None if indices is None else backward.checked(indices)
            with np.errstate(all="ignore"):
                return backward.run(dense(upstream, forward.order, backward.working), x, indices)

        return Call(run, layouts[0][0], backward.dtype, forward.order)
