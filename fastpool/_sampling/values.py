"""The dtypes, fill and missing values of a sampling, as its kernels take them."""

import math
from typing import Any

import numpy as np

from .._spec.arguments import Array, Shape
from .._spec.dtypes import FLOAT32, is_float
from .._spec.missing import as_nodata
from .._spec.sampling import Sampling, float_for
from .blend import Holes, blends_in_halves


class Values:
    """Checks that the result can hold the fill, and whatever marks a missing result."""

    def __init__(self, sampling: Sampling, image: np.dtype, ndim: int, masked: bool) -> None:
        self._image, nearest = np.dtype(image.type), sampling.mode == "nearest"
        self.result = result = sampling.dtype or self._image
        self.weight = FLOAT32 if nearest else float_for(image, result)
        self.fill = result if nearest or blends_in_halves(image, result) else self.weight

        nodata = None if sampling.nodata is None else as_nodata(sampling.nodata, self._image)
        skips_nan = is_float(image) and (sampling.skipna or nodata != nodata)
        self.holes = Holes(skips_nan, nodata is not None and nodata == nodata, masked)
        if skips_nan and nodata is None and not (masked or is_float(result)):
            raise ValueError(f"dtype={result.name} has no NaN for a missing result. Pass nodata.")
        marker = math.nan if is_float(result) else 0
        self.nodata_bits = _bits(nodata or 0, self._image)
        self.missing_bits = _bits(marker if nodata is None else as_nodata(nodata, result), result)

        fill = np.zeros((), object) if sampling.fill is None else sampling.fill
        valid = [not self._is_missing(number, nodata) for number in fill.flat]
        if sampling.fill_holes is not None:
            valid = (valid & ~sampling.fill_holes.ravel()).tolist()
        pairs = zip(fill.flat, valid, strict=True)
        table = _cast([[self._checked(n) if keep else 0 for n, keep in pairs], valid], self.fill)
        self.fill_table, self.fill_validity = table.tobytes(), table.strides[0]
        self.fill_steps = _steps(table[0].reshape(fill.shape), ndim, sampling.source.axes)

    def _is_missing(self, fill: float, nodata: float | None) -> bool:
        if self.holes.nodata and is_float(self._image):
            fill = float(_cast(fill, self._image))
        return fill == nodata or (self.holes.nan and fill != fill)

    def _checked(self, fill: float) -> float:
        result = self.result
        if is_float(result):
            return fill
        low, high = (0, 1) if result.kind == "b" else (np.iinfo(result).min, np.iinfo(result).max)
        if not low <= fill <= high:
            raise ValueError(f"fill={fill!r} is outside the range of the result's {result.name}.")
        return fill if is_float(self.fill) else round(fill)


def _cast(numbers: Any, dtype: np.dtype) -> Array:
    with np.errstate(over="ignore"):
        return np.array(numbers, float if is_float(dtype) else dtype).astype(dtype)


def _bits(number: float, dtype: np.dtype) -> int:
    return int(_cast(number, dtype).view(f"i{dtype.itemsize}"))


def _steps(fill: Array, ndim: int, sampled: Shape) -> Shape:
    """Give the fill's step in bytes along each axis of the image."""
    others = [axis for axis in range(ndim) if axis not in sampled]
    steps = [stride * (length > 1) for length, stride in zip(fill.shape, fill.strides, strict=True)]
    by_axis = dict(zip(others[::-1], steps[::-1], strict=False))
    return tuple(by_axis.get(axis, 0) for axis in range(ndim))
