"""Moves values through indices: unpooling, and the gradients of it and of max pooling.

The pooled side is ``(outer, points, inner)`` and the full side ``(outer, volume, inner)``. A task
owns a stretch of one plane's volume, and goes through all the plane's points in order, skipping
those that lie elsewhere. So it is the only writer, and how planes are cut changes no result.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from . import simd
from .records import Field, argument, read
from .simd import Array, Vector

Move = Literal["put", "add", "take"]

_GLANCE = 32  # indices that are tested at once


class Job(NamedTuple):
    pooled_size: Field  # of a plane, in elements
    volume: Field
    inner: Field
    parts: Field  # of a plane
    pooled: Field = 0  # addresses, filled in by each call
    indices: Field = 0
    full: Field = 0


def build(move: Move, dtype: np.dtype, index_dtype: np.dtype) -> Callable[..., None]:
    lanes, clears = simd.lanes_of(dtype), move != "take"

    @simd.step
    def open_task(arrays: Vector, task: Vector) -> tuple[Job, Vector, Vector]:
        """Give the job at the task's plane, and the task's first index and number of them."""
        job = read(Job, argument(arrays, 0))
        plane, part = task / job.parts, task % job.parts
        first, end = (job.volume * number / job.parts for number in (part, part + 1))
        return (
            job._replace(
                pooled=Array(argument(arrays, 1), dtype).at(plane * job.pooled_size),
                indices=Array(argument(arrays, 2), index_dtype).at(plane * job.pooled_size),
                full=Array(argument(arrays, 3), dtype).at(plane * job.volume * job.inner),
            ),
            first,
            end - first,
        )

    @simd.step
    def clear(job: Job, at: Vector, end: Vector) -> None:
        Array(job.full, dtype).store(at, simd.full(0, dtype, lanes), end - at)

    def is_own(index: Vector, first: Vector, count: Vector) -> Vector:
        return (index.astype("i8") - first).view("u8") < count

    @simd.step
    def any_own(job: Job, at: Vector, first: Vector, count: Vector) -> Vector:
        indices = Array(job.indices, index_dtype)
        indices.prefetch(at + 16 * _GLANCE, _GLANCE)
        return is_own(indices.load(at, _GLANCE), first, count).any()

    @simd.step
    def transfer(job: Job, at: Vector, channel: Vector, first: Vector, count: Vector) -> Vector:
        """Move one value if it is the task's own, and give the next channel."""
        index = Array(job.indices, index_dtype).load(at)
        few = Array(job.pooled, dtype)
        many = Array(job.full, dtype)
        place = job.inner * index + channel

        def own() -> None:
            if move == "take":
                few.store(at, many.load(place))
            else:
                many.store(
                    place, few.load(at) + many.load(place) if move == "add" else few.load(at)
                )

        simd.branch(is_own(index, first, count), own, lambda: None)
        return simd.where(channel + 1 < job.inner, channel + 1, 0)

    def move_values(arrays: Any, scratch: Any, begin: Any, end: Any) -> None:
        for task in range(begin, end):
            job, first, count = open_task(arrays, task)
            stop = (first + count) * job.inner if clears else 0
            for at in range(first * job.inner, stop, lanes):
                clear(job, at, stop)
            for start in range(0, job.pooled_size, _GLANCE):
                whole = start + _GLANCE <= job.pooled_size
                if not whole or any_own(job, start, first, count):
                    channel = start % job.inner if job.inner > 1 else 0
                    for at in range(start, start + _GLANCE if whole else job.pooled_size):
                        channel = transfer(job, at, channel, first, count)

    return move_values
