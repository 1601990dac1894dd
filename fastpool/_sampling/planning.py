"""The choices that the planners of all sampling loops share."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._runtime.compiler import Emit, compile_kernel
from .._runtime.layout import Layout
from .._spec.arguments import Shape
from .._spec.dtypes import FLOAT32, FLOAT64, INT32, INT64
from .._spec.sampling import TAPS, Sampling, float_for
from .._spec.sampling_sources import ABSENT, Displacement, Grid, Matrix
from . import readers, table
from .job import OwnAxis, RunAxes, SampledAxis, Setup
from .locate import Locator
from .patches import PatchShape
from .schedule import Program, Work
from .traversal import Traversal, arrangement
from .values import Values

_EXACT_IN_FLOAT32 = 2**21  # pixels, of an axis whose period float32 holds exactly


class Geometry(NamedTuple):
    """What a locator needs to know of a call's lengths and strides."""

    axes: Shape  # the sampled ones, in memory order
    crosswise: tuple[bool, ...]  # as the traversal has it
    short: bool  # float32 holds every position exactly
    splittable: bool  # no axis is longer than `readers.LONGEST_SPLIT`
    compact: bool  # int32 holds every offset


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
        self._borders = dict(zip(sampling.source.axes, sampling.borders, strict=True))
        # These are slow to make. Their keys hold no lengths, so they stay few.
        self._traversals: dict[Hashable, tuple[Traversal, bytes]] = {}
        self._programs: dict[Hashable, Program] = {}

    @functools.cached_property
    def patches(self) -> PatchShape | None:
        """The patches that this sampling could read, if its arrays suit them."""
        values = self.values
        suits = self.rank == 2 and self.image.itemsize == values.weight.itemsize
        if not suits or "wrap" in self.sampling.borders or any(values.holes):
            return None
        return PatchShape.best(self.image, self.taps)

    def traverse(self, shape: Shape, layouts: Sequence[Layout]) -> Work:
        """`layouts` are those of the image and of the arrays of coordinates."""
        key = None if 0 in shape else arrangement(shape, layouts)
        if (found := self._traversals.get(key)) is None:
            traversal = Traversal(self.sampling.source, shape, layouts, self.values.fill_steps)
            found = traversal, self._setup(traversal, len(layouts[1][0]))
            if key is not None:
                self._traversals[key] = found
        traversal, setup = found
        (lengths, strides, _), spanned, longest = layouts[0], 0, 0
        for axis in traversal.axes:
            spanned += (lengths[axis] - 1) * abs(strides[axis])
            longest = longest if longest > lengths[axis] else lengths[axis]
        short = longest <= _EXACT_IN_FLOAT32
        geometry = (
            traversal.axes,
            traversal.crosswise,
            short,
            longest <= readers.LONGEST_SPLIT,
            short and spanned < 2**31,
        )
        channels, columns = traversal.channels.length(shape), traversal.columns.length(shape)
        return Work(traversal, setup, geometry, shape, layouts[0], channels, columns, spanned)

    def _setup(self, traversal: Traversal, grid_ndim: int) -> bytes:
        """Lay out all of a job that follows its `Job`."""
        values, grid = self.values, self._grid
        parts = [
            Setup.pack(
                outer_dimensions=len(traversal.outer),
                component_axis=grid_ndim - 1 if grid else ABSENT,
                fill_validity=values.fill_validity,
                nodata=values.nodata_bits,
                missing_result=values.missing_bits,
            )
        ]
        for axis in traversal.axes:
            aligned = grid.align_corners if grid else self._borders[axis] == "mirror"
            parts.append(SampledAxis.pack(image=axis, aligned=aligned))
        for run in traversal.channels, traversal.columns, traversal.rows, *traversal.outer:
            axes = run.axes or (ABSENT,)
            parts.append(
                RunAxes.pack(
                    fastest=axes[0],
                    slowest=axes[-1],
                    image=run.image,
                    counted=run.counted,
                    fill_step=run.fill_step,
                )
            )
            parts += [OwnAxis.pack(axis=axis) for axis in run.coordinates]
        return b"".join([*parts, values.fill_table])

    def program(self, work: Work, choose: Callable[..., Program], *choices: Any) -> Program:
        """Give ``choose(planner, geometry, *choices)``."""
        key = choose, work.geometry, choices
        if (program := self._programs.get(key)) is None:
            program = self._programs[key] = choose(self, Geometry(*work.geometry), *choices)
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
        elif isinstance(source, Grid):
            reader = readers.GridReader(*common)
        elif isinstance(source, Displacement):
            reader = readers.DisplacementReader(*common, geometry.crosswise)
        else:
            reader = readers.PointsReader(*common, geometry.crosswise)
        kernel = compile_kernel(emit, locator, reader, *choices)
        return Program(kernel, locator.lanes, self.taps**self.rank, *table.capacity(locator))
