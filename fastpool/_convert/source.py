"""The pooling to be translated, in terms that do not depend on its framework."""

import math
from typing import NamedTuple

from .._spec.arguments import Shape
from .._spec.pooling import Pooling
from .._spec.windows import Sliding
from .steps import Call
from .tables import RegularRule, rules_of


class Source(NamedTuple):
    """A pooling as one of a batch of arrays with channels."""

    pooling: Pooling
    rules: list[RegularRule]  # for each spatial axis
    lengths: Shape  # likewise
    channels_last: bool
    batched: bool  # torch's input need not be

    @property
    def first_axis(self) -> int:
        """Give the first spatial axis of the caller's array."""
        return 1 if self.channels_last or not self.batched else 2


def source_of(call: Call, pooling: Pooling, shape: Shape) -> Source:
    batched = call.framework != "torch" or 1 not in pooling.windows
    channels_last = batched and 1 in pooling.windows
    first = 1 if 1 in pooling.windows else 2
    axes = range(first, len(shape) - channels_last)
    rules = [rules_of(pooling).get(axis, Sliding(1)) for axis in axes]
    return Source(pooling, rules, tuple(shape[axis] for axis in axes), channels_last, batched)


def reduction(pooling: Pooling) -> Pooling:
    """Give a pooling's operation in one spelling of all that mean the same, without windows."""
    exponent = pooling.exponent
    if pooling.operation != "norm":
        return Pooling(pooling.operation, {})
    if not pooling.absolute and exponent in (1, math.inf):
        return Pooling("mean" if exponent == 1 else "max", {})
    return Pooling("norm", {}, exponent=exponent, absolute=pooling.absolute or exponent % 2 == 0)
