"""Plans a pooling of boxes, and its gradient. Both want each pixel's channels side by side."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ... import _simd as simd
from ..._runtime.call import Call
from ..._runtime.compiler import compile_kernel
from ..._runtime.launch import launcher
from ..._runtime.layout import (
    Layout,
    allocator,
    dense,
    dense_steps,
    divide_round_up,
    has_steps,
    memory_order,
    round_up,
)
from ..._spec.arguments import Array, Shape
from ..._spec.regions import Regions
from ..._spec.sampling import float_for
from . import gradient, pool, transpose
from .bins import list_size
from .job import BinAxis, Buffers, Job

_VECTORS = 8, 4  # of channels that may be taken at once
_BIN_SECONDS = 6e-10  # for each channel
_BIN_CELLS = 8  # in a typical bin
_GRADIENT_TASKS = 4


class Steps(NamedTuple):
    """In bytes, in the features as a kernel reads them."""

    item: int
    channel: int
    row: int
    column: int
    chunk: int


class _Plan:
    def __init__(self, regions: Regions, name: str, features: np.dtype, result: np.dtype) -> None:
        self.regions, self.name, self.features, self.result = regions, name, features, result
        self.lanes = simd.lanes_of(float_for(result))
        channel, row, column = regions.axes
        self.planar, self.interleaved = [0, channel, row, column], [0, row, column, channel]
        self.transpose_kernel = functools.cache(lambda: transpose.compile_transpose(features))

    def vectors(self, channels: int) -> int:
        return next((n for n in _VECTORS if channels % (n * self.lanes) == 0), 1)

    def order(self, layout: Layout) -> list[int]:
        """Give a result's memory order: its channels lie side by side if those of an array do."""
        (shape, strides, _), channel = layout, self.regions.axes[0]
        last = memory_order(shape, strides)[-1] == channel or shape[channel] == 1
        return self.interleaved if last else self.planar

    def steps(self, strides: Shape, vectors: int) -> Steps:
        item, channel, row, column = (strides[axis] for axis in self.planar)
        return Steps(item, channel, row, column, vectors * self.lanes * channel)

    def copy(self, layout: Layout, vectors: int, back: bool = False) -> "Copy":
        """Plan a copy of the features with channels side by side, or the way `back` from it."""
        shape, itemsize = layout[0], self.features.itemsize
        items, channels, height, width = (shape[axis] for axis in self.planar)
        # Each chunk of channels gets an image of its own, so that a box's rows are runs of memory.
        depth = vectors * self.lanes if vectors > 1 else channels
        dense_planes = layout[2] == self.features and has_steps(
            layout, dense_steps(shape, self.planar)
        )
        if not dense_planes or min(depth, height * width) < transpose.side(self.features):
            strides = tuple(step * itemsize for step in dense_steps(shape, self.interleaved))
            new = allocator(shape, self.features, self.interleaved)
            return Copy(
                self.steps(strides, vectors),
                new,
                lambda pair: np.copyto(pair[1], pair[0], "unsafe"),
            )
        pixel = depth * itemsize
        chunk = height * width * pixel if vectors > 1 else self.lanes * itemsize
        steps = Steps(channels * height * width * itemsize, itemsize, width * pixel, pixel, chunk)
        sides = (height * width, depth) if back else (depth, height * width)
        fill = transpose.plan(self.transpose_kernel(), itemsize, items * channels // depth, *sides)
        return Copy(steps, functools.partial(_aligned, math.prod(shape), self.features), fill)

    def job(
        self, shape: Shape, steps: Steps, order: list[int], scratch: int, group: int = 0
    ) -> tuple[bytes, int]:
        """Give a job whose lists follow some bytes of `scratch`, and the size of all scratch."""
        regions, axes = self.regions, []
        channels, *lengths = (shape[axis] for axis in regions.axes)
        for length, step, bins in zip(
            lengths, (steps.row, steps.column), regions.size, strict=True
        ):
            capacity, nbytes = list_size(regions, length, bins)
            axes.append(
                BinAxis.pack(
                    length=length, step=step, bins=bins, capacity=capacity, scratch=scratch
                )
            )
            scratch += nbytes
        itemsize, bins = self.result.itemsize, math.prod(regions.size)
        job = Job.pack(
            rows=axes[0],
            columns=axes[1],
            channels=channels,
            group=group,
            item_step=steps.item,
            channel_step=steps.channel,
            chunk_step=steps.chunk,
            pooled_box_step=channels * bins * itemsize,
            pooled_channel_step=itemsize * (bins if order == self.planar else 1),
            pooled_bin_step=itemsize * (1 if order == self.planar else channels),
            scale=regions.scale,
            samples=regions.samples,
            empty=regions.empty,
        )
        return job, scratch


class Copy(NamedTuple):
    """The features with their channels side by side."""

    steps: Steps
    new: Callable[[], Array]
    fill: Callable[[tuple[Array, Array]], Any]  # takes the source and the target


def _aligned(size: int, dtype: np.dtype) -> Array:
    """Make an array on a cache line's boundary, so that no vector of it straddles two."""
    memory = np.empty(size * dtype.itemsize + simd.CACHE_LINE, np.uint8)
    return np.ndarray(size, dtype, memory, -memory.__array_interface__["data"][0] % simd.CACHE_LINE)


class RegionsPlan(_Plan):
    """Takes the arrays ``(features, boxes)``. The boxes' batch indices must have been checked."""

    def __init__(self, regions: Regions, name: str, features: np.dtype) -> None:
        super().__init__(regions, name, features, regions.dtype or np.dtype(features.type))
        self._kernel = functools.cache(functools.partial(compile_kernel, pool.emit))

    def bind(self, *layouts: Layout) -> Call:
        features, ((boxes, _), _, _) = layouts
        regions, order = self.regions, self.order(features)
        shape = regions.result_shape(self.name, features[0], boxes)
        new_result, channels = allocator(shape, self.result, order), shape[regions.axes[0]]
        if 0 in shape:
            return Call(lambda *arrays, out=None: new_result(), shape, self.result, order)

        adjacent = channels == 1 or features[1][regions.axes[0]] == self.features.itemsize
        # A few boxes of large features are cheaper to gather from where they are.
        copies = not adjacent and math.prod(shape) * _BIN_CELLS > math.prod(features[0]) // 4
        vectors = self.vectors(channels) if adjacent or copies else 1
        copy = self.copy(features, vectors) if copies else None
        steps = copy.steps if copy else self.steps(features[1], vectors)
        choices = pool.Choices(
            regions.rule,
            self.features,
            self.result,
            vectors,
            adjacent or copies,
            order == self.planar,
        )
        job, scratch = self.job(features[0], steps, order, choices.waiting_bytes)
        launch = launcher(
            self._kernel(choices), job, boxes, math.prod(shape) * _BIN_SECONDS, scratch
        )

        def run(x: Array, boxes: Array, out: None = None) -> Array:
            if copy:
                x, source = copy.new(), x
                copy.fill((source, x))
            launch(Buffers(x, boxes, result := new_result()))
            return result

        return Call(run, shape, self.result, order)


class RegionsGradientPlan(_Plan):
    """Takes the arrays ``(upstream, features, boxes)``, of which the first two are floats."""

    def __init__(self, regions: Regions, name: str, features: np.dtype) -> None:
        super().__init__(regions, name, float_for(features), float_for(features))
        self._kernel = functools.cache(
            functools.partial(compile_kernel, gradient.emit, regions.rule, self.result)
        )

    def bind(self, *layouts: Layout) -> Call:
        given, (shape, strides, stored), ((boxes, _), _, _) = layouts
        pooled = self.regions.result_shape(self.name, shape, boxes)
        if given[0] != pooled:
            raise ValueError(
                f"grad_output has shape {given[0]}, but the forward call gives {pooled}."
            )
        real, dtype, order = self.result, np.dtype(stored.type), memory_order(shape, strides)
        new_gradient = allocator(shape, dtype, order)
        if 0 in pooled:
            return Call(
                lambda *arrays, out=None: np.zeros_like(new_gradient()), shape, dtype, order
            )

        channels, pooled_order = pooled[self.regions.axes[0]], self.order(given)
        layout = shape, tuple(step * dtype.itemsize for step in dense_steps(shape, order)), dtype
        vectors = self.vectors(channels)
        direct = dtype == real and has_steps(layout, dense_steps(shape, self.interleaved))
        copy = None if direct else self.copy(layout, vectors, back=True)
        steps = copy.steps if copy else self.steps(layout[1], vectors)
        group = round_up(divide_round_up(channels, _GRADIENT_TASKS), vectors * self.lanes)
        job, scratch = self.job(shape, steps, pooled_order, 0, group)
        tasks, seconds = divide_round_up(channels, group), 2 * math.prod(pooled) * _BIN_SECONDS
        launch = launcher(self._kernel(vectors), job, tasks, seconds, scratch)

        def run(upstream: Array, x: Array, boxes: Array, out: None = None) -> Array:
            sums = copy.new() if copy else new_gradient()
            sums.fill(0)
            launch(Buffers(sums, boxes, dense(upstream, pooled_order, real)))
            if not copy:
                return sums
            copy.fill((sums, result := new_gradient()))
            return result

        return Call(run, shape, dtype, order)
