"""Compiles kernels and keeps them on disk.

Numba's own cache can hand one process another's specialisation, misses changes in other files,
and fails on a damaged file. This one has a checksummed file per key and no index.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.misc.appdirs import user_cache_dir

from .inlining import Pipeline
from .simd import OBJECT

# Without the runtime nothing can allocate, which makes it safe to load a kernel into a target
# context that was never refreshed. That saves most of a warm start.
OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False, "boundscheck": False}
_KERNEL_ARGUMENTS = (numba.int64,) * 4
# Read at import: after an upgrade, a running process must not save old code under new keys.
_SOURCES = [
    hashlib.sha256(path.read_bytes()).digest()
    for path in sorted(Path(__file__).parent.rglob("[!.]*.py"))
]


class Kernel(NamedTuple):
    """Machine code for ``kernel(arrays, scratch, begin, end)``, which does a range of tasks.

    `arrays` is the address of a tuple of NumPy arrays, and `scratch` an address.
    """

    address: int
    owner: Any  # keeps the code alive
    fresh: bool  # compiled by this process rather than loaded


@functools.cache
def compile_kernel(build: Callable[..., Callable[..., None]], *choices: Hashable) -> Kernel:
    """Compile or load ``build(*choices)``. The choices' ``repr`` must tell them apart."""
    if _INHERITED_LOCK:
        raise RuntimeError(
            "fastpool cannot compile in this process: it was forked while another thread was "
            "compiling Numba code. Import fastpool before forking, or use the 'spawn' method."
        )
    with global_compiler_lock:
        function = build(*choices)
        cache = _name_and_cache(function, f"{build.__module__}.{build.__name__}{choices!r}")
        signature = _KERNEL_ARGUMENTS, numba.void
        options = {**OPTIONS, "no_rewrites": True}  # those are for arrays, and take time
        compiled: Any = CFunc(function, signature, {}, options, Pipeline)
        compiled._cache = cache
        compiled.compile()
    return Kernel(compiled.address, compiled, not compiled.cache_hits)


@functools.cache
def compile_launcher(function: Callable[..., Any], parallel: bool = False) -> Callable[..., Any]:
    """Compile or load a function as ``njit(parallel=parallel, nogil=parallel)`` would.

    It takes integers, and Python objects where it does not say ``int``. Unlike a dispatcher, what
    this gives does not look at its arguments' types, so it is entered in under 100 ns.
    """
    cache = _name_and_cache(function, f"{function.__module__}.{function.__name__}")
    options = {**OPTIONS, "nopython": True, "parallel": parallel, "nogil": parallel}
    dispatcher = CPUDispatcher(function, targetoptions=options)
    dispatcher._cache = cache
    kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
    return dispatcher.compile(tuple(numba.int64 if kind is int else OBJECT for kind in kinds))


def cache_directory() -> Path | None:
    """Give the folder of compiled kernels: under ``NUMBA_CACHE_DIR``, or the user's cache."""
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, "fastpool")
    # Without a home this is a relative path. Files there could be anyone's, and they hold code.
    folder = Path(user_cache_dir("fastpool", False))
    return folder if folder.is_absolute() else None


@functools.cache
def _toolchain_digest() -> bytes:
    versions = sys.version, numba.__version__, sys.modules["llvmlite"].__version__, np.__version__
    machine = cpu_target.target_context.codegen().magic_tuple(), int(numba.config.OPT)
    return hashlib.sha256(b"".join([*_SOURCES, repr((versions, machine)).encode()])).digest()


def _name_and_cache(function: Callable[..., None], name: str) -> NullCache:
    key = hashlib.sha256(_toolchain_digest() + name.encode()).hexdigest()[:32]
    # Symbols from separate processes meet in one engine, so the key must be part of their names.
    function.__qualname__ = f"{function.__name__}_{key}"
    folder = cache_directory()
    if not folder or not _SOURCES:  # a frozen program has no sources to tell versions apart by
        return NullCache()
    return _FileCache(folder / f"{function.__qualname__}.kernel")


class _FileCache(NullCache):
    def __init__(self, path: Path) -> None:
        self.path = path

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self.path.name.encode() + payload).digest()

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        with contextlib.suppress(OSError):
            stored = self.path.read_bytes()
            if stored[:32] == self._checksum(stored[32:]):
                return CompileResult._rebuild(context, *pickle.loads(stored[32:]))
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        payload = numba.core.serialize.dumps(result._reduce())
        draft = self.path.with_suffix(f".{os.urandom(8).hex()}.draft")
        with contextlib.suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(self._checksum(payload) + payload)
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)


def _lock_is_orphaned() -> bool:
    if global_compiler_lock._lock.acquire(blocking=False):
        global_compiler_lock._lock.release()
        return False
    return len(sys._current_frames()) == 1


_INHERITED_LOCK = _lock_is_orphaned()

# A child forked in mid-compile would wait for ever on the lock, so a fork waits for the compile.
if hasattr(os, "register_at_fork") and not _INHERITED_LOCK:
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )
