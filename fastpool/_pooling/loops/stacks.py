"""Modes and quantiles of small windows: each lane has a window, and a *stack* has a vector per tap.

Where every lane's window is whole and has no hole, the stack is loaded straight from the source.
Elsewhere it is first *staged* on the side, with a note of the cells that are present.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Operand, Pointer, Variable, Vector, where
from ..._spec.arguments import Shape
from ..._spec.dtypes import BOOL, INT64
from ..job import TASKS, Traits
from ..reducers.base import Cells
from ..states import copy_within
from ..view import Dimension
from ..walk import Block, divide_round_up, walk
from . import lanewise
from .base import LARGEST_STEP, PREFETCH_BYTES, Setup
from .whole import Statistic, WholeWindows, WindowLoop

_TILE = 256  # vectors
_LEAST_ROWS = 8  # that a thread takes at a time, so that few lack a partner
_MOST_COMPARED = 32  # cells of a mode
_MOST_SORTED = 81
_LEAST_BISECTED, _MOST_BISECTED = 50, 255  # cells, which must be integers of 8 or 16 bits
_LARGEST_STRIDE = 8  # at which lanes are picked out of wider loads


@dataclass(frozen=True)
class Form:
    sizes: tuple[int, int, int]  # of a window: layers, rows and columns
    slot_steps: tuple[int, ...]  # of each of those, so that a stack is in row-major order
    lanes: int
    by_pixel: bool  # a vector has the channels of only one pixel
    # If lanes are picked out of wider loads, the columns' steps and the channels. Otherwise 1.
    stride: int
    dilation: int
    channels: int
    rank: int  # of the quantile in a whole window
    interpolates: bool  # there, between that rank and the next
    bisects: bool
    pairs: bool  # two rows of windows that share all lines but one are pooled together

    def slot(self, layer: Operand, row: Operand, tap: Operand) -> Operand:
        return sum(map(operator.mul, (layer, row, tap), self.slot_steps))

    @property
    def cells(self) -> int:
        return math.prod(self.sizes)

    @property
    def wide(self) -> int:
        """The elements of one load."""
        return self.lanes * self.stride


class _Row(NamedTuple):
    """The source of a row of windows."""

    block: Block
    top: Vector  # the offset of column 0, in the first row and layer that are on the input
    rows: Vector
    layers: Vector
    together: Vector  # 2 if the next row of windows is pooled with it, or else 1


class _Kernel:
    def __init__(self, windows: WholeWindows, form: Form) -> None:
        self.windows, self.form, self.job = windows, form, windows.job
        job, self.columns = self.job, self.job.columns.sliding()
        self.lowest, self.limit = job.source_bounds()
        self.channels: Operand = form.channels if form.stride > 1 else job.channels.length
        self.line = job.columns.length * self.channels  # elements in a row of the source
        self.tap_step = (form.dilation if form.stride > 1 else job.columns.dilation) * self.channels
        self.row_step = job.rows.dilation * job.rows.step
        self.counter = np.dtype(f"u{windows.dtype.itemsize}")
        room = form.cells * form.lanes * windows.dtype.itemsize
        self.staged = Pointer(simd.stack(room), windows.dtype)
        self.presence = Pointer(simd.stack(room), self.counter)

    def run(self) -> None:
        job, tile = self.job, _TILE * self.form.lanes
        for block in walk(job, divide_round_up(job.row_length, tile), 2**20):
            start = block.tile * tile
            stop = simd.minimum(start + tile, job.row_length)
            layers = simd.integer(1) if block.layers.count is None else block.layers.count
            for plane in simd.loop(0, block.planes):
                origin, target = block.plane(plane)
                done = Variable(simd.integer(0))
                for _ in simd.loop_while(lambda: done.get() < block.rows):  # noqa: B023
                    number = block.first_row + done.get()
                    first, rows, _ = job.rows.taps(number)
                    together = simd.integer(1)
                    if self.form.pairs:
                        pair = rows + job.rows.taps(number + 1).taps
                        fits = pair.equals(2 * self.form.sizes[1]) & (done.get() + 1 < block.rows)
                        together += fits.astype(INT64)
                    row = _Row(block, origin.offset + first * job.rows.step, rows, layers, together)
                    self._pool_row(row, target + done.get() * job.row_length, start, stop)
                    done.set(done.get() + together)

    def _pool_row(self, row: _Row, target: Vector, start: Vector, stop: Vector) -> None:
        form, columns, (layers, rows, taps) = self.form, self.columns, self.form.sizes
        reach = (taps - 1) * self.tap_step
        down = (rows - 2 + row.together) * self.row_step
        highest = row.top + simd.maximum(down, 0) + row.block.layers.highest
        # The last element at which the first tap's loads may start without leaving the array.
        last = self.limit - highest - reach - form.wide
        enough = self.windows.constants.min_count <= form.cells
        whole = row.rows.equals(rows) & row.layers.equals(layers) & enough
        lines = [
            row.top + self._layer_offset(row, layer) + number * self.row_step
            for layer in range(layers)
            for number in range(rows)
        ]
        if form.pairs:  # a row that has no partner is pooled twice
            lines.append(row.top + where(row.together > 1, down, 0))
        targets = [target, target + (row.together - 1) * self.job.row_length][: 1 + form.pairs]
        at, undo, clean = Variable(start), Variable(start), Variable(simd.full(True, BOOL))

        def locate() -> tuple[Vector, Vector]:
            """Give the element of the next vector's first tap, and how many lanes are outputs."""
            count, first = simd.minimum(stop - at.get(), form.lanes), at.get() * form.stride
            if form.by_pixel:
                column, channel = at.get() / self.channels, at.get() % self.channels
                count = simd.minimum(count, self.channels - channel)
                first = column * columns.stride * self.channels + channel
            return first - columns.before * self.channels, count

        # A vector's windows lie on the input if it starts from `low` on, and before `high`.
        low, high = (column * self.channels for column in columns.whole())
        high = where(high >= stop, stop, high if form.by_pixel else high - form.lanes + 1)

        def goes_on() -> Vector:
            return (at.get() < high) & (locate()[0] <= last) & clean.get()

        for _ in simd.loop_while(lambda: at.get() < stop):
            clean.set(simd.full(True, BOOL))
            with simd.when(whole & (at.get() >= low)):
                for _ in simd.loop_while(goes_on):
                    first, count = locate()
                    places = [each + at.get() for each in targets]
                    clean.set(self._pool_whole(lines, first, places, count))
                    undo.set(at.get())  # so that no address has to wait for `clean`
                    # With a constant step, LLVM would keep a pointer for each tap, and spill them.
                    at.set(at.get() + count)
                at.set(where(clean.get(), at.get(), undo.get()))
            with simd.when(at.get() < stop):
                first, count = locate()
                for number in simd.loop(0, row.together):
                    one = row._replace(top=row.top + number * self.row_step)
                    place = target + number * self.job.row_length + at.get()
                    self._pool_staged(one, first, place, count)
                at.set(at.get() + count)

    def _layer_offset(self, row: _Row, layer: Operand) -> Operand:
        """Give a layer's offset from the first, or 0 if the window has no such layer."""
        if row.block.layers.count is None:
            return 0
        return row.block.layers.place(where(row.layers > layer, layer, 0)).offset

    def _picked(self, cells: Cells, phase: int) -> Cells:
        """Keep one pixel of each stride."""
        form = self.form
        if form.stride == 1:
            return cells
        lanes = np.arange(form.wide).reshape(-1, form.stride, form.channels)[:, phase].ravel()
        value, masked = (
            each if each is None else simd.shuffle(each, [*lanes]) for each in cells[:2]
        )
        assert value is not None
        return Cells(value, masked)

    def _pool_whole(
        self, lines: list[Vector], first: Vector, targets: list[Vector], count: Vector
    ) -> Vector:
        """Pool windows that lie on the input, and tell whether they were free of holes and NaN."""
        form, windows, (_, rows, taps) = self.form, self.windows, self.form.sizes
        loaded = []
        for number, line in enumerate(lines):
            if form.stride > 1 or number % rows == rows - 1 or number == len(lines) - 1:
                ahead = PREFETCH_BYTES // windows.values.dtype.itemsize
                windows.values.prefetch(line + first + ahead, form.wide)
            for tap in range(taps):
                phase = tap * form.dilation % form.stride
                offset = line + first + tap * self.tap_step - phase * form.channels
                loaded.append(self._picked(windows.read(offset, form.wide), phase))
        stack, flaws = [cells.value for cells in loaded], [windows.absent(each) for each in loaded]
        if windows.nan_wins:  # one comparison tests two
            flaws += [a.isnan() | b.isnan() for a, b in zip(stack[::2], stack[1::2], strict=False)]
            flaws.append(stack[-1].isnan())
        flawed = functools.reduce(operator.or_, flaws).any()
        results = [self._mode(stack)] if windows.statistic.is_mode else self._quantiles(stack)

        def write(count: Vector | None) -> None:
            for target, result in zip(targets, results, strict=True):
                windows.write(target, result, count)

        simd.branch(count >= form.lanes, lambda: write(None), lambda: write(count))
        return ~flawed

    def _mode(self, stack: list[Vector]) -> Vector:
        form, encode = self.form, self.windows.encode
        slots = [form.slot(*place) for place in itertools.product(*map(range, form.sizes))]
        stack = [stack[slots.index(slot)] for slot in range(form.cells)]
        if form.cells <= 4:
            return encode(lanewise.most_frequent(stack))
        # Labels come in patches, within which there is nothing to count.
        mixed = functools.reduce(operator.or_, [stack[0].differs(cell) for cell in stack[1:]])
        arms = lambda: lanewise.most_frequent(stack), lambda: stack[0]
        return encode(simd.branch(mixed.any(), *arms, likely=None))

    def _quantiles(self, stack: list[Vector]) -> list[Vector]:
        """Give the encoded result of each row of windows. A pair sorts its shared lines once."""
        windows, form, taps = self.windows, self.form, self.form.sizes[2]
        if form.pairs:
            shared = lanewise.network_sort(stack[taps:-taps])
            own = map(lanewise.network_sort, (stack[:taps], stack[-taps:]))
            found = [self._of_sorted(shared, each) for each in own]
        else:
            found = [self._select(stack, form.interpolates)]
        if not form.interpolates:
            return [windows.encode(lower) for lower, _ in found]
        fraction = windows.rank(simd.integer(form.cells))[1]
        return [windows.between(lower, upper, fraction) for lower, upper in found]

    def _select(self, stack: list[Vector], with_next: bool) -> tuple[Vector, Vector]:
        """Give the cells of the quantile's rank and, if asked, of the next."""
        if self.form.bisects:
            return lanewise.bisect(stack, self.form.rank, with_next)
        half = len(stack) // 2
        return self._of_sorted(*map(lanewise.network_sort, (stack[:half], stack[half:])))

    def _of_sorted(self, a: list[Vector], b: list[Vector]) -> tuple[Vector, Vector]:
        ranks = self.form.rank, min(self.form.rank + 1, self.form.cells - 1)
        # Adding 0 makes -0.0 the same as 0.0, whose order would depend on the pairing of rows.
        lower, upper = (lanewise.of_rank(a, b, rank) + 0 for rank in ranks)
        return lower, upper

    def _pool_staged(self, row: _Row, first: Vector, target: Vector, count: Vector) -> None:
        windows, lanes = self.windows, self.form.lanes
        offsets = range(0, self.form.cells * lanes, lanes)
        cells, has_nan = self._stage(row, first)
        if windows.statistic.is_mode:
            stack = [self.staged.load(at, lanes) for at in offsets]
            present = [self.presence.load(at, lanes).astype(BOOL) for at in offsets]
            result = windows.encode(lanewise.most_frequent(stack, present))
        else:
            rank, fraction = windows.rank(cells)
            self._plug_holes(self.form.rank - rank)
            stack = [self.staged.load(at, lanes) for at in offsets]
            result = windows.between(*self._select(stack, True), fraction)
        windows.write_checked(target, result, cells, has_nan, count)

    def _stage(self, row: _Row, first: Vector) -> tuple[Vector, Vector]:
        """Copy a stack aside. Give each lane's count of cells, and whether it has a NaN."""
        form, windows, lanes = self.form, self.windows, self.form.lanes
        found = Variable((simd.full(0, self.counter, lanes), simd.full(False, BOOL, lanes)))
        for tap in simd.loop(0, form.sizes[2]):
            element = first + tap * self.tap_step
            inside = self._lanes_before(self.line - element) & ~self._lanes_before(-element)
            for layer in simd.loop(0, form.sizes[0]):
                top = row.top + self._layer_offset(row, layer) + element
                for number in simd.loop(0, form.sizes[1]):
                    exists = (layer < row.layers) & (number < row.rows)
                    offset = where(exists, top + number * self.row_step, self.lowest)
                    value, masked, _ = self._picked(self._read_anywhere(offset), 0)
                    present = inside & simd.spread(exists, lanes)
                    if windows.statistic.fills:
                        value = where(present, value, windows.fill(lanes))
                        masked = None if masked is None else masked & present
                        present = simd.full(True, BOOL, lanes)
                    present &= ~windows.absent(Cells(value, masked))
                    slot = form.slot(layer, number, tap)
                    self.staged.store_raw(slot * lanes, value)
                    self.presence.store_raw(slot * lanes, present.astype(self.counter))
                    cells, has_nan = found.get()
                    has_nan |= present & value.isnan()
                    found.set((cells + present.astype(self.counter), has_nan))
        return found.get()

    def _lanes_before(self, elements: Vector) -> Vector:
        """Tell which lanes come from the first so many elements of a load."""
        form = self.form
        pixels = divide_round_up(simd.clamp(elements, 0, form.wide), form.stride * form.channels)
        return simd.arange(form.lanes, self.counter) < pixels * form.channels

    def _read_anywhere(self, offset: Vector) -> Cells:
        """Read a load's worth. Whatever would lie outside the array is litter."""
        wide = self.form.wide

        def load(pointer: Pointer) -> Vector:
            return copy_within(pointer, offset, wide, self.lowest, self.limit).load(0, wide)

        mask = self.windows.mask
        return Cells(load(self.windows.values), load(mask).astype(BOOL) if mask else None)

    def _plug_holes(self, lows: Vector) -> None:
        """Make so many absent cells the lowest value, and the others the highest.

        That moves each lane's quantile to the rank that it has in a whole window.
        """
        dtype, lanes, left = self.windows.dtype, self.form.lanes, Variable(lows)
        low, high = -math.inf, math.inf
        if dtype.kind != "f":
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        for at in simd.loop(0, self.form.cells * lanes, lanes):
            absent = self.presence.load(at, lanes).equals(0)
            sinks = absent & left.get().differs(0)
            value = where(sinks, low, where(absent, high, self.staged.load(at, lanes)))
            self.staged.store_raw(at, value)
            left.set(left.get() - sinks.astype(self.counter))


def emit(arguments: Arguments, traits: Traits, statistic: Statistic, form: Form) -> None:
    _Kernel(WholeWindows(arguments, traits, statistic), form).run()


class Stacks(WindowLoop):
    emit = emit

    @property
    def effort(self) -> float:  # type: ignore[override]
        columns = self.view.columns.sliding
        assert columns
        return 1 + self.pooling.volume / columns.stride**2 / 2

    def _dimensions(self) -> tuple[Dimension, Dimension, Dimension]:
        layers = next((each for each in self.view.outer if each.pooled), Dimension())
        return layers, self.view.rows, self.view.columns

    def _bisects(self) -> bool:
        narrow = self.source.kind in "biu" and self.source.itemsize <= 2
        return narrow and _LEAST_BISECTED * self.source.itemsize <= self.pooling.volume

    def _pairs(self) -> bool:
        rows = self.view.rows.sliding
        sorts = self.pooling.operation != "mode" and not self._bisects() and not self.view.layered
        return bool(sorts and rows and rows.size > 2 and rows.stride == rows.dilation == 1)

    def setup(self, shape: Shape, result_shape: Shape, reducer: Statistic) -> Setup:
        rows = self.view.rows.length(result_shape) * self.view.planes.length(shape)
        return Setup(grain=min(_LEAST_ROWS * TASKS // rows + 1, TASKS // 8))

    def applies(self) -> bool:
        view, columns = self.view, self.view.columns.sliding
        if not (columns and view.contiguous and all(each.sliding for each in view.dimensions)):
            return False
        if sum(each.pooled for each in view.outer) > 1 or columns.dilation > LARGEST_STEP:
            return False
        most = _MOST_BISECTED if self._bisects() else _MOST_SORTED
        most = _MOST_COMPARED if self.pooling.operation == "mode" else most
        fills_lanes = columns.stride <= _LARGEST_STRIDE or not view.known_channels
        return fills_lanes and self.pooling.volume <= most

    def choices(self, reducer: Statistic) -> tuple[Form]:
        dimensions, columns = self._dimensions(), self.view.columns.sliding
        assert columns
        layers, rows, taps = (each.sliding.size for each in dimensions if each.sliding)
        axes = [each.axes for each in dimensions]
        sizes = list(zip(axes, (layers, rows, taps), strict=True))
        picks = columns.stride > 1 and bool(self.view.known_channels)
        channels = self.view.known_channels if picks else 1
        register = simd.lanes_of(simd.register_dtype(self.source))
        place = 0 if reducer.is_mode else (self.pooling.volume - 1) * self.pooling.quantile
        form = Form(
            sizes=(layers, rows, taps),
            slot_steps=tuple(math.prod(n for other, n in sizes if other > own) for own in axes),
            lanes=max(register // channels, 1) * channels,
            by_pixel=columns.stride > 1 and not picks,
            stride=columns.stride if picks else 1,
            dilation=columns.dilation if picks else 1,
            channels=channels,
            rank=math.floor(place),
            interpolates=place % 1 > 0,
            bisects=self._bisects(),
            pairs=self._pairs(),
        )
        return (form,)
