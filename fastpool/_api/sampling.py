"""The native sampling functions."""

from typing import Any, Unpack, overload

from numpy.typing import ArrayLike, DTypeLike

from .._containers.runner import as_unread
from .._containers.sampler import MatrixSampler, Sampler
from .._spec.arguments import Array, PerAxis, as_array, errors_of, shares_doc
from .._spec.sampling_arguments import (
    as_coordinates,
    as_displacement,
    describe_displacement,
    describe_grid,
    describe_matrix,
    describe_points,
)
from .._spec.sampling_matrices import as_affine, as_projective
from .._spec.sampling_types import Borders, GridBorder, ModeName, PerCoordinate, SampleKeywords
from .._spec.types import Container

GRID = Sampler("grid_sample", describe_grid)
POINTS = Sampler("sample", describe_points, ("x", "coordinates"))
WARP = Sampler("warp", describe_displacement, ("x", "displacement"))
AFFINE = MatrixSampler("warp_affine", describe_matrix, ("x", "matrix"))
PERSPECTIVE = MatrixSampler("warp_perspective", describe_matrix, ("x", "matrix"))

_documents_pixels = shares_doc(
    "{pixels}",
    """axis : int or tuple of int, optional
        The axis of each coordinate. Defaults to the last ones. All other axes are channels.
    mode : {"linear", "nearest", "cubic"}, optional
        Nearest rounds halves up and copies values untouched. Cubic is Keys' with a = -0.75.
    padding_mode : {"constant", "border", "reflection", "mirror", "wrap"}, optional
        What follows ``a b c``: `fill`, ``c c c``, ``c b a``, ``b a b`` or ``a b c``. One name, or
        one for each coordinate.
    fill : number or array_like, optional
        One value, or one for each channel. It is also the value at a NaN coordinate, and at an
        infinite one that is reflected or wrapped.
    skipna : bool, optional
        Treat NaN as missing, as the masked cells of a masked array are. A result is missing where
        the nearest cell is. Elsewhere beside a hole, the other cells' linear weights are rescaled.
    nodata : number, optional
        Treat cells of this value as missing, and give it to the results that are.
    dtype : dtype, optional
        That of the result. Defaults to that of `x`. Integers round and saturate.
    out : ndarray, optional
        Where to put the result. It must have its shape and dtype, and may overlap an input.""",
)


def grid_sample(
    x: ArrayLike,
    grid: ArrayLike,
    *,
    mode: ModeName = "linear",
    padding_mode: GridBorder = "zeros",
    align_corners: bool = False,
    channel_axis: int = 1,
    out: Array | None = None,
) -> Array:
    """Sample a batch at a normalised grid, as neural networks do.

    Parameters
    ----------
    x : array_like
        Of shape ``(N, C, *spatial)``, in any memory order.
    grid : array_like
        Of shape ``(N, *points, rank)``. Each point is ``(x, y[, z])``, the last spatial axis
        first, and -1 to 1 spans an axis. NaN is read as -1.
    mode : {"linear", "nearest", "cubic"}, optional
        Or "bilinear" and "bicubic", at any rank. Cubic is Keys' with a = -0.75.
    padding_mode : {"zeros", "border", "reflection"}, optional
        What lies outside `x`.
    align_corners : bool, optional
        Put -1 and 1 on the centres of the corner pixels, rather than on their outer edges.
    channel_axis : {1, -1}, optional
        -1 takes `x` as ``(N, *spatial, C)`` and gives ``(N, *points, C)``.
    out : ndarray, optional
        Where to put the result. It must have its shape and dtype, and may overlap an input.

    Returns
    -------
    ndarray
        Of shape ``(N, C, *points)`` and the dtype of `x`. Integers round and saturate.

    Examples
    --------
    >>> grid_sample([[[[0.0, 2.0], [4.0, 6.0]]]], [[[[0, 0], [1, -1]]]], align_corners=True)
    array([[[[3., 2.]]]])
    """
    return GRID.run(x, grid, (mode, padding_mode, align_corners, channel_axis), out)


@overload
def sample(
    x: Container, coordinates: PerCoordinate, **keywords: Unpack[SampleKeywords]
) -> Container: ...
@overload
def sample(
    x: ArrayLike, coordinates: PerCoordinate, **keywords: Unpack[SampleKeywords]
) -> Array: ...
@_documents_pixels
def sample(
    x: ArrayLike,
    coordinates: PerCoordinate,
    *,
    axis: PerAxis | None = None,
    mode: ModeName = "linear",
    padding_mode: Borders = "constant",
    fill: ArrayLike = 0,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """Sample at pixel coordinates, in array order.

    Parameters
    ----------
    x : array_like
        Values to sample, in any memory order.
    coordinates : sequence of array_like
        One array for each sampled axis, broadcast together. A whole number gives that pixel
        exactly, even beside a NaN.
    {pixels}

    Returns
    -------
    ndarray
        Like `x`, with the coordinates' shape in place of the sampled axes.

    Examples
    --------
    >>> sample([[0.0, 2.0], [4.0, 6.0]], ([0.5, 1, 9], [0.5, 0, 0]), fill=-1)
    array([ 3.,  4., -1.])
    """
    options = axis, mode, padding_mode, fill, skipna, nodata, dtype
    with errors_of("sample"):
        image = as_unread("x", x)
        return POINTS.run_at(image, as_coordinates("coordinates", coordinates), (options,), out)


@overload
def warp(
    x: Container, displacement: PerCoordinate, **keywords: Unpack[SampleKeywords]
) -> Container: ...
@overload
def warp(
    x: ArrayLike, displacement: PerCoordinate, **keywords: Unpack[SampleKeywords]
) -> Array: ...
@_documents_pixels
def warp(
    x: ArrayLike,
    displacement: PerCoordinate,
    *,
    axis: PerAxis | None = None,
    mode: ModeName = "linear",
    padding_mode: Borders = "constant",
    fill: ArrayLike = 0,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """Sample at each pixel's own position plus a displacement.

    Parameters
    ----------
    x : array_like
        Values to sample, in any memory order.
    displacement : sequence of array_like
        One array for each sampled axis, in pixels. Each broadcasts to the shape of the sampled
        axes, or has as many axes as `x` so as to differ over a batch.
    {pixels}

    Returns
    -------
    ndarray
        Of the shape of `x`. A displacement of zero returns `x` bit for bit.

    Examples
    --------
    >>> warp([0.0, 2.0, 4.0], [0.5], padding_mode="border")
    array([1., 3., 4.])
    """
    options = axis, mode, padding_mode, fill, skipna, nodata, dtype
    with errors_of("warp"):
        image = as_array("x", x, allow_masked=True)
        return WARP.run_at(image, as_displacement(displacement, image.shape, axis), (options,), out)


@overload
def warp_affine(
    x: Container,
    matrix: ArrayLike,
    output_size: PerAxis | None = ...,
    **keywords: Unpack[SampleKeywords],
) -> Container: ...
@overload
def warp_affine(
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = ...,
    **keywords: Unpack[SampleKeywords],
) -> Array: ...
@_documents_pixels
def warp_affine(
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = None,
    *,
    axis: PerAxis | None = None,
    mode: ModeName = "linear",
    padding_mode: Borders = "constant",
    fill: ArrayLike = 0,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """Sample at ``matrix @ (*index, 1)`` for each index of the result. No grid is built.

    Parameters
    ----------
    x : array_like
        Values to sample, in any memory order.
    matrix : array_like
        From result to input, in array order: ``(n, n + 1)``, or its square homogeneous form,
        or ``(n, n)`` if `axis` names n axes. Any leading axes are those of `x`.
    output_size : int or tuple of int, optional
        Result length along each sampled axis. Defaults to that of `x`.
    {pixels}

    Examples
    --------
    >>> warp_affine([[1, 2], [3, 4]], [[0, 1, 0], [1, 0, 0]])
    array([[1, 3],
           [2, 4]])
    """
    options = axis, mode, padding_mode, fill, skipna, nodata, dtype
    with errors_of("warp_affine"):
        image = as_unread("x", x)
        matrix = as_affine(matrix, image.shape, axis)
        return AFFINE.run_at(image, (matrix,), (matrix.shape[-2:], output_size, options), out)


@overload
def warp_perspective(
    x: Container,
    matrix: ArrayLike,
    output_size: PerAxis | None = ...,
    **keywords: Unpack[SampleKeywords],
) -> Container: ...
@overload
def warp_perspective(
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = ...,
    **keywords: Unpack[SampleKeywords],
) -> Array: ...
@_documents_pixels
def warp_perspective(
    x: ArrayLike,
    matrix: ArrayLike,
    output_size: PerAxis | None = None,
    *,
    axis: PerAxis | None = None,
    mode: ModeName = "linear",
    padding_mode: Borders = "constant",
    fill: ArrayLike = 0,
    skipna: bool = False,
    nodata: float | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """Sample at ``matrix @ (*index, 1)``, divided by its last entry. No grid is built.

    Parameters
    ----------
    x : array_like
        Values to sample, in any memory order.
    matrix : array_like
        From result to input, in array order: ``(n + 1, n + 1)``. Any leading axes are those of
        `x`. A point on the horizon, whose divisor is zero, gets `fill`.
    output_size : int or tuple of int, optional
        Result length along each sampled axis. Defaults to that of `x`.
    {pixels}

    Examples
    --------
    >>> warp_perspective([0.0, 6.0, 12.0, 18.0], [[2, 0], [1, 1]])
    array([0., 6., 8., 9.])
    """
    options = axis, mode, padding_mode, fill, skipna, nodata, dtype
    with errors_of("warp_perspective"):
        image = as_unread("x", x)
        matrix = as_projective(matrix, image.shape)
        return PERSPECTIVE.run_at(image, (matrix,), (matrix.shape[-2:], output_size, options), out)
