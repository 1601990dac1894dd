"""Memory. Kernels cannot allocate, so `tracemalloc` sees all that a call takes."""

import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastpool

from ..calls import as_arrays, first_call, prepared
from ..catalogue import WORKLOADS
from ..functions import FEATURE_MAP, FORWARD_FUNCTIONS, GRADIENT_FUNCTIONS, native_call
from ..inputs import noise
from .scaling import LARGE_CALLS


def _peak_beyond_output(run: Callable[[], Any]) -> int:
    tracemalloc.start()
    try:
        result = run()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return peak - sum(array.nbytes for array in as_arrays(result))


class BeyondOutput:
    """The peak allocation of a call, less its result."""

    params = (*FORWARD_FUNCTIONS, *GRADIENT_FUNCTIONS, "memory-mapped file", *LARGE_CALLS)
    param_names, unit = ("call",), "bytes"

    def setup_cache(self):
        calls = {n: native_call(n, FEATURE_MAP) for n in FORWARD_FUNCTIONS + GRADIENT_FUNCTIONS}
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            np.save(path := Path(folder, "raster.npy"), noise((4000, 4000)))
            calls["memory-mapped file"] = lambda: fastpool.avg_pool(np.load(path, "r"), 10)
            for run in calls.values():
                run()  # the compiler's memory is not the call's
            calls |= {name: first_call(WORKLOADS[name]) for name in LARGE_CALLS}
            return {name: _peak_beyond_output(run) for name, run in calls.items()}

    def track_peak(self, peaks, name):
        return peaks[name]


class WholeProcess:
    params, param_names = ("raster-tenth", "warp-frame"), ("workload",)

    def setup_cache(self):
        for name in self.params:  # fills the kernel cache, so that no peak is the compiler's
            self.setup(name)

    def setup(self, name):
        self.run = prepared(WORKLOADS[name])

    def peakmem_call(self, name):
        self.run()
