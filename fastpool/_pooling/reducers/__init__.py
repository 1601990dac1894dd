"""What a pooling computes from each window, and the choice of that for a call."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ... import _simd as simd
from ..._spec.dtypes import FLOAT32, FLOAT64, INT64, is_float
from ..._spec.operations import OPERATIONS, sum_bound
from ..._spec.pooling import Pooling
from .base import Reducer
from .extremes import ArgExtreme, Extreme
from .holes import Holes
from .norms import Norm, RelativeNorm
from .spreads import SkippingVariance, Variance
from .sums import LongSum, Mean, Scaled, Share, Sum
from .wrappers import Backed, Filling, Skipping


class Needs(NamedTuple):
    """What the choice of a reducer depends on."""

    pooling: Pooling
    source: np.dtype
    masked: bool
    cells: int  # the most in a window
    long: bool  # float32 would drift over so many additions
    wide_indices: bool  # they do not fit int32
    failures: int = 0  # how many quicker reducers have given up
    can_add_narrow: bool = False  # the loop can use `Reducer.adds_narrow_first`

    @property
    def result(self) -> np.dtype:
        return self.pooling.result_dtype(self.source)

    @property
    def accumulator(self) -> np.dtype:
        operation = OPERATIONS[self.pooling.operation]
        dtype = operation.accumulator(self.source, self.result, self.cells)
        return FLOAT64 if self.long and dtype == FLOAT32 else dtype

    @property
    def adds_narrow_first(self) -> bool:
        """A first try may, if it uses float64 only to keep a long sum from drifting."""
        only_for_drift = self.long and self.source == self.result == FLOAT32
        return self.can_add_narrow and only_for_drift and not self.failures

    def watched(self, exponent: float = 1) -> Literal["totals", "cells"] | None:
        """Give what a sum of powers is to watch for an overflow."""
        if not self.powers_leave_range(exponent):
            return None
        return "cells" if self.failures else "totals"

    def powers_leave_range(self, exponent: float) -> bool:
        """Tell whether a sum of powers of the cells can overflow or underflow the accumulator."""
        if self.accumulator.kind != "f":
            return False
        # How many doublings and halvings from 1 the cells may be.
        binades = {"float16": 24, "bfloat16": 149, "float32": 149, "float64": 1074}
        reach = abs(exponent) * binades.get(self.source.name, 64)
        return reach + 64 > np.finfo(self.accumulator.str).maxexp


def _extreme(needs: Needs, largest: bool) -> Reducer:
    pooling, source = needs.pooling, needs.source
    accumulator = needs._replace(long=False).accumulator
    reducer = Extreme(accumulator, largest, "value", "impossible")
    if pooling.operation == "norm" and pooling.absolute:
        reducer = replace(reducer, of="magnitude")
    elif needs.result.kind == "b":
        reducer = replace(reducer, of="truth")
    if is_float(source) and reducer.of != "truth" and not pooling.skipna:
        for_free = simd.quick_extreme_keeps_nan() and pooling.indexed is None
        reducer = replace(reducer, on_nan="keep" if needs.failures or for_free else "alarm")
    if pooling.indexed is None:
        return reducer
    width = 8 if needs.wide_indices else max(accumulator.itemsize, 4)
    return ArgExtreme(np.dtype(f"{accumulator.kind}{width}"), largest, reducer.of, reducer.on_nan)


def _backed(needs: Needs, quick: Sum, backup_of: Callable[[Sum], Reducer]) -> Reducer:
    """Give `quick` until it has given up twice. `backup_of` gives more range than float64."""
    if needs.failures < 2 or not quick.watches:
        return quick
    plain = replace(quick, watches=None)
    if plain.accumulator == FLOAT64:
        return Backed(FLOAT64, plain, backup_of(plain))
    wide = _REDUCERS[OPERATIONS[needs.pooling.operation].reducer](needs._replace(long=True))
    return Backed(FLOAT32, plain, wide)


def _scaled(plain: Sum) -> Reducer:
    return Scaled(FLOAT64, plain)


def _sum(needs: Needs) -> Reducer:
    saturates = needs.pooling.dtype is not None and not is_float(needs.result)
    if saturates and not is_float(needs.source) and sum_bound(needs.source, needs.cells) > 2**63:
        return LongSum(INT64, needs.result.kind == "i", None)
    return _backed(needs, Sum(needs.accumulator, needs.watched()), _scaled)


def _mean(needs: Needs) -> Reducer:
    pooling, source, result, quotient = needs.pooling, needs.source, needs.result, needs.accumulator
    if not is_float(source):
        bound = sum_bound(source, needs.cells)
        if is_float(result):
            quotient = FLOAT32 if result.itemsize <= 4 and bound <= 2**24 else FLOAT64
        elif pooling.truncate or (bound > 2**51 and source.itemsize >= 4):
            return LongSum(INT64, result.kind == "i", "zero" if pooling.truncate else "nearest")
        else:  # within these bounds no quotient comes near enough to a half to round the wrong way
            quotient = FLOAT32 if bound <= 2**22 else FLOAT64
    watched, rounds = needs.watched(), not is_float(result)
    quick = Mean(
        needs.accumulator, watched, quotient, pooling.min_count > 1, rounds, source == "u1"
    )
    return _backed(needs, quick, _scaled)


def _norm(needs: Needs) -> Reducer:
    pooling, exponent = needs.pooling, needs.pooling.exponent
    if math.isinf(exponent):
        return _extreme(needs, exponent > 0)
    whole = int(exponent) if exponent in (1, 2, 3, 4) else 0
    needs = needs._replace(long=needs.long or whole not in (1, 2))
    watched, divides = needs.watched(exponent), pooling.divisor is not None
    quick = Norm(
        needs.accumulator, watched, whole, pooling.absolute, divides, bool(watched) and whole != 1
    )
    plain = replace(quick, watches=None)
    return _backed(needs, quick, lambda _: RelativeNorm(FLOAT64, plain, exponent > 0))


_REDUCERS: dict[str | None, Callable[[Needs], Reducer]] = {
    "largest": lambda needs: _extreme(needs, True),
    "smallest": lambda needs: _extreme(needs, False),
    "sum": _sum,
    "mean": _mean,
    "share": lambda needs: Share(needs.accumulator),
    "norm": _norm,
    "variance": lambda needs: Variance(needs.accumulator, needs.pooling.operation == "std"),
}


def choose_reducer(needs: Needs) -> Reducer:
    pooling = needs.pooling
    name = OPERATIONS[pooling.operation].reducer
    reducer, holes = _REDUCERS[name](needs), Holes.of(pooling, needs.source, needs.masked)
    is_whole = not holes.possible and pooling.fill is None
    if is_whole and type(reducer) in (Sum, Mean) and needs.adds_narrow_first:
        # Widening takes longer than adding. Pairs of equal cells still add up exactly.
        reducer = replace(reducer, watches="totals", narrow_first=True)  # type: ignore[call-arg]
    elif holes.possible and isinstance(reducer, Variance):
        reducer = SkippingVariance(reducer.accumulator, reducer, holes)
    elif holes.possible:
        counts = name in ("mean", "share") and pooling.counts
        reducer = Skipping(reducer.accumulator, reducer, holes, counts, pooling.divisor is not None)
    if pooling.fill is not None:
        source = simd.register_dtype(needs.source)
        reducer = Filling(reducer.accumulator, reducer, source, needs.cells > 2**24)
    return reducer
