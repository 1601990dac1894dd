"""The rules for sampling images at grids that several frameworks share."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._api.affine_grid import make_affine_grid
from .._api.sampling import describe_grid
from .._plan.description import Sampling
from .._spec.arguments import Array, Shape, choose, is_sequence, per_axis

BASIC_MODES = "bilinear", "linear", "nearest"


def describe_images(
    name: str, modes: Mapping[int, Sequence[str]], shape: Shape, grid: Shape, *attributes: Any
) -> Sampling:
    """Describe a sampling of the input `name` at a grid of its rank. `modes` are by rank."""
    if len(shape) - 2 not in modes:
        raise ValueError(f"{name} has shape {shape}, but must be (N, C, H, W) or (N, C, D, H, W).")
    choose("mode", attributes[0], dict.fromkeys(modes[len(shape) - 2]))
    check_grid_rank(name, shape, grid)
    return describe_grid(shape, grid, *attributes, names=(name, "grid"))


def check_grid_rank(name: str, shape: Shape, grid: Shape) -> None:
    if len(grid) != len(shape):
        raise ValueError(f"grid (shape {grid}) must have as many axes as {name} (shape {shape}).")


def image_grid(theta: Any, size: Any, align_corners: Any, name: str, least: int = 0) -> Array:
    """Make a 2D or 3D affine grid, for a `size` that the caller calls `name`."""
    return make_affine_grid(theta, _image_size(size, name, least), align_corners, name)


def _image_size(size: Any, name: str, least: int) -> Shape:
    if not is_sequence(size) or len(size) not in (4, 5):
        raise ValueError(f"{name} must be (N, C, H, W) or (N, C, D, H, W), not {size!r}.")
    return per_axis(name, size, len(size), least)
