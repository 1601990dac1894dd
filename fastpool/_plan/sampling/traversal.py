"""Sorts a sampling's result axes into points and channels, and merges those that run on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.layout import dense, dense_steps, element_steps, memory_order
from ..._spec.arguments import Array, Shape
from ..description import Sampling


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


class Coordinate(NamedTuple):
    stream: Stream
    span: Shape  # the result axis under each of the array's own
    start: int  # the offset of the first value


class Run(NamedTuple):
    """One or more merged axes of the result, with their steps in each array."""

    length: int
    image: int
    samples: int
    coordinates: tuple[int, ...]
    axes: Shape = ()
    column: int = -1  # of the matrix
    carried: bool = False  # the input has these axes too
    shared: bool = False  # and they are channels, which have their points in common

    def joined(self, fast: "Run") -> "Run | None":
        kinds = [(run.carried, run.shared, run.column) for run in (self, fast)]
        steps = [np.array([run.image, run.samples, *run.coordinates]) for run in (self, fast)]
        if kinds[0] != kinds[1] or (steps[0] != steps[1] * fast.length).any():
            return None
        return fast._replace(length=self.length * fast.length, axes=self.axes + fast.axes)


def result_order(sampling: Sampling, order: list[int]) -> list[int]:
    """Keep the input's memory order, with the points where the sampled axes were."""
    points = [axis for axis in range(len(sampling.shape)) if axis not in sampling.carried]
    under = sorted(sampling.axes)
    if len(points) != len(under):
        under = [max(under, key=order.index)] * len(points)
    sources = {**sampling.carried, **dict(zip(points, under, strict=True))}
    return sorted(sources, key=lambda axis: (order.index(sources[axis]), axis))


class Traversal:
    """The result as ``(*rows, columns)`` points, each with some `channels`."""

    def __init__(
        self, sampling: Sampling, image: Stream, streams: Sequence[Stream], order: list[int]
    ) -> None:
        self.sampling, self.image, rank = sampling, image, len(sampling.axes)
        self.coordinates = [
            Coordinate(*each, 0) for each in zip(streams, sampling.spans, strict=True)
        ]
        if sampling.source == "grid":
            (grid,) = self.coordinates
            starts = (grid.stream.steps[-1] * (rank - 1 - number) for number in range(rank))
            self.coordinates = [grid._replace(start=start) for start in starts]

        # Kernels take the sampled axes, and their coordinates, in memory order.
        self.axes = sorted(sampling.axes, key=image.order.index)
        self.numbers = tuple(map(sampling.axes.index, self.axes))
        self.ordered = [self.coordinates[number] for number in self.numbers if self.coordinates]
        self.lengths = [image.shape[axis] for axis in self.axes]
        self.steps = [image.steps[axis] for axis in self.axes]

        # As in memory, but with the fastest axis of points last.
        points = [a for a in order if a not in sampling.carried and sampling.shape[a] > 1]
        last = order.index(points[-1]) + 1 if points else 0
        self.order = [*order[last:], *order[:last]]

        runs: list[Run] = []
        steps = dense_steps(sampling.shape, order)
        for run in (
            self._run(axis, steps[axis]) for axis in self.order if sampling.shape[axis] != 1
        ):
            joined = runs[-1].joined(run) if runs else None
            runs[-1 if joined else len(runs) :] = [joined or run]
        single = Run(1, 0, 1, (0,) * len(self.coordinates))
        self.channels = min(
            (run for run in runs if run.shared), key=lambda run: run.samples, default=single
        )
        self.rows = [run for run in runs if run is not self.channels]
        if self.rows and not self.rows[-1].carried:
            self.columns = self.rows.pop()
        else:
            self.columns = single._replace(
                samples=self.channels.length if self.channels.samples == 1 else 1
            )

        self.side_by_side = (
            self.channels.length > 1 and self.channels.image == self.channels.samples == 1
        )

    def _run(self, axis: int, step: int) -> Run:
        sampling, steps, varies = self.sampling, [], False
        for stream, span, _ in self.coordinates:
            steps.append(stream.steps[span.index(axis)] if axis in span else 0)
            varies |= axis in span and stream.shape[span.index(axis)] > 1
        run = Run(sampling.shape[axis], 0, step, tuple(steps), (axis,))
        if axis in sampling.carried:
            return run._replace(
                image=self.image.steps[sampling.carried[axis]], carried=True, shared=not varies
            )
        placed = sampling.source in ("displacement", "affine")
        return run._replace(column=sampling.axes.index(axis)) if placed else run
