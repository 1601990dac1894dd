"""Moves values through indices: unpooling, and the gradients of it and of max pooling.

The pooled side is ``(outer, points, inner)`` and the full side ``(outer, volume, inner)``. A task
owns a block of channels of one outer plane, so it is the only writer and its order is fixed.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from . import simd
from .records import Field, argument, read
from .simd import Array, Vector

Move = Literal["put", "add", "take"]


class Job(NamedTuple):
    points: Field
    volume: Field
    inner: Field
    block: Field
    blocks: Field


def build(move: Move, dtype: np.dtype, index_dtype: np.dtype) -> Callable[..., None]:
    lanes, clears = simd.lanes_of(dtype), move != "take"

    @simd.step
    def unpack(arrays: Vector) -> tuple[Any, ...]:
        return read(Job, argument(arrays, 0)), *(argument(arrays, n) for n in (1, 2, 3))

    @simd.step
    def clear(full: Vector, offset: Vector, count: Vector) -> None:
        Array(full, dtype).store(offset, simd.full(0, dtype, lanes), count)

    @simd.step
    def transfer(
        job: Job, pooled: Vector, indices: Vector, full: Vector, at: Vector, base: Vector
    ) -> None:
        index = Array(indices, index_dtype).load(at).astype("i8")
        few, many, place = Array(pooled, dtype), Array(full, dtype), base + index * job.inner

        def inside() -> None:
            if move == "take":
                few.store(at, many.load(place))
            else:
                many.store(
                    place, few.load(at) + many.load(place) if move == "add" else few.load(at)
                )

        simd.branch(index.view("u8") < job.volume, inside, lambda: None)

    def move_values(arrays: Any, scratch: Any, begin: Any, end: Any) -> None:
        job, pooled, indices, full = unpack(arrays)
        for task in range(begin, end):
            plane, first = task // job.blocks, task % job.blocks * job.block
            width = job.block if first + job.block < job.inner else job.inner - first
            base = plane * job.volume * job.inner + first
            runs, length = (1, job.volume * width) if job.blocks == 1 else (job.volume, width)
            for run in range(runs if clears else 0):
                for at in range(0, length, lanes):
                    clear(full, base + run * job.inner + at, length - at)
            start = plane * job.points * job.inner + first
            if job.inner == 1:
                for point in range(job.points):
                    transfer(job, pooled, indices, full, start + point, base)
            else:
                for point in range(job.points):
                    for channel in range(width):
                        transfer(
                            job,
                            pooled,
                            indices,
                            full,
                            start + point * job.inner + channel,
                            base + channel,
                        )

    return move_values
