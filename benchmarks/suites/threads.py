"""What threads gain on an idle machine, and what they cost on a sleepy or a busy one."""

import contextlib
import functools
import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import fastpool

from ..calls import prepared
from ..catalogue import WORKLOADS
from ..processes import WITHOUT_TBB, call_afresh
from ..timing import median_seconds, ratio_in_turns, seconds_once

Run = Callable[[], object]

_TEAMS = {"default": {}, "without TBB": WITHOUT_TBB}
_WORKLOADS = "resnet-stem", "warp-features", "warp-frame", "resnet-stem-batch"
# It stops by itself, should the benchmark be killed.
_SPIN = "import time; print(flush=True); end = time.time() + 30\nwhile time.time() < end: pass"


class OverOneThread:
    """A call's time over that on one thread. When idle it has two, so 0.5 is perfect."""

    params = list(_TEAMS), ("idle", "paused", "busy"), _WORKLOADS
    param_names, unit = ("threads", "machine", "workload"), "ratio"

    def setup_cache(self):
        return {team: call_afresh(_measure, **settings) for team, settings in _TEAMS.items()}

    def track_ratio(self, ratios, team, machine, name):
        return ratios[team].get(f"{machine} {name}", math.nan)


def _measure() -> dict[str, float]:
    ratios = {}
    with ThreadPoolExecutor(1) as other:  # another thread is alive, as under Jupyter
        other.submit(int).result()
        for name in _WORKLOADS if fastpool.get_num_threads() > 1 else ():
            run = prepared(WORKLOADS[name])
            idle = functools.partial(median_seconds, duration=0.03)
            ratios[f"idle {name}"] = _over_one_thread(idle, run, 2, rounds=3)
            ratios[f"paused {name}"] = _over_one_thread(_seconds_after_pause, run, None, rounds=9)
            with _busy_cores():
                ratios[f"busy {name}"] = _over_one_thread(_mean_seconds, run, None, rounds=3)
    return ratios


def _over_one_thread(
    measure: Callable[[Run], float], run: Run, threads: int | None, rounds: int
) -> float:
    def limited_to(count: int | None) -> float:
        fastpool.set_num_threads(count)
        try:
            return measure(run)
        finally:
            fastpool.set_num_threads(None)

    return ratio_in_turns(lambda: limited_to(threads), lambda: limited_to(1), rounds)


def _seconds_after_pause(run: Run) -> float:
    time.sleep(0.02)
    return seconds_once(run)


def _mean_seconds(run: Run) -> float:
    """A median would hide the occasional stall, which is the cost of a busy machine."""
    total, calls = 0.0, 0
    while total < 0.06:
        total, calls = total + seconds_once(run), calls + 1
    return total / calls


@contextlib.contextmanager
def _busy_cores() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(fastpool.get_num_threads()):
            command = [sys.executable, "-S", "-c", _SPIN]
            spinner = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(spinner.kill)
            spinner.stdout.readline()  # it has started
        yield
