"""The Resize and Upsample operators."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..._containers.resizer import Resizer
from ..._spec import filters
from ..._spec.arguments import (
    LARGEST_ATTRIBUTE,
    Shape,
    as_array,
    as_axes,
    as_flag,
    as_integer,
    as_real,
    choose,
    errors_of,
    per_axis,
)
from ..._spec.dtypes import FLOAT64, is_float
from ..._spec.resizing import (
    AxisResize,
    Map,
    Method,
    Precision,
    Resizing,
    Rounding,
    as_scale,
    check_has_cells,
    check_outputs,
    filtered,
    nearest,
    to_float32,
)
from ..._spec.shapes import Unknown
from .operator import REQUIRED, Attributes, Node, Operator, Results

_MAPS: dict[str, Map] = {
    "half_pixel": "half",
    "pytorch_half_pixel": "half_or_zero",
    "align_corners": "corners",
    "asymmetric": "origin",
    "tf_crop_and_resize": "crop",
}
_ROUNDINGS: dict[str, Rounding] = {
    "round_prefer_floor": "half_down",
    "round_prefer_ceil": "half_up",
    "floor": "floor",
    "ceil": "ceil",
}
_POLICIES = {"stretch": None, "not_larger": min, "not_smaller": max}
_SINCE_11 = {
    "mode": "nearest",
    "coordinate_transformation_mode": "half_pixel",
    "cubic_coeff_a": -0.75,
    "exclude_outside": 0,
    "extrapolation_value": 0.0,
    "nearest_mode": "round_prefer_floor",
}
_SINCE_18 = {**_SINCE_11, "antialias": 0, "axes": None, "keep_aspect_ratio_policy": "stretch"}

Values = list[Any] | None  # of one of the small inputs


class _Request(NamedTuple):
    """A checked node. Each tuple has an entry for each of `axes`."""

    axes: Shape
    method: Method
    scales: tuple[float, ...] | None
    sizes: Shape | None
    boxes: list[tuple[float, float]]
    policy: Any  # None, or `min` or `max`, which picks one scale for all the axes
    fill: float
    is_legacy: bool  # from before opset 11

    @property
    def name(self) -> str:
        return "sizes" if self.scales is None else "scales"

    def lengths(self, shape: Shape) -> list[tuple[int, tuple[float, float] | None]]:
        """Give each axis's outputs, and its `ratio`."""
        lengths = [shape[axis] for axis in self.axes]
        if self.scales is not None:
            pairs = zip(lengths, self.scales, strict=True)
            return [(int(to_float32(n * scale)), (1.0, scale)) for n, scale in pairs]
        assert self.sizes is not None
        if self.policy is None:
            return [(size, None) for size in self.sizes]
        for axis in self.axes:
            check_has_cells("X", shape, axis)
        scale = self.policy(map(Fraction, self.sizes, lengths))
        ratio = scale.denominator, scale.numerator
        return [(math.floor(n * scale + Fraction(1, 2)), ratio) for n in lengths]

    def rules(self, shape: Shape, precision: Precision) -> dict[int, AxisResize]:
        rules = {}
        for axis, box, (outputs, ratio) in zip(
            self.axes, self.boxes, self.lengths(shape), strict=True
        ):
            method, shrinks = self.method, ratio is not None and ratio[1] < ratio[0]
            if self.is_legacy and method.rounding and shrinks:
                method = nearest("origin", "ceil")
            unscaled = outputs == shape[axis] and (ratio is None or ratio[0] == ratio[1])
            if not unscaled or box != (0, 1):
                rules[axis] = AxisResize(outputs, method, precision, ratio, box)
        return rules


def _method(given: Attributes, opset: int) -> Method:
    if opset < 11:
        linear = filtered(filters.LINEAR, "origin", stretch=False, edge="clamp")
        return choose(
            "mode", given["mode"], {"nearest": nearest("origin", "floor"), "linear": linear}
        )
    maps = dict(_MAPS)
    if opset < 13:
        maps["tf_half_pixel_for_nn"] = "centre"
    if opset >= 19:
        maps["half_pixel_symmetric"] = "symmetric"
    map = choose("coordinate_transformation_mode", given["coordinate_transformation_mode"], maps)
    cubic = filters.cubic(_as_finite("cubic_coeff_a", given["cubic_coeff_a"]))
    filter = choose(
        "mode", given["mode"], {"nearest": None, "linear": filters.LINEAR, "cubic": cubic}
    )
    rounding = choose("nearest_mode", given["nearest_mode"], _ROUNDINGS)
    stretch = as_flag("antialias", given.get("antialias", 0))
    drops = as_flag("exclude_outside", given["exclude_outside"])
    if filter is None:
        return nearest(map, rounding)
    return filtered(filter, map, stretch=stretch, edge="drop" if drops else "clamp")


def _as_finite(name: str, value: Any) -> float:
    number = as_real(name, value)
    if not abs(number) <= LARGEST_ATTRIBUTE:
        raise ValueError(f"{name} must be finite, and below 2**31 in size, not {value!r}.")
    return number


def _as_scale(value: Any) -> float:
    return to_float32(as_scale("scales", value))


def _counted(name: str, values: Values, count: int) -> list[Any]:
    if values is None or len(values) != count:
        raise ValueError(f"{name} must have {count} entries, not {len(values or ())}.")
    return values


def _values(name: str, value: Any) -> Values:
    """Read a small input. An empty one is one that is left out."""
    if value is None:
        return None
    array = as_array(name, value)
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}, but must have one axis.")
    return array.tolist() or None


def _held(value: float, dtype: np.dtype) -> float:
    """Give the nearest value that a dtype has."""
    if is_float(dtype) or dtype.kind in "bc":
        return value
    limits = np.iinfo(dtype)
    return 0 if math.isnan(value) else round(min(max(value, limits.min), limits.max))


class Resize(Operator):
    inputs: tuple[str, ...] = "X", "roi", "scales", "sizes"
    since = 10
    newest = 19  # the last opset to change the operator

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.resizer = Resizer(name, self.describe, "X")

    def defaults_at(self, opset: int | None) -> Attributes:
        opset = opset or self.newest
        return _SINCE_18 if opset >= 18 else _SINCE_11 if opset >= 11 else {"mode": "nearest"}

    def _opset(self, node: Node) -> int:
        return (
            self.newest
            if node[1] is None
            else min(as_integer("opset", node[1], self.since), self.newest)
        )

    def _named(self, inputs: Sequence[Any], node: Node) -> dict[str, Any]:
        """Give the inputs after X by name. Before opset 11 there is only `scales`."""
        names = self.inputs[1:] if self._opset(node) >= 11 else ("scales",)
        if len(inputs) > len(names):
            raise TypeError(f"in opset {node[1]} the inputs are (X, scales), but more were given.")
        return dict(zip(names, inputs, strict=False))

    def _read(self, ndim: int, node: Node, values: dict[str, Values]) -> _Request:
        given, opset = self.complete(*node), self._opset(node)
        if not ndim:
            raise ValueError("X has no axes to resize.")
        axes = (
            tuple(range(ndim))
            if given.get("axes") is None
            else as_axes("axes", given["axes"], ndim, "X")
        )
        method, count = _method(given, opset), len(axes)
        scales = values.get("scales") or _values("scales", given.get("scales"))
        sizes = values.get("sizes")
        if (scales is None) == (sizes is None):
            state = "neither was" if scales is None else "both were"
            raise ValueError(f"give one of scales and sizes, but {state} given.")
        boxes = [(0.0, 1.0)] * count
        if method.map == "crop":
            roi = [
                _as_finite("roi", each) for each in _counted("roi", values.get("roi"), 2 * count)
            ]
            boxes = list(zip(roi[:count], roi[count:], strict=True))
        policy = given.get("keep_aspect_ratio_policy", "stretch")
        return _Request(
            axes,
            method,
            None if scales is None else tuple(map(_as_scale, _counted("scales", scales, count))),
            None if sizes is None else per_axis("sizes", sizes, count, least=0),
            boxes,
            choose("keep_aspect_ratio_policy", policy, _POLICIES),
            as_real("extrapolation_value", given.get("extrapolation_value", 0)),
            opset < 11,
        )

    def describe(
        self, ndim: int, dtype: np.dtype, node: Node, values: dict[str, Values]
    ) -> Resizing:
        """`values` has the contents of the inputs after X, by name."""
        request = self._read(ndim, node, values)
        exact = dtype == FLOAT64 and request.method.rounding is None
        return Resizing(
            lambda shape, _order: request.rules(shape, "exact" if exact else "float32_divide"),
            dtype,
            fill=_held(request.fill, dtype),
            input_name="X",
            size_name=request.name,
        )

    def run(self, inputs: Sequence[Any], node: Node) -> Results:
        with errors_of(self.name):
            named = self._named(inputs[1:], node)
            values = {name: _values(name, value) for name, value in named.items()}
        return (self.resizer.run(inputs[0], (node, values)),)

    def infer(self, shapes: Sequence[Shape], node: Node) -> Shape:
        """Take `scales` or `sizes` among the attributes for the contents of that input."""
        shape, attributes = shapes[0], dict(node[2])
        constants = {"scales", "sizes"} - self.defaults_at(self._opset(node)).keys()
        values = {name: _values(name, attributes.pop(name, None)) for name in constants}
        node = *node[:2], attributes
        if not any(values.values()) and "scales" in constants:
            axes = self.complete(*node).get("axes")
            resized = range(len(shape)) if axes is None else as_axes("axes", axes, len(shape), "X")
            return tuple(Unknown() if axis in resized else n for axis, n in enumerate(shape))
        count = len(values.get("scales") or values.get("sizes") or ())
        request = self._read(len(shape), node, {**values, "roi": [0] * count + [1] * count})
        unknown = [axis for axis in request.axes if isinstance(shape[axis], Unknown)]
        result, rules = list(shape), request.rules(shape, "exact")
        for n, axis in enumerate(request.axes):
            if request.scales and request.scales[n] == 1:
                continue
            if (request.scales and axis in unknown) or (
                request.sizes and request.policy and unknown
            ):
                result[axis] = Unknown()
            elif axis in rules:
                result[axis] = check_outputs(rules[axis].outputs, shape, axis, "X", request.name)
        return tuple(result)


class Upsample(Resize):
    """Resize's forerunner. Opsets 7 and 8 have `scales` as an attribute."""

    inputs = "X", "scales"
    since = 7
    newest = 9

    def defaults_at(self, opset: int | None) -> Attributes:
        return {"mode": "nearest"} | ({"scales": REQUIRED} if (opset or self.newest) < 9 else {})

    def _read(self, ndim: int, node: Node, values: dict[str, Values]) -> _Request:
        request = super()._read(ndim, node, values)
        if request.scales and min(request.scales) < 1:
            raise ValueError(f"scales must all be at least 1, not {list(request.scales)}.")
        return request


OPERATORS = Resize("Resize"), Upsample("Upsample")
