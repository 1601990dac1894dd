"""Chooses the threads that share a job, and tells how many may be used."""

import atexit
import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np

from . import numba_internals, own_team, tbb_team
from .compiler import compiling
from .shares import MOST_THREADS

_TBB_CONCURRENCY = "_ZN3tbb6detail2r115max_concurrencyEPKNS0_2d115task_arena_baseE"

lock = threading.RLock()  # held by the one call at a time that uses the threads
limit = sys.maxsize


class Team(NamedTuple):
    """The threads of this process."""

    size: int
    worth_sharing: tuple[float, float]  # seconds of work: (if they are awake, if they are asleep)
    run: Callable[..., int]


@functools.cache
def _load_tbb() -> ctypes.CDLL | None:
    """Load the tbb wheel's library, which lies where the system's loader does not look."""
    with contextlib.suppress(metadata.PackageNotFoundError, OSError):
        for file in metadata.files("tbb") or ():
            if file.name in ("libtbb.so.12", "tbb12.dll"):
                return ctypes.CDLL(str(file.locate()))
    return None


def _numba_prefers_tbb() -> bool:
    layer = str(numba.config.THREADING_LAYER).lower()
    first = numba.config.THREADING_LAYER_PRIORITY[0] if layer == "default" else layer
    return first not in ("omp", "workqueue")


def _uses_tbb() -> bool:
    if numba.config.DISABLE_JIT:
        return False
    if numba_internals.threads_started():
        return numba.threading_layer() == "tbb"
    return _numba_prefers_tbb() and _load_tbb() is not None and numba_internals.has_tbb_layer()


def _team_size() -> int:
    if MOST_THREADS == 1 or not _uses_tbb():
        return MOST_THREADS
    cores = getattr(_load_tbb(), _TBB_CONCURRENCY, None)  # TBB starts no more threads than this
    return min(MOST_THREADS, cores(None) if cores else numba.config.NUMBA_DEFAULT_NUM_THREADS)


@functools.cache
def team() -> Team:
    """Start the threads. The caller must hold `lock`."""
    with compiling():
        size = _team_size()
        # On one core, a process that starts TBB from a thread, or forks, hangs at exit.
        if size == 1 or not _uses_tbb():
            return Team(size, own_team.WORTH_SHARING, own_team.runner())
        numba_internals.start_threads()
        return Team(size, tbb_team.WORTH_SHARING, tbb_team.runner())


def compile_ahead() -> bool:
    """Compile what shares a job, so that a later and larger call compiles nothing.

    Tell whether that is done: it does not wait for another thread's call to end.
    """
    with compiling():
        if forked or not lock.acquire(False):
            return forked
        try:
            # Whoever starts Numba's threads first, as the manual says, gets a cache for any layer.
            if numba_internals.threads_started() and not team.cache_info().currsize:
                own_team.runner()
                if not numba.config.DISABLE_JIT:
                    tbb_team.runner()
            if _team_size() > 1:
                team()
        finally:
            lock.release()
    return True


def set_num_threads(count: int | None) -> None:
    """Limit the threads of every later call in this process.

    Parameters
    ----------
    count : int or None
        The most threads to use, or None for no limit of fastpool's own. Numba's limits,
        ``NUMBA_NUM_THREADS`` and `numba.set_num_threads`, hold as well.
    """
    global limit
    if count is not None and (isinstance(count, bool) or not isinstance(count, int | np.integer)):
        raise TypeError(f"set_num_threads: count must be an integer or None, not {count!r}.")
    if count is not None and count < 1:
        raise ValueError(f"set_num_threads: count must be at least 1, not {count}.")
    limit = sys.maxsize if count is None else int(count)


def get_num_threads() -> int:
    """Give the threads that a long call from this thread would use."""
    if forked:
        return 1
    size = team().size if team.cache_info().currsize else _team_size()
    return min(size, limit, numba_internals.thread_limit())


def _forked_before_import() -> bool:
    """Read Linux's flag for a process that forked and did not exec."""
    with contextlib.suppress(OSError):
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & 0x40)
    return False


@atexit.register
def _before_exit() -> None:
    """Leave no helper reading memory that Python is about to free."""
    set_num_threads(1)
    with lock:
        own_team.dismiss()


def _before_fork() -> None:
    lock.acquire()
    own_team.dismiss()  # Python warns of a fork in a process that has threads


def _enter_child() -> None:
    global forked
    forked = True  # a thread pool does not survive a fork
    lock.release()


forked = _forked_before_import()

# A process keeps the layer that is found first, perhaps by the user's own parallel code.
if min(MOST_THREADS, numba.config.NUMBA_DEFAULT_NUM_THREADS) > 1 and _numba_prefers_tbb():
    _load_tbb()

# This runs before the compiler's hook, so a fork takes the two locks in the order that a call does.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lock.release, after_in_child=_enter_child
    )
