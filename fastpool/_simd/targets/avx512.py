"""x86-64 with AVX-512: 64-byte registers, mask registers, and permutes of two registers."""

import math
from dataclasses import dataclass

from llvmlite import ir

from ..._spec.dtypes import BOOL, INT32
from ..vector import (
    SCALAR,
    Vector,
    builder,
    clamp,
    concatenate,
    full,
    integer,
    intrinsic,
    llvm_type,
    split,
    where,
)
from .avx2 import Avx2

_RENAMED = {"pmadd.ub.sw": "pmaddubs.w", "pmadd.wd": "pmaddw.d"}
_CURRENT_ROUNDING = 4


@dataclass(frozen=True)
class Avx512(Avx2):
    vector_bytes: int = 64
    permutes_bytes: bool = True  # VBMI, which the first of these CPUs lack

    registers = 32
    masks_stores = True

    @property
    def shuffle_bytes(self) -> int:
        return 64

    def integer_instruction(self, name: str, nbytes: int) -> str:
        if nbytes < 64:
            return super().integer_instruction(name, nbytes)
        return f"x86.avx512.{_RENAMED.get(name, name)}.512"

    def masks_loads(self, itemsize: int) -> bool:
        return True

    def first_lanes(self, count: Vector, lanes: int, itemsize: int) -> Vector:
        """Use the integer units, which leaves those for vectors free."""
        if lanes > 64:
            step = math.gcd(lanes, 64)
            starts = range(0, lanes, step)
            return concatenate([self.first_lanes(count - at, step, itemsize) for at in starts])
        bits = intrinsic("x86.bmi.bzhi.64", "i8", SCALAR, integer(-1), clamp(count, 0, 255))
        packed = builder().trunc(bits.value, ir.IntType(lanes))
        return Vector(builder().bitcast(packed, llvm_type(BOOL, lanes)), BOOL, lanes)

    def nan_where(self, mask: Vector, value: Vector) -> Vector:
        return where(mask, math.nan, value)

    def _round_register(self, value: Vector) -> Vector:
        unused, every_lane = full(0, INT32, 16), full(-1, "i2")
        operands = value, unused, every_lane, full(_CURRENT_ROUNDING, INT32)
        return intrinsic("x86.avx512.mask.cvtps2dq.512", INT32, 16, *operands)

    def permute_reach(self, itemsize: int) -> int:
        return 128 if itemsize > 1 or self.permutes_bytes else super().permute_reach(itemsize)

    def permute(self, table: Vector, picks: Vector) -> Vector:
        dtype = table.dtype
        if self.permute_reach(dtype.itemsize) < max(table.nbytes, 128) or picks.nbytes % 64:
            return super().permute(table, picks)
        low, high = split(concatenate([table] * (128 // table.nbytes)), 2)
        names = {4: "ps", 8: "pd"} if dtype.kind == "f" else {1: "qi", 2: "hi", 4: "d", 8: "q"}
        name = f"x86.avx512.vpermi2var.{names[dtype.itemsize]}.512"
        return self.by_registers(lambda p: intrinsic(name, dtype, low.lanes, low, p, high), picks)

    def gather_bytes(self, points: int, itemsize: int) -> int:
        return 8
