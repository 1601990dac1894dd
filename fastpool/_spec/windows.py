"""Window geometry along one axis: output lengths, padding, taps and divisors.

A *rule* (`Sliding`, `Adaptive`, `Fractional`) is what the caller asked for, and knows no length.
``rule.on(length)`` places it on an axis, and gives the *windows* there.

Windows do their arithmetic on whatever they are given: integers, NumPy arrays, or the vectors of a
kernel that is being compiled. So kernels, gradients and dask all use these same formulas.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.int64]
Integers = Any  # an int, an array of them, or a kernel's vector

# How to count the windows of an axis that they do not divide.
#   floor      whole windows only
#   ceil       a last, partial one as well, unless it would start in the padding
#   ceil_keep  that one even so, and a negative quotient rounds toward zero (Paddle)
#   truncate   floor, but a negative quotient rounds toward zero (Paddle, ONNX)
Rounding = Literal["floor", "ceil", "ceil_keep", "truncate"]

# Which taps an average divides by. Those past the padding, from rounding up, never count.
#   real       those on the input
#   padded     those on the input or its padding
#   symmetric  as padded, but taking the padding after to equal that before (Paddle)
Counting = Literal["real", "padded", "symmetric"]

# As much padding as gives ``ceil(length / stride)`` windows. An odd cell goes after, or before.
SamePadding = Literal["same", "same_lower"]


def _at_least_zero(number: Integers) -> Integers:
    return number & ~(number >> 63)  # unlike max, this works on every kind of `Integers`


class Taps(NamedTuple):
    """The cells of a window that lie on the input. They are a dilation apart."""

    first: Integers  # meaningless if there are none
    taps: Integers
    divisor: Integers  # of an average


@dataclass(frozen=True, slots=True)
class Sliding:
    """Evenly spaced windows of one size."""

    size: int
    stride: int = 1
    dilation: int = 1
    padding: tuple[int, int] | SamePadding = (0, 0)
    rounding: Rounding = "floor"
    counting: Counting = "real"

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def centred(self) -> bool:
        """Whether there is one window about each cell."""
        half = self.span // 2
        pads = (half, half), "same", "same_lower"
        return self.stride == 1 and self.size % 2 == 1 and self.padding in pads

    @property
    def counts_every_tap(self) -> bool:
        """Whether every window's divisor is `size`, on any length."""
        # With "truncate", a window may be longer than the whole padded axis.
        if self.rounding != "floor" and self.stride > 1:
            return False
        return self.counting == "padded" or self.padding == (0, 0)

    def most_taps(self, length: int, outputs: int) -> int:
        return self.size

    def most_advance(self, length: int, outputs: int) -> int:
        """Bound how much later than the one before a window starts."""
        return self.stride

    def pads(self, length: int) -> tuple[int, int]:
        """Give the cells of padding before and after an axis."""
        if not isinstance(self.padding, str):
            return self.padding
        total = max(0, (-(-length // self.stride) - 1) * self.stride + self.span - length)
        before = total // 2 if self.padding == "same" else total - total // 2
        return before, total - before

    def count(self, length: int) -> int:
        """Count the windows on an axis. If they are far too long for it, this is negative."""
        padding, stride, rounding = self.padding, self.stride, self.rounding
        before, after = self.pads(length) if isinstance(padding, str) else padding
        room = before + length + after - (self.size - 1) * self.dilation - 1
        if rounding == "floor":
            return room // stride + 1
        if rounding != "truncate":
            room += stride - 1
        if room < 0 and rounding in ("ceil_keep", "truncate"):
            return 1 - -room // stride
        count = room // stride + 1
        starts_in_padding = count > 0 and (count - 1) * stride >= before + length
        return count - 1 if rounding == "ceil" and starts_in_padding else count

    def counted_pads(self, length: int) -> tuple[int, int]:
        """Give the cells before and after an axis that a divisor counts."""
        before, after = (0, 0) if self.counting == "real" else self.pads(length)
        return before, before if self.counting == "symmetric" else after

    def on(self, length: int) -> SlidingWindows:
        steps = self.size, self.stride, self.dilation, self.pads(length)[0]
        return SlidingWindows(length, self.count(length), *steps, *self.counted_pads(length))


@dataclass(frozen=True, slots=True)
class SlidingWindows:
    """Window `i` starts at ``i * stride - before``."""

    length: Integers
    outputs: Integers
    size: Integers
    stride: Integers = 1
    dilation: Integers = 1
    before: Integers = 0
    counted_before: Integers = 0  # cells off each end of the axis that a divisor counts
    counted_after: Integers = 0

    @property
    def span(self) -> Integers:
        return (self.size - 1) * self.dilation + 1

    def taps(self, output: Integers) -> Taps:
        start = output * self.stride - self.before

        def within(low: Integers, high: Integers) -> tuple[Integers, Integers]:
            """Count the taps below `low`, and those from there up to `high`."""
            skipped = (_at_least_zero(low - start) + self.dilation - 1) // self.dilation
            beyond = (_at_least_zero(start + self.span - high) + self.dilation - 1) // self.dilation
            return skipped, _at_least_zero(self.size - skipped - beyond)

        skipped, taps = within(0, self.length)
        divisor = within(-self.counted_before, self.length + self.counted_after)[1]
        return Taps(start + skipped * self.dilation, taps, divisor)

    def whole(self) -> tuple[Integers, Integers]:
        """Give the first window that lies wholly on the input, and the one after the last."""
        first = (_at_least_zero(self.before) + self.stride - 1) // self.stride
        room = self.length + self.before - self.span + self.stride
        return first, _at_least_zero(room) // self.stride

    def part(self, outputs: range) -> tuple[slice, SlidingWindows]:
        """Give the input that some neighbouring windows read, and those windows on it."""
        first = outputs.start * self.stride - self.before
        end = first + (len(outputs) - 1) * self.stride + self.span
        start, stop = (min(max(position, 0), self.length) for position in (first, end))
        steps = self.size, self.stride, self.dilation, start - first
        # Limited to these windows' reach, so that all the parts away from the ends are equal.
        counted_before = min(self.counted_before + start, max(start - first, 0))
        counted_after = min(self.counted_after + self.length - stop, max(end - stop, 0))
        part = SlidingWindows(stop - start, len(outputs), *steps, counted_before, counted_after)
        return slice(start, stop), part

    @property
    def cover_axis(self) -> bool:
        """Whether they are one window of just the axis's cells."""
        return (self.outputs, self.size, self.span, self.before) == (1, self.length, self.length, 0)

    # Windows that are already placed serve as a rule too, for the one length that they are on.
    centred = counts_every_tap = False

    def most_taps(self, length: int, outputs: int) -> int:
        return self.size

    def most_advance(self, length: int, outputs: int) -> int:
        return self.stride

    def count(self, length: int) -> int:
        return self.outputs

    def on(self, length: int) -> SlidingWindows:
        return self


@dataclass(frozen=True, slots=True)
class Adaptive:
    """So many windows that cover an axis as evenly as they can. One window is a global pool."""

    outputs: int

    def count(self, length: int) -> int:
        return self.outputs

    def most_taps(self, length: int, outputs: int) -> int:
        return length if outputs <= 1 else length // outputs + 2

    most_advance = most_taps

    def on(self, length: int) -> AdaptiveWindows:
        return AdaptiveWindows(length, self.outputs)


@dataclass(frozen=True, slots=True)
class AdaptiveWindows:
    """Window `i` covers ``i * length / outputs`` to ``(i + 1) * length / outputs``, rounded out."""

    length: Integers
    outputs: Integers

    dilation = 1

    def taps(self, output: Integers) -> Taps:
        whole = self.length // self.outputs
        part = self.length - whole * self.outputs  # apart, so that no product overflows
        first = output * whole + output * part // self.outputs
        end = (output + 1) * whole + ((output + 1) * part + self.outputs - 1) // self.outputs
        return Taps(first, end - first, end - first)


@dataclass(frozen=True, slots=True)
class Fractional:
    """Paddle's unevenly spaced windows: of one `size`, or end to end if that is 0."""

    outputs: int | None  # None is one for each cell
    size: int
    shift: float  # between 0 and 1; it decides where the longer steps fall

    def count(self, length: int) -> int:
        return length if self.outputs is None else self.outputs

    def most_taps(self, length: int, outputs: int) -> int:
        return self.size or length // max(outputs, 1) + 2

    def most_advance(self, length: int, outputs: int) -> int:
        return length // max(outputs - 1, 1) + 2

    def on(self, length: int) -> ListedWindows:
        count, shift = self.count(length), np.float32(self.shift)
        if self.size:
            starts = _pseudo_random(length - self.size, max(count - 1, 1), count, shift)
            ends = starts + self.size
        else:
            # Limit the shift, so that the first and the last window are as long as the others.
            ratio, least = np.float32(length) / np.float32(count), length // count
            shift *= min((least + 2) / ratio - 1, (length + 1 - least) / ratio - (count - 1))
            edges = _pseudo_random(length, count, count + 1, shift)
            starts, ends = edges[:-1], edges[1:]
        sizes = np.maximum(np.minimum(ends, length) - starts, 0)
        return ListedWindows(length, count, np.minimum(starts, length), sizes)


@dataclass(frozen=True, slots=True, eq=False)
class ListedWindows:
    """Windows that follow no formula. Their starts ascend, and so do their ends."""

    length: Integers
    outputs: Integers
    starts: Any
    sizes: Any

    dilation = 1

    def taps(self, output: Integers) -> Taps:
        return Taps(self.starts[output], self.sizes[output], self.sizes[output])

    # They serve as a rule too, for the one length that they are on.
    def count(self, length: int) -> int:
        return self.outputs

    def most_taps(self, length: int, outputs: int) -> int:
        return int(np.max(self.sizes, initial=0))

    def most_advance(self, length: int, outputs: int) -> int:
        return int(np.diff(self.starts).max(initial=1))

    def on(self, length: int) -> ListedWindows:
        return self


@dataclass(frozen=True, slots=True)
class Transposed:
    """For each cell that a rule pools, the windows that hold it. A gradient sums over these.

    Many lengths pool to the same count, so this rule must be told how many outputs it has.
    """

    forward: Rule

    def most_taps(self, length: int, outputs: int) -> int:
        if isinstance(self.forward, Sliding):
            return min(self.forward.size, -(-self.forward.span // self.forward.stride))
        return Adaptive(outputs).most_taps(length, outputs)

    def between(self, length: int, outputs: int) -> AdaptiveWindows | TransposedWindows:
        if not isinstance(self.forward, Sliding):
            return AdaptiveWindows(length, outputs)
        forward = replace(self.forward.on(outputs), outputs=length)
        common = math.gcd(forward.stride, forward.dilation)
        gap = forward.dilation // common
        return TransposedWindows(forward, gap, pow(forward.stride // common, -1, gap))


@dataclass(frozen=True, slots=True)
class TransposedWindows:
    forward: SlidingWindows
    dilation: Integers  # from one window that holds a cell to the next that does
    inverse_stride: Integers  # modulo that, once the stride is rid of any factor of the dilation

    def taps(self, output: Integers) -> Taps:
        forward, gap, padded = self.forward, self.dilation, output + self.forward.before
        first = _at_least_zero(padded - forward.span + forward.stride) // forward.stride
        end = forward.outputs - _at_least_zero(forward.outputs - 1 - padded // forward.stride)
        if not isinstance(forward.dilation, int) or forward.dilation > 1:
            # Of the windows that span the cell, only those in the right phase have a tap on it.
            common = forward.dilation // gap
            first += _modulo(_modulo(padded // common, gap) * self.inverse_stride - first, gap)
            end *= _at_least_zero(1 - _modulo(padded, common))
        taps = (_at_least_zero(end - first) + gap - 1) // gap
        return Taps(first, taps, taps)


def _modulo(number: Integers, divisor: Integers) -> Integers:
    return number - number // divisor * divisor  # a kernel's own % keeps the sign, as C's does


Rule = Sliding | SlidingWindows | Adaptive | Fractional | ListedWindows
Windows = SlidingWindows | AdaptiveWindows | ListedWindows


def fractional_start(
    window: Integers,
    room: Integers,
    steps: Integers,
    shift: Any,
    rounded: Callable[[Any], Any],
    truncated: Callable[[Any], Integers],
) -> Integers:
    """Place windows about ``room / steps`` apart, as in Graham's fractional pooling.

    The frameworks' positions depend on the float type to which each step is `rounded`.
    """
    shift, ratio = rounded(shift), rounded(rounded(room) / rounded(steps))
    end = rounded(rounded(rounded(window) + shift) * ratio)
    return truncated(end) - truncated(rounded(shift * ratio))


def _pseudo_random(room: int, steps: int, count: int, shift: np.float32) -> Positions:
    return fractional_start(np.arange(count), room, steps, shift, np.float32, np.int64)


def unpooled_length(count: int, size: int, stride: int, before: int, after: int) -> int:
    """Give the length that `count` windows cover exactly."""
    return (count - 1) * stride + size - before - after
