"""Loads and stores at distances in bytes, which suit any strides that an array may have."""

from collections.abc import Sequence

import numpy as np

from .. import _simd as simd
from .._simd import Operand, Pointer, Vector

_BYTE = np.dtype("u1")


class BytePointer(Pointer):
    """A pointer whose offsets are in bytes."""

    def at(self, offset: Operand) -> Vector:
        return Pointer(self.address, _BYTE).at(offset)


def load_scattered(
    address: Vector, dtype: np.dtype, step: Vector, lanes: int, count: Vector
) -> Vector:
    """Read `count` elements `step` bytes apart. The lanes past them repeat the last."""
    cells = BytePointer(address, dtype)

    def whole() -> Vector:
        return cells.gather([step * lane for lane in range(lanes)])[0]

    def part() -> Vector:
        raw = simd.raw_dtype(dtype)
        spare = Pointer(simd.stack(lanes * raw.itemsize), dtype)
        for lane in simd.loop(0, lanes):
            spare.store_raw(lane, cells.load_raw(simd.minimum(lane, count - 1) * step))
        return spare.load(0, lanes)

    def several() -> Vector:
        return simd.branch(count >= lanes, whole, part, likely=None)

    def one() -> Vector:
        return simd.spread(cells.load(0), lanes)

    return simd.branch(step.equals(0) | count.equals(1), one, several, likely=None)


def load_strided(
    address: Vector, dtype: np.dtype, step: Vector, lanes: int, count: Vector
) -> Vector:
    """Do as `load_scattered` does, but quickly if the elements are neighbours."""
    return simd.branch(
        step.equals(dtype.itemsize) & (count >= lanes),
        lambda: Pointer(address, dtype).load(0, lanes),
        lambda: load_scattered(address, dtype, step, lanes, count),
    )


def store_points(address: Vector, raw: Vector, width: int, step: Vector, count: Vector) -> None:
    """Write up to `count` points, `step` bytes apart. `raw` has `width` elements for each."""
    points, nbytes = raw.lanes // width, width * raw.dtype.itemsize

    def one_by_one() -> None:
        spare = simd.stack(raw.nbytes)
        simd.store(spare, raw)
        for point in simd.loop(0, simd.minimum(count, points)):
            simd.store(address + point * step, simd.load(spare + point * nbytes, _BYTE, nbytes))

    whole = step.equals(nbytes) & (count >= points)
    simd.branch(whole, lambda: simd.store(address, raw), one_by_one)


def side_by_side(vectors: Sequence[Vector]) -> Vector:
    """Put each point's elements together."""
    return simd.interleave(vectors) if len(vectors) > 1 else vectors[0]


def load_padded(
    address: Vector, dtype: np.dtype, step: Vector, lanes: int, count: Vector
) -> Vector:
    """Do as `load_strided` does, with zeros in the lanes past `count`."""
    value = load_strided(address, dtype, step, lanes, count)
    return simd.where(simd.first_lanes(count, lanes), value, 0)
