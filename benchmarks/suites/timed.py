"""Calls that asv measures itself, each in its own process and with statistics."""

from dataclasses import replace

from ..calls import prepared
from ..catalogue import WORKLOADS
from ..functions import tiny_calls
from ..workload import CHOICES


class _Workloads:
    param_names = ("workload",)

    def setup(self, name):
        self.run = prepared(WORKLOADS[name])


class Headline(_Workloads):
    params = ("resnet-stem", "warp-frame")

    def time_call(self, name):
        self.run()


class PeakMemory(_Workloads):
    params = ("raster-tenth", "warp-frame")

    def setup_cache(self):
        for name in self.params:  # fills the kernel cache, so that no peak is the compiler's
            self.setup(name)

    def peakmem_process(self, name):
        self.run()


class Overhead:
    params, param_names = CHOICES["api"], ("api",)

    def setup(self, api):
        self.run = prepared(replace(WORKLOADS["tiny-call"], api=api))

    def time_max_pool(self, api):
        self.run()


class EveryFunction:
    params, param_names = (*CHOICES["api"], "grad"), ("api",)

    def setup(self, api):
        self.calls = tiny_calls(api)
        self.time_one_tiny_call_of_each(api)

    def time_one_tiny_call_of_each(self, api):
        for call in self.calls:
            call()
