"""scikit-image's `block_reduce`: on the pooling kernels where they apply, else through NumPy."""

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._old_dispatch import Pooler
from .._plan.description import Operation, Pooling
from .._spec.arguments import (
    Array,
    PerAxis,
    Shape,
    as_array,
    check_dtype,
    errors_of,
    is_lazy,
    is_masked,
    is_sequence,
)
from .._window import Names, Sliding, sliding_windows

# Each function's (operation, skipna). By identity, since a callable need not be hashable.
_REDUCTIONS: dict[int, tuple[Operation, bool]] = {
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
}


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
        ``any``, ``all`` and their ``nan`` forms are recognised and run on fastpool's kernels.
    cval : scalar, optional
        Completes the last block of an axis that `block_size` does not divide. It is cast to the
        dtype of `image`, and takes part in the result.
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
        if func_kwargs is None:
            return _BLOCKS.run(source, (block_size, reduction, cval, None))
        dtype = _lone_dtype(func_kwargs)
        if func_kwargs == {} or (reduction[0] in ("sum", "mean") and dtype in ("f4", "f8")):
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
        if not is_lazy(image):
            return as_array("image", image, allow_masked=True)
        from .._containers.lazy import check_lazy

        return check_lazy("image", image)


@functools.lru_cache(maxsize=64)
def _has_kernels(dtype: np.dtype) -> bool:
    try:
        check_dtype("image", dtype)
    except TypeError:
        return False
    return True


def _lone_dtype(func_kwargs: Any) -> str | None:
    """Give the code, such as "f4", of a dtype that is the only keyword."""
    if not isinstance(func_kwargs, Mapping) or list(func_kwargs) != ["dtype"]:
        return None
    with errors_of("block_reduce"):
        return None if func_kwargs["dtype"] is None else np.dtype(func_kwargs["dtype"]).str[1:]


def _blocks_of(shape: Shape, block_size: Any) -> dict[int, Sliding]:
    axes, names = tuple(range(len(shape))), Names("image", "block_size")
    return sliding_windows(shape, axes, block_size, rounding="ceil", allow_empty=True, names=names)


def _shortfalls(blocks: Mapping[int, Sliding]) -> list[int]:
    """Count the cells that each axis's last block lacks."""
    return [axis.count * axis.size - axis.length for axis in blocks.values()]


def _pad(x: Array, shortfalls: list[int], cval: Any) -> Array:
    try:
        return np.pad(x, [(0, missing) for missing in shortfalls], constant_values=cval)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"cval={cval!r} cannot fill an image of {x.dtype}: {error}") from None


def _describe(
    shape: Shape,
    source: np.dtype,
    block_size: Any,
    reduction: tuple[Operation, bool],
    cval: Any,
    dtype: str | None,
) -> Pooling:
    blocks, (operation, skipna) = _blocks_of(shape, block_size), reduction
    fill = _pad(np.empty(0, source), [1], cval).item() if any(_shortfalls(blocks)) else None
    return Pooling(operation, blocks, np.dtype(dtype) if dtype else None, skipna=skipna, fill=fill)


_BLOCKS = Pooler("block_reduce", _describe, "image")


def _reduce_with_callable(
    image: Any, block_size: Any, func: Any, cval: Any, func_kwargs: Any
) -> Any:
    if not callable(func):
        raise TypeError(f"func must be callable, not {func!r}.")
    if not isinstance(func_kwargs, Mapping | None):
        raise TypeError(f"func_kwargs must be a dict or None, not {func_kwargs!r}.")
    blocks = _blocks_of(image.shape, block_size)
    reduce = functools.partial(_reduce_blocks, func, dict(func_kwargs or {}), cval)
    if not is_lazy(image):
        return reduce(image, blocks)
    from .._containers.lazy import map_windows

    # Only `func` knows the dtype of its result, so try it on one block.
    sizes = tuple(axis.size for axis in blocks.values())
    with warnings.catch_warnings(action="ignore"):
        trial = reduce(np.ones(sizes, image.dtype), _blocks_of(sizes, sizes))
    if np.shape(trial) != (1,) * image.ndim:
        raise ValueError(
            "func must give one value for each block, or the result cannot stay lazy. "
            "Pass image.compute()."
        )
    return map_windows("block_reduce", reduce, image, blocks, trial.dtype)


def _reduce_blocks(
    func: Callable[..., Any],
    keywords: dict[str, Any],
    cval: Any,
    image: Array,
    blocks: Mapping[int, Sliding],
) -> Any:
    rank, shortfalls = image.ndim, _shortfalls(blocks)

    def split(x: Array, fill: Any) -> Array:
        whole = _pad(x, shortfalls, fill) if any(shortfalls) else x
        pairs = whole.reshape([n for axis in blocks.values() for n in (axis.count, axis.size)])
        return pairs.transpose([*range(0, 2 * rank, 2), *range(1, 2 * rank, 2)])

    cells, within = split(np.asarray(image), cval), tuple(range(rank, 2 * rank))
    if not is_masked(image):
        return func(cells, axis=within, **keywords)
    cells = np.ma.MaskedArray(cells, split(np.ma.getmaskarray(image), False))
    # `np.median` returns a masked array, yet sorts the masked cells in with the others.
    result = (np.ma.median if func is np.median else func)(cells, axis=within, **keywords)
    if rank and not is_masked(result):
        raise TypeError(
            "image is a masked array, but func gave a plain one, so it may have ignored the mask. "
            "Use a function that keeps masks, as those of numpy.ma do, or pass image.filled(value)."
        )
    return result
