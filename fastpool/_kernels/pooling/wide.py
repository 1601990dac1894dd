"""Wide, undilated windows over few channels, global ones above all.

A window's row is one contiguous run, folded a vector at a time. What remains is to fold the
pixels within each vector. A tree does that for a group of windows at once, each merge halving
the pixels of two vectors into one, and ends with a vector of outputs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import simd
from ..inlining import inline
from ..records import Field, read
from ..simd import Vector
from .parts import Parts, restore, save
from .reducers import State, choose
from .walk import Job, Row, Tile, locate, moved, smaller, walk_rows

BLOCK = 4  # vectors folded among themselves before they join the total


class Layout(NamedTuple):
    group: Field  # pixels in a vector, a power of two
    orders: Field  # the permutations that pick even pixels, then odd pixels


def scratch_bytes(parts: Parts) -> int:
    """Count the bytes of the tree's nodes, and of the divisors after them."""
    lanes = simd.permute_lanes(parts.reducer.accumulator)
    return 2 * lanes * (parts.reducer.parts * simd.VECTOR_BYTES + 8)


def build(parts: Parts) -> Callable[..., None]:
    reducer = parts.reducer
    lanes = simd.permute_lanes(reducer.accumulator)
    size = lanes * reducer.accumulator.itemsize

    def node(job: Job, number: simd.Operand) -> Vector:
        return job.buffers.scratch + number * (size * reducer.parts)

    def divisors(job: Job) -> simd.Array:
        return simd.Array(node(job, 2 * lanes), reducer.divisor)

    def fold_block(job: Job, row: Row, layout: Layout, tap: Any, taps: Vector | None) -> State:
        """Fold the vectors from one tap on: whole ones, or as far as the row's `taps` go."""
        (layer, line, column), states = tap, []
        for number in range(BLOCK):
            first = column + number * layout.group
            count = (layout.group if taps is None else taps - first) * job.inner
            state = parts.lift(job, row, (layer, line, first), lanes, count)
            real = simd.first_lanes(count, lanes)
            states.append(state if taps is None else choose(real, state, reducer.identity(lanes)))
        return reducer.fold(states)

    @simd.step
    def read_layout(job: Job) -> Layout:
        return read(Layout, job.layout)

    @simd.step
    def keep_short(job: Job, row: Row, layout: Layout, taps: Vector, number: Vector) -> None:
        save(node(job, number), fold_block(job, row, layout, (0, 0, 0), taps), size)

    @simd.step
    def start() -> State:
        return reducer.widen(reducer.identity(lanes))

    @simd.step
    def add_block(
        total: State, job: Job, row: Row, layout: Layout, tap: Any, *taps: Vector
    ) -> State:
        block = fold_block(job, row, layout, tap, taps[0] if taps else None)
        return reducer.combine(reducer.widen(block), total)

    @simd.step
    def keep_total(job: Job, total: State, number: Vector) -> None:
        narrow = [a.astype(b.dtype) for a, b in zip(total, reducer.identity(lanes), strict=True)]
        save(node(job, number), tuple(narrow), size)

    @inline
    def keep_long(job: Job, row: Row, layout: Layout, taps: int, number: int) -> None:
        total, block = start(), BLOCK * layout.group
        for layer in range(row.layers):
            for line in range(row.taps):
                tap = 0
                while tap + block < taps:
                    total = add_block(total, job, row, layout, (layer, line, tap))
                    tap += block
                total = add_block(total, job, row, layout, (layer, line, tap), taps)
        keep_total(job, total, number)

    @simd.step
    def set_divisors(job: Job, number: Vector, divisor: Vector) -> None:
        divisors(job).store(number * job.inner, simd.full(divisor, reducer.divisor, lanes))

    @simd.step
    def merge(job: Job, layout: Layout, number: Vector) -> None:
        low, high = (
            restore(node(job, 2 * number + side), reducer.identity(lanes), size) for side in (0, 1)
        )
        orders = [
            simd.load(layout.orders + side * size, "u1", size, constant=True) for side in (0, 1)
        ]
        even, odd = (
            tuple(simd.permute(a, b, order) for a, b in zip(low, high, strict=True))
            for order in orders
        )
        save(node(job, layout.group + number), reducer.combine(even, odd), size)

    @simd.step
    def write(job: Job, row: Row, layout: Layout, at: Vector, count: Vector) -> None:
        state = restore(node(job, 2 * layout.group - 2), reducer.identity(lanes), size)
        parts.write(job, row, at, count, state, divisors(job).load(0, lanes))

    @inline
    def pool_row(job: Job, tile: Tile, row: Row) -> None:
        layout, column = read_layout(job), tile.begin
        while column < tile.end:
            count, number = smaller(layout.group, tile.end - column), 0
            while number < count:
                window = locate(job.columns, column + number)
                here, end = (
                    moved(row, window.offset, window.position, 0),
                    smaller(number + window.alike, count),
                )
                set_divisors(job, number, window.divisor)
                if (row.layers * row.taps == 1) & (window.taps <= BLOCK * layout.group):
                    for leaf in range(number, end):
                        keep_short(job, here, layout, window.taps, leaf)
                        here = moved(here, job.columns.advance, job.columns.index_advance, 0)
                else:
                    for leaf in range(number, end):
                        keep_long(job, here, layout, window.taps, leaf)
                        here = moved(here, job.columns.advance, job.columns.index_advance, 0)
                number = end
            for pair in range(layout.group - 1):
                merge(job, layout, pair)
            write(job, row, layout, (column - tile.begin) * job.inner, count * job.inner)
            column += count

    return walk_rows(pool_row)
