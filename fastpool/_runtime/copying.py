"""Copies between arrays of any strides, on threads. NumPy uses one, and is slow on short runs.

A *run* is the bytes that lie side by side in both arrays. A task moves some runs along one axis, or
a part of one long run.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _simd as simd
from .._simd import Vector
from .._spec.arguments import Array
from .arguments import Arguments
from .compiler import compile_kernel
from .launch import launcher
from .layout import Layout, allocator, divide_round_up, layout_of, memory_order
from .records import Bytes, Count, Record

_LONGEST_PIECE = 32  # bytes that are moved without a call of memcpy, once or twice
_TASK_BYTES = 16384
_LEAST_BYTES = 4096  # below which NumPy is as quick
_UNROLLED = 4  # runs
_BYTE_SECONDS, _RUN_SECONDS = 2e-11, 2e-10


class Buffers(NamedTuple):
    source: Any
    target: Any


class Axis(Record):
    length: Count
    source_step: Bytes
    target_step: Bytes


class Job(Record):
    """An `Axis` for each of the slower axes follows it."""

    run: Bytes
    last_run: Bytes  # which is shorter, if the runs are the parts of one
    along: Axis
    runs_in_task: Count
    others: Count


def offsets_of(place: Vector, axes: Vector, count: Vector) -> tuple[Vector, Vector]:
    """Locate a place on `count` axes, whose records lie at an address, in the source and target."""
    found = simd.Variable((place, simd.integer(0), simd.integer(0)))
    for number in simd.loop(0, count):
        (rest, source, target), axis = found.get(), Axis.read(axes, number)
        along = rest % axis.length
        found.set(
            (
                rest / axis.length,
                source + along * axis.source_step,
                target + along * axis.target_step,
            )
        )
    return found.get()[1:]


def emit(arguments: Arguments, piece: int, twice: bool) -> None:
    """A run is a `piece`, or two that overlap. With a `piece` of 0 it has any length."""
    job, buffers = Job.read(arguments.job), arguments.buffers(Buffers)
    along = job.along
    stretches = (along.length - 1) / job.runs_in_task + 1
    for task in simd.loop(arguments.first_task, arguments.end_task):
        offsets = offsets_of(task / stretches, arguments.job + Job.nbytes, job.others)
        origins = [array.pointer("u1").at(at) for array, at in zip(buffers, offsets, strict=True)]

        def move(run: Vector, origins: Sequence[Vector] = origins) -> None:
            source, target = (
                origins[0] + run * along.source_step,
                origins[1] + run * along.target_step,
            )
            if not piece:
                size = simd.where(run + 1 < along.length, job.run, job.last_run)
                simd.call_c("memcpy", target, source, size)
            for start in [simd.integer(0), job.run - piece][: bool(piece) + twice]:
                simd.store(target + start, simd.load(source + start, "u1", piece))

        first = task % stretches * job.runs_in_task
        end = simd.minimum(first + job.runs_in_task, along.length)
        rest = first + (end - first & -_UNROLLED) if piece else first
        for run in simd.loop(first, rest, _UNROLLED) if piece else ():
            for number in range(_UNROLLED):
                move(run + number)
        for run in simd.loop(rest, end):
            move(run)


def merged_axes(source: Layout, target: Layout) -> list[tuple[int, int, int]]:
    """Give each axis's length and two strides, the target's fastest first.

    Axes that run on in both arrays are merged.
    """
    (shape, strides, _), axes = source, list[tuple[int, int, int]]()
    for axis in reversed(memory_order(shape, target[1])):
        steps = strides[axis], target[1][axis]
        if axes and steps == (axes[-1][0] * axes[-1][1], axes[-1][0] * axes[-1][2]):
            axes[-1] = axes[-1][0] * shape[axis], *axes[-1][1:]
        elif shape[axis] > 1:
            axes.append((shape[axis], *steps))
    return axes


def pack_axes(axes: Sequence[tuple[int, int, int]]) -> bytes:
    return b"".join(Axis.pack(length=n, source_step=a, target_step=b) for n, a, b in axes)


def copier(source: Layout, target: Layout) -> Callable[[Array, Array], object]:
    """Give what copies from one array to another of its shape, if they share no memory."""
    if math.prod(source[0]) * source[2].itemsize < _LEAST_BYTES or source[2] != target[2]:
        return lambda source, target: np.copyto(target, source)
    axes, run = merged_axes(source, target), source[2].itemsize
    if axes[0][1:] == (run, run):
        run *= axes.pop(0)[0]
    last_run = run
    if run > _TASK_BYTES or not axes:
        axes.insert(0, (divide_round_up(run, _TASK_BYTES), _TASK_BYTES, _TASK_BYTES))
        run, last_run = _TASK_BYTES, (run - 1) % _TASK_BYTES + 1
    piece = min(1 << run.bit_length() - 1, _LONGEST_PIECE) if run <= 2 * _LONGEST_PIECE else 0
    runs_in_task, runs = _TASK_BYTES // run, math.prod(axis[0] for axis in axes)
    job = Job.pack(
        run=run,
        last_run=last_run,
        along=pack_axes(axes[:1]),
        runs_in_task=runs_in_task,
        others=len(axes) - 1,
    )
    tasks = runs // axes[0][0] * divide_round_up(axes[0][0], runs_in_task)
    kernel = compile_kernel(emit, piece, 0 < piece < run)
    seconds = runs * (_RUN_SECONDS + run * _BYTE_SECONDS)
    launch = launcher(kernel, job + pack_axes(axes[1:]), tasks, seconds)
    return lambda *arrays: launch(arrays)


def densifier(layout: Layout, order: Sequence[int]) -> Callable[[Array], Array]:
    """Give what copies arrays of one layout into dense ones. It compiles on its first call."""
    (shape, _, dtype), copy = layout, None
    new_array = allocator(shape, dtype, order)

    def densify(array: Array) -> Array:
        nonlocal copy
        result = new_array()
        copy = copy or copier(layout, layout_of(result))
        copy(array, result)
        return result

    return densify
