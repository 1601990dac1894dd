"""How the time grows with the data and with the window."""

from dataclasses import replace
from functools import partial

from ..calls import prepared
from ..catalogue import WORKLOADS
from ..timing import median_seconds, ratio_in_turns
from ..workload import parse
from .throughput import cost_per_element


def tenfold(name: str) -> float:
    original = WORKLOADS[name]
    batch, channels, height, *others = original.shape
    taller = replace(original, shape=(batch, channels, 10 * height, *others))
    return ratio_in_turns(
        *(partial(median_seconds, prepared(each), 0.02) for each in (taller, original))
    )


def window_cost(call: str) -> float:
    return cost_per_element(parse([call, "shape=1,1,1080,1920 stride=1"]))
