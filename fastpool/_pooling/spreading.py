"""Gives each input cell the sum of the shares of the windows that hold it: a sum's gradient.

That is itself a pooling, of the shares, over transposed windows.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from .._runtime.layout import allocator, dense_layout
from .._spec.arguments import Array, Shape
from .._spec.operations import OperationName
from .._spec.pooling import Pooling
from .._spec.windows import Rule, Sliding, Transposed
from .loops.expansions import MOST_TAPS
from .plan import PoolingPlan
from .view import UNPOOLED


class Spreader:
    """Pools over the transposes of `windows`, from `source` to `result` dtype."""

    def __init__(
        self,
        windows: Mapping[int, Rule],
        ndim: int,
        source: np.dtype,
        result: np.dtype,
        operation: OperationName = "sum",
        divisor: float | None = None,
        exponent: float = 2,
    ) -> None:
        def plan(rules: Mapping[int, Any]) -> PoolingPlan:
            pooling = Pooling(
                operation, rules, result, divisor=divisor, exponent=exponent, counts=False
            )
            return PoolingPlan(pooling, source, ndim)

        self.source, self.result, self.ndim, self._plan = source, result, ndim, plan
        self.windows = {axis: rule for axis, rule in windows.items() if rule != UNPOOLED}
        self.sliding = {a: rule for a, rule in self.windows.items() if isinstance(rule, Sliding)}
        rules = self.sliding.values()
        self.overlaps = any(r.dilation > 1 or r.size > MOST_TAPS * r.stride for r in rules)
        self.strided = len(rules) < len(self.windows) or any(rule.stride > 1 for rule in rules)
        self.direct = plan({axis: Transposed(rule) for axis, rule in self.windows.items()})
        apart: dict[int, Any] = {
            axis: Transposed(Sliding(1, rule.stride)) for axis, rule in self.sliding.items()
        }
        self.spacing = PoolingPlan(Pooling("sum", apart, counts=False), source, ndim)
        self._reversed: dict[Hashable, PoolingPlan] = {}

    def bind(self, pooled: Shape, full: Shape, order: Shape) -> Callable[[Array], Array]:
        """Give the function from shares that are dense in `order` to the gradient."""
        if 0 in pooled:
            new_gradient = allocator(full, self.result, order)
            return lambda shares: np.zeros_like(new_gradient())
        layout = dense_layout(pooled, self.source, order)
        if not self.strided:
            return self._reversed_plan(full).bind_shaped(layout, full, order).run
        # Windows that overlap heavily are best at stride 1, with zeros between the shares.
        spaced = tuple(
            (length - 1) * self.sliding[axis].stride + 1 if axis in self.sliding else length
            for axis, length in enumerate(pooled)
        )
        if not self.overlaps or math.prod(spaced) > 4 * math.prod(full):
            return self.direct.bind_shaped(layout, full, order).run
        space = self.spacing.bind_shaped(layout, spaced, order).run
        layout = dense_layout(spaced, self.source, order)
        add = self._reversed_plan(full).bind_shaped(layout, full, order).run
        return lambda shares: add(space(shares))

    def _reversed_plan(self, full: Shape) -> PoolingPlan:
        """Give the plan of the transposes at stride 1, which are sliding windows again."""
        pads = tuple([rule.pads(full[axis]) for axis, rule in self.sliding.items()])
        if (plan := self._reversed.get(pads)) is None:
            rules: dict[int, Rule] = {}
            for (axis, rule), (before, after) in zip(self.sliding.items(), pads, strict=True):
                # Only at stride 1 does the padding after tell how many windows there are.
                after = rule.span - 1 - after if rule.stride == 1 else -1
                rules[axis] = Sliding(rule.size, 1, rule.dilation, (rule.span - 1 - before, after))
            plan = self._reversed[pads] = self._plan(rules)
        return plan
