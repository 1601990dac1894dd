"""The dtypes, fill and missing values of a sampling, as its kernels take them."""

import math

import numpy as np

from .._spec.arguments import Array
from .._spec.dtypes import FLOAT32, is_float
from .._spec.sampling import Sampling, float_for
from .blend import Holes, blends_in_halves


class Values:
    """Checks that the result can hold the fill, and whatever marks a missing result."""

    def __init__(self, sampling: Sampling, image: np.dtype, ndim: int, masked: bool) -> None:
        native, nodata, nearest = np.dtype(image.type), sampling.nodata, sampling.mode == "nearest"
        self.result = result = native if sampling.dtype is None else sampling.dtype
        self.weight = FLOAT32 if nearest else float_for(image, result)
        skips_nan = is_float(image) and (sampling.skipna or nodata != nodata)
        self.holes = Holes(skips_nan, nodata is not None and nodata == nodata, masked)

        if skips_nan and nodata is None and not (masked or is_float(result)):
            raise ValueError(f"dtype={result.name} has no NaN for a missing result. Pass nodata.")
        self.nodata_bits = _exact_bits(nodata, native, "x") if self.holes.nodata else 0
        marker = (math.nan if is_float(result) else 0) if nodata is None else nodata
        self.missing_bits = _exact_bits(marker, result, "the result")

        given = np.zeros((), object) if sampling.fill is None else sampling.fill
        exact = nearest or blends_in_halves(image, result)
        self.fill = result if exact else self.weight
        numbers = given.ravel().tolist()
        valid = [
            not ((n != n and skips_nan) or self._is_nodata(n, nodata, native)) for n in numbers
        ]
        numbers = [n if keep else 0 for n, keep in zip(numbers, valid, strict=True)]
        for number in numbers:
            if not _in_range(number, result):
                raise ValueError(
                    f"fill={number!r} is outside the range of {result.name}, the result's dtype."
                )
        numbers = numbers if is_float(self.fill) else list(map(round, numbers))
        table = _cast([numbers, valid], self.fill)
        self.fill_table, self.fill_validity = table.tobytes(), table.strides[0]

        unsampled = [axis for axis in range(ndim) if axis not in sampling.source.axes]
        strides = table[0].reshape(given.shape).strides
        steps = [stride * (length > 1) for length, stride in zip(given.shape, strides, strict=True)]
        by_axis = dict(zip(unsampled[::-1], steps[::-1], strict=False))
        self.fill_steps = tuple(by_axis.get(axis, 0) for axis in range(ndim))

    def _is_nodata(self, number: float, nodata: float | None, dtype: np.dtype) -> bool:
        if self.holes.nodata and is_float(dtype):
            return bool(_cast(number, dtype) == _cast(nodata, dtype))
        return number == nodata


def _cast(numbers: object, dtype: np.dtype) -> Array:
    with np.errstate(over="ignore"):
        return (
            np.array(numbers, float).astype(dtype) if is_float(dtype) else np.array(numbers, dtype)
        )


def _in_range(number: float, dtype: np.dtype) -> bool:
    if is_float(dtype):
        return True
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low <= number <= high


def _exact_bits(nodata: float | None, dtype: np.dtype, owner: str) -> int:
    assert nodata is not None
    if not is_float(dtype) and not (_in_range(nodata, dtype) and nodata == int(nodata)):
        raise ValueError(f"nodata={nodata!r} is no value of {dtype.name}, the dtype of {owner}.")
    return int(_cast(nodata, dtype).view(f"i{dtype.itemsize}"))
