"""Unpooling: putting values back at their indices."""

import math
from typing import Any

from numpy.typing import ArrayLike

from .._plan.cache import memoised
from .._plan.indexing import check_indices, move
from .._spec.arguments import Array, PerAxis, Shape, as_array, check_dtype, errors_of, per_axis
from .pooling import pooled_axes


def max_unpool(
    values: ArrayLike, indices: ArrayLike, output_size: PerAxis, *, axis: PerAxis | None = None
) -> Array:
    """Put pooled values back where they came from, among zeros.

    Parameters
    ----------
    values, indices : array_like
        As from ``max_pool(..., return_indices=True)``. Of equal indices the last wins.
    output_size : int or tuple of int
        Result length along each pooled axis.
    axis : int or tuple of int, optional
        The pooled axes. Defaults to the last ``len(output_size)``.

    Examples
    --------
    >>> max_unpool([5, 2], [1, 2], 4)
    array([0, 5, 2, 0])
    """
    with errors_of("max_unpool"):
        values, indices = as_array("values", values), as_array("indices", indices)
        return unpool(values, indices, unpooled_sizes(values.ndim, output_size, axis))


@memoised
def unpooled_sizes(ndim: int, output_size: Any, axis: Any) -> dict[int, int]:
    axes = pooled_axes(ndim, "output_size", output_size, axis)
    sizes = per_axis("output_size", output_size, len(axes), least=0, most=2**62)
    return dict(zip(axes, sizes, strict=True))


def check_unpooling(
    values: Array,
    indices: Array,
    sizes: dict[int, int],
    names: tuple[str, str] = ("values", "indices"),
) -> Shape:
    """Give the shape of an unpooling to `sizes`, by axis."""
    check_dtype(names[0], values.dtype)
    if indices.shape != values.shape:
        raise ValueError(
            f"{names[1]} has shape {indices.shape}, but {names[0]} has shape {values.shape}."
        )
    check_indices(names[1], indices, math.prod(sizes.values()))
    return tuple(map(sizes.get, range(values.ndim), values.shape))


def unpool(
    values: Array,
    indices: Array,
    sizes: dict[int, int],
    names: tuple[str, str] = ("values", "indices"),
) -> Array:
    """Check and run an unpooling, whose indices are row-major within the axes of `sizes`."""
    shape = check_unpooling(values, indices, sizes, names)
    return move("put", values, indices, tuple(sorted(sizes)), shape)
