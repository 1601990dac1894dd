"""The table of pooling operations."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from .dtypes import BOOL, FLOAT32, FLOAT64, INT64, is_float, is_half

OperationName = Literal[
    "max", "min", "sum", "mean", "share", "norm", "mode", "any", "all", "var", "std", "quantile"
]


class Operation(NamedTuple):
    """`reducer` is a key in `_pooling/reducers`, and `gradient` one in `_pooling/backward.py`.

    An operation with no reducer must see its windows whole.
    """

    reducer: Literal["largest", "smallest", "sum", "mean", "share", "norm", "variance"] | None
    accumulator: Callable[[np.dtype, np.dtype, int], np.dtype]  # (source, result, cells) -> dtype
    result: Callable[[np.dtype], np.dtype]  # of the source's dtype, unless the caller names one
    gradient: Literal["winner", "sum", "mean", "norm"] | None


def _same(source: np.dtype) -> np.dtype:
    return source


def _truth(source: np.dtype) -> np.dtype:
    return BOOL


def _real(source: np.dtype) -> np.dtype:
    return source if is_float(source) or source.kind == "c" else FLOAT64


def _total(source: np.dtype) -> np.dtype:
    return np.dtype("u8") if source.kind == "u" else INT64 if source.kind in "bi" else source


def _for_comparing(source: np.dtype, result: np.dtype, cells: int) -> np.dtype:
    return FLOAT32 if is_half(source) else np.dtype("u1") if source == BOOL else source


def _for_truths(source: np.dtype, result: np.dtype, cells: int) -> np.dtype:
    return np.dtype(f"u{_for_comparing(source, result, cells).itemsize}")


def _for_powers(source: np.dtype, result: np.dtype, cells: int) -> np.dtype:
    single = all(is_float(dtype) and dtype.itemsize <= 4 for dtype in (source, result))
    return FLOAT32 if single else FLOAT64


def _for_spreads(source: np.dtype, result: np.dtype, cells: int) -> np.dtype:
    return FLOAT64


def _for_adding(source: np.dtype, result: np.dtype, cells: int) -> np.dtype:
    """Give the narrowest integer that no sum of so many cells overflows, if there is one."""
    if is_float(source):
        return _for_powers(source, result, cells)
    bound = sum_bound(source, cells)
    for total in map(np.dtype, ("i2" if source.kind == "i" else "u2", "i4")):
        if bound <= np.iinfo(total).max + 1:
            return total
    if is_float(result):
        return FLOAT64 if source.itemsize >= 4 and bound > 2**62 else INT64
    return _total(source)


def sum_bound(source: np.dtype, cells: int) -> int:
    """Bound the size of a sum of integers."""
    return cells << 8 * source.itemsize


OPERATIONS: dict[OperationName, Operation] = {
    "max": Operation("largest", _for_comparing, _same, "winner"),
    "min": Operation("smallest", _for_comparing, _same, "winner"),
    "any": Operation("largest", _for_truths, _truth, None),
    "all": Operation("smallest", _for_truths, _truth, None),
    "sum": Operation("sum", _for_adding, _total, "sum"),
    "mean": Operation("mean", _for_adding, _real, "mean"),
    "share": Operation("share", _for_powers, _real, None),  # of each cell in its window's mean
    "norm": Operation("norm", _for_powers, _real, "norm"),
    "var": Operation("variance", _for_spreads, _real, None),
    "std": Operation("variance", _for_spreads, _real, None),
    "quantile": Operation(None, _for_comparing, _real, None),
    "mode": Operation(None, _for_comparing, _same, None),
}
