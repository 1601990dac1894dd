"""Splits the two kinds of pooling that one pass does badly into two."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._spec.arguments import Shape
from ..._window import Adaptive, Sliding
from ..description import Pooling

_DEEP = 12  # overlapping layers, from which on a pass of their own is quicker
_FEW_WINDOWS, _LARGE = 8, 2**18  # too few to share out, among so many cells
_PARTS = 64


def split_passes(
    pooling: Pooling, shape: Shape, order: Sequence[int], source: np.dtype
) -> tuple[Pooling, Pooling] | None:
    """Give two poolings that do the same one after the other, if they are to be preferred."""
    selects = pooling.operation in ("max", "min", "any", "all")
    # A sum of sums or a mean of means is right if the windows' weights are a product, and if the
    # result in between is not rounded.
    adds = (
        pooling.operation in ("sum", "mean")
        and pooling.result_dtype(source) in (np.float32, np.float64)
        and not pooling.skipna
        and pooling.min_count == 1
    )
    axes = [axis for axis in order if axis in pooling.windows]
    if (
        not (selects or adds)
        or pooling.indexed is not None
        or pooling.fill is not None
        or not axes
        or 0 in shape
    ):
        return None
    slowest, windows = axes[0], pooling.windows[axes[0]]
    others = {axis: pooling.windows[axis] for axis in axes[1:]}

    # The loops keep running folds along the rows and the columns, but not along a third axis.
    if len(axes) > 2 and isinstance(windows, Sliding) and windows.size >= _DEEP * windows.stride:
        return replace(pooling, windows=others), replace(
            pooling, windows={slowest: windows}, divisor=None
        )

    # A window belongs to one thread, so a few huge ones are first pooled in equal parts.
    whole = all(pooling.windows[axis] == Adaptive(shape[axis], 1) for axis in axes)
    tasks = math.prod(pooling.result_shape(shape)) // (
        1 if order[-1] in axes else min(shape[order[-1]], 64)
    )
    if whole and tasks < _FEW_WINDOWS and math.prod(shape) >= _LARGE:
        length = windows.length
        parts = max(count for count in range(1, _PARTS + 1) if length % count == 0)
        parts = length if parts < _FEW_WINDOWS and length < 2**16 and others else parts
        if parts > 1 and (others or parts < length):
            first = replace(pooling, windows={slowest: Adaptive(length, parts), **others})
            return first, replace(pooling, windows={slowest: Adaptive(parts, 1)}, divisor=None)
    return None
