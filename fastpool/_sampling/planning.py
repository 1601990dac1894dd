"""What the planners of all sampling loops share: their common choices, and the layout of a job."""

import math
import struct
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from .._runtime.compiler import Emit, Kernel, compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import Layout, divide_round_up, round_up
from .._spec.arguments import Shape
from .._spec.dtypes import FLOAT32, FLOAT64, INT32, INT64
from .._spec.sampling import TAPS, Sampling, float_for
from .._spec.sampling_sources import Displacement, Grid, Matrix, Points, grid_span
from . import readers, table
from .locate import Axis, Locator
from .patches import PatchShape
from .traversal import POINTS, Run, Traversal
from .values import Values
from .walk import Dimension, Job

Launch = Callable[[tuple[Any, ...]], int]

_EXACT_IN_FLOAT32 = 2**21  # the longest axis whose positions, to twice its length, can be
_SHORTEST_TASK = 4e-6  # seconds, below which it does not pay to locate the same points twice
_TILE = 32, 128  # rows and columns, whose source stays in the first-level cache at any angle
_STORED_READERS: dict[type, Callable[..., readers.Reader]] = {
    Grid: readers.GridReader,
    Points: readers.PointsReader,
    Displacement: readers.DisplacementReader,
}


class Geometry(NamedTuple):
    """What a locator needs to know of a call's lengths and strides."""

    axes: Shape  # the sampled ones, in memory order
    short: bool  # float32 holds every position exactly
    splittable: bool  # no axis is longer than `readers.LONGEST_SPLIT`
    compact: bool  # int32 holds every offset


class Program(NamedTuple):
    """A kernel, with what its jobs must respect."""

    kernel: Kernel
    lanes: int
    capacity: int  # points in a block
    scratch_bytes: int


class Planner:
    """For one sampling of arrays of some ranks and dtypes."""

    def __init__(
        self,
        sampling: Sampling,
        ndim: int,
        image: np.dtype,
        coordinates: tuple[np.dtype, ...],
        masked: bool,
    ) -> None:
        self.sampling, self.image, self.coordinates = sampling, image, coordinates
        self.values = Values(sampling, image, ndim, masked)
        self.taps, self.rank = TAPS[sampling.mode], len(sampling.source.axes)
        self._grid = sampling.source if isinstance(sampling.source, Grid) else None
        self.normalised = self._grid is not None
        self.patches = None
        if (
            self.rank == 2
            and image.itemsize == self.values.weight.itemsize
            and "wrap" not in sampling.borders
            and not any(self.values.holes)
        ):
            self.patches = PatchShape.best(image, self.taps)
        self._borders = dict(zip(sampling.source.axes, sampling.borders, strict=True))
        self._steps = struct.Struct(f"={len(coordinates)}q")
        self._programs: dict[Hashable, Program] = {}

    def traverse(self, shape: Shape, image: Layout, *coordinates: Layout) -> Traversal:
        source, values = self.sampling.source, self.values
        itemsize = values.result.itemsize
        return Traversal(source, shape, itemsize, image, coordinates, values.fill_steps)

    def program(
        self, traversal: Traversal, choose: Callable[..., Program], *choices: Any
    ) -> Program:
        """Give ``choose(planner, geometry, *choices)``, which is too slow for each new shape."""
        longest = max([traversal.image[0][axis] for axis in traversal.axes])
        short = longest <= _EXACT_IN_FLOAT32
        compact = short and traversal.image_reach[0] < 2**31
        geometry = tuple(traversal.axes), short, longest <= readers.LONGEST_SPLIT, compact
        key = choose, geometry, choices
        if (program := self._programs.get(key)) is None:
            program = self._programs[key] = choose(self, Geometry(*geometry), *choices)
        return program

    def locator(self, geometry: Geometry, **options: Any) -> Locator:
        mode, weight, grid = self.sampling.mode, self.values.weight, self._grid
        narrow = geometry.short and float_for(weight, *self.coordinates) == FLOAT32
        rounds_first = mode == "nearest" and grid is not None and grid.rounds_first
        return Locator(
            mode=mode,
            borders=tuple(self._borders[axis] for axis in geometry.axes),
            normalised=self.normalised,
            pads_first=grid is not None and mode != "cubic" and not rounds_first,
            position=FLOAT32 if narrow else FLOAT64,
            weight=weight,
            offset=INT32 if geometry.compact else INT64,
            **options,
        )

    def compile(self, emit: Emit, geometry: Geometry, locator: Locator, *choices: Any) -> Program:
        """Compile ``emit(arguments, locator, reader, *choices)``."""
        source = self.sampling.source
        common = tuple(map(source.axes.index, geometry.axes)), self.coordinates
        if isinstance(source, Matrix):
            splits = geometry.splittable and locator.weight == FLOAT32
            reader: readers.Reader = readers.MatrixReader(*common, source.projective, splits)
        else:
            reader = _STORED_READERS[type(source)](*common)
        kernel = compile_kernel(emit, locator, reader, *choices)
        return Program(kernel, locator.lanes, *table.capacity(locator))

    def launch(
        self,
        traversal: Traversal,
        program: Program,
        cell_seconds: float,
        least_tasks: int,
        channel_multiple: int,
        owns_cells: bool = False,
        plane_bytes: int = 0,
    ) -> Launch:
        """Cut a call into tasks, splitting the channels into groups until there are `least_tasks`.

        A task that `owns_cells` has all the points that can reach them.
        """
        columns, rows, channels = traversal.columns, traversal.rows, traversal.channels
        outer = traversal.outer
        lines = math.prod([run.length for run in outer])
        per_point = 2e-10 * self.rank + cell_seconds * self.taps**self.rank * channels.length
        seconds = per_point * columns.length * rows.length * lines

        height, width = self._tile(traversal, program, per_point)
        across, down = divide_round_up(columns.length, width), divide_round_up(rows.length, height)
        tiles, tiles_in_task = across * down * lines, 1
        if owns_cells:
            points = [run for run in outer if run.role == POINTS]
            outer = points + [run for run in outer if run.role != POINTS]
            tiles_in_task = across * math.prod([run.length for run in points])
            tiles_in_task *= down if rows.role == POINTS else 1

        wanted = min(least_tasks, math.ceil(seconds / _SHORTEST_TASK))
        groups = divide_round_up(wanted, tiles // tiles_in_task)
        group = round_up(divide_round_up(channels.length, groups), channel_multiple)
        groups = divide_round_up(channels.length, group)

        parts = [self._axis(traversal.image, axis) for axis in traversal.axes]
        parts += [self._dimension(traversal, run) for run in (channels, columns, rows, *outer)]
        if groups > 1:
            parts.append(self._dimension(traversal, channels._replace(length=groups), group))
        job = Job.pack(
            outer_dimensions=len(outer) + (groups > 1),
            tile_width=width,
            tile_height=height,
            tiles_in_task=tiles_in_task,
            group=group,
            component_step=traversal.coordinates[0][1][-1] if self._grid else 0,
            image_end=traversal.image_reach[1],
            plane_bytes=plane_bytes,
            fill_validity=self.values.fill_validity,
            nodata=self.values.nodata_bits,
            missing_result=self.values.missing_bits,
        )
        job = b"".join([job, *parts, self.values.fill_table])
        tasks = tiles * groups // tiles_in_task
        return launcher(program.kernel, job, tasks, seconds, program.scratch_bytes)

    def tiled(self, traversal: Traversal) -> bool:
        """Tell whether a row of points may run across the rows of an array that it reads."""
        if traversal.rows.role != POINTS or traversal.rows.length == 1:
            return False
        steps = zip(traversal.columns.coordinates, traversal.rows.coordinates, strict=True)
        crosswise = any(abs(along) > abs(down) > 0 for along, down in steps)
        return crosswise or isinstance(self.sampling.source, Matrix)

    def _tile(self, traversal: Traversal, program: Program, per_point: float) -> tuple[int, int]:
        """Give a tile's rows and columns."""
        columns, rows = traversal.columns, traversal.rows
        height, width = 0, program.capacity
        if self.tiled(traversal):
            height, width = _TILE[0], min(_TILE[1], width)
        blocks = divide_round_up(columns.length, width)
        width = round_up(divide_round_up(columns.length, blocks), program.lanes)
        return height or math.ceil(_SHORTEST_TASK / 4 / (per_point * width)), width

    def _axis(self, image: Layout, axis: int) -> bytes:
        length, border = image[0][axis], self._borders[axis]
        aligned = self._grid.align_corners if self._grid else border == "mirror"
        span = grid_span(length, aligned)
        return Axis.pack(
            length=length,
            step=image[1][axis] if length > 1 else 0,
            scale=span / 2,
            start=0 if aligned else -0.5,
            period=length if border == "wrap" else 2 * span or 1,
        )

    def _dimension(self, traversal: Traversal, run: Run, times: int = 1) -> bytes:
        """Lay out a dimension that takes `times` steps of a run at once."""
        # The gradient of the coordinates is laid out as the result is, less the channels.
        of_channels = run.axes == traversal.channels.axes
        slopes = 0 if of_channels else run.samples * self.rank
        if run.samples > traversal.channels.samples:
            slopes //= traversal.channels.length
        return Dimension.pack(
            length=run.length,
            image=run.image * times,
            samples=run.samples * times,
            slopes=slopes,
            fill=run.fill * times,
            channels=times * of_channels,
            counted=run.counted,
        ) + self._steps.pack(*run.coordinates)
