"""Moves a reducer's states in from the source, through scratch memory, and out to the results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .. import _simd as simd
from .._runtime.arguments import Arguments
from .._simd import Operand, Pointer, Variable, Vector
from .._spec.dtypes import BOOL, FLOAT64
from .job import Job, Traits
from .reducers.base import Alarm, Cells, Context, Divisor, Reducer, State
from .walk import Block, Layers, Place, walk

NO_SCRIBBLING = -(2**62)  # as the limit of a store


class Source(NamedTuple):
    """Input elements, and their mask if they have one."""

    values: Pointer
    mask: Pointer | None

    def moved(self, offset: Operand) -> Source:
        return Source(self.values.moved(offset), self.mask and self.mask.moved(offset))

    def prefetch(self, offset: Operand, count: int = 1) -> None:
        for pointer in filter(None, self):
            pointer.prefetch(offset, count)


class LaneMask:
    """Some lanes of a vector, in a form that is cheap to apply in every turn of a loop."""

    def __init__(self, mask: Vector, itemsize: int) -> None:
        bits = -mask.astype(f"i{itemsize}")
        # Without the fence, LLVM would compare anew wherever the mask is used.
        self.bits = simd.math("arithmetic.fence", bits.view("f4")).view(bits.dtype)

    def keep(self, value: Vector, other: float = 0) -> Vector:
        """Put `other` in the remaining lanes."""
        bits = self.bits.astype(f"i{value.dtype.itemsize}")
        if other == 0:
            return (value.view(bits.dtype) & bits).view(value.dtype)
        if value.dtype.itemsize >= 4:
            return simd.where(bits < 0, value, other)
        others = simd.full(other, value.dtype, value.lanes)  # x86 blends nothing between 1 and 4
        return simd.where(bits.view("i1") < 0, value.view("i1"), others.view("i1")).view(
            value.dtype
        )


class Lines:
    """States in scratch memory, addressed by lane. Each part has `capacity` lanes of its own."""

    def __init__(self, reducer: Reducer, address: Vector, capacity: Vector) -> None:
        self._pointers = []
        for part in reducer.parts:
            self._pointers.append(Pointer(address, part.dtype))
            address = address + capacity * part.dtype.itemsize
        self._reducer, self.end = reducer, address

    def load(self, offset: Operand, lanes: int) -> State:
        return tuple(pointer.load_raw(offset, lanes) for pointer in self._pointers)

    def store(self, offset: Operand, state: State) -> None:
        for pointer, part in zip(self._pointers, state, strict=True):
            pointer.store_raw(offset, part)

    def clear(self, start: Operand, stop: Operand) -> None:
        """Fill with the identity, and up to a register further."""
        lanes = simd.lanes_of(self._reducer.accumulator)
        for at in simd.loop(start, stop, lanes):
            self.store(at, self._reducer.identity(lanes))


class Reduction:
    """A job with its reducer: what each loop order is written in terms of."""

    def __init__(self, arguments: Arguments, traits: Traits, reducer: Reducer) -> None:
        self.job = job = Job(arguments, traits, reducer.indexed)
        self.reducer, self.context = reducer, Context(job.header.constants, Alarm())
        self.lowest, self.limit = job.source_bounds()
        mask = job.buffers.source_mask.pointer(BOOL, self.limit) if traits.masked else None
        self.source = Source(job.buffers.source.pointer(traits.source, self.limit), mask)
        self.index_dtype = f"i{reducer.accumulator.itemsize}"

    def blocks(self, tiles: Operand, most_rows: Operand) -> Iterator[Block]:
        return walk(self.job, tiles, most_rows, self.gave_up)

    def gave_up(self) -> Vector:
        return self.context.alarm.has_sounded()

    def lane_indices(self, lanes: int, channels: int, first: int = 0) -> Vector | None:
        """Give the indices of a row's elements from `first` on, for a known number of channels."""
        if not self.reducer.indexed:
            return None
        pixel, channel = (
            simd.constant(numbers, self.index_dtype)
            for numbers in zip(
                *(divmod(lane, channels) for lane in range(first, first + lanes)), strict=True
            )
        )
        return pixel * self.job.columns.index_step + channel * self.job.channels.index_step

    def row_indices(self, first: Vector, lanes: int) -> Vector | None:
        """Give the indices of a row's elements from `first` on, for any number of channels."""
        if not self.reducer.indexed:
            return None
        channels, columns = self.job.channels, self.job.columns
        # No CPU divides vectors of integers. The half keeps rounding from crossing a whole number.
        elements = simd.arange(lanes, FLOAT64) + (first.astype(FLOAT64) + 0.5)
        pixel = (elements * (1 / channels.length.astype(FLOAT64))).astype(self.index_dtype)
        channel = simd.arange(lanes, self.index_dtype) + first - pixel * channels.length
        return pixel * columns.index_step + channel * channels.index_step

    def read(
        self,
        place: Place,
        lanes: int,
        lane_indices: Vector | None,
        count: Vector | None = None,
        source: Source | None = None,
    ) -> State:
        """Lift neighbouring elements. Lanes from `count` on hold nothing of use.

        The caller must `inspect` each cell at least once, or `fold_cells` it.
        """
        values, mask = source or self.source
        cells = Cells(
            values.load(place.offset, lanes, count),
            mask.load(place.offset, lanes, count).astype(BOOL) if mask else None,
            None if lane_indices is None else lane_indices + place.position,
        )
        return self.reducer.lift(cells, self.context)

    def inspect(self, lifted: Sequence[State]) -> None:
        self.reducer.inspect(lifted, self.context)

    def fold_cells(self, lifted: Sequence[State]) -> State:
        self.inspect(lifted)
        return self.reducer.fold(lifted)

    def lift_total(self, cells: Sequence[Vector]) -> State:
        """Add a power of two of vectors in pairs, for a reducer that `adds_narrow_first`."""
        while len(cells) > 1:
            cells = [a + b for a, b in zip(cells[::2], cells[1::2], strict=True)]
        return self.reducer.lift(Cells(cells[0]), self.context)

    def add(self, total: Variable[State], state: State) -> None:
        total.set(self.reducer.combine(total.get(), state))

    def fold_rows(
        self,
        total: State,
        layers: Layers,
        top: Place,
        rows: Operand,
        lane_indices: Vector | None,
        count: Vector,
        ahead: Operand,
    ) -> State:
        """Add to `total` what lies at `top` and in the rows under it, and prefetch `ahead`.

        Lanes from `count` on hold nothing of use.
        """
        lanes, extent = total[0].lanes, self.job.rows

        def fold(count: Vector | None) -> State:
            folded = Variable(total)
            for row in simd.loop(0, rows):  # outermost, so that a fold can resume at any row
                down = row * extent.dilation
                for place in layers.each(top.moved(down * extent.step, down * extent.index_step)):
                    self.source.prefetch(place.offset + ahead, lanes)
                    self.add(
                        folded, self.fold_cells([self.read(place, lanes, lane_indices, count)])
                    )
            return folded.get()

        reach = simd.maximum((rows - 1) * extent.dilation * extent.step, 0) + layers.highest
        fits = top.offset + reach + lanes <= self.limit
        return simd.branch(fits, lambda: fold(None), lambda: fold(count))

    def lane_mask(self, start: Operand, stop: Operand, lanes: int) -> LaneMask:
        """Make the mask of the lanes from `start` up to `stop`, either of which may lie outside."""
        itemsize = self.reducer.accumulator.itemsize
        numbers = simd.arange(lanes, f"u{itemsize}" if lanes < 256 else f"u{max(itemsize, 2)}")
        numbers = numbers.view(f"i{itemsize}") if itemsize > 1 else numbers
        start, stop = (simd.clamp(simd.integer(end), 0, lanes) for end in (start, stop))
        return LaneMask((numbers >= start) & (numbers < stop), itemsize)

    def only(self, mask: LaneMask, state: State) -> State:
        """Put the identity in the lanes outside a mask."""
        pairs = zip(state, self.reducer.parts, strict=True)
        return tuple(mask.keep(vector, part.identity) for vector, part in pairs)

    def combine_only(self, mask: LaneMask | None, state: State, total: State) -> State:
        """Combine the lanes of a state that are in a mask, if there is one, with a total."""
        if mask and self.reducer.drops_nan:  # which is cheaper than a blend
            state = ((state[0].view(mask.bits.dtype) | ~mask.bits).view(state[0].dtype),)
        elif mask:
            state = self.only(mask, state)
        return self.reducer.combine(state, total)

    def divisor(self, block: Block, rows: Operand, columns: Operand, lanes: int) -> Vector:
        """Multiply the dimensions' shares of a divisor. That of the columns may be a vector."""
        dtype = self.reducer.divisor_dtype
        return simd.full(columns, dtype, lanes) * (block.divisor * rows).astype(dtype)

    def write(
        self,
        target: Vector,
        state: State,
        divisor: Divisor,
        count: Vector | None = None,
        limit: Operand = NO_SCRIBBLING,
    ) -> None:
        """Finish a state, and store its first `count` lanes. That may scribble up to `limit`."""
        buffers, traits = self.job.buffers, self.job.traits
        dtypes = traits.values, traits.indices, BOOL if traits.masked else None
        results = iter(self.reducer.finish(state, divisor, self.context))
        for buffer, dtype in zip(
            (buffers.values, buffers.indices, buffers.mask), dtypes, strict=True
        ):
            if dtype is not None:
                buffer.pointer(dtype, limit).store(target, next(results), count)


def copy_within(
    pointer: Pointer, offset: Vector, lanes: int, lowest: Vector, limit: Vector
) -> Pointer:
    """Point at `lanes` elements, or at a copy if some lie outside the array. Those are litter."""

    def through_copy() -> Vector:
        spare = Pointer(simd.stack(lanes * pointer.dtype.itemsize), pointer.dtype)
        for lane in simd.loop(0, lanes):
            spare.store_raw(lane, pointer.load_raw(simd.clamp(offset + lane, lowest, limit - 1)))
        return spare.address

    fits = (offset >= lowest) & (offset + lanes <= limit)
    return Pointer(simd.branch(fits, lambda: pointer.at(offset), through_copy), pointer.dtype)


def shuffled(state: State, lanes: Sequence[int], second: State | None = None) -> State:
    """Do a `simd.shuffle` of every part."""
    pairs = zip(state, second or state, strict=True)
    return tuple(simd.shuffle(a, lanes, b) for a, b in pairs)


def pinned(state: State) -> State:
    """Keep LLVM from merging the shuffle that made a state with what follows, as it does badly."""
    floats = (part.dtype.kind == "f" for part in state)
    return tuple(
        simd.math("arithmetic.fence", p) if f else p for p, f in zip(state, floats, strict=True)
    )


def joined(states: Sequence[State]) -> State:
    return tuple(simd.concatenate(parts) for parts in zip(*states, strict=True))


def lanes_of_pixels(pixels: Iterable[int], channels: int) -> list[int]:
    return [pixel * channels + channel for pixel in pixels for channel in range(channels)]
