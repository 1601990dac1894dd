"""Small windows, folded in registers.

A *strip* is one vector's width of a row of the result, and of the rows under it. Along the row, the
taps of its windows are shifted loads at stride 1, and fixed shuffles otherwise. Down the strip,
each input row is read once, and the windows that it also belongs to are carried in registers.

Strips at the ends of a row read into the neighbouring rows, and mask that out. Where windows do
not overlap downward there is nothing to carry, so a long row is swept along instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._simd import Operand, Pointer, Variable, Vector
from ..job import Traits
from ..reducers.base import Divisor, Reducer, State
from ..states import NO_SCRIBBLING, LaneMask, Reduction, Source, joined, shuffled
from ..walk import Block, Place, divide_round_up
from .base import LARGEST_STEP, PREFETCH_BYTES, Loop

LARGEST_SIZE = 7  # of a window's side that is unrolled
_STRIDES = 1, 2, 3, 4, 8  # along a row, for which fixed shuffles pay
_BLOCK_BYTES = 12288  # of input, which must stay in the first-level cache from strip to strip
_LEAST_BLOCK_ROWS = 8  # or starting a strip would cost more than going down it
_TILE_STRIPS = 1024


@dataclass(frozen=True)
class Form:
    """The windows, as far as the kernel is specialised on them. 0 stands for any number."""

    rows: int
    row_stride: int  # known only if windows are carried down the strip
    taps: int
    stride: int
    dilation: int  # known only if the stride is not 1
    channels: int
    centred: bool  # the stride is 1, and the middle taps are exactly the cells of the row
    pixels: int  # in a strip; its lanes, if the channels are not known
    divisor: int  # of every window
    whole_divisor: int  # of a window that is all on the input

    @property
    def lanes(self) -> int:
        return self.pixels * (self.channels or 1)

    @property
    def new_rows(self) -> int:
        """The rows of a window that have not been read for the one above."""
        return self.row_stride or self.rows

    @property
    def carried(self) -> int:
        """The later windows that a window's rows also belong to."""
        return (self.rows - 1) // self.new_rows

    @property
    def loads(self) -> list[int]:
        """At a stride, the pixels at which the loads of a row start. The last may overlap."""
        needed = (self.pixels - 1) * self.stride + (self.taps - 1) * self.dilation + 1
        return [min(start, needed - self.pixels) for start in range(0, needed, self.pixels)]


class _Turn(NamedTuple):
    """A vector of outputs, or the step from one to the next."""

    place: Place  # of the first window's first tap, which may be padding
    target: Vector
    row: Vector  # of the result

    def after(self, turns: Vector, step: _Turn) -> _Turn:
        place = self.place.moved(turns * step.place.offset, turns * step.place.position)
        return _Turn(place, self.target + turns * step.target, self.row + turns * step.row)


class _Edge(NamedTuple):
    """What sets apart a strip at the end of a row."""

    masks: list[LaneMask | None]  # for each load of a row
    divisors: Vector  # the columns' share
    outputs: Vector  # lanes to store
    limit: Vector  # of scribbling


class _Kernel:
    def __init__(self, reduction: Reduction, form: Form) -> None:
        self.reduction, self.form, self.reducer = reduction, form, reduction.reducer
        self.job = job = reduction.job
        self.rows = job.rows.sliding(form.rows, form.row_stride)
        self.columns = job.columns.sliding(form.taps, form.stride)
        self.channels: Operand = form.channels or job.channels.length
        self.tap_step: Operand = (form.dilation or job.columns.dilation) * self.channels
        self.lane_indices = reduction.lane_indices(form.lanes, form.channels)
        # Sums of small integers take neighbouring pixels in pairs as they widen them.
        self.adds_pairs = (
            self.reducer.adds_integers
            and job.traits.source.itemsize < min(self.reducer.accumulator.itemsize, 4)
            and (form.taps, form.stride % 2, form.dilation) == (form.stride, 0, 1)
        )
        self.whole_rows = self.rows.whole()

        advance = simd.maximum(abs(job.rows.step * self.rows.stride), 1)
        cached = _BLOCK_BYTES // job.traits.source.itemsize / advance
        self.block_rows = simd.maximum(cached, _LEAST_BLOCK_ROWS * job.rows.dilation)
        self.ahead = self._prefetch_distance()

    def _prefetch_distance(self) -> Vector:
        rows, advance = self.job.rows, self.job.rows.step * self.rows.stride
        planes = self.block_rows / rows.outputs * self.job.planes.step
        return simd.where(planes.differs(0), planes, self.block_rows * advance)

    def load_offsets(self, tap_step: Operand) -> list[Operand]:
        """Give where each load of a row starts, in elements from the first."""
        if self.form.stride == 1:
            return [tap * tap_step for tap in range(self.form.taps)]
        return [pixel * self.form.channels for pixel in self.form.loads]

    def run(self) -> None:
        form, job, lanes = self.form, self.job, self.form.lanes
        first, end = self.columns.whole()
        if form.stride > 1:  # only a strip at an edge inspects the cells that it shares
            end = simd.minimum(end, job.columns.outputs - (len(form.loads) > form.stride))
        inner_start = first * self.channels
        inner_stop = simd.minimum(end, job.columns.outputs) * self.channels
        tile_length = _TILE_STRIPS * lanes
        tiles = simd.maximum(job.row_length / tile_length, 1)
        for block in self.reduction.blocks(tiles, self.block_rows):
            at = Variable(block.tile * tile_length)
            stop = simd.where(block.tile + 1 < tiles, at.get() + tile_length, job.row_length)
            for _ in simd.loop_while(lambda: at.get() < stop):  # noqa: B023
                # The last strip overlaps the one before, and so is whole.
                start = simd.maximum(simd.minimum(at.get(), stop - lanes), 0)
                inner = (simd.minimum(inner_stop, stop) - start) / lanes
                is_inner = (start >= inner_start) & (inner > 0)
                simd.branch(
                    is_inner,
                    lambda: self._inner_strips(block, start, inner),  # noqa: B023
                    lambda: self._down(block, start, 1, self._edge(block, start)),  # noqa: B023
                    likely=None,
                )
                at.set(at.get() + simd.where(is_inner, inner, 1) * lanes)

    def _first_element(self, start: Vector) -> Vector:
        """Give the element of a row at which the windows from output `start` on begin."""
        return start * self.form.stride - self.columns.before * self.channels

    def _first_turn(self, block: Block, plane: Vector, row: Vector, start: Vector) -> _Turn:
        job, (origin, target) = self.job, block.plane(plane)
        top, element = row * self.rows.stride - self.rows.before, self._first_element(start)
        index = top * job.rows.index_step + element / self.channels * job.columns.index_step
        target += (row - block.first_row) * job.row_length + start
        return _Turn(origin.moved(top * job.rows.step + element, index), target, row)

    def _step_down(self, rows: Operand) -> _Turn:
        down, extent = simd.integer(rows * self.rows.stride), self.job.rows
        place = Place(down * extent.step, down * extent.index_step)
        return _Turn(place, rows * self.job.row_length, simd.integer(rows))

    def _edge(self, block: Block, start: Vector) -> _Edge:
        form, job, columns, lanes = self.form, self.job, self.columns, self.form.lanes
        first, length = self._first_element(start), columns.length * self.channels
        masks: list[LaneMask | None] = [
            self.reduction.lane_mask(-first - offset, length - first - offset, lanes)
            for offset in self.load_offsets(self.tap_step)
        ]
        if form.centred:
            masks[form.taps // 2] = None
        count = job.row_length - start
        in_order = job.rows.dilation == 1 if isinstance(job.rows.dilation, int) else False
        limit = simd.integer(block.end_target if in_order else NO_SCRIBBLING)
        return _Edge(masks, self._column_divisors(first), count, limit)

    def _column_divisors(self, first: Vector) -> Vector:
        """Count the taps of each lane's window that its divisor counts."""
        form, columns, dtype = self.form, self.columns, self.reducer.divisor_dtype
        if not self.job.traits.counts:
            return simd.full(1, dtype, form.lanes)
        pixel_of = [divmod(lane, form.channels or 1) for lane in range(form.lanes)]
        starts = [pixel * form.stride * (form.channels or 1) + rest for pixel, rest in pixel_of]
        elements, total = simd.constant(starts, "i4"), simd.full(0, "i4", form.lanes)
        ends = -columns.counted_before, columns.length + columns.counted_after
        for tap in range(form.taps):
            shift = first + tap * self.tap_step
            low, high = (simd.clamp(end * self.channels - shift, 0, 2**30) for end in ends)
            total += ((elements >= low) & (elements < high)).astype("i4")
        return total.astype(dtype)

    def _inner_strips(self, block: Block, start: Vector, strips: Vector) -> None:
        if self.form.carried:
            self._down(block, start, strips, None)
            return
        # One loop serves both directions, with steps that are chosen at run time.
        form, job, zero = self.form, self.job, simd.integer(0)
        along = (strips >= 4) | (strips > block.rows)
        onward = simd.integer(form.lanes * form.stride)
        index = job.columns.index_step * (form.pixels * form.stride)
        steps = _Turn(Place(onward, index), simd.integer(form.lanes), zero), self._step_down(1)
        inner, outer = simd.branch(along, lambda: steps, lambda: steps[::-1], likely=None)
        turns, sweeps = simd.where(along, strips, block.rows), simd.where(along, block.rows, strips)
        ahead = simd.where(along, self._distance_along(), self.ahead)
        for plane in simd.loop(0, block.planes):
            corner = self._first_turn(block, plane, block.first_row, start)
            for sweep in simd.loop(0, sweeps):
                first = corner.after(sweep, outer)
                low, high = self._plain_turns(first.row, 1)
                is_whole = (low <= 0) & (high > 0)
                low = simd.where(along, 0, low)
                high = simd.where(along, simd.where(is_whole, turns, 0), high)
                self._sweep(block, first, inner, turns, (low, high), None, ahead)

    def _distance_along(self) -> Vector:
        """Past a row's end lies another row of the same windows, so skip whole rows of windows."""
        near = PREFETCH_BYTES // self.job.traits.source.itemsize
        advance = simd.maximum(self.job.rows.step * self.rows.stride, 1)
        by_rows = (self.job.rows.step <= 4 * near) & (self.form.rows > 1)
        return simd.where(by_rows, divide_round_up(simd.integer(near), advance) * advance, near)

    def _plain_turns(self, row: Vector, gap: Operand) -> tuple[Vector, Vector]:
        """Give the turns down from `row`, `gap` rows apart, that have no padded row to mind."""
        first, end = self.whole_rows
        if self.form.divisor or not self.reducer.divides:  # then only the new rows matter
            old_rows = (self.form.rows - self.form.new_rows) * self.rows.dilation
            first = divide_round_up(simd.maximum(self.rows.before - old_rows, 0), self.rows.stride)
        low, high = (divide_round_up(simd.maximum(end - row, 0), gap) for end in (first, end))
        return low, high

    def _down(self, block: Block, start: Vector, strips: Operand, edge: _Edge | None) -> None:
        # Dilated windows share rows only with those a dilation further down.
        gap = self.rows.dilation if self.form.carried else 1
        step = self._step_down(gap)
        for phase in simd.loop(0, simd.minimum(block.rows, gap)):
            row, turns = block.first_row + phase, divide_round_up(block.rows - phase, gap)
            low, high = self._plain_turns(row, gap)
            for plane in simd.loop(0, block.planes):
                for strip in simd.loop(0, strips):
                    first = self._first_turn(block, plane, row, start + strip * self.form.lanes)
                    plain = low, high
                    if edge:
                        plain = low, simd.where(self._is_clear(block, first, turns, step), high, 0)
                    self._sweep(block, first, step, turns, plain, edge, self.ahead)

    def _is_clear(self, block: Block, first: _Turn, turns: Vector, step: _Turn) -> Vector:
        """Tell whether every load of a sweep down a strip stays inside the array."""
        height = (turns - 1) * step.place.offset + (self.rows.span - 1) * self.job.rows.step
        lowest = first.place.offset + simd.minimum(height, 0) + block.layers.lowest
        highest = first.place.offset + simd.maximum(height, 0) + block.layers.highest
        return self._is_inside(lowest) & self._is_inside(highest)

    def _is_inside(self, offset: Vector) -> Vector:
        reach = self.load_offsets(self.tap_step)[-1] + self.form.lanes
        return (offset >= self.reduction.lowest) & (offset + reach <= self.reduction.limit)

    def _sweep(
        self,
        block: Block,
        first: _Turn,
        step: _Turn,
        turns: Vector,
        plain: tuple[Vector, Vector],
        edge: _Edge | None,
        ahead: Vector,
    ) -> None:
        """Write `turns` vectors. Those outside the `plain` range check each row that they read."""
        form, rows = self.form, self.rows
        carried = Variable([self._identity_row()] * form.carried)
        low, high = plain[0], simd.minimum(plain[1], turns)
        columns = edge.divisors if edge else form.taps if self.job.traits.counts else 1
        # Turns before the first only fill what is carried. Rows above its windows can be left out.
        top = simd.maximum(first.row * rows.stride - rows.before, 0)
        turn = Variable(simd.integer(-form.carried))
        if form.carried and isinstance(rows.dilation, int):
            useful = -((first.row * rows.stride - rows.before + form.rows - 1) // form.row_stride)
            turn.set(simd.clamp(useful, -form.carried, 0))

        def divisor(row_share: Operand, known: int) -> Divisor:
            return known or self.reduction.divisor(block, row_share, columns, form.lanes)

        def write(at: _Turn, window: list[State], divisor: Divisor) -> None:
            partly = (edge.outputs, edge.limit) if edge else ()
            self.reduction.write(at.target, self._fold_along(window, edge), divisor, *partly)

        for _ in simd.loop_while(lambda: turn.get() < turns):
            with simd.when(turn.get().equals(low) & (low < high)):
                known = form.divisor if edge else form.whole_divisor
                whole = divisor(form.rows if self.job.traits.counts else 1, known)
                for number in simd.loop(low, high):
                    at = first.after(number, step)
                    new = self._read_rows(block, self._new_rows(at), edge, ahead)
                    write(at, self._fold_down(carried, new), whole)
                turn.set(high)
            with simd.when(turn.get() < turns):
                at = first.after(turn.get(), step)
                window = self._fold_down(carried, self._read_checked_rows(block, at, top, edge))
                with simd.when(turn.get() >= 0):
                    share = rows.taps(at.row).divisor if self.job.traits.counts else 1
                    write(at, window, divisor(share, form.divisor))
                turn.set(turn.get() + 1)

    def _new_rows(self, at: _Turn) -> list[Place]:
        form, extent = self.form, self.job.rows
        taps = (tap * extent.dilation for tap in range(form.rows - form.new_rows, form.rows))
        return [at.place.moved(tap * extent.step, tap * extent.index_step) for tap in taps]

    def _identity_row(self) -> list[State]:
        form = self.form
        count = 1 if form.stride == 1 else len(form.loads) // (1 + self.adds_pairs)
        return [self.reducer.identity(form.lanes)] * count

    def _read_checked_rows(
        self, block: Block, at: _Turn, top: Vector, edge: _Edge | None
    ) -> list[list[State]]:
        form, rows, found = self.form, self.rows, []
        for tap, place in enumerate(self._new_rows(at), form.rows - form.new_rows):
            row = at.row * rows.stride - rows.before + tap * rows.dilation

            def read(place: Place = place) -> list[State]:
                return self._read_rows(block, [place], edge, None)[0]

            found.append(simd.branch((row >= top) & (row < rows.length), read, self._identity_row))
        return found

    def _read_rows(
        self, block: Block, places: Sequence[Place], edge: _Edge | None, ahead: Vector | None
    ) -> list[list[State]]:
        """Read some rows, each through all the layers. Without `ahead`, mind the array's ends."""
        if block.layers.count is None:
            return [self._read_row(place, edge, ahead) for place in places]
        totals = [Variable(self._identity_row()) for _ in places]
        for layer in block.layers.each(Place(simd.integer(0), simd.integer(0))):
            for total, place in zip(totals, places, strict=True):
                row = self._read_row(place.moved(*layer), edge, ahead)
                total.set(self._fold_rows([total.get(), row]))
        return [total.get() for total in totals]

    def _read_row(self, place: Place, edge: _Edge | None, ahead: Vector | None) -> list[State]:
        """Give the fold of a row's taps at stride 1, and otherwise its loads."""
        form, reduction = self.form, self.reduction
        source, tap_step = reduction.source.moved(place.offset), self.tap_step
        if ahead is not None:
            source.prefetch(ahead, form.lanes * form.stride)
        elif edge:
            source, tap_step = self._within_array(source, place.offset)
        offsets = self.load_offsets(tap_step)
        masks = edge.masks if edge else [None] * len(offsets)
        if self.adds_pairs:
            return self._read_pairs(source.values, offsets, masks)
        pixels = (
            form.loads if form.stride > 1 else [n * self.columns.dilation for n in range(form.taps)]
        )
        indices = (place.position + pixel * self.job.columns.index_step for pixel in pixels)
        loaded = [
            reduction.read(
                Place(simd.integer(offset), index), form.lanes, self.lane_indices, None, source
            )
            for offset, index in zip(offsets, indices, strict=True)
        ]
        if form.stride > 1:
            reduction.inspect(loaded if edge else loaded[: form.stride])
            return loaded
        reduction.inspect([loaded[form.taps // 2]] if form.centred else loaded)
        pairs = zip(masks, loaded, strict=True)
        return [self.reducer.fold([reduction.only(m, s) if m else s for m, s in pairs])]

    def _read_pairs(
        self, values: Pointer, offsets: Sequence[Operand], masks: Sequence[LaneMask | None]
    ) -> list[State]:
        form = self.form
        loaded = [values.load(offset, form.lanes) for offset in offsets]
        line = simd.concatenate([m.keep(v) if m else v for m, v in zip(masks, loaded, strict=True)])
        count = line.lanes // form.channels
        even, odd = (_lanes_of(range(side, count, 2), form.channels) for side in (0, 1))
        side_by_side = simd.shuffle(
            line, [lane for pair in zip(even, odd, strict=True) for lane in pair]
        )
        sums = simd.add_pairs(side_by_side).astype(self.reducer.accumulator)
        return [(part,) for part in simd.split(sums, len(loaded) // 2)]

    def _within_array(self, source: Source, offset: Vector) -> tuple[Source, Vector]:
        """Give a row and its taps' step, or those of a copy if a load would leave the array."""
        form, reduction = self.form, self.reduction
        pieces, length = form.taps, form.lanes
        if form.stride > 1:
            pieces, length = 1, form.loads[-1] * form.channels + form.lanes
        pointers = [pointer for pointer in reduction.source if pointer]

        def copy() -> tuple[list[Vector], Vector]:
            copies = [
                Pointer(simd.stack(pieces * length * p.dtype.itemsize), p.dtype) for p in pointers
            ]
            for piece in simd.loop(0, pieces):
                for lane in simd.loop(0, length):
                    wanted = offset + piece * self.tap_step + lane
                    inside = simd.clamp(wanted, reduction.lowest, reduction.limit - 1)
                    for pointer, each in zip(pointers, copies, strict=True):
                        each.store_raw(piece * length + lane, pointer.load_raw(inside))
            return [each.address for each in copies], simd.integer(length)

        def in_place() -> tuple[list[Vector], Vector]:
            return [pointer.address for pointer in source if pointer], simd.integer(self.tap_step)

        addresses, tap_step = simd.branch(self._is_inside(offset), in_place, copy)
        values, *mask = (Pointer(at, p.dtype) for at, p in zip(addresses, pointers, strict=True))
        return Source(values, mask[0] if mask else None), tap_step

    def _fold_rows(self, rows: Sequence[list[State]]) -> list[State]:
        return [self.reducer.fold(column) for column in zip(*rows, strict=True)]

    def _fold_down(
        self, carried: Variable[list[list[State]]], new: list[list[State]]
    ) -> list[State]:
        """Add new rows to every window that has them, and give the one that is then complete."""
        form, earlier = self.form, carried.get()
        everything, windows = self._fold_rows(new), []
        for later in range(form.carried + 1):
            skipped = max(later * form.new_rows - (form.rows - form.new_rows), 0)
            own = self._fold_rows(new[skipped:]) if skipped else everything
            windows.append(self._fold_rows([earlier[later], own]) if later < form.carried else own)
        carried.set(windows[1:])
        return windows[0]

    def _fold_along(self, loads: list[State], edge: _Edge | None) -> State:
        """At a stride, pick each tap of the windows out of the folded loads, and fold those."""
        form, channels = self.form, self.form.channels
        if form.stride == 1:
            return loads[0]
        if edge and not self.adds_pairs:
            pairs = zip(edge.masks, loads, strict=True)
            loads = [self.reduction.only(mask, state) for mask, state in pairs if mask]
        if (form.taps, form.dilation) == (form.stride, 1) and form.stride.bit_count() == 1:
            halves = [_lanes_of(range(side, 2 * form.pixels, 2), channels) for side in (0, 1)]
            while len(loads) > 1:
                loads = [
                    self.reducer.fold([shuffled(a, half, b) for half in halves])
                    for a, b in zip(loads[::2], loads[1::2], strict=True)
                ]
            return loads[0]
        overlap = (len(loads) - 1) * form.pixels - form.loads[-1]
        line, taps = joined(loads), []
        for tap in range(form.taps):
            pixels = [output * form.stride + tap * form.dilation for output in range(form.pixels)]
            in_line = [p + overlap * (p >= form.loads[-1] + overlap) for p in pixels]
            taps.append(shuffled(line, _lanes_of(in_line, channels)))
        return self.reducer.fold(taps)


def _lanes_of(pixels: Sequence[int], channels: int) -> list[int]:
    return [pixel * channels + channel for pixel in pixels for channel in range(channels)]


def emit(arguments: Arguments, traits: Traits, reducer: Reducer, form: Form) -> Vector:
    reduction = Reduction(arguments, traits, reducer)
    _Kernel(reduction, form).run()
    return reduction.gave_up()


class Strips(Loop):
    emit = emit

    def applies(self) -> bool:
        view = self.view
        rows, columns = view.rows.sliding, view.columns.sliding
        if not (rows and columns and view.contiguous):
            return False
        if max(rows.dilation, columns.dilation) > LARGEST_STEP:
            return False
        if columns.stride == 1:
            fits = bool(view.known_channels) or self.pooling.indexed is None
            return fits and max(rows.size, columns.size) <= LARGEST_SIZE
        halves = columns.size == columns.span == columns.stride
        return (
            bool(view.known_channels)
            and columns.stride in _STRIDES
            and (halves or (columns.span <= LARGEST_SIZE and columns.stride < 8))
            and rows.size <= max(LARGEST_SIZE, columns.stride)
        )

    def choices(self, reducer: Reducer) -> tuple[Form]:
        view, pooling = self.view, self.pooling
        rows, columns = view.rows.sliding, view.columns.sliding
        assert rows and columns
        strided = columns.stride > 1
        channels = view.known_channels if strided or reducer.indexed else 0
        # With 16-byte registers, one would be too little work for a turn of the loop.
        lanes = max(simd.vector_bytes(), 32) // reducer.accumulator.itemsize
        carries = rows.size > rows.stride and 1 in (rows.stride, rows.dilation)
        divisor = pooling.common_divisor if reducer.divides else 0
        plain = reducer.divides and pooling.counts and pooling.divisor is None and not view.layered
        form = Form(
            rows=rows.size,
            row_stride=rows.stride if carries else 0,
            taps=columns.size,
            stride=columns.stride,
            dilation=columns.dilation if strided else 0,
            channels=channels,
            centred=not strided and columns.centred,
            pixels=lanes // channels if channels in (2, 4) and lanes >= 16 else lanes,
            divisor=divisor,
            whole_divisor=rows.size * columns.size if plain else divisor,
        )
        return (form,)
