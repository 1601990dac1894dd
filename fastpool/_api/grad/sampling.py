"""The gradients of sampling."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._kernels.simd import is_float
from ..._old_dispatch import Sampler
from ..._plan.description import Sampling
from ..._runtime.layout import dense
from ..._spec.arguments import (
    Array,
    PerAxis,
    Shape,
    as_array,
    as_flag,
    check_dtype,
    choose,
    errors_of,
)
from .. import sampling as forward
from ..affine_grid import base_coordinates, check_affine_grid
from .checks import as_floats, as_upstream, working_dtype


def _pull_back(
    sampler: Sampler,
    grad_output: Any,
    x: Any,
    coordinates: Sequence[Array],
    attributes: tuple[Any, ...],
    wrt: Any,
    collect: Callable[[Array, Sampling], Any],
    matrix: Array | None = None,
) -> Any:
    """`collect` turns the gradient at each point into that of the caller's own argument."""
    name = sampler.input_names[1]
    wants_x, wants_points = choose(
        "wrt", wrt, {None: (True, True), "x": (True, False), name: (False, True)}
    )
    x = as_floats("x", x)
    dtype = check_dtype("x", x.dtype)
    x = x.astype(working_dtype(dtype), copy=False)
    plan = sampler.plan(x, coordinates, attributes)
    upstream = dense(as_upstream(grad_output, plan.shape), plan.order, x.dtype)
    gradients = []
    if wants_x:
        gradients.append(
            plan.image_gradient(upstream, coordinates, matrix).astype(dtype, copy=False)
        )
    if wants_points:
        gradients.append(
            collect(plan.coordinate_gradient(upstream, x, coordinates, matrix), plan.sampling)
        )
    return tuple(gradients) if wrt is None else gradients[0]


def _sum_to(gradient: Array, span: Shape, like: Array) -> Array:
    """Undo the broadcasting of an array whose axes lay along `span`."""
    own = {axis for axis, length in zip(span, like.shape, strict=True) if length != 1}
    summed = tuple(
        axis for axis, length in enumerate(gradient.shape) if length != 1 and axis not in own
    )
    dtype = check_dtype("coordinates", like.dtype) if is_float(like.dtype) else gradient.dtype
    gradient = gradient.sum(summed, np.float64) if summed else gradient
    return np.asarray(gradient.reshape(like.shape), dtype, order="C")


def _moments(gradient: Array, bases: dict[int, Array], kept: Shape = ()) -> Array:
    """Sum a gradient times each axis's coordinates, then alone: an affine matrix's columns."""
    last, columns = gradient.ndim - 1, []
    for axis, base in bases.items():
        line = np.einsum(gradient, range(last + 1), [*kept, last, axis], dtype=np.float64)
        columns.append(line @ base)
    return np.stack([*columns, line.sum(-1)], -1)


def grid_sample(
    grad_output: ArrayLike,
    x: ArrayLike,
    grid: ArrayLike,
    *,
    mode: str = "linear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    channel_axis: int = 1,
    wrt: str | None = None,
) -> Any:
    """Give the gradients ``(grad_x, grad_grid)`` of `fastpool.grid_sample`.

    ``wrt="x"`` or ``wrt="grid"`` computes and returns that one alone. At a pixel's centre the
    slope is the one to its right, and nearest has none.
    """
    with errors_of("grad.grid_sample"):
        points = as_array("grid", grid)

        def collect(gradient: Array, sampling: Sampling) -> Array:
            return _sum_to(gradient, (*sampling.spans[0], gradient.ndim - 1), points)

        attributes = mode, padding_mode, align_corners, channel_axis
        return _pull_back(forward.GRID, grad_output, x, [points], attributes, wrt, collect)


def _at_arrays(
    sampler: Sampler, grad_output: Any, x: Any, given: Any, attributes: tuple[Any, ...], wrt: Any
) -> Any:
    with errors_of(f"grad.{sampler.name}"):
        arrays = forward.as_coordinates(sampler.input_names[1], given)

        def collect(gradient: Array, sampling: Sampling) -> Any:
            each = tuple(map(_sum_to, np.moveaxis(gradient, -1, 0), sampling.spans, arrays))
            return each if isinstance(given, list | tuple) else np.stack(each)

        return _pull_back(sampler, grad_output, x, arrays, attributes, wrt, collect)


def sample(
    grad_output: ArrayLike,
    x: ArrayLike,
    coordinates: ArrayLike | Sequence[ArrayLike],
    *,
    axis: PerAxis | None = None,
    mode: str = "linear",
    padding_mode: str = "constant",
    fill: float = 0,
    wrt: str | None = None,
) -> Any:
    """Give the gradients ``(grad_x, grad_coordinates)`` of `fastpool.sample`.

    The second is a tuple if `coordinates` is a list or a tuple, and otherwise an array.
    ``wrt="x"`` or ``wrt="coordinates"`` computes and returns that one alone.

    >>> sample([1.0], [0.0, 4.0, 6.0], [[0.25]])
    (array([0.75, 0.25, 0.  ]), (array([4.]),))
    """
    return _at_arrays(
        forward.POINTS, grad_output, x, coordinates, (axis, mode, padding_mode, fill), wrt
    )


def warp(
    grad_output: ArrayLike,
    x: ArrayLike,
    displacement: ArrayLike | Sequence[ArrayLike],
    *,
    axis: PerAxis | None = None,
    mode: str = "linear",
    padding_mode: str = "constant",
    fill: float = 0,
    wrt: str | None = None,
) -> Any:
    """Give the gradients ``(grad_x, grad_displacement)`` of `fastpool.warp`, as `sample` does."""
    return _at_arrays(
        forward.WARP, grad_output, x, displacement, (axis, mode, padding_mode, fill), wrt
    )


def warp_affine(
    grad_output: ArrayLike,
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = None,
    *,
    axis: PerAxis | None = None,
    mode: str = "linear",
    padding_mode: str = "constant",
    fill: float = 0,
    wrt: str | None = None,
) -> Any:
    """Give the gradients ``(grad_x, grad_matrix)`` of `fastpool.warp_affine`.

    The second is float64. ``wrt="x"`` or ``wrt="matrix"`` computes and returns that one alone.
    """
    with errors_of("grad.warp_affine"):
        rows = forward.as_matrix(matrix)

        def collect(gradient: Array, sampling: Sampling) -> Array:
            found = np.zeros(np.shape(matrix))  # a homogeneous last row is constant
            found[: len(rows)] = _moments(
                gradient, {a: np.arange(sampling.shape[a]) for a in sampling.axes}
            )
            return found

        attributes = len(rows), output_size, axis, mode, padding_mode, fill
        return _pull_back(forward.AFFINE, grad_output, x, (), attributes, wrt, collect, rows)


def affine_grid(
    grad_output: ArrayLike, theta: ArrayLike, size: Sequence[int], *, align_corners: bool = False
) -> Array:
    """Give the gradient of `fastpool.affine_grid` for `theta`."""
    with errors_of("grad.affine_grid"):
        _, shape, dtype = check_affine_grid(as_floats("theta", theta), size)
        upstream, aligned = as_upstream(grad_output, shape), as_flag("align_corners", align_corners)
    bases = {axis: base_coordinates(shape[axis], aligned) for axis in range(shape[-1], 0, -1)}
    return _moments(
        upstream.astype(working_dtype(upstream.dtype), copy=False), bases, kept=(0,)
    ).astype(dtype)
