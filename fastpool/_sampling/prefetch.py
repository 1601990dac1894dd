"""Asks for memory ahead of a loop by points. No CPU foresees a path that crosses rows."""

from .. import _simd as simd
from .._simd import Vector
from .cells import Cells, slot_offsets
from .strided import BytePointer
from .walk import Block, Walk


class Lookahead:
    """Prefetches what comes after one plane of a block.

    In a `tiled` walk that is the same row of the next tile. Otherwise it is the next plane.
    """

    def __init__(
        self, walk: Walk, cells: Cells, tiled: bool, block: Block, channel: Vector
    ) -> None:
        self.walk, self.cells, self.tiled, self.block = walk, cells, tiled, block
        self.plane = plane = walk.at_channel(block.start, channel)
        if tiled:
            first, last = (walk.table.place(at).offset for at in (0, block.points - 1))
            self.image = plane.image + (last - first)
            return
        is_last = channel + cells.together >= block.channels
        next_item = block.start.image + walk.rows.image
        self.image = simd.where(is_last, next_item, plane.image + walk.channels.image)
        for line in simd.loop(0, walk.job.plane_bytes, simd.CACHE_LINE):
            BytePointer(self.image, cells.dtype).prefetch(line)

    def step(self, at: Vector) -> None:
        """Prefetch the counterpart of a vector of points."""
        walk, dtype = self.walk, self.cells.dtype
        if self.tiled:
            # Rows take turns at the lanes, so that they cover a tile at any angle.
            lane = self.block.row * 3 & walk.locator.lanes - 1
            BytePointer(self.image, dtype).prefetch(walk.table.place(at + lane).offset)
            result = self.plane.samples + self.block.points * walk.columns.samples
            BytePointer(result, dtype).prefetch(at * walk.columns.samples)
        elif self.cells.together == 1:
            prefetch_vector(walk, self.cells, self.image, at)


def prefetch_vector(walk: Walk, cells: Cells, image: Vector, at: Vector) -> None:
    """Prefetch the first and last rows of slots of a smooth vector of points."""
    locator, pixel = walk.locator, cells.together * cells.dtype.itemsize
    for lane in range(0, locator.lanes, max(simd.CACHE_LINE // pixel, 4)):
        place = walk.table.place(at + lane)
        steps = [shared for shared, _ in slot_offsets(walk, place, plain=True)[:: locator.taps]]
        if locator.patches:  # a patch reaches further down and to the right
            steps.append(locator.patches.height * walk.axes[0].step + locator.lanes * pixel)
        for step in [steps[0], *steps[1:][-1:]]:
            BytePointer(image + step, cells.dtype).prefetch(place.offset)
