"""The value that marks missing cells."""

import math
import numbers
from typing import Any

import numpy as np

from .arguments import Array, as_real
from .dtypes import is_float


def as_nodata(value: Any, dtype: np.dtype) -> int | float:
    """Give `value` as a cell of `dtype` holds it. Only a float's last digits may be lost."""
    value = value[()] if type(value) is np.ndarray and not value.ndim else value
    exact = isinstance(value, numbers.Integral | np.bool_)
    number = int(value) if exact else as_real("nodata", value)
    if is_float(dtype) or dtype.kind == "c":
        if not exact or abs(number) < 2**1023:
            with np.errstate(all="ignore"):
                held = float(np.array(float(number)).astype(dtype).real)
            if math.isinf(held) == math.isinf(number) and (held == 0) == (number == 0):
                return held
    else:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if low <= number <= high and number == int(number):
            return int(number)
    raise ValueError(f"nodata={value!r} is not a value of dtype {dtype.name}.")


def find_holes(x: Array, mask: Array | None, skipna: bool, nodata: float | None) -> Array:
    """Mark the cells that are left out, for the few calls that no kernel does this for."""
    holes = np.zeros_like(x, bool) if mask is None else mask
    if skipna:
        holes = holes | (x != x)
    return holes if nodata is None else holes | (x == np.array(nodata, x.dtype))
