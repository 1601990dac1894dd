"""The questions and operations whose answer or instructions depend on the CPU."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from .targets import current
from .vector import Operand, Vector, align, integer


def vector_bytes() -> int:
    return current().vector_bytes


def register_count() -> int:
    return current().registers


def lanes_of(dtype: DTypeLike) -> int:
    """Count the elements in one register."""
    return current().vector_bytes // np.dtype(dtype).itemsize


def shuffle_lanes(dtype: DTypeLike) -> int:
    """Count the elements in a block within which a fixed shuffle is cheap. Crossing costs more."""
    return current().shuffle_bytes // np.dtype(dtype).itemsize


def loads_channels_apart() -> bool:
    """Tell whether a `deinterleave` of what was just loaded is free, as is the reverse."""
    return current().loads_channels_apart


def first_lanes(count: Operand, lanes: int, dtype: DTypeLike = "i4") -> Vector:
    """Make the mask of the first `count` lanes of `dtype`. The count may lie outside 0..lanes."""
    return current().first_lanes(integer(count), lanes, np.dtype(dtype).itemsize)


def extreme(values: Sequence[Vector], largest: bool) -> Vector:
    """Take the largest or the smallest of some vectors, lane by lane. NaN wins."""
    return current().extreme(values, largest)


def quick_extreme(a: Vector, b: Operand, largest: bool) -> Vector:
    """Take the larger or the smaller in one instruction, which may lose a NaN."""
    first, second = align(a, b)
    return current().quick_extreme(first, second, largest)


def quick_extreme_keeps_nan() -> bool:
    return current().maximum_keeps_nan


def round_to_int32(value: Vector) -> Vector:
    """Round floats that fit to the nearest integer, ties to even."""
    return current().round_to_int32(value)


def permute_reach(dtype: DTypeLike) -> int:
    """Count the elements of a table that `permute` picks among in one instruction. It may be 0."""
    itemsize = np.dtype(dtype).itemsize
    return current().permute_reach(itemsize) // itemsize


def permute(table: Vector, picks: Vector) -> Vector:
    """Give ``table[picks % len(table)]``, for a table whose length is a power of two.

    `picks` are signed integers as wide as the table's elements.
    """
    return current().permute(table, picks)


def lookup_bytes(table: Vector, picks: Vector) -> Vector:
    """Pick bytes within each block of 16. A pick is an int8 from 0 to 15, or negative for zero."""
    return current().lookup_bytes(table, picks)


def multiply_add_pairs(a: Vector, b: Vector) -> Vector:
    """Give ``a[0] * b[0] + a[1] * b[1]`` and so on, as signed integers of twice the width.

    The operands are both int16, or uint8 and int8. The sums must fit.
    """
    return current().multiply_add_pairs(a, b)


def add_pairs(value: Vector) -> Vector:
    """Give ``value[0] + value[1]`` and so on, as integers of twice the width."""
    return current().add_pairs(value)


def pack_blocks(a: Vector, b: Vector, dtype: DTypeLike) -> Vector:
    """Narrow int16 or int32 to half their width, saturating.

    Each 16-byte block of the result has the elements of that block of `a`, then those of `b`.
    """
    return current().pack_blocks(a, b, np.dtype(dtype))
