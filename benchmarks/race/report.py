"""The results in words: lines for a terminal, and a Markdown page."""

import platform
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import llvmlite.binding
import numba

import fastpool

from .contest import Outcome

Results = dict[str, list[Outcome]]  # by group


def describe_setting(versions: dict[str, str], threads: int, layer: str) -> list[str]:
    """Give a line on the hardware and one on the software."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.processor()
    target = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    ours = {"fastpool": fastpool.__version__, "numba": numba.__version__}
    software = {"Python": platform.python_version(), **ours, **versions}
    return [
        f"{processor}, compiled for {target}, {platform.system()}, threads: {threads} ({layer})",
        ", ".join(f"{name} {version}" for name, version in software.items()),
    ]


def headings(peers: Sequence[str]) -> list[str]:
    return ["microseconds", *peers, "floor", "fastpool", "speed-up", "notes"]


def cells(outcome: Outcome, peers: Sequence[str]) -> list[str]:
    times = dict.fromkeys(outcome.differing, "differs")
    times |= {name: f"{seconds * 1e6:.1f}" for name, seconds in outcome.seconds.items()}
    notes, against = [] if outcome.checked else ["unchecked"], outcome.workload.against
    if outcome.speedup and outcome.speedup < 1:
        notes.append(f"LOST to {outcome.fastest_peer}")
    if against != outcome.fastest_peer and (speedup := outcome.speedup_over(against)):
        notes.append(f"{speedup:.2f}x {against}")
    return [
        outcome.workload.name,
        *(times.get(name, "-") for name in (*peers, "floor", "fastpool")),
        f"{outcome.speedup:.2f}" if outcome.speedup else "no peer",
        "; ".join(notes),
    ]


def terminal_line(row: Sequence[str]) -> str:
    name, *numbers, notes = row
    return f"{name:28}{''.join(f'{number:>13}' for number in numbers)}  {notes}".rstrip()


def summarise(outcomes: Sequence[Outcome]) -> str:
    speedups = {each.workload.name: each.speedup for each in outcomes if each.speedup}
    if not speedups:
        return "no peer to compare with"
    worst = min(speedups, key=speedups.__getitem__)
    return (
        f"geometric mean {statistics.geometric_mean(speedups.values()):.2f}x, "
        f"worst {speedups[worst]:.2f}x ({worst}), "
        f"{sum(speedup < 1 for speedup in speedups.values())} of {len(speedups)} lost"
    )


def summaries(results: Results) -> list[str]:
    if len(results) > 1:
        results = {**results, "all": [each for group in results.values() for each in group]}
    return [f"{group}: {summarise(outcomes)}" for group, outcomes in results.items()]


def markdown(results: Results, peers: Sequence[str], setting: Sequence[str]) -> str:
    lines = ["# fastpool against its peers", "", *(f"- {line}" for line in setting), ""]
    lines += ["The speed-up is the fastest peer's time divided by fastpool's.", ""]
    lines += [f"- {line}" for line in summaries(results)]
    for group, outcomes in results.items():
        entered = {name for each in outcomes for name in (*each.seconds, *each.differing)}
        columns = [peer for peer in peers if peer in entered]
        rows = [
            [*headings(columns), "call"],
            ["---", *["---:"] * (len(columns) + 3), "---", "---"],
            *([*cells(each, columns), f"`{each.workload.describe()}`"] for each in outcomes),
        ]
        lines += ["", f"## {group}", "", *(f"| {' | '.join(row)} |" for row in rows)]
    return "\n".join([*lines, ""])
