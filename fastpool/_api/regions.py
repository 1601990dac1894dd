"""The native functions that pool boxes."""

from numpy.typing import ArrayLike

from .._containers.region_pooler import RegionPooler
from .._spec.arguments import Array, PerAxis, errors_of, shares_doc
from .._spec.regions import as_boxes, describe_align, describe_whole_cells

ALIGN = RegionPooler("roi_align", describe_align, ("x", "boxes"))
_MAX = RegionPooler("roi_max_pool", describe_whole_cells, ("x", "boxes"))

_documents_boxes = shares_doc(
    "{boxes}",
    """x : array_like
        Of shape ``(N, C, H, W)``, in any memory order.
    boxes : array_like
        Of shape ``(K, 5)``: an index into the batch, then ``x1, y1, x2, y2``.
    output_size : int or (int, int)
        How many bins a box has, down and across.
    spatial_scale : float, optional
        Turns the boxes' units into pixels of `x`.
    channel_axis : {1, -1}, optional
        -1 takes `x` as ``(N, H, W, C)`` and gives ``(K, *output_size, C)``.""",
)


@_documents_boxes
def roi_align(
    x: ArrayLike,
    boxes: ArrayLike,
    output_size: PerAxis,
    *,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = True,
    channel_axis: int = 1,
) -> Array:
    """Cut each box into bins, and average evenly spaced bilinear samples in each.

    Parameters
    ----------
    {boxes}
    sampling_ratio : int, optional
        Samples along each axis of a bin, up to 1024. 0 takes the bin's length, rounded up.
    aligned : bool, optional
        Pixel ``i`` spans ``i`` to ``i + 1``. If false, its centre is ``i``, and a box is at least
        one pixel long.

    Returns
    -------
    ndarray
        Of shape ``(K, C, *output_size)`` and the dtype of `x`. Integers round and saturate.

    Examples
    --------
    >>> roi_align([[[[0.0, 2.0, 4.0, 8.0]]]], [[0, 0, 0, 4, 1]], (1, 2))
    array([[[[1., 6.]]]])
    """
    attributes = output_size, spatial_scale, sampling_ratio, aligned, channel_axis
    with errors_of("roi_align"):
        return ALIGN.run(x, as_boxes("boxes", boxes), attributes)


@_documents_boxes
def roi_max_pool(
    x: ArrayLike,
    boxes: ArrayLike,
    output_size: PerAxis,
    *,
    spatial_scale: float = 1.0,
    channel_axis: int = 1,
) -> Array:
    """Cut each box into bins, and take the largest of the cells that each touches.

    A box's corners are rounded to pixels, both of which it includes. NaN wins, and a bin that lies
    outside is 0.

    Parameters
    ----------
    {boxes}

    Returns
    -------
    ndarray
        Of shape ``(K, C, *output_size)`` and the dtype of `x`.

    Examples
    --------
    >>> roi_max_pool([[[[1, 5, 2, 3]]]], [[0, 0, 0, 3, 0]], (1, 2))
    array([[[[5, 3]]]])
    """
    with errors_of("roi_max_pool"):
        return _MAX.run(x, as_boxes("boxes", boxes), (output_size, spatial_scale, channel_axis))
