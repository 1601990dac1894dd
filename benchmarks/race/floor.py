"""The time to read the inputs once and write the outputs once."""

from collections.abc import Callable
from functools import partial

import numba
import numpy as np

from ..inputs import Array

_WORDS_WORTH_SHARING = 2**16


def start_threads(count: int) -> str:
    """Limit Numba, and so fastpool, to `count` threads, and name those that fastpool uses."""
    numba.set_num_threads(count)
    return "TBB" if numba.threading_layer() == "tbb" else "without TBB"


@numba.njit
def _stream(source: Array, target: Array) -> None:
    bits = np.uint32(0)
    for index in range(source.size):
        bits = np.uint32(bits ^ source[index])
    target[:] = bits


@numba.njit(parallel=True)
def _stream_rows(source: Array, target: Array) -> None:
    for row in numba.prange(len(source)):
        _stream(source[row], target[row])


def prepare_floor(read: list[Array], written: list[Array], threads: int) -> Callable[[], None]:
    words = [sum(array.nbytes for array in arrays) // 4 for arrays in (read, written)]
    if threads == 1 or sum(words) < _WORDS_WORTH_SHARING:
        return partial(_stream, *(np.arange(count, dtype=np.uint32) for count in words))
    rows = [np.tile(np.arange(count // threads, dtype=np.uint32), (threads, 1)) for count in words]
    return partial(_stream_rows, *rows)
