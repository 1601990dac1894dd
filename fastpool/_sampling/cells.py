"""Reads the cells under located points. Lists of cells run over the slots in row-major order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _simd as simd
from .._simd import Pointer, Vector
from .._spec.dtypes import BOOL
from .locate import Place, fold
from .strided import BytePointer, load_scattered
from .walk import Walk


def slot_offsets(walk: Walk, place: Place, plain: bool = False) -> list[tuple[Vector, Vector]]:
    """Give each slot's offset in two parts: one that all points share, and the point's own."""
    locator, jumps = walk.locator, iter(place.jumps)
    slots = [(simd.integer(0), place.offset)]
    for axis, border in zip(walk.axes, locator.borders, strict=True):
        later = range(1, locator.taps)
        if border == "wrap" and not plain:
            along = [None, *(next(jumps) for _ in later)]
            slots = [(shared, fold([own, jump])) for shared, own in slots for jump in along]
        else:  # an axis may have fewer cells than there are slots
            along = [None, *(simd.minimum(axis.length - 1, tap) * axis.step for tap in later)]
            slots = [(fold([shared, step]), own) for shared, own in slots for step in along]
    return slots


@dataclass(frozen=True)
class Cells:
    """How the sampled array lies in memory, for a loop that has a point in each lane."""

    dtype: np.dtype
    together: int  # channels that are taken at once, since the result has them side by side
    adjacent: bool  # those channels, then the slots of the last axis, are neighbours in memory

    def runs(
        self, walk: Walk, place: Place, plain: bool = False
    ) -> tuple[list[tuple[Vector, Vector]], int]:
        """Give the offsets of runs of neighbouring cells, as `slot_offsets` does, and their length.

        They run over the slots, then over the channels.
        """
        slots = slot_offsets(walk, place, plain)
        if not self.adjacent:
            steps = [channel * walk.channels.image for channel in range(self.together)]
            return [(shared + step, own) for shared, own in slots for step in steps], 1
        taps = walk.locator.taps if plain or walk.locator.borders[-1] != "wrap" else 1
        return slots[::taps], taps * self.together

    def gather(
        self, walk: Walk, image: Vector, at: Vector, plain: bool = False, mask: bool = False
    ) -> list[list[Vector]]:
        """Read the cells of a vector of points, or those of the mask, for each channel."""
        cells, itemsize = [], self.dtype.itemsize
        for shared, offsets, length in self.runs_of_vector(walk, at, plain):
            pointer = BytePointer(image + shared, self.dtype)
            if mask:
                pointer = BytePointer(walk.in_mask(pointer.address, itemsize), BOOL)
                offsets = [offset // itemsize for offset in offsets]
            cells += pointer.gather(offsets, length)
        return [cells[channel :: self.together] for channel in range(self.together)]

    def from_patch(self, walk: Walk, image: Vector, at: Vector) -> list[list[Vector]]:
        """Do as `gather` does, for a vector of points that lies in a patch."""
        shape, first, patch = (
            walk.locator.patches,
            walk.table.point(at).patch,
            walk.table.vector(at).patch,
        )
        assert shape and first and patch
        return [
            shape.read(Pointer(image, self.dtype), walk.axes[0].step, first.corner, patch.shifts)
        ]

    def runs_of_vector(
        self, walk: Walk, at: Vector, plain: bool = False
    ) -> list[tuple[Vector, Sequence[Vector], int]]:
        """Give each run's shared offset, that of each point, and its length."""
        places = walk.table.places(at)
        runs, length = self.runs(walk, places[0], plain)
        if plain or not places[0].jumps:
            return [(shared, [place.offset for place in places], length) for shared, _ in runs]
        by_point = [self.runs(walk, place)[0] for place in places]
        return [(run[0][0], [own for _, own in run], length) for run in zip(*by_point, strict=True)]


def load_channels(
    walk: Walk,
    dtype: np.dtype,
    adjacent: bool,
    slots: Sequence[Vector],
    lanes: int,
    count: Vector | None,
) -> list[Vector]:
    """Read a vector of channels, or the first `count`, from the address of each slot."""
    if not adjacent:
        count = simd.integer(lanes) if count is None else count
        return [load_scattered(at, dtype, walk.channels.image, lanes, count) for at in slots]
    end = walk.image + walk.job.image_end
    return [Pointer(at, dtype, (end - at) // dtype.itemsize).load(0, lanes, count) for at in slots]


def slot_addresses(walk: Walk, image: Vector, place: Place, plain: bool = False) -> list[Vector]:
    """Give the address of each of one point's slots."""
    return [image + shared + own for shared, own in slot_offsets(walk, place, plain)]
