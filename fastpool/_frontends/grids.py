"""The rules for sampling images at grids that several frameworks share."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._api.affine_grid import make_affine_grid
from .._spec.arguments import Array, Shape, choose, is_sequence, per_axis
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


def image_grid(theta: Any, size: Any, align_corners: Any, name: str, least: int = 0) -> Array:
    """Make a 2D or 3D affine grid, for a `size` that the caller calls `name`."""
    return make_affine_grid(theta, _image_size(size, name, least), align_corners, name)


def _image_size(size: Any, name: str, least: int) -> Shape:
    if not is_sequence(size) or len(size) not in (4, 5):
        raise ValueError(f"{name} must be (N, C, H, W) or (N, C, D, H, W), not {size!r}.")
    return per_axis(name, size, len(size), least)
