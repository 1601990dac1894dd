"""Strings launches together into a function that resizes arrays of one layout."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._runtime.layout import Layout, allocator, dense, dense_steps, element_steps, extent, is_dense
from .._spec.arguments import Array, Shape
from .._spec.dtypes import FLOAT64, part_dtype
from .._spec.resizing import ROUNDS_EACH_AXIS, Integers
from .arithmetic import UINT8, Arithmetic
from .cells import Holes
from .copying import plan_copying
from .filtering import Design, End
from .ordering import (
    PrecisionClass,
    choose_arithmetic,
    group_axes,
    least_float,
    precision_class,
    roles,
)
from .rows import Axes, Rows, rows_of
from .tables import HEADER, AxisTaps
from .taps import LONG_WINDOW, Taps
from .tiling import Chain, Launch, Passes, choose_way, plan_filtering

_TABLE_BYTES = 2**20  # an axis whose table would be larger is done in parts
_SPARSEST = 4  # a row with more elements than this for each of its cells is copied first
_NO_HOLES = bytes(Holes.nbytes)


class Options(NamedTuple):
    integers: Integers = "round_once"
    alpha: bool = False
    holes: bytes | None = None  # packed `Holes`, if cells may be missing
    masked: bool = False


class _Grid(NamedTuple):
    """Where an array's cells are."""

    shape: Shape
    steps: Sequence[int] | None  # None if no kernel can follow its strides
    extent: int  # the offset just past the highest


def _dense_grid(shape: Shape, order: Shape) -> _Grid:
    return _Grid(shape, dense_steps(shape, order), math.prod(shape))


def _grid(layout: Layout, order: Shape, mask: Layout | None = None) -> _Grid:
    shape, strides, dtype = layout
    if mask is None and is_dense(layout, order):
        return _dense_grid(shape, order)
    steps = element_steps(shape, strides, dtype.itemsize)
    if steps is None or (mask is not None and element_steps(*mask[:2], 1) != steps):
        return _Grid(shape, None, 0)
    return _Grid(shape, steps, extent(shape, steps))


def _resized(shape: Shape, taps: Mapping[int, AxisTaps], group: Sequence[int]) -> Shape:
    result = list(shape)
    for axis in group:
        result[axis] = taps[axis].outputs
    return tuple(result)


def _dense_rows(shape: Shape, result: Shape, order: Shape, axes: Axes, parts: int = 1) -> Rows:
    rows = rows_of(dense_steps(shape, order), result, order, axes, parts)
    assert rows is not None
    return rows


def in_turn(launches: Sequence[Launch]) -> Launch:
    """Give a launch that runs each of some others on the same arrays."""
    if len(launches) == 1:
        return launches[0]

    def run(source: Array, mask: Array | None, result: Array, result_mask: Array | None) -> None:
        for launch in launches:
            launch(source, mask, result, result_mask)

    return run


def _on_copy(launch: Launch, order: Shape) -> Launch:
    def run(source: Array, mask: Array | None, result: Array, result_mask: Array | None) -> None:
        launch(
            dense(source, order), mask if mask is None else dense(mask, order), result, result_mask
        )

    return run


def _through(first: Launch, allocate: Callable[[], Array], second: Launch) -> Launch:
    def run(source: Array, mask: Array | None, result: Array, result_mask: Array | None) -> None:
        between = allocate()
        first(source, mask, between, None)
        second(between, None, result, result_mask)

    return run


def copying_program(layout: Layout, taps: Mapping[int, Taps], order: Shape) -> Launch:
    """Plan a copy of the nearest cells, which is dense in `order`."""
    grid, dtype = _grid(layout, order), layout[2]
    group = [axis for axis in order if axis in taps]
    if len(group) > 3:
        group = sorted(group, key=lambda axis: taps[axis].outputs / taps[axis].length)[:3]
        group.sort(key=order.index)
    before, after, across = [None, None, *group][-3:]
    assert across is not None
    axes, result = Axes(before, across, after), _resized(grid.shape, taps, group)
    in_place = rows_of(grid.steps, result, order, axes) if grid.steps else None
    rows = in_place or _dense_rows(grid.shape, result, order, axes)
    outer = [None if axis is None else taps[axis] for axis in (before, after)]
    launch = in_turn(
        [
            plan_copying(outer[0], part, outer[1], rows, first, dtype.itemsize)
            for first, part in taps[across].parts(_TABLE_BYTES // 8)
        ]
    )
    launch = launch if in_place else _on_copy(launch, order)
    if len(taps) > len(group):
        others = {axis: each for axis, each in taps.items() if axis not in group}
        strides = tuple(step * dtype.itemsize for step in dense_steps(result, order))
        rest = copying_program((result, strides, dtype), others, order)
        return _through(launch, allocator(result, dtype, order), rest)
    return launch


class Filterer:
    """Plans filterings from one dtype to another, for any shape."""

    def __init__(self, stored: np.dtype, dtype: np.dtype, options: Options) -> None:
        self._options = options
        self._stored, self._dtype = part_dtype(stored), part_dtype(dtype)
        has_holes = options.holes is not None
        self._parts = 2 if has_holes or dtype.kind == "c" else 1  # elements in a cell
        self._least_float = least_float(self._stored, self._dtype, options.integers)
        self._of_bytes = stored == dtype == UINT8 and not has_holes
        # Each launch's roles and arithmetic, by the few things that decide them.
        self._stages: dict[Hashable, tuple[Axes, Chain]] = {}

    def program(
        self, layout: Layout, taps: Mapping[int, AxisTaps], order: Shape, mask: Layout | None = None
    ) -> Launch:
        """Plan a filtering whose result is dense in `order`."""
        grid, real = _grid(layout, order, mask), self._least_float
        for each in taps.values():
            if each.width > LONG_WINDOW:  # so long a sum would drift in float32
                real = FLOAT64
        if self._options.integers in ROUNDS_EACH_AXIS:
            groups = [list(taps)]
        else:
            groups = group_axes(taps, grid.shape, order, self._of_bytes)
        return self._filter_groups(grid, taps, groups, order, real, is_first=True)

    def _filter_groups(
        self,
        grid: _Grid,
        taps: Mapping[int, AxisTaps],
        groups: list[list[int]],
        order: Shape,
        real: np.dtype,
        is_first: bool,
    ) -> Launch:
        """Plan a launch for each group of axes. The arrays between them have the dtype `real`."""
        group, is_last = groups[0], len(groups) == 1
        alpha_channels = grid.shape[-1] * self._options.alpha
        classes = tuple([precision_class(taps[axis]) for axis in group])
        key = order, real, is_first, is_last, alpha_channels, classes, *group
        if (stage := self._stages.get(key)) is None:
            axes = roles(group, order)
            source = self._end(self._stored, real, alpha_channels) if is_first else End(real)
            target = self._end(self._dtype, real, alpha_channels) if is_last else End(real)
            chain = self._chain(axes, classes, source, target, real)
            stage = self._stages[key] = axes, chain
        result = _resized(grid.shape, taps, group)
        launch = self._filter_group(grid, result, taps, order, *stage)
        if is_last:
            return launch
        rest = self._filter_groups(_dense_grid(result, order), taps, groups[1:], order, real, False)
        return _through(launch, allocator((*result, self._parts), real, [*order, len(order)]), rest)

    def _end(self, dtype: np.dtype, real: np.dtype, alpha_channels: int) -> End:
        pairs = None if self._options.holes is None else real
        return End(dtype, pairs, self._options.masked, alpha_channels)

    def _chain(
        self,
        axes: Axes,
        classes: Sequence[PrecisionClass],
        source: End,
        target: End,
        real: np.dtype,
    ) -> Chain:
        read = source.dtype if source.pairs is None else real
        written = target.dtype if target.pairs is None else real
        arithmetic = choose_arithmetic(classes, read, written, real, self._options.integers)
        return Chain(Design(source, *_by_role(axes, arithmetic), target))

    def _filter_group(
        self,
        grid: _Grid,
        result: Shape,
        taps: Mapping[int, AxisTaps],
        order: Shape,
        axes: Axes,
        chain: Chain,
    ) -> Launch:
        """Plan one group of axes, whose result has the shape `result`."""
        before = None if axes.before is None else taps[axes.before]
        after = None if axes.after is None else taps[axes.after]
        across, parts = taps[axes.across], self._parts
        most = _TABLE_BYTES // (8 * across.width + HEADER.itemsize) + 1
        if self._options.integers == "torch":  # the number of bits depends on the whole axis
            most = across.outputs
        runs = across.parts(most)
        shortest = Passes(before, runs[0][1], after)

        rows = rows_of(grid.steps, result, order, axes, parts) if grid.steps else None
        in_place, limit = True, grid.extent
        if rows is None or not _reads_well(chain, shortest, rows):
            rows = _dense_rows(grid.shape, result, order, axes, parts)
            in_place, limit = False, math.prod(grid.shape)
        limit *= parts if chain.design.source.pairs is None else 1
        way, holes = choose_way(chain, shortest, rows), self._options.holes or _NO_HOLES
        launches = []
        for first, run in runs:
            passes = shortest if first == 0 else Passes(before, run, after)
            launches.append(plan_filtering(chain, way, passes, rows, first, holes, limit))
        return in_turn(launches) if in_place else _on_copy(in_turn(launches), order)


def _by_role(
    axes: Axes, passes: Sequence[Arithmetic]
) -> tuple[Arithmetic | None, Arithmetic, Arithmetic | None]:
    """Sort the arithmetic of each pass into before, across and after."""
    after = None if axes.after is None else passes[-1]
    return (None, passes[0], after) if axes.before is None else (passes[0], passes[1], after)


def _reads_well(chain: Chain, passes: Passes, rows: Rows) -> bool:
    """Tell whether rows that may have gaps, or run backward, need no copy."""
    if rows.pixel_step == rows.channels and rows.channel_step == 1:
        return True
    return (
        not chain.design.source.alpha_channels
        and max(abs(rows.pixel_step), rows.elements(1)) <= _SPARSEST * rows.channels
        and (rows.channel_step == 1 or choose_way(chain, passes, rows) != "pixels")
    )
