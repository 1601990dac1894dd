"""Bilinear blending of uint8 with 14-bit weights, which is within 0.54 of the exact value.

The weights sum to exactly one, so whole pixels and flat regions stay exact.
"""

import operator
from collections.abc import Sequence

import numpy as np

from .. import _simd as simd
from .._simd import Vector
from .._spec.dtypes import FLOAT32, INT32
from .cells import Cells
from .locate import fold
from .strided import BytePointer
from .walk import Walk

UINT8 = np.dtype("u1")
_BITS = 14
_ONE = 1 << _BITS
_WORD = 4  # bytes
_BLOCK = 16  # bytes within which `lookup_bytes` and `pack_blocks` work


def margin(channels: int) -> int:
    """Count the pixels past its two that `blend_pixels` reads for a point, in whole words."""
    return -(-(-2 * channels % _WORD) // channels)


def _corner_weights(
    down: Vector, across: Vector, both: Vector, total: Vector | int
) -> list[Vector]:
    """Give four whole weights, from those of the lower row, the right column and their corner."""
    return [total - down - (across - both), across - both, down - both, both]


def rounded(value: Vector) -> Vector:
    return (value + 0.5).astype(INT32).astype(UINT8)


def blend_as_floats(
    cells: Sequence[Vector], weights: Sequence[Vector], fill: Vector | None = None
) -> Vector:
    """Give what `blend_pixels` does, for any layout, and with a fill for what the weights lack."""
    top, bottom, left, right = weights
    rows, columns = (1, 1) if fill is None else (top + bottom, left + right)
    shares = bottom * columns, right * rows, bottom * right, simd.full(rows * columns, FLOAT32)
    down, across, both, total = (simd.math("rint", share * _ONE) for share in shares)
    blended = simd.full(0, FLOAT32) if fill is None else (_ONE - total) * fill
    for cell, weight in zip(cells, _corner_weights(down, across, both, total), strict=True):
        blended = simd.math("fmuladd", cell.astype(FLOAT32), weight, blended)
    return rounded(blended * (1 / _ONE))


def blend_pixels(walk: Walk, cells: Cells, image: Vector, at: Vector) -> Vector:
    """Blend a plain vector of points whose channels are adjacent, and give their bytes in order."""
    _, bottom, _, right = walk.table.vector(at).weights.slots
    channels, lanes = cells.together, bottom.lanes
    shares = bottom * _ONE, right * _ONE, bottom * _ONE * right
    down, across, both = map(simd.round_to_int32, shares)
    first, *others = _corner_weights(down, across, both, _ONE)
    pairs = (first & 0xFFFF) | others[0] << 16, others[1] | others[2] << 16

    sums = [simd.full(_ONE // 2, INT32, lanes)] * channels
    for (shared, offsets, length), pair in zip(
        cells.runs_of_vector(walk, at, plain=True), pairs, strict=True
    ):
        words = BytePointer(image + shared, INT32).gather(offsets, -(-length // _WORD))
        for channel in range(channels):
            neighbours = _widen_pair(words, channel, channel + channels)
            sums[channel] += simd.multiply_add_pairs(neighbours, pair.view("i2"))

    a, b, c, d = ([total >> _BITS for total in sums] * _WORD)[:_WORD]
    packed = simd.pack_blocks(simd.pack_blocks(a, b, "i2"), simd.pack_blocks(c, d, "i2"), UINT8)
    # Each block now has four points' first channel, then their second, and so on.
    by_point = np.arange(_BLOCK).reshape(_WORD, -1).T[:, :channels].ravel()
    picks = np.resize(np.resize(by_point, _BLOCK), packed.lanes).tolist()
    words_kept = [word for word in range(lanes) if word % _WORD < channels]
    ordered = simd.lookup_bytes(packed, simd.constant(picks, "i1"))
    return simd.shuffle(ordered.view(INT32), words_kept).view(UINT8)


def _widen_pair(words: Sequence[Vector], left: int, right: int) -> Vector:
    """Give two bytes of each point's words as a pair of int16."""
    picked = []
    for number in sorted({left // _WORD, right // _WORD}):
        picks = np.full((words[0].lanes, _WORD), -1)
        for place, byte in (0, left), (2, right):
            if byte // _WORD == number:
                picks[:, place] = np.arange(0, picks.size, _WORD) % _BLOCK + byte % _WORD
        table = words[number].view(UINT8)
        picked.append(simd.lookup_bytes(table, simd.constant(picks.ravel().tolist(), "i1")))
    return fold(picked, operator.or_).view("i2")
