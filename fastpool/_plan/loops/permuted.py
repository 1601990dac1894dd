"""Cuts rows into the segments of the permuting loop, and works out their patterns."""

import functools
import math
import os
from dataclasses import replace

import numpy as np

from ..._arguments import Array
from ..._kernels import simd
from ..._kernels.pooling import permuted
from ..._kernels.pooling.parts import Parts
from ..._kernels.pooling.permuted import Segment
from ..._kernels.pooling.walk import Tile
from ..._kernels.records import Tables
from ..._window import Taps
from .base import PREFETCH_BYTES, TASKS, Loop, Setup

_BAND_BYTES = int(os.environ.get("BB", 8192))  # of input: two bands fit the first-level cache
_SHORT_ROW = int(os.environ.get("SR", 16))  # segments


class Permuted(Loop):
    @property
    def lanes(self) -> int:
        return simd.permute_lanes(self.accumulator)

    @property
    def pixels(self) -> int:
        """Estimate the output pixels of one segment. 0 means that a window does not fit."""
        windows, span = self.windows, (self.taps - 1) * self.windows.dilation + 1
        if span * self.view.channels >= 2 * self.lanes or not self.view.contiguous:
            return 0
        room = 2 * self.lanes // self.view.channels
        return min(room, (room - span) * windows.period // max(windows.advance, 1) + 1)

    def cycles(self) -> float:
        across = -(-self.pixels * self.view.channels // self.lanes) * (1.2 * self.taps + 2)
        return (2 * self.view.window_rows + 2 + across) / self.pixels if self.pixels else math.inf

    def setup(self, parts: Parts, tables: Tables) -> Setup:
        view, windows, itemsize = self.view, self.windows, parts.source.itemsize
        parts = replace(parts, unrolled=self.unrolled())
        segments = min(max(view.row_count * windows.count // self.pixels // TASKS, 32), 512)
        width = max(segments * self.pixels, windows.count // 2**14)
        width = -(-width // windows.period) * windows.period if windows.period < 2**14 else width
        band, ahead = 1, PREFETCH_BYTES // itemsize
        rows = view.axis(view.rows, tables, tabulate=False)
        if windows.count <= _SHORT_ROW * self.pixels and rows.run_shifts:
            row_bytes = (
                view.layers * min(rows.stride, 4) * windows.length * view.channels * itemsize
            )
            band = max(_BAND_BYTES // max(row_bytes, 1), 4)
            ahead = max(min(band, rows.length) * rows.advance, ahead // view.layers, key=abs)
        down = (
            (rows.advance, rows.index_advance, windows.count * view.channels) if band > 1 else None
        )
        taps = parts.unrolled.taps or max(windows.most_taps, 1)
        tiles = self.shared_tiles(width, functools.partial(self._tile, taps, down, tables))
        columns, indices = (
            view.axis(view.columns, tables, tabulate=False),
            self.pixel_indices(2 * self.lanes),
        )
        return Setup(permuted.build, (parts,), columns, tiles, indices, ahead, band)

    def _cut(self, windows: Taps, most: int) -> tuple[Array, Array, Array]:
        """Give the bounds of the segments' outputs, and the start and length of their inputs.

        Each takes as many windows as fit. If any lacks a tap, the last lane must stay free.
        """
        (first, taps, _), inner, room = windows, self.view.channels, 2 * self.lanes
        numbers, ends = np.arange(len(first)), first + (taps - 1) * self.windows.dilation + 1
        lows = _suffix_minima(np.where(taps > 0, first, self.windows.length))
        highs = np.maximum.accumulate(np.where(taps > 0, ends, 0))
        next_short = _suffix_minima(np.where(taps < most, numbers, len(first)))
        roomy, tight = (highs.searchsorted(lows + n // inner, "right") for n in (room, room - 1))
        reach = np.minimum(
            np.maximum(np.minimum(roomy, next_short), tight), numbers + room // inner
        )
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
        inner, lanes, tap = self.view.channels, self.lanes, np.arange(most)[:, None]
        starts, stops, origins = (
            a.reshape(-1, 1, 1, 1) for a in (bounds[:-1], bounds[1:], origins)
        )
        pixel, channel = np.divmod(np.arange(2 * lanes).reshape(2, 1, lanes), inner)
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

    def _tile(
        self, most: int, down: tuple[int, int, int] | None, tables: Tables, outputs: range
    ) -> Tile:
        """`down` holds the steps from row to row, if the loop is to run down bands."""
        view, inner = self.view, self.view.channels
        windows = view.taps(view.columns, np.arange(outputs.start, outputs.stop))
        bounds, origins, spans = self._cut(windows, most)
        patterns = self._patterns(windows, most, bounds, origins, tables)
        segments: list[Segment] = []
        for origin, span, start, count, pattern in np.array(
            [origins, spans, bounds[:-1], np.diff(bounds), patterns]
        ).T.tolist():
            place = origin * inner, origin * view.columns.index_step, start * inner
            room = down[2] - start * inner if down and len(origins) > 1 else 2**62
            segment = Segment(
                *place, span * inner, count * inner, pattern, most, 1, *(down or (0, 0, 0)), room
            )
            longer = _extended(segments[-1], segment) if segments and not down else None
            segments[-1 if longer else len(segments) :] = [longer or segment]
        begin, length = tables.add(np.array(segments)), len(outputs) * inner
        end = begin + len(segments) * permuted.SEGMENT_BYTES
        return Tile(begin, end, 0, 0, outputs.start * inner, length, length)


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
