"""Plans the filtering kernel: the order of its passes, its strips and tiles, and its scratch."""

import math
from collections.abc import Callable
from typing import NamedTuple

from .._runtime.compiler import Kernel
from .._runtime.launch import launcher
from .._runtime.layout import divide_round_up, round_up
from .._simd import CACHE_LINE
from .._spec.arguments import Array
from .arithmetic import MOST_LANES, UINT8, Arithmetic, Floating
from .filtering import Design, Job, Way
from .lookups import can_look_up
from .passes import SMALL_PIXEL
from .rows import Rows
from .tables import AxisTaps, TableShape, pack_shape
from .transpose import BLOCK_BYTES

# ``launch(source, source_mask, result, result_mask)``
Launch = Callable[[Array, Array | None, Array, Array | None], None]

_STRIP_BYTES = 20_000  # the columns of a strip, which should stay in the first cache
_TILE_BYTES = 200_000  # the staged rows and the ring, which should stay in the second
_LARGEST_WINDOW = 2**20  # bytes in the columns of one window, beyond which no band is turned
_NO_TABLE = bytes(TableShape.nbytes)


class Passes(NamedTuple):
    before: AxisTaps | None
    across: AxisTaps
    after: AxisTaps | None


def rows_read(taps: AxisTaps) -> int:
    """Count the rows that the pass after needs."""
    return min(taps.length, taps.outputs * taps.width)


def _band_rows(passes: Passes, rows: Rows) -> int:
    """Count the rows that go through the pass across."""
    after = passes.after
    return rows.number if after is None else rows.number // after.outputs * rows_read(after)


def choose_way(design: Design, passes: Passes, rows: Rows) -> Way:
    """Choose how the pass across goes."""
    arithmetic, taps = design.across, passes.across
    if (
        arithmetic.reads == UINT8
        and arithmetic.weights.same_bits
        and design.after is not None
        and taps.width == 2
        and taps.step >= 0
        and can_look_up(rows, taps.length)
    ):
        return "lookups"
    turns = _can_turn(design, passes, rows)
    if rows.channels <= SMALL_PIXEL and rows.channel_step == 1 and isinstance(arithmetic, Floating):
        skips_most = abs(taps.step * rows.pixel_step) > 3 * (taps.width + 3)
        return "columns" if turns and not skips_most else "small_pixels"
    return "columns" if turns else "pixels"


def _can_turn(design: Design, passes: Passes, rows: Rows) -> bool:
    """Tell whether going by columns is possible, and quicker than going by pixels."""
    arithmetic, taps, channels = design.across, passes.across, rows.channels
    itemsize, band = arithmetic.reads.itemsize, arithmetic.band_rows
    return (
        channels < arithmetic.lanes
        and _band_rows(passes, rows) > channels // 2 + 1
        and abs(taps.step * rows.pixel_step) < band * (taps.width + 4)
        and rows.elements(min(taps.width, taps.length)) * band * itemsize <= _LARGEST_WINDOW
        and (design.before is not None or rows.elements(taps.length) * itemsize >= BLOCK_BYTES)
        and (design.after is not None or taps.outputs >= _least_outputs(arithmetic, channels))
    )


def _least_outputs(arithmetic: Arithmetic, channels: int) -> int:
    """Count the outputs that fill a block."""
    return divide_round_up(BLOCK_BYTES // arithmetic.writes.itemsize, channels)


def _elements_read(taps: AxisTaps, rows: Rows, outputs: int) -> int:
    """Bound the elements of a row that so many neighbouring outputs read."""
    pixels = math.ceil(abs(taps.step) * (outputs - 1)) + taps.width + taps.drift
    return rows.elements(min(pixels, taps.length))


def _row_bytes(elements: int, itemsize: int) -> int:
    """Pad a row in scratch. An odd number of cache lines spreads the rows over the cache."""
    return round_up((elements + MOST_LANES) * itemsize, CACHE_LINE) | CACHE_LINE


def _split_across(design: Design, taps: AxisTaps, rows: Rows, ring_rows: int) -> tuple[int, int]:
    """Give the number of strips in a row, and the number in a tile."""
    before, across, band = design.before, design.across, design.band_rows
    read = abs(taps.step * rows.pixel_step)  # elements for each output
    written = rows.channels * across.writes.itemsize  # bytes for each output
    kept = ring_rows * written + (band * read * before.writes.itemsize if before else 0)
    # What neighbouring strips both read is staged or turned twice, so it must be a small share.
    overlap = min(taps.width / max(abs(taps.step), 1e-9), taps.outputs)
    least = math.ceil(4 * overlap) if before or design.way == "columns" else 1
    if design.way != "columns":  # with no columns to hold, the first cache can have the ring
        room = _STRIP_BYTES if design.way == "pixels" and not before else _TILE_BYTES
        return max(taps.outputs // max(int(room / max(kept, written)), least), 1), 1
    strip = int(_STRIP_BYTES / (band * (read * across.reads.itemsize + written)))
    least = min(least, max(4 * taps.width, 64))  # enlarging turns little of the source anyway
    strip = max(strip, least, _least_outputs(across, rows.channels))
    strips = max(taps.outputs // strip, 1)
    tile = max(int(_TILE_BYTES / max(kept, written)), 2 * strip)
    return strips, divide_round_up(strips, max(taps.outputs // tile, 1))


def _task_rows(band: int, after: AxisTaps | None, by_windows: bool) -> int:
    """Count the rows of a task. They need whole bands, few rows of which the next task needs."""
    if after is None:
        return band
    if by_windows:
        return max(band // after.width, 1)
    made = round_up(4 * after.width, band)
    return max(min(int((made - after.width) / max(after.step, 1e-9)), 4 * made), 1)


def _seconds(design: Design, passes: Passes, rows: Rows) -> float:
    before, across, after = passes
    read, written = rows.elements(across.length), across.outputs * rows.channels
    each = written * (across.width + 2) + (read * (before.width + 1) if before else 0)
    if design.way in ("pixels", "small_pixels"):
        each += 16 * across.outputs * (across.width + 2)
    else:
        each += read + 2 * written
    products = _band_rows(passes, rows) * each
    products += rows.number * (written * (after.width + 1) + 200) if after else 0
    return products * 3e-11


def plan_filtering(
    kernel: Kernel,
    design: Design,
    passes: Passes,
    rows: Rows,
    first_output: int,
    holes: bytes,
    source_limit: int,
) -> Launch:
    """Plan the outputs across that `passes` has, which start at `first_output` of the result."""
    before, across, after = passes
    band, channels = design.band_rows, rows.channels
    by_windows = after is not None and not 0 <= after.step <= after.width
    ring_rows = 0
    if after is not None:
        ring_rows = band + (after.width if by_windows else min(after.width, after.length))
    strips, tile_strips = _split_across(design, across, rows, ring_rows)
    strip = divide_round_up(across.outputs, strips)
    tile = min(strip * tile_strips, across.outputs)

    # Scratch has, in turn: the source's columns, the result's, the staged rows, and the ring.
    itemsize, staged_step, ring_step = design.across.writes.itemsize, 0, 0
    result_columns = staged = 0
    if design.way == "columns":  # each has room for a block of columns at either end
        read = _elements_read(across, rows, strip) * design.across.reads.itemsize
        result_columns = round_up((read + 2 * BLOCK_BYTES) * band, CACHE_LINE)
        written = (strip * channels * itemsize + BLOCK_BYTES) * band
        staged = result_columns + round_up(written, CACHE_LINE)
    ring = ring_offsets = staged
    if design.before:
        staged_itemsize = design.before.writes.itemsize
        row_bytes = _row_bytes(_elements_read(across, rows, tile), staged_itemsize)
        staged_step = row_bytes // staged_itemsize
        ring = ring_offsets = staged + band * row_bytes
    if design.after:
        row_bytes = _row_bytes(tile * channels, itemsize)
        ring_step, ring_offsets = row_bytes // itemsize, ring + ring_rows * row_bytes

    task_rows = _task_rows(band, after, by_windows)
    tile_tasks = divide_round_up(rows.number, task_rows)
    before_shape, before_table = _table(before, design.before)
    across_shape, across_table = _table(across, design.across)
    after_shape, after_table = _table(after, design.after)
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
    tasks = tile_tasks * divide_round_up(strips, tile_strips)
    seconds = _seconds(design, passes, rows)
    launch = launcher(
        kernel, job + rows.pack_levels(), tasks, seconds, ring_offsets + 16 * ring_rows
    )

    def run(*ends: Array | None) -> None:
        launch((*ends, before_table(), across_table(), after_table()))

    return run


def _table(
    taps: AxisTaps | None, arithmetic: Arithmetic | None
) -> tuple[bytes, Callable[[], Array | None]]:
    if taps is None or arithmetic is None:
        return _NO_TABLE, _no_table
    weights = arithmetic.weights
    return pack_shape(taps, weights), taps.table(weights)


def _no_table() -> None:
    return None
