"""How well planners foresee their kernels' time, which decides whether a call is shared."""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import fastpool
from fastpool._runtime import launch

from ..calls import fastpool_call
from ..catalogue import WORKLOADS
from ..inputs import make_inputs
from ..timing import median_seconds


def _record_launches(found: list[tuple[float, float]]) -> None:
    """From now on, note each launch's measured and estimated seconds."""
    original = launch.launcher

    def launcher(kernel: Any, job: bytes, tasks: int, seconds: float, *more: int) -> Any:
        return partial(timed, seconds, original(kernel, job, tasks, seconds, *more))

    def timed(estimate: float, run: Callable[[Any], int], arrays: Any) -> int:
        found.append((median_seconds(partial(run, arrays), 0.01), estimate))
        return run(arrays)

    for name, module in sys.modules.items():
        if name.startswith("fastpool.") and vars(module).get("launcher") is original:
            module.launcher = launcher


class LongestLaunch:
    """The factor by which the estimate misses the time on one thread. Two is close enough."""

    params, param_names, unit = list(WORKLOADS), ("workload",), "ratio"

    def track_error(self, name):
        launches, workload = [], WORKLOADS[name]
        fastpool.set_num_threads(1)
        _record_launches(launches)
        fastpool_call(workload, make_inputs(workload)).run()
        measured, estimated = max(launches, default=(math.nan, 1))
        return max(measured / estimated, estimated / measured)
