"""The MaxUnpool operator."""

from collections.abc import Sequence
from typing import Any

from ..._api.unpooling import Unpooler
from ..._spec.arguments import Shape, is_sequence, per_axis
from ..._spec.shapes import Unknown, with_lengths
from ..._spec.windows import unpooled_length
from .operator import Attributes, Node, Operator, Results
from .pooling import WINDOW, pad_pairs, spatial_axes


class MaxUnpool(Operator):
    inputs, required = ("X", "I", "output_shape"), 2

    def __init__(self, name: str, **defaults: Any) -> None:
        super().__init__(name, **defaults)
        self.unpooler = Unpooler(name, self._lengths, ("X", "I"))

    def default_shape(self, shape: Shape, given: Attributes) -> Shape:
        axes = spatial_axes(len(shape))
        sizes = per_axis("kernel_shape", given["kernel_shape"], len(axes))
        strides = per_axis("strides", given["strides"], len(axes))
        pairs = pad_pairs(given["pads"], len(axes))
        lengths = {
            axis: unpooled_length(shape[axis], size, stride, *pair)
            for axis, size, stride, pair in zip(axes, sizes, strides, pairs, strict=True)
        }
        return with_lengths(shape, lengths)

    def result_shape(self, shape: Shape, given: Attributes, output_shape: Any) -> Shape:
        default = self.default_shape(shape, given)
        if output_shape is not None:
            if not is_sequence(output_shape):
                raise TypeError(f"output_shape must be a whole shape, not {output_shape!r}.")
            return per_axis("output_shape", output_shape, len(shape), least=0, most=2**62)
        if min(default) < 0:
            raise ValueError(f"pads={given['pads']!r} leaves the result with shape {default}.")
        return default

    def _lengths(self, shape: Shape, output_shape: Any, *node: Any) -> dict[int, int]:
        return dict(enumerate(self.result_shape(shape, self.complete(*node), output_shape)))

    def run(self, inputs: Sequence[Any], node: Node) -> Results:
        return (self.unpooler.run(inputs[0], inputs[1], ((*inputs, None)[2], *node)),)

    def infer(self, shapes: Sequence[Shape], node: Node) -> Shape:
        requested = [0] * len(shapes[0]) if len(shapes) == 3 else None
        shape = self.result_shape(shapes[0], self.complete(*node), requested)
        return shape if requested is None else (Unknown(),) * len(shape)


OPERATORS = (MaxUnpool("MaxUnpool", **WINDOW),)
