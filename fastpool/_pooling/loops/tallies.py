"""Holds the cells of one large window as a count of each value, to find the most frequent."""

from __future__ import annotations

import numpy as np

from ... import _simd as simd
from ..._simd import Pointer, Variable, Vector, where
from ..._spec.dtypes import INT64
from .rankings import Holder

_STAMP, _KEY, _COUNT = _FIELDS = range(3)  # of a slot. It is vacant unless its stamp is current.
_SLOTS_PER_CELL = 4
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


class Tallies(Holder):
    """A hash table of counts, whose `capacity` must be a power of two.

    Each count also has a *level*: how many values have it, and the XOR of their keys. That names
    a lone leader without a search. Labels come in runs, and a run is tallied once.
    """

    def __init__(self, scratch: Vector, capacity: Vector, dtype: np.dtype) -> None:
        self.dtype, self.slots = dtype, _SLOTS_PER_CELL * capacity
        self.table = Pointer(scratch, INT64)
        self.levels = self.table.moved(len(_FIELDS) * self.slots)
        self.capacity, self.shift = capacity, 64 - simd.math("ctpop", self.slots - 1)
        self.stamp, self.used, self.highest, self.run_key, self.run = (
            Variable(simd.integer(0)) for _ in range(5)
        )

    @staticmethod
    def scratch_bytes(capacity: int) -> int:
        return 8 * len(_FIELDS) * _SLOTS_PER_CELL * capacity + 16 * (capacity + 1)

    def prepare(self) -> None:
        for slot in simd.loop(0, self.slots):
            self.table.store_raw(slot * len(_FIELDS) + _STAMP, simd.integer(-1))
        self.highest.set(self.capacity)

    def is_crowded(self) -> Vector:
        return 2 * self.used.get() > self.slots  # values that have left still take up slots

    def clear(self) -> None:
        for count in simd.loop(0, self.highest.get() + 1):
            self.levels.store_raw(2 * count, simd.full(0, INT64, 2))
        self.stamp.set(self.stamp.get() + 1)
        for variable in self.used, self.highest, self.run:
            variable.set(simd.integer(0))

    def add(self, value: Vector, handle: Vector) -> None:
        self._change(value, 1)

    def remove(self, value: Vector, handle: Vector) -> None:
        self._change(value, -1)

    def leader(self) -> tuple[Vector, Vector]:
        """Give the most frequent value, and whether there is a tie, which makes that litter."""
        self._end_run()
        highest = self.highest
        for _ in simd.loop_while(lambda: self.levels.load(2 * highest.get()).equals(0)):
            highest.set(highest.get() - 1)
        values, key = (self.levels.load(2 * highest.get() + field) for field in range(2))
        return key.astype(f"i{self.dtype.itemsize}").view(self.dtype), values > 1

    def leads(self, value: Vector) -> Vector:
        """Tell whether a value of the window is among the most frequent, after `leader`."""
        return self._find(self._key(value)).load(_COUNT).equals(self.highest.get())

    def _key(self, value: Vector) -> Vector:
        # Adding 0 makes -0.0 the same as 0.0.
        return (value + 0).view(f"i{self.dtype.itemsize}").astype(INT64)

    def _find(self, key: Vector) -> Pointer:
        """Give the slot of a key, or the vacant one where it would go."""
        number = Variable(((key * _GOLDEN).view("u8") >> self.shift).view(INT64))

        def slot() -> Pointer:
            return self.table.moved(number.get() * len(_FIELDS))

        def is_anothers() -> Vector:
            return slot().load(_STAMP).equals(self.stamp.get()) & slot().load(_KEY).differs(key)

        for _ in simd.loop_while(is_anothers):
            number.set(number.get() + 1 & self.slots - 1)
        return slot()

    def _change(self, value: Vector, by: int) -> None:
        key = self._key(value)
        with simd.when(key.differs(self.run_key.get())):
            self._end_run()
            self.run_key.set(key)
        self.run.set(self.run.get() + by)

    def _end_run(self) -> None:
        with simd.when(self.run.get().differs(0)):
            key = self.run_key.get()
            slot = self._find(key)
            seen = slot.load(_STAMP).equals(self.stamp.get())
            old = where(seen, slot.load(_COUNT), 0)
            new = old + self.run.get()
            for field, value in zip(_FIELDS, (self.stamp.get(), key, new), strict=True):
                slot.store_raw(field, value)
            for count, by in (old, -1), (new, 1):
                self.levels.store_raw(2 * count, self.levels.load(2 * count) + by)
                self.levels.store_raw(2 * count + 1, self.levels.load(2 * count + 1) ^ key)
            self.used.set(self.used.get() + (~seen).astype(INT64))
            self.highest.set(simd.maximum(self.highest.get(), new))
            self.run.set(simd.integer(0))
