"""x86-64 with AVX2, FMA and F16C: 32-byte registers, whose halves rarely mix cheaply."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._spec.dtypes import FLOAT32, INT32
from ..vector import (
    Vector,
    arange,
    clamp,
    concatenate,
    constant,
    full,
    intrinsic,
    math,
    shuffle,
    split,
    where,
)
from .generic import BLOCK_BYTES, ConvertsHalves, Generic, LoadAt, LoadBytes, unit_picks


@dataclass(frozen=True)
class Avx2(ConvertsHalves, Generic):
    vector_bytes: int = 32

    def integer_instruction(self, name: str, nbytes: int) -> str:
        """Give LLVM's name for an instruction that SSE, AVX2 and AVX-512 all have."""
        if nbytes == 16:
            ssse3 = name in ("pshuf.b", "pmadd.ub.sw")
            family = "ssse3" if ssse3 else "sse41" if name == "packusdw" else "sse2"
            return f"x86.{family}.{name}" + ("" if name in ("pmadd.wd", "packusdw") else ".128")
        return f"x86.avx2.{name}"

    def _blockwise(self, name: str, dtype: np.dtype, a: Vector, b: Vector) -> Vector:
        """Apply an instruction that treats each block alike, at the widest size that fits."""
        nbytes = next(n for n in (64, 32, 16) if n <= self.vector_bytes and a.nbytes % n == 0)
        pairs = zip(split(a, a.nbytes // nbytes), split(b, a.nbytes // nbytes), strict=True)
        name = self.integer_instruction(name, nbytes)
        return concatenate([intrinsic(name, dtype, nbytes // dtype.itemsize, *p) for p in pairs])

    def masks_loads(self, itemsize: int) -> bool:
        return itemsize >= 4  # it masks stores too, but AMD's CPUs take very long over those

    def first_lanes(self, count: Vector, lanes: int, itemsize: int) -> Vector:
        if itemsize < 4:
            return super().first_lanes(count, lanes, itemsize)
        # A blend reads the sign itself. The fence keeps LLVM from comparing anew in every turn.
        distance = arange(lanes, f"i{itemsize}") - clamp(count, 0, lanes)
        return math("arithmetic.fence", distance.view(f"f{itemsize}")).view(distance.dtype) < 0

    def round_to_int32(self, value: Vector) -> Vector:
        if value.dtype != FLOAT32 or not self.fills_registers(value):
            return super().round_to_int32(value)
        return self.by_registers(self._round_register, value)

    def _round_register(self, value: Vector) -> Vector:
        return intrinsic("x86.avx.cvt.ps2dq.256", INT32, 8, value)

    def permute_reach(self, itemsize: int) -> int:
        return 32 if itemsize >= 4 else BLOCK_BYTES

    def permute(self, table: Vector, picks: Vector) -> Vector:
        itemsize, reach = table.dtype.itemsize, Avx2.permute_reach(self, table.dtype.itemsize)
        if table.nbytes < reach or picks.nbytes % reach:
            return super().permute(table, picks)
        if table.nbytes > reach:
            low, high = (self.permute(half, picks) for half in split(table, 2))
            return where((picks & table.lanes // 2).equals(0), low, high)
        if itemsize < 4:
            copies = concatenate([table.view("u1")] * (picks.nbytes // BLOCK_BYTES))
            inside = unit_picks(picks & table.lanes - 1, itemsize)
            return self.lookup_bytes(copies, inside).view(table.dtype)
        parts = split(unit_picks(picks, itemsize // 4), picks.nbytes // reach)
        picked = [intrinsic("x86.avx2.permps", FLOAT32, 8, table.view(FLOAT32), p) for p in parts]
        return concatenate(picked).view(table.dtype)

    def lookup_bytes(self, table: Vector, picks: Vector) -> Vector:
        return self._blockwise("pshuf.b", table.dtype, table, picks)

    def multiply_add_pairs(self, a: Vector, b: Vector) -> Vector:
        if a.nbytes % BLOCK_BYTES:
            return super().multiply_add_pairs(a, b)
        name = "pmadd.ub.sw" if a.dtype.itemsize == 1 else "pmadd.wd"
        return self._blockwise(name, np.dtype(f"i{2 * a.dtype.itemsize}"), a, b)

    def add_pairs(self, value: Vector) -> Vector:
        wide, ones = (
            f"{value.dtype.kind}{2 * value.dtype.itemsize}",
            full(1, value.dtype, value.lanes),
        )
        if value.dtype in ("u1", "i2"):
            return self.multiply_add_pairs(value, ones).view(wide)
        if value.dtype == "i1":
            return self.multiply_add_pairs(ones.view("u1"), value)
        pairs, bits = value.view(wide), 8 * value.dtype.itemsize
        return (pairs << bits >> bits) + (pairs >> bits)

    def pack_blocks(self, a: Vector, b: Vector, dtype: np.dtype) -> Vector:
        name = f"pack{'u' if dtype.kind == 'u' else 's'}s{'wb' if dtype.itemsize == 1 else 'dw'}"
        return self._blockwise(name, dtype, a, b)

    def load_shuffled(self, load_at: LoadBytes, dtype: np.dtype, picks: Sequence[int]) -> Vector:
        """Take what crosses the end of a block from a second, shifted load."""
        wanted = (np.multiply(picks, dtype.itemsize)[:, None] + np.arange(dtype.itemsize)).ravel()
        places = np.arange(len(wanted))
        reach = int(abs(wanted - places).max())
        crosses = (wanted // BLOCK_BYTES != places // BLOCK_BYTES).any()
        if self.shuffle_bytes > BLOCK_BYTES or not crosses or reach > BLOCK_BYTES // 2:
            return super().load_shuffled(load_at, dtype, picks)
        found, missing = [], np.ones(len(wanted), bool)
        for shift in -reach, reach:
            starts = (places[::BLOCK_BYTES] + shift).clip(0, len(wanted) - BLOCK_BYTES)
            within = wanted - starts.repeat(BLOCK_BYTES)
            takes = missing & (within >= 0) & (within < BLOCK_BYTES)
            blocks = concatenate([load_at(int(start), BLOCK_BYTES) for start in starts])
            found.append(self.lookup_bytes(blocks, constant(np.where(takes, within, -1), "i1")))
            missing &= ~takes
        return (found[0] | found[1]).view(dtype)

    def gather_bytes(self, points: int, itemsize: int) -> int:
        return BLOCK_BYTES if points * itemsize == 32 and itemsize >= 4 else 8

    def gather(self, load_at: LoadAt, points: int, dtype: np.dtype, length: int) -> list[Vector]:
        """Move nothing between the halves of a register, and blend where others would insert."""
        if self.gather_bytes(points, dtype.itemsize) != BLOCK_BYTES:
            return super().gather(load_at, points, dtype, length)
        real, half = (
            np.dtype(f"f{dtype.itemsize}"),
            points // 2,
        )  # only floats shuffle two registers
        in_block = half // length  # points

        def register(first: int) -> Vector:
            wanted = [side + first + n for side in (0, half) for n in range(in_block)]
            if in_block == 1:
                return concatenate([load_at(point, real, half) for point in wanted])
            word = np.dtype(f"f{length * dtype.itemsize}")
            copies = [full(load_at(point, word, 0), word, len(wanted)) for point in wanted]
            blended, *others = (math("arithmetic.fence", each) for each in copies)
            for lane, other in enumerate(others, 1):
                order = [n + len(wanted) * (n == lane) for n in range(len(wanted))]
                blended = shuffle(blended, order, other)
            return blended.view(real)

        vectors = [register(first) for first in range(0, half, in_block)]
        evens = np.arange(2 * points).reshape(2, 2, half).swapaxes(0, 1)[..., ::2].ravel()
        for _ in range(length.bit_length() - 1):
            pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
            vectors = [shuffle(a, (evens + odd).tolist(), b) for odd in (0, 1) for a, b in pairs]
        return [vector.view(dtype) for vector in vectors]
