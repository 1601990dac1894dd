"""Masked arrays: kernels take the data and the mask as two plain arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _dispatch as dispatch
from .._spec.arguments import Array, check_out, errors_of, is_masked, keep_fill_value
from .._spec.missing import find_holes
from .._spec.pooling import Pooling


def unwrap(x: Any) -> tuple[Array, Array]:
    """Give a masked array's data, and a mask of the same shape."""
    data, mask = np.asarray(x), np.ma.getmask(x)
    return data, np.zeros_like(data, bool) if mask is np.ma.nomask else np.asarray(mask)


def present_cells(pooling: Pooling, x: Array) -> Array:
    """Tell which cells of a plain or a masked array a pooling does not leave out."""
    mask = np.ma.getmaskarray(x) if is_masked(x) else None
    return ~find_holes(np.asarray(x), mask, pooling.skipna, pooling.nodata)


def run_masked(
    function: dispatch.Function,
    x: Any,
    others: Sequence[Array],
    attributes: tuple[Any, ...],
    out: Any = None,
) -> Any:
    """Run a function of ``(data, *others, mask)`` that gives ``(values, ..., mask)``."""
    data, mask = unwrap(x)
    arrays = data, *others, mask
    if out is None:
        values, *extras, mask = dispatch.run(function, arrays, attributes)
        out = keep_fill_value(np.ma.MaskedArray(values, mask), x)
    else:
        call = dispatch.bind(function, arrays, attributes)
        with errors_of(function.name):
            check_out(out, call.shape, call.dtype, masked=True)
        _, *extras, out.mask = dispatch.run(function, arrays, attributes, np.asarray(out))
    return (out, *extras) if extras else out
