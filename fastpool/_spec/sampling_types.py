"""The types in the signatures of the sampling functions."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from numpy.typing import ArrayLike, DTypeLike

from .arguments import Array, PerAxis
from .sampling import Border

ModeName = Literal["linear", "nearest", "cubic", "bilinear", "trilinear", "bicubic"]
GridBorder = Literal["zeros", "border", "reflection"]
Borders = Border | Sequence[Border]
PerCoordinate = ArrayLike | Sequence[ArrayLike]


class GridKeywords(TypedDict, total=False):
    """For the overloads of `grid_sample`'s gradient to share."""

    mode: ModeName
    padding_mode: GridBorder
    align_corners: bool
    channel_axis: int


class PixelKeywords(TypedDict, total=False):
    """Those of the functions that work in pixels, which their gradients take too."""

    axis: PerAxis | None
    mode: ModeName
    padding_mode: Borders
    fill: ArrayLike


class SampleKeywords(PixelKeywords, total=False):
    skipna: bool
    nodata: float | None
    dtype: DTypeLike | None
    out: Array | None
