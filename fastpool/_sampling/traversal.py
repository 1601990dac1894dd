"""Sorts a result's axes into points and channels, and merges those that run on in every array."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from .._runtime.layout import Layout, is_dense, memory_order, order_of
from .._spec.arguments import Shape
from .._spec.sampling_sources import ABSENT, Matrix, Source

# What an axis of the result runs over.
POINTS = "points"
ITEMS = "items"  # images, each with points of its own
CHANNELS = "channels"  # images that have their points in common


class Run(NamedTuple):
    """One or more merged axes of the result. Other arrays' axes are those of the fastest."""

    role: str
    axes: Shape  # the fastest first
    image: int
    coordinates: Shape  # absent where an array does not vary
    counted: int  # the coordinate whose index it counts, if any
    fill_step: int  # in bytes

    def length(self, shape: Shape) -> int:
        length = 1
        for axis in self.axes:
            length *= shape[axis]
        return length


def arrangement(shape: Shape, layouts: Sequence[Layout]) -> Hashable:
    """Give a key that dense arrays share if they have the same traversal. Others give None."""
    key: list[object] = [length > 1 for length in shape]
    for layout in layouts:
        order: Sequence[int] = range(len(layout[0]))
        if not (is_dense(layout, order) or is_dense(layout, order := order_of(layout))):
            return None
        key += order, *[length > 1 for length in layout[0]]
    return tuple(key)


def result_order(source: Source, order: Sequence[int]) -> list[int]:
    """Keep the image's memory order, with the points where the sampled axes were."""
    under, points = sorted(source.axes), source.carried.count(ABSENT)
    if points != len(under):
        under = [max(under, key=order.index)] * points
    following = iter(under)
    ranks = [order.index(next(following) if axis == ABSENT else axis) for axis in source.carried]
    return sorted(range(len(ranks)), key=ranks.__getitem__)


class Traversal:
    """The result as ``(*outer, rows, columns)`` points, each with some `channels`.

    It keeps no lengths. `layouts` are those of the image and of the arrays of coordinates.
    """

    def __init__(
        self, source: Source, shape: Shape, layouts: Sequence[Layout], fill_steps: Shape
    ) -> None:
        lengths, strides, dtype = layouts[0]
        self.image_order = memory_order(lengths, strides)
        self.order = result_order(source, self.image_order)
        # Kernels take the sampled axes, and their coordinates, in memory order.
        self.axes = tuple(axis for axis in self.image_order if axis in source.axes)

        runs = _runs(source, shape, self.order, layouts, fill_steps)
        # Whether a point's channels are neighbours in the result.
        self.side_by_side = bool(runs) and runs[0].role == CHANNELS
        single = Run(POINTS, (), ABSENT, (ABSENT,) * len(source.spans), ABSENT, 0)
        self.channels = _take(runs, CHANNELS) or single
        self.columns = _take(runs, POINTS) or single
        # For rows, the run along which the coordinates lie closest in memory suits tiles best.
        runs.sort(key=lambda run: max(map(abs, _steps(run, layouts)[1:])) * (run.role == POINTS))
        self.rows = _take(runs, POINTS) or _take(runs, ITEMS) or single
        self.outer = sorted(runs, key=lambda run: run.role != POINTS)

        # Whether the image has these as neighbours: channels; the cells of the last sampled axis;
        # and that axis's pixels, each with its channels.
        last_step = strides[self.axes[-1]]
        self.adjacent_channels = _steps(self.channels, layouts)[0] == dtype.itemsize
        self.adjacent_cells = last_step == dtype.itemsize
        self.adjacent_pixels = last_step == dtype.itemsize * self.channels.length(shape)

        # Whether a row of points may run across the rows of an array that it reads.
        steps = zip(_steps(self.columns, layouts), _steps(self.rows, layouts), strict=True)
        crosswise = any(abs(along) > abs(down) > 0 for along, down in steps)
        has_rows = self.rows.role == POINTS and self.rows is not single
        self.tiled = has_rows and (crosswise or isinstance(source, Matrix))
        # For each array of coordinates, whether a tile's columns run on in it.
        down = zip(_steps(self.rows, layouts)[1:], layouts[1:], strict=True)
        self.crosswise = tuple(self.tiled and step == each[2].itemsize for step, each in down)


def _runs(
    source: Source, shape: Shape, order: Sequence[int], layouts: Sequence[Layout], fill_steps: Shape
) -> list[Run]:
    """List the runs, from the fastest in the result to the slowest."""
    runs: list[Run] = []
    for axis in reversed(order):
        if shape[axis] == 1:
            continue
        own = tuple(
            ABSENT if span[axis] == ABSENT or lengths[span[axis]] == 1 else span[axis]
            for span, (lengths, _, _) in zip(source.spans, layouts[1:], strict=True)
        )
        kept = source.carried[axis]
        role = POINTS if kept == ABSENT else CHANNELS if set(own) == {ABSENT} else ITEMS
        fill_step = 0 if kept == ABSENT else fill_steps[kept]
        run = Run(role, (axis,), kept, own, source.counted[axis], fill_step)
        if runs and _continues(run, runs[-1], shape, layouts):
            runs[-1] = runs[-1]._replace(axes=(*runs[-1].axes, axis))
        else:
            runs.append(run)
    return runs


def _steps(run: Run, layouts: Sequence[Layout]) -> list[int]:
    pairs = zip((run.image, *run.coordinates), layouts, strict=True)
    return [0 if axis == ABSENT else strides[axis] for axis, (_, strides, _) in pairs]


def _continues(slow: Run, fast: Run, shape: Shape, layouts: Sequence[Layout]) -> bool:
    length = fast.length(shape)
    return (
        (slow.role, slow.counted) == (fast.role, fast.counted)
        and slow.fill_step == fast.fill_step * length
        and _steps(slow, layouts) == [step * length for step in _steps(fast, layouts)]
    )


def _take(runs: list[Run], role: str) -> Run | None:
    for position, run in enumerate(runs):
        if run.role == role:
            return runs.pop(position)
    return None
