"""Loops, conditions and variables of compiled code.

A kernel is a Python function that runs once, while it compiles. So Python's own ``for`` and ``if``
unroll and cost nothing, and those here are the ones that remain in the machine code::

    total = Variable(full(0, "f4", lanes))
    for at in loop(0, count, lanes):  # this body runs once in Python, and many times when compiled
        total.set(total.get() + cells.load(at, lanes))

A value made in the body of a loop or a condition can leave it only through a `Variable`.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from llvmlite import ir

from .._spec.dtypes import INT64
from .vector import SCALAR, Operand, Vector, builder, call, full, integer

Value = TypeVar("Value")  # a vector, or any nesting of tuples and lists of them


def _leaves(value: Any) -> list[Vector]:
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in _leaves(item)]
    if isinstance(value, int):
        return [integer(value)]
    return [] if value is None else [value]


def _shaped_like(model: Any, leaves: Iterator[Vector]) -> Any:
    if not isinstance(model, tuple | list):
        return None if model is None else next(leaves)
    items = [_shaped_like(item, leaves) for item in model]
    return type(model)(*items) if hasattr(model, "_fields") else type(model)(items)


def allocate(kind: ir.Type) -> ir.AllocaInstr:
    """Reserve room on the stack, for as long as the kernel runs."""
    with builder().goto_entry_block():
        return builder().alloca(kind)


class Variable(Generic[Value]):
    """A value that changes as compiled code runs. LLVM keeps it in registers."""

    def __init__(self, initial: Value) -> None:
        self._model, self._leaves = initial, _leaves(initial)
        self._slots = [allocate(leaf.value.type) for leaf in self._leaves]
        self.set(initial)

    def get(self) -> Value:
        pairs = zip(self._leaves, self._slots, strict=True)
        return _shaped_like(self._model, (leaf.holding(builder().load(at)) for leaf, at in pairs))

    def set(self, value: Value) -> None:
        for new, old, slot in zip(_leaves(value), self._leaves, self._slots, strict=True):
            builder().store(full(new, old.dtype, old.lanes).value, slot)


def loop_while(condition: Callable[[], Vector]) -> Iterator[None]:
    """Repeat the body of a ``for`` statement for as long as `condition` gives true."""
    place = builder()
    test, body, end = map(place.append_basic_block, ("test", "body", "end"))
    place.branch(test)
    place.position_at_end(test)
    place.cbranch(condition().value, body, end)
    place.position_at_end(body)
    yield
    place.branch(test).set_metadata("llvm.loop", _as_written(place.module))
    place.position_at_end(end)


def loop(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Vector]:
    """Count upward as ``range`` does, in compiled code."""
    counter = Variable(integer(start))
    for _ in loop_while(lambda: counter.get() < stop):
        index = counter.get()
        yield index
        following = builder().add(index.value, integer(step).value, flags=["nsw"])
        counter.set(Vector(following, INT64, SCALAR))


def _as_written(module: ir.Module) -> ir.MDValue:
    """Tell LLVM not to unroll or vectorise a loop: that adds compile time, and spills registers."""
    one = ir.IntType(32)(1)
    hints = ["llvm.loop.unroll.disable"], ["llvm.loop.isvectorized", one]
    nodes = [module.add_metadata(hint) for hint in hints]
    node = ir.MDValue(module, nodes, name=str(len(module.metadata)))
    node.operands = node, *nodes  # LLVM tells loops apart by a node that refers to itself
    return node


@contextlib.contextmanager
def when(condition: Vector, likely: bool | None = None) -> Iterator[None]:
    """Run the body of a ``with`` statement only if a scalar condition holds."""
    with builder().if_then(condition.value, likely):
        yield


def branch(
    condition: Vector,
    if_true: Callable[[], Value],
    if_false: Callable[[], Value],
    likely: bool | None = True,
) -> Value:
    """Run one of two functions, by a scalar condition, and give what it returned."""
    place, arms = builder(), []
    with place.if_else(condition.value, likely) as blocks:
        for block, arm in zip(blocks, (if_true, if_false), strict=True):
            with block:
                result = arm()
                arms.append((_leaves(result), place.block))
    merged = []
    for position, model in enumerate(arms[0][0]):
        phi = place.phi(model.value.type)
        for leaves, block in arms:
            phi.add_incoming(leaves[position].value, block)
        merged.append(model.holding(phi))
    return _shaped_like(result, iter(merged))


def assume(condition: Vector) -> None:
    """Promise LLVM that a scalar condition holds."""
    call("llvm.assume", ir.VoidType(), condition.value)
