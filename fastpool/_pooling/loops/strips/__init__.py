"""Small windows, folded in registers.

A *strip* is a few vectors' width of a row of the result, and of the rows under it. Along the row,
the taps of its windows are shifted loads at stride 1, and fixed shuffles otherwise. Down the strip,
each input row is read once, and the windows that it also belongs to are carried in registers.

Strips at the ends of a row read into the neighbouring rows, and mask that out. Where windows do
not overlap downward there is nothing to carry, so a long row is swept along instead.
"""

import math

from .... import _simd as simd
from ...._spec.pooling import Pooling
from ...reducers.base import Reducer
from ...view import View
from ..base import LARGEST_STEP, Loop
from .form import Form
from .kernel import emit

_LARGEST_SIZE = 7  # of a window's side that is unrolled
_MOST_LAYERS = 3  # that are unrolled
_STRIDES = 1, 2, 3, 4, 8  # along a row, for which fixed shuffles pay


class Strips(Loop):
    emit = emit

    def __init__(self, pooling: Pooling, view: View) -> None:
        super().__init__(pooling, view)
        if columns := view.columns.sliding:  # each tap past the stride is another fold of the row
            self.effort = 1 + max(columns.size - columns.stride, 0) / 4

    def applies(self) -> bool:
        view = self.view
        rows, columns = view.rows.sliding, view.columns.sliding
        if not (rows and columns and view.contiguous):
            return False
        if max(rows.dilation, columns.dilation) > LARGEST_STEP:
            return False
        if columns.stride == 1:
            fits = bool(view.known_channels) or self.pooling.indexed is None
            return fits and max(rows.size, columns.size) <= _LARGEST_SIZE
        tiles_row = columns.size == columns.span == columns.stride
        return (
            bool(view.known_channels)
            and columns.stride in _STRIDES
            and (tiles_row or max(columns.span, columns.stride) <= _LARGEST_SIZE)
            and rows.size <= max(_LARGEST_SIZE, columns.stride)
        )

    def choices(self, reducer: Reducer) -> tuple[Form, int]:
        view, pooling = self.view, self.pooling
        rows, columns = view.rows.sliding, view.columns.sliding
        assert rows and columns
        strided = columns.stride > 1
        # At stride 1 a row is just elements, so one kernel serves any number of channels.
        channels = (
            view.known_channels if strided or reducer.indexed else int(view.known_channels == 1)
        )
        lanes, vectors = simd.lanes_of(reducer.accumulator), 3 if channels == 3 else 1
        if simd.vector_bytes() == 16 and channels <= 1 and reducer.accumulator.itemsize >= 4:
            vectors = 3  # one such register is too little work for a turn of the loop
        elif simd.vector_bytes() == 16:
            lanes *= 2
        outer = [dimension.sliding for dimension in view.outer]
        layers = math.prod(rule.size if rule else _MOST_LAYERS + 1 for rule in outer)
        carries = rows.size > rows.stride and 1 in (rows.stride, rows.dilation)
        divisor = pooling.common_divisor if reducer.divides else 0
        plain = reducer.divides and pooling.counts and pooling.divisor is None and not view.layered
        form = Form(
            layers=layers if view.layered and layers <= _MOST_LAYERS else 0,
            rows=rows.size,
            row_stride=rows.stride if carries else 0,
            taps=columns.size,
            stride=columns.stride,
            dilation=columns.dilation if strided or columns.dilation == 1 else 0,
            channels=channels,
            centred=columns.centred,
            lanes=lanes,
            vectors=vectors,
            divisor=divisor,
            whole_divisor=rows.size * columns.size if plain else divisor,
        )
        # Where registers allow, inner strips fill whole cache lines of the result.
        live = form.carried * (len(form.loads) if strided else vectors) * len(reducer.parts)
        narrow = simd.vector_bytes() == 32 and vectors == 1
        doubles = narrow and 0 < live <= 4 and columns.stride <= 2
        return form, vectors * (1 + doubles)
