"""A loop with its reducer and job, which serves every shape that calls for the same kernel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.compiler import Kernel, compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import round_up
from .._spec.arguments import Shape
from .._spec.operations import OPERATIONS
from .._spec.windows import AdaptiveWindows, ListedWindows, TransposedWindows
from .job import TASKS, LayerTable, Traits, pack_job
from .loops.base import Loop
from .loops.whole import Statistic
from .reducers import Needs, choose_reducer
from .reducers.base import Reducer
from .walk import LAYER_BYTES

# That one core copies within its outer caches. asv's `estimates` suite checks it.
BYTES_PER_SECOND = 6e10

_UNEVEN: dict[type, Any] = {
    AdaptiveWindows: "adaptive",
    ListedWindows: "listed",
    TransposedWindows: "transposed",
}


class Program:
    """It compiles nothing until it is launched."""

    def __init__(
        self, loop: Loop, needs: Needs, stored: np.dtype, shape: Shape, result_shape: Shape
    ) -> None:
        """Of the shapes, only the padding and the listed windows that they give are kept."""
        self.loop, self.needs, self.stored = loop, needs, stored
        pooling, view = needs.pooling, loop.view
        self.reducer: Reducer | Statistic
        if OPERATIONS[pooling.operation].reducer is None:
            self.reducer, parts = Statistic.of(pooling, needs.source, needs.masked), 1
        else:
            self.reducer = choose_reducer(needs._replace(can_add_narrow=loop.can_add_narrow))
            parts = len(self.reducer.parts)
        windows = [dimension.windows(shape, result_shape) for dimension in view.dimensions]
        uneven = {_UNEVEN[type(each)] for each in windows if type(each) in _UNEVEN}
        assert len(uneven) <= 1, "a kernel knows one kind of uneven windows"
        self.traits = Traits(
            source=stored,
            values=needs.result,
            indices=None if pooling.indexed is None else pooling.index_dtype,
            masked=needs.masked,
            uneven=uneven.pop() if uneven else None,
            dilated=any(getattr(each, "forward", each).dilation > 1 for each in windows),
            layered=view.layered,
            counts=pooling.counts,
        )
        self.job = pack_job(pooling, needs.source, view, windows, len(shape))
        self.kernel: Kernel | None = None
        self.careful: Program | None = None
        self.siblings: list[Program] = []  # compiled with it, so that no later shape has to wait
        per_byte = loop.effort * parts / BYTES_PER_SECOND
        self._seconds_per_cell = stored.itemsize * per_byte
        self._seconds_per_output = needs.result.itemsize * per_byte

    def compile(self) -> Kernel:
        choices = self.traits, self.reducer, *self.loop.choices(self.reducer)
        self.kernel = compile_kernel(type(self.loop).emit, *choices)
        for sibling in self.siblings:
            sibling.compile()
        return self.kernel

    def launcher(self, shape: Shape, result_shape: Shape) -> Callable[[Any], int]:
        """Give the function that runs on `Buffers` of these shapes, and tells if it gave up."""
        settings, scratch_bytes, grain = self.loop.setup(shape, result_shape, self.reducer)
        if self.traits.layered:
            table = round_up(
                LAYER_BYTES * (self.loop.view.most_layers(shape, result_shape) + 1), 64
            )
            settings, scratch_bytes = LayerTable.pack(size=table) + settings, table + scratch_bytes
        seconds = math.prod(shape) * self._seconds_per_cell
        seconds += math.prod(result_shape) * self._seconds_per_output
        kernel = self.kernel or self.compile()
        return launcher(kernel, self.job + settings, TASKS, seconds, scratch_bytes, grain)

    def run_carefully(self, buffers: Any) -> None:
        """Do all over again what this program's kernel gave up on."""
        shapes = buffers.source.shape, buffers.values.shape
        if self.careful is None:
            needs = self.needs._replace(failures=self.needs.failures + 1)
            self.careful = Program(self.loop, needs, self.stored, *shapes)
        if self.careful.launcher(*shapes)(buffers):
            self.careful.run_carefully(buffers)
