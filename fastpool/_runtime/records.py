"""Records: how a plan hands numbers to its kernel.

A record class lists its fields with their units. A plan makes bytes of it with `pack`, and a kernel
gets an instance, whose fields are scalars of compiled code, with `read`::

    class Job(Record):
        rows: Count
        row_step: Elements

    Job.pack(rows=3, row_step=640)
"""

import operator
import struct
from collections.abc import Callable
from typing import Any, ClassVar, Self, get_type_hints

from .. import _simd as simd
from .._simd import Operand, Vector


class Count(Vector):
    """A 64-bit integer that counts or numbers things."""


class Elements(Vector):
    """A 64-bit distance in memory, in elements of the array that it applies to."""


class Bytes(Vector):
    """A 64-bit size or distance in bytes."""


class Bits(Vector):
    """Up to 64 bits of a value whose dtype only the kernel knows, as a signed integer."""


class Real(Vector):
    """A float64."""


class Record:
    """Fields are of the types above, or records themselves."""

    nbytes: ClassVar[int]
    _types: ClassVar[dict[str, Any]]
    _struct: ClassVar[struct.Struct]
    _in_order: ClassVar[Callable[[dict[str, Any]], tuple[Any, ...]]]

    def __init_subclass__(cls) -> None:
        cls._types = {n: t for n, t in get_type_hints(cls).items() if isinstance(t, type)}
        codes = [
            f"{kind.nbytes}s" if issubclass(kind, Record) else "d" if kind is Real else "q"
            for kind in cls._types.values()
        ]
        cls._struct = struct.Struct("=" + "".join(codes))
        cls.nbytes = cls._struct.size
        getter = operator.itemgetter(*cls._types)
        cls._in_order = getter if len(codes) > 1 else lambda fields: (getter(fields),)

    @classmethod
    def pack(cls, **fields: float | bytes) -> bytes:
        """Lay out every field. That of a nested record is its own packed bytes."""
        return cls._struct.pack(*cls._in_order(fields))

    @classmethod
    def read(cls, address: Vector, position: Operand = 0) -> Self:
        """Load one of a table of records, in a kernel. Fields that go unused cost nothing."""
        record, address = cls(), address + position * cls.nbytes
        for name, kind in cls._types.items():
            if issubclass(kind, Record):
                setattr(record, name, kind.read(address))
            else:
                # A plain vector: Python would swap the operands of a comparison with a subclass's.
                value = simd.load(address, "f8" if kind is Real else "i8", constant=True)
                setattr(record, name, value)
            address += kind.nbytes if issubclass(kind, Record) else 8
        return record
