"""Every use of a name that Numba does not document."""

import contextlib
import importlib
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numba
from llvmlite import ir
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.misc.appdirs import user_cache_dir
from numba.np.ufunc import parallel

__all__ = ["user_cache_dir"]

compiler_lock = global_compiler_lock._lock

# Without the runtime nothing can allocate, which makes it safe to load a function into a target
# context that was never refreshed. That saves most of a warm start.
JIT_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False, "boundscheck": False}

# C functions that compiled code may call once Numba's threads have started.
GET_THREAD_LIMIT, SET_THREAD_LIMIT = "get_num_threads", "set_num_threads"
GET_THREAD_ID = "get_thread_id"


class Store(Protocol):
    """Where one compiled function is kept between processes."""

    def load(self) -> Any: ...
    def save(self, payload: bytes) -> None: ...


class _Cache(NullCache):
    def __init__(self, store: Store) -> None:
        self.store = store

    def load_overload(self, signature: Any, context: Any) -> Any:
        parts = self.store.load()
        return parts and CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        self.store.save(numba.core.serialize.dumps(result._reduce()))


def cpu() -> tuple[str, str, str]:
    """Give the triple, name and features of the CPU that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


def compile_c_function(function: Callable[..., Any], store: Store) -> Any:
    """Do as ``cfunc`` does, for a function from and to 64-bit integers."""
    signature = (numba.int64,) * function.__code__.co_argcount, numba.int64
    compiled: Any = CFunc(function, signature, {}, {**JIT_OPTIONS, "no_rewrites": True})
    compiled._cache = _Cache(store)
    compiled.compile()
    return compiled


def compile_entry(function: Any, types: tuple[Any, ...], store: Store) -> Callable[..., Any]:
    """Compile one signature of an ``njit`` function, or of a plain one as if it were that.

    Unlike a dispatcher, the result does not look at its arguments' types, so it is entered in
    under 100 ns.
    """
    if not isinstance(function, CPUDispatcher):  # this way it works with NUMBA_DISABLE_JIT too
        function = CPUDispatcher(function, targetoptions={**JIT_OPTIONS, "nopython": True})
    function._cache = _Cache(store)
    return function.compile(types)


def has_tbb_layer() -> bool:
    """Tell whether this build of Numba can use the TBB that is loaded."""
    try:
        importlib.import_module("numba.np.ufunc.tbbpool")
    except ImportError:
        return False
    return True


def threads_started() -> bool:
    return parallel._is_initialized


def start_threads() -> None:
    """Start Numba's threads without its lock between processes.

    Making that lock fixes the start method of `multiprocessing`, and may leave a resource tracker
    running. It guards against a fork in mid-start, which here waits for the compiler's lock.
    """
    parallel._backend_init_process_lock = (
        parallel._backend_init_process_lock or contextlib.nullcontext()
    )
    numba.get_num_threads()


def thread_limit() -> int:
    """Give what `numba.set_num_threads` set in this thread, quickly and without starting any."""
    return parallel._get_num_threads() if parallel._is_initialized else sys.maxsize


def add_attribute(function: ir.Function, attribute: str) -> None:
    set.add(function.attributes, attribute)  # llvmlite's own add refuses those with a value
