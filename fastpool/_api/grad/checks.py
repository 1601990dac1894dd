"""What every gradient asks of its arguments."""

from typing import Any

import numpy as np

from ..._spec.arguments import Array, Shape, as_array
from ..._spec.dtypes import check_dtype, is_float


def check_floats(name: str, dtype: np.dtype) -> np.dtype:
    """Give a dtype that can have a gradient, in the machine's byte order."""
    if not is_float(dtype):
        raise TypeError(
            f"{name} has dtype {dtype.name}, but only floats have a gradient. "
            f"Pass {name}.astype(float)."
        )
    return check_dtype(name, dtype)


def as_floats(name: str, value: Any) -> Array:
    array = as_array(name, value)
    check_floats(name, array.dtype)
    return array


def as_upstream(grad_output: Any, shape: Shape) -> Array:
    upstream = as_floats("grad_output", grad_output)
    if upstream.shape != shape:
        raise ValueError(
            f"grad_output has shape {upstream.shape}, but the forward call gives {shape}."
        )
    return upstream


def working_dtype(dtype: np.dtype) -> np.dtype:
    """Give the dtype in which to add up gradients: halves take float32."""
    return np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)
