"""The stopwatch."""

import statistics
from collections.abc import Callable
from time import perf_counter


def seconds_once(run: Callable[[], object]) -> float:
    start = perf_counter()
    run()
    return perf_counter() - start


def median_seconds(run: Callable[[], object], duration: float = 0.06) -> float:
    """Warm up with one call, then repeat for `duration` seconds, and at least twice."""
    run()
    deadline = perf_counter() + duration
    samples = [seconds_once(run), seconds_once(run)]
    while perf_counter() < deadline:
        samples.append(seconds_once(run))
    return statistics.median(samples)


def ratio_in_turns(
    measure: Callable[[], float], baseline: Callable[[], float], rounds: int = 3
) -> float:
    """Alternate two measurements, so that both meet the same noise, and divide their medians."""
    measured, baselines = zip(*[(measure(), baseline()) for _ in range(rounds)], strict=True)
    return statistics.median(measured) / statistics.median(baselines)
