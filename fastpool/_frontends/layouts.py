"""Ranks and layouts such as "NHWC", which several frameworks spell alike."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._containers.pooler import Pooler
from .._spec.arguments import Shape, is_sequence
from .._spec.pooling import Pooling, padding_pairs


def by_rank(
    name: str, describe: Callable[..., Pooling], input_name: str, ranks: Sequence[int] = (1, 2, 3)
) -> dict[int, Pooler]:
    """Give a `Pooler` for each rank, from ``describe(rank, ndim, dtype, *attributes)``."""
    return {
        rank: Pooler(f"{name}{rank}d", functools.partial(describe, rank), input_name)
        for rank in ranks
    }


def spatial_axes(name: str, ndim: int, layout: str) -> Shape:
    """Check an array's rank against a layout, and give the axes other than N and C."""
    if ndim != len(layout):
        raise ValueError(f"{name} has {ndim} dimensions, but must be ({', '.join(layout)}).")
    return tuple(axis for axis, letter in enumerate(layout) if letter not in "NC")


def spatial_padding(padding: Any, layout: str, name: str = "padding") -> list[tuple[int, int]]:
    """Give the spatial pairs, from a (before, after) pair for every axis of a layout."""
    if len(padding) != len(layout) or not all(map(is_sequence, padding)):
        raise ValueError(f"{name}={padding!r} must have a pair for each axis of {layout}.")
    pairs = dict(zip(layout, padding_pairs(name, padding, len(layout)), strict=True))
    if pairs.pop("N") != (0, 0) or pairs.pop("C") != (0, 0):
        raise ValueError(f"{name}={padding!r} must not pad the batch or the channels.")
    return list(pairs.values())


def unwrapped(value: Any) -> Any:
    """Take a sequence of one entry for that entry, which then applies to every axis."""
    return value[0] if is_sequence(value) and len(value) == 1 else value
