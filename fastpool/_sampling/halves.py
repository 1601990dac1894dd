"""Takes 64-bit lanes apart into their 32-bit halves, with shuffles that stay within blocks."""

import numpy as np

from .. import _simd as simd
from .._simd import Vector
from .._spec.dtypes import FLOAT32, INT32


def lane_order(lanes: int) -> list[int]:
    """List the points in the order in which `halves` wants them."""
    half = simd.shuffle_lanes(INT32) // 2
    return np.arange(lanes).reshape(-1, 2, half).swapaxes(0, 1).ravel().tolist()


def halves(wide: Vector) -> list[Vector]:
    """Give the lower and the upper halves as int32, with the points in their own order."""
    words = wide.view(FLOAT32)  # only floats shuffle two registers at once
    lanes = 2 * np.argsort(lane_order(words.lanes // 2))
    return [simd.shuffle(words, (lanes + half).tolist()).view(INT32) for half in (0, 1)]
