"""The time of a call."""

import math
from dataclasses import replace

from ..calls import prepared
from ..catalogue import GROUPS, WORKLOADS
from ..functions import FEATURE_MAP, FORWARD_FUNCTIONS, GRADIENT_FUNCTIONS, native_call, tiny_calls
from ..processes import AVX2, call_afresh, has_avx2
from ..timing import median_seconds
from ..workload import CHOICES

_POOLING_APIS = tuple(api for api in CHOICES["api"] if api != "pillow")


class Workloads:
    """Every workload of the race. One on new shapes is timed for its whole stream of them."""

    params, param_names = list(WORKLOADS), ("workload",)

    def setup(self, name):
        self.run = prepared(WORKLOADS[name])

    def time_call(self, name):
        self.run()


def _seconds_of(*names: str) -> dict[str, float]:
    return {name: median_seconds(prepared(WORKLOADS[name])) for name in names}


class Avx2:
    """The same on a CPU without AVX-512, which Numba can be told only as it starts."""

    params = (*(workload.name for workload in GROUPS["core"]), "halve-uint8")
    param_names, unit = ("workload",), "seconds"

    def setup_cache(self):
        return call_afresh(_seconds_of, *self.params, **AVX2) if has_avx2() else {}

    def track_call(self, seconds, name):
        return seconds.get(name, math.nan)


class Functions:
    params, param_names = FORWARD_FUNCTIONS + GRADIENT_FUNCTIONS, ("function",)

    def setup(self, name):
        self.run = native_call(name, FEATURE_MAP)
        self.run()

    def time_call(self, name):
        self.run()


class Overhead:
    params, param_names = _POOLING_APIS, ("api",)

    def setup(self, api):
        self.run = prepared(replace(WORKLOADS["tiny-call"], api=api))

    def time_max_pool(self, api):
        self.run()


class EveryFunction:
    params, param_names = (*_POOLING_APIS, "grad"), ("api",)

    def setup(self, api):
        self.calls = tiny_calls(api)
        self.time_one_tiny_call_of_each(api)

    def time_one_tiny_call_of_each(self, api):
        for call in self.calls:
            call()
