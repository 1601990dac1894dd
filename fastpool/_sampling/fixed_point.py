"""Bilinear blending of uint8 with 14-bit weights, which is within 0.54 of the exact value.

The weights sum to exactly one, so whole pixels and flat regions stay exact.
"""

from collections.abc import Sequence

import numpy as np

from .. import _simd as simd
from .._simd import Vector
from .._spec.dtypes import FLOAT32, INT32, INT64
from .cells import Cells
from .shuffles import halves, lane_order
from .strided import BytePointer
from .walk import Walk

UINT8 = np.dtype("u1")
_BITS = 14
_ONE = 1 << _BITS
_ROUNDER = 2.0**23  # adding it rounds a float32, and leaves the whole number in its lowest bits
_WORD = 4  # bytes
_BLOCK = 16  # bytes within which `lookup_bytes` and `pack_blocks` work


def margin(channels: int) -> int:
    """Count the pixels past its two that `blend_pixels` reads for a point, in whole words."""
    return -(-(-2 * channels % _WORD) // channels)


def _rounding(a: Vector, b: Vector | int) -> Vector:
    """Give a product of two shares as a weight, plus `_ROUNDER`."""
    return simd.math("fmuladd", a * _ONE, b, _ROUNDER)


def rounded(value: Vector) -> Vector:
    return (value + 0.5).astype(INT32).astype(UINT8)


def blend_as_floats(
    cells: Sequence[Vector], weights: Sequence[Vector], fill: Vector | None = None
) -> Vector:
    """Give what `blend_pixels` does, for any layout, and with a fill for what the weights lack."""
    top, bottom, left, right = weights
    rows, columns = (1, 1) if fill is None else (top + bottom, left + right)
    factors = (bottom, columns), (right, rows), (bottom, right), (simd.full(rows, FLOAT32), columns)
    down, across, both, total = (_rounding(a, b) - _ROUNDER for a, b in factors)
    blended = simd.full(0, FLOAT32) if fill is None else (_ONE - total) * fill
    corners = total - down - across + both, across - both, down - both, both
    for cell, weight in zip(cells, corners, strict=True):
        blended = simd.math("fmuladd", cell.astype(FLOAT32), weight, blended)
    return rounded(blended * (1 / _ONE))


def blend_pixels(walk: Walk, cells: Cells, image: Vector, at: Vector) -> Vector:
    """Blend a plain vector of points whose channels are adjacent, and give their bytes in order."""
    _, bottom, _, right = walk.table.vector(at).weights.slots
    channels, lanes = cells.together, bottom.lanes
    sums = [simd.full(_ONE // 2, INT32, lanes)] * channels
    rows = zip(cells.runs_of_vector(walk, at, plain=True), _row_weights(bottom, right), strict=True)
    for (shared, offsets, _), weights in rows:
        for channel, pair in enumerate(_neighbours(image + shared, offsets, channels)):
            sums[channel] += simd.multiply_add_pairs(pair, weights)

    a, b, c, d = ([total >> _BITS for total in sums] * _WORD)[:_WORD]
    packed = simd.pack_blocks(simd.pack_blocks(a, b, "i2"), simd.pack_blocks(c, d, "i2"), UINT8)
    # Each block now has four points' first channel, then their second, and so on.
    by_point = np.arange(_BLOCK).reshape(_WORD, -1).T[:, :channels].ravel()
    picks = np.resize(np.resize(by_point, _BLOCK), packed.lanes).tolist()
    words_kept = [word for word in range(lanes) if word % _WORD < channels]
    ordered = simd.lookup_bytes(packed, simd.constant(picks, "i1"))
    # As floats, and fenced, the words take one permutation. LLVM would otherwise make four of it.
    kept = simd.shuffle(ordered.view(FLOAT32), np.resize(words_kept, lanes).tolist())
    return simd.shuffle(simd.math("arithmetic.fence", kept), range(len(words_kept))).view(UINT8)


def _row_weights(bottom: Vector, right: Vector) -> tuple[Vector, Vector]:
    """Give each point's two int16 weights in the upper row, and those in the lower."""

    def pairs(total: Vector | int, second: Vector) -> Vector:
        order = [lane + 2 * second.lanes * (lane % 2) for lane in range(2 * second.lanes)]
        return simd.shuffle((total - second).view("i2"), order, (second << 16).view("i2"))

    one = simd.full(1, FLOAT32)
    factors = (one, bottom), (one, right), (bottom, right)
    down, across, both = (_rounding(a, b).view(INT32) for a, b in factors)
    lower = pairs(down, both)
    return pairs(_ONE, across) - lower, lower


def _neighbours(row: Vector, offsets: Sequence[Vector], channels: int) -> list[Vector]:
    """Give, for each channel, each point's left and right cell as a pair of int16."""
    # A word is to hold two channels' left cells and then their right ones, or one's with zeros.
    picks = [
        side + channel if channel < channels else -1
        for first in range(0, channels, 2)
        for side in (0, channels)
        for channel in (first, first + 1)
    ]
    if len(picks) == _WORD:
        words = [_picked(BytePointer(row, INT32).gather(offsets)[0], picks)]
    else:
        ordered, half = [offsets[lane] for lane in lane_order(len(offsets))], len(offsets) // 2
        loaded = [BytePointer(row, INT64).gather(ordered[at : at + half])[0] for at in (0, half)]
        words = halves(simd.concatenate([_picked(each, picks) for each in loaded]))
    pairs: list[Vector] = []
    for word in words:
        both = word.view("u2")
        pairs += [both] if len(pairs) == channels - 1 else [both & 0xFF, both >> 8]
    return [pair.view("i2") for pair in pairs]


def _picked(points: Vector, picks: Sequence[int]) -> Vector:
    """Rearrange the bytes of each lane. A negative pick gives zero."""
    starts = np.arange(0, points.nbytes, len(picks))[:, None] % _BLOCK
    every = np.where(np.less(picks, 0), -1, starts + picks).ravel().tolist()
    return simd.lookup_bytes(points.view(UINT8), simd.constant(every, "i1")).view(points.dtype)
