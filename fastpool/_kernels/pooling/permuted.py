"""Narrow windows over few channels: fold the rows in registers, then fold permutations.

A segment reads two vectors from each row and yields up to two vectors of outputs. The plan's
tables say which lane each tap of each output is in, so stride, dilation, padding, uneven windows
and interleaved channels all cost the same. A padded tap picks the last lane, which the plan
leaves past the segment's end, where the identity is.

The innermost loop keeps one segment's pattern in registers. It runs along a long row, down a
band of short rows, or through a band of small planes or volumes, which the plan calls rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import simd
from ..inlining import inline
from ..records import Field, read
from ..simd import Vector
from .parts import Parts
from .reducers import State, choose
from .walk import Job, Row, Tile, moved, walk


class Segment(NamedTuple):
    source: Field
    position: Field
    target: Field
    source_count: Field
    target_count: Field
    pattern: Field  # for each vector of outputs: its divisors, then a permutation for each tap
    taps: Field
    # Where the plan calls a whole plane or volume one row, what sets the true rows apart.
    layers: Field = 2**62
    rows: Field = 2**62
    divisor: Field = 1
    repeats: Field = 1  # along the row
    source_step: Field = 0  # to the next repeat, or to the next row
    position_step: Field = 0
    target_step: Field = 0
    room: Field = 2**62  # how far stores may scribble, if earlier segments wrote the rows below


SEGMENT_BYTES = 8 * len(Segment._fields)
Halves = tuple[State, State]


class Yield(NamedTuple):
    """The outputs that a segment has room for. Fewer than a vector leave lanes for more taps."""

    vectors: int
    packing: int = 1  # taps that one permutation picks, side by side
    upper: bool = False  # the second vector of outputs picks from the second of inputs alone


def build(parts: Parts, room: Yield) -> Callable[..., None]:
    vectors, packing, upper = room
    reducer, known_taps = parts.reducer, -(-parts.unrolled.taps // packing)
    lanes = simd.permute_lanes(reducer.accumulator)
    divisor_bytes = lanes * reducer.divisor.itemsize
    order_bytes = lanes * reducer.accumulator.itemsize

    @simd.step
    def read_segment(address: Vector) -> Segment:
        segment = read(Segment, address)
        for count in (segment.source_count, segment.target_count):
            simd.assume(count.view("u8") <= 2 * lanes)
        return segment._replace(taps=known_taps) if known_taps else segment

    @simd.step
    def start_of(row: Row, segment: Segment) -> Row:
        row = row._replace(
            layers=simd.minimum(row.layers, segment.layers),
            taps=simd.minimum(row.taps, segment.rows),
            divisor=row.divisor * segment.divisor,
        )
        return moved(row, segment.source, segment.position, segment.target)

    def pattern_of(segment: Segment, part: simd.Operand) -> Vector:
        return segment.pattern + (segment.taps * order_bytes + divisor_bytes) * part

    @simd.step
    def read_orders(segment: Segment) -> Any:
        """Fetch the permutations that are known to exist, for each vector of outputs."""
        return [
            [order_of(segment, part, tap) for tap in range(known_taps or 1)]
            for part in (0, vectors - 1)
        ]

    def order_of(segment: Segment, part: simd.Operand, tap: simd.Operand) -> Vector:
        return simd.load(
            pattern_of(segment, part) + divisor_bytes + tap * order_bytes, "u1", order_bytes
        )

    @simd.step
    def split(state: State, segment: Segment) -> Halves:
        low, high = zip(*(simd.split(part, 2) for part in state), strict=True)
        real = simd.first_lanes(segment.source_count - lanes, lanes)
        return low, choose(real, high, reducer.identity(lanes))

    @simd.step
    def second_sources(halves: Halves) -> Any:
        return halves[1:] if upper else halves

    def pick(halves: Halves, order: Vector) -> State:
        return tuple(simd.permute(sources, order) for sources in zip(*halves, strict=True))

    @simd.step
    def fold_known_taps(halves: Halves, orders: Any) -> State:
        return reducer.fold([pick(halves, order) for order in orders])

    @simd.step
    def add_tap(halves: Halves, segment: Segment, part: Vector, tap: Vector, state: State) -> State:
        return reducer.combine(pick(halves, order_of(segment, part, tap)), state)

    @simd.step
    def write(job: Job, row: Row, segment: Segment, part: Vector, state: State) -> None:
        state = reducer.fold(list(zip(*(simd.split(each, packing) for each in state), strict=True)))
        divisor = simd.load(pattern_of(segment, part), reducer.divisor, state[0].lanes, True)
        scribble = simd.minimum(row.target + segment.room, row.limit)
        parts.write(
            job, row, part * lanes, segment.target_count - part * lanes, state, divisor, scribble
        )

    @simd.step
    def emit_known(
        job: Job, row: Row, segment: Segment, halves: Halves, part: Vector, orders: Any
    ) -> None:
        write(job, row, segment, part, fold_known_taps(halves, orders))

    @inline
    def emit_any(
        job: Job, row: Row, segment: Segment, halves: Halves, part: int, orders: Any
    ) -> None:
        state = fold_known_taps(halves, orders)
        for tap in range(1, segment.taps):
            state = add_tap(halves, segment, part, tap, state)
        write(job, row, segment, part, state)

    emit = emit_known if known_taps else emit_any

    def repeater(fold_rows: Any) -> Any:
        @inline
        def repeat(job: Job, row: Row, segment: Segment, times: int) -> None:
            first_orders, second_orders = read_orders(segment)
            for _ in range(times):
                halves = split(fold_rows(job, row, 1, segment.source_count), segment)
                emit(job, row, segment, halves, 0, first_orders)
                if vectors > 1 and segment.target_count > lanes:
                    emit(job, row, segment, second_sources(halves), 1, second_orders)
                row = moved(row, segment.source_step, segment.position_step, segment.target_step)

        return repeat

    repeat = parts.dispatcher(2 * lanes, False, repeater, repeater(parts.folder(2 * lanes)))

    @inline
    def pool_band(job: Job, tile: Tile, row: Row, rows: int) -> None:
        address = tile.begin
        while address < tile.end:
            segment = read_segment(address)
            steps = segment.source_step, segment.position_step, segment.target_step
            repeat(job, start_of(row, segment), 1, segment, rows * segment.repeats, steps, 0)
            address += SEGMENT_BYTES

    return walk(pool_band)
