"""Plans the gradients of a sampling."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._runtime.call import Call
from .._runtime.layout import Layout, allocator, dense, dense_steps, has_steps
from .._spec.arguments import Array
from .._spec.sampling import Sampling, float_for
from .chain_rule import to_arrays
from .loops import coordinate_gradient, image_gradient
from .plan import Kinds, channels_together, dense_layout, do_nothing
from .planning import Launch, Planner
from .traversal import Traversal
from .walk import Buffers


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
        source, working, dtype = self.sampling.source, self.working, np.dtype(image[2].type)
        packed = dense_layout((image[0], image[1], working))
        traversal = self.planner.traverse(shape, packed, *coordinates)
        order, image_order = traversal.order, traversal.image_order
        converts_x = image[2] != working
        converts_upstream = given[2] != working or not has_steps(given, dense_steps(shape, order))
        of_image = self._bind_image(traversal) if self.of_image else None
        if not (converts_x or packed == image):
            traversal = self.planner.traverse(shape, image, *coordinates)
        of_points = self._bind_points(traversal) if self.of_points else None

        def run(upstream: Array, x: Array, *coordinates: Array, out: None = None) -> Gradients:
            upstream = dense(upstream, order, working) if converts_upstream else upstream
            x = dense(x, image_order, working) if converts_x and of_points else x
            return Gradients(
                of_image(upstream, *coordinates).astype(dtype, copy=False) if of_image else None,
                to_arrays(source, of_points(upstream, x, *coordinates), coordinates)
                if of_points
                else None,
            )

        return Call(run, image[0], dtype, image_order)

    def _bind_image(self, traversal: Traversal) -> Callable[..., Array]:
        new_gradient = allocator(traversal.image[0], self.working, traversal.image_order)
        launch: Launch = do_nothing
        if 0 not in traversal.shape:
            together = channels_together(self.planner, traversal)
            launch = image_gradient.plan(self.planner, traversal, together)

        def run(upstream: Array, *coordinates: Array) -> Array:
            gradient = new_gradient()
            gradient.fill(0)
            launch((*Buffers(gradient, upstream), *coordinates))
            return gradient

        return run

    def _bind_points(self, traversal: Traversal) -> Callable[..., Array]:
        """Give what finds the gradient at each point, as `to_arrays` takes it."""
        summed, planner = traversal.channels.axes, self.planner
        shape = [1 if axis in summed else length for axis, length in enumerate(traversal.shape)]
        new_gradient = allocator(
            (*shape, planner.rank), self.working, [*traversal.order, len(shape)]
        )
        if 0 in traversal.shape or self.sampling.mode == "nearest":
            return lambda *arrays: np.zeros_like(new_gradient())
        launch = coordinate_gradient.plan(planner, traversal, channels_together(planner, traversal))

        def run(upstream: Array, x: Array, *coordinates: Array) -> Array:
            gradient = new_gradient()
            launch((*Buffers(x, upstream, gradient), *coordinates))
            return gradient

        return run
