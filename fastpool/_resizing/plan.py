"""Plans a resize, or its gradient.

`taps.py` makes each axis's table. `program.py` applies the tables with one of two kernels:
`copying.py` for nearest cells, and `filtering.py` for all else. `store.py` keeps tables
from one shape to the next.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._pooling.plan import PoolingPlan
from .._runtime.call import Call
from .._runtime.layout import NATURAL_ORDERS, Layout, allocator, order_of
from .._spec.arguments import Array, Shape
from .._spec.dtypes import BOOL, is_float
from .._spec.filters import LINEAR, NEAREST
from .._spec.pooling import Pooling
from .._spec.resizing import ROUNDS_EACH_AXIS, AxisResize, Resizing, nearest
from .._spec.windows import Sliding
from .adjoint import AdjointTaps
from .cells import Holes
from .positions import outputs_inside
from .program import Filterer, Options, copying_program, in_turn
from .store import Store
from .taps import Taps
from .tiling import Launch

Rules = Mapping[int, AxisResize]
Blocks = tuple[tuple[int, int], ...]  # (axis, size)

_LARGEST_BLOCK = 4  # each size has a kernel of its own, and filtering is as quick on larger ones


class ResizingPlan:
    """Takes the arrays ``(x[, mask])``, and gives ``values[, mask]``."""

    def __init__(self, resizing: Resizing, stored: np.dtype, masked: bool) -> None:
        self.resizing, self.stored, self.masked, self.store = resizing, stored, masked, Store()
        signs_of_holes = masked + resizing.skipna + (resizing.nodata is not None)
        if signs_of_holes and stored.kind == "c":
            raise TypeError(
                f"{resizing.input_name} is complex, so it can have no missing cells. "
                "Resize its real and imaginary parts apart."
            )
        # A copied cell keeps one sign of being missing, but cannot turn one into another.
        self.may_copy = signs_of_holes <= 1 and stored.newbyteorder("=") == resizing.dtype
        # Pooling is quicker at the means of whole blocks. Of integers, those are exact either way.
        of_integers = stored.kind in "iu" and resizing.dtype.kind in "iu" and not resizing.alpha
        rounds_once = resizing.integers not in ROUNDS_EACH_AXIS
        self.may_pool = of_integers and rounds_once and not signs_of_holes
        self._pooling_plans: dict[Blocks, PoolingPlan] = {}
        self.filterer = self._filterer(self._holes(refines=False) if signs_of_holes else None)
        # Where cells may be missing, this can go over the result a second time.
        self.refiner = self._filterer(self._holes(refines=True)) if signs_of_holes else None

    def bind(self, *layouts: Layout) -> Call:
        resizing, shape, order = self.resizing, layouts[0][0], order_of(layouts[0])
        rules = resizing.axes(shape, list(order))
        result_shape = resizing.result_shape(shape, rules)
        if resizing.alpha:
            order = NATURAL_ORDERS[len(shape)]  # a pixel's channels must lie together
        allocate = allocator(result_shape, resizing.dtype, order)
        launch: Launch | None = None

        def run(x: Array, mask: Array | None = None, out: Array | None = None) -> Any:
            nonlocal launch
            if launch is None:  # planning compiles, so it waits until `out` has been checked
                launch = self._program(layouts, rules, order)
            result = allocate() if out is None else out
            result_mask = None if mask is None else allocator(result_shape, BOOL, order)()
            launch(x, mask, result, result_mask)
            return result if mask is None else (result, result_mask)

        return Call(run, result_shape, resizing.dtype, order)

    def _program(self, layouts: tuple[Layout, ...], rules: Rules, order: Shape) -> Launch:
        shape = layouts[0][0]
        if 0 in shape:
            return in_turn([])
        changing, copies, crops = {}, self.may_copy, False
        for axis, rule in rules.items():
            if not rule.changes_nothing(shape[axis]):
                changing[axis] = rule
                copies &= rule.method.filter == NEAREST
                crops |= rule.method.map == "crop"
        if self.may_pool and changing and (blocks := _blocks(changing, shape)):
            return self._pooling(layouts[0], blocks, order)
        launches = (self._copying if copies else self._filtering)(layouts, changing, order)
        if crops:
            launches.append(self._fill_outside(changing, shape))
        return in_turn(launches)

    def _pooling(self, layout: Layout, blocks: Blocks, order: Shape) -> Launch:
        if (plan := self._pooling_plans.get(blocks)) is None:
            rules = {axis: Sliding(size, size) for axis, size in blocks}
            pooling = Pooling("mean", rules, self.resizing.dtype)
            plan = self._pooling_plans[blocks] = PoolingPlan(pooling, self.stored, len(layout[0]))
        pool = plan.bind_shaped(layout, plan.pooling.result_shape(layout[0]), order).run
        return lambda x, _mask, result, _result_mask: pool(x, out=result)

    def _copying(self, layouts: tuple[Layout, ...], rules: Rules, order: Shape) -> list[Launch]:
        """Plan copies of the nearest cells of the data, and of any mask."""
        taps = _taps(rules, layouts[0][0], order, self.store) if rules else None
        launches = [copying_program(each, taps, order) if taps else _copy_all for each in layouts]
        if self.masked:
            launches[1] = _on_masks(launches[1])
        if self.stored != self.resizing.dtype:
            launches.append(_swap_bytes)
        return launches

    def _filtering(self, layouts: tuple[Layout, ...], rules: Rules, order: Shape) -> list[Launch]:
        layout, mask = layouts[0], layouts[1] if self.masked else None
        taps = _taps(rules, layout[0], order, self.store)
        if self.refiner is not None:
            # With negative weights, what is left beside a hole could sum to nearly 0. So linear
            # weights make a first result, which the filter's own replace where they meet no hole.
            gentle = {axis: _without_lobes(rule) for axis, rule in rules.items()}
            if gentle != rules:
                gentle_taps = _taps(gentle, layout[0], order, self.store)
                return [
                    self.filterer.program(layout, gentle_taps, order, mask),
                    self.refiner.program(layout, taps, order, mask),
                ]
        return [self.filterer.program(layout, taps, order, mask)]

    def _filterer(self, holes: bytes | None) -> Filterer:
        resizing = self.resizing
        options = Options(resizing.integers, resizing.alpha, holes, self.masked)
        return Filterer(self.stored, resizing.dtype, options)

    def _holes(self, refines: bool) -> bytes:
        nodata, dtype = self.resizing.nodata, self.resizing.dtype
        blank = nodata if nodata is not None else math.nan if is_float(dtype) else 0
        return Holes.pack(
            skips_nan=self.resizing.skipna,
            has_nodata=nodata is not None,
            nodata=_bits(nodata or 0, self.stored),
            weight=math.nan if refines else 0.0,
            blank=_bits(blank, dtype),
            refines=refines,
        )

    def _fill_outside(self, rules: Rules, shape: Shape) -> Launch:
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

    def __init__(self, resizing: Resizing, upstream: np.dtype, stored: np.dtype) -> None:
        self.resizing, self.dtype, self.store = resizing, stored.newbyteorder("="), Store()
        self.filterer = Filterer(upstream, self.dtype, Options())

    def bind(self, *layouts: Layout) -> Call:
        upstream, shape, dtype = layouts[0], layouts[1][0], self.dtype
        order = order_of(layouts[1])
        rules = self.resizing.axes(shape, list(order))
        if upstream[0] != (expected := self.resizing.result_shape(shape, rules)):
            raise ValueError(
                f"grad_output has shape {upstream[0]}, but the forward call gives {expected}."
            )
        allocate = allocator(shape, dtype, order)
        if 0 in shape:
            return Call(lambda *_: allocate(), shape, dtype, order)
        rules = {
            axis: rule for axis, rule in rules.items() if not rule.changes_nothing(shape[axis])
        }
        forward = _taps(rules, shape, order, self.store)
        taps = {axis: AdjointTaps(each) for axis, each in forward.items()}
        launch = self.filterer.program(upstream, taps, order)

        def run(upstream: Array, _x: Array) -> Array:
            result = allocate()
            launch(upstream, None, result, None)
            return result

        return Call(run, shape, dtype, order)


def _blocks(rules: Rules, shape: Shape) -> Blocks:
    """Give the size of the blocks along each axis, if every output is the mean of one."""
    for axis, rule in rules.items():
        size, method = shape[axis] // rule.outputs, rule.method
        if not 1 < size <= _LARGEST_BLOCK or size * rule.outputs != shape[axis] or rule.phases:
            return ()
        halves = size == 2 and method.filter == LINEAR and not method.stretch
        positions = rule.positions(shape[axis])
        is_centred = (positions.step, positions.first) == (size, (size - 1) / 2)
        if not (is_centred and (halves or method.filter.name == "area") and method.map != "crop"):
            return ()
    return tuple((axis, shape[axis] // rule.outputs) for axis, rule in rules.items())


def _without_lobes(rule: AxisResize) -> AxisResize:
    """Give the rule that takes another's place beside a hole."""
    method = rule.method
    method = method._replace(filter=LINEAR) if method.filter.radius > 1 else method
    return rule._replace(method=method, zero_taps=False)


def _taps(rules: Rules, shape: Shape, order: Shape, store: Store) -> dict[int, Taps]:
    """Give each axis its taps. If none changes, one still needs a pass, to convert the cells."""
    rules = rules or {order[-1]: AxisResize(shape[order[-1]], nearest("origin", "floor"))}
    return {axis: Taps(rule, shape[axis], store) for axis, rule in rules.items()}


def _on_masks(launch: Launch) -> Launch:
    def run(_x: Array, mask: Array | None, _result: Array, result_mask: Array | None) -> None:
        assert mask is not None and result_mask is not None
        launch(mask, None, result_mask, None)

    return run


def _copy_all(x: Array, _mask: Array | None, result: Array, _result_mask: Array | None) -> None:
    result.view(x.dtype)[...] = x


def _swap_bytes(_x: Array, _mask: Array | None, result: Array, _result_mask: Array | None) -> None:
    result.byteswap(inplace=True)


def _bits(value: float, dtype: np.dtype) -> int:
    held = np.array(value, dtype.newbyteorder("=")).view(f"i{dtype.itemsize}")
    return int(held if dtype.isnative else held.byteswap())
