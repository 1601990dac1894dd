"""Chooses a pooling's kernel, and lays out its job."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ..._kernels.compiler import compile_kernel
from ..._kernels.pooling.parts import Parts
from ..._kernels.pooling.walk import Job
from ..._kernels.records import Tables, float_bits, heap_bytes
from ..._kernels.runtime import Launch
from ..._kernels.simd import BOOL
from ..._runtime.layout import extent
from ..._spec.arguments import Array, Shape, check_dtype
from ..description import Pooling
from .loops import choose_loop
from .reducer import choose_reducer, constants_of
from .view import View

_CYCLES, _BYTES = 4e9, 8e10  # that one core gets through in a second


def build_program(
    pooling: Pooling, view: View, shape: Shape, steps: Sequence[int], stored: np.dtype, masked: bool
) -> tuple[Array, Launch]:
    """Give the job's record, and the launch that takes it before the arrays."""
    source, tables = check_dtype("x", stored), Tables()
    result = pooling.result_dtype(source)
    index_range = math.prod(shape[axis] for axis in pooling.indexed or ())
    loop = choose_loop(
        view, functools.partial(choose_reducer, pooling, source, masked, index_range)
    )
    indices = pooling.index_dtype if loop.reducer.indexed else None
    parts = Parts(loop.reducer, stored, masked, (result, indices, BOOL if masked else None))

    outputs, cells = math.prod(pooling.result_shape(shape)), math.prod(shape)
    cycles = outputs / loop.view.channels * loop.cycles() * loop.reducer.parts**2
    traffic = cells * source.itemsize + outputs * result.itemsize
    seconds = max(cycles / _CYCLES, traffic / _BYTES)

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
        source_limit=extent(shape, steps) if cells else 0,
        divisor=float_bits(1 if pooling.divisor is None else pooling.divisor),
        lane_indices=tables.add(setup.lane_indices.astype(parts.index)),
        layout=setup.layout,
        layer_bytes=layer_bytes,
        scratch_bytes=layer_bytes + setup.scratch,
        constants=constants_of(pooling, source),
    )
    kernel = compile_kernel(setup.build, *setup.choices)
    tasks, scratch = view.row_count * len(setup.tiles), heap_bytes(job.scratch_bytes)
    return tables.job(job), Launch(kernel, tasks, seconds, scratch, setup.grain)
