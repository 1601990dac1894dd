"""The target for any CPU, and the definition of each operation that a CPU may do its own way."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..._spec.dtypes import FLOAT32, INT32
from ..vector import (
    Vector,
    arange,
    clamp,
    concatenate,
    constant,
    deinterleave,
    from_scalars,
    math,
    maximum,
    minimum,
    shuffle,
    split,
    where,
)

BLOCK_BYTES = 16  # x86 shuffles and packs each block of this size apart from the others

# Loads a vector of this dtype and so many lanes, or a scalar, from the place of the n-th point.
LoadAt = Callable[[int, np.dtype, int], Vector]
LoadBytes = Callable[[int, int], Vector]  # from an offset, so many bytes


@dataclass(frozen=True)
class Generic:
    """Portable LLVM operations. Any width works on any CPU, which lets tests reach every width."""

    vector_bytes: int = 16

    registers = 16
    maximum_keeps_nan = False  # in `quick_extreme`
    masks_stores = False
    loads_channels_apart = False

    @property
    def shuffle_bytes(self) -> int:
        """The size of the blocks within which a shuffle of two registers is one instruction."""
        return BLOCK_BYTES

    def masks_loads(self, itemsize: int) -> bool:
        return False

    def first_lanes(self, count: Vector, lanes: int, itemsize: int) -> Vector:
        dtype = np.dtype(f"i{max(itemsize, 1 if lanes < 128 else 2)}")
        return arange(lanes, dtype) < clamp(count, 0, lanes)

    def quick_extreme(self, a: Vector, b: Vector, largest: bool) -> Vector:
        return maximum(a, b) if largest else minimum(a, b)

    def extreme(self, values: Sequence[Vector], largest: bool) -> Vector:
        best = functools.reduce(lambda a, b: self.quick_extreme(a, b, largest), values)
        if self.maximum_keeps_nan or best.dtype.kind != "f" or len(values) == 1:
            return best
        # Only a NaN in the last place was kept. One comparison tests two of the others.
        others = values[:-1]
        pairs = zip(others[::2], [*others[1::2], others[-1]], strict=False)
        return self.nan_where(
            functools.reduce(operator.or_, [a.isnan() | b.isnan() for a, b in pairs]), best
        )

    def nan_where(self, mask: Vector, value: Vector) -> Vector:
        bits = value.view(f"i{value.dtype.itemsize}")  # cheaper than a blend: all ones is a NaN
        return (bits | -mask.astype(bits.dtype)).view(value.dtype)

    def round_to_int32(self, value: Vector) -> Vector:
        return math("rint", value).astype(INT32)

    def permute_reach(self, itemsize: int) -> int:
        return 0

    def permute(self, table: Vector, picks: Vector) -> Vector:
        inside = picks & table.lanes - 1
        return from_scalars([table[inside[lane]] for lane in range(picks.lanes)])

    def lookup_bytes(self, table: Vector, picks: Vector) -> Vector:
        blocks = table.nbytes // BLOCK_BYTES
        pairs = zip(split(table, blocks), split(picks, blocks), strict=True)
        return where(picks < 0, 0, concatenate([Generic.permute(self, *pair) for pair in pairs]))

    def multiply_add_pairs(self, a: Vector, b: Vector) -> Vector:
        wide = f"i{2 * a.dtype.itemsize}"
        even, odd = deinterleave(a.astype(wide) * b.astype(wide), 2)
        return even + odd

    def add_pairs(self, value: Vector) -> Vector:
        even, odd = deinterleave(value.astype(f"{value.dtype.kind}{2 * value.dtype.itemsize}"), 2)
        return even + odd

    def pack_blocks(self, a: Vector, b: Vector, dtype: np.dtype) -> Vector:
        limits, block = np.iinfo(dtype), BLOCK_BYTES // a.dtype.itemsize
        order = np.arange(2 * a.lanes).reshape(2, -1, block).swapaxes(0, 1).ravel()
        return clamp(shuffle(a, order.tolist(), b), limits.min, limits.max).astype(dtype)

    def load_shuffled(self, load_at: LoadBytes, dtype: np.dtype, picks: Sequence[int]) -> Vector:
        return shuffle(load_at(0, len(picks) * dtype.itemsize).view(dtype), picks)

    def gather_bytes(self, points: int, itemsize: int) -> int:
        """Give the most bytes that `gather` loads for one point."""
        return 8

    def gather(self, load_at: LoadAt, points: int, dtype: np.dtype, length: int) -> list[Vector]:
        """Load `length` elements at each point. Give a vector of every point's first, and so on."""
        word = np.dtype(f"u{length * dtype.itemsize}")
        words = from_scalars([load_at(point, word, 0) for point in range(points)])
        return deinterleave(words.view(dtype), length)

    # LLVM's own conversions of halves crash on a CPU that lacks them, so these work on the bits.
    def from_float16(self, raw: Vector) -> Vector:
        bits = raw.astype("u4")
        shifted = (bits & 0x7FFF) << 13
        finite = (shifted.view(FLOAT32) * 2.0**112).view("u4")
        magnitude = where(shifted >= 0x7C00 << 13, shifted | 0x7F800000, finite)
        return (magnitude | (bits & 0x8000) << 16).view(FLOAT32)

    def to_float16(self, value: Vector) -> Vector:
        size = abs(value)
        bits = size.view("u4")
        normal = round_off(bits - (112 << 23), 13)
        subnormal = (size + 0.5).view("u4") - (126 << 23)  # the addition does the rounding
        half = where(size < 2.0**-14, subnormal, minimum(normal, 0x7C00))
        half = where(size.isnan(), (bits >> 13) & 0x3FF | 0x7E00, half)
        return (half | (value.view("u4") >> 16) & 0x8000).astype("u2")

    def by_registers(self, apply: Callable[..., Vector], *operands: Vector) -> Vector:
        """Apply a function of whole registers to operands that fill several."""
        count = operands[0].nbytes // self.vector_bytes
        columns = zip(*(split(operand, count) for operand in operands), strict=True)
        return concatenate([apply(*column) for column in columns])

    def fills_registers(self, value: Vector) -> bool:
        return value.nbytes % self.vector_bytes == 0


class ConvertsHalves:
    """For a target whose CPU converts float16."""

    def from_float16(self, raw: Vector) -> Vector:
        # Without the fence, LLVM takes maxima of the halves, converting back and forth.
        return math("arithmetic.fence", raw.view("f2").astype(FLOAT32))

    def to_float16(self, value: Vector) -> Vector:
        return value.astype("f2").view("u2")


def round_off(bits: Vector, count: int) -> Vector:
    """Drop the lowest `count` bits, rounding half to even."""
    return (bits + ((1 << count - 1) - 1) + (bits >> count & 1)) >> count


def unit_picks(picks: Vector, units: int) -> Vector:
    """Turn picks of elements into picks of the `units` equal parts that each element has."""
    if units == 1:
        return picks
    unit = f"i{picks.dtype.itemsize // units}"
    first = shuffle(picks.view(unit), [lane - lane % units for lane in range(picks.lanes * units)])
    return first * units + constant(list(range(units)) * picks.lanes, unit)
