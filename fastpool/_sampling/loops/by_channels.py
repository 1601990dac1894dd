"""The forward loop with a channel in each lane: for many channels side by side."""

import functools

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Pointer, Vector
from ..._spec.dtypes import BOOL
from ..blend import Blender
from ..cells import load_channels, slot_addresses
from ..forward import choose_blender
from ..locate import PLAIN, Locator
from ..planning import Geometry, Planner
from ..readers import Reader
from ..schedule import Launch, Program, Work, schedule
from ..strided import load_strided
from ..walk import Block, Walk

_CELL_SECONDS = 3e-11
_BLOCK = 512  # points, which keeps tasks small enough to share evenly
_AHEAD = 8  # points by which to prefetch
_MOST_PREFETCHED = 8  # slots


def plan(planner: Planner, work: Work) -> Launch:
    program = planner.program(work, _choose, work.traversal.adjacent_channels)
    return schedule(work, program, _CELL_SECONDS, 2, channel_multiple=2 * program.lanes)


def _choose(planner: Planner, geometry: Geometry, adjacent: bool) -> Program:
    blender = choose_blender(planner, geometry)
    program = planner.compile(emit, geometry, blender.locator, blender, adjacent)
    return program._replace(capacity=min(program.capacity, _BLOCK))


def emit(
    arguments: Arguments, locator: Locator, reader: Reader, blender: Blender, adjacent: bool
) -> None:
    walk = Walk(arguments, locator, reader)
    copies = locator.mode == "nearest" and adjacent and not any(blender.holes)
    widest = max(blender.image, blender.result, key=lambda dtype: dtype.itemsize)
    lanes = simd.lanes_of(widest) if copies else locator.lanes
    for block in walk.blocks():
        for at in simd.loop(0, block.points):
            done = simd.Variable(simd.integer(0))
            if not any(blender.holes):
                with simd.when(walk.table.kind(at & -locator.lanes).equals(PLAIN), likely=True):
                    done.set(block.channels & -lanes)
                    _plain(walk, blender, adjacent, block, at, lanes)
            with simd.when(done.get() < block.channels):
                _careful(walk, blender, adjacent, block, at, lanes, done.get())


def _plain(
    walk: Walk, blender: Blender, adjacent: bool, block: Block, at: Vector, lanes: int
) -> None:
    """Do the whole vectors of channels of a point whose slots all count."""
    point, later = walk.table.point(at, lanes), simd.minimum(at + _AHEAD, block.points - 1)
    slots = slot_addresses(walk, block.start.image, point.place, plain=True)
    ahead = slot_addresses(walk, block.start.image, walk.table.place(later), plain=True)
    result = Pointer(block.start.samples + at * walk.columns.samples, blender.result)
    for channel in simd.loop(0, block.channels & -lanes, lanes):
        offset = channel * (blender.image.itemsize if adjacent else walk.channels.image)
        for address in ahead[:_MOST_PREFETCHED]:
            Pointer(address + offset, blender.image).prefetch(0)
        addresses = [address + offset for address in slots]
        cells = load_channels(walk, blender.image, adjacent, addresses, lanes, None)
        result.store_raw(channel, blender.plain(cells, point))


def _careful(
    walk: Walk,
    blender: Blender,
    adjacent: bool,
    block: Block,
    at: Vector,
    lanes: int,
    first: Vector,
) -> None:
    """Do any point's channels from the `first` on."""
    point, itemsize = walk.table.point(at, lanes), blender.result.itemsize
    slots = slot_addresses(walk, block.start.image, point.place)
    # If the block's results run on, its later points mend what a whole vector overwrites.
    dense = walk.columns.samples.equals(block.channels * itemsize)
    limit = simd.where(dense, (block.points - at) * block.channels, 0)
    result = Pointer(block.start.samples + at * walk.columns.samples, blender.result, limit)
    for channel in simd.loop(first, block.channels, lanes):
        count, fill_step = block.channels - channel, walk.channels.fill
        addresses = [address + channel * walk.channels.image for address in slots]
        cells = load_channels(walk, blender.image, adjacent, addresses, lanes, count)
        load = functools.partial(
            load_strided, dtype=blender.fill, step=fill_step, lanes=lanes, count=count
        )
        fill = blender.load_fill(walk.setup, block.start.fill + channel * fill_step, lanes, load)
        if not any(blender.holes):
            result.store_raw(channel, blender.careful(cells, point, fill), count)
            continue
        masks = _load_masks(walk, blender, addresses, lanes, count) if blender.holes.mask else []
        values, missing = blender.around_holes(walk.setup, cells, masks, point, fill)
        result.store_raw(channel, values, count)
        if masks:
            in_mask = Pointer(walk.in_result_mask(result.address, itemsize), BOOL, limit)
            in_mask.store(channel, missing, count)


def _load_masks(
    walk: Walk, blender: Blender, addresses: list[Vector], lanes: int, count: Vector
) -> list[Vector]:
    itemsize = blender.image.itemsize
    step = walk.channels.image // itemsize
    return [load_strided(walk.in_mask(at, itemsize), BOOL, step, lanes, count) for at in addresses]
