"""The grid of an affine map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._spec.arguments import (
    Array,
    Shape,
    as_array,
    as_flag,
    errors_of,
    is_sequence,
    per_axis,
)
from .._spec.dtypes import check_dtype, is_float
from .._spec.sampling_sources import grid_span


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
        return make_affine_grid(theta, size, align_corners)


def check_affine_grid(
    theta: Any, size: Any, size_name: str = "size"
) -> tuple[Array, Shape, np.dtype]:
    """Give `theta` as an array, and the grid's shape and dtype."""
    theta = as_array("theta", theta)
    dtype = check_dtype("theta", theta.dtype)
    shape = _grid_shape(theta.shape, size, size_name)
    return theta, shape, dtype if is_float(dtype) else np.dtype(np.float64)


def _grid_shape(theta: Shape, size: Any, size_name: str) -> Shape:
    if not is_sequence(size) or len(size) < 3:
        raise ValueError(f"{size_name} must be (N, C, *spatial), not {size!r}.")
    batch, _, *spatial = full = per_axis(size_name, size, len(size), least=0)
    wanted = batch, len(spatial), len(spatial) + 1
    if theta != wanted:
        raise ValueError(f"theta has shape {theta}, but {size_name}={full} needs {wanted}.")
    return batch, *spatial, len(spatial)


def base_coordinates(length: int, align_corners: Any) -> Array:
    """Give the normalised coordinate of each pixel of an axis."""
    span = grid_span(length, as_flag("align_corners", align_corners))
    return np.arange(1.0 - length, length, 2) / max(span, 1)


def make_affine_grid(theta: Any, size: Any, align_corners: Any, size_name: str = "size") -> Array:
    theta, shape, dtype = check_affine_grid(theta, size, size_name)
    batch, *spatial, rank = shape
    grid = np.empty(shape, dtype)
    if not grid.size:
        return grid
    theta, working = theta.astype(np.float64), np.float64 if dtype.itemsize == 8 else np.float32

    # A point is its row's start plus its column's offset, so the grid is written once.
    starts = theta[:, None, :, rank]
    for column, length in zip(range(rank - 1, 0, -1), spatial, strict=False):
        steps = base_coordinates(length, align_corners)[:, None] * theta[:, None, None, :, column]
        starts = (starts[:, :, None] + steps).reshape(batch, -1, rank)
    offsets = base_coordinates(spatial[-1], align_corners)[:, None] * theta[:, None, :, 0]
    starts, offsets = starts.astype(working)[:, :, None], offsets.astype(working)[:, None]
    rows = grid.reshape(batch, -1, spatial[-1], rank)
    for axis in range(rank):  # apart, since NumPy is slow on an inner loop of two or three
        np.add(starts[..., axis], offsets[..., axis], out=rows[..., axis], casting="unsafe")
    return grid
