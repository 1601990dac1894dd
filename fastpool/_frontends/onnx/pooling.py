"""The sliding and global pooling operators."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._api.pooling import as_exponent
from ..._containers.pooler import Pooler
from ..._spec.arguments import Array, Shape, as_flag, as_integer, choose, is_sequence, per_axis
from ..._spec.dtypes import FLOAT32
from ..._spec.operations import OperationName
from ..._spec.pooling import Names, Pooling, adaptive_rules, sliding_rules
from ..._spec.shapes import pooled_shape
from ..._spec.windows import Rule
from .operator import REQUIRED, Attributes, Node, Operator, Results

WINDOW = {"kernel_shape": REQUIRED, "strides": 1, "pads": 0}
_SLIDING = {**WINDOW, "dilations": 1, "auto_pad": "NOTSET", "ceil_mode": 0}
_AUTO_PAD = {"NOTSET": None, "VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}
_NAMES = Names("X", "kernel_shape", "strides", "pads", "dilations")


def spatial_axes(ndim: int) -> Shape:
    if ndim < 3:
        raise ValueError(f"X has {ndim} dimensions, but must be (N, C, *spatial).")
    return tuple(range(2, ndim))


def pad_pairs(pads: Any, rank: int) -> list[tuple[int, int]]:
    if is_sequence(pads) and len(pads) != 2 * rank:
        raise ValueError(
            f"pads={pads!r} has {len(pads)} entries, but must have {2 * rank}: "
            "the begin of each spatial axis, then the end of each."
        )
    flat = per_axis("pads", pads, 2 * rank, least=0)
    return list(zip(flat[:rank], flat[rank:], strict=True))


def _sliding(axes: Shape, given: Attributes) -> Mapping[int, Rule]:
    pairs = pad_pairs(given["pads"], len(axes))
    named = choose("auto_pad", given["auto_pad"], _AUTO_PAD)
    if named and any(map(any, pairs)):
        raise ValueError(f"pads={given['pads']!r} cannot go with auto_pad={given['auto_pad']!r}.")
    ceil = as_flag("ceil_mode", given["ceil_mode"]) and named in (None, "valid")
    padded = as_flag("count_include_pad", given.get("count_include_pad", 0))
    return sliding_rules(
        axes,
        given["kernel_shape"],
        given["strides"],
        named or pairs,
        given["dilations"],
        rounding="ceil" if ceil else "truncate",
        counting="padded" if padded else "real",
        names=_NAMES,
    )


class Pool(Operator):
    """A pooling operator. One that has no ``kernel_shape`` is global."""

    def __init__(self, name: str, operation: OperationName, **defaults: Any) -> None:
        super().__init__(name, **defaults)
        self.operation = operation
        self.pooler = Pooler(name, self.describe, "X")

    def describe(
        self, ndim: int, _: np.dtype, outputs: Any, opset: Any, attributes: Attributes
    ) -> Pooling:
        given, axes = self.complete(outputs, opset, attributes), spatial_axes(ndim)
        as_integer("storage_order", given.get("storage_order", 0), 0, 1)
        return Pooling(
            self.operation,
            _sliding(axes, given) if "kernel_shape" in given else adaptive_rules(axes, 1),
            indexed=tuple(range(ndim)) if outputs == 2 else None,
            exponent=as_exponent("p", given.get("p", 2)),
            names=_NAMES,
            allow_empty=True,
            nonempty=axes,
        )

    def run(self, inputs: Sequence[Any], node: Node) -> Results:
        return (self.pooler.run(inputs[0], node),)

    def infer(self, shapes: Sequence[Shape], node: Node) -> Shape:
        (shape,) = shapes
        return pooled_shape(self.describe(len(shape), FLOAT32, *node), shape)


class MaxPool(Pool):
    most_outputs = 2

    def run(self, inputs: Sequence[Any], node: Node) -> Results:
        result = self.pooler.run(inputs[0], node)
        outputs, _, attributes = node
        if outputs == 1:
            return (result,)
        if attributes.get("storage_order"):
            return result[0], _column_major(result[1], np.shape(inputs[0])[2:])
        return result


def _column_major(indices: Array, plane: Shape) -> Array:
    """Renumber the cells within each plane. Ties were settled in row-major order, and -1 stays."""
    offset: Any = 0
    for length in reversed(plane):
        indices, position = divmod(indices, length)
        offset = offset * length + position
    return indices * math.prod(plane) + offset


OPERATORS = (
    MaxPool("MaxPool", "max", **_SLIDING, storage_order=0),
    Pool("AveragePool", "mean", **_SLIDING, count_include_pad=0),
    Pool("LpPool", "norm", **_SLIDING, p=2),
    Pool("GlobalMaxPool", "max"),
    Pool("GlobalAveragePool", "mean"),
    Pool("GlobalLpPool", "norm", p=2),
)
