"""The table of located points, which a loop fills once and reads for every channel."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _simd as simd
from .._runtime.compiler import STACK_BYTES
from .._simd import Operand, Pointer, Vector, where
from .locate import IN_PATCH, PLAIN, Located, Locator, Place, Weights

_KIND = np.dtype("u1")
_GRAIN = 64  # points: whole vectors and whole cache lines of every column


def capacity(locator: Locator) -> tuple[int, int]:
    """Give the most points that a table holds, and its size in bytes."""
    sizes = [_KIND.itemsize]
    locator.build(lambda dtype, _: sizes.append(dtype.itemsize))  # type: ignore[arg-type,return-value]
    points = max(STACK_BYTES // sum(sizes) // _GRAIN, 1) * _GRAIN
    return points, points * sum(sizes)


def _vectors(nested: Any) -> Iterator[Vector]:
    if isinstance(nested, Vector):
        yield nested
    elif nested is not None:
        for item in nested:
            yield from _vectors(item)


class Table:
    """A column for each field of `Located`, so that what a loop does not read takes no cache.

    `at` numbers a point. A vector of points starts at a multiple of the lanes.
    """

    def __init__(self, locator: Locator, address: Vector) -> None:
        self.locator, self._points = locator, capacity(locator)[0]
        self._kinds = Pointer(address, _KIND)

    def _columns(self) -> Callable[[np.dtype], Pointer]:
        """Give a function that points at each column in turn."""
        start = self._points * _KIND.itemsize

        def following(dtype: np.dtype) -> Pointer:
            nonlocal start
            start += self._points * dtype.itemsize
            return Pointer(self._kinds.at(start - self._points * dtype.itemsize), dtype)

        return following

    def save(self, at: Vector, kind: Vector, located: Located, lean: bool = False) -> None:
        self._kinds.store_raw(at, kind.astype(_KIND))
        column, (slots, outside) = self._columns(), located.weights
        implied = [*slots[::2], outside] if lean else []
        for vector in _vectors(located):
            pointer = column(vector.dtype)
            if not any(vector is each for each in implied):
                pointer.store(at, vector)

    def kind(self, at: Operand) -> Vector:
        """Give the kind of the vector that starts here."""
        return self._kinds.load(at)

    def vector(self, at: Vector) -> Located:
        column = self._columns()
        located = self.locator.build(lambda dtype, _: column(dtype).load(at, self.locator.lanes))
        if not self.locator.is_lean:
            return located
        is_plain, (slots, outside) = (self.kind(at) & ~IN_PATCH).equals(PLAIN), located.weights
        slots[::2] = [
            where(is_plain, 1 - b, a) for a, b in zip(slots[::2], slots[1::2], strict=True)
        ]
        weights = Weights(slots, None if outside is None else where(is_plain, 0, outside))
        return located._replace(weightings=[weights])

    def point(self, at: Vector, lanes: int = simd.SCALAR) -> Located:
        """Fetch one point, with its weights spread over `lanes`."""
        column = self._columns()

        def field(dtype: np.dtype, _: float) -> Vector:
            value = column(dtype).load(at)
            return simd.spread(value, lanes) if dtype.kind == "f" else simd.integer(value)

        return self.locator.build(field)

    def place(self, at: Operand) -> Place:
        column = self._columns()
        return self.locator.build_place(lambda dtype, _: simd.integer(column(dtype).load(at)))

    def places(self, at: Vector) -> list[Place]:
        """Fetch a vector's places as scalars, which is quicker than taking a vector apart."""
        return [self.place(at + lane) for lane in range(self.locator.lanes)]
