"""scikit-image's `block_reduce`: on the pooling kernels where they apply, else through NumPy."""

import functools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from .._containers.masked import unwrap
from .._containers.pooler import Pooler
from .._containers.runner import as_unread
from .._spec.arguments import (
    Array,
    PerAxis,
    Shape,
    as_array,
    errors_of,
    is_lazy,
    is_masked,
    is_sequence,
    keep_fill_value,
)
from .._spec.dtypes import check_dtype
from .._spec.operations import OperationName
from .._spec.pooling import Names, Pooling, sliding_rules
from .._spec.types import Container

_NAMES = Names("image", "block_size")

# Each function's (operation, skipna). By identity, since a callable need not be hashable.
_REDUCTIONS: dict[int, tuple[OperationName, bool]] = {
    id(np.sum): ("sum", False),
    id(np.mean): ("mean", False),
    id(np.max): ("max", False),
    id(np.amax): ("max", False),
    id(np.min): ("min", False),
    id(np.amin): ("min", False),
    id(np.any): ("any", False),
    id(np.all): ("all", False),
    id(np.nansum): ("sum", True),
    id(np.nanmean): ("mean", True),
    id(np.nanmax): ("max", True),
    id(np.nanmin): ("min", True),
    id(np.var): ("var", False),
    id(np.std): ("std", False),
    id(np.median): ("quantile", False),
    id(np.quantile): ("quantile", False),
    id(np.percentile): ("quantile", False),
    id(np.nanvar): ("var", True),
    id(np.nanstd): ("std", True),
    id(np.nanmedian): ("quantile", True),
    id(np.nanquantile): ("quantile", True),
    id(np.nanpercentile): ("quantile", True),
}

# For those that need a `q`, its value at the maximum.
_FULL_SCALE = {
    id(np.quantile): 1,
    id(np.nanquantile): 1,
    id(np.percentile): 100,
    id(np.nanpercentile): 100,
}

# These look past a mask, but do not care where in a block a cell lies.
_ORDER_STATISTICS = (
    *(np.ptp, np.median, np.percentile, np.quantile),
    *(np.nanmedian, np.nanpercentile, np.nanquantile),
)


@overload
def block_reduce(
    image: Container,
    block_size: PerAxis = ...,
    func: Callable[..., Any] = ...,
    cval: Any = ...,
    func_kwargs: Mapping[str, Any] | None = ...,
) -> Container: ...
@overload
def block_reduce(
    image: ArrayLike,
    block_size: PerAxis = ...,
    func: Callable[..., Any] = ...,
    cval: Any = ...,
    func_kwargs: Mapping[str, Any] | None = ...,
) -> Array: ...
def block_reduce(
    image: ArrayLike,
    block_size: PerAxis = 2,
    func: Callable[..., Any] = np.sum,
    cval: Any = 0,
    func_kwargs: Mapping[str, Any] | None = None,
) -> Any:
    """Reduce each block of an array to one value, as ``skimage.measure.block_reduce`` does.

    Parameters
    ----------
    image : array_like
        Values of any rank and memory order. A masked array gives a masked result that ignores
        masked cells, and a dask array gives a lazy one.
    block_size : int or tuple of int, optional
        Block length along every axis, channels included.
    func : callable, optional
        Called as ``func(blocks, axis=axes)``. NumPy's ``sum``, ``mean``, ``max``, ``min``,
        ``any``, ``all``, ``var``, ``std``, ``median``, ``quantile``, ``percentile`` and their
        ``nan`` forms are recognised and run on fastpool's kernels.
    cval : scalar, optional
        Completes the last block of an axis that `block_size` does not divide. It is cast to the
        dtype of `image`, whose range it must lie in, and takes part in the result.
    func_kwargs : dict, optional
        More arguments for `func`, such as ``dtype``.

    Returns
    -------
    ndarray
        Of the dtype that `func` gives, with ``ceil(length / block_size)`` cells along each axis.

    See Also
    --------
    avg_pool : With ``ceil_mode=True``, averages a partial block over its real cells alone.

    Examples
    --------
    >>> block_reduce([[1, 2, 3], [4, 5, 6]], 2, np.mean)
    array([[3.  , 2.25]])
    >>> block_reduce([1.0, 2.0, 3.0], 2, np.nanmean, cval=np.nan)
    array([1.5, 3. ])
    >>> block_reduce([1, 9, 2, 7, 7, 0], 3, np.median)
    array([2., 7.])
    """
    source = image if type(image) is np.ndarray else _as_image(image)
    reduction = _REDUCTIONS.get(id(func))
    # A sequence is a value for each side of each axis, which only `np.pad` knows.
    if reduction and _has_kernels(source.dtype) and not is_sequence(cval):
        if (options := _options(func, func_kwargs, source.dtype)) is not None:
            return _BLOCKS.run(source, (block_size, reduction, cval, None, *options))
        dtype = _lone_dtype(func_kwargs)
        if reduction[0] in ("sum", "mean") and dtype in ("f4", "f8"):
            return _BLOCKS.run(source, (block_size, reduction, cval, dtype))
        if reduction[0] == "sum" and source.dtype.kind in "biu" and dtype and dtype[0] in "iu":
            # NumPy's sum wraps at every step, which comes to the same as wrapping once.
            return _BLOCKS.run(source, (block_size, reduction, cval, None)).astype(
                dtype, copy=False
            )
    with errors_of("block_reduce"):
        return _reduce_with_callable(source, block_size, func, cval, func_kwargs)


def _as_image(image: Any) -> Any:
    with errors_of("block_reduce"):
        return as_unread("image", image)


@functools.lru_cache(maxsize=64)
def _has_kernels(dtype: np.dtype) -> bool:
    try:
        check_dtype("image", dtype)
    except TypeError:
        return False
    return True


def _options(func: Any, func_kwargs: Any, source: np.dtype) -> tuple[tuple[str, float], ...] | None:
    """Restate keywords as fields of a `Pooling`, or give None if no kernel does what they ask."""
    scale = _FULL_SCALE.get(id(func))
    if func_kwargs is None or (isinstance(func_kwargs, Mapping) and not func_kwargs):
        return None if scale else ()
    if not isinstance(func_kwargs, Mapping) or len(func_kwargs) > 1:
        return None
    q, ddof = func_kwargs.get("q"), func_kwargs.get("ddof")
    # NumPy lets any other type of `q` sway the result's dtype.
    if scale and source.kind != "b" and (type(q) is float or (type(q) is int and scale > 1)):
        return (("quantile", q / scale),) if 0 <= q <= scale else None
    # With more, too small a block would give infinity in NumPy.
    if _REDUCTIONS[id(func)][0] in ("var", "std") and type(ddof) is int and ddof in (0, 1):
        return (("ddof", ddof),)
    return None


def _lone_dtype(func_kwargs: Any) -> str | None:
    """Give the code, such as "f4", of a dtype that is the only keyword."""
    if not isinstance(func_kwargs, Mapping) or list(func_kwargs) != ["dtype"]:
        return None
    with errors_of("block_reduce"):
        return None if func_kwargs["dtype"] is None else np.dtype(func_kwargs["dtype"]).str[1:]


def _blocks(operation: OperationName, ndim: int, block_size: Any, **options: Any) -> Pooling:
    rules = sliding_rules(tuple(range(ndim)), block_size, rounding="ceil", names=_NAMES)
    return Pooling(operation, rules, names=_NAMES, allow_empty=True, **options)


def _sizes(blocks: Pooling) -> Shape:
    return tuple(rule.size for rule in blocks.windows.values())  # type: ignore[union-attr]


def _shortfalls(shape: Shape, sizes: Shape) -> list[int]:
    """Count the cells that each axis's last block lacks."""
    return [-length % size for length, size in zip(shape, sizes, strict=True)]


def _as_cell(cval: Any, dtype: np.dtype) -> Any:
    """Cast a number, or one for each side. Only a fraction, or a float's last digits, may go."""
    try:
        if is_sequence(cval):
            return [_as_cell(item, dtype) for item in cval]
        number = cval.item() if isinstance(cval, np.generic | np.ndarray) else cval
        if dtype.kind == "b" and number != number:
            raise ValueError("NaN is neither true nor false")
        with np.errstate(over="raise"):
            return np.array(number if dtype.kind in "iu" else cval, dtype)[()]
    except (TypeError, ValueError, ArithmeticError) as error:
        raise ValueError(f"cval={cval!r} cannot fill an image of {dtype}: {error}") from None


def _check_cval(cval: Any, dtype: np.dtype, sizes: Shape, shape: Shape) -> None:
    if any(_shortfalls(shape, sizes)):
        _as_cell(cval, dtype)


def _describe(
    ndim: int,
    source: np.dtype,
    block_size: Any,
    reduction: tuple[OperationName, bool],
    cval: Any,
    dtype: str | None,
    *options: tuple[str, Any],
) -> Pooling:
    operation, skipna = reduction
    blocks = _blocks(operation, ndim, block_size, dtype=dtype and np.dtype(dtype), skipna=skipna)
    blocks = replace(blocks, **dict(options))
    try:
        return replace(blocks, fill=_as_cell(cval, source).item())
    except ValueError:  # scikit-image takes any cval that it has no use for
        return replace(blocks, check=functools.partial(_check_cval, cval, source, _sizes(blocks)))


_BLOCKS = Pooler("block_reduce", _describe, "image")


def _reduce_with_callable(
    image: Any, block_size: Any, func: Any, cval: Any, func_kwargs: Any
) -> Any:
    if not callable(func):
        raise TypeError(f"func must be callable, not {func!r}.")
    if not isinstance(func_kwargs, Mapping | None):
        raise TypeError(f"func_kwargs must be a dict or None, not {func_kwargs!r}.")
    blocks = _blocks("sum", len(image.shape), block_size)
    sizes = _sizes(blocks)
    _check_cval(cval, image.dtype, sizes, image.shape)
    reduce = functools.partial(_reduce_blocks, functools.partial(func, **func_kwargs or {}), cval)
    if not is_lazy(image):
        return reduce(sizes, as_array("image", image, allow_masked=True))
    from .._containers.lazy_pooling import reduce_blocks_lazily

    # Only `func` knows the dtype of its result, so try it on one block.
    with warnings.catch_warnings(action="ignore"):
        trial = reduce(sizes, np.ones(sizes, image.dtype))
    if np.shape(trial) != (1,) * image.ndim:
        raise ValueError(
            "func must give one value for each block, or the result cannot stay lazy. "
            "Pass image.compute()."
        )
    return reduce_blocks_lazily(functools.partial(reduce, sizes), image, blocks, trial.dtype)


def _reduce_blocks(func: functools.partial[Any], cval: Any, sizes: Shape, image: Array) -> Any:
    rank, shortfalls = image.ndim, _shortfalls(image.shape, sizes)

    def split(x: Array, fill: Any) -> Array:
        """Give an axis for the blocks along each axis, then one for the cells of a block."""
        if any(shortfalls):
            widths = [(0, missing) for missing in shortfalls]
            x = np.pad(x, widths, constant_values=_as_cell(fill, x.dtype))
        pairs = x.reshape([n for a, size in enumerate(sizes) for n in (x.shape[a] // size, size)])
        return pairs.transpose([*range(0, 2 * rank, 2), *range(1, 2 * rank, 2)])

    within = tuple(range(rank, 2 * rank))
    if not is_masked(image):
        return func(split(image, cval), axis=within)
    data, mask = unwrap(image)
    cells, holes = split(data, cval), split(mask, False)
    if any(func.func is known for known in _ORDER_STATISTICS) and "weights" not in func.keywords:
        return keep_fill_value(_reduce_valid_cells(func, cells, holes), image)
    return keep_fill_value(_reduce_masked_blocks(func, cells, holes, within), image)


def _reduce_valid_cells(func: functools.partial[Any], cells: Array, holes: Array) -> Any:
    """Leave the holes out, and reduce together the blocks that have equally many cells left."""
    rank = cells.ndim // 2
    counts = np.count_nonzero(~holes, axis=tuple(range(rank, 2 * rank)))
    reduce = functools.partial(func, axis=1, keepdims=False)
    trial = reduce(np.ones((1, 1), cells.dtype))
    result = np.ma.MaskedArray(np.zeros(trial.shape[:-1] + counts.shape, trial.dtype), True)
    for count in np.unique(counts[counts > 0]):
        chosen = counts == count
        result[..., chosen] = reduce(cells[chosen][~holes[chosen]].reshape(-1, count))
    return result.reshape(result.shape + (1,) * rank) if func.keywords.get("keepdims") else result


def _reduce_masked_blocks(func: Callable[..., Any], cells: Array, holes: Array, axis: Shape) -> Any:
    """Hand `func` masked blocks, and see that what lies under the mask makes no difference."""
    result = func(np.ma.MaskedArray(cells, holes), axis=axis)
    trusted = is_masked(result) or not axis
    for litter in _litter(cells.dtype) if trusted and holes.any() else ():
        with np.errstate(all="ignore"):
            changed = np.ma.MaskedArray(cells, holes, copy=True)
            np.copyto(changed.data, litter, where=holes)
            other = func(changed, axis=axis)
        same = (result == other) | (result != result) & (other != other)
        same_holes = np.array_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(other))
        trusted &= same_holes and bool(np.ma.filled(same, True).all())
    if not trusted:
        raise TypeError(
            "image is a masked array, but func may have ignored the mask: its result is a plain "
            "array, or depends on the masked cells. Use a function that keeps masks, as those of "
            "numpy.ma do, or pass image.filled(value)."
        )
    return result if is_masked(result) else np.ma.MaskedArray(result)


def _litter(dtype: np.dtype) -> Array:
    """Give values so unlike each other that no function that reads them treats them all alike."""
    if dtype.kind not in "iuf":
        return np.array([0, 1, -(2**30)]).astype(dtype)
    limits: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return np.array([limits.min, limits.max, 0 if limits.min else 1], dtype)
