"""Cuts a sampling into tasks. This runs for each new shape, so it must be quick."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .._runtime.compiler import Kernel
from .._runtime.launch import launcher
from .._runtime.layout import Layout, divide_round_up, extent, round_up
from .._spec.arguments import Shape
from .job import Job
from .readers import TILE_HEIGHT, TILE_WIDTH
from .traversal import POINTS, Traversal

Launch = Callable[[tuple[Any, ...]], int]

_LOCATE_SECONDS = 2e-10  # for one coordinate
_SHORTEST_TILE = 1e-6  # seconds
_SHORTEST_GROUP = 4e-6  # seconds, below which it does not pay to locate the same points twice


class Work(NamedTuple):
    """A traversal, with the lengths of one call."""

    traversal: Traversal
    setup: bytes  # all of a job that follows its `Job`
    geometry: tuple[Any, ...]  # the fields of a `Geometry`
    shape: Shape  # of the result
    image: Layout
    channels: int
    columns: int
    spanned: int  # bytes, from the lowest of a plane's cells to the highest

    def adjacent(self, together: int, taps: int) -> bool:
        """Tell whether `together` channels, then the last axis's slots, run on in the image."""
        traversal = self.traversal
        if together > 1 and not traversal.adjacent_channels:
            return False
        slots = traversal.adjacent_pixels if together > 1 else traversal.adjacent_cells
        return taps == 1 or (slots and self.image[0][traversal.axes[-1]] >= taps)


class Program(NamedTuple):
    """A kernel, with what its jobs must respect."""

    kernel: Kernel
    lanes: int
    slots: int  # of a point
    capacity: int  # points in a block
    scratch_bytes: int


def schedule(
    work: Work,
    program: Program,
    cell_seconds: float,
    least_tasks: int,
    channel_multiple: int,
    *,
    owns_cells: bool = False,
    owns_rows: bool = False,
    plane_bytes: int = 0,
) -> Launch:
    """Make a task of each tile, and split the channels into groups until there are `least_tasks`.

    A task that `owns_cells` has all the points that can reach them, and one that `owns_rows` has
    whole rows. `plane_bytes` goes into the `Job`.
    """
    traversal, setup, _, shape, (lengths, strides, dtype), channels, columns, _ = work
    rows, points = traversal.rows.length(shape), math.prod(shape) // channels
    per_point = _LOCATE_SECONDS * len(traversal.axes) + cell_seconds * program.slots * channels
    seconds = per_point * points

    widest = min(TILE_WIDTH, program.capacity) if traversal.tiled else program.capacity
    width = round_up(divide_round_up(columns, divide_round_up(columns, widest)), program.lanes)
    height = TILE_HEIGHT if traversal.tiled else int(_SHORTEST_TILE / (per_point * width)) + 1
    across, down = divide_round_up(columns, width), divide_round_up(rows, height)
    tiles_in_task = across if owns_cells or owns_rows else 1
    if owns_cells:
        tiles_in_task *= down if traversal.rows.role == POINTS else 1
        tiles_in_task *= math.prod([r.length(shape) for r in traversal.outer if r.role == POINTS])
    tasks = across * down * points // (rows * columns * tiles_in_task)

    groups = divide_round_up(min(least_tasks, int(seconds / _SHORTEST_GROUP) + 1), tasks)
    group = round_up(divide_round_up(channels, groups), channel_multiple)
    image_end = extent(lengths, strides) - 1 + dtype.itemsize if traversal.side_by_side else 0
    job = Job.pack(
        tile_width=width,
        tile_height=height,
        tiles_in_task=tiles_in_task,
        group=group,
        image_end=image_end,
        plane_bytes=plane_bytes,
    )
    tasks *= divide_round_up(channels, group)
    return launcher(program.kernel, job + setup, tasks, seconds, program.scratch_bytes)
