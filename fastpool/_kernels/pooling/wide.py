"""Wide, undilated windows over few channels, global ones above all.

A window's row is one contiguous run, folded a vector at a time. What remains is to fold the
pixels within each vector. A tree does that for a group of windows at once, each merge halving
the pixels of two vectors into one, and ends with a vector of outputs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import simd
from ..compiler import inline
from ..records import Field, read
from ..simd import Vector
from .parts import Parts, Stretch, restore, save
from .reducers import State, choose
from .walk import Buffers, Job, Row, Tile, Window, locate, smaller, walk

BLOCK = 4  # vectors folded among themselves before they join the total


class Layout(NamedTuple):
    group: Field  # pixels in a vector, a power of two
    orders: Field  # the permutations that pick even pixels, then odd pixels


def scratch_bytes(parts: Parts) -> int:
    lanes = simd.permute_lanes(parts.reducer.accumulator)
    return 2 * lanes * 3 * simd.VECTOR_BYTES + 16 * lanes


def build(parts: Parts) -> Callable[..., None]:
    reducer = parts.reducer
    lanes = simd.permute_lanes(reducer.accumulator)
    size = lanes * reducer.accumulator.itemsize

    def slot(job: Job, buffers: Buffers, number: simd.Operand) -> Vector:
        return buffers.layers + job.workspace + number * (size * len(reducer.identity(lanes)))

    def divisors(job: Job, buffers: Buffers) -> simd.Array:
        return simd.Array(slot(job, buffers, 2 * lanes), reducer.divisor)

    def fold_block(
        job: Job, buffers: Buffers, row: Row, layout: Layout, window: Window, tap: Any, whole: bool
    ) -> State:
        layer, line, column = tap
        indices, states = parts.lane_indices(job, lanes), []
        for number in range(BLOCK):
            first = column + number * layout.group
            count = (layout.group if whole else window.taps - first) * job.inner
            stretch = Stretch(window.offset, window.position, lanes, count, indices)
            state = parts.lift_tap(job, buffers, row, (layer, line, first), stretch)
            real = simd.first_lanes(count, lanes)
            states.append(state if whole else choose(real, state, reducer.identity(lanes)))
        return reducer.fold(states)

    @simd.step
    def read_layout(job: Job) -> Layout:
        return read(Layout, job.layout)

    @simd.step
    def fold_short(job: Job, buffers: Buffers, row: Row, layout: Layout, window: Window) -> State:
        return fold_block(job, buffers, row, layout, window, (0, 0, 0), whole=False)

    @simd.step
    def start() -> State:
        return reducer.widen(reducer.identity(lanes))

    def adder(whole: bool) -> Any:
        @simd.step
        def add_block(total: State, *place: Any) -> State:
            return reducer.combine(reducer.widen(fold_block(*place, whole)), total)

        return add_block

    add_block, add_last_block = adder(whole=True), adder(whole=False)

    @simd.step
    def narrow(total: State) -> State:
        return tuple(a.astype(b.dtype) for a, b in zip(total, reducer.identity(lanes), strict=True))

    @simd.step
    def keep(job: Job, buffers: Buffers, number: Vector, window: Window, state: State) -> None:
        save(slot(job, buffers, number), state, size)
        divisors(job, buffers).store(
            number * job.inner, simd.full(window.divisor, reducer.divisor, lanes)
        )

    @simd.step
    def merge(job: Job, buffers: Buffers, layout: Layout, number: Vector) -> None:
        model = reducer.identity(lanes)
        low, high = (restore(slot(job, buffers, 2 * number + side), model, size) for side in (0, 1))
        orders = [simd.load(layout.orders + side * size, "u1", size) for side in (0, 1)]
        even, odd = (
            tuple(simd.permute(a, b, order) for a, b in zip(low, high, strict=True))
            for order in orders
        )
        save(slot(job, buffers, layout.group + number), reducer.combine(even, odd), size)

    @simd.step
    def write(
        job: Job, buffers: Buffers, row: Row, layout: Layout, at: Vector, count: Vector
    ) -> None:
        state = restore(slot(job, buffers, 2 * layout.group - 2), reducer.identity(lanes), size)
        parts.write(job, buffers, row, at, count, state, divisors(job, buffers).load(0, lanes))

    @inline
    def pool_row(job: Job, buffers: Buffers, tile: Tile, row: Any) -> None:
        layout = read_layout(job)
        block = BLOCK * layout.group
        column = tile.begin
        while column < tile.end:
            count = smaller(layout.group, tile.end - column)
            for number in range(count):
                window = locate(job.columns, column + number)
                if (row.layers * row.taps == 1) & (window.taps <= block):
                    state = fold_short(job, buffers, row, layout, window)
                else:
                    total = start()
                    for layer in range(row.layers):
                        for line in range(row.taps):
                            tap = 0
                            while tap + block < window.taps:
                                total = add_block(
                                    total, job, buffers, row, layout, window, (layer, line, tap)
                                )
                                tap += block
                            total = add_last_block(
                                total, job, buffers, row, layout, window, (layer, line, tap)
                            )
                    state = narrow(total)
                keep(job, buffers, number, window, state)
            for number in range(layout.group - 1):
                merge(job, buffers, layout, number)
            write(job, buffers, row, layout, (column - tile.begin) * job.inner, count * job.inner)
            column += count

    return walk(pool_row)
