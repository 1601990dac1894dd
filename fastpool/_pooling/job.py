"""What a plan tells a pooling kernel, and how the kernel reads that.

The plan's bytes are a `Header`, a `Placement` for each dimension, any listed windows, and the
loop's own settings. They hold no lengths: the kernel finds those in its arrays.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments, Buffer
from .._runtime.records import Bits, Bytes, Count, Record
from .._simd import Operand, Vector
from .._spec.arguments import Shape
from .._spec.dtypes import is_float
from .._spec.pooling import Pooling
from .._spec.windows import (
    AdaptiveWindows,
    ListedWindows,
    SlidingWindows,
    Taps,
    TransposedWindows,
    Windows,
)
from .reducers.base import Constants
from .view import Dimension, View

TASK_BITS = 10
TASKS = 1 << TASK_BITS  # equal shares of a job, whatever its size
_FIRST_OUTER = 4  # after channels, columns, rows and planes


class Buffers(NamedTuple):
    """The arrays of a launch, of which those that a call lacks are None."""

    source: Any
    values: Any  # dense, in the source's memory order, as are the other results
    source_mask: Any = None  # with the source's steps
    indices: Any = None
    mask: Any = None


@dataclass(frozen=True)
class Traits:
    """What all the loops specialise on, apart from the reducer."""

    source: np.dtype  # as stored
    values: np.dtype
    indices: np.dtype | None
    masked: bool
    uneven: (
        Literal["adaptive", "listed", "transposed"] | None
    )  # the windows that do not slide, if there are any
    dilated: bool
    layered: bool
    counts: bool  # a divisor counts each window's cells


class Placement(Record):
    """A dimension. The first two fields have a bit for each axis."""

    axes: Bits
    faster_indexed_axes: Bits  # their lengths multiply to the dimension's step in an index
    indexed: Count  # 0 or 1, as is `uneven`
    uneven: Count
    listing: Bytes  # where in the job any listed windows are, as pairs of (start, size)
    size: Count
    stride: Count
    dilation: Count
    before: Count
    counted_before: Count
    counted_after: Count
    tap_gap: Count  # as the dilation, unless the windows are transposed
    inverse_stride: Count


class Header(Record):
    rank: Count  # of the arrays
    outer_rank: Count
    outer_axes: Bits
    settings: Bytes  # where in the job those of the loop start
    constants: Constants


class LayerTable(Record):
    """If windows have layers, this comes before the loop's settings."""

    size: Bytes


def _axis_bits(axes: Iterable[int]) -> int:
    return _signed(sum(1 << axis for axis in axes))


def _signed(bits: int) -> int:
    return (bits + 2**63) % 2**64 - 2**63


def _cell_bits(cell: float | None, source: np.dtype) -> int:
    if cell is None:
        return 0
    return int(np.float64(cell).view("i8")) if is_float(source) else _signed(int(cell))


def pack_job(
    pooling: Pooling,
    source: np.dtype,
    view: View,
    all_windows: Sequence[Windows | TransposedWindows],
    rank: int,
) -> bytes:
    """Lay out a job, up to the loop's settings. There are windows for each of the dimensions."""
    placements, listings = b"", b""
    end = Header.nbytes + len(view.dimensions) * Placement.nbytes
    for dimension, windows in zip(view.dimensions, all_windows, strict=True):
        placements += _pack_placement(dimension, windows, pooling.index_axes, end + len(listings))
        if isinstance(windows, ListedWindows):
            listings += np.stack([windows.starts, windows.sizes], -1).astype("i8").tobytes()
    constants = Constants.pack(
        divisor=1 if pooling.divisor is None else pooling.divisor,
        exponent=pooling.exponent,
        min_count=pooling.min_count,
        volume=pooling.volume,
        fill=_cell_bits(pooling.fill, source),
        nodata=_cell_bits(pooling.nodata, source),
        quantile=pooling.quantile,
        ddof=pooling.ddof,
    )
    header = Header.pack(
        rank=rank,
        outer_rank=len(view.outer),
        outer_axes=_axis_bits(axis for dimension in view.outer for axis in dimension.axes),
        settings=end + len(listings),
        constants=constants,
    )
    return header + placements + listings


def _pack_placement(dimension: Dimension, windows: Any, indexed: Shape, listing: int) -> bytes:
    is_indexed = bool(dimension.axes) and dimension.axes[-1] in indexed
    faster = indexed[indexed.index(dimension.axes[-1]) + 1 :] if is_indexed else ()
    sliding = windows.forward if isinstance(windows, TransposedWindows) else windows
    sliding = sliding if isinstance(sliding, SlidingWindows) else SlidingWindows(0, 0, 1)
    return Placement.pack(
        axes=_axis_bits(dimension.axes),
        faster_indexed_axes=_axis_bits(faster),
        indexed=is_indexed,
        uneven=sliding is not windows,
        listing=listing,
        size=sliding.size,
        stride=sliding.stride,
        dilation=sliding.dilation,
        before=sliding.before,
        counted_before=sliding.counted_before,
        counted_after=sliding.counted_after,
        tap_gap=windows.dilation,
        inverse_stride=getattr(windows, "inverse_stride", 0),
    )


def _each_axis(bits: Vector) -> Iterator[Vector]:
    left = simd.Variable(simd.integer(bits))
    for _ in simd.loop_while(lambda: left.get().differs(0)):
        others = left.get() & left.get() - 1
        yield simd.math("ctpop", (left.get() ^ others) - 1)
        left.set(others)


def _product(array: Buffer, axes: Vector) -> Vector:
    product = simd.Variable(simd.integer(1))
    for axis in _each_axis(axes):
        product.set(product.get() * array.length(axis))
    return product.get()


class _Column(NamedTuple):
    """One number of each pair in a table."""

    address: Vector

    def __getitem__(self, row: Any) -> Any:
        return simd.load(self.address + 16 * row)


class Extent:
    """A dimension, in a kernel that is being compiled."""

    def __init__(self, job: Job, number: Operand) -> None:
        self._job, self._placement = job, Placement.read(job.address + Header.nbytes, number)
        placement, source = self._placement, job.buffers.source
        found = simd.Variable((simd.integer(1), simd.integer(1), simd.integer(0)))
        for axis in _each_axis(placement.axes):
            (length, outputs, stride), other = found.get(), source.stride(axis)
            # An axis of length 1 may have any stride. Of the others, the fastest has the step.
            faster = (source.length(axis) > 1) & (length.equals(1) | (abs(other) < abs(stride)))
            outputs *= job.buffers.values.length(axis)
            found.set((length * source.length(axis), outputs, simd.where(faster, other, stride)))
        self.length, self.outputs, stride = found.get()
        self.step = stride // job.traits.source.itemsize  # in elements of the source
        self.dilation: Operand = placement.tap_gap if job.traits.dilated else 1
        self.slides = placement.uneven.equals(0) | (job.traits.uneven is None)
        self.index_step = simd.integer(0)
        if job.needs_indices:
            self.index_step = _product(source, placement.faster_indexed_axes) * placement.indexed

    def sliding(self, size: int = 0, stride: int = 0) -> SlidingWindows:
        """Give the windows, if they slide. A `size` or `stride` that is known saves work."""
        given = self._placement
        steps = size or given.size, stride or given.stride, self.dilation, given.before
        counted = given.counted_before, given.counted_after
        return SlidingWindows(self.length, self.outputs, *steps, *counted)

    def advance(self) -> Vector:
        """Give about how many elements lie from one window to the next."""
        if self._job.traits.uneven is None:
            return self._placement.stride * self.step
        average = self.length / self.outputs
        return simd.where(self.slides, self._placement.stride, average) * self.step

    def _uneven(self) -> Windows | TransposedWindows:
        traits, given = self._job.traits, self._placement
        if traits.uneven == "adaptive":
            return AdaptiveWindows(self.length, self.outputs)
        if traits.uneven == "listed":
            listing = self._job.address + given.listing
            return ListedWindows(self.length, self.outputs, _Column(listing), _Column(listing + 8))
        steps = given.size, given.stride, given.dilation if traits.dilated else 1, given.before
        forward = SlidingWindows(self.outputs, self.length, *steps)
        return TransposedWindows(forward, self.dilation, given.inverse_stride)

    def taps(self, output: Vector) -> Taps:
        """Locate a window of any kind."""
        traits = self._job.traits
        if traits.uneven is None:
            taps = self.sliding().taps(output)
        else:
            arms = lambda: self.sliding().taps(output), lambda: self._uneven().taps(output)
            taps = simd.branch(self.slides, *arms, likely=None)
        return taps if traits.counts else taps._replace(divisor=simd.integer(1))


class Job:
    """A job and its arrays, in a kernel that is being compiled."""

    def __init__(self, arguments: Arguments, traits: Traits, needs_indices: bool) -> None:
        self.arguments, self.traits, self.needs_indices = arguments, traits, needs_indices
        self.address, self.buffers = arguments.job, arguments.buffers(Buffers)
        self.header = Header.read(self.address)
        self.settings = self.address + self.header.settings
        self.channels, self.columns, self.rows, self.planes = (
            Extent(self, number) for number in range(_FIRST_OUTER)
        )
        self.row_length = self.columns.outputs * self.channels.length  # of the results
        self.places = _product(self.buffers.values, self.header.outer_axes)
        self.scratch = arguments.scratch  # the loop's own, after any table of layers
        if traits.layered:
            self.scratch += LayerTable.read(self.settings).size
            self.settings += LayerTable.nbytes

    def outer(self, number: Vector) -> Extent:
        return Extent(self, _FIRST_OUTER + number)

    def source_bounds(self) -> tuple[Vector, Vector]:
        """Give the offset of the source's lowest element, and that just past its highest."""
        source, bounds = self.buffers.source, simd.Variable((simd.integer(0), simd.integer(1)))
        for axis in simd.loop(0, self.header.rank):
            reach = (source.length(axis) - 1) * source.stride(axis) // self.traits.source.itemsize
            low, high = bounds.get()
            bounds.set((low + simd.minimum(reach, 0), high + simd.maximum(reach, 0)))
        return bounds.get()
