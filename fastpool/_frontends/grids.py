"""The rules for sampling images at grids that several frameworks share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _dispatch as dispatch
from .._api.affine_grid import plan_affine_grid
from .._runtime.call import Plan
from .._spec.arguments import Array, as_array, choose, errors_of, is_sequence, per_axis
from .._spec.sampling import Sampling
from .._spec.sampling_arguments import describe_grid

BASIC_MODES = "bilinear", "linear", "nearest"


def describe_images(
    name: str, modes: Mapping[int, Sequence[str]], ndim: int, grid_ndim: int, *attributes: Any
) -> Sampling:
    """Describe a sampling of the input `name` at a grid of its rank. `modes` are by rank."""
    if ndim - 2 not in modes:
        raise ValueError(f"{name} has {ndim} axes, but must be (N, C, H, W) or (N, C, D, H, W).")
    choose("mode", attributes[0], dict.fromkeys(modes[ndim - 2]))
    check_grid_rank(name, ndim, grid_ndim)
    return describe_grid(ndim, grid_ndim, *attributes, names=(name, "grid"))


def check_grid_rank(name: str, ndim: int, grid_ndim: int) -> None:
    if grid_ndim != ndim:
        raise ValueError(
            f"grid has {grid_ndim} axes, but must have as many as {name}, which has {ndim}."
        )


class ImageGrids:
    """Makes 2D and 3D affine grids, in a function that has its own `name` and `size_name`."""

    def __init__(self, name: str, size_name: str = "size", least: int = 0) -> None:
        self._function = dispatch.Function(name, self._plan)
        self._size_name, self._least = size_name, least

    def _plan(self, kinds: Any, size: Any, align_corners: Any) -> Plan:
        name = self._size_name
        if not is_sequence(size) or len(size) not in (4, 5):
            raise ValueError(f"{name} must be (N, C, H, W) or (N, C, D, H, W), not {size!r}.")
        size = per_axis(name, size, len(size), self._least)
        return plan_affine_grid(kinds, size, align_corners, name)

    def run(self, theta: Any, size: Any, align_corners: Any) -> Array:
        with errors_of(self._function.name):
            theta = as_array("theta", theta)
        size = size.tolist() if type(size) is np.ndarray else size  # which is quicker to look up
        return dispatch.run(self._function, (theta,), (size, align_corners))
