"""The traversal that all pooling loops share.

A loop cuts each row of the result into tiles. One tile of all the rows and planes, at one place on
the outer dimensions, is a *sheet*. A task is an even share of all the sheets' rows, and `walk`
hands those to the loop in *blocks*.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .. import _simd as simd
from .._simd import Operand, Variable, Vector
from .._spec.dtypes import FLOAT64
from .job import TASK_BITS, Job

LAYER_BYTES = 16  # for each layer of a window, in the table at the start of scratch memory


class Place(NamedTuple):
    """A cell of the source."""

    offset: Vector  # in elements
    position: Vector  # its index, as the caller is to be told it

    def moved(self, offset: Operand, position: Operand) -> "Place":
        return Place(self.offset + offset, self.position + position)


@dataclass(frozen=True)
class Layers:
    """The cells of a window along the outer dimensions. Each is a plane's worth of rows."""

    count: Vector | None  # None if windows have one layer, as is known while compiling
    table: Vector  # of each one's offset and index, from those of the first
    lowest: Vector  # offset
    highest: Vector

    def each(self, first: Place) -> Iterator[Place]:
        """Loop over a cell's place in every layer."""
        if self.count is None:
            yield first
            return
        for layer in simd.loop(0, self.count):
            yield first.moved(*self.place(layer))

    def place(self, layer: Operand) -> Place:
        entry = self.table + LAYER_BYTES * layer
        return Place(simd.load(entry), simd.load(entry + 8))


@dataclass(frozen=True)
class Block:
    """The same rows of some neighbouring planes. If there are several planes, they are whole."""

    job: Job
    tile: Vector
    first_row: Vector
    rows: Vector
    planes: Vector
    origin: Place  # the first plane's row 0 and column 0, in the first layer
    target: Vector  # the offset in the results of the first row's column 0
    layers: Layers
    divisor: Vector  # the outer dimensions' share and the caller's, as a float64
    ahead: Vector  # how far on in the source the next block most likely is
    opens_sheet: Vector  # whether the block before was of another sheet, or there was none

    @property
    def end_target(self) -> Vector:
        return self.target + self.planes * self.rows * self.job.row_length

    def plane(self, number: Vector) -> tuple[Place, Vector]:
        """Give a plane's `origin` and `target`."""
        planes, outputs = self.job.planes, self.rows * self.job.row_length
        origin = self.origin.moved(number * planes.step, number * planes.index_step)
        return origin, self.target + number * outputs


def divide_round_up(count: Vector, divisor: Operand) -> Vector:
    """Divide numbers that are not negative."""
    return (count + divisor - 1) / divisor


def walk(
    job: Job, tiles: Operand, most_rows: Operand, stops: Callable[[], Vector] | None = None
) -> Iterator[Block]:
    """Loop over the tasks' blocks, of up to `most_rows` in all, or until `stops` gives true."""
    height, arguments = job.rows.outputs, job.arguments
    sheet_rows = job.planes.length * height
    all_rows = job.places * tiles * sheet_rows
    at = Variable(all_rows * arguments.first_task >> TASK_BITS)
    end = all_rows * arguments.end_task >> TASK_BITS
    most_planes = simd.integer(most_rows) / height
    band = divide_round_up(height, divide_round_up(height, most_rows))  # so that they come out even

    row_advance, next_sheet = job.rows.advance(), job.planes.step
    if job.traits.layered:
        next_sheet = job.outer(simd.integer(0)).advance()

    def until(stop: Vector) -> Callable[[], Vector]:
        return lambda: (at.get() < stop) & ~stops() if stops else at.get() < stop

    for _ in simd.loop_while(until(end)):
        start = at.get()
        sheet, done = start / sheet_rows, start % sheet_rows
        stop, place = simd.minimum(start - done + sheet_rows, end), sheet / tiles
        origin, layers, divisor = _locate_outer(job, place)
        position = Variable((done / height, done % height))
        for _ in simd.loop_while(until(stop)):
            (plane, row), left = position.get(), stop - at.get()
            planes = simd.where(row > 0, 0, simd.minimum(left / height, most_planes))
            rows = simd.minimum(simd.minimum(height - row, left), band)
            planes, more = simd.maximum(planes, 1), row + rows < height
            onward = simd.where(
                plane + planes < job.planes.length, planes * job.planes.step, next_sheet
            )
            yield Block(
                job=job,
                tile=sheet % tiles,
                first_row=row,
                rows=rows,
                planes=planes,
                origin=origin.moved(plane * job.planes.step, plane * job.planes.index_step),
                target=(place * sheet_rows + plane * height + row) * job.row_length,
                layers=layers,
                divisor=divisor,
                ahead=simd.where(more, rows * row_advance, onward - row * row_advance),
                opens_sheet=at.get().equals(start),
            )
            at.set(at.get() + planes * rows)
            position.set((simd.where(more, plane, plane + planes), simd.where(more, row + rows, 0)))


def _locate_outer(job: Job, place: Vector) -> tuple[Place, Layers, Vector]:
    """Find the window at a place on the outer dimensions, and fill in the table of its layers."""
    zero, table = simd.integer(0), job.arguments.scratch
    rest, origin = Variable(place), Variable(Place(zero, zero))
    divisor = Variable(simd.full(job.header.constants.divisor, FLOAT64))
    layers, bounds = Variable(simd.integer(1)), Variable((zero, zero))
    if job.traits.layered:
        simd.store(table, simd.full(0, "i8", 2))
    for number in simd.loop(0, job.header.outer_rank):
        outer = job.outer(number)
        first = rest.get() % outer.outputs
        rest.set(rest.get() / outer.outputs)
        if job.traits.layered:
            first, taps, share = outer.taps(first)
            steps = outer.dilation * outer.step, outer.dilation * outer.index_step
            earlier = layers.get()
            for layer in simd.loop(earlier, earlier * taps):
                source = simd.load(table + LAYER_BYTES * (layer - earlier), "i8", 2)
                simd.store(table + LAYER_BYTES * layer, source + simd.from_scalars(steps))
            layers.set(earlier * taps)
            divisor.set(divisor.get() * share)
            (low, high), reach = bounds.get(), simd.maximum(taps - 1, 0) * steps[0]
            bounds.set((low + simd.minimum(reach, 0), high + simd.maximum(reach, 0)))
        origin.set(origin.get().moved(first * outer.step, first * outer.index_step))
    count = layers.get() if job.traits.layered else None
    return origin.get(), Layers(count, table, *bounds.get()), divisor.get()
