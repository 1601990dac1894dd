"""The forward loop with a point in each lane: for planes, or a few channels side by side."""

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Vector
from .. import fixed_point
from ..blend import Blender, Fill
from ..cells import Cells
from ..forward import blends_in_fixed_point, choose_blender
from ..locate import NOWHERE, PLAIN, Locator
from ..planning import Geometry, Launch, Planner, Program
from ..readers import Reader
from ..strided import side_by_side, store_points
from ..traversal import Traversal
from ..walk import Cursor, Walk

_CELL_SECONDS = 8e-11


def plan(planner: Planner, traversal: Traversal, together: int) -> Launch:
    program = planner.program(
        traversal, _choose, together, traversal.adjacent(together, planner.taps)
    )
    return planner.launch(traversal, program, _CELL_SECONDS, 8, channel_multiple=together)


def _choose(planner: Planner, geometry: Geometry, together: int, adjacent: bool) -> Program:
    in_words = adjacent and blends_in_fixed_point(planner)
    blender = choose_blender(planner, geometry, fixed_point.margin(together) if in_words else 0)
    cells = Cells(blender.image, together, adjacent)
    return planner.compile(emit, geometry, blender.locator, blender, cells)


def emit(
    arguments: Arguments, locator: Locator, reader: Reader, blender: Blender, cells: Cells
) -> None:
    walk = Walk(arguments, locator, reader)
    step = walk.columns.samples
    for block in walk.blocks():
        for channel in simd.loop(0, block.channels, cells.together):
            plane = walk.at_channel(block.start, channel)
            for at in simd.loop(0, block.points, locator.lanes):
                address, count = plane.samples + at * step, block.points - at
                if any(blender.holes):
                    values, missing = _around_holes(walk, blender, cells, plane, at)
                    if blender.holes.mask:
                        itemsize = blender.result.itemsize
                        in_mask = walk.in_result_mask(address, itemsize)
                        store_points(in_mask, missing, cells.together, step // itemsize, count)
                else:
                    values = _blend(walk, blender, cells, plane, at)
                store_points(address, values, cells.together, step, count)


def _fills(walk: Walk, blender: Blender, cells: Cells, plane: Cursor) -> list[Fill]:
    addresses = [plane.fill + channel * walk.channels.fill for channel in range(cells.together)]
    return [blender.load_fill(walk.job, address, walk.locator.lanes) for address in addresses]


def _blend(walk: Walk, blender: Blender, cells: Cells, plane: Cursor, at: Vector) -> Vector:
    """Give the results of a vector of points, each point's channels side by side."""
    kind = walk.table.kind(at)

    def plain() -> Vector:
        if blender.in_fixed_point and cells.adjacent:
            return fixed_point.blend_pixels(walk, cells, plane.image, at)
        located, gathered = walk.table.vector(at), cells.gather(walk, plane.image, at, plain=True)
        return side_by_side([blender.plain(each, located) for each in gathered])

    def careful() -> Vector:
        located, gathered = walk.table.vector(at), cells.gather(walk, plane.image, at)
        pairs = zip(gathered, _fills(walk, blender, cells, plane), strict=True)
        return side_by_side([blender.careful(each, located, fill) for each, fill in pairs])

    def nowhere() -> Vector:
        return side_by_side(list(map(blender.nowhere, _fills(walk, blender, cells, plane))))

    def other() -> Vector:
        if "constant" not in walk.locator.borders:
            return careful()
        return simd.branch(kind.equals(NOWHERE), nowhere, careful, likely=None)

    return simd.branch(kind.equals(PLAIN), plain, other)


def _around_holes(
    walk: Walk, blender: Blender, cells: Cells, plane: Cursor, at: Vector
) -> tuple[Vector, Vector]:
    """Do as `_blend` does, and also give the bytes of the results' mask."""
    gathered, located = cells.gather(walk, plane.image, at), walk.table.vector(at)
    masks = (
        cells.gather(walk, plane.image, at, mask=True)
        if blender.holes.mask
        else [[]] * len(gathered)
    )
    results = [
        blender.around_holes(walk.job, gathered[channel], masks[channel], located, fill)
        for channel, fill in enumerate(_fills(walk, blender, cells, plane))
    ]
    values, missing = zip(*results, strict=True)
    return side_by_side(values), side_by_side([each.astype("u1") for each in missing])
