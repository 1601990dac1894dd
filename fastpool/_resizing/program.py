"""Strings launches together into a function that resizes arrays of one layout."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from .._runtime.layout import Layout, allocator, dense, dense_steps, element_steps, extent
from .._spec.arguments import Array, Shape
from .._spec.dtypes import part_dtype
from .._spec.resizing import ROUNDS_EACH_AXIS, Integers
from .arithmetic import UINT8
from .cells import Holes
from .copying import plan_copying
from .filtering import Design, End, emit
from .ordering import choose_arithmetic, group_axes, roles, working_dtype
from .rows import Axes, Rows, rows_of
from .store import Store
from .tables import AxisTaps
from .taps import Taps
from .tiling import Launch, Passes, choose_way, plan_filtering

Item = TypeVar("Item")

_TABLE_BYTES = 2**20  # an axis whose table would be larger is done in parts
_SPARSEST = 4  # a row with more elements than this for each of its cells is copied first
_NO_HOLES = bytes(Holes.nbytes)


class Options(NamedTuple):
    store: Store
    integers: Integers = "round_once"
    alpha: bool = False
    holes: bytes | None = None  # packed `Holes`, if cells may be missing
    mask: Layout | None = None


class _Grid(NamedTuple):
    """An array's shape and steps. Steps are None if no kernel can follow its strides."""

    shape: Shape
    steps: Sequence[int] | None


def _grid(layout: Layout, mask: Layout | None = None) -> _Grid:
    shape, strides, dtype = layout
    steps = element_steps(shape, strides, dtype.itemsize)
    return _Grid(shape, steps if mask is None or element_steps(*mask[:2], 1) == steps else None)


def _resized(shape: Shape, taps: Mapping[int, AxisTaps], group: Sequence[int]) -> Shape:
    result = list(shape)
    for axis in group:
        result[axis] = taps[axis].outputs
    return tuple(result)


def _rows(grid: _Grid, result: Shape, order: list[int], axes: Axes, parts: int) -> Rows | None:
    """Describe the rows, if a kernel can read them in place. Each cell has `parts` elements."""
    if grid.steps is None:
        return None
    steps = [step * parts for step in grid.steps]
    return rows_of([*steps, 1], (*result, parts), [*order, len(order)], axes)


def _dense_rows(shape: Shape, result: Shape, order: list[int], axes: Axes, parts: int) -> Rows:
    rows = _rows(_Grid(shape, dense_steps(shape, order)), result, order, axes, parts)
    assert rows is not None
    return rows


def _in_turn(launches: Sequence[Launch]) -> Launch:
    def run(source: Array, mask: Array | None, result: Array, result_mask: Array | None) -> None:
        for launch in launches:
            launch(source, mask, result, result_mask)

    return launches[0] if len(launches) == 1 else run


def _on_copy(launch: Launch, order: list[int]) -> Launch:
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


def copying_program(layout: Layout, taps: Mapping[int, Taps], order: list[int]) -> Launch:
    """Plan a copy of the nearest cells, which is dense in `order`."""
    grid, dtype = _grid(layout), layout[2]
    group = [axis for axis in order if axis in taps]
    if len(group) > 3:
        group = sorted(group, key=lambda axis: taps[axis].outputs / taps[axis].length)[:3]
        group.sort(key=order.index)
    before, after, across = [None, None, *group][-3:]
    assert across is not None
    axes, result = Axes(before, across, after), _resized(grid.shape, taps, group)
    in_place = _rows(grid, result, order, axes, 1)
    rows = in_place or _dense_rows(grid.shape, result, order, axes, 1)
    outer = [None if axis is None else taps[axis] for axis in (before, after)]
    launch = _in_turn(
        [
            plan_copying(outer[0], part, outer[1], rows, first, dtype.itemsize)
            for first, part in taps[across].parts(_TABLE_BYTES // 8)
        ]
    )
    launch = launch if in_place else _on_copy(launch, order)
    if others := {axis: each for axis, each in taps.items() if axis not in group}:
        strides = tuple(step * dtype.itemsize for step in dense_steps(result, order))
        rest = copying_program((result, strides, dtype), others, order)
        return _through(launch, allocator(result, dtype, order), rest)
    return launch


def filtering_program(
    layout: Layout,
    taps: Mapping[int, AxisTaps],
    order: list[int],
    dtype: np.dtype,
    options: Options,
) -> Launch:
    """Plan a filtering whose result has `dtype`, and is dense in `order`."""
    grid, stored = _grid(layout, options.mask), part_dtype(layout[2])
    has_holes, masked = options.holes is not None, options.mask is not None
    parts = 2 if has_holes or dtype.kind == "c" else 1
    real = working_dtype(stored, part_dtype(dtype), taps, options.integers)
    twist = real if has_holes else None, masked, grid.shape[-1] * options.alpha
    source, result = End(stored, *twist), End(part_dtype(dtype), *twist)
    groups = [list(taps)]
    if options.integers not in ROUNDS_EACH_AXIS:
        groups = group_axes(taps, grid.shape, order, stored == dtype == UINT8 and not has_holes)

    *early, last = groups
    stages = []
    for group in early:
        ends = source, End(real)
        launch = _filter_group(grid, taps, group, order, ends, parts, real, options)
        shape = _resized(grid.shape, taps, group)
        stages.append((launch, allocator((*shape, parts), real, [*order, len(order)])))
        grid, source = _Grid(shape, dense_steps(shape, order)), ends[1]
    launch = _filter_group(grid, taps, last, order, (source, result), parts, real, options)
    for first, allocate in reversed(stages):
        launch = _through(first, allocate, launch)
    return launch


def _filter_group(
    grid: _Grid,
    taps: Mapping[int, AxisTaps],
    group: list[int],
    order: list[int],
    ends: tuple[End, End],
    parts: int,
    real: np.dtype,
    options: Options,
) -> Launch:
    axes, result = roles(group, order), _resized(grid.shape, taps, group)
    source, target = ends
    read = source.dtype if source.pairs is None else real
    written = target.dtype if target.pairs is None else real
    used = [taps[axis] for axis in group]
    before, across, after = _by_role(axes, used)
    chain = choose_arithmetic(used, read, written, real, options.integers)
    design = Design(source, *_by_role(axes, chain), target)
    most = _TABLE_BYTES // (8 * across.width + 20) + 1
    if options.integers == "torch":  # its weights take their number of bits from the whole axis
        most = across.outputs
    runs = [(first, Passes(before, part, after)) for first, part in across.parts(most)]

    rows = _rows(grid, result, order, axes, parts)
    steps = grid.steps if rows and _reads_well(design, runs[0][1], rows) else None
    if steps is None or rows is None:
        rows = _dense_rows(grid.shape, result, order, axes, parts)
    design = Design(*design[:-1], choose_way(design, runs[0][1], rows))  # no later run is shorter
    limit = extent(grid.shape, steps or dense_steps(grid.shape, order))
    limit *= parts if source.pairs is None else 1
    holes, kernel = options.holes or _NO_HOLES, options.store.kernel(emit, design)
    launch = _in_turn(
        [
            plan_filtering(kernel, design, passes, rows, first, holes, limit)
            for first, passes in runs
        ]
    )
    return launch if steps else _on_copy(launch, order)


def _by_role(axes: Axes, items: Sequence[Item]) -> tuple[Item | None, Item, Item | None]:
    """Sort something for each pass into before, across and after."""
    after = None if axes.after is None else items[-1]
    return (None, items[0], after) if axes.before is None else (items[0], items[1], after)


def _reads_well(design: Design, passes: Passes, rows: Rows) -> bool:
    """Tell whether rows that may have gaps, or run backward, need no copy."""
    if (rows.pixel_step, rows.channel_step) == (rows.channels, 1):
        return True
    return (
        not design.source.alpha_channels
        and max(abs(rows.pixel_step), rows.elements(1)) <= _SPARSEST * rows.channels
        and (rows.channel_step == 1 or choose_way(design, passes, rows) != "pixels")
    )
