"""How arrays and plans reach a kernel: as one tuple of NumPy arrays, the plan's record first."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar, get_type_hints

import numpy as np
from numpy.typing import NDArray

from . import simd
from .simd import Vector

# A record's field: an int while planning and in loops, a scalar `Vector` in a step.
Field = Any
Record = TypeVar("Record", bound=tuple)

STACK_BYTES = 16384


class ArrayObject(NamedTuple):
    """The start of NumPy's ``PyArrayObject``, which is part of its stable ABI."""

    data: Field
    rank: Field  # in the low half
    shape: Field
    strides: Field
    base: Field
    dtype: Field


def object_fields(address: Vector) -> Vector:
    """Skip the header that every Python object has."""
    return address + object.__basicsize__


def length(sequence: Vector) -> Vector:
    """Count the items of a tuple or a bytes object."""
    return simd.load(object_fields(sequence))


def item(sequence: Vector, position: simd.Operand) -> Vector:
    return simd.load(sequence + tuple.__basicsize__ + position * tuple.__itemsize__)


def bytes_data(text: Vector) -> Vector:
    return text + (bytes.__basicsize__ - 1)


def array_data(array: Vector) -> Vector:
    return simd.load(object_fields(array))


def argument(arrays: Vector, position: int) -> Vector:
    """Give the address of the first element of one array in the tuple."""
    return array_data(item(arrays, position))


def workspace(scratch: Vector, size: Vector) -> Vector:
    """Give a kernel's working memory: its stack if that will do, which saves an allocation."""
    return simd.where(size > STACK_BYTES, scratch, simd.stack(STACK_BYTES))


def heap_bytes(size: int) -> int:
    """Give the scratch to launch a kernel with, for a `workspace` of this size."""
    return size if size > STACK_BYTES else 0


def read(kind: type[Record], address: Vector, position: simd.Operand = 0) -> Record:
    """Load one of a table of named tuples, whose fields are 64-bit integers or such tuples."""
    address = address + position * (8 * _length(kind))
    fields: list[Any] = []
    for field in get_type_hints(kind).values():
        fields.append(simd.load(address, constant=True) if field is Field else read(field, address))
        address = address + 8 * _length(field)
    return kind(*fields)


def _length(kind: Any) -> int:
    return 1 if kind is Field else sum(map(_length, get_type_hints(kind).values()))


def float_bits(value: float) -> int:
    """Disguise a float as a field. A step gets it back with ``view``."""
    return int(np.float64(value).view(np.int64))


class Tables:
    """Owns the memory that a plan's records point to."""

    def __init__(self) -> None:
        self._kept: list[NDArray[Any]] = []

    def add(self, table: NDArray[Any]) -> int:
        """Keep an aligned copy of an array, with a vector to spare, and give its address."""
        room = np.zeros(table.nbytes + 8 * simd.VECTOR_BYTES, np.uint8)
        address = room.ctypes.data
        skip = -address % simd.VECTOR_BYTES
        np.ndarray(table.shape, table.dtype, room, skip)[...] = table
        self._kept.append(room)
        return address + skip

    def add_records(self, records: Iterable[tuple[Any, ...]]) -> int:
        return self.add(pack(tuple(records)))

    def job(self, record: tuple[Any, ...]) -> NDArray[np.int64]:
        """Pack the record that a kernel starts from. The tables live for as long as it does."""
        packed = pack(record).view(_Job)
        packed.tables = self
        return packed


class _Job(np.ndarray):
    tables: Tables


def pack(record: tuple[Any, ...]) -> NDArray[np.int64]:
    """Lay out nested tuples of integers as `read` expects them."""
    return np.array(_flatten(record), np.int64)


def _flatten(record: tuple[Any, ...]) -> list[int]:
    return [n for item in record for n in (_flatten(item) if isinstance(item, tuple) else [item])]
