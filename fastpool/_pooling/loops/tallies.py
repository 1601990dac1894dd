"""The most frequent value of each window, counted in a hash table.

This loop sees whole windows, so it has no reducer. Labels come in runs, and a run is tallied once.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._runtime.records import Count, Record
from ..._simd import Pointer, Variable, Vector, where
from ..._spec.arguments import Shape
from ..._spec.dtypes import BOOL, INT64, is_float
from ..._spec.windows import Taps
from ..job import Job, Traits
from ..walk import Block, Place, divide_round_up, walk
from .base import Loop, Setup

_SLOT_FIELDS = 4  # the window that last used the slot, the value's bits, its count and first index
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64
_TILE = 1024  # outputs


class Settings(Record):
    table_bits: Count


class _Tally(NamedTuple):
    value: Vector
    cells: Vector
    first: Vector  # the least index among them


class _Kernel:
    def __init__(self, job: Job, skips_nan: bool) -> None:
        self.job, self.skips_nan = job, skips_nan
        self.bits, self.table = Settings.read(job.settings).table_bits, Pointer(job.scratch, INT64)
        dtype, zero = simd.register_dtype(job.traits.source), simd.integer(0)
        missing = math.nan if dtype.kind == "f" and not job.traits.masked else 0
        self.nothing = _Tally(simd.full(missing, dtype), zero, zero)

    def run(self) -> None:
        job, channels = self.job, self.job.channels
        for slot in simd.loop(0, 1 << self.bits):
            self.table.store(slot * _SLOT_FIELDS, simd.integer(-1))
        for block in walk(job, divide_round_up(job.row_length, _TILE), 2**20):
            start = block.tile * _TILE
            for line in simd.loop(0, block.planes * block.rows):
                origin = block.plane(line / block.rows)[0]
                rows = job.rows.taps(block.first_row + line % block.rows)
                at = Variable((start / channels.length, start % channels.length))
                for element in simd.loop(start, simd.minimum(start + _TILE, job.row_length)):
                    (column, channel), target = at.get(), block.target + line * job.row_length
                    corner = origin.moved(channel, 0)
                    mode = self._mode(
                        block, corner, rows, job.columns.taps(column), target + element
                    )
                    job.buffers.values.pointer(job.traits.values).store(
                        target + element, mode.value
                    )
                    if job.traits.masked:
                        job.buffers.mask.pointer(BOOL).store(target + element, mode.cells.equals(0))
                    more = channel + 1 < channels.length
                    at.set((where(more, column, column + 1), where(more, channel + 1, 0)))

    def _mode(
        self, block: Block, origin: Place, rows: Taps, columns: Taps, stamp: Vector
    ) -> _Tally:
        job, best, run = self.job, Variable(self.nothing), Variable(self.nothing)
        for layer in block.layers.each(origin):
            for row in simd.loop(0, rows.taps):
                down = rows.first + row * job.rows.dilation
                line = layer.moved(down * job.rows.step, down * job.rows.index_step)
                for tap in simd.loop(0, columns.taps):
                    along = columns.first + tap * job.columns.dilation
                    place = line.moved(along * job.columns.step, along * job.columns.index_step)
                    value, counts = self._read(place.offset)
                    with simd.when(counts):
                        with simd.when(value.differs(run.get().value) | run.get().cells.equals(0)):
                            self._tally(best, run.get(), stamp)
                            run.set(_Tally(value, simd.integer(0), place.position))
                        same, cells, first = run.get()
                        run.set(_Tally(same, cells + 1, simd.minimum(first, place.position)))
        with simd.when(best.get().cells > 0):
            self._tally(best, run.get(), stamp)
        return simd.branch(best.get().cells > 0, best.get, run.get, likely=None)

    def _read(self, offset: Vector) -> tuple[Vector, Vector]:
        """Give a cell's value, and whether it takes part."""
        buffers, traits = self.job.buffers, self.job.traits
        value = buffers.source.pointer(traits.source).load(offset)
        counts = ~value.isnan() if self.skips_nan else simd.full(True, BOOL)
        if traits.masked:
            counts &= buffers.source_mask.pointer(BOOL).load(offset).equals(0)
        return value, counts

    def _tally(self, best: Variable[_Tally], run: _Tally, stamp: Vector) -> None:
        """Add a run to the table of the window `stamp`, and see whether its value now leads."""
        with simd.when(run.cells > 0):
            # Adding 0 makes -0.0 the same as 0.0.
            key = (run.value + 0).view(f"i{run.value.dtype.itemsize}").astype(INT64)
            slot = Variable(((key * _GOLDEN).view("u8") >> 64 - self.bits).view(INT64))

            def field(number: int) -> Vector:
                return self.table.load(slot.get() * _SLOT_FIELDS + number)

            for _ in simd.loop_while(lambda: field(0).equals(stamp) & field(1).differs(key)):
                slot.set(slot.get() + 1 & (1 << self.bits) - 1)
            seen = field(0).equals(stamp)
            cells = run.cells + where(seen, field(2), 0)
            first = where(seen, simd.minimum(run.first, field(3)), run.first)
            for number, value in enumerate((stamp, key, cells, first)):
                self.table.store(slot.get() * _SLOT_FIELDS + number, value)
            cells, leader = where(run.value.isnan(), 2**62, cells), best.get()  # NaN wins
            ties = cells.equals(leader.cells) & (first < leader.first)
            with simd.when((cells > leader.cells) | ties):
                best.set(_Tally(run.value, cells, first))


def emit(arguments: Arguments, traits: Traits, reducer: None, skipna: bool) -> None:
    _Kernel(Job(arguments, traits, needs_indices=True), skipna and is_float(traits.source)).run()


class Tallies(Loop):
    emit = emit
    effort = 40

    def applies(self) -> bool:
        return True

    def choices(self, reducer: Any) -> tuple[bool]:
        return (self.pooling.skipna,)

    def setup(self, shape: Shape, result_shape: Shape, reducer: Any) -> Setup:
        cells = math.prod(
            [dimension.most_taps(shape, result_shape) for dimension in self.view.dimensions]
        )
        bits = (2 * max(cells, 1)).bit_length()
        return Setup(Settings.pack(table_bits=bits), 8 * _SLOT_FIELDS << bits)
