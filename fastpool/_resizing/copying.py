"""The loop for nearest cells along up to three axes. It moves bytes, whatever their dtype."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments, Buffer
from .._runtime.compiler import compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import divide_round_up
from .._runtime.records import Bytes, Count, Record
from .._simd import Pointer, Variable, Vector
from .._spec.arguments import Array
from .._spec.dtypes import INT32, INT64
from .arithmetic import UINT8
from .rows import Cursor, Rows, Walk
from .taps import Taps
from .tiling import Launch

_TILE_BYTES = 2**17  # of a row, so that one that is repeated is still in the cache
_AHEAD = 1024  # bytes, by which a long copy prefetches
_TILE_VECTORS = 1024  # of a row that is permuted, so that their picks are in the cache

# A pixel is one piece, two that may overlap, three (as RGB is), many, or has one piece for each
# uneven channel.
Pieces = Literal["one", "two", "three", "many", "channels"]


class _Job(Record):
    """The steps of its `Walk` and levels are in bytes."""

    walk: Walk
    pixel_bytes: Bytes
    outputs: Count  # across
    tile_outputs: Count
    rows: Count
    has_before: Count
    has_after: Count
    group: Count  # the outputs that one permute makes, or 0 if none will serve
    row_pieces: Count  # in the source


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
    piece, pieces = _cut(pixel_bytes) if rows.channel_step == 1 else (itemsize, "channels")
    lanes, group = _permuted_lanes(piece, pieces), 0
    tile_outputs, scratch_bytes = _TILE_BYTES // pixel_bytes or 1, 0
    if lanes and rows.pixel_step == rows.channels and rows.number > 2:  # rows share their picks
        group = _group(lanes * piece // pixel_bytes, across, pieces)
    if group:
        tile_outputs = min(tile_outputs, _TILE_VECTORS * group)
        scratch_bytes = divide_round_up(min(tile_outputs, across.outputs), group) * (
            8 + lanes * piece
        )
    in_bytes = Rows(
        rows.number,
        pixel_bytes,
        rows.pixel_step * itemsize,
        rows.channel_step,
        rows.before_step * itemsize,
        [(n, source * itemsize, result * itemsize, b) for n, source, result, b in rows.levels],
    )
    job = _Job.pack(
        walk=in_bytes.pack_walk(first_output),
        pixel_bytes=pixel_bytes,
        outputs=across.outputs,
        tile_outputs=tile_outputs,
        rows=rows.number,
        has_before=before is not None,
        has_after=after is not None,
        group=group,
        row_pieces=across.length * pixel_bytes // piece,
    )
    tasks = rows.number * divide_round_up(across.outputs, tile_outputs)
    seconds = rows.number * (across.outputs * (pixel_bytes + 8) + 200) * 2e-11
    kernel = compile_kernel(_emit, piece, pieces)
    grain = 1 if pieces == "many" else 16
    launch = launcher(kernel, job + in_bytes.pack_levels(), tasks, seconds, scratch_bytes, grain)
    across_cells = across.cells()  # also stands in for an axis that there is not
    before_cells = before.cells() if before else across_cells
    after_cells = after.cells() if after else across_cells

    def run(source: Array, _mask: Array | None, result: Array, _result_mask: Array | None) -> None:
        launch((source, result, before_cells(), across_cells(), after_cells()))

    return run


def _cut(pixel_bytes: int) -> tuple[int, Pieces]:
    """Give the bytes in a piece of a pixel, and how many pieces it has."""
    if pixel_bytes in (3, 6, 12):
        return pixel_bytes // 3, "three"
    piece = min(1 << pixel_bytes.bit_length() - 1, simd.vector_bytes())
    return piece, "one" if pixel_bytes == piece else "two" if pixel_bytes < 2 * piece else "many"


def _group(pixels: int, across: Taps, pieces: Pieces) -> int:
    """Count the outputs to make from a vector of so many pixels. Give 0 if that gains nothing."""
    if across.step < 0:
        return 0
    group = pixels if across.step <= 1 else int((pixels - 1) / across.step) + 1
    return group if group > 1 or pieces == "three" else 0


def _permuted_lanes(piece: int, pieces: Pieces) -> int:
    """Count the pieces that one permute can make, or give 0."""
    if pieces not in ("one", "three") or piece > 8:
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
            elif self.pieces == "three":
                _move(target, source, 2 * piece)
                _move(target + 2 * piece, source + 2 * piece, piece)
            else:
                _move(target, source, piece)
                if self.pieces == "two":
                    _move(target + job.pixel_bytes - piece, source + job.pixel_bytes - piece, piece)


class _Permutes:
    """Fills the rows of a tile, where each group of outputs comes from one vector of the source.

    A whole vector is stored for each group, and the next overwrites whatever was too much.
    For each group, scratch has the offset of its source and then its picks from there.
    """

    def __init__(self, row: _Row, scratch: Vector, first: Vector, end: Vector) -> None:
        self.scratch, self.first, self.end, self.group = scratch, first, end, row.job.group
        self.piece, self.dtype = row.piece, np.dtype(f"i{row.piece}")
        self.lanes = lanes = _permuted_lanes(row.piece, row.pieces)
        self.count = count = 3 if row.pieces == "three" else 1  # pieces in a pixel
        pixels = divide_round_up(lanes, count)
        self.last = end - pixels  # the last output at which a store stays within the tile
        last_start = row.job.row_pieces - lanes
        serve = Variable((self.group > 0) & (self.last >= first) & (last_start >= 0))
        with simd.when(serve.get()):
            for output, entry in self._groups():
                start = simd.minimum(row.cells.load(output) * count, last_start)
                cells = row.cells.load(output, pixels).astype(INT32)
                picks = (cells * count - start.astype(INT32)).astype(self.dtype)
                picks = simd.shuffle(picks, [lane // count for lane in range(lanes)])
                picks += simd.constant([lane % count for lane in range(lanes)], self.dtype)
                simd.store(entry, start * self.piece)
                simd.store(entry + 8, picks)
                reach = (row.cells.load(output + self.group - 1) + 1) * count - start
                serve.set(serve.get() & (reach <= lanes))  # rounding can lengthen a step
        self.serve = serve.get()

    def _groups(self) -> Iterator[tuple[Vector, Vector]]:
        """Give each group's first output, and its address in scratch."""
        entry = Variable(self.scratch)
        for output in simd.loop(self.first, self.last + self.group, self.group):
            yield simd.minimum(output, self.last), entry.get()
            entry.set(entry.get() + 8 + self.lanes * self.piece)

    def fill(self, row: _Row) -> None:
        for output, entry in self._groups():
            table = simd.load(row.source + simd.load(entry), self.dtype, self.lanes)
            picks = simd.load(entry + 8, self.dtype, self.lanes)
            simd.store(row.result + output * (self.count * self.piece), simd.permute(table, picks))
        row.copy_pixels(self.last + self.group, self.end)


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
