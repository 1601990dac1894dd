"""Runs kernels in the ways that show their faults: on other targets, guarded, and on threads.

`conftest.py` makes fixtures of these, named `target`, `guarded` and `shared`.
"""

import contextlib
import ctypes
import hashlib
import mmap
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir
from numpy.lib.array_utils import byte_bounds

from fastpool import _dispatch
from fastpool import _simd as simd
from fastpool._runtime import compiler, launch
from fastpool._simd import targets
from fastpool._simd.targets import Avx2, Avx512, Generic, Neon
from fastpool._simd.vector import emitting_to

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
NATIVE = targets.current()

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()


def exhaustive(*cases):
    """Mark some of a test's parameters, each a value or a tuple, to be left to CI."""
    tuples = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [pytest.param(*values, marks=pytest.mark.exhaustive) for values in tuples]


def source_digest(path):
    """Give a choice that tells versions of a test's file apart in the cache of kernels."""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@dataclass(frozen=True)
class StandIn(Generic):
    """Answers as `real` does, so that plans are the same, but emits only portable code."""

    real: Generic = NATIVE
    triple: str = X86
    cpu: str = ""
    version: str = source_digest(__file__)

    registers = property(lambda self: self.real.registers)
    maximum_keeps_nan = property(lambda self: self.real.maximum_keeps_nan)
    loads_channels_apart = property(lambda self: self.real.loads_channels_apart)
    masks_stores = property(lambda self: self.real.masks_stores)
    shuffle_bytes = property(lambda self: self.real.shuffle_bytes)

    def masks_loads(self, itemsize):
        return self.real.masks_loads(itemsize)

    def permute_reach(self, itemsize):
        return self.real.permute_reach(itemsize)

    def quick_extreme(self, a, b, largest):
        return self.real.quick_extreme(a, b, largest)


def _targets():
    found = {"native": NATIVE}
    if isinstance(NATIVE, Avx512):
        found["avx2"] = Avx2()
    else:
        found["like-avx512"] = StandIn(64, Avx512(), X86, "icelake-server")
    if not isinstance(NATIVE, Neon):
        found["like-neon"] = StandIn(16, Neon(), ARM, "neoverse-n1")
    return found | {f"generic{n}": Generic(n) for n in (16, 32, 64) if Generic(n) != NATIVE}


TARGETS = _targets()
TARGET_PARAMETERS = [
    pytest.param(each, id=name, marks=[] if each is NATIVE else [pytest.mark.exhaustive])
    for name, each in TARGETS.items()
]


@contextlib.contextmanager
def _fresh_plans():
    _dispatch.cache.clear()
    try:
        yield
    finally:
        _dispatch.cache.clear()


@contextlib.contextmanager
def _switched_to(target):
    before = targets.current()
    targets.use_target(target)
    try:
        yield
    finally:
        targets.use_target(before)


@contextlib.contextmanager
def on_target(target):
    """Plan and compile for a target. A stand-in's kernels must compile for the real CPU too."""
    spy = mock.patch.object(compiler, "kernel_body", wraps=compiler.kernel_body)
    with _fresh_plans(), _switched_to(target), spy as kernel_body:
        yield target
    if isinstance(target, StandIn):
        for call in kernel_body.call_args_list:
            text = assembly(target.real, target.triple, target.cpu, *call.args, speed=1)
            # LLVM calls by name what it has no instruction for, and nothing would define that.
            assert not re.findall(r"\bllvm\.\w+|\b__(?:trunc|extend|gnu)\w+", text), call.args


def assembly(target, triple, cpu, emit, *choices, speed=3):
    """Compile a kernel for any CPU, and give its assembly."""
    module, word = ir.Module(), ir.IntType(64)
    function = ir.Function(module, ir.FunctionType(word, [word] * 5), "kernel")
    set.add(function.attributes, '"tune-cpu"="generic"')
    place = ir.IRBuilder(function.append_basic_block())
    with _switched_to(target), emitting_to(place):
        arguments = (simd.Vector(each, "i8", simd.SCALAR) for each in function.args)
        gave_up = compiler.kernel_body(emit, *choices)(*arguments)
        place.ret(simd.integer(0 if gave_up is None else gave_up).value)
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu, opt=speed)
    parsed = llvm.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = triple, str(machine.target_data)
    parsed.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed))
    passes.getModulePassManager().run(parsed, passes)
    return machine.emit_assembly(parsed)


@contextlib.contextmanager
def launching_with(launcher):
    """Put a function in the place of `launch.launcher`, in every module that imported that."""

    def swap(old, new):
        for name, module in list(sys.modules.items()):
            if name.startswith("fastpool.") and vars(module).get("launcher") is old:
                module.launcher = new

    original = launch.launcher
    swap(original, launcher)
    try:
        with _fresh_plans():
            yield
    finally:
        swap(launcher, original)


def sharing():
    """Share every launch among the threads, in the smallest chunks, however little it has to do."""
    original = launch.launcher

    def launcher(kernel, job, tasks, seconds, scratch_bytes=0, grain=1):
        return original(kernel, job, tasks, 10.0, scratch_bytes, grain)

    return launching_with(launcher)


_KERNEL = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)
_GUARD = 16 * mmap.PAGESIZE
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded_bytes(size, at_end):
    """Give memory that begins, or ends, where any access faults."""
    room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * _GUARD), np.uint8)
    for offset in 0, _GUARD + room:
        assert _mprotect(memory.ctypes.data + offset, _GUARD, 0) == 0
    start = _GUARD + (room - size) * at_end
    return np.ndarray(size, np.uint8, memory, start)


def _span(array):
    """View the bytes from an array's lowest element to its highest."""
    low, high = byte_bounds(array)
    return np.ctypeslib.as_array((ctypes.c_uint8 * (high - low)).from_address(low))


def guarded_copy(array, at_end):
    """Copy an array, with its strides, up against a guard page."""
    if not array.size:
        return np.ndarray(array.shape, array.dtype, guarded_bytes(0, at_end))
    span = _span(array)
    memory = guarded_bytes(span.size, at_end)
    memory[:] = span
    offset = array.ctypes.data - span.ctypes.data
    return np.ndarray(array.shape, array.dtype, memory, offset, array.strides)


def _run_guarded(kernel, job, ranges, scratch_bytes, arrays, at_end):
    """Run a kernel on copies of the arrays. Tell whether it gave up, and give the copies."""
    copies = {id(a): guarded_copy(a, at_end) for a in arrays if isinstance(a, np.ndarray)}
    moved = tuple(copies.get(id(each), each) for each in arrays)
    scratch = guarded_bytes(-(-scratch_bytes // simd.CACHE_LINE) * simd.CACHE_LINE, at_end)
    call, address = _KERNEL(kernel.address), scratch.ctypes.data
    for first, end in ranges:
        scratch[:] = 0x7B if at_end else 0xFF  # in any float type, a large number or a NaN
        if gave_up := call(id(job), id(moved), address, first, end):
            return gave_up, moved
    return 0, moved


def _bits(array):
    """Which of two NaNs a sum keeps is up to the compiler, so all count as one."""
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), np.nan, array)
    return array.tobytes()


def guarding(same_bits=True):
    """Run every launch twice, with its arrays and scratch up against pages that fault.

    The second time, tasks run singly and backwards, on other litter. That shows for certain what
    threads would show by chance: a task that leans on another, or spoils its output. Both runs must
    leave the `same_bits`, unless an intermediate array is meant to have litter in its padding.
    """

    def launcher(kernel, job, tasks, seconds, scratch_bytes=0, grain=1):
        def run(arrays):
            whole, singly = [(0, tasks)], [(task, task + 1) for task in reversed(range(tasks))]
            gave_up, first = _run_guarded(kernel, job, whole, scratch_bytes, arrays, False)
            gave_up_too, second = _run_guarded(kernel, job, singly, scratch_bytes, arrays, True)
            gave_up = gave_up or gave_up_too
            for position, (array, a, b) in enumerate(zip(arrays, first, second, strict=True)):
                if isinstance(array, np.ndarray) and array.size:
                    if same_bits and not gave_up:
                        assert _bits(a) == _bits(b), f"array {position} depends on the order"
                    if array.tobytes() != b.tobytes():
                        assert array.flags.writeable, f"array {position} is read-only"
                        array.view(f"V{array.itemsize}")[...] = b.view(f"V{array.itemsize}")
                    assert (_span(array) == _span(b)).all(), f"wrote in array {position}'s gaps"
            return gave_up

        return run

    return launching_with(launcher)
