"""Chooses a sampling's kernel, and lays out its job."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._arguments import Array
from ..._kernels import simd
from ..._kernels.compiler import compile_kernel
from ..._kernels.records import Tables, float_bits, heap_bytes
from ..._kernels.runtime import Launch
from ..._kernels.sampling import gradients, interpolate
from ..._kernels.sampling.coordinates import Reader
from ..._kernels.sampling.locate import TAPS, Axis, Locator
from ..._kernels.sampling.walk import Dimension, Job
from ..._kernels.simd import FLOAT32, FLOAT64, INT32, INT64
from ..memory import dense_steps, extent
from .traversal import Run, Traversal

_INTERLEAVED = 4  # the most channels that are gathered together
_BLOCK_BYTES = 12288  # of located points, which must stay in the first-level cache


class Program(NamedTuple):
    job: Array
    launch: Launch
    clears: bool  # it zeroes the image's gradient itself


class Builder:
    """Makes one `Program`."""

    def __init__(self, traversal: Traversal, fill: Array) -> None:
        self.sampling, self.image, self.fill = traversal.sampling, traversal.image, fill
        self.rows = traversal.rows
        self.columns = traversal.columns
        self.channels = traversal.channels
        self.tables, self.taps = Tables(), TAPS[self.sampling.mode]
        self.axes = sorted(self.sampling.axes, key=self.image.order.index)
        self.lengths = [self.image.shape[axis] for axis in self.axes]
        self.steps = [self.image.steps[axis] for axis in self.axes]
        self.numbers = tuple(map(self.sampling.axes.index, self.axes))
        self.coordinates = [traversal.coordinates[n] for n in self.numbers if traversal.coordinates]
        # Lanes hold channels if many lie side by side, and otherwise points.
        self.side_by_side = (
            self.channels.length > 1 and self.channels.image == self.channels.samples == 1
        )
        few = _INTERLEAVED if self.taps ** len(self.axes) <= 16 else 1
        self.by_points = not self.side_by_side or self.channels.length <= few

    def forward(self) -> Program:
        together = self.channels.length if self.side_by_side and self.by_points else 1
        if self.columns.samples != together:  # the result's points do not lie side by side
            self.by_points, together = False, 1
        if not (self.by_points or self.side_by_side):
            self.rows = [self.channels, *self.rows]
        if together > 1 or not (self.by_points or self.side_by_side):
            self.channels = self.channels._replace(length=1)

        image = self.image.dtype
        result, nearest = np.dtype(image.type), self.sampling.mode == "nearest"
        locator = self._locator(FLOAT32 if nearest else _float_for(image), together)
        if nearest:  # copies bits, so that one kernel serves each width
            result = np.dtype(f"u{image.itemsize}")
            image = result if image.isnative else result.newbyteorder()
        truncate = self.sampling.truncate and result.kind in "biu"
        choices = interpolate.Interpolator(locator, image, result, truncate), self._reader()
        if self.by_points:
            return self._program(locator, 16, interpolate.build_by_points, *choices, together)
        return self._program(locator, 2, interpolate.build_by_channels, *choices)

    def image_gradient(self) -> Program:
        locator = replace(self._locator(self.image.dtype), patch_width=0)
        choices = locator, self._reader(), self.by_points
        return self._program(locator, 4, gradients.build_image_gradient, *choices, owned=True)

    def coordinate_gradient(self) -> Program:
        locator = replace(self._locator(self.image.dtype), slopes=True)
        choices = locator, self._reader(), self.by_points
        return self._program(locator, 1, gradients.build_coordinate_gradient, *choices)

    def _reader(self) -> Reader:
        rank, packed = len(self.axes), False
        if self.sampling.source == "grid":
            packed = self.coordinates[0].stream.steps[-1] == (rank > 1)
            packed &= self.columns.coordinates[0] == rank or self.columns.length == 1
        dtypes = tuple(coordinate.stream.dtype for coordinate in self.coordinates)
        return Reader(self.sampling.source, dtypes, self.numbers, packed)

    def _locator(self, weight: np.dtype, together: int = 1) -> Locator:
        """`together` channels are gathered at once."""
        sampling, gathers = self.sampling, self.by_points
        lengths, steps = self.lengths, self.steps
        short = max(lengths) <= 2**21  # so that float32 holds twice a length exactly
        floats = {_float_for(coordinate.stream.dtype) for coordinate in self.coordinates}
        if (
            sampling.source == "affine"
            and self.taps > 1
            and sampling.padding in ("constant", "border")
        ):
            floats = {FLOAT32}  # neither a tie nor a far-off pixel needs to be exact
        contiguous = steps[-1] == together and lengths[-1] >= self.taps
        runs = self.taps == 1 or (sampling.padding != "wrap" and (contiguous or not gathers))
        rounds_first = sampling.rounds_first and sampling.mode == "nearest"
        locator = Locator(
            rank=len(self.axes),
            mode=sampling.mode,
            padding=sampling.padding,
            normalised=sampling.source == "grid",
            pads_first=sampling.source == "grid" and sampling.mode != "cubic" and not rounds_first,
            runs=runs,
            position=weight if short and floats == {FLOAT32} else FLOAT64,
            weight=weight,
            offset=INT32 if short and extent(lengths, np.abs(steps).tolist()) <= 2**31 else INT64,
        )
        # A patch pays only where one instruction permutes two whole registers.
        raw = simd.raw_dtype(self.image.dtype)
        width, direct = simd.permute_lanes(raw), simd.permute_shape(raw.itemsize)[0] == 64
        flat = len(steps) == 2 and steps[0] >= 0 and steps[1] == together
        if gathers and runs and flat and direct and together * locator.lanes <= width:
            return replace(locator, patch_width=2 * width // together)
        return locator

    def _plane_size(self) -> int:
        """Count the elements under the sampled axes, or give 0 if others lie among them."""
        lengths, steps = self.lengths, self.steps
        size = math.prod(lengths) * (self.channels.length if self.side_by_side else 1)
        gapless = extent(lengths, steps) + (self.channels.length - 1) * self.side_by_side == size
        return size if gapless and min(steps) >= 0 else 0

    def _axis(self, axis: int) -> Axis:
        length, aligned = self.image.shape[axis], self.sampling.align_corners
        span = length - 1 if aligned else length
        period = length if self.sampling.padding == "wrap" else max(2 * span, 1)
        reals = span / 2, 0 if aligned else -0.5, period
        return Axis(length, self.image.steps[axis], *map(float_bits, reals))

    def _dimension(self, run: Run, slopes: int, channels: int = 0, columns: int = 0) -> Dimension:
        steps = [run.coordinates[number] if self.coordinates else 0 for number in self.numbers]
        table = self.tables.add(np.array(steps))
        return Dimension(
            run.length, run.image, run.samples, slopes, channels, columns, run.column, table
        )

    def _program(
        self,
        locator: Locator,
        least_tasks: int,
        build: Callable[..., Any],
        *choices: Hashable,
        owned: bool = False,
    ) -> Program:
        """Channels are split into groups until there are `least_tasks`.

        If cells are `owned`, a task has all the points that can reach its own.
        """
        rows, columns, channels, tables = self.rows, self.columns, self.channels, self.tables
        lanes, rank = locator.lanes, locator.rank
        block = (
            min(max(_BLOCK_BYTES // locator.record_bytes, 4), -(-columns.length // lanes)) * lanes
        )
        blocks = -(-columns.length // block)
        row_count = math.prod(run.length for run in rows)
        tasks = (
            math.prod(run.length for run in rows if run.carried) if owned else row_count * blocks
        )
        multiple = 1 if self.by_points and not self.side_by_side else 2 * lanes
        group = -(-channels.length // (-(-least_tasks // tasks) * multiple)) * multiple
        groups = -(-channels.length // group)

        slopes = dense_steps(
            [*(run.length for run in rows), columns.length, rank], range(len(rows) + 2)
        )
        levels = [
            (run.carried, self._dimension(run, step))
            for run, step in zip(rows, slopes, strict=False)
        ][::-1]
        grouped = channels._replace(
            length=groups, image=channels.image * group, samples=channels.samples * group
        )
        points, carried = (
            [level for owner, level in levels if owner == kind] for kind in (False, True)
        )
        if blocks > 1 or not levels:
            points.insert(0, self._dimension(Run(blocks, 0, 0, (0,) * rank), 0, columns=block))
        dimensions = [
            *points,
            *([self._dimension(grouped, 0, group)] if groups > 1 else []),
            *carried,
        ]
        starts = [(start, extent(*stream[:2])) for stream, _, start in self.coordinates]
        job = Job(
            dimensions=tables.add_records(dimensions),
            rank=len(dimensions),
            columns=self._dimension(columns, rank),
            block=block,
            batch=row_count * blocks // tasks,
            channels=channels.length,
            group=group,
            image_channel_step=channels.image,
            samples_channel_step=channels.samples,
            image_limit=extent(*self.image[:2]),
            clears=self._plane_size()
            if owned and (not self.side_by_side or (groups == 1 and not self.by_points))
            else 0,
            axes=tables.add_records(map(self._axis, self.axes)),
            starts=tables.add_records(starts or [(0, 0)] * rank),
            fill=tables.add(self.fill),
            scratch=block // lanes * locator.record_bytes,
        )
        cells = locator.taps**rank * math.prod(self.sampling.shape)
        seconds = 2e-10 * row_count * columns.length * rank + cells * (
            8e-11 if self.by_points else 3e-11
        )
        kernel = compile_kernel(build, *choices)
        return Program(
            tables.job(job),
            Launch(kernel, tasks * groups, seconds, heap_bytes(job.scratch)),
            bool(job.clears),
        )


def _float_for(dtype: np.dtype) -> np.dtype:
    """Give the narrowest float to compute with elements of `dtype` in."""
    return FLOAT32 if dtype.itemsize <= (4 if simd.is_float(dtype) else 2) else FLOAT64


def fill_table(fill: int | float, dtype: np.dtype) -> Array:
    """Give a fill's bits as the dtype stores them, then the parts that are blended."""
    parts = [fill, 0]
    if not simd.is_float(dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not low <= fill <= high:
            raise ValueError(f"fill={fill!r} is outside the range of {dtype.name}, the dtype of x.")
        parts = list(divmod(fill, 2**32)) if dtype.itemsize == 8 else parts
        fill = round(fill)
    with np.errstate(over="ignore"):
        bits = np.array(fill, dtype).view(f"i{dtype.itemsize}")
    return np.array([int(bits), *map(float_bits, parts)], np.int64)
