"""Plans the gradients of a sampling."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._runtime.call import Call
from .._runtime.layout import Layout, allocator, dense, dense_layout, is_dense, order_of
from .._spec.arguments import Array
from .._spec.dtypes import FLOAT64
from .._spec.sampling import Sampling, float_for
from .._spec.sampling_sources import Matrix
from .chain_rule import to_arrays, to_matrix
from .job import Buffers
from .loops import coordinate_gradient, image_gradient
from .moments import MOMENTS
from .plan import Kinds, channels_together, do_nothing
from .planning import Planner
from .schedule import Launch, Work


class Gradients(NamedTuple):
    """Each is None unless it was asked for."""

    image: Array | None
    coordinates: tuple[Array, ...] | None


class SamplingGradientPlan:
    """Takes the arrays ``(upstream, x, *coordinates)``, of which the first two are floats."""

    def __init__(self, sampling: Sampling, kinds: Kinds, of_image: bool, of_points: bool) -> None:
        _, (ndim, image), *coordinates = kinds
        self.of_image, self.of_points, self.working = of_image, of_points, float_for(image)
        if sampling.fill is not None:
            # A fill that is not finite has no slope, and must not spoil that of the points inside.
            with np.errstate(over="ignore"):
                finite = np.isfinite(sampling.fill.astype(self.working))
            sampling = dataclasses.replace(sampling, fill=np.where(finite, sampling.fill, 0))
        self.sampling, dtypes = sampling, tuple(dtype for _, dtype in coordinates)
        self.planner = Planner(sampling, ndim, self.working, dtypes, masked=False)

    def bind(self, *layouts: Layout) -> Call:
        given, image, *coordinates = layouts
        shape = self.sampling.result_shape(image[0], *[each[0] for each in coordinates])
        if given[0] != shape:
            raise ValueError(
                f"grad_output has shape {given[0]}, but the forward call gives {shape}."
            )
        working, dtype = self.working, np.dtype(image[2].type)
        image_order, converts_x = order_of(image), image[2] != working
        reads_packed = converts_x or is_dense(image, image_order)
        # The gradient of x is dense, and so is the copy in which halves are widened.
        packed = dense_layout(image[0], working, image_order)
        work = self.planner.traverse(shape, (packed, *coordinates))
        order, of_image = work.traversal.order, self._bind_image(work) if self.of_image else None
        converts_upstream = given[2] != working or not is_dense(given, order)
        if not reads_packed:
            work = self.planner.traverse(shape, layouts[1:])
        of_points = self._bind_points(work) if self.of_points else None

        def run(upstream: Array, x: Array, *coordinates: Array, out: None = None) -> Gradients:
            upstream = dense(upstream, order, working) if converts_upstream else upstream
            x = dense(x, image_order, working) if converts_x and of_points else x
            return Gradients(
                of_image(upstream, *coordinates).astype(dtype, copy=False) if of_image else None,
                of_points(upstream, x, *coordinates) if of_points else None,
            )

        return Call(run, image[0], dtype, image_order)

    def _bind_image(self, work: Work) -> Callable[..., Array]:
        new_gradient = allocator(work.image[0], self.working, work.traversal.image_order)
        launch: Launch = do_nothing
        clears = False
        if 0 not in work.shape:
            together = channels_together(self.planner, work)
            launch, clears = image_gradient.plan(self.planner, work, together)

        def run(upstream: Array, *coordinates: Array) -> Array:
            gradient = new_gradient()
            if not clears:
                gradient.fill(0)
            launch((*Buffers(gradient, upstream), *coordinates))
            return gradient

        return run

    def _bind_points(self, work: Work) -> Callable[..., tuple[Array, ...]]:
        source, traversal = self.sampling.source, work.traversal
        # The kernel's array has the result's axes, but for those that it sums over, and one more.
        if isinstance(source, Matrix):
            summed, dtype = traversal.channels.axes + traversal.columns.axes, FLOAT64
            width = MOMENTS * (len(source.axes) + source.projective)
            finish = partial(to_matrix, source, traversal.columns.counted)
        else:
            summed, dtype, width = traversal.channels.axes, self.working, len(source.axes)
            finish = partial(to_arrays, source)
        shape = [1 if axis in summed else length for axis, length in enumerate(work.shape)]
        new_gradient = allocator((*shape, width), dtype, [*traversal.order, len(shape)])
        launch: Launch = do_nothing
        if 0 not in work.shape and self.sampling.mode != "nearest":
            launch = coordinate_gradient.plan(
                self.planner, work, channels_together(self.planner, work)
            )

        def run(upstream: Array, x: Array, *coordinates: Array) -> tuple[Array, ...]:
            gradient = new_gradient()
            if launch is do_nothing or isinstance(source, Matrix):
                gradient.fill(0)
            launch((*Buffers(x, upstream, gradient), *coordinates))
            return finish(gradient, coordinates)

        return run
