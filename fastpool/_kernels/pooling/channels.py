"""Many channels: a vector holds neighbouring channels, and every tap is a plain load.

A tile is the columns from `begin` to `end`, and `length` of their channels.
"""

import math
from collections.abc import Callable
from typing import Any

from .. import simd
from ..inlining import inline
from ..simd import Vector
from .parts import Parts
from .reducers import State
from .walk import Job, Row, Tile, Window, locate, moved, smaller, walk_rows


def width_of(parts: Parts) -> int:
    """Count the channels that a run-time loop takes at once: several registers and cache lines."""
    accumulator = parts.reducer.accumulator
    registers = (4 if parts.reducer.parts == 1 else 2) << (
        accumulator.itemsize > parts.source.itemsize
    )
    return registers * simd.lanes_of(accumulator)


def build(parts: Parts, widens: bool) -> Callable[..., None]:
    lanes, wide = simd.lanes_of(parts.reducer.accumulator), width_of(parts)
    # A tiny window is too little work for one turn of a loop.
    whole = lanes * (
        2 if 0 < math.prod(parts.unrolled[:3]) <= 4 and parts.reducer.parts == 1 else 1
    )
    fold_wide, fold_rest = parts.folder(wide, False, widens), parts.folder(wide // 2, True, widens)

    @simd.step
    def write(job: Job, row: Row, window: Window, count: Vector, state: State) -> None:
        parts.write(job, row, 0, None if state[0].lanes == wide else count, state, window.divisor)

    @simd.step
    def at_channel(job: Job, row: Row, channel: Vector) -> Row:
        return moved(row, channel, channel * job.inner_index_step, channel)

    @inline
    def repeat_any(job: Job, row: Row, place: tuple[Window, int], times: int) -> None:
        window, channels = place
        for _ in range(times):
            channel = 0
            while channel + wide <= channels:
                here = at_channel(job, row, channel)
                write(job, here, window, wide, fold_wide(job, here, window.taps, wide))
                channel += wide
            while channel < channels:
                here, count = at_channel(job, row, channel), channels - channel
                write(job, here, window, count, fold_rest(job, here, window.taps, count))
                channel += wide // 2
            row = moved(row, job.columns.advance, job.columns.index_advance, job.inner)

    @simd.step
    def next_vector(job: Job, row: Row, left: Vector, channels: Vector) -> tuple[Row, Vector]:
        last, back = left <= whole, (channels - 1) & -whole
        along = whole, whole * job.inner_index_step, whole
        onward = (
            job.columns.advance - back,
            job.columns.index_advance - back * job.inner_index_step,
            job.inner - back,
        )
        steps = [simd.where(last, a, b) for a, b in zip(onward, along, strict=True)]
        return moved(row, *steps), simd.where(last, channels, left - whole)

    def repeater(fold: Any) -> Any:
        # One loop over columns and channels, so that all the taps share one changing offset.
        @inline
        def repeat_whole(job: Job, row: Row, place: tuple[Window, int], times: int) -> None:
            window, channels = place
            left = channels
            for _ in range(times * ((channels + whole - 1) // whole)):
                write(job, row, window, left, fold(job, row, window.taps, left))
                row, left = next_vector(job, row, left, channels)

        return repeat_whole

    repeat = parts.dispatcher(whole, True, repeater, repeat_any)

    @inline
    def pool_row(job: Job, tile: Tile, row: Row) -> None:
        column = tile.begin
        while column < tile.end:
            window = locate(job.columns, column)
            times = smaller(window.alike, tile.end - column)
            start = moved(row, window.offset, window.position, (column - tile.begin) * job.inner)
            steps = job.columns.advance, job.columns.index_advance, job.inner
            repeat(job, start, window.taps, (window, tile.length), times, steps, tile.length)
            column += times

    return walk_rows(pool_row)
