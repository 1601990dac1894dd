"""64-bit Arm: 32 registers of 16 bytes, table look-ups, and a maximum that keeps NaN."""

from dataclasses import dataclass

import numpy as np

from ..._spec.dtypes import FLOAT32, INT32
from ..vector import Vector, concatenate, intrinsic, math, split, type_suffix
from .generic import ConvertsHalves, Generic, unit_picks


def _instruction(name: str, dtype: np.dtype, lanes: int, *operands: Vector) -> Vector:
    suffix = type_suffix(dtype, lanes)
    return intrinsic(f"aarch64.neon.{name.format(suffix)}", dtype, lanes, *operands)


@dataclass(frozen=True)
class Neon(ConvertsHalves, Generic):
    registers = 32
    maximum_keeps_nan = True
    loads_channels_apart = True

    def quick_extreme(self, a: Vector, b: Vector, largest: bool) -> Vector:
        if a.dtype.kind != "f":
            return super().quick_extreme(a, b, largest)
        return math("maximum" if largest else "minimum", a, b)

    def round_to_int32(self, value: Vector) -> Vector:
        if value.dtype != FLOAT32 or not self.fills_registers(value):
            return super().round_to_int32(value)
        return self.by_registers(lambda v: _instruction("fcvtns.{}.v4f32", INT32, 4, v), value)

    def permute_reach(self, itemsize: int) -> int:
        return 32  # a table may be four registers, but a look-up in more than two is slower

    def permute(self, table: Vector, picks: Vector) -> Vector:
        if table.nbytes not in (16, 32, 64) or not self.fills_registers(picks):
            return super().permute(table, picks)
        registers = split(table.view("u1"), table.nbytes // 16)
        byte_picks = unit_picks(picks & table.lanes - 1, table.dtype.itemsize)
        picked = self.by_registers(lambda each: self._look_up(registers, each), byte_picks)
        return picked.view(table.dtype)

    def lookup_bytes(self, table: Vector, picks: Vector) -> Vector:
        return self.by_registers(lambda block, each: self._look_up([block], each), table, picks)

    def _look_up(self, registers: list[Vector], picks: Vector) -> Vector:
        return _instruction(f"tbl{len(registers)}.{{}}", registers[0].dtype, 16, *registers, picks)

    def multiply_add_pairs(self, a: Vector, b: Vector) -> Vector:
        if not self.fills_registers(a):
            return super().multiply_add_pairs(a, b)
        wide = np.dtype(f"i{2 * a.dtype.itemsize}")
        products = split(a.astype(wide) * b.astype(wide), 2 * a.nbytes // 16)
        pairs = zip(products[::2], products[1::2], strict=True)
        return concatenate([_instruction("addp.{}", wide, x.lanes, x, y) for x, y in pairs])

    def add_pairs(self, value: Vector) -> Vector:
        if not self.fills_registers(value):
            return super().add_pairs(value)
        narrow = value.dtype
        wide, lanes = np.dtype(f"{narrow.kind}{2 * narrow.itemsize}"), 8 // narrow.itemsize
        name = f"{'u' if narrow.kind == 'u' else 's'}addlp.{{}}.{type_suffix(narrow, 2 * lanes)}"
        return self.by_registers(lambda each: _instruction(name, wide, lanes, each), value)
