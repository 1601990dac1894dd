"""Plans a sampling: chooses its loop, and makes its result."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._runtime.call import Call
from .._runtime.layout import Layout, allocator, dense, dense_layout, has_steps, order_of
from .._spec.arguments import Array
from .._spec.dtypes import BOOL
from .._spec.sampling import Sampling
from .job import Buffers
from .loops import by_channels, by_points
from .planning import Launch, Planner, Work

Kinds = Sequence[tuple[int, np.dtype]]  # each array's rank and dtype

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

    def _prepare(self, *layouts: Layout) -> tuple[Launch, Callable[[], Array], Work]:
        """Give what runs the kernel, and what makes its result."""
        planner = self.planner
        shape = self.sampling.result_shape(*[layout[0] for layout in layouts])
        work = planner.traverse(shape, layouts)
        new_samples = allocator(shape, planner.values.result, work.traversal.order)
        if 0 in shape:
            return do_nothing, new_samples, work
        if together := channels_together(planner, work):
            return by_points.plan(planner, work, together), new_samples, work
        return by_channels.plan(planner, work), new_samples, work

    def bind(self, *layouts: Layout) -> Call:
        launch, new_samples, work = self._prepare(*layouts)

        def run(x: Array, *coordinates: Array, out: Array | None = None) -> Array:
            samples = new_samples() if out is None else out
            launch((x, samples, None, None, None, *coordinates))  # `Buffers`, which is slow to make
            return samples

        return Call(run, work.shape, self.planner.values.result, work.traversal.order)


class MaskedSamplingPlan(SamplingPlan):
    """Takes the arrays ``(x, *coordinates, mask)``, and gives ``(values, mask)``."""

    masked = True

    def bind(self, *layouts: Layout) -> Call:
        image, *coordinates, mask = layouts
        # Kernels find a cell's mask from the cell's address, so both must be laid out alike.
        alike = has_steps(image, mask[1])
        order_of_x = order_of(image)
        image = image if alike else dense_layout(image[0], image[2], order_of_x)
        launch, new_samples, work = self._prepare(image, *coordinates)
        new_mask = allocator(work.shape, BOOL, work.traversal.order)

        def run(x: Array, *others: Array, out: Array | None = None) -> tuple[Array, Array]:
            *coordinates, mask = others
            if not alike:
                x, mask = dense(x, order_of_x), dense(mask, order_of_x)
            samples, missing = new_samples() if out is None else out, new_mask()
            launch((*Buffers(x, samples, mask=mask, result_mask=missing), *coordinates))
            return samples, missing

        return Call(run, work.shape, self.planner.values.result, work.traversal.order)
