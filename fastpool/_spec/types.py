"""The types in public signatures."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Generic, Literal, Protocol, TypedDict, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .arguments import Array, Integer, PerAxis
from .borders import Border

OutputSize = PerAxis | Sequence[Integer | None]
Widths = PerAxis | Sequence[Integer | Sequence[Integer]]  # for each axis, or (before, after) pairs
Indexed = tuple[Array, NDArray[np.int64]]  # values, and the index of each

# The native functions also take the dimensions of an xarray object by name.
Axes = Hashable | Sequence[Hashable] | PerAxis
Sizes = PerAxis | Mapping[Any, Integer]
OutputSizes = OutputSize | Mapping[Any, Integer | None]
Padding = Widths | Literal["valid", "same", "same_lower"] | Mapping[Any, PerAxis]
PaddingModes = Border | Sequence[Border | None] | Mapping[Any, Border | None] | None


class Geometry(TypedDict, total=False):
    """The keywords that place native sliding windows, for overloads to share."""

    stride: Sizes | None
    padding: Padding
    dilation: Sizes
    ceil_mode: bool
    axis: Axes | None


class Window(Geometry, total=False):
    """The keywords of every native function with sliding windows."""

    padding_mode: PaddingModes
    skipna: bool
    nodata: float | None
    out: Array | None


class Uneven(TypedDict, total=False):
    """The keywords of adaptive and global pooling."""

    axis: Axes | None
    skipna: bool
    nodata: float | None


class _DaskCollection(Protocol):
    """A dask array, or one of xarray's objects. Neither library need be installed."""

    def __array__(self) -> Any: ...

    def __dask_graph__(self) -> Any: ...


# An input whose result is of its own kind.
Container = TypeVar("Container", bound="np.ma.MaskedArray[Any, Any] | _DaskCollection")
_Signature = TypeVar("_Signature")


class overloaded(Generic[_Signature]):
    """``@overloaded[Signature]()`` gives a function the overloads of a callback protocol.

    So the 1-D, 2-D and 3-D forms of a function share one set.
    """

    def __call__(self, function: Callable[..., Any]) -> _Signature:
        return cast(_Signature, function)
