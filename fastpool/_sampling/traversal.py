"""Sorts a result's axes into points and channels, and merges those that run on in every array.

This runs for each new shape, so it is written to take few microseconds.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .._runtime.layout import Layout, memory_order
from .._spec.arguments import Shape
from .._spec.sampling_sources import ABSENT, Source

# What an axis of the result runs over.
POINTS = "points"
ITEMS = "items"  # images, each with points of its own
CHANNELS = "channels"  # images that have their points in common


class Run(NamedTuple):
    """One or more merged axes of the result. Steps are in bytes."""

    role: str
    length: int
    samples: int
    image: int
    fill: int
    coordinates: list[int]
    counted: int  # the coordinate whose index it counts, if any
    axes: Shape


def result_order(source: Source, order: Sequence[int]) -> list[int]:
    """Keep the image's memory order, with the points where the sampled axes were."""
    under, points = sorted(source.axes), source.carried.count(ABSENT)
    if points != len(under):
        under = [max(under, key=order.index)] * points
    following = iter(under)
    ranks = [order.index(next(following) if axis == ABSENT else axis) for axis in source.carried]
    return sorted(range(len(ranks)), key=ranks.__getitem__)


class Traversal:
    """The result as ``(*outer, rows, columns)`` points, each with some `channels`."""

    def __init__(
        self,
        source: Source,
        shape: Shape,
        itemsize: int,
        image: Layout,
        coordinates: Sequence[Layout],
        fill_steps: Shape,
    ) -> None:
        self.shape, self.itemsize, self.image, self.coordinates = (
            shape,
            itemsize,
            image,
            coordinates,
        )
        self.image_order = memory_order(image[0], image[1])
        self.order = result_order(source, self.image_order)
        # Kernels take the sampled axes, and their coordinates, in memory order.
        self.axes = [axis for axis in self.image_order if axis in source.axes]

        self.image_reach = self._image_reach()

        runs = self._runs(source, fill_steps)
        single = Run(POINTS, 1, 0, 0, 0, [0] * len(coordinates), ABSENT, ())
        self.channels = _take(runs, CHANNELS) or single
        self.columns = _take(runs, POINTS) or single
        self.rows = _take(runs, POINTS) or _take(runs, ITEMS) or single
        self.outer = runs  # the fastest first

    def _runs(self, source: Source, fill_steps: Shape) -> list[Run]:
        """List the runs, from the fastest in the result to the slowest."""
        runs: list[Run] = []
        step, arrays = self.itemsize, list(zip(source.spans, self.coordinates, strict=True))
        for axis in reversed(self.order):
            if (length := self.shape[axis]) == 1:
                continue
            kept, counted, role, steps = source.carried[axis], source.counted[axis], CHANNELS, []
            for span, (lengths, strides, _) in arrays:
                if span[axis] == ABSENT or lengths[span[axis]] == 1:
                    steps.append(0)
                else:
                    role = ITEMS
                    steps.append(strides[span[axis]])
            if kept == ABSENT:
                run = Run(POINTS, length, step, 0, 0, steps, counted, (axis,))
            else:
                image, fill = self.image[1][kept], fill_steps[kept]
                run = Run(role, length, step, image, fill, steps, counted, (axis,))
            if runs and _continues(run, runs[-1]):
                fast = runs.pop()
                run = Run(run.role, length * fast.length, *fast[2:-1], (axis, *fast.axes))
            runs.append(run)
            step *= length
        return runs

    @property
    def side_by_side(self) -> bool:
        """Whether a point's channels are neighbours in the result."""
        return self.channels.samples == self.itemsize

    def adjacent(self, together: int, taps: int) -> bool:
        """Tell whether `together` channels, then the last axis's slots, run on in the image."""
        lengths, strides, dtype = self.image
        last = self.axes[-1]
        return (together == 1 or self.channels.image == dtype.itemsize) and (
            taps == 1 or (strides[last] == together * dtype.itemsize and lengths[last] >= taps)
        )

    def _image_reach(self) -> tuple[int, int]:
        """Give the bytes that the sampled axes span, and those from the origin to the end."""
        lengths, strides, dtype = self.image
        spanned, end = 0, dtype.itemsize
        for axis, length in enumerate(lengths):
            distance = (length - 1) * strides[axis]
            spanned += abs(distance) if axis in self.axes else 0
            end += distance if distance > 0 else 0
        return spanned, end


def _continues(slow: Run, fast: Run) -> bool:
    return (
        slow.role == fast.role
        and slow.counted == fast.counted
        and slow.image == fast.image * fast.length
        and slow.fill == fast.fill * fast.length
        and slow.coordinates == [step * fast.length for step in fast.coordinates]
    )


def _take(runs: list[Run], role: str) -> Run | None:
    for position, run in enumerate(runs):
        if run.role == role:
            return runs.pop(position)
    return None
