"""Blends cells by their weights, with the fill, and around missing cells."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _simd as simd
from .._simd import Vector, where
from .._spec.dtypes import BOOL, INT64, is_float
from . import fixed_point
from .job import Setup
from .locate import Located, Locator, Weights, fold

Load = Callable[[Vector], Vector]  # reads a vector from an address


def is_used(weight: Vector) -> Vector:
    """Tell whether any tap fell in a slot."""
    bits = weight.view(f"i{weight.dtype.itemsize}")
    return bits.differs(np.iinfo(bits.dtype.str).min)


def counted(locator: Locator, weights: Sequence[Vector]) -> list[Vector]:
    """Tell which slots count. A grid multiplies even by a weight of zero, as frameworks do."""
    return [is_used(w) if locator.normalised else w.differs(0) for w in weights]


def weighted_sum(
    locator: Locator,
    cells: Sequence[Vector],
    weights: Sequence[Vector],
    masks: Sequence[Vector] | None = None,
    zero: float = -0.0,
) -> Vector:
    """Sum the weighted cells an axis at a time. Slots outside `masks` may hold NaN."""
    taps = locator.taps
    for axis in reversed(range(locator.rank)):
        blended = []
        for start in range(0, len(cells), taps):
            total = simd.full(zero, locator.weight, cells[0].lanes)
            for tap in range(taps):
                slot = axis * taps + tap
                added = simd.math("fmuladd", cells[start + tap], weights[slot], total)
                total = added if masks is None else where(masks[slot], added, total)
            blended.append(total)
        cells = blended
    return cells[0]


class Holes(NamedTuple):
    """What makes a cell missing."""

    nan: bool
    nodata: bool
    mask: bool


class Fill(NamedTuple):
    value: Vector
    validity: Vector | None  # 0 if it counts as missing; None if nothing can be


@dataclass(frozen=True)
class Blender:
    """Its methods give the bits that the result stores."""

    locator: Locator
    image: np.dtype
    result: np.dtype
    fill: np.dtype
    truncate: bool  # integers round toward zero
    holes: Holes
    in_fixed_point: bool

    def load_fill(
        self, setup: Setup, address: Vector, lanes: int, load: Load | None = None
    ) -> Fill:
        """Read one channel's fill into every lane, or several channels' with `load`."""
        if self.locator.normalised:
            return Fill(simd.full(0, simd.register_dtype(self.fill), lanes), None)
        load = load or (lambda at: simd.spread(simd.Pointer(at, self.fill).load(0), lanes))
        return Fill(load(address), load(address + setup.fill_validity) if any(self.holes) else None)

    def plain(self, cells: Sequence[Vector], located: Located) -> Vector:
        """Blend points of which every slot counts."""
        if self.locator.mode == "nearest":
            return simd.encode(cells[0], self.result)
        weights = located.weights.slots
        if self.locator.mode == "linear":  # a subtraction is cheaper than a load
            weights = [weight for upper in weights[1::2] for weight in (1 - upper, upper)]
        if self.in_fixed_point:
            return fixed_point.blend_as_floats(cells, weights)
        return self._encode([weighted_sum(self.locator, p, weights) for p in self._parts(cells)])

    def whole(self, cell: Vector) -> Vector:
        """Give the result of points that lie on their first slot."""
        return self._encode([part for (part,) in self._parts([cell])])

    @property
    def has_hasty(self) -> bool:
        """Whether `hasty` may be used, which needs a fill of zero and results that show NaN."""
        locator = self.locator
        return locator.normalised and locator.mode != "nearest" and is_float(self.image)

    def hasty(self, cells: Sequence[Vector], located: Located) -> tuple[Vector, Vector]:
        """Blend any points without leaving slots out, and tell where that may have gone wrong."""
        (part,) = self._parts(cells)
        total = weighted_sum(self.locator, part, located.weights.slots)
        return self._encode([total + 0]), total.isnan()

    def careful(self, cells: Sequence[Vector], located: Located, fill: Fill) -> Vector:
        weights = located.weights
        if self.locator.mode == "nearest":
            assert weights.outside is not None
            inside = weights.outside.equals(0)
            return where(inside, simd.encode(cells[0], self.result), self.nowhere(fill))
        if self.in_fixed_point:
            return fixed_point.blend_as_floats(cells, weights.slots, fill.value)
        return self._encode(self._sums(cells, weights, fill.value))

    def nowhere(self, fill: Fill) -> Vector:
        if self.in_fixed_point:
            return fixed_point.rounded(fill.value)
        if self.locator.mode == "nearest" or self._in_halves:
            return simd.encode(fill.value, self.result)
        return self._encode([fill.value])

    def around_holes(
        self,
        setup: Setup,
        cells: Sequence[Vector],
        masks: Sequence[Vector],
        located: Located,
        fill: Fill,
    ) -> tuple[Vector, Vector]:
        """Blend the cells that are not missing, and tell which results are.

        A result is missing if the nearest cell is. Otherwise, beside a hole, it is the linear blend
        of the other cells, with their weights rescaled.
        """
        assert fill.validity is not None
        gaps = [self._is_missing(setup, cell) for cell in cells]
        if self.holes.mask:
            gaps = [gap | mask.astype(BOOL) for gap, mask in zip(gaps, masks, strict=True)]
        no_fill, raw = fill.validity.equals(0), simd.raw_dtype(self.result)
        marker = setup.missing_result.astype(f"u{raw.itemsize}").view(raw)
        weights, nearest = located.weights, located.weightings[-1]
        assert weights.outside is not None
        if self.locator.mode == "nearest":
            missing = where(weights.outside.equals(0), gaps[0], no_fill)
            return where(missing, marker, self.careful(cells, located, fill)), missing

        def share(flags: Sequence[Vector], outside: Vector, by: Weights) -> Vector:
            """Sum the weights of the slots that are flagged, and the fill's if that is."""
            one = simd.full(1, self.locator.weight)
            total = weighted_sum(self.locator, [where(f, one, 0) for f in flags], by.slots)
            assert by.outside is not None
            return total + where(outside, by.outside, 0)

        linear = located.weightings[-2]
        sizes = Weights(list(map(abs, weights.slots)), abs(weights.outside))
        beside_hole, missing = (share(gaps, no_fill, by) > 0 for by in (sizes, nearest))
        valid = share([~gap for gap in gaps], ~no_fill, linear)
        cells = [where(gap, 0, cell) for gap, cell in zip(gaps, cells, strict=True)]
        value = where(no_fill, 0, fill.value)
        pairs = zip(*(self._sums(cells, by, value) for by in (linear, weights)), strict=True)
        sums = [where(beside_hole & ~missing, rest / valid, whole) for rest, whole in pairs]
        found = self._encode(sums)
        found = simd.short_of(found, marker, self.result) if self.holes.nodata else found
        return where(missing, marker, found), missing

    def _is_missing(self, setup: Setup, cell: Vector) -> Vector:
        tests = [simd.full(False, BOOL, cell.lanes)]
        if self.holes.nan:
            tests.append(cell.isnan())
        if self.holes.nodata:
            bits = setup.nodata.astype(f"u{self.image.itemsize}").view(simd.raw_dtype(self.image))
            tests.append(cell.equals(simd.decode(bits, np.dtype(self.image.type))))
        return fold(tests, operator.or_)

    @property
    def _in_halves(self) -> bool:
        return blends_in_halves(self.image, self.result)

    def _parts(self, cells: Sequence[Vector]) -> list[list[Vector]]:
        parts = [cells]
        if self._in_halves:
            parts = [[cell >> 32 for cell in cells], [cell & 0xFFFFFFFF for cell in cells]]
        return [[cell.astype(self.locator.weight) for cell in part] for part in parts]

    def _sums(self, cells: Sequence[Vector], weights: Weights, fill: Vector) -> list[Vector]:
        locator, totals = self.locator, []
        masks = counted(locator, weights.slots) if is_float(self.image) else None
        for *part, constant in self._parts([*cells, fill]):
            zero = 0.0 if locator.normalised else -0.0  # adding -0.0 keeps the sign of a zero
            total = weighted_sum(locator, part, weights.slots, masks, zero)
            if weights.outside is not None:
                added = simd.math("fmuladd", weights.outside, constant, total)
                total = where(weights.outside.differs(0), added, total)
            totals.append(total)
        return totals

    def _encode(self, parts: Sequence[Vector]) -> Vector:
        if self._in_halves:
            return self._join(*parts)
        (total,) = parts
        if self.truncate or self.result == BOOL:
            total = simd.math("trunc" if self.truncate else "rint", total)
        return simd.encode(total, self.result)

    def _join(self, high: Vector, low: Vector) -> Vector:
        whole = simd.math("floor", high)
        low = (high - whole) * 2.0**32 + low
        if self.truncate:
            negative = whole * 2.0**32 + low < 0
            low = where(negative, simd.math("ceil", low), simd.math("floor", low))
        low = simd.math("rint", low)
        return simd.join_halves(whole.astype(INT64), low.astype(INT64), self.result)


def blends_in_halves(image: np.dtype, result: np.dtype) -> bool:
    """Tell whether cells are 64-bit integers, of which a float holds only a half exactly."""
    return all(dtype.kind in "iu" and dtype.itemsize == 8 for dtype in (image, result))
