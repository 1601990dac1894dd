"""Each operator's inputs and attributes, and how it runs and infers its shape."""

import abc
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._api.pooling import as_exponent
from .._api.sampling import describe_grid
from .._api.unpooling import unpool
from .._frontends.shared import check_filled, check_grid_rank, image_grid, reshapable
from .._old_dispatch import Pooler, Sampler
from .._plan.description import Operation, Pooling, Sampling
from .._spec.arguments import (
    Array,
    Shape,
    as_array,
    as_flag,
    as_integer,
    choose,
    errors_of,
    is_sequence,
    per_axis,
)
from .._window import Names, Windows, adaptive_windows, sliding_windows, unpooled_length
from .shapes import Unknown, common, may_equal, product, with_lengths

Attributes = dict[str, Any]
Results = tuple[Array, ...]

_REQUIRED = object()
_UNPOOLING = {"kernel_shape": _REQUIRED, "strides": 1, "pads": 0}
_SLIDING = {**_UNPOOLING, "dilations": 1, "auto_pad": "NOTSET", "ceil_mode": 0}
_AUTO_PAD = {"NOTSET": None, "VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}
_NAMES = Names("X", "kernel_shape", "strides", "pads", "dilations")


class Operator(abc.ABC):
    inputs: tuple[str, ...] = ("X",)
    required = 1  # of the inputs
    most_outputs = 1

    def __init__(self, name: str, **defaults: Any) -> None:
        self.name, self.defaults = name, defaults

    @abc.abstractmethod
    def run(self, inputs: Sequence[Any], outputs: Any, attributes: Attributes) -> Results: ...

    @abc.abstractmethod
    def infer(self, shapes: Sequence[Shape], attributes: Attributes) -> Shape: ...

    def complete(self, attributes: Attributes, outputs: Any = 1) -> Attributes:
        """Check a node's attribute names and its count of outputs, and fill in the defaults."""
        as_integer("outputs", outputs, 1, self.most_outputs)
        filled = dict(self.defaults)
        for name, value in attributes.items():
            if name not in filled:
                known = ", ".join(filled) or "none"
                raise TypeError(f"there is no attribute {name!r}. This operator has: {known}.")
            value = value.decode(errors="replace") if isinstance(value, bytes) else value
            sized = isinstance(value, str) or is_sequence(value)
            if value is not None and not (sized and len(value) == 0):
                filled[name] = value
        for name, value in filled.items():
            if value is _REQUIRED:
                raise TypeError(f"the attribute {name} is required.")
        return filled


def _spatial_axes(shape: Shape) -> Shape:
    if len(shape) < 3:
        raise ValueError(f"X has shape {shape}, but must be (N, C, *spatial).")
    return tuple(range(2, len(shape)))


def _pad_pairs(pads: Any, rank: int) -> list[tuple[int, int]]:
    if is_sequence(pads) and len(pads) != 2 * rank:
        raise ValueError(
            f"pads={pads!r} has {len(pads)} entries, but must have {2 * rank}: "
            "the begin of each spatial axis, then the end of each."
        )
    flat = per_axis("pads", pads, 2 * rank, least=0)
    return list(zip(flat[:rank], flat[rank:], strict=True))


def _sliding(shape: Shape, axes: Shape, given: Attributes) -> dict[int, Any]:
    pairs = _pad_pairs(given["pads"], len(axes))
    named = choose("auto_pad", given["auto_pad"], _AUTO_PAD)
    if named and any(map(any, pairs)):
        raise ValueError(f"pads={given['pads']!r} cannot go with auto_pad={given['auto_pad']!r}.")
    ceil = as_flag("ceil_mode", given["ceil_mode"]) and named in (None, "valid")
    padded = as_flag("count_include_pad", given.get("count_include_pad", 0))
    return sliding_windows(
        shape,
        axes,
        given["kernel_shape"],
        given["strides"],
        named or pairs,
        given["dilations"],
        rounding="ceil" if ceil else "floor",
        counting="padded" if padded else "real",
        allow_empty=True,
        names=_NAMES,
    )


def _whole(shape: Shape, axes: Shape, _: Attributes) -> dict[int, Any]:
    return adaptive_windows(shape, axes, 1, array="X")


class Pool(Operator):
    def __init__(
        self,
        name: str,
        operation: Operation,
        windows: Callable[[Shape, Shape, Attributes], dict[int, Windows]],
        **defaults: Any,
    ) -> None:
        super().__init__(name, **defaults)
        self.operation, self.windows = operation, windows
        self.pooler = Pooler(name, self.describe, "X")

    def describe(self, shape: Shape, _: Any, outputs: Any, attributes: Attributes) -> Pooling:
        given, axes = self.complete(attributes, outputs), _spatial_axes(shape)
        check_filled("X", shape, axes)
        as_integer("storage_order", given.get("storage_order", 0), 0, 1)
        return Pooling(
            self.operation,
            self.windows(shape, axes, given),
            indexed=tuple(range(len(shape))) if outputs == 2 else None,
            exponent=as_exponent("p", given.get("p", 2)),
        )

    def run(self, inputs: Sequence[Any], outputs: Any, attributes: Attributes) -> Results:
        return (self.pooler.run(inputs[0], (outputs, attributes)),)

    def infer(self, shapes: Sequence[Shape], attributes: Attributes) -> Shape:
        pooling = self.describe(shapes[0], None, 1, attributes)
        if self.windows is _whole:
            return pooling.result_shape(shapes[0])
        return with_lengths(shapes[0], {axis: w.count for axis, w in pooling.windows.items()})


class MaxPool(Pool):
    most_outputs = 2

    def run(self, inputs: Sequence[Any], outputs: Any, attributes: Attributes) -> Results:
        result = self.pooler.run(inputs[0], (outputs, attributes))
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


class MaxUnpool(Operator):
    inputs, required = ("X", "I", "output_shape"), 2

    def default_shape(self, shape: Shape, given: Attributes) -> Shape:
        axes = _spatial_axes(shape)
        sizes = per_axis("kernel_shape", given["kernel_shape"], len(axes))
        strides = per_axis("strides", given["strides"], len(axes))
        pairs = _pad_pairs(given["pads"], len(axes))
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

    def run(self, inputs: Sequence[Any], outputs: Any, attributes: Attributes) -> Results:
        with errors_of(self.name):
            x, indices = as_array("X", inputs[0]), as_array("I", inputs[1])
            given, output_shape = self.complete(attributes, outputs), (*inputs, None)[2]
            shape = self.result_shape(x.shape, given, output_shape)
            return (unpool(x, indices, dict(enumerate(shape)), ("X", "I")),)

    def infer(self, shapes: Sequence[Shape], attributes: Attributes) -> Shape:
        requested = [0] * len(shapes[0]) if len(shapes) == 3 else None
        shape = self.result_shape(shapes[0], self.complete(attributes), requested)
        return shape if requested is None else (Unknown(),) * len(shape)


class GridSample(Operator):
    inputs, required = ("X", "grid"), 2

    def __init__(self, name: str, **defaults: Any) -> None:
        super().__init__(name, **defaults)
        self.sampler = Sampler(name, self.describe, ("X", "grid"))

    def describe(self, shape: Shape, grid: Shape, outputs: Any, attributes: Attributes) -> Sampling:
        given = self.complete(attributes, outputs)
        check_grid_rank("X", shape, grid)
        return describe_grid(
            shape, grid, **given, names=("X", "grid"), rounds_first=True, truncate=True
        )

    def run(self, inputs: Sequence[Any], outputs: Any, attributes: Attributes) -> Results:
        return (self.sampler.run(inputs[0], inputs[1], (outputs, attributes)),)

    def infer(self, shapes: Sequence[Shape], attributes: Attributes) -> Shape:
        shape, grid = shapes
        if shape and len(grid) > 1:  # an unknown length is taken to be the one that fits
            shape = common(shape[0], grid[0]), *shape[1:]
            grid = common(grid[0], shape[0]), *grid[1:-1], common(grid[-1], len(shape) - 2)
        return self.describe(shape, grid, 1, attributes).shape


class AffineGrid(Operator):
    inputs, required = ("theta", "size"), 2

    def run(self, inputs: Sequence[Any], outputs: Any, attributes: Attributes) -> Results:
        with errors_of(self.name):
            aligned = self.complete(attributes, outputs)["align_corners"]
            return (image_grid(inputs[0], inputs[1], aligned, "size"),)

    def infer(self, shapes: Sequence[Shape], attributes: Attributes) -> Shape:
        as_flag("align_corners", self.complete(attributes)["align_corners"])
        theta, size = shapes
        ranks = [
            rank
            for rank in (2, 3)
            if may_equal(theta[1:], (rank, rank + 1)) and may_equal(size, (rank + 2,))
        ]
        if len(ranks) != 1:
            raise ValueError(
                f"theta and size have shapes {theta} and {size}, but must be known to have "
                "(N, 2, 3) and (4,), or (N, 3, 4) and (5,)."
            )
        return theta[0], *(Unknown(),) * ranks[0], ranks[0]


class Flatten(Operator):
    inputs = ("input",)

    def infer(self, shapes: Sequence[Shape], attributes: Attributes, outputs: Any = 1) -> Shape:
        (shape,) = shapes
        axis = as_integer(
            "axis", self.complete(attributes, outputs)["axis"], -len(shape), len(shape)
        )
        return product(shape[:axis]), product(shape[axis:])

    def run(self, inputs: Sequence[Any], outputs: Any, attributes: Attributes) -> Results:
        with errors_of(self.name):
            x = reshapable("input", inputs[0])
            return (x.reshape(self.infer([x.shape], attributes, outputs)),)


OPERATORS = {
    operator.name: operator
    for operator in (
        MaxPool("MaxPool", "max", _sliding, **_SLIDING, storage_order=0),
        Pool("AveragePool", "mean", _sliding, **_SLIDING, count_include_pad=0),
        Pool("LpPool", "norm", _sliding, **_SLIDING, p=2),
        Pool("GlobalMaxPool", "max", _whole),
        Pool("GlobalAveragePool", "mean", _whole),
        Pool("GlobalLpPool", "norm", _whole, p=2),
        MaxUnpool("MaxUnpool", **_UNPOOLING),
        GridSample("GridSample", mode="linear", padding_mode="zeros", align_corners=0),
        AffineGrid("AffineGrid", align_corners=0),
        Flatten("Flatten", axis=1),
    )
}


def find_operator(op_type: Any, inputs: Sequence[Any]) -> Operator:
    """Give the operator called `op_type`, if it takes as many inputs as these."""
    try:
        operator = OPERATORS[op_type]
    except (KeyError, TypeError):
        raise ValueError(
            f"op_type must be one of {', '.join(OPERATORS)}, not {op_type!r}."
        ) from None
    if not operator.required <= len(inputs) <= len(operator.inputs):
        raise TypeError(
            f"{op_type}: the inputs are ({', '.join(operator.inputs)}), "
            f"but {len(inputs)} were given."
        )
    return operator
