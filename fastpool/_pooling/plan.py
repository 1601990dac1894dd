"""Plans a pooling for one dtype and rank, and binds that to each new shape."""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._runtime.call import Call
from .._runtime.copying import densifier
from .._runtime.layout import (
    NATURAL_ORDERS,
    Layout,
    allocator,
    dense_steps,
    element_steps,
    is_dense,
    memory_order,
)
from .._spec.arguments import Array, Shape
from .._spec.dtypes import BOOL, check_dtype
from .._spec.operations import OPERATIONS
from .._spec.pooling import Pooling
from .._spec.windows import Fractional, Rule, Sliding, SlidingWindows, Transposed
from . import loops
from .job import Buffers
from .loops.base import LONGEST_CHAIN, MOST_SHORT_CELLS, Loop
from .passes import Passes
from .program import Program
from .reducers import Needs
from .reordering import dense_mask
from .view import GLOBAL, UNPOOLED, View, round_channels, view_of

_LEAST_GLOBAL_CELLS = 9  # from which on sliding windows that cover their axes count as global
_LEAST_CHANNEL_BYTES = 32  # that are worth reading where they lie, if there are gaps between pixels
_MOST_PROGRAMS = 64
_EXTREMES = "largest", "smallest"


class _Arrangement(NamedTuple):
    """How arrays of one memory order are seen, and the loop for each rough count of channels."""

    view: View
    loops: dict[int, Loop]


class PoolingPlan:
    """Takes the arrays ``(x[, mask])``, and gives ``values[, indices][, mask]``.

    A mask is boolean, of the shape of `x`, in any memory order.
    """

    def __init__(self, pooling: Pooling, dtype: np.dtype, ndim: int, masked: bool = False) -> None:
        self.pooling, self.stored, self.masked = pooling, dtype, masked
        self.source = check_dtype("x", dtype)
        self.dtype = pooling.result_dtype(self.source)
        self.rules = rules = [pooling.windows.get(axis, UNPOOLED) for axis in range(ndim)]
        natural = NATURAL_ORDERS[ndim]
        self._usual_orders = natural, (*natural[:1], *natural[2:], *natural[1:2])
        self._arrangements: dict[Hashable, _Arrangement] = {}
        self._programs: dict[Hashable, Program] = {}
        self._passes = Passes(pooling, self.dtype, masked, PoolingPlan)
        self._pooled = [(axis, rule) for axis, rule in enumerate(rules) if rule != UNPOOLED]
        self._varying = [(axis, rule) for axis, rule in self._pooled if _placement_varies(rule)]
        slide = all(isinstance(rule, Sliding | SlidingWindows) for rule in rules)
        self._volume = pooling.volume if slide else 0  # which is otherwise up to the shape
        self._may_drift = not slide and OPERATIONS[pooling.operation].reducer not in _EXTREMES
        self._reduces = OPERATIONS[pooling.operation].reducer is not None
        self._may_cover = self._volume >= _LEAST_GLOBAL_CELLS and pooling.counts and self._reduces
        self._transposed = any(isinstance(rule, Transposed) for rule in rules)

    def bind(self, *layouts: Layout) -> Call:
        return self.bind_shaped(layouts[0], self.pooling.result_shape(layouts[0][0]))

    def bind_shaped(self, layout: Layout, result_shape: Shape, order: Shape | None = None) -> Call:
        """Bind to a result whose shape is given, and perhaps its memory order."""
        breaks: Shape
        shape, breaks, contiguous, copies = layout[0], (), True, False
        for usual in self._usual_orders if order is None else (order,):
            if is_dense(layout, usual):
                order = usual
                break
        else:
            order = order or tuple(memory_order(shape, layout[1]))
            breaks, contiguous, copies = self._gaps(layout, order)
        if 0 in result_shape:
            return Call(
                self._runner(None, shape, result_shape, order), result_shape, self.dtype, order
            )

        covers = self._may_cover and result_shape[self._pooled[0][0]] == 1 and self._covers(shape)
        shrinks = self._transposed and any(result_shape[a] < shape[a] for a, _ in self._pooled)
        key = order, breaks, contiguous, covers, 0 in shape, shrinks
        view, by_channels = self._arrangements.get(key) or self._arrange(*key)
        channels = round_channels(view.channels.length(shape)) if view.channels.axes else 1
        if (loop := by_channels.get(channels)) is None:
            view = view._replace(least_channels=channels)
            loop = by_channels[channels] = self._choose_loop(view)
        run = self._passes.split(loop, shape, result_shape, order) if self._passes.allowed else None
        if run is None:
            program = self._program(loop, shape, result_shape)
            run = self._runner(
                program, shape, result_shape, order, densifier(layout, order) if copies else None
            )
        return Call(run, result_shape, self.dtype, order)

    def _choose_loop(self, view: View) -> Loop:
        if self._reduces:
            return loops.choose_loop(self.pooling, view)
        return loops.choose_window_loop(self.pooling, view, self.source)

    def _arrange(
        self,
        order: Shape,
        breaks: Shape,
        contiguous: bool,
        covers: bool,
        empty: bool,
        shrinks: bool,
    ) -> _Arrangement:
        rules = [GLOBAL if covers and rule != UNPOOLED else rule for rule in self.rules]
        view = view_of(rules, self.pooling.index_axes, order, breaks)
        # With no cell to read, only a loop that reads no further than its taps will do.
        arrangement = _Arrangement(
            view._replace(contiguous=contiguous and not empty, shrinks=shrinks), {}
        )
        self._arrangements[order, breaks, contiguous, covers, empty, shrinks] = arrangement
        return arrangement

    def _covers(self, shape: Shape) -> bool:
        return all(rule.on(shape[axis]).cover_axis for axis, rule in self._pooled)  # type: ignore[union-attr]

    def _gaps(self, layout: Layout, order: Shape) -> tuple[Shape, bool, bool]:
        """For an array that may not be dense, give a view's breaks, whether its rows are
        contiguous, and whether it must be copied first.
        """
        shape, strides, dtype = layout
        steps = element_steps(shape, strides, dtype.itemsize)
        if is_dense(layout, order) or steps is None or self.masked:
            return (), True, not is_dense(layout, order)
        long = [axis for axis in order if shape[axis] > 1]
        pairs = itertools.pairwise(long)
        gapped = [slow for slow, fast in pairs if steps[slow] != steps[fast] * shape[fast]]
        breaks = tuple(order[order.index(slow) + 1] for slow in gapped)
        view, packed = (
            view_of(self.rules, self.pooling.index_axes, order, breaks),
            dense_steps(shape, order),
        )

        def is_packed(axes: Sequence[int]) -> bool:
            return all(steps[axis] == packed[axis] for axis in axes if shape[axis] > 1)

        contiguous = is_packed(view.columns.axes + view.channels.axes)
        many = view.channels.length(shape) * dtype.itemsize >= _LEAST_CHANNEL_BYTES
        readable = contiguous or (many and is_packed(view.channels.axes))
        return (breaks, contiguous, False) if readable else ((), True, True)

    def _program(self, loop: Loop, shape: Shape, result_shape: Shape) -> Program:
        long = self._may_drift and self._is_long(loop, shape, result_shape)
        indexed = self.pooling.indexed
        wide_indices = indexed is not None and math.prod([shape[a] for a in indexed]) >= 2**31 - 1
        key: Hashable = loop, long, wide_indices
        if self._varying:
            lengths = ((rule, shape[axis], result_shape[axis]) for axis, rule in self._varying)
            key = key, *(_placement(*each) for each in lengths)
        if (program := self._programs.get(key)) is not None:
            return program

        def build(long: bool) -> Program:
            cells = self._volume or (2**31 if long else MOST_SHORT_CELLS)
            needs = Needs(self.pooling, self.source, self.masked, cells, long, wide_indices)
            return Program(loop, needs, self.stored, shape, result_shape)

        if self._volume:
            columns = getattr(loop.view.columns.sliding, "size", self._volume)
            program = build(_too_long(loop, self._volume // columns, columns))
        else:
            program = build(long)
            program.siblings += [build(not long)] if self._may_drift else []
        if len(self._programs) >= _MOST_PROGRAMS:
            self._programs.clear()
        self._programs[key] = program
        return program

    def _is_long(self, loop: Loop, shape: Shape, result_shape: Shape) -> bool:
        cells = 1
        for axis, rule in self._pooled:
            cells *= rule.most_taps(shape[axis], result_shape[axis])
        if cells <= loop.safe_cells:
            return False
        columns = max(loop.view.columns.most_taps(shape, result_shape), 1)
        return _too_long(loop, -(-cells // columns), columns)

    def _runner(
        self,
        program: Program | None,
        shape: Shape,
        result_shape: Shape,
        order: Shape,
        densify: Callable[[Array], Array] | None = None,
    ) -> Callable[..., Any]:
        """Make a `Call`'s `run`. With no program, the result is empty."""
        new_values, launch = allocator(result_shape, self.dtype, order), None
        has_indices = self.pooling.indexed is not None

        def pool(x: Array, out: Array | None = None) -> Array:
            nonlocal launch
            assert program
            launch = launch or program.launcher(shape, result_shape)
            values = new_values() if out is None else out
            if launch((x, values)):  # the first two of `Buffers`, which is slower to make
                program.run_carefully(Buffers(x, values))
            return values

        if program and not (densify or has_indices or self.masked):
            return pool
        new_indices = allocator(result_shape, self.pooling.index_dtype, order)

        def pool_any(x: Array, mask: Array | None = None, out: Array | None = None) -> Any:
            nonlocal launch
            buffers = Buffers(
                source=densify(x) if densify and program else x,
                values=new_values() if out is None else out,
                source_mask=dense_mask(mask, order) if mask is not None and program else None,
                indices=new_indices() if has_indices else None,
                mask=None if mask is None else allocator(result_shape, BOOL, order)(),
            )
            if program:
                launch = launch or program.launcher(shape, result_shape)
                if launch(buffers):
                    program.run_carefully(buffers)
            others = [each for each in (buffers.indices, buffers.mask) if each is not None]
            return (buffers.values, *others) if others else buffers.values

        return pool_any


def _too_long(loop: Loop, rows: int, columns: int) -> bool:
    """Tell whether float32 would drift in windows of this size."""
    return rows * columns > MOST_SHORT_CELLS or loop.longest_chain(rows, columns) > LONGEST_CHAIN


def _placement_varies(rule: Rule) -> bool:
    """Tell whether a job must be packed anew for some lengths."""
    if isinstance(rule, Transposed):
        return _placement_varies(rule.forward)
    same = isinstance(rule, Sliding) and isinstance(rule.padding, str) and rule.stride > 1
    return same or isinstance(rule, Fractional)


def _placement(rule: Any, length: int, outputs: int) -> Hashable:
    if isinstance(rule, Transposed):
        return _placement(rule.forward, outputs, length)
    return length if isinstance(rule, Fractional) else rule.pads(length)
