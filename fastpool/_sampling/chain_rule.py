"""From the gradient at each point to that of the arrays that the coordinates came from."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._spec.arguments import Array, Shape
from .._spec.dtypes import is_float
from .._spec.sampling_sources import ABSENT, Grid, Matrix, Source


def to_arrays(source: Source, gradient: Array, arrays: Sequence[Array]) -> tuple[Array, ...]:
    """`gradient` has the result's axes, some channels summed to 1, and one for the coordinates."""
    if isinstance(source, Grid):
        return (_sum_to(gradient, (*source.spans[0], arrays[0].ndim - 1), arrays[0]),)
    pairs = enumerate(zip(source.spans, arrays, strict=True))
    return tuple(_sum_to(gradient[..., number], span, array) for number, (span, array) in pairs)


def _sum_to(gradient: Array, span: Shape, like: Array) -> Array:
    """Undo the broadcasting of an array whose axes lay along `span`."""
    dtype = np.dtype(like.dtype.type) if is_float(like.dtype) else gradient.dtype
    if gradient.size != like.size:
        summed = [axis for axis, own in enumerate(span) if own == ABSENT or like.shape[own] == 1]
        gradient = gradient.sum(tuple(summed), np.float64)
    return np.asarray(gradient.reshape(like.shape), dtype, order="C")


def moments(gradient: Array, bases: Mapping[int, Array], kept: Sequence[int] = ()) -> Array:
    """Sum a gradient times each axis's coordinates, then alone: an affine matrix's columns."""
    axes, columns = list(range(gradient.ndim)), {}
    result_axes = [*kept, axes[-1]]
    # One axis at a time, the slowest first, so that NumPy adds long runs of memory.
    for axis in sorted(bases):
        rest = [other for other in axes if other != axis]
        weighted = np.einsum(gradient, axes, bases[axis], [axis], rest, dtype=np.float64)
        columns[axis] = np.einsum(weighted, rest, result_axes)
        gradient, axes = np.einsum(gradient, axes, rest, dtype=np.float64), rest
    total = np.einsum(gradient, axes, result_axes)
    return np.stack([*(columns[axis] for axis in bases), total], -1)


def to_matrix(
    source: Matrix, counted: int, sums: Array, arrays: Sequence[Array]
) -> tuple[Array, ...]:
    """`sums` has the moments of each row of points. The coordinate `counted` runs along those."""
    (matrix,), plain, weighted = arrays, sums[..., ::2], sums[..., 1::2]
    bases = {axis: np.arange(sums.shape[axis]) for axis in source.axes}
    kept = [axis for axis, length in enumerate(matrix.shape[:-2]) if length != 1]
    gradient = moments(plain, bases, kept)
    if counted != ABSENT:
        gradient[..., counted] = np.einsum(weighted, range(sums.ndim), [*kept, sums.ndim - 1])
    return (gradient.reshape(matrix.shape),)
