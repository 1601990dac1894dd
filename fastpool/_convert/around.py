"""Makes the steps around a pooling call, from what each axis needs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._spec.pooling import Pooling
from .calls import read_if_valid
from .fits import Fit
from .source import Source, reduction
from .steps import Call, Crop, Pad, Scale, Step, transposes


def reshaping(
    source: Source, channels_last: bool, fits: Sequence[Fit]
) -> tuple[list[Step], list[Step]]:
    """Give the steps before the call, and those after it that move or drop cells."""
    before: list[Step] = []
    after: list[Step] = []
    whole, trailing = slice(None), int(source.channels_last)
    leading = 2 - trailing
    if not source.batched or any(each.thinning for each in fits):
        batch = [whole] * leading if source.batched else [None, whole]
        before.append(Crop((*batch, *(each.thinning or whole for each in fits))))
    if any("pad" in each.needs for each in fits):
        widths = [(0, 0)] * leading + [each.attempt.widths for each in fits] + [(0, 0)] * trailing
        before.append(Pad(tuple(widths), _neutral(source.pooling)))
    if channels_last != source.channels_last:
        there, back = transposes(len(fits) + 2, channels_last)
        before.append(there)
        after.append(back)
    if not source.batched or any(each.kept != whole for each in fits):
        unbatch = [whole] * leading if source.batched else [0, whole]
        after.append(Crop((*unbatch, *(each.kept for each in fits))))
    return before, after


def _neutral(pooling: Pooling) -> float:
    """Give the value of a cell that changes no window's maximum or sum."""
    if reduction(pooling).operation == "max":
        return -math.inf
    return math.inf if pooling.operation == "norm" and pooling.exponent < 0 else 0.0


def rescaled(
    source: Source, call: Call, meaning: Pooling, fits: Sequence[Fit]
) -> tuple[Call, list[Step]]:
    """Mend the divisors: in the call if it has a ``divisor_override``, or else after it."""
    ours = 1 if source.pooling.divisor is None else source.pooling.divisor
    if not ours:  # Paddle takes a divisor_override of 0
        raise ValueError("divisor_override must not be 0.")
    constant = (meaning.divisor or 1) / ours
    parts = []
    for axis, each in enumerate(fits):
        if "vary" in each.needs:
            parts.append(
                each.factors.reshape(-1, *[1] * (len(fits) - 1 - axis + source.channels_last))
            )
        else:
            constant *= float(each.factors[0])
    if "divisor_override" in call.attributes:
        divisor = 1 / constant
        divisor = round(divisor) if math.isclose(divisor, round(divisor)) else divisor
        overridden = replace(call, attributes={**call.attributes, "divisor_override": divisor})
        if read_if_valid(overridden, len(fits)):
            call, constant = overridden, 1
    if not math.isclose(constant, 1):
        parts[:1] = [parts[0] * constant if parts else np.array(constant)]
    power = 1 / reduction(meaning).exponent if reduction(meaning).operation == "norm" else 1
    return call, [Scale(*(part**power for part in parts))] if parts else []
