"""Padding that has values: which cell of the input each padded cell repeats."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from .arguments import choose, is_sequence
from .windows import Positions, Sliding

#   border      a a | a b c | c c
#   reflection  b a | a b c | c b
#   mirror      c b | a b c | b a
#   wrap        b c | a b c | a b
Border = Literal["border", "reflection", "mirror", "wrap"]

_BORDERS: dict[str | None, Border | None] = {
    None: None,
    "border": "border",
    "reflection": "reflection",
    "mirror": "mirror",
    "wrap": "wrap",
}


def borders_of(padding_mode: Any, windows: Mapping[int, Sliding]) -> dict[int, Border] | None:
    """Give the axes that are padded with values, if there are any."""
    if padding_mode is None:
        return None
    names = padding_mode if is_sequence(padding_mode) else [padding_mode] * len(windows)
    if len(names) != len(windows):
        raise ValueError(
            f"padding_mode={padding_mode!r} has {len(names)} entries, "
            f"but there are {len(windows)} axes."
        )
    chosen = zip(windows, (choose("padding_mode", name, _BORDERS) for name in names), strict=True)
    return {a: border for a, border in chosen if border and windows[a].padding != (0, 0)} or None


def source_cells(border: Border, positions: Positions, length: int) -> Positions:
    """Give the cell that stands at each position, however far off the axis that is."""
    if border == "border":
        return np.clip(positions, 0, length - 1)
    if border == "wrap":
        return positions % length
    period = 2 * length if border == "reflection" else max(2 * length - 2, 1)
    phase = positions % period
    return np.where(phase < length, phase, period - phase - (border == "reflection"))


def without_padding(rule: Sliding, length: int, outputs: range) -> tuple[Positions, Sliding]:
    """Give the positions that some windows read, and the rule that pools a list of those cells."""
    (before, after), count = rule.pads(length), len(outputs)
    first, span = outputs.start * rule.stride - before, (count - 1) * rule.stride + rule.span
    if span <= 2 * count * rule.size:
        positions, plain = np.arange(first, first + span), replace(rule, padding=(0, 0))
    else:  # most cells in between are not read
        taps = np.arange(count)[:, None] * rule.stride + np.arange(rule.size) * rule.dilation
        positions, plain = (
            first + taps.ravel(),
            Sliding(rule.size, rule.size, 1, (0, 0), rule.rounding),
        )
    # What rounding up adds past the padding has no value. It is all in the last window.
    return positions[positions < length + after], plain
