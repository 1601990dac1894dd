"""Plans a pooling for one shape, dtype and memory layout, and runs it."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arguments import Array, Shape, check_dtype, check_out
from ..._kernels.compiler import compile_kernel
from ..._kernels.pooling.parts import Parts
from ..._kernels.pooling.walk import Job
from ..._kernels.records import Tables, float_bits, heap_bytes
from ..._kernels.runtime import Launch
from ..._kernels.simd import BOOL, VECTOR_BYTES
from ..._once import once
from ..description import Pooling
from ..memory import (
    allocator,
    can_write_into,
    dense,
    dense_steps,
    element_steps,
    extent,
    memory_order,
)
from .loops import choose_loop
from .passes import split_passes
from .reducer import choose_reducer, constants_of
from .view import collapse

_CYCLES, _BYTES = 4e9, 8e10  # that one core gets through in a second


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
        self.shape, self.dtype = (
            pooling.result_shape(shape),
            pooling.result_dtype(check_dtype("x", dtype)),
        )
        self.order = order or memory_order(shape, strides)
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

        self.passes: list[PoolingPlan] = []
        if (
            splits
            and not (masked or self.empty)
            and (passes := split_passes(pooling, shape, self.order, check_dtype("x", dtype)))
        ):
            first = PoolingPlan(
                passes[0],
                shape,
                strides,
                dtype,
                order=self.order,
                splits=len(passes[0].windows) < len(pooling.windows),
            )
            between = tuple(
                step * first.dtype.itemsize for step in dense_steps(first.shape, self.order)
            )
            self.passes = [
                first,
                PoolingPlan(
                    passes[1], first.shape, between, first.dtype, order=self.order, splits=False
                ),
            ]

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
        direct = out is not None and can_write_into(
            out, dense_steps(self.shape, self.order), [data]
        )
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
        pooling, source, tables = self.pooling, check_dtype("x", self.source), Tables()
        index_range = math.prod(self.source_shape[axis] for axis in pooling.indexed or ())
        loop = choose_loop(
            collapse(pooling, self.source_shape, self.steps, self.order),
            functools.partial(choose_reducer, pooling, source, self.masked, index_range),
        )
        indices = pooling.index_dtype if loop.reducer.indexed else None
        parts = Parts(
            loop.reducer,
            self.source,
            self.masked,
            (self.dtype, indices, BOOL if self.masked else None),
        )
        outputs, cells = math.prod(self.shape), math.prod(self.source_shape)
        cycles = outputs / loop.view.channels * loop.cycles() * loop.reducer.parts**2
        seconds = max(
            cycles / _CYCLES, (cells * source.itemsize + outputs * self.dtype.itemsize) / _BYTES
        )

        setup = loop.setup(parts, tables)
        view = setup.view
        layer_bytes = -(-16 * max(view.layers, 1) // 128) * 128
        job = Job(
            outer=tables.add_records(view.axis(dimension, tables) for dimension in view.outer),
            outer_rank=len(view.outer),
            planes=view.planes.windows.count,
            plane_step=view.planes.step,
            plane_index_step=view.planes.index_step,
            rows=setup.rows,
            columns=setup.columns,
            inner=view.channels,
            inner_index_step=view.inner.index_step,
            row_length=setup.columns.length * view.channels,
            tiles=tables.add(setup.tiles),
            tile_count=len(setup.tiles),
            band=setup.band,
            ahead=setup.ahead,
            reach=loop.view.reach,
            source_limit=extent(self.source_shape, self.steps) if cells else 0,
            divisor=float_bits(1 if pooling.divisor is None else pooling.divisor),
            lane_indices=tables.add(setup.lane_indices.astype(parts.index)),
            layout=setup.layout,
            layer_bytes=layer_bytes,
            scratch_bytes=layer_bytes + setup.scratch,
            constants=constants_of(pooling, source),
        )
        kernel, tasks = (
            compile_kernel(setup.build, *setup.choices),
            view.row_count * len(setup.tiles),
        )
        return tables.job(job), Launch(
            kernel, tasks, seconds, heap_bytes(job.scratch_bytes), setup.grain
        )
