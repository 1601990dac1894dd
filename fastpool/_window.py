"""All window geometry: output lengths, padding, taps and divisors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._once import once
from ._spec.arguments import Shape, as_integer, choose, is_sequence, per_axis

Positions = NDArray[np.int64]

# How to count the windows of an axis that they do not divide.
#   floor      whole windows only
#   ceil       a last, partial one as well, unless it would start in the padding
#   ceil_keep  that one even so, and a negative quotient rounds toward zero (Paddle)
#   truncate   floor, but a negative quotient rounds toward zero (Paddle)
Rounding = Literal["floor", "ceil", "ceil_keep", "truncate"]

# Which taps an average divides by. Those past the padding, from rounding up, never count.
#   real       those on the input
#   padded     those on the input or its padding
#   symmetric  as padded, but taking the padding after to equal that before (Paddle)
Counting = Literal["real", "padded", "symmetric"]


class Names(NamedTuple):
    """What the caller calls each argument."""

    x: str = "x"
    size: str = "size"
    stride: str = "stride"
    padding: str = "padding"
    dilation: str = "dilation"


class Taps(NamedTuple):
    """For each of some windows: its first real tap, its real taps, and an average's divisor."""

    first: Positions
    taps: Positions
    divisor: Positions


@dataclass(frozen=True)
class Sliding:
    """Evenly spaced windows along one axis. Window `i` starts at ``i * stride - before``."""

    length: int
    count: int
    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    counted: tuple[int, int] | None = None  # the positions that a divisor counts, if not the real

    period = 1

    @property
    def advance(self) -> int:
        return self.stride

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def most_taps(self) -> int:
        return min(self.size, -(-self.length // self.dilation))

    @property
    def steady(self) -> range:
        """Outputs among which the window `period` further on is the same, moved by `advance`."""
        end = min(self.length, self.counted[1]) if self.counted else self.length
        last = (end - self.span + self.before) // self.stride
        return range(max(0, -(-self.before // self.stride)), min(last + 1, self.count))

    def taps(self, outputs: Positions) -> Taps:
        starts = outputs * self.stride - self.before

        def within(low: int, high: int) -> tuple[Positions, Positions]:
            skipped = np.maximum(-((starts - low) // self.dilation), 0)
            end = np.minimum(-((starts - high) // self.dilation), self.size)
            return skipped, np.maximum(end - skipped, 0)

        skipped, taps = within(0, self.length)
        first = np.where(taps > 0, starts + skipped * self.dilation, 0)
        return Taps(first, taps, within(*self.counted)[1] if self.counted else taps)

    def reach(self, outputs: range) -> range:
        """Give the positions, padding included, that some neighbouring windows span."""
        start = outputs.start * self.stride - self.before
        return range(start, start + (len(outputs) - 1) * self.stride + self.span)

    def part(self, outputs: range) -> tuple[slice, Sliding]:
        """Give the input that some neighbouring windows read, and those windows on it."""
        reach = self.reach(outputs)
        start, stop = (min(max(end, 0), self.length) for end in (reach.start, reach.stop))
        counted = self.counted and (self.counted[0] - start, self.counted[1] - start)
        shape = stop - start, len(outputs), self.size, self.stride, self.dilation
        return slice(start, stop), Sliding(*shape, start - reach.start, counted)

    def trimmed(self) -> Sliding:
        """Drop the taps that are padding in every window. Divisors are not kept."""
        first = max(0, -(((self.count - 1) * self.stride - self.before) // self.dilation))
        end = min(self.size, (self.length - 1 + self.before) // self.dilation + 1)
        if end <= first:
            return Sliding(self.length, self.count, 1, self.stride, before=-self.length)
        before = self.before - first * self.dilation
        return Sliding(self.length, self.count, end - first, self.stride, self.dilation, before)

    def transposed(self) -> Windows:
        return Transposed(self)


@dataclass(frozen=True)
class Adaptive:
    """`count` windows that cover an axis as evenly as they can. One window is a global pool."""

    length: int
    count: int

    dilation = 1

    @property
    def period(self) -> int:
        return self.count // math.gcd(self.length, self.count)

    @property
    def advance(self) -> int:
        return self.length // math.gcd(self.length, self.count)

    @property
    def most_taps(self) -> int:
        return -(-(self.advance + self.period - 1) // self.period)

    @property
    def steady(self) -> range:
        return range(self.count)

    def taps(self, outputs: Positions) -> Taps:
        whole, part = divmod(self.length, self.count)  # apart, so that no product overflows
        first = outputs * whole + outputs * part // self.count
        taps = (outputs + 1) * whole - (-(outputs + 1) * part // self.count) - first
        return Taps(first, taps, taps)

    def transposed(self) -> Windows:
        return Adaptive(self.count, self.length)


@dataclass(frozen=True)
class Fractional:
    """Paddle's `count` unevenly spaced windows: of one `size`, or end to end if that is 0."""

    length: int
    count: int
    size: int
    shift: float  # between 0 and 1; it decides where the longer steps fall

    dilation = 1

    @property
    def period(self) -> int:
        return self.count

    @property
    def advance(self) -> int:
        return self.length

    @property
    def most_taps(self) -> int:
        return int(self.table.taps.max())

    @property
    def steady(self) -> range:
        return range(self.count)

    def taps(self, outputs: Positions) -> Taps:
        return Taps(*(column[outputs] for column in self.table))

    @once
    def table(self) -> Taps:
        length, count, shift = self.length, self.count, np.float32(self.shift)
        if self.size:
            starts = _pseudo_random(length - self.size, max(count - 1, 1), count, shift)
            ends = starts + self.size
        else:
            # Limit the shift, so that the first and the last window are as long as the others.
            ratio, least = np.float32(length) / np.float32(count), length // count
            shift *= min((least + 2) / ratio - 1, (length + 1 - least) / ratio - (count - 1))
            edges = _pseudo_random(length, count, count + 1, shift)
            starts, ends = edges[:-1], edges[1:]
        taps = np.maximum(np.minimum(ends, length) - starts, 0)
        return Taps(np.minimum(starts, length - 1), taps, taps)


@dataclass(frozen=True)
class Transposed:
    """For each input position, the sliding windows that hold it. A gradient sums over these."""

    forward: Sliding

    advance = 1

    @property
    def length(self) -> int:
        return self.forward.count

    @property
    def count(self) -> int:
        return self.forward.length

    @property
    def period(self) -> int:
        return self.forward.stride

    @property
    def dilation(self) -> int:
        return self.forward.dilation // math.gcd(self.forward.stride, self.forward.dilation)

    @property
    def most_taps(self) -> int:
        return (min(self.length, -(-self.forward.span // self.period)) - 1) // self.dilation + 1

    @property
    def steady(self) -> range:
        start = max(0, self.forward.span - self.period - self.forward.before)
        return range(start, min(self.count, self.length * self.period - self.forward.before))

    def taps(self, outputs: Positions) -> Taps:
        stride, step = self.period, self.dilation
        common = self.forward.dilation // step
        padded = outputs + self.forward.before
        low = np.maximum(-((self.forward.span - 1 - padded) // stride), 0)
        high = np.minimum(padded // stride, self.length - 1)
        phase = padded // common % step * pow(stride // common, -1, step)
        first = low + (phase - low) % step
        taps = np.where(padded % common == 0, np.maximum((high - first) // step + 1, 0), 0)
        return Taps(np.where(taps > 0, first, 0), taps, taps)


Windows = Sliding | Adaptive | Fractional | Transposed

_PADDINGS = {name: name for name in ("valid", "same", "same_lower")}


def count_windows(padded: int, start_limit: int, span: int, stride: int, rounding: Rounding) -> int:
    room = padded - span + (stride - 1 if rounding in ("ceil", "ceil_keep") else 0)
    toward_zero = room < 0 and rounding in ("ceil_keep", "truncate")
    count = (-(-room // stride) if toward_zero else room // stride) + 1
    return count - (rounding == "ceil" and count > 0 and (count - 1) * stride >= start_limit)


def padding_pairs(name: str, padding: Any, rank: int) -> list[tuple[int, int]]:
    """Give (before, after) for each axis, from an integer, one per axis, or pairs."""
    items = padding if is_sequence(padding) else [padding] * rank
    if len(items) != rank:
        raise ValueError(
            f"{name}={padding!r} has {len(items)} entries, but there are {rank} axes. "
            "Give each an integer or a (before, after) pair."
        )
    pairs = [item if is_sequence(item) else (item, item) for item in items]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"{name}={padding!r} must hold integers or (before, after) pairs.")
    return [(as_integer(name, before, 0), as_integer(name, after, 0)) for before, after in pairs]


def sliding_windows(
    shape: Sequence[int],
    axes: Shape,
    size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    *,
    rounding: Rounding = "floor",
    counting: Counting = "real",
    allow_empty: bool = False,
    names: Names = Names(),  # noqa: B008
) -> dict[int, Sliding]:
    """Check window attributes against a shape, and give the windows of each pooled axis."""
    sizes = per_axis(names.size, size, len(axes))
    strides = sizes if stride is None else per_axis(names.stride, stride, len(axes))
    dilations = per_axis(names.dilation, dilation, len(axes))
    named = choose(names.padding, padding, _PADDINGS) if isinstance(padding, str) else None
    pairs = padding_pairs(names.padding, 0 if named else padding, len(axes))
    windows = {}
    for axis, size, stride, dilation, (before, after) in zip(
        axes, sizes, strides, dilations, pairs, strict=True
    ):
        length, span = shape[axis], (size - 1) * dilation + 1
        if named in ("same", "same_lower"):
            total = max(0, (-(-length // stride) - 1) * stride + span - length)
            before = total // 2 if named == "same" else total - total // 2
            after = total - before
        count = count_windows(before + length + after, before + length, span, stride, rounding)
        if count < (0 if allow_empty else 1):
            dilated = f" with {names.dilation}={dilation}" if dilation > 1 else ""
            raise ValueError(
                f"the window does not fit axis {axis} of {names.x} (shape {tuple(shape)}). "
                f"{names.size}={size}{dilated} spans {span} elements, but the axis has {length} "
                f"and {names.padding} adds {before + after}. "
                f"Use a smaller {names.size}, or more {names.padding}."
            )
        _check_growth(names.padding, axis, length, count)
        end = length + (before if counting == "symmetric" else after)
        counted = None if counting == "real" or before == after == 0 else (-before, end)
        windows[axis] = Sliding(length, count, size, stride, dilation, before, counted)
    if math.prod(sizes) >= 2**63:
        raise ValueError(f"{names.size}={sizes} makes a window of 2**63 cells or more.")
    return windows


def adaptive_windows(
    shape: Sequence[int], axes: Shape, output_size: Any, name: str = "output_size", array: str = "x"
) -> dict[int, Adaptive]:
    """Give each axis its adaptive windows. A size of None keeps the axis as it is."""
    sizes = output_size if is_sequence(output_size) else [output_size] * len(axes)
    if len(sizes) != len(axes):
        raise ValueError(
            f"{name}={output_size!r} has {len(sizes)} entries, but there are {len(axes)} axes."
        )
    windows = {}
    for axis, size in zip(axes, sizes, strict=True):
        count = shape[axis] if size is None else as_integer(name, size, 0)
        if count and not shape[axis]:
            raise ValueError(
                f"axis {axis} of {array} (shape {tuple(shape)}) is empty: it has nothing to pool."
            )
        _check_growth(name, axis, shape[axis], count)
        windows[axis] = Adaptive(shape[axis], count)
    return windows


def fractional_starts(length: int, size: int, count: int, samples: NDArray[Any]) -> Positions:
    """Give where torch starts `count` windows for each of `samples`, along a new last axis."""
    starts = _pseudo_random(length - size, max(count - 1, 1), count, samples[..., None])
    starts[..., -1:] = length - size
    return np.clip(starts, 0, length - size)


def _pseudo_random(room: int, steps: int, count: int, shift: Any) -> Positions:
    """Give `count` positions about ``room / steps`` apart, as in Graham's fractional pooling."""
    real = shift.dtype.type  # the frameworks' positions depend on how this dtype rounds
    ratio = real(room) / real(steps)
    ends = ((np.arange(count).astype(real) + shift) * ratio).astype(np.int64)
    return ends - (shift * ratio).astype(np.int64)


def unpooled_length(count: int, size: int, stride: int, before: int, after: int) -> int:
    """Give the length that `count` windows cover exactly."""
    return (count - 1) * stride + size - before - after


def _check_growth(name: str, axis: int, length: int, count: int) -> None:
    # Plans hold a table row for each window at an edge.
    if count > 2 * length + 2**20:
        raise ValueError(
            f"{name} would grow axis {axis} from {length} to {count} elements. "
            "The limit is twice the input's length plus 2**20."
        )
