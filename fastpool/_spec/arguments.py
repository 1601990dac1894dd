"""Coercion of arguments, and errors that name them."""

import numbers
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .dtypes import check_dtype

Array = NDArray[Any]
Shape = tuple[int, ...]
PerAxis = int | Sequence[int]
Padding = int | str | Sequence[int | Sequence[int]]
Choice = TypeVar("Choice")
Function = TypeVar("Function", bound=Callable[..., Any])

LARGEST_ATTRIBUTE = 2**31 - 1


def shares_doc(marker: str, text: str) -> Callable[[Function], Function]:
    """Make a decorator that puts common parameters in a docstring, in place of `marker`."""

    def decorate(function: Function) -> Function:
        function.__doc__ = function.__doc__ and function.__doc__.replace(marker, text)
        return function

    return decorate


class errors_of:
    """A context that puts the caller's function name before any error about its arguments."""

    def __init__(self, function: str) -> None:
        self.function = function

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if kind in (TypeError, ValueError) and not str(error).startswith(f"{self.function}: "):
            error.args = (f"{self.function}: {error}",)


def is_lazy(x: Any) -> bool:
    return hasattr(x, "__dask_graph__") and x.__dask_graph__() is not None


def is_masked(x: Any) -> bool:
    return "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray)


def _holds_masked(x: Any) -> bool:
    if not isinstance(x, list | tuple):
        return is_masked(x)
    return not {int, float}.issuperset(map(type, x)) and any(map(_holds_masked, x))


def as_array(name: str, x: Any, *, allow_masked: bool = False) -> Array:
    """View `x` as an array, without ever dropping a mask or loading a lazy array."""
    if type(x) is np.ndarray:
        return x
    if is_lazy(x):
        raise TypeError(
            f"{name} is a dask array, and this call cannot stay lazy. "
            f"Pass {name}.compute(), or map the call over blocks."
        )
    if _holds_masked(x):
        if not allow_masked:
            raise TypeError(
                f"{name} is a masked array, and this call would ignore the mask. "
                f"Pass {name}.filled(value)."
            )
        if is_masked(x):
            return x
        return np.ma.stack([as_array(name, item, allow_masked=True) for item in x])
    try:
        return np.asarray(x.detach() if getattr(x, "requires_grad", False) else x)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} cannot be made an array: {error}") from None


def as_dtype(name: str, value: Any) -> np.dtype:
    try:
        dtype = np.dtype(value)
    except TypeError:
        raise TypeError(f"{name} must be a NumPy dtype, not {value!r}.") from None
    return check_dtype(name, dtype)


def check_out(out: Any, shape: Shape, dtype: np.dtype, masked: bool = False) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}.")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}.")
    if out.dtype != dtype and out.dtype.name != dtype.name:
        raise TypeError(f"out has dtype {out.dtype.name}, but the result has dtype {dtype.name}.")
    if not out.flags.writeable:
        raise ValueError("out is read-only.")
    if (
        0 in out.strides
        and out.size
        and any(n > 1 and not step for step, n in zip(out.strides, shape, strict=True))
    ):
        raise ValueError(f"out is a broadcast view (strides {out.strides}): its cells overlap.")
    if masked and not is_masked(out):
        raise TypeError("out must be a masked array, since the input is one.")


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def as_integer(
    name: str, value: Any, least: int | None = None, most: int = LARGEST_ATTRIBUTE
) -> int:
    try:
        if isinstance(value, bool):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}.") from None
    if least is not None and number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}.")
    if number > most:
        raise ValueError(f"{name} must be at most {most}, not {number}.")
    return number


def as_real(name: str, value: Any) -> float:
    scalar = isinstance(value, np.ndarray | np.generic) and value.ndim == 0
    if not (isinstance(value, numbers.Real) or (scalar and value.dtype.kind in "biuf")):
        raise TypeError(f"{name} must be a real number, not {value!r}.")
    return float(value)


def as_flag(name: str, value: Any) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def per_axis(
    name: str, value: Any, rank: int, least: int = 1, most: int = LARGEST_ATTRIBUTE
) -> Shape:
    """Give one integer for each of `rank` axes, from one integer or a sequence."""
    if not is_sequence(value):
        return (as_integer(name, value, least, most),) * rank
    if len(value) != rank:
        raise ValueError(f"{name}={value!r} has {len(value)} entries, but there are {rank} axes.")
    return tuple(as_integer(name, item, least, most) for item in value)


def as_axes(name: str, value: Any, ndim: int, array: str = "x") -> Shape:
    """Give distinct, non-negative axes."""
    given = [as_integer(name, item) for item in (value if is_sequence(value) else [value])]
    if not all(-ndim <= axis < ndim for axis in given):
        raise ValueError(f"{name}={value!r} is out of range: {array} has {ndim} dimensions.")
    axes = tuple(axis % ndim for axis in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name}={value!r} names an axis twice.")
    return axes


def choose(name: str, value: Any, choices: Mapping[Any, Choice]) -> Choice:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return choices[value]
