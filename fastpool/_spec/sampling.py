"""What a sampling means, whatever its shapes and memory order."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .arguments import Array, Shape, as_real
from .dtypes import FLOAT32, FLOAT64, is_float
from .sampling_sources import Source

Mode = Literal["nearest", "linear", "cubic"]
# What follows ``a b c``: the fill, ``c c c``, ``c b a``, ``b a b`` or ``a b c``.
Border = Literal["constant", "border", "reflection", "mirror", "wrap"]

TAPS: dict[Mode, int] = {"nearest": 1, "linear": 2, "cubic": 4}  # the cells read along each axis
KEYS_A = -0.75  # the parameter of cubic convolution


@dataclass(frozen=True)
class Sampling:
    source: Source
    mode: Mode
    borders: tuple[Border, ...]  # for each of the source's axes
    fill: Array | None = None  # Python numbers, which broadcast to the unsampled axes; or else 0
    dtype: np.dtype | None = None  # of the result, if it is not that of the sampled array
    skipna: bool = False
    nodata: float | None = None
    truncate: bool = False  # integers round toward zero
    fill_holes: Array | None = None  # marks the fills that count as missing, whatever they are

    def result_dtype(self, image: np.dtype) -> np.dtype:
        """Check that the fill and the result are complex only if the sampled array is."""
        result = self.dtype or np.dtype(image.type)
        if (result.kind == "c") != (image.kind == "c"):
            raise TypeError(f"dtype={result.name} must be complex if and only if x is.")
        for number in () if self.fill is None or image.kind == "c" else self.fill.flat:
            as_real("fill", number)
        return result

    def result_shape(self, shape: Shape, *shapes: Shape) -> Shape:
        """Check the shapes of the sampled array and the coordinates."""
        source = self.source
        if source.has_parts:
            return *source.result_shape(shape[:-1], *shapes), shape[-1]
        result = source.result_shape(shape, *shapes)
        for axis in source.axes:
            if not shape[axis]:
                raise ValueError(
                    f"axis {axis} of {source.names[0]} (shape {shape}) is empty: it has nothing "
                    "to sample."
                )
        if self.fill is not None and self.fill.ndim:
            channels = tuple(n for axis, n in enumerate(shape) if axis not in source.axes)
            pairs = zip(self.fill.shape[::-1], channels[::-1], strict=False)
            if self.fill.ndim > len(channels) or any(own not in (1, n) for own, n in pairs):
                raise ValueError(
                    f"fill has shape {self.fill.shape}. It must be one number, or broadcast to "
                    f"the axes of x that are not sampled, {channels}."
                )
        return result


def float_for(*dtypes: np.dtype) -> np.dtype:
    """Give the narrowest float to compute with elements of all these dtypes in."""
    narrow = all(dtype.itemsize <= (4 if is_float(dtype) else 2) for dtype in dtypes)
    return FLOAT32 if narrow else FLOAT64
