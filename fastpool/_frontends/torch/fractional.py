"""Reads the arguments of torch's fractional pooling."""

import math
from typing import Any

import numpy as np

from ..._api.fractional import fractional_max_pool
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
from .pooling import filled_axes


def _counts(lengths: Shape, output_size: Any, output_ratio: Any) -> Shape:
    if output_size is not None:
        return per_axis("output_size", output_size, len(lengths), least=0)
    if output_ratio is None:
        raise ValueError("give either output_size or output_ratio.")
    given = output_ratio if is_sequence(output_ratio) else [output_ratio] * len(lengths)
    ratios = [as_real("output_ratio", ratio) for ratio in given]
    if len(ratios) != len(lengths) or not all(0 <= ratio < math.inf for ratio in ratios):
        raise ValueError(
            f"output_ratio={output_ratio!r} must be one positive number, or {len(lengths)} of them."
        )
    return tuple(int(length * ratio) for length, ratio in zip(lengths, ratios, strict=True))


def _samples(planes: Shape, rank: int, given: Any) -> list[Array]:
    """Give each pooled axis its samples, one a plane."""
    batch, channels = (1, *planes)[-2:]
    if given is None:
        given = np.random.random((batch, channels, rank))  # noqa: NPY002 (obeys np.random.seed)
    samples = as_array("_random_samples", given)
    if samples.shape[1:] != (channels, rank) or len(samples) < batch:
        raise ValueError(
            f"_random_samples has shape {samples.shape}, but must have {(batch, channels, rank)}."
        )
    if check_dtype("_random_samples", samples.dtype).kind in "biu":
        samples = samples.astype(np.float64)
    if not ((samples >= 0) & (samples <= 1)).all():
        raise ValueError("_random_samples must lie between 0 and 1.")
    # torch reads them as (W, H) in 2D, but as (D, H, W) in 3D.
    return [samples[:batch, :, n].reshape(planes) for n in ((1, 0) if rank == 2 else (0, 1, 2))]


def _windows(
    rank: int, shape: Shape, kernel_size: Any, output_size: Any, output_ratio: Any
) -> tuple[Shape, Shape]:
    axes, sizes = filled_axes(rank, shape), per_axis("kernel_size", kernel_size, rank)
    counts = _counts(shape[-rank:], output_size, output_ratio)
    for axis, size, count in zip(axes, sizes, counts, strict=True):
        check_fractional_fit("input", shape, axis, size, count, spare=rank - 2)
    return sizes, counts


def max_pool(rank: int, input: Any, window: Any, return_indices: Any, samples: Any) -> Any:
    with errors_of(f"fractional_max_pool{rank}d"):
        input = as_array("input", input, allow_masked=True)
        check_dtype("input", input.dtype)
        sizes, counts = _windows(rank, input.shape, *window)
        samples = _samples(input.shape[:-rank], rank, samples)
        indexed = as_flag("return_indices", return_indices)
        return fractional_max_pool(input, sizes, counts, samples, indexed)
