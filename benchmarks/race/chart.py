"""The results as a bar chart."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from .report import Results, summarise

_WON, _LOST = "#2b6cb0", "#c53030"
_ROW_INCHES = 0.2


def draw_chart(results: Results, setting: Sequence[str], path: Path) -> None:
    from matplotlib.figure import Figure

    groups = {group: [each for each in found if each.speedup] for group, found in results.items()}
    groups = {group: outcomes for group, outcomes in groups.items() if outcomes}
    if not groups:
        return
    heights = [len(outcomes) + 0.5 for outcomes in groups.values()]
    inches = _ROW_INCHES * (sum(heights) + 2 * len(groups)) + 1.1
    figure = Figure((9, inches), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for panel, (group, outcomes) in zip(panels, groups.items(), strict=True):
        for row, outcome in enumerate(outcomes):
            speedup = outcome.speedup
            panel.barh(row, speedup - 1, left=1, color=_WON if speedup >= 1 else _LOST)
            label = f"  {speedup:.2f}x {outcome.fastest_peer}"
            panel.text(max(speedup, 1), row, label, va="center", fontsize=8)
        panel.set_yticks(range(len(outcomes)), [each.workload.name for each in outcomes], size=8)
        panel.set_ylim(len(outcomes) - 0.25, -0.75)
        panel.set_title(f"{group}: {summarise(outcomes)}", loc="left", fontsize=9, weight="bold")
        panel.axvline(1, color="black", linewidth=0.8)
        panel.spines[["top", "right"]].set_visible(False)
    speedups = [each.speedup for outcomes in groups.values() for each in outcomes]
    bottom = panels[-1]
    bottom.set_xscale("log", base=2)
    bottom.set_xlim(0.8 * min(1, *speedups), 3 * max(1, *speedups))  # with room for the labels
    bottom.xaxis.set_major_formatter("{x:g}x")
    bottom.set_xlabel("fastpool's speed-up over the fastest peer")
    footer = "\n".join(textwrap.fill(line, 150) for line in setting)
    figure.supxlabel(footer, fontsize=7, color="dimgrey")
    figure.savefig(path, dpi=120)
