"""Loads and stores. An address is a 64-bit integer, and none needs to be aligned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from .._spec.dtypes import INT64
from .control import allocate, branch, when
from .convert import decode, encode, raw_dtype
from .operations import first_lanes
from .targets import current
from .vector import (
    SCALAR,
    Operand,
    Vector,
    builder,
    call,
    clamp,
    full,
    integer,
    interleave,
    llvm_type,
    type_suffix,
)

CACHE_LINE = 64  # bytes


def _pointer(address: Vector, kind: ir.Type) -> ir.Value:
    return builder().inttoptr(address.value, kind.as_pointer())


def load(
    address: Vector, dtype: DTypeLike = INT64, lanes: int = SCALAR, constant: bool = False
) -> Vector:
    """Load memory as it is. What is `constant` during the call can be loaded ahead of a loop."""
    kind = llvm_type(np.dtype(dtype), lanes)
    value = builder().load(_pointer(address, kind), align=1, typ=kind)
    if constant:
        value.set_metadata("invariant.load", builder().module.add_metadata([]))
    return Vector(value, dtype, lanes)


def store(address: Vector, value: Vector) -> None:
    builder().store(value.value, _pointer(address, value.value.type), align=1)


def stack(nbytes: int) -> Vector:
    """Give the address of uninitialised bytes, which last for as long as the kernel runs."""
    slot = allocate(ir.ArrayType(ir.IntType(8), nbytes))
    slot.align = CACHE_LINE
    return Vector(builder().ptrtoint(slot, ir.IntType(64)), INT64, SCALAR)


def fetch_and_add(address: Vector, amount: Vector) -> Vector:
    """Add to a 64-bit counter atomically, and give what it held before.

    A thread that sees the sum also sees all that this one wrote earlier.
    """
    counter = _pointer(address, ir.IntType(64))
    return address.holding(builder().atomic_rmw("add", counter, amount.value, "acq_rel"))


def load_shared(address: Vector) -> Vector:
    """Load a counter that other threads change."""
    word = ir.IntType(64)
    return address.holding(builder().load_atomic(_pointer(address, word), "acquire", 8, typ=word))


def call_address(address: Vector, *arguments: Vector) -> Vector:
    """Call a C function whose arguments and result are 64-bit integers."""
    kind = ir.FunctionType(ir.IntType(64), [each.value.type for each in arguments])
    result = builder().call(_pointer(address, kind), [each.value for each in arguments])
    return Vector(result, INT64, SCALAR)


def call_c(name: str, *arguments: Vector) -> Vector:
    """Call a function of C or CPython by name. Its arguments and result are addresses or sizes."""
    return Vector(call(name, ir.IntType(64), *(each.value for each in arguments)), INT64, SCALAR)


def _copy_few(destination: Vector, source: Vector, nbytes: Vector, below: int, unit: int) -> None:
    """Copy a multiple of `unit` bytes, fewer than `below`, as two pieces that may overlap.

    A call of memcpy would cost the loops around it their registers.
    """
    piece = 1 << (below - 1).bit_length() >> 1
    if piece < unit:
        return

    def both_ends() -> None:
        for start in 0, nbytes - piece:
            store(destination + start, load(source + start, "u1", piece))

    def shorter() -> None:
        _copy_few(destination, source, nbytes, piece, unit)

    branch(nbytes >= piece, both_ends, shorter, likely=None)


@dataclass(frozen=True)
class Pointer:
    """Stored elements of any supported dtype, addressed by offsets in elements.

    A vector of which only `count` lanes matter is masked where the CPU does that well. Elsewhere it
    is moved whole if it ends by the offset `limit`. So such a store may scribble up to there, and
    the caller must fill those elements later.
    """

    address: Vector
    dtype: np.dtype
    limit: Operand = -(2**62)

    def at(self, offset: Operand) -> Vector:
        """Give the address of an element."""
        # As a pointer to elements, so that LLVM keeps the base and the offset in two registers.
        element, steps = ir.IntType(8 * self.dtype.itemsize), [integer(offset).value]
        pointer = builder().gep(_pointer(self.address, element), steps, source_etype=element)
        return self.address.holding(builder().ptrtoint(pointer, ir.IntType(64)))

    def moved(self, offset: Operand) -> Pointer:
        return Pointer(self.at(offset), self.dtype, self.limit - offset)

    def prefetch(self, offset: Operand, count: int = 1) -> None:
        """Hint that elements will be read. This reads nothing, so any address will do."""
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
        for line in range(0, count * self.dtype.itemsize, CACHE_LINE):
            pointer = _pointer(self.at(offset) + line, ir.IntType(8))
            call("llvm.prefetch.p0", ir.VoidType(), pointer, *flags)

    def load(self, offset: Operand, lanes: int = SCALAR, count: Vector | None = None) -> Vector:
        """Read and decode `lanes` elements, of which only the first `count` are meaningful."""
        return decode(self.load_raw(offset, lanes, count), self.dtype)

    def load_raw(self, offset: Operand, lanes: int = SCALAR, count: Vector | None = None) -> Vector:
        """Do as `load` does, but give the bits as they are stored."""
        address, raw = self.at(offset), raw_dtype(self.dtype)
        if count is None:
            return load(address, raw, lanes)
        if current().masks_loads(raw.itemsize):
            kind = llvm_type(raw, lanes)
            name = f"llvm.masked.load.{type_suffix(raw, lanes)}.p0"
            mask = first_lanes(count, lanes, raw).value
            value = call(name, kind, _pointer(address, kind), ir.IntType(32)(1), mask, kind(None))
            return Vector(value, raw, lanes)

        def through_copy() -> Vector:
            spare = stack(lanes * raw.itemsize)
            store(spare, full(0, raw, lanes))
            nbytes = clamp(count, 0, lanes) * raw.itemsize
            _copy_few(spare, address, nbytes, lanes * raw.itemsize, raw.itemsize)
            return spare

        fits = (integer(offset) <= self.limit - lanes) | (count >= lanes)
        return load(branch(fits, lambda: address, through_copy), raw, lanes)

    def load_shuffled(self, picks: Sequence[int]) -> Vector:
        """Read and decode the first elements, in another order, in which none moves far."""
        raw = raw_dtype(self.dtype)

        def load_at(start: int, nbytes: int) -> Vector:
            return load(Pointer(self.address, np.dtype("u1")).at(start), "u1", nbytes)

        return decode(current().load_shuffled(load_at, raw, picks), self.dtype)

    def store(self, offset: Operand, value: Vector, count: Vector | None = None) -> None:
        """Encode and write a vector, or its first `count` elements."""
        self.store_raw(offset, encode(value, self.dtype), count)

    def store_interleaved(self, offset: Operand, values: Sequence[Vector], count: Vector) -> None:
        """Write the first `count` lanes of some vectors, each lane's elements side by side."""
        mixed = interleave([encode(value, self.dtype) for value in values])
        branch(
            count >= values[0].lanes,
            lambda: self.store_raw(offset, mixed),
            lambda: self.store_raw(offset, mixed, count * len(values)),
        )

    def store_raw(self, offset: Operand, raw: Vector, count: Vector | None = None) -> None:
        """Do as `store` does, with bits that are already encoded."""
        address, itemsize = self.at(offset), raw.dtype.itemsize
        if count is None:
            store(address, raw)
        elif not raw.lanes:
            with when(count > 0):
                store(address, raw)
        elif current().masks_stores and raw.lanes.bit_count() == 1:
            name = f"llvm.masked.store.{type_suffix(raw.dtype, raw.lanes)}.p0"
            pointer, mask = _pointer(address, raw.value.type), first_lanes(count, raw.lanes)
            call(name, ir.VoidType(), raw.value, pointer, ir.IntType(32)(1), mask.value)
        else:

            def through_copy() -> None:
                spare = stack(raw.nbytes)
                store(spare, raw)
                _copy_few(address, spare, count * itemsize, raw.nbytes, itemsize)

            fits = (integer(offset) <= self.limit - raw.lanes) | (count >= raw.lanes)
            branch(fits, lambda: store(address, raw), through_copy)

    def gather(self, offsets: Sequence[Vector], length: int = 1) -> list[Vector]:
        """Read `length` neighbours from each scalar offset, and give one vector per neighbour.

        Neighbours share a load. That beats the hardware's gathers, which move one element each.
        """
        raw, target = raw_dtype(self.dtype), current()
        most = target.gather_bytes(len(offsets), raw.itemsize) // raw.itemsize
        piece = min(most, 1 << length.bit_length() - 1)
        found: dict[int, Vector] = {}
        for start in range(0, length, piece):
            start = min(start, length - piece)  # overlap, so as not to read past the last neighbour

            def load_at(point: int, dtype: np.dtype, lanes: int, start: int = start) -> Vector:
                return load(self.at(offsets[point]) + start * raw.itemsize, dtype, lanes)

            found.update(enumerate(target.gather(load_at, len(offsets), raw, piece), start))
        return [decode(found[position], self.dtype) for position in range(length)]
