"""Names a call by one bytes object. Building and hashing shapes in Python costs a third of it."""

from collections.abc import Callable
from typing import Any

from . import simd
from .compiler import compile_launcher
from .records import ArrayObject, bytes_data, item, length, object_fields, read
from .simd import Vector

_DTYPE_IDENTITY = 8  # past the scalar type: the kind, byte order and type number


@simd.step
def _fields(arrays: Vector, position: Vector) -> tuple[Vector, ArrayObject]:
    array = read(ArrayObject, object_fields(item(arrays, position)))
    return 8 * array.rank.astype("i4").astype("i8"), array


@simd.step
def _start(attributes: Vector, more: Vector) -> tuple[Vector, Vector]:
    """Give a new bytes object that starts with the attributes, and the address after those."""
    size = length(attributes)
    key = simd.call_python("PyBytes_FromStringAndSize", simd.full(0, "i8"), size + more)
    simd.branch(
        key.differs(0), lambda: simd.copy(bytes_data(key), bytes_data(attributes), size), list
    )
    return key, bytes_data(key) + size


@simd.step
def _append(at: Vector, size: Vector, array: ArrayObject) -> Vector:
    simd.store(at, size)
    simd.store(at + 8, simd.load(object_fields(array.dtype) + _DTYPE_IDENTITY))
    simd.copy(at + 16, array.shape, size)
    simd.copy(at + 16 + size, array.strides, size)
    return at + 16 + 2 * size


_length = simd.step(length)


def _call_key(attributes: Any, arrays: Any) -> Any:
    more = 0
    for position in range(_length(arrays)):
        more += 16 + 2 * _fields(arrays, position)[0]
    key, at = _start(attributes, more)
    for position in range(_length(arrays) if key else 0):
        size, array = _fields(arrays, position)
        at = _append(at, size, array)
    return simd.as_object(key)


# Takes marshalled attributes and a tuple of arrays. It matches nothing until `prepare` is called.
call_key: Callable[[bytes, tuple[Any, ...]], bytes] = lambda *_: b""  # noqa: E731


def prepare() -> None:
    global call_key
    call_key = compile_launcher(_call_key)
