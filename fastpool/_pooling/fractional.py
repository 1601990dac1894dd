"""Max pooling over windows that differ from plane to plane, as torch's fractional ones do.

The kernel places the windows itself, from each plane's random samples. A task is one row of the
result, and each lane gathers the cells of one window.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments
from .._runtime.call import Call
from .._runtime.compiler import compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import (
    NATURAL_ORDERS,
    Layout,
    allocator,
    dense,
    dense_steps,
    element_steps,
    order_of,
)
from .._runtime.records import Count, Elements, Record
from .._simd import Pointer, Variable, Vector
from .._spec.arguments import Array, Shape
from .._spec.dtypes import BOOL, FLOAT64, INT64, check_dtype, is_float
from .._spec.pooling import Pooling
from .._spec.windows import fractional_start
from .reducers import Needs, choose_reducer
from .reducers.base import Alarm, Cells, Constants, Context, Reducer, State
from .reordering import dense_mask

_LANES = 8  # windows, whose offsets then stay in registers
_TAP_SECONDS, _ROW_SECONDS = 3e-10, 1e-8


class Buffers(NamedTuple):
    source: Any
    samples: Any  # of (batch, channels, rank)
    source_mask: Any  # with the source's steps
    values: Any  # in C order, as are the other results
    indices: Any
    mask: Any


class Axis(Record):
    """A job has one for the batch, the channels, and each pooled axis."""

    length: Count
    outputs: Count
    size: Count
    step: Elements


class Form(NamedTuple):
    order: Shape  # for each pooled axis, which of a plane's samples it takes
    source: np.dtype
    samples: np.dtype
    results: tuple[np.dtype | None, ...]  # of the values, any indices and any mask


class _Kernel:
    def __init__(self, arguments: Arguments, form: Form, reducer: Reducer) -> None:
        self.form, self.reducer, self.buffers = form, reducer, arguments.buffers(Buffers)
        axes = [Axis.read(arguments.job, number) for number in range(2 + len(form.order))]
        self.batch, self.channels, *self.axes = axes
        self.context = Context(Constants(), Alarm())  # a maximum that keeps NaN uses neither
        self.columns = Pointer(arguments.scratch, INT64)  # where the windows of a row start

    def run(self, first: Vector, end: Vector) -> None:
        *depth, height, _ = self.axes
        rows = height.outputs * (depth[0].outputs if depth else 1)
        for plane in simd.loop(first / rows, (end - 1) / rows + 1):
            top = plane * rows
            self._pool_plane(
                plane, top, simd.maximum(first - top, 0), simd.minimum(end - top, rows)
            )

    def _pool_plane(self, plane: Vector, top: Vector, first: Vector, end: Vector) -> None:
        """Pool some rows of a plane. `top` rows of the result come before its first."""
        *depth, height, width = self.axes
        item, channel = plane / self.channels.length, plane % self.channels.length
        *place_row, place_column = (
            self._placer(axis, self._sample(item, channel, number))
            for axis, number in zip(self.axes, self.form.order, strict=True)
        )
        for at in simd.loop(0, width.outputs, _LANES):
            self.columns.store(at, place_column(simd.arange(_LANES, FLOAT64) + at))
        origin = item * self.batch.step + channel * self.channels.step
        for row in simd.loop(first, end):
            numbers = [row / height.outputs, row % height.outputs] if depth else [row]
            starts = [place(n.astype(FLOAT64)) for place, n in zip(place_row, numbers, strict=True)]
            self._pool_row(origin, starts, (top + row) * width.outputs, (top + end) * width.outputs)

    def _sample(self, *index: simd.Operand) -> Vector:
        samples = self.buffers.samples
        offset = sum(at * samples.stride(axis) for axis, at in enumerate(index))
        return Pointer(samples.pointer("u1").at(offset), self.form.samples).load(0)

    def _placer(self, axis: Axis, sample: Vector) -> Callable[[Vector], Vector]:
        """Give the function from a window's number, as a float, to its start along an axis."""
        real = np.dtype(self.form.samples.type) if is_float(self.form.samples) else FLOAT64
        room, steps = axis.length - axis.size, simd.maximum(axis.outputs - 1, 1)

        def rounded(value: Vector) -> Vector:
            return simd.decode(simd.encode(value.astype(simd.register_dtype(real)), real), real)

        def truncated(value: Vector) -> Vector:
            return simd.math("trunc", value).astype(FLOAT64)

        def place(window: Vector) -> Vector:
            start = fractional_start(window, room, steps, sample, rounded, truncated)
            start = simd.where(window < axis.outputs - 1, simd.clamp(start, 0, room), room)
            # Without AVX-512, no instruction makes int64 of a vector of floats.
            return (start + 2.0**52).view(INT64) & 2**52 - 1

        return place

    def _pool_row(
        self, origin: Vector, starts: Sequence[Vector], target: Vector, limit: Vector
    ) -> None:
        """Write a row from `target` on. It may scribble on the later rows, up to `limit`."""
        reducer, width = self.reducer, self.axes[-1]
        for at in simd.loop(0, width.outputs, _LANES):
            offsets = [self.columns.load(at + lane) * width.step for lane in range(_LANES)]
            columns, total = self.columns.load(at, _LANES), Variable(reducer.identity(_LANES))
            for offset, index in _taps(self.axes, [*starts, simd.integer(0)], origin):
                cells = self._read(offset, offsets, columns + index)
                total.set(reducer.combine(total.get(), cells))
            found = iter(reducer.finish(total.get(), 1, self.context))
            for buffer, dtype in zip(self.buffers[-3:], self.form.results, strict=True):
                if dtype is not None:
                    buffer.pointer(dtype, limit).store(target + at, next(found), width.outputs - at)

    def _read(self, offset: Vector, offsets: Sequence[Vector], indices: Vector) -> State:
        (values,) = self.buffers.source.pointer(self.form.source).moved(offset).gather(offsets)
        masked = None
        if self.form.results[-1] is not None:
            (flags,) = self.buffers.source_mask.pointer(BOOL).moved(offset).gather(offsets)
            masked = flags.astype(BOOL)
        position = indices.astype(f"i{self.reducer.accumulator.itemsize}")
        return self.reducer.lift(Cells(values, masked, position), self.context)


def _taps(
    axes: Sequence[Axis], starts: Sequence[Vector], offset: Vector, index: simd.Operand = 0
) -> Iterator[tuple[Vector, simd.Operand]]:
    """Loop over the offset and the index of each cell of a window."""
    if not axes:
        yield offset, index
        return
    for cell in simd.loop(starts[0], starts[0] + axes[0].size):
        moved = offset + cell * axes[0].step, index * axes[0].length + cell
        yield from _taps(axes[1:], starts[1:], *moved)


def emit(arguments: Arguments, form: Form, reducer: Reducer) -> None:
    _Kernel(arguments, form, reducer).run(arguments.first_task, arguments.end_task)


class FractionalPlan:
    """Takes the arrays ``(x, samples[, mask])``, and gives ``values[, indices][, mask]``.

    `x` is ``([N,] C, *spatial)``, and `samples` is ``(N, C, rank)``. Of those, each pooled axis
    takes the one that `order` names. `counts` checks both shapes, and gives each axis's windows.
    """

    def __init__(
        self,
        sizes: Shape,
        order: Shape,
        counts: Callable[[Shape, Shape], Shape],
        dtypes: Sequence[np.dtype],
        indexed: bool,
    ) -> None:
        stored, samples, *mask = dtypes
        self.sizes, self.counts = sizes, counts
        self.dtype, self.masked, self.indexed = check_dtype("x", stored), bool(mask), indexed
        results = self.dtype, INT64 if indexed else None, BOOL if mask else None
        self.form = Form(order, stored, samples, results)
        self._reducers: dict[bool, Reducer] = {}

    def bind(self, *layouts: Layout) -> Call:
        (shape, strides, stored), order = layouts[0], order_of(layouts[0])
        result_shape = shape[: -len(self.sizes)] + self.counts(shape, layouts[1][0])
        steps = None if self.masked else element_steps(shape, strides, stored.itemsize)
        natural, launch = NATURAL_ORDERS[len(shape)], None
        new_values = allocator(result_shape, self.dtype, natural)

        def run(x: Array, samples: Array, mask: Array | None = None) -> Any:
            nonlocal launch
            values = new_values()
            indices = np.empty(result_shape, INT64) if self.indexed else None
            missing = None if mask is None else np.empty(result_shape, BOOL)
            if values.size:
                launch = launch or self._launcher(
                    shape, result_shape, steps or dense_steps(shape, order)
                )
                mask = None if mask is None else dense_mask(mask, order)
                launch((x if steps else dense(x, order), samples, mask, values, indices, missing))
            if indices is missing is None and order is natural:
                return values
            found = [dense(each, order) for each in (values, indices, missing) if each is not None]
            return tuple(found) if found[1:] else found[0]

        return Call(run, result_shape, self.dtype, order)

    def _launcher(
        self, shape: Shape, result_shape: Shape, steps: Sequence[int]
    ) -> Callable[..., int]:
        rank, job = len(self.sizes), b""
        for axis, size in enumerate((1, 1, *self.sizes), len(shape) - rank - 2):
            if axis < 0:  # there is no batch
                job += Axis.pack(length=1, outputs=1, size=1, step=0)
            else:
                job += Axis.pack(
                    length=shape[axis], outputs=result_shape[axis], size=size, step=steps[axis]
                )
        wide_indices = math.prod(shape[-rank:]) >= 2**31 - 1
        kernel = compile_kernel(emit, self.form, self._reducer(wide_indices))
        rows, columns = math.prod(result_shape[:-1]), result_shape[-1]
        seconds = rows * (_ROW_SECONDS + _TAP_SECONDS * columns * math.prod(self.sizes))
        return launcher(kernel, job, rows, seconds, INT64.itemsize * (columns + _LANES))

    def _reducer(self, wide_indices: bool) -> Reducer:
        if wide_indices not in self._reducers:
            pooling = Pooling("max", {}, indexed=() if self.indexed else None)
            # After a failure, a maximum keeps NaN, and so never gives up.
            needs = Needs(pooling, self.dtype, self.masked, 1, False, wide_indices, failures=1)
            self._reducers[wide_indices] = choose_reducer(needs)
        return self._reducers[wide_indices]
