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
from .._runtime.compiler import compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import allocator, dense
from .._runtime.records import Count, Record
from .._runtime.threads import get_num_threads
from .._simd import Vector
from .._spec.arguments import Array, Shape
from .._spec.dtypes import INT32, INT64

# "put" and "add" write the pooled values at their indices, among zeros. "take" reads from there.
Move = Literal["put", "add", "take"]

_GLANCE = 16  # indices that are tested at once
_AHEAD = 512  # points by which to prefetch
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


class Form(NamedTuple):
    move: Move
    dtype: np.dtype
    index_dtype: np.dtype
    interleaved: bool  # there are several channels


class _Task:
    def __init__(self, arguments: Arguments, task: Vector, form: Form) -> None:
        job, buffers = Job.read(arguments.job), arguments.buffers(Buffers)
        self.form, self.channels = form, job.channels if form.interleaved else simd.integer(1)
        self.size, plane = job.points * self.channels, task / job.stretches
        stretch = task % job.stretches
        self.first, self.end = (job.volume * n / job.stretches for n in (stretch, stretch + 1))
        self.pooled = buffers.pooled.pointer(form.dtype).moved(plane * self.size)
        self.indices = buffers.indices.pointer(form.index_dtype).moved(plane * self.size)
        self.full = buffers.full.pointer(form.dtype).moved(plane * job.volume * self.channels)

    def run(self) -> None:
        dtype, end = self.form.dtype, self.end * self.channels
        if self.form.move != "take":
            for at in simd.loop(self.first * self.channels, end, simd.lanes_of(dtype)):
                self.full.store(at, simd.full(0, dtype, simd.lanes_of(dtype)), end - at)
        channel, skip = simd.Variable(simd.integer(0)), simd.integer(_GLANCE) % self.channels
        for start in simd.loop(0, self.size, _GLANCE):
            self.indices.prefetch(start + _AHEAD, _GLANCE)
            self.pooled.prefetch(start + _AHEAD, _GLANCE)
            self._glance(start, channel.get())
            if self.form.interleaved:
                following = channel.get() + skip
                channel.set(following - simd.where(following < self.channels, 0, self.channels))

    def _is_own(self, index: Vector) -> Vector:
        return (index.astype(INT64) - self.first).view("u8") < self.end - self.first

    def _glance(self, start: Vector, channel: Vector) -> None:
        """Move a few points, with no test of each one if they are all this task's."""
        is_whole = start + _GLANCE <= self.size

        def look() -> tuple[Vector, Vector]:
            own = self._is_own(self.indices.load(start, _GLANCE))
            return own.all(), own.any()

        every, some = simd.branch(is_whole, look, lambda: (is_whole, ~is_whole))
        if self.form.interleaved:
            every &= channel + _GLANCE <= self.channels
        with simd.when(every):
            for point in range(_GLANCE):
                self._move(start + point, channel + point * self.form.interleaved)
        with simd.when(some & ~every):
            following = simd.Variable(channel)
            for at in simd.loop(start, simd.minimum(start + _GLANCE, self.size)):
                with simd.when(self._is_own(self.indices.load(at)), likely=True):
                    self._move(at, following.get())
                following.set(
                    simd.where(following.get() + 1 < self.channels, following.get() + 1, 0)
                )

    def _move(self, at: Vector, channel: Vector) -> None:
        place = self.channels * self.indices.load(at) + channel
        if self.form.move == "take":
            self.pooled.store(at, self.full.load(place))
        else:
            value = self.pooled.load(at)
            self.full.store(
                place, value + self.full.load(place) if self.form.move == "add" else value
            )


def emit(arguments: Arguments, form: Form) -> None:
    for task in simd.loop(arguments.first_task, arguments.end_task):
        _Task(arguments, task, form).run()


def check_indices(name: str, indices: Array, volume: int, least: int = 0) -> None:
    if indices.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {indices.dtype.name}.")
    if not indices.size:
        return
    # Read as unsigned, negative indices are the largest, so one pass mostly tells.
    if indices.dtype in (INT32, INT64):
        unsigned = indices.view(f"u{indices.itemsize}")
        if np.maximum.reduce(unsigned, None) < min(volume, 2 ** (8 * indices.itemsize - 1)):
            return
    for index in int(indices.min()), int(indices.max()):
        if not least <= index < volume:
            raise ValueError(f"{name} holds {index}, which is out of range for {volume} cells.")


class Mover:
    """Moves values of one dtype through indices that are row-major within some axes."""

    def __init__(self, move: Move, axes: Shape, dtype: np.dtype, index_dtype: np.dtype) -> None:
        self.move, self.axes, self.dtype = move, axes, dtype.newbyteorder("=")
        self.index_dtype = INT32 if index_dtype == INT32 else INT64
        # Copies move bits, so that one kernel serves each width.
        self._moved = self.dtype if move == "add" else np.dtype(f"u{dtype.itemsize}")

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
        form, launch = Form(self.move, self._moved, self.index_dtype, channels > 1), None

        def run(values: Array, indices: Array) -> Array:
            nonlocal launch
            launch = launch or launcher(
                compile_kernel(emit, form), job, planes * stretches, seconds
            )
            values, result = dense(values, working, self.dtype), new_result()
            indices = dense(indices, working, self.index_dtype)
            launch(Buffers(result, indices, values) if takes else Buffers(values, indices, result))
            return result if working == order else dense(result, order)

        return run
