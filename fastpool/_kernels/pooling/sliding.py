"""Windows that overlap heavily: fold the rows into a padded line, then fold along the line.

Tall windows are cut at a pivot, a multiple of their height. The folds from each row up to the
pivot are kept, and the fold from the pivot on grows by a row at a time, so an output row costs
three combinations whatever the height (van Herk, Gil and Werman). Along the line, each pass
widens the windows several times over. Nothing is subtracted, so nothing leaves a residue.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import simd
from ..compiler import inline
from ..records import Field, read
from ..simd import Vector
from .parts import Parts, Stretch, restore, save
from .reducers import State, choose
from .walk import Buffers, Job, Row, Tile, load, smaller, store, walk

HEADER = 128  # scratch bytes for the pivot, and for the end of the fold that starts there


class Layout(NamedTuple):
    """One tile's geometry. Places in scratch are bytes from the first line."""

    before: Field  # padded elements at the start of the line
    real: Field  # input elements after those
    width: Field  # all the elements of the line
    pitch: Field  # between the parts of a state
    line: Field  # between lines
    passes: Field  # table of Pass
    pass_count: Field
    height: Field  # of the windows, or 0 to fold each from scratch
    divisors: Field
    picks: Field  # the offset of each output in the last pass's line, if there is a stride


class Pass(NamedTuple):
    target: Field
    length: Field
    taps: Field  # table of places in scratch
    tap_count: Field


# Scratch lines: the padded row, two for the passes, the fold from the pivot, then those up to it.
PREFIX, SUFFIXES = 3, 4


def width_of(parts: Parts) -> int:
    """Count the elements handled at once: several registers, to hide latency."""
    return (
        simd.lanes_of(parts.reducer.accumulator)
        * (1 if parts.reducer.accumulator.itemsize == 1 else 2)
        * 2
    )


def build(parts: Parts, strided: bool) -> Callable[..., None]:
    reducer, lanes = parts.reducer, width_of(parts)
    itemsize = reducer.accumulator.itemsize

    def stretch_of(job: Job, place: tuple[Vector, Vector]) -> Stretch:
        at, count = place
        return Stretch(at, 0, lanes, count, parts.lane_indices(job, lanes, at))

    fold_rows = parts.extender(stretch_of)

    def address(job: Job, buffers: Buffers, place: simd.Operand, at: simd.Operand) -> Vector:
        return buffers.layers + job.workspace + HEADER + place + at * itemsize

    @simd.step
    def get(job: Job, buffers: Buffers, layout: Layout, place: Vector, at: Vector) -> State:
        return restore(address(job, buffers, place, at), reducer.identity(lanes), layout.pitch)

    @simd.step
    def put(
        job: Job, buffers: Buffers, layout: Layout, place: Vector, at: Vector, state: State
    ) -> None:
        save(address(job, buffers, place, at), state, layout.pitch)

    @simd.step
    def identity() -> State:
        return reducer.identity(lanes)

    combine = simd.step(reducer.combine)

    @simd.step
    def pad_after(state: State, count: Vector) -> State:
        whole = count >= lanes
        padded = lambda: choose(simd.first_lanes(count, lanes), state, reducer.identity(lanes))  # noqa: E731
        return tuple(simd.branch(whole, lambda: state, padded))

    @simd.step
    def read_layout(tile: Tile) -> Layout:
        return read(Layout, tile.begin)

    @simd.step
    def read_pass(layout: Layout, number: Vector) -> Pass:
        return read(Pass, layout.passes, number)

    @simd.step
    def only(job: Job, row: Row, first: Vector, taps: Vector) -> Row:
        """Narrow a row's window to `taps` rows from the one at position `first`."""
        shift = first - row.first
        offset = row.offset + shift * job.rows.step
        return row._replace(
            offset=offset, position=row.position + shift * job.rows.index_step, taps=taps
        )

    @simd.step
    def write(
        job: Job,
        buffers: Buffers,
        row: Row,
        layout: Layout,
        at: Vector,
        count: Vector,
        state: State,
    ) -> None:
        divisor = simd.Array(layout.divisors, reducer.divisor).load(at, state[0].lanes)
        parts.write(job, buffers, row, at, count, state, divisor)

    few = simd.lanes_of("i4")

    @simd.step
    def pick(job: Job, buffers: Buffers, layout: Layout, place: Vector, at: Vector) -> State:
        offsets = [simd.load(layout.picks + 8 * (at + lane)) for lane in range(few)]
        start = address(job, buffers, place, 0)
        return tuple(
            simd.Array(start + number * layout.pitch, part.dtype).gather(offsets)[0]
            for number, part in enumerate(reducer.identity(few))
        )

    @inline
    def fill_line(job: Job, buffers: Buffers, layout: Layout, row: Row) -> None:
        header = buffers.layers + job.workspace
        end = row.first + row.taps
        pivot, prefix_end = row.first, row.first
        tall = (layout.height > 0) & (row.taps > 0)
        if tall:
            pivot = smaller((row.first + layout.height - 1) // layout.height * layout.height, end)
            prefix_end = load(header + 8)
            if row.fresh | (pivot != load(header)) | (prefix_end > end):
                prefix_end = pivot
                for first in range(pivot - 1, row.first - 1, -1):
                    place = (SUFFIXES + pivot - 1 - first) * layout.line
                    for at in range(0, layout.real, lanes):
                        if first < pivot - 1:
                            state = get(job, buffers, layout, place - layout.line, at)
                        else:
                            state = identity()
                        state = fold_rows(
                            job, buffers, only(job, row, first, 1), 1, (at, layout.real - at), state
                        )
                        put(job, buffers, layout, place, at, state)
        store(header, pivot if tall else -1)
        store(header + 8, end)
        rest = only(job, row, prefix_end, end - prefix_end)
        suffix = (SUFFIXES + pivot - 1 - row.first) * layout.line
        for at in range(0, layout.real, lanes):
            count = layout.real - at
            if prefix_end > pivot:
                state = get(job, buffers, layout, PREFIX * layout.line, at)
            else:
                state = identity()
            state = fold_rows(job, buffers, rest, 1, (at, count), state)
            if tall:
                put(job, buffers, layout, PREFIX * layout.line, at, state)
            if pivot > row.first:
                state = combine(get(job, buffers, layout, suffix, at), state)
            put(job, buffers, layout, 0, layout.before + at, pad_after(state, count))

    @inline
    def pool_row(job: Job, buffers: Buffers, tile: Tile, row: Any) -> None:
        layout = read_layout(tile)
        if row.fresh:
            for at in range(0, layout.width, lanes):
                put(job, buffers, layout, 0, at, identity())
        fill_line(job, buffers, layout, row)
        for number in range(layout.pass_count):
            this = read_pass(layout, number)
            for at in range(0, this.length, lanes):
                state = get(job, buffers, layout, load(this.taps), at)
                for tap in range(1, this.tap_count):
                    state = combine(get(job, buffers, layout, load(this.taps + 8 * tap), at), state)
                if strided or number < layout.pass_count - 1:
                    put(job, buffers, layout, this.target, at, state)
                else:
                    write(job, buffers, row, layout, at, this.length - at, state)
        if strided:
            place = read_pass(layout, layout.pass_count - 1).target
            for at in range(0, tile.length, few):
                write(
                    job,
                    buffers,
                    row,
                    layout,
                    at,
                    tile.length - at,
                    pick(job, buffers, layout, place, at),
                )

    return walk(pool_row)
