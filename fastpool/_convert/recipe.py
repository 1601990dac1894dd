"""The result of a translation."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from .._spec.arguments import Shape, as_array, errors_of
from .._spec.dtypes import is_float
from .._spec.shapes import may_equal
from . import calls
from .code import Code, write
from .steps import Call, Step

NO_HELP = "Known lengths would not help."


def least_length(axis: int, length: int) -> str:
    return f"Axis {axis} must have a length of {length} or more."


@dataclass(frozen=True)
class Recipe:
    """Steps that give the source call's result in another framework. ``str`` gives them as code.

    Attributes
    ----------
    steps : tuple
        One `Call`, and around it any of `Crop`, `Pad`, `Transpose` and `Scale`, in order.
    shape : tuple
        Of the input that it is for.
    notes : tuple of str
        Where runtimes disagree on the source call, and any least length that the recipe needs.
    """

    steps: tuple[Step, ...]
    shape: Shape
    notes: tuple[str, ...] = ()

    @property
    def call(self) -> Call:
        """The one step that is a call of the target."""
        return next(step for step in self.steps if isinstance(step, Call))

    def run(self, x: ArrayLike, grid: ArrayLike | None = None) -> Any:
        """Run the steps on an array of floats, with fastpool's front end for the target.

        Only the recipe of a grid sampling takes a `grid`.
        """
        with errors_of("Recipe.run"):
            array = as_array("x", x)
            if not may_equal(self.shape, array.shape):
                raise ValueError(f"x has shape {array.shape}, but the recipe is for {self.shape}.")
            if not is_float(array.dtype):
                raise TypeError(f"x has dtype {array.dtype.name}, but a recipe is for floats.")
            if (grid is not None) != calls.takes_grid(self.call):
                raise TypeError("grid must be given for a grid sampling, and only then.")
        grids = [] if grid is None else [grid]
        for step in self.steps:
            array = calls.run(step, array, *grids) if isinstance(step, Call) else step.run(array)
        return array

    def code(self) -> Code:
        """Give the imports, and apart from them the statements that make ``y`` from ``x``."""
        imports, lines = write(self.call, self.steps, len(self.shape))
        return Code(imports, [*(f"# {note}" for note in self.notes), *lines])

    def __str__(self) -> str:
        imports, lines = self.code()
        return "\n".join([*imports, "", *lines])
