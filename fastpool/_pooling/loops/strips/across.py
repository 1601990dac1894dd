"""Across a strip: loads an input row, and folds the taps that lie along it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .... import _simd as simd
from ...._simd import Operand, Pointer, Vector
from ...reducers.base import Divisor, State
from ...states import LaneMask, Reduction, Source, joined, lanes_of_pixels, pinned, shuffled
from ...walk import Place
from .form import Form

# What is kept of an input row. At stride 1 its taps are already folded, and otherwise not yet.
Row = list[State]


class Edge(NamedTuple):
    """What sets apart a strip at the end of a row."""

    masks: list[LaneMask | None]  # for each load
    divisors: list[Vector]  # the columns' share, for each vector of outputs


class Across:
    def __init__(self, reduction: Reduction, form: Form) -> None:
        self.reduction, self.form, self.reducer = reduction, form, reduction.reducer
        self.job = job = reduction.job
        self.columns = job.columns.sliding(form.taps, form.stride)
        self.channels: Operand = form.channels or job.channels.length
        self.tap_step: Operand = (form.dilation or job.columns.dilation) * self.channels
        self.reach = self._offsets(self.tap_step)[-1] + form.lanes  # of a row's loads
        # Sums of small integers take neighbouring pixels in pairs as they widen them.
        narrow = job.traits.source.itemsize < min(self.reducer.accumulator.itemsize, 4)
        self.adds_pairs = self.reducer.adds_integers and narrow and form.halves

    def _offsets(self, tap_step: Operand) -> Sequence[Operand]:
        """Give where each load of a row starts. At stride 1, those of one tap are together."""
        form = self.form
        if form.stride > 1:
            return form.loads
        starts = range(0, form.width, form.lanes)
        return [tap * tap_step + start for tap in range(form.taps) for start in starts]

    def first_element(self, output: Vector) -> Vector:
        """Give the element of a row at which the windows of a strip begin. It may be padding."""
        return output * self.form.stride - self.columns.before * self.channels

    def edge(self, output: Vector) -> Edge:
        form, first = self.form, self.first_element(output)
        length = self.columns.length * self.channels
        masks: list[LaneMask | None] = [
            self.reduction.lane_mask(-first - offset, length - first - offset, form.lanes)
            for offset in self._offsets(self.tap_step)
        ]
        if form.centred:  # what the middle taps read off the row reaches no output
            middle = form.taps // 2 * form.vectors
            masks[middle : middle + form.vectors] = [None] * form.vectors
        starts = range(0, form.width, form.lanes)
        return Edge(masks, [self._divisors(first, range(at, at + form.lanes)) for at in starts])

    def _divisors(self, first: Vector, outputs: range) -> Vector:
        """Count the taps of some outputs' windows that their divisors count."""
        form, columns, dtype = self.form, self.columns, self.reducer.divisor_dtype
        if not self.job.traits.counts:
            return simd.full(1, dtype, form.lanes)
        rests = [output % (form.channels or 1) for output in outputs]
        starts = [
            (output - rest) * form.stride + rest
            for output, rest in zip(outputs, rests, strict=True)
        ]
        elements, total = simd.constant(starts, "i4"), simd.full(0, "i4", form.lanes)
        ends = -columns.counted_before, columns.length + columns.counted_after
        for tap in range(form.taps):
            shift = first + tap * self.tap_step
            low, high = (simd.clamp(end * self.channels - shift, 0, 2**30) for end in ends)
            total += ((elements >= low) & (elements < high)).astype("i4")
        return total.astype(dtype)

    def is_inside(self, offset: Vector) -> Vector:
        """Tell whether all the loads of a row stay inside the array."""
        return (offset >= self.reduction.lowest) & (offset + self.reach <= self.reduction.limit)

    def nothing(self) -> Row:
        """Give a row of padding."""
        form = self.form
        count = form.vectors if form.stride == 1 else len(form.loads) // (1 + self.adds_pairs)
        return [self.reducer.identity(form.lanes)] * count

    def read(self, place: Place, edge: Edge | None, ahead: Vector | None) -> Row:
        """Read a row, and prefetch `ahead`. Without that, mind the array's ends instead."""
        form, reduction = self.form, self.reduction
        source, tap_step = reduction.source.moved(place.offset), self.tap_step
        if ahead is not None:
            source.prefetch(ahead, form.width * form.stride)
        elif edge:
            source, tap_step = self._within_array(source, place.offset)
        offsets = self._offsets(tap_step)
        masks = edge.masks if edge else [None] * len(offsets)
        if self.adds_pairs:
            return self._read_pairs(source.values, masks)
        loaded = []
        for number, offset in enumerate(offsets):
            tap, vector = divmod(number, form.vectors) if form.stride == 1 else (0, 0)
            first = vector * form.lanes if form.stride == 1 else form.loads[number]
            indices = reduction.lane_indices(form.lanes, form.channels, first)
            indices = None if indices is None else indices + place.position
            position = tap * self.columns.dilation * self.job.columns.index_step
            loaded.append(
                reduction.read(
                    Place(simd.integer(offset), position), form.lanes, indices, None, source
                )
            )
        if form.stride > 1:  # the strip to the right has the loads past its own first
            reduction.inspect(loaded if edge else loaded[: form.stride * form.vectors])
            return loaded
        columns = range(form.vectors)
        return [
            self._fold_taps(loaded[n :: form.vectors], masks[n :: form.vectors]) for n in columns
        ]

    def _fold_taps(self, taps: Sequence[State], masks: Sequence[LaneMask | None]) -> State:
        reduction, middle = self.reduction, self.form.taps // 2
        reduction.inspect([taps[middle]] if self.form.centred else taps)
        mask = masks[middle]
        total = reduction.only(mask, taps[middle]) if mask else taps[middle]
        for tap in range(self.form.taps):
            if tap != middle:
                total = reduction.combine_only(masks[tap], taps[tap], total)
        return total

    def _read_pairs(self, values: Pointer, masks: Sequence[LaneMask | None]) -> Row:
        form = self.form
        pixels = form.pixels * form.stride
        even, odd = (lanes_of_pixels(range(side, pixels, 2), form.channels) for side in (0, 1))
        picks = [lane for pair in zip(even, odd, strict=True) for lane in pair]
        if any(masks):
            loaded = zip(masks, (values.load(at, form.lanes) for at in form.loads), strict=True)
            line = simd.concatenate([mask.keep(cells) for mask, cells in loaded if mask])
            side_by_side = simd.shuffle(line, picks)
        else:
            side_by_side = values.load_shuffled(picks)
        sums = simd.add_pairs(side_by_side).astype(self.reducer.accumulator)
        return [(part,) for part in simd.split(sums, len(form.loads) // 2)]

    def _within_array(self, source: Source, offset: Vector) -> tuple[Source, Vector]:
        """Give a row and its taps' step, or those of a copy if a load would leave the array."""
        form, reduction = self.form, self.reduction
        pieces, length = (1, form.reach) if form.stride > 1 else (form.taps, form.width)
        pointers = [pointer for pointer in reduction.source if pointer]

        def copy() -> tuple[list[Vector], Vector]:
            sizes = [pieces * length * pointer.dtype.itemsize for pointer in pointers]
            copies = [Pointer(simd.stack(n), p.dtype) for n, p in zip(sizes, pointers, strict=True)]
            for piece in simd.loop(0, pieces):
                for lane in simd.loop(0, length):
                    wanted = offset + piece * self.tap_step + lane
                    inside = simd.clamp(wanted, reduction.lowest, reduction.limit - 1)
                    for pointer, each in zip(pointers, copies, strict=True):
                        each.store_raw(piece * length + lane, pointer.load_raw(inside))
            return [each.address for each in copies], simd.integer(length)

        def in_place() -> tuple[list[Vector], Vector]:
            return [pointer.address for pointer in source if pointer], simd.integer(self.tap_step)

        addresses, tap_step = simd.branch(self.is_inside(offset), in_place, copy)
        values, *mask = (Pointer(at, p.dtype) for at, p in zip(addresses, pointers, strict=True))
        return Source(values, mask[0] if mask else None), tap_step

    def fold(self, row: Row, edge: Edge | None) -> list[State]:
        """Give the state of each vector of outputs, from the fold of their windows' rows."""
        form = self.form
        if form.stride == 1:
            return row
        if edge and not self.adds_pairs:
            pairs = zip(edge.masks, row, strict=True)
            row = [self.reduction.only(mask, state) for mask, state in pairs if mask]
        if form.halves and form.channels != 3:
            each = len(row) // form.vectors
            return [self._halved(row[first : first + each]) for first in range(0, len(row), each)]
        return [self._picked(row, vector) for vector in range(form.vectors)]

    def _halved(self, states: Sequence[State]) -> State:
        """Fold neighbouring pixels until one state is left, and only then put its lanes in order.

        Until then, no shuffle leaves the blocks of a register within which shuffles are cheap.
        """
        form = self.form
        block = min(max(simd.shuffle_lanes(self.reducer.accumulator), form.channels), form.lanes)
        pixels, in_block = form.pixels // form.vectors, block // form.channels
        if in_block < len(states):  # a window would straddle blocks
            in_block = pixels
        evens = [
            side + first + pixel
            for first in range(0, pixels, in_block)
            for side in (0, pixels)
            for pixel in range(0, in_block, 2)
        ][:pixels]
        sides = [lanes_of_pixels([pixel + odd for pixel in evens], form.channels) for odd in (0, 1)]
        origins = np.arange(len(states) * pixels).reshape(len(states), pixels)  # of each pixel
        while len(states) > 1:
            pairs = zip(states[::2], states[1::2], strict=True)
            states = [
                self.reducer.fold([pinned(shuffled(a, side, b)) for side in sides])
                for a, b in pairs
            ]
            origins = origins.reshape(len(states), -1)[:, evens]
        return shuffled(states[0], lanes_of_pixels(np.argsort(origins[0]).tolist(), form.channels))

    def _picked(self, row: Row, vector: int) -> State:
        """Fold one vector of outputs, with a shuffle for each tap."""
        form, taps = self.form, []
        starts = range(0, len(row) * form.lanes, form.lanes) if self.adds_pairs else form.loads
        stride, count = (form.stride // 2,) * 2 if self.adds_pairs else (form.stride, form.taps)
        if (stride, form.dilation) == (2, 1) and count > 1 and form.channels != 3:
            taps.append(self._halved(row[2 * vector : 2 * vector + 2]))
        for tap in range(2 * len(taps), count):
            pixels = range(tap * form.dilation, form.pixels * stride + tap * form.dilation, stride)
            elements = lanes_of_pixels(pixels, form.channels)[vector * form.lanes :][: form.lanes]
            taps.append(self._gathered(row, starts, elements))
        return self.reducer.fold(taps)

    def _gathered(self, row: Row, starts: Sequence[int], elements: Sequence[int]) -> State:
        """Pick elements out of states that hold a row from `starts` on."""
        lanes = self.form.lanes
        low, high = elements[0] // lanes, elements[-1] // lanes
        # If each can be had in a lane of its own, blends and one shuffle are the cheapest way.
        holders: dict[int, int] = {}
        for element in elements:
            options = [(element - starts[holder], holder) for holder in range(low, high + 1)]
            free = [
                (lane, holder)
                for lane, holder in options
                if 0 <= lane < lanes and lane not in holders
            ]
            holders.update(free[:1])
        if len(holders) < lanes or simd.shuffle_lanes(self.reducer.accumulator) >= simd.lanes_of(
            self.reducer.accumulator
        ):
            numbers = [(e // lanes - low) * lanes + e - starts[e // lanes] for e in elements]
            return shuffled(joined(row[low : high + 1]), numbers)
        blended = row[low]
        for holder in range(low + 1, high + 1):
            blended = shuffled(
                blended, [n + lanes * (holders[n] == holder) for n in range(lanes)], row[holder]
            )
        return shuffled(pinned(blended), list(holders))

    @property
    def takes_channels_apart(self) -> bool:
        """Pairs of three-channel pixels straddle registers. Some CPUs can load around that."""
        form = self.form
        rgb_blocks = (form.channels, form.stride, form.carried) == (3, 2, 0)
        return (
            self.adds_pairs
            and rgb_blocks
            and not self.job.traits.layered
            and simd.loads_channels_apart()
        )

    def pool_channels_apart(
        self, rows: Sequence[Place], target: Vector, divisor: Divisor, ahead: Vector
    ) -> None:
        """Write a strip's whole windows, added up with the channels one after another."""
        form, source, sums = self.form, self.reduction.source.values, []
        for place in rows:
            source.prefetch(place.offset + ahead, form.reach)
            halves = (source.load(place.offset + start, form.width) for start in (0, form.width))
            by_channel = zip(
                *(simd.deinterleave(half, form.channels) for half in halves), strict=True
            )
            line = simd.concatenate([half for channel in by_channel for half in channel])
            sums.append((simd.add_pairs(line).astype(self.reducer.accumulator),))
        (values,) = self.reducer.finish(self.reducer.fold(sums), divisor, self.reduction.context)
        results = self.job.buffers.values.pointer(self.job.traits.values)
        results.store_interleaved(
            target, simd.split(values, form.channels), simd.integer(form.pixels)
        )
