"""Plans a sampling: chooses its loop, and makes its result."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from .._pooling.reordering import dense_mask
from .._runtime.call import Call
from .._runtime.copying import copier
from .._runtime.layout import Layout, allocator, dense, dense_layout, has_steps, layout_of, order_of
from .._spec.arguments import Array, Shape
from .._spec.dtypes import BOOL
from .._spec.sampling import Sampling
from .._spec.sampling_sources import Matrix
from .job import Buffers
from .loops import by_channels, by_points
from .planning import Planner
from .schedule import Launch, Work
from .shift import copy_shifted

Kinds = Sequence[tuple[int, np.dtype]]  # each array's rank and dtype

_LEAST_COPIED = 2**16  # results, below which a shift is no slower than its margins
_MOST_TOGETHER = 4  # channels
_MOST_GATHERED = 16  # slots of a point whose channels are gathered together


def channels_together(planner: Planner, work: Work) -> int:
    """Count the channels to take at once if lanes are to hold points. 0 if they hold channels."""
    if not work.traversal.side_by_side:
        return 1
    count = work.channels
    return count if count <= _MOST_TOGETHER and planner.taps**planner.rank <= _MOST_GATHERED else 0


def do_nothing(arrays: tuple[Any, ...]) -> int:
    """Stand in for the launch of an empty call, which must compile nothing."""
    return 0


class SamplingPlan:
    """Takes the arrays ``(x, *coordinates)``."""

    masked = False

    def __init__(self, sampling: Sampling, kinds: Kinds) -> None:
        (ndim, image), *coordinates = kinds
        dtypes = tuple(dtype for _, dtype in coordinates)
        self.sampling, self.planner = sampling, Planner(sampling, ndim, image, dtypes, self.masked)
        self.dtype, holes = self.planner.values.result, self.planner.values.holes
        one_matrix = isinstance(sampling.source, Matrix) and coordinates[0][0] == 2
        self._may_copy = one_matrix and self.dtype.type is image.type and not any(holes)
        self._copier = lru_cache(1)(copier) if self._may_copy else copier

    def with_output_size(self, sizes: Shape) -> Self:
        """Give a plan that shares this one's planner, which knows no lengths."""
        source, sized = self.sampling.source, copy.copy(self)
        assert isinstance(source, Matrix)
        sized.sampling = replace(self.sampling, source=source.with_sizes(sizes))
        return sized

    def _work(self, layouts: Sequence[Layout]) -> tuple[Work, Callable[[], Array]]:
        """Check the shapes. Give the work, and what makes its result."""
        shape = self.sampling.result_shape(*[layout[0] for layout in layouts])
        work = self.planner.traverse(shape, layouts)
        return work, allocator(shape, self.dtype, work.traversal.order)

    def _launch(self, work: Work) -> Launch:
        """Choose a loop. This may compile, so it must wait until `out` has been checked too."""
        if 0 in work.shape:
            return do_nothing
        if together := channels_together(self.planner, work):
            return by_points.plan(self.planner, work, together)
        return by_channels.plan(self.planner, work)

    def bind(self, *layouts: Layout) -> Call:
        work, new_samples = self._work(layouts)
        launch: Launch | None = None

        def run(x: Array, *coordinates: Array, out: Array | None = None) -> Array:
            nonlocal launch
            launch, samples = launch or self._launch(work), new_samples() if out is None else out
            launch((x, samples, None, None, None, *coordinates))  # `Buffers` is slower to make
            return samples

        def run_at_one(x: Array, grid: Array, out: Array | None = None) -> Array:
            """Do as `run` does, with the least overhead."""
            nonlocal launch
            launch, samples = launch or self._launch(work), new_samples() if out is None else out
            launch((x, samples, None, None, None, grid))
            return samples

        def run_or_copy(x: Array, matrix: Array, out: Array | None = None) -> Array:
            samples, warp = new_samples() if out is None else out, partial(self._warp, x)
            copied = copy_shifted(x, matrix, samples, self.sampling.source.axes, warp, self._copy)
            return samples if copied else run_at_one(x, matrix, samples)

        chosen: Callable[..., Array] = run if len(layouts) > 2 else run_at_one
        if self._may_copy and math.prod(work.shape) >= _LEAST_COPIED:
            chosen = run_or_copy
        return Call(chosen, work.shape, self.dtype, work.traversal.order)

    def _copy(self, source: Array, target: Array) -> None:
        self._copier(layout_of(source), layout_of(target))(source, target)

    def _warp(self, x: Array, shape: Shape, matrix: Array) -> Array:
        work = self.planner.traverse(shape, (layout_of(x), layout_of(matrix)))
        samples = allocator(shape, self.dtype, work.traversal.order)()
        self._launch(work)((*Buffers(x, samples), matrix))
        return samples


class MaskedSamplingPlan(SamplingPlan):
    """Takes the arrays ``(x, *coordinates, mask)``, and gives ``(values, mask)``."""

    masked = True

    def bind(self, *layouts: Layout) -> Call:
        image, *coordinates, mask = layouts
        # Kernels find a cell's mask from the cell's address, so both must be laid out alike.
        alike, order = has_steps(image, mask[1]), order_of(image)
        image = image if alike else dense_layout(image[0], image[2], order)
        work, new_samples = self._work([image, *coordinates])
        new_mask = allocator(work.shape, BOOL, work.traversal.order)

        def run(x: Array, *others: Array, out: Array | None = None) -> tuple[Array, Array]:
            *coordinates, mask = others
            if not alike:
                x, mask = dense(x, order), dense_mask(mask, order)
            samples, missing = new_samples() if out is None else out, new_mask()
            self._launch(work)((*Buffers(x, samples, mask=mask, result_mask=missing), *coordinates))
            return samples, missing

        return Call(run, work.shape, self.dtype, work.traversal.order)
