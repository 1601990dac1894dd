"""Cuts windows into the segments of the permuting loop, and works out their patterns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...._kernels import simd
from ...._kernels.pooling.permuted import Segment, Yield
from ...._kernels.pooling.reducers import Reducer
from ...._kernels.records import Tables
from ...._spec.arguments import Array
from ...._window import Taps
from ..view import View


@dataclass(frozen=True)
class Cutter:
    view: View
    reducer: Reducer
    room: Yield
    picks: int  # permutations for each vector of outputs
    tables: Tables

    @property
    def lanes(self) -> int:
        return simd.permute_lanes(self.reducer.accumulator)

    def row(self, outputs: range, period: int = 1) -> list[Segment]:
        """Cut up some windows of a row, in multiples of `period` where those fit."""
        windows = self.view.taps(self.view.columns, np.arange(outputs.start, outputs.stop))
        return self._segments(windows, period)

    def runs(self, outputs: range) -> list[Segment]:
        """Do as `row` does, but make like neighbours repeats of one segment."""
        runs: list[Segment] = []
        for segment in self.row(outputs, self.view.columns.windows.period):
            longer = _extended(runs[-1], segment) if runs else None
            runs[-1 if longer else len(runs) :] = [longer or segment]
        return runs

    def plane(self) -> Iterator[tuple[int, int, list[Segment]]]:
        """Cut a plane up, taking like rows as one long row where they follow on in memory.

        Give each band's first input row, its number of output pixels, and its segments.
        """
        view, columns, start = self.view, self.view.columns.windows, 0
        follows = (view.rows.step, view.rows.index_step) == (
            columns.length * view.channels,
            columns.length * view.columns.index_step,
        )
        first, taps, divisor = view.taps(view.rows, np.arange(view.rows.windows.count))
        alike = (np.diff(first) > 0) & (np.diff(taps) == 0) & (np.diff(divisor) == 0) & follows
        across = view.taps(view.columns, np.arange(columns.count))
        for stop in [*np.flatnonzero(~alike) + 1, len(first)]:
            firsts = (first[start:stop, None] - first[start]) * columns.length + across.first
            windows = Taps(firsts.ravel(), *(np.tile(field, stop - start) for field in across[1:]))
            shape = {"rows": int(taps[start]), "divisor": int(divisor[start])}
            segments = [segment._replace(**shape) for segment in self._segments(windows)]
            yield int(first[start]), firsts.size, segments
            start = stop

    def _segments(self, windows: Taps, period: int = 1) -> list[Segment]:
        inner = self.view.channels
        bounds, origins, spans = self._cut(windows, period)
        places = origins * inner, origins * self.view.columns.index_step, bounds[:-1] * inner
        shapes = spans * inner, np.diff(bounds) * inner, self._patterns(windows, bounds, origins)
        columns = [*places, *shapes, np.full_like(spans, self.picks)]
        return [Segment(*fields) for fields in np.array(columns).T.tolist()]

    def _cut(self, windows: Taps, period: int) -> tuple[Array, Array, Array]:
        """Give the bounds of the segments' outputs, and the start and length of their inputs.

        Each takes as many windows as fit. If any lacks a tap, the last lane must stay free.
        """
        (first, taps, _), inner, lanes = windows, self.view.channels, self.lanes
        vectors, packing, upper = self.room
        numbers, count = np.arange(len(first)), len(first)
        ends = first + (taps - 1) * self.view.columns.windows.dilation + 1
        lows = _suffix_minima(np.where(taps > 0, first, 2**62))
        highs = np.maximum.accumulate(np.where(taps > 0, ends, 0))
        next_short = _suffix_minima(np.where(taps < self.picks * packing, numbers, count))
        roomy, tight = (
            highs.searchsorted(lows + (2 * lanes - n) // inner, "right") for n in (0, 1)
        )
        reach = np.maximum(np.minimum(roomy, next_short), tight)
        if upper:
            low_again = lows[np.minimum(numbers + lanes, count - 1)] - lows < lanes
            reach = np.where(low_again, np.minimum(reach, numbers + lanes), reach)
        reach = np.minimum(reach, numbers + lanes * vectors // packing // inner)
        periods = reach - (reach - numbers) % period
        reach = np.where((periods > numbers) & (reach < count), periods, reach)
        bounds = [0]
        while bounds[-1] < count:
            bounds.append(reach[bounds[-1]])
        starts, stops = bounds[:-1], np.array(bounds[1:])
        spans = np.maximum(highs[stops - 1] - lows[starts], 0)
        return np.array(bounds), np.where(spans > 0, lows[starts], 0), spans

    def _patterns(self, windows: Taps, bounds: Array, origins: Array) -> Array:
        """Give the address of each segment's pattern. Equal ones are stored once."""
        inner, lanes, packing = self.view.channels, self.lanes, self.room.packing
        share, lane = np.divmod(np.arange(lanes), lanes // packing)
        tap = np.arange(self.picks)[:, None] * packing + share
        starts, stops, origins = (
            a.reshape(-1, 1, 1, 1) for a in (bounds[:-1], bounds[1:], origins)
        )
        pixel, channel = np.divmod(
            lane + lanes * np.arange(self.room.vectors)[:, None, None], inner
        )
        first, taps, divisors = (field[np.minimum(starts + pixel, stops - 1)] for field in windows)
        picks = (first - origins + tap * self.view.columns.windows.dilation) * inner + channel
        picks = np.where(tap < taps, picks, 2 * lanes - 1)
        parts = (
            divisors.astype(self.reducer.divisor).view(np.uint8),
            simd.encode_permutation(picks, self.reducer.accumulator),
        )
        patterns = np.concatenate([part.reshape(*picks.shape[:2], -1) for part in parts], axis=2)
        distinct: dict[bytes, int] = {}
        kinds = np.array([distinct.setdefault(each.tobytes(), len(distinct)) for each in patterns])
        table = self.tables.add(np.frombuffer(b"".join(distinct), np.uint8))
        return table + kinds * patterns[0].nbytes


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
