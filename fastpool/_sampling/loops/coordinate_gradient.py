"""The gradient of the coordinates.

It sums upstream times cell over the channels, then blends that once with each axis's slopes.
"""

from collections.abc import Sequence

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Pointer, Vector, where
from ..._spec.sampling_sources import Matrix
from ..blend import counted, is_used, weighted_sum
from ..cells import Cells, load_channels, slot_addresses
from ..locate import Located, Locator
from ..moments import add_moments
from ..planning import Geometry, Planner
from ..readers import MatrixReader, Reader
from ..schedule import Launch, Program, Work, schedule
from ..shuffles import lane_sum
from ..strided import load_strided, side_by_side, store_points
from ..table import capacity
from ..walk import Block, Walk

_CELL_SECONDS = 8e-11


def plan(planner: Planner, work: Work, together: int) -> Launch:
    """Lanes hold channels if `together` is 0, and otherwise points."""
    if together:
        adjacent = work.adjacent(together, planner.taps)
    else:
        adjacent = work.traversal.adjacent_channels
    program = planner.program(work, _choose, together, adjacent)
    owns_rows = isinstance(planner.sampling.source, Matrix)
    return schedule(work, program, _CELL_SECONDS, 1, channel_multiple=1, owns_rows=owns_rows)


def _choose(planner: Planner, geometry: Geometry, together: int, adjacent: bool) -> Program:
    cells = Cells(planner.image, together, adjacent)
    return planner.compile(emit, geometry, planner.locator(geometry, has_slopes=True), cells)


def emit(arguments: Arguments, locator: Locator, reader: Reader, cells: Cells) -> None:
    walk = Walk(arguments, locator, reader)
    loop = _by_points if cells.together else _by_channels
    if not isinstance(reader, MatrixReader):
        for block in walk.blocks():
            loop(walk, cells, block, block.start.slopes, walk.columns.slopes)
        return
    # A whole row adds to one set of moments.
    walk.columns = walk.columns._replace(slopes=simd.integer(0))
    step = locator.rank * locator.weight.itemsize
    gradients = simd.stack(capacity(locator)[0] * step)
    for block in walk.blocks():
        loop(walk, cells, block, gradients, simd.integer(step))
        row = walk.row_of(block)
        add_moments(row, reader.projective, gradients, locator.weight, block.start.slopes)


def _zeros(locator: Locator) -> list[Vector]:
    return [simd.full(0, locator.weight, locator.lanes)] * locator.taps**locator.rank


def _added(
    totals: Sequence[Vector], cells: Sequence[Vector], upstream: Vector, fill: Vector | None
) -> list[Vector]:
    # The slopes add up to zero, so taking the fill from each cell accounts for the taps outside.
    cells = cells if fill is None else [cell - fill for cell in cells]
    pairs = zip(cells, totals, strict=True)
    return [simd.math("fmuladd", cell, upstream, total) for cell, total in pairs]


def _gradients(walk: Walk, totals: Sequence[Vector], located: Located) -> list[Vector]:
    """Give the gradient of each coordinate, in the order in which the caller stores them."""
    locator, weights, found = walk.locator, located.weights.slots, {}
    for axis, number in enumerate(walk.reader.numbers):
        own = slice(axis * locator.taps, (axis + 1) * locator.taps)
        mixed, masks = weights.copy(), counted(locator, weights)
        mixed[own], masks[own] = located.slopes[own], list(map(is_used, weights[own]))
        found[number] = weighted_sum(locator, totals, mixed, masks, 0.0)
    return [found[number] for number in sorted(found, reverse=locator.normalised)]


def _by_points(walk: Walk, cells: Cells, block: Block, slopes: Vector, slopes_step: Vector) -> None:
    locator, step = walk.locator, walk.columns.samples
    for at in simd.loop(0, block.points, locator.lanes):
        totals, count = simd.Variable(_zeros(locator)), block.points - at
        for channel in simd.loop(0, block.channels, cells.together):
            image = walk.at_channel(block.start, channel).image
            for number, gathered in enumerate(cells.gather(walk, image, at)):
                plane = walk.at_channel(block.start, channel + number)
                address = plane.samples + at * step
                upstream = load_strided(address, locator.weight, step, locator.lanes, count)
                fill = None if locator.normalised else simd.load(plane.fill, locator.weight)
                totals.set(_added(totals.get(), gathered, upstream, fill))
        gradients = side_by_side(_gradients(walk, totals.get(), walk.table.vector(at)))
        store_points(slopes + at * slopes_step, gradients, locator.rank, slopes_step, count)


def _by_channels(
    walk: Walk, cells: Cells, block: Block, slopes: Vector, slopes_step: Vector
) -> None:
    locator, lanes = walk.locator, walk.locator.lanes
    for at in simd.loop(0, block.points):
        point, totals = walk.table.point(at, lanes), simd.Variable(_zeros(locator))
        upstream = Pointer(block.start.samples + at * walk.columns.samples, locator.weight)
        for channel in simd.loop(0, block.channels, lanes):
            plane, count, fill = (
                walk.at_channel(block.start, channel),
                block.channels - channel,
                None,
            )
            slots = slot_addresses(walk, plane.image, point.place)
            loaded = load_channels(walk, cells.dtype, cells.adjacent, slots, lanes, count)
            if not locator.normalised:
                fill = load_strided(plane.fill, locator.weight, walk.channels.fill, lanes, count)
            added = _added(totals.get(), loaded, upstream.load(channel, lanes, count), fill)
            real, pairs = simd.first_lanes(count, lanes), zip(added, totals.get(), strict=True)
            totals.set([where(real, new, old) for new, old in pairs])
        target = Pointer(slopes + at * slopes_step, locator.weight)
        for number, gradient in enumerate(_gradients(walk, totals.get(), point)):
            target.store(number, lane_sum(gradient))
