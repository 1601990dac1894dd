"""Resizes a dask array by the native methods, restated on the cells that each chunk reads."""

import functools
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from .._spec.arguments import Array, Shape
from .._spec.resizing import AxisResize, Resizing
from .lazy import empty_like_chunks, map_parts

Run = Callable[[Resizing, Array], Array]  # resizes an array that is in memory


class _Placed(NamedTuple):
    """A rule on an axis, as `map_parts` divides it."""

    rule: AxisResize
    length: int

    @property
    def outputs(self) -> int:
        return self.rule.outputs

    def output_at(self, cell: int) -> int:
        return -(-cell * self.outputs // self.length)

    def part(self, outputs: range) -> tuple[slice, AxisResize]:
        if len(outputs) == self.outputs:
            return slice(0, self.length), self.rule
        step, method = Fraction(self.length, self.outputs), self.rule.method
        # From the cells that the outputs cover, to the end of the filter.
        radius = Fraction(method.filter.radius) * (step if method.stretch and step > 1 else 1)
        reach = max(radius - step / 2, Fraction(0))
        start = max(math.floor(outputs.start * step - reach), 0)
        stop = min(math.ceil(outputs.stop * step + reach), self.length)
        shift = outputs.start * step - start
        if method.rounding:
            shift += Fraction(1, 4 * self.outputs)  # outweighs rounding, yet changes no cell
        ratio = self.length, self.outputs
        part = self.rule._replace(outputs=len(outputs), ratio=ratio, start=float(shift))
        return slice(start, stop), part


def resize_lazily(label: str, run: Run, resizing: Resizing, x: Any) -> Any:
    """Give the lazy result of a resizing that was checked against `x`."""
    rules = resizing.axes(x.shape, list(range(x.ndim)))
    changing = {a: rule for a, rule in rules.items() if not rule.changes_nothing(x.shape[a])}
    axes = {axis: _Placed(rule, x.shape[axis]) for axis, rule in changing.items()}
    resize = functools.partial(_resize_part, run, _with_rules(resizing, {}))
    return map_parts(label, resize, x, axes, empty_like_chunks(x, resizing.dtype))


def _resize_part(
    run: Run, resizing: Resizing, cells: Array, rules: dict[int, AxisResize], starts: Shape
) -> Array:
    return run(_with_rules(resizing, rules), cells)


def _with_rules(resizing: Resizing, rules: Mapping[int, AxisResize]) -> Resizing:
    return resizing._replace(axes=functools.partial(_whatever_the_shape, rules))


def _whatever_the_shape(rules: Mapping[int, AxisResize], *_: Any) -> Mapping[int, AxisResize]:
    return rules
