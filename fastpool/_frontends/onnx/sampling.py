"""The GridSample and AffineGrid operators."""

from collections.abc import Sequence
from typing import Any

from ..._containers.sampler import Sampler
from ..._spec.arguments import Shape, as_flag, errors_of
from ..._spec.sampling import Sampling
from ..._spec.sampling_arguments import describe_grid
from ..._spec.shapes import Unknown, common, may_equal
from ..grids import ImageGrids, check_grid_rank
from .operator import Node, Operator, Results

_AFFINE_GRID = ImageGrids("AffineGrid")


class GridSample(Operator):
    inputs, required = ("X", "grid"), 2

    def __init__(self, name: str, **defaults: Any) -> None:
        super().__init__(name, **defaults)
        self.sampler = Sampler(name, self.describe, ("X", "grid"))

    def describe(self, ndim: int, grid_ndim: int, *node: Any) -> Sampling:
        given = self.complete(*node)
        check_grid_rank("X", ndim, grid_ndim)
        return describe_grid(
            ndim, grid_ndim, **given, names=("X", "grid"), rounds_first=True, truncate=True
        )

    def run(self, inputs: Sequence[Any], node: Node) -> Results:
        return (self.sampler.run(inputs[0], inputs[1], node),)

    def infer(self, shapes: Sequence[Shape], node: Node) -> Shape:
        shape, grid = shapes
        if shape and len(grid) > 1:  # an unknown length is taken to be the one that fits
            shape = common(shape[0], grid[0]), *shape[1:]
            grid = common(grid[0], shape[0]), *grid[1:-1], common(grid[-1], len(shape) - 2)
        return self.describe(len(shape), len(grid), *node).result_shape(shape, grid)


class AffineGrid(Operator):
    inputs, required = ("theta", "size"), 2

    def run(self, inputs: Sequence[Any], node: Node) -> Results:
        with errors_of(self.name):
            aligned = self.complete(*node)["align_corners"]
            return (_AFFINE_GRID.run(inputs[0], inputs[1], aligned),)

    def infer(self, shapes: Sequence[Shape], node: Node) -> Shape:
        as_flag("align_corners", self.complete(*node)["align_corners"])
        theta, size = shapes
        ranks = [
            rank
            for rank in (2, 3)
            if may_equal(theta[1:], (rank, rank + 1)) and may_equal(size, (rank + 2,))
        ]
        if len(ranks) != 1:
            raise ValueError(
                f"theta and size have shapes {theta} and {size}, but must be known to have "
                "(N, 2, 3) and (4,), or (N, 3, 4) and (5,)."
            )
        return theta[0], *(Unknown(),) * ranks[0], ranks[0]


OPERATORS = (
    GridSample("GridSample", mode="linear", padding_mode="zeros", align_corners=0),
    AffineGrid("AffineGrid", align_corners=0),
)
