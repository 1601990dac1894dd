"""What threads gain on an idle machine, and what they cost on a sleepy or a busy one."""

import contextlib
import functools
import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numba

import fastpool
from fastpool._kernels.runtime import prepare_threads

from ..calls import prepared
from ..catalogue import WORKLOADS
from ..timing import median_seconds, ratio_in_turns, seconds_once
from .processes import call_afresh

Run = Callable[[], object]

_BATCHES = {"short": 1, "long": 16}
# It stops by itself, should the benchmark be killed.
_SPIN = "import time; print(flush=True); end = time.time() + 30\nwhile time.time() < end: pass"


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


def two_over_one(name: str) -> float:
    if fastpool.get_num_threads() < 2:
        return math.nan
    measure = functools.partial(median_seconds, duration=0.03)
    return _over_one_thread(measure, prepared(WORKLOADS[name]), 2, rounds=3)


def disturbed(case: str) -> float:
    layer, _, condition = case.partition(" ")
    return _disturbed_on(layer).get(condition, math.nan)


@functools.cache
def _disturbed_on(layer: str) -> dict[str, float]:
    return call_afresh(_disturbed_here, NUMBA_THREADING_LAYER=layer)


def _disturbed_here() -> dict[str, float]:
    try:
        prepare_threads()
        numba.get_num_threads()  # starts the layers that fastpool would leave alone
    except ValueError:  # Numba cannot load this layer here
        return {}
    stem, ratios = WORKLOADS["resnet-stem"], {}
    for length, batch in _BATCHES.items():
        run = prepared(replace(stem, shape=(batch, *stem.shape[1:])))
        ratios[f"paused {length}"] = _over_one_thread(_seconds_after_pause, run, None, rounds=9)
        with _busy_cores():
            ratios[f"busy {length}"] = _over_one_thread(_mean_seconds, run, None, rounds=3)
    return ratios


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
