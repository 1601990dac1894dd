"""Moves values through indices: unpooling, and the gradients of it and of max pooling.

The pooled side is ``(planes, points, channels)`` and the full side ``(planes, volume, channels)``.
A task owns a stretch of one plane's volume, and goes through all the plane's points in order,
skipping those that lie elsewhere. So it is the only writer, and how planes are cut changes nothing.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments
from .._runtime.compiler import Kernel, compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import allocator, dense
from .._runtime.records import Count, Record
from .._runtime.threads import get_num_threads
from .._simd import Vector
from .._spec.arguments import Array, Shape
from .._spec.dtypes import INT32, INT64

# "put" and "add" write the pooled values at their indices, among zeros. "take" reads from there.
Move = Literal["put", "add", "take"]

_GLANCE = 32  # indices that are tested at once
_WORTH_CUTTING = 2**16  # cells of a plane


class Buffers(NamedTuple):
    pooled: Any
    indices: Any
    full: Any


class Job(Record):
    points: Count
    volume: Count
    channels: Count
    stretches: Count  # of a plane


def emit(arguments: Arguments, move: Move, dtype: np.dtype, index_dtype: np.dtype) -> None:
    job, buffers, lanes = Job.read(arguments.job), arguments.buffers(Buffers), simd.lanes_of(dtype)
    size = job.points * job.channels
    for task in simd.loop(arguments.first_task, arguments.end_task):
        plane, stretch = task / job.stretches, task % job.stretches
        first, end = (job.volume * number / job.stretches for number in (stretch, stretch + 1))
        pooled = buffers.pooled.pointer(dtype).moved(plane * size)
        indices = buffers.indices.pointer(index_dtype).moved(plane * size)
        full = buffers.full.pointer(dtype).moved(plane * job.volume * job.channels)

        def is_own(index: Vector, first: Vector = first, end: Vector = end) -> Vector:
            return (index.astype(INT64) - first).view("u8") < end - first

        if move != "take":
            for at in simd.loop(first * job.channels, end * job.channels, lanes):
                full.store(at, simd.full(0, dtype, lanes), end * job.channels - at)
        for start in simd.loop(0, size, _GLANCE):
            indices.prefetch(start + 16 * _GLANCE, _GLANCE)
            looks = (job.stretches > 1) & (start + _GLANCE <= size)
            glance = lambda: is_own(indices.load(start, _GLANCE)).any()  # noqa: B023, E731
            with simd.when(simd.branch(looks, glance, lambda: simd.full(True, bool), likely=None)):
                channel = simd.Variable(start % job.channels)
                for at in simd.loop(start, simd.minimum(start + _GLANCE, size)):
                    index = indices.load(at)
                    place = job.channels * index + channel.get()
                    with simd.when(is_own(index), likely=True):
                        if move == "take":
                            pooled.store(at, full.load(place))
                        else:
                            value = pooled.load(at)
                            full.store(place, value + full.load(place) if move == "add" else value)
                    channel.set(simd.where(channel.get() + 1 < job.channels, channel.get() + 1, 0))


def check_indices(name: str, indices: Array, volume: int, least: int = 0) -> None:
    if indices.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {indices.dtype.name}.")
    if not indices.size:
        return
    # Read as unsigned, negative indices are the largest, so one pass mostly tells.
    if indices.dtype == INT64 and np.maximum.reduce(indices.view(np.uint64), None) < volume:
        return
    for index in int(indices.min()), int(indices.max()):
        if not least <= index < volume:
            raise ValueError(f"{name} holds {index}, which is out of range for {volume} cells.")


class Mover:
    """Moves values of one dtype through indices that are row-major within some axes."""

    def __init__(self, move: Move, axes: Shape, dtype: np.dtype, index_dtype: np.dtype) -> None:
        self.move, self.axes, self.dtype = move, axes, dtype.newbyteorder("=")
        self.index_dtype = INT32 if index_dtype == INT32 else INT64
        self._kernel: Kernel | None = None

    def _compile(self) -> Kernel:
        # Copies move bits, so that one kernel serves each width.
        moved = self.dtype if self.move == "add" else np.dtype(f"u{self.dtype.itemsize}")
        self._kernel = compile_kernel(emit, self.move, moved, self.index_dtype)
        return self._kernel

    def bind(
        self, pooled: Shape, full: Shape, order: Sequence[int]
    ) -> Callable[[Array, Array], Array]:
        """Give the function from values and checked indices to a result in memory `order`."""
        axes, takes = self.axes, self.move == "take"
        before = order[: min(map(order.index, axes), default=0)]
        after = [axis for axis in order[len(before) :] if axis not in axes]
        working = (*before, *axes, *after)
        new_result = allocator(pooled if takes else full, self.dtype, working)
        if 0 in pooled or 0 in full:
            return lambda *_: dense(np.zeros_like(new_result()), order)
        planes, points, volume, channels = (
            math.prod([shape[axis] for axis in some])
            for shape, some in ((full, before), (pooled, axes), (full, axes), (full, after))
        )
        cuts = max(points, volume) * channels > _WORTH_CUTTING
        stretches = -(-get_num_threads() // planes) if cuts else 1
        job = Job.pack(points=points, volume=volume, channels=channels, stretches=stretches)
        seconds = planes * channels * (5e-10 * points + 2e-11 * volume * self.dtype.itemsize)
        launch = None

        def run(values: Array, indices: Array) -> Array:
            nonlocal launch
            launch = launch or launcher(
                self._kernel or self._compile(), job, planes * stretches, seconds
            )
            values, result = dense(values, working, self.dtype), new_result()
            indices = dense(indices, working, self.index_dtype)
            launch(Buffers(result, indices, values) if takes else Buffers(values, indices, result))
            return result if working == order else dense(result, order)

        return run
