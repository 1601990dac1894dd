"""Shapes with unknown dimensions, in a form that the checks of real calls can take."""

import math
from collections.abc import Sequence
from typing import Any

from .arguments import Shape, as_integer, is_sequence
from .pooling import Pooling
from .windows import Adaptive

Dimension = int | str | None


class Unknown(int):
    """Stands in for a dimension that has only a name, or not even that. Every window fits it."""

    name: str | None

    def __new__(cls, name: str | None = None) -> "Unknown":
        self = super().__new__(cls, 2**62)
        self.name = name
        return self

    def __repr__(self) -> str:
        return repr(self.name)


def as_shape(name: str, shape: Any) -> Shape:
    if not is_sequence(shape):
        raise TypeError(f"the shape of {name} must be a sequence, not {shape!r}.")
    return tuple(
        Unknown(length)
        if isinstance(length, str | None)
        else as_integer(f"a dimension of {name}", length, 0, 2**63 - 1)
        for length in shape
    )


def published(shape: Shape) -> tuple[Dimension, ...]:
    return tuple(length.name if isinstance(length, Unknown) else length for length in shape)


def common(length: int, other: int) -> int:
    """Give `length`, unless more is known of `other`, which should equal it."""
    if not isinstance(length, Unknown) or (length.name and isinstance(other, Unknown)):
        return length
    return other


def may_equal(shape: Shape, known: Shape) -> bool:
    return len(shape) == len(known) and tuple(map(common, shape, known)) == known


def with_lengths(shape: Shape, lengths: dict[int, int]) -> Shape:
    """Replace some lengths by ones worked out from them, which are known only if those were."""
    return tuple(
        old if axis not in lengths else Unknown() if isinstance(old, Unknown) else lengths[axis]
        for axis, old in enumerate(shape)
    )


def product(lengths: Sequence[int]) -> int:
    factors = [length for length in lengths if length != 1]
    if 0 in factors or not any(isinstance(length, Unknown) for length in factors):
        return math.prod(factors)
    return factors[0] if len(factors) == 1 else Unknown()


def pooled_shape(pooling: Pooling, shape: Shape) -> Shape:
    """Check the input's shape, and give what is known of the result's."""
    return tuple(
        Unknown() if isinstance(old, Unknown) and not isinstance(rule, Adaptive | None) else new
        for old, new, rule in zip(
            shape,
            pooling.result_shape(shape),
            map(pooling.windows.get, range(len(shape))),
            strict=True,
        )
    )
