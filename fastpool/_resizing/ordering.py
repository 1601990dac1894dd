"""In what order to resize the axes, and in what arithmetic.

For one or two axes both depend on the shape alone, so the memory order changes no bit of a result.
"""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from .._spec.arguments import Shape
from .._spec.dtypes import FLOAT32, FLOAT64, is_float
from .._spec.resizing import ROUNDS_EACH_AXIS, Integers
from .arithmetic import INT16, UINT8, Arithmetic, Fixed, Floating
from .rows import Axes
from .tables import AxisTaps, Weights
from .taps import LONG_WINDOW
from .tiling import rows_read

_WEIGHTS = Weights(2, most_bits=22, balanced=True)
_PAIR_WEIGHTS = Weights(2, most_bits=14, balanced=True, same_bits=True)  # enough for two taps
_FEW_WEIGHTS = Weights(2, most_bits=15, balanced=True)
_POSITIVE_WEIGHTS = Weights(2, most_bits=17, balanced=True)
_FRAMEWORK_WEIGHTS = {
    "pillow": Weights(4, most_bits=22, split=True),
    "torch": Weights(2, most_bits=22, same_bits=True),
}


def _growth(taps: AxisTaps) -> float:
    return taps.outputs / taps.length


def _weights_for_int16(taps: AxisTaps) -> Weights | None:
    """Give the weights of a second pass over bytes in fixed point, if it is precise enough.

    Its sums must fit an int32. Where no weight is negative they are smaller, and have more bits.
    """
    if taps.width <= 4:
        return _FEW_WEIGHTS
    return _POSITIVE_WEIGHTS if taps.width <= 24 and not taps.has_lobes else None


def group_axes(
    taps: Mapping[int, AxisTaps], shape: Shape, order: Sequence[int], of_bytes: bool
) -> list[list[int]]:
    """Give the axes of each launch, in the order of its passes.

    One launch serves, unless there are over three axes or it would enlarge rows only to drop them.
    """
    axes = sorted(taps)
    if len(axes) == 3:
        *outer, across = (axis for axis in order if axis in taps)
        before, after = sorted(outer, key=lambda axis: _growth(taps[axis]))
        first, second, third = (_growth(taps[axis]) for axis in (before, across, after))
        if max(first, first * second) <= 4 * max(1, first * second * third):
            return [[before, across, after]]
    if len(axes) > 2:  # those that shrink most go first, to keep the intermediate small
        axes.sort(key=lambda axis: _growth(taps[axis]))
        parts = ({axis: taps[axis] for axis in part} for part in (axes[:2], axes[2:]))
        return [group for part in parts for group in group_axes(part, shape, order, of_bytes)]
    channels = math.prod(shape[axes[-1] + 1 :])
    if len(axes) == 2 and _across_first(taps[axes[0]], taps[axes[1]], channels, of_bytes):
        axes.reverse()
    return [axes]


def _across_first(down: AxisTaps, across: AxisTaps, channels: int, of_bytes: bool) -> bool:
    """Compare the two orders of passes. The unit is one tap of one element."""
    turn = 2.0 if channels < 16 else 0.0  # to turn an element on its side, or back

    def cost_across(rows: int) -> float:
        return rows * (across.length * turn + across.outputs * (across.width + 1 + turn))

    first = cost_across(rows_read(down))
    if of_bytes and across.width == 2 and 1 < channels <= 4:  # it can go by look-ups
        first = rows_read(down) * across.outputs * 28 / channels
    first += down.outputs * across.outputs * (down.width + 1)
    return first <= down.outputs * across.length * (down.width + 1) + cost_across(down.outputs)


def roles(group: Sequence[int], order: Sequence[int]) -> Axes:
    """Give the role of each axis of a group."""
    across = max(group, key=order.index)
    at = group.index(across)
    return Axes(group[0] if at else None, across, group[-1] if group[-1] != across else None)


def working_dtype(
    source: np.dtype, result: np.dtype, taps: Mapping[int, AxisTaps], integers: Integers
) -> np.dtype:
    """Give the float that holds both dtypes, and in which the longest sum does not drift."""
    if integers == "pillow" or _needs_float64(source, result):
        return FLOAT64
    return FLOAT64 if max([each.width for each in taps.values()]) > LONG_WINDOW else FLOAT32


@functools.cache
def _needs_float64(*dtypes: np.dtype) -> bool:
    return any(dtype.itemsize > (4 if is_float(dtype) else 2) for dtype in dtypes)


def choose_arithmetic(
    passes: Sequence[AxisTaps],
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
    fixed = of_bytes and integers == "nearly" and all(taps.weighs_bytes for taps in passes)
    first = _PAIR_WEIGHTS if passes[0].width == 2 else _WEIGHTS
    if fixed and count == 2 and (second := _weights_for_int16(passes[1])):
        return [Fixed(UINT8, INT16, first), Fixed(INT16, UINT8, second)]
    chain: list[Arithmetic] = [Floating(real, real)] * (count - 1)
    chain.append(Floating(real, result))
    if fixed:
        chain[0] = Fixed(UINT8, chain[0].writes, first)
    return chain
