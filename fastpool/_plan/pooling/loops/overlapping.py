"""Lays out the lines and passes of the loop for heavily overlapping windows."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...._kernels import simd
from ...._kernels.pooling import sliding
from ...._kernels.pooling.parts import Parts
from ...._kernels.pooling.walk import Tile
from ...._kernels.records import Tables, pack
from ...._window import Sliding
from ..view import nominal_taps
from .base import FLOAT32_TERMS, Loop, Setup

_TALL = 6  # from this many overlapping windows on, rows are folded about a pivot
_PIXEL = 5  # channels, from which on strided outputs are not gathered
_LINE_BYTES = 8192  # several lines fit the first-level cache
_SUFFIX_BYTES = 2**19  # and the folds up to a pivot the second


@functools.lru_cache(maxsize=1024)
def _widenings(size: int, overlap: bool) -> tuple[int, tuple[tuple[int, int], ...]]:
    """Find cheap passes that build windows of `size`: their cost, and each one's (size, parts).

    A pass folds `parts` windows of the pass before. They may overlap if folding a cell twice does
    no harm. Otherwise single cells make up the remainder.
    """
    options: list[tuple[int, tuple[tuple[int, int], ...]]] = [(size + 2, ((size, size),))]
    for count in range(2, min(size, 6)) if size < 200 else [4]:
        cost, earlier = _widenings(-(-size // count) if overlap else size // count, overlap)
        cost += count + 2 + (0 if overlap else size % count)
        options.append((cost, (*earlier, (size, count))))
    return min(options)


class _Memory(NamedTuple):
    """Bytes of scratch, for each part of a state: three blocks for the passes, then the lines."""

    batch: int  # rows in a block
    block: int
    line: int
    pitch: int


class Overlapping(Loop):
    @property
    def height(self) -> int:
        rows = self.view.rows.windows
        tall = isinstance(rows, Sliding) and rows.dilation == 1 and rows.size >= _TALL * rows.stride
        return nominal_taps(rows) if tall else 0

    @property
    def picking(self) -> sliding.Picking:
        if self.windows.advance == 1:
            return "all"
        return "pixels" if self.view.channels >= _PIXEL else "gather"

    def widenings(self, size: int, overlap: bool) -> tuple[int, tuple[tuple[int, int], ...]]:
        if self.picking == "pixels" and size <= min(6 * self.windows.advance, FLOAT32_TERMS):
            return size + 2, ((size, size),)  # a last pass costs nothing between the outputs
        return _widenings(size, overlap)

    def cycles(self) -> float:
        view, windows = self.view, self.windows
        if not isinstance(windows, Sliding) or not view.contiguous or windows.stride > windows.span:
            return math.inf
        if max(windows.dilation, windows.stride) > 4096:  # a line would be all gaps or padding
            return math.inf
        down = view.window_rows
        if self.height:
            down = 2 * down // self.height * view.rows.windows.advance + 4
        vectors = windows.stride * view.channels / simd.lanes_of(self.accumulator)
        across, passes = self.widenings(windows.size, True)
        picking = view.channels * (self.picking == "gather")
        if self.picking == "pixels":
            last, pair = passes[-1][1] + 2, 2 * simd.lanes_of(self.accumulator)
            across, picking = across - last, 2 * -(-view.channels // pair) * last
        # This alone depends on the shape: short rows, and few of them, are better off elsewhere.
        rows = view.rows.windows
        each_row = (100 + 10 * min(self.height, rows.length) / rows.count) / windows.count
        return 1.5 * vectors * (down + across + 4) + picking + each_row

    def setup(self, parts: Parts, tables: Tables) -> Setup:
        assert isinstance(self.windows, Sliding)
        view, windows, inner = self.view, self.windows.trimmed(), self.view.channels
        itemsize, lanes = self.accumulator.itemsize, sliding.width_of(parts)
        kept = min(self.height, view.rows.windows.length)
        line_bytes = min(max(_SUFFIX_BYTES // (kept + 1), 1024), _LINE_BYTES)
        width = max(line_bytes // itemsize // inner, 3 * windows.span) // windows.stride + 1
        width = -(-windows.count // max(windows.count // width, 1))
        longest = len(windows.reach(range(width))) * inner
        room = _LINE_BYTES // (longest * itemsize) if width >= windows.count else 1
        batch = min(1 << max(room, 1).bit_length() - 1, sliding.BATCH)
        # Odd numbers of cache lines, so that the lines spread over the cache's sets.
        line, block = (
            -(-(n * longest + 2 * lanes) * itemsize // 128) * 128 + 64 for n in (1, batch)
        )
        memory = _Memory(batch, block, line, 3 * block + line * (sliding.IDENTITY + 1 + kept))

        tiles = self.shared_tiles(width, functools.partial(self._tile, windows, memory, tables))
        columns = view.axis(view.columns, tables, tabulate=False)
        indices = self.pixel_indices(longest + lanes)
        ahead = self.ahead(parts)
        if len(tiles) > 1 and view.rows.pooled:
            ahead = view.rows.windows.advance * view.rows.step
        setup = Setup(
            sliding.build,
            (parts, self.picking),
            view,
            view.axis(view.rows, tables),
            columns,
            tiles,
            indices,
            ahead,
        )
        return setup._replace(
            scratch=sliding.HEADER + memory.pitch * self.reducer.parts,
            grain=4 * kept // view.rows.windows.advance + 1,  # each start refolds up to a window
        )

    def _tile(self, windows: Sliding, memory: _Memory, tables: Tables, outputs: range) -> Tile:
        view, inner = self.view, self.view.channels
        real, part = windows.part(outputs)
        width = len(windows.reach(outputs))
        passes = list(self._passes(windows, width, memory.block, tables))
        divisors = view.taps(view.columns, np.arange(outputs.start, outputs.stop)).divisor
        picks = np.arange(len(outputs))[:, None] * windows.stride * inner + np.arange(inner)
        spare = np.ones(4 * simd.lanes_of(self.accumulator))  # divisors are read in whole vectors
        before = part.before if part.length else 0
        shared = min(before, width - before - part.length)  # padding between the rows of a batch
        layout = sliding.Layout(
            before=before * inner,
            real=part.length * inner,
            slot=(width - shared) * inner,
            batch=memory.batch,
            width=(memory.batch * (width - shared) + shared) * inner,
            pitch=memory.pitch,
            lines=3 * memory.block,
            line=memory.line,
            passes=tables.add_records(passes),
            pass_count=len(passes),
            height=self.height,
            divisors=tables.add(
                np.concatenate([divisors.repeat(inner), spare], dtype=self.reducer.divisor)
            ),
            picks=tables.add(picks) if self.picking == "gather" else 0,
        )
        source = (real.start * inner, real.start * view.columns.index_step)
        length = len(outputs) * inner
        return Tile(tables.add(pack(layout)), 0, *source, outputs.start * inner, length, length)

    def _passes(
        self, windows: Sliding, width: int, block: int, tables: Tables
    ) -> Iterator[sliding.Pass]:
        tap = windows.dilation * self.view.channels * self.accumulator.itemsize
        source, earlier = 0, 1
        for size, count in self.widenings(windows.size, self.reducer.idempotent)[1]:
            places = [source + min(part * earlier, size - earlier) * tap for part in range(count)]
            places += [cell * tap for cell in range(count * earlier, size)]
            source, earlier = 2 * block if source == block else block, size
            length = (width - (size - 1) * windows.dilation) * self.view.channels
            yield sliding.Pass(source, length, tables.add(np.array(places)), len(places))
