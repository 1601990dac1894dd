"""The traversal that all pooling loops share.

An array is seen as ``(*outer, planes, rows, columns, inner)``. Any axis but `planes` and `inner`
may have windows, and only the columns and `inner` must be contiguous. A task is one tile of one
output row. `walk` finds the input rows under it, and a loop order does the rest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import simd
from ..records import Field, argument, read, workspace
from ..simd import FLOAT64, Vector
from .reducers import Constants


class Axis(NamedTuple):
    """The windows of one axis. Steps are in elements of the input, or in units of index."""

    count: Field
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


class Tile(NamedTuple):
    """A part of an output row. What `begin` and `end` span is up to the loop order."""

    begin: Field
    end: Field
    source: Field
    position: Field
    target: Field
    length: Field
    limit: Field  # how far past `target` stores may scribble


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
    source_limit: Field
    divisor: Field  # float bits
    lane_indices: Field  # each lane's part of an index
    layout: Field  # the loop order's own record
    workspace: Field  # where the loop order's scratch starts, after the layers
    scratch: Field
    constants: Constants


class Buffers(NamedTuple):
    """Addresses. The optional ones repeat another when there is no such array."""

    source: Field
    source_mask: Field
    values: Field
    indices: Field
    mask: Field
    layers: Field  # (offset, index) of each tap of the outer axes, from the first


class Row(NamedTuple):
    """The input rows under one output row."""

    offset: Field
    position: Field
    layers: Field
    first: Field
    taps: Field  # in each layer
    divisor: Field
    target: Field
    limit: Field
    fresh: Field  # whether this row does not follow on from the last


load, store = simd.step(simd.load), simd.step(simd.store)
smaller, larger = simd.step(simd.minimum), simd.step(simd.maximum)


@simd.step
def locate(axis: Axis, output: Vector) -> Window:
    shift = simd.clamp(output - axis.run_start, 0, axis.run_shifts)
    first, taps, divisor = read(Entry, axis.windows, output - shift)
    offset = first * axis.step + shift * axis.advance
    position = first * axis.index_step + shift * axis.index_advance
    return Window(first + shift * axis.stride, offset, position, taps, divisor)


@simd.step
def _unpack(arrays: Vector, scratch: Vector) -> tuple[Job, Buffers, Vector]:
    job = read(Job, argument(arrays, 0))
    addresses = [argument(arrays, position) for position in range(1, 6)]
    return job, Buffers(*addresses, workspace(scratch, job.scratch)), job.divisor.view(FLOAT64)


@simd.step
def _read_axis(job: Job, position: Vector) -> Axis:
    return read(Axis, job.outer, position)


@simd.step
def _read_tile(job: Job, position: Vector) -> Tile:
    return read(Tile, job.tiles, position)


@simd.step
def _add_layer(buffers: Buffers, layer: Vector, earlier: Vector, axis: Axis) -> None:
    steps = simd.from_scalars([axis.tap_step, axis.tap_index_step])
    entry = simd.load(buffers.layers + 16 * (layer - earlier), lanes=2)
    simd.store(buffers.layers + 16 * layer, entry + steps)


def walk(pool_row: Callable[..., None]) -> Callable[..., None]:
    """Make a kernel of ``pool_row(job, buffers, tile, row)``."""

    def pool(arrays: Any, scratch: Any, begin: Any, end: Any) -> None:
        job, buffers, base_divisor = _unpack(arrays, scratch)
        height = job.rows.count
        sheet_rows = job.planes * height
        store(buffers.layers, 0)
        store(buffers.layers + 8, 0)
        while begin < end:
            # A sheet is one tile of all the rows at one place on the outer axes.
            sheet, done = begin // sheet_rows, begin % sheet_rows
            todo = smaller(sheet_rows - done, end - begin)
            begin += todo
            place, tile = sheet // job.tile_count, _read_tile(job, sheet % job.tile_count)
            target = (place * sheet_rows + done) * job.row_length + tile.target
            sheet_limit = target + todo * job.row_length
            offset, position, layers, divisor = tile.source, tile.position, 1, base_divisor
            for number in range(job.outer_rank):
                axis = _read_axis(job, number)
                window = locate(axis, place % axis.count)
                place //= axis.count
                offset += window.offset
                position += window.position
                divisor *= window.divisor
                for layer in range(layers, layers * window.taps):
                    _add_layer(buffers, layer, layers, axis)
                layers *= window.taps
            plane, output = done // height, done % height
            offset += plane * job.plane_step
            position += plane * job.plane_index_step
            for number in range(todo):
                window = locate(job.rows, output)
                row = Row(
                    offset + window.offset,
                    position + window.position,
                    layers,
                    window.first,
                    window.taps,
                    divisor * window.divisor,
                    target,
                    sheet_limit if job.tile_count == 1 else target + tile.limit,
                    (number == 0) | (output == 0),
                )
                pool_row(job, buffers, tile, row)
                target += job.row_length
                output += 1
                if output == height:
                    output = 0
                    offset += job.plane_step
                    position += job.plane_index_step

    return pool
