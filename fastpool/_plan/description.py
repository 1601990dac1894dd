"""What a call asks for, in terms that every front end shares and no memory layout enters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._kernels.sampling.coordinates import Source
from .._kernels.sampling.locate import Mode, Padding
from .._kernels.simd import is_float
from .._spec.arguments import Shape
from .._window import Windows

Operation = Literal["max", "min", "sum", "mean", "norm", "mode", "any", "all"]


@dataclass(frozen=True)
class Pooling:
    """A checked pooling."""

    operation: Operation
    windows: Mapping[int, Windows]  # by axis
    dtype: np.dtype | None = None  # of the values, if not NumPy's choice
    indexed: Shape | None = None  # also give row-major offsets within these axes
    index_dtype: np.dtype = np.dtype(np.int64)  # noqa: RUF009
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

    def result_shape(self, shape: Shape) -> Shape:
        windows = self.windows
        return tuple(windows[a].count if a in windows else n for a, n in enumerate(shape))

    def result_dtype(self, source: np.dtype) -> np.dtype:
        if self.dtype is not None:
            return self.dtype
        if self.operation in ("any", "all"):
            return np.dtype(bool)
        if is_float(source) or self.operation in ("max", "min", "mode"):
            return source
        if self.operation == "sum":
            return np.dtype(np.uint64 if source.kind == "u" else np.int64)
        return np.dtype(np.float64)


@dataclass(frozen=True)
class Sampling:
    """A checked sampling. Coordinate `k` is along ``axes[k]`` of the input."""

    source: Source
    axes: Shape
    shape: Shape  # of the result
    carried: Mapping[int, int]  # the input's axis under each result axis that is not of points
    spans: tuple[Shape, ...]  # for each coordinate array, the result axis under each of its own
    mode: Mode
    padding: Padding
    align_corners: bool = False
    rounds_first: bool = False  # nearest rounds a grid's position before it pads
    truncate: bool = False  # integers round toward zero
    fill: int | float = 0
