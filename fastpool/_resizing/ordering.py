"""In what order to resize the axes, and in what arithmetic.

For one or two axes both depend on the shape alone, so the memory order changes no bit of a result.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from .._spec.arguments import Shape
from .._spec.dtypes import FLOAT32, FLOAT64, is_float
from .._spec.resizing import ROUNDS_EACH_AXIS, Integers
from .arithmetic import INT16, UINT8, Arithmetic, Fixed, Floating
from .rows import Axes
from .tables import AxisTaps, Weights
from .tiling import rows_read

# All that the choice of arithmetic knows of an axis: it has two taps, up to four, up to 24 of which
# none is negative, or more, or else its weights do not suit fixed point.
PrecisionClass = Literal["pair", "few", "positive", "many", "floats"]

_WEIGHTS = Weights(2, most_bits=22, balanced=True)
_PAIR_WEIGHTS = Weights(2, most_bits=14, balanced=True, same_bits=True)  # enough for two taps
# For a second pass over bytes in fixed point, where that is precise enough. Its sums must fit an
# int32. Where no weight is negative they are smaller, and have more bits.
_SECOND_WEIGHTS: dict[PrecisionClass, Weights] = {
    "pair": Weights(2, most_bits=15, balanced=True),
    "few": Weights(2, most_bits=15, balanced=True),
    "positive": Weights(2, most_bits=17, balanced=True),
}
_FRAMEWORK_WEIGHTS = {
    "pillow": Weights(4, most_bits=22, split=True),
    "torch": Weights(2, most_bits=22, same_bits=True),
}


def _growth(taps: AxisTaps) -> float:
    return taps.outputs / taps.length


def precision_class(taps: AxisTaps) -> PrecisionClass:
    if not taps.weighs_bytes:
        return "floats"
    if taps.width <= 4:
        return "pair" if taps.width == 2 else "few"
    return "positive" if taps.width <= 24 and not taps.has_lobes else "many"


def group_axes(
    taps: Mapping[int, AxisTaps], shape: Shape, order: Sequence[int], of_bytes: bool
) -> list[list[int]]:
    """Give the axes of each launch, in the order of its passes.

    One launch serves, unless there are over three axes or it would enlarge rows only to drop them.
    """
    axes = sorted(taps)
    if len(axes) == 2:
        channels = math.prod(shape[axes[1] + 1 :])
        if _across_first(taps[axes[0]], taps[axes[1]], channels, of_bytes):
            axes.reverse()
    elif len(axes) == 3:
        *outer, across = (axis for axis in order if axis in taps)
        before, after = sorted(outer, key=lambda axis: _growth(taps[axis]))
        first, second, third = (_growth(taps[axis]) for axis in (before, across, after))
        if max(first, first * second) <= 4 * max(1, first * second * third):
            return [[before, across, after]]
    if len(axes) > 2:  # those that shrink most go first, to keep the intermediate small
        axes.sort(key=lambda axis: _growth(taps[axis]))
        parts = ({axis: taps[axis] for axis in part} for part in (axes[:2], axes[2:]))
        return [group for part in parts for group in group_axes(part, shape, order, of_bytes)]
    return [axes]


def _across_first(down: AxisTaps, across: AxisTaps, channels: int, of_bytes: bool) -> bool:
    """Compare the two orders of passes. The unit is one tap of one element."""
    turn = 2.0 if channels < 16 else 0.0  # to turn an element on its side, or back
    row_across = across.length * turn + across.outputs * (across.width + 1 + turn)
    column_down = down.outputs * (down.width + 1)
    looks_up = of_bytes and across.width == 2 and 1 < channels <= 4
    first = rows_read(down) * (across.outputs * 28 / channels if looks_up else row_across)
    first += across.outputs * column_down
    return first <= across.length * column_down + down.outputs * row_across


def roles(group: Sequence[int], order: Sequence[int]) -> Axes:
    """Give the role of each axis of a group."""
    across = max(group, key=order.index)
    at = group.index(across)
    return Axes(group[0] if at else None, across, group[-1] if group[-1] != across else None)


def least_float(source: np.dtype, result: np.dtype, integers: Integers) -> np.dtype:
    """Give the float that holds both dtypes."""
    wide = any(each.itemsize > (4 if is_float(each) else 2) for each in (source, result))
    return FLOAT64 if wide or integers == "pillow" else FLOAT32


def choose_arithmetic(
    passes: Sequence[PrecisionClass],
    source: np.dtype,
    result: np.dtype,
    real: np.dtype,
    integers: Integers,
) -> list[Arithmetic]:
    """Give the arithmetic of each pass of one launch."""
    of_bytes, count = source == result == UINT8, len(passes)
    if integers in ROUNDS_EACH_AXIS:
        weights = _FRAMEWORK_WEIGHTS[integers]
        return [Fixed(UINT8, UINT8, weights) if of_bytes else Floating(real, result, True)] * count
    fixed = of_bytes and integers == "nearly" and "floats" not in passes
    first = _PAIR_WEIGHTS if passes[0] == "pair" else _WEIGHTS
    if fixed and count == 2 and (second := _SECOND_WEIGHTS.get(passes[1])):
        return [Fixed(UINT8, INT16, first), Fixed(INT16, UINT8, second)]
    chain: list[Arithmetic] = [Floating(real, real)] * (count - 1)
    chain.append(Floating(real, result))
    if fixed:
        chain[0] = Fixed(UINT8, chain[0].writes, first)
    return chain
