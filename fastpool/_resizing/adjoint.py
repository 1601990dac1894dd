"""The taps of a gradient: for each cell of the input, the outputs that read it."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments, Buffer
from .._runtime.compiler import compile_kernel
from .._runtime.launch import launcher
from .._runtime.records import Record
from .._simd import Variable, Vector
from .._spec.arguments import Array
from .._spec.dtypes import FLOAT64, INT32
from . import tables
from .tables import HEADER, Table, TableShape, Weights, pack_shape
from .taps import Taps


class AdjointTaps:
    """The `AxisTaps` whose matrix is the transpose of another's, whose windows move upward."""

    weighs_bytes = False

    def __init__(self, forward: Taps) -> None:
        self.forward, self.length, self.outputs = forward, forward.outputs, forward.length
        self.has_lobes = forward.has_lobes
        self.step = 1 / forward.step
        self.drift = 2 + math.ceil(forward.drift * self.step)
        self.width = min(math.ceil(forward.width * self.step) + 1, self.length)

    def parts(self, most_outputs: int) -> list[tuple[int, Self]]:
        return [(0, self)]

    def table(self, weights: Weights) -> tuple[bytes, Callable[[], Array]]:
        forward, shape = self.forward, pack_shape(self, weights)
        forward_shape, forward_table = forward.table(Weights(8))
        job = _Job.pack(forward=forward_shape, adjoint=shape)
        kernel = compile_kernel(_emit, np.dtype(f"f{weights.itemsize}"))
        launch = launcher(kernel, job, 1, self.outputs * self.width * 2e-9)

        def fill() -> Array:
            table = np.zeros((self.outputs, weights.entry_bytes(self.width)), "u1")
            launch(_Arrays(forward_table(), table))
            return table

        return shape, fill


class _Job(Record):
    forward: TableShape
    adjoint: TableShape


class _Arrays(NamedTuple):
    forward: Array | Buffer
    adjoint: Array | Buffer


def _emit(arguments: Arguments, dtype: np.dtype) -> None:
    job, arrays = _Job.read(arguments.job), arguments.buffers(_Arrays)
    forward = Table(arrays.forward.pointer("u1").address, job.forward)
    adjoint = Table(arrays.adjoint.pointer("u1").address, job.adjoint)
    window = Variable(simd.integer(0))  # the first output whose own window reaches the cell
    for cell in simd.loop(0, job.adjoint.outputs):

        def falls_short(cell: Vector = cell) -> Vector:
            end = forward.entry(window.get()).window + job.forward.width
            return (end <= cell) & (window.get() < job.forward.outputs - 1)

        for _ in simd.loop_while(falls_short):
            window.set(window.get() + 1)
        start, entry = window.get(), adjoint.entry(cell).address
        run = Variable((start, start))
        for output in simd.loop(
            start, simd.minimum(start + job.adjoint.width, job.forward.outputs)
        ):
            taps, (first, end) = forward.entry(output), run.get()
            with simd.when((taps.first <= cell) & (cell < taps.first + taps.count)):
                weight = taps.weight(cell - taps.first, FLOAT64).astype(dtype)
                simd.store(entry + HEADER.itemsize + (output - start) * dtype.itemsize, weight)
                run.set((simd.where(first.equals(end), output, first), output + 1))
        first, end = run.get()
        simd.store(entry + tables.FIRST, first)
        simd.store(entry + tables.COUNT, (end - first).astype(INT32))
        simd.store(entry + tables.SKIPPED, (first - start).astype(INT32))
