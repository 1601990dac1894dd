"""Turns a kernel's Python function into machine code, once."""

import contextlib
import functools
import inspect
import os
import signal
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numba

from .. import _simd as simd
from .._simd import Vector, targets
from . import numba_internals
from .arguments import Arguments, bytes_data
from .bridge import OBJECT, as_intrinsic
from .cache import CacheFile, spell
from .numba_internals import compiler_lock

STACK_BYTES = 32768  # scratch up to this size is on the stack, which saves an allocation

# Emits a kernel's code, as ``emit(arguments, *choices)``. It may return a condition, with which the
# kernel gives up: the plan should then run a more careful one.
Emit = Callable[..., Vector | None]

_ATTRIBUTES = (
    "noinline",  # or Numba's C wrapper would get a second copy
    '"tune-cpu"="generic"',  # tuned for a recent CPU, LLVM unrolls and spills
)

targets.use_target(targets.target_for(*numba_internals.cpu()))


class Kernel(NamedTuple):
    """Machine code for ``kernel(job, arrays, scratch, first_task, end_task) -> gave_up``.

    `job` and `arrays` are the addresses of Python objects. A `scratch` of 0 means the stack.
    """

    address: int
    owner: Any  # keeps the code alive
    fresh: bool  # compiled by this process rather than loaded


kernels: dict[Hashable, Kernel] = {}


def compile_kernel(emit: Emit, *choices: Hashable) -> Kernel:
    """Compile or load a kernel. It must depend on nothing but `choices` and the target.

    Choices that are equal must mean the same: spelling them out would slow every new plan.
    """
    key = emit, targets.current(), *choices
    if (kernel := kernels.get(key)) is None:
        with compiling():
            if (kernel := kernels.get(key)) is None:
                kernel = kernels[key] = _compile(kernel_body(emit, *choices), emit, spell(key))
    return kernel


def kernel_body(emit: Emit, *choices: Any) -> Callable[..., Vector | None]:
    """Give the function that emits a kernel from its five integer arguments."""

    def body(job: Vector, arrays: Vector, scratch: Vector, *tasks: Vector) -> Vector | None:
        scratch = simd.where(scratch.equals(0), simd.stack(STACK_BYTES), scratch)
        return emit(Arguments(bytes_data(job), arrays, scratch, *tasks), *choices)

    return body


def _compile(body: Callable[..., Vector | None], emit: Emit, spelling: str) -> Kernel:
    do_tasks = as_intrinsic(body, *_ATTRIBUTES)

    def kernel(job: int, arrays: int, scratch: int, first_task: int, end_task: int) -> int:
        return do_tasks(job, arrays, scratch, first_task, end_task)

    file = _file_of(kernel, emit.__module__.rpartition(".")[2], spelling)
    compiled = numba_internals.compile_c_function(kernel, file)
    return Kernel(compiled.address, compiled, not compiled.cache_hits)


@functools.cache
def compile_launcher(function: Any) -> Callable[..., Any]:
    """Compile or load a function that takes integers, and objects where it does not say ``int``."""
    plain = inspect.unwrap(function)
    kinds = [kind for name, kind in plain.__annotations__.items() if name != "return"]
    types = tuple(numba.int64 if kind is int else OBJECT for kind in kinds)
    with compiling():
        file = _file_of(plain, plain.__name__, f"{plain.__module__}.{plain.__name__}")
        return numba_internals.compile_entry(function, types, file)


def _file_of(function: Callable[..., Any], label: str, spelling: str) -> CacheFile:
    file = CacheFile(label, spelling)
    # Symbols from separate processes meet in one engine, so the key must be part of their names.
    function.__qualname__ = file.name
    return file


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Hold the compiler's lock, and put off Ctrl-C: Numba, if interrupted, may never work again."""
    if _INHERITED_LOCK:
        raise RuntimeError(
            "fastpool cannot compile in this process: it was forked while another thread was "
            "compiling Numba code. Import fastpool before forking, or use the 'spawn' method."
        )
    handler, interrupts = signal.getsignal(signal.SIGINT), []
    with compiler_lock:
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            yield
            return
        signal.signal(signal.SIGINT, lambda *arguments: interrupts.append(arguments))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            if interrupts:
                handler(*interrupts[0])


def _lock_is_orphaned() -> bool:
    if compiler_lock.acquire(blocking=False):
        compiler_lock.release()
        return False
    return len(sys._current_frames()) == 1


_INHERITED_LOCK = _lock_is_orphaned()

# A child forked in mid-compile would wait for ever on the lock, so a fork waits for the compile.
if hasattr(os, "register_at_fork") and not _INHERITED_LOCK:
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )
