"""From the gradient at each point to that of the arrays that the coordinates came from."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._spec.arguments import Array, Shape
from .._spec.dtypes import is_float
from .._spec.sampling_sources import ABSENT, Grid, Matrix, Source


def to_arrays(source: Source, gradient: Array, arrays: Sequence[Array]) -> tuple[Array, ...]:
    """`gradient` has the result's axes, some channels summed to 1, and one for the coordinates."""
    if isinstance(source, Matrix):
        return (_to_matrix(source, gradient, arrays[0]),)
    if isinstance(source, Grid):
        return (_sum_to(gradient, (*source.spans[0], -1 % arrays[0].ndim), arrays[0]),)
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
    last, columns = gradient.ndim - 1, []
    for axis, base in bases.items():
        line = np.einsum(gradient, range(last + 1), [*kept, last, axis], dtype=np.float64)
        columns.append(line @ base)
    return np.stack([*columns, line.sum(-1)], -1)


def _to_matrix(source: Matrix, gradient: Array, matrix: Array) -> Array:
    bases = {axis: np.arange(gradient.shape[axis]) for axis in source.axes}
    if source.projective:
        gradient = _through_division(gradient, matrix, bases)
    kept = [axis for axis, length in enumerate(matrix.shape[:-2]) if length != 1]
    return moments(gradient, bases, kept).reshape(matrix.shape)


def _through_division(gradient: Array, matrix: Array, bases: Mapping[int, Array]) -> Array:
    """Give the gradient of ``matrix @ (*index, 1)``, from that of the position that it gives."""
    ndim = gradient.ndim - 1
    matrix = np.expand_dims(matrix, tuple(range(matrix.ndim - 2, ndim)))
    mapped = matrix[..., -1]
    for column, (axis, base) in enumerate(bases.items()):
        mapped = mapped + matrix[..., column] * base.reshape(-1, *[1] * (ndim - axis))
    divisor = mapped[..., -1:]
    factor = np.divide(1, divisor, np.zeros_like(divisor), where=divisor != 0)
    scaled = gradient * factor
    last = -np.einsum("...i,...i", scaled, mapped[..., :-1])[..., None] * factor
    return np.concatenate([scaled, last], -1)
