"""Loads and stores. An address is a plain integer, and none needs to be aligned."""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

from . import target
from .convert import decode, encode, raw_dtype
from .vector import (
    INT64,
    SCALAR,
    Operand,
    Vector,
    branch,
    builders,
    call,
    clamp,
    concatenate,
    deinterleave,
    first_lanes,
    from_scalars,
    full,
    interleave,
    llvm_type,
    shuffle,
    split,
    type_suffix,
    where,
)


def _pointer(address: Vector, kind: ir.Type) -> ir.Value:
    return builders[-1].inttoptr(address.value, kind.as_pointer())


def load(
    address: Vector, dtype: DTypeLike = INT64, lanes: int = SCALAR, constant: bool = False
) -> Vector:
    """Load memory as it is. What is `constant` can be loaded once, ahead of a loop."""
    builder, kind = builders[-1], llvm_type(np.dtype(dtype), lanes)
    value = builder.load(_pointer(address, kind), align=1, typ=kind)
    if constant:
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return Vector(value, dtype, lanes)


def store(address: Vector, value: Vector) -> None:
    builders[-1].store(value.value, _pointer(address, value.value.type), align=1)


def stack(size: int) -> Vector:
    """Reserve bytes for as long as the calling function runs."""
    with builders[-1].goto_entry_block():  # Numba's helper would zero it, a byte at a time
        slot = builders[-1].alloca(ir.ArrayType(ir.IntType(8), size))
    slot.align = target.VECTOR_BYTES
    return Vector(builders[-1].ptrtoint(slot, ir.IntType(64)), INT64, SCALAR)


def fetch_and_add(address: Vector, amount: Vector) -> Vector:
    counter = _pointer(address, ir.IntType(64))
    return address.holding(builders[-1].atomic_rmw("add", counter, amount.value, "monotonic"))


def call_address(address: Vector, *arguments: Vector) -> None:
    """Call a C function that returns nothing."""
    values = [argument.value for argument in arguments]
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builders[-1].call(_pointer(address, kind), values)


def call_c(name: str, *arguments: Vector) -> Vector:
    """Call a function of C or CPython by name. Its arguments and result are addresses or sizes."""
    values = [argument.value for argument in arguments]
    return Vector(call(name, ir.IntType(64), *values), INT64, SCALAR)


def copy(destination: Vector, source: Vector, count: Vector, itemsize: int) -> None:
    """Copy a few elements. A call of memcpy would cost the loops around it their registers."""
    builder, element = builders[-1], ir.IntType(8 * itemsize)
    with cgutils.for_range(builder, count.value) as loop:
        offset = count.holding(loop.index) * itemsize
        value = load(source + offset, f"u{itemsize}")
        builder.store(value.value, _pointer(destination + offset, element), align=1)
        call("llvm.sideeffect", ir.VoidType())  # or LLVM would make this a memcpy


class Array(NamedTuple):
    """Stored elements of any supported dtype, addressed by element offsets.

    A partial vector is masked where every CPU does that well, which rules out AVX2's stores.
    Elsewhere it is moved whole as long as it ends by `limit`, so a partial store may scribble up to
    there, and the caller must fill those elements later.
    """

    address: Vector
    dtype: np.dtype
    limit: Operand = -(2**62)

    def at(self, offset: Operand) -> Vector:
        # As an element pointer, so that LLVM keeps the base and the offset in two registers.
        builder, element = builders[-1], ir.IntType(8 * self.dtype.itemsize)
        steps = [full(offset, INT64).value]
        pointer = builder.gep(_pointer(self.address, element), steps, source_etype=element)
        return self.address.holding(builder.ptrtoint(pointer, ir.IntType(64)))

    def moved(self, offset: Operand) -> "Array":
        return Array(self.at(offset), self.dtype, self.limit - offset)

    def prefetch(self, offset: Operand, count: int = 1) -> None:
        """Hint that elements will be read. This reads nothing, so any address will do."""
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
        for line in range(0, count * self.dtype.itemsize, 64):
            pointer = _pointer(self.at(offset) + line, ir.IntType(8))
            call("llvm.prefetch.p0", ir.VoidType(), pointer, *flags)

    def load(self, offset: Operand, lanes: int = SCALAR, count: Vector | None = None) -> Vector:
        """Read and decode `lanes` elements, of which only the first `count` are meaningful."""
        address, raw = self.at(offset), raw_dtype(self.dtype)
        if count is None:
            return decode(load(address, raw, lanes), self.dtype)
        if target.AVX512 or (target.AVX2 and raw.itemsize >= 4):
            kind = llvm_type(raw, lanes)
            name = f"llvm.masked.load.{type_suffix(raw, lanes)}.p0"
            mask = first_lanes(count, lanes).value
            value = call(name, kind, _pointer(address, kind), ir.IntType(32)(1), mask, kind(None))
            return decode(Vector(value, raw, lanes), self.dtype)

        def through_copy() -> list[Vector]:
            spare = stack(lanes * raw.itemsize)
            store(spare, full(0, raw, lanes))
            copy(spare, address, clamp(count, 0, lanes), raw.itemsize)
            return [spare]

        fits = full(offset, INT64) <= self.limit - lanes
        (safe,) = branch(fits | (count >= lanes), lambda: [address], through_copy)
        return decode(load(safe, raw, lanes), self.dtype)

    def store(
        self,
        offset: Operand,
        value: Vector,
        count: Vector | None = None,
        owned: Vector | None = None,
    ) -> None:
        """Encode and write a vector, or its first `count` elements.

        Elements before `owned` are this thread's, so they may be read and written back.
        """
        self._store_raw(offset, encode(value, self.dtype), count, owned)

    def store_interleaved(self, offset: Operand, values: list[Vector], count: Vector) -> None:
        """Write the first `count` lanes of some vectors, each lane's elements side by side."""
        mixed, lanes = interleave([encode(value, self.dtype) for value in values]), values[0].lanes

        def partly() -> None:
            for part, raw in enumerate(split(mixed, len(values))):
                self._store_raw(offset + part * lanes, raw, count * len(values) - part * lanes)

        branch(count >= lanes, lambda: store(self.at(offset), mixed), partly)

    def _store_raw(
        self, offset: Operand, raw: Vector, count: Vector | None, owned: Vector | None = None
    ) -> None:
        address = self.at(offset)
        if count is None:
            store(address, raw)
        elif target.AVX512:
            name = f"llvm.masked.store.{type_suffix(raw.dtype, raw.lanes)}.p0"
            pointer, mask = _pointer(address, raw.value.type), first_lanes(count, raw.lanes)
            call(name, ir.VoidType(), raw.value, pointer, ir.IntType(32)(1), mask.value)
        else:

            def through_copy() -> None:
                spare = stack(raw.lanes * raw.dtype.itemsize)
                store(spare, raw)
                copy(address, spare, clamp(count, 0, raw.lanes), raw.dtype.itemsize)

            def blended() -> None:
                old = load(address, raw.dtype, raw.lanes)
                store(address, where(first_lanes(count, raw.lanes), raw, old))

            def partly() -> None:
                through_copy() if owned is None else branch(end <= owned, blended, through_copy)

            end = full(offset, INT64) + raw.lanes
            branch((end <= self.limit) | (count >= raw.lanes), lambda: store(address, raw), partly)

    def gather(self, offsets: list[Vector], length: int = 1) -> list[Vector]:
        """Read `length` neighbours from each scalar offset, and give one vector per neighbour.

        Neighbours share a load. That beats the hardware's gathers, which move one element each.
        """
        raw = raw_dtype(self.dtype)
        in_halves = target.VECTOR_BYTES == len(offsets) * raw.itemsize == 32 and raw.itemsize >= 4
        piece = min((16 if in_halves else 8) // raw.itemsize, 1 << length.bit_length() - 1)
        found: dict[int, Vector] = {}
        for start in range(0, length, piece):
            start = min(start, length - piece)  # overlap, so as not to read past the run
            addresses = [self.at(offset) + start * raw.itemsize for offset in offsets]
            transpose = _transpose_in_halves if in_halves else _transpose
            found.update(enumerate(transpose(addresses, raw, piece), start))
        return [decode(found[position], self.dtype) for position in range(length)]


def _transpose(addresses: list[Vector], raw: np.dtype, piece: int) -> list[Vector]:
    """Load `piece` elements at each address, and give a vector of each one's first, and so on."""
    words = [load(address, f"u{piece * raw.itemsize}") for address in addresses]
    return deinterleave(from_scalars(words).view(raw), piece)


def _transpose_in_halves(addresses: list[Vector], raw: np.dtype, piece: int) -> list[Vector]:
    """Do the same without moving anything between the halves of a register: AVX2's slow way."""
    half, size = len(addresses) // 2, piece * raw.itemsize
    real = np.dtype(f"f{raw.itemsize}")  # only floats have a shuffle of two registers

    def load_half(some: list[Vector]) -> Vector:
        if size == 16:
            return load(some[0], real, half)
        return from_scalars([load(address, f"f{size}") for address in some]).view(real)

    halves = [load_half(addresses[at : at + 16 // size]) for at in range(0, 2 * half, 16 // size)]
    vectors = [concatenate(halves[number::piece]) for number in range(piece)]
    evens = [
        side * half + second * 2 * half + at
        for side in (0, 1)
        for second in (0, 1)
        for at in range(0, half, 2)
    ]
    for _ in range(piece.bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [
            shuffle(a, [lane + odd for lane in evens], b) for odd in (0, 1) for a, b in pairs
        ]
    return [vector.view(raw) for vector in vectors]
