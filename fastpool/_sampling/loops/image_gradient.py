"""The gradient of the sampled array: adds each point's share to its cells.

A task has all the points of its own channels, so no two threads add to one cell.
"""

import math

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Pointer, Vector, where
from ..blend import counted
from ..cells import Cells, slot_addresses
from ..locate import NOWHERE, Located, Locator
from ..planning import Geometry, Planner
from ..readers import Reader
from ..schedule import Launch, Program, Work, schedule
from ..strided import load_padded, side_by_side
from ..walk import Block, Walk

_CELL_SECONDS = 1e-10
_LEAST_TASKS = 4


def plan(planner: Planner, work: Work, together: int) -> tuple[Launch, bool]:
    """Give the launch, and whether it clears the gradient itself, in the cache of its threads.

    Lanes hold channels if `together` is 0, and otherwise points.
    """
    if not together and not work.traversal.adjacent_channels:
        together = 1
    adjacent = work.adjacent(together, planner.taps) if together else True
    program = planner.program(work, _choose, together, adjacent)
    cells = math.prod([work.image[0][axis] for axis in work.traversal.axes])
    plane_bytes = cells * together * planner.image.itemsize
    clears = (
        adjacent
        and work.spanned + together * planner.image.itemsize == plane_bytes
        and together > 0
    )
    multiple = together or 2 * program.lanes
    launch = schedule(
        work,
        program,
        _CELL_SECONDS,
        _LEAST_TASKS,
        multiple,
        owns_cells=True,
        plane_bytes=plane_bytes * clears,
    )
    return launch, clears


def _choose(planner: Planner, geometry: Geometry, together: int, adjacent: bool) -> Program:
    cells = Cells(planner.image, together, adjacent)
    return planner.compile(emit, geometry, planner.locator(geometry), cells)


def emit(arguments: Arguments, locator: Locator, reader: Reader, cells: Cells) -> None:
    walk = Walk(arguments, locator, reader)
    for block in walk.blocks():
        if cells.together:
            _by_points(walk, cells, block)
        else:
            _by_channels(walk, cells, block)


def _shares(locator: Locator, upstream: Vector, located: Located) -> list[Vector]:
    """Give what each slot gets."""
    weights, outside = located.weights
    if locator.mode == "nearest":
        assert outside is not None
        return [where(outside.equals(0), upstream, 0)]
    masks, shares = counted(locator, weights), [upstream]
    for axis in range(locator.rank):
        slots = range(axis * locator.taps, (axis + 1) * locator.taps)
        shares = [
            where(masks[slot], share * weights[slot], 0) for share in shares for slot in slots
        ]
    return shares


def _by_points(walk: Walk, cells: Cells, block: Block) -> None:
    locator, lanes, step = walk.locator, walk.locator.lanes, walk.columns.samples
    for channel in simd.loop(0, block.channels, cells.together):
        plane = walk.at_channel(block.start, channel)
        to_clear = where(block.opens, walk.job.plane_bytes // cells.dtype.itemsize, 0)
        for at in simd.loop(0, to_clear, lanes):
            Pointer(plane.image, cells.dtype).store(
                at, simd.full(0, cells.dtype, lanes), to_clear - at
            )
        for at in simd.loop(0, block.points, lanes):
            with simd.when(walk.table.kind(at).differs(NOWHERE)):
                located, by_channel = walk.table.vector(at), []
                for number in range(cells.together):
                    address = plane.samples + at * step + number * walk.channels.samples
                    upstream = load_padded(address, cells.dtype, step, lanes, block.points - at)
                    by_channel.append(_shares(locator, upstream, located))
                shares = [share for slot in zip(*by_channel, strict=True) for share in slot]
                _scatter(walk, cells, plane.image, at, shares)


def _scatter(walk: Walk, cells: Cells, image: Vector, at: Vector, shares: list[Vector]) -> None:
    lanes, runs = walk.locator.lanes, cells.runs_of_vector(walk, at)
    length = runs[0][2]
    spare = Pointer(simd.stack(len(shares) * shares[0].nbytes), cells.dtype)
    for first in range(0, len(shares), length):
        spare.store(first * lanes, side_by_side(shares[first : first + length]))
    # Neighbours' runs overlap, and a load that overlaps a recent store stalls, so they take turns.
    for lane in sorted(range(lanes), key=lambda lane: lane % walk.locator.taps):
        for number, (shared, offsets, _) in enumerate(runs):
            target = Pointer(image + shared + offsets[lane], cells.dtype)
            target.store(
                0, target.load(0, length) + spare.load((number * lanes + lane) * length, length)
            )


def _by_channels(walk: Walk, cells: Cells, block: Block) -> None:
    lanes = walk.locator.lanes
    for at in simd.loop(0, block.points):
        point = walk.table.point(at, lanes)
        slots = slot_addresses(walk, block.start.image, point.place)
        upstream = Pointer(block.start.samples + at * walk.columns.samples, cells.dtype)
        for channel in simd.loop(0, block.channels, lanes):
            count = block.channels - channel
            shares = _shares(walk.locator, upstream.load(channel, lanes, count), point)
            for address, share in zip(slots, shares, strict=True):
                target = Pointer(address, cells.dtype)
                target.store(channel, target.load(channel, lanes, count) + share, count)
