"""Runs a kernel on Numba's threads when that is both safe and faster, and directly otherwise."""

import functools
import math
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numba
import numpy as np

from .. import _simd as simd
from .._simd import Vector
from . import threads
from .arguments import array_data
from .bridge import as_intrinsic
from .compiler import STACK_BYTES, Kernel, compile_launcher

# The least estimated serial time, in seconds, worth sharing: (threads awake, threads asleep).
# OpenMP stalls for a time slice or two on a busy machine, and workqueue's threads always sleep.
_WORTH_SHARING = {"tbb": (8e-6, 2e-4), "omp": (2e-2, 2e-2), "workqueue": (1e-3, 1e-3)}
_STAYS_AWAKE = 3e-4  # how long after a call TBB's workers are taken to be still spinning
_CHUNK_TIME = 1e-6  # of the shortest chunk
_LONGEST_CHUNK = 128  # in shortest ones
_LINE = 128  # bytes between threads' data, so that they never share a cache line
_MOST_THREADS = numba.config.NUMBA_NUM_THREADS  # fixed here, though Numba may read it anew
_COUNTERS = np.empty((_MOST_THREADS + 1) * _LINE, np.uint8)  # for the one shared call at a time

_last_call = -math.inf


def launcher(
    kernel: Kernel, job: bytes, tasks: int, seconds: float, scratch_bytes: int = 0, grain: int = 1
) -> Callable[[tuple[Any, ...]], int]:
    """Give a function that runs a kernel on a tuple of arrays, and tells whether it gave up.

    `seconds` estimates the time on one thread, and `grain` tasks are the fewest worth starting on.
    Every output must have one task, and no task may depend on where its range begins. The result
    is then the same on any number of threads.
    """
    if kernel.fresh:
        prepare_threads()  # now, so that a later and larger call compiles nothing
    heap_bytes = -(-scratch_bytes // _LINE) * _LINE if scratch_bytes > STACK_BYTES else 0
    if seconds < _WORTH_SHARING["tbb"][0] and not heap_bytes:
        return functools.partial(compile_launcher(_run_alone), kernel.address, job, tasks, 0, None)
    chunk = max(grain, math.ceil(tasks * min(_CHUNK_TIME / seconds, 1 / 8)))
    return functools.partial(_run, kernel.address, job, tasks, seconds, heap_bytes, chunk)


def _run(
    kernel: int, job: bytes, tasks: int, seconds: float, heap_bytes: int, chunk: int, arrays: Any
) -> int:
    global _last_call
    asleep = perf_counter() - _last_call > _STAYS_AWAKE
    gave_up = None
    if tasks > chunk and not threads.forked and threads.limit > 1 and threads.lock.acquire(False):
        try:
            workers = _workers(seconds, asleep)
            if workers > 1:
                nbytes = workers * (heap_bytes + _LINE) + _LINE
                memory = np.empty(nbytes, np.uint8) if heap_bytes else _COUNTERS
                gave_up = _driver()(kernel, job, arrays, memory, heap_bytes, workers, tasks, chunk)
        finally:
            threads.lock.release()
    if gave_up is None:
        heap = np.empty(heap_bytes + _LINE, np.uint8) if heap_bytes else None
        gave_up = compile_launcher(_run_alone)(kernel, job, tasks, 1, heap, arrays)
    _last_call = perf_counter()
    return gave_up


def _workers(seconds: float, asleep: bool) -> int:
    layer = threads.layer()
    if layer is None or seconds < _WORTH_SHARING[layer][asleep]:
        return 1
    # workqueue aborts the process if the user's own parallel code runs beside ours.
    if layer == "workqueue" and len(sys._current_frames()) > 1:
        return 1
    return min(threads.limit, math.ceil(seconds / 2.5e-6), _MOST_THREADS, threads.numba_limit())


def _aligned(array: Vector) -> Vector:
    return (array_data(array) + _LINE - 1) & -_LINE


@as_intrinsic
def _call_alone(
    kernel: Vector, job: Vector, tasks: Vector, long: Vector, heap: Vector, arrays: Vector
) -> Vector:
    scratch = simd.branch(_is_none(heap), lambda: simd.integer(0), lambda: _aligned(heap))

    def call() -> Vector:
        return simd.call_address(kernel, job, arrays, scratch, simd.integer(0), tasks)

    def call_without_gil() -> Vector:
        thread = simd.call_c("PyEval_SaveThread")
        gave_up = call()
        simd.call_c("PyEval_RestoreThread", thread)
        return gave_up

    return simd.branch(long.equals(0), call, call_without_gil)


def _is_none(item: Vector) -> Vector:
    return simd.call_c("Py_IsNone", item).astype("i4").differs(0)


def _run_alone(kernel: int, job: Any, tasks: int, long: int, heap: Any, arrays: Any) -> int:
    return _call_alone(kernel, job, tasks, long, heap, arrays)


@as_intrinsic
def _clear_counters(memory: Vector, heap_bytes: Vector, workers: Vector) -> Vector:
    counters = _aligned(memory)
    for worker in simd.loop(0, workers):
        simd.store(counters + worker * (heap_bytes + _LINE), simd.full(0, "i8", 2))
    return counters


@as_intrinsic
def _any_gave_up(counters: Vector) -> Vector:
    return simd.load(counters + 8)


@as_intrinsic
def _work(
    kernel: Vector,
    job: Vector,
    arrays: Vector,
    counters: Vector,
    heap_bytes: Vector,
    workers: Vector,
    tasks: Vector,
    chunk: Vector,
    me: Vector,
) -> None:
    """Take a worker's own even share a chunk at a time, then help with the others' shares.

    A worker that wakes late, or never, thus delays nobody.
    """
    spacing, gave_up = heap_bytes + _LINE, simd.Variable(simd.integer(0))
    scratch = simd.where(heap_bytes > 0, counters + me * spacing + _LINE, 0)
    for turn in simd.loop(0, workers):
        owner = (me + turn) % workers
        first, end = tasks * owner / workers, tasks * (owner + 1) / workers
        counter, more = counters + owner * spacing, simd.Variable(gave_up.get().equals(0))
        for _ in simd.loop_while(more.get):
            # Half of what is left: few chunks, and small ones to finish level. A stale count only
            # changes the size.
            size = simd.clamp(end - first - simd.load(counter) >> 1, chunk, chunk * _LONGEST_CHUNK)
            begin = first + simd.fetch_and_add(counter, size)
            with simd.when(begin < end):
                stop = simd.minimum(begin + size, end)
                gave_up.set(simd.call_address(kernel, job, arrays, scratch, begin, stop))
            more.set((begin + size < end) & gave_up.get().equals(0))
    with simd.when(gave_up.get().differs(0)):
        simd.store(counters + 8, gave_up.get())


_address = as_intrinsic(lambda item: item)


def _share(
    kernel: int,
    job: Any,
    arrays: Any,
    memory: Any,
    heap_bytes: int,
    workers: int,
    tasks: int,
    chunk: int,
) -> int:
    counters = _clear_counters(memory, heap_bytes, workers)
    record, buffers = _address(job), _address(arrays)
    for worker in numba.prange(workers):
        me = numba.int64(worker)
        _work(kernel, record, buffers, counters, heap_bytes, workers, tasks, chunk, me)
    return _any_gave_up(counters)


@functools.cache
def _driver() -> Callable[..., int]:
    return compile_launcher(_share, True)


def prepare_threads() -> None:
    """Compile or load the parallel driver, unless starting threads for that could do harm."""
    if not _driver.cache_info().currsize and not threads.forked and threads.lock.acquire(False):
        try:
            if threads.start_if_harmless():
                _driver()
        finally:
            threads.lock.release()
