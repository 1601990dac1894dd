"""Lists a pooling's windows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from .._spec.arguments import Shape
from .._spec.pooling import Pooling
from .._spec.shapes import Unknown
from .._spec.windows import (
    Adaptive,
    AdaptiveWindows,
    Positions,
    Sliding,
    SlidingWindows,
    Taps,
    unpooled_length,
)

# All that the frameworks' pooling calls, other than fractional ones, are read into.
RegularRule = Sliding | Adaptive
RegularWindows = SlidingWindows | AdaptiveWindows

MOST_WINDOWS = 2**22  # along one axis
_SHOWN = 5  # windows at each end of a printed table


def rules_of(pooling: Pooling) -> Mapping[int, RegularRule]:
    return cast(Mapping[int, RegularRule], pooling.windows)


def divides(pooling: Pooling) -> bool:
    """Tell whether each window's sum is divided by a count of its own."""
    scaled_norm = pooling.operation == "norm" and pooling.divisor is not None
    return pooling.counts and (pooling.operation == "mean" or scaled_norm)


def all_taps(windows: RegularWindows) -> Taps:
    if windows.outputs > MOST_WINDOWS:
        raise ValueError(
            f"shape gives an axis {windows.outputs} windows, and the limit is {MOST_WINDOWS}."
        )
    return windows.taps(np.arange(windows.outputs))


def overhang(windows: SlidingWindows) -> int:
    """Count the cells by which the last window reaches past the axis."""
    reach = unpooled_length(windows.outputs, windows.span, windows.stride, windows.before, 0)
    return max(reach - windows.length, 0) if windows.outputs else 0


@dataclass(frozen=True, eq=False)
class AxisWindows:
    """The windows along one axis. Window `i` reads ``x[starts[i] : stops[i] : dilation]``.

    Attributes
    ----------
    length : int
        Of the input.
    starts, stops : ndarray of int64
        They are equal for a window that has no cell of the input.
    dilation : int
    padding : (int, int)
        How far the windows really reach past each end, with the overhang of ``ceil_mode``.
    divisors : ndarray of int64 or None
        What each window's sum is divided by, on account of this axis. None if it is not divided.
    """

    length: int
    starts: Positions
    stops: Positions
    dilation: int
    padding: tuple[int, int]
    divisors: Positions | None

    def __str__(self) -> str:
        count = len(self.starts)
        columns = {"window": np.arange(count), "start": self.starts, "stop": self.stops}
        if self.divisors is not None:
            columns["divisor"] = self.divisors
        dilation = f", dilation {self.dilation}" if self.dilation > 1 else ""
        heading = f"length {self.length}, padding {self.padding}{dilation}"
        rows = {name: list(_shortened(values)) for name, values in columns.items()}
        width = max((len(cell) for row in rows.values() for cell in row), default=0) + 2
        lines = [f"  {name:7}" + "".join(c.rjust(width) for c in row) for name, row in rows.items()]
        return "\n".join([heading, *lines])


def _shortened(values: Positions) -> Iterator[str]:
    if len(values) > 2 * _SHOWN + 1:
        yield from map(str, values[:_SHOWN])
        yield "..."
        values = values[-_SHOWN:]
    yield from map(str, values)


class WindowTable(dict[int, AxisWindows]):
    """An `AxisWindows` for each pooled axis, by its number.

    A window's whole divisor is the product of its axes' `divisors`, times `divisor`.
    """

    divisor: float = 1

    def __repr__(self) -> str:
        lines = [f"axis {axis}: {windows}" for axis, windows in self.items()]
        if self.divisor != 1:
            lines.append(f"every sum is also divided by {self.divisor:g}")
        return "\n".join(lines)


def list_windows(pooling: Pooling, shape: Shape) -> WindowTable:
    pooling.result_shape(shape)
    table = WindowTable()
    table.divisor = 1 if pooling.divisor is None else pooling.divisor
    for axis, rule in sorted(rules_of(pooling).items()):
        if isinstance(length := shape[axis], Unknown):
            raise ValueError(f"shape must give the length of axis {axis}, which is pooled.")
        windows = rule.on(length)
        first, taps, divisors = all_taps(windows)
        starts = np.clip(first, 0, length)
        stops = np.where(taps > 0, first + (taps - 1) * windows.dilation + 1, starts)
        padding = (
            (windows.before, overhang(windows)) if isinstance(windows, SlidingWindows) else (0, 0)
        )
        table[axis] = AxisWindows(
            length, starts, stops, windows.dilation, padding, divisors if divides(pooling) else None
        )
    return table
