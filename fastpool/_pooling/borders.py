"""Pools with padding that has values, but with no padded copy of the input.

The ordinary kernels first pool all of it. The windows that reach into the padding are then pooled
again, from thin *slabs* that are gathered at each end of each axis.
"""

import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._runtime.call import Call
from .._runtime.layout import Layout, dense_layout
from .._spec.arguments import Array, Shape
from .._spec.borders import source_cells, without_padding
from .._spec.pooling import Pooling
from .._spec.windows import Positions, Sliding
from .plan import PoolingPlan
from .slabs import gatherer


class _Slab(NamedTuple):
    cells: dict[int, Positions]  # of the input, by axis, starting with that of the border
    outputs: tuple[slice, ...]
    gathers: list[Callable[[Array], Array]]  # for the input, and any mask
    call: Call


class BorderedPlan:
    """Takes and gives the arrays that a `PoolingPlan` does."""

    def __init__(self, pooling: Pooling, dtype: np.dtype, ndim: int, masked: bool) -> None:
        self.pooling, self.borders, self.kind = (
            pooling,
            pooling.borders or {},
            (dtype, ndim, masked),
        )
        self.whole = PoolingPlan(replace(pooling, borders=None), *self.kind)
        self._slab_plans: dict[Hashable, PoolingPlan] = {}

    def bind(self, *layouts: Layout) -> Call:
        shape = layouts[0][0]
        whole = self.whole.bind_shaped(layouts[0], self.pooling.result_shape(shape))
        if 0 in whole.shape:
            return whole
        slabs, left = [], {axis: range(whole.shape[axis]) for axis in self.borders}
        # The slowest axis first: its slabs take the corners, and are the cheapest to gather.
        for axis in [axis for axis in whole.order if axis in self.borders]:
            count, (first, end) = whole.shape[axis], self._rule(axis).on(shape[axis]).whole()
            first = min(first, count)
            inner = range(first, max(min(end, count), first))
            ends = [range(first), range(inner.stop, count)] if inner else [range(count)]
            slabs += [
                self._slab(layouts, whole, axis, left | {axis: each}) for each in ends if each
            ]
            if not inner:
                break
            left[axis] = inner

        def run(*arrays: Array, out: Array | None = None) -> Any:
            results = whole.run(*arrays, out=out)
            for slab in slabs:
                found = slab.call.run(*map(operator.call, slab.gathers, arrays))
                parts = list(found) if isinstance(found, tuple) else [found]
                if self.pooling.indexed is not None:
                    parts[1] = indices_in_source(parts[1], slab.cells, shape, self.pooling.indexed)
                targets = results if isinstance(results, tuple) else (results,)
                for target, part in zip(targets, parts, strict=True):
                    target[slab.outputs] = part
            return results

        return whole._replace(run=run)

    def _rule(self, axis: int) -> Sliding:
        rule = self.pooling.windows[axis]
        assert isinstance(rule, Sliding)
        return rule

    def _slab(
        self, layouts: Sequence[Layout], whole: Call, thin: int, outputs: Mapping[int, range]
    ) -> _Slab:
        shape, cells, rules = layouts[0][0], {}, {}
        for axis in sorted(outputs, key=lambda axis: axis != thin):
            positions, rules[axis] = without_padding(self._rule(axis), shape[axis], outputs[axis])
            cells[axis] = source_cells(self.borders[axis], positions, shape[axis])
        key = tuple(sorted(rules.items()))
        if (plan := self._slab_plans.get(key)) is None:
            pooling = replace(self.pooling, windows={**self.pooling.windows, **rules}, borders=None)
            plan = self._slab_plans[key] = PoolingPlan(pooling, *self.kind)
        order = tuple(whole.order)
        layout = dense_layout(_resized(shape, cells), self.kind[0], order)
        spans = (outputs.get(axis, range(length)) for axis, length in enumerate(whole.shape))
        region = tuple(slice(span.start, span.stop) for span in spans)
        gathers = [gatherer(each, cells, order) for each in layouts]
        return _Slab(
            cells, region, gathers, plan.bind_shaped(layout, _resized(whole.shape, outputs), order)
        )


def _resized(shape: Shape, items: Mapping[int, Any]) -> Shape:
    return tuple(len(items[axis]) if axis in items else n for axis, n in enumerate(shape))


def indices_in_source(
    indices: Array, cells: Mapping[int, Positions], shape: Shape, axes: Shape
) -> Array:
    """Turn offsets within `axes` of some gathered `cells` into those of the cells they repeat."""
    gathered = _resized(shape, cells)
    places = np.unravel_index(np.maximum(indices, 0), [max(gathered[axis], 1) for axis in axes])
    pairs = zip(axes, places, strict=True)
    sources = [cells[axis][place] if axis in cells else place for axis, place in pairs]
    offsets = np.ravel_multi_index(sources, [max(shape[axis], 1) for axis in axes])
    return np.where(indices < 0, -1, offsets)
