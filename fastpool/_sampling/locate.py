"""From coordinates to offsets and weights: all rules for borders, rounding and weighting."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _simd as simd
from .._simd import Vector, where
from .._spec.dtypes import BOOL, FLOAT32, INT32
from .._spec.sampling import KEYS_A, TAPS, Border, Mode
from .patches import Patch, PatchShape

UNUSED = -0.0  # the weight of a slot that no tap falls in; no real weight has these bits

# The kinds of a vector of points.
PLAIN = 0  # every slot counts, and there is no fill
CAREFUL = 1  # some slots must be left out, or some fill added
NOWHERE = 2  # there is only fill
WHOLE = 3  # a careful one whose points all lie on pixels, as those of a quarter turn do
IN_PATCH = 4  # added to any of the others, if one patch holds all the slots

_PERIODIC = "reflection", "mirror", "wrap"


class Axis(NamedTuple):
    """A sampled axis. The last three fields are float64, in pixels."""

    length: Vector
    step: Vector  # in bytes
    scale: Vector  # a normalised coordinate g is at (g + 1) * scale + start
    start: Vector  # also where the lower mirror stands
    period: Vector  # of reflection or wrapping


class Position(NamedTuple):
    """A coordinate in two parts, so that a large whole part costs the fraction no precision."""

    whole: Vector  # the cell below, or for nearest the nearest cell
    fraction: Vector


class Coordinates(NamedTuple):
    """A vector of points. Each list runs over the locator's axes."""

    values: Callable[[], list[Vector]]  # emits them
    bases: Sequence[Vector] = ()  # whole numbers to add to them
    positions: Sequence[Position] = ()  # the same points, already split; only right if inside


class Weights(NamedTuple):
    slots: list[Vector]  # over the axes, then over their slots
    outside: Vector | None  # that of the fill, if it can be other than zero


class Place(NamedTuple):
    """Where slots are, in bytes."""

    offset: Vector  # of the first slot, from the sampled array's origin
    jumps: list[Vector]  # from the first slot to each other one, along each axis that wraps


class Located(NamedTuple):
    """The slots of a vector of points, or of one."""

    place: Place
    weightings: list[Weights]  # for each of the locator's `modes`
    slopes: list[Vector]  # of the weights, by the caller's coordinate
    patch: Patch | None

    @property
    def weights(self) -> Weights:
        return self.weightings[0]


class _AxisTaps(NamedTuple):
    cells: list[Vector]  # the first slot's index, then the others' if the axis wraps
    weightings: list[Weights]
    slopes: list[Vector]


@dataclass(frozen=True)
class Locator:
    """The compile-time choices of locating. Its axes are in memory order, the fastest last.

    Unless an axis wraps, its slots are neighbours, so that one load can fetch several.
    """

    mode: Mode
    borders: tuple[Border, ...]
    normalised: bool  # a neural network's grid, rather than pixels
    pads_first: bool  # the border moves the position, rather than each tap
    position: np.dtype
    weight: np.dtype
    offset: np.dtype
    skips_zeros: bool = False  # a slot of weight zero must not be blended, since it may be NaN
    has_slopes: bool = False
    has_holes: bool = False  # cells may be missing
    margin: int = 0  # cells past a plain point's last slot that must exist too
    patches: PatchShape | None = None  # to look for
    is_lean: bool = False  # of a plain vector's linear weights, only the upper ones are kept

    @property
    def rank(self) -> int:
        return len(self.borders)

    @property
    def taps(self) -> int:
        return TAPS[self.mode]

    @property
    def lanes(self) -> int:
        """Count the points in a vector. Small registers are taken in pairs, if there are many."""
        pairs = simd.vector_bytes() <= 16 and simd.register_count() >= 32 and self.taps <= 2
        return simd.lanes_of(self.weight) * (1 + pairs)

    @property
    def modes(self) -> list[Mode]:
        """List the ways in which to weigh the slots. Beside a hole, simpler ones are needed."""
        simpler = [mode for mode in reversed(TAPS) if TAPS[mode] <= self.taps]
        return simpler if self.has_holes else [self.mode]

    def build(self, field: Callable[[np.dtype, float], Vector]) -> Located:
        """Make a `Located` of ``field(dtype, its value for a point that lies nowhere)``."""
        slots = 0 if self.mode == "nearest" else self.rank * self.taps
        has_fill = self.mode == "nearest" or not self.normalised
        return Located(
            self.build_place(field),
            [
                Weights(
                    [field(self.weight, UNUSED) for _ in range(slots)],
                    field(self.weight, 1) if has_fill else None,
                )
                for _ in self.modes
            ],
            [field(self.weight, 0) for _ in range(slots * self.has_slopes)],
            Patch(field(INT32, 0), field(INT32, 0)) if self.patches else None,
        )

    def build_place(self, field: Callable[[np.dtype, float], Vector]) -> Place:
        jumps = self.borders.count("wrap") * (self.taps - 1)
        return Place(field(self.offset, 0), [field(self.offset, 0) for _ in range(jumps)])

    def locate(
        self,
        axes: Sequence[Axis],
        coordinates: Coordinates,
        save: Callable[..., None],
    ) -> None:
        """Find slots, and ``save(kind, located[, lean])``. Any bits give offsets in bounds."""
        bases: Sequence[Vector | None] = [*coordinates.bases] or [None] * self.rank

        def in_pixels() -> list[Vector]:
            if not self.normalised:
                return coordinates.values()
            # Not fused: rounding as the frameworks do puts the same points on whole pixels.
            pairs = zip(coordinates.values(), axes, strict=True)
            return [(g + 1) * axis.scale + axis.start for g, axis in pairs]

        values = [] if coordinates.positions else in_pixels()
        positions = coordinates.positions or list(map(self._split, values, bases))

        def interior() -> None:
            taps = list(map(self._interior, axes, self.borders, positions))
            fractions = [each.fraction.astype(self.weight) for each in positions]

            def plain() -> None:
                kind, located = self._merge(axes, taps, simd.integer(PLAIN))
                save(kind, located, self.is_lean)

            def with_zeros() -> None:
                whole = fold(fractions, simd.maximum).equals(0).all() & (self.mode == "linear")
                save(*self._merge(axes, taps, where(whole, WHOLE, CAREFUL)))

            if self.skips_zeros:
                simd.branch(fold(fractions, simd.minimum).differs(0).all(), plain, with_zeros)
            else:
                plain()

        def edge() -> None:
            taps = list(map(self._edge, axes, self.borders, values or in_pixels(), bases))
            save(*self._merge(axes, taps, simd.integer(CAREFUL)))

        def nowhere() -> None:
            located = self.build(lambda dtype, value: simd.full(value, dtype, self.lanes))
            save(simd.integer(NOWHERE), located)

        def elsewhere() -> None:
            beyond = [
                (whole < -self.taps) | (whole > axis.length + 1)
                for axis, border, (whole, _) in zip(axes, self.borders, positions, strict=True)
                if border == "constant"
            ]
            if beyond:
                simd.branch(fold(beyond, operator.or_).all(), nowhere, edge, likely=None)
            else:
                edge()

        simd.branch(self._inside(axes, positions, values).all(), interior, elsewhere)

    def _split(self, x: Vector, base: Vector | None = None) -> Position:
        if self.mode == "nearest" and self.normalised:
            return Position(simd.math("rint", x), x)
        floor = simd.math("floor", x)
        fraction = x - floor
        if self.mode == "nearest":
            floor += where(fraction >= 0.5, simd.full(1, x.dtype), 0)
        return Position(floor if base is None else floor + base, fraction)

    def _first_tap(self, whole: Vector) -> Vector:
        return whole - 1 if self.mode == "cubic" else whole

    def _inside(
        self, axes: Sequence[Axis], positions: Sequence[Position], values: Sequence[Vector]
    ) -> Vector:
        """Tell which points have all their taps inside the array."""
        tests = []
        for axis, position in zip(axes, positions, strict=True):
            first = self._first_tap(position.whole)
            reach = self.taps - 1 + self.margin * (axis is axes[-1])
            limit = simd.full(simd.maximum(axis.length - reach, 0), first.dtype)
            # As unsigned integers, floats keep their order, and NaN and negatives are the largest.
            bits = f"u{first.dtype.itemsize}"
            tests.append(first.view(bits) < limit.view(bits))
        if self.has_slopes and self.pads_first:  # the frameworks give the first pixel no slope
            tests += [x > 0 for x in values]
        return fold(tests, operator.and_)

    def _merge(
        self, axes: Sequence[Axis], taps: Sequence[_AxisTaps], kind: Vector
    ) -> tuple[Vector, Located]:
        """Combine the taps of all the axes, and look for a patch."""
        offsets = [
            [cell.astype(self.offset) * axis.step for cell in each.cells]
            for axis, each in zip(axes, taps, strict=True)
        ]
        jumps = [other - first for first, *others in offsets for other in others]
        weightings = []
        for by_axis in zip(*(each.weightings for each in taps), strict=True):
            slots = [] if self.mode == "nearest" else [w for each in by_axis for w in each.slots]
            outside = fold([each.outside for each in by_axis], lambda a, b: a + b * (1 - a))
            weightings.append(Weights(slots, outside if not (slots and self.normalised) else None))
        place = Place(fold([each[0] for each in offsets]), jumps)
        slopes, patch = [slope for each in taps for slope in each.slopes], None
        if self.patches:
            lengths = [axis.length for axis in axes]
            patch, fits = self.patches.find(lengths, *(each.cells[0] for each in taps))
            kind += where(fits, IN_PATCH, 0)
        return kind, Located(place, weightings, slopes, patch)

    def _interior(self, axis: Axis, border: Border, position: Position) -> _AxisTaps:
        first, none = self._first_tap(position.whole), simd.full(0, self.weight, self.lanes)
        cells = [first, *(first + tap for tap in range(1, self.taps) if border == "wrap")]
        weightings = [Weights(self._weights(mode, position.fraction), none) for mode in self.modes]
        return _AxisTaps(cells, weightings, self._slopes(axis, position.fraction))

    def _edge(self, axis: Axis, border: Border, x: Vector, base: Vector | None) -> _AxisTaps:
        last, direction = axis.length - 1, None
        lost = ~(abs(x) < math.inf) if border in _PERIODIC else x.isnan()
        if self.normalised:
            x, lost = where(lost, axis.start, x), simd.full(False, BOOL, self.lanes)
            if self.pads_first and border != "constant":
                moved, way = (x, simd.full(1, x.dtype)) if border == "border" else _reflect(axis, x)
                direction = where((moved > 0) & (moved < last), way, 0)
                x, border = simd.clamp(moved, 0, last), "constant"

        # Bounded as floats: converting NaN or a huge value to an integer gives a wild index.
        whole, fraction = self._split(x)
        if border in _PERIODIC:  # before the base is added, which a huge number would swallow
            whole = _remainder(where(lost, 0, whole), axis.period)
        whole = whole if base is None else whole + base
        if border not in _PERIODIC:
            whole = simd.clamp(whole, -self.taps, last + self.taps)
        if self.offset == INT32 and self.weight == FLOAT32:  # axes are short, so this is exact
            whole = whole.astype(FLOAT32)
        fraction = simd.maximum(fraction, 0)  # that of an infinity is NaN

        cells = [self._first_tap(whole) + tap for tap in range(self.taps)]
        kept = [~lost & (c >= 0) & (c <= last) if border == "constant" else ~lost for c in cells]
        if border == "wrap":
            cells = [_remainder(cell, axis.period, small=True) for cell in cells]
        elif border in _PERIODIC:
            cells = [_reflect(axis, cell, small=True)[0] for cell in cells]
        cells = [simd.clamp(cell, 0, last) for cell in cells]

        # For each slot, the taps that may fall in it and the points for which they do.
        hits = [{tap: keep} for tap, keep in enumerate(kept)]
        if border != "wrap" and self.taps > 1:
            highest = simd.maximum(axis.length - self.taps, 0)
            first = simd.minimum(fold(cells, simd.minimum), highest)
            hits = [
                {tap: kept[tap] & (cell - first).equals(slot) for tap, cell in enumerate(cells)}
                for slot in range(self.taps)
            ]
            cells = [first]

        def by_slot(by_tap: list[Vector]) -> list[Vector]:
            return [fold([where(h, by_tap[tap], UNUSED) for tap, h in hit.items()]) for hit in hits]

        def weigh(mode: Mode) -> Weights:
            by_tap = self._weights(mode, fraction)
            outside = fold([where(keep, 0, w) for keep, w in zip(kept, by_tap, strict=True)])
            return Weights(by_slot(by_tap), where(fold(kept, operator.or_), outside, 1))

        slopes = self._slopes(axis, fraction, direction)
        return _AxisTaps(cells, list(map(weigh, self.modes)), slopes and by_slot(slopes))

    def _weights(self, mode: Mode, fraction: Vector) -> list[Vector]:
        """Weigh the taps of one axis as `mode` does, which may use fewer than there are."""
        t = fraction.astype(self.weight)
        u, zero, one = 1 - t, *(simd.full(n, self.weight, self.lanes) for n in (0, 1))
        if self.mode == "nearest":
            return [one]
        if mode == "cubic":
            near = [((KEYS_A + 2) * d - (KEYS_A + 3)) * d * d + 1 for d in (t, u)]
            # Adding zero keeps a weight of zero apart from UNUSED.
            return [KEYS_A * t * u * u + 0, *near, KEYS_A * u * t * t + 0]
        if mode == "nearest":
            t = where(fraction >= 0.5, one, zero)
            u = 1 - t
        return [zero, u, t, zero] if self.mode == "cubic" else [u, t]

    def _slopes(
        self, axis: Axis, fraction: Vector, direction: Vector | None = None
    ) -> list[Vector]:
        if not self.has_slopes:
            return []
        gain = simd.full(axis.scale if self.normalised else 1, self.weight, self.lanes)
        gain = gain if direction is None else gain * direction
        if self.mode == "linear":
            return [-gain, gain]
        t = fraction.astype(self.weight)
        u = 1 - t
        rise = [(3 * (KEYS_A + 2) * d - 2 * (KEYS_A + 3)) * d for d in (t, u)]
        slopes = KEYS_A * u * (1 - 3 * t), rise[0], -rise[1], KEYS_A * t * (3 * u - 1)
        return [slope * gain for slope in slopes]


def fold(vectors: Sequence[Vector | None], combine: Callable[..., Vector] = operator.add) -> Vector:
    """Combine the vectors that are not None."""
    return functools.reduce(combine, [vector for vector in vectors if vector is not None])


def _remainder(x: Vector, period: Vector, small: bool = False) -> Vector:
    """Give a finite `x` modulo `period`. A `small` one is known to be within a few periods."""
    if not small:
        exact = 2.0 ** (np.finfo(x.dtype.str).nmant - 1)
        x = simd.branch((abs(x) < exact).all(), lambda: x, lambda: x % period)
    return x - simd.math("floor", x / period) * period


def _reflect(axis: Axis, x: Vector, small: bool = False) -> tuple[Vector, Vector]:
    """Mirror `x` into the axis, and give the direction in which it then moves."""
    phase = _remainder(abs(x - axis.start), axis.period, small)
    back = axis.period - phase
    direction = where((phase > back) ^ (x < axis.start), simd.full(-1, x.dtype), 1)
    within = (x >= 0) & (x <= axis.length - 1)
    return where(within, x, simd.minimum(phase, back) + axis.start), direction
