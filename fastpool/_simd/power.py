"""A vector power function. LLVM's own calls the C library once per lane."""

import math
from collections.abc import Sequence

from .._spec.dtypes import FLOAT64, INT64
from . import vector
from .vector import Vector, where

# log2(m) is an odd series in (m - 1) / (m + 1), and 2**f is Taylor's series.
_LOG_SERIES = [2 / math.log(2) / (2 * term + 1) for term in range(10)]
_EXP_SERIES = [math.log(2) ** term / math.factorial(term) for term in range(13)]
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_ROUNDER = 1.5 * 2.0**52  # a sum with this holds an integer in its low bits


def power(base: Vector, exponent: Vector) -> Vector:
    """Raise a float64 vector to a finite, non-zero scalar, with C's rules for signs."""
    size = abs(base)
    result = _exp2(_log2(size) * exponent)
    for edge, opposite in ((0.0, math.inf), (math.inf, 0.0)):
        result = where(size.equals(edge), where(exponent > 0, size, opposite), result)
    whole = vector.math("floor", exponent).equals(exponent)
    even = (vector.math("floor", exponent * 0.5) * 2).equals(exponent)
    result = where(whole & ~even, vector.math("copysign", result, base), result)
    undefined = (base < 0) & (base > -math.inf) & ~whole
    return where(base.isnan() | undefined, math.nan, result)


def polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Evaluate a polynomial, whose constant term comes first."""
    total = vector.full(coefficients[-1], x.dtype, x.lanes)
    for coefficient in reversed(coefficients[:-1]):
        total = vector.math("fmuladd", total, x, coefficient)
    return total


def _log2(x: Vector) -> Vector:
    subnormal = x < 2.0**-1022
    bits = where(subnormal, x * 2.0**54, x).view(INT64)
    binade = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = (bits - (binade << 52)).view(FLOAT64)
    ratio = (mantissa - 1) / (mantissa + 1)
    whole = where(subnormal, binade - 54, binade).astype("i4").astype(FLOAT64)
    return vector.math("fmuladd", ratio, polynomial(ratio * ratio, _LOG_SERIES), whole)


def _exp2(x: Vector) -> Vector:
    x = vector.clamp(x, -1100, 1100)
    rounded = x + _ROUNDER
    result = polynomial(x - (rounded - _ROUNDER), _EXP_SERIES)
    binade = (rounded.view(INT64) << 32) >> 32
    for half in (binade >> 1, binade - (binade >> 1)):  # in two, to reach past the normal range
        result = result * ((half + 1023) << 52).view(FLOAT64)
    return result
