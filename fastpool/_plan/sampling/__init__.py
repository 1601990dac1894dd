"""Plans a sampling and its gradients for one set of shapes, dtypes and memory layouts."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._once import once
from ..._runtime.layout import Layout, allocator, can_write_into, dense_steps
from ..._spec.arguments import Array, check_dtype, check_out
from ..description import Sampling
from .job import Program, fill_table
from .program import coordinate_gradient_program, forward_program, image_gradient_program
from .traversal import Stream, Traversal, result_order


class SamplingPlan:
    """Everything about a call that its data does not change. It compiles on first use."""

    def __init__(self, sampling: Sampling, layouts: Sequence[Layout]) -> None:
        self.sampling, self.shape = sampling, sampling.shape
        self.image, *self.coordinates = streams = [Stream.of(*layout) for layout in layouts]
        self.dtype = check_dtype("x", self.image.dtype)
        self.fill = fill_table(sampling.fill, self.dtype)
        self.order = result_order(sampling, self.image.order)
        self.result_steps = dense_steps(self.shape, self.order)
        self.new_samples = allocator(self.shape, self.dtype, self.order)
        self.empty = 0 in self.shape
        self.plain = not (self.empty or any(stream.copies for stream in streams))
        self.identity = np.eye(len(sampling.axes), len(sampling.axes) + 1)

    def shortcut(self) -> Callable[[Array, Array], Array]:
        """Give a function that does as `run` does on one grid, with the least overhead."""
        if not self.plain:
            return lambda x, grid: self.run(x, [grid])
        new_samples, job, run = self.new_samples, self.forward.job, self.forward.launch.run

        def sample(x: Array, grid: Array) -> Array:
            samples = new_samples()
            run((job, x, samples, samples, job, grid))
            return samples

        return sample

    def run(
        self,
        x: Array,
        coordinates: Sequence[Array],
        out: Array | None = None,
        matrix: Array | None = None,
    ) -> Array:
        direct = False
        if out is not None:
            check_out(out, self.shape, self.dtype)
            direct = can_write_into(out, self.order, [x, *coordinates])
        samples = out if direct and out is not None else self.new_samples()
        if not self.empty:
            self._launch(
                self.forward, self.image.readable(x), samples, samples, matrix, coordinates
            )
        if out is None or direct:
            return samples
        out[...] = samples
        return out

    def image_gradient(
        self, upstream: Array, coordinates: Sequence[Array], matrix: Array | None
    ) -> Array:
        """`upstream` must be dense in the result's order, and float32 or float64 like the input."""
        gradient = allocator(self.image.shape, self.dtype, self.image.order)()
        if self.empty or not self.backward_to_image.clears:
            gradient.fill(0)
        if not self.empty:
            self._launch(self.backward_to_image, gradient, upstream, upstream, matrix, coordinates)
        return gradient

    def coordinate_gradient(
        self, upstream: Array, x: Array, coordinates: Sequence[Array], matrix: Array | None
    ) -> Array:
        """Give a gradient for each point, along a new last axis, summed over some channels."""
        summed = () if self.empty else self.traversal.channels.axes
        shape = [1 if axis in summed else length for axis, length in enumerate(self.shape)]
        order = [*self.traversal.order, len(shape)]
        gradient = allocator((*shape, len(self.sampling.axes)), self.dtype, order)()
        if self.empty or self.sampling.mode == "nearest":
            gradient.fill(0)
        else:
            x = self.image.readable(x)
            self._launch(self.backward_to_coordinates, x, upstream, gradient, matrix, coordinates)
        return gradient

    def _launch(
        self,
        program: Program,
        image: Array,
        samples: Array,
        slopes: Array,
        matrix: Array | None,
        coordinates: Sequence[Array],
    ) -> None:
        if not self.plain:
            coordinates = list(map(Stream.readable, self.coordinates, coordinates))
        matrix = self.identity if matrix is None else matrix
        program.launch.run((program.job, image, samples, slopes, matrix, *coordinates))

    @once
    def traversal(self) -> Traversal:
        return Traversal(self.sampling, self.image, self.coordinates, self.order)

    @once
    def forward(self) -> Program:
        return forward_program(self.traversal, self.fill)

    @once
    def backward_to_image(self) -> Program:
        dense = self.image._replace(steps=dense_steps(self.image.shape, self.image.order))
        traversal = Traversal(self.sampling, dense, self.coordinates, self.order)
        return image_gradient_program(traversal, self.fill)

    @once
    def backward_to_coordinates(self) -> Program:
        # A fill that is not finite has no slope, and must not spoil that of the points inside.
        finite = np.isfinite(float(self.sampling.fill))
        return coordinate_gradient_program(self.traversal, self.fill * finite)
