"""Copies a mask into another memory order. NumPy does that a byte at a time, and misses the cache.

Two axes matter: the source's fastest, which is *across*, and the target's, which is *down*. A task
transposes square tiles of those, along one stretch down, at one place on the other axes.
"""

import math
from collections.abc import Sequence

from .. import _simd as simd
from .._runtime.arguments import Arguments
from .._runtime.compiler import compile_kernel
from .._runtime.copying import Axis, Buffers, merged_axes, offsets_of, pack_axes
from .._runtime.launch import launcher
from .._runtime.layout import allocator, dense, dense_layout, is_dense, layout_of
from .._runtime.records import Count, Elements, Record
from .._simd import Pointer, Vector
from .._spec.arguments import Array

_SIDE = 16  # of a tile
_STRETCH = 256  # down, so that a task writes whole cache lines, and reads few pages
_LEAST_CELLS = 4096  # below which NumPy is quick enough


class Job(Record):
    """An `Axis` for each of the other axes follows it."""

    across: Axis
    down: Axis
    others: Count
    size: Elements


def emit(arguments: Arguments) -> None:
    job, buffers = Job.read(arguments.job), arguments.buffers(Buffers)
    across, down = job.across, job.down
    stretches = (down.length + _STRETCH - 1) / _STRETCH
    for task in simd.loop(arguments.first_task, arguments.end_task):
        offsets = offsets_of(task / stretches, arguments.job + Job.nbytes, job.others)
        source = buffers.source.pointer("u1", job.size).moved(offsets[0])
        target = buffers.target.pointer("u1").moved(offsets[1])
        first = task % stretches * _STRETCH
        for column in simd.loop(0, across.length, _SIDE):
            for row in simd.loop(first, simd.minimum(first + _STRETCH, down.length), _SIDE):
                rows, columns = down.length - row, across.length - column
                corners = (
                    source.moved(row * down.source_step + column),
                    target.moved(column * across.target_step + row),
                )
                is_whole = (rows >= _SIDE) & (columns >= _SIDE)
                with simd.when(is_whole):
                    _transpose(job, *corners, None, None)
                with simd.when(~is_whole):
                    _transpose(job, *corners, rows, columns)


def _transpose(
    job: Job, source: Pointer, target: Pointer, rows: Vector | None, columns: Vector | None
) -> None:
    """Move a whole tile, or so many of its rows and columns."""
    tile = []
    for row in range(_SIDE):
        offset = (row if rows is None else simd.minimum(row, rows - 1)) * job.down.source_step
        source.prefetch(offset + simd.CACHE_LINE)
        tile.append(source.load(offset, _SIDE, columns))
    for _ in range(_SIDE.bit_length() - 1):
        pairs = zip(tile[: _SIDE // 2], tile[_SIDE // 2 :], strict=True)
        tile = [half for pair in pairs for half in simd.split(simd.interleave(pair), 2)]
    for column, line in enumerate(tile):
        with simd.when(simd.full(True, bool) if columns is None else columns > column):
            target.store(column * job.across.target_step, line, rows)


def dense_mask(mask: Array, order: Sequence[int]) -> Array:
    """Give a mask that is dense in `order`, copying only if need be."""
    if is_dense(layout_of(mask), order):
        return mask
    axes = merged_axes(layout_of(mask), dense_layout(mask.shape, mask.dtype, order))
    across = [axis for axis in axes[1:] if axis[1] == 1]
    if mask.size < _LEAST_CELLS or not across or min(mask.strides) < 0:
        return dense(mask, order)
    others = [axis for axis in axes[1:] if axis is not across[0]]
    size = 1 + sum((length - 1) * step for length, step, _ in axes)
    job = Job.pack(
        across=pack_axes(across[:1]), down=pack_axes(axes[:1]), others=len(others), size=size
    )
    tasks = math.prod(axis[0] for axis in others) * -(-axes[0][0] // _STRETCH)
    copy = allocator(mask.shape, mask.dtype, order)()
    launch = launcher(compile_kernel(emit), job + pack_axes(others), tasks, mask.size * 1e-10)
    launch(Buffers(mask, copy))
    return copy
