"""Many channels: a vector holds neighbouring channels, and every tap is a plain load.

It also takes the windows that no other loop does, with as many lanes as there are channels.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Operand, Variable, Vector
from ..._spec.windows import Taps
from ..job import Traits
from ..reducers.base import Divisor, Reducer, State
from ..states import Reduction
from ..walk import Block, Place, divide_round_up
from .base import PREFETCH_BYTES, Loop

_UNROLLED_CELLS = 16  # the most in one layer of a window that gets straight-line code
_ABREAST = 4
_STRETCH = 32  # columns that are added up apart, before they join the window's total
_ENOUGH_TILES = 64  # over all rows, to balance any usual number of threads


@dataclass(frozen=True)
class Form:
    lanes: int
    partial: bool  # there are fewer channels than lanes
    rows: int  # of a whole window, if it is unrolled, or else 0
    taps: int
    stride: int  # of the columns, if neighbouring windows share some, or else 0
    divisor: int  # of every window, or 0

    @property
    def abreast(self) -> int:
        """The whole windows that are folded at once, so as to read shared columns once."""
        return _ABREAST if self.stride else 1


class _Kernel:
    def __init__(self, reduction: Reduction, form: Form) -> None:
        self.reduction, self.form, self.reducer = reduction, form, reduction.reducer
        self.job = job = reduction.job
        self.count = job.channels.length if form.partial else None
        self.lane_indices = reduction.lane_indices(form.lanes, form.lanes)
        near = PREFETCH_BYTES // job.traits.source.itemsize
        pixels = divide_round_up(simd.integer(near), job.channels.length)
        self.ahead = pixels * job.columns.step

    def run(self) -> None:
        job, lanes = self.job, self.form.lanes
        # Few rows are cut into tiles of columns, and if need be of channels.
        all_rows = job.places * job.planes.length * job.rows.outputs
        wanted = divide_round_up(simd.integer(_ENOUGH_TILES), all_rows)
        width = divide_round_up(job.columns.outputs, wanted)
        across = divide_round_up(job.columns.outputs, width)
        vectors = simd.maximum(job.channels.length / lanes, 1)
        depth = divide_round_up(vectors, divide_round_up(wanted, across))
        deep = vectors / depth  # the last tile takes what is left over
        for block in self.reduction.blocks(across * deep, 2**20):
            first, slab = block.tile / deep * width, block.tile % deep
            columns = first, simd.minimum(first + width, job.columns.outputs)
            end = simd.where(slab + 1 < deep, (slab + 1) * depth * lanes, job.channels.length)
            for plane in simd.loop(0, block.planes):
                origin, target = block.plane(plane)
                for row in simd.loop(0, block.rows):
                    rows = job.rows.taps(block.first_row + row)
                    top = origin.moved(rows.first * job.rows.step, rows.first * job.rows.index_step)
                    row_target = target + row * job.row_length
                    self._row(block, top, rows, row_target, columns, (slab * depth * lanes, end))

    def _row(
        self,
        block: Block,
        top: Place,
        rows: Taps,
        target: Vector,
        columns: tuple[Vector, Vector],
        channels: tuple[Vector, Vector],
    ) -> None:
        job, form, extent = self.job, self.form, self.job.columns
        limit = target + columns[1] * job.channels.length

        def pool(
            column: Vector, first: Vector, fold: Callable[[Place], list[State]], by: Divisor
        ) -> None:
            corner = top.moved(first * extent.step, first * extent.index_step)
            for at in simd.loop(*channels, form.lanes) if not form.partial else [simd.integer(0)]:
                # The last vector overlaps the one before, and so is whole.
                channel = at if form.partial else simd.minimum(at, channels[1] - form.lanes)
                states = fold(corner.moved(channel, channel * job.channels.index_step))
                for number, state in enumerate(states):
                    pixel = target + (column + number) * job.channels.length
                    self.reduction.write(pixel + channel, state, by, self.count, limit)

        def divisor(share: Operand) -> Divisor:
            return form.divisor or self.reduction.divisor(block, rows.divisor, share, form.lanes)

        column = Variable(columns[0])
        for _ in simd.loop_while(lambda: column.get() < columns[1]):
            if form.rows:
                windows = extent.sliding(form.taps, form.stride)
                low, high = windows.whole()
                last = simd.minimum(high, columns[1]) - form.abreast
                is_whole = (
                    rows.taps.equals(form.rows) & (column.get() >= low) & (column.get() <= last)
                )
                with simd.when(is_whole):
                    whole = divisor(form.taps if job.traits.counts else 1)
                    for wanted in simd.loop(column.get(), last + form.abreast, form.abreast):
                        each = simd.minimum(wanted, last)  # the last few overlap those before
                        first = each * windows.stride - windows.before
                        pool(each, first, lambda place: self._fold_whole(block, place), whole)
                    column.set(last + form.abreast)
            with simd.when(column.get() < columns[1]):
                first, taps, share = extent.taps(column.get())

                def fold(place: Place, taps: Vector = taps) -> list[State]:
                    return [self._fold_any(block, place, rows.taps, taps)]

                pool(column.get(), first, fold, divisor(share))
                column.set(column.get() + 1)

    def _read(self, corner: Place, row: Operand, tap: Operand, prefetch: bool = True) -> State:
        rows, columns = self.job.rows, self.job.columns
        down, along = row * rows.dilation, tap * columns.dilation
        source = self.reduction.source.moved(down * rows.step + along * columns.step)
        if prefetch:
            source.moved(self.ahead).prefetch(corner.offset, self.form.lanes)
        # The corner's index is spread over the lanes once for all the taps.
        indices = None if self.lane_indices is None else self.lane_indices + corner.position
        place = Place(corner.offset, down * rows.index_step + along * columns.index_step)
        return self.reduction.read(place, self.form.lanes, indices, self.count, source)

    def _fold_whole(self, block: Block, corner: Place) -> list[State]:
        """Fold some neighbouring windows: each of their columns downward, and then those."""
        form, reducer = self.form, self.reducer
        firsts = [number * form.stride for number in range(form.abreast)]
        totals = Variable([reducer.identity(form.lanes)] * form.abreast)
        for place in block.layers.each(corner):
            folded: list[State] = []
            states = []
            for first in firsts:
                # A window's first row and column have mostly been read for its neighbours.
                cells = [
                    [
                        self._read(place, row, tap, row >= form.rows - 2 and tap >= form.taps - 2)
                        for row in range(form.rows)
                    ]
                    for tap in range(len(folded), first + form.taps)
                ]
                self.reduction.inspect([cell for column in cells for cell in column])
                folded += map(reducer.fold, cells)
                states.append(reducer.fold(folded[first:]))
            if block.layers.count is None:
                return states
            totals.set([reducer.combine(*pair) for pair in zip(totals.get(), states, strict=True)])
        return totals.get()

    def _fold_any(self, block: Block, corner: Place, rows: Vector, taps: Vector) -> State:
        reduction, identity = self.reduction, self.reducer.identity(self.form.lanes)
        total = Variable(identity)
        for place in block.layers.each(corner):
            for row in simd.loop(0, rows):
                for first in simd.loop(0, taps, _STRETCH):
                    stretch = Variable(identity)
                    for tap in simd.loop(first, simd.minimum(first + _STRETCH, taps)):
                        reduction.add(stretch, reduction.fold_cells([self._read(place, row, tap)]))
                    reduction.add(total, stretch.get())
        return total.get()


def emit(arguments: Arguments, traits: Traits, reducer: Reducer, form: Form) -> Vector:
    reduction = Reduction(arguments, traits, reducer)
    _Kernel(reduction, form).run()
    return reduction.gave_up()


class Channels(Loop):
    emit = emit

    def applies(self) -> bool:
        return True

    def longest_chain(self, rows: int, columns: int) -> int:
        return rows * -(-columns // _STRETCH)

    def choices(self, reducer: Reducer) -> tuple[Form]:
        view, register = self.view, simd.lanes_of(reducer.accumulator)
        rows, columns, least = view.rows.sliding, view.columns.sliding, view.least_channels
        unrolled = rows and columns and rows.size * columns.size <= _UNROLLED_CELLS
        sizes = (rows.size, columns.size) if rows and columns and unrolled else (0, 0)
        # Several registers hide the latency of a run-time loop, and its overhead.
        most = 1 if len(reducer.parts) > 1 else 2 if unrolled and simd.vector_bytes() > 16 else 4
        lanes = register * min(max(least // register // 2, 1), most)
        if least < register:
            lanes = min(max(1 << least.bit_length(), 16 // reducer.accumulator.itemsize), register)
        divisor = self.pooling.common_divisor if reducer.divides and unrolled else 0
        shares = columns and unrolled and columns.dilation == 1 and columns.size > columns.stride
        stride = columns.stride if columns and shares and len(reducer.parts) == 1 else 0
        return (Form(lanes, least < lanes, *sizes, stride, divisor),)
