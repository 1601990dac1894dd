"""Many channels: a vector holds neighbouring channels, and every tap is a plain load.

It also takes the windows that no other loop does, with as many lanes as there are channels.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Operand, Pointer, Variable, Vector
from ..._spec.dtypes import INT64
from ..._spec.pooling import Pooling
from ..._spec.windows import Taps
from ..job import Traits
from ..reducers.base import Divisor, Reducer, State
from ..states import Lines, Reduction, Source
from ..view import View
from ..walk import Block, Place, divide_round_up
from .base import PREFETCH_BYTES, Loop

_UNROLLED_CELLS = 16  # the most in one layer of a window that gets straight-line code
_ABREAST = 4
_ADDED_NARROW = 4  # taps
# The columns that are read side by side, and added up apart before they join the window's total.
# With many channels each is a stream of its own in memory, of which a CPU follows only a few.
_STRETCH, _SHORT_STRETCH, _MANY_CHANNELS = 32, 8, 256
_ENOUGH_TILES = 64  # over all rows, to balance any usual number of threads
_WIDEST_TILE = 256  # columns
# Of a tile's channels. Memory serves shorter runs slowly, and longer ones have too many totals.
_LEAST_SLAB_BYTES, _MOST_SLAB_BYTES = 1024, 8192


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


class _Piece(NamedTuple):
    """Some of a window's cells. The ranges count its taps."""

    rows: tuple[Vector, Vector]
    taps: tuple[Vector, Vector]
    is_first: Vector
    is_last: Vector
    ahead: Vector  # how far on the next piece is


class _Kernel:
    def __init__(self, reduction: Reduction, form: Form) -> None:
        self.reduction, self.form, self.reducer = reduction, form, reduction.reducer
        self.job = job = reduction.job
        self.count = job.channels.length if form.partial else None
        self.lane_indices = reduction.lane_indices(form.lanes, form.lanes)
        near = PREFETCH_BYTES // job.traits.source.itemsize
        pixels = divide_round_up(simd.integer(near), job.channels.length)
        self.ahead = pixels * job.columns.step

        self.deepest = max(_MOST_SLAB_BYTES // (self.reducer.state_bytes * form.lanes), 1)
        capacity = 2 * self.deepest * form.lanes
        totals = simd.stack(capacity * self.reducer.state_bytes)
        self.totals = Lines(self.reducer, totals, simd.integer(capacity))
        # The taps of a tile's windows, where those take divisions to find.
        self.table = Pointer(simd.stack(_WIDEST_TILE * len(Taps._fields) * 8), INT64)

    def run(self) -> None:
        job, lanes = self.job, self.form.lanes
        # Few rows are cut into tiles of columns, and if need be into slabs of channels.
        all_rows = job.places * job.planes.length * job.rows.outputs
        wanted = divide_round_up(simd.integer(_ENOUGH_TILES), all_rows)
        width = simd.minimum(divide_round_up(job.columns.outputs, wanted), _WIDEST_TILE)
        across = divide_round_up(job.columns.outputs, width)
        vectors = simd.maximum(job.channels.length / lanes, 1)
        least = simd.integer(max(_LEAST_SLAB_BYTES // (lanes * job.traits.source.itemsize), 1))
        least = simd.where(all_rows * across > 1, least, simd.minimum(least, vectors / 2))
        depth = simd.maximum(divide_round_up(vectors, divide_round_up(wanted, across)), least)
        depth = simd.minimum(depth, simd.minimum(vectors, self.deepest))
        deep = vectors / depth  # the last slab takes what is left over
        for block in self.reduction.blocks(across * deep, 2**20):
            first, slab = block.tile / deep * width, block.tile % deep
            columns = first, simd.minimum(first + width, job.columns.outputs)
            end = simd.where(slab + 1 < deep, (slab + 1) * depth * lanes, job.channels.length)
            if job.traits.uneven:
                with simd.when(block.opens_sheet):
                    self._tabulate(*columns)
            for plane in simd.loop(0, block.planes):
                origin, target = block.plane(plane)
                for row in simd.loop(0, block.rows):
                    rows = job.rows.taps(block.first_row + row)
                    top = origin.moved(rows.first * job.rows.step, rows.first * job.rows.index_step)
                    row_target = target + row * job.row_length
                    self._row(block, top, rows, row_target, columns, (slab * depth * lanes, end))

    def _tabulate(self, first: Vector, stop: Vector) -> None:
        for column in simd.loop(first, stop):
            for field, value in enumerate(self.job.columns.taps(column)):
                self.table.store(field * _WIDEST_TILE + column - first, value)

    def _taps(self, column: Vector, first: Vector) -> Taps:
        if not self.job.traits.uneven:
            return self.job.columns.taps(column)
        starts = range(0, len(Taps._fields) * _WIDEST_TILE, _WIDEST_TILE)
        return Taps(*(self.table.load(start + column - first) for start in starts))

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

        def corners(first: Vector) -> Iterator[tuple[Vector, Vector, Place]]:
            """Loop over a window's vectors of channels: how far in, which channel, and where."""
            corner = top.moved(first * extent.step, first * extent.index_step)
            for at in simd.loop(*channels, form.lanes) if not form.partial else [channels[0]]:
                # The last vector overlaps the one before, and so is whole.
                channel = at if form.partial else simd.minimum(at, channels[1] - form.lanes)
                place = corner.moved(channel, channel * job.channels.index_step)
                yield at - channels[0], channel, place

        def write(column: Vector, channel: Vector, state: State, by: Divisor) -> None:
            pixel = target + column * job.channels.length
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
                        for _, channel, place in corners(each * windows.stride - windows.before):
                            for number, state in enumerate(self._fold_whole(block, place)):
                                write(each + number, channel, state, whole)
                    column.set(last + form.abreast)
            with simd.when(column.get() < columns[1]):
                first, taps, share = self._taps(column.get(), columns[0])
                by = divisor(share)
                for piece in self._pieces(rows.taps, taps):
                    for at, channel, place in corners(first):
                        total = self._fold_piece(block, place, piece, at)
                        with simd.when(piece.is_last):
                            write(column.get(), channel, total, by)
                        with simd.when(~piece.is_last):
                            self.totals.store(at, total)
                column.set(column.get() + 1)

    def _source(self, row: Operand, tap: Operand) -> Source:
        rows, columns = self.job.rows, self.job.columns
        down, along = row * rows.dilation, tap * columns.dilation
        return self.reduction.source.moved(down * rows.step + along * columns.step)

    def _read(self, corner: Place, row: Operand, tap: Operand, ahead: Vector | None) -> State:
        rows, columns = self.job.rows, self.job.columns
        down, along = row * rows.dilation, tap * columns.dilation
        source = self._source(row, tap)
        if ahead is not None:
            source.moved(ahead).prefetch(corner.offset, self.form.lanes)
        # The corner's index is spread over the lanes once for all the taps.
        indices = None if self.lane_indices is None else self.lane_indices + corner.position
        place = Place(corner.offset, down * rows.index_step + along * columns.index_step)
        return self.reduction.read(place, self.form.lanes, indices, self.count, source)

    def _fold_whole(self, block: Block, corner: Place) -> list[State]:
        """Fold some neighbouring windows: each of their columns downward, and then those."""
        form, reducer = self.form, self.reducer
        firsts = [number * form.stride for number in range(form.abreast)]
        totals = Variable([reducer.identity(form.lanes)] * form.abreast)

        def is_new(row: int, tap: int) -> bool:
            """A window's first row and column have mostly been read for its neighbours."""
            return row >= form.rows - 2 and tap >= form.taps - 2

        for place in block.layers.each(corner):
            folded: list[State] = []
            states = []
            for first in firsts:
                cells = [
                    [
                        self._read(place, row, tap, self.ahead if is_new(row, tap) else None)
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

    def _pieces(self, rows: Vector, taps: Vector) -> Iterator[_Piece]:
        """Loop over a small window whole, or over the stretches of a large one's rows.

        Each is read for all the channels before the next, which is the order of memory.
        """
        stretch = simd.where(self.job.channels.length < _MANY_CHANNELS, _STRETCH, _SHORT_STRETCH)
        is_small = (rows * taps <= 2 * stretch) | bool(self.form.rows)
        height, width = simd.where(is_small, rows, 1), simd.where(is_small, taps, stretch)
        down, along = (each.dilation * each.step for each in (self.job.rows, self.job.columns))
        zero, advance = simd.integer(0), self.job.columns.advance()
        corner, going = Variable((zero, zero)), Variable(simd.full(True, bool))
        for _ in simd.loop_while(going.get):
            row, tap = corner.get()
            ends_row = tap + width >= taps
            is_last = ends_row & (row + height >= rows)
            next_row = simd.where(is_last, advance - row * down, down) - tap * along
            onward = simd.where(ends_row, next_row, simd.maximum(width * along, self.ahead))
            yield _Piece(
                rows=(row, row + height),
                taps=(tap, simd.minimum(tap + width, taps)),
                is_first=(row | tap).equals(0),
                is_last=is_last,
                ahead=simd.where(is_small, self.ahead, onward),
            )
            tap = simd.where(ends_row, 0, tap + width)
            corner.set((simd.where(ends_row, row + height, row), tap))
            going.set(~is_last)

    def _fold_piece(self, block: Block, corner: Place, piece: _Piece, at: Vector) -> State:
        """Add a piece, in every layer, to the total of those before."""
        reduction, lanes = self.reduction, self.form.lanes
        identity = self.reducer.identity(lanes)
        total = Variable(
            simd.branch(piece.is_first, lambda: identity, lambda: self.totals.load(at, lanes), None)
        )
        for place in block.layers.each(corner):
            part = Variable(identity)
            for row in simd.loop(*piece.rows):
                rest = piece.taps[0]
                if self.reducer.adds_narrow_first:
                    rest += piece.taps[1] - rest & -_ADDED_NARROW
                    for tap in simd.loop(piece.taps[0], rest, _ADDED_NARROW):
                        taps = [self._source(row, tap + n) for n in range(_ADDED_NARROW)]
                        for each in taps:
                            each.prefetch(place.offset + piece.ahead, lanes)
                        cells = [each.values.load(place.offset, lanes, self.count) for each in taps]
                        reduction.add(part, reduction.lift_total(cells))
                for tap in simd.loop(rest, piece.taps[1]):
                    lifted = self._read(place, row, tap, piece.ahead)
                    reduction.add(part, reduction.fold_cells([lifted]))
            reduction.add(total, part.get())
        return total.get()


def emit(arguments: Arguments, traits: Traits, reducer: Reducer, form: Form) -> Vector:
    reduction = Reduction(arguments, traits, reducer)
    _Kernel(reduction, form).run()
    return reduction.gave_up()


class Channels(Loop):
    emit = emit

    def __init__(self, pooling: Pooling, view: View) -> None:
        super().__init__(pooling, view)
        self.can_add_narrow = view.columns.sliding is None  # others rarely need float64

    def applies(self) -> bool:
        return True

    def longest_chain(self, rows: int, columns: int) -> int:
        stretch = _STRETCH if self.view.least_channels < _MANY_CHANNELS else _SHORT_STRETCH
        return rows * -(-columns // stretch)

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
