"""Race fastpool against whichever peers are installed, checking every result."""

import argparse
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import fastpool

from ..catalogue import GROUPS
from ..processes import AVX2, WITHOUT_TBB
from ..workload import Unsupported, Workload, parse
from . import report
from .chart import draw_chart
from .check import WrongResult
from .contest import race
from .floor import start_threads
from .peers import PEERS, load_installed
from .sweep import FEWEST_ELEMENTS, draw_workloads


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.race", description=__doc__)
    add, cores = parser.add_argument, fastpool.get_num_threads()
    add("call", nargs="*", help="a call of your own: max_pool shape=1,64,56,56 size=3 stride=2")
    add("--group", action="append", choices=GROUPS, help="may be repeated; default: all")
    add("--only", default="", metavar="TEXT", help="keep the names and calls that contain TEXT")
    add("--peer", action="append", choices=PEERS, help="may be repeated; default: all installed")
    add("--threads", type=int, default=cores, choices=range(1, cores + 1), metavar="N")
    add("--avx2", action="store_true", help="as on an x86 CPU without AVX-512")
    add("--without-tbb", action="store_true", help="on the threads that macOS and Arm have")
    add("--rounds", type=int, default=3, metavar="N", help="turns for each library (default: 3)")
    add("--sweep", type=int, default=0, metavar="N", help="race N workloads drawn at random")
    add("--seed", type=int, default=0, metavar="S", help="of the sweep (default: 0)")
    add("--max-elements", type=float, default=1e7, metavar="N", help="of the sweep (default: 1e7)")
    add("--list", action="store_true", help="print the chosen calls and stop")
    add("--output", type=Path, metavar="DIR", help="write race.md and race.png there")
    return parser


def _choose_workloads(options: argparse.Namespace) -> dict[str, list[Workload]]:
    if options.rounds < 1 or options.max_elements < FEWEST_ELEMENTS:
        raise ValueError(f"--rounds must be at least 1, and --max-elements {FEWEST_ELEMENTS}.")
    named = tuple(options.group or ())  # "gradients" brings "gradients-backward" along
    groups = {group: found for group, found in GROUPS.items() if group.startswith(named)}
    if options.call:
        groups["described"] = [parse([*options.call, "name=described"])]
    if options.sweep:
        groups["sweep"] = draw_workloads(options.sweep, options.seed, options.max_elements)
    chosen = {
        group: kept
        for group, workloads in (groups or GROUPS).items()
        if (kept := [one for one in workloads if options.only in f"{one.name} {one.describe()}"])
    }
    if not chosen:
        raise ValueError("no workload was chosen; --list shows them all.")
    return chosen


def _race_all(
    groups: dict[str, list[Workload]], peers: list[str], options: argparse.Namespace
) -> tuple[report.Results, list[str]]:
    """Print each outcome as it comes. A failure does not stop the rest."""
    queue = [(group, workload) for group, workloads in groups.items() for workload in workloads]
    results: report.Results = {}
    failures = []
    print(" " * 8 + report.terminal_line(report.headings(peers)))
    for number, (group, workload) in enumerate(queue, 1):
        if group not in GROUPS:
            print(f"{'':8}{workload.describe()}")
        print(f"{number}/{len(queue)}".ljust(8), end="", flush=True)
        try:
            outcome = race(workload, peers, options.threads, options.rounds)
        except (WrongResult, Unsupported, ValueError, TypeError) as error:
            failures.append(f"{workload.name} failed: {str(error) or 'fastpool has no such call.'}")
            print(failures[-1])
        else:
            results.setdefault(group, []).append(outcome)
            print(report.terminal_line(report.cells(outcome, peers)))
    return results, failures


def main() -> int:
    parser = _make_parser()
    options = parser.parse_args()
    settings = (AVX2 if options.avx2 else {}) | (WITHOUT_TBB if options.without_tbb else {})
    if not settings.items() <= os.environ.items():  # libraries read these as they are imported
        command = [sys.executable, "-m", __package__, *sys.argv[1:]]
        return subprocess.run(command, env=os.environ | settings).returncode
    try:
        groups = _choose_workloads(options)
    except ValueError as error:
        parser.error(str(error))
    if options.list:
        for workloads in groups.values():
            print(*(f"{each.name:28}{each.describe()}" for each in workloads), sep="\n")
        return 0
    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
    versions = load_installed(options.peer or list(PEERS))
    setting = report.describe_setting(versions, options.threads, start_threads(options.threads))
    print(*setting, sep="\n")
    results, failures = _race_all(groups, list(versions), options)
    print(*report.summaries(results), *failures, sep="\n")
    if options.output:
        page = report.markdown(results, list(versions), [*setting, *failures])
        (options.output / "race.md").write_text(page, encoding="utf-8")
        if find_spec("matplotlib"):
            draw_chart(results, setting, options.output / "race.png")
        else:
            print("Install matplotlib to get the chart as well.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
