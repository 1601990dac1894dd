"""The forward loop. A task is a box."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Pointer, Vector, where
from ..._spec.dtypes import BOOL, is_float
from ..._spec.regions import Align, Rule, WholeCells
from ..._spec.sampling import float_for
from ..shuffles import transposed
from ..strided import load_scattered
from .bins import BinList, list_box
from .job import Buffers, Job

_SEGMENT = 64  # bins that wait to be turned into planes


@dataclass(frozen=True)
class Choices:
    rule: Rule
    features: np.dtype
    result: np.dtype
    vectors: int  # of channels that are taken at once; if several, they must divide the channels
    adjacent: bool  # the features' channels are neighbours
    to_planes: bool  # the result's are not

    @property
    def real(self) -> np.dtype:
        return float_for(self.result)

    @property
    def lanes(self) -> int:
        return simd.lanes_of(self.real)

    @property
    def waiting_bytes(self) -> int:
        """Count the bytes at the start of scratch that hold a segment's results."""
        return _SEGMENT * self.vectors * simd.vector_bytes() * self.to_planes


def emit(arguments: Arguments, choices: Choices) -> None:
    job, lanes = Job.read(arguments.job), choices.lanes
    pooled, chunk = arguments.buffers(Buffers).pooled.pointer("u1"), choices.vectors * lanes
    waiting, bins = Pointer(arguments.scratch, choices.result), job.rows.bins * job.columns.bins
    for box in simd.loop(arguments.first_task, arguments.end_task):
        image, rows, columns = list_box(arguments, job, choices.rule, choices.real, box)
        for channel in simd.loop(0, job.channels, chunk):
            count = job.channels - channel if choices.vectors == 1 else None
            cells = _loader(job, choices, image + channel // chunk * job.chunk_step, count)
            result = pooled.at(box * job.pooled_box_step + channel * job.pooled_channel_step)
            place = simd.Variable((simd.integer(0), simd.integer(0)))
            for first in simd.loop(0, bins, _SEGMENT):
                length = simd.minimum(bins - first, _SEGMENT)
                for at in simd.loop(0, length):
                    row, column = place.get()
                    values = _pool_bin(job, choices, cells, rows, row, columns, column)
                    direct = Pointer(result + (first + at) * job.pooled_bin_step, choices.result)
                    for number, value in enumerate(values):
                        if choices.to_planes:
                            waiting.store(at * chunk + number * lanes, value)
                        else:
                            direct.store(number * lanes, value, count)
                    wraps = (column + 1).equals(job.columns.bins)
                    place.set((row + wraps, where(wraps, 0, column + 1)))
                if choices.to_planes:
                    start = result + first * job.pooled_bin_step
                    _write_planes(job, choices, waiting, start, length, job.channels - channel)


def _loader(
    job: Job, choices: Choices, image: Vector, count: Vector | None
) -> Callable[[Vector], list[Vector]]:
    """Give what reads a chunk of channels at an offset. A `count` comes with one vector only."""
    dtype, lanes = choices.features, choices.lanes

    def load(offset: Vector) -> list[Vector]:
        if not choices.adjacent:
            assert count is not None
            return [load_scattered(image + offset, dtype, job.channel_step, lanes, count)]
        cells = Pointer(Pointer(image, np.dtype("u1")).at(offset), dtype)
        return [cells.load(number * lanes, lanes, count) for number in range(choices.vectors)]

    return load


def _pool_bin(
    job: Job,
    choices: Choices,
    load: Callable[[Vector], list[Vector]],
    rows: BinList,
    row: Vector,
    columns: BinList,
    column: Vector,
) -> list[Vector]:
    rule, down, across = choices.rule, rows.span(row), columns.span(column)
    initial = _initial(choices)
    if isinstance(rule, Align) and rule.largest:  # a sample that lies outside counts as zero
        initial = where(rows.is_partial(row) | columns.is_partial(column), 0, initial)
    empty = down[0].equals(down[1]) | across[0].equals(across[1])
    initial = simd.spread(where(empty, job.empty.astype(initial.dtype), initial), choices.lanes)
    totals = simd.Variable([initial] * choices.vectors)
    for y in simd.loop(*down):
        offset, weight = rows.offsets.load(y), rows.weights.load(y)
        for x in simd.loop(*across):
            cells, both = load(offset + columns.offsets.load(x)), columns.weights.load(x) * weight
            pairs = zip(totals.get(), cells, strict=True)
            totals.set([_fold(rule, total, cell, both) for total, cell in pairs])
    rounds = choices.result == BOOL and not isinstance(rule, WholeCells)
    return [simd.math("rint", total) if rounds else total for total in totals.get()]


def _initial(choices: Choices) -> Vector:
    rule = choices.rule
    if not isinstance(rule, WholeCells):
        return simd.full(-np.inf if isinstance(rule, Align) and rule.largest else 0, choices.real)
    dtype = simd.register_dtype(choices.features)
    if not is_float(dtype):
        return simd.full(np.iinfo(dtype.str).min, dtype)
    return simd.full(float(np.finfo(dtype.str).min) if rule.ignores_nan else -np.inf, dtype)


def _fold(rule: Rule, total: Vector, cell: Vector, weight: Vector) -> Vector:
    if isinstance(rule, WholeCells):
        return simd.maximum(cell, total) if rule.ignores_nan else simd.extreme([total, cell], True)
    cell = cell.astype(total.dtype)
    if isinstance(rule, Align) and rule.largest:
        return simd.extreme([total, cell * weight], True)
    return simd.math("fmuladd", cell, weight, total)


def _write_planes(
    job: Job, choices: Choices, waiting: Pointer, result: Vector, bins: Vector, channels: Vector
) -> None:
    """Turn a segment of bins, each with a chunk of channels, into a piece of each one's plane."""
    lanes, chunk = choices.lanes, choices.vectors * choices.lanes
    for channel in simd.loop(0, chunk, lanes):
        for at in simd.loop(0, bins, lanes):
            first = simd.maximum(simd.minimum(at, bins - lanes), 0)  # the last square overlaps
            corner = waiting.moved(first * chunk + channel)
            square = transposed([corner.load_raw(n * chunk, lanes) for n in range(lanes)])
            planes = result + channel * job.pooled_channel_step + first * job.pooled_bin_step
            _write_square(square, planes, job.pooled_channel_step, channels, bins)


def _write_square(
    square: list[Vector], address: Vector, step: Vector, rows: Vector, columns: Vector
) -> None:
    """Write no more than some `rows` and `columns` of a square, its rows `step` bytes apart."""
    lanes = len(square)

    def whole() -> None:
        for row, vector in enumerate(square):
            simd.store(address + row * step, vector)

    def part() -> None:
        spare = Pointer(simd.stack(lanes * square[0].nbytes), square[0].dtype)
        for row, vector in enumerate(square):
            spare.store_raw(row * lanes, vector)
        for line in simd.loop(0, simd.minimum(rows, lanes)):
            target = Pointer(address + line * step, spare.dtype)
            target.store_raw(0, spare.load_raw(line * lanes, lanes), columns)

    simd.branch((rows >= lanes) & (columns >= lanes), whole, part)
