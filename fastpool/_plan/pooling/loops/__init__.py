"""The pooling loop orders as a plan sees them: what each would cost, and the tables it reads."""

import functools
from collections.abc import Callable

from ...._kernels.pooling.reducers import Mode, Reducer
from ..view import View, nominal_taps
from .base import Loop
from .direct import Channels, Modes, Wide
from .overlapping import Overlapping
from .permuted import Permuted


def choose_loop(view: View, reducer_for: Callable[[bool], Reducer]) -> Loop:
    """Give the cheapest loop. ``reducer_for(long_sums)`` gives the reducer that one would use."""
    reducer_for = functools.cache(reducer_for)
    if isinstance(reducer_for(False), Mode):
        return Modes(view, reducer_for)
    loops = [kind(view, reducer_for) for kind in (Permuted, Channels, Wide, Overlapping)]
    # A line of one window's columns, with all their channels, must not crowd out the cache.
    span = nominal_taps(view.columns.windows) * view.columns.windows.dilation
    if view.channels >= 256 and view.channels * span > (2**16 if view.rows.pooled else 2**12):
        loops[-1] = Overlapping(view.with_channels_as_columns(), reducer_for)
    return min(loops, key=lambda loop: loop.cycles() / loop.view.channels)
