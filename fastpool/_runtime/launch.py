"""Runs a kernel on several threads when that is both safe and faster, and directly otherwise."""

import math
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from .. import _simd as simd
from .._simd import Vector
from . import threads
from .bridge import as_intrinsic, without_gil
from .compiler import STACK_BYTES, Kernel, compile_launcher
from .shares import LINE, heap_address

# All in seconds.
_BRIEF = 5e-6  # a job that keeps the GIL, since getting that back can take far longer
_SHORTEST_SHARE = 4e-6
_SHORTEST_CHUNK = 1e-6
_STAYS_AWAKE = 3e-4  # how long after a call the threads are taken to be still spinning

_last_call = -math.inf
_compiled_ahead = False


def launcher(
    kernel: Kernel, job: bytes, tasks: int, seconds: float, scratch_bytes: int = 0, grain: int = 1
) -> Callable[[tuple[Any, ...]], int]:
    """Give a function that runs a kernel on a tuple of arrays, and tells whether it gave up.

    `seconds` estimates the time on one thread, and `grain` tasks are the fewest worth starting on.
    Every output must have one task, and no task may depend on where its range begins. The result
    is then the same on any number of threads.
    """
    global _compiled_ahead
    if kernel.fresh and not _compiled_ahead:
        _compiled_ahead = threads.compile_ahead()
    heap_bytes = scratch_bytes + LINE - 1 & -LINE if scratch_bytes > STACK_BYTES else 0
    if seconds < 2 * _SHORTEST_SHARE:
        if not heap_bytes:
            alone = compile_launcher(_run_alone)
            return partial(alone, kernel.address, job, tasks, seconds > _BRIEF, None, 0)
        return partial(_run, kernel.address, job, tasks, seconds, heap_bytes, 1, tasks)
    # Conditional expressions, as a call of min or max would take as long as all the rest.
    chunk = int(tasks * _SHORTEST_CHUNK / seconds) + 1
    chunk = chunk if chunk > grain else grain
    workers, chunks = int(seconds / _SHORTEST_SHARE), -(-tasks // chunk)
    workers = workers if workers < chunks else chunks
    return partial(_run, kernel.address, job, tasks, seconds, heap_bytes, workers, chunk)


def _run(
    kernel: int,
    job: bytes,
    tasks: int,
    seconds: float,
    heap_bytes: int,
    workers: int,
    chunk: int,
    arrays: tuple[Any, ...],
) -> int:
    global _last_call
    gave_up = None
    workers = workers if workers < threads.limit else threads.limit
    if workers > 1 and not threads.forked:
        try:  # around the acquiring too, so that Ctrl-C cannot leave the lock held
            if threads.lock.acquire(False):
                size, worth_sharing, run = threads.team()
                if (
                    size > 1
                    and seconds >= worth_sharing[perf_counter() - _last_call > _STAYS_AWAKE]
                ):
                    workers = workers if workers < size else size
                    heap = np.empty(workers * heap_bytes + LINE, np.uint8) if heap_bytes else None
                    gave_up = run(kernel, job, arrays, heap, heap_bytes, workers, tasks, chunk)
        finally:
            try:  # noqa: SIM105
                threads.lock.release()
            except RuntimeError:  # another thread has it
                pass
    if gave_up is None:
        heap = np.empty(heap_bytes + LINE, np.uint8) if heap_bytes else None
        gave_up = compile_launcher(_run_alone)(kernel, job, tasks, True, heap, heap_bytes, arrays)
    _last_call = perf_counter()
    return gave_up


@as_intrinsic
def _call_alone(
    kernel: Vector,
    job: Vector,
    tasks: Vector,
    long: Vector,
    heap: Vector,
    heap_bytes: Vector,
    arrays: Vector,
) -> Vector:
    scratch = heap_address(heap, heap_bytes)
    call = partial(simd.call_address, kernel, job, arrays, scratch, simd.integer(0), tasks)
    return simd.branch(long.equals(0), call, lambda: without_gil(call))


def _run_alone(
    kernel: int, job: Any, tasks: int, long: int, heap: Any, heap_bytes: int, arrays: Any
) -> int:
    return _call_alone(kernel, job, tasks, long, heap, heap_bytes, arrays)
