"""Small kernels that show what the runtime does, whichever loops the planners choose."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from fastpool import _simd as simd
from fastpool._runtime import launch
from fastpool._runtime.arguments import Buffer
from fastpool._runtime.compiler import compile_kernel

VERSION = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
LONG = 10.0  # seconds: an estimate that has any job shared, in the smallest chunks


def pointers(arguments, count):
    return [Buffer(arguments.arrays, n).pointer("i8") for n in range(count)]


def emit_meeting(arguments, version):
    """Note each of two tasks' threads, and wait up to some seconds until both have begun."""
    arrivals, threads = pointers(arguments, 2)
    for task in simd.loop(arguments.first_task, arguments.end_task):
        threads.store(task, simd.call_c("pthread_self"))
    simd.fetch_and_add(arrivals.address, arguments.end_task - arguments.first_task)
    for _ in simd.loop(0, 3000):
        with simd.when(simd.load_shared(arrivals.address) < 2):
            simd.call_c("usleep", simd.integer(1000))


def went_parallel():
    """Tell whether a long job runs on two threads."""
    arrivals, threads = np.zeros(1, "i8"), np.zeros(2, "i8")
    launch.launcher(compile_kernel(emit_meeting, VERSION), b"", 2, LONG)((arrivals, threads))
    return bool(threads[0] != threads[1])


def emit_multiples(arguments, version, factor):
    """Add a multiple of each input to its output, by way of the scratch. Give up on a negative."""
    source, result = pointers(arguments, 2)
    scratch, negative = simd.Pointer(arguments.scratch, np.dtype("i8")), simd.Variable(0)
    for task in simd.loop(arguments.first_task, arguments.end_task):
        scratch.store(task - arguments.first_task, source.load(task) * factor)
        negative.set(simd.where(source.load(task) < 0, 1, negative.get()))
    for task in simd.loop(arguments.first_task, arguments.end_task):
        result.store(task, result.load(task) + scratch.load(task - arguments.first_task))
    return negative.get()


def multiply(factor=2, tasks=1000, seconds=LONG, grain=1):
    """Check that each task of a job is done exactly once."""
    source, result = np.arange(tasks), np.zeros(tasks, "i8")
    kernel = compile_kernel(emit_multiples, VERSION, factor)
    run = launch.launcher(kernel, b"", tasks, seconds, 8 * tasks, grain)
    assert not run((source, result))
    assert_array_equal(result, factor * source)
    source[tasks * 2 // 3 :][:1] = -1
    assert run((source, result)) == (tasks > 0)
