"""Blends pixels of three or four floats without taking their channels apart.

Each point gets a block of four lanes, which one load fills.
"""

import numpy as np

from .. import _simd as simd
from .._simd import Vector
from .blend import Blender
from .cells import Cells, slot_offsets
from .strided import BytePointer
from .walk import Walk

BLOCK = 4  # lanes


def blend_blocks(walk: Walk, blender: Blender, cells: Cells, image: Vector, at: Vector) -> Vector:
    """Blend a plain vector of points whose channels are adjacent, and give their results in order.

    With three channels it reads one element past the last pixel.
    """
    located, places, lanes = walk.table.vector(at), walk.table.places(at), walk.locator.lanes
    shared = [step for step, _ in slot_offsets(walk, places[0], plain=True)]
    results = []
    for first in range(BLOCK):
        # Points a block apart go together, so that their weights stay within their blocks.
        points = range(first, lanes, BLOCK)
        loaded = [
            simd.concatenate([slot.load(places[point].offset, BLOCK) for point in points])
            for slot in (BytePointer(image + step, cells.dtype) for step in shared)
        ]
        picks = np.repeat(points, BLOCK).tolist()
        spread = located.weights._replace(
            slots=[simd.shuffle(w, picks) for w in located.weights.slots]
        )
        results.append(blender.plain(loaded, located._replace(weightings=[spread])))
    starts = [point % BLOCK * lanes + point // BLOCK * BLOCK for point in range(lanes)]
    order = [start + channel for start in starts for channel in range(cells.together)]
    return simd.shuffle(simd.concatenate(results), order)
