"""The traversal that all pooling loops share.

An array is seen as ``(*outer, planes, rows, columns, inner)``. Any axis but `planes` and `inner`
may have windows, and only the columns and `inner` must be contiguous. A task is one tile of one
output row. `walk` finds the input under each band of like rows, and a loop order does the rest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import simd
from ..inlining import inline
from ..records import Field, argument, read, workspace
from ..simd import FLOAT64, Vector
from .reducers import Constants


class Axis(NamedTuple):
    """The windows of one axis. Steps are in elements of the input, or in units of index."""

    length: Field  # of the output
    windows: Field  # table of Entry, in which a run of like windows stands once
    run_start: Field
    run_shifts: Field  # windows in the run after its first
    stride: Field  # positions from one window of the run to the next
    advance: Field  # the same in elements
    index_advance: Field
    step: Field  # from one position to the next
    index_step: Field
    tap_step: Field
    tap_index_step: Field


class Entry(NamedTuple):
    first: Field
    taps: Field
    divisor: Field


class Window(NamedTuple):
    first: Field
    offset: Field
    position: Field  # the index of the first tap
    taps: Field
    divisor: Field
    alike: Field  # windows from this one on that only move by the axis's advance


class Tile(NamedTuple):
    """A part of an output row. What `begin` and `end` span is up to the loop order."""

    begin: Field
    end: Field
    source: Field
    position: Field
    target: Field
    length: Field
    limit: Field  # how far past `target` stores may scribble


class Buffers(NamedTuple):
    """Addresses, filled in by each call. Those of absent arrays repeat another."""

    source: Field = 0
    source_mask: Field = 0
    values: Field = 0
    indices: Field = 0
    mask: Field = 0
    layers: Field = 0  # (offset, index) of each tap of the outer axes, from the first
    scratch: Field = 0  # the loop order's own


class Job(NamedTuple):
    outer: Field  # table of Axis
    outer_rank: Field
    planes: Field
    plane_step: Field
    plane_index_step: Field
    rows: Axis
    columns: Axis
    inner: Field
    inner_index_step: Field
    row_length: Field  # of the output
    tiles: Field  # table of Tile
    tile_count: Field
    band: Field  # the most rows to hand over at once
    ahead: Field  # elements by which to prefetch
    reach: Field  # from the first tap of a whole window to its highest
    source_limit: Field
    divisor: Field  # float bits
    lane_indices: Field  # each lane's part of an index
    layout: Field  # the loop order's own record
    layer_bytes: Field
    scratch_bytes: Field  # with those of the layers
    constants: Constants
    buffers: Buffers = Buffers()


class Row(NamedTuple):
    """A place in an output row, and the input under it."""

    offset: Field
    position: Field
    target: Field
    layers: Field
    first: Field
    taps: Field  # rows in each layer
    divisor: Field
    limit: Field  # stores may scribble up to here
    fresh: Field  # whether this row does not follow on from the last
    done: Field  # rows of this tile that the thread has done in one go
    left: Field  # and those still to do, this one included


load, store = simd.step(simd.load), simd.step(simd.store)
smaller = simd.step(simd.minimum)


@simd.step
def locate(axis: Axis, output: Vector) -> Window:
    into = output - axis.run_start
    shift = simd.clamp(into, 0, axis.run_shifts)
    first, taps, divisor = read(Entry, axis.windows, output - shift)
    offset = first * axis.step + shift * axis.advance
    position = first * axis.index_step + shift * axis.index_advance
    alike = simd.where(into < 0, 1, axis.run_shifts - shift + 1)
    return Window(first + shift * axis.stride, offset, position, taps, divisor, alike)


@simd.step
def moved(row: Row, offset: Vector, position: Vector, target: Vector) -> Row:
    return row._replace(
        offset=row.offset + offset, position=row.position + position, target=row.target + target
    )


@simd.step
def _divide(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """Do a ``divmod`` of counts, without Python's care for signs."""
    return a / b, a % b


@simd.step
def _unpack(arrays: Vector, scratch: Vector) -> tuple[Job, Vector]:
    job = read(Job, argument(arrays, 0))
    layers = workspace(scratch, job.scratch_bytes)
    simd.store(layers, simd.full(0, "i8", 2))
    addresses = [*(argument(arrays, n) for n in range(1, 6)), layers, layers + job.layer_bytes]
    return job._replace(buffers=Buffers(*addresses)), job.divisor.view(FLOAT64)


@simd.step
def _read_axis(job: Job, position: Vector) -> Axis:
    return read(Axis, job.outer, position)


@simd.step
def _read_tile(job: Job, position: Vector) -> Tile:
    return read(Tile, job.tiles, position)


@simd.step
def _add_layer(job: Job, layer: Vector, earlier: Vector, axis: Axis) -> None:
    for part, step in enumerate((axis.tap_step, axis.tap_index_step)):
        column = job.buffers.layers + 8 * part
        simd.store(column + 16 * layer, simd.load(column + 16 * (layer - earlier)) + step)


@simd.step
def _next_row(job: Job, row: Row) -> Row:
    row = moved(row, job.rows.advance, job.rows.index_advance, job.row_length)
    limit = simd.where(job.tile_count > 1, row.limit + job.row_length, row.limit)
    row = row._replace(first=row.first + job.rows.stride, done=row.done + 1, left=row.left - 1)
    return row._replace(limit=limit, fresh=simd.full(0, bool))


def walk(pool_band: Callable[..., None]) -> Callable[..., None]:
    """Make a kernel of ``pool_band(job, tile, first_row, rows)``."""

    def pool(arrays: Any, scratch: Any, begin: Any, end: Any) -> None:
        job, base_divisor = _unpack(arrays, scratch)
        height = job.rows.length
        sheet_rows = job.planes * height
        while begin < end:
            # A sheet is one tile of all the rows at one place on the outer axes.
            sheet, done = _divide(begin, sheet_rows)
            total = todo = smaller(sheet_rows - done, end - begin)
            begin += todo
            place, part = _divide(sheet, job.tile_count)
            tile = _read_tile(job, part)
            target = (place * sheet_rows + done) * job.row_length + tile.target
            sheet_limit = target + todo * job.row_length
            offset, position, layers, divisor = tile.source, tile.position, 1, base_divisor
            for number in range(job.outer_rank):
                axis = _read_axis(job, number)
                place, along = _divide(place, axis.length)
                window = locate(axis, along)
                offset += window.offset
                position += window.position
                divisor *= window.divisor
                for layer in range(layers, layers * window.taps):
                    _add_layer(job, layer, layers, axis)
                layers *= window.taps
            (plane, output), fresh = _divide(done, height), True
            offset += plane * job.plane_step
            position += plane * job.plane_index_step
            while todo > 0:
                window = locate(job.rows, output)
                rows = smaller(smaller(window.alike, todo), job.band)
                row = Row(
                    offset + window.offset,
                    position + window.position,
                    target,
                    layers,
                    window.first,
                    window.taps,
                    divisor * window.divisor,
                    sheet_limit if job.tile_count == 1 else target + tile.limit,
                    fresh,
                    total - todo,
                    todo,
                )
                pool_band(job, tile, row, rows)
                target += rows * job.row_length
                todo -= rows
                output += rows
                fresh = output == height
                if fresh:
                    output = 0
                    offset += job.plane_step
                    position += job.plane_index_step

    return pool


def walk_rows(pool_row: Callable[..., None]) -> Callable[..., None]:
    """Make a kernel of ``pool_row(job, tile, row)``."""

    @inline
    def pool_band(job: Job, tile: Tile, row: Row, rows: int) -> None:
        for _ in range(rows):
            pool_row(job, tile, row)
            row = _next_row(job, row)

    return walk(pool_band)
