"""What a pooling call means, in terms that every front end shares."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .arguments import Shape, as_integer, choose, is_sequence, per_axis
from .borders import Border
from .dtypes import INT64
from .operations import OPERATIONS, OperationName
from .windows import Adaptive, Counting, Rounding, Rule, SamePadding, Sliding, SlidingWindows

_NAMED_PADDINGS: dict[str, tuple[int, int] | SamePadding] = {
    "valid": (0, 0),
    "same": "same",
    "same_lower": "same_lower",
}
_GROWTH = 2**20  # by which an axis may exceed twice its length


class Names(NamedTuple):
    """What the caller calls each argument."""

    x: str = "x"
    size: str = "size"
    stride: str = "stride"
    padding: str = "padding"
    dilation: str = "dilation"
    output_size: str = "output_size"


@dataclass(frozen=True)
class Pooling:
    """A pooling whose attributes are checked. It holds for any shape of one rank."""

    operation: OperationName
    windows: Mapping[int, Rule]  # by axis
    dtype: np.dtype | None = None  # of the values, if not the operation's own choice
    indexed: Shape | None = None  # also give row-major offsets within these axes
    index_dtype: np.dtype = INT64
    skipna: bool = False
    min_count: int = 1
    # A mean divides by `divisor`, and by its windows' own divisors if `counts`. So does a norm's
    # sum of powers, if it has a `divisor`.
    divisor: float | None = None
    counts: bool = True
    truncate: bool = False  # an integer mean rounds toward zero
    exponent: float = 2.0  # of a norm, which is a maximum or minimum at infinity
    absolute: bool = True  # a norm drops signs first
    fill: int | float | None = None  # completes partial sliding windows, and takes part
    nodata: int | float | None = None  # such cells are left out, and a window of none gives it
    borders: Mapping[int, Border] | None = None  # the axes whose padding has values
    quantile: float = 0.5
    ddof: float = 0  # a variance divides by its count of cells, less this

    # Which shapes are refused, and in what words.
    names: Names = field(default_factory=Names)
    allow_empty: bool = False  # an axis may have no sliding window
    nonempty: Shape = ()  # axes of the input that must not have length 0
    check: Callable[[Shape], None] | None = None  # raises on any other shape that will not do

    @property
    def volume(self) -> int:
        """The cells of a whole window, along the axes where windows slide."""
        sliding = Sliding | SlidingWindows
        return math.prod([rule.size for rule in self.windows.values() if isinstance(rule, sliding)])

    @property
    def common_divisor(self) -> int:
        """The divisor that every window has on any shape, or 0 if they may differ."""
        rules = self.windows.values()
        uniform = all(isinstance(rule, Sliding) and rule.counts_every_tap for rule in rules)
        return self.volume if uniform and self.counts and self.divisor is None else 0

    @property
    def index_axes(self) -> Shape:
        """The axes within which the order of cells settles ties."""
        return tuple(sorted(self.windows)) if self.operation == "mode" else self.indexed or ()

    def result_dtype(self, source: np.dtype) -> np.dtype:
        return OPERATIONS[self.operation].result(source) if self.dtype is None else self.dtype

    def result_shape(self, shape: Shape) -> Shape:
        """Check the input's shape, and give the result's."""
        if 0 in shape:
            self._check_empty_axes(shape)
        if self.check:
            self.check(shape)
        result = list(shape)
        for axis, rule in self.windows.items():
            length = shape[axis]
            result[axis] = count = rule.count(length)
            if not 0 < count <= 2 * length + _GROWTH:
                self._check_count(shape, axis, count)
        if self.index_dtype is not INT64:
            self._check_indices(shape)
        return tuple(result)

    def _check_empty_axes(self, shape: Shape) -> None:
        for axis in *self.nonempty, *(self.borders or ()):
            if not shape[axis]:
                raise ValueError(
                    f"axis {axis} of {self.names.x} (shape {shape}) must not be empty."
                )
        for axis, rule in self.windows.items():
            if not (shape[axis] or isinstance(rule, Sliding | SlidingWindows)) and rule.count(0):
                raise ValueError(
                    f"axis {axis} of {self.names.x} (shape {shape}) is empty: "
                    "it has nothing to pool."
                )

    def _check_count(self, shape: Shape, axis: int, count: int) -> None:
        rule, length, names = self.windows[axis], shape[axis], self.names
        if count > 0:
            name = names.padding if isinstance(rule, Sliding) else names.output_size
            raise ValueError(
                f"{name} would grow axis {axis} from {length} to {count} elements. "
                "The limit is twice the input's length plus 2**20."
            )
        if isinstance(rule, Sliding) and (
            count < 0 or not (self.allow_empty or rule == Sliding(1))
        ):
            dilated = f" with {names.dilation}={rule.dilation}" if rule.dilation > 1 else ""
            raise ValueError(
                f"the window does not fit axis {axis} of {names.x} (shape {shape}). "
                f"{names.size}={rule.size}{dilated} spans {rule.span} elements, but the axis has "
                f"{length} and {names.padding} adds {sum(rule.pads(length))}. "
                f"Use a smaller {names.size}, or more {names.padding}."
            )

    def _check_indices(self, shape: Shape) -> None:
        cells = math.prod(shape[axis] for axis in self.indexed or ())
        if cells > 1 << 8 * self.index_dtype.itemsize - 1:
            raise ValueError(f"indices among {cells} cells do not fit {self.index_dtype.name}.")


def padding_pairs(name: str, padding: Any, rank: int) -> list[tuple[int, int]]:
    """Give (before, after) for each axis, from an integer, one per axis, or pairs."""
    items = padding if is_sequence(padding) else [padding] * rank
    if len(items) != rank:
        raise ValueError(
            f"{name}={padding!r} has {len(items)} entries, but there are {rank} axes. "
            "Give each an integer or a (before, after) pair."
        )
    pairs = [item if is_sequence(item) else (item, item) for item in items]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"{name}={padding!r} must hold integers or (before, after) pairs.")
    return [(as_integer(name, before, 0), as_integer(name, after, 0)) for before, after in pairs]


def sliding_rules(
    axes: Shape,
    size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    *,
    rounding: Rounding = "floor",
    counting: Counting = "real",
    names: Names = Names(),  # noqa: B008
) -> dict[int, Sliding]:
    """Check window attributes, and give each pooled axis its rule."""
    sizes = per_axis(names.size, size, len(axes))
    strides = sizes if stride is None else per_axis(names.stride, stride, len(axes))
    dilations = per_axis(names.dilation, dilation, len(axes))
    paddings: list[Any] = (
        [choose(names.padding, padding, _NAMED_PADDINGS)] * len(axes)
        if isinstance(padding, str)
        else padding_pairs(names.padding, padding, len(axes))
    )
    if math.prod(sizes) >= 2**63:
        raise ValueError(f"{names.size}={sizes} makes a window of 2**63 cells or more.")
    return {
        axis: Sliding(sizes[n], strides[n], dilations[n], paddings[n], rounding, counting)
        for n, axis in enumerate(axes)
    }


def adaptive_rules(
    axes: Shape, output_size: Any, name: str = "output_size"
) -> dict[int, Adaptive | Sliding]:
    """Give each axis its adaptive rule. A size of None keeps the axis as it is."""
    sizes = output_size if is_sequence(output_size) else [output_size] * len(axes)
    if len(sizes) != len(axes):
        raise ValueError(
            f"{name}={output_size!r} has {len(sizes)} entries, but there are {len(axes)} axes."
        )
    return {
        axis: Sliding(1) if size is None else Adaptive(as_integer(name, size, 0))
        for axis, size in zip(axes, sizes, strict=True)
    }
