"""The orders in which a kernel can go through windows. Each module has a kernel and its planner."""

from ..._spec.operations import OPERATIONS
from ..._spec.pooling import Pooling
from ..view import View
from .bands import Bands
from .base import Loop
from .channels import Channels
from .expansions import Expansions
from .runs import Runs
from .strips import Strips
from .tallies import Tallies

# Those that run any reducer, the most specialised first. The last takes whatever is left.
REDUCING_LOOPS: list[type[Loop]] = [Strips, Bands, Runs, Expansions, Channels]
# For each operation that has no reducer, the loop that sees its windows whole.
WINDOW_LOOPS: dict[str, type[Loop]] = {"mode": Tallies}


def choose_loop(pooling: Pooling, view: View) -> Loop:
    if OPERATIONS[pooling.operation].reducer is None:
        return WINDOW_LOOPS[pooling.operation](pooling, view)
    loops = (kind(pooling, view) for kind in REDUCING_LOOPS)
    return next(loop for loop in loops if loop.applies() and loop.suits())
