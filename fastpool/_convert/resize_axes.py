"""Compares what two resizes do along one axis."""

import math
from typing import Any

import numpy as np

from .._spec.arguments import Array
from .._spec.filters import LINEAR
from .._spec.resizing import TIE, AxisResize, Method

_ROUNDING = 2.0**-21  # of a position worked out in float32, relative to the axis's length


# What can differ, from what counts most to what counts least.
RULES = _LENGTH, _FILTER, _OUTSIDE, _POSITIONS, _CELL, _ANTIALIAS, _EDGE, _PHASES, IN_PLACE = (
    "the output's length",
    "the filter",
    "the value outside the input",
    "the outputs' positions",
    "the choice of the nearest cell",
    "the antialiasing",
    "the weight of taps outside the input",
    "the rounding of positions, to 1/1024 of a cell in TensorFlow's bicubic",
    "an axis that a scale leaves as long as it was, which onnxruntime may copy",
)


def difference(
    ours: AxisResize | None, theirs: AxisResize | None, length: int, any_step: bool = False
) -> str | None:
    """Name the first rule that differs, if any does. None is an axis that is left alone.

    With `any_step`, the length stands for others that have as many outputs. No few of those show
    that rounding picks the same nearest cells on all, so the arithmetic must be the same.
    """
    ours, theirs = (None if _copies(rule, length) else rule for rule in (ours, theirs))
    if (ours.outputs if ours else length) != (theirs.outputs if theirs else length):
        return _LENGTH
    if ours is None or theirs is None:
        return None if ours is theirs else _POSITIONS
    if ours.method.filter != theirs.method.filter:
        return _FILTER
    if ours.method.map == "crop" and not _stays_inside(ours, length):
        return _OUTSIDE
    if ours.method.rounding:
        same = np.array_equal(nearest_cells(ours, length), nearest_cells(theirs, length))
        same = same and (not any_step or _arithmetic(ours) == _arithmetic(theirs))
        return None if same else _CELL
    if not np.allclose(_ends(ours, length), _ends(theirs, length), 0, _ROUNDING * length):
        return _POSITIONS
    width = _width(ours, length)
    if not math.isclose(width, _width(theirs, length), rel_tol=_ROUNDING):
        return _ANTIALIAS
    if ours.method.edge != theirs.method.edge and (ours.method.filter, width) != (LINEAR, 1):
        return _EDGE
    if ours.phases != theirs.phases and not _on_phases(ours, length, ours.phases or theirs.phases):
        return _PHASES
    return None


def _arithmetic(rule: AxisResize) -> tuple[Method, str]:
    nothing_to_fuse = rule.method.map == "origin"
    return rule.method, rule.precision.removesuffix("_fused" * nothing_to_fuse)


def _copies(rule: AxisResize | None, length: int) -> bool:
    if rule is None or rule._replace(zero_taps=False).changes_nothing(length):
        return True
    if rule.method.rounding and rule.outputs == length:
        return np.array_equal(nearest_cells(rule, length), np.arange(length))
    return False


def _ends(rule: AxisResize, length: int) -> tuple[float, float]:
    positions = rule.positions(length)
    return positions.first, positions.first + positions.step * (rule.outputs - 1)


def _stays_inside(rule: AxisResize, length: int) -> bool:
    return all(0 <= end <= length - 1 for end in _ends(rule, length))


def _width(rule: AxisResize, length: int) -> float:
    cells, outputs = rule.spacing(length)
    return max(cells / outputs, 1) if rule.method.stretch else 1


def _on_phases(rule: AxisResize, length: int, phases: int) -> bool:
    positions = rule.positions(length)
    return float(positions.first * phases).is_integer() and (positions.step * phases).is_integer()


def nearest_cells(rule: AxisResize, length: int) -> Array:
    """Give the cell that each output copies. Unlike the kernel for this, it compiles nothing."""
    real: Any = np.float32 if rule.is_single else np.float64
    lead, numerator, denominator, start, lag = map(real, rule.positions(length))
    centres = np.arange(rule.outputs, dtype=real) + lead
    if fused := rule.precision == "float32_fused":
        positions = (centres.astype(float) * float(numerator) - float(lag)).astype(real)
    else:
        positions = centres * numerator / denominator + start - lag
    sign = -1 if rule.method.rounding in ("ceil", "half_down") else 1
    biased = sign * positions.astype(float)
    if rule.method.rounding in ("half_up", "half_down"):
        biased += 0.5 + TIE * (rule.precision == "float32_divide")
    cells = sign * np.floor(biased.astype(real) if fused else biased)
    return np.clip(cells, 0, length - 1).astype(np.int64)
