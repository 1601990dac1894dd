"""Ranks and modes of a list of vectors, lane by lane, with no branch on any one lane."""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from ... import _simd as simd
from ..._simd import Pointer, Variable, Vector, where

_CHAINS = 8  # of additions side by side, to hide their latency


def _extreme(a: Vector, b: Vector, largest: bool) -> Vector:
    if a.dtype.kind == "f":
        return simd.quick_extreme(a, b, largest)
    # By name, since LLVM would make blends of some selections that share a comparison.
    return simd.math(("s" if a.dtype.kind == "i" else "u") + ("max" if largest else "min"), a, b)


def network_sort(cells: Sequence[Vector]) -> list[Vector]:
    """Sort by Batcher's odd-even merges. LLVM drops the comparisons that no used rank needs."""
    if len(cells) <= 1:
        return list(cells)
    half = len(cells) // 2
    return _merge(network_sort(cells[:half]), network_sort(cells[half:]))


def _merge(a: list[Vector], b: list[Vector]) -> list[Vector]:
    if not (a and b):
        return a + b
    if len(a) == len(b) == 1:
        return [_extreme(a[0], b[0], False), _extreme(b[0], a[0], True)]
    (least, *evens), odds = _merge(a[::2], b[::2]), _merge(a[1::2], b[1::2])
    pairs = [_merge(odds[n : n + 1], evens[n : n + 1]) for n in range(max(len(odds), len(evens)))]
    return [least, *(cell for pair in pairs for cell in pair)]


def of_rank(a: list[Vector], b: list[Vector], rank: int) -> Vector:
    """Give one rank of two sorted lists: the least that the top of so many first cells can be."""
    tops = []
    for from_a in range(max(rank + 1 - len(b), 0), min(rank + 1, len(a)) + 1):
        ends = a[:from_a][-1:] + b[: rank + 1 - from_a][-1:]
        tops.append(functools.reduce(lambda x, y: _extreme(x, y, True), ends))
    return functools.reduce(lambda x, y: _extreme(x, y, False), tops)


def bisect(cells: Sequence[Vector], rank: int, with_next: bool) -> tuple[Vector, Vector]:
    """Find the integer of some rank a bit at a time, by counting the cells under each guess.

    Give it and, if asked, that of the next rank. There must be fewer than 256 cells.
    """
    dtype, lanes = cells[0].dtype, cells[0].lanes
    signed, unsigned = np.dtype(f"i{dtype.itemsize}"), np.dtype(f"u{dtype.itemsize}")
    limits = np.iinfo(signed.str)
    flip = limits.min if dtype.kind == "u" else 0  # AVX2 compares only signed integers
    keys = Pointer(simd.stack(len(cells) * cells[0].nbytes), signed)
    for slot, cell in enumerate(cells):
        keys.store_raw(slot * lanes, cell.view(signed) ^ flip)

    def count_under(guess: Vector) -> Vector:
        totals = [Variable(simd.full(0, unsigned, lanes)) for _ in range(_CHAINS)]
        whole = len(cells) // (2 * _CHAINS) * 2 * _CHAINS

        def count(first: simd.Operand, slots: int) -> None:
            for slot in range(slots):
                total, key = totals[slot % _CHAINS], keys.load((first + slot) * lanes, lanes)
                total.set(total.get() + (key < guess).astype(unsigned))

        for first in simd.loop(0, whole, 2 * _CHAINS):
            count(first, 2 * _CHAINS)
        count(whole, len(cells) - whole)
        return functools.reduce(operator.add, [total.get() for total in totals])

    found = Variable(simd.full(limits.min, signed, lanes))
    for bit in simd.loop(1, limits.bits + 1):
        guess = found.get() + (1 << limits.bits - bit)
        found.set(where(count_under(guess) <= rank, guess, found.get()))
    lower = upper = found.get()
    if with_next:
        above = Variable(simd.full(limits.max, signed, lanes))
        for at in simd.loop(0, len(cells) * lanes, lanes):
            key = keys.load(at, lanes)
            above.set(simd.minimum(above.get(), where(key > lower, key, limits.max)))
        # If `lower` is the largest integer this wraps, but then `above` is that too.
        upper = where(count_under(lower + 1) > rank + 1, lower, above.get())
    return (lower ^ flip).view(dtype), (upper ^ flip).view(dtype)


def most_frequent(cells: Sequence[Vector], present: Sequence[Vector] | None = None) -> Vector:
    """Compare all pairs. A cell scores its later equals, so the first of a tie stays ahead."""
    counter = np.dtype(f"i{cells[0].dtype.itemsize}")
    mode, best = cells[0], None
    for slot, cell in enumerate(cells):
        score = simd.full(0, counter, cell.lanes)
        for later in range(slot + 1, len(cells)):
            same = cell.equals(cells[later])
            score += (same & present[later] if present else same).astype(counter)
        score = where(present[slot], score, -1) if present else score
        if best is not None:
            mode, score = where(score > best, cell, mode), simd.maximum(score, best)
        best = score
    return mode
