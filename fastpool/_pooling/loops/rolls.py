"""Modes and quantiles of any windows, one at a time, whose cells are kept in a `Holder`.

Where windows overlap, a *roll* along a row takes out the columns that the window leaves, and puts
in those that it reaches. So an output costs in proportion to the window's side, not its area.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._runtime.records import Count, Record
from ..._simd import Variable, Vector, where
from ..._spec.arguments import Shape
from ..._spec.dtypes import BOOL, INT64
from ..._spec.windows import Taps
from ..job import Traits
from ..reducers.base import Cells
from ..walk import Block, Place, divide_round_up, walk
from .base import Setup
from .rankings import Heaps, Histogram, Holder, Partitions, Ranking
from .tallies import Tallies
from .whole import Statistic, WholeWindows, WindowLoop

_TILE = 2048  # outputs, unless that would be too few to make up for filling the first window
_TILE_CHANNELS = 64
_LEAST_HEAPED = 8  # windows that share a cell, from which on heaps beat starting anew
_LEAST_COUNTED = 64  # cells that are worth clearing a histogram for


class Settings(Record):
    tile: Count  # windows
    period: Count  # from a window to the next whose taps, if dilated, fall in step with its own
    ring: Count  # a power of two, and no less than a window's columns
    capacity: Count


class _Row(NamedTuple):
    """The source of one channel of a row of windows."""

    block: Block
    origin: Place
    rows: Taps


class _Kernel:
    def __init__(self, windows: WholeWindows, kind: type[Holder], slides: bool) -> None:
        self.windows, self.job, self.slides = windows, windows.job, slides
        self.settings = Settings.read(self.job.settings)
        self.holder = kind(self.job.scratch, self.settings.capacity, windows.dtype)
        self.held, self.nans = Variable(simd.integer(0)), Variable(simd.integer(0))

    def run(self) -> None:
        job, settings, channels = self.job, self.settings, self.job.channels.length
        slabs = divide_round_up(channels, _TILE_CHANNELS)
        tiles = divide_round_up(job.columns.outputs, settings.tile)
        prepared = Variable(simd.full(False, BOOL))
        for block in walk(job, tiles * slabs, 2**20):
            with simd.when(~prepared.get()):
                self.holder.prepare()
                prepared.set(simd.full(True, BOOL))
            start, slab = block.tile / slabs * settings.tile, block.tile % slabs * _TILE_CHANNELS
            stop = simd.minimum(start + settings.tile, job.columns.outputs)
            for line in simd.loop(0, block.planes * block.rows):
                origin = block.plane(line / block.rows)[0]
                rows = job.rows.taps(block.first_row + line % block.rows)
                for channel in simd.loop(slab, simd.minimum(slab + _TILE_CHANNELS, channels)):
                    row = _Row(block, origin.moved(channel, 0), rows)
                    target = block.target + line * job.row_length + channel
                    for first in simd.loop(start, simd.minimum(start + settings.period, stop)):
                        self._roll(row, target, first, stop)

    def _roll(self, row: _Row, target: Vector, start: Vector, stop: Vector) -> None:
        job, holder = self.job, self.holder
        covered = Variable((simd.integer(0), simd.integer(0)))  # the columns that are held
        for column in simd.loop(start, stop, self.settings.period):
            first, taps, _ = job.columns.taps(column)
            (begin, end), after = covered.get(), first + taps * job.columns.dilation
            moves = simd.full(False, BOOL)
            if self.slides:
                moves = (taps > 0) & (first - begin < end - first) & ~holder.is_crowded()
                with simd.when(moves):
                    self._take(row, begin, first, -1)
            with simd.when(~moves):
                holder.clear()
                self.held.set(simd.integer(0))
                self.nans.set(simd.integer(0))
            self._take(row, where(moves, end, first), after, 1)
            covered.set((first, after))
            if self.windows.statistic.fills:
                self._complete(row, taps)
            self._finish(row, first, after, target + column * job.channels.length)

    def _lines(self, row: _Row) -> Iterator[Place]:
        """Loop over column 0 of a window's rows, in all its layers."""
        extent = self.job.rows
        for layer in row.block.layers.each(row.origin):
            for number in simd.loop(0, row.rows.taps):
                down = row.rows.first + number * extent.dilation
                yield layer.moved(down * extent.step, down * extent.index_step)

    def _height(self, row: _Row) -> Vector:
        layers = row.block.layers.count
        return row.rows.taps if layers is None else row.rows.taps * layers

    def _take(self, row: _Row, begin: Vector, end: Vector, sign: int) -> None:
        """Put some columns in the holder, or with a negative sign take them out."""
        columns, read = self.job.columns, self.windows.read
        if not self.slides:
            for line in self._lines(row):
                for at in simd.loop(begin, end, columns.dilation):
                    self._change(read(line.offset + at * columns.step), at, sign)
            return
        for at in simd.loop(begin, end, columns.dilation):
            handle = Variable((at / columns.dilation & self.settings.ring - 1) * self._height(row))
            for line in self._lines(row):
                self._change(read(line.offset + at * columns.step), handle.get(), sign)
                handle.set(handle.get() + 1)

    def _change(self, cell: Cells, handle: Vector, sign: int) -> None:
        present = ~self.windows.absent(cell)
        is_nan = present & cell.value.isnan()
        self.nans.set(self.nans.get() + is_nan.astype(INT64) * sign)
        with simd.when(present & ~is_nan, likely=True):
            (self.holder.add if sign > 0 else self.holder.remove)(cell.value, handle)
            self.held.set(self.held.get() + sign)

    def _complete(self, row: _Row, taps: Vector) -> None:
        """Add the fill for each cell that a block lacks. Blocks never overlap."""
        for lacking in simd.loop(self._height(row) * taps, self.windows.constants.volume):
            self._change(Cells(self.windows.fill()), lacking, 1)

    def _finish(self, row: _Row, begin: Vector, end: Vector, target: Vector) -> None:
        windows, holder, held = self.windows, self.holder, self.held.get()
        result = Variable(windows.encode(simd.full(0, windows.dtype)))
        with simd.when(held > 0, likely=True):
            if isinstance(holder, Ranking):
                rank, fraction = windows.rank(held)
                result.set(windows.between(*holder.select(rank, fraction > 0), fraction))
            else:
                assert isinstance(holder, Tallies)
                leader, tied = holder.leader()
                arms = lambda: self._first_leader(holder, row, begin, end), lambda: leader
                result.set(windows.encode(simd.branch(tied, *arms, likely=None)))
        windows.write_checked(target, result.get(), held + self.nans.get(), self.nans.get() > 0)

    def _first_leader(self, tallies: Tallies, row: _Row, begin: Vector, end: Vector) -> Vector:
        """Search each line only as far as it could still hold an earlier cell than that found."""
        windows, columns = self.windows, self.job.columns
        value, earliest = Variable(simd.full(0, windows.dtype)), Variable(simd.integer(2**62))
        for line in self._lines(row):
            at = Variable(begin)

            def place(line: Place = line, at: Variable[Vector] = at) -> Place:
                return line.moved(at.get() * columns.step, at.get() * columns.index_step)

            def may_be_earlier(at: Variable[Vector] = at) -> Vector:
                return (at.get() < end) & (place().position < earliest.get())

            for _ in simd.loop_while(may_be_earlier):
                cell = windows.read(place().offset)
                with simd.when(~windows.absent(cell) & ~cell.value.isnan()):  # noqa: SIM117
                    with simd.when(tallies.leads(cell.value)):
                        value.set(cell.value)
                        earliest.set(place().position)
                at.set(at.get() + columns.dilation)
        return value.get()


def emit(
    arguments: Arguments, traits: Traits, statistic: Statistic, kind: type[Holder], slides: bool
) -> None:
    _Kernel(WholeWindows(arguments, traits, statistic), kind, slides).run()


class Rolls(WindowLoop):
    emit = emit

    @property
    def effort(self) -> float:  # type: ignore[override]
        rows = self.view.rows.sliding
        return 400 / self.source.itemsize * (rows.size / rows.stride if rows else 1)

    def applies(self) -> bool:
        return True

    def _period_and_overlap(self) -> tuple[int, float]:
        """Give a roll's step, and how many of its windows share a cell."""
        columns = self.view.columns.sliding
        if not columns:
            return 1, 1
        common = math.gcd(columns.stride, columns.dilation)
        return columns.dilation // common, columns.size * common / columns.stride

    def _holder(self) -> tuple[type[Holder], bool]:
        """Choose how to hold a window, and whether to move it rather than start anew."""
        overlap = self._period_and_overlap()[1]
        if self.pooling.operation == "mode":
            return Tallies, overlap > 2
        if self.source.itemsize == 1 and (overlap > 2 or self.pooling.volume >= _LEAST_COUNTED):
            return Histogram, overlap > 2
        return (Heaps, True) if overlap >= _LEAST_HEAPED else (Partitions, False)

    def choices(self, reducer: Statistic) -> tuple[type[Holder], bool]:
        return self._holder()

    def setup(self, shape: Shape, result_shape: Shape, reducer: Statistic) -> Setup:
        view, (kind, slides), (period, overlap) = (
            self.view,
            self._holder(),
            self._period_and_overlap(),
        )
        cells = math.prod([each.most_taps(shape, result_shape) for each in view.dimensions])
        taps = max(view.columns.most_taps(shape, result_shape), 1)
        ring, outputs = 1 << (taps - 1).bit_length(), view.columns.length(result_shape)
        capacity = self.pooling.volume if reducer.fills else max(cells, 1)
        if kind is Heaps:
            capacity = -(-capacity // taps) * ring
        elif kind is Tallies:
            capacity = 1 << (capacity - 1).bit_length()
        tile = max(_TILE, int(4 * overlap) * period) if slides else max(_TILE * 32 // capacity, 1)
        tile = -(-outputs // max(outputs // tile, 1))
        period = period if slides else 1
        settings = Settings.pack(tile=tile, period=period, ring=ring, capacity=capacity)
        return Setup(settings, kind.scratch_bytes(capacity))
