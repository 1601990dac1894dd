"""The forward loop with a point in each lane: for planes, or a few channels side by side."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Vector
from ..._spec.dtypes import BOOL, FLOAT32
from .. import fixed_point, pixels
from ..blend import Blender, Fill
from ..cells import Cells
from ..forward import blends_in_fixed_point, choose_blender
from ..locate import CAREFUL, IN_PATCH, NOWHERE, PLAIN, WHOLE, Locator, fold
from ..planning import Geometry, Planner
from ..prefetch import Lookahead, next_plane, next_tile, prefetch_vector
from ..readers import Reader
from ..schedule import Launch, Program, Work, schedule
from ..strided import BytePointer, side_by_side, store_points
from ..walk import Cursor, Walk

_CELL_SECONDS = 8e-11
_LEAST_TASKS = 16
_SMALL_PLANE = 2**16  # bytes
_DENSE_SAMPLING = 128  # bytes of a plane for each point, up to which most of its lines get read


class Choices(NamedTuple):
    """Those of this loop alone."""

    together: int  # this and the next are as in `Cells`
    adjacent: bool
    in_patches: bool
    tiled: bool
    several_planes: bool


def plan(planner: Planner, work: Work, together: int) -> Launch:
    adjacent = work.adjacent(together, planner.taps)
    in_patches = together == 1 and _suits_patches(planner, work)
    choices = together, adjacent, in_patches, work.traversal.tiled, work.channels > together
    program = planner.program(work, _choose, *choices)
    small = work.spanned <= min(_SMALL_PLANE, _DENSE_SAMPLING * work.columns)
    plane_bytes = work.spanned if small and work.columns <= program.capacity else 0
    return schedule(work, program, _CELL_SECONDS, _LEAST_TASKS, together, plane_bytes=plane_bytes)


def _suits_patches(planner: Planner, work: Work) -> bool:
    if (shape := planner.patches) is None or not work.traversal.adjacent_cells:
        return False
    lengths, (rows, columns) = work.image[0], work.traversal.axes
    return shape.fits(lengths[rows], lengths[columns]) and shape.pays(work.channels)


def _choose(planner: Planner, geometry: Geometry, *fields: Any) -> Program:
    choices, margin = Choices(*fields), 0
    if choices.adjacent and blends_in_fixed_point(planner):
        margin = fixed_point.margin(choices.together)
    elif _in_blocks(
        planner.image, planner.values.weight, planner.taps, choices.together, choices.adjacent
    ):
        margin = pixels.BLOCK - choices.together
    patches = planner.patches if choices.in_patches else None
    # With one plane, locating is as much work as blending.
    lean = planner.sampling.mode == "linear" and not (
        choices.several_planes or any(planner.values.holes)
    )
    blender = choose_blender(planner, geometry, margin=margin, patches=patches, is_lean=lean)
    return planner.compile(emit, geometry, blender.locator, blender, choices)


def _in_blocks(image: np.dtype, weight: np.dtype, taps: int, together: int, adjacent: bool) -> bool:
    return adjacent and together >= 3 and taps > 1 and image == weight == FLOAT32


def emit(
    arguments: Arguments, locator: Locator, reader: Reader, blender: Blender, choices: Choices
) -> None:
    walk, cells = Walk(arguments, locator, reader), Cells(blender.image, *choices[:2])
    prefetch = None if choices.tiled else functools.partial(prefetch_vector, walk, cells)
    for block in walk.blocks(prefetch):
        for channel in simd.loop(0, block.channels, cells.together):
            plane = walk.at_channel(block.start, channel)
            if any(blender.holes):
                _plane_with_holes(walk, blender, cells, plane, block.points)
                continue
            if choices.tiled:
                lookahead = next_tile(walk, block, plane)
            else:
                lookahead = next_plane(walk, cells, block, channel, choices.several_planes)
            hasty = blender.has_hasty and choices.several_planes
            _plane(walk, blender, cells, plane, block.points, lookahead, hasty)


def _plane(
    walk: Walk,
    blender: Blender,
    cells: Cells,
    plane: Cursor,
    points: Vector,
    lookahead: Lookahead,
    hasty: bool,
) -> None:
    """Take each stretch of like vectors in a loop of its own, which then keeps its registers."""
    lanes, step, width = walk.locator.lanes, walk.columns.samples, cells.together
    pixel = width * blender.result.itemsize
    whole, at = simd.where(step.equals(pixel), points & -lanes, 0), simd.Variable(simd.integer(0))

    def advance() -> None:
        lookahead(at.get())
        at.set(at.get() + lanes)

    def stretch(suits: Callable[[Vector], Vector]) -> Iterator[None]:
        return simd.loop_while(lambda: (at.get() < whole) & suits(walk.table.kind(at.get())))

    def write(values: Vector) -> None:
        simd.store(plane.samples + at.get() * pixel, values)
        advance()

    def plain_stretch(wanted: int) -> None:
        for _ in stretch(lambda kind: kind.equals(wanted)):
            write(_plain(walk, blender, cells, plane, at.get(), in_patch=wanted != PLAIN))

    def whole_stretch() -> None:
        for _ in stretch(lambda kind: kind.equals(WHOLE)):
            offsets = [place.offset for place in walk.table.places(at.get())]
            steps = [channel * walk.channels.image for channel in range(width)]
            firsts = [
                BytePointer(plane.image + step, cells.dtype).gather(offsets) for step in steps
            ]
            write(side_by_side([blender.whole(*each) for each in firsts]))

    def hasty_stretch() -> None:
        """Take both kinds. Scattered points mix them at random, which no branch could predict."""
        sure = simd.Variable(simd.full(True, BOOL))
        for _ in stretch(lambda kind: (kind <= CAREFUL) & sure.get()):
            located, gathered = (
                walk.table.vector(at.get()),
                cells.gather(walk, plane.image, at.get()),
            )
            values, doubts = zip(*(blender.hasty(each, located) for each in gathered), strict=True)
            sure.set(~fold(doubts, operator.or_).any())
            with simd.when(sure.get(), likely=True):
                write(side_by_side(values))

    for _ in simd.loop_while(lambda: at.get() < points):
        start = at.get()
        if walk.locator.patches:
            plain_stretch(PLAIN + IN_PATCH)
        if hasty:
            hasty_stretch()
        else:
            plain_stretch(PLAIN)
        if walk.locator.skips_zeros and walk.locator.mode == "linear":
            whole_stretch()
        with simd.when(at.get().equals(start)):
            values = _careful(walk, blender, cells, plane, start)
            store_points(plane.samples + start * step, values, width, step, points - start)
            advance()


def _fills(walk: Walk, blender: Blender, cells: Cells, plane: Cursor) -> list[Fill]:
    addresses = [plane.fill + channel * walk.channels.fill for channel in range(cells.together)]
    return [blender.load_fill(walk.setup, address, walk.locator.lanes) for address in addresses]


def _plain(
    walk: Walk, blender: Blender, cells: Cells, plane: Cursor, at: Vector, in_patch: bool
) -> Vector:
    """Give the results of a plain vector of points, each point's channels side by side."""
    if blender.in_fixed_point and cells.adjacent:
        return fixed_point.blend_pixels(walk, cells, plane.image, at)
    if _in_blocks(
        cells.dtype, walk.locator.weight, walk.locator.taps, cells.together, cells.adjacent
    ):
        return pixels.blend_blocks(walk, blender, cells, plane.image, at)
    if in_patch:
        gathered = cells.from_patch(walk, plane.image, at)
    else:
        gathered = cells.gather(walk, plane.image, at, plain=True)
    return side_by_side([blender.plain(each, walk.table.vector(at)) for each in gathered])


def _careful(walk: Walk, blender: Blender, cells: Cells, plane: Cursor, at: Vector) -> Vector:
    """Do as `_plain` does, for a vector of any kind."""
    fills = _fills(walk, blender, cells, plane)

    def somewhere() -> Vector:
        located, gather = (
            walk.table.vector(at),
            functools.partial(cells.gather, walk, plane.image, at),
        )
        if walk.locator.patches:
            from_patch = functools.partial(cells.from_patch, walk, plane.image, at)
            gathered = simd.branch(walk.table.kind(at) >= IN_PATCH, from_patch, gather, likely=None)
        else:
            gathered = gather()
        pairs = zip(gathered, fills, strict=True)
        return side_by_side([blender.careful(each, located, fill) for each, fill in pairs])

    def nowhere() -> Vector:
        return side_by_side(list(map(blender.nowhere, fills)))

    if "constant" not in walk.locator.borders:
        return somewhere()
    return simd.branch(walk.table.kind(at).equals(NOWHERE), nowhere, somewhere, likely=None)


def _plane_with_holes(
    walk: Walk, blender: Blender, cells: Cells, plane: Cursor, points: Vector
) -> None:
    step, itemsize, has_mask = walk.columns.samples, blender.result.itemsize, blender.holes.mask
    for at in simd.loop(0, points, walk.locator.lanes):
        gathered, located = cells.gather(walk, plane.image, at), walk.table.vector(at)
        masks = cells.gather(walk, plane.image, at, mask=True) if has_mask else [[]] * len(gathered)
        channels = zip(gathered, masks, _fills(walk, blender, cells, plane), strict=True)
        results = [blender.around_holes(walk.setup, c, mask, located, f) for c, mask, f in channels]
        values, missing = (side_by_side(each) for each in zip(*results, strict=True))
        address, count = plane.samples + at * step, points - at
        store_points(address, values, cells.together, step, count)
        if has_mask:
            in_mask = walk.in_result_mask(address, itemsize)
            store_points(in_mask, missing.astype("u1"), cells.together, step // itemsize, count)
