"""Routing with a window in each lane. A winner is the best cell of its window's best row.

1. Down a strip of windows, it finds the best cell of each row, and gives each window's gradient to
   its best row. Scratch memory gets each row's total of those, and the number of its best tap.
2. Down a strip of the input, it gives each cell the totals of the rows in which it is that tap.

A *group* is a stride's worth of the input's columns.
"""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._runtime.compiler import compile_kernel
from ..._runtime.launch import launcher
from ..._runtime.layout import divide_round_up, round_up
from ..._runtime.records import Count, Elements, Record
from ..._simd import Pointer, Variable, Vector, where
from ..reducers.base import Alarm
from ..states import NO_SCRIBBLING, copy_within
from .common import TAP_SECONDS, Axis, Buffers, Contest, Form, Geometry, pack_axis

_LARGEST_STRIDE = 4  # along a row, for which fixed shuffles pay
_BLOCK_BYTES = 24576  # of scratch memory
_WIDEST_TILE = 160  # groups
_SLACK = 64  # lanes on each side of the lines, which loads for windows that do not exist may reach

Range = tuple[Vector, Vector]


class Job(Record):
    """A task owns a block of the gradient: a tile of a band, in some neighbouring planes."""

    rows: Axis
    columns: Axis
    planes: Count
    together: Count  # planes
    band: Count  # turns
    bands: Count
    tile: Count  # groups
    tiles: Count
    pitch: Elements  # in scratch memory, from one row's line to the next
    plane_lines: Count
    capacity: Elements  # of the totals, and of the taps' numbers after those


def suits(geometry: Geometry) -> bool:
    return geometry.channels == 1 and geometry.columns.stride <= _LARGEST_STRIDE


def plan(geometry: Geometry, contest: Contest) -> Callable[[Any], int]:
    (planes, rows, columns, _), form, working = geometry, geometry.form, contest.working
    groups, lanes = divide_round_up(columns.length, columns.stride), simd.lanes_of(working)
    tile = round_up(divide_round_up(groups, divide_round_up(groups, _WIDEST_TILE)), lanes)
    tiles = divide_round_up(groups, tile)
    pitch = round_up(min(tile + form.shared_columns + 1, columns.outputs), lanes)
    lines = _BLOCK_BYTES // (2 * pitch * working.itemsize)
    band, bands = geometry.bands(lines // rows.stride - 2 * form.shared_rows)
    plane_lines = (band + 2 * form.shared_rows - 1) * rows.stride + rows.size
    together = max(lines // plane_lines, 1) if bands == tiles == 1 else 1
    capacity = together * plane_lines * pitch + 2 * _SLACK
    job = Job.pack(
        rows=pack_axis(rows),
        columns=pack_axis(columns),
        planes=planes,
        together=together,
        band=band,
        bands=bands,
        tile=tile,
        tiles=tiles,
        pitch=pitch,
        plane_lines=plane_lines,
        capacity=capacity,
    )
    kernel = compile_kernel(emit, contest, form, columns.before % columns.stride)
    taps = planes * rows.outputs * columns.outputs * (rows.size + rows.stride * columns.size)
    tasks = divide_round_up(planes, together) * bands * tiles
    seconds = TAP_SECONDS * taps * working.itemsize
    return launcher(kernel, job, tasks, seconds, 2 * capacity * working.itemsize)


class _Block(NamedTuple):
    planes: Range
    rows: Range  # of the input
    groups: Range
    turns: Range  # from the first that has a row of a window that reaches `rows`
    first_routed: Vector  # the turn of the first such window
    windows: Range  # along a row, that reach `groups`
    ahead: Vector  # how far on in the input the next block most likely is


class _Strip(NamedTuple):
    """Some neighbouring windows."""

    # For each tap, 0, or an infinity in the lanes where it is padding. Adding beats blending.
    handicaps: list[Vector]
    hopeless: Vector  # the value of padding, but NaN for windows that do not exist
    ahead: Vector


class _Turn(NamedTuple):
    """Where a row of a strip's windows begins: in the input, the upstream gradient and scratch."""

    cell: Vector
    output: Vector
    line: Vector


class _Row(NamedTuple):
    """A row of a strip."""

    best: Vector
    total: Vector  # of the gradients that it has won so far


class _Kernel:
    def __init__(self, arguments: Arguments, contest: Contest, form: Form, phase: int) -> None:
        self.job = job = Job.read(arguments.job)
        self.contest, self.form, self.phase, self.alarm = contest, form, phase, Alarm()
        self.lanes, self.integers = simd.lanes_of(contest.working), f"i{contest.working.itemsize}"
        self.zero = simd.full(0, contest.working, self.lanes)
        self.worst = simd.full(contest.worst, contest.working, self.lanes)
        self.reach = (form.shared_columns + self.lanes) * form.stride  # of the loads of a row
        buffers = arguments.buffers(Buffers)
        self.source = buffers.source.pointer(contest.stored)
        self.upstream = buffers.upstream.pointer(contest.working)
        self.gradient = buffers.gradient.pointer(contest.working)
        self.cells = job.planes * job.rows.length * job.columns.length
        self.outputs = job.planes * job.rows.outputs * job.columns.outputs
        self.totals = Pointer(arguments.scratch, contest.working).moved(_SLACK)
        self.winners = self.totals.moved(job.capacity)

    def block(self, task: Vector) -> _Block:
        job, form, rows, columns = self.job, self.form, self.job.rows, self.job.columns

        def part(number: Vector, size: Vector, count: Vector) -> Range:
            return number * size, simd.minimum(number * size + size, count)

        all_turns = (rows.length + rows.before - 1) // form.row_stride + 1
        turns = part(task / job.tiles % job.bands, job.band, all_turns)
        groups = part(task % job.tiles, job.tile, (columns.length - 1) // form.stride + 1)
        top, bottom = (simd.clamp(t * form.row_stride - rows.before, 0, rows.length) for t in turns)
        left = groups[0] + columns.before // form.stride - form.shared_columns
        right = groups[1] + columns.before // form.stride + (self.phase > 0)
        first_routed = simd.maximum(turns[0] - form.shared_rows, 0)
        below = where(job.bands > 1, job.band * form.row_stride, job.together * rows.length)
        return _Block(
            planes=part(task / job.tiles / job.bands, job.together, job.planes),
            rows=(top, bottom),
            groups=groups,
            turns=(first_routed - form.shared_rows, turns[1]),
            first_routed=first_routed,
            windows=(simd.maximum(left, 0), simd.minimum(right, columns.outputs)),
            ahead=where(job.tiles > 1, job.tile * form.stride, below * columns.length),
        )

    def _line(self, block: _Block, plane: Vector, row: Vector) -> Vector:
        """Give the offset in scratch memory of a row of the input, at window 0."""
        first = block.turns[0] * self.form.row_stride - self.job.rows.before
        number = (plane - block.planes[0]) * self.job.plane_lines + row - first
        return number * self.job.pitch - block.windows[0]

    def _within(self, position: Vector, step: int, length: Vector) -> Vector:
        """Tell which lanes lie on an axis, if they start at `position` and are `step` apart."""
        offsets = simd.arange(self.lanes, self.integers) * step
        low, high = (simd.clamp(end - position, 0, self.lanes * step) for end in (0, length))
        return (offsets >= low) & (offsets < high)

    def to_rows(self, block: _Block, window: Vector) -> None:
        """Do the first step for a strip."""
        job, form, rows = self.job, self.form, self.job.rows
        strip, column = self._strip(block, window), window * form.stride - job.columns.before
        for plane in simd.loop(*block.planes):
            top = _Turn(
                cell=(plane * rows.length - rows.before) * job.columns.length + column,
                output=plane * rows.outputs * job.columns.outputs + window,
                line=self._line(block, plane, -rows.before) + window,
            )
            self._sweep(block, strip, top)

    def _strip(self, block: _Block, window: Vector) -> _Strip:
        columns, form, worst = self.job.columns, self.form, self.worst
        taps = [window * form.stride - columns.before + tap for tap in range(form.taps)]
        real = [self._within(tap, form.stride, columns.length) for tap in taps]
        # Without the fence, LLVM would blend after all.
        handicaps = [simd.math("arithmetic.fence", where(each, 0, worst)) for each in real]
        hopeless = where(self._within(window, 1, columns.outputs), worst, math.nan)
        return _Strip(handicaps, hopeless, block.ahead)

    def _after(self, top: _Turn, turns: Vector) -> _Turn:
        job, rows = self.job, turns * self.form.row_stride
        cell, output = rows * job.columns.length, turns * job.columns.outputs
        return _Turn(top.cell + cell, top.output + output, top.line + rows * job.pitch)

    def _plain_turns(self, block: _Block, top: _Turn) -> Range:
        """Give the turns that need no checks: they have windows, real rows and safe loads."""
        form, rows, width = self.form, self.job.rows, self.job.columns.length
        first_real = (rows.before - form.kept_rows - 1) // form.row_stride + 1
        end_real = (rows.length + rows.before - form.rows) // form.row_stride + 1
        first = simd.maximum(first_real, block.first_routed)
        end = simd.minimum(simd.minimum(end_real, rows.outputs), block.turns[1])
        lowest, highest = self._after(top, first), self._after(top, end - 1)
        is_safe = lowest.cell + form.kept_rows * width >= 0
        is_safe &= highest.cell + (form.rows - 1) * width + self.reach <= self.cells
        is_safe &= highest.output + self.lanes <= self.outputs
        return first, where(is_safe, end, first)

    def _sweep(self, block: _Block, strip: _Strip, top: _Turn) -> None:
        """Go down a strip of one plane. `top` is its turn 0."""
        form, rows, (first, end) = self.form, self.job.rows, self._plain_turns(block, top)
        carried = Variable([_Row(self.worst, self.zero)] * form.kept_rows)
        new_rows, number = range(form.kept_rows, form.rows), Variable(block.turns[0])

        def plain_turn(turn: _Turn) -> None:
            # Adding to -0.0 takes no instruction.
            new = [_Row(self._read(strip, turn, row, False), -self.zero) for row in new_rows]
            self._hand_on(turn, self._route(strip, turn, carried.get() + new, False), carried)

        def checked_turn(number: Vector) -> None:
            turn, held = self._after(top, number), carried.get()
            for row in new_rows:
                position = number * form.row_stride - rows.before + row
                is_real = (position >= 0) & (position < rows.length)
                read = functools.partial(self._read, strip, turn, row, True)
                held.append(_Row(simd.branch(is_real, read, lambda: self.worst), self.zero))
            has_windows = (number >= block.first_routed) & (number < rows.outputs)
            routed = simd.branch(
                has_windows, lambda: self._route(strip, turn, held, True), held.copy
            )
            self._hand_on(turn, routed, carried)

        for _ in simd.loop_while(lambda: number.get() < block.turns[1]):
            with simd.when(number.get().equals(first) & (first < end)):
                for each in simd.loop(first, end):
                    plain_turn(self._after(top, each))
                number.set(end)
            with simd.when(number.get() < block.turns[1]):
                checked_turn(number.get())
                number.set(number.get() + 1)

    def _read(self, strip: _Strip, turn: _Turn, row: int, checked: bool) -> Vector:
        """Give the best cells of one of a turn's rows."""
        offset = turn.cell + row * self.job.columns.length
        self.source.prefetch(offset + strip.ahead, self.lanes * self.form.stride)
        cells = _at(self.source, offset, self.reach, self.cells if checked else None)
        return self._best_of(cells, strip, turn.line + row * self.job.pitch)

    def _route(self, strip: _Strip, turn: _Turn, rows: list[_Row], checked: bool) -> list[_Row]:
        """Add the gradients of a turn's windows to their best rows."""
        form, limit = self.form, self.outputs if checked else None
        self.upstream.prefetch(turn.output + strip.ahead // (form.stride * form.row_stride))
        gradient = _at(self.upstream, turn.output, self.lanes, limit).load(0, self.lanes)
        bests = [row.best for row in rows]
        shares = self.contest.shares(bests, gradient, strip.hopeless, self.alarm)
        return [_Row(row.best, row.total + share) for row, share in zip(rows, shares, strict=True)]

    def _hand_on(self, turn: _Turn, rows: list[_Row], carried: Variable[list[_Row]]) -> None:
        """Store the rows that no later window has, and carry the others."""
        for number, done in enumerate(rows[: self.form.row_stride]):
            self.totals.store(turn.line + number * self.job.pitch, done.total)
        carried.set(rows[self.form.row_stride :])

    def _best_of(self, row: Pointer, strip: _Strip, line: Vector) -> Vector:
        """Give the best of a row's taps, and note the number of the first that has it."""
        form, contest = self.form, self.contest
        loaded = [row.load(at, self.lanes * form.stride) for at in range(0, form.taps, form.stride)]
        taps = [tap for each in loaded for tap in simd.deinterleave(each, form.stride)]
        taps = list(map(operator.add, taps, strip.handicaps))
        self.alarm.sound_on_nan(taps)
        best, winner = taps[0], simd.full(0, contest.working, self.lanes)
        for number, cells in enumerate(taps[1:], 1):
            winner = where(cells > best if contest.largest else cells < best, number, winner)
            best = contest.best([best, cells])
        self.winners.store(line, winner)
        return best

    def to_cells(self, block: _Block, group: Vector) -> None:
        """Do the second step for a strip."""
        job, form, lanes, width = self.job, self.form, self.lanes, self.job.columns.length
        # For each column of a group, the windows that hold it, and as which tap. A window that does
        # not exist has litter in scratch memory, which cannot equal NaN.
        holders: list[list[tuple[Vector, Vector]]] = [[] for _ in range(form.stride)]
        for tap in range(form.taps):
            earlier, column = divmod(tap - self.phase, form.stride)
            window = group + job.columns.before // form.stride - earlier
            exists = self._within(window, 1, job.columns.outputs)
            holders[column].append(
                (window, where(exists, simd.full(tap, self.contest.working), math.nan))
            )

        def cells_of(line: Vector) -> list[Vector]:
            def share(window: Vector, tap: Vector) -> Vector:
                has_won = self.winners.load(line + window, lanes).equals(tap)
                return where(has_won, self.totals.load(line + window, lanes), 0)

            sums = [functools.reduce(operator.add, [share(*h) for h in each]) for each in holders]
            return simd.split(simd.interleave(sums), form.stride)

        end = ((block.planes[1] - 1) * job.rows.length + block.rows[1]) * width
        gradient = replace(self.gradient, limit=where(job.tiles > 1, NO_SCRIBBLING, end))
        room = width - group * form.stride
        for plane in simd.loop(*block.planes):
            for row in simd.loop(*block.rows):
                target = (plane * job.rows.length + row) * width + group * form.stride
                gradient.prefetch(target + block.ahead, lanes * form.stride)
                parts = cells_of(self._line(block, plane, row))
                with simd.when(room >= lanes * form.stride):
                    gradient.store(target, simd.concatenate(parts))
                for number, part in enumerate(parts):
                    with simd.when((room < lanes * form.stride) & (room > number * lanes)):
                        gradient.store(target + number * lanes, part, room - number * lanes)


def _at(pointer: Pointer, offset: Vector, length: int, limit: Vector | None) -> Pointer:
    """Point at some elements. With the array's `limit`, they may reach outside it."""
    if limit is None:
        return pointer.moved(offset)
    return copy_within(pointer, offset, length, simd.integer(0), limit)


def emit(arguments: Arguments, contest: Contest, form: Form, phase: int) -> Vector:
    """`phase` is the padding before the columns, modulo the stride."""
    kernel = _Kernel(arguments, contest, form, phase)
    for task in simd.loop(arguments.first_task, arguments.end_task):
        block = kernel.block(task)
        for window in simd.loop(*block.windows, kernel.lanes):
            kernel.to_rows(block, window)
        # Backward, so that what the last strip scribbles on the next row is then written anew.
        first, stop = block.groups
        for back in simd.loop(0, stop - first, kernel.lanes):
            kernel.to_cells(block, first + (stop - 1 - first & -kernel.lanes) - back)
    return kernel.alarm.has_sounded()
