"""Windows that overlap heavily: fold the rows into a padded line, then fold along the line.

Tall windows are cut at a pivot, a multiple of their height. The folds from each row up to the
pivot are kept, and the fold from the pivot on grows by a row at a time, so an output row costs
three combinations whatever the height (van Herk, Gil and Werman). Along the line, each pass
widens the windows several times over. Nothing is subtracted, so nothing leaves a residue.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import simd
from ..inlining import inline
from ..records import Field, read
from ..simd import Vector
from .parts import Parts, restore, save
from .reducers import State, choose
from .walk import Job, Row, Tile, load, moved, smaller, store, walk_rows

HEADER = 128  # scratch bytes for the pivot, and for the end of the fold that starts there
# The lines of scratch: the padded row, two for the passes, the fold from the pivot on, the
# identity, and then the folds up to the pivot.
PREFIX, IDENTITY = 3, 4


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


def width_of(parts: Parts) -> int:
    """Count the elements handled at once: several registers, to hide latency."""
    return simd.lanes_of(parts.reducer.accumulator) * (4 if parts.reducer.parts == 1 else 2)


def build(parts: Parts, strided: bool) -> Callable[..., None]:
    reducer, lanes, few = parts.reducer, width_of(parts), simd.lanes_of("i4")
    identity, combine = parts.starter(lanes), simd.step(reducer.combine)

    def address(job: Job, place: simd.Operand, at: simd.Operand) -> Vector:
        return simd.Array(job.buffers.scratch + HEADER + place, reducer.accumulator).at(at)

    @simd.step
    def get(job: Job, layout: Layout, place: Vector, at: Vector) -> State:
        return restore(address(job, place, at), reducer.identity(lanes), layout.pitch)

    @simd.step
    def put(job: Job, layout: Layout, place: Vector, at: Vector, state: State) -> None:
        save(address(job, place, at), state, layout.pitch)

    @simd.step
    def pad_after(state: State, count: Vector) -> State:
        def padded() -> State:
            return choose(simd.first_lanes(count, lanes), state, reducer.identity(lanes))

        return tuple(simd.branch(count >= lanes, lambda: state, padded))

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
        return moved(row, shift * job.rows.step, shift * job.rows.index_step, 0)._replace(taps=taps)

    @simd.step
    def write(job: Job, row: Row, layout: Layout, at: Vector, count: Vector, state: State) -> None:
        width = state[0].lanes
        divisor = simd.Array(layout.divisors, reducer.divisor).load(at, width)
        simd.branch(
            count >= width,
            lambda: parts.write(job, row, at, None, state, divisor),
            lambda: parts.write(job, row, at, count, state, divisor),
        )

    @simd.step
    def pick(job: Job, layout: Layout, place: Vector, at: Vector) -> State:
        offsets = [simd.load(layout.picks + 8 * (at + lane)) for lane in range(few)]
        return tuple(
            simd.Array(address(job, place + number * layout.pitch, 0), part.dtype).gather(offsets)[
                0
            ]
            for number, part in enumerate(reducer.identity(few))
        )

    @simd.step
    def add_row(job: Job, row: Row, tap: Any, at: Vector, count: Vector, state: State) -> State:
        def lift(count: Vector | None) -> State:
            return parts.lift(job, moved(row, at, 0, 0), tap, lanes, count, first_index=at)

        return reducer.combine(
            tuple(simd.branch(count >= lanes, lambda: lift(None), lambda: lift(count))), state
        )

    @simd.step
    def add_first_row(job: Job, row: Row, *rest: Any) -> State:
        return add_row(job, row, (0, 0, 0), *rest)

    @inline
    def add_rows(job: Job, layout: Layout, row: Row, at: int, state: State) -> State:
        if row.layers * row.taps == 1:
            return add_first_row(job, row, at, layout.real - at, state)
        for line in range(row.taps):  # outermost, so that a fold can stop and resume at any row
            for layer in range(row.layers):
                state = add_row(job, row, (layer, line, 0), at, layout.real - at, state)
        return state

    @inline
    def fill_line(job: Job, layout: Layout, row: Row) -> None:
        header, end = job.buffers.scratch, row.first + row.taps
        pivot = prefix_end = row.first
        tall = (layout.height > 0) & (row.taps > 0)
        if tall:
            pivot = smaller((row.first + layout.height - 1) // layout.height * layout.height, end)
            prefix_end = load(header + 8)
            if row.fresh | (pivot != load(header)) | (prefix_end > end):
                prefix_end = pivot
                for rows in range(pivot - row.first):
                    one = only(job, row, pivot - 1 - rows, 1)
                    place = (IDENTITY + rows) * layout.line
                    for at in range(0, layout.real, lanes):
                        state = add_rows(job, layout, one, at, get(job, layout, place, at))
                        put(job, layout, place + layout.line, at, state)
        store(header, pivot if tall else -1)
        store(header + 8, end)
        rest = only(job, row, prefix_end, end - prefix_end)
        prefix = (PREFIX if prefix_end > pivot else IDENTITY) * layout.line
        suffix = (IDENTITY + pivot - row.first) * layout.line
        for at in range(0, layout.real, lanes):
            state = add_rows(
                job, layout, rest, at, get(job, layout, prefix, at) if tall else identity()
            )
            if tall:
                put(job, layout, PREFIX * layout.line, at, state)
                state = combine(get(job, layout, suffix, at), state)
            put(job, layout, 0, layout.before + at, pad_after(state, layout.real - at))

    @inline
    def pool_row(job: Job, tile: Tile, row: Row) -> None:
        layout = read_layout(tile)
        if row.fresh:
            for at in range(0, layout.width, lanes):
                put(job, layout, 0, at, identity())
                put(job, layout, IDENTITY * layout.line, at, identity())
        fill_line(job, layout, row)
        for number in range(layout.pass_count):
            this = read_pass(layout, number)
            for at in range(0, this.length, lanes):
                state = get(job, layout, load(this.taps), at)
                for tap in range(1, this.tap_count):
                    state = combine(get(job, layout, load(this.taps + 8 * tap), at), state)
                if strided or number < layout.pass_count - 1:
                    put(job, layout, this.target, at, state)
                else:
                    write(job, row, layout, at, this.length - at, state)
        if strided:
            place = read_pass(layout, layout.pass_count - 1).target
            for at in range(0, tile.length, few):
                write(job, row, layout, at, tile.length - at, pick(job, layout, place, at))

    return walk_rows(pool_row)
