"""Lists the cells of each bin of a box, along one axis. All rules for boxes are here.

Positions are rounded step by step as the frameworks round them, since that decides how many samples
a bin has, and which of them lie outside.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._runtime.layout import round_up
from ..._simd import Pointer, Vector, where
from ..._spec.dtypes import FLOAT64, INT64
from ..._spec.regions import Align, Crop, Regions, Rule, WholeCells
from .job import BinAxis, Buffers, Job

_WORD = 8  # bytes, which hold any field of a list
_SPARE_SAMPLES = 2  # tried on each side of those that should lie inside, in case of rounding


def list_size(regions: Regions, length: int, bins: int) -> tuple[int, int]:
    """Give the most entries that a list can have, and its bytes."""
    if isinstance(regions.rule, Align) and not regions.rule.adaptive:
        capacity = 2 * bins * regions.samples
    else:  # two for each sample, and samples that adapt lie over half a pixel apart
        capacity = 4 * (length + 2) + 2 * bins * (2 * _SPARE_SAMPLES + 1)
    return capacity, round_up(_WORD * (2 * capacity + 2 * bins + 1), simd.CACHE_LINE)


class BinList:
    """For each bin, some entries: a cell's offset in bytes, and its weight."""

    def __init__(self, scratch: Vector, axis: BinAxis, real: np.dtype) -> None:
        self.axis, self.real, words = axis, real, Pointer(scratch + axis.scratch, INT64)
        self.offsets = words
        self.weights = Pointer(words.at(axis.capacity), real)
        self._starts = words.moved(2 * axis.capacity)
        self._partial = self._starts.moved(axis.bins + 1)
        self._count = simd.Variable(simd.integer(0))

    def span(self, number: Vector) -> tuple[Vector, Vector]:
        """Give the range of a bin's entries."""
        return self._starts.load(number), self._starts.load(number + 1)

    def is_partial(self, number: Vector) -> Vector:
        """Tell whether some of a bin's samples lie outside. Only `Align` records that."""
        return self._partial.load(number).differs(0)

    def filling(self) -> Iterator[Vector]:
        """Loop over the bins. What the body appends belongs to the bin."""
        self._count.set(simd.integer(0))
        self._starts.store(0, self._count.get())
        for number in simd.loop(0, self.axis.bins):
            yield number
            self._starts.store(number + 1, self._count.get())

    def mark_partial(self, number: Vector, partial: Vector) -> None:
        self._partial.store_raw(number, partial.astype(INT64))

    def append(self, cell: Vector, weight: simd.Operand) -> None:
        """Add an entry, for a cell that must be inside the axis."""
        count = self._count.get()
        with simd.when(count < self.axis.capacity, likely=True):
            self.offsets.store(count, cell * self.axis.step)
            self.weights.store(count, simd.full(weight, self.real))
            self._count.set(count + 1)

    def add(self, number: Vector, cell: Vector, weight: Vector) -> None:
        """Do as `append` does, but add to one of the bin's last two entries if it has the cell."""
        count, first, found = self._count.get(), self._starts.load(number), simd.integer(-1)
        for back in 1, 2:
            entry = simd.maximum(count - back, 0)
            same = (count - back >= first) & self.offsets.load(entry).equals(cell * self.axis.step)
            found = where(same, entry, found)
        simd.branch(
            found < 0,
            lambda: self.append(cell, weight),
            lambda: self.weights.store(found, self.weights.load(found) + weight),
            likely=None,
        )


def _align(rule: Align, job: Job, bins: BinList, low: Vector, high: Vector) -> None:
    shift, length = 0.5 if rule.aligned else 0, bins.axis.length
    start = low * job.scale - shift
    size = high * job.scale - shift - start
    width = (size if rule.aligned else simd.maximum(1, size)) / bins.axis.bins
    samples = simd.math("ceil", width) if rule.adaptive else job.samples.astype(bins.real)
    for number in bins.filling():
        corner = start + number.astype(bins.real) * width
        first, tries = simd.full(0, FLOAT64), simd.integer(job.samples)
        if rule.adaptive:  # an enormous box has countless samples, but few of them inside
            first, tries = _samples_near(corner, width / samples, samples, length)
        inside = simd.Variable(simd.integer(0))
        for turn in simd.loop(0, tries):
            position = corner + ((first + turn).astype(bins.real) + 0.5) * width / samples
            with simd.when((position >= -1) & (position <= length.astype(bins.real)), likely=True):
                inside.set(inside.get() + 1)
                for cell, weight in _neighbours(position, length):
                    if rule.largest:
                        bins.append(cell, weight)
                    else:
                        bins.add(number, cell, weight / samples)
        bins.mark_partial(number, samples > inside.get())


def _samples_near(
    corner: Vector, spacing: Vector, samples: Vector, length: Vector
) -> tuple[Vector, Vector]:
    """Give the first of a bin's samples that may lie on the axis, and how many may."""
    corner, samples = corner.astype(FLOAT64), simd.maximum(samples, 0).astype(FLOAT64)
    first = simd.clamp(simd.math("floor", (-1 - corner) / spacing) - _SPARE_SAMPLES, 0, samples)
    end = simd.clamp(simd.math("ceil", -(corner - length) / spacing) + _SPARE_SAMPLES, 0, samples)
    return first, simd.clamp(end - first, 0, 2 * (length + 2 + _SPARE_SAMPLES)).astype(INT64)


def _cell(position: Vector, end: Vector) -> Vector:
    """Round a position down, and bound it. NaN gives 0."""
    return simd.clamp(position.astype(FLOAT64), 0, end).astype(INT64)


def _neighbours(position: Vector, length: Vector) -> list[tuple[Vector, Vector]]:
    """Give the two cells of a linear sample, which is moved onto the axis, and their weights."""
    below = _cell(position, length - 1)
    fraction = where(below < length - 1, simd.maximum(position, 0) - below, 0)
    return [(below, 1 - fraction), (simd.minimum(below + 1, length - 1), fraction)]


def _whole_cells(rule: WholeCells, job: Job, bins: BinList, low: Vector, high: Vector) -> None:
    start, last = (_round_away(corner * job.scale) for corner in (low, high))
    width = simd.maximum(1, last - start + 1).astype(bins.real) / bins.axis.bins
    for number in bins.filling():
        first = start + simd.math("floor", width * number)
        end = start + simd.math("ceil", width * (number + 1))
        for cell in simd.loop(_cell(first, bins.axis.length), _cell(end, bins.axis.length)):
            bins.append(cell, 1)


def _round_away(value: Vector) -> Vector:
    """Round to a whole float64, with halves away from zero."""
    value = value.astype(FLOAT64)
    whole = simd.math("trunc", value)
    return whole + simd.math("trunc", 2 * (value - whole))


def _crop(rule: Crop, job: Job, bins: BinList, low: Vector, high: Vector) -> None:
    length, several = bins.axis.length, bins.axis.bins > 1
    start = where(several, low, (low + high) * 0.5) * (length - 1)
    spacing = where(several, (high - low) * (length - 1) / (bins.axis.bins - 1), 0)
    for number in bins.filling():
        position = start + spacing * number
        with simd.when((position >= 0) & (position <= length - 1), likely=True):
            if rule.nearest:
                bins.append(_cell(_round_away(position), length - 1), 1)
            else:
                (below, near), (above, far) = _neighbours(position, length)
                bins.append(below, near)
                with simd.when(far > 0, likely=True):
                    bins.append(above, far)


_RULES: dict[type, Callable[[Any, Job, BinList, Vector, Vector], None]] = {
    Align: _align,
    WholeCells: _whole_cells,
    Crop: _crop,
}


def list_box(
    arguments: Arguments, job: Job, rule: Rule, real: np.dtype, box: Vector
) -> tuple[Vector, BinList, BinList]:
    """Give the address of a box's image, and the lists of its rows and of its columns."""
    buffers = arguments.buffers(Buffers)
    fields = buffers.boxes.pointer(FLOAT64).moved(5 * box)
    for direction in simd.loop(0, 2):  # a loop, so that the rule is compiled once
        axis = BinAxis.read(arguments.job, direction)
        low, high = (fields.load(column - direction).astype(real) for column in (2, 4))
        _RULES[type(rule)](rule, job, BinList(arguments.scratch, axis, real), low, high)
    image = buffers.features.pointer("u1").at(fields.load(0).astype(INT64) * job.item_step)
    rows, columns = (BinList(arguments.scratch, axis, real) for axis in (job.rows, job.columns))
    return image, rows, columns
