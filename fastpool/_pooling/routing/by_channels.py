"""Routing with a channel in each lane: every tap of a window adds its share to the gradient.

A task owns a band of the gradient's rows, and goes through all the windows that reach those.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._runtime.compiler import compile_kernel
from ..._runtime.launch import launcher
from ..._runtime.layout import round_up
from ..._runtime.records import Count, Elements, Record
from ..._simd import Pointer, Variable, Vector, where
from ..loops.base import PREFETCH_BYTES
from ..reducers.base import Alarm
from .common import TAP_SECONDS, Axis, Buffers, Contest, Form, Geometry, pack_axis

_MOST_TAPS = 25  # beyond which moving one value through each index is quicker
_MOST_CHANNELS = 2**16  # for which there is a pixel of scratch memory
_ENOUGH_TASKS = 32


class Job(Record):
    rows: Axis
    columns: Axis
    channels: Count
    band: Count  # turns
    bands: Count
    pixel: Elements  # of scratch memory


def suits(geometry: Geometry) -> bool:
    taps = geometry.rows.size * geometry.columns.size
    return taps <= _MOST_TAPS and geometry.channels <= _MOST_CHANNELS


def plan(geometry: Geometry, contest: Contest) -> Callable[[Any], int]:
    planes, rows, columns, channels = geometry
    band, bands = geometry.bands(planes * rows.outputs // _ENOUGH_TASKS)
    pixel, itemsize = round_up(channels, simd.CACHE_LINE), contest.working.itemsize
    job = Job.pack(
        rows=pack_axis(rows),
        columns=pack_axis(columns),
        channels=channels,
        band=band,
        bands=bands,
        pixel=pixel,
    )
    taps = planes * rows.outputs * rows.size * columns.outputs * columns.size * channels
    kernel, seconds = compile_kernel(emit, contest, geometry.form), TAP_SECONDS * taps * itemsize
    return launcher(kernel, job, planes * bands, seconds, 2 * pixel * itemsize)


class _Band(NamedTuple):
    plane: Vector
    top: Vector  # the first of the plane's rows that the task owns
    bottom: Vector


class _Kernel:
    def __init__(self, arguments: Arguments, contest: Contest, form: Form) -> None:
        self.job = job = Job.read(arguments.job)
        self.contest, self.form, self.alarm = contest, form, Alarm()
        self.lanes, buffers = simd.lanes_of(contest.working), arguments.buffers(Buffers)
        self.source = buffers.source.pointer(contest.stored)
        self.upstream = buffers.upstream.pointer(contest.working)
        self.gradient = buffers.gradient.pointer(contest.working)
        self.zeros = simd.full(0, contest.working, self.lanes)
        # Two pixels stand in: for cells that must not be written, and for padding that is read.
        self.sink = Pointer(arguments.scratch, contest.working)
        self.padding = Pointer(self.sink.at(job.pixel), contest.stored)
        worst = np.full(self.lanes, contest.worst, contest.stored).view("u1")
        for at in simd.loop(0, job.pixel, self.lanes):
            self.sink.store(at, self.zeros)
            simd.store(self.padding.at(at), simd.constant(worst, "u1"))

    def _offset(self, band: _Band, row: Vector, column: simd.Operand = 0) -> Vector:
        job = self.job
        return ((band.plane * job.rows.length + row) * job.columns.length + column) * job.channels

    def do_band(self, task: Vector) -> None:
        job, form, rows = self.job, self.form, self.job.rows
        first = task % job.bands * job.band
        ends = [turn * form.row_stride - rows.before for turn in (first, first + job.band)]
        band = _Band(task / job.bands, *(simd.clamp(end, 0, rows.length) for end in ends))
        cleared = Variable(band.top)
        for turn in simd.loop(simd.maximum(first - form.shared_rows, 0), first + job.band):
            start = turn * form.row_stride - rows.before
            # Rows are cleared only as the windows reach them, and so stay in the caches.
            reached = simd.clamp(start + form.rows, cleared.get(), band.bottom)
            self._clear(self._offset(band, cleared.get()), self._offset(band, reached))
            cleared.set(reached)
            before = (band.plane * rows.outputs + turn) * job.columns.outputs
            for window in simd.loop(0, where(turn < rows.outputs, job.columns.outputs, 0)):
                taps = self._taps(band, start, window * form.stride - job.columns.before)
                self._route(*taps, self.upstream.moved((before + window) * job.channels))

    def _clear(self, start: Vector, stop: Vector) -> None:
        for at in simd.loop(start, stop, self.lanes):
            self.gradient.prefetch(at + PREFETCH_BYTES // self.contest.working.itemsize)
            self.gradient.store(simd.minimum(at, stop - self.lanes), self.zeros)

    def _taps(self, band: _Band, top: Vector, left: Vector) -> tuple[list[Pointer], list[Pointer]]:
        """Point at the pixels of a window, in the input and in the gradient."""
        job, sources, targets = self.job, [], []
        for down, along in itertools.product(range(self.form.rows), range(self.form.taps)):
            row, column = top + down, left + along
            offset, in_row = self._offset(band, row, column), column.view("u8") < job.columns.length
            is_real = in_row & (row >= 0) & (row < job.rows.length)
            is_own = in_row & (row >= band.top) & (row < band.bottom)
            source = where(is_real, self.source.at(offset), self.padding.address)
            target = where(is_own, self.gradient.at(offset), self.sink.address)
            sources.append(Pointer(source, self.source.dtype))
            targets.append(Pointer(target, self.gradient.dtype))
        return sources, targets

    def _route(self, sources: list[Pointer], targets: list[Pointer], upstream: Pointer) -> None:
        form, contest, lanes, channels = self.form, self.contest, self.lanes, self.job.channels

        def route(at: Vector, gradient: Vector) -> None:
            cells = [source.load(at, lanes) for source in sources]
            self.alarm.sound_on_nan(cells)
            shares = contest.shares(cells, gradient, contest.worst, self.alarm)
            for target, share in zip(targets, shares, strict=True):
                target.store(at, target.load(at, lanes) + share)

        near, last = PREFETCH_BYTES // contest.stored.itemsize, channels - lanes
        for at in simd.loop(0, last + 1, lanes):
            for row in range(form.kept_rows, form.rows):
                sources[row * form.taps].prefetch(at * form.stride + near, lanes * form.stride)
            route(at, upstream.load(at, lanes))
        # A last vector overlaps the one before, whose lanes must not be added twice.
        with simd.when((channels & lanes - 1) > 0, likely=False):
            done = simd.first_lanes(-channels & lanes - 1, lanes, contest.working)
            route(last, where(done, 0, upstream.load(last, lanes)))


def emit(arguments: Arguments, contest: Contest, form: Form) -> Vector:
    kernel = _Kernel(arguments, contest, form)
    for task in simd.loop(arguments.first_task, arguments.end_task):
        kernel.do_band(task)
    return kernel.alarm.has_sounded()
