"""Plans a resize, or its gradient.

`taps.py` makes each axis's table. `program.py` applies the tables with one of two kernels:
`copying.py` for nearest cells, and `filtering.py` for all else.
"""

import math
from collections.abc import Mapping

import numpy as np

from .._runtime.call import Call
from .._runtime.layout import Layout, allocator, memory_order, order_of
from .._spec.arguments import Array
from .._spec.dtypes import BOOL, is_float
from .._spec.filters import LINEAR, NEAREST
from .._spec.resizing import AxisResize, Resizing, nearest
from .adjoint import AdjointTaps
from .cells import Holes
from .positions import outputs_inside
from .program import Options, copying_program, filtering_program
from .store import Store
from .taps import Taps
from .tiling import Launch


class ResizingPlan:
    """Takes the arrays ``(x[, mask])``, and gives ``values[, mask]``."""

    def __init__(self, resizing: Resizing) -> None:
        self.resizing, self.store = resizing, Store()

    def bind(self, *layouts: Layout) -> Call:
        resizing, shape, masked = self.resizing, layouts[0][0], len(layouts) > 1
        order = list(order_of(layouts[0]))
        rules = resizing.axes(shape, order)
        result_shape = resizing.result_shape(shape, rules)
        if resizing.alpha:
            order = sorted(order)  # a pixel's channels must lie together
        rules = _changing(rules, shape)
        if layouts[0][2].kind == "c" and self._signs_of_holes(masked):
            raise TypeError(
                f"{resizing.input_name} is complex, so it can have no missing cells. "
                "Resize its real and imaginary parts apart."
            )
        planned: list[Launch] = []

        def launches() -> list[Launch]:  # planning compiles, so it waits until `out` is checked
            if not planned and 0 not in shape:
                crops = any(rule.method.map == "crop" for rule in rules.values())
                fill = [self._fill_outside(rules, shape)] if crops else []
                planned[:] = self._launches(layouts, rules, order) + fill
            return planned

        allocate = allocator(result_shape, resizing.dtype, order)

        def run(x: Array, out: Array | None = None) -> Array:
            result = allocate() if out is None else out
            for launch in planned or launches():
                launch(x, None, result, None)
            return result

        def run_masked(x: Array, mask: Array, out: Array | None = None) -> tuple[Array, Array]:
            results = allocate() if out is None else out, allocator(result_shape, BOOL, order)()
            for launch in planned or launches():
                launch(x, mask, *results)
            return results

        return Call(run_masked if masked else run, result_shape, resizing.dtype, order)

    def _signs_of_holes(self, masked: bool) -> int:
        """Count the ways in which a cell can be missing. A copy keeps any one of them."""
        return masked + self.resizing.skipna + (self.resizing.nodata is not None)

    def _launches(
        self, layouts: tuple[Layout, ...], rules: Mapping[int, AxisResize], order: list[int]
    ) -> list[Launch]:
        resizing, (layout, *masks) = self.resizing, layouts
        shape, _, stored = layout
        signs_of_holes = self._signs_of_holes(bool(masks))
        if signs_of_holes <= 1 and _only_copies(rules):
            if stored == resizing.dtype:
                return _copying(layouts, rules, order, self.store)
            if stored.newbyteorder("=") == resizing.dtype:
                return [*_copying(layouts, rules, order, self.store), _swap_bytes]

        def program(rules: Mapping[int, AxisResize], holes: bytes | None) -> Launch:
            options = Options(self.store, resizing.integers, resizing.alpha, holes, *masks)
            return filtering_program(
                layout, _taps(rules, shape, order, self.store), order, resizing.dtype, options
            )

        if not signs_of_holes:
            return [program(rules, None)]
        # With negative weights, what is left beside a hole could sum to nearly 0. So linear weights
        # make a first result, which the filter's own then replace wherever they meet no hole.
        gentle = {axis: _without_lobes(rule) for axis, rule in rules.items()}
        launches = [program(gentle, self._holes(stored, refines=False))]
        if gentle != rules:
            launches.append(program(rules, self._holes(stored, refines=True)))
        return launches

    def _holes(self, stored: np.dtype, refines: bool) -> bytes:
        nodata, dtype = self.resizing.nodata, self.resizing.dtype
        blank = nodata if nodata is not None else math.nan if is_float(dtype) else 0
        return Holes.pack(
            skips_nan=self.resizing.skipna,
            has_nodata=nodata is not None,
            nodata=_bits(nodata or 0, stored),
            weight=math.nan if refines else 0.0,
            blank=_bits(blank, dtype),
            refines=refines,
        )

    def _fill_outside(self, rules: Mapping[int, AxisResize], shape: tuple[int, ...]) -> Launch:
        places, fill = [], self.resizing.fill
        for axis, rule in rules.items():
            inside = outputs_inside(rule, shape[axis])
            for outside in slice(inside.start), slice(inside.stop, None):
                places.append((*[slice(None)] * axis, outside))

        def run(_x: Array, _mask: Array | None, result: Array, result_mask: Array | None) -> None:
            for place in places:
                result[place] = fill
                if result_mask is not None:
                    result_mask[place] = False

        return run


class AdjointPlan:
    """Takes ``(upstream, x)``, and spreads `upstream` over an array like `x` by each weight."""

    def __init__(self, resizing: Resizing) -> None:
        self.resizing, self.store = resizing, Store()

    def bind(self, *layouts: Layout) -> Call:
        upstream, (shape, strides, stored) = layouts
        order, dtype = memory_order(shape, strides), stored.newbyteorder("=")
        rules = self.resizing.axes(shape, order)
        if upstream[0] != (expected := self.resizing.result_shape(shape, rules)):
            raise ValueError(
                f"grad_output has shape {upstream[0]}, but the forward call gives {expected}."
            )
        allocate = allocator(shape, dtype, order)
        if 0 in shape:
            return Call(lambda *_: allocate(), shape, dtype, order)
        forward = _taps(_changing(rules, shape), shape, order, self.store)
        taps = {axis: AdjointTaps(each) for axis, each in forward.items()}
        launch = filtering_program(upstream, taps, order, dtype, Options(self.store))

        def run(upstream: Array, _x: Array) -> Array:
            result = allocate()
            launch(upstream, None, result, None)
            return result

        return Call(run, shape, dtype, order)


def _without_lobes(rule: AxisResize) -> AxisResize:
    """Give the rule that takes another's place beside a hole."""
    method = rule.method
    method = method._replace(filter=LINEAR) if method.filter.radius > 1 else method
    return rule._replace(method=method, zero_taps=False)


def _only_copies(rules: Mapping[int, AxisResize]) -> bool:
    return all(rule.method.filter == NEAREST for rule in rules.values())


def _changing(rules: Mapping[int, AxisResize], shape: tuple[int, ...]) -> dict[int, AxisResize]:
    return {axis: rule for axis, rule in rules.items() if not rule.changes_nothing(shape[axis])}


def _taps(
    rules: Mapping[int, AxisResize], shape: tuple[int, ...], order: list[int], store: Store
) -> dict[int, Taps]:
    """Give each axis its taps. If none changes, one still needs a pass, to convert the cells."""
    rules = rules or {order[-1]: AxisResize(shape[order[-1]], nearest("origin", "floor"))}
    return {axis: Taps(rule, shape[axis], store) for axis, rule in rules.items()}


def _copying(
    layouts: tuple[Layout, ...], rules: Mapping[int, AxisResize], order: list[int], store: Store
) -> list[Launch]:
    """Plan copies of the nearest cells of the data, and of any mask."""
    taps = {axis: Taps(rule, layouts[0][0][axis], store) for axis, rule in rules.items()}
    values, *masks = (copying_program(each, taps, order) if taps else _copy_all for each in layouts)

    def copy_mask(_x: Array, mask: Array | None, _result: Array, result_mask: Array | None) -> None:
        assert mask is not None and result_mask is not None
        masks[0](mask, None, result_mask, None)

    return [values, copy_mask] if masks else [values]


def _copy_all(x: Array, _mask: Array | None, result: Array, _result_mask: Array | None) -> None:
    result.view(x.dtype)[...] = x


def _swap_bytes(_x: Array, _mask: Array | None, result: Array, _result_mask: Array | None) -> None:
    result.byteswap(inplace=True)


def _bits(value: float, dtype: np.dtype) -> int:
    held = np.array(value, dtype.newbyteorder("=")).view(f"i{dtype.itemsize}")
    return int(held if dtype.isnative else held.byteswap())
