"""Keeps compiled functions on disk.

Numba's own cache can hand one process another's specialisation, misses changes in other files,
and fails on a damaged file. This one has a checksummed file for each key, and no index.
"""

import contextlib
import dataclasses
import functools
import hashlib
import os
import pickle
import sys
import types
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from . import numba_internals

# Read at import: after an upgrade, a running process must not save old code under new keys.
_SOURCES = [
    hashlib.sha256(path.read_bytes()).digest()
    for path in sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
]


def spell(choice: Any) -> str:
    """Spell a compile-time choice so that no other has the same spelling, or refuse it.

    ``repr`` will not do: it drops the byte order of bfloat16, for one.
    """
    kind: Any = type(choice)
    if choice is None or kind in (bool, int, float, str):
        return repr(choice)
    if isinstance(choice, tuple):
        return f"{_name(kind)}({', '.join(map(spell, choice))})"
    if isinstance(choice, np.dtype) and choice.fields is None and not choice.shape:
        return f"dtype({choice.str}, {choice.type.__name__})"
    if isinstance(choice, type | types.FunctionType):
        return _name(choice)
    if dataclasses.is_dataclass(choice):
        fields = tuple(getattr(choice, field.name) for field in dataclasses.fields(choice))
        return _name(kind) + spell(fields)
    raise TypeError(f"a kernel cannot be specialised on {choice!r}, a {kind.__name__}.")


@functools.cache
def _name(named: Any) -> str:
    """Give the name that a class or function is imported by. A closure has none of its own."""
    name, found = f"{named.__module__}.{named.__qualname__}", sys.modules.get(named.__module__)
    for part in named.__qualname__.split("."):
        found = getattr(found, part, None)
    if found is not named:
        raise TypeError(f"a kernel cannot be specialised on {named!r}, which cannot be imported.")
    return name


def cache_directory() -> Path | None:
    """Give the folder of compiled kernels: under ``NUMBA_CACHE_DIR``, or the user's cache."""
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, "fastpool")
    # Without a home this is a relative path. Files there could be anyone's, and they hold code.
    folder = Path(numba_internals.user_cache_dir("fastpool", False))
    return folder if folder.is_absolute() else None


@functools.cache
def _toolchain_digest() -> bytes:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    machine = numba_internals.cpu(), int(numba.config.OPT)
    return hashlib.sha256(b"".join([*_SOURCES, repr((versions, machine)).encode()])).digest()


class CacheFile:
    """The place of the function that `spelling` describes. Any failure is a miss."""

    def __init__(self, label: str, spelling: str) -> None:
        key = hashlib.sha256(_toolchain_digest() + spelling.encode()).hexdigest()[:32]
        self.name = f"{label}_{key}"
        # A frozen program has no sources by which to tell versions apart.
        folder = cache_directory() if _SOURCES else None
        self.path = folder and folder / f"{self.name}.kernel"

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self.name.encode() + payload).digest()

    def load(self) -> Any:
        with contextlib.suppress(OSError):
            stored = self.path.read_bytes() if self.path else b""
            if stored[:32] == self._checksum(stored[32:]):
                return pickle.loads(stored[32:])
        return None

    def save(self, payload: bytes) -> None:
        if self.path is None:
            return
        draft = self.path.with_suffix(f".{os.urandom(8).hex()}.draft")
        with contextlib.suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(self._checksum(payload) + payload)
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)
