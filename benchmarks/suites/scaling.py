"""How the time grows with the data and with the window."""

import math
from dataclasses import replace
from functools import partial

from ..calls import first_call, prepared
from ..catalogue import WORKLOADS
from ..timing import median_seconds, ratio_in_turns, seconds_once
from ..workload import parse

# Calls for which a plan could be tempted to make tables as large as the data.
LARGE_CALLS = "adaptive-third", "global-backward", "smoothing-backward"
_BEYOND_CACHES = 2**24  # elements


class Tenfold:
    """The time for ten times the data, over that for the original. Both exceed the caches."""

    params, param_names, unit = ("halve-rgb", "box-blur", "blocks-nanmean"), ("workload",), "ratio"

    def track_ratio(self, name):
        workload = WORKLOADS[name]
        batch, channels, height, *others = workload.shape
        height *= -(-_BEYOND_CACHES // math.prod(workload.shape))
        sizes = (replace(workload, shape=(batch, channels, n * height, *others)) for n in (10, 1))
        return ratio_in_turns(*(partial(median_seconds, prepared(each), 0.02) for each in sizes))


class WindowCost:
    """A square window at stride 1, on an image of 1080 by 1920."""

    params = ("max_pool", "avg_pool", "avg_pool passes=backward"), (3, 9, 25, 101)
    param_names = "call", "size"

    def setup(self, call, size):
        self.run = prepared(parse([call, f"shape=1,1,1080,1920 stride=1 size={size}"]))

    def time_call(self, call, size):
        self.run()


class Planning:
    """The first call on a large shape, over a repeated one."""

    params, param_names, unit = LARGE_CALLS, ("workload",), "ratio"

    def track_ratio(self, name):
        run = first_call(WORKLOADS[name])
        return seconds_once(run) / median_seconds(run)
