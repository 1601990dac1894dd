"""Narrow windows over few channels: fold the rows in registers, then fold permutations.

A segment reads two vectors from each row and yields up to two vectors of outputs. The plan's
tables say which lane each tap of each output is in, so stride, dilation, padding, uneven windows
and interleaved channels all cost the same. A padded tap picks the last lane, which the plan
leaves past the segment's end, where the identity is.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import simd
from ..compiler import inline
from ..records import Field, read
from ..simd import Vector
from .parts import Parts, Stretch
from .reducers import State, choose
from .walk import Buffers, Job, Row, Tile, load, walk


class Segment(NamedTuple):
    source: Field
    source_count: Field
    position: Field
    target: Field
    target_count: Field
    pattern: Field  # for each vector of outputs: its divisors, then a permutation for each tap


def build(parts: Parts) -> Callable[..., None]:
    reducer, known_taps = parts.reducer, parts.taps
    lanes = simd.permute_lanes(reducer.accumulator)
    divisor_bytes = lanes * reducer.divisor.itemsize
    order_bytes = lanes * reducer.accumulator.itemsize

    def stretch_of(job: Job, segment: Segment) -> Stretch:
        indices = parts.lane_indices(job, 2 * lanes)
        return Stretch(segment.source, segment.position, 2 * lanes, segment.source_count, indices)

    fold_rows = parts.folder(stretch_of, 2 * lanes, width=1)

    @simd.step
    def read_segment(address: Vector) -> Segment:
        segment = read(Segment, address)
        for count in (segment.source_count, segment.target_count):
            simd.assume(count.view("u8") <= 2 * lanes)
        return segment

    @simd.step
    def split(state: State, segment: Segment) -> tuple[State, State]:
        low, high = zip(*(simd.split(part, 2) for part in state), strict=True)
        real = simd.split(simd.first_lanes(segment.source_count, 2 * lanes), 2)[1]
        return low, choose(real, high, reducer.identity(lanes))

    def pick(halves: tuple[State, State], pattern: Vector, tap: simd.Operand) -> State:
        order = simd.load(pattern + divisor_bytes + tap * order_bytes, "u1", order_bytes)
        return tuple(simd.permute(low, high, order) for low, high in zip(*halves, strict=True))

    @simd.step
    def fold_known_taps(halves: tuple[State, State], pattern: Vector) -> State:
        return reducer.fold([pick(halves, pattern, tap) for tap in range(known_taps or 1)])

    @simd.step
    def add_tap(halves: tuple[State, State], pattern: Vector, tap: Vector, state: State) -> State:
        return reducer.combine(pick(halves, pattern, tap), state)

    @simd.step
    def write(
        job: Job,
        buffers: Buffers,
        row: Row,
        at: Vector,
        count: Vector,
        pattern: Vector,
        state: State,
    ) -> None:
        parts.write(job, buffers, row, at, count, state, simd.load(pattern, reducer.divisor, lanes))

    segment_bytes = 8 * len(Segment._fields)

    @inline
    def pool_row(job: Job, buffers: Buffers, tile: Tile, row: Any) -> None:
        taps = known_taps if known_taps else load(job.layout)
        address = tile.begin
        while True:
            segment = read_segment(address)
            halves = split(fold_rows(job, buffers, row, 1, segment), segment)
            at, count, pattern = segment.target, segment.target_count, segment.pattern
            while True:
                state = fold_known_taps(halves, pattern)
                for tap in range(known_taps or 1, taps):
                    state = add_tap(halves, pattern, tap, state)
                write(job, buffers, row, at, count, pattern, state)
                if count <= lanes:
                    break
                at, count = at + lanes, count - lanes
                pattern += divisor_bytes + taps * order_bytes
            address += segment_bytes
            if address == tile.end:
                break

    return walk(pool_row)
