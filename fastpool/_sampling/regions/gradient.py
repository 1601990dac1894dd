"""The gradient of an average of samples, added into features whose channels are neighbours.

A task is a group of channels, with all the boxes, so no two threads add to one cell.
"""

import numpy as np

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Pointer, Vector
from ..._spec.regions import Rule
from ..strided import load_strided
from .bins import BinList, list_box
from .job import Buffers, Job


def emit(arguments: Arguments, rule: Rule, real: np.dtype, vectors: int) -> None:
    """`vectors` of channels are taken at once. If several, they must divide the channels."""
    job, buffers, lanes = Job.read(arguments.job), arguments.buffers(Buffers), simd.lanes_of(real)
    first = arguments.first_task * job.group
    end = simd.minimum(arguments.end_task * job.group, job.channels)
    for box in simd.loop(0, buffers.boxes.length(0)):
        image, rows, columns = list_box(arguments, job, rule, real, box)
        for channel in simd.loop(first, end, vectors * lanes):
            step, count = job.pooled_channel_step, job.channels - channel
            pooled = buffers.pooled.pointer("u1").at(box * job.pooled_box_step + channel * step)
            chunk = image + channel // (vectors * lanes) * job.chunk_step
            for row in simd.loop(0, job.rows.bins):
                for column in simd.loop(0, job.columns.bins):
                    address = pooled + (row * job.columns.bins + column) * job.pooled_bin_step
                    upstream = [
                        load_strided(address + number * lanes * step, real, step, lanes, count)
                        for number in range(vectors)
                    ]
                    _spread(upstream, chunk, rows, row, columns, column, count)


def _spread(
    upstream: list[Vector],
    chunk: Vector,
    rows: BinList,
    row: Vector,
    columns: BinList,
    column: Vector,
    count: Vector,
) -> None:
    lanes, partial = upstream[0].lanes, count if len(upstream) == 1 else None
    for y in simd.loop(*rows.span(row)):
        for x in simd.loop(*columns.span(column)):
            cells = Pointer(chunk + rows.offsets.load(y) + columns.offsets.load(x), rows.real)
            weight = rows.weights.load(y) * columns.weights.load(x)
            for number, share in enumerate(upstream):
                held = cells.load(number * lanes, lanes, partial)
                cells.store(number * lanes, simd.math("fmuladd", share, weight, held), partial)
