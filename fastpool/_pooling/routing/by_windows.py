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
from ..._runtime.launch import launcher
from ..._runtime.layout import divide_round_up, round_up
from ..._runtime.records import Count, Elements, Record
from ..._simd import Pointer, Variable, Vector, where
from ..reducers.base import Alarm
from ..states import NO_SCRIBBLING, copy_within
from .common import TAP_SECONDS, Axis, Buffers, Contest, Form, Geometry, Kernels, pack_axis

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


def plan(geometry: Geometry, kernels: Kernels) -> Callable[[Any], int]:
    (planes, rows, columns, _), form, working = geometry, geometry.form, kernels.contest.working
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
    kernel = kernels.get(emit, form, columns.before % columns.stride)
    taps = planes * rows.outputs * columns.outputs * (rows.size + rows.stride * columns.size)
    tasks, seconds = (
        divide_round_up(planes, together) * bands * tiles,
        TAP_SECONDS * taps * working.itemsize,
    )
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


class _Row(NamedTuple):
    """A row of a strip."""

    best: Vector
    total: Vector  # of the gradients that it has won so far


class _Kernel:
    def __init__(self, arguments: Arguments, contest: Contest, form: Form, phase: int) -> None:
        self.job = job = Job.read(arguments.job)
        self.contest, self.form, self.phase, self.alarm = contest, form, phase, Alarm()
        self.lanes, self.integers = simd.lanes_of(contest.working), f"i{contest.working.itemsize}"
        self.reach = (form.shared_columns + self.lanes) * form.stride  # of the loads of a row
        source, upstream, gradient = arguments.buffers(Buffers)
        self.source, self.gradient = (
            source.pointer(contest.stored),
            gradient.pointer(contest.working),
        )
        self.upstream = upstream.pointer(contest.working)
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
        job, form, contest, rows = self.job, self.form, self.contest, self.job.rows
        column, kept = window * form.stride - job.columns.before, form.rows - form.row_stride
        masks = [
            self._within(column + n, form.stride, job.columns.length) for n in range(form.taps)
        ]
        exists = self._within(window, 1, job.columns.outputs)
        zero = simd.full(0, contest.working, self.lanes)
        strip = _Strip(
            [simd.math("arithmetic.fence", where(mask, zero, contest.worst)) for mask in masks],
            where(exists, simd.full(contest.worst, contest.working), math.nan),
            block.ahead,
        )
        # The turns that need no checks have a window, and new rows that are real.
        first_plain = simd.maximum(
            block.first_routed, (rows.before - kept - 1) // form.row_stride + 1
        )
        end_plain = (rows.length + rows.before - form.rows) // form.row_stride + 1
        end_plain = simd.minimum(simd.minimum(end_plain, rows.outputs), block.turns[1])

        for plane in simd.loop(*block.planes):
            carried, turn = (
                Variable([_Row(zero + contest.worst, zero)] * kept),
                Variable(block.turns[0]),
            )
            cell = (plane * rows.length - rows.before) * job.columns.length + column
            output = plane * rows.outputs * job.columns.outputs + window
            line = self._line(block, plane, -rows.before) + window
            origin = cell, output, line
            steps = (
                form.row_stride * job.columns.length,
                job.columns.outputs,
                form.row_stride * job.pitch,
            )

            def at(number: Vector, origin: Any = origin, steps: Any = steps) -> list[Vector]:
                return [start + number * step for start, step in zip(origin, steps, strict=True)]

            (lowest, _, _), (highest, last_output, _) = at(first_plain), at(end_plain - 1)
            is_safe = (lowest + kept * job.columns.length >= 0) & (
                last_output + self.lanes <= self.outputs
            )
            is_safe &= highest + (form.rows - 1) * job.columns.length + self.reach <= self.cells
            for _ in simd.loop_while(lambda turn=turn: turn.get() < block.turns[1]):
                with simd.when(
                    turn.get().equals(first_plain) & (first_plain < end_plain) & is_safe
                ):
                    for number in simd.loop(first_plain, end_plain):
                        self._turn(strip, carried, *at(number), None)
                    turn.set(end_plain)
                with simd.when(turn.get() < block.turns[1]):
                    self._turn(strip, carried, *at(turn.get()), (turn.get(), block.first_routed))
                    turn.set(turn.get() + 1)

    def _turn(
        self,
        strip: _Strip,
        carried: Variable[list[_Row]],
        cell: Vector,
        output: Vector,
        line: Vector,
        checked: tuple[Vector, Vector] | None,
    ) -> None:
        """Read a turn's new rows, route its windows, and store the rows that are then complete.

        If it is to be `checked`, that gives its number and that of the first turn to be routed.
        """
        job, form, rows = self.job, self.form, carried.get()
        zero = simd.full(0, self.contest.working, self.lanes)

        def source(pointer: Pointer, offset: Vector, length: int, limit: Vector) -> Pointer:
            if checked:
                return copy_within(pointer, offset, length, simd.integer(0), limit)
            return pointer.moved(offset)

        def best_of(number: int) -> Vector:
            offset = cell + number * job.columns.length
            self.source.prefetch(offset + strip.ahead, self.lanes * form.stride)
            row = source(self.source, offset, self.reach, self.cells)
            return self._best_of(row, strip, line + number * job.pitch)

        def route() -> list[_Row]:
            self.upstream.prefetch(output + strip.ahead // (form.stride * form.row_stride))
            gradient = source(self.upstream, output, self.lanes, self.outputs).load(0, self.lanes)
            shares = self.contest.shares(
                [row.best for row in rows], gradient, strip.hopeless, self.alarm
            )
            return [
                _Row(best, total + share) for (best, total), share in zip(rows, shares, strict=True)
            ]

        for number in range(len(rows), form.rows):
            find = functools.partial(best_of, number)
            if checked:
                is_real = (checked[0] * form.row_stride - job.rows.before + number).view(
                    "u8"
                ) < job.rows.length
                find = functools.partial(
                    simd.branch, is_real, find, lambda: zero + self.contest.worst
                )
            rows.append(_Row(find(), zero if checked else -zero))  # adding to -0.0 costs nothing
        if checked:
            rows = simd.branch(
                (checked[0] >= checked[1]) & (checked[0] < job.rows.outputs), route, rows.copy
            )
        else:
            rows = route()
        for number, done in enumerate(rows[: form.row_stride]):
            self.totals.store(line + number * job.pitch, done.total)
        carried.set(rows[form.row_stride :])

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
