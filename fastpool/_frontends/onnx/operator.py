"""What all operators have in common."""

import abc
from collections.abc import Sequence
from typing import Any

from ..._spec.arguments import Array, Shape, as_integer, is_sequence

Attributes = dict[str, Any]
Results = tuple[Array, ...]
# A node's (count of outputs, opset, attributes), as the caller gave them. It is a plain tuple so
# that the dispatcher can take it for a key. An opset of None is the newest.
Node = tuple[Any, Any, Attributes]

REQUIRED = object()  # in place of an attribute's default


class Operator(abc.ABC):
    inputs: tuple[str, ...] = ("X",)
    required = 1  # of the inputs
    most_outputs = 1
    since = 1  # the first opset that has the operator

    def __init__(self, name: str, **defaults: Any) -> None:
        self.name, self.defaults = name, defaults

    @abc.abstractmethod
    def run(self, inputs: Sequence[Any], node: Node) -> Results: ...

    @abc.abstractmethod
    def infer(self, shapes: Sequence[Shape], node: Node) -> Shape: ...

    def defaults_at(self, opset: int | None) -> Attributes:
        """Give the attributes that the operator has in an opset, with their defaults."""
        return self.defaults

    def complete(self, outputs: Any, opset: Any, attributes: Attributes) -> Attributes:
        """Check a node's outputs, opset and attribute names, and fill in the defaults."""
        as_integer("outputs", outputs, 1, self.most_outputs)
        if opset is not None:
            opset = as_integer("opset", opset, self.since)
        filled = dict(self.defaults_at(opset))
        for name, value in attributes.items():
            if name not in filled:
                known = ", ".join(filled) or "none"
                raise TypeError(f"there is no attribute {name!r}. This operator has: {known}.")
            value = value.decode(errors="replace") if isinstance(value, bytes) else value
            sized = isinstance(value, str) or is_sequence(value)
            if value is not None and not (sized and len(value) == 0):
                filled[name] = value
        for name, value in filled.items():
            if value is REQUIRED:
                raise TypeError(f"the attribute {name} is required.")
        return filled
