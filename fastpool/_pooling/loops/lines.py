"""Folds the rows of windows into lines of scratch memory, for a loop to work along."""

from ... import _simd as simd
from ..._runtime.layout import round_up
from ..._runtime.records import Count, Elements, Record
from ..._simd import Pointer, Vector
from ..._spec.dtypes import FLOAT64, INT64
from ..reducers.base import Reducer
from ..states import Lines, Reduction
from ..walk import Block
from .base import Setup

_LINES_BYTES = 16384  # so that they stay in the first-level cache
_MOST_LINES = 64
_SPARE = 512  # lanes after the lines, which whole vectors may reach into


class Settings(Record):
    tile: Count  # windows
    pitch: Elements  # from one line to the next
    lines: Count
    capacity: Elements


def _fold_lanes(reducer: Reducer) -> int:
    return 2 * simd.lanes_of(reducer.accumulator)


def room_in_line(reducer: Reducer) -> int:
    """Count the lanes that a line should have at the most."""
    return _LINES_BYTES // reducer.state_bytes


def lay_out(reducer: Reducer, channels: int, tile: int, pixels: int) -> Setup:
    """Make room for lines of so many `pixels`, which is what `tile` windows may need."""
    pitch = round_up((pixels or 1) * channels, _fold_lanes(reducer))
    lines = room_in_line(reducer) // pitch or 1
    lines = lines if lines < _MOST_LINES else _MOST_LINES
    capacity = lines * pitch + _SPARE
    settings = Settings.pack(tile=tile, pitch=pitch, lines=lines, capacity=capacity)
    return Setup(settings, capacity * reducer.state_bytes + 3 * 8 * lines)


class FoldedRows:
    """A line for each row of a block."""

    def __init__(self, reduction: Reduction, channels: int) -> None:
        self.reduction, self.channels = reduction, channels
        self.settings = settings = Settings.read(reduction.job.settings)
        self.lines = Lines(reduction.reducer, reduction.job.scratch, settings.capacity)
        self.divisors = Pointer(self.lines.end, FLOAT64)  # the rows' share, for each line
        # The first row and the taps of each row of windows. Blocks of whole planes share those.
        self._rows = Pointer(self.divisors.at(settings.lines), INT64)
        self._tabulated = simd.Variable((simd.integer(-1), simd.integer(0)))
        self.end = self._rows.at(2 * settings.lines)

    def cells_under(self, first: Vector, stop: Vector) -> tuple[Vector, Vector]:
        """Give the pixels that the windows from `first` up to `stop` begin and end at."""
        columns = self.reduction.job.columns
        begin, last = (
            simd.clamp(columns.taps(first).first, 0, columns.length),
            columns.taps(stop - 1),
        )
        return begin, simd.clamp(last.first + last.taps, begin, columns.length)

    def _tabulate(self, block: Block) -> None:
        first_row, lines = self._tabulated.get()
        with simd.when(
            block.first_row.differs(first_row)
            | (block.planes * block.rows > lines)
            | block.opens_sheet
        ):
            for row in simd.loop(0, block.rows):
                first, taps, share = self.reduction.job.rows.taps(block.first_row + row)
                self._rows.store(2 * row, simd.from_scalars([first, taps]))
                for plane in simd.loop(0, block.planes):
                    self.divisors.store(plane * block.rows + row, share.astype(FLOAT64))
            self._tabulated.set((block.first_row, block.planes * block.rows))

    def fill(self, block: Block, begin: Vector, end: Vector) -> None:
        """Fold the pixels from `begin` up to `end`. The rest of a line is litter."""
        reduction, job, channels = self.reduction, self.reduction.job, self.channels
        lanes, extent = _fold_lanes(reduction.reducer), job.rows
        length = (end - begin) * channels
        ahead = simd.where(block.rows.equals(extent.outputs), block.ahead, extent.advance())
        self._tabulate(block)
        for plane in simd.loop(0, block.planes):
            for row in simd.loop(0, block.rows):
                line, first, taps = (
                    plane * block.rows + row,
                    self._rows.load(2 * row),
                    self._rows.load(2 * row + 1),
                )
                top = block.plane(plane)[0].moved(first * extent.step, first * extent.index_step)
                for at in simd.loop(0, length, lanes):
                    place = top.moved(begin * channels + at, begin * job.columns.index_step)
                    start, indices = reduction.reducer.identity(lanes), self._indices(at, lanes)
                    state = reduction.fold_rows(
                        start, block.layers, place, taps, indices, length - at, ahead
                    )
                    self.lines.store(line * self.settings.pitch + at, state)

    def _indices(self, first: Vector, lanes: int) -> Vector | None:
        if self.channels > 1 or (indices := self.reduction.lane_indices(lanes, 1)) is None:
            return self.reduction.row_indices(first, lanes)
        return indices + first * self.reduction.job.columns.index_step
