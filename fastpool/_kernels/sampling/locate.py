"""From positions to taps: all rules for padding, rounding and weights."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .. import simd
from ..records import Field
from ..simd import FLOAT32, FLOAT64, INT32, Vector, where

Mode = Literal["nearest", "linear", "cubic"]
Padding = Literal["constant", "border", "reflection", "wrap"]

TAPS = {"nearest": 1, "linear": 2, "cubic": 4}
UNUSED = -0.0  # the weight of a slot that no tap falls in; no real weight has these bits
PATCH_SHIFTS = 3  # the rows of a patch at which a point's slots may start
_KEYS = -0.75


class Axis(NamedTuple):
    """A sampled axis. All but the first two fields are float bits."""

    length: Field
    step: Field
    scale: Field  # a grid's g is at (g + 1) * scale + shift
    shift: Field  # also the lower mirror
    period: Field  # of reflection or wrapping


class Position(NamedTuple):
    """A coordinate in two parts, so that a large whole part costs the fraction no precision."""

    whole: Vector
    fraction: Vector


class Located(NamedTuple):
    """The taps of some points. Each list runs over the axes, then over their slots."""

    offsets: list[Vector]  # with `runs`, only that of each point's first slot
    weights: list[Vector]
    slopes: list[Vector]  # of the weights, by the caller's coordinate
    outside: list[Vector]  # the weight of the fill, if there can be one
    # If the points lie close together: the row and column of each one's first slot in a patch that
    # holds all their slots. A negative row says that they do not.
    patch: Sequence[Vector] = ()


@dataclass(frozen=True)
class Locator:
    """The compile-time choices of locating. The last axis is the fastest in memory.

    With `runs`, the taps of each axis are folded into neighbouring slots that lie inside it. One
    offset then places all of a point's slots, and a single load can fetch several.
    """

    rank: int
    mode: Mode
    padding: Padding
    normalised: bool  # a neural network's grid, rather than pixels
    pads_first: bool  # padding moves the position, rather than each tap
    runs: bool
    position: np.dtype
    weight: np.dtype
    offset: np.dtype
    slopes: bool = False
    patch_width: int = 0  # in pixels, or 0 not to look for patches

    @property
    def taps(self) -> int:
        return TAPS[self.mode]

    @property
    def lanes(self) -> int:
        return simd.lanes_of(self.weight)

    @property
    def fields(self) -> list[list[np.dtype]]:
        """Give the dtypes that a `Located` holds."""
        slots = self.rank * self.taps
        nearest = self.mode == "nearest"
        return [
            [self.offset] * (1 if self.runs else slots),
            [self.weight] * (0 if nearest else slots),
            [self.weight] * (slots if self.slopes else 0),
            [self.weight] * (nearest or not self.normalised),
            [INT32, INT32] if self.patch_width else [],
        ]

    @property
    def record_bytes(self) -> int:
        return self.lanes * sum(dtype.itemsize for dtypes in self.fields for dtype in dtypes)

    def save(self, address: Vector, located: Located) -> None:
        for vectors, dtypes in zip(located, self.fields, strict=True):
            for vector, dtype in zip(vectors, dtypes, strict=False):
                simd.store(address, vector)
                address += self.lanes * dtype.itemsize

    def restore(self, address: Vector, lane: simd.Operand | None = None) -> Located:
        """Fetch what `save` stored, or the scalars of one lane of it."""
        groups: list[list[Vector]] = []
        for dtypes in self.fields:
            groups.append([])
            for dtype in dtypes:
                field = simd.Array(address, dtype)
                groups[-1].append(field.load(0, self.lanes) if lane is None else field.load(lane))
                address += self.lanes * dtype.itemsize
        return Located(*groups)

    def split(self, x: Vector, base: Vector | None = None) -> Position:
        """Split `x`, plus a whole `base`, at the tap below it, or at the nearest."""
        if self.mode == "nearest" and base is None:
            return Position(simd.math("rint", x), x)
        floor = simd.math("floor", x)
        whole, fraction = floor if base is None else floor + base, x - floor
        if self.mode == "nearest":
            odd = (simd.math("floor", whole * 0.5) * 2).differs(whole)
            whole = where((fraction > 0.5) | (fraction.equals(0.5) & odd), whole + 1, whole)
        return Position(whole, fraction)

    def locate(
        self, axes: Sequence[Axis], coordinates: Sequence[Vector], bases: Sequence[Vector | None]
    ) -> Located:
        """Find the taps at ``coordinates + bases``. Any bits at all give offsets in bounds."""
        if self.normalised:
            # Not fused: rounding as the frameworks do puts the same points on whole pixels.
            coordinates = [
                (g + 1) * _real(axis.scale) + _real(axis.shift)
                for axis, g in zip(axes, coordinates, strict=True)
            ]
        positions = [self.split(*pair) for pair in zip(coordinates, bases, strict=True)]
        inside = simd.full(True, bool, self.lanes)
        for axis, x, base, (whole, _) in zip(axes, coordinates, bases, positions, strict=True):
            start = x if base is None and self.mode == "linear" else whole - (self.taps - 1) // 2
            starts = simd.full(simd.maximum(axis.length - self.taps + 1, 0), start.dtype)
            # As unsigned integers, floats keep their order, and NaN and negatives are the largest.
            bits = f"u{start.dtype.itemsize}"
            inside &= start.view(bits) < starts.view(bits)
            if self.slopes and self.pads_first:
                inside &= x > 0

        def interior() -> list[Vector]:
            return self._merge(
                axes, [self._interior(*pair) for pair in zip(axes, positions, strict=True)]
            )

        def edge() -> list[Vector]:
            return self._merge(
                axes, [self._edge(*each) for each in zip(axes, coordinates, positions, strict=True)]
            )

        def nowhere() -> list[Vector]:
            values = 0, UNUSED, 0, 1, 0
            return [
                simd.full(v, dtype, self.lanes)
                for v, dtypes in zip(values, self.fields, strict=True)
                for dtype in dtypes
            ]

        def elsewhere() -> list[Vector]:
            if self.padding != "constant":
                return edge()
            beyond = [
                (whole < -self.taps) | (whole > axis.length + 1)
                for axis, (whole, _) in zip(axes, positions, strict=True)
            ]
            return simd.branch(~_total(beyond, operator.or_).all(), edge, nowhere)

        merged = iter(simd.branch(inside.all(), interior, elsewhere))
        return Located(*([next(merged) for _ in dtypes] for dtypes in self.fields))

    def _merge(self, axes: Sequence[Axis], each: Sequence[Located]) -> list[Vector]:
        """Combine the axes' taps, whose offsets are still positions, and flatten the result."""
        offsets = [
            position.astype(self.offset) * axis.step
            for axis, located in zip(axes, each, strict=True)
            for position in located.offsets
        ]
        outside = each[0].outside[0]
        for located in each[1:]:
            outside = outside + located.outside[0] * (1 - outside)
        groups = (
            [sum(offsets[1:], offsets[0])] if self.runs else offsets,
            [weight for located in each for weight in located.weights],
            [slope for located in each for slope in located.slopes],
            [outside],
            self._patch(*(located.offsets[0] for located in each)) if self.patch_width else [],
        )
        return [
            v
            for group, dtypes in zip(groups, self.fields, strict=True)
            for v in group[: len(dtypes)]
        ]

    def _patch(self, rows: Vector, columns: Vector) -> list[Vector]:
        """Guess a patch's corner from the first and last points, and check the others."""
        rows, columns, lanes = rows.astype(INT32), columns.astype(INT32), self.lanes
        top = simd.minimum(simd.shuffle(rows, [0] * lanes), simd.shuffle(rows, [lanes - 1] * lanes))
        rows, columns = rows - top, columns - simd.shuffle(columns, [0] * lanes)
        fits = (rows.view("u4") < PATCH_SHIFTS) & (
            columns.view("u4") <= self.patch_width - self.taps
        )
        return [where(fits.all(), rows, -1), columns]

    def _interior(self, axis: Axis, position: Position) -> Located:
        start = position.whole - (self.taps - 1) // 2
        taps = [start] if self.runs else [start + tap for tap in range(self.taps)]
        weights, slopes = self._weights(axis, position.fraction)
        return Located(taps, weights, slopes, [simd.full(0, self.weight, self.lanes)])

    def _edge(self, axis: Axis, x: Vector, position: Position) -> Located:
        padding, last, direction = self.padding, axis.length - 1, None
        periodic = padding in ("reflection", "wrap")
        lost = ~(abs(x) < math.inf) if periodic else x.isnan()
        if self.normalised:
            x = where(lost, _real(axis.shift), x)
            if self.pads_first and padding != "constant":
                moved, direction = _reflect(axis, x) if periodic else (x, simd.full(1, x.dtype))
                direction = where((moved > 0) & (moved < last), direction, 0)
                x, padding, periodic = simd.clamp(moved, 0, last), "constant", False
            position, lost = self.split(x), simd.full(False, bool, self.lanes)

        # Bounded as floats: converting NaN or a huge value to an integer gives a wild index.
        if periodic:
            whole = _remainder(where(lost, 0, position.whole), _real(axis.period))
        else:
            whole = simd.clamp(position.whole, -self.taps, last + self.taps)
        if self.offset == INT32 and self.weight == FLOAT32:  # axes are short, so this is exact
            whole = whole.astype(FLOAT32)
        weights, slopes = self._weights(axis, simd.maximum(position.fraction, 0), direction)
        taps = [whole + (tap - (self.taps - 1) // 2) for tap in range(self.taps)]
        kept = [~lost & (t >= 0) & (t <= last) if padding == "constant" else ~lost for t in taps]
        if padding == "reflection":
            taps = [_reflect(axis, tap, small=True)[0] for tap in taps]
        elif padding == "wrap":
            taps = [_remainder(tap, _real(axis.period), small=True) for tap in taps]
        taps = [simd.clamp(tap, 0, last) for tap in taps]

        outside = _total([where(k, 0, w) for k, w in zip(kept, weights, strict=True)])
        outside = where(_total(kept, operator.or_), outside, 1)
        slots = [
            [k if tap == slot else None for tap, k in enumerate(kept)] for slot in range(self.taps)
        ]
        if self.runs and self.taps > 1:
            start = simd.minimum(
                _total(taps, simd.minimum), simd.maximum(axis.length - self.taps, 0)
            )
            slots = [
                [k & (tap - start).equals(slot) for tap, k in zip(taps, kept, strict=True)]
                for slot in range(self.taps)
            ]
            taps = [start]

        def by_slot(values: list[Vector]) -> list[Vector]:
            return [
                _total(
                    [
                        where(hit, v, UNUSED)
                        for hit, v in zip(hits, values, strict=True)
                        if hit is not None
                    ]
                )
                for hits in slots
            ]

        return Located(taps, by_slot(weights), by_slot(slopes) if slopes else [], [outside])

    def _weights(
        self, axis: Axis, fraction: Vector, direction: Vector | None = None
    ) -> tuple[list[Vector], list[Vector]]:
        t = fraction.astype(self.weight)
        one = simd.full(1, self.weight, self.lanes)
        if self.mode == "nearest":
            return [one], []
        u = 1 - t
        if self.mode == "linear":
            weights, slopes = [u, t], [-one, one]
        else:
            near = [((_KEYS + 2) * d - (_KEYS + 3)) * d * d + 1 for d in (t, u)]
            # Adding zero keeps a weight of zero apart from UNUSED.
            weights = [_KEYS * t * u * u + 0, *near, _KEYS * u * t * t + 0]
            rise = [(3 * (_KEYS + 2) * d - 2 * (_KEYS + 3)) * d for d in (t, u)]
            slopes = [_KEYS * u * (1 - 3 * t), rise[0], -rise[1], _KEYS * t * (3 * u - 1)]
        gain = one * _real(axis.scale) if self.normalised else one
        gain = gain if direction is None else gain * direction
        return weights, [slope * gain for slope in slopes] if self.slopes else []


def is_used(weight: Vector) -> Vector:
    bits = weight.view(f"i{weight.dtype.itemsize}")
    return bits.differs(np.iinfo(bits.dtype.str).min)


def _real(field: Vector) -> Vector:
    return field.view(FLOAT64)


def _total(vectors: Sequence[Vector], combine: Callable[..., Vector] = operator.add) -> Vector:
    return functools.reduce(combine, vectors)


def _remainder(x: Vector, period: Vector, small: bool = False) -> Vector:
    """Give a finite `x` modulo `period`. A `small` one is known to be within a few periods."""
    if not small:
        exact = 2.0 ** (np.finfo(x.dtype.str).nmant - 1)
        (x,) = simd.branch((abs(x) < exact).all(), lambda: [x], lambda: [x % period])
    return x - simd.math("floor", x / period) * period


def _reflect(axis: Axis, x: Vector, small: bool = False) -> tuple[Vector, Vector]:
    """Mirror `x` into the axis, and give the direction in which it then moves."""
    low, period = _real(axis.shift), _real(axis.period)
    phase = _remainder(abs(x - low), period, small)
    back = period - phase
    direction = where((phase > back) ^ (x < low), simd.full(-1, x.dtype), 1)
    within = (x >= 0) & (x <= axis.length - 1)
    return where(within, x, simd.minimum(phase, back) + low), direction
