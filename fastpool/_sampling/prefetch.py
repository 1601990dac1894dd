"""Prefetches for the loop with a point in each lane. No CPU foresees a path across rows."""

import functools
from collections.abc import Callable

import numpy as np

from .. import _simd as simd
from .._simd import Pointer, Vector
from .cells import Cells, slot_offsets
from .walk import Block, Cursor, Walk

Lookahead = Callable[[Vector], None]  # prefetches the counterpart of the vector at some point

_BYTE = np.dtype("u1")


def next_tile(walk: Walk, block: Block, plane: Cursor) -> Lookahead:
    """Prefetch the same row of the next tile, in the image and in the result."""
    first, last = (walk.table.place(at).offset for at in (0, block.points - 1))
    image = Pointer(plane.image + (last - first), _BYTE)
    result = Pointer(plane.samples + block.points * walk.columns.samples, _BYTE)
    lane = block.row * 3 & walk.locator.lanes - 1  # rows take turns, to cover a tile at any angle

    def prefetch(at: Vector) -> None:
        image.prefetch(walk.table.place(at + lane).offset)
        result.prefetch(at * walk.columns.samples)

    return prefetch


def next_plane(walk: Walk, cells: Cells, block: Block, channel: Vector, several: bool) -> Lookahead:
    """Prefetch the plane after a channel's: whole if it is small, and where the points fall.

    Unless there are `several` planes, the next block's coordinates take the place of the latter.
    """
    is_last = channel + cells.together >= block.channels
    step = simd.where(is_last, walk.rows.image, (channel + cells.together) * walk.channels.image)
    image = block.start.image + step
    for line in simd.loop(0, walk.job.plane_bytes, simd.CACHE_LINE):
        Pointer(image, _BYTE).prefetch(line)
    if several:
        return functools.partial(prefetch_vector, walk, cells, image)
    return functools.partial(_next_coordinates, walk, block)


def _next_coordinates(walk: Walk, block: Block, at: Vector) -> None:
    """Prefetch the next block's coordinates now. Locating alone is too quick for the memory."""
    arrays = block.start.coordinates, walk.columns.coordinates, walk.reader.dtypes
    for address, step, dtype in zip(*arrays, strict=True):
        count = walk.locator.lanes * walk.locator.rank // len(walk.reader.dtypes)
        Pointer(address + (block.points + at) * step, dtype).prefetch(0, count)


def prefetch_vector(walk: Walk, cells: Cells, image: Vector, at: Vector) -> None:
    """Prefetch the first and last rows of slots of a smooth vector of points."""
    locator, pixel = walk.locator, cells.together * cells.dtype.itemsize
    for lane in range(0, locator.lanes, max(simd.CACHE_LINE // pixel, 4)):
        place = walk.table.place(at + lane)
        steps = [shared for shared, _ in slot_offsets(walk, place, plain=True)[:: locator.taps]]
        if locator.patches:  # a patch reaches further down and to the right
            steps.append(locator.patches.height * walk.axes[0].step + locator.lanes * pixel)
        for step in [steps[0], *steps[1:][-1:]]:
            Pointer(image + step, _BYTE).prefetch(place.offset)
