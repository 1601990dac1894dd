"""Splits the kinds of pooling that one kernel does badly into two passes."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime.call import Plan
from .._runtime.layout import allocator, is_dense, layout_of
from .._spec.arguments import Array, Shape
from .._spec.dtypes import FLOAT32, FLOAT64
from .._spec.pooling import Pooling
from .._spec.windows import Rule, Sliding
from .loops.base import MOST_SHORT_CELLS, Loop
from .view import GLOBAL, View

_LEAST_CELLS = 2**12  # below which a second pass costs more than it can save
_DEEP = 12  # overlapping layers, from which on a pass of their own is quicker
_SHORT_ROW = 8  # elements
_WIDE = 8  # columns of a window, which then leave little for a second pass
_FEW_WINDOWS, _LEAST_SHARED_CELLS = 32, 2**21  # too few to share out, among so many cells
# The pixels in a part of a huge window. With few channels it is long enough to be added in float64.
_PART, _PART_OF_MANY = 2 * MOST_SHORT_CELLS, 1024

Runner = Callable[..., Array]


class Passes:
    """A pooling of poolings is right for extremes, and for sums whose weights are a product."""

    def __init__(
        self,
        pooling: Pooling,
        result: np.dtype,
        masked: bool,
        make_plan: Callable[[Pooling, np.dtype, int], Plan],
    ) -> None:
        self.pooling, self.result, self.make_plan = pooling, result, make_plan
        self.selects = pooling.operation in ("max", "min", "any", "all")
        adds = (
            pooling.operation in ("sum", "mean")
            and result in (FLOAT32, FLOAT64)  # or what lies between the passes would be rounded
            and not pooling.skipna
            and pooling.min_count == 1
            and pooling.counts
        )
        plain = not masked and pooling.indexed is None and pooling.fill is None
        plain = plain and pooling.nodata is None
        self.allowed = plain and (self.selects or adds)
        # A float32 between the passes could overflow in a sum, or round a long mean.
        slides = all(isinstance(rule, Sliding) for rule in pooling.windows.values())
        widens = pooling.operation == "sum" or not slides or pooling.volume > MOST_SHORT_CELLS
        self.between = FLOAT64 if adds and widens else result
        self._plans: dict[Hashable, Plan] = {}
        self._plans_of_parts: dict[Hashable, tuple[Plan, Plan]] = {}

    def split(self, loop: Loop, shape: Shape, result_shape: Shape, order: Shape) -> Runner | None:
        """Give a `Call`'s `run`, if two passes are better than `loop` alone."""
        view, cells = loop.view, math.prod(shape)
        if cells >= _LEAST_SHARED_CELLS and (run := self._few(view, shape, result_shape, order)):
            return run
        if not (view.outer or loop.has_lines) or cells < _LEAST_CELLS:
            return None
        first = self._before_deep_axis(view) or self._narrow_columns(loop, shape)
        return self._one_after_another(first, order, result_shape) if first else None

    def _few(self, view: View, shape: Shape, result_shape: Shape, order: Shape) -> Runner | None:
        """A window belongs to one thread, so cut up those that are too few to share out."""
        if math.prod(result_shape) >= _FEW_WINDOWS * view.channels.length(shape):
            return None
        has_many = not view.known_channels
        if view.rows.pooled:
            if not has_many or view.columns.most_taps(shape, result_shape) < _WIDE:
                return None
            return self._one_after_another(
                self._rules(view.columns.axes, True), order, result_shape
            )
        if view.columns.rule is not GLOBAL or view.layered or self.pooling.divisor is not None:
            return None
        part = _PART_OF_MANY if has_many else _PART
        if view.columns.length(shape) < 4 * part:
            return None
        return self._in_parts(view, part, shape, result_shape, order)

    def _before_deep_axis(self, view: View) -> Mapping[int, Rule] | None:
        """The loops keep running folds along the rows and the columns, but not a third axis."""
        pooled = [dimension for dimension in view.outer if dimension.pooled]
        if not (pooled and (rule := pooled[-1].sliding)):
            return None
        # At a stride the first pass also shrinks the array, so a second one costs little.
        is_deep = rule.size >= (_DEEP if rule.stride == 1 else 2 * rule.stride + 1)
        return self._rules(pooled[-1].axes, False) if is_deep else None

    def _narrow_columns(self, loop: Loop, shape: Shape) -> Mapping[int, Rule] | None:
        """Once a few columns are done, they are channels, and the rows are one long line."""
        view, rows, columns = loop.view, loop.view.rows.sliding, loop.view.columns
        overlaps = rows and rows.size > rows.stride
        if not (loop.has_lines and overlaps and columns.pooled and len(columns.axes) == 1):
            return None
        length = shape[columns.axes[0]]
        if length * view.least_channels > _SHORT_ROW or view.rows.length(shape) < 256:
            return None
        covers = isinstance(columns.rule, Sliding) and columns.rule.on(length).cover_axis
        return {columns.axes[0]: GLOBAL} if covers else self._rules(columns.axes, True)

    def _rules(self, axes: Shape, among: bool) -> dict[int, Rule]:
        return {a: rule for a, rule in self.pooling.windows.items() if (a in axes) == among}

    def _run(self, windows: Mapping[int, Rule], x: Array, last: bool, out: Any = None) -> Array:
        key = tuple(windows), tuple(map(id, windows.values())), x.ndim, x.dtype, last
        if (plan := self._plans.get(key)) is None:
            divisor, dtype = (self.pooling.divisor, self.result) if last else (None, self.between)
            pooling = replace(self.pooling, windows=windows, divisor=divisor, dtype=dtype)
            pooling = replace(pooling, nonempty=(), check=None)
            plan = self._plans[key] = self.make_plan(pooling, x.dtype, x.ndim)
        call = plan.bind(layout_of(x))
        if out is None or is_dense(layout_of(out), call.order):
            return call.run(x, out=out)
        out[...] = call.run(x)
        return out

    def _one_after_another(self, first: Mapping[int, Rule], order: Shape, shape: Shape) -> Runner:
        second, new_values = self._rules(tuple(first), False), allocator(shape, self.result, order)

        def run(x: Array, out: Array | None = None) -> Array:
            between = self._run(first, x, last=False)
            return self._run(second, between, True, new_values() if out is None else out)

        return run

    def _in_parts(
        self, view: View, part: int, shape: Shape, result_shape: Shape, order: Shape
    ) -> Runner:
        """Pool global windows in parts, and then join those."""
        length, channels = view.columns.length(shape), view.channels.length(shape)
        slower = [shape[axis] for axis in order[: order.index(view.columns.axes[0])]]
        new_values = allocator(result_shape, self.result, order)

        def run(x: Array, out: Array | None = None) -> Array:
            lines = x.transpose(order).reshape(*slower, length, channels)
            cut, join = self._part_plans(part, lines.dtype, lines.ndim)
            parts = cut.bind(layout_of(lines)).run(lines)
            joined = join.bind(layout_of(parts)).run(parts)
            if self.pooling.operation == "mean":
                joined = _scaled(joined, parts.shape[-2] * part / length)
            values = new_values() if out is None else out
            with np.errstate(over="ignore"):
                values.transpose(order)[...] = joined.reshape([result_shape[a] for a in order])
            return values

        return run

    def _part_plans(self, part: int, dtype: np.dtype, ndim: int) -> tuple[Plan, Plan]:
        """Give the plans that pool the parts of the last axis but one, and that join those."""
        if (plans := self._plans_of_parts.get((part, dtype, ndim))) is None:
            operation, wide = self.pooling.operation, None if self.selects else FLOAT64
            cutting = Pooling(operation, {ndim - 2: Sliding(part, part, rounding="ceil")}, wide)
            if operation == "mean":  # the last part is short, and so weighs less
                between = self.result if part == _PART else wide
                cutting = replace(cutting, dtype=between, divisor=part, counts=False)
            joining = Pooling(operation, {ndim - 2: GLOBAL}, wide)
            plans = self._plans_of_parts[part, dtype, ndim] = (
                self.make_plan(cutting, dtype, ndim),
                self.make_plan(joining, cutting.result_dtype(dtype.newbyteorder("=")), ndim),
            )
        return plans


def _scaled(means: Array, factor: float) -> Array:
    """Multiply by a little over 1. Rounding must not carry the largest means to infinity."""
    with np.errstate(over="ignore"):
        scaled = means * factor
    return np.where(
        np.isinf(scaled) & np.isfinite(means), np.copysign(np.finfo("f8").max, means), scaled
    )
