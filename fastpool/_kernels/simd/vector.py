"""Typed LLVM vectors with NumPy-like operators. Each operation emits one instruction or so."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

from . import target

BOOL, INT32, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i4", "i8", "f4", "f8"))
SCALAR = 0  # the lane count of a plain number, which spreads over any vector it meets

# Numba compiles under a global lock, so one stack serves every thread.
builders: list[ir.IRBuilder] = []


def llvm_type(dtype: np.dtype, lanes: int) -> ir.Type:
    """Give the register type of `lanes` elements."""
    if dtype.kind == "f":
        element = {2: ir.HalfType, 4: ir.FloatType, 8: ir.DoubleType}[dtype.itemsize]()
    else:
        element = ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)
    return ir.VectorType(element, lanes) if lanes else element


def _arithmetic(integer: str, real: str = "", swap: bool = False) -> Callable[..., Vector]:
    def operator(self: Vector, other: Operand) -> Vector:
        a, b = align(other, self) if swap else align(self, other)
        emit = getattr(builders[-1], real if a.dtype.kind == "f" else integer)
        return a.holding(emit(a.value, b.value))

    return operator


def _comparison(symbol: str) -> Callable[..., Vector]:
    def operator(self: Vector, other: Operand) -> Vector:
        a, b = align(self, other)
        real = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        name = {"f": real, "i": "icmp_signed"}.get(a.dtype.kind, "icmp_unsigned")
        return Vector(getattr(builders[-1], name)(symbol, a.value, b.value), BOOL, a.lanes)

    return operator


class Vector:
    """A value in the code being compiled. One wider than a register is split over several."""

    def __init__(self, value: ir.Value, dtype: DTypeLike, lanes: int) -> None:
        self.value, self.dtype, self.lanes = value, np.dtype(dtype), lanes

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__ = _arithmetic("sub", "fsub")
    __rsub__ = _arithmetic("sub", "fsub", swap=True)
    __truediv__ = _arithmetic("sdiv", "fdiv")  # as in C, integers round toward zero
    __mod__ = _arithmetic("srem", "frem")  # as in C, with the sign of the dividend
    __and__ = __rand__ = _arithmetic("and_")
    __or__ = __ror__ = _arithmetic("or_")
    __xor__ = _arithmetic("xor")
    __lshift__ = _arithmetic("shl")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = map(_comparison, ("==", "!="))

    def __rshift__(self, other: Operand) -> Vector:
        return _arithmetic("ashr" if self.dtype.kind == "i" else "lshr")(self, other)

    def __invert__(self) -> Vector:
        return self ^ (1 if self.dtype == BOOL else -1)

    def __neg__(self) -> Vector:
        return self.holding(builders[-1].fneg(self.value)) if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> Vector:
        return math("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("a vector has no value while compiling: use where() or branch()")

    def __getitem__(self, lane: int | Vector) -> Vector:
        picked = builders[-1].extract_element(self.value, full(lane, INT32).value)
        return Vector(picked, self.dtype, SCALAR)

    def holding(self, value: ir.Value) -> Vector:
        """Wrap another value of the same type."""
        return Vector(value, self.dtype, self.lanes)

    def isnan(self) -> Vector:
        return self.differs(self)

    def view(self, dtype: DTypeLike) -> Vector:
        """Read the same bits as another dtype."""
        dtype = np.dtype(dtype)
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        return Vector(builders[-1].bitcast(self.value, llvm_type(dtype, lanes)), dtype, lanes)

    def astype(self, dtype: DTypeLike) -> Vector:
        """Cast as C does. A float must fit the integer that it becomes."""
        old, new = self.dtype, np.dtype(dtype)
        if new == old:
            return self
        if new == BOOL:
            return self.differs(0)
        if old.kind == "f" and new.kind == "f":
            name = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        elif old.kind == "f":
            name = "fptosi" if new.kind == "i" else "fptoui"
        elif new.kind == "f":
            name = "sitofp" if old.kind == "i" else "uitofp"
        elif new.itemsize < old.itemsize:
            name = "trunc"
        else:
            name = "sext" if old.kind == "i" else "zext"
        cast = getattr(builders[-1], name)(self.value, llvm_type(new, self.lanes))
        return Vector(cast, new, self.lanes)

    def bits(self) -> Vector:
        """Pack a mask of up to 64 lanes into an integer, the first lane lowest."""
        packed = builders[-1].bitcast(self.value, ir.IntType(self.lanes))
        return Vector(builders[-1].zext(packed, ir.IntType(64)), INT64, SCALAR)

    def any(self) -> Vector:
        return self.bits().differs(0)

    def all(self) -> Vector:
        return (~self).bits().equals(0)


Operand = Vector | int | float
Arm = Callable[[], Sequence[Vector] | None]


def full(value: Operand, dtype: DTypeLike, lanes: int = SCALAR) -> Vector:
    """Cast a number or a vector to `dtype`, and spread a scalar over `lanes`."""
    dtype = np.dtype(dtype)
    if not isinstance(value, Vector):
        number = float(value) if dtype.kind == "f" else int(value)
        value = Vector(ir.Constant(llvm_type(dtype, SCALAR), number), dtype, SCALAR)
    value = value.astype(dtype)
    return shuffle(from_scalars([value]), [0] * lanes) if lanes and not value.lanes else value


def spread(value: Vector, lanes: int) -> Vector:
    return full(value, value.dtype, lanes)


def align(*operands: Operand) -> list[Vector]:
    """Give the operands one type: that of the first with the most lanes."""
    model = max((v for v in operands if isinstance(v, Vector)), key=lambda v: v.lanes)
    return [full(v, model.dtype, model.lanes) for v in operands]


def arange(lanes: int, dtype: DTypeLike = INT32) -> Vector:
    numbers = ir.Constant(llvm_type(INT32, lanes), list(range(lanes)))
    return Vector(numbers, INT32, lanes).astype(dtype)


def from_scalars(scalars: Sequence[Vector]) -> Vector:
    value = ir.Constant(llvm_type(scalars[0].dtype, len(scalars)), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        value = builders[-1].insert_element(value, scalar.value, ir.IntType(32)(lane))
    return Vector(value, scalars[0].dtype, len(scalars))


def first_lanes(count: Vector, lanes: int) -> Vector:
    """Make the mask of the first `count` lanes. The count may lie outside 0..lanes."""
    if lanes > 64:
        return concatenate([first_lanes(count - start, 64) for start in range(0, lanes, 64)])
    count = clamp(count, 0, 255)
    if target.AVX512:  # integer work, which leaves the vector units free
        bits = call("llvm.x86.bmi.bzhi.64", ir.IntType(64), ir.IntType(64)(-1), count.value)
        packed = builders[-1].trunc(bits, ir.IntType(lanes))
        return Vector(builders[-1].bitcast(packed, llvm_type(BOOL, lanes)), BOOL, lanes)
    # A blend reads the sign itself. The fence keeps LLVM from comparing anew in every loop turn.
    return math("arithmetic.fence", (arange(lanes) - count).view(FLOAT32)).view(INT32) < 0


def assume(condition: Vector) -> None:
    """Promise LLVM that a scalar condition holds."""
    call("llvm.assume", ir.VoidType(), condition.value)


def where(mask: Vector, chosen: Operand, other: Operand) -> Vector:
    a, b = (spread(v, mask.lanes) for v in align(chosen, other))
    return a.holding(builders[-1].select(mask.value, a.value, b.value))


def nan_unless(mask: Vector, value: Vector) -> Vector:
    if target.AVX512:
        return where(mask, value, np.nan)
    bits = value.view(f"i{value.dtype.itemsize}")  # cheaper than a blend: all ones is a NaN
    return (bits | -(~mask).astype(bits.dtype)).view(value.dtype)


def maximum(a: Vector, b: Operand) -> Vector:
    """Take the larger, or `b` if either is NaN."""
    return where(a > b, a, b)


def minimum(a: Vector, b: Operand) -> Vector:
    """Take the smaller, or `b` if either is NaN."""
    return where(a < b, a, b)


def clamp(value: Vector, low: Operand, high: Operand) -> Vector:
    """Bound a value. NaN becomes `low`."""
    return minimum(maximum(value, low), high)


def call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic by its full name."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builders[-1].module, kind, name)
    return builders[-1].call(function, arguments)


def type_suffix(dtype: np.dtype, lanes: int) -> str:
    element = f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    return f"v{lanes}{element}" if lanes else element


def math(name: str, *operands: Operand) -> Vector:
    """Apply one of LLVM's element-wise functions, such as floor, rint, sqrt or fmuladd."""
    first, *_ = aligned = align(*operands)
    name = f"llvm.{name}.{type_suffix(first.dtype, first.lanes)}"
    return first.holding(call(name, first.value.type, *(v.value for v in aligned)))


def shuffle(source: Vector, lanes: Sequence[int], second: Vector | None = None) -> Vector:
    """Pick lanes that are known while compiling. Those of `second` follow the source's."""
    picks = ir.Constant(llvm_type(INT32, len(lanes)), list(lanes))
    other = source if second is None else second
    return Vector(
        builders[-1].shuffle_vector(source.value, other.value, picks), source.dtype, len(lanes)
    )


def split(whole: Vector, parts: int) -> list[Vector]:
    size = whole.lanes // parts
    return [shuffle(whole, range(part * size, (part + 1) * size)) for part in range(parts)]


def concatenate(parts: Sequence[Vector]) -> Vector:
    """Join vectors of one type, repeating the last to make their number a power of two."""
    while len(parts) > 1:
        pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)
        parts = [shuffle(a, range(2 * a.lanes), b) for a, b in pairs]
    return parts[0]


def interleave(parts: Sequence[Vector]) -> Vector:
    lanes = parts[0].lanes
    order = [part * lanes + lane for lane in range(lanes) for part in range(len(parts))]
    return shuffle(concatenate(parts), order)


def deinterleave(whole: Vector, parts: int) -> list[Vector]:
    return [shuffle(whole, range(part, whole.lanes, parts)) for part in range(parts)]


def permute(sources: Sequence[Vector], order: Vector) -> Vector:
    """Pick lanes at run time from a low and a high vector, or from a high one alone.

    `order` holds `encode_permutation`'s bytes.
    """
    dtype = sources[0].dtype
    size, unit = target.permute_shape(dtype.itemsize)
    real = dtype.kind == "f" and unit >= 4  # floats stay floats, so that LLVM spots a maximum
    low, high = (sources[n].view(f"{'f' if real else 'i'}{unit}") for n in (0, -1))
    picks = order.view(f"i{unit}")

    def apply(name: str, *operands: Vector) -> Vector:
        return low.holding(call(f"llvm.x86.{name}", low.value.type, *(v.value for v in operands)))

    if size == 64:
        name = ({4: "ps", 8: "pd"} if real else {1: "qi", 2: "hi", 4: "d", 8: "q"})[unit]
        picked = apply(f"avx512.vpermi2var.{name}.512", low, picks, high)
    elif size == 32:
        name = f"avx2.perm{'ps' if real else 'd'}"
        picked = apply(name, high, picks)
        picked = where(picks < 0, picked, apply(name, low, picks)) if sources[1:] else picked
    elif "ssse3" in target.FEATURES:  # whose shuffle gives zero for a negative pick
        picked = apply("ssse3.pshuf.b.128", high, picks ^ -128)
        picked = picked | apply("ssse3.pshuf.b.128", low, picks) if sources[1:] else picked
    else:
        both = concatenate([low, high])
        picked = from_scalars([both[picks[lane]] for lane in range(low.lanes)])
    return picked.view(dtype)


def branch(condition: Vector, usual: Arm, rare: Arm) -> list[Vector]:
    """Run `usual` if the scalar condition holds, else `rare`, and give what it returned."""
    builder = builders[-1]
    arms: list[Any] = []
    with builder.if_else(condition.value, likely=True) as blocks:
        for block, arm in zip(blocks, (usual, rare), strict=True):
            with block:
                arms.append((arm() or [], builder.block))
    merged = []
    for position, model in enumerate(arms[0][0]):
        phi = builder.phi(model.value.type)
        for results, block in arms:
            phi.add_incoming(results[position].value, block)
        merged.append(model.holding(phi))
    return merged
