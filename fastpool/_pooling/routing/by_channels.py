"""Routing with a channel in each lane: every tap of a window adds its share to the gradient.

A task owns a band of the gradient's rows, and goes through all the windows that reach those.
"""

import itertools
from collections.abc import Callable
from typing import Any

from ... import _simd as simd
from ..._runtime.arguments import Arguments
from ..._runtime.launch import launcher
from ..._runtime.layout import round_up
from ..._runtime.records import Count, Elements, Record
from ..._simd import Pointer, Variable, Vector, where
from ..loops.base import PREFETCH_BYTES
from ..reducers.base import Alarm
from .common import TAP_SECONDS, Axis, Buffers, Contest, Form, Geometry, Kernels, pack_axis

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


def plan(geometry: Geometry, kernels: Kernels) -> Callable[[Any], int]:
    planes, rows, columns, channels = geometry
    band, bands = geometry.bands(planes * rows.outputs // _ENOUGH_TASKS)
    pixel, itemsize = round_up(channels, simd.CACHE_LINE), kernels.contest.working.itemsize
    job = Job.pack(
        rows=pack_axis(rows),
        columns=pack_axis(columns),
        channels=channels,
        band=band,
        bands=bands,
        pixel=pixel,
    )
    taps = planes * rows.outputs * rows.size * columns.outputs * columns.size * channels
    kernel, seconds = kernels.get(emit, geometry.form), TAP_SECONDS * taps * itemsize
    return launcher(kernel, job, planes * bands, seconds, 2 * pixel * itemsize)


class _Kernel:
    def __init__(self, arguments: Arguments, contest: Contest, form: Form) -> None:
        self.job = job = Job.read(arguments.job)
        self.contest, self.form, self.alarm = contest, form, Alarm()
        self.lanes, self.row_step = (
            simd.lanes_of(contest.working),
            job.columns.length * job.channels,
        )
        source, upstream, gradient = arguments.buffers(Buffers)
        self.source = source.pointer(contest.stored)
        self.upstream, self.gradient = (a.pointer(contest.working) for a in (upstream, gradient))
        # Two pixels stand in: for padding that is read, and for cells that must not be written.
        self.sink = Pointer(arguments.scratch, contest.working)
        self.padding = Pointer(self.sink.at(job.pixel), contest.stored)
        worst = simd.full(contest.worst, contest.working, self.lanes)
        raw = simd.encode(worst, contest.stored.newbyteorder("="))
        raw = (
            raw
            if contest.stored.isnative
            else simd.math("bswap", raw.view(f"u{raw.dtype.itemsize}"))
        )
        for at in simd.loop(0, job.pixel, self.lanes):
            self.sink.store(at, simd.full(0, contest.working, self.lanes))
            self.padding.store_raw(at, raw)

    def do_band(self, task: Vector) -> None:
        job, form, rows = self.job, self.form, self.job.rows
        plane, first = task / job.bands, task % job.bands * job.band
        top, bottom = (
            plane * rows.length + simd.clamp(turn * form.row_stride - rows.before, 0, rows.length)
            for turn in (first, first + job.band)
        )
        cleared = Variable(top)
        for turn in simd.loop(simd.maximum(first - form.shared_rows, 0), first + job.band):
            start = turn * form.row_stride - rows.before
            # Rows are cleared only as the windows reach them, while they stay in the caches.
            reached = simd.clamp(plane * rows.length + start + form.rows, cleared.get(), bottom)
            self._clear(cleared.get() * self.row_step, reached * self.row_step)
            cleared.set(reached)
            for window in simd.loop(0, where(turn < rows.outputs, job.columns.outputs, 0)):
                number = (plane * rows.outputs + turn) * job.columns.outputs + window
                self._route(
                    plane, start, window, (top, bottom), self.upstream.moved(number * job.channels)
                )

    def _clear(self, start: Vector, stop: Vector) -> None:
        zeros = simd.full(0, self.contest.working, self.lanes)
        for at in simd.loop(start, stop, self.lanes):
            self.gradient.prefetch(at + PREFETCH_BYTES // self.contest.working.itemsize)
            self.gradient.store(simd.minimum(at, stop - self.lanes), zeros)

    def _route(
        self,
        plane: Vector,
        start: Vector,
        window: Vector,
        own: tuple[Vector, Vector],
        upstream: Pointer,
    ) -> None:
        job, form, contest, lanes = self.job, self.form, self.contest, self.lanes
        sources, targets = [], []
        for down, along in itertools.product(range(form.rows), range(form.taps)):
            column = window * form.stride - job.columns.before + along
            row, in_row = (
                plane * job.rows.length + start + down,
                column.view("u8") < job.columns.length,
            )
            offset = row * self.row_step + column * job.channels
            is_real = in_row & ((start + down).view("u8") < job.rows.length)
            is_own = in_row & (row >= own[0]) & (row < own[1])
            source = where(is_real, self.source.at(offset), self.padding.address)
            sources.append(Pointer(source, contest.stored))
            targets.append(
                Pointer(where(is_own, self.gradient.at(offset), self.sink.address), contest.working)
            )

        def route(at: Vector, gradient: Vector) -> None:
            cells = [source.load(at, lanes) for source in sources]
            self.alarm.sound_on_nan(cells)
            shares = contest.shares(cells, gradient, contest.worst, self.alarm)
            for target, share in zip(targets, shares, strict=True):
                target.store(at, target.load(at, lanes) + share)

        near, last = PREFETCH_BYTES // contest.stored.itemsize, job.channels - lanes
        for at in simd.loop(0, last + 1, lanes):
            for down in range(form.rows - form.row_stride, form.rows):
                sources[down * form.taps].prefetch(at * form.stride + near, lanes * form.stride)
            route(at, upstream.load(at, lanes))
        # A last vector overlaps the one before, whose lanes must not be added twice.
        with simd.when((job.channels & lanes - 1) > 0, likely=False):
            done = simd.first_lanes(-job.channels & lanes - 1, lanes, contest.working)
            route(last, where(done, 0, upstream.load(last, lanes)))


def emit(arguments: Arguments, contest: Contest, form: Form) -> Vector:
    kernel = _Kernel(arguments, contest, form)
    for task in simd.loop(arguments.first_task, arguments.end_task):
        kernel.do_band(task)
    return kernel.alarm.has_sounded()
