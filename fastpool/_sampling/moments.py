"""Sums a block's gradients into the gradient of a matrix, so that no array of them is built."""

import operator

import numpy as np

from .. import _simd as simd
from .._simd import Pointer, Vector, where
from .._spec.dtypes import FLOAT64
from .locate import fold
from .readers import Row, first_index, matrix_line
from .shuffles import lane_sum

MOMENTS = 2  # for each row of the matrix: a sum, and the sum weighted by the index along the row


def add_moments(
    row: Row, projective: bool, gradients: Vector, dtype: np.dtype, moments: Vector
) -> None:
    """Add to the float64 at the address `moments`. Each point's gradients lie side by side."""
    rank, lanes = len(row.point), simd.lanes_of(FLOAT64)
    lines = [matrix_line(row, number) for number in range(rank + projective)]
    totals = simd.Variable([simd.full(0, FLOAT64, lanes)] * (MOMENTS * len(lines)))
    for at in simd.loop(0, row.length, lanes):
        index = simd.arange(lanes, FLOAT64) + (first_index(row) + at)
        loaded = Pointer(gradients, dtype).load(at * rank, lanes * rank)
        shares = [each.astype(FLOAT64) for each in simd.deinterleave(loaded, rank)]
        if projective:
            *mapped, divisor = (index * slope + start for start, slope in lines)
            factor = where(divisor.equals(0), 0, 1 / divisor)
            shares = [share * factor for share in shares]
            shares.append(-fold(list(map(operator.mul, shares, mapped))) * factor)
        shares = [where(simd.first_lanes(row.length - at, lanes), each, 0) for each in shares]
        terms = [term for share in shares for term in (share, share * index)]
        totals.set(list(map(operator.add, totals.get(), terms)))
    sums = Pointer(moments, FLOAT64)
    for number, total in enumerate(totals.get()):
        sums.store(number, sums.load(number) + lane_sum(total))
