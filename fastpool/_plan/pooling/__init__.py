"""Plans a pooling for one shape, dtype and memory layout, and runs it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._kernels.runtime import Launch
from ..._kernels.simd import BOOL, VECTOR_BYTES
from ..._once import once
from ..._runtime.layout import (
    allocator,
    can_write_into,
    dense,
    dense_steps,
    element_steps,
    memory_order,
)
from ..._spec.arguments import Array, Shape, check_dtype, check_out
from ..description import Pooling
from .passes import split_passes
from .program import build_program
from .view import collapse


class PoolingPlan:
    """Everything about a call that its data does not change. It compiles on first use."""

    def __init__(
        self,
        pooling: Pooling,
        shape: Shape,
        strides: Shape,
        dtype: np.dtype,
        masked: bool = False,
        order: list[int] | None = None,
        splits: bool = True,
    ) -> None:
        self.pooling, self.source_shape, self.source, self.masked = pooling, shape, dtype, masked
        self.shape = pooling.result_shape(shape)
        self.dtype = pooling.result_dtype(check_dtype("x", dtype))
        self.order = order or memory_order(shape, strides)
        self.result_steps = dense_steps(self.shape, self.order)
        self.new_values = allocator(self.shape, self.dtype, self.order)
        self.new_indices: Callable[[], Array] | None = None
        if pooling.indexed is not None:
            self.new_indices = allocator(self.shape, pooling.index_dtype, self.order)
        self.empty = 0 in self.shape
        steps = element_steps(shape, strides, dtype.itemsize)
        self.copies = steps is None or not (self.empty or self._can_read(steps))
        if masked and steps is not None:  # the mask must be able to take the same steps
            packed = dense_steps(shape, self.order)
            self.copies |= any(
                n > 1 and a != b for n, a, b in zip(shape, steps, packed, strict=True)
            )
        self.steps = dense_steps(shape, self.order) if steps is None or self.copies else steps

        self.passes = self._split(strides) if splits and not (masked or self.empty) else None

    def _split(self, strides: Shape) -> "tuple[PoolingPlan, PoolingPlan] | None":
        shape, order = self.source_shape, self.order
        passes = split_passes(self.pooling, shape, order, check_dtype("x", self.source))
        if passes is None:
            return None
        fewer_axes = len(passes[0].windows) < len(self.pooling.windows)
        first = PoolingPlan(passes[0], shape, strides, self.source, order=order, splits=fewer_axes)
        strides = tuple(step * first.dtype.itemsize for step in dense_steps(first.shape, order))
        return first, PoolingPlan(
            passes[1], first.shape, strides, first.dtype, order=order, splits=False
        )

    def _can_read(self, steps: list[int]) -> bool:
        view = collapse(self.pooling, self.source_shape, steps, self.order)
        many_channels = view.channels * self.source.itemsize >= VECTOR_BYTES
        return view.contiguous or (view.dense_channels and many_channels)

    def shortcut(self) -> Callable[[Array], Any]:
        """Give a function that does as `run` does, with the least overhead."""
        if self.masked or self.empty or self.copies or self.passes:
            return self.run
        new_values, new_indices, (job, launch) = self.new_values, self.new_indices, self.program
        run = launch.run

        def pool(x: Array) -> Any:
            values = new_values()
            if new_indices is None:
                run((job, x, x, values, values, values))
                return values
            indices = new_indices()
            run((job, x, x, values, indices, values))
            return values, indices

        return pool

    def run(self, x: Array, out: Array | None = None) -> Any:
        """Give the values, or (values, indices)."""
        if out is not None:
            check_out(out, self.shape, self.dtype, self.masked)
        if self.passes:
            return self.passes[1].run(self.passes[0].run(x), out)
        data = source_mask = np.asarray(x)
        if self.masked:
            source_mask = dense(np.ma.getmaskarray(x), self.order)
        direct = out is not None and can_write_into(out, self.order, [data])
        values = out if direct and out is not None else self.new_values()
        indices = self.new_indices() if self.new_indices else values
        mask = allocator(self.shape, BOOL, self.order)() if self.masked else values
        if not self.empty:
            data = dense(data, self.order) if self.copies else data
            job, launch = self.program
            launch.run((job, data, source_mask, values, indices, mask))
        if self.masked:
            values = np.ma.MaskedArray(values, mask)
            if values.dtype == x.dtype:
                values.fill_value = x.fill_value  # type: ignore[attr-defined]
        if out is not None and not direct:
            out[...] = values
        values = values if out is None else out
        return (values, indices) if self.new_indices else values

    @once
    def program(self) -> tuple[Array, Launch]:
        view = collapse(self.pooling, self.source_shape, self.steps, self.order)
        return build_program(
            self.pooling, view, self.source_shape, self.steps, self.source, self.masked
        )
