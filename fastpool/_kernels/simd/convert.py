"""Conversions between the dtypes that arrays store and those that registers compute in."""

import numpy as np

from . import target
from .vector import BOOL, FLOAT32, Vector, clamp, math, maximum, minimum, where

UINT32 = np.dtype("u4")


def is_float(dtype: np.dtype) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16"


def is_half(dtype: np.dtype) -> bool:
    return dtype.itemsize == 2 and is_float(dtype)


def register_dtype(dtype: np.dtype) -> np.dtype:
    """Give the dtype that stored elements are decoded to."""
    if is_half(dtype):
        return FLOAT32
    return np.dtype("u1") if dtype == BOOL else dtype.newbyteorder("=")


def raw_dtype(dtype: np.dtype) -> np.dtype:
    """Give the register dtype that holds a stored element's bits."""
    return np.dtype("u2") if is_half(dtype) else register_dtype(dtype)


def decode(raw: Vector, dtype: np.dtype) -> Vector:
    """Turn the bits of stored elements into numbers."""
    if not dtype.isnative:
        raw = math("bswap", raw.view(f"u{dtype.itemsize}")).view(raw.dtype)
    if dtype == BOOL:
        return minimum(raw, 1)  # NumPy takes any non-zero byte as true
    if dtype.name == "bfloat16":
        return (raw.astype(UINT32) << 16).view(FLOAT32)
    return _from_float16(raw) if is_half(dtype) else raw


def encode(value: Vector, dtype: np.dtype) -> Vector:
    """Turn numbers into the bits of `dtype`, rounding to nearest and saturating."""
    if dtype == BOOL:
        return value.astype(BOOL).astype("u1")
    if dtype.name == "bfloat16":
        return _to_bfloat16(value.astype(FLOAT32))
    if is_half(dtype):
        return _to_float16(value.astype(FLOAT32))
    if dtype.kind == "f":
        return value.astype(dtype)
    limits = np.iinfo(dtype)
    if value.dtype.kind != "f":
        held = np.iinfo(value.dtype.str)
        return clamp(value, max(limits.min, held.min), min(limits.max, held.max)).astype(dtype)
    if limits.min < 0:
        value = where(value.isnan(), 0, value)
    if dtype.itemsize < 4:
        # Adding this rounds to a whole number, and leaves that in the lowest bits.
        magic = 1.5 * 2.0 ** np.finfo(value.dtype.str).nmant
        shifted = clamp(value, limits.min, limits.max) + magic
        return shifted.view(f"i{value.dtype.itemsize}").astype(dtype)
    value = maximum(math("rint", value), limits.min)
    fits = value < limits.max + 1  # the largest integer itself may have no exact float
    return where(fits, where(fits, value, 0).astype(dtype), limits.max)


def carry_halves(high: Vector, low: Vector) -> tuple[Vector, Vector]:
    """Restate ``high * 2**32 + low`` so that `low` has 32 bits."""
    return high + (low >> 32), low & 0xFFFFFFFF


def join_halves(high: Vector, low: Vector, dtype: np.dtype) -> Vector:
    """Give ``high * 2**32 + low`` as a saturated 64-bit integer with the sign of `dtype`."""
    high, low = carry_halves(high, low)
    limits = np.iinfo("i8" if dtype.kind == "i" else "u8")
    total = where(high < limits.min >> 32, limits.min, (high << 32 | low).astype(limits.dtype))
    return where(high > limits.max >> 32, limits.max, total)


# LLVM's own half casts crash on a CPU without F16C, so those get bit operations.
def _from_float16(raw: Vector) -> Vector:
    if "f16c" in target.FEATURES:
        # Without the fence, LLVM takes maxima of the halves, converting back and forth.
        return math("arithmetic.fence", raw.view("f2").astype(FLOAT32))
    bits = raw.astype(UINT32)
    shifted = (bits & 0x7FFF) << 13
    finite = (shifted.view(FLOAT32) * 2.0**112).view(UINT32)
    magnitude = where(shifted >= 0x7C00 << 13, shifted | 0x7F800000, finite)
    return (magnitude | (bits & 0x8000) << 16).view(FLOAT32)


def _to_float16(value: Vector) -> Vector:
    if "f16c" in target.FEATURES:
        return value.astype("f2").view("u2")
    size = abs(value)
    bits = size.view(UINT32)
    normal = _round_off(bits - (112 << 23), 13)
    subnormal = (size + 0.5).view(UINT32) - (126 << 23)  # the addition does the rounding
    half = where(size < 2.0**-14, subnormal, minimum(normal, 0x7C00))
    half = where(size.isnan(), (bits >> 13) & 0x3FF | 0x7E00, half)
    return (half | (value.view(UINT32) >> 16) & 0x8000).astype("u2")


def _to_bfloat16(value: Vector) -> Vector:
    bits = value.view(UINT32)
    return where(value.isnan(), bits >> 16 | 0x40, _round_off(bits, 16)).astype("u2")


def _round_off(bits: Vector, count: int) -> Vector:
    """Drop low bits, rounding half to even."""
    return (bits + ((1 << count - 1) - 1) + (bits >> count & 1)) >> count
