"""Pillow's ``Image.resize``, on images or NumPy arrays.

Arguments, defaults and pixels are Pillow's, which this module never imports.
"""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from ._frontends import pillow as _pillow
from ._spec.arguments import Array
from ._spec.arguments import errors_of as _errors_of

__all__ = [
    "BICUBIC",
    "BILINEAR",
    "BOX",
    "HAMMING",
    "LANCZOS",
    "MKS2013",
    "MKS2021",
    "NEAREST",
    "resize",
]

NEAREST, LANCZOS, BILINEAR, BICUBIC, BOX, HAMMING, MKS2013, MKS2021 = range(8)


def resize(
    image: ArrayLike,
    size: Sequence[int],
    resample: int | None = BICUBIC,
    box: Sequence[float] | None = None,
) -> Array:
    """Give the pixels of ``image.resize(size, resample, box)``.

    Parameters
    ----------
    image : PIL.Image.Image or array_like
        An array is read as ``Image.fromarray`` reads it, so the last of 2 or 4 channels is alpha.
    size : (int, int)
        The width, then the height.
    resample : int, optional
        A constant of this module, or a member of ``Image.Resampling``.
    box : (float, float, float, float), optional
        The left, upper, right and lower edges of the part to resize.

    Examples
    --------
    >>> import numpy as np
    >>> resize(np.uint8([[0, 100]]), (4, 1), BILINEAR)
    array([[  0,  25,  75, 100]], dtype=uint8)
    """
    with _errors_of("resize"):
        pixels, mode = _pillow.read_image(image)
    return _pillow.RESIZE.run(pixels, (size, resample, box, mode))
