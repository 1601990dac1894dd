"""What a family of kernels gives the dispatcher."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._spec.arguments import Shape
from .layout import Layout


class Call(NamedTuple):
    """A plan bound to shapes and strides. The last three fields describe its first result."""

    run: Callable[..., Any]  # ``run(*arrays, out=None)``, where `out` is dense in `order`
    shape: Shape
    dtype: np.dtype
    order: Sequence[int]  # the axes, from the slowest in memory to the fastest


class Plan(Protocol):
    """What a call's attributes, ranks and dtypes decide. It holds on to no array."""

    def bind(self, *layouts: Layout) -> Call:
        """Check the arrays' shapes and split the work. Users may have new shapes on every call."""
