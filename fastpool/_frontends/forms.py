"""The ways in which a framework can spell a call, among which `fastpool.convert` searches."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .._spec.windows import Sliding

Attributes = dict[str, Any]


class AxisRequest(NamedTuple):
    """What is asked of a form along one axis."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    outputs: int | None = None  # all that an adaptive form reads; None keeps the axis as it is


class Request(NamedTuple):
    """The fields of `AxisRequest`, each as a list with an entry for every spatial axis."""

    sizes: list[int]
    strides: list[int]
    dilations: list[int]
    before: list[int]
    after: list[int]
    outputs: list[int | None]

    @classmethod
    def of(cls, windows: Sequence[AxisRequest]) -> "Request":
        return cls(*map(list, zip(*windows, strict=True)))


class Form(NamedTuple):
    """An operator with its switches set, such as ``ceil_mode``, and its windows still open.

    `spell` need not check anything, and may leave out what the operator cannot say. Every call is
    read back by the front end, which refuses it or tells what it really means. The last two fields
    are for calls that the front end takes, but the framework itself does not get right.
    """

    op: str
    spell: Callable[[Request], Attributes]
    switches: Attributes
    channels_last: bool = False
    is_reliable: Callable[[Sliding, int], bool] = lambda rule, length: True
    shortest: Callable[[Sliding], int] = lambda rule: 1  # the framework refuses shorter axes


def leaves_gaps(rule: Sliding, length: int) -> bool:
    """Tell whether SAME padding would have to be negative. Some runtimes let it be."""
    return (
        isinstance(rule.padding, str)
        and (rule.count(length) - 1) * rule.stride + rule.span < length
    )


def changed(**values: tuple[Any, Any]) -> Attributes:
    """Give those of some (value, default) pairs that need spelling. A default may be per axis."""
    return {
        name: value
        for name, (value, default) in values.items()
        if any(item != default for item in (value if isinstance(value, list) else [value]))
    }


class Extent(NamedTuple):
    """What is asked of a resize. The lists have an entry for every spatial axis."""

    sizes: list[int]
    scales: list[float] | None  # to be spelled in place of the sizes
    channels_last: bool
    shrinks: bool  # some axis may get shorter
    slope: float  # the parameter of a cubic filter, for a framework that lets it be chosen


def grid_switches(modes: Sequence[str], flags: Sequence[int]) -> Iterator[Attributes]:
    """Give every way to set the three attributes that each framework's grid sampling has."""
    for values in itertools.product(modes, ("zeros", "border", "reflection"), flags):
        yield dict(zip(("mode", "padding_mode", "align_corners"), values, strict=True))
