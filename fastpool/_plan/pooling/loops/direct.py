"""The loops that look each window up in a table of the columns."""

import math
from dataclasses import replace

import numpy as np

from ...._kernels import simd
from ...._kernels.pooling import channels, mode, wide
from ...._kernels.pooling.parts import Parts
from ...._kernels.pooling.walk import Axis, Tile
from ...._kernels.records import Tables, pack
from ...._spec.arguments import Array
from ...._window import Adaptive
from ..view import ABSENT, View
from .base import FLOAT32_TERMS, PREFETCH_BYTES, TASKS, Loop, Setup, new_taps

_UNROLLED_CELLS = 27


class _Direct(Loop):
    def has_long_sums(self) -> bool:
        return False  # these widen their own totals

    def tiles(self, view: View, columns: Axis, multiple: int, block: int | None = None) -> Array:
        """Cut rows into tiles of columns, and of blocks of channels, until tasks are plenty."""
        count, inner = columns.length, view.channels
        wanted = -(-TASKS // view.row_count)
        width = -(-count // (wanted * multiple)) * multiple
        wanted = -(-wanted // -(-count // width))
        depth = -(-inner // (wanted * block)) * block if block else inner
        tiles = []
        for begin in range(0, count, width):
            end = min(begin + width, count)
            for first in range(0, inner, depth):
                length, limit = min(depth, inner - first), (end - begin) * inner * (depth >= inner)
                position = first * view.inner.index_step
                tiles.append(
                    Tile(begin, end, first, position, begin * inner + first, length, limit)
                )
        return np.array(tiles, np.int64)


class Channels(_Direct):
    def cycles(self) -> float:
        vectors = -(-self.view.channels // simd.lanes_of(self.accumulator))
        cycles = vectors * (1.4 * self.view.window_rows * self.taps + 2)  # loads are unaligned
        cycles += 4 if self.unrolled().taps else 30  # setting up loops
        return cycles if self.view.dense_channels else math.inf

    def setup(self, parts: Parts, tables: Tables) -> Setup:
        view, unrolled = self.view, self.unrolled()
        if unrolled.layers * unrolled.rows * unrolled.taps > _UNROLLED_CELLS:
            unrolled = unrolled._replace(layers=int(unrolled.layers == 1))
        if unrolled.rows * unrolled.taps > _UNROLLED_CELLS:
            unrolled = unrolled._replace(rows=0, new_rows=0)
        if unrolled.taps and view.window_rows <= FLOAT32_TERMS:
            parts = replace(parts, unrolled=unrolled._replace(new_taps=new_taps(self.windows)))
        block, columns = channels.width_of(parts), view.axis(view.columns, tables)
        indices = np.arange(block) * view.inner.index_step
        pixels = -(-PREFETCH_BYTES // (min(view.channels, block) * parts.source.itemsize))
        pixels = pixels if unrolled.rows == 0 else max(pixels * block // view.channels, 1)
        tiles = self.tiles(view, columns, 1, block)
        # An adaptive window grows with the input, and that must not call for another kernel.
        long = isinstance(self.windows, Adaptive) or view.window_rows * self.taps > FLOAT32_TERMS
        widens = long and self.accumulator == simd.FLOAT32 and not self.reducer.idempotent
        return Setup(
            channels.build,
            (parts, widens),
            view,
            view.axis(view.rows, tables),
            columns,
            tiles,
            indices,
            pixels * view.columns.step,
        )


class Wide(_Direct):
    @property
    def group(self) -> int:
        return 1 << (simd.permute_lanes(self.accumulator) // self.view.channels).bit_length() >> 1

    def cycles(self) -> float:
        if self.group < 2 or self.windows.dilation > 1 or not self.view.contiguous:
            return math.inf
        if isinstance(self.windows, Adaptive) and self.windows.count == 1:
            return 0  # whatever the length, so that global pooling has one kernel
        rows, blocks = self.view.window_rows, -(-self.taps // (wide.BLOCK * self.group))
        start = 8 if rows == self.windows.period == 1 else 30
        each_block = 5 if rows == 1 else 10  # several rows take the widening loop
        return rows * blocks * each_block + start

    def ahead(self, parts: Parts) -> int:
        """Look down the window, since all its rows come before its neighbour's."""
        (windows, step, _), near = self.view.rows, PREFETCH_BYTES // parts.source.itemsize
        rows = min(-(-near // max(self.taps * self.view.channels, 1)), windows.most_taps)
        return rows * step if windows.most_taps > 1 else near

    def setup(self, parts: Parts, tables: Tables) -> Setup:
        view, group, lanes = self.view, self.group, simd.permute_lanes(self.accumulator)
        columns = view.axis(view.columns, tables)
        if columns.length == 1 and (not view.rows.pooled or view.rows.windows.count == 1):
            # One window to a row would fill one lane, so the rows become the columns.
            windows, step, index_step = view.planes if view.rows.pooled else view.rows
            columns = columns._replace(
                length=windows.count,
                run_shifts=windows.count - 1,
                advance=step,
                index_advance=index_step,
            )
            view = view._replace(planes=ABSENT) if view.rows.pooled else view._replace(rows=ABSENT)
        pixel, channel = np.divmod(np.arange(lanes), view.channels)
        source = 2 * (pixel % group) + np.arange(2)[:, None]
        orders = source // group * lanes + source % group * view.channels + channel
        layout = wide.Layout(group, tables.add(simd.encode_permutation(orders, self.accumulator)))
        # Whole groups fill the tree, unless the windows are so large that it does not matter.
        tiles = self.tiles(
            view, columns, 1 if self.view.window_rows * self.taps > 64 * group else wide.LEAVES
        )
        setup = Setup(
            wide.build,
            (parts,),
            view,
            view.axis(view.rows, tables),
            columns,
            tiles,
            self.pixel_indices(lanes),
            self.ahead(parts),
        )
        return setup._replace(layout=tables.add(pack(layout)), scratch=wide.scratch_bytes(parts))


class Modes(_Direct):
    def cycles(self) -> float:
        return self.view.channels * (8 * self.view.window_rows * self.taps + 20)

    def setup(self, parts: Parts, tables: Tables) -> Setup:
        view, columns = self.view, self.view.axis(self.view.columns, tables)
        cells = view.layers * view.rows.windows.most_taps * self.windows.most_taps
        bits = (2 * min(cells, 256**parts.source.itemsize)).bit_length()
        setup = Setup(
            mode.build,
            (parts,),
            view,
            view.axis(view.rows, tables),
            columns,
            self.tiles(view, columns, 1, 16),
            np.arange(0),
            0,
        )
        return setup._replace(layout=tables.add(np.array([bits])), scratch=mode.SLOT_BYTES << bits)
