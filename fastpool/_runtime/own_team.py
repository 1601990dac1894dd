"""Shares a job among threads of the standard library, where Numba's are not TBB's.

Numba's other layers harm their host: OpenMP breaks forked children and stalls on a busy machine,
and workqueue aborts the process if two threads use it.
"""

import contextlib
import functools
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any

from .. import _simd as simd
from .._simd import Vector
from . import shares
from .bridge import as_intrinsic, without_gil
from .compiler import compile_launcher
from .numba_internals import thread_limit

WORTH_SHARING = 0.0, 1.2e-4  # as for `tbb_team`; a helper that is awake joins in about 1 us

_LOOKS = 500  # for a next job before a helper sleeps, which take some hundred microseconds
_SPINS = 20_000  # while a helper finishes, before the caller takes it to have lost its core
_IDLE_SECONDS = 2.0  # after which a helper ends, since some programs wait for all their threads
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"

# The door is one word on the board: whether it is open, the helpers inside, and the job's number.
_OPEN, _HELPER, _JOB = 1, 2, 1 << 32


def _lead(board: Vector, notice: shares.Notice) -> Vector:
    """Post a job, work on it, and wait for the helpers that came in while the door was open."""
    door, me = board + shares.DOOR, simd.integer(0)
    shares.post(board, notice)
    simd.fetch_and_add(door, simd.integer(_JOB + _OPEN))
    shares.work(board, me, me)
    simd.fetch_and_add(door, simd.integer(-_OPEN))
    spins = simd.Variable(me)
    for _ in simd.loop_while(lambda: (simd.load_shared(door) & _JOB - 1).differs(0)):
        spins.set(spins.get() + 1)
        with simd.when(spins.get() > _SPINS):
            simd.call_c(_YIELD)
    return simd.load(board + shares.GAVE_UP)


def _help(board: Vector, me: Vector) -> Vector:
    """Join each job that is posted, until none has come for a while."""
    door = board + shares.DOOR
    looks, done = simd.Variable(simd.integer(0)), simd.Variable(simd.integer(0))
    for _ in simd.loop_while(lambda: looks.get() < _LOOKS):
        looks.set(looks.get() + 1)
        job = simd.load_shared(door) & (-_JOB | _OPEN)
        with simd.when((job & _OPEN).differs(0) & job.differs(done.get())):
            # The door may have shut since that look.
            with simd.when((simd.fetch_and_add(door, simd.integer(_HELPER)) & _OPEN).differs(0)):
                looks.set(simd.where(shares.work(board, me, me), 0, looks.get()))
            simd.fetch_and_add(door, simd.integer(-_HELPER))
            done.set(job)
        simd.call_c(_YIELD)
    return looks.get()


@as_intrinsic
def _play(me: Vector, board: Vector, *fields: Vector) -> Vector:
    lead = functools.partial(_lead, board, shares.Notice(*fields))
    return without_gil(lambda: simd.branch(me.equals(0), lead, lambda: _help(board, me)))


def _take_part(
    me: int,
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
    """Lead a job as worker 0, or help. One function does both, since each costs a compilation."""
    return _play(me, board, kernel, job, arrays, heap, heap_bytes, workers, tasks, chunk)


class _Helper(threading.Thread):
    def __init__(self, number: int) -> None:
        super().__init__(name=f"fastpool-{number}", daemon=True)
        self.number = number
        self.bell: queue.SimpleQueue[bool] = queue.SimpleQueue()  # False asks it to end

    def run(self) -> None:
        take_part, no_notice = compile_launcher(_take_part), [0] * len(shares.Notice._fields)
        with contextlib.suppress(queue.Empty):
            while self.bell.get(timeout=_IDLE_SECONDS):
                take_part(self.number, shares.BOARD, *no_notice)
        _on_call.pop(self.number, None)


_on_call: dict[int, _Helper] = {}


def _run(
    lead: Callable[..., int],
    kernel: int,
    job: bytes,
    arrays: Any,
    heap: Any,
    heap_bytes: int,
    workers: int,
    tasks: int,
    chunk: int,
) -> int:
    workers = min(workers, thread_limit())
    for number in range(1, workers):
        if (bell := (_on_call.get(number) or _start(number)).bell).empty():
            bell.put(True)
    return lead(0, shares.BOARD, kernel, job, arrays, heap, heap_bytes, workers, tasks, chunk)


def _start(number: int) -> _Helper:
    helper = _on_call[number] = _Helper(number)
    try:
        helper.start()
    except RuntimeError:  # no more threads are allowed, but the job gets done anyway
        del _on_call[number]
    return helper


def dismiss() -> None:
    """End the helpers. The next shared call starts new ones."""
    for helper in list(_on_call.values()):
        helper.bell.put(False)
        with contextlib.suppress(RuntimeError):  # Ctrl-C came before it had started
            helper.join()


def runner() -> Callable[..., int]:
    """Give the function that runs the fields of a `Notice`."""
    return functools.partial(_run, compile_launcher(_take_part))
