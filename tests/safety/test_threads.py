"""Threads and forks, with TBB and without.

The order of imports is under test, so nothing here imports fastpool or torch at the top.
"""

import importlib.util
import itertools
import multiprocessing
import os
import platform
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_array_equal
from safety.isolation import in_fork, isolated, run

exhaustive = pytest.mark.exhaustive
# If Numba is to use another layer than TBB, fastpool uses threads of its own.
each_layer = pytest.mark.parametrize("layer", [None, "omp"])
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
CORES = numba.config.NUMBA_DEFAULT_NUM_THREADS  # with one, the default layer is never started
HAS_TBB = sys.platform == "linux" and platform.machine() == "x86_64"


def pool(factor=2):
    """Check a job that is long enough to be shared."""
    from safety import probes

    probes.multiply(factor)


def went_parallel():
    from safety import probes

    return probes.went_parallel()


def shares(layer=None):
    return bool(layer) or not HAS_TBB or CORES > 1


def run_jobs_of_every_size():
    from safety import probes

    import fastpool as fp

    for threads, tasks in itertools.product([1, 2, 3, 7], [0, 1, 2, 13, 1000, 5000]):
        fp.set_num_threads(threads)
        for seconds, grain in itertools.product([0, 6e-6, 2e-5, 1e-3, probes.LONG], [1, 7]):
            probes.multiply(2, tasks, seconds, grain)
    for _ in range(2000):  # so that threads come late to jobs that are over
        probes.multiply(2, 50, 1e-3)
    return went_parallel()


@each_layer
def test_every_task_is_done_once(layer):
    parallel = run(run_jobs_of_every_size, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS=7)
    assert parallel == shares(layer)


def results_by_thread_count():
    """Pool noise, whose sums show any change in their order, on one to seven threads."""
    import harness

    import fastpool as fp

    rng, found = np.random.default_rng(0), []
    x = rng.standard_normal((2, 20, 150, 190), np.float32)
    grid = rng.uniform(-1, 1, (2, 150, 190, 2)).astype("f4")
    calls = {
        "narrow": lambda: fp.avg_pool(x, (6, 6)),
        "channels": lambda: fp.avg_pool(x, 6, axis=(1, 2)),
        "global": lambda: fp.global_avg_pool(x),
        "overlapping": lambda: fp.avg_pool(x, (15, 21), stride=1),
        "one long row": lambda: fp.avg_pool(x.ravel(), 101, stride=1),
        "sampling": lambda: fp.grid_sample(x, grid),
        "gradient of sampling": lambda: fp.grad.grid_sample(x, x, grid, wrt="x"),
        "gradient of a maximum": lambda: fp.grad.max_pool(x, x, (3, 3), stride=1, padding=1),
    }
    for count in 1, 2, 3, 7:
        fp.set_num_threads(count)
        with harness.sharing():
            found.append({name: call().view("u4") for name, call in calls.items()})
    return found


@exhaustive
def test_results_do_not_depend_on_the_thread_count():
    serial, *parallel = run(
        results_by_thread_count, NUMBA_NUM_THREADS=7, NUMBA_THREADING_LAYER="omp"
    )
    for results, name in itertools.product(parallel, serial):
        assert_array_equal(results[name], serial[name], err_msg=name, strict=True)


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

    def work(factor):
        barrier.wait()
        for _ in range(10):
            pool(factor)

    with ThreadPoolExecutor(4) as threads:
        calls = [threads.submit(work, factor) for factor in [2, 3] * 2]
        for call in calls:
            call.result()
        run_users_numba()
        calls = [threads.submit(work, 2) for _ in range(4)]
        while not all(call.done() for call in calls):
            run_users_numba()
        for call in calls:
            call.result()
    return numba.threading_layer(), went_parallel()


@exhaustive
@pytest.mark.parametrize("layer", [None, "omp", "workqueue"])
def test_cold_calls_from_threads_and_beside_the_users_numba(layer, tmp_path):
    used, parallel = run(call_from_threads, NUMBA_THREADING_LAYER=layer, NUMBA_CACHE_DIR=tmp_path)
    assert used == (layer or ("tbb" if HAS_TBB else used))
    assert parallel == shares(layer)


def pool_here_and_in_a_fork():
    pool()
    in_fork(pool)


def fork_after_a_call():
    pool()
    with warnings.catch_warnings(record=True) as caught:  # of a fork beside other threads
        in_fork(pool_here_and_in_a_fork)
    assert (caught, threading.active_count()) == ([], 1)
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


@exhaustive
@needs_torch
@each_layer
def test_child_and_grandchild_after_torch_whose_settings_stay(layer):
    assert run(fork_after_torch, NUMBA_THREADING_LAYER=layer) == (shares(layer), 1, None)


@pytest.mark.parametrize("method", [None, "forkserver"])
@isolated
def test_starting_threads_leaves_multiprocessing_alone(method):
    """With "forkserver", the default from Python 3.14, a lock would start a resource tracker."""
    multiprocessing.set_start_method(method, force=True)
    assert went_parallel() == shares()
    assert multiprocessing.get_start_method(allow_none=True) == method
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


def share_without_numbas_threads():
    with ThreadPoolExecutor(1) as thread:  # others are alive, as under Jupyter
        assert thread.submit(went_parallel).result()
        assert went_parallel()
    for helper in set(threading.enumerate()) - {threading.current_thread()}:
        helper.join()
    with pytest.raises(ValueError, match="not initialized"):
        numba.threading_layer()
    return went_parallel()


@exhaustive
def test_own_threads_end_when_idle_and_come_back():
    assert run(share_without_numbas_threads, NUMBA_THREADING_LAYER="workqueue")


def call_where_no_thread_can_start():
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    threading.Thread.start = refuse
    pool()


def call_until_exit():
    called = threading.Event()

    def call_for_ever():
        while True:
            pool()
            called.set()

    threading.Thread(target=call_for_ever, daemon=True).start()
    assert called.wait(60)


@exhaustive
@pytest.mark.parametrize("function", [call_where_no_thread_can_start, call_until_exit])
def test_own_threads_are_never_in_the_way(function):
    run(function, NUMBA_THREADING_LAYER="omp")


def interrupt_a_first_compilation(imports):
    """Press Ctrl-C at one of the imports with which Numba sets itself up."""
    from safety import probes

    count = itertools.count()

    def watch(event, _):
        if event == "import" and next(count) == imports:
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.addaudithook(watch)
    with pytest.raises(KeyboardInterrupt):
        probes.multiply()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    probes.multiply(3)
    return numba.njit(lambda: np.ones(3).sum())()


def test_ctrl_c_in_a_first_compilation(tmp_path):
    assert run(interrupt_a_first_compilation, 30, NUMBA_CACHE_DIR=tmp_path) == 3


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


@exhaustive
@each_layer
def test_fork_while_another_thread_compiles(layer, tmp_path):
    parallel = run(fork_while_we_compile, NUMBA_THREADING_LAYER=layer, NUMBA_CACHE_DIR=tmp_path)
    assert parallel == shares(layer)


@exhaustive
@isolated
def test_fork_while_another_thread_plans():
    import harness

    import fastpool as fp

    planning, forked, launcher = threading.Event(), threading.Event(), harness.launch.launcher

    def pause(*arguments, **keywords):
        if not planning.is_set():
            planning.set()
            forked.wait()
        return launcher(*arguments, **keywords)

    def halve():
        assert fp.max_pool(np.float32([[1, 2], [4, 3]]), 2).item() == 4

    with harness.launching_with(pause), ThreadPoolExecutor(1) as thread:
        call = thread.submit(halve)
        try:
            assert planning.wait(60)
            in_fork(halve, patience=20)
        finally:
            forked.set()
        call.result()


@exhaustive
@isolated
def test_fork_while_the_users_code_compiles():
    import fastpool  # noqa: F401

    while_compiling(lambda: numba.njit(lambda: 1)(), pool)


@exhaustive
@isolated
def test_first_import_in_a_child_forked_while_compiling_is_refused():
    def refuse():
        with pytest.raises(RuntimeError, match="Import fastpool before forking"):
            pool()

    while_compiling(lambda: numba.njit(lambda: 1)(), refuse, hold=True)


def run_users_parallel_code():
    run_users_numba()
    run_torch()


@exhaustive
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

    most = fp.get_num_threads()
    for ours, numbas, count in [(1, 2, 1), (64, 2, most), (None, 1, 1), (None, 2, most)]:
        fp.set_num_threads(ours)
        numba.set_num_threads(numbas)
        check(count)
        assert numba.get_num_threads() == numbas
    in_fork(check, 1)
    return most


@exhaustive
@each_layer
def test_thread_limits(layer):
    assert run(count_threads_under_limits, NUMBA_THREADING_LAYER=layer) == 1 + shares(layer)


def count_threads_before_and_after():
    import fastpool as fp

    before = fp.get_num_threads()
    pool()
    return before, fp.get_num_threads()


@exhaustive
@pytest.mark.skipif(not HAS_TBB, reason="the limit is TBB's")
def test_threads_that_tbb_would_not_start_are_not_counted():
    before, after = run(count_threads_before_and_after, NUMBA_NUM_THREADS=CORES + 5)
    assert before == after <= CORES


def call_on_one_core():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with ThreadPoolExecutor(1) as thread:
        thread.submit(pool).result()
    in_fork(pool)
    return went_parallel()


@exhaustive
@pytest.mark.skipif(not HAS_TBB, reason="the hang is TBB's")
def test_process_on_one_core_exits():
    assert not run(call_on_one_core)


@exhaustive
def test_jit_may_be_disabled(tmp_path):
    assert run(went_parallel, NUMBA_DISABLE_JIT=1, NUMBA_CACHE_DIR=tmp_path)
