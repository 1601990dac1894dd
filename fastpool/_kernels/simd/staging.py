"""The bridge between Numba's loops and vector code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager, models
from numba.core.extending import NativeValue, _Intrinsic, box, intrinsic, register_model, unbox
from numba.np.numpy_support import as_dtype, from_dtype

from .vector import INT64, SCALAR, Vector, builders, full, llvm_type

# Tuned for a recent CPU, LLVM unrolls loops that are long enough already, and spills registers.
_TUNING = '"tune-cpu"="generic"'


class VectorType(types.Type):
    """Numba's name for a `Vector`. Loops only carry these from one step to the next."""

    def __init__(self, dtype: np.dtype, lanes: int) -> None:
        self.element, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, llvm_type(kind.element, kind.lanes))


class _ObjectType(types.Type):
    """An argument that arrives as the address of its Python object, as ``id`` gives it."""


OBJECT = _ObjectType("object_address")


@register_model(_ObjectType)
class _ObjectModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _ObjectType) -> None:
        super().__init__(manager, kind, ir.IntType(64))


@unbox(_ObjectType)
def _unbox_object(kind: _ObjectType, value: ir.Value, context: Any) -> NativeValue:
    return NativeValue(context.builder.ptrtoint(value, ir.IntType(64)))


@box(_ObjectType)
def _box_object(kind: _ObjectType, value: ir.Value, context: Any) -> ir.Value:
    """Hand over a new reference. With an address of 0, the pending exception is raised."""
    return context.builder.inttoptr(value, context.pyapi.pyobj)


def _define_as_object(typing_context: Any, address: Any) -> Any:
    return OBJECT(address), lambda context, builder, signature, values: values[0]


as_object: Any = intrinsic(_define_as_object)  # of an address


class _Step(_Intrinsic):  # type: ignore[misc]
    """What ``@intrinsic`` makes, except that another step can call it too."""

    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a Numba intrinsic of a function of `Vector`s and tuples of them.

    The function runs while the caller compiles, so its own loops unroll and its conditions cost
    nothing.
    """

    def define(typing_context: Any, *arguments: Any) -> Any:
        packed = types.StarArgTuple.from_types([types.unliteral(kind) for kind in arguments])

        def generate(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
            set.add(builder.function.attributes, _TUNING)  # llvmlite's own add knows no such name
            return _trace(function, builder, packed, values[0])[1]

        # A throwaway run tells Numba the type of the result.
        kind = ir.FunctionType(ir.VoidType(), [default_manager[packed].get_value_type()])
        trial = ir.Function(ir.Module(), kind, "trial")
        result, _ = _trace(function, ir.IRBuilder(trial.append_basic_block()), packed, *trial.args)
        return result(packed), generate

    defined = _Step(function.__name__, define)
    defined.function = function
    defined._register()
    return defined


def _trace(function: Callable[..., Any], builder: ir.IRBuilder, kind: Any, packed: Any) -> Any:
    builders.append(builder)
    try:
        return _to_numba(function(*_from_numba(kind, packed)))
    finally:
        builders.pop()


def _from_numba(kind: Any, value: ir.Value) -> Any:
    if isinstance(kind, VectorType):
        return Vector(value, kind.element, kind.lanes)
    if kind == OBJECT:
        return Vector(value, INT64, SCALAR)
    if not isinstance(kind, types.BaseTuple):
        return Vector(value, as_dtype(types.unliteral(kind)), SCALAR)
    items = [_from_numba(k, builders[-1].extract_value(value, i)) for i, k in enumerate(kind)]
    return kind.instance_class(*items) if isinstance(kind, types.BaseNamedTuple) else tuple(items)


def _to_numba(result: Any) -> tuple[Any, ir.Value]:
    if result is None:
        return types.none, cgutils.voidptr_t(None)
    if isinstance(result, int):
        result = full(result, INT64)
    if isinstance(result, Vector):
        kind = VectorType(result.dtype, result.lanes) if result.lanes else from_dtype(result.dtype)
        return kind, result.value
    items = [_to_numba(item) for item in result]
    named = type(result) if hasattr(result, "_fields") else None
    kind = types.BaseTuple.from_types([kind for kind, _ in items], named)
    packed = ir.Constant(default_manager[kind].get_value_type(), ir.Undefined)
    for position, (_, value) in enumerate(items):
        packed = builders[-1].insert_value(packed, value, position)
    return kind, packed
