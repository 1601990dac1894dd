"""What the first pass reads and the last one writes: plain cells, or cells with a twist.

Each kind loads or stores a piece at each of some offsets, which side by side make one vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .. import _simd as simd
from .._runtime.records import Bits, Count, Real, Record
from .._simd import Pointer, Vector
from .._spec.dtypes import BOOL, FLOAT32, is_float


class Cells(Protocol):
    def load(self, offsets: Sequence[Vector], lanes: int, count: Vector | None = None) -> Vector:
        """Read numbers. If there is a `count`, only so many of each piece need exist."""

    def store(self, offsets: Sequence[Vector], raw: Vector, count: Vector | None = None) -> None:
        """Write what an arithmetic has encoded."""

    def prefetch(self, offset: Vector, count: int) -> None: ...


@dataclass(frozen=True)
class Plain:
    pointer: Pointer

    def load_raw(self, offsets: Sequence[Vector], lanes: int, count: Vector | None) -> Vector:
        return simd.concatenate([self.pointer.load_raw(at, lanes, count) for at in offsets])

    def load(self, offsets: Sequence[Vector], lanes: int, count: Vector | None = None) -> Vector:
        return simd.decode(self.load_raw(offsets, lanes, count), self.pointer.dtype)

    def store(self, offsets: Sequence[Vector], raw: Vector, count: Vector | None = None) -> None:
        for offset, piece in zip(offsets, simd.split(raw, len(offsets)), strict=True):
            self.pointer.store_raw(offset, piece, count)

    def prefetch(self, offset: Vector, count: int) -> None:
        self.pointer.prefetch(offset, count)


@dataclass(frozen=True)
class Translucent:
    """Pixels of bytes, the last of which is alpha. The passes see colours multiplied by it.

    Both roundings are Pillow's.
    """

    cells: Plain
    channels: int

    def _alphas(self, pixels: Vector) -> Vector:
        """Give the alpha of each colour's pixel, and 255 for each alpha itself."""
        last = self.channels - 1
        order = [lane | last for lane in range(pixels.lanes)]
        itself = [255 * (lane & last == last) for lane in range(pixels.lanes)]
        return simd.shuffle(pixels, order) | simd.constant(itself, "u1")

    def load(self, offsets: Sequence[Vector], lanes: int, count: Vector | None = None) -> Vector:
        pixels = self.cells.load(offsets, lanes, count)
        colours, alphas = pixels.view("u2"), self._alphas(pixels).view("u2")
        even = (colours & 0xFF) * (alphas & 0xFF) + 128
        odd = (colours >> 8) * (alphas >> 8) + 128
        return ((even >> 8) + even >> 8 | (odd >> 8) + odd & 0xFF00).view("u1")

    def store(self, offsets: Sequence[Vector], raw: Vector, count: Vector | None = None) -> None:
        alphas = self._alphas(raw)
        alphas = simd.where(alphas.equals(0), 255, alphas)

        def divided() -> Vector:
            colours = raw.astype(FLOAT32) * 255 / alphas.astype(FLOAT32)
            return simd.minimum(colours.astype("i4"), 255).astype("u1")

        opaque = alphas.equals(255).all()
        self.cells.store(offsets, simd.branch(opaque, lambda: raw, divided, likely=None), count)

    def prefetch(self, offset: Vector, count: int) -> None:
        self.cells.prefetch(offset, count)


class Holes(Record):
    """Which cells are missing, besides any that a mask names, and what stands for them."""

    skips_nan: Count
    has_nodata: Count
    nodata: Bits  # in the input's dtype
    weight: Real  # of a hole, where a valid cell has 1
    blank: Bits  # a missing result, in its dtype
    refines: Count  # the result is there already, and stays wherever the weights sum to NaN


@dataclass(frozen=True)
class Holey:
    """Cells that may be missing. The passes see two elements for each: a value and a weight.

    A result is the sum of the values over that of the weights.
    """

    cells: Plain
    mask: Plain | None
    holes: Holes
    real: np.dtype  # of the pairs

    def _from_bits(self, bits: Vector, lanes: int) -> Vector:
        raw = simd.raw_dtype(self.cells.pointer.dtype)
        return simd.spread(bits.astype(f"i{raw.itemsize}").view(raw), lanes)

    def load(self, offsets: Sequence[Vector], lanes: int, count: Vector | None = None) -> Vector:
        places = [offset >> 1 for offset in offsets], lanes // 2, _half(count)
        values, dtype = self.cells.load(*places), self.cells.pointer.dtype
        nodata = simd.decode(self._from_bits(self.holes.nodata, values.lanes), dtype)
        missing = values.equals(nodata) & (self.holes.has_nodata > 0)
        if is_float(dtype):
            missing |= values.isnan() & (self.holes.skips_nan > 0)
        if self.mask:
            missing |= self.mask.load(*places).differs(0)
        weights = simd.where(missing, simd.full(self.holes.weight, self.real), 1)
        return simd.interleave([simd.where(missing, 0, values.astype(self.real)), weights])

    def store(self, offsets: Sequence[Vector], raw: Vector, count: Vector | None = None) -> None:
        offsets, count = [offset >> 1 for offset in offsets], _half(count)
        total, weight = simd.deinterleave(raw, 2)
        mean, dtype = total / weight, self.cells.pointer.dtype
        result = simd.encode(mean >= 0.5 if dtype == BOOL else mean, dtype)
        blank = self._from_bits(self.holes.blank, total.lanes)
        result = simd.where(self.holes.has_nodata > 0, simd.short_of(result, blank, dtype), result)
        missing, refines = ~(weight > 0), self.holes.refines > 0
        otherwise = simd.branch(
            refines,
            lambda: self.cells.load_raw(offsets, total.lanes // len(offsets), count),
            lambda: blank,
            likely=None,
        )
        self.cells.store(offsets, simd.where(missing, otherwise, result), count)
        if self.mask:
            with simd.when(~refines):
                self.mask.store(offsets, missing.astype("u1"), count)

    def prefetch(self, offset: Vector, count: int) -> None:
        self.cells.prefetch(offset >> 1, count // 2)


def _half(count: Vector | None) -> Vector | None:
    return None if count is None else count >> 1
