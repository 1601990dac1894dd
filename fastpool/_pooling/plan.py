"""Plans a pooling."""

from typing import Any

import numpy as np

from .. import _window as old
from .._plan.description import Pooling as OldPooling
from .._plan.pooling import PoolingPlan as OldPlan
from .._runtime.call import Call
from .._runtime.layout import Layout
from .._spec.pooling import Pooling
from .._spec.windows import Adaptive, Fractional


def old_plan(pooling: Pooling, layout: Layout, masked: bool) -> OldPlan:
    shape = layout[0]
    pooling.result_shape(shape)
    windows: dict[int, Any] = {}
    for axis, rule in pooling.windows.items():
        n = shape[axis]
        if isinstance(rule, Adaptive):
            windows[axis] = old.Adaptive(n, rule.outputs)
        elif isinstance(rule, Fractional):
            windows[axis] = old.Fractional(n, rule.count(n), rule.size, rule.shift)
        else:
            w = rule.on(n)
            counted = -w.counted_before, n + w.counted_after
            steps = w.outputs, w.size, w.stride, w.dilation, w.before
            windows[axis] = old.Sliding(n, *steps, None if counted == (0, n) else counted)
    fields = {name: getattr(pooling, name) for name in OldPooling.__dataclass_fields__}
    return OldPlan(OldPooling(**{**fields, "windows": windows}), *layout, masked)


class PoolingPlan:
    """Takes the arrays ``(x[, mask])``, and gives ``values[, indices][, mask]``.

    A mask is boolean, of the shape of `x`, in any memory order.
    """

    def __init__(self, pooling: Pooling, dtype: np.dtype, ndim: int, masked: bool = False) -> None:
        self.pooling, self.masked = pooling, masked

    def bind(self, *layouts: Layout) -> Call:
        plan = old_plan(self.pooling, layouts[0], self.masked)

        def run(x: Any, mask: Any = None, out: Any = None) -> Any:
            if mask is None:
                return plan.run(x, out)
            results = plan.run(np.ma.MaskedArray(x, mask))
            values, *others = results if isinstance(results, tuple) else (results,)
            if out is not None:
                out[...] = values.data
            return values.data if out is None else out, *others, np.ma.getmaskarray(values)

        return Call(run, plan.shape, plan.dtype, plan.order)
