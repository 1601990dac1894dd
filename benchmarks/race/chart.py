"""The results as a chart: a row for each group, and a dot for each workload."""

import statistics
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .report import Results

_WON, _LOST = "#2b6cb0", "#c53030"
_SMALLEST, _LARGEST = 0.25, 32  # speed-ups that are drawn to scale
_LOSS_LABEL = {"color": _LOST, "fontsize": 7, "ha": "right", "va": "center"}


def draw_chart(results: Results, setting: Sequence[str], path: Path) -> None:
    from matplotlib.figure import Figure

    groups = {group: [each for each in found if each.speedup] for group, found in results.items()}
    groups = {group: outcomes for group, outcomes in groups.items() if outcomes}
    if not groups:
        return
    figure = Figure((9, 1.3 + 0.3 * len(groups)), layout="constrained")
    panel, labels, least = figure.subplots(), [], 0.7
    for row, (group, outcomes) in enumerate(groups.items()):
        heights = row + np.linspace(-0.35, 0.35, len(outcomes) + 2)[1:-1]
        losses = sorted(each.speedup for each in outcomes if each.speedup < 1)
        for height, outcome in zip(heights, outcomes, strict=True):
            speedup = min(max(outcome.speedup, _SMALLEST), _LARGEST)
            marker = "o" if speedup == outcome.speedup else ">" if speedup > 1 else "<"
            panel.plot(speedup, height, marker, color=_WON if speedup >= 1 else _LOST, ms=4)
            if losses and outcome.speedup == losses[0]:
                worst = f"{outcome.workload.name} {outcome.speedup:.2f}x"
                panel.text(0.95 * speedup, height, worst, **_LOSS_LABEL)
                least = min(least, speedup / 3)
        mean = statistics.geometric_mean(each.speedup for each in outcomes)
        panel.vlines(min(mean, _LARGEST), row - 0.4, row + 0.4, "black", linewidth=2)
        labels.append(f"{group}: {mean:.1f}x, {len(losses)} of {len(outcomes)} lost")
        panel.axhspan(row - 0.5, row + 0.5, color="0.95" if row % 2 else "white", zorder=0)
    panel.set_yticks(range(len(groups)), labels, size=9)
    panel.set_ylim(len(groups) - 0.5, -0.5)
    panel.axvline(1, color="black", linewidth=0.8)
    panel.spines[["top", "right"]].set_visible(False)
    panel.set_xscale("log", base=2)
    panel.set_xlim(least, 1.1 * _LARGEST)
    panel.xaxis.set_major_formatter("{x:g}x")
    panel.set_xlabel("Speed-up over the fastest peer: each workload, and the geometric mean (bar)")
    footer = "\n".join(textwrap.fill(line, 150) for line in setting)
    figure.supxlabel(footer, fontsize=7, color="dimgrey")
    figure.savefig(path, dpi=120)
