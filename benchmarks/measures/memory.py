"""Memory beyond the output. Kernels cannot allocate, so `tracemalloc` sees all of it."""

import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastpool

from ..calls import as_arrays
from ..figures import GRADIENT_FUNCTIONS
from ..functions import native_call
from ..inputs import noise
from .throughput import FEATURE_MAP


def beyond_output(case: str) -> int:
    if case == "worst gradient":
        return max(map(beyond_output, GRADIENT_FUNCTIONS))
    if case != "memory-mapped file":
        return _peak_beyond_output(native_call(case, FEATURE_MAP))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        np.save(path := Path(folder, "raster.npy"), noise((4000, 4000)))
        return _peak_beyond_output(lambda: fastpool.avg_pool(np.load(path, mmap_mode="r"), 10))


def _peak_beyond_output(run: Callable[[], Any]) -> int:
    run()  # the compiler's memory is not the call's
    tracemalloc.start()
    try:
        result = run()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return peak - sum(array.nbytes for array in as_arrays(result))
