"""Threads and forks, on each of Numba's threading layers.

The order of imports is under test, so nothing here imports fastpool or torch at the top.
"""

import importlib.util
import multiprocessing
import os
import platform
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_array_equal
from safety.isolation import in_fork, isolated, run

each_layer = pytest.mark.parametrize("layer", [None, "omp", "workqueue"])
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
CORES = numba.config.NUMBA_DEFAULT_NUM_THREADS  # with one, the default layer is never started
HAS_TBB = sys.platform == "linux" and platform.machine() == "x86_64"
X = np.random.default_rng(0).random((8, 256, 256), np.float32)


def pool(operation="max", size=2):
    """Check one call, made with the slightest gain counting as worth sharing among threads."""
    import fastpool
    from fastpool._kernels import runtime

    runtime._WORTH_SHARING.update(dict.fromkeys(runtime._WORTH_SHARING, (0, 0)))
    blocks = X.reshape(8, 256 // size, size, 256 // size, size)
    got = getattr(fastpool, f"{operation}_pool")(X, (size, size))
    assert_array_equal(got, getattr(blocks, operation)((2, 4)))


def shares(layer=None):
    return bool(layer) or CORES > 1


def went_parallel():
    from fastpool._kernels import runtime

    before = runtime._driver.cache_info()
    pool()
    return runtime._driver.cache_info() != before


@numba.njit(parallel=True, nogil=True)
def users_sum(count):
    total = 0
    for number in numba.prange(count):
        total += number % 3
    return total


def run_users_numba():
    assert users_sum(300_000) == 300_000


def run_torch():
    import torch

    torch.set_num_threads(2)
    assert torch.ones(2**20).mul(2).sum() == 2**21


def call_from_threads():
    barrier = threading.Barrier(4)

    def work(operation):
        barrier.wait()
        for _ in range(10):
            pool(operation)

    with ThreadPoolExecutor(4) as threads:
        calls = [threads.submit(work, operation) for operation in ["max", "min"] * 2]
        for call in calls:
            call.result()
        run_users_numba()
        calls = [threads.submit(work, "max") for _ in range(4)]
        while not all(call.done() for call in calls):
            run_users_numba()
        for call in calls:
            call.result()
    return numba.threading_layer(), went_parallel()


@each_layer
def test_cold_calls_from_threads_and_beside_the_users_numba(layer, tmp_path):
    used, parallel = run(call_from_threads, NUMBA_THREADING_LAYER=layer, NUMBA_CACHE_DIR=tmp_path)
    assert used == (layer or ("tbb" if HAS_TBB else used))
    assert parallel == shares(layer)


def pool_here_and_in_a_fork():
    pool()
    in_fork(pool)


def fork_after_a_call():
    pool()
    in_fork(pool_here_and_in_a_fork)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(in_fork, pool).result()
    return went_parallel()


@each_layer
def test_child_and_grandchild_after_a_call(layer):
    assert run(fork_after_a_call, NUMBA_THREADING_LAYER=layer) == shares(layer)


def fork_after_torch():
    import torch

    run_torch()
    in_fork(pool_here_and_in_a_fork)
    import fastpool  # noqa: F401

    in_fork(pool_here_and_in_a_fork)
    torch.set_num_threads(1)
    pool()
    return went_parallel(), torch.get_num_threads(), multiprocessing.get_start_method(True)


@needs_torch
@each_layer
def test_child_and_grandchild_after_torch_whose_settings_stay(layer):
    assert run(fork_after_torch, NUMBA_THREADING_LAYER=layer) == (shares(layer), 1, None)


@isolated
def test_chosen_start_method_stays():
    multiprocessing.set_start_method("spawn")
    pool()
    assert went_parallel() == shares()
    assert multiprocessing.get_start_method() == "spawn"


def while_compiling(compile_something, function, hold=False):
    """Call a function in a child that is forked just as another thread has begun to compile.

    `hold` stops that thread until then, for a fork that does not itself wait for the compiler.
    """
    begun, forked = threading.Event(), threading.Event()

    class Watcher(event.Listener):
        def on_start(self, _):
            begun.set()
            if hold:
                forked.wait()

        def on_end(self, _):
            pass

    with event.install_listener("numba:run_pass", Watcher()), ThreadPoolExecutor(1) as thread:
        call = thread.submit(compile_something)
        try:
            assert begun.wait(60)
            in_fork(function)
        finally:
            forked.set()
        call.result()


def fork_while_we_compile():
    while_compiling(pool, pool)
    return went_parallel()


@each_layer
def test_fork_while_another_thread_compiles(layer, tmp_path):
    parallel = run(fork_while_we_compile, NUMBA_THREADING_LAYER=layer, NUMBA_CACHE_DIR=tmp_path)
    assert parallel == shares(layer)


@isolated
def test_fork_while_another_thread_plans():
    from fastpool._kernels import runtime

    planning, forked, finish_plan = threading.Event(), threading.Event(), runtime.Launch.__init__

    def pause(*arguments):
        runtime.Launch.__init__ = finish_plan
        planning.set()
        forked.wait()
        finish_plan(*arguments)

    runtime.Launch.__init__ = pause
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(pool)
        try:
            assert planning.wait(60)
            in_fork(pool, patience=5)
        finally:
            forked.set()
        call.result()


@isolated
def test_fork_while_the_users_code_compiles():
    import fastpool  # noqa: F401

    while_compiling(lambda: numba.njit(lambda: 1)(), pool)


@isolated
def test_first_import_in_a_child_forked_while_compiling_is_refused():
    def refuse():
        with pytest.raises(RuntimeError, match="Import fastpool before forking"):
            pool()

    while_compiling(lambda: numba.njit(lambda: 1)(), refuse, hold=True)


def run_users_parallel_code():
    run_users_numba()
    run_torch()


@needs_torch
@pytest.mark.skipif(not HAS_TBB, reason="only TBB survives a fork")
@pytest.mark.parametrize("first_from_a_thread", [False, True])
@isolated
def test_child_runs_its_own_parallel_code(first_from_a_thread):
    import torch  # noqa: F401

    if first_from_a_thread:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(pool).result()
    pool()
    assert went_parallel() == shares()
    in_fork(run_users_parallel_code)


def count_threads_under_limits():
    import fastpool as fp

    def check(count):
        assert fp.get_num_threads() == count, fp.get_num_threads()
        assert went_parallel() == (count > 1)

    assert fp.get_num_threads() == 2
    pool()
    for ours, numbas, count in [(1, 2, 1), (64, 2, 2), (None, 1, 1), (None, 2, 2)]:
        fp.set_num_threads(ours)
        numba.set_num_threads(numbas)
        check(count)
    in_fork(check, 1)
    return fp.get_num_threads()


def test_thread_limits():
    assert run(count_threads_under_limits, NUMBA_THREADING_LAYER="workqueue") == 2


def call_on_one_core():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with ThreadPoolExecutor(1) as thread:
        thread.submit(pool).result()
    in_fork(pool)
    return went_parallel()


@pytest.mark.skipif(not HAS_TBB, reason="the hang is TBB's")
def test_process_on_one_core_exits():
    assert not run(call_on_one_core)


def test_jit_may_be_disabled(tmp_path):
    assert run(went_parallel, NUMBA_DISABLE_JIT=1, NUMBA_CACHE_DIR=tmp_path) == shares()


@pytest.mark.parametrize(("shared", "alone"), [(1.0, 2.0), (2.0, 1.0)])
def test_a_short_job_settles_on_the_quicker_way(shared, alone):
    from fastpool._kernels.runtime import _Trial

    trial, ways = _Trial(), []
    for _ in range(3 * _Trial.ROUND):
        ways.append(trial.shares)
        trial.record(shared if trial.shares else alone)
    tried = _Trial.ALONE if shared < alone else _Trial.SHARED
    assert ways.count(shared > alone) == 3 * tried
