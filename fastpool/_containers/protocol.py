"""What a function must offer to be run on the variables of an xarray object."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol

import numpy as np

from .._spec.arguments import Array, Shape

Attributes = tuple[Any, ...]
# Where an axis's outputs lie: at positions counted in cells, or else at the mean of their cells'
# coordinates, which ``average(coordinates, axis)`` gives.
Centres = Array | Callable[[Any, int], Any]


class RunsOnVariables(Protocol):
    """`runner.Runner` has these, and describes them."""

    axis_at: Shape

    def run(self, x: Any, attributes: Attributes, out: Any = None) -> Any: ...
    def check(self, x: Any, attributes: Attributes, out: Any) -> None: ...
    def for_variable(self, x: Any, dims: tuple[Hashable, ...]) -> "RunsOnVariables": ...
    def centres(
        self, shape: Shape, dtype: np.dtype, attributes: Attributes
    ) -> dict[int, Centres]: ...
