"""The most frequent value of each window, counted in a hash table.

Labels come in runs, and a run is tallied once. Tiles are those of `channels.py`.
"""

import math
from collections.abc import Callable
from typing import Any

from .. import simd
from ..inlining import inline
from ..simd import BOOL, Array, Vector, where
from .parts import Parts
from .reducers import Mode
from .walk import Job, Row, Tile, load, locate, store, walk_rows

SLOT_BYTES = 24  # the window that last used the slot, the value's bits, and its count
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


def build(parts: Parts) -> Callable[..., None]:
    assert isinstance(parts.reducer, Mode)
    kind, skips_nan = parts.reducer.accumulator, parts.reducer.skips_nan
    values, _, mask = parts.results

    @simd.step
    def nothing() -> Vector:
        return simd.full(math.nan if kind.kind == "f" and mask is None else 0, kind)

    @simd.step
    def read(job: Job, offset: Vector) -> tuple[Vector, Vector]:
        """Give a cell's value, and whether it takes part."""
        value = Array(job.buffers.source, parts.source).load(offset)
        kept = ~value.isnan() if skips_nan else simd.full(True, BOOL)
        if parts.masked:
            kept &= Array(job.buffers.source_mask, BOOL).load(offset).equals(0)
        return value, kept

    @simd.step
    def hashed(value: Vector, bits: Vector) -> tuple[Vector, Vector]:
        key = (value + 0).view(f"i{kind.itemsize}").astype("i8")  # -0.0 counts as 0.0
        return key, ((key * _GOLDEN).view("u8") >> (64 - bits).view("u8")).view("i8")

    @simd.step
    def write(job: Job, offset: Vector, value: Vector, count: Vector) -> None:
        assert values is not None
        Array(job.buffers.values, values).store(offset, where(count > 0, value, nothing()))
        if mask is not None:
            Array(job.buffers.mask, mask).store(offset, count.equals(0))

    @inline
    def tally(table: int, bits: int, stamp: int, value: Any, run: int, best: Any, most: int) -> Any:
        key, slot = hashed(value, bits)
        address = table + SLOT_BYTES * slot
        while load(address) == stamp and load(address + 8) != key:
            slot = (slot + 1) & ((1 << bits) - 1)
            address = table + SLOT_BYTES * slot
        count = run + (load(address + 16) if load(address) == stamp else 0)
        store(address, stamp)
        store(address + 8, key)
        store(address + 16, count)
        if value != value:  # NaN wins
            return value, 1 << 62
        if count > most or (count == most and value < best):
            return value, count
        return best, most

    @inline
    def pool_row(job: Job, tile: Tile, row: Row) -> None:
        table, bits = job.buffers.scratch, load(job.layout)
        if row.fresh:
            for slot in range(1 << bits):
                store(table + SLOT_BYTES * slot, -1)
        for column in range(tile.begin, tile.end):
            window = locate(job.columns, column)
            for channel in range(tile.length):
                target = row.target + (column - tile.begin) * job.inner + channel
                best, most, current, run = nothing(), 0, nothing(), 0
                for layer in range(row.layers):
                    start = (
                        row.offset + window.offset + channel + load(job.buffers.layers + 16 * layer)
                    )
                    for line in range(row.taps):
                        for tap in range(window.taps):
                            offset = start + line * job.rows.tap_step + tap * job.columns.tap_step
                            value, kept = read(job, offset)
                            if kept and value != current:
                                if run:
                                    best, most = tally(
                                        table, bits, target, current, run, best, most
                                    )
                                current, run = value, 0
                            run += kept
                if most:
                    best, most = tally(table, bits, target, current, run, best, most)
                else:
                    best, most = current, run
                write(job, target, best, most)

    return walk_rows(pool_row)
