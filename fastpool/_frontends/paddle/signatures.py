"""The overloads of the functions whose result depends on ``return_mask``."""

from typing import Literal, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._spec.arguments import Array, PerAxis
from ..._spec.types import OutputSize, Widths

WithMask = tuple[Array, NDArray[np.int32]]


class MaxPool1d(Protocol):
    @overload
    def __call__(
        self,
        x: ArrayLike,
        kernel_size: PerAxis,
        stride: PerAxis | None = ...,
        padding: Widths | str = ...,
        return_mask: Literal[False] = ...,
        ceil_mode: bool = ...,
        name: str | None = ...,
    ) -> Array: ...
    @overload
    def __call__(
        self,
        x: ArrayLike,
        kernel_size: PerAxis,
        stride: PerAxis | None = ...,
        padding: Widths | str = ...,
        *,
        return_mask: Literal[True],
        ceil_mode: bool = ...,
        name: str | None = ...,
    ) -> WithMask: ...
    @overload
    def __call__(
        self,
        x: ArrayLike,
        kernel_size: PerAxis,
        stride: PerAxis | None = ...,
        padding: Widths | str = ...,
        return_mask: bool = ...,
        ceil_mode: bool = ...,
        name: str | None = ...,
    ) -> Array | WithMask: ...


class MaxPool(Protocol):
    @overload
    def __call__(
        self,
        x: ArrayLike,
        kernel_size: PerAxis,
        stride: PerAxis | None = ...,
        padding: Widths | str = ...,
        return_mask: Literal[False] = ...,
        ceil_mode: bool = ...,
        data_format: str = ...,
        name: str | None = ...,
    ) -> Array: ...
    @overload
    def __call__(
        self,
        x: ArrayLike,
        kernel_size: PerAxis,
        stride: PerAxis | None = ...,
        padding: Widths | str = ...,
        *,
        return_mask: Literal[True],
        ceil_mode: bool = ...,
        data_format: str = ...,
        name: str | None = ...,
    ) -> WithMask: ...
    @overload
    def __call__(
        self,
        x: ArrayLike,
        kernel_size: PerAxis,
        stride: PerAxis | None = ...,
        padding: Widths | str = ...,
        return_mask: bool = ...,
        ceil_mode: bool = ...,
        data_format: str = ...,
        name: str | None = ...,
    ) -> Array | WithMask: ...


class AdaptiveMaxPool(Protocol):
    @overload
    def __call__(
        self,
        x: ArrayLike,
        output_size: OutputSize,
        return_mask: Literal[False] = ...,
        name: str | None = ...,
    ) -> Array: ...
    @overload
    def __call__(
        self,
        x: ArrayLike,
        output_size: OutputSize,
        *,
        return_mask: Literal[True],
        name: str | None = ...,
    ) -> WithMask: ...
    @overload
    def __call__(
        self, x: ArrayLike, output_size: OutputSize, return_mask: bool = ..., name: str | None = ...
    ) -> Array | WithMask: ...


class FractionalMaxPool(Protocol):
    @overload
    def __call__(
        self,
        x: ArrayLike,
        output_size: OutputSize,
        kernel_size: PerAxis | None = ...,
        random_u: float | None = ...,
        return_mask: Literal[False] = ...,
        name: str | None = ...,
    ) -> Array: ...
    @overload
    def __call__(
        self,
        x: ArrayLike,
        output_size: OutputSize,
        kernel_size: PerAxis | None = ...,
        random_u: float | None = ...,
        *,
        return_mask: Literal[True],
        name: str | None = ...,
    ) -> WithMask: ...
    @overload
    def __call__(
        self,
        x: ArrayLike,
        output_size: OutputSize,
        kernel_size: PerAxis | None = ...,
        random_u: float | None = ...,
        return_mask: bool = ...,
        name: str | None = ...,
    ) -> Array | WithMask: ...
