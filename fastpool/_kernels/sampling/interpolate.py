"""The forward loops: one with a point in each lane, and one with a channel in each lane."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import simd
from ..inlining import inline
from ..simd import FLOAT64, INT64, Array, Vector, where
from .coordinates import Reader
from .locate import Located, Locator
from .taps import Taps
from .walk import Block, Job, walk


@dataclass(frozen=True)
class Interpolator:
    locator: Locator
    image: np.dtype
    result: np.dtype
    truncate: bool  # integers round toward zero

    @property
    def long(self) -> bool:
        """64-bit integers are blended in two halves, each of which a float holds exactly."""
        return self.image.kind in "iu" and self.image.itemsize == 8

    def fill(self, job: Job) -> list[Vector]:
        if self.locator.mode == "nearest":
            return [simd.load(job.fill).astype(self.result)]
        return [simd.load(job.fill + 8 + 8 * part, FLOAT64) for part in range(1 + self.long)]

    def value(self, cells: Sequence[Vector], located: Located, fill: Sequence[Vector]) -> Vector:
        locator, lanes = self.locator, cells[0].lanes
        weights, outside = (
            [simd.spread(w, lanes) for w in group] for group in (located.weights, located.outside)
        )
        if locator.mode == "nearest":
            return where(outside[0].equals(0), cells[0], fill[0])
        taps = Taps(locator)
        halves = (
            [[c >> 32 for c in cells], [c & 0xFFFFFFFF for c in cells]] if self.long else [cells]
        )
        masks = taps.counted(weights) if simd.is_float(self.image) else None
        totals = []
        for part, constant in zip(halves, fill, strict=True):
            part = [cell.astype(locator.weight) for cell in part]
            total = taps.blend(part, weights, masks, 0.0 if locator.normalised else -0.0)
            for weight in outside:
                added = simd.math("fmuladd", weight, constant, total)
                total = added if masks is None else where(weight.differs(0), added, total)
            totals.append(total)
        if self.long:
            return self._join(*totals)
        if self.result.kind == "b" or (self.truncate and not simd.is_float(self.result)):
            return simd.math("trunc" if self.truncate else "rint", totals[0])
        return totals[0]

    def _join(self, high: Vector, low: Vector) -> Vector:
        whole = simd.math("floor", high)
        low = (high - whole) * 2.0**32 + low
        if self.truncate:
            negative = whole * 2.0**32 + low < 0
            low = where(negative, simd.math("ceil", low), simd.math("floor", low))
        return simd.join_halves(
            whole.astype(INT64), simd.math("rint", low).astype(INT64), self.result
        )


def build_by_points(
    interpolator: Interpolator, reader: Reader, channels: int
) -> Callable[..., None]:
    """For separate planes of channels, each with `channels` interleaved in it."""
    locator, taps = interpolator.locator, Taps(interpolator.locator)
    lanes, record_bytes = locator.lanes, locator.record_bytes

    @simd.step
    def prepare(job: Job) -> Any:
        return taps.steps(job), interpolator.fill(job)

    def looper(taps: Taps) -> Any:
        @simd.step
        def interpolate(
            job: Job, block: Block, fixed: Any, plane: Vector, at: Vector, record: Vector
        ) -> None:
            (steps, fill), located = fixed, locator.restore(record)
            image = Array(block.image, interpolator.image, block.image_limit)
            image = image.moved(plane * job.image_channel_step)
            result = Array(block.samples, interpolator.result).moved(
                plane * job.samples_channel_step
            )
            values = [
                interpolator.value(cells, located, fill)
                for cells in taps.gather(image, steps, record, channels)
            ]
            simd.branch(
                plane + 1 < block.channels,
                lambda: taps.prefetch(image.moved(job.image_channel_step), steps, record, channels),
                lambda: None,
            )
            result.store_interleaved(at * channels, values, block.count - at)

        @inline
        def loop(job: Job, block: Block) -> None:
            fixed = prepare(job)
            for plane in range(block.channels):
                record = block.records
                for at in range(0, block.count, lanes):
                    interpolate(job, block, fixed, plane, at, record)
                    record += record_bytes

        return loop

    with_patches, without_patches = looper(taps), looper(Taps(locator, patches=False))

    @simd.step
    def has_patch(block: Block, number: Vector) -> Vector:
        return locator.restore(block.records + number * record_bytes, 0).patch[0] >= 0

    @inline
    def use_block(job: Job, block: Block) -> None:
        # Looking for patches slows the gathers down, so a few vectors decide for the block.
        last = (block.count - 1) // lanes
        if has_patch(block, 0) | has_patch(block, last // 2) | has_patch(block, 3 * last // 4):
            with_patches(job, block)
        else:
            without_patches(job, block)

    def prefetch(job: Job, block: Block, record: Vector) -> None:
        taps.prefetch(Array(block.image, interpolator.image), taps.steps(job), record, channels)

    itemsize = interpolator.image.itemsize
    return walk(
        locator, reader, itemsize, use_block if locator.patch_width else without_patches, prefetch
    )


def build_by_channels(interpolator: Interpolator, reader: Reader) -> Callable[..., None]:
    """For many channels side by side, which need no gathering."""
    locator, taps = interpolator.locator, Taps(interpolator.locator)
    lanes = simd.lanes_of(interpolator.image if locator.mode == "nearest" else locator.weight)

    @simd.step
    def prepare(job: Job) -> Any:
        return taps.steps(job), interpolator.fill(job)

    @simd.step
    def interpolate(
        job: Job, block: Block, fixed: Any, points: Any, channel: Vector, *partial: Vector
    ) -> None:
        (steps, fill), (at, point, later), count = fixed, points, partial[0] if partial else None
        image = Array(block.image, interpolator.image, block.image_limit)
        for step, offset in taps.offsets(steps, later)[:8]:
            image.moved(step).prefetch(offset.astype(INT64) + channel)
        value = interpolator.value(
            taps.load(image, steps, point, channel, count, lanes), point, fill
        )
        dense = job.columns.samples.equals(block.channels)  # so later points mend any scribbles
        result = Array(
            block.samples, interpolator.result, where(dense, block.count * block.channels, 0)
        )
        result.store(at * job.columns.samples + channel, value, count)

    point_at = taps.point_reader()

    @inline
    def use_block(job: Job, block: Block) -> None:
        fixed, whole = prepare(job), block.channels & -lanes
        for at in range(block.count):
            points = (
                at,
                point_at(block, at),
                point_at(block, at + 8 if at + 8 < block.count else at),
            )
            channel = 0
            while channel < whole:
                interpolate(job, block, fixed, points, channel)
                channel += lanes
            if whole < block.channels:
                interpolate(job, block, fixed, points, whole, block.channels - whole)

    return walk(locator, reader, interpolator.image.itemsize, use_block)
