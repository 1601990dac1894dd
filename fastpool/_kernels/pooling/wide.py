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
LEAVES = 64  # windows in a round: enough trees to overlap their merges


class Layout(NamedTuple):
    group: Field  # pixels in a vector, a power of two
    orders: Field  # the permutations that pick even pixels, then odd pixels


def scratch_bytes(parts: Parts) -> int:
    """Count the bytes of the trees' nodes, and of the divisors after them."""
    lanes = simd.permute_lanes(parts.reducer.accumulator)
    return 2 * LEAVES * (parts.reducer.parts * simd.VECTOR_BYTES) + (LEAVES // 2 + 1) * lanes * 8


def build(parts: Parts) -> Callable[..., None]:
    reducer = parts.reducer
    lanes = simd.permute_lanes(reducer.accumulator)
    size = lanes * reducer.accumulator.itemsize

    def node(job: Job, number: simd.Operand) -> Vector:
        return job.buffers.scratch + number * (size * reducer.parts)

    def divisors(job: Job) -> simd.Array:
        return simd.Array(node(job, 2 * LEAVES), reducer.divisor)

    def fold_block(
        job: Job, row: Row, layout: Layout, tap: Any, taps: Vector | None, vectors: int = BLOCK
    ) -> State:
        """Fold the vectors from one tap on: whole ones, or only so many `taps`."""
        (layer, line, column), states = tap, []
        for number in range(vectors):
            first = column + number * layout.group
            count = (layout.group if taps is None else taps - number * layout.group) * job.inner
            state = parts.lift(job, row, (layer, line, first), lanes, count)
            real = simd.first_lanes(count, lanes)
            states.append(state if taps is None else choose(real, state, reducer.identity(lanes)))
        return reducer.fold(states)

    @simd.step
    def read_layout(job: Job) -> Layout:
        return read(Layout, job.layout)

    @simd.step
    def fold_last(job: Job, row: Row, layout: Layout, whole: Vector, taps: Vector) -> State:
        return fold_block(job, row, layout, (0, 0, whole), taps - whole)

    @simd.step
    def add_narrow(state: State, job: Job, row: Row, layout: Layout, tap: Vector) -> State:
        return reducer.combine(fold_block(job, row, layout, (0, 0, tap), None), state)

    @inline
    def keep_short(job: Job, row: Row, layout: Layout, taps: int, number: int) -> None:
        """Fold a single run of few blocks, which needs no wider total."""
        tap, whole = 0, (taps - 1) & -(BLOCK * layout.group) if taps else 0
        state = fold_last(job, row, layout, whole, taps)
        while tap < whole:
            state = add_narrow(state, job, row, layout, tap)
            tap += BLOCK * layout.group
        keep_total(job, state, number)

    @simd.step
    def start() -> State:
        return reducer.widen(reducer.identity(lanes))

    @simd.step
    def add_block(
        total: State, job: Job, row: Row, layout: Layout, tap: Any, *rest: Vector
    ) -> State:
        block = fold_block(job, row, layout, tap, rest[0] if rest else None)
        return reducer.combine(reducer.widen(block), total)

    @simd.step
    def keep_total(job: Job, total: State, number: Vector) -> None:
        save(node(job, number), reducer.narrow(total), size)

    @inline
    def keep_long(job: Job, row: Row, layout: Layout, taps: int, number: int) -> None:
        total, block = start(), BLOCK * layout.group
        whole = (taps - 1) & -block if taps else 0
        for layer in range(row.layers):
            for line in range(row.taps):
                tap = 0
                while tap < whole:
                    total = add_block(total, job, row, layout, (layer, line, tap))
                    tap += block
                total = add_block(total, job, row, layout, (layer, line, whole), taps - whole)
        keep_total(job, total, number)

    @simd.step
    def set_divisors(job: Job, number: Vector, divisor: Vector) -> None:
        divisors(job).store(number * job.inner, simd.full(divisor, reducer.divisor, lanes))

    @simd.step
    def merge(job: Job, layout: Layout, leaves: Vector, number: Vector) -> None:
        low, high = (
            restore(node(job, 2 * number + side), reducer.identity(lanes), size) for side in (0, 1)
        )
        orders = [
            simd.load(layout.orders + side * size, "u1", size, constant=True) for side in (0, 1)
        ]
        even, odd = (
            tuple(simd.permute(pair, order) for pair in zip(low, high, strict=True))
            for order in orders
        )
        save(node(job, leaves + number), reducer.combine(even, odd), size)

    @simd.step
    def write(job: Job, row: Row, root: Vector, at: Vector, count: Vector) -> None:
        state = restore(node(job, root), reducer.identity(lanes), size)
        parts.write(job, row, at, count, state, divisors(job).load(at, lanes))

    def keeper(vectors: int) -> Any:
        @simd.step
        def keep_tiny(job: Job, row: Row, layout: Layout, taps: Vector, number: Vector) -> None:
            keep_total(job, fold_block(job, row, layout, (0, 0, 0), taps, vectors), number)

        return keep_tiny

    def repeater(keep: Any) -> Any:
        @inline
        def repeat(job: Job, row: Row, layout: Layout, taps: int, begin: int, end: int) -> None:
            for leaf in range(begin, end):
                keep(job, row, layout, taps, leaf)
                row = moved(row, job.columns.advance, job.columns.index_advance, 0)

        return repeat

    each_pair, each_block = repeater(keeper(2)), repeater(keeper(BLOCK))
    each_short, each_long = repeater(keep_short), repeater(keep_long)

    @inline
    def keep_leaves(job: Job, row: Row, layout: Layout, column: int, count: int) -> None:
        number = 0
        while number < count:
            window = locate(job.columns, column + number)
            here = moved(row, window.offset, window.position, 0)
            end = smaller(number + window.alike, count)
            one_run, block = row.layers * row.taps == 1, BLOCK * layout.group
            if one_run and window.taps <= 2 * layout.group:
                each_pair(job, here, layout, window.taps, number, end)
            elif one_run and window.taps <= block:
                each_block(job, here, layout, window.taps, number, end)
            elif one_run and window.taps <= 32 * block:
                each_short(job, here, layout, window.taps, number, end)
            else:
                each_long(job, here, layout, window.taps, number, end)
            while number < end:
                set_divisors(job, number, window.divisor)
                number += layout.group
            number = end

    @inline
    def pool_row(job: Job, tile: Tile, row: Row) -> None:
        layout = read_layout(job)
        for column in range(tile.begin, tile.end, LEAVES):
            count = smaller(tile.end - column, LEAVES)
            keep_leaves(job, row, layout, column, count)
            trees = (count + layout.group - 1) // layout.group
            leaves, full = trees * layout.group, layout.group * job.inner
            for pair in range(leaves - trees):
                merge(job, layout, leaves, pair)
            for tree in range(trees):
                rest = smaller(count * job.inner - tree * full, full)
                write(job, row, 2 * (leaves - trees) + tree, tree * full, rest)
            row = moved(row, 0, 0, count * job.inner)

    return walk_rows(pool_row)
