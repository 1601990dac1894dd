"""Compare each kernel's estimated time with its time on one thread, over the named workloads.

The estimates decide only whether a call is shared among threads, and in what chunks.
"""

import argparse
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import fastpool
from fastpool._runtime import compiler, launch

from .calls import fastpool_call
from .catalogue import WORKLOADS
from .inputs import make_inputs
from .timing import median_seconds

_MATTERS = 2e-6, 2e-3  # seconds; a much shorter job is never shared, and a longer one always


def record_launches(found: list[tuple[str, float, float]]) -> None:
    """From now on, note each launch's kernel, estimated seconds and measured seconds."""
    original = launch.launcher

    def launcher(
        kernel: Any, job: bytes, tasks: int, seconds: float, *more: int, **named: int
    ) -> Any:
        run = original(kernel, job, tasks, seconds, *more, **named)
        key = next(key for key, each in compiler.kernels.items() if each is kernel)
        return partial(timed, re.search(r"fastpool\.([\w.]+)\.", key)[1], seconds, run)

    def timed(module: str, estimate: float, run: Callable[[Any], int], arrays: Any) -> int:
        found.append((module, estimate, median_seconds(partial(run, arrays), 0.01)))
        return run(arrays)

    for name, module in sys.modules.items():
        if name.startswith("fastpool.") and vars(module).get("launcher") is original:
            module.launcher = launcher


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.calibrate", description=__doc__)
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="keep the calls that contain TEXT"
    )
    only, launches, factors = parser.parse_args().only, [], defaultdict(list)
    fastpool.set_num_threads(1)
    record_launches(launches)
    print(f"{'microseconds':28}{'kernel':44}{'estimated':>12}{'measured':>12}")
    for name, workload in WORKLOADS.items():
        if only in f"{name} {workload.describe()}":
            run = fastpool_call(workload, make_inputs(workload)).run
            launches.clear()
            run()
            for module, estimate, measured in launches:
                print(f"{name:28}{module:44}{estimate * 1e6:12.1f}{measured * 1e6:12.1f}")
                if _MATTERS[0] < measured < _MATTERS[1]:
                    factors[module].append(measured / estimate)
    print(f"\n{'multiply the estimate by':44}{'median':>8}{'least':>8}{'most':>8}{'launches':>10}")
    for module, found in sorted(factors.items()):
        figures = statistics.median(found), min(found), max(found)
        print(f"{module:44}{''.join(f'{each:8.2f}' for each in figures)}{len(found):10}")


if __name__ == "__main__":
    main()
