"""What a kernel is called with."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .. import _simd as simd
from .._simd import Operand, Pointer, Vector

# The first fields of ``PyArrayObject``, which are part of NumPy's stable ABI.
_DATA, _RANK, _SHAPE, _STRIDES = range(4)


def bytes_data(text: Vector) -> Vector:
    """Give the address of the contents of a Python bytes object."""
    return text + (bytes.__basicsize__ - 1)


def _field(array: Vector, number: int) -> Vector:
    return simd.load(array + (object.__basicsize__ + 8 * number), constant=True)


def array_data(array: Vector) -> Vector:
    """Give the address of a NumPy array's first element."""
    return _field(array, _DATA)


class Buffer(NamedTuple):
    """One of the arrays that a kernel was launched with."""

    arrays: Vector  # the address of the Python tuple
    position: int

    @property
    def _object(self) -> Vector:
        offset = tuple.__basicsize__ + self.position * tuple.__itemsize__
        return simd.load(self.arrays + offset, constant=True)

    def pointer(self, dtype: DTypeLike, limit: Operand = Pointer.limit) -> Pointer:
        """Point at the array's first element. An array that is None must not be asked anything."""
        return Pointer(array_data(self._object), np.dtype(dtype), limit)

    def length(self, axis: Operand) -> Vector:
        """Give ``array.shape[axis]``, for an axis that is not negative."""
        return simd.load(_field(self._object, _SHAPE) + 8 * axis, constant=True)

    def stride(self, axis: Operand) -> Vector:
        """Give ``array.strides[axis]``, which is in bytes."""
        return simd.load(_field(self._object, _STRIDES) + 8 * axis, constant=True)


@dataclass(frozen=True)
class Arguments:
    """A kernel does the tasks from `first_task` up to `end_task`."""

    job: Vector  # the address of the bytes that the plan packed
    arrays: Vector
    scratch: Vector  # the address of this thread's working memory: aligned, and full of litter
    first_task: Vector
    end_task: Vector

    def buffers(self, names: Any) -> Any:
        """Give the named tuple of arrays that was launched, with a `Buffer` in each field."""
        return names(*(Buffer(self.arrays, n) for n in range(len(names._fields))))
