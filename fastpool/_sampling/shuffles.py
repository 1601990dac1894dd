"""Fixed rearrangements of lanes."""

from collections.abc import Sequence

import numpy as np

from .. import _simd as simd
from .._simd import Vector
from .._spec.dtypes import FLOAT32, INT32


def lane_order(lanes: int) -> list[int]:
    """List the points in the order in which `halves` wants them, so as to stay within blocks."""
    half = simd.shuffle_lanes(INT32) // 2
    return np.arange(lanes).reshape(-1, 2, half).swapaxes(0, 1).ravel().tolist()


def halves(wide: Vector) -> list[Vector]:
    """Give the lower and upper halves of 64-bit lanes as int32, with the points in order."""
    words = wide.view(FLOAT32)  # only floats shuffle two registers at once
    lanes = 2 * np.argsort(lane_order(words.lanes // 2))
    return [simd.shuffle(words, (lanes + half).tolist()).view(INT32) for half in (0, 1)]


def transposed(rows: Sequence[Vector]) -> list[Vector]:
    """Transpose a square, by swapping ever smaller blocks across its diagonal."""
    rows, size = list(rows), len(rows)
    lanes = np.arange(size)
    for half in (size >> shift for shift in range(1, size.bit_length())):
        upper = np.where(lanes & half, lanes - half + size, lanes)
        for row in lanes[lanes & half == 0]:
            a, b = rows[row], rows[row + half]
            rows[row], rows[row + half] = (
                simd.shuffle(a, (upper + n).tolist(), b) for n in (0, half)
            )
    return rows


def lane_sum(vector: Vector) -> Vector:
    while vector.lanes > 1:
        low, high = simd.split(vector, 2)
        vector = low + high
    return vector[0]
