"""Many channels: a vector holds neighbouring channels, and every tap is a plain load.

A tile is the columns from `begin` to `end`, and `length` of their channels.
"""

from collections.abc import Callable
from typing import Any

from .. import simd
from ..compiler import inline
from ..simd import Vector
from .parts import Parts, Stretch
from .reducers import State
from .walk import Buffers, Job, Row, Tile, Window, locate, walk


def build(parts: Parts) -> Callable[..., None]:
    lanes = simd.lanes_of(parts.reducer.accumulator)
    # An unrolled window has independent work enough. A run-time loop needs more accumulators.
    wide = lanes * (2 if parts.taps or parts.reducer.indexed else 4)

    def folder(width: int) -> Any:
        def stretch_of(job: Job, place: tuple[Window, Vector, Vector]) -> Stretch:
            window, channel, count = place
            position = window.position + channel * job.inner_index_step
            indices = parts.lane_indices(job, width)
            needed = count if width == lanes else None
            return Stretch(window.offset + channel, position, width, needed, indices)

        return parts.folder(stretch_of, width, parts.taps)

    fold_wide, fold_rest = folder(wide), folder(lanes)

    @simd.step
    def write(job: Job, buffers: Buffers, row: Row, at: Vector, place: Any, state: State) -> None:
        window, channel, count = place
        needed = count if state[0].lanes == lanes else None
        parts.write(job, buffers, row, at + channel, needed, state, window.divisor)

    @inline
    def pool_row(job: Job, buffers: Buffers, tile: Tile, row: Any) -> None:
        at = 0
        for column in range(tile.begin, tile.end):
            window = locate(job.columns, column)
            channel = 0
            while channel + wide <= tile.length:
                place = window, channel, wide
                write(
                    job, buffers, row, at, place, fold_wide(job, buffers, row, window.taps, place)
                )
                channel += wide
            while channel < tile.length:
                place = window, channel, tile.length - channel
                write(
                    job, buffers, row, at, place, fold_rest(job, buffers, row, window.taps, place)
                )
                channel += lanes
            at += job.inner

    return walk(pool_row)
