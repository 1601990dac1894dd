"""The Flatten operator."""

from collections.abc import Sequence
from typing import Any

from ..._spec.arguments import Shape, as_integer, errors_of
from ..._spec.shapes import product
from ..flatten import reshapable
from .operator import Node, Operator, Results


class Flatten(Operator):
    inputs = ("input",)

    def infer(self, shapes: Sequence[Shape], node: Node) -> Shape:
        (shape,) = shapes
        axis = as_integer("axis", self.complete(*node)["axis"], -len(shape), len(shape))
        return product(shape[:axis]), product(shape[axis:])

    def run(self, inputs: Sequence[Any], node: Node) -> Results:
        with errors_of(self.name):
            x = reshapable("input", inputs[0])
            return (x.reshape(self.infer([x.shape], node)),)


OPERATORS = (Flatten("Flatten", axis=1),)
