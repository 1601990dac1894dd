"""The pooling loop orders as a plan sees them: what each would cost, and the tables it reads.

Costs are rough cycle counts for one output pixel. For sliding windows they depend on the
attributes and the channels alone, so that another shape gets the same kernel.
"""

import functools
import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._arguments import Array
from .._kernels import simd
from .._kernels.pooling import channels, mode, permuted, reducers, sliding, wide
from .._kernels.pooling.parts import Parts
from .._kernels.pooling.walk import Tile
from .._kernels.records import Tables, pack
from .._window import Adaptive, Sliding, Transposed, Windows
from .view import View

TASKS = 64  # enough to balance any usual number of threads
_UNROLLED = 5  # the longest window side that gets code of its own
_TALL = 6  # from this many overlapping windows on, rows are folded about a pivot


class Setup(NamedTuple):
    """A loop order's part of a job."""

    build: Callable[..., Any]
    choices: tuple[Hashable, ...]
    tiles: Array
    lane_indices: Array | None = None
    layout: int = 0
    scratch: int = 0
    grain: int = 1


def nominal_taps(windows: Windows) -> int:
    """Count the taps of a whole window, from the attributes alone where they tell."""
    if isinstance(windows, Transposed):
        return (-(-windows.forward.span // windows.period) - 1) // windows.dilation + 1
    return windows.size if isinstance(windows, Sliding) else windows.most_taps


def _layers(view: View) -> int:
    return math.prod(nominal_taps(dimension.windows) for dimension in view.outer)


def _rows(view: View) -> int:
    return _layers(view) * nominal_taps(view.rows.windows)


def _unrolled(parts: Parts, view: View, most: int) -> Parts:
    """Fix the extents of small windows, as long as no more than `most` rows unroll."""
    sides = [d.windows for d in (*view.outer, view.rows, view.columns)]
    layers, rows, taps = _layers(view), *map(nominal_taps, sides[-2:])
    if any(isinstance(windows, Adaptive) for windows in sides):
        return parts
    if rows <= _UNROLLED and layers * rows <= most:
        parts = replace(parts, layers=layers, rows=rows)
    return replace(parts, taps=taps) if taps <= _UNROLLED else parts


def _pixel_indices(view: View, count: int) -> Array:
    pixel, channel = np.divmod(np.arange(count), view.channels)
    return pixel * view.columns.index_step + channel * view.inner.index_step


def _column_tiles(view: View, multiple: int, block: int | None = None) -> Array:
    """Cut rows into tiles of columns, and of blocks of channels, until there are tasks enough."""
    count, inner = view.columns.windows.count, view.channels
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
            tiles.append(Tile(begin, end, first, position, begin * inner + first, length, limit))
    return np.array(tiles, np.int64)


def _shared_tiles(view: View, width: int, describe: Callable[[range], Tile]) -> Array:
    """Tile a row, describing those away from its ends once for all."""
    windows = view.columns.windows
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


class Channels:
    @staticmethod
    def cost(view: View, accumulator: np.dtype) -> float:
        vectors = -(-view.channels // simd.lanes_of(accumulator))
        taps = _rows(view) * nominal_taps(view.columns.windows)
        return vectors * (taps + 2) + 4 if view.dense_channels else math.inf

    @staticmethod
    def chain(view: View) -> int:
        """Count the additions that one sum may take in a row."""
        return _rows(view) * nominal_taps(view.columns.windows)

    @staticmethod
    def setup(view: View, parts: Parts, tables: Tables) -> Setup:
        unrolled = _unrolled(parts, view, 9)
        if 0 < unrolled.layers * unrolled.rows * unrolled.taps <= 27:
            parts = unrolled
        block = 4 * simd.lanes_of(parts.reducer.accumulator)
        indices = np.arange(block) * view.inner.index_step
        return Setup(channels.build, (parts,), _column_tiles(view, 1, block), indices)


class Wide:
    @staticmethod
    def group(view: View, accumulator: np.dtype) -> int:
        return 1 << (simd.permute_lanes(accumulator) // view.channels).bit_length() >> 1

    @staticmethod
    def cost(view: View, accumulator: np.dtype) -> float:
        group, windows = Wide.group(view, accumulator), view.columns.windows
        if group < 2 or windows.dilation > 1 or not view.contiguous:
            return math.inf
        if isinstance(windows, Adaptive) and windows.count == 1:
            return 0  # whatever the length, so that global pooling has one kernel
        return _rows(view) * -(-nominal_taps(windows) // (wide.BLOCK * group)) * 5 + 8

    @staticmethod
    def chain(view: View) -> int:
        return 0  # it widens its own totals

    @staticmethod
    def setup(view: View, parts: Parts, tables: Tables) -> Setup:
        accumulator = parts.reducer.accumulator
        lanes, group = simd.permute_lanes(accumulator), Wide.group(view, accumulator)
        pixel, channel = np.divmod(np.arange(lanes), view.channels)
        source = 2 * (pixel % group) + np.arange(2)[:, None]
        orders = source // group * lanes + source % group * view.channels + channel
        layout = wide.Layout(group, tables.add(simd.encode_permutation(orders, accumulator)))
        # Whole groups fill the tree, unless the windows are so large that it does not matter.
        large = _rows(view) * nominal_taps(view.columns.windows) > 64 * group
        tiles = _column_tiles(view, 1 if large else group)
        indices, scratch = _pixel_indices(view, lanes), wide.scratch_bytes(parts)
        return Setup(wide.build, (parts,), tiles, indices, tables.add(pack(layout)), scratch)


class Permuted:
    @staticmethod
    def pixels(view: View, accumulator: np.dtype) -> int:
        """Estimate the output pixels of one segment. 0 means that a window does not fit."""
        windows, room = view.columns.windows, 2 * simd.permute_lanes(accumulator)
        span = (nominal_taps(windows) - 1) * windows.dilation + 1
        if span * view.channels >= room or not view.contiguous:
            return 0
        room //= view.channels
        return min(room, (room - span) * windows.period // max(windows.advance, 1) + 1)

    @staticmethod
    def cost(view: View, accumulator: np.dtype) -> float:
        pixels = Permuted.pixels(view, accumulator)
        vectors = -(-pixels * view.channels // simd.permute_lanes(accumulator))
        across = vectors * (1.2 * nominal_taps(view.columns.windows) + 2)
        return (2 * _rows(view) + 5 + across) / pixels if pixels else math.inf

    @staticmethod
    def chain(view: View) -> int:
        return _rows(view)

    @staticmethod
    def setup(view: View, parts: Parts, tables: Tables) -> Setup:
        parts, windows = _unrolled(parts, view, 9), view.columns.windows
        accumulator = parts.reducer.accumulator
        pixels = Permuted.pixels(view, accumulator)
        segments = min(max(view.row_count * windows.count // pixels // TASKS, 32), 256)
        width = max(segments * pixels, windows.count // 2**14)
        width = -(-width // windows.period) * windows.period if windows.period < 2**14 else width
        taps = parts.taps or max(windows.most_taps, 1)
        describe = functools.partial(_segment_tile, view, parts.reducer, taps, tables)
        tiles = _shared_tiles(view, width, describe)
        indices = _pixel_indices(view, 2 * simd.permute_lanes(accumulator))
        return Setup(permuted.build, (parts,), tiles, indices, tables.add(np.array([taps])))


def _segment_tile(
    view: View, reducer: reducers.Reducer, most: int, tables: Tables, outputs: range
) -> Tile:
    windows, inner, lanes = (
        view.columns.windows,
        view.channels,
        simd.permute_lanes(reducer.accumulator),
    )
    first, taps, divisor = view.taps(view.columns, np.arange(outputs.start, outputs.stop))
    count, numbers = len(outputs), np.arange(len(outputs))

    # Each segment takes as many windows as fit. If any lacks a tap, the last lane stays free.
    lows = np.minimum.accumulate(np.where(taps > 0, first, windows.length)[::-1])[::-1]
    highs = np.maximum.accumulate(np.where(taps > 0, first + (taps - 1) * windows.dilation + 1, 0))
    next_short = np.minimum.accumulate(np.where(taps < most, numbers, count)[::-1])[::-1]
    roomy, tight = (
        highs.searchsorted(lows + room // inner, "right") for room in (2 * lanes, 2 * lanes - 1)
    )
    reach = np.minimum(
        np.maximum(np.minimum(roomy, next_short), tight), numbers + 2 * lanes // inner
    ).tolist()
    bounds = [0]
    while bounds[-1] < count:
        bounds.append(reach[bounds[-1]])
    starts, stops = np.array(bounds[:-1]), np.array(bounds[1:])
    spans = np.maximum(highs[stops - 1] - lows[starts], 0)
    origins = np.where(spans > 0, lows[starts], 0)

    pixel, channel = np.divmod(np.arange(2 * lanes).reshape(2, 1, lanes), inner)
    output = np.minimum(starts[:, None, None, None] + pixel, stops[:, None, None, None] - 1)
    tap = np.arange(most)[:, None]
    picks = (
        first[output] - origins[:, None, None, None] + tap * windows.dilation
    ) * inner + channel
    orders = simd.encode_permutation(
        np.where(tap < taps[output], picks, 2 * lanes - 1), reducer.accumulator
    )
    divisors = divisor[output].astype(reducer.divisor).view(np.uint8)
    patterns = np.concatenate([a.reshape(len(starts), 2, -1) for a in (divisors, orders)], axis=2)
    distinct: dict[bytes, int] = {}
    kinds = np.array(
        [distinct.setdefault(pattern.tobytes(), len(distinct)) for pattern in patterns]
    )
    address = tables.add(np.frombuffer(b"".join(distinct), np.uint8))

    segments = permuted.Segment(
        source=origins * inner,
        source_count=spans * inner,
        position=origins * view.columns.index_step,
        target=starts * inner,
        target_count=(stops - starts) * inner,
        pattern=address + kinds * patterns[0].nbytes,
    )
    table = np.array(segments).T
    begin = tables.add(table)
    return Tile(
        begin, begin + table.nbytes, 0, 0, outputs.start * inner, count * inner, count * inner
    )


@functools.lru_cache(maxsize=1024)
def _widenings(size: int, overlap: bool) -> tuple[int, tuple[tuple[int, int], ...]]:
    """Find cheap passes that build windows of `size`: their cost, and each one's (size, parts).

    A pass folds `parts` windows of the pass before. They may overlap if folding a cell twice does
    no harm. Otherwise single cells make up the remainder.
    """
    options = [(size + 2, ((size, size),))]
    for count in range(2, min(size, 6)) if size < 200 else [4]:
        cost, earlier = _widenings(-(-size // count) if overlap else size // count, overlap)
        options.append(
            (cost + count + 2 + (0 if overlap else size % count), (*earlier, (size, count)))
        )
    return min(options)


class Overlapping:
    @staticmethod
    def height(view: View) -> int:
        rows = view.rows.windows
        tall = isinstance(rows, Sliding) and rows.dilation == 1 and rows.size >= _TALL * rows.stride
        return nominal_taps(rows) if tall else 0

    @staticmethod
    def cost(view: View, accumulator: np.dtype) -> float:
        windows = view.columns.windows
        if not isinstance(windows, Sliding) or not view.contiguous or windows.stride > windows.span:
            return math.inf
        if windows.dilation > 64 * windows.size + 4096:  # a line would be all gaps
            return math.inf
        down = _rows(view)
        if Overlapping.height(view):
            down = 2 * _layers(view) * view.rows.windows.advance + 4
        across = _widenings(windows.size, True)[0]
        vectors = windows.stride * view.channels / simd.lanes_of(accumulator)
        return 1.5 * vectors * (down + across + 4) + (view.channels if windows.stride > 1 else 0)

    @staticmethod
    def chain(view: View) -> int:
        return _rows(view)

    @staticmethod
    def setup(view: View, parts: Parts, tables: Tables) -> Setup:
        assert isinstance(view.columns.windows, Sliding)
        windows, inner, reducer = view.columns.windows.trimmed(), view.channels, parts.reducer
        itemsize, lanes, height = (
            reducer.accumulator.itemsize,
            sliding.width_of(parts),
            Overlapping.height(view),
        )
        kept = min(height, view.rows.windows.length)
        line_bytes = min(max(2**19 // (kept + 1), 2**10), 2**13)
        width = max(line_bytes // itemsize // inner, 3 * windows.span) // windows.stride + 1
        width = -(-windows.count // max(windows.count // width, 1))
        longest = len(windows.reach(range(width))) * inner
        pitch = (
            -(-(longest + 2 * lanes) * itemsize // 128) * 128 + 64
        )  # odd, to spread over the cache's sets
        line = pitch * reducer.parts
        strided = windows.stride > 1

        def describe(outputs: range) -> Tile:
            reach = windows.reach(outputs)
            start, stop = (min(max(end, 0), windows.length) for end in (reach.start, reach.stop))
            passes = list(
                _passes(windows, reducer.idempotent, len(reach), inner, itemsize, line, tables)
            )
            divisors = view.taps(view.columns, np.arange(outputs.start, outputs.stop)).divisor
            picks = np.arange(len(outputs))[:, None] * windows.stride * inner + np.arange(inner)
            layout = sliding.Layout(
                before=(start - reach.start) * inner if stop > start else 0,
                real=(stop - start) * inner,
                width=len(reach) * inner,
                pitch=pitch,
                line=line,
                passes=tables.add_records(passes),
                pass_count=len(passes),
                height=height,
                divisors=tables.add(divisors.astype(reducer.divisor).repeat(inner)),
                picks=tables.add(picks) if strided else 0,
            )
            source, length = (start * inner, start * view.columns.index_step), len(outputs) * inner
            return Tile(tables.add(pack(layout)), 0, *source, outputs.start * inner, length, length)

        tiles = _shared_tiles(view, width, describe)
        indices = _pixel_indices(view, longest + lanes) if reducer.indexed else None
        scratch = sliding.HEADER + line * (sliding.SUFFIXES + kept)
        grain = 4 * kept // view.rows.windows.advance + 1
        return Setup(sliding.build, (parts, strided), tiles, indices, 0, scratch, grain)


def _passes(
    windows: Sliding,
    overlap: bool,
    width: int,
    inner: int,
    itemsize: int,
    line: int,
    tables: Tables,
) -> Iterator[sliding.Pass]:
    tap = windows.dilation * inner * itemsize
    source, earlier = 0, 1
    for size, count in _widenings(windows.size, overlap)[1]:
        places = [source + min(part * earlier, size - earlier) * tap for part in range(count)]
        places += [cell * tap for cell in range(count * earlier, size)]
        source, earlier = 2 * line if source == line else line, size
        length = (width - (size - 1) * windows.dilation) * inner
        yield sliding.Pass(source, length, tables.add(np.array(places)), len(places))


class Modes:
    """The mode is no fold, so it has a loop to itself."""

    @staticmethod
    def cost(view: View, accumulator: np.dtype) -> float:
        return view.channels * (8 * _rows(view) * nominal_taps(view.columns.windows) + 20)

    @staticmethod
    def chain(view: View) -> int:
        return 0

    @staticmethod
    def setup(view: View, parts: Parts, tables: Tables) -> Setup:
        cells = view.layers * view.rows.windows.most_taps * view.columns.windows.most_taps
        bits = (2 * min(cells, 256**parts.source.itemsize)).bit_length()
        layout, scratch = tables.add(np.array([bits])), mode.SLOT_BYTES << bits
        return Setup(mode.build, (parts,), _column_tiles(view, 1, 16), None, layout, scratch)


LOOPS = Permuted, Channels, Wide, Overlapping
