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
from .view import GLOBAL

_LEAST_CELLS = 2**12  # below which a second pass costs more than it can save
_DEEP = 12  # overlapping layers, from which on a pass of their own is quicker
_SHORT_ROW = 8  # elements
_WIDE = 8  # columns of a window, which then leave little for a second pass
_FEW_WINDOWS, _LEAST_SHARED_CELLS = 32, 2**18  # too few to share out, among so many cells
_PART = 2 * MOST_SHORT_CELLS  # of a huge window, pooled by themselves, and still in float64
# With many channels, threads can share those instead, for as long as the caches hold the array.
_PART_OF_MANY, _BEYOND_CACHES = 1024, 2**21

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
        widens = pooling.operation == "sum" or pooling.volume > MOST_SHORT_CELLS
        self.between = FLOAT64 if adds and widens else result
        self._plans: dict[Hashable, Plan] = {}

    def split(self, loop: Loop, shape: Shape, result_shape: Shape, order: Shape) -> Runner | None:
        """Give a `Call`'s `run`, if two passes are better than `loop` alone."""
        view = loop.view
        if (cells := math.prod(shape)) < _LEAST_CELLS:
            return None
        if cells >= _LEAST_SHARED_CELLS and view.rows.pooled and not view.known_channels:
            # Each row of a few huge windows can go to a thread of its own.
            windows = math.prod(result_shape) // view.channels.length(shape)
            if windows < _FEW_WINDOWS and view.columns.most_taps(shape, result_shape) >= _WIDE:
                return self._one_after_another(
                    self._rules(view.columns.axes, True), order, result_shape
                )
        if view.columns.rule is GLOBAL and not (view.rows.pooled or view.layered):
            part = _PART if view.known_channels else _PART_OF_MANY
            least = _LEAST_SHARED_CELLS if view.known_channels else _BEYOND_CACHES
            if cells < least or view.columns.length(shape) < 4 * part:
                return None
            windows = math.prod(result_shape) // (
                1 if view.known_channels else view.channels.length(shape)
            )
            few = windows < _FEW_WINDOWS and self.pooling.divisor is None
            return self._in_parts(loop, shape, result_shape, order, part) if few else None
        if view.layered:
            # The loops keep running folds along the rows and the columns, but not a third axis.
            slowest = [dimension for dimension in view.outer if dimension.pooled][-1]
            rule = slowest.sliding
            if rule and rule.size >= _DEEP * rule.stride:
                return self._one_after_another(
                    self._rules(slowest.axes, False), order, result_shape
                )
        columns = view.columns
        rows = view.rows.sliding
        if (
            loop.has_lines
            and rows
            and rows.size > rows.stride
            and columns.pooled
            and len(columns.axes) == 1
        ):
            length = shape[columns.axes[0]]
            if length * view.least_channels <= _SHORT_ROW and view.rows.length(shape) >= 256:
                # Once the columns are done, they are channels, and the rows are one long line.
                covers = isinstance(columns.rule, Sliding) and columns.rule.on(length).cover_axis
                first: dict[int, Any] = {columns.axes[0]: GLOBAL if covers else columns.rule}
                return self._one_after_another(first, order, result_shape)
        return None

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
        self, loop: Loop, shape: Shape, result_shape: Shape, order: Shape, part: int
    ) -> Runner:
        """A window belongs to one thread, so pool a few huge ones in parts, and then join those."""
        length, channels = loop.view.columns.length(shape), loop.view.channels.length(shape)
        whole = (length // part - 1) * part  # the last part takes what is left over
        new_values = allocator(result_shape, self.result, order)
        slower = order[: order.index(loop.view.columns.axes[0])]

        def run(x: Array, out: Array | None = None) -> Array:
            lines = x.transpose(order).reshape(*(shape[axis] for axis in slower), length, channels)
            pieces = [lines[..., :whole, :].reshape(*lines.shape[:-2], -1, part, channels)]
            pieces += [lines[..., None, whole:, :]]
            parts = [
                self._run({piece.ndim - 2: GLOBAL}, piece, False)[..., 0, :] for piece in pieces
            ]
            values = new_values() if out is None else out
            joined = self._join(np.concatenate(parts, -2), length, part)
            values.transpose(order)[...] = joined.reshape([result_shape[axis] for axis in order])
            return values

        return run

    def _join(self, parts: Array, length: int, part: int) -> Array:
        """Pool the parts' results, which run along the last axis but one."""
        if self.selects:
            return self._run({parts.ndim - 2: GLOBAL}, parts, False)
        weights = np.ones((parts.shape[-2], 1))
        if self.pooling.operation == "mean":  # weighed first, so that no total overflows
            weights *= part / length
            weights[-1] = (part + length % part) / length
        with np.errstate(all="ignore"):
            return (parts * weights).sum(-2).astype(self.result)
