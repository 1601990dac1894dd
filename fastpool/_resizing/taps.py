"""Fills an axis's table of taps. The lanes of a vector are neighbouring outputs."""

import copy
import functools
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments, Buffer
from .._runtime.compiler import compile_kernel
from .._runtime.launch import launcher
from .._runtime.layout import divide_round_up
from .._runtime.records import Count, Real, Record
from .._simd import Operand, Pointer, Variable, Vector
from .._spec.arguments import Array
from .._spec.dtypes import FLOAT32, FLOAT64, INT32, INT64
from .._spec.filters import FilterName
from .._spec.resizing import AxisResize
from . import tables
from .arithmetic import UINT8
from .filters import WEIGHTS
from .positions import Placing, narrowed, nearest_cells, pack_placing
from .store import Store
from .tables import HEADER, LOW_BITS, TableShape, Weights, pack_shape

LONG_WINDOW = 1024  # cells, beyond which neither int16 weights nor float32 sums are precise enough
_SURE_BITS = 14  # every weight is below 2, so it can have this many


class Taps:
    """The `AxisTaps` of a rule. A cell's centre is at its number plus a half, here."""

    def __init__(self, rule: AxisResize, length: int, store: Store) -> None:
        self.rule, self.length, self.store = rule, length, store
        self.outputs, self.first_output = rule.outputs, 0
        self.positions = positions = rule.positions(length)
        self.step = positions.step
        farthest = abs(positions.start) + abs(self.step) * self.outputs
        self.drift = 2 + int(farthest * (2**-20 if rule.is_single else 2**-48))
        filter, self.stretch = rule.method.filter, 1.0
        if rule.method.stretch:
            cells, outputs = rule.spacing(length)
            self.stretch = cells / outputs if cells > outputs else 1.0
        self.parameter = filter.a if filter.name == "cubic" else filter.radius
        self.support = filter.radius * self.stretch
        if filter.name == "area":
            self.parameter, self.support = self.step, (self.step + 1) / 2
        elif filter.name == "gaussian":  # rounding decides whether a tap on its cut-off counts
            self.support += 2**-8 + farthest * 2**-22
        self.width = math.ceil(2 * self.support) + (filter.name == "box")
        self.overhang = self.width - 1  # the most cells of a window that lie outside the axis
        if (
            self.width > LONG_WINDOW
            and self.width > length
            and rule.method.edge == "drop"
            and not rule.zero_taps
        ):
            self.width, self.overhang = length, 0  # or most of the table would be zeros
        self.has_lobes = filter.radius > 1
        self.weighs_bytes = (
            self.width <= LONG_WINDOW and filter.name != "nearest" and abs(filter.a) <= 1
        )

    def parts(self, most_outputs: int) -> list[tuple[int, Self]]:
        if self.outputs <= most_outputs or self.rule.precision == "running_sum":
            return [(0, self)]
        count = divide_round_up(self.outputs, most_outputs)
        parts: list[tuple[int, Self]] = []
        for number in range(count):
            part = copy.copy(self)
            part.first_output = self.outputs * number // count
            part.outputs = self.outputs * (number + 1) // count - part.first_output
            parts.append((part.first_output, part))
        return parts

    def cells(self) -> Callable[[], Array]:
        """Give a function that lists each output's nearest cell."""
        return nearest_cells(
            self.rule, self.positions, self.length, self.first_output, self.outputs, self.store
        )

    def table(self, weights: Weights) -> tuple[bytes, Callable[[], Array]]:
        shape, name = pack_shape(self, weights), self.rule.method.filter.name
        if name == "nearest":
            cells, real = self.cells(), np.dtype(f"f{weights.itemsize}")
            return shape, lambda: _single_taps(cells(), real)
        job = self._pack_job(shape, weights)
        return shape, functools.partial(self.store.table, (job, name), self._fill, job, weights)

    def _pack_job(self, shape: bytes, weights: Weights) -> bytes:
        rule, name = self.rule, self.rule.method.filter.name
        # Torch moves a position before the first cell onto it, so that the second is a zero tap.
        holds_position = rule.zero_taps and name == "linear" and not rule.method.stretch
        return _Job.pack(
            table=shape,
            placing=pack_placing(rule, self.positions),
            first_output=self.first_output,
            overhang=self.overhang,
            phases=rule.phases,
            least_centre=0.5 if holds_position else -self.support - 1,
            support=self.support,
            shrink=1 / self.stretch,
            parameter=self.parameter,
            sliver=self.length / self.stretch * 2**-50,
            clamps=rule.method.edge == "clamp",
            zero_taps=rule.zero_taps,
            float_bytes=0 if weights.most_bits else weights.itemsize,
            most_bits=weights.most_bits,
            balanced=weights.balanced,
            split=weights.split,
            ceiling=2.0**26 if weights.split else 32766.0 if weights.balanced else 32767.5,
        )

    def _fill(self, job: bytes, weights: Weights) -> Array:
        outputs, width = self.outputs, self.width
        # Several registers at once hide the latency of the divisions.
        lanes = 1 if width > LONG_WINDOW else 16 if simd.vector_bytes() > 16 else 8
        kernel = compile_kernel(_emit, self.rule.method.filter.name, lanes)
        tasks = divide_round_up(outputs, lanes)
        work = tasks, outputs * (width + 4) * 1e-9, 8 * lanes * width
        table = np.empty((tasks * lanes, weights.entry_bytes(width)), UINT8)
        launcher(kernel, job, *work)((table,))
        if weights.same_bits and weights.most_bits > _SURE_BITS:
            fewest = int(table[:, tables.BITS : tables.BITS + 4].view(INT32).min())
            job = self._pack_job(pack_shape(self, weights), weights._replace(most_bits=fewest))
            launcher(kernel, job, *work)((table,))
        return table


def _single_taps(cells: Array, real: np.dtype) -> Array:
    table = np.zeros(len(cells), [*HEADER.descr, ("weight", real)])
    table["first"], table["count"], table["weight"] = cells, 1, 1
    return table.view("u1")


class _Job(Record):
    table: TableShape
    placing: Placing
    first_output: Count
    overhang: Count
    phases: Real
    least_centre: Real
    support: Real  # how far from an output's centre the filter reaches, in cells
    shrink: Real  # turns a distance in cells into the filter's own
    parameter: Real
    sliver: Real  # a weight this small comes of rounding, and must not pass on a NaN
    clamps: Count
    zero_taps: Count
    float_bytes: Count  # of a weight, or 0 for integers
    most_bits: Count
    balanced: Count
    split: Count
    ceiling: Real  # a weight times 2**bits must be less. Balancing can add 1 to it


class _Arrays(NamedTuple):
    table: Buffer


class _Run(NamedTuple):
    """The cells of a window that are taps, and the largest of their weights."""

    first: Vector
    last: Vector
    largest: Vector


class _Block:
    """The outputs in one vector. Their weights wait in scratch, with a vector for each tap."""

    def __init__(self, arguments: Arguments, task: Vector, lanes: int) -> None:
        self.job = job = _Job.read(arguments.job)
        self.lanes, self.scratch = lanes, Pointer(arguments.scratch, FLOAT64)
        self.last_cell = (job.table.length - 1).astype(FLOAT64)
        table = arguments.buffers(_Arrays).table.pointer("u1")
        self.first_entry = table.at(task * lanes * job.table.entry_bytes)
        # Lanes past the last output repeat it, in entries that the table has to spare.
        numbers = simd.minimum(simd.arange(lanes, FLOAT64) + task * lanes, job.table.outputs - 1)
        self.centre = self._centre(numbers + job.first_output)
        window = simd.math("floor", self.centre - job.support + 0.5)
        self.window = simd.clamp(
            window, -job.overhang, job.table.length - job.table.width + job.overhang
        )

    def _centre(self, output: Vector) -> Vector:
        job = self.job
        centre = job.placing.position(output, 0.5)

        def stepped() -> Vector:
            return simd.math("rint", (centre - 0.5) * job.phases) / job.phases + 0.5

        return simd.maximum(
            simd.branch(job.phases > 0, stepped, lambda: centre, None), job.least_centre
        )

    def _distance(self, cell: Vector) -> Vector:
        """Give a cell's distance from the centre, in the filter's own unit."""
        cells, shrink = cell - self.centre + 0.5, self.job.shrink
        return simd.branch(
            self.job.placing.single > 0,
            lambda: narrowed(narrowed(cells) * narrowed(shrink)),
            lambda: cells * shrink,
            likely=None,
        )

    def _filled(self, value: float) -> Vector:
        return simd.full(value, FLOAT64, self.lanes)

    def scatter(self, offset: Operand, values: Vector) -> None:
        address = self.first_entry + offset
        for lane in range(self.lanes):
            simd.store(address, values[lane])
            address += self.job.table.entry_bytes

    def weigh(self, name: FilterName) -> _Run:
        """Leave each tap's weight in scratch, with the edges dealt with and a sum of 1."""
        job, lanes = self.job, self.lanes
        end = simd.math("floor", self.centre + job.support + 0.5)
        sums = Variable((self._filled(0),) * 3)
        for tap in simd.loop(0, job.table.width):
            cell, (below, inside, above) = self.window + tap, sums.get()
            weight = WEIGHTS[name](self._distance(cell), job.parameter)
            weight = simd.where((cell < end) & (abs(weight) > job.sliver), weight, 0)
            own = simd.where((cell >= 0) & (cell <= self.last_cell), weight, 0)
            self.scratch.store(tap * lanes, own)
            below += simd.where(cell < 0, weight, 0)
            sums.set((below, inside + own, above + simd.where(cell > self.last_cell, weight, 0)))
        below, inside, above = sums.get()
        below, above = below * job.clamps, above * job.clamps
        total = inside + below + above
        total = simd.where(total.equals(0), 1, total)
        run = Variable(_Run(self._filled(math.inf), self._filled(-1), self._filled(2**-30)))
        for tap in simd.loop(0, job.table.width):
            cell, (first, last, largest) = self.window + tap, run.get()
            weight = self.scratch.load(tap * lanes, lanes) + simd.where(cell.equals(0), below, 0)
            weight = (weight + simd.where(cell.equals(self.last_cell), above, 0)) / total
            self.scratch.store(tap * lanes, weight)
            exists = (cell >= 0) & (cell <= self.last_cell) & (cell < end)
            used = weight.differs(0) | exists & (job.zero_taps > 0)
            first = simd.where(used, simd.minimum(first, cell), first)
            run.set(_Run(first, simd.where(used, cell, last), simd.maximum(abs(weight), largest)))
        return run.get()

    def store_run(self, run: _Run) -> None:
        first = simd.where(run.last < 0, simd.maximum(self.window, 0), run.first)
        self.scatter(tables.FIRST, first.astype(INT64))
        self.scatter(tables.COUNT, simd.maximum(run.last + 1 - first, 0).astype(INT32))
        self.scatter(tables.SKIPPED, (first - self.window).astype(INT32))

    def store_floats(self, dtype: np.dtype) -> None:
        for tap in simd.loop(0, self.job.table.width):
            weight = self.scratch.load(tap * self.lanes, self.lanes).astype(dtype)
            self.scatter(HEADER.itemsize + tap * dtype.itemsize, weight)

    def store_integers(self, largest: Vector) -> None:
        job, width = self.job, self.job.table.width
        exponent = ((job.ceiling / largest).view(INT64) >> 52) - 1023
        bits = simd.clamp(exponent, 7, job.most_bits)
        scale, splits = (bits + 1023 << 52).view(FLOAT64), job.split > 0
        self.scatter(tables.BITS, bits.astype(INT32))

        def store(tap: Vector, weight: Vector) -> None:
            high = simd.where(splits, weight >> LOW_BITS, weight)
            self.scatter(HEADER.itemsize + 2 * tap, high.astype("i2"))
            with simd.when(splits):
                low = weight & 2**LOW_BITS - 1
                self.scatter(HEADER.itemsize + 2 * (width + 1 + tap), low.astype("i2"))

        owed = Variable(self._filled(0))  # what balancing carries from one tap to the next
        for tap in simd.loop(0, width):
            weight = self.scratch.load(tap * self.lanes, self.lanes) * scale
            wanted = simd.clamp(weight + owed.get(), -job.ceiling - 1, job.ceiling + 1)
            whole = simd.math("trunc", wanted + simd.math("copysign", 0.5, wanted))
            whole = simd.where(weight.equals(0), 0, whole)
            owed.set(simd.where(job.balanced > 0, wanted - whole, 0))
            store(tap, whole.astype(INT32))
        store(width, simd.full(0, INT32, self.lanes))


def _emit(arguments: Arguments, name: FilterName, lanes: int) -> None:
    for task in simd.loop(arguments.first_task, arguments.end_task):
        block = _Block(arguments, task, lanes)
        run, float_bytes = block.weigh(name), block.job.float_bytes
        block.store_run(run)
        for dtype in FLOAT64, FLOAT32:
            with simd.when(float_bytes.equals(dtype.itemsize)):
                block.store_floats(dtype)
        with simd.when(float_bytes.equals(0)):
            block.store_integers(run.largest)
