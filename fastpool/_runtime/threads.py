"""Starts Numba's threads without harming the process, and tells how many may be used."""

import contextlib
import ctypes
import functools
import multiprocessing
import os
import sys
import threading
from importlib import metadata
from pathlib import Path
from typing import Any

import numba
import numpy as np

_OTHER_LAYERS = "omp", "workqueue"
_TBB_CONCURRENCY = "_ZN3tbb6detail2r115max_concurrencyEPKNS0_2d115task_arena_baseE"

lock = threading.RLock()  # held by the one call at a time that uses the threads
limit = sys.maxsize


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


def start_if_harmless() -> bool:
    """Start the threads ahead of need, unless that would settle the process on a worse layer."""
    harmless = _threads_started() or (_has_cores_to_share() and _load_tbb() is not None)
    if harmless:
        _start_threads()
    return harmless


@functools.cache
def layer() -> str | None:
    """Name the threading layer, starting it if need be, or give None if there can be none."""
    return _start_threads() if _has_cores_to_share() else None


def numba_limit() -> int:
    return numba.np.ufunc.parallel._get_num_threads()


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
    """Give the most threads that a call from this thread would use."""
    if forked or not _has_cores_to_share():
        return 1
    numbas = numba_limit() if _threads_started() else numba.config.NUMBA_NUM_THREADS
    return min(limit, numbas)


def _forked_before_import() -> bool:
    """Read Linux's flag for a process that forked and did not exec."""
    with contextlib.suppress(OSError):
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & 0x40)
    return False


def _enter_child() -> None:
    global forked
    forked = True  # a thread pool does not survive a fork
    lock.release()


forked = _forked_before_import()

# A process keeps the layer that is found first, perhaps by the user's own parallel code.
if min(numba.config.NUMBA_NUM_THREADS, numba.config.NUMBA_DEFAULT_NUM_THREADS) > 1:
    _load_tbb()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=_enter_child
    )
