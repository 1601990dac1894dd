"""Decides which way the permuting loop's segments repeat: along rows, down them, or over planes."""

import itertools
import math
from dataclasses import replace

import numpy as np

from ...._kernels import simd
from ...._kernels.pooling import permuted
from ...._kernels.pooling.parts import Parts
from ...._kernels.pooling.permuted import Segment, Yield
from ...._kernels.pooling.walk import Entry, Tile
from ...._kernels.records import Tables
from ...._once import once
from ...._window import Sliding
from ..view import ABSENT, Dimension
from .base import TASKS, UNROLLED, Loop, Setup
from .segments import Cutter

_BAND_BYTES = 12288  # of input: two bands fit the first-level cache
_START = 2  # the cost of starting on a segment, in repeats of it
_SHORT_ROW = 16  # segments
_SMALL_PLANE = 256  # segments
_GROUPED_ROWS = 32  # the most unpooled ones that are taken for a plane


class Permuted(Loop):
    @property
    def lanes(self) -> int:
        return simd.permute_lanes(self.accumulator)

    @once
    def pixels(self) -> int:
        """Estimate the output pixels of one segment. 0 means that a window does not fit."""
        windows, channels, room = self.windows, self.view.channels, 2 * self.lanes
        span = (self.taps - 1) * windows.dilation + 1
        if min(span, max(windows.length, 1)) * channels >= room or not self.view.contiguous:
            return 0
        most = room // channels
        if self.taps > UNROLLED and windows.length * channels < room:
            return min(most, windows.count)
        if span > most:
            return 0
        count = min((most - span) * windows.period // max(windows.advance, 1) + 1, most)
        return count - count % windows.period or count  # whole periods make segments repeat

    @once
    def room(self) -> Yield:
        channels, lanes = self.view.channels, self.lanes
        outputs, sliding = self.pixels * channels, isinstance(self.windows, Sliding)
        # For uneven windows this depends on the shape. Only slow permutes are worth more kernels.
        if not sliding and (simd.PERMUTES_PAIRS or 2 * outputs > lanes):
            return Yield(2)
        if outputs > lanes:
            return Yield(
                2, upper=not simd.PERMUTES_PAIRS and channels == 1 and self.taps <= UNROLLED
            )
        packings = [n for n in (4, 2) if n * max(outputs, 2) <= lanes and n < self.taps]
        if packings:
            return Yield(1, max(packings))
        return Yield(1 if self.taps <= UNROLLED else 2)  # wide windows share their kernels

    def cycles(self) -> float:
        if not self.pixels:
            return math.inf
        unrolled, vectors = self.unrolled(), -(-self.pixels * self.view.channels // self.lanes)
        down = self.view.window_rows * (2 if unrolled.rows else 4)
        picks = -(-self.taps // self.room.packing)
        pick = (1.2 if simd.PERMUTES_PAIRS else 1.8) + (0 if unrolled.taps else 1.3)
        across = vectors * (picks * pick + self.room.packing + 1)
        return (down + across + 2) / self.pixels

    def setup(self, parts: Parts, tables: Tables) -> Setup:
        if self.windows.length * self.view.channels <= self.lanes:
            self.view = self.view.with_rows_grouped(_GROUPED_ROWS)
        view, parts = self.view, replace(parts, unrolled=self.unrolled())
        picks = -(-(parts.unrolled.taps or max(self.windows.most_taps, 1)) // self.room.packing)
        cutter = Cutter(view, self.reducer, self.room, picks, tables)
        setup = Setup(
            permuted.build,
            (parts, self.room),
            view,
            view.axis(view.rows, tables),
            view.axis(view.columns, tables, tabulate=False),
            np.empty(0),
            self.pixel_indices(2 * self.lanes),
            self.ahead(parts),
        )
        segments = -(-self.windows.count // self.pixels)
        if segments > _SHORT_ROW:
            return self._along_rows(setup, cutter)
        return self._short_rows(setup, cutter, segments, parts.source.itemsize)

    def _along_rows(self, setup: Setup, cutter: Cutter) -> Setup:
        view, windows = self.view, self.windows
        segments = min(max(view.row_count * windows.count // self.pixels // TASKS, 32), 512)
        width = max(segments * self.pixels, windows.count // 2**14)
        width = -(-width // windows.period) * windows.period if windows.period < 2**14 else width

        def describe(outputs: range) -> Tile:
            target, length = outputs.start * view.channels, len(outputs) * view.channels
            return _tile(cutter.runs(outputs), target, length, cutter.tables)

        return setup._replace(tiles=self.shared_tiles(width, describe), band=1)

    def _short_rows(self, setup: Setup, cutter: Cutter, segments: int, itemsize: int) -> Setup:
        """Go in bands of rows, or of planes if the rows at their edges would break those up."""
        view, rows = self.view, setup.rows
        row_bytes = max(self.windows.length * view.channels * itemsize, 1)
        band = max(_BAND_BYTES // (row_bytes * max(view.layers, 1) * min(rows.stride, 4)), 4)
        band = min(band, rows.run_shifts + 1)
        solid = (
            len(view.outer) in (1, 2)
            and view.outer[0].pooled
            and view.planes == ABSENT
            and not any(d.pooled for d in view.outer[1:])
        )
        layers, items = ([*view.outer, ABSENT][:2]) if solid else (ABSENT, view.planes)
        item_bytes = (
            row_bytes * view.rows.windows.length * (layers.windows.length if solid else view.layers)
        )
        group = min(2 * _BAND_BYTES // max(item_bytes, 1), items.windows.count)
        small = segments * rows.length * layers.windows.count <= _SMALL_PLANE
        mean_band = rows.length / (rows.length - rows.run_shifts + rows.run_shifts // band)
        if small and group > 1:
            across = self._across_items(setup, cutter, group, layers, items)
            tile = Tile(*across.tiles[0])
            count = (tile.end - tile.begin) // permuted.SEGMENT_BYTES / layers.windows.count
            if count * (1 + _START / group) < segments * rows.length * (1 + _START / mean_band):
                return across
        if band == 1:
            return self._along_rows(setup, cutter)
        return self._in_bands(setup, band, cutter.row(range(self.windows.count)), cutter.tables)

    def _across_items(
        self, setup: Setup, cutter: Cutter, band: int, layers: Dimension, items: Dimension
    ) -> Setup:
        """Call each of the `items`, which are planes or volumes, one row with many segments."""
        view, tables, segments, done = self.view, cutter.tables, [], 0
        depths = np.array(view.taps(layers, np.arange(layers.windows.count))).T.tolist()
        for (first, depth, divisor), (row, count, band_segments) in itertools.product(
            depths, list(cutter.plane())
        ):
            segments += [
                segment._replace(
                    source=segment.source + first * layers.step + row * view.rows.step,
                    position=segment.position
                    + first * layers.index_step
                    + row * view.rows.index_step,
                    target=segment.target + done * view.channels,
                    layers=segment.layers if layers is ABSENT else depth,
                    divisor=segment.divisor * divisor,
                )
                for segment in band_segments
            ]
            done += count
        # To the walk, each item has one window, as deep and as high as any of the true ones.
        outer = view.outer if layers is ABSENT else [layers.first_window()]
        rows = view.axis(items, tables)._replace(
            windows=tables.add(np.array(Entry(0, view.rows.windows.most_taps, 1))),
            tap_step=setup.rows.tap_step,
            tap_index_step=setup.rows.tap_index_step,
        )
        columns = setup.columns._replace(length=done)
        setup = setup._replace(
            view=view._replace(outer=outer, planes=ABSENT, rows=items), rows=rows, columns=columns
        )
        return self._in_bands(setup, band, segments, tables)

    def _in_bands(self, setup: Setup, band: int, segments: list[Segment], tables: Tables) -> Setup:
        """Have each segment repeat down a band of the setup's rows."""
        rows, length = setup.rows, setup.columns.length * self.view.channels
        segments = [
            segment._replace(
                source_step=rows.advance,
                position_step=rows.index_advance,
                target_step=length,
                room=length - segment.target if len(segments) > 1 else segment.room,
            )
            for segment in segments
        ]
        ahead = max(band * rows.advance, setup.ahead // max(self.view.layers, 1), key=abs)
        for windows, step, _ in self.view.outer[:1]:  # the next small slice is several layers on
            if (
                windows.advance > 1
                and windows.advance * step * self.accumulator.itemsize <= _BAND_BYTES
            ):
                ahead = max(ahead, windows.advance * step)
        return setup._replace(
            tiles=np.array([_tile(segments, 0, length, tables)]), band=band, ahead=ahead
        )


def _tile(segments: list[Segment], target: int, length: int, tables: Tables) -> Tile:
    begin = tables.add(np.array(segments))
    return Tile(begin, begin + len(segments) * permuted.SEGMENT_BYTES, 0, 0, target, length, length)
