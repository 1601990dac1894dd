"""Divides a kernel's tasks among threads, whoever provides the threads.

The calling thread posts the job on the board, a block of memory that all of them see. Each has an
even share of the tasks, the same from call to call, so that its data stays in its core's cache.
"""

from typing import NamedTuple

import numba
import numpy as np

from .. import _simd as simd
from .._simd import Vector
from .arguments import array_data

LINE = 128  # bytes between threads' data, so that they never share a cache line
MOST_THREADS = numba.config.NUMBA_NUM_THREADS  # fixed here, though Numba may read it anew
_LONGEST_CHUNK = 128  # in shortest ones

# The board's lines: the notice, a line of flags, and for each share a count of the tasks taken.
GAVE_UP, DOOR, _TAKEN = LINE, LINE + 8, 2 * LINE
_memory = np.zeros((3 + MOST_THREADS) * LINE, np.uint8)
BOARD = _memory.ctypes.data + -_memory.ctypes.data % LINE


class Notice(NamedTuple):
    """A job, as posted."""

    kernel: Vector
    job: Vector
    arrays: Vector
    heap: Vector  # the address of the first thread's scratch, or 0 to use the stack
    heap_bytes: Vector  # for each thread
    workers: Vector
    tasks: Vector
    chunk: Vector  # the fewest tasks to take at once


def heap_address(array: Vector, heap_bytes: Vector) -> Vector:
    """Give the first aligned address in an array. With no `heap_bytes`, the array is None."""
    return simd.branch(
        heap_bytes.equals(0), lambda: heap_bytes, lambda: array_data(array) + LINE - 1 & -LINE
    )


def post(board: Vector, notice: Notice) -> None:
    """Put up a job whose `heap` is still a Python object."""
    notice = notice._replace(heap=heap_address(notice.heap, notice.heap_bytes))
    simd.store(board, simd.from_scalars(notice))
    simd.store(board + GAVE_UP, simd.integer(0))
    for share in simd.loop(0, notice.workers):
        simd.store(board + _TAKEN + share * LINE, simd.integer(0))


def work(board: Vector, worker: Vector, own_share: Vector) -> Vector:
    """Do one share a chunk at a time, then help with the others.

    A worker that wakes late, or never, thus delays nobody. Tell whether the job has a use for this
    `worker` at all.
    """
    notice = Notice(*(simd.load(board + 8 * n) for n in range(len(Notice._fields))))
    kernel, job, arrays, heap, heap_bytes, workers, tasks, chunk = notice
    scratch, gave_up = heap + worker * heap_bytes, simd.Variable(simd.integer(0))
    for turn in simd.loop(0, simd.where(worker < workers, workers, 0)):
        share = (own_share + turn) % workers
        first, end = tasks * share / workers, tasks * (share + 1) / workers
        taken = board + _TAKEN + share * LINE

        def left(first: Vector = first, end: Vector = end, taken: Vector = taken) -> Vector:
            return end - first - simd.load_shared(taken)

        for _ in simd.loop_while(lambda: (left() > 0) & gave_up.get().equals(0)):
            # Half of what is left: few chunks, and small ones to finish level.
            size = simd.clamp(left() >> 1, chunk, chunk * _LONGEST_CHUNK)
            begin = first + simd.fetch_and_add(taken, size)
            with simd.when(begin < end):
                stop = simd.minimum(begin + size, end)
                gave_up.set(simd.call_address(kernel, job, arrays, scratch, begin, stop))
    with simd.when(gave_up.get().differs(0)):
        simd.store(board + GAVE_UP, gave_up.get())
    return worker < workers
