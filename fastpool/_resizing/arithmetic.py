"""The one sum that every pass is made of: vectors of cells, each times a weight of its own.

It is done in floats, or for bytes in fixed point, where one instruction multiplies two taps.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .. import _simd as simd
from .._simd import Operand, Variable, Vector
from .._spec.dtypes import BOOL, FLOAT32, INT32
from .tables import LOW_BITS, Entry, Weights
from .transpose import BLOCK_BYTES, zip_blocks

UINT8, INT16 = np.dtype("u1"), np.dtype("i2")
_FRACTION_BITS = 6  # of the int16 values between two passes in fixed point
_FLOAT_WEIGHTS = {itemsize: Weights(itemsize) for itemsize in (4, 8)}
MOST_LANES = 64  # of any arithmetic, on any CPU

Load = Callable[[Vector], Vector]  # from the offset of a tap's row, its vector of cells
RowAt = Callable[[Operand], Vector]  # from the number of a tap, the offset of its row
Sum = Callable[[Load], Vector]  # gives the bits to store, in the order of `lane_order`


class Floating(NamedTuple):
    reads: np.dtype  # float32 or float64: cells are converted to it
    writes: np.dtype
    ties_away: bool = False  # halves round away from zero, rather than to even

    @property
    def taps_at_once(self) -> int:
        return 1

    @property
    def weights(self) -> Weights:
        return _FLOAT_WEIGHTS[self.reads.itemsize]

    @property
    def lanes(self) -> int:
        """How many elements of a row to do at once."""
        return simd.lanes_of(self.reads) * (4 if self.writes.itemsize == 1 else 2)

    @property
    def band_rows(self) -> int:
        """How many rows to turn into the lanes of a vector."""
        return 16

    def lane_order(self, lanes: int) -> list[int]:
        """Say which lane of the cells each lane of a sum comes from."""
        return list(range(lanes))

    def start(self, entry: Entry, lanes: int) -> list[Vector]:
        return [simd.full(-0.0, self.reads, lanes)]  # adding to this costs nothing

    def factors(self, entry: Entry, tap: Operand, lanes: int) -> list[Vector]:
        return [simd.spread(entry.weight(tap, self.reads), lanes)]

    def add(self, sums: list[Vector], cells: list[Vector], factors: list[Vector]) -> list[Vector]:
        return [simd.math("fmuladd", cells[0].astype(self.reads), factors[0], sums[0])]

    def finish(self, sums: list[Vector], entry: Entry) -> Vector:
        (total,) = sums
        if self.writes == BOOL:
            return simd.encode(total >= 0.5, BOOL)
        if self.ties_away and self.writes.kind != "f":
            total = simd.math("trunc", total + simd.math("copysign", 0.5, total))
        if (self.reads, self.writes) == (FLOAT32, UINT8) and total.lanes >= BLOCK_BYTES:
            return _to_bytes(total)
        return simd.encode(total, self.writes)


def _to_bytes(total: Vector) -> Vector:
    """Do as `encode` does, with packing instructions and one shuffle at the end."""
    quarters = simd.split(simd.round_to_int32(simd.clamp(total, 0, 255)), 4)
    halves = [simd.pack_blocks(quarters[n], quarters[n + 1], INT16) for n in (0, 2)]
    packed = simd.pack_blocks(halves[0], halves[1], UINT8).view(INT32)
    order = np.arange(packed.lanes).reshape(-1, 4).T.ravel()
    return simd.shuffle(packed, order.tolist()).view(UINT8)


class Fixed(NamedTuple):
    """From uint8 to uint8, int16 or float32, or else from int16 to uint8."""

    reads: np.dtype
    writes: np.dtype
    weights: Weights

    @property
    def taps_at_once(self) -> int:
        return 2

    @property
    def lanes(self) -> int:
        return min(simd.vector_bytes() * 2 // self._pieces, MOST_LANES)

    @property
    def band_rows(self) -> int:
        return min(simd.vector_bytes(), 32)

    @property
    def _pieces(self) -> int:
        return 2 if self.weights.split else 1

    def lane_order(self, lanes: int) -> list[int]:
        order: np.ndarray = np.arange(lanes)
        if self.reads == INT16:
            order = order.reshape(2, -1, BLOCK_BYTES // 2).swapaxes(0, 1)
        elif self.writes == FLOAT32:
            order = order.reshape(-1, 2, 4, 2).transpose(1, 3, 0, 2)
        elif self.writes == INT16:
            order = order.reshape(-1, 2).T
        else:
            order = order.reshape(-1, BLOCK_BYTES // 2, 2).swapaxes(1, 2)
        return order.ravel().tolist()

    def shift(self, entry: Entry) -> Vector:
        """Count the bits that a sum has beyond those of the integer that it becomes."""
        return entry.bits + _FRACTION_BITS * ((self.reads == INT16) - (self.writes == INT16))

    def start(self, entry: Entry, lanes: int) -> list[Vector]:
        parts = 4 // self.reads.itemsize
        zero = simd.full(0, INT32, lanes // parts)
        half = zero if self.writes == FLOAT32 else zero + (1 << self.shift(entry) - 1)
        return [zero] * parts * (self._pieces - 1) + [half] * parts

    def factors(self, entry: Entry, tap: Operand, lanes: int) -> list[Vector]:
        pairs = [entry.weight_pair(tap, piece) for piece in range(self._pieces)]
        return [simd.spread(pair, lanes * self.reads.itemsize // 4).view(INT16) for pair in pairs]

    def add(self, sums: list[Vector], cells: list[Vector], factors: list[Vector]) -> list[Vector]:
        parts = list(zip_blocks(cells[0].view("u2"), cells[1].view("u2")))
        if self.reads == UINT8:  # even bytes, then odd ones: Intel has few units for shuffles
            parts = [each for part in parts for each in (part & 0xFF, part >> 8)]
        products = [simd.multiply_add_pairs(p.view(INT16), f) for f in factors for p in parts]
        return [total + product for total, product in zip(sums, products, strict=True)]

    def finish(self, sums: list[Vector], entry: Entry) -> Vector:
        if self._pieces == 2:
            sums = [(high << LOW_BITS) + low for high, low in zip(sums[:4], sums[4:], strict=True)]
        if self.writes == FLOAT32:
            unit = (127 - entry.bits << 23).view(FLOAT32)
            return simd.concatenate(sums).astype(FLOAT32) * unit
        sums = [total >> self.shift(entry) for total in sums]
        if self.reads == INT16:
            halves = simd.split(simd.pack_blocks(sums[0], sums[1], INT16), 2)
        else:
            halves = [simd.pack_blocks(sums[odd], sums[2 + odd], INT16) for odd in (0, 1)]
        if self.writes == INT16:
            return simd.concatenate(halves)
        return simd.pack_blocks(halves[0], halves[1], UINT8)


Arithmetic = Floating | Fixed


def in_order(arithmetic: Arithmetic, total: Vector) -> Vector:
    """Put the lanes of a sum in the order of the cells."""
    return simd.shuffle(total, np.argsort(arithmetic.lane_order(total.lanes)).tolist())


def _rows(arithmetic: Arithmetic, entry: Entry, row_at: RowAt, tap: Operand) -> list[Vector]:
    """Give the rows of the taps that are added at once. An odd one is paired with itself."""
    others = range(1, arithmetic.taps_at_once)
    return [row_at(tap), *(row_at(simd.minimum(tap + n, entry.count - 1)) for n in others)]


def looped_sum(arithmetic: Arithmetic, entry: Entry, row_at: RowAt, lanes: int) -> Sum:
    def total(load: Load) -> Vector:
        sums = Variable(arithmetic.start(entry, lanes))
        for tap in simd.loop(0, entry.count, arithmetic.taps_at_once):
            cells = [load(row) for row in _rows(arithmetic, entry, row_at, tap)]
            sums.set(arithmetic.add(sums.get(), cells, arithmetic.factors(entry, tap, lanes)))
        return arithmetic.finish(sums.get(), entry)

    return total


def _unrolled_sum(
    arithmetic: Arithmetic, entry: Entry, row_at: RowAt, lanes: int, count: int
) -> Sum:
    taps = range(0, count, arithmetic.taps_at_once)
    rows = [_rows(arithmetic, entry, row_at, tap) for tap in taps]
    factors = [arithmetic.factors(entry, tap, lanes) for tap in taps]

    def total(load: Load) -> Vector:
        sums = arithmetic.start(entry, lanes)
        for some_rows, some_factors in zip(rows, factors, strict=True):
            sums = arithmetic.add(sums, [load(row) for row in some_rows], some_factors)
        return arithmetic.finish(sums, entry)

    return total


def with_sum(
    arithmetic: Arithmetic,
    entry: Entry,
    row_at: RowAt,
    lanes: int,
    use: Callable[[Sum], None],
    unrolled: Sequence[int] = (2, 4),
) -> None:
    """Emit `use` for each way to add up an output's taps. A few keep their weights in registers."""
    if not unrolled:
        use(looped_sum(arithmetic, entry, row_at, lanes))
        return
    count, *others = unrolled
    simd.branch(
        (entry.count <= count) & (entry.count > count - arithmetic.taps_at_once),
        lambda: use(_unrolled_sum(arithmetic, entry, row_at, lanes, count)),
        functools.partial(with_sum, arithmetic, entry, row_at, lanes, use, others),
        likely=None,
    )
