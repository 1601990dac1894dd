"""The overloads of the functions whose result depends on ``return_indices``."""

from collections.abc import Sequence
from typing import Literal, Protocol, overload

from numpy.typing import ArrayLike

from ..._spec.arguments import Array, PerAxis
from ..._spec.types import Indexed, OutputSize


class MaxPool(Protocol):
    @overload
    def __call__(
        self,
        input: ArrayLike,
        kernel_size: PerAxis,
        stride: PerAxis | None = ...,
        padding: PerAxis = ...,
        dilation: PerAxis = ...,
        ceil_mode: bool = ...,
        return_indices: Literal[False] = ...,
    ) -> Array: ...
    @overload
    def __call__(
        self,
        input: ArrayLike,
        kernel_size: PerAxis,
        stride: PerAxis | None = ...,
        padding: PerAxis = ...,
        dilation: PerAxis = ...,
        ceil_mode: bool = ...,
        *,
        return_indices: Literal[True],
    ) -> Indexed: ...
    @overload
    def __call__(
        self,
        input: ArrayLike,
        kernel_size: PerAxis,
        stride: PerAxis | None = ...,
        padding: PerAxis = ...,
        dilation: PerAxis = ...,
        ceil_mode: bool = ...,
        return_indices: bool = ...,
    ) -> Array | Indexed: ...


class AdaptiveMaxPool(Protocol):
    @overload
    def __call__(
        self, input: ArrayLike, output_size: OutputSize, return_indices: Literal[False] = ...
    ) -> Array: ...
    @overload
    def __call__(
        self, input: ArrayLike, output_size: OutputSize, *, return_indices: Literal[True]
    ) -> Indexed: ...
    @overload
    def __call__(
        self, input: ArrayLike, output_size: OutputSize, return_indices: bool = ...
    ) -> Array | Indexed: ...


class FractionalMaxPool(Protocol):
    @overload
    def __call__(
        self,
        input: ArrayLike,
        kernel_size: PerAxis,
        output_size: PerAxis | None = ...,
        output_ratio: float | Sequence[float] | None = ...,
        return_indices: Literal[False] = ...,
        _random_samples: ArrayLike | None = ...,
    ) -> Array: ...
    @overload
    def __call__(
        self,
        input: ArrayLike,
        kernel_size: PerAxis,
        output_size: PerAxis | None = ...,
        output_ratio: float | Sequence[float] | None = ...,
        *,
        return_indices: Literal[True],
        _random_samples: ArrayLike | None = ...,
    ) -> Indexed: ...
    @overload
    def __call__(
        self,
        input: ArrayLike,
        kernel_size: PerAxis,
        output_size: PerAxis | None = ...,
        output_ratio: float | Sequence[float] | None = ...,
        return_indices: bool = ...,
        _random_samples: ArrayLike | None = ...,
    ) -> Array | Indexed: ...
