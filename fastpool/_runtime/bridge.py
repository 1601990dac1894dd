"""Lets Numba code call a function that is written in the vector vocabulary."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from .._simd import SCALAR, Vector, call_c, integer
from .._simd.vector import emitting_to
from .._spec.dtypes import INT64
from .numba_internals import add_attribute


class _ObjectType(types.Type):
    """An argument that arrives as the address of its Python object, as ``id`` gives it."""


OBJECT = _ObjectType("fastpool_object_address")


@register_model(_ObjectType)
class _ObjectModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _ObjectType) -> None:
        super().__init__(manager, kind, ir.IntType(64))


@unbox(_ObjectType)
def _unbox_object(kind: _ObjectType, value: ir.Value, context: Any) -> NativeValue:
    return NativeValue(context.builder.ptrtoint(value, ir.IntType(64)))


def as_intrinsic(function: Callable[..., Vector | None], *attributes: str) -> Any:
    """Make an ``@intrinsic`` of a function from 64-bit integers or addresses to one, or to None.

    The Numba function that calls it gets LLVM's `attributes`.
    """

    def define(typing_context: Any, *arguments: Any) -> Any:
        packed = types.StarArgTuple.from_types([types.unliteral(kind) for kind in arguments])

        def generate(context: Any, place: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            for attribute in attributes:
                add_attribute(place.function, attribute)
            items = [place.extract_value(values[0], n) for n in range(len(arguments))]
            with emitting_to(place):
                result = function(*(Vector(item, INT64, SCALAR) for item in items))
                return integer(0 if result is None else result).value

        return types.int64(packed), generate

    return intrinsic(define)


def without_gil(emit: Callable[[], Vector]) -> Vector:
    """Emit code during which other Python threads run."""
    thread = call_c("PyEval_SaveThread")
    result = emit()
    call_c("PyEval_RestoreThread", thread)
    return result
