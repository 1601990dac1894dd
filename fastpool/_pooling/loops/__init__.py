"""The orders in which a kernel can go through windows. Each module has a kernel and its planner."""

import numpy as np

from ..._spec.pooling import Pooling
from ..view import View
from .bands import Bands
from .base import Loop
from .channels import Channels
from .expansions import Expansions
from .rolls import Rolls
from .runs import Runs
from .scans import Scans
from .stacks import Stacks
from .strips import Strips
from .whole import WindowLoop

# Those that run any reducer, the most specialised first. The last takes whatever is left.
REDUCING_LOOPS: list[type[Loop]] = [Scans, Strips, Bands, Runs, Expansions, Channels]
# Likewise, those that see windows whole, for the operations that have no reducer.
WINDOW_LOOPS: list[type[WindowLoop]] = [Stacks, Rolls]


def choose_loop(pooling: Pooling, view: View) -> Loop:
    loops = (kind(pooling, view) for kind in REDUCING_LOOPS)
    return next(loop for loop in loops if loop.applies() and loop.suits())


def choose_window_loop(pooling: Pooling, view: View, source: np.dtype) -> Loop:
    loops = (kind(pooling, view, source) for kind in WINDOW_LOOPS)
    return next(loop for loop in loops if loop.applies())
