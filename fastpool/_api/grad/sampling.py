"""The gradients of sampling."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from ... import _dispatch as dispatch
from ..._containers.sampler import Sampler
from ..._sampling.backward import SamplingGradientPlan
from ..._sampling.chain_rule import moments
from ..._sampling.plan import Kinds
from ..._spec.arguments import Array, PerAxis, as_array, choose, errors_of
from ..._spec.sampling import float_for
from ..._spec.sampling_arguments import as_coordinates, as_displacement
from ..._spec.sampling_matrices import as_affine, as_projective
from ..._spec.sampling_sources import grid_coordinate, grid_span
from ..._spec.sampling_types import (
    Borders,
    GridBorder,
    GridKeywords,
    ModeName,
    PerCoordinate,
    PixelKeywords,
)
from .. import sampling as forward
from ..affine_grid import plan_affine_grid
from .checks import as_floats, as_upstream, check_floats


def _plan(sampler: Sampler, kinds: Kinds, wrt: Any, *attributes: Any) -> SamplingGradientPlan:
    choices = {None: (True, True), "x": (True, False), sampler.input_names[1]: (False, True)}
    wanted = choose("wrt", wrt, choices)
    check_floats("x", kinds[1][1])
    check_floats("grad_output", kinds[0][1])
    return SamplingGradientPlan(sampler.describe(kinds[1:], *attributes), kinds, *wanted)


_GRID, _POINTS, _WARP, _AFFINE, _PERSPECTIVE = (
    dispatch.Function(f"grad.{each.name}", functools.partial(_plan, each))
    for each in (forward.GRID, forward.POINTS, forward.WARP, forward.AFFINE, forward.PERSPECTIVE)
)


def _pull_back(
    function: dispatch.Function,
    grad_output: Any,
    x: Array,
    coordinates: Sequence[Array],
    attributes: tuple[Any, ...],
    wrt: Any,
    collect: Callable[[tuple[Array, ...]], Any] = lambda each: each[0],
) -> Any:
    """`collect` turns the gradients of the arrays of coordinates into that of the argument."""
    arrays = as_array("grad_output", grad_output), x, *coordinates
    of_x, of_coordinates = dispatch.run(function, arrays, (wrt, *attributes))
    if wrt == "x":
        return of_x
    return (of_x, collect(of_coordinates)) if wrt is None else collect(of_coordinates)


def _as_given(given: Any) -> Callable[[tuple[Array, ...]], Any]:
    return tuple if isinstance(given, list | tuple) else np.stack


@overload
def grid_sample(
    grad_output: ArrayLike,
    x: ArrayLike,
    grid: ArrayLike,
    *,
    wrt: None = ...,
    **keywords: Unpack[GridKeywords],
) -> tuple[Array, Array]: ...
@overload
def grid_sample(
    grad_output: ArrayLike,
    x: ArrayLike,
    grid: ArrayLike,
    *,
    wrt: Literal["x", "grid"],
    **keywords: Unpack[GridKeywords],
) -> Array: ...
def grid_sample(
    grad_output: ArrayLike,
    x: ArrayLike,
    grid: ArrayLike,
    *,
    mode: ModeName = "linear",
    padding_mode: GridBorder = "zeros",
    align_corners: bool = False,
    channel_axis: int = 1,
    wrt: Literal["x", "grid"] | None = None,
) -> Any:
    """Give the gradients ``(grad_x, grad_grid)`` of `fastpool.grid_sample`.

    ``wrt="x"`` or ``wrt="grid"`` computes and returns that one alone. At a pixel's centre the
    slope is the one to its right, and nearest has none.
    """
    with errors_of("grad.grid_sample"):
        attributes = mode, padding_mode, align_corners, channel_axis
        x, grid = as_array("x", x), as_array("grid", grid)
        return _pull_back(_GRID, grad_output, x, (grid,), attributes, wrt)


@overload
def sample(
    grad_output: ArrayLike,
    x: ArrayLike,
    coordinates: PerCoordinate,
    *,
    wrt: None = ...,
    **keywords: Unpack[PixelKeywords],
) -> tuple[Array, Any]: ...
@overload
def sample(
    grad_output: ArrayLike,
    x: ArrayLike,
    coordinates: PerCoordinate,
    *,
    wrt: Literal["x"],
    **keywords: Unpack[PixelKeywords],
) -> Array: ...
@overload
def sample(
    grad_output: ArrayLike,
    x: ArrayLike,
    coordinates: PerCoordinate,
    *,
    wrt: Literal["coordinates"],
    **keywords: Unpack[PixelKeywords],
) -> Any: ...
def sample(
    grad_output: ArrayLike,
    x: ArrayLike,
    coordinates: PerCoordinate,
    *,
    axis: PerAxis | None = None,
    mode: ModeName = "linear",
    padding_mode: Borders = "constant",
    fill: ArrayLike = 0,
    wrt: Literal["x", "coordinates"] | None = None,
) -> Any:
    """Give the gradients ``(grad_x, grad_coordinates)`` of `fastpool.sample`.

    The second is a tuple if `coordinates` is a list or a tuple, and otherwise an array.
    ``wrt="x"`` or ``wrt="coordinates"`` computes and returns that one alone.

    >>> sample([1.0], [0.0, 4.0, 6.0], [[0.25]])
    (array([0.75, 0.25, 0.  ]), (array([4.]),))
    """
    options = axis, mode, padding_mode, fill
    with errors_of("grad.sample"):
        x, arrays = as_array("x", x), as_coordinates("coordinates", coordinates)
        return _pull_back(_POINTS, grad_output, x, arrays, (options,), wrt, _as_given(coordinates))


@overload
def warp(
    grad_output: ArrayLike,
    x: ArrayLike,
    displacement: PerCoordinate,
    *,
    wrt: None = ...,
    **keywords: Unpack[PixelKeywords],
) -> tuple[Array, Any]: ...
@overload
def warp(
    grad_output: ArrayLike,
    x: ArrayLike,
    displacement: PerCoordinate,
    *,
    wrt: Literal["x"],
    **keywords: Unpack[PixelKeywords],
) -> Array: ...
@overload
def warp(
    grad_output: ArrayLike,
    x: ArrayLike,
    displacement: PerCoordinate,
    *,
    wrt: Literal["displacement"],
    **keywords: Unpack[PixelKeywords],
) -> Any: ...
def warp(
    grad_output: ArrayLike,
    x: ArrayLike,
    displacement: PerCoordinate,
    *,
    axis: PerAxis | None = None,
    mode: ModeName = "linear",
    padding_mode: Borders = "constant",
    fill: ArrayLike = 0,
    wrt: Literal["x", "displacement"] | None = None,
) -> Any:
    """Give the gradients ``(grad_x, grad_displacement)`` of `fastpool.warp`, as `sample` does."""
    options = axis, mode, padding_mode, fill
    with errors_of("grad.warp"):
        x = as_array("x", x)
        arrays = as_displacement(displacement, x.shape, axis)
        return _pull_back(_WARP, grad_output, x, arrays, (options,), wrt, _as_given(displacement))


@overload
def warp_affine(
    grad_output: ArrayLike,
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = ...,
    *,
    wrt: None = ...,
    **keywords: Unpack[PixelKeywords],
) -> tuple[Array, Array]: ...
@overload
def warp_affine(
    grad_output: ArrayLike,
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = ...,
    *,
    wrt: Literal["x", "matrix"],
    **keywords: Unpack[PixelKeywords],
) -> Array: ...
def warp_affine(
    grad_output: ArrayLike,
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = None,
    *,
    axis: PerAxis | None = None,
    mode: ModeName = "linear",
    padding_mode: Borders = "constant",
    fill: ArrayLike = 0,
    wrt: Literal["x", "matrix"] | None = None,
) -> Any:
    """Give the gradients ``(grad_x, grad_matrix)`` of `fastpool.warp_affine`.

    The second is float64. ``wrt="x"`` or ``wrt="matrix"`` computes and returns that one alone.
    """
    options = axis, mode, padding_mode, fill
    with errors_of("grad.warp_affine"):
        x, given = as_array("x", x), as_array("matrix", matrix)
        rows = as_affine(given, x.shape, axis)

        def collect(gradients: tuple[Array, ...]) -> Array:
            found = np.zeros(given.shape)  # a homogeneous last row is constant
            found[..., : rows.shape[-2], :] = gradients[0][..., : given.shape[-1]]
            return found

        attributes = rows.shape[-2:], output_size, options
        return _pull_back(_AFFINE, grad_output, x, (rows,), attributes, wrt, collect)


@overload
def warp_perspective(
    grad_output: ArrayLike,
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = ...,
    *,
    wrt: None = ...,
    **keywords: Unpack[PixelKeywords],
) -> tuple[Array, Array]: ...
@overload
def warp_perspective(
    grad_output: ArrayLike,
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = ...,
    *,
    wrt: Literal["x", "matrix"],
    **keywords: Unpack[PixelKeywords],
) -> Array: ...
def warp_perspective(
    grad_output: ArrayLike,
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = None,
    *,
    axis: PerAxis | None = None,
    mode: ModeName = "linear",
    padding_mode: Borders = "constant",
    fill: ArrayLike = 0,
    wrt: Literal["x", "matrix"] | None = None,
) -> Any:
    """Give the gradients ``(grad_x, grad_matrix)`` of `fastpool.warp_perspective`.

    The second is float64. ``wrt="x"`` or ``wrt="matrix"`` computes and returns that one alone.
    """
    options = axis, mode, padding_mode, fill
    with errors_of("grad.warp_perspective"):
        x = as_array("x", x)
        rows = as_projective(matrix, x.shape)
        attributes = rows.shape[-2:], output_size, options
        return _pull_back(_PERSPECTIVE, grad_output, x, (rows,), attributes, wrt)


def affine_grid(
    grad_output: ArrayLike, theta: ArrayLike, size: Sequence[int], *, align_corners: bool = False
) -> Array:
    """Give the gradient of `fastpool.affine_grid` for `theta`."""
    with errors_of("grad.affine_grid"):
        theta = as_floats("theta", theta)
        plan = plan_affine_grid([(theta.ndim, theta.dtype)], size, align_corners)
        plan.check(theta.shape)
        upstream, bases = as_upstream(grad_output, plan.shape), {}
    for axis in range(plan.shape[-1], 0, -1):
        length = plan.shape[axis]
        span = max(grid_span(length, plan.aligned), 1)
        bases[axis] = grid_coordinate(np.arange(length), length, span)
    upstream = upstream.astype(float_for(upstream.dtype), copy=False)
    return moments(upstream, bases, kept=(0,)).astype(plan.dtype)
