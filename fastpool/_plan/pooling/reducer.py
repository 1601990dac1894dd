"""Chooses a pooling's reducer, and the narrowest accumulator that is safe for it."""

import math

import numpy as np

from ..._kernels.pooling import reducers
from ..._kernels.pooling.reducers import Constants, Reducer
from ..._kernels.records import float_bits
from ..._kernels.simd import FLOAT32, FLOAT64, INT64, is_float, register_dtype
from ..._window import Sliding
from ..description import Pooling


def window_volume(pooling: Pooling) -> int | None:
    """Count the cells of a whole window, or give None if that depends on the array's shape."""
    sizes = [w.size if isinstance(w, Sliding) else 0 for w in pooling.windows.values()]
    return math.prod(sizes) or None


def choose_reducer(
    pooling: Pooling, source: np.dtype, masked: bool, index_range: int, long_sums: bool
) -> Reducer:
    """`long_sums` says that the loop adds up too many terms in a row for float32."""
    skips_nan = pooling.skipna and is_float(source)
    if pooling.operation == "mode":
        return reducers.Mode(register_dtype(source), skips_nan)
    if pooling.operation in ("sum", "mean"):
        reducer = _additive(pooling, source, long_sums)
    elif pooling.operation == "norm" and math.isfinite(pooling.exponent):
        reducer = _norm(pooling, source, long_sums)
    else:
        reducer = _extreme(pooling, source, index_range)
    if masked or skips_nan:
        counts = pooling.operation == "mean"
        reducer = reducers.Skipping(reducer.accumulator, reducer, skips_nan, masked, counts)
    if pooling.fill is not None:
        huge = (window_volume(pooling) or 0) > 2**24
        reducer = reducers.Filling(reducer.accumulator, reducer, register_dtype(source), huge)
    return reducer


def constants_of(pooling: Pooling, source: np.dtype) -> Constants:
    fill = pooling.fill or 0
    fill = float_bits(fill) if is_float(source) else (int(fill) + 2**63) % 2**64 - 2**63
    return Constants(
        float_bits(pooling.exponent), pooling.min_count, window_volume(pooling) or 0, fill
    )


def _float_for(source: np.dtype, result: np.dtype, long_sums: bool) -> np.dtype:
    single = all(is_float(dtype) and dtype.itemsize <= 4 for dtype in (source, result))
    return FLOAT32 if single and not long_sums else FLOAT64


def _additive(pooling: Pooling, source: np.dtype, long_sums: bool) -> Reducer:
    result, mean = pooling.result_dtype(source), pooling.operation == "mean"
    guarded = pooling.min_count > 1
    if is_float(source):
        total = _float_for(source, result, long_sums)
        return reducers.Mean(total, total, guarded) if mean else reducers.Sum(total)
    largest = 2 ** (8 * source.itemsize) * (window_volume(pooling) or 2**31)
    signed = source.kind == "i"
    fitting = [t for t in ("i2" if signed else "u2", "i4") if largest <= np.iinfo(t).max + 1]
    total = np.dtype(fitting[0]) if fitting else INT64
    if is_float(result):
        total = FLOAT64 if source.itemsize >= 4 and not fitting and largest > 2**62 else total
        quotient = FLOAT32 if result.itemsize <= 4 and largest <= 2**24 else FLOAT64
    elif mean and (pooling.truncate or (largest > 2**51 and source.itemsize >= 4)):
        return reducers.LongSum(
            INT64, result.kind == "i", "zero" if pooling.truncate else "nearest"
        )
    elif mean:
        # Within these bounds no quotient comes near enough to a half to round the wrong way.
        quotient = FLOAT32 if largest <= 2**22 else FLOAT64
    elif pooling.dtype is not None and largest > 2**63:
        return reducers.LongSum(INT64, result.kind == "i", "none")
    elif not fitting and source.kind == "u":
        total = np.dtype(np.uint64)
    return reducers.Mean(total, quotient, guarded) if mean else reducers.Sum(total)


def _norm(pooling: Pooling, source: np.dtype, long_sums: bool) -> Reducer:
    whole = int(pooling.exponent) if pooling.exponent in (1, 2, 3, 4) else 0
    total = _float_for(source, pooling.result_dtype(source), long_sums or whole not in (1, 2))
    return reducers.Norm(total, whole, pooling.absolute, pooling.divisor is not None)


def _extreme(pooling: Pooling, source: np.dtype, index_range: int) -> Reducer:
    kind = register_dtype(source)
    if pooling.operation == "norm":
        of = "magnitude" if pooling.absolute else "value"
        return reducers.Extreme(kind if kind.kind == "f" else FLOAT64, pooling.exponent > 0, of)
    largest = pooling.operation in ("max", "any")
    of = "truth" if pooling.operation in ("any", "all") or source.kind == "b" else "value"
    if pooling.indexed is None:
        return reducers.Extreme(
            np.dtype(f"u{kind.itemsize}") if of == "truth" else kind, largest, of
        )
    width = 4 if kind.itemsize <= 4 and index_range < 2**31 - 1 else 8
    return reducers.ArgExtreme(np.dtype(f"{kind.kind}{width}"), largest, of)
