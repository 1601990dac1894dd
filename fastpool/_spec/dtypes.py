"""The dtypes that fastpool computes with."""

import numpy as np

BOOL, INT32, INT64 = map(np.dtype, ("?", "i4", "i8"))
FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("f2", "f4", "f8"))


def is_bfloat16(dtype: np.dtype) -> bool:
    return dtype.type.__name__ == "bfloat16"


def is_float(dtype: np.dtype) -> bool:
    return dtype.kind == "f" or is_bfloat16(dtype)


def is_half(dtype: np.dtype) -> bool:
    return dtype.itemsize == 2 and is_float(dtype)


def check_dtype(name: str, dtype: np.dtype) -> np.dtype:
    """Give a supported dtype in the machine's byte order. `name` is the argument that has it."""
    if dtype is FLOAT32 or dtype is FLOAT64:
        return dtype
    if is_bfloat16(dtype):
        return np.dtype(dtype.type)
    if dtype.kind not in "biuf" or dtype.itemsize > 8 or dtype.isbuiltin == 2:
        raise TypeError(
            f"{name} has dtype {dtype.name}. Only bool, integers, bfloat16 and float16 to float64 "
            "are supported."
        )
    return np.dtype(f"{dtype.kind}{dtype.itemsize}")


def check_number(name: str, dtype: np.dtype) -> np.dtype:
    """Do as `check_dtype` does, but take complex numbers too."""
    if dtype.kind == "c" and dtype.itemsize <= 16:
        return np.dtype(f"c{dtype.itemsize}")
    return check_dtype(name, dtype)


def part_dtype(dtype: np.dtype) -> np.dtype:
    """Give the dtype of a complex number's parts, or else the dtype itself."""
    return np.dtype(f"{dtype.byteorder}f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype
