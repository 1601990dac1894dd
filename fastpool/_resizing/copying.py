"""The loop for nearest cells along up to three axes. It moves bytes, whatever their dtype."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments, Buffer
from .._runtime.launch import launcher
from .._runtime.layout import divide_round_up
from .._runtime.records import Bytes, Count, Record
from .._simd import Pointer, Variable, Vector
from .._spec.arguments import Array
from .._spec.dtypes import INT64
from .arithmetic import UINT8
from .rows import Cursor, Rows, Walk
from .taps import Taps
from .tiling import Launch

_TILE_BYTES = 2**17  # of a row, so that one that is repeated is still in the cache
_AHEAD = 1024  # bytes, by which a long copy prefetches

# A pixel is one piece, two that may overlap, many, or has one piece for each uneven channel.
Pieces = Literal["one", "two", "many", "channels"]


class _Job(Record):
    """The steps of its `Walk` and levels are in bytes."""

    walk: Walk
    pixel_bytes: Bytes
    outputs: Count  # across
    tile_outputs: Count
    rows: Count
    has_before: Count
    has_after: Count
    # A permute's table may start at any pixel up to this one. It is negative if none will serve.
    last_table: Count


class _Arrays(NamedTuple):
    """The last three list the cell that each output copies."""

    source: Array | Buffer
    result: Array | Buffer
    before: Array | Buffer
    across: Array | Buffer
    after: Array | Buffer


def plan_copying(
    before: Taps | None,
    across: Taps,
    after: Taps | None,
    rows: Rows,
    first_output: int,
    itemsize: int,
) -> Launch:
    pixel_bytes = rows.channels * itemsize
    piece = min(1 << pixel_bytes.bit_length() - 1, simd.vector_bytes())
    pieces: Pieces = "one" if pixel_bytes == piece else "two" if pixel_bytes < 2 * piece else "many"
    if rows.channel_step != 1:
        piece, pieces = itemsize, "channels"
    lanes = _permuted_lanes(piece, pieces)
    permutes = lanes and rows.pixel_step == rows.channels and 0 <= across.step <= 1
    in_bytes = Rows(
        rows.number,
        pixel_bytes,
        rows.pixel_step * itemsize,
        rows.channel_step,
        rows.before_step * itemsize,
        [(n, source * itemsize, result * itemsize, b) for n, source, result, b in rows.levels],
    )
    tile_outputs = max(_TILE_BYTES // pixel_bytes, 1)
    job = _Job.pack(
        walk=in_bytes.pack_walk(first_output),
        pixel_bytes=pixel_bytes,
        outputs=across.outputs,
        tile_outputs=tile_outputs,
        rows=rows.number,
        has_before=before is not None,
        has_after=after is not None,
        last_table=across.length - lanes if permutes else -1,
    )
    tasks = rows.number * divide_round_up(across.outputs, tile_outputs)
    seconds = rows.number * (across.outputs * (pixel_bytes + 8) + 200) * 2e-11
    kernel = across.store.kernel(_emit, piece, pieces)
    grain = 1 if pieces == "many" else 16
    vectors = divide_round_up(min(tile_outputs, across.outputs), lanes) if permutes else 0
    scratch_bytes = vectors * (8 + lanes * piece)
    launch = launcher(kernel, job + in_bytes.pack_levels(), tasks, seconds, scratch_bytes, grain)
    across_cells = across.cells()  # also stands in for an axis that there is not
    before_cells = before.cells() if before else across_cells
    after_cells = after.cells() if after else across_cells

    def run(source: Array, _mask: Array | None, result: Array, _result_mask: Array | None) -> None:
        launch((source, result, before_cells(), across_cells(), after_cells()))

    return run


def _permuted_lanes(piece: int, pieces: Pieces) -> int:
    """Count the pixels that one permute can make, or give 0."""
    if pieces != "one" or piece > 8:
        return 0
    return min(simd.permute_reach(f"u{piece}"), simd.lanes_of(f"u{piece}"))


def _move(target: Vector, source: Vector, nbytes: int) -> None:
    simd.store(target, simd.load(source, "u1", nbytes))


def _run_bytes() -> int:
    return min(2 * simd.vector_bytes(), simd.CACHE_LINE)


def _move_run(target: Vector, source: Vector, nbytes: Vector) -> None:
    """Copy `_run_bytes` or more. The stores are aligned: those that straddle lines are slow."""
    piece = _run_bytes()
    _move(target, source, piece)
    for at in simd.loop(piece - (target & piece - 1), nbytes - piece, piece):
        Pointer(source, UINT8).prefetch(at + _AHEAD)
        _move(target + at, source + at, piece)
    _move(target + nbytes - piece, source + nbytes - piece, piece)


class _Row(NamedTuple):
    """The addresses of a row's first pixel, and what to do with a pixel."""

    job: _Job
    source: Vector
    result: Vector
    cells: Pointer
    piece: int
    pieces: Pieces

    def copy_pixels(self, first: Vector, end: Vector) -> None:
        job, piece = self.job, self.piece
        for output in simd.loop(first, end):
            source = self.source + self.cells.load(output) * job.walk.pixel_step
            target = self.result + output * (piece if self.pieces == "one" else job.pixel_bytes)
            if self.pieces == "many":
                _move_run(target, source, job.pixel_bytes)
            elif self.pieces == "channels":
                for at in simd.loop(0, job.pixel_bytes, piece):
                    _move(target + at, source + at * job.walk.channel_step, piece)
            else:
                _move(target, source, piece)
                if self.pieces == "two":
                    _move(target + job.pixel_bytes - piece, source + job.pixel_bytes - piece, piece)


class _Permutes:
    """Enlarges the rows of a tile, where each vector of outputs comes from one vector of cells.

    For each vector, scratch has the offset of its cells and then its picks among them.
    """

    def __init__(self, row: _Row, scratch: Vector, first: Vector, end: Vector) -> None:
        self.scratch, self.first, self.end = scratch, first, end
        self.piece, self.dtype = row.piece, np.dtype(f"i{row.piece}")
        self.lanes = lanes = _permuted_lanes(row.piece, row.pieces)
        serve = Variable((row.job.last_table >= 0) & (end - first >= lanes))
        with simd.when(serve.get()):
            for output, entry in self._vectors():
                start = simd.minimum(row.cells.load(output), row.job.last_table)
                picks = row.cells.load(output, lanes) - start
                simd.store(entry, start * self.piece)
                simd.store(entry + 8, picks.astype(self.dtype))
                serve.set(serve.get() & (picks[lanes - 1] < lanes))  # rounding can lengthen a step
        self.serve = serve.get()

    def _vectors(self) -> Iterator[tuple[Vector, Vector]]:
        """Give each vector's first output, and its address in scratch."""
        entry = Variable(self.scratch)
        for output in simd.loop(self.first, self.end, self.lanes):
            yield simd.minimum(output, self.end - self.lanes), entry.get()
            entry.set(entry.get() + 8 + self.lanes * self.piece)

    def fill(self, row: _Row) -> None:
        for output, entry in self._vectors():
            table = simd.load(row.source + simd.load(entry), self.dtype, self.lanes)
            picks = simd.load(entry + 8, self.dtype, self.lanes)
            simd.store(row.result + output * self.piece, simd.permute(table, picks))


def _emit(arguments: Arguments, piece: int, pieces: Pieces) -> None:
    job, first, end = _Job.read(arguments.job), arguments.first_task, arguments.end_task
    for tile in simd.loop(first / job.rows, (end - 1) / job.rows + 1):
        passed = tile * job.rows
        rows = simd.maximum(first - passed, 0), simd.minimum(end - passed, job.rows)
        _fill_tile(arguments, tile, *rows, piece, pieces)


def _fill_tile(
    arguments: Arguments,
    tile: Vector,
    first_row: Vector,
    end_row: Vector,
    piece: int,
    pieces: Pieces,
) -> None:
    job, arrays = _Job.read(arguments.job), arguments.buffers(_Arrays)
    before, across, after = (buffer.pointer(INT64) for buffer in arrays[2:])
    source, result = (buffer.pointer("u1") for buffer in arrays[:2])
    first = tile * job.tile_outputs
    end = simd.minimum(first + job.tile_outputs, job.outputs)
    start, nbytes = first * job.pixel_bytes, (end - first) * job.pixel_bytes
    cursor = Cursor(job.walk, arguments.job + _Job.nbytes, first_row)
    previous = Variable((simd.integer(0), simd.integer(0)))  # the addresses of the row before
    top = _Row(job, source.address, result.address, across, piece, pieces)
    permutes = (
        _Permutes(top, arguments.scratch, first, end) if _permuted_lanes(piece, pieces) else None
    )

    def pick_pixels(row: _Row) -> None:
        if permutes is None:
            row.copy_pixels(first, end)
        else:
            simd.branch(
                permutes.serve,
                lambda: permutes.fill(row),
                lambda: row.copy_pixels(first, end),
                None,
            )

    def fill_row() -> None:
        index, place = cursor.index, cursor.place()
        cell = simd.where(job.has_after > 0, after.load(index * job.has_after), index)
        offset = cursor.place(cell).source
        offset += before.load(place.before * job.has_before) * job.walk.before_step
        row = top._replace(source=source.at(offset), result=result.at(place.result))
        if pieces == "many":  # these are as quick to fetch again
            pick_pixels(row)
            return
        last_source, last_result = previous.get()
        simd.branch(
            row.source.equals(last_source) & (nbytes >= _run_bytes()),
            lambda: _move_run(row.result + start, last_result + start, nbytes),
            lambda: pick_pixels(row),
            likely=None,
        )
        previous.set((row.source, row.result))

    for _ in simd.loop(first_row, end_row):
        fill_row()
        cursor.advance()
