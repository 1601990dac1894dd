"""Runs a kernel on Numba's threads when that is both safe and faster, and directly otherwise."""

import contextlib
import ctypes
import functools
import math
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import Any

import numba
import numpy as np

from . import simd
from .compiler import Kernel, compile_launcher
from .records import array_data
from .simd import Vector

# The least estimated serial time, in seconds, worth sharing: (threads awake, threads asleep).
# OpenMP stalls for a time slice or two on a busy machine, and workqueue's threads always sleep.
_WORTH_SHARING = {"tbb": (5e-6, 2e-4), "omp": (2e-2, 2e-2), "workqueue": (1e-3, 1e-3)}
_OTHER_LAYERS = "omp", "workqueue"
_TBB_CONCURRENCY = "_ZN3tbb6detail2r115max_concurrencyEPKNS0_2d115task_arena_baseE"
_STAYS_AWAKE = 3e-4  # how long after a call TBB's workers are taken to be still spinning
_SHORT_JOB = 3e-5
_CHUNK_TIME = 1e-6  # of the shortest chunk
_LONGEST_CHUNK = 128  # in shortest ones
_LINE = 128  # bytes between threads' data, so that they never share a cache line
_MOST_THREADS = numba.config.NUMBA_NUM_THREADS  # fixed here, though Numba may read it anew
# All the scratch that most jobs need. Only the one shared call at a time writes to it.
_COUNTERS = np.empty((_MOST_THREADS + 1) * _LINE, np.uint8)

_launching = threading.RLock()
_last_call = -math.inf
_thread_limit = sys.maxsize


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

        self._alone = functools.partial(compile_launcher(_run_alone, False), kernel.address, tasks)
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
        if _forked or _thread_limit == 1 or not _launching.acquire(False):
            return False
        try:
            layer = _layer()
            if layer is None or self.seconds < _WORTH_SHARING[layer][asleep]:
                return False
            # workqueue aborts the process if the user's own parallel code runs beside ours.
            if layer == "workqueue" and len(sys._current_frames()) > 1:
                return False
            workers, stride = min(_thread_limit, self._most_workers), self.scratch + _LINE
            if not self._trial:  # prange keeps to this limit anyway, so short jobs save asking
                workers = min(workers, _numba_threads())
            if workers == 1:
                return False
            scratch = np.empty(workers * stride + _LINE, np.uint8) if self.scratch else _COUNTERS
            _driver()(self.kernel.address, arrays, scratch, stride, workers, self.tasks, self.chunk)
            return True
        finally:
            _launching.release()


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


def _run_alone(kernel: int, tasks: int, scratch: Any, arrays: Any) -> None:
    arguments, memory = _addresses(arrays, scratch)
    _call(kernel, arguments, memory, 0, tasks)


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
    if not _forked and _launching.acquire(blocking=False):
        try:
            if _threads_started() or (_has_cores_to_share() and _load_tbb()):
                _start_threads()
                _driver()
        finally:
            _launching.release()


@functools.cache
def _load_tbb() -> ctypes.CDLL | None:
    """Load the tbb wheel's library, which lies where the system's loader does not look."""
    if numba.config.THREADING_LAYER not in _OTHER_LAYERS:
        with contextlib.suppress(metadata.PackageNotFoundError, OSError):
            for file in metadata.files("tbb") or ():
                if file.name in ("libtbb.so.12", "tbb12.dll"):
                    return ctypes.CDLL(str(file.locate()))
    return None


@functools.cache
def _has_cores_to_share() -> bool:
    """Tell whether Numba's threads may be started.

    Numba leaves a task for TBB's workers as it starts them. On one core there are none, and the
    process hangs at exit if the thread that started them has since ended or forked.
    """
    if numba.config.NUMBA_NUM_THREADS == 1 or numba.config.THREADING_LAYER in _OTHER_LAYERS:
        return numba.config.NUMBA_NUM_THREADS > 1
    count = getattr(_load_tbb(), _TBB_CONCURRENCY, None)  # TBB's own count is the one that matters
    return (count(None) if count else numba.config.NUMBA_DEFAULT_NUM_THREADS) > 1


def _threads_started() -> bool:
    return numba.np.ufunc.parallel._is_initialized


@functools.cache
def _start_threads() -> str:
    """Start Numba's threads, undo what that does to the host, and name the layer."""
    torch: Any = sys.modules.get("torch")
    torch_threads = torch.get_num_threads() if hasattr(torch, "get_num_threads") else None
    start_method = multiprocessing.get_start_method(allow_none=True)
    numba.get_num_threads()
    if start_method is None:
        multiprocessing.set_start_method(None, force=True)
    if torch and torch_threads and torch.get_num_threads() != torch_threads:
        torch.set_num_threads(torch_threads)
    return numba.threading_layer()


@functools.cache
def _layer() -> str | None:
    return _start_threads() if _has_cores_to_share() else None


def _numba_threads() -> int:
    return numba.np.ufunc.parallel._get_num_threads()


def set_num_threads(count: int | None) -> None:
    """Limit the threads of every later call in this process.

    Parameters
    ----------
    count : int or None
        The most threads to use, or None for no limit of fastpool's own. Numba's limits,
        ``NUMBA_NUM_THREADS`` and `numba.set_num_threads`, hold as well.
    """
    global _thread_limit
    if count is not None and (isinstance(count, bool) or not isinstance(count, int | np.integer)):
        raise TypeError(f"set_num_threads: count must be an integer or None, not {count!r}.")
    if count is not None and count < 1:
        raise ValueError(f"set_num_threads: count must be at least 1, not {count}.")
    _thread_limit = sys.maxsize if count is None else int(count)


def get_num_threads() -> int:
    """Give the most threads that a call from this thread would use."""
    if _forked or not _has_cores_to_share():
        return 1
    numbas = _numba_threads() if _threads_started() else numba.config.NUMBA_NUM_THREADS
    return min(_thread_limit, numbas)


def _forked_before_import() -> bool:
    """Read Linux's flag for a process that forked and did not exec."""
    with contextlib.suppress(OSError):
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & 0x40)
    return False


def _enter_child() -> None:
    global _forked
    _forked = True  # a thread pool does not survive a fork
    _launching.release()


_forked = _forked_before_import()

# A process keeps the layer that is found first, perhaps by the user's own parallel code.
if min(numba.config.NUMBA_NUM_THREADS, numba.config.NUMBA_DEFAULT_NUM_THREADS) > 1:
    _load_tbb()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_launching.acquire, after_in_parent=_launching.release, after_in_child=_enter_child
    )
