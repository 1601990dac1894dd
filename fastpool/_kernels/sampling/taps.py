"""Reads the cells under located points, and blends them by their weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import simd
from ..records import read
from ..simd import Array, Vector, where
from .locate import PATCH_SHIFTS, Axis, Located, Locator, is_used
from .walk import Block, Job


@dataclass(frozen=True)
class Taps:
    """Lists of cells run over a point's slots in row-major order."""

    locator: Locator
    patches: bool = True  # use those that the locator finds

    @property
    def slots(self) -> list[tuple[int, ...]]:
        return list(np.ndindex(*[self.locator.taps] * self.locator.rank))

    def steps(self, job: Job) -> list[Vector]:
        """Give each slot's offset from a point's first, and then the first axis's step."""
        axes = [read(Axis, job.axes, number) for number in range(self.locator.rank)]
        steps = [simd.full(0, "i8")]
        for axis in axes:  # which may be shorter than a run
            along = [
                simd.minimum(axis.length - 1, tap) * axis.step if tap else 0
                for tap in range(self.locator.taps)
            ]
            steps = [step + each for step in steps for each in along]
        return [*steps, axes[0].step]

    def offsets(self, steps: Sequence[Vector], located: Located) -> list[tuple[Vector, Vector]]:
        """Give each slot's offset in two parts: one for all points, and one for each."""
        if self.locator.runs:
            return [(step, located.offsets[0]) for step in steps[:-1]]
        taps, zero = self.locator.taps, simd.full(0, "i8")
        parts = [
            [located.offsets[axis * taps + tap] for axis, tap in enumerate(slot)]
            for slot in self.slots
        ]
        return [(zero, sum(each[1:], each[0])) for each in parts]

    def lanes_of(self, record: Vector, offsets: Vector) -> list[Vector]:
        """Take a vector of offsets apart. Reading them from memory is the quicker way."""
        lanes = range(self.locator.lanes)
        if self.locator.runs:
            return [self.locator.restore(record, lane).offsets[0].astype("i8") for lane in lanes]
        return [offsets[lane].astype("i8") for lane in lanes]

    def gather(
        self, image: Array, steps: Sequence[Vector], record: Vector, channels: int
    ) -> list[list[Vector]]:
        """Read the cells of a vector of points, for each of a few interleaved channels."""
        if not (self.patches and self.locator.patch_width):
            cells = self._from_memory(image, steps, record, channels)
        else:
            first, row_step = self.locator.restore(record, 0), steps[-1]
            row = first.patch[0]
            corner = first.offsets[0].astype("i8") - row_step * row
            end = corner + (self.locator.taps + PATCH_SHIFTS - 2) * row_step
            cells = simd.branch(
                (row >= 0) & (end + self.locator.patch_width * channels + channels <= image.limit),
                lambda: self._from_patch(image.moved(corner), row_step, record, channels),
                lambda: self._from_memory(image, steps, record, channels),
            )
        return [cells[channel::channels] for channel in range(channels)]

    def _from_patch(
        self, image: Array, row_step: Vector, record: Vector, channels: int
    ) -> list[Vector]:
        """Load the patch's rows whole, and permute: several times fewer loads than gathering."""
        taps, lanes, raw = self.locator.taps, self.locator.lanes, simd.raw_dtype(image.dtype)
        width = simd.permute_lanes(raw)
        row, column = self.locator.restore(record).patch
        # The channels of a tap share a vector, one after another.
        first = (column * channels).astype(f"i{raw.itemsize}")
        order = simd.concatenate([first + channel for channel in range(width // lanes)])
        lines = [
            simd.split(simd.load(image.at(n * row_step), raw, 2 * width), 2)
            for n in range(taps + PATCH_SHIFTS - 1)
        ]
        picked = [
            [simd.permute(line, order + tap * channels) for tap in range(taps)] for line in lines
        ]
        cells = []
        for down, across in np.ndindex(taps, taps):
            cell = picked[down][across]
            for shift in range(1, PATCH_SHIFTS):
                below = simd.concatenate([row.equals(shift)] * (width // lanes))
                cell = where(below, picked[down + shift][across], cell)
            cells += [
                simd.decode(part, image.dtype)
                for part in simd.split(cell, width // lanes)[:channels]
            ]
        return cells

    def _from_memory(
        self, image: Array, steps: Sequence[Vector], record: Vector, channels: int
    ) -> list[Vector]:
        run = self.locator.taps if self.locator.runs else 1
        cells: list[Vector] = []
        for step, offsets in self.offsets(steps, self.locator.restore(record))[::run]:
            cells += image.moved(step).gather(self.lanes_of(record, offsets), run * channels)
        return cells

    def prefetch(
        self, image: Array, steps: Sequence[Vector], record: Vector, channels: int
    ) -> None:
        """Fetch the lines of a smooth vector of points. Long loops hide misses from the CPU."""
        locator, stride = self.locator, max(64 // (channels * image.dtype.itemsize), 2)
        for lane in {*range(0, locator.lanes, stride), locator.lanes - 1}:
            slots = self.offsets(steps, locator.restore(record, lane))
            rows = slots[:: locator.taps][-locator.taps :: max(locator.taps - 1, 1)]
            if (
                self.patches and locator.patch_width
            ):  # a patch reaches further down and to the right
                (step, offset) = rows[-1]
                beyond = (PATCH_SHIFTS + 1) * steps[-1] + locator.lanes * channels
                rows = [(step, offset), (step + beyond, offset)]
            for step, offset in rows:
                image.moved(step).prefetch(offset)

    def load(
        self,
        image: Array,
        steps: Sequence[Vector],
        point: Located,
        channel: Vector,
        count: Vector | None,
        lanes: int,
    ) -> list[Vector]:
        """Read the cells of one point, for a vector of channels."""
        return [
            image.moved(step).load(offset.astype("i8") + channel, lanes, count)
            for step, offset in self.offsets(steps, point)
        ]

    def blend(
        self,
        cells: Sequence[Vector],
        weights: Sequence[Vector],
        masks: Sequence[Vector] | None = None,
        zero: float = 0.0,
    ) -> Vector:
        """Sum the weighted cells an axis at a time. Slots outside `masks` may hold NaN."""
        taps = self.locator.taps
        for axis in reversed(range(self.locator.rank)):
            blended = []
            for start in range(0, len(cells), taps):
                total = simd.full(zero, self.locator.weight, cells[0].lanes)
                for tap in range(taps):
                    slot = axis * taps + tap
                    added = simd.math("fmuladd", cells[start + tap], weights[slot], total)
                    total = added if masks is None else where(masks[slot], added, total)
                blended.append(total)
            cells = blended
        return cells[0]

    def used(self, weights: Sequence[Vector]) -> list[Vector]:
        return [is_used(weight) for weight in weights]

    def counted(self, weights: Sequence[Vector]) -> list[Vector]:
        """A grid multiplies even by a weight of zero, as frameworks do. Pixels stay exact."""
        return self.used(weights) if self.locator.normalised else [w.differs(0) for w in weights]

    def point_reader(self) -> Callable[..., Located]:
        """Make the step that fetches one of a block's points."""
        locator = self.locator

        @simd.step
        def point_at(block: Block, at: Vector) -> Located:
            record = block.records + (at >> locator.lanes.bit_length() - 1) * locator.record_bytes
            return locator.restore(record, at & locator.lanes - 1)

        return point_at
