"""Every use of a name that Numba does not document."""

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

__all__ = ["user_cache_dir"]

compiler_lock = global_compiler_lock._lock

# Without the runtime nothing can allocate, which makes it safe to load a function into a target
# context that was never refreshed. That saves most of a warm start.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False, "boundscheck": False}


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
    compiled: Any = CFunc(function, signature, {}, {**_OPTIONS, "no_rewrites": True})
    compiled._cache = _Cache(store)
    compiled.compile()
    return compiled


def compile_entry(
    function: Callable[..., Any], types: tuple[Any, ...], parallel: bool, store: Store
) -> Callable[..., Any]:
    """Do as ``njit(parallel=parallel, nogil=parallel)`` does, for one signature.

    Unlike a dispatcher, the result does not look at its arguments' types, so it is entered in
    under 100 ns.
    """
    options = {**_OPTIONS, "nopython": True, "parallel": parallel, "nogil": parallel}
    dispatcher = CPUDispatcher(function, targetoptions=options)
    dispatcher._cache = _Cache(store)
    return dispatcher.compile(types)


def add_attribute(function: ir.Function, attribute: str) -> None:
    set.add(function.attributes, attribute)  # llvmlite's own add refuses those with a value
