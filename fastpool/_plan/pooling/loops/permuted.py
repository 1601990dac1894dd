"""Cuts rows into the segments of the permuting loop, and works out their patterns."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...._arguments import Array
from ...._kernels import simd
from ...._kernels.pooling import permuted
from ...._kernels.pooling.parts import Parts
from ...._kernels.pooling.permuted import Segment, Yield
from ...._kernels.pooling.walk import Entry, Tile
from ...._kernels.records import Tables
from ...._once import once
from ...._window import Sliding, Taps
from ..view import ABSENT, Dimension
from .base import PREFETCH_BYTES, TASKS, UNROLLED, Loop, Setup

_BAND_BYTES = 12288  # of input: two bands fit the first-level cache
_START = 2  # the cost of starting on a segment, in repeats of it
_SHORT_ROW = 16  # segments
_GROUPED_ROWS = 32
_SMALL_PLANE = 256  # segments


class Permuted(Loop):
    @property
    def lanes(self) -> int:
        return simd.permute_lanes(self.accumulator)

    def _fitting(self) -> int:
        """Count the whole windows that a segment holds. Whole periods make segments repeat."""
        windows, room = self.windows, 2 * self.lanes // self.view.channels
        spare = room - (self.taps - 1) * windows.dilation - 1
        count = min(spare * windows.period // max(windows.advance, 1) + 1, room) * (spare >= 0)
        return count - count % windows.period or count

    @property
    def pixels(self) -> int:
        """Estimate the output pixels of one segment. 0 means that a window does not fit."""
        windows, room = self.windows, 2 * self.lanes
        span = min((self.taps - 1) * windows.dilation + 1, max(windows.length, 1))
        if span * self.view.channels >= room or not self.view.contiguous:
            return 0
        short = windows.length * self.view.channels < room
        if self.taps > UNROLLED and short and self.room.vectors == 2:
            return min(room // self.view.channels, windows.count)
        return self._fitting()

    @once
    def room(self) -> Yield:
        """Size a segment's outputs.

        For other windows than sliding ones that depends on the shape, so it is only worth another
        kernel where permutations are slow.
        """
        windows, channels, lanes = self.windows, self.view.channels, self.lanes
        sliding, outputs = isinstance(windows, Sliding), self._fitting() * channels
        if not 0 < outputs <= (lanes if sliding else lanes // 2 * (not simd.PERMUTES_PAIRS)):
            return Yield(
                2, upper=sliding and outputs > 0 and channels == 1 and not simd.PERMUTES_PAIRS
            )
        fitting = [n for n in (4, 2) if n * max(outputs, 2) <= lanes and 2 * n <= self.taps]
        return Yield(1, max(fitting, default=1))

    def cycles(self) -> float:
        if not self.pixels:
            return math.inf
        unrolled, vectors = self.unrolled(), -(-self.pixels * self.view.channels // self.lanes)
        down = self.view.window_rows * (2 if unrolled.rows else 4)
        picks = -(-self.taps // self.room.packing)
        across = vectors * (picks * (1.2 if unrolled.taps else 2.5) + self.room.packing + 1)
        return (down + across + 2) / self.pixels

    def setup(self, parts: Parts, tables: Tables) -> Setup:
        if self.windows.length * self.view.channels <= self.lanes:
            self.view = self.view.with_rows_grouped(_GROUPED_ROWS)
        view, windows, itemsize = self.view, self.windows, parts.source.itemsize
        parts = replace(parts, unrolled=self.unrolled())
        taps = (
            -(-(parts.unrolled.taps or max(windows.most_taps, 1)) // self.room.packing)
            * self.room.packing
        )
        rows = view.axis(view.rows, tables)
        columns = view.axis(view.columns, tables, tabulate=False)
        indices, ahead = self.pixel_indices(2 * self.lanes), PREFETCH_BYTES // itemsize
        choices = parts, self.room
        setup = Setup(permuted.build, choices, view, rows, columns, np.empty(0), indices, ahead)
        segments = -(-windows.count // self.pixels)
        row_bytes = max(windows.length * view.channels * itemsize, 1)
        if segments > _SHORT_ROW:
            return self._along_rows(setup, taps, tables)

        # Rows at the edges break up the bands of a small plane, so those go in bands of planes.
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
            across = self._across_items(setup, group, layers, items, taps, tables)
            tile = Tile(*across.tiles[0])
            count = (tile.end - tile.begin) // permuted.SEGMENT_BYTES / layers.windows.count
            if count * (1 + _START / group) < segments * rows.length * (1 + _START / mean_band):
                return across
        if band == 1:
            return self._along_rows(setup, taps, tables)
        return self._in_bands(
            setup, band, self._segments(range(windows.count), taps, tables), tables
        )

    def _along_rows(self, setup: Setup, taps: int, tables: Tables) -> Setup:
        view, windows = self.view, self.windows
        segments = min(max(view.row_count * windows.count // self.pixels // TASKS, 32), 512)
        width = max(segments * self.pixels, windows.count // 2**14)
        width = -(-width // windows.period) * windows.period if windows.period < 2**14 else width

        def describe(outputs: range) -> Tile:
            runs: list[Segment] = []
            for segment in self._segments(outputs, taps, tables, windows.period):
                longer = _extended(runs[-1], segment) if runs else None
                runs[-1 if longer else len(runs) :] = [longer or segment]
            return _tile(runs, outputs.start * view.channels, len(outputs) * view.channels, tables)

        return setup._replace(tiles=self.shared_tiles(width, describe), band=1)

    def _across_items(
        self,
        setup: Setup,
        band: int,
        layers: Dimension,
        items: Dimension,
        taps: int,
        tables: Tables,
    ) -> Setup:
        """Call each of the `items`, which are planes or volumes, one row with many segments."""
        view, segments, done = self.view, [], 0
        depths = np.array(view.taps(layers, np.arange(layers.windows.count))).T.tolist()
        for (first, depth, divisor), (row, count, band_segments) in itertools.product(
            depths, list(self._flat_bands(taps, tables))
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

    def _flat_bands(self, most: int, tables: Tables) -> Iterator[tuple[int, int, list[Segment]]]:
        """Cut a plane up, taking like rows as one long row where they follow on in memory.

        Give each band's first input row, its number of output pixels, and its segments.
        """
        view, length, start = self.view, self.windows.length, 0
        follows = (view.rows.step, view.rows.index_step) == (
            length * view.channels,
            length * view.columns.index_step,
        )
        first, taps, divisor = view.taps(view.rows, np.arange(view.rows.windows.count))
        alike = (np.diff(first) > 0) & (np.diff(taps) == 0) & (np.diff(divisor) == 0) & follows
        across = view.taps(view.columns, np.arange(self.windows.count))
        for stop in [*np.flatnonzero(~alike) + 1, len(first)]:
            firsts = (first[start:stop, None] - first[start]) * length + across.first
            windows = Taps(firsts.ravel(), *(np.tile(field, stop - start) for field in across[1:]))
            shape = {"rows": int(taps[start]), "divisor": int(divisor[start])}
            yield (
                int(first[start]),
                firsts.size,
                [s._replace(**shape) for s in self._cut_up(windows, most, tables)],
            )
            start = stop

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

    def _cut(self, windows: Taps, most: int, period: int) -> tuple[Array, Array, Array]:
        """Give the bounds of the segments' outputs, and the start and length of their inputs.

        Each takes as many windows as fit. If any lacks a tap, the last lane must stay free.
        """
        (first, taps, _), inner, room = windows, self.view.channels, 2 * self.lanes
        numbers, ends = np.arange(len(first)), first + (taps - 1) * self.windows.dilation + 1
        lows = _suffix_minima(np.where(taps > 0, first, 2**62))
        highs = np.maximum.accumulate(np.where(taps > 0, ends, 0))
        next_short = _suffix_minima(np.where(taps < most, numbers, len(first)))
        roomy, tight = (highs.searchsorted(lows + n // inner, "right") for n in (room, room - 1))
        outputs = self.lanes * self.room.vectors // self.room.packing
        reach = np.minimum(
            np.maximum(np.minimum(roomy, next_short), tight), numbers + outputs // inner
        )
        if self.room.upper:
            second = np.minimum(numbers + self.lanes, len(first) - 1)
            reach = np.where(
                lows[second] - lows >= self.lanes, reach, np.minimum(reach, numbers + self.lanes)
            )
        whole = reach - (reach - numbers) % period
        reach = np.where((whole > numbers) & (reach < len(first)), whole, reach)
        bounds = [0]
        while bounds[-1] < len(first):
            bounds.append(reach[bounds[-1]])
        starts, stops = bounds[:-1], np.array(bounds[1:])
        spans = np.maximum(highs[stops - 1] - lows[starts], 0)
        return np.array(bounds), np.where(spans > 0, lows[starts], 0), spans

    def _patterns(
        self, windows: Taps, most: int, bounds: Array, origins: Array, tables: Tables
    ) -> Array:
        """Give the address of each segment's pattern. Equal ones are stored once."""
        inner, lanes, packing = self.view.channels, self.lanes, self.room.packing
        share, lane = np.divmod(np.arange(lanes), lanes // packing)
        tap = np.arange(0, most, packing)[:, None] + share
        starts, stops, origins = (
            a.reshape(-1, 1, 1, 1) for a in (bounds[:-1], bounds[1:], origins)
        )
        pixel, channel = np.divmod(np.array([[lane], [lanes + lane]]), inner)
        first, taps, divisors = (field[np.minimum(starts + pixel, stops - 1)] for field in windows)
        picks = (first - origins + tap * self.windows.dilation) * inner + channel
        orders = simd.encode_permutation(
            np.where(tap < taps, picks, 2 * lanes - 1), self.accumulator
        )
        halves = divisors.astype(self.reducer.divisor).view(np.uint8), orders
        patterns = np.concatenate([half.reshape(len(starts), 2, -1) for half in halves], axis=2)
        distinct: dict[bytes, int] = {}
        kinds = np.array([distinct.setdefault(each.tobytes(), len(distinct)) for each in patterns])
        return tables.add(np.frombuffer(b"".join(distinct), np.uint8)) + kinds * patterns[0].nbytes

    def _segments(
        self, outputs: range, most: int, tables: Tables, period: int = 1
    ) -> list[Segment]:
        windows = self.view.taps(self.view.columns, np.arange(outputs.start, outputs.stop))
        return self._cut_up(windows, most, tables, period)

    def _cut_up(self, windows: Taps, most: int, tables: Tables, period: int = 1) -> list[Segment]:
        view, inner = self.view, self.view.channels
        bounds, origins, spans = self._cut(windows, most, period)
        places = origins * inner, origins * view.columns.index_step, bounds[:-1] * inner
        shapes = (
            spans * inner,
            np.diff(bounds) * inner,
            self._patterns(windows, most, bounds, origins, tables),
        )
        return [
            Segment(*fields)
            for fields in np.array(
                [*places, *shapes, np.full_like(spans, most // self.room.packing)]
            ).T.tolist()
        ]


def _tile(segments: list[Segment], target: int, length: int, tables: Tables) -> Tile:
    begin = tables.add(np.array(segments))
    return Tile(begin, begin + len(segments) * permuted.SEGMENT_BYTES, 0, 0, target, length, length)


def _suffix_minima(values: Array) -> Array:
    return np.minimum.accumulate(values[::-1])[::-1]


def _extended(run: Segment, following: Segment) -> Segment | None:
    """Make the following segment one more repeat of a run, if it is that."""
    if run[3:6] != following[3:6]:
        return None
    gaps = [b - a for a, b in zip(run[:3], following[:3], strict=True)]
    if run.repeats == 1:
        return run._replace(
            repeats=2, source_step=gaps[0], position_step=gaps[1], target_step=gaps[2]
        )
    return (
        run._replace(repeats=run.repeats + 1) if gaps[0] == run.repeats * run.source_step else None
    )
