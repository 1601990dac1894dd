"""Windows that move on by at most a cell from one output to the next, as a gradient's do.

The rows of the windows are first folded into lines. A vector of outputs then finds each of its taps
within a few neighbouring cells of a line, and picks them out with a permutation.
"""

from __future__ import annotations

from dataclasses import dataclass

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Pointer, Variable, Vector
from ..._spec.arguments import Shape
from ..._spec.dtypes import INT32
from ..._spec.windows import Sliding, Transposed
from ..job import Traits
from ..reducers.base import Reducer
from ..states import NO_SCRIBBLING, LaneMask, Reduction, shuffled
from ..walk import Block, divide_round_up
from . import lines
from .base import Loop, Setup

MOST_TAPS = 4
_TILE = 512  # outputs, unless one stride is longer
_LONGEST_TILE = 2048


@dataclass(frozen=True)
class Form:
    channels: int
    taps: int  # the most that a window has
    periodic: bool  # the windows of all tiles away from the ends are alike


class _Kernel:
    def __init__(self, reduction: Reduction, form: Form) -> None:
        self.reduction, self.form, self.reducer = reduction, form, reduction.reducer
        self.job, self.rows = reduction.job, lines.FoldedRows(reduction, form.channels)
        self.lanes = max(simd.lanes_of(self.reducer.accumulator), 8)
        # For each element of a tile: where its first tap is in the line, and how many it has.
        self.firsts = Pointer(self.rows.end, INT32)
        self.counts = self.firsts.moved(self.rows.settings.tile * form.channels + 2 * self.lanes)

    def run(self) -> None:
        columns, tile = self.job.columns, self.rows.settings.tile
        # Whether the table is that of the tiles that are alike.
        holds_inner = Variable(simd.full(False, bool))
        tabulated = Variable(simd.integer(-1))
        for block in self.reduction.blocks(
            divide_round_up(columns.outputs, tile), self.rows.settings.lines
        ):
            start = block.tile * tile
            stop = simd.minimum(start + tile, columns.outputs)
            first, last = columns.taps(start), columns.taps(stop - 1)
            begin, end = self.rows.cells_under(start, stop)
            is_inner = (begin > 0) & (end < columns.length) & (stop - start).equals(tile)
            is_inner &= (last.first < columns.length - 1) & self.form.periodic
            self.rows.fill(block, begin, end)
            is_flat = first.first.equals(last.first) & first.taps.equals(1) & last.taps.equals(1)
            is_flat &= (stop - start) * self.form.channels >= self.lanes
            with simd.when(is_flat):
                self._repeat(block, start, stop)
            with simd.when(~is_flat):
                with simd.when(
                    tabulated.get().differs(block.tile) & ~(is_inner & holds_inner.get())
                ):
                    self._tabulate(start, stop, begin)
                    holds_inner.set(is_inner)
                tabulated.set(block.tile)
                self._expand(block, start, stop)

    def _repeat(self, block: Block, start: Vector, stop: Vector) -> None:
        """Write a tile whose outputs all have the same one tap, as those of a global pooling do."""
        job, channels, lanes = self.job, self.form.channels, self.lanes
        length, divisor = (stop - start) * channels, self.reduction.divisor(block, 1, 1, lanes)
        for line in simd.loop(0, block.planes * block.rows):
            pixel = self.rows.lines.load(line * self.rows.settings.pitch, lanes)
            opening, closing = (
                shuffled(pixel, [lane % channels for lane in range(first, first + lanes)])
                for first in (0, -lanes)
            )
            target = block.target + line * job.row_length + start * channels
            for at in simd.loop(0, length - lanes, lanes - lanes % channels):
                self.reduction.write(target + at, opening, divisor)
            self.reduction.write(target + length - lanes, closing, divisor)

    def _tabulate(self, start: Vector, stop: Vector, begin: Vector) -> None:
        channels, columns, dtype = self.form.channels, self.job.columns, self.firsts.dtype
        for pixel in simd.loop(
            0, divide_round_up((stop - start) * channels + self.lanes, channels)
        ):
            window = columns.taps(simd.minimum(start + pixel, stop - 1))
            first = simd.clamp(window.first, begin, columns.length) - begin
            for channel in range(channels):
                at = pixel * channels + channel
                self.firsts.store(at, (first * channels + channel).astype(dtype))
                self.counts.store(at, window.taps.astype(dtype))

    def _expand(self, block: Block, start: Vector, stop: Vector) -> None:
        job, form, lanes, reduction = self.job, self.form, self.lanes, self.reduction
        length, itemsize = (stop - start) * form.channels, self.reducer.accumulator.itemsize
        reach = lanes * (1 if form.channels == 1 else 2)
        is_alone = (length <= lanes) & length.equals(job.row_length)
        limit = simd.where(is_alone, block.end_target, NO_SCRIBBLING)
        divisor = reduction.divisor(block, 1, 1, lanes)
        results, ahead = (
            job.buffers.values.pointer(job.traits.values),
            block.end_target - block.target,
        )
        for wanted in simd.loop(0, length, lanes):
            at = simd.maximum(simd.minimum(wanted, length - lanes), 0)  # overlap, so as to be whole
            base = self.firsts.load(at - at % form.channels)
            picks = (self.firsts.load(at, lanes) - base).astype(f"i{itemsize}")
            counts = self.counts.load(at, lanes)
            masks = [LaneMask(counts > tap, itemsize) for tap in range(form.taps)]
            for line in simd.loop(0, block.planes * block.rows):
                taps = []
                for tap, mask in enumerate(masks):
                    offset = line * self.rows.settings.pitch + base + tap * form.channels
                    near = self.rows.lines.load(offset, reach)
                    taps.append(reduction.only(mask, tuple(_pick(part, picks) for part in near)))
                target = block.target + line * job.row_length + start * form.channels + at
                results.prefetch(target + ahead)  # stores down a column would each wait for memory
                reduction.write(target, self.reducer.fold(taps), divisor, length - at, limit)


def _pick(table: Vector, picks: Vector) -> Vector:
    return simd.permute(table, picks.astype(f"i{table.dtype.itemsize}"))


def emit(arguments: Arguments, traits: Traits, reducer: Reducer, form: Form) -> Vector:
    reduction = Reduction(arguments, traits, reducer)
    _Kernel(reduction, form).run()
    return reduction.gave_up()


class Expansions(Loop):
    emit = emit
    effort = 3
    has_lines = True

    @property
    def _sliding(self) -> Sliding | None:
        """The forward call's windows, if they slide."""
        forward = getattr(self.view.columns.rule, "forward", None)
        return forward if isinstance(forward, Sliding) else None

    def applies(self) -> bool:
        view, forward = self.view, self._sliding
        if not (
            isinstance(view.columns.rule, Transposed) and view.known_channels and view.contiguous
        ):
            return False
        if forward is None:
            return not view.shrinks
        return forward.dilation == 1 and forward.size <= MOST_TAPS * forward.stride

    def choices(self, reducer: Reducer) -> tuple[Form]:
        forward = self._sliding
        taps = -(-forward.size // forward.stride) if forward else 2
        return (
            Form(self.view.known_channels, taps, bool(forward and forward.stride <= _LONGEST_TILE)),
        )

    def setup(self, shape: Shape, result_shape: Shape, reducer: Reducer) -> Setup:
        columns, channels, forward = self.view.columns, self.view.known_channels, self._sliding
        stride = forward.stride if forward and forward.stride <= _LONGEST_TILE else 1
        tile = min(max(_TILE // stride, 1) * stride, columns.length(result_shape))
        if forward is None and columns.length(shape) == 1:
            tile = min(_LONGEST_TILE, columns.length(result_shape))
        pixels = min(tile // stride + MOST_TAPS + 1, columns.length(shape))
        settings, scratch_bytes, _ = lines.lay_out(reducer, channels, tile, pixels)
        return Setup(settings, scratch_bytes + 8 * (tile * channels + 32))
