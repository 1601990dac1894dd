"""Plans the filtering kernel: its way across, its strips and tiles, and its scratch."""

import math
from collections.abc import Callable
from typing import NamedTuple

from .._runtime.compiler import Kernel, compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import divide_round_up, round_up
from .._simd import CACHE_LINE
from .._spec.arguments import Array
from .arithmetic import MOST_LANES, UINT8, Floating
from .filtering import Design, Job, Way, emit
from .lookups import can_look_up
from .passes import SMALL_PIXEL
from .rows import Rows
from .tables import AxisTaps, TableShape
from .transpose import BLOCK_BYTES

# ``launch(source, source_mask, result, result_mask)``
Launch = Callable[[Array, Array | None, Array, Array | None], object]

_STRIP_BYTES = 20_000  # the columns of a strip, which should stay in the first cache
_TILE_BYTES = 200_000  # the staged rows and the ring, which should stay in the second
_LARGEST_WINDOW = 2**20  # bytes in the columns of one window, beyond which no band is turned
_NO_TABLE = bytes(TableShape.nbytes), lambda: None  # stands for what `AxisTaps.table` gives


class Passes(NamedTuple):
    before: AxisTaps | None
    across: AxisTaps
    after: AxisTaps | None


class Chain:
    """A design whose way is still open, with the facts about it that planning needs."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self._kernels: dict[Way, tuple[Kernel, int]] = {}
        before, across, after = design.before, design.across, design.after
        # Of the passes before, across and after. One that is missing gets a stand-in.
        self.weights = [each.weights for each in (before or across, across, after or across)]
        # The bytes of an element that the pass across reads, of one that it writes, and of one
        # in the staged rows, if there are any.
        self.read_bytes, self.written_bytes = across.reads.itemsize, across.writes.itemsize
        self.staged_bytes = before.writes.itemsize if before else 0
        self.lanes, self.turned_rows = across.lanes, across.band_rows
        self.is_floating = isinstance(across, Floating)
        self.suits_lookups = across.reads == UINT8 and across.weights.same_bits and bool(after)

    def kernel(self, way: Way) -> tuple[Kernel, int]:
        """Give the kernel that goes one way, and the number of rows in its bands."""
        if way not in self._kernels:
            design = self.design._replace(way=way)
            self._kernels[way] = compile_kernel(emit, design), design.band_rows
        return self._kernels[way]


# What follows runs for every new shape, so it prefers conditional expressions to `min` and `max`,
# which are slow.


def rows_read(taps: AxisTaps) -> int:
    """Count the rows that the pass after needs."""
    in_windows = taps.outputs * taps.width
    return in_windows if in_windows < taps.length else taps.length


def _rows_across(after: AxisTaps | None, rows: Rows) -> int:
    """Count the rows that go through the pass across."""
    return rows.number if after is None else rows.number // after.outputs * rows_read(after)


def choose_way(chain: Chain, passes: Passes, rows: Rows) -> Way:
    """Choose how the pass across goes."""
    taps = passes.across
    if (
        chain.suits_lookups
        and taps.width == 2
        and taps.step >= 0
        and can_look_up(rows, taps.length)
    ):
        return "lookups"
    turns = _can_turn(chain, passes, rows)
    if chain.is_floating and rows.channels <= SMALL_PIXEL and rows.channel_step == 1:
        # A pixel costs about as much as turning so many elements.
        cost = 3 * (taps.width + 3) if rows.channels > 1 else 2 * (taps.width + 2)
        skips_most = abs(taps.step * rows.pixel_step) > cost
        return "columns" if turns and not skips_most else "small_pixels"
    return "columns" if turns else "pixels"


def _can_turn(chain: Chain, passes: Passes, rows: Rows) -> bool:
    """Tell whether going by columns is possible, and quicker than going by pixels."""
    (before, taps, after), channels, band = passes, rows.channels, chain.turned_rows
    row_bytes = rows.elements(taps.length) * chain.read_bytes
    return (
        channels < chain.lanes
        and _rows_across(after, rows) > channels // 2 + 1
        and abs(taps.step * rows.pixel_step) < band * (taps.width + 4)
        and (
            row_bytes * band <= _LARGEST_WINDOW
            or rows.elements(taps.width) * chain.read_bytes * band <= _LARGEST_WINDOW
        )
        and (before is not None or row_bytes >= BLOCK_BYTES)
        and (after is not None or taps.outputs * channels * chain.written_bytes >= BLOCK_BYTES)
    )


def _elements_read(taps: AxisTaps, rows: Rows, outputs: int) -> int:
    """Bound the elements of a row that so many neighbouring outputs read."""
    pixels = math.ceil(abs(taps.step) * (outputs - 1)) + taps.width + taps.drift
    return rows.elements(pixels if pixels < taps.length else taps.length)


def _row_bytes(elements: int, itemsize: int) -> int:
    """Pad a row in scratch. An odd number of cache lines spreads the rows over the cache."""
    return (elements + MOST_LANES) * itemsize + CACHE_LINE - 1 & -CACHE_LINE | CACHE_LINE


def _split_across(
    chain: Chain, way: Way, band: int, taps: AxisTaps, rows: Rows, ring_rows: int
) -> tuple[int, int]:
    """Give the number of strips in a row, and the number in a tile."""
    outputs, step = taps.outputs, abs(taps.step) + 1e-9
    read = step * abs(rows.pixel_step)  # elements for each output
    written = rows.channels * chain.written_bytes  # bytes for each output
    kept = ring_rows * written + band * read * chain.staged_bytes
    kept = kept if kept > written else written
    # What neighbouring strips both read is staged or turned twice, so it must be a small share.
    least = math.ceil(4 * taps.width / step) if chain.staged_bytes or way == "columns" else 1
    if way != "columns":  # with no columns to hold, the first cache can have the ring
        room = _STRIP_BYTES if way == "pixels" and not chain.staged_bytes else _TILE_BYTES
        strip = int(room / kept)
        return outputs // (strip if strip > least else least) or 1, 1
    if step < 1:  # enlarging turns little of the source anyway
        least = min(least, max(4 * taps.width, 64))
    strip = int(_STRIP_BYTES / (band * (read * chain.read_bytes + written)))
    strip = max(strip, least, divide_round_up(BLOCK_BYTES, written))
    strips, tile = outputs // strip or 1, int(_TILE_BYTES / kept)
    tiles = outputs // (tile if tile > 2 * strip else 2 * strip) or 1
    return strips, divide_round_up(strips, tiles)


def _task_rows(band: int, after: AxisTaps, by_windows: bool) -> int:
    """Count the rows of a task. They need whole bands, few rows of which the next task needs."""
    if by_windows:
        return band // after.width or 1
    made = round_up(4 * after.width, band)
    rows = int((made - after.width) / (after.step + 1e-9))
    return (rows or 1) if rows < 4 * made else 4 * made


def _seconds(way: Way, passes: Passes, rows: Rows) -> float:
    before, across, after = passes
    read, written = across.length * abs(rows.pixel_step), across.outputs * rows.channels
    each = written * (across.width + 2) + (read * (before.width + 1) if before else 0)
    if way in ("pixels", "small_pixels"):
        each += 16 * across.outputs * (across.width + 2)
    else:
        each += read + 2 * written
    products = _rows_across(after, rows) * each
    products += rows.number * (written * (after.width + 1) + 200) if after else 0
    return products * 3e-11


def plan_filtering(
    chain: Chain,
    way: Way,
    passes: Passes,
    rows: Rows,
    first_output: int,
    holes: bytes,
    source_limit: int,
) -> Launch:
    """Plan the outputs across that `passes` has, which start at `first_output` of the result."""
    before, across, after = passes
    kernel, band = chain.kernel(way)
    by_windows, ring_rows, task_rows = False, 0, band
    if after:
        by_windows = not 0 <= after.step <= after.width
        ring_rows = band + (
            after.width if by_windows or after.width < after.length else after.length
        )
        task_rows = _task_rows(band, after, by_windows)
    elif before and rows.number > 2 * band:
        # The pass before gains nothing from whole bands, and an even number is shared more evenly.
        task_rows = divide_round_up(rows.number, 2 * divide_round_up(rows.number, 2 * band))
    strips, tile_strips = _split_across(chain, way, band, across, rows, ring_rows)
    strip = divide_round_up(across.outputs, strips)
    tile = strip * tile_strips if tile_strips < strips else across.outputs

    # Scratch has, in turn: the source's columns, the result's, the staged rows, and the ring.
    result_columns = staged = staged_step = ring_step = 0
    if way == "columns":  # each has room for a block of columns at either end
        read = _elements_read(across, rows, strip) * chain.read_bytes
        result_columns = round_up((read + 2 * BLOCK_BYTES) * band, CACHE_LINE)
        written = (strip * rows.channels * chain.written_bytes + BLOCK_BYTES) * band
        staged = result_columns + round_up(written, CACHE_LINE)
    ring = ring_offsets = staged
    if before:
        row_bytes = _row_bytes(_elements_read(across, rows, tile), chain.staged_bytes)
        staged_step = row_bytes // chain.staged_bytes
        ring = ring_offsets = staged + band * row_bytes
    if after:
        row_bytes = _row_bytes(tile * rows.channels, chain.written_bytes)
        ring_step, ring_offsets = row_bytes // chain.written_bytes, ring + ring_rows * row_bytes

    tile_tasks = divide_round_up(rows.number, task_rows)
    before_shape, before_table = before.table(chain.weights[0]) if before else _NO_TABLE
    across_shape, across_table = across.table(chain.weights[1])
    after_shape, after_table = after.table(chain.weights[2]) if after else _NO_TABLE
    job = Job.pack(
        walk=rows.pack_walk(first_output),
        before=before_shape,
        across=across_shape,
        after=after_shape,
        holes=holes,
        source_limit=source_limit,
        rows=rows.number,
        task_rows=task_rows,
        tile_tasks=tile_tasks,
        strips=strips,
        tile_strips=tile_strips,
        result_columns=result_columns,
        staged=staged,
        ring=ring,
        ring_offsets=ring_offsets,
        staged_step=staged_step,
        ring_step=ring_step,
        ring_rows=ring_rows,
        by_windows=by_windows,
    )
    tasks, seconds = tile_tasks * divide_round_up(strips, tile_strips), _seconds(way, passes, rows)
    launch = launcher(
        kernel, job + rows.pack_levels(), tasks, seconds, ring_offsets + 16 * ring_rows
    )

    def run(*ends: Array | None) -> None:
        launch((*ends, before_table(), across_table(), after_table()))

    return run
