"""Cuts the result into blocks, and those into strips."""

from dataclasses import replace

from .... import _simd as simd
from ...._runtime.arguments import Arguments
from ...._simd import Variable, Vector
from ...job import Job, Traits
from ...reducers.base import Reducer
from ...states import Reduction
from ...walk import Block
from .form import Form
from .sweeps import Sweeper

_BLOCK_BYTES = 32768  # of input and results, which stay in the first-level cache between strips
_LEAST_BLOCK_ROWS = 8  # or starting a strip would cost more than going down it
_ROWS_PER_CARRIED = 6  # likewise, since a block first reads the rows that it carries
_TILE_STRIPS = 512


def emit(
    arguments: Arguments, traits: Traits, reducer: Reducer, form: Form, inner_vectors: int
) -> Vector:
    """`form` is that of the strips at the ends of a row. Those between have `inner_vectors`."""
    reduction = Reduction(arguments, traits, reducer)
    job, edge = reduction.job, Sweeper(reduction, form)
    inner = Sweeper(reduction, replace(form, vectors=inner_vectors))
    tile_length = _TILE_STRIPS * inner.form.width
    tiles = simd.maximum(job.row_length / tile_length, 1)  # the last takes what is left over
    for block in reduction.blocks(tiles, _block_rows(job, form)):
        start = block.tile * tile_length
        stop = simd.where(block.tile + 1 < tiles, start + tile_length, job.row_length)
        _pool_block(edge, inner, block, start, stop)
    return reduction.gave_up()


def _block_rows(job: Job, form: Form) -> Vector:
    read = abs(job.rows.advance()) * (job.traits.source.itemsize * max(form.layers, 1))
    cached = _BLOCK_BYTES / simd.maximum(read + job.row_length * job.traits.values.itemsize, 1)
    least = max(_LEAST_BLOCK_ROWS, _ROWS_PER_CARRIED * form.carried)
    return simd.maximum(cached, least * job.rows.dilation)


def _pool_block(edge: Sweeper, inner: Sweeper, block: Block, start: Vector, stop: Vector) -> None:
    (inner_start, inner_stop), at = inner.inner_outputs(), Variable(start)
    for _ in simd.loop_while(lambda: at.get() < stop):
        # The last strip overlaps the one before, and so is whole.
        output = simd.maximum(simd.minimum(at.get(), stop - edge.form.width), 0)
        strips = (simd.minimum(inner_stop, stop) - output) / inner.form.width
        is_inner = (output >= inner_start) & (strips > 0)
        with simd.when(is_inner):
            inner.pool_inner(block, output, strips)
        with simd.when(~is_inner):
            edge.pool_edge(block, output)
        at.set(at.get() + simd.where(is_inner, strips * inner.form.width, edge.form.width))
