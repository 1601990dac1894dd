"""Reads the arguments of torch's fractional pooling."""

import functools
import math
from typing import Any

import numpy as np

from ... import _dispatch as dispatch
from ..._containers.masked import run_masked
from ..._pooling.fractional import FractionalPlan
from ..._spec.arguments import (
    Array,
    Shape,
    as_array,
    as_flag,
    as_real,
    errors_of,
    is_sequence,
    per_axis,
)
from ..._spec.dtypes import check_dtype
from ..limits import check_fractional_fit
from .pooling import filled_axes, pooled_axes

_SAMPLE_ORDERS = {2: (1, 0), 3: (0, 1, 2)}  # torch reads them as (W, H), but as (D, H, W)


def _ratios(output_ratio: Any, rank: int) -> list[float]:
    if output_ratio is None:
        raise ValueError("give either output_size or output_ratio.")
    given = output_ratio if is_sequence(output_ratio) else [output_ratio] * rank
    ratios = [as_real("output_ratio", ratio) for ratio in given]
    if len(ratios) != rank or not all(0 <= ratio < math.inf for ratio in ratios):
        raise ValueError(
            f"output_ratio={output_ratio!r} must be one positive number, or {rank} of them."
        )
    return ratios


def _samples_shape(shape: Shape, rank: int) -> Shape:
    return *(1, 1, *shape[:-rank])[-2:], rank


def _plan(
    rank: int, kinds: Any, kernel_size: Any, output_size: Any, output_ratio: Any, indices: Any
) -> FractionalPlan:
    dtypes = [dtype for _, dtype in kinds]
    check_dtype("input", dtypes[0])
    check_dtype("_random_samples", dtypes[1])
    pooled_axes(rank, kinds[0][0])
    sizes = per_axis("kernel_size", kernel_size, rank)
    fixed = () if output_size is None else per_axis("output_size", output_size, rank, least=0)
    ratios = [] if fixed else _ratios(output_ratio, rank)

    def count_windows(shape: Shape, samples: Shape) -> Shape:
        axes, wanted = filled_axes(rank, shape), _samples_shape(shape, rank)
        counts = fixed or tuple(int(shape[a] * r) for a, r in zip(axes, ratios, strict=True))
        for axis, size, count in zip(axes, sizes, counts, strict=True):
            check_fractional_fit("input", shape, axis, size, count, spare=rank - 2)
        if samples[1:] != wanted[1:] or samples[0] < wanted[0]:
            raise ValueError(f"_random_samples has shape {samples}, but must have {wanted}.")
        return counts

    indexed = as_flag("return_indices", indices)
    return FractionalPlan(sizes, _SAMPLE_ORDERS[rank], count_windows, dtypes, indexed)


_FUNCTIONS = {
    rank: dispatch.Function(f"fractional_max_pool{rank}d", functools.partial(_plan, rank))
    for rank in _SAMPLE_ORDERS
}


def _as_samples(given: Any) -> Array:
    samples = as_array("_random_samples", given)
    check_dtype("_random_samples", samples.dtype)
    if samples.size:
        # Unlike `min` and `max`, these take well under a microsecond. They too find any NaN.
        least, most = samples.item(samples.argmin()), samples.item(samples.argmax())
        if not 0 <= least <= most <= 1:
            raise ValueError("_random_samples must lie between 0 and 1.")
    return samples


def max_pool(rank: int, input: Any, window: Any, return_indices: Any, samples: Any) -> Any:
    function, attributes = _FUNCTIONS[rank], (*window, return_indices)
    with errors_of(function.name):
        input = as_array("input", input, allow_masked=True)
        if samples is None:
            pooled_axes(rank, input.ndim)
            samples = np.random.random(_samples_shape(input.shape, rank))  # noqa: NPY002 (seeded)
        else:
            samples = _as_samples(samples)
    if type(input) is not np.ndarray:
        return run_masked(function, input, (samples,), attributes)
    return dispatch.bind(function, (input, samples), attributes).run(input, samples)
