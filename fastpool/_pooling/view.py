"""Sees an array as the ``(*outer, planes, rows, columns, channels)`` that pooling loops walk.

Each of those is a *dimension*: some axes that follow on from one another in memory, or none.
Planes and channels have no windows. A view knows no lengths, but for a rough count of channels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._spec.arguments import Shape
from .._spec.windows import (
    Adaptive,
    Rule,
    Sliding,
    SlidingWindows,
    Transposed,
    TransposedWindows,
    Windows,
)

UNPOOLED = Sliding(1)
GLOBAL = Adaptive(1)
FEW_CHANNELS = 4  # the most that a kernel is specialised for


class Dimension(NamedTuple):
    axes: Shape = ()  # from the slowest in memory
    rule: Rule | Transposed = UNPOOLED

    @property
    def pooled(self) -> bool:
        return self.rule is not UNPOOLED

    @property
    def sliding(self) -> Sliding | SlidingWindows | None:
        return self.rule if isinstance(self.rule, Sliding | SlidingWindows) else None

    def length(self, shape: Shape) -> int:
        length = 1
        for axis in self.axes:  # several times as quick as `math.prod`
            length *= shape[axis]
        return length

    def windows(self, shape: Shape, result_shape: Shape) -> Windows | TransposedWindows:
        length, outputs, rule = self.length(shape), self.length(result_shape), self.rule
        if isinstance(rule, Transposed):
            return rule.between(length, outputs)
        windows = rule.on(length)
        return windows if windows.outputs == outputs else replace(windows, outputs=outputs)

    def most_taps(self, shape: Shape, result_shape: Shape) -> int:
        """Bound the cells of a window that lie on the input."""
        if self.rule is UNPOOLED:
            return 1
        length = self.length(shape)
        taps = self.rule.most_taps(length, self.length(result_shape))
        return taps if taps < length else length


class View(NamedTuple):
    outer: tuple[Dimension, ...]  # the fastest first
    planes: Dimension
    rows: Dimension
    columns: Dimension
    channels: Dimension
    least_channels: int = 1  # exact if they are few, and otherwise over half of them
    contiguous: bool = True  # a row's columns and channels are one run of memory
    shrinks: bool = False  # transposed adaptive windows have fewer outputs than cells

    @property
    def dimensions(self) -> tuple[Dimension, ...]:
        return self.channels, self.columns, self.rows, self.planes, *self.outer

    @property
    def known_channels(self) -> int:
        """The number of channels if they are few, or else 0."""
        return self.least_channels if self.least_channels <= FEW_CHANNELS else 0

    @property
    def layered(self) -> bool:
        """Whether windows reach along an outer dimension."""
        return any(dimension.pooled for dimension in self.outer)

    def most_layers(self, shape: Shape, result_shape: Shape) -> int:
        return math.prod([dimension.most_taps(shape, result_shape) for dimension in self.outer])

    def with_channels_as_columns(self) -> View:
        return _assign([each for each in reversed(self.dimensions) if each.axes], Dimension())


def round_channels(count: int) -> int:
    """Give the `least_channels` that stands for a count."""
    return count if count <= FEW_CHANNELS else max(1 << count.bit_length() - 1, FEW_CHANNELS + 1)


def view_of(
    rules: Sequence[Rule], indexed: Shape, order: Sequence[int], breaks: Shape = ()
) -> View:
    """Merge axes into dimensions. `breaks` are the axes that do not follow on from the last."""
    merged: list[Dimension] = []
    for axis in order:
        rule = next((known for known in (UNPOOLED, GLOBAL) if known == rules[axis]), rules[axis])
        if merged and axis not in breaks and _can_join(merged[-1], axis, rule, indexed):
            merged[-1] = Dimension((*merged[-1].axes, axis), rule)
        else:
            merged.append(Dimension((axis,), rule))
    has_channels = len(merged) > 1 and merged[-2].pooled and not merged[-1].pooled
    channels = merged.pop() if has_channels else Dimension()
    return _assign(merged, channels)


def _can_join(slower: Dimension, axis: int, rule: Rule, indexed: Shape) -> bool:
    if rule != slower.rule or rule not in (UNPOOLED, GLOBAL, Transposed(GLOBAL)):
        return False
    last = slower.axes[-1]
    if last in indexed and axis in indexed:  # the indices must follow on too
        return indexed.index(axis) == indexed.index(last) + 1
    return last not in indexed and axis not in indexed


def _assign(dimensions: list[Dimension], channels: Dimension) -> View:
    columns = dimensions.pop() if dimensions else Dimension()
    rows = dimensions.pop() if dimensions else Dimension()
    planes = dimensions.pop() if dimensions and not dimensions[-1].pooled else Dimension()
    return View(tuple(reversed(dimensions)), planes, rows, columns, channels)
