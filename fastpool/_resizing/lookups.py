"""The pass across for pixels of bytes with two taps, where turning a band costs more than the sums.

One load of a block holds both taps of a pixel, and a look-up pairs them by channel. The blocks of a
register come from different rows, so that they share their weights.
"""

from .. import _simd as simd
from .._simd import Variable, Vector
from .._spec.dtypes import INT32
from .arithmetic import INT16, UINT8, Fixed
from .passes import Across, Band
from .rows import Rows, Walk
from .transpose import BLOCK_BYTES

BAND_ROWS = 4
_MOST_CHANNELS = 4  # the sums in a block
_NOTHING = -64  # a pick that gives 0, even once a place in the block is added to it


def can_look_up(rows: Rows, length: int) -> bool:
    """Tell whether rows of bytes with `length` pixels suit. One channel would waste most lanes."""
    return (
        1 < rows.channels <= _MOST_CHANNELS
        and rows.pixel_step > 0
        and rows.elements(2) <= BLOCK_BYTES <= rows.elements(length)
    )


def _in_every_block(picks: Vector) -> Vector:
    return simd.concatenate([picks.astype("i1")] * (simd.vector_bytes() // BLOCK_BYTES))


def _tap_picks(walk: Walk, lowest: Vector) -> Vector:
    """Give the picks that widen a channel's two taps to a pair of int16."""
    byte = simd.arange(BLOCK_BYTES)
    place = (byte >> 2) * walk.channel_step + (byte >> 1 & 1) * walk.pixel_step - lowest
    return _in_every_block(simd.where((byte & 1).equals(0), place & BLOCK_BYTES - 1, _NOTHING))


def _result_picks(walk: Walk, itemsize: int) -> Vector:
    """Give the picks that close the gap between two pixels with under four channels."""
    byte, pixel = simd.arange(BLOCK_BYTES), walk.channels * itemsize
    place = simd.where(byte < pixel, byte, byte - pixel + _MOST_CHANNELS * itemsize)
    return _in_every_block(place & BLOCK_BYTES - 1)


def by_lookups(across: Across, source: Band, target: Band, first: Vector, end: Vector) -> None:
    """Resize a band into padded rows. All outputs' weights must have the same number of bits."""
    arithmetic, table, walk = across
    assert isinstance(arithmetic, Fixed)
    blocks, lanes = simd.vector_bytes() // BLOCK_BYTES, simd.lanes_of(INT32)
    lowest, row_end = across.whole_row()  # `lowest` is negative if the channels run backward
    tap_picks = _tap_picks(walk, lowest)
    result_picks = _result_picks(walk, arithmetic.writes.itemsize)
    shift = arithmetic.shift(table.entry(first))
    sources = [source.offsets.load(row) for row in range(BAND_ROWS)]
    targets = [target.offsets.load(row) for row in range(BAND_ROWS)]

    def start_of(output: Vector) -> Vector:
        return table.entry(output).first * walk.pixel_step + lowest

    def sums(output: Vector, rows: list[Vector], near_end: bool) -> Vector:
        start, picks = start_of(output), tap_picks
        if near_end:
            moved = simd.maximum(start + BLOCK_BYTES - row_end, 0)
            start, picks = start - moved, picks + moved & (_NOTHING | BLOCK_BYTES - 1)
        cells = source.cells.load([row + start for row in rows], BLOCK_BYTES)
        weights = simd.spread(table.entry(output).weight_pair(0, 0), lanes).view(INT16)
        total = simd.multiply_add_pairs(simd.lookup_bytes(cells, picks).view(INT16), weights)
        return total + (1 << shift - 1) >> shift

    def two_pixels(left: Vector, right: Vector, near_end: bool) -> None:
        for row in range(0, BAND_ROWS, blocks):
            pair = [sums(each, sources[row : row + blocks], near_end) for each in (left, right)]
            packed = simd.pack_blocks(pair[0], pair[1], INT16)
            if arithmetic.writes == UINT8:
                packed = simd.pack_blocks(packed, packed, UINT8)
            closed = simd.lookup_bytes(packed.view(UINT8), result_picks).view(arithmetic.writes)
            offsets = [each + left * walk.channels for each in targets[row : row + blocks]]
            target.cells.store(offsets, closed)

    # Up to here a block can start at an output's first tap, and still end within the row.
    clear = Variable(end)

    def is_near_end() -> Vector:
        last = start_of(simd.maximum(clear.get() - 1, first))
        return (clear.get() > first) & (last + BLOCK_BYTES > row_end)

    for _ in simd.loop_while(is_near_end):
        clear.set(clear.get() - 1)
    middle = clear.get() - (clear.get() - first & 1)
    for output in simd.loop(first, middle, 2):
        two_pixels(output, output + 1, near_end=False)
    for output in simd.loop(middle, end, 2):
        two_pixels(output, simd.minimum(output + 1, end - 1), near_end=True)
