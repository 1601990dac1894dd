"""Conversions between the dtypes that arrays store and those that registers compute in."""

import numpy as np

from .._spec.dtypes import BOOL, FLOAT32, is_bfloat16, is_half
from .targets import current
from .targets.generic import round_off
from .vector import Vector, clamp, math, maximum, minimum, where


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
    if is_bfloat16(dtype):
        return (raw.astype("u4") << 16).view(FLOAT32)
    return current().from_float16(raw) if is_half(dtype) else raw


def encode(value: Vector, dtype: np.dtype) -> Vector:
    """Turn numbers into the bits of `dtype`, rounding to nearest and saturating."""
    if dtype == BOOL:
        return value.astype(BOOL).astype("u1")
    if is_bfloat16(dtype):
        return _to_bfloat16(value.astype(FLOAT32))
    if is_half(dtype):
        return current().to_float16(value.astype(FLOAT32))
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


def short_of(raw: Vector, marker: Vector, dtype: np.dtype) -> Vector:
    """Move integers one step inward if they equal a `marker` at an end of their range.

    Otherwise a valid result that saturates there would pass for a missing one.
    """
    if dtype.kind not in "iu":
        return raw
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    inward = where(marker.equals(low), marker + 1, where(marker.equals(high), marker - 1, marker))
    return where(raw.equals(marker), inward, raw)


def carry_halves(high: Vector, low: Vector) -> tuple[Vector, Vector]:
    """Restate ``high * 2**32 + low`` so that `low` has 32 bits."""
    return high + (low >> 32), low & 0xFFFFFFFF


def join_halves(high: Vector, low: Vector, dtype: np.dtype) -> Vector:
    """Give ``high * 2**32 + low`` as a saturated 64-bit integer with the sign of `dtype`."""
    high, low = carry_halves(high, low)
    limits = np.iinfo("i8" if dtype.kind == "i" else "u8")
    total = where(high < limits.min >> 32, limits.min, (high << 32 | low).astype(limits.dtype))
    return where(high > limits.max >> 32, limits.max, total)


def _to_bfloat16(value: Vector) -> Vector:
    bits = value.view("u4")
    return where(value.isnan(), bits >> 16 | 0x40, round_off(bits, 16)).astype("u2")
