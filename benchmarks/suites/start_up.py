"""The wall time of whole scripts, and how much gets compiled."""

import functools
import tempfile
from pathlib import Path

from ..calls import prepared
from ..processes import call_afresh, run_script
from ..timing import seconds_once
from ..workload import Workload

_POOL_ONCE = """
import numpy as np, fastpool
x = np.random.default_rng(0).random((1, 64, 112, 112), np.float32)
fastpool.max_pool(x, (3, 3), stride=2, padding=1)
"""
# In this order, so that the cold call fills the cache for the next.
_SCRIPTS = {
    "import numba": "import numba",
    "import fastpool": "import fastpool",
    "trivial jit": "import numba; numba.njit(lambda x: x + 1)(1)",
    "cold call": _POOL_ONCE,
    "cached call": _POOL_ONCE,
}
_SHAPES = [
    (1, 64, 112, 112),
    (2, 24, 13, 19),
    (1, 200, 57, 31),
    (5, 3, 224, 225),
    (1, 1, 601, 1003),
    (3, 10, 7, 7),
]
_SERIES = {
    "pooling shapes": [Workload("max_pool", each, size=3, stride=2, padding=1) for each in _SHAPES],
    "sampling shapes": [Workload("grid_sample", each) for each in _SHAPES],
    "sizes 1 to 100": [Workload("max_pool", (1, 2, 200, 200), size=n) for n in range(1, 101)],
}


class Script:
    params, param_names, unit = list(_SCRIPTS), ("script",), "seconds"

    def setup_cache(self):
        rounds = []
        for _ in range(2):
            with tempfile.TemporaryDirectory() as cache:
                run = functools.partial(run_script, NUMBA_CACHE_DIR=cache)
                scripts = {name: functools.partial(run, code) for name, code in _SCRIPTS.items()}
                rounds.append({name: seconds_once(script) for name, script in scripts.items()})
        return rounds

    def track_wall_time(self, rounds, name):
        return min(seconds[name] for seconds in rounds)


def _kernels_added(series: str, cache: str) -> int:
    counts = []
    for workload in _SERIES[series]:
        prepared(workload)
        counts.append(len(list(Path(cache).rglob("*.kernel"))))
    return counts[-1] - counts[0]


class Compiles:
    """The kernels that a series of calls needs after its first."""

    params, param_names, unit = list(_SERIES), ("series",), "kernels"

    def track_count(self, series):
        with tempfile.TemporaryDirectory() as cache:
            return call_afresh(_kernels_added, series, cache, NUMBA_CACHE_DIR=cache)
