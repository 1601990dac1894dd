"""Pooling as a careful NumPy user writes it: shifted slices, folded one axis at a time."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...calls import Call
from ...inputs import Array, Inputs
from ...spelling import require
from ...workload import LEVELS, NODATA, QUANTILE, SLIDING, STATISTICS, Workload

_SKIPPING = "max_pool", "min_pool", "avg_pool"


def prepare(workload: Workload, inputs: Inputs, threads: int) -> Call:
    require(workload.passes == "forward" and not (workload.indices or workload.ceil_mode))
    x, operation = inputs.x, workload.operation
    if workload.missing != "none":
        require(operation in _SKIPPING and not (workload.count_padding or _is_padded(workload)))
        return Call(partial(_around_holes, workload, x))
    if workload.is_global:
        method = x.max if "max" in operation else x.mean
        return Call(partial(method, tuple(range(2, x.ndim)), keepdims=True))
    if operation == "pyramid":
        return Call(partial(_pyramid, workload, x))
    if operation in STATISTICS:
        require(workload.padding_mode == "border" or not _is_padded(workload))
        require(set(workload.each("dilation")) == {1})
        return Call(partial(_statistic, workload, x))
    require(operation in SLIDING)
    if operation in ("max_pool", "min_pool"):
        limits = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
        if operation == "max_pool":
            return Call(partial(_fold, workload, x, np.maximum, limits.min))
        return Call(partial(_fold, workload, x, np.minimum, limits.max))
    require(x.dtype.kind == "f")
    if operation == "lp_pool":
        return Call(lambda: np.sqrt(_fold(workload, x * x, np.add, 0)))
    if operation == "sum_pool":
        return Call(partial(_fold, workload, x, np.add, 0))
    ones = np.ones((1, 1, *workload.spatial), x.dtype)
    counts = _fold(workload, ones, np.add, int(workload.count_padding))
    return Call(lambda: _fold(workload, x, np.add, 0) / counts)


def _is_padded(workload: Workload) -> bool:
    return any(workload.each("padding"))


def _around_holes(workload: Workload, x: Array) -> Array:
    """Pool what is not missing. A window with nothing left gives NaN, or the `nodata`."""
    if workload.missing == "nodata":
        pooled = _around_holes(replace(workload, missing="nan"), np.where(x == NODATA, np.nan, x))
        return np.where(np.isnan(pooled), NODATA, pooled)
    if workload.operation != "avg_pool":
        extreme = np.fmax if workload.operation == "max_pool" else np.fmin
        return _fold(workload, np.ma.filled(x, np.nan), extreme, 0)
    kept = ~np.isnan(x) if workload.missing == "nan" else ~x.mask
    add = partial(_fold, workload, combine=np.add, fill=0)
    with np.errstate(invalid="ignore"):
        return add(np.where(kept, x, 0)) / add(kept.astype(x.dtype))


def _fold(workload: Workload, x: Array, combine: np.ufunc, fill: float) -> Array:
    if any(padding := workload.each("padding")):
        x = np.pad(x, [(each, each) for each in (0, 0, *padding)], constant_values=fill)
    windows = zip(*map(workload.each, ("size", "stride", "dilation")), strict=True)
    for axis, (size, stride, dilation) in enumerate(windows, 2):
        starts = x.shape[axis] - (size - 1) * dilation
        taps = [slice(tap * dilation, tap * dilation + starts, stride) for tap in range(size)]
        x = reduce(combine, [x[(*[slice(None)] * axis, tap)] for tap in taps])
    return x


def _statistic(workload: Workload, x: Array) -> Array:
    if any(padding := workload.each("padding")):
        x = np.pad(x, [(each, each) for each in (0, 0, *padding)], "edge")
    windows = sliding_window_view(x, workload.each("size"), tuple(range(2, x.ndim)))
    windows = windows[:, :, *(slice(None, None, stride) for stride in workload.each("stride"))]
    cells = windows.reshape(*windows.shape[: x.ndim], -1)
    if workload.operation != "mode_pool":
        given = [QUANTILE] * (workload.operation == "quantile_pool")
        return getattr(np, workload.operation.removesuffix("_pool"))(cells, *given, axis=-1)
    votes = np.zeros(cells.shape, np.min_scalar_type(cells.shape[-1]))
    for tap in range(cells.shape[-1]):
        votes += (cells == cells[..., [tap]]).view("u1")
    return np.take_along_axis(cells, votes.argmax(-1)[..., None], -1)[..., 0]


def _pyramid(workload: Workload, x: Array) -> list[Array]:
    require(workload.func in ("mean", "mode"))
    size, levels = workload.each("size"), [x]
    require(not np.any(np.mod(workload.spatial, np.power(size, LEVELS))))
    for _ in range(LEVELS):
        if workload.func == "mode":
            levels.append(_statistic(replace(workload, operation="mode_pool"), levels[-1]))
        else:
            cells = levels[-1].astype(np.result_type(x, np.float32), copy=False)
            levels.append(_fold(workload, cells, np.add, 0) / np.float32(np.prod(size)))
    return [
        level if x.dtype.kind == "f" else np.rint(level).astype(x.dtype) for level in levels[1:]
    ]
