"""Plans a sampling, or one of its gradients, for one set of shapes, dtypes and memory layouts."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from .._arguments import Array, Shape, check_dtype, check_out
from .._kernels import simd
from .._kernels.compiler import compile_kernel
from .._kernels.records import Tables, float_bits, heap_bytes, pack
from .._kernels.runtime import Launch
from .._kernels.sampling import gradients, interpolate
from .._kernels.sampling.locate import TAPS, Axis, Locator
from .._kernels.sampling.walk import Dimension, Job, Reader
from .._kernels.simd import FLOAT32, FLOAT64, INT32, INT64
from .description import Sampling
from .memory import (
    allocator,
    can_write_into,
    dense,
    dense_steps,
    element_steps,
    extent,
    memory_order,
)

Layout = tuple[Shape, Shape, np.dtype]  # shape, strides, dtype
Product = Literal["samples", "image gradient", "coordinate gradient"]

_TASKS = 16
_INTERLEAVED = 4  # the most channels that are gathered together


class Stream(NamedTuple):
    """An array as a kernel reads it."""

    shape: Shape
    steps: list[int]
    dtype: np.dtype
    order: list[int]
    copies: bool

    @classmethod
    def of(cls, shape: Shape, strides: Shape, dtype: np.dtype) -> "Stream":
        order, steps = memory_order(shape, strides), element_steps(shape, strides, dtype.itemsize)
        packed = [step * (n > 1) for step, n in zip(dense_steps(shape, order), shape, strict=True)]
        return cls(shape, packed if steps is None else steps, dtype, order, steps is None)

    def readable(self, array: Array) -> Array:
        return dense(array, self.order) if self.copies else array


class Run(NamedTuple):
    """One or more merged axes of the result, with their steps in each array."""

    length: int
    image: int
    samples: int
    coordinates: tuple[int, ...]
    column: int  # of the matrix, or -1
    carried: bool
    shared: bool  # these are channels, which have their points in common

    @property
    def steps(self) -> tuple[int, ...]:
        return self.image, self.samples, *self.coordinates


class SamplingPlan:
    """Everything about a call that its data does not change. It compiles on first use."""

    def __init__(self, sampling: Sampling, layouts: Sequence[Layout]) -> None:
        self.sampling, self.shape = sampling, sampling.shape
        self.image, *self.coordinates = streams = [Stream.of(*layout) for layout in layouts]
        self.copies = any(stream.copies for stream in streams)
        self.dtype = check_dtype("x", self.image.dtype)
        self.fill = _fill_table(sampling.fill, self.dtype)
        self.order = self._result_order()
        self.new_samples = allocator(self.shape, self.dtype, self.order)
        self.empty = 0 in self.shape
        self.identity = np.eye(len(sampling.axes), len(sampling.axes) + 1)

    def _result_order(self) -> list[int]:
        """Keep the input's memory order, with the points where the sampled axes were."""
        sampling, order = self.sampling, self.image.order
        points = [axis for axis in range(len(self.shape)) if axis not in sampling.carried]
        under = sorted(sampling.axes)
        if len(points) != len(under):
            under = [max(under, key=order.index)] * len(points)
        sources = {**sampling.carried, **dict(zip(points, under, strict=True))}
        return sorted(range(len(self.shape)), key=lambda axis: order.index(sources[axis]))

    def run(
        self,
        x: Array,
        coordinates: tuple[Array, ...],
        out: Array | None = None,
        matrix: Array | None = None,
    ) -> Array:
        if out is None:
            samples = self.new_samples()
        else:
            check_out(out, self.shape, self.dtype)
            direct = can_write_into(out, dense_steps(self.shape, self.order), [x, *coordinates])
            samples = out if direct else self.new_samples()
        if not self.empty:
            if self.copies:
                x, coordinates = self.image.readable(x), self._readable(coordinates)
            job, launch, _ = self.forward
            launch.run(
                (
                    job,
                    x,
                    samples,
                    samples,
                    self.identity if matrix is None else matrix,
                    *coordinates,
                )
            )
        if out is None or out is samples:
            return samples
        out[...] = samples
        return out

    def _readable(self, coordinates: Sequence[Array]) -> tuple[Array, ...]:
        return tuple(map(Stream.readable, self.coordinates, coordinates))

    def image_gradient(
        self, upstream: Array, coordinates: Sequence[Array], matrix: Array | None = None
    ) -> Array:
        """`upstream` must be dense in the result's order, and float32 or float64 like the input."""
        gradient = allocator(self.image.shape, self.dtype, self.image.order)()
        gradient.fill(0)
        if not self.empty:
            job, launch, _ = self.backward_to_image
            matrix = self.identity if matrix is None else matrix
            launch.run((job, gradient, upstream, upstream, matrix, *self._readable(coordinates)))
        return gradient

    def coordinate_gradient(
        self, upstream: Array, x: Array, coordinates: Sequence[Array], matrix: Array | None = None
    ) -> Array:
        """Give a gradient for each point, along a new last axis. Some channels are summed already."""
        channels = self._runs(self.image.steps)[1] if not self.empty else []
        shape = (
            *(1 if a in channels else n for a, n in enumerate(self.shape)),
            len(self.sampling.axes),
        )
        gradient = allocator(shape, self.dtype, [*self._walking_order(), len(self.shape)])()
        if self.empty or self.sampling.mode == "nearest":
            gradient.fill(0)
        else:
            job, launch, _ = self.backward_to_coordinates
            matrix = self.identity if matrix is None else matrix
            launch.run(
                (
                    job,
                    self.image.readable(x),
                    upstream,
                    gradient,
                    matrix,
                    *self._readable(coordinates),
                )
            )
        return gradient

    @functools.cached_property
    def forward(self) -> tuple[Array, Launch, Tables]:
        return self._program("samples", self.image.steps)

    @functools.cached_property
    def backward_to_image(self) -> tuple[Array, Launch, Tables]:
        return self._program("image gradient", dense_steps(self.image.shape, self.image.order))

    @functools.cached_property
    def backward_to_coordinates(self) -> tuple[Array, Launch, Tables]:
        return self._program("coordinate gradient", self.image.steps)

    def _walking_order(self) -> list[int]:
        """Order the result's axes as in memory, but with the fastest axis of points last."""
        points = [a for a in self.order if a not in self.sampling.carried and self.shape[a] > 1]
        last = self.order.index(points[-1]) + 1 if points else 0
        return [*self.order[last:], *self.order[:last]]

    def _coordinate_streams(self) -> list[tuple[Stream, Shape, int]]:
        """Give each coordinate's array, the result axes under it, and its first offset."""
        sampling, rank = self.sampling, len(self.sampling.axes)
        if sampling.source != "grid":
            return [
                (stream, span, 0)
                for stream, span in zip(self.coordinates, sampling.spans, strict=True)
            ]
        (grid,) = self.coordinates
        return [(grid, sampling.spans[0], (rank - 1 - k) * grid.steps[-1]) for k in range(rank)]

    def _runs(self, image_steps: Sequence[int]) -> tuple[list[Run], list[int], Run]:
        """Merge the result's axes. Give the runs of points, and the channels' axes and run."""
        sampling, samples = self.sampling, dense_steps(self.shape, self.order)
        by_axis = [
            dict(zip(span, stream.steps, strict=False))
            for stream, span, _ in self._coordinate_streams()
        ]
        varying = {
            axis
            for stream, span, _ in self._coordinate_streams()
            for axis, length in zip(span, stream.shape, strict=False)
            if length > 1
        }
        placed = sampling.source in ("displacement", "affine")
        merged: list[tuple[Run, list[int]]] = []
        for axis in self._walking_order():
            carried = axis in sampling.carried
            run = Run(
                self.shape[axis],
                image_steps[sampling.carried[axis]] if carried else 0,
                samples[axis],
                tuple(steps.get(axis, 0) for steps in by_axis),
                sampling.axes.index(axis) if placed and not carried else -1,
                carried,
                carried and axis not in varying,
            )
            if run.length == 1:
                continue
            axes = [axis]
            if merged and _continues(merged[-1][0], run):
                slow, earlier = merged.pop()
                run, axes = run._replace(length=slow.length * run.length), [*earlier, axis]
            merged.append((run, axes))
        single = Run(1, 0, 1, (0,) * len(by_axis), -1, False, False)
        shared = [entry for entry in merged if entry[0].shared]
        channels = min(shared, key=lambda entry: entry[0].samples, default=(single, []))
        runs = [entry[0] for entry in merged if entry is not channels]
        if not runs or runs[-1].carried:
            runs.append(
                single._replace(samples=channels[0].length if channels[0].samples == 1 else 1)
            )
        return runs, channels[1], channels[0]

    def _locator(self, axes: Sequence[int], steps: Sequence[int], pixel: int) -> Locator:
        """`pixel` is the step along the last of `axes` at which a run of taps is contiguous."""
        sampling, shape, dtype = self.sampling, self.image.shape, self.dtype
        precise = dtype.itemsize > (4 if simd.is_float(dtype) else 2) and sampling.mode != "nearest"
        weight = FLOAT64 if precise else FLOAT32
        dtypes = [stream.dtype for stream in self.coordinates]
        single = bool(dtypes) and all(d.itemsize <= (4 if simd.is_float(d) else 2) for d in dtypes)
        short = all(shape[axis] <= 2**21 for axis in axes)  # so that twice a length is exact
        reach = sum((shape[axis] - 1) * abs(steps[axis]) for axis in axes)
        taps, normalised = TAPS[sampling.mode], sampling.source == "grid"
        contiguous = not pixel or (steps[axes[-1]] == pixel and shape[axes[-1]] >= taps)
        return Locator(
            rank=len(axes),
            mode=sampling.mode,
            padding=sampling.padding,
            normalised=normalised,
            pads_first=normalised
            and sampling.mode != "cubic"
            and not (sampling.mode == "nearest" and sampling.rounds_first),
            runs=taps == 1 or (contiguous and sampling.padding != "wrap"),
            position=FLOAT32 if single and short and not precise else FLOAT64,
            weight=weight,
            offset=INT32 if reach < 2**31 and short else INT64,
        )

    def _axis(self, axis: int, step: int) -> Axis:
        length, aligned = self.image.shape[axis], self.sampling.align_corners
        span = length - 1 if aligned else length
        period = length if self.sampling.padding == "wrap" else max(2 * span, 1)
        return Axis(length, step, *map(float_bits, (span / 2, 0 if aligned else -0.5, period)))

    def _program(self, product: Product, steps: Sequence[int]) -> tuple[Array, Launch, Tables]:
        sampling, tables = self.sampling, Tables()
        (*runs, columns), _, channels = self._runs(steps)
        axes = sorted(sampling.axes, key=self.image.order.index)
        numbers = tuple(sampling.axes.index(axis) for axis in axes)
        streams = [self._coordinate_streams()[k] for k in numbers] if self.coordinates else []
        packed = sampling.source == "grid" and self.coordinates[0].steps[-1] == min(
            len(axes) - 1, 1
        )
        packed = packed and (columns.coordinates[0] == len(axes) or columns.length == 1)
        reader = Reader(sampling.source, tuple(s.dtype for s, _, _ in streams), numbers, packed)

        # Lanes hold channels if many lie side by side, or if the points of the result do not.
        side_by_side = channels.length > 1 and channels.image == channels.samples == 1
        few = channels.length <= (_INTERLEAVED if TAPS[sampling.mode] ** len(axes) <= 16 else 1)
        together = channels.length if side_by_side and few and product == "samples" else 1
        by_points = not side_by_side or few
        if product == "samples" and columns.samples != together:
            by_points, together = False, 1
        if together > 1 or not (by_points or side_by_side):
            runs = runs if by_points else [channels, *runs]
            channels = channels._replace(length=1)
        locator = self._locator(
            axes, steps, together if by_points and product != "image gradient" else 0
        )
        if product != "samples" and self.dtype == FLOAT64:
            locator = replace(locator, weight=FLOAT64, position=FLOAT64)  # even for nearest
        if by_points and product != "image gradient" and locator.runs and len(axes) == 2:
            raw = simd.raw_dtype(self.dtype)
            # A patch pays only where one instruction permutes two whole registers.
            direct = simd.permute_shape(raw.itemsize) == (64, raw.itemsize)
            forward = steps[axes[0]] >= 0 and steps[axes[1]] == together
            if direct and forward and together * locator.lanes <= simd.permute_lanes(raw):
                locator = replace(locator, patch_width=2 * simd.permute_lanes(raw) // together)
        build, *choices = self._kernel(product, locator, reader, by_points, together)

        lanes = locator.lanes
        rows = math.prod(run.length for run in runs)
        block = 256 if channels.length == 1 or not by_points else 1024
        block = min(block, -(-columns.length // lanes) * lanes)
        blocks = -(-columns.length // block)
        owners = math.prod(run.length for run in runs if run.carried)
        tasks = owners if product == "image gradient" else rows * blocks
        multiple = 1 if by_points else 2 * lanes
        groups = (
            1 if product == "coordinate gradient" else -(-(_TASKS if by_points else 2) // tasks)
        )
        group = -(-channels.length // (groups * multiple)) * multiple
        groups = -(-channels.length // group)

        def dimension(run: Run, slopes: int = 0, channel: int = 0) -> Dimension:
            coordinates = [run.coordinates[k] for k in numbers] if streams else [0] * len(axes)
            return Dimension(
                run.length,
                run.image,
                run.samples,
                slopes,
                channel,
                run.column,
                tables.add(np.array(coordinates)),
            )

        slopes = dense_steps(
            [*(run.length for run in runs), columns.length, len(axes)], range(len(runs) + 2)
        )
        grouped = channels._replace(
            length=groups, image=channels.image * group, samples=channels.samples * group
        )
        levels = [
            (run.carried, dimension(run, slope)) for run, slope in zip(runs, slopes, strict=False)
        ]
        dimensions = [
            *(level for carried, level in reversed(levels) if not carried),
            *([dimension(grouped, channel=group)] if groups > 1 else []),
            *(level for carried, level in reversed(levels) if carried),
        ]
        starts = [(start, extent(s.shape, s.steps)) for s, _, start in streams] or [(0, 0)] * len(
            axes
        )
        fill = self.fill
        if product != "samples" and not math.isfinite(sampling.fill):
            fill = np.zeros_like(fill)
        job = Job(
            dimensions=tables.add_records(dimensions),
            rank=len(dimensions),
            columns=dimension(columns, len(axes)),
            block=block,
            blocks=blocks,
            batch=rows * blocks // tasks,
            channels=channels.length,
            group=group,
            image_channel_step=channels.image,
            samples_channel_step=channels.samples,
            image_limit=extent(self.image.shape, steps),
            axes=tables.add_records(self._axis(axis, steps[axis]) for axis in axes),
            starts=tables.add_records(starts),
            fill=tables.add(fill),
            scratch=block // lanes * choices[0].record_bytes,
        )
        cells = locator.taps ** len(axes) * math.prod(self.shape)
        seconds = 2e-10 * rows * columns.length * len(axes) + cells * (
            8e-11 if by_points else 3e-11
        )
        launch = Launch(
            compile_kernel(build, *choices), tasks * groups, seconds, heap_bytes(job.scratch)
        )
        return pack(job), launch, tables

    def _kernel(
        self, product: Product, locator: Locator, reader: Reader, by_points: bool, together: int
    ) -> tuple[Any, ...]:
        if product == "image gradient":
            return gradients.build_image_gradient, locator, reader, by_points
        if product == "coordinate gradient":
            return (
                gradients.build_coordinate_gradient,
                replace(locator, slopes=True),
                reader,
                by_points,
            )
        image, result = self.image.dtype, self.dtype
        if locator.mode == "nearest":  # copies bits, so that one kernel serves each width
            result = np.dtype(f"u{image.itemsize}")
            image = result if image.isnative else result.newbyteorder()
        interpolator = interpolate.Interpolator(
            locator, image, result, self.sampling.truncate and result.kind in "biu"
        )
        if by_points:
            return interpolate.build_by_points, interpolator, reader, together
        return interpolate.build_by_channels, interpolator, reader


def _continues(slow: Run, fast: Run) -> bool:
    alike = (slow.carried, slow.shared) == (
        fast.carried,
        fast.shared,
    ) and slow.column == fast.column == -1
    return alike and all(a == b * fast.length for a, b in zip(slow.steps, fast.steps, strict=True))


def _fill_table(fill: int | float, dtype: np.dtype) -> Array:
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
