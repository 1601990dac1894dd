"""Pools a dask array whose padding has values, by joining thin chunks of those to its ends."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np

from .._pooling.borders import indices_in_source
from .._spec.borders import source_cells, without_padding
from .._spec.pooling import Pooling
from .._spec.windows import Positions, Sliding


def pool_with_borders(pool: Callable[[Pooling, Any], Any], pooling: Pooling, x: Any) -> Any:
    shape, counts = x.shape, pooling.result_shape(x.shape)
    windows, cells = dict(pooling.windows), {}
    for axis, border in (pooling.borders or {}).items() if all(counts) else ():
        rule, length = windows[axis], shape[axis]
        assert isinstance(rule, Sliding)
        positions, plain = without_padding(rule, length, range(counts[axis]))
        windows[axis] = replace(plain.on(len(positions)), outputs=counts[axis])
        cells[axis] = source_cells(border, positions, length)
        x = _gather(x, axis, positions, cells[axis])
    pooled = pool(replace(pooling, windows=windows, borders=None), x)
    if pooling.indexed is None:
        return pooled
    locate = functools.partial(indices_in_source, cells=cells, shape=shape, axes=pooling.indexed)
    return pooled[0], pooled[1].map_blocks(locate, meta=np.empty((0,) * x.ndim, np.int64))


def _gather(x: Any, axis: int, positions: Positions, cells: Positions) -> Any:
    """Take cells along an axis. A run of those on the input keeps its chunks."""
    along, start = [slice(None)] * axis, int(np.count_nonzero(positions < 0))
    run = int(np.count_nonzero(positions == cells))
    if not np.array_equal(positions[start : start + run], np.arange(run)):
        return x[(*along, cells)]
    parts = [x[(*along, each)] for each in (cells[:start], slice(run), cells[start + run :])]
    return da.concatenate([part for part in parts if part.shape[axis]] or parts[:1], axis)
