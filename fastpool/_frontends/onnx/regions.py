"""The RoiAlign and MaxRoiPool operators."""

import abc
from collections.abc import Sequence
from typing import Any

from ..._containers.region_pooler import RegionPooler
from ..._spec.arguments import Array, Shape, as_integer, choose, errors_of, is_sequence, per_axis
from ..._spec.regions import (
    Regions,
    as_boxes,
    as_rows,
    check_images,
    describe_align,
    describe_whole_cells,
    join_boxes,
)
from ..._spec.shapes import common, may_equal
from .operator import REQUIRED, Attributes, Node, Operator, Results

_TRANSFORMATION = "coordinate_transformation_mode"
_TRANSFORMATION_SINCE = 16  # the opset


class RegionOperator(Operator):
    columns: int  # of rois

    def __init__(self, name: str, **defaults: Any) -> None:
        super().__init__(name, **defaults)
        self.pooler = RegionPooler(name, self.describe, ("X", self.inputs[-1]))

    @abc.abstractmethod
    def describe(self, *node: Any) -> Regions: ...

    @abc.abstractmethod
    def boxes(self, *inputs: Any) -> Array: ...

    def run(self, inputs: Sequence[Any], node: Node) -> Results:
        with errors_of(self.name):
            return (self.pooler.run(inputs[0], self.boxes(*inputs[1:]), node),)

    def infer(self, shapes: Sequence[Shape], node: Node) -> Shape:
        regions, (shape, rois, *others) = self.describe(*node), shapes
        check_images("X", len(shape))
        if not may_equal(rois[1:], (self.columns,)):
            raise ValueError(f"rois has shape {rois}, but must be (K, {self.columns}).")
        count = rois[0]
        for indices in others:
            if len(indices) != 1 or common(indices[0], count) != common(count, indices[0]):
                raise ValueError(f"batch_indices has shape {indices}, but rois has {rois}.")
            count = common(count, indices[0])
        return regions.result_shape("X", shape, count)


class RoiAlign(RegionOperator):
    inputs, required, since, columns = ("X", "rois", "batch_indices"), 3, 10, 4

    def defaults_at(self, opset: int | None) -> Attributes:
        if opset is None or opset >= _TRANSFORMATION_SINCE:
            return self.defaults
        return {name: value for name, value in self.defaults.items() if name != _TRANSFORMATION}

    def describe(self, *node: Any) -> Regions:
        given = self.complete(*node)
        transformation = given.get(_TRANSFORMATION, "output_half_pixel")
        return describe_align(
            [as_integer(name, given[name], 1) for name in ("output_height", "output_width")],
            given["spatial_scale"],
            as_integer("sampling_ratio", given["sampling_ratio"], 0),
            choose(
                _TRANSFORMATION, transformation, {"half_pixel": True, "output_half_pixel": False}
            ),
            largest=choose("mode", given["mode"], {"avg": False, "max": True}),
        )

    def boxes(self, *inputs: Any) -> Array:
        return join_boxes("batch_indices", inputs[1], as_rows("rois", inputs[0], "x1, y1, x2, y2"))


class MaxRoiPool(RegionOperator):
    inputs, required, columns = ("X", "rois"), 2, 5

    def describe(self, *node: Any) -> Regions:
        given = self.complete(*node)
        if not is_sequence(size := given["pooled_shape"]):
            raise ValueError(f"pooled_shape must be (height, width), not {size!r}.")
        size = per_axis("pooled_shape", size, 2)
        return describe_whole_cells(size, given["spatial_scale"])

    def boxes(self, *inputs: Any) -> Array:
        return as_boxes("rois", inputs[0])


OPERATORS = (
    RoiAlign(
        "RoiAlign",
        coordinate_transformation_mode="half_pixel",
        mode="avg",
        output_height=1,
        output_width=1,
        sampling_ratio=0,
        spatial_scale=1.0,
    ),
    MaxRoiPool("MaxRoiPool", pooled_shape=REQUIRED, spatial_scale=1.0),
)
