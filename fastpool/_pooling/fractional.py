"""Max pooling over windows that differ from plane to plane, as torch's fractional ones do.

The kernel places the windows itself, from each plane's random samples. A task is one row of the
result, and each lane gathers the cells of one window.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments
from .._runtime.call import Call
from .._runtime.compiler import Kernel, compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import Layout, allocator, dense, dense_steps, element_steps, order_of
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


class _Kernel:
    def __init__(
        self, arguments: Arguments, order: Shape, dtypes: Sequence[np.dtype], reducer: Reducer
    ) -> None:
        self.arguments, self.order, self.reducer = arguments, order, reducer
        self.buffers, (self.stored, self.sample_dtype, *self.results) = (
            arguments.buffers(Buffers),
            dtypes,
        )
        self.batch, self.channels, *self.axes = (
            Axis.read(arguments.job, number) for number in range(2 + len(order))
        )
        self.context = Context(Constants(), Alarm())  # a maximum that keeps NaN uses neither
        self.columns = Pointer(arguments.scratch, INT64)  # where the windows of a row start

    def run(self) -> None:
        *slower, last = self.axes
        rows, first, end = (
            functools.reduce(Vector.__mul__, [axis.outputs for axis in slower]),
            self.arguments.first_task,
            self.arguments.end_task,
        )
        for plane in simd.loop(first / rows, (end - 1) / rows + 1):
            item, channel = plane / self.channels.length, plane % self.channels.length
            *place_row, place_column = (
                self._placer(axis, item, channel, number)
                for axis, number in zip(self.axes, self.order, strict=True)
            )
            for at in simd.loop(0, last.outputs, _LANES):
                self.columns.store(at, place_column(simd.arange(_LANES, INT64) + at))
            origin = item * self.batch.step + channel * self.channels.step
            for task in simd.loop(
                simd.maximum(first, plane * rows), simd.minimum(end, plane * rows + rows)
            ):
                row = task - plane * rows
                numbers = (
                    [row / slower[1].outputs, row % slower[1].outputs] if slower[1:] else [row]
                )
                starts = [place(n) for place, n in zip(place_row, numbers, strict=True)]
                self._pool_row(origin, starts, task * last.outputs)

    def _placer(
        self, axis: Axis, item: Vector, channel: Vector, number: int
    ) -> Callable[[Vector], Vector]:
        """Give the function from a window's number to its start, along one axis of one plane."""
        samples, dtype = self.buffers.samples, self.sample_dtype
        address = samples.pointer("u1").at(
            item * samples.stride(0) + channel * samples.stride(1) + number * samples.stride(2)
        )
        real = np.dtype(dtype.type) if is_float(dtype) else FLOAT64
        shift, room = Pointer(address, dtype).load(0), axis.length - axis.size

        def rounded(value: Vector) -> Vector:
            return simd.decode(simd.encode(value.astype(simd.register_dtype(real)), real), real)

        def place(window: Vector) -> Vector:
            steps = simd.maximum(axis.outputs - 1, 1)
            start = fractional_start(window, room, steps, shift, rounded, _truncated)
            return simd.where(window < axis.outputs - 1, simd.clamp(start, 0, room), room)

        return place

    def _pool_row(self, origin: Vector, starts: Sequence[Vector], target: Vector) -> None:
        reducer, last = self.reducer, self.axes[-1]
        for at in simd.loop(0, last.outputs, _LANES):
            offsets = [self.columns.load(at + lane) * last.step for lane in range(_LANES)]
            columns, total = self.columns.load(at, _LANES), Variable(reducer.identity(_LANES))
            for offset, index in _taps(self.axes, [*starts, simd.integer(0)], origin):
                total.set(
                    reducer.combine(total.get(), self._read(offset, offsets, columns + index))
                )
            found = iter(reducer.finish(total.get(), 1, self.context))
            for buffer, dtype in zip(self.buffers[3:], self.results, strict=True):
                if dtype is not None:
                    buffer.pointer(dtype).store(target + at, next(found), last.outputs - at)

    def _read(self, offset: Vector, offsets: Sequence[Vector], indices: Vector) -> State:
        (values,) = self.buffers.source.pointer(self.stored).moved(offset).gather(offsets)
        masked = None
        if self.results[-1] is not None:
            (flags,) = self.buffers.source_mask.pointer(BOOL).moved(offset).gather(offsets)
            masked = flags.astype(BOOL)
        position = indices.astype(f"i{self.reducer.accumulator.itemsize}")
        return self.reducer.lift(Cells(values, masked, position), self.context)


def _truncated(value: Vector) -> Vector:
    return simd.clamp(value, 0, 2.0**62).astype(INT64)  # a half may have overflowed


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


def emit(arguments: Arguments, order: Shape, dtypes: Sequence[np.dtype], reducer: Reducer) -> None:
    """`dtypes` are those of the source, the samples and the three results."""
    _Kernel(arguments, order, dtypes, reducer).run()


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
        self.sizes, self.order, self.counts = sizes, order, counts
        stored, samples, *mask = dtypes
        self.dtype, self.masked = check_dtype("x", stored), bool(mask)
        self.results = self.dtype, INT64 if indexed else None, BOOL if mask else None
        self._dtypes = stored, samples, *self.results
        self._pooling = Pooling("max", {}, indexed=() if indexed else None)
        self._kernels: dict[bool, Kernel] = {}

    def _kernel(self, wide_indices: bool) -> Kernel:
        if wide_indices not in self._kernels:
            # After a failure, a maximum keeps NaN, and so never gives up.
            needs = Needs(
                self._pooling, self.dtype, self.masked, 1, False, wide_indices, failures=1
            )
            choices = self.order, self._dtypes, choose_reducer(needs)
            self._kernels[wide_indices] = compile_kernel(emit, *choices)
        return self._kernels[wide_indices]

    def bind(self, *layouts: Layout) -> Call:
        (shape, strides, stored), rank = layouts[0], len(self.sizes)
        counts, order = self.counts(shape, layouts[1][0]), order_of(layouts[0])
        result_shape, steps = shape[:-rank] + counts, element_steps(shape, strides, stored.itemsize)
        copies = steps is None or self.masked
        if steps is None or copies:
            steps = dense_steps(shape, order)
        axes = zip(
            (1, *shape),
            (1, *result_shape),
            (1,) * (len(shape) + 1 - rank) + self.sizes,
            (0, *steps),
            strict=True,
        )
        records = [
            Axis.pack(length=n, outputs=m, size=size, step=step) for n, m, size, step in axes
        ]
        job, outputs = b"".join(records[-rank - 2 :]), math.prod(result_shape)
        natural, launch = tuple(range(len(shape))), None
        makers = [dtype and allocator(result_shape, dtype, natural) for dtype in self.results]

        def prepare() -> Callable[[Any], int]:
            rows = outputs // counts[-1]
            seconds = _TAP_SECONDS * outputs * math.prod(self.sizes) + _ROW_SECONDS * rows
            kernel = self._kernel(math.prod(shape[-rank:]) >= 2**31 - 1)
            return launcher(kernel, job, rows, seconds, INT64.itemsize * (counts[-1] + _LANES))

        def run(x: Array, samples: Array, mask: Array | None = None) -> Any:
            nonlocal launch
            results = [make and make() for make in makers]
            if outputs:
                launch, mask = (
                    launch or prepare(),
                    None if mask is None else dense_mask(mask, order),
                )
                launch((dense(x, order) if copies else x, samples, mask, *results))
            given = [each for each in results if each is not None]
            given = given if order == natural else [dense(each, order) for each in given]
            return tuple(given) if given[1:] else given[0]

        return Call(run, result_shape, self.dtype, order)
