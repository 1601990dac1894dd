"""The steps of a recipe. Each but `Call` does what NumPy would."""

import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._spec.arguments import Array, Shape, choose

Framework = Literal["torch", "onnx", "tf", "paddle"]

TITLES: dict[Framework, str] = {
    "torch": "torch",
    "onnx": "ONNX",
    "tf": "TensorFlow",
    "paddle": "Paddle",
}


@dataclass(frozen=True)
class Call:
    """One call of a framework, without its input.

    Parameters
    ----------
    framework : {"torch", "onnx", "tf", "paddle"}
    op : str
        The name of a function of that front end, or an ONNX operator's type.
    attributes : mapping, optional
        The function's other arguments by name, or the node's attributes. For ONNX, ``opset`` and
        ``outputs`` go here too, and so do the values of Resize's ``roi``, ``scales`` and ``sizes``.
    """

    framework: Framework
    op: str
    attributes: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        choose("framework", self.framework, TITLES)
        if not isinstance(self.op, str):
            raise TypeError(f"op must be a name, not {self.op!r}.")
        if not isinstance(self.attributes, Mapping):
            raise TypeError(f"attributes must be a mapping of names, not {self.attributes!r}.")


@dataclass(frozen=True)
class Transpose:
    """``np.transpose(x, axes)``."""

    axes: Shape

    def run(self, x: Array) -> Array:
        return np.transpose(x, self.axes)


def transposes(ndim: int, to_channels_last: bool) -> tuple[Transpose, Transpose]:
    """Give the steps that move a batch's channels to the other end, and back."""
    last, first = Transpose((0, *range(2, ndim), 1)), Transpose((0, ndim - 1, *range(1, ndim - 1)))
    return (last, first) if to_channels_last else (first, last)


@dataclass(frozen=True)
class Pad:
    """``np.pad(x, widths, constant_values=value)``, with a (before, after) pair for every axis."""

    widths: tuple[tuple[int, int], ...]
    value: float

    def run(self, x: Array) -> Array:
        return np.pad(x, self.widths, constant_values=self.value)


@dataclass(frozen=True)
class Crop:
    """``x[slices]``. A first entry of None adds a batch axis, and one of 0 takes it away again."""

    slices: tuple[slice | int | None, ...]

    def run(self, x: Array) -> Array:
        return x[self.slices]


class Scale:
    """``x * factors``, in the dtype of `x`.

    The factors are the product of `parts`, each of which varies along one axis at most.
    """

    def __init__(self, *parts: ArrayLike) -> None:
        self.parts = tuple(np.asarray(part, float) for part in parts)

    @property
    def factors(self) -> Array:
        return functools.reduce(operator.mul, self.parts)

    def run(self, x: Array) -> Array:
        return (x * self.factors).astype(x.dtype)

    def __repr__(self) -> str:
        return f"Scale({', '.join(map(repr, self.parts))})"


Step = Call | Transpose | Pad | Crop | Scale
