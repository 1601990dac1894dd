"""What all loop orders have in common."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from ...._kernels.pooling.parts import Parts, Unrolled
from ...._kernels.pooling.reducers import Reducer
from ...._kernels.pooling.walk import Axis, Tile
from ...._kernels.records import Tables
from ...._spec.arguments import Array
from ...._window import Adaptive, Sliding, Windows
from ..view import View, nominal_taps

TASKS = 64  # enough to balance any usual number of threads
PREFETCH_BYTES = 4096  # far enough ahead to hide the latency of main memory
UNROLLED = 7  # the longest window side that gets code of its own
FLOAT32_TERMS = 128  # the longest run of additions that stays within 1e-5


class Setup(NamedTuple):
    """A loop order's part of a job."""

    build: Callable[..., Any]
    choices: tuple[Hashable, ...]
    view: View  # as the kernel is to walk it
    rows: Axis
    columns: Axis
    tiles: Array
    lane_indices: Array
    ahead: int
    band: int = 2**62
    layout: int = 0
    scratch: int = 0
    grain: int = 1


class Loop:
    """A loop order, applied to one view."""

    def __init__(self, view: View, reducer_for: Callable[[bool], Reducer]) -> None:
        self.view, self.windows = view, view.columns.windows
        self.taps = nominal_taps(self.windows)
        self.reducer = reducer_for(self.has_long_sums())
        self.accumulator = self.reducer.accumulator

    def has_long_sums(self) -> bool:
        """Tell whether a sum may take too many additions in a row for float32."""
        return self.view.window_rows > FLOAT32_TERMS

    def cycles(self) -> float:
        """Estimate the cost of an output pixel, or give infinity if the loop does not apply.

        For sliding windows this depends on the attributes and the channels alone, so that
        another shape gets the same kernel.
        """
        raise NotImplementedError

    def setup(self, parts: Parts, tables: Tables) -> Setup:
        raise NotImplementedError

    def unrolled(self) -> Unrolled:
        """Fix the extents of small windows. An adaptive one's would vary with the shape."""
        view = self.view
        rows = nominal_taps(view.rows.windows)
        taps = 0 if isinstance(self.windows, Adaptive) or self.taps > UNROLLED else self.taps
        if rows > UNROLLED or any(
            isinstance(d.windows, Adaptive) for d in (*view.outer, view.rows)
        ):
            return Unrolled(taps=taps)
        return Unrolled(
            view.window_rows // rows * (view.window_rows <= 9),
            rows,
            taps,
            new_taps(view.rows.windows),
        )

    def ahead(self, parts: Parts) -> int:
        """Count the elements by which to prefetch.

        Past a row's end lies another row of the same windows. So unless rows are very long, the
        distance is whole rows of windows.
        """
        (windows, step, _), near = self.view.rows, PREFETCH_BYTES // parts.source.itemsize
        below = -(-windows.advance // windows.period) * step
        return -(-near // below) * below if step < below <= 64 * near and step <= 4 * near else near

    def pixel_indices(self, count: int) -> Array:
        """Give the index of each of some neighbouring elements, from that of the first."""
        view = self.view
        pixel, channel = np.divmod(np.arange(count if self.reducer.indexed else 0), view.channels)
        return pixel * view.columns.index_step + channel * view.inner.index_step

    def shared_tiles(self, width: int, describe: Callable[[range], Tile]) -> Array:
        """Tile a row, describing those away from its ends once for all."""
        view, windows = self.view, self.windows
        starts = np.arange(0, windows.count, width)
        steady = windows.steady if width % windows.period == 0 else range(0)
        alike = (starts >= steady.start) & (starts + width <= steady.stop)
        tiles = np.empty((len(starts), len(Tile._fields)), np.int64)
        for number in [*np.flatnonzero(~alike), *np.flatnonzero(alike)[:1]]:
            start = int(starts[number])
            tiles[number] = describe(range(start, min(start + width, windows.count)))
        if alike.sum() > 1:
            shift = width // windows.period * windows.advance
            steps = shift * view.channels, shift * view.columns.index_step, width * view.channels
            moves = np.arange(alike.sum())[:, None] * np.array(Tile(0, 0, *steps, 0, 0))
            tiles[alike] = tiles[alike.argmax()] + moves
        return tiles


def new_taps(windows: Windows) -> int:
    """Count the last taps of a window that the one before did not have."""
    return min(nominal_taps(windows), windows.stride) if isinstance(windows, Sliding) else 1
