"""Names a call by one bytes object. Tuples of shapes and strides took a third of a tiny call."""

from collections.abc import Callable
from typing import Any

from . import simd
from .compiler import compile_launcher
from .records import ArrayObject, bytes_data, item, length, object_fields, read
from .simd import Vector

_DTYPE_IDENTITY = 8  # past the scalar type: the kind, byte order and type number


@simd.step
def _fields(arrays: Vector, position: Vector) -> ArrayObject:
    array = read(ArrayObject, object_fields(item(arrays, position)))
    return array._replace(rank=array.rank.astype("i4").astype("i8"))


@simd.step
def _start(attributes: Vector, words: Vector) -> tuple[Vector, Vector]:
    """Give a new bytes object that starts with the attributes, and the address after those."""
    size = length(attributes)
    key = simd.call_c("PyBytes_FromStringAndSize", simd.full(0, "i8"), size + 8 * words)

    def fill() -> None:
        simd.call_c("memcpy", bytes_data(key), bytes_data(attributes), size)

    simd.branch(key.differs(0), fill, lambda: None)
    return key, bytes_data(key) + size


@simd.step
def _append(at: Vector, array: ArrayObject) -> Vector:
    simd.store(at, array.rank)
    simd.store(at + 8, simd.load(object_fields(array.dtype) + _DTYPE_IDENTITY))
    simd.copy(at + 16, array.shape, array.rank, 8)
    simd.copy(at + 16 + 8 * array.rank, array.strides, array.rank, 8)
    return at + 16 + 16 * array.rank


_length = simd.step(length)


def _call_key(attributes: Any, arrays: Any) -> Any:
    words = 0
    for position in range(_length(arrays)):
        words += 2 + 2 * _fields(arrays, position).rank
    key, at = _start(attributes, words)
    for position in range(_length(arrays) if key else 0):  # without one, MemoryError is raised
        at = _append(at, _fields(arrays, position))
    return simd.as_object(key)


# Takes marshalled attributes and a tuple of arrays. It matches nothing until `prepare` is called.
call_key: Callable[[bytes, tuple[Any, ...]], bytes] = lambda *_: b""  # noqa: E731


def prepare() -> None:
    global call_key
    call_key = compile_launcher(_call_key)
