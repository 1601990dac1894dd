"""Collapses an array to the ``(*outer, planes, rows, columns, inner)`` that pooling loops walk."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.pooling.walk import Axis
from ..._kernels.records import Tables
from ..._runtime.layout import dense_steps
from ..._window import Adaptive, Sliding, Taps, Transposed, Windows
from ..description import Pooling

# From this size on, sliding windows that cover their axes are worth the global pooling loop.
_GLOBAL_SIZE = 6


class Dimension(NamedTuple):
    """One or more merged axes."""

    windows: Windows
    step: int = 0
    index_step: int = 0

    @property
    def pooled(self) -> bool:
        return self.windows != unpooled(self.windows.length)

    def first_window(self) -> Dimension:
        """Give one window with the most taps, from position 0 on, that has a divisor of 1."""
        length, taps = self.windows.length, max(self.windows.most_taps, 1)
        return self._replace(windows=Sliding(length, 1, taps, 1, self.windows.dilation, 0, (0, 1)))


def unpooled(length: int) -> Sliding:
    return Sliding(length, length, 1)


def nominal_taps(windows: Windows) -> int:
    """Count the taps of a whole window, from the attributes alone where they tell."""
    if isinstance(windows, Transposed):
        return (-(-windows.forward.span // windows.period) - 1) // windows.dilation + 1
    return windows.size if isinstance(windows, Sliding) else windows.most_taps


ABSENT = Dimension(unpooled(1))


class View(NamedTuple):
    outer: list[Dimension]  # the fastest first
    planes: Dimension
    rows: Dimension
    columns: Dimension
    inner: Dimension
    counts: bool  # whether windows have divisors

    @property
    def channels(self) -> int:
        return self.inner.windows.length

    @property
    def layers(self) -> int:
        return math.prod(dimension.windows.most_taps for dimension in self.outer)

    @property
    def window_rows(self) -> int:
        """Count the input rows under a whole window."""
        return math.prod(nominal_taps(dimension.windows) for dimension in (*self.outer, self.rows))

    @property
    def reach(self) -> int:
        """Bound the offset from any window's first tap to its highest."""
        return sum(
            max((windows.most_taps - 1) * windows.dilation * step, 0)
            for windows, step, _ in (*self.outer, self.rows, self.columns)
            if windows.length
        )

    @property
    def row_count(self) -> int:
        return math.prod(d.windows.count for d in (*self.outer, self.planes, self.rows))

    @property
    def contiguous(self) -> bool:
        """Whether each row is one run of memory."""
        return self.dense_channels and (
            self.columns.step == self.channels or self.columns.windows.length <= 1
        )

    @property
    def dense_channels(self) -> bool:
        return self.channels == 1 or self.inner.step == 1

    def with_channels_as_columns(self) -> View:
        every = [*reversed(self.outer), self.planes, self.rows, self.columns, self.inner]
        return _assign([d for d in every if d != ABSENT], ABSENT, self.counts)

    def with_rows_grouped(self, most: int) -> View:
        """Make planes of unpooled rows, so that a vector can take in several short ones."""
        windows, step, index_step = self.rows
        if self.rows.pooled or self.planes != ABSENT or self.outer:
            return self
        size = max(n for n in range(1, most + 1) if windows.length % n == 0)
        if size in (1, windows.length):
            return self
        planes = Dimension(unpooled(windows.length // size), step * size, index_step * size)
        return self._replace(planes=planes, rows=self.rows._replace(windows=unpooled(size)))

    def taps(self, dimension: Dimension, outputs: np.ndarray) -> Taps:
        taps = dimension.windows.taps(outputs)
        return taps if self.counts else taps._replace(divisor=np.ones_like(outputs))

    def axis(self, dimension: Dimension, tables: Tables, tabulate: bool = True) -> Axis:
        """Tabulate a dimension's windows for the kernels."""
        windows, step, index_step = dimension
        run = windows.steady if windows.period == 1 and windows.steady else range(1)
        entries = 0
        if tabulate:
            outputs = np.concatenate([np.arange(run.start + 1), np.arange(run.stop, windows.count)])
            taps = self.taps(dimension, outputs)
            first = taps.first - (outputs >= run.stop) * (len(run) - 1) * windows.advance
            entries = tables.add(np.array(taps._replace(first=first)).T)  # `locate` adds it back
        advance, dilation = windows.advance, windows.dilation
        return Axis(
            windows.count, entries, run.start, len(run) - 1,
            advance, _wrap(advance * step), _wrap(advance * index_step),
            step, index_step, _wrap(dilation * step), _wrap(dilation * index_step),
        )  # fmt: skip


def _wrap(step: int) -> int:
    """Fit a field with a step so long that it is never taken."""
    return step if abs(step) < 2**62 else 0


def collapse(
    pooling: Pooling, shape: Sequence[int], steps: Sequence[int], order: Sequence[int]
) -> View:
    index_steps = dense_steps(shape, pooling.indexed or ())
    is_global = all(_covers(w) or w == unpooled(w.length) for w in pooling.windows.values())
    merged: list[Dimension] = []
    for axis in order:
        windows = _simplest(pooling.windows.get(axis, unpooled(shape[axis])), is_global)
        dimension = Dimension(windows, steps[axis], index_steps[axis])
        if windows == ABSENT.windows:
            continue
        joined = _join(merged[-1], dimension) if merged else None
        merged[-1 if joined else len(merged) :] = [joined or dimension]
    has_channels = len(merged) > 1 and merged[-2].pooled and not merged[-1].pooled
    inner = merged.pop() if has_channels else ABSENT
    return _assign(merged, inner, pooling.counts)


def _assign(dimensions: list[Dimension], inner: Dimension, counts: bool) -> View:
    columns = dimensions.pop() if dimensions else ABSENT
    rows = dimensions.pop() if dimensions else ABSENT
    planes = dimensions.pop() if dimensions and not dimensions[-1].pooled else ABSENT
    return View(dimensions[::-1], planes, rows, columns, inner, counts)


def _covers(windows: Windows) -> bool:
    if not isinstance(windows, Sliding):
        return windows == Adaptive(windows.length, 1)
    whole = (windows.count, windows.size, windows.dilation, windows.before) == (
        1,
        windows.length,
        1,
        0,
    )
    return whole and windows.length >= _GLOBAL_SIZE


def _simplest(windows: Windows, is_global: bool) -> Windows:
    if windows == Adaptive(windows.length, windows.length) and windows.length > 1:
        return unpooled(windows.length)
    return Adaptive(windows.length, 1) if is_global and _covers(windows) else windows


def _join(slow: Dimension, fast: Dimension) -> Dimension | None:
    a, b = slow.windows, fast.windows
    in_memory = slow.step == fast.step * b.length
    in_index = slow.index_step == fast.index_step * b.length
    if not (1 in (a.length, b.length) or (in_memory and in_index)):
        return None
    kept = slow if b.length == 1 else fast
    if not slow.pooled and not fast.pooled:
        return kept._replace(windows=unpooled(a.length * b.length))
    if not (isinstance(a, Adaptive) and isinstance(b, Adaptive)):
        return None
    if (b.count == 1 and a.period == 1) or a.length == b.length == 1:
        return kept._replace(windows=Adaptive(a.length * b.length, a.count * b.count))
    return None
