"""Every loop, built for this CPU and for older ones: in bounds, right, and free of races."""

import ctypes
import functools
import mmap
import platform
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds
from numpy.testing import assert_allclose, assert_array_equal
from safety import catalogue
from safety.isolation import run

import fastpool as fp
from fastpool._kernels import compiler, runtime, simd

TOLERANCE = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1e-2}
X86 = platform.machine() in ("x86_64", "AMD64")
KERNEL = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
GUARD = 16 * mmap.PAGESIZE


def guarded_bytes(size, at_end):
    """Give memory that begins, or ends, where any access faults."""
    room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * GUARD), np.uint8)
    for offset in 0, GUARD + room:
        address = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(GUARD), 0) == 0
    return memory[GUARD + (room - size) * at_end :][:size]


def guarded_copy(array, at_end):
    low, high = byte_bounds(array)
    memory = guarded_bytes(high - low, at_end)
    ctypes.memmove(memory.ctypes.data, low, high - low)
    return np.ndarray(array.shape, array.dtype, memory, array.ctypes.data - low, array.strides)


def results_between_guard_pages():
    """Run the catalogue twice, moving all that a kernel is given up against protected pages.

    The second time, tasks run singly and backwards on soiled scratch memory. That shows for
    certain what threads would show by chance: a task that leans on another, or spoils its output.
    """
    builders, found, name_and_cache = set(), [], compiler._name_and_cache

    def note_builder(function, name):
        builders.add(name.partition("(")[0])
        return name_and_cache(function, name)

    def launch_guarded(launch, arrays):
        copies = {id(array): guarded_copy(array, at_end) for array in arrays}
        moved = tuple(copies[id(array)] for array in arrays)
        scratch = guarded_bytes(launch.scratch, at_end)
        singly = [(task, task + 1) for task in reversed(range(launch.tasks))]
        for tasks in singly if at_end else [(0, launch.tasks)]:
            scratch[:] = 0xA5 * at_end
            KERNEL(launch.kernel.address)(id(moved), scratch.ctypes.data, *tasks)
        for array, copy in zip(arrays, moved, strict=True):
            if array.flags.writeable:
                array[...] = copy

    def plan_guarded(launch, *arguments):
        plan(launch, *arguments)
        launch.run = functools.partial(launch_guarded, launch)

    plan = runtime.Launch.__init__
    runtime.Launch.__init__, compiler._name_and_cache = plan_guarded, note_builder
    for at_end in False, True:  # noqa: B007
        found.append(catalogue.results())
    return simd.VECTOR_BYTES, builders, *found


def every_builder():
    package = Path(fp.__file__).parent
    return {
        ".".join([*path.relative_to(package.parent).with_suffix("").parts, name])
        for path in (package / "_kernels").rglob("*.py")
        for name in re.findall(r"^def (build\w*)", path.read_text(), re.MULTILINE)
    }


def assert_same_bits(got, want):
    assert got.keys() == want.keys()
    for name, array in got.items():
        bits = [np.ma.filled(a, 0).view(f"u{a.itemsize}") for a in (array, want[name])]
        assert_array_equal(*bits, err_msg=name, strict=True)


@pytest.fixture(scope="module")
def expected():
    """Give this CPU's results on ordinary memory, which other tests hold to the reference."""
    return catalogue.results()


@pytest.mark.parametrize(
    ("cpu", "vector_bytes"), [(None, None), *[("x86-64-v3", 32)] * X86, ("generic", 16)]
)
def test_every_loop_between_guard_pages(cpu, vector_bytes, expected):
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""} if cpu else {}
    width, builders, in_order, backwards = run(results_between_guard_pages, **target)
    assert width == (vector_bytes or simd.VECTOR_BYTES)
    assert every_builder() - builders == set()
    assert_same_bits(backwards, in_order)
    for name, want in expected.items():
        got, tolerance = in_order[name], TOLERANCE.get(want.dtype.name, 0)
        assert (type(got), got.dtype) == (type(want), want.dtype)
        got, want = (np.ma.filled(a.astype("f8"), np.nan) for a in (got, want))
        assert_allclose(got, want, rtol=tolerance, atol=tolerance, err_msg=name, strict=True)


def results_by_thread_count():
    """Pool noise, whose sums show any change in their order, on one to seven threads."""
    runtime._WORTH_SHARING.update(dict.fromkeys(runtime._WORTH_SHARING, (0, 0)))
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
        found.append({name: call() for name, call in calls.items()})
    assert runtime._driver.cache_info().hits >= 2 * len(calls)
    return found


def test_results_do_not_depend_on_the_thread_count():
    serial, *parallel = run(
        results_by_thread_count, NUMBA_NUM_THREADS=7, NUMBA_THREADING_LAYER="workqueue"
    )
    for results in parallel:
        assert_same_bits(results, serial)
