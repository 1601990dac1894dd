"""The wall time of whole scripts."""

import functools
import tempfile

from ..timing import seconds_once
from .processes import run_script

_ROUNDS = 2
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


@functools.cache
def _rounds() -> list[dict[str, float]]:
    rounds = []
    for _ in range(_ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            run = functools.partial(run_script, NUMBA_CACHE_DIR=cache)
            scripts = {case: functools.partial(run, code) for case, code in _SCRIPTS.items()}
            rounds.append({case: seconds_once(script) for case, script in scripts.items()})
    return rounds


def script_seconds(case: str) -> float:
    return min(seconds[case] for seconds in _rounds())


def over_trivial_jit(case: str) -> float:
    return script_seconds(case) / script_seconds("trivial jit")
