"""Windows that overlap heavily: fold the rows into a padded line, then fold along the line.

Tall windows are cut at a pivot, a multiple of their height. The folds from each row up to the
pivot are kept, and the fold from the pivot on grows by a row at a time, so an output row costs
three combinations whatever the height (van Herk, Gil and Werman). Along the line, each pass
widens the windows several times over, for a batch of short rows at once. Nothing is subtracted, so
nothing leaves a residue.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from .. import simd
from ..inlining import inline
from ..records import Field, read
from ..simd import Vector
from .parts import Parts, restore, save
from .reducers import State, choose
from .walk import Job, Row, Tile, load, moved, smaller, store, walk_rows

BATCH = 32  # the most rows whose lines are widened together
HEADER = 64 + 8 * BATCH  # scratch bytes for the pivot, the end of its fold, and the rows' divisors
# The lines of the folds down the rows: that from the pivot on, the identity, and those up to it.
PREFIX, IDENTITY = 0, 1


# How outputs come of the last pass: all of it, by gathering from all of it, or a pixel at a time.
Picking = Literal["all", "gather", "pixels"]


class Layout(NamedTuple):
    """One tile's geometry. Places in scratch are bytes past the header."""

    before: Field  # padded elements at the start of a row
    real: Field  # input elements after those
    slot: Field  # elements from one row of a batch to the next
    batch: Field  # a power of two
    width: Field  # all the elements of a batch, which is at place 0
    pitch: Field  # between the parts of a state
    lines: Field  # the place of the first
    line: Field  # between lines
    passes: Field  # table of Pass
    pass_count: Field
    height: Field  # of the windows, or 0 to fold each from scratch
    divisors: Field
    picks: Field  # the offset of each output in its row of the last pass, for gathering


class Pass(NamedTuple):
    target: Field
    length: Field
    taps: Field  # table of places in scratch
    tap_count: Field


def width_of(parts: Parts) -> int:
    """Count the elements handled at once: several registers, to hide latency."""
    return simd.lanes_of(parts.reducer.accumulator) * (4 if parts.reducer.parts == 1 else 2)


def build(parts: Parts, picking: Picking) -> Callable[..., None]:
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
    def fill_line(job: Job, layout: Layout, row: Row, start: int) -> None:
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
                    place = layout.lines + (IDENTITY + rows) * layout.line
                    for at in range(0, layout.real, lanes):
                        state = add_rows(job, layout, one, at, get(job, layout, place, at))
                        put(job, layout, place + layout.line, at, state)
        store(header, pivot if tall else -1)
        store(header + 8, end)
        rest = only(job, row, prefix_end, end - prefix_end)
        prefix = layout.lines + (PREFIX if prefix_end > pivot else IDENTITY) * layout.line
        suffix = layout.lines + (IDENTITY + pivot - row.first) * layout.line
        for at in range(0, layout.real, lanes):
            state = add_rows(
                job, layout, rest, at, get(job, layout, prefix, at) if tall else identity()
            )
            if tall:
                put(job, layout, layout.lines + PREFIX * layout.line, at, state)
                state = combine(get(job, layout, suffix, at), state)
            put(job, layout, 0, start + at, pad_after(state, layout.real - at))

    def pass_folder(width: int) -> Any:
        """Make ``fold(job, layout, this, at)``, which folds a pass's taps two at a time."""

        def tap_of(job: Job, layout: Layout, this: Pass, tap: Vector, at: Vector) -> State:
            place = simd.load(this.taps + 8 * tap)
            return restore(address(job, place, at), reducer.identity(width), layout.pitch)

        @simd.step
        def add_pair(
            job: Job, layout: Layout, this: Pass, tap: Vector, at: Vector, *state: State
        ) -> State:
            return reducer.fold([*(tap_of(job, layout, this, tap + n, at) for n in (0, 1)), *state])

        first_tap = simd.step(tap_of)

        @inline
        def fold(job: Job, layout: Layout, this: Pass, at: int) -> State:
            odd = this.tap_count & 1
            state = (
                first_tap(job, layout, this, 0, at) if odd else add_pair(job, layout, this, 0, at)
            )
            tap = 2 - odd
            while tap < this.tap_count:
                state = add_pair(job, layout, this, tap, at, state)
                tap += 2
            return state

        return fold

    pixel_width = lanes // 2
    fold_pass, fold_pixel = pass_folder(lanes), pass_folder(pixel_width)

    @inline
    def write_all(job: Job, row: Row, layout: Layout, this: Pass, start: int, length: int) -> None:
        for at in range(0, length, lanes):
            write(job, row, layout, at, length - at, fold_pass(job, layout, this, start + at))

    @simd.step
    def gather(job: Job, layout: Layout, this: Pass, start: Vector, at: Vector) -> State:
        offsets = [simd.load(layout.picks + 8 * (at + lane)) for lane in range(few)]
        lines = (
            simd.Array(address(job, this.target + number * layout.pitch, start), part.dtype)
            for number, part in enumerate(reducer.identity(few))
        )
        return tuple(line.gather(offsets)[0] for line in lines)

    @inline
    def write_gathered(
        job: Job, row: Row, layout: Layout, this: Pass, start: int, length: int
    ) -> None:
        for at in range(0, length, few):
            write(job, row, layout, at, length - at, gather(job, layout, this, start, at))

    @inline
    def write_pixels(
        job: Job, row: Row, layout: Layout, this: Pass, start: int, length: int
    ) -> None:
        at = 0
        while at < length:
            for channel in range(0, job.inner, pixel_width):
                state = fold_pixel(job, layout, this, start + channel)
                write(job, row, layout, at + channel, job.inner - channel, state)
            at += job.inner
            start += job.inner * job.columns.stride

    write_row = {"all": write_all, "gather": write_gathered, "pixels": write_pixels}[picking]
    fused = int(picking != "gather")  # passes that `write_row` does

    @simd.step
    def keep_divisor(job: Job, number: Vector, row: Row) -> None:
        simd.store(job.buffers.scratch + 64 + 8 * number, row.divisor)

    @simd.step
    def earlier_row(job: Job, row: Row, number: Vector, last: Vector) -> Row:
        divisor = simd.load(job.buffers.scratch + 64 + 8 * number, row.divisor.dtype)
        return moved(row, 0, 0, (number - last) * job.row_length)._replace(divisor=divisor)

    @inline
    def finish_batch(job: Job, tile: Tile, layout: Layout, last_row: Row, last: int) -> None:
        for number in range(layout.pass_count - fused):
            this = read_pass(layout, number)
            for at in range(0, last * layout.slot + this.length, lanes):
                put(job, layout, this.target, at, fold_pass(job, layout, this, at))
        this = read_pass(layout, layout.pass_count - 1)
        for number in range(last + 1):
            row = earlier_row(job, last_row, number, last)
            write_row(job, row, layout, this, number * layout.slot, tile.length)

    @inline
    def pool_row(job: Job, tile: Tile, row: Row) -> None:
        layout = read_layout(tile)
        if row.done == 0:
            for at in range(0, layout.width, lanes):
                put(job, layout, 0, at, identity())
            for at in range(0, layout.real, lanes):
                put(job, layout, layout.lines + IDENTITY * layout.line, at, identity())
        number = row.done & (layout.batch - 1)
        fill_line(job, layout, row, number * layout.slot + layout.before)
        keep_divisor(job, number, row)
        if (number == layout.batch - 1) | (row.left == 1):
            finish_batch(job, tile, layout, row, number)

    return walk_rows(pool_row)
