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
Integer = int | np.integer[Any]
PerAxis = Integer | Sequence[Integer] | NDArray[np.integer[Any]]
Choice = TypeVar("Choice")
Function = TypeVar("Function", bound=Callable[..., Any])

LARGEST_ATTRIBUTE = 2**31 - 1
_SCALARS = numbers.Number, np.generic, str, type(None)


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


def is_labelled(x: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(x, xarray.DataArray | xarray.Dataset)


def is_stored(x: Any) -> bool:
    """Tell whether `x` is like an array of zarr or h5py, which it may take long to read."""
    return hasattr(x, "chunks") and isinstance(getattr(x, "dtype", None), np.dtype)


def is_masked(x: Any) -> bool:
    return "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray)


def keep_fill_value(result: Any, source: Any) -> Any:
    """Give a masked result the `fill_value` of its source, if its dtype holds that exactly."""
    if result is np.ma.masked or not {source.dtype.kind, result.dtype.kind} <= set("biuf"):
        return result
    if source.dtype == bool and result.dtype != bool:
        return result  # as a number, True would pass for data
    fill = source.fill_value
    with np.errstate(all="ignore"):
        held = fill.astype(result.dtype)
    if held.item() == fill.item() or (np.isnan(held) and np.isnan(fill)):
        result.fill_value = held
    return result


def as_array(name: str, x: Any, *, allow_masked: bool = False) -> Array:
    """View `x` as an array, without ever dropping a mask or loading a lazy array."""
    if type(x) is np.ndarray:
        return x
    array = _convert(name, x)
    if allow_masked or not is_masked(array):
        return array
    if is_masked(x) or np.ma.is_masked(array):
        raise TypeError(
            f"{name} is a masked array, and this call would ignore the mask. "
            f"Pass {name}.filled(value)."
        )
    return np.asarray(array)  # netCDF4, for one, wraps even data without holes


def _convert(name: str, x: Any) -> Array:
    """Give a plain array, or a masked one if `x` or any of its items carries a mask."""
    if is_masked(x):
        return np.ma.MaskedArray(0.0, True) if x is np.ma.masked else x
    if is_lazy(x):
        raise TypeError(
            f"{name} is a dask array, and this call cannot stay lazy. "
            f"Pass {name}.compute(), or map the call over blocks."
        )
    listed = isinstance(x, Sequence) and not isinstance(x, str | bytes | memoryview)
    items = [_convert(name, item) for item in x] if listed and not _is_plain(x) else None
    try:
        array = _read(x) if items is None else np.asarray(list(map(np.asarray, items)))
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{name} cannot be made an array: {error}") from None
    if items and (masked := list(filter(is_masked, items))):
        stacked = np.ma.MaskedArray(array, list(map(np.ma.getmaskarray, items)))
        return keep_fill_value(stacked, masked[0])
    if is_masked(array):
        return array
    if not array.ndim and array.dtype.kind in "OSU" and not isinstance(x, numbers.Number):
        raise TypeError(f"{name} must be an array, not {type(x).__name__}.")
    mask = getattr(x, "mask", None)  # astropy's Masked has one, and is no NumPy masked array
    if isinstance(mask, np.ndarray | np.bool_) and mask.dtype == bool:
        return np.ma.MaskedArray(np.asarray(array), np.broadcast_to(mask, array.shape))
    return np.asarray(array)


def _is_plain(items: Sequence[Any]) -> bool:
    """Tell whether nested lists hold only numbers and plain arrays, which carry no mask."""
    kinds = set(map(type, items))
    if kinds <= {list, tuple}:
        return all(map(_is_plain, items))
    return all(kind is np.ndarray or issubclass(kind, _SCALARS) for kind in kinds)


def _read(x: Any) -> Array:
    """Give what `x` holds as NumPy sees it, which may be a masked array."""
    if getattr(x, "requires_grad", False) is True:
        x = x.detach()
    torch = sys.modules.get("torch")
    if torch and isinstance(x, torch.Tensor) and x.dtype == torch.bfloat16:
        try:
            import ml_dtypes
        except ImportError:
            raise TypeError("NumPy has no bfloat16 until ml_dtypes is installed.") from None
        return np.asarray(x.view(torch.int16)).view(ml_dtypes.bfloat16)
    if hasattr(x, "__dlpack__") and not hasattr(x, "__array__"):
        return np.from_dlpack(x)
    return np.asanyarray(x)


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
