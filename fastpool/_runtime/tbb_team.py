"""Shares a job among Numba's threads, where those are TBB's."""

import functools
from collections.abc import Callable
from typing import Any

import numba

from .. import _simd as simd
from .._simd import Vector
from . import shares
from .bridge import as_intrinsic
from .compiler import compile_launcher
from .numba_internals import GET_THREAD_ID, GET_THREAD_LIMIT, JIT_OPTIONS, SET_THREAD_LIMIT

# The least estimated time on one thread, in seconds, that is worth sharing: while the threads still
# spin after the last call, and once they sleep. A `prange` takes from 3 to 9 us, by how far apart
# the cores are.
WORTH_SHARING = 1e-5, 1.2e-4


@as_intrinsic
def _begin(board: Vector, *fields: Vector) -> Vector:
    """Post a job, and keep the threads that it does not need out of it. Give the limit before."""
    notice, limit = shares.Notice(*fields), simd.call_c(GET_THREAD_LIMIT)
    notice = notice._replace(workers=simd.minimum(notice.workers, limit))
    simd.call_c(SET_THREAD_LIMIT, notice.workers)
    shares.post(board, notice)
    return limit


@as_intrinsic
def _work(board: Vector, worker: Vector) -> None:
    # TBB deals out the iterations by chance, but a thread tends to keep its number.
    shares.work(board, worker, simd.call_c(GET_THREAD_ID) & 0xFFFF)


@as_intrinsic
def _end(board: Vector, limit: Vector) -> Vector:
    simd.call_c(SET_THREAD_LIMIT, limit)
    return simd.load(board + shares.GAVE_UP)


@numba.njit(parallel=True, nogil=True, **JIT_OPTIONS)
def _drive(
    board: int,
    kernel: int,
    job: Any,
    arrays: Any,
    heap: Any,
    heap_bytes: int,
    workers: int,
    tasks: int,
    chunk: int,
) -> int:
    limit = _begin(board, kernel, job, arrays, heap, heap_bytes, workers, tasks, chunk)
    for worker in numba.prange(min(workers, limit)):
        _work(board, worker)
    return _end(board, limit)


def runner() -> Callable[..., int]:
    """Give the function that runs the fields of a `Notice`. Numba's threads must have started."""
    return functools.partial(compile_launcher(_drive), shares.BOARD)
