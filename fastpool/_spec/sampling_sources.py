"""Where the coordinates of a sampling come from, and how they shape its result.

A source is made from ranks alone. `result_shape` checks the lengths of each call.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .arguments import Shape

ABSENT = -1  # in place of an axis number


def grid_span(length: Any, align_corners: Any) -> Any:
    """Count the pixels from -1 to 1 of a normalised grid, which is centred on its axis.

    It takes numbers, or the scalars of a kernel.
    """
    return length - align_corners


def grid_coordinate(index: Any, length: Any, span: Any) -> Any:
    """Give a pixel's normalised coordinate, from floats or the vectors of a kernel."""
    return (2 * index + 1 - length) / span


class Source(ABC):
    """`carried`, `counted` and each of `spans` have an entry for each axis of the result."""

    names: tuple[str, str]  # of the arguments that hold the sampled array and the coordinates
    axes: Shape  # the sampled axes, in the order of the coordinates
    carried: Shape  # the axis of the sampled array that it keeps; absent if it runs over points
    counted: Shape  # the coordinate whose index it counts, if a point's own index matters
    spans: tuple[Shape, ...]  # for each array of coordinates, the axis that lies along it
    has_parts = False  # the last axis is that of `with_parts`, which `result_shape` does not take

    @abstractmethod
    def result_shape(self, shape: Shape, *shapes: Shape) -> Shape:
        """Check the shapes of the coordinates against that of the sampled array."""

    def with_parts(self) -> Self:
        """Give the source for an array with one more axis, last, for a complex number's parts."""
        longer, ndim = copy.copy(self), len(self.axes) + len(set(self.carried) - {ABSENT})
        longer.carried, longer.counted = (*self.carried, ndim), (*self.counted, ABSENT)
        longer.spans, longer.has_parts = tuple((*span, ABSENT) for span in self.spans), True
        return longer

    def _keep_axes(self, ndim: int) -> None:
        """Give the result the axes of the sampled array."""
        self.carried = tuple(ABSENT if axis in self.axes else axis for axis in range(ndim))
        self.counted = _span(self.axes, ndim)


def _span(along: Sequence[int], ndim: int) -> Shape:
    """Invert `along`, which has the axis of the result for each axis of an array."""
    return tuple(along.index(axis) if axis in along else ABSENT for axis in range(ndim))


class Grid(Source):
    """One array of ``(batch, *points, rank)``, normalised, with the last sampled axis first."""

    def __init__(
        self,
        names: tuple[str, str],
        ndim: int,
        grid_ndim: int,
        channels_last: bool,
        align_corners: bool,
        rounds_first: bool,
    ) -> None:
        self.names, self.channels_last, self.align_corners = names, channels_last, align_corners
        self.rounds_first = rounds_first  # nearest rounds a position before it pads it
        points = (ABSENT,) * (grid_ndim - 2)
        self.axes = tuple(range(1, ndim - 1) if channels_last else range(2, ndim))
        self.carried = (0, *points, ndim - 1) if channels_last else (0, 1, *points)
        self.counted = (ABSENT,) * len(self.carried)
        along = [0, *(axis for axis, kept in enumerate(self.carried) if kept == ABSENT)]
        self.spans = (_span(along, len(self.carried)),)

    def result_shape(self, shape: Shape, *shapes: Shape) -> Shape:
        (grid,), rank = shapes, len(self.axes)
        if len(grid) < 2 or grid[0] != shape[0] or grid[-1] != rank:
            raise ValueError(
                f"{self.names[1]} has shape {grid}, but {self.names[0]} (shape {shape}) needs "
                f"({shape[0]}, *points, {rank}): the same batch, and a coordinate per spatial axis."
            )
        if self.channels_last:
            return shape[0], *grid[1:-1], shape[-1]
        return shape[:2] + grid[1:-1]


class Points(Source):
    """An array of pixel coordinates for each sampled axis. They broadcast together."""

    names = "x", "coordinates"

    def __init__(self, ndim: int, axes: Shape, ndims: Sequence[int]) -> None:
        self.axes, first = axes, min(axes)
        end = first + max(ndims)
        self._after = [axis for axis in range(first, ndim) if axis not in axes]
        self.carried = (*range(first), *(ABSENT,) * max(ndims), *self._after)
        self.counted = (ABSENT,) * len(self.carried)
        self.spans = tuple(_span(range(end - each, end), len(self.carried)) for each in ndims)

    def result_shape(self, shape: Shape, *shapes: Shape) -> Shape:
        try:
            points = shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(
                f"coordinates have shapes {list(shapes)}, which do not broadcast together."
            ) from None
        return *shape[: min(self.axes)], *points, *[shape[axis] for axis in self._after]


class Displacement(Source):
    """An array for each sampled axis, which is added to each pixel's own position."""

    names = "x", "displacement"

    def __init__(self, ndim: int, axes: Shape, ndims: Sequence[int]) -> None:
        self.axes = axes
        self._keep_axes(ndim)
        self._along = [
            range(ndim) if each == ndim else sorted(axes)[max(len(axes) - each, 0) :]
            for each in ndims
        ]
        self.spans = tuple(_span(along, ndim) for along in self._along)

    def result_shape(self, shape: Shape, *shapes: Shape) -> Shape:
        for number, (own, along) in enumerate(zip(shapes, self._along, strict=True)):
            if len(own) != len(along) or any(
                length not in (1, shape[axis]) for length, axis in zip(own, along, strict=True)
            ):
                sampled = tuple(shape[axis] for axis in sorted(self.axes))
                raise ValueError(
                    f"displacement[{number}] has shape {own}. It must broadcast to the sampled "
                    f"axes, {sampled}, or have all the axes of x, {shape}."
                )
        return shape


class Matrix(Source):
    """One float64 array of ``(*items, rows, rank + 1)``, from a result's index to a position.

    Its leading axes are those of the sampled array. An affine map has `rank` rows, and a
    projective one has another, by which those are divided.
    """

    names = "x", "matrix"

    def __init__(
        self, ndim: int, axes: Shape, leading: int, sizes: Shape | None, projective: bool
    ) -> None:
        self.axes, self.projective = axes, projective
        self._sizes = {} if sizes is None else dict(zip(axes, sizes, strict=True))
        self._keep_axes(ndim)
        self.spans = (_span(range(leading), ndim),)

    def with_sizes(self, sizes: Shape) -> Self:
        sized = copy.copy(self)
        sized._sizes = dict(zip(self.axes, sizes, strict=True))
        return sized

    def result_shape(self, shape: Shape, *shapes: Shape) -> Shape:
        items = shapes[0][:-2]
        if any(length not in (1, own) for length, own in zip(items, shape, strict=False)):
            raise ValueError(
                f"matrix has leading axes {items}, which must be those of x (shape {shape}), or 1."
            )
        return tuple([self._sizes.get(axis, length) for axis, length in enumerate(shape)])
