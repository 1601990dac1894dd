"""The grid of an affine map."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from .. import _dispatch as dispatch
from .._sampling.affine_grid import AffineGridPlan
from .._sampling.plan import Kinds
from .._spec.arguments import (
    Array,
    Shape,
    as_array,
    as_flag,
    errors_of,
    is_sequence,
    per_axis,
)
from .._spec.dtypes import FLOAT64, check_dtype, is_float


def affine_grid(theta: ArrayLike, size: Sequence[int], *, align_corners: bool = False) -> Array:
    """Make the grid for `grid_sample` that applies an affine map to each item of a batch.

    Parameters
    ----------
    theta : array_like
        Of shape ``(N, rank, rank + 1)``. It acts on normalised ``(x, y[, z], 1)``.
    size : sequence of int
        The shape ``(N, C, *spatial)`` that the sampled result is to have.
    align_corners : bool, optional
        As for `grid_sample`.

    Returns
    -------
    ndarray
        Of shape ``(N, *spatial, rank)``, and the dtype of `theta` if that is a float.

    Examples
    --------
    >>> affine_grid([[[1, 0, 0], [0, 1, 0]]], (1, 1, 1, 2))
    array([[[[-0.5,  0. ],
             [ 0.5,  0. ]]]])
    """
    with errors_of("affine_grid"):
        theta = as_array("theta", theta)
    return dispatch.run(_AFFINE_GRID, (theta,), (size, align_corners))


def plan_affine_grid(
    kinds: Kinds, size: Any, align_corners: Any, size_name: str = "size"
) -> AffineGridPlan:
    dtype = check_dtype("theta", kinds[0][1])
    if not is_sequence(size) or len(size) < 3:
        raise ValueError(f"{size_name} must be (N, C, *spatial), not {size!r}.")
    batch, _, *spatial = full = per_axis(size_name, size, len(size), least=0)
    wanted = batch, len(spatial), len(spatial) + 1

    def check(theta: Shape) -> None:
        if theta != wanted:
            raise ValueError(f"theta has shape {theta}, but {size_name}={full} needs {wanted}.")

    shape, aligned = (batch, *spatial, len(spatial)), as_flag("align_corners", align_corners)
    return AffineGridPlan(shape, dtype if is_float(dtype) else FLOAT64, aligned, check)


_AFFINE_GRID = dispatch.Function("affine_grid", plan_affine_grid)
