"""What a resize means, in terms that every front end shares.

Axes are resized one after another. Along an axis of `n` cells, each of `o` outputs has a position,
counted so that cell ``k`` is at ``k``. The output is the cell nearest to there, or else the cells
around there, its taps, weighted by a filter of their distance. The weights are scaled to sum to 1.
"""

import math
import struct
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from .arguments import LARGEST_ATTRIBUTE, Shape, as_real
from .filters import LINEAR, NEAREST, Filter

# Where output `i` is, if there are `r` cells for each output.
Map = Literal[
    "half",  # (i + 0.5) r - 0.5
    "half_or_zero",  # as half, but 0 if there is only one output
    "symmetric",  # as half, plus (n - o r) / 2
    "origin",  # i r
    "centre",  # (i + 0.5) r
    "corners",  # i (n - 1) / (o - 1)
    "crop",  # as corners, between two fractions of the axis; their middle for only one output
]
Edge = Literal["drop", "clamp"]  # a tap outside the axis has no weight, or reads the edge cell
Rounding = Literal["floor", "ceil", "half_up", "half_down"]

# How positions are worked out. This decides nearest's ties, and moves other results very little.
Precision = Literal[
    "exact",  # multiply by n, then divide by o
    "float64",  # multiply by r
    "float32",  # the same in float32
    "float32_fused",  # the same, but the product is not rounded before the half is taken off
    "float64_narrowed",  # as float64, but rounded to float32 before it is rounded to a cell
    "float32_divide",  # divide by 1 / r in float32. Within `TIE` of a half is a tie
    "running_sum",  # add r to the position before, in float64
]

# How results that are integers come about.
Integers = Literal[
    "round_once",
    "nearly",  # as round_once, but uint8 may be 0.05 further off, which allows for fixed point
    "pillow",  # round and clip after each axis. Weights for uint8 have 22 bits
    "torch",  # the same, with as many bits as keep an axis's largest weight in an int16
]
ROUNDS_EACH_AXIS = "pillow", "torch"

TIE = 1e-6  # so near to a half counts as a half, for the precision "float32_divide"
MOST_ELEMENTS, MOST_GROWTH = 2**32, 64  # a result may not exceed both
_SINGLE = struct.Struct("f")


class Method(NamedTuple):
    """What a resize does along an axis of any length. Make one with `nearest` or `filtered`."""

    filter: Filter
    map: Map
    stretch: bool  # when shrinking, the filter widens by the cells for each output: antialiasing
    edge: Edge
    rounding: Rounding | None  # of a position to the nearest cell


def nearest(map: Map, rounding: Rounding) -> Method:
    return Method(NEAREST, map, False, "clamp", rounding)


def filtered(filter: Filter, map: Map = "half", *, stretch: bool, edge: Edge) -> Method:
    """Give a method, leaving out what makes no difference, so that equal methods compare equal."""
    if filter.name == "area":
        stretch = False
    if filter == LINEAR and not stretch:
        edge = "clamp"
    return Method(filter, map, stretch, edge, None)


class Positions(NamedTuple):
    """Output `i` is at ``(i + lead) * numerator / denominator + start - lag``."""

    lead: float
    numerator: float
    denominator: float
    start: float = 0.0
    lag: float = 0.0

    @property
    def step(self) -> float:
        return self.numerator / self.denominator

    @property
    def first(self) -> float:
        return self.lead * self.step + self.start - self.lag


class AxisResize(NamedTuple):
    """A method, with the sizes and the arithmetic of one call."""

    outputs: int
    method: Method
    precision: Precision = "exact"
    ratio: tuple[float, float] | None = None  # so many cells for so many outputs, if not (n, o)
    box: tuple[float, float] = (0.0, 1.0)  # the fractions of "crop"
    start: float = 0.0  # cells to add to the positions of "half" and "centre"
    phases: int = 0  # if not 0, positions are rounded to so many for each cell
    zero_taps: bool = False  # a tap whose weight is 0 still passes on a NaN

    @property
    def is_single(self) -> bool:
        return self.precision.startswith("float32")

    def spacing(self, length: int) -> tuple[float, float]:
        """Give `r` as a numerator and a denominator, rounded as the precision has them."""
        cells, outputs = self.ratio or (length, self.outputs)
        if self.precision == "exact":
            return cells, outputs
        if self.precision == "float32_divide":
            return 1.0, to_float32(outputs / cells)
        return to_float32(cells / outputs) if self.is_single else cells / outputs, 1.0

    def positions(self, length: int) -> Positions:
        kind, gaps = self.method.map, self.outputs - 1
        if kind == "crop":
            start, stop = (fraction * (length - 1) for fraction in self.box)
            if not gaps:
                return Positions(0.0, 0.0, 1.0, (start + stop) / 2)
            return Positions(0.0, stop - start, gaps, start)
        if kind in ("corners", "half_or_zero") and not gaps:
            return Positions(0.0, 0.0, 1.0)
        if kind == "corners":
            if self.precision in ("exact", "float32_divide"):
                return Positions(0.0, length - 1, gaps)
            return Positions(0.0, *self._replace(ratio=(length - 1, gaps)).spacing(length))
        cells, outputs = self.spacing(length)
        if kind in ("origin", "centre"):
            return Positions(0.5 if kind == "centre" else 0.0, cells, outputs, self.start)
        if kind != "symmetric":
            return Positions(0.5, cells, outputs, self.start, 0.5)
        rounded = to_float32 if self.is_single else float
        covered = rounded(self.outputs / rounded(length * outputs / cells))
        return Positions(0.5, cells, outputs, length / 2 * (1 - covered), 0.5)

    def changes_nothing(self, length: int) -> bool:
        if self.outputs != length or self.zero_taps or not self.method.filter.interpolates:
            return False
        positions = self.positions(length)
        if self.method.stretch and self.ratio and self.ratio[0] > self.ratio[1]:
            return False
        shift = 0.5 if (self.method.map, self.method.rounding) == ("centre", "floor") else 0
        return positions.first == shift and (positions.step == 1 or length == 1)


class Resizing(NamedTuple):
    """A resize whose attributes are checked. It holds for any shape of one rank."""

    # From the input's shape and its axes in memory order, the axes to resize. Where integers are
    # rounded after each axis, they are resized in the order given.
    axes: Callable[[Shape, list[int]], Mapping[int, AxisResize]]
    dtype: np.dtype  # of the result
    integers: Integers = "round_once"
    skipna: bool = False
    nodata: float | None = None
    fill: float = 0.0  # for the outputs that "crop" puts outside the input
    alpha: bool = False  # the last axis has 2 or 4 bytes, and its last weighs the others
    input_name: str = "x"
    size_name: str = "size"

    def result_shape(self, shape: Shape, axes: Mapping[int, AxisResize]) -> Shape:
        """Check the input's shape, and give the result's."""
        sizes = {axis: rule.outputs for axis, rule in axes.items()}
        return check_result(shape, sizes, self.input_name, self.size_name)


def check_result(shape: Shape, sizes: Mapping[int, int], input_name: str, size_name: str) -> Shape:
    """Give the shape that results from new lengths of some axes, if it is within the limits."""
    result = list(shape)
    for axis, outputs in sizes.items():
        check_has_cells(input_name, shape, axis)
        result[axis] = check_outputs(outputs, shape, axis, input_name, size_name)
    elements = math.prod(result)
    if elements > MOST_ELEMENTS and elements > MOST_GROWTH * math.prod(shape):
        raise ValueError(
            f"{size_name} would make a result of shape {tuple(result)}. The limit is "
            f"2**32 elements, or {MOST_GROWTH} times those of {input_name} if that is more."
        )
    return tuple(result)


def check_outputs(outputs: int, shape: Shape, axis: int, input_name: str, size_name: str) -> int:
    if not 0 < outputs <= LARGEST_ATTRIBUTE:
        raise ValueError(
            f"{size_name} gives axis {axis} of {input_name} (shape {shape}) {outputs} elements, "
            f"but it must have 1 to {LARGEST_ATTRIBUTE}."
        )
    return outputs


def check_has_cells(name: str, shape: Shape, axis: int) -> None:
    if not shape[axis]:
        raise ValueError(f"axis {axis} of {name} (shape {shape}) is empty: it cannot be resized.")


def as_scale(name: str, value: object) -> float:
    scale = as_real(name, value)
    if not 0 < scale <= LARGEST_ATTRIBUTE:
        raise ValueError(f"{name} must be above 0 and below 2**31, not {value!r}.")
    return scale


def to_float32(value: float) -> float:
    return _SINGLE.unpack(_SINGLE.pack(value))[0]
