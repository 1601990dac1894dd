"""How the time grows with the data and with the window."""

import math
from dataclasses import replace
from functools import partial

from ..calls import prepared
from ..catalogue import WORKLOADS
from ..timing import median_seconds, ratio_in_turns
from ..workload import parse
from .throughput import cost_per_element

_BEYOND_CACHES = 2**24  # elements


def tenfold(name: str) -> float:
    """Both sizes exceed the caches, or the ratio would measure those."""
    workload = WORKLOADS[name]
    batch, channels, height, *others = workload.shape
    height *= -(-_BEYOND_CACHES // math.prod(workload.shape))
    sizes = (
        replace(workload, shape=(batch, channels, times * height, *others)) for times in (10, 1)
    )
    return ratio_in_turns(*(partial(median_seconds, prepared(each), 0.02) for each in sizes))


def window_cost(call: str) -> float:
    return cost_per_element(parse([call, "shape=1,1,1080,1920 stride=1"]))
