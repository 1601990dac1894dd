"""Reads the matrix of a warp, in any of the forms that users have."""

from typing import Any

import numpy as np

from .arguments import Array, Shape, as_array, is_sequence
from .dtypes import FLOAT64, check_dtype

_ROUNDING = 2.0**-22  # more than float32's cosine or sine misses zero by, within a turn


def as_affine(matrix: Any, shape: Shape, axis: Any) -> Array:
    """Give a dense float64 array of ``(*items, rank, rank + 1)``. `shape` is that of the image."""
    given = _as_matrices(matrix)
    rows, columns = given.shape[-2:]
    if columns == rows + 1:
        return _widened(given, rows, shape)
    if columns != rows:
        raise ValueError(
            f"matrix has shape {given.shape}. For n axes it must be (n, n + 1), or square with "
            "a last row of (0, ..., 0, 1)."
        )
    if axis is not None and (len(axis) if is_sequence(axis) else 1) == rows:  # it has no offsets
        return _widened(np.concatenate([given, np.zeros_like(given[..., :1])], -1), rows, shape)

    may_be_linear = axis is None and len(shape) - (given.ndim - 2) >= rows
    linear = f"axis={tuple(range(-rows, 0))} for a linear map of {rows} axes, as SciPy reads it"
    last_rows = given[..., -1, :].reshape(-1, columns).tolist()
    if rows == 1 or any(row != [0] * (rows - 1) + [1] for row in last_rows):
        raise ValueError(
            "matrix is square, but its last row is not (0, ..., 0, 1). For a homography, use "
            "warp_perspective." + f" Pass {linear}." * may_be_linear
        )
    if may_be_linear:
        raise ValueError(
            f"matrix has shape {given.shape}, which has two meanings for an x of shape {shape}. "
            f"Pass axis={tuple(range(1 - rows, 0))} for a homogeneous map of the last {rows - 1}, "
            f"or {linear}."
        )
    return _widened(given[..., :-1, :], rows - 1, shape)


def as_projective(matrix: Any, shape: Shape) -> Array:
    """Give a dense float64 array of ``(*items, rank + 1, rank + 1)``."""
    given = _as_matrices(matrix)
    rows, columns = given.shape[-2:]
    if not rows == columns > 1:
        raise ValueError(
            f"matrix has shape {given.shape}. For n axes it must be (n + 1, n + 1). For one of "
            "(n, n + 1), use warp_affine."
        )
    return _widened(given, rows - 1, shape)


def _as_matrices(matrix: Any) -> Array:
    given = as_array("matrix", matrix)
    check_dtype("matrix", given.dtype)
    if given.ndim < 2 or 0 in given.shape[-2:]:
        raise ValueError(f"matrix has shape {given.shape}, but needs rows and columns.")
    return given


def _widened(given: Array, rank: int, shape: Shape) -> Array:
    """Convert to float64, and take the rounding of a float32 cosine out of a quarter turn.

    Kernels forgive the rounding of float64 themselves.
    """
    wide = np.ascontiguousarray(given, FLOAT64)
    if wide is given or given.dtype.type is not np.float32:
        return wide
    linear, offsets = wide[..., :rank, :rank], wide[..., :rank, rank:]
    sizes = np.abs(linear)
    largest = sizes.max(-1, keepdims=True)
    small = sizes <= _ROUNDING * largest
    if linear[small].any():
        # In a quarter turn, all but the largest entry of each row would be zero.
        turns = ((small.sum(-1) == rank - 1).all(-1) & (small & (sizes > 0)).any((-1, -2)))[
            ..., None, None
        ]
        linear[turns & small] = 0
        # The error of its offsets grows with the distance to its centre.
        halves, tolerance = (
            np.rint(2 * offsets) / 2,
            _ROUNDING * max(shape, default=0) * (1 + largest),
        )
        with np.errstate(invalid="ignore"):
            np.copyto(offsets, halves, where=turns & (np.abs(offsets - halves) <= tolerance))
    return wide
