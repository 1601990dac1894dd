"""Flattening, as torch and Paddle do it."""

import math
from typing import Any

from .._spec.arguments import Array, as_array, as_integer, is_lazy


def reshapable(name: str, x: Any) -> Array:
    """Give an array to reshape, which stays masked or lazy if it is."""
    return x if is_lazy(x) else as_array(name, x, allow_masked=True)


def merge_axes(x: Any, start: Any, stop: Any, names: tuple[str, str, str]) -> Array:
    """Merge the axes from `start` to `stop`, both included. `names` are the three arguments'."""
    x = reshapable(names[0], x)
    shape = x.shape or (1,)
    ndim = len(shape)
    first = as_integer(names[1], start, -ndim, ndim - 1) % ndim
    last = as_integer(names[2], stop, -ndim, ndim - 1) % ndim
    if first > last:
        raise ValueError(f"{names[1]}={start} comes after {names[2]}={stop}.")
    return x.reshape((*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]))
