"""Runs a kernel on Numba's threads when that is both safe and faster, and directly otherwise."""

import functools
import math
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

import numba
import numpy as np

from .._runtime import threads
from . import simd
from .compiler import Kernel, compile_launcher
from .records import Field, array_data, pack, read
from .simd import Vector

# The least estimated serial time, in seconds, worth sharing: (threads awake, threads asleep).
# OpenMP stalls for a time slice or two on a busy machine, and workqueue's threads always sleep.
_WORTH_SHARING = {"tbb": (5e-6, 2e-4), "omp": (2e-2, 2e-2), "workqueue": (1e-3, 1e-3)}
_STAYS_AWAKE = 3e-4  # how long after a call TBB's workers are taken to be still spinning
_SHORT_JOB = 3e-5
_CHUNK_TIME = 1e-6  # of the shortest chunk
_LONGEST_CHUNK = 128  # in shortest ones
_LINE = 128  # bytes between threads' data, so that they never share a cache line
_MOST_THREADS = numba.config.NUMBA_NUM_THREADS  # fixed here, though Numba may read it anew
# All the scratch that most jobs need. Only the one shared call at a time writes to it.
_COUNTERS = np.empty((_MOST_THREADS + 1) * _LINE, np.uint8)

_last_call = -math.inf


class _Errand(NamedTuple):
    """A job for one thread."""

    kernel: Field
    tasks: Field
    long: Field  # enough to be worth letting go of the GIL


class _Trial:
    """Finds out whether sharing a short job pays, by timing a few calls each way now and then.

    Handing work to another core takes from 3 to 9 us, by how far away that core is at the time.
    """

    SHARED, ALONE, ROUND = 32, 4, 1024  # calls

    def __init__(self) -> None:
        self.calls, self.shares, self.best = 0, True, [math.inf, math.inf]

    def record(self, seconds: float) -> None:
        """Note how long a call took, which ran the way that `shares` said."""
        self.calls = calls = self.calls + 1
        if calls <= self.SHARED + self.ALONE:
            if calls > self.SHARED // 2:  # the first wake the workers
                self.best[self.shares] = min(self.best[self.shares], seconds)
            decided = calls == self.SHARED + self.ALONE
            self.shares = self.best[True] < self.best[False] if decided else calls < self.SHARED
        elif calls >= self.ROUND:
            self.calls, self.shares, self.best = 0, True, [math.inf, math.inf]


class Launch:
    """A kernel, with the number of its tasks and their estimated serial time in seconds.

    Every output has one task, and no task depends on where a range of them begins, so the
    result is the same on any number of threads. `grain` tasks are the fewest worth starting on.
    """

    def __init__(
        self, kernel: Kernel, tasks: int, seconds: float, scratch: int = 0, grain: int = 1
    ) -> None:
        self.kernel, self.tasks, self.seconds = kernel, tasks, seconds
        self.scratch = -(-scratch // _LINE) * _LINE
        self.chunk = max(grain, math.ceil(tasks * min(_CHUNK_TIME / seconds, 1 / 8)))
        self.shareable = tasks > self.chunk and seconds >= _WORTH_SHARING["tbb"][0]
        self._trial = _Trial() if seconds < _SHORT_JOB else None
        self._most_workers = min(math.ceil(seconds / 2.5e-6), _MOST_THREADS)
        if kernel.fresh:
            prepare_threads()  # now, so that a later and larger call compiles nothing

        errand = pack(_Errand(kernel.address, tasks, seconds >= _WORTH_SHARING["tbb"][0]))
        self._alone = functools.partial(compile_launcher(_run_alone), errand)
        self._run_serial: Callable[[tuple[Any, ...]], None] = (
            self._run_alone if self.scratch else functools.partial(self._alone, _COUNTERS)
        )
        # Takes the tuple of arrays. A small job goes straight to compiled code.
        self.run = self._run_shareable if self.shareable else self._run_serial

    def _run_alone(self, arrays: tuple[Any, ...]) -> None:
        self._alone(np.empty(self.scratch + _LINE, np.uint8), arrays)

    def _run_shareable(self, arrays: tuple[Any, ...]) -> None:
        global _last_call
        started, trial = perf_counter(), self._trial
        asleep = started - _last_call > _STAYS_AWAKE
        if (trial and not trial.shares) or not self._run_shared(arrays, asleep):
            self._run_serial(arrays)
        _last_call = perf_counter()
        if trial:
            trial.record(_last_call - started)

    def _run_shared(self, arrays: tuple[Any, ...], asleep: bool) -> bool:
        if threads.forked or threads.limit == 1 or not threads.lock.acquire(False):
            return False
        try:
            layer = threads.layer()
            if layer is None or self.seconds < _WORTH_SHARING[layer][asleep]:
                return False
            # workqueue aborts the process if the user's own parallel code runs beside ours.
            if layer == "workqueue" and len(sys._current_frames()) > 1:
                return False
            workers, stride = min(threads.limit, self._most_workers), self.scratch + _LINE
            if not self._trial:  # prange keeps to this limit anyway, so short jobs save asking
                workers = min(workers, threads.numba_limit())
            if workers == 1:
                return False
            scratch = np.empty(workers * stride + _LINE, np.uint8) if self.scratch else _COUNTERS
            _driver()(self.kernel.address, arrays, scratch, stride, workers, self.tasks, self.chunk)
            return True
        finally:
            threads.lock.release()


_store = simd.step(simd.store)
_call = simd.step(simd.call_address)


@simd.step
def _claim(counter: Vector, tasks: Vector, least: Vector) -> tuple[Vector, Vector]:
    """Take half of what is left of a share: few chunks, and small ones to finish level."""
    left = tasks - simd.load(counter)  # stale at worst, which only changes the size
    size = simd.clamp(left >> 1, least, least * _LONGEST_CHUNK)
    begin = simd.fetch_and_add(counter, size)
    return begin, simd.minimum(begin + size, tasks)


@simd.step
def _addresses(arrays: Vector, scratch: Vector) -> tuple[Vector, Vector]:
    return arrays, (array_data(scratch) + _LINE - 1) & -_LINE


@simd.step
def _run_errand(record: Vector, scratch: Vector, arrays: Vector) -> None:
    errand = read(_Errand, array_data(record))

    def run() -> None:
        _call(errand.kernel, *_addresses(arrays, scratch), simd.full(0, "i8"), errand.tasks)

    def run_without_gil() -> None:
        thread = simd.call_c("PyEval_SaveThread")
        run()
        simd.call_c("PyEval_RestoreThread", thread)

    simd.branch(errand.long.equals(0), run, run_without_gil)


def _run_alone(errand: Any, scratch: Any, arrays: Any) -> None:
    _run_errand(errand, scratch, arrays)


def _share(
    kernel: int, arrays: Any, scratch: Any, stride: int, workers: int, tasks: int, chunk: int
) -> None:
    """Give each worker an even share to take a chunk at a time, then let it help the others.

    A worker that wakes late, or never, thus delays nobody.
    """
    arguments, counters = _addresses(arrays, scratch)
    for worker in range(workers):
        _store(counters + worker * stride, 0)
    for worker in numba.prange(workers):
        me = numba.int64(worker)
        for turn in range(workers):
            owner = (me + turn) % workers
            first, end = tasks * owner // workers, tasks * (owner + 1) // workers
            while True:
                begin, stop = _claim(counters + owner * stride, end - first, chunk)
                if begin >= stop:
                    break
                memory = counters + me * stride + _LINE
                _call(kernel, arguments, memory, first + begin, first + stop)


@functools.cache
def _driver() -> Callable[..., None]:
    return compile_launcher(_share, True)


def prepare_threads() -> None:
    """Compile or load the parallel driver, unless starting threads for that could do harm."""
    if not threads.forked and threads.lock.acquire(blocking=False):
        try:
            if threads.start_if_harmless():
                _driver()
        finally:
            threads.lock.release()
