"""The gradient of a maximum or minimum over small windows, in one kernel that needs no indices.

It finds each window's winner again, and *routes* the window's gradient there with masks. The
kernels give up on NaN, and on a window that has no finite winner.
"""

from collections.abc import Callable

import numpy as np

from ... import _simd as simd
from ..._runtime.layout import Layout, allocator, is_dense
from ..._spec.arguments import Array, Shape
from ..._spec.pooling import Pooling
from ..._spec.windows import Sliding, SlidingWindows
from ..view import UNPOOLED, View, view_of
from . import by_channels, by_windows
from .common import Contest, Geometry

_LARGEST_SIZE = 7  # of a window's side that is unrolled

Route = Callable[[Array, Array], Array | None]


class Router:
    def __init__(self, pooling: Pooling, stored: np.dtype, working: np.dtype, ndim: int) -> None:
        self.working, self.axes = working, tuple(sorted(pooling.windows))
        self.rules = [pooling.windows.get(axis, UNPOOLED) for axis in range(ndim)]
        self._applies = all(map(_is_small, self.rules))
        self._contest = Contest(pooling.operation == "max", stored, working)
        self._views: dict[Shape, View] = {}

    def bind(self, layout: Layout, pooled: Shape, order: Shape) -> Route | None:
        """Give a function of the input and the upstream gradient, if one suits.

        That gives the gradient in the working dtype, or None if its kernel gave up.
        """
        shape = layout[0]
        if not (self._applies and is_dense(layout, order)) or 0 in shape or 0 in pooled:
            return None
        if (view := self._views.get(order)) is None:
            view = self._views[order] = view_of(self.rules, self.axes, order)
        # Ties go to the first cell in the order of the axes, which the kernels take for memory's.
        if view.outer or (view.rows.pooled and view.rows.axes > view.columns.axes):
            return None
        rows, columns = (each.windows(shape, pooled) for each in (view.rows, view.columns))
        assert isinstance(rows, SlidingWindows) and isinstance(columns, SlidingWindows)
        geometry = Geometry(view.planes.length(shape), rows, columns, view.channels.length(shape))
        loop = by_windows if geometry.channels < simd.lanes_of(self.working) else by_channels
        if not loop.suits(geometry):
            return None
        new_gradient, launch = allocator(shape, self.working, order), None

        def route(x: Array, upstream: Array) -> Array | None:
            nonlocal launch
            launch, gradient = (
                launch or loop.plan(geometry, self._contest),
                new_gradient(),
            )
            return None if launch((x, upstream, gradient)) else gradient

        return route


def _is_small(rule: object) -> bool:
    if not isinstance(rule, Sliding) or rule.dilation > 1:
        return False
    is_near = isinstance(rule.padding, str) or rule.padding[0] < rule.size
    return is_near and rule.stride <= rule.size <= _LARGEST_SIZE
