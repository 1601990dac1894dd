"""The backward loops. Like the forward ones, each has a form by points and a form by channels."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import simd
from ..inlining import inline
from ..simd import FLOAT64, Array, Vector, where
from .coordinates import Reader, load_strided
from .locate import Located, Locator
from .taps import Taps
from .walk import Block, Job, walk


def _upstream(
    locator: Locator, by_points: bool, job: Job, block: Block, at: Vector, channel: Vector
) -> Vector:
    """Read a vector of the upstream gradient, with zeros in the lanes past its end."""
    samples, lanes = Array(block.samples, locator.weight), locator.lanes
    offset = at * job.columns.samples + channel * job.samples_channel_step
    count = block.count - at if by_points else block.channels - channel
    if by_points:
        value = load_strided(samples, offset, job.columns.samples, lanes, count)
    else:
        value = samples.load(offset, lanes, count)
    return where(simd.first_lanes(count, lanes), value, 0)


def build_image_gradient(locator: Locator, reader: Reader, by_points: bool) -> Callable[..., None]:
    """Add each point's share to its cells. A task has all the points of its own channels."""
    taps, lanes, record_bytes = Taps(locator), locator.lanes, locator.record_bytes
    steps_of, point_at = simd.step(taps.steps), taps.point_reader()

    def shares(upstream: Vector, located: Located) -> list[Vector]:
        if locator.mode == "nearest":
            return [where(simd.spread(located.outside[0], lanes).equals(0), upstream, 0)]
        weights = [simd.spread(weight, lanes) for weight in located.weights]
        masks, spread = taps.counted(weights), [upstream]
        for axis in range(locator.rank):
            slots = range(axis * locator.taps, (axis + 1) * locator.taps)
            spread = [
                where(masks[slot], share * weights[slot], 0) for share in spread for slot in slots
            ]
        return spread

    @simd.step
    def clear(job: Job, block: Block, channel: Vector, at: Vector) -> None:
        image = Array(block.image, locator.weight).moved(channel * job.image_channel_step)
        image.store(at, simd.full(0, locator.weight, lanes), job.clears - at)

    @inline
    def open_plane(job: Job, block: Block, channel: int) -> None:
        for at in range(0, job.clears if block.opens else 0, lanes):
            clear(job, block, channel, at)

    @simd.step
    def add_points(
        job: Job, block: Block, steps: Any, at: Vector, channel: Vector, record: Vector
    ) -> None:
        run = locator.taps if locator.runs else 1
        upstream = _upstream(locator, True, job, block, at, channel)
        found = shares(upstream, locator.restore(record))
        spare = Array(simd.stack(len(taps.slots) * simd.VECTOR_BYTES), locator.weight)
        for first in range(0, len(found), run):
            spare.store(first * lanes, simd.interleave(found[first : first + run]))
        image = Array(block.image, locator.weight).moved(channel * job.image_channel_step)
        # Neighbours' runs overlap, and a load that overlaps a recent store stalls, so take turns.
        for lane in sorted(range(lanes), key=lambda lane: lane % run):
            slots = taps.offsets(steps, locator.restore(record, lane))
            for first in range(0, len(slots), run):
                cells, offset = image.moved(slots[first][0]), slots[first][1].astype("i8")
                cells.store(
                    offset, cells.load(offset, run) + spare.load(first * lanes + lane * run, run)
                )

    @inline
    def by_point(job: Job, block: Block) -> None:
        steps = steps_of(job)
        for channel in range(block.channels):
            open_plane(job, block, channel)
            record = block.records
            for at in range(0, block.count, lanes):
                add_points(job, block, steps, at, channel, record)
                record += record_bytes

    @simd.step
    def add_channels(
        job: Job, block: Block, steps: Any, at: Vector, point: Located, channel: Vector
    ) -> None:
        count = block.channels - channel
        upstream = _upstream(locator, False, job, block, at, channel)
        for (step, offset), share in zip(
            taps.offsets(steps, point), shares(upstream, point), strict=True
        ):
            cells = Array(block.image, locator.weight).moved(step)
            offset = offset.astype("i8") + channel
            cells.store(offset, cells.load(offset, lanes, count) + share, count)

    @inline
    def by_channel(job: Job, block: Block) -> None:
        steps = steps_of(job)
        open_plane(job, block, 0)
        for at in range(block.count):
            point = point_at(block, at)
            for channel in range(0, block.channels, lanes):
                add_channels(job, block, steps, at, point, channel)

    return walk(locator, reader, locator.weight.itemsize, by_point if by_points else by_channel)


def build_coordinate_gradient(
    locator: Locator, reader: Reader, by_points: bool
) -> Callable[..., None]:
    """Sum upstream times cell over the channels, then blend that once with each axis's slopes."""
    taps, lanes, record_bytes = Taps(locator), locator.lanes, locator.record_bytes
    steps_of, point_at = simd.step(taps.steps), taps.point_reader()

    @simd.step
    def start() -> list[Vector]:
        return [simd.full(0, locator.weight, lanes) for _ in taps.slots]

    def add(
        job: Job, totals: Sequence[Vector], cells: Sequence[Vector], upstream: Vector
    ) -> list[Vector]:
        # The slopes add up to zero, so taking the fill from each cell accounts for those outside.
        fill = simd.full(0, FLOAT64) if locator.normalised else simd.load(job.fill + 8, FLOAT64)
        return [
            simd.math("fmuladd", cell - fill, upstream, total)
            for cell, total in zip(cells, totals, strict=True)
        ]

    def slopes(totals: Sequence[Vector], located: Located) -> list[Vector]:
        """Give the gradient of each coordinate, in the order in which the caller stores them."""
        weights = [simd.spread(weight, lanes) for weight in located.weights]
        found = {}
        for axis, number in enumerate(reader.numbers):
            own = slice(axis * locator.taps, (axis + 1) * locator.taps)
            mixed, masks = weights.copy(), taps.counted(weights)
            mixed[own], masks[own] = located.slopes[own], taps.used(weights[own])
            found[number] = taps.blend(totals, mixed, masks)
        return [found[number] for number in sorted(found, reverse=locator.normalised)]

    @simd.step
    def add_plane(
        job: Job, block: Block, steps: Any, at: Vector, channel: Vector, record: Vector, totals: Any
    ) -> list[Vector]:
        image = Array(block.image, locator.weight, block.image_limit).moved(
            channel * job.image_channel_step
        )
        (cells,) = taps.gather(image, steps, record, 1)
        return add(job, totals, cells, _upstream(locator, True, job, block, at, channel))

    @simd.step
    def write_points(block: Block, at: Vector, record: Vector, totals: Any) -> None:
        found = slopes(totals, locator.restore(record))
        Array(block.slopes, locator.weight).store_interleaved(
            at * locator.rank, found, block.count - at
        )

    @inline
    def by_point(job: Job, block: Block) -> None:
        steps, record = steps_of(job), block.records
        for at in range(0, block.count, lanes):
            totals = start()
            for channel in range(block.channels):
                totals = add_plane(job, block, steps, at, channel, record, totals)
            write_points(block, at, record, totals)
            record += record_bytes

    @simd.step
    def add_channels(
        job: Job, block: Block, steps: Any, at: Vector, point: Located, channel: Vector, totals: Any
    ) -> list[Vector]:
        count = block.channels - channel
        image = Array(block.image, locator.weight, block.image_limit)
        real = simd.first_lanes(count, lanes)
        cells = [
            where(real, cell, 0) for cell in taps.load(image, steps, point, channel, count, lanes)
        ]
        return add(job, totals, cells, _upstream(locator, False, job, block, at, channel))

    @simd.step
    def write_point(block: Block, at: Vector, point: Located, totals: Any) -> None:
        for number, slope in enumerate(slopes(totals, point)):
            while slope.lanes > 1:
                slope = functools.reduce(Vector.__add__, simd.split(slope, 2))
            Array(block.slopes, locator.weight).store(at * locator.rank + number, slope[0])

    @inline
    def by_channel(job: Job, block: Block) -> None:
        steps = steps_of(job)
        for at in range(block.count):
            point, totals = point_at(block, at), start()
            for channel in range(0, block.channels, lanes):
                totals = add_channels(job, block, steps, at, point, channel, totals)
            write_point(block, at, point, totals)

    return walk(locator, reader, locator.weight.itemsize, by_point if by_points else by_channel)
