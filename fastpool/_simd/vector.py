"""Typed LLVM vectors with NumPy-like operators. Each operation emits about one instruction."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from .._spec.dtypes import BOOL, INT32, INT64

SCALAR = 0  # the lane count of a plain number, which spreads over any vector that it meets

_builders: list[ir.IRBuilder] = []  # Numba compiles under a global lock, so all threads share this


def builder() -> ir.IRBuilder:
    """Give the place where instructions now go."""
    return _builders[-1]


@contextlib.contextmanager
def emitting_to(place: ir.IRBuilder) -> Iterator[None]:
    _builders.append(place)
    try:
        yield
    finally:
        _builders.pop()


def llvm_type(dtype: np.dtype, lanes: int) -> ir.Type:
    """Give the register type of `lanes` elements."""
    if dtype.kind == "f":
        element = {2: ir.HalfType, 4: ir.FloatType, 8: ir.DoubleType}[dtype.itemsize]()
    else:
        element = ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)
    return ir.VectorType(element, lanes) if lanes else element


def _arithmetic(
    signed: str, real: str = "", unsigned: str = "", swap: bool = False
) -> Callable[[Vector, Operand], Vector]:
    """Make an operator from the names of LLVM's instructions for each kind of dtype."""
    names = {"f": real, "i": signed}

    def operator(self: Vector, other: Operand) -> Vector:
        a, b = align(other, self) if swap else align(self, other)
        emit = getattr(builder(), names.get(a.dtype.kind, unsigned or signed))
        return a.holding(emit(a.value, b.value))

    return operator


def _comparison(symbol: str) -> Callable[[Vector, Operand], Vector]:
    def operator(self: Vector, other: Operand) -> Vector:
        a, b = align(self, other)
        real = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        name = {"f": real, "i": "icmp_signed"}.get(a.dtype.kind, "icmp_unsigned")
        return Vector(getattr(builder(), name)(symbol, a.value, b.value), BOOL, a.lanes)

    return operator


class Vector:
    """A value in the code being compiled. One wider than a register is split over several."""

    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to these operators

    def __init__(self, value: ir.Value, dtype: DTypeLike, lanes: int) -> None:
        self.value, self.dtype, self.lanes = value, np.dtype(dtype), lanes

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__ = _arithmetic("sub", "fsub")
    __rsub__ = _arithmetic("sub", "fsub", swap=True)
    __truediv__ = _arithmetic("sdiv", "fdiv", "udiv")  # as in C, integers round toward zero
    __rtruediv__ = _arithmetic("sdiv", "fdiv", "udiv", swap=True)
    __mod__ = _arithmetic("srem", "frem", "urem")  # as in C, with the sign of the dividend
    __and__ = __rand__ = _arithmetic("and_")
    __or__ = __ror__ = _arithmetic("or_")
    __xor__ = _arithmetic("xor")
    __lshift__ = _arithmetic("shl")
    __rlshift__ = _arithmetic("shl", swap=True)
    __rshift__ = _arithmetic("ashr", unsigned="lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")
    differs = _comparison("!=")

    def __floordiv__(self, divisor: Operand) -> Vector:
        """Divide integers by a positive number, rounding down as Python does."""
        if isinstance(divisor, int) and divisor.bit_count() == 1:
            return self >> divisor.bit_length() - 1
        return self / divisor - (self % divisor < 0).astype(self.dtype)

    def __invert__(self) -> Vector:
        return self ^ (1 if self.dtype == BOOL else -1)

    def __neg__(self) -> Vector:
        return self.holding(builder().fneg(self.value)) if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> Vector:
        if self.dtype.kind == "f":
            return math("fabs", self)
        return maximum(self, -self) if self.dtype.kind == "i" else self

    def __bool__(self) -> bool:
        raise TypeError("a vector has no value while compiling: use where(), when() or branch()")

    def __getitem__(self, lane: int | Vector) -> Vector:
        picked = builder().extract_element(self.value, full(lane, INT32).value)
        return Vector(picked, self.dtype, SCALAR)

    @property
    def nbytes(self) -> int:
        return max(self.lanes, 1) * self.dtype.itemsize

    def holding(self, value: ir.Value) -> Vector:
        """Wrap another value of the same type."""
        return Vector(value, self.dtype, self.lanes)

    def isnan(self) -> Vector:
        return self.differs(self)

    def view(self, dtype: DTypeLike) -> Vector:
        """Read the same bits as another dtype. A scalar becomes a vector of narrower elements."""
        dtype = np.dtype(dtype)
        same_width = dtype.itemsize == self.dtype.itemsize
        lanes = self.lanes if same_width else self.nbytes // dtype.itemsize
        return Vector(builder().bitcast(self.value, llvm_type(dtype, lanes)), dtype, lanes)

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
        cast = getattr(builder(), name)(self.value, llvm_type(new, self.lanes))
        return Vector(cast, new, self.lanes)

    def any(self) -> Vector:
        """Tell whether any lane of a mask is set."""
        if not self.lanes:
            return self
        packed = builder().bitcast(self.value, ir.IntType(self.lanes))
        return Vector(builder().icmp_unsigned("!=", packed, packed.type(0)), BOOL, SCALAR)

    def all(self) -> Vector:
        return ~(~self).any()

    def bits(self) -> Vector:
        """Pack a mask of up to 64 lanes into an integer, the first lane lowest."""
        packed = builder().bitcast(self.value, ir.IntType(self.lanes))
        return Vector(builder().zext(packed, ir.IntType(64)), INT64, SCALAR)


Operand = Vector | int | float


def full(value: Operand, dtype: DTypeLike, lanes: int = SCALAR) -> Vector:
    """Cast a number or a vector to `dtype`, and spread a scalar over `lanes`."""
    dtype = np.dtype(dtype)
    if not isinstance(value, Vector):
        if lanes:
            return constant([value] * lanes, dtype)
        number = float(value) if dtype.kind == "f" else int(value)
        return Vector(ir.Constant(llvm_type(dtype, SCALAR), number), dtype, SCALAR)
    value = value.astype(dtype)
    return shuffle(from_scalars([value]), [0] * lanes) if lanes and not value.lanes else value


def integer(value: Operand) -> Vector:
    """Give a number as the 64-bit scalar that counts, offsets and addresses are."""
    return full(value, INT64)


def constant(values: Sequence[float] | np.ndarray, dtype: DTypeLike) -> Vector:
    """Make a vector of numbers that are known while compiling."""
    dtype = np.dtype(dtype)
    element, number = llvm_type(dtype, SCALAR), float if dtype.kind == "f" else int
    spellings = [repr(number(value)) for value in values]  # which tell 0.0 from -0.0
    made = {each: element(number(each)) for each in set(spellings)}  # each is slow to make
    whole = ir.Constant(llvm_type(dtype, len(values)), [made[each] for each in spellings])
    return Vector(whole, dtype, len(values))


def arange(lanes: int, dtype: DTypeLike = INT32) -> Vector:
    return constant(range(lanes), dtype)


def spread(value: Vector, lanes: int) -> Vector:
    """Copy a scalar to every lane. A vector stays as it is."""
    return full(value, value.dtype, lanes)


def align(*operands: Operand) -> list[Vector]:
    """Give the operands one type: that of the first with the most lanes, or else int64."""
    vectors = [each for each in operands if isinstance(each, Vector)] or [integer(0)]
    model = max(vectors, key=lambda vector: vector.lanes)
    return [full(each, model.dtype, model.lanes) for each in operands]


def from_scalars(scalars: Sequence[Vector]) -> Vector:
    value = ir.Constant(llvm_type(scalars[0].dtype, len(scalars)), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        value = builder().insert_element(value, scalar.value, ir.IntType(32)(lane))
    return Vector(value, scalars[0].dtype, len(scalars))


def where(mask: Vector, chosen: Operand, other: Operand) -> Vector:
    a, b = (spread(each, mask.lanes) for each in align(chosen, other))
    return a.holding(builder().select(mask.value, a.value, b.value))


def maximum(a: Operand, b: Operand) -> Vector:
    """Take the larger, or `b` if either is NaN."""
    a, b = align(a, b)
    return where(a > b, a, b)


def minimum(a: Operand, b: Operand) -> Vector:
    """Take the smaller, or `b` if either is NaN."""
    a, b = align(a, b)
    return where(a < b, a, b)


def clamp(value: Vector, low: Operand, high: Operand) -> Vector:
    """Bound a value. NaN becomes `low`."""
    return minimum(maximum(value, low), high)


def call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic, or a function of C or CPython, by its full name."""
    module, kind = builder().module, ir.FunctionType(result, [each.type for each in arguments])
    return builder().call(module.globals.get(name) or ir.Function(module, kind, name), arguments)


def intrinsic(name: str, dtype: DTypeLike, lanes: int, *operands: Vector) -> Vector:
    """Call the LLVM intrinsic ``llvm.<name>``, whose result has `lanes` of `dtype`."""
    kind = llvm_type(np.dtype(dtype), lanes)
    return Vector(call(f"llvm.{name}", kind, *(each.value for each in operands)), dtype, lanes)


def type_suffix(dtype: np.dtype, lanes: int) -> str:
    """Spell a type as the names of LLVM's intrinsics do."""
    element = f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    return f"v{lanes}{element}" if lanes else element


def math(name: str, *operands: Operand) -> Vector:
    """Apply one of LLVM's element-wise functions, such as floor, rint, sqrt or fmuladd."""
    first, *_ = aligned = align(*operands)
    suffix = type_suffix(first.dtype, first.lanes)
    return intrinsic(f"{name}.{suffix}", first.dtype, first.lanes, *aligned)


def shuffle(source: Vector, lanes: Sequence[int], second: Vector | None = None) -> Vector:
    """Pick lanes that are known while compiling. Those of `second` follow the source's."""
    picks = constant(lanes, INT32)
    other = source if second is None else second
    picked = builder().shuffle_vector(source.value, other.value, picks.value)
    return Vector(picked, source.dtype, len(lanes))


def split(whole: Vector, parts: int) -> list[Vector]:
    if parts == 1:
        return [whole]
    size = whole.lanes // parts
    return [shuffle(whole, range(part * size, (part + 1) * size)) for part in range(parts)]


def concatenate(parts: Sequence[Vector]) -> Vector:
    """Join vectors of one type."""
    lanes = len(parts) * parts[0].lanes
    while len(parts) > 1:  # LLVM joins only two of one length, so an odd one is joined to itself
        pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)
        parts = [shuffle(a, range(min(2 * a.lanes, lanes)), b) for a, b in pairs]
    return parts[0]


def interleave(parts: Sequence[Vector]) -> Vector:
    """Put the first lanes of all the parts side by side, then the second lanes, and so on."""
    lanes = parts[0].lanes
    order = [part * lanes + lane for lane in range(lanes) for part in range(len(parts))]
    return shuffle(concatenate(parts), order)


def deinterleave(whole: Vector, parts: int) -> list[Vector]:
    """Undo `interleave`."""
    return [shuffle(whole, range(part, whole.lanes, parts)) for part in range(parts)]
