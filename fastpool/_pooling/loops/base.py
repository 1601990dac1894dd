"""What every loop's planner has."""

import abc
from typing import Any, ClassVar, NamedTuple

from ..._runtime.compiler import Emit
from ..._spec.arguments import Shape
from ..._spec.pooling import Pooling
from ..view import View

LONGEST_CHAIN = 256  # of float32 additions, one after another, that stays within about 1e-5
MOST_SHORT_CELLS = 2**14  # a larger window is added up in float64, whatever its chains
PREFETCH_BYTES = 4096  # far enough ahead to hide the latency of main memory
LARGEST_STEP = 4096  # of a stride or dilation, beyond which whole vectors would be mostly gaps


class Setup(NamedTuple):
    """What a loop needs for one shape."""

    settings: bytes = b""  # for the end of the job
    scratch_bytes: int = 0
    grain: int = 1  # the fewest tasks worth starting on


NO_SETUP = Setup()


class Loop(abc.ABC):
    """Plans one order of loops for one view. Its kernel is the `emit` in the same module."""

    emit: ClassVar[Emit]  # takes the kernel's arguments, `Traits`, the reducer and `choices`
    effort: float = 1  # about how many times as long as a copy of its input and result it takes
    has_lines = False  # it folds rows into scratch memory, which costs some time for each row
    can_add_narrow = False  # it can use `Reducer.adds_narrow_first`
    safe_cells = LONGEST_CHAIN  # so many in a window never make a longer chain

    def __init__(self, pooling: Pooling, view: View) -> None:
        self.pooling, self.view = pooling, view

    @abc.abstractmethod
    def applies(self) -> bool:
        """Tell whether the loop gives the right answer, at a cost within reason."""

    def suits(self) -> bool:
        """Tell whether it is quicker than the loops that are listed after it."""
        return True

    def choices(self, reducer: Any) -> tuple[Any, ...]:
        """Give what else the kernel is specialised on."""
        return ()

    def longest_chain(self, rows: int, columns: int) -> int:
        """Count the additions in a row that it may make, in a window of this size."""
        return rows

    def setup(self, shape: Shape, result_shape: Shape, reducer: Any) -> Setup:
        return NO_SETUP
