"""Ways to hold the cells of one large window, and to find those of a rank and of the next.

A cell comes with a *handle*: a small number that no other cell of the window has.
"""

from __future__ import annotations

import abc

import numpy as np

from ... import _simd as simd
from ..._simd import Operand, Pointer, Variable, Vector, where
from ..._spec.dtypes import BOOL, INT64

_CHILDREN = 8  # of a node in a heap


class Holder(abc.ABC):
    """The cells of a window, none of them NaN, in scratch memory with room for `capacity`."""

    @abc.abstractmethod
    def __init__(self, scratch: Vector, capacity: Vector, dtype: np.dtype) -> None: ...

    @staticmethod
    @abc.abstractmethod
    def scratch_bytes(capacity: int) -> int: ...

    def prepare(self) -> None:
        """Make scratch memory fit for a first `clear`."""
        return

    def is_crowded(self) -> Vector:
        """Tell whether it must be cleared before it takes in another window's cells."""
        return simd.full(False, BOOL)

    @abc.abstractmethod
    def clear(self) -> None: ...

    @abc.abstractmethod
    def add(self, value: Vector, handle: Vector) -> None: ...

    def remove(self, value: Vector, handle: Vector) -> None:
        """Take a cell out again, if this holder is one for windows that slide."""
        raise NotImplementedError


class Ranking(Holder):
    @abc.abstractmethod
    def select(self, rank: Vector, with_next: Vector) -> tuple[Vector, Vector]:
        """Give the cell of a rank, and that of the next if asked, or else anything."""


class Histogram(Ranking):
    """Counts each 8-bit value. A cursor stays near the rank as the window moves (Huang)."""

    def __init__(self, scratch: Vector, capacity: Vector, dtype: np.dtype) -> None:
        self.dtype, self.least = dtype, int(np.iinfo(dtype).min)
        self.counts = Pointer(scratch, INT64).moved(-self.least)
        self.cursor, self.below = Variable(simd.integer(0)), Variable(simd.integer(0))

    @staticmethod
    def scratch_bytes(capacity: int) -> int:
        return 256 * 8

    def clear(self) -> None:
        for at in simd.loop(self.least, self.least + 256, 16):
            self.counts.store_raw(at, simd.full(0, INT64, 16))
        self.below.set(simd.integer(0))

    def _change(self, value: Vector, by: int) -> None:
        value = value.astype(INT64)
        self.counts.store_raw(value, self.counts.load(value) + by)
        self.below.set(self.below.get() + (value < self.cursor.get()).astype(INT64) * by)

    def add(self, value: Vector, handle: Vector) -> None:
        self._change(value, 1)

    def remove(self, value: Vector, handle: Vector) -> None:
        self._change(value, -1)

    def select(self, rank: Vector, with_next: Vector) -> tuple[Vector, Vector]:
        cursor, below, counts = self.cursor, self.below, self.counts

        def through_cursor() -> Vector:
            return below.get() + counts.load(cursor.get())

        for _ in simd.loop_while(lambda: below.get() > rank):
            cursor.set(cursor.get() - 1)
            below.set(below.get() - counts.load(cursor.get()))
        for _ in simd.loop_while(lambda: through_cursor() <= rank):
            below.set(through_cursor())
            cursor.set(cursor.get() + 1)
        upper = Variable(cursor.get())
        with simd.when(with_next & through_cursor().equals(rank + 1)):
            upper.set(upper.get() + 1)
            for _ in simd.loop_while(lambda: counts.load(upper.get()).equals(0)):
                upper.set(upper.get() + 1)
        return cursor.get().astype(self.dtype), upper.get().astype(self.dtype)


class Partitions(Ranking):
    """Lists the cells, and partitions them about random pivots (Hoare's selection)."""

    def __init__(self, scratch: Vector, capacity: Vector, dtype: np.dtype) -> None:
        self.cells, self.count = Pointer(scratch, dtype), Variable(simd.integer(0))

    @staticmethod
    def scratch_bytes(capacity: int) -> int:
        return 8 * capacity

    def clear(self) -> None:
        self.count.set(simd.integer(0))

    def add(self, value: Vector, handle: Vector) -> None:
        self.cells.store_raw(self.count.get(), value)
        self.count.set(self.count.get() + 1)

    def _partition(self, start: Vector, stop: Vector, pivot: Vector, equals_too: bool) -> Vector:
        """Move the cells under a pivot to the front, and give their end. No branch can miss."""
        end = Variable(start)
        for at in simd.loop(start, stop):
            cell = self.cells.load(at)
            self.cells.store_raw(at, self.cells.load(end.get()))
            self.cells.store_raw(end.get(), cell)
            end.set(end.get() + (cell <= pivot if equals_too else cell < pivot).astype(INT64))
        return end.get()

    def select(self, rank: Vector, with_next: Vector) -> tuple[Vector, Vector]:
        cells, start, stop = self.cells, Variable(simd.integer(0)), Variable(self.count.get())
        random = Variable(simd.full(1, "u8"))
        for _ in simd.loop_while(lambda: stop.get() - start.get() > 1):
            low, high = start.get(), stop.get()
            samples = []
            for _ in range(3):
                random.set(random.get() * 6364136223846793005 + 1442695040888963407)  # Knuth's
                share = (random.get() >> 40).view(INT64)
                samples.append(cells.load(low + (share * (high - low) >> 24)))
            a, b, c = samples
            pivot = simd.clamp(c, simd.minimum(a, b), simd.maximum(a, b))
            end = self._partition(low, high, pivot, False)
            start.set(where(rank < end, low, end))
            stop.set(where(rank < end, end, high))
            with simd.when(end.equals(low)):  # the pivot is the least, so set its equals apart
                end = self._partition(low, high, pivot, True)
                start.set(where(rank < end, high, end))
        upper = Variable(cells.load(self.count.get() - 1))
        for at in simd.loop(rank + 1, where(with_next, self.count.get(), 0)):
            upper.set(simd.minimum(upper.get(), cells.load(at)))
        return cells.load(rank), upper.get()


class Heaps(Ranking):
    """Two heaps whose tops meet at the rank. Side 0 has the lower cells, and side 1 the upper.

    Side 0 keeps its cells in reversed order, so that both have their least key on top, at node 0.
    A node's children are one vector of keys, which keeps the heaps shallow.
    """

    def __init__(self, scratch: Vector, capacity: Vector, dtype: np.dtype) -> None:
        self.dtype, self.sizes = dtype, Pointer(simd.stack(16), INT64)
        self.room = capacity + 3 * _CHILDREN & -_CHILDREN  # nodes of a side
        self.keys = Pointer(scratch, dtype).moved(_CHILDREN - 1)  # so that children are aligned
        self.handles = Pointer(scratch + 16 * self.room, INT64)
        self.places = self.handles.moved(2 * self.room)  # by handle: twice the node, plus the side

    @staticmethod
    def scratch_bytes(capacity: int) -> int:
        return 40 * (capacity + 3 * _CHILDREN)

    def clear(self) -> None:
        self.sizes.store_raw(0, simd.full(0, INT64, 2))

    def _key(self, side: Operand, node: Operand) -> Vector:
        return self.keys.load(side * self.room + node)

    def _handle(self, side: Operand, node: Operand) -> Vector:
        return self.handles.load(side * self.room + node)

    def _put(self, side: Vector, node: Vector, key: Vector, handle: Vector) -> None:
        self.keys.store_raw(side * self.room + node, key)
        self.handles.store_raw(side * self.room + node, handle)
        self.places.store_raw(handle, 2 * node + side)

    def _reversed(self, key: Vector) -> Vector:
        return -key if self.dtype.kind == "f" else ~key

    def _rise(self, side: Vector, start: Vector, key: Vector, handle: Vector) -> None:
        """Put a cell in a vacant node, or as far above that as it belongs."""
        node = Variable(start)

        def parent() -> Vector:
            return (node.get() - 1) // _CHILDREN  # that of the top is litter, but can be read

        for _ in simd.loop_while(lambda: (node.get() > 0) & (key < self._key(side, parent()))):
            self._put(side, node.get(), self._key(side, parent()), self._handle(side, parent()))
            node.set(parent())
        self._put(side, node.get(), key, handle)

    def _push(self, side: Vector, key: Vector, handle: Vector) -> None:
        size = self.sizes.load(side)
        self.sizes.store_raw(side, size + 1)
        self._rise(side, size, key, handle)

    def _least_child(self, side: Vector, first: Vector, size: Vector) -> Vector:
        keys = self.keys.load(side * self.room + first, _CHILDREN)
        least = keys = where(simd.arange(_CHILDREN, INT64) < size - first, keys, keys[0])
        for level in range(_CHILDREN.bit_length() - 1):
            others = simd.shuffle(least, [lane ^ 1 << level for lane in range(_CHILDREN)])
            least = simd.minimum(least, others)
        found = keys.equals(least).bits()
        return first + simd.math("ctpop", ~found & found - 1)

    def _delete(self, side: Vector, start: Vector) -> None:
        """Let the vacancy sink to a leaf, which takes no guesswork, and fill it with the last."""
        last, node = self.sizes.load(side) - 1, Variable(start)
        self.sizes.store_raw(side, last)
        key, handle = self._key(side, last), self._handle(side, last)
        for _ in simd.loop_while(lambda: _CHILDREN * node.get() + 1 < last):
            child = self._least_child(side, _CHILDREN * node.get() + 1, last)
            self._put(side, node.get(), self._key(side, child), self._handle(side, child))
            node.set(child)
        with simd.when(node.get() < last):
            self._rise(side, node.get(), key, handle)

    def add(self, value: Vector, handle: Vector) -> None:
        is_low = (self.sizes.load(0) > 0) & (self._reversed(value) > self._key(0, 0))
        self._push((~is_low).astype(INT64), where(is_low, self._reversed(value), value), handle)

    def remove(self, value: Vector, handle: Vector) -> None:
        entry = self.places.load(handle)
        self._delete(entry & 1, entry >> 1)

    def select(self, rank: Vector, with_next: Vector) -> tuple[Vector, Vector]:
        for _ in simd.loop_while(lambda: self.sizes.load(0).differs(rank + 1)):
            side = (self.sizes.load(0) <= rank).astype(INT64)
            key, handle = self._key(side, 0), self._handle(side, 0)
            self._delete(side, simd.integer(0))
            self._push(1 - side, self._reversed(key), handle)
        return self._reversed(self._key(0, 0)), self._key(1, 0)
