"""Reads the arguments of TensorFlow's pooling."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from ..._containers.pooler import Pooler
from ..._spec.arguments import Shape, as_dtype, as_flag, choose, is_sequence, per_axis
from ..._spec.operations import OperationName
from ..._spec.pooling import Names, Pooling, sliding_rules
from ..layouts import by_rank, spatial_axes, spatial_padding, unwrapped

SPATIAL = {1: "W", 2: "HW", 3: "DHW"}
_PADDINGS = {"SAME": "same", "VALID": "valid"}
_POOLING_TYPES: dict[str, OperationName] = {"MAX": "max", "AVG": "mean"}
_NAMES = Names("input", "ksize", "strides")
_POOL_NAMES = Names("input", "window_shape", "strides", "padding", "dilations")


def _layout(rank: int | None, ndim: int, data_format: Any) -> str:
    """Give the layout's name. Without a `rank`, the input decides."""
    if (spatial := SPATIAL.get(rank or ndim - 2)) is None:
        raise ValueError(f"input has {ndim} dimensions, but must have 3, 4 or 5.")
    last, first = f"N{spatial}C", f"NC{spatial}"
    return choose("data_format", data_format, {None: last, last: last, first: first})


def _split(name: str, value: Any, layout: str) -> tuple[Shape, int]:
    """Give the spatial entries of `ksize` or `strides`, and the entry for the channels."""
    rank = len(layout) - 2
    if not is_sequence(value) or len(value) in (1, rank):
        return per_axis(name, 1 if value is None else unwrapped(value), rank), 1
    if len(value) != len(layout):
        lengths = " or ".join(map(str, sorted({1, rank, len(layout)})))
        raise ValueError(f"{name}={value!r} has {len(value)} entries, but must have {lengths}.")
    entries = dict(zip(layout, per_axis(name, value, len(layout)), strict=True))
    if entries["N"] != 1:
        raise ValueError(f"{name}={value!r} must be 1 for the batch axis.")
    return tuple(entries[letter] for letter in SPATIAL[rank]), entries["C"]


def _padding(padding: Any, layout: str, sizes: Shape, explicit: bool, size_name: str) -> Any:
    if not (explicit and is_sequence(padding)):
        return choose("padding", padding, _PADDINGS)
    pairs = spatial_padding(padding, layout)
    if any(max(pair) >= size for pair, size in zip(pairs, sizes, strict=True)):
        raise ValueError(f"padding={padding!r} must be less than {size_name}={sizes}.")
    return pairs


def _pooling(
    operation: OperationName,
    ndim: int,
    layout: str,
    ksize: Any,
    strides: Any,
    padding: Any,
    plain_max: bool = False,
) -> Pooling:
    """Only a `plain_max`, in 1D or 2D with no indices, may pad explicitly or pool channels."""
    axes = spatial_axes("input", ndim, layout)
    sizes, depth = _split("ksize", ksize, layout)
    steps, depth_step = _split("strides", strides, layout)
    padding = _padding(padding, layout, sizes, plain_max, "ksize")
    if depth == depth_step == 1:
        windows = sliding_rules(axes, sizes, steps, padding, names=_NAMES)
        return Pooling(operation, windows, names=_NAMES, allow_empty=True)
    if not plain_max:
        raise ValueError(f"ksize={ksize!r} and strides={strides!r} must be 1 for the channels.")
    if depth != depth_step or max(*sizes, *steps) > 1:
        raise ValueError(
            f"to pool channels, ksize={ksize!r} and strides={strides!r} must be equal, "
            "and be 1 for every other axis."
        )
    channels = layout.index("C")
    windows = sliding_rules((channels,), depth, names=_NAMES)
    check = functools.partial(_check_depth, channels, depth)
    return Pooling(operation, windows, names=_NAMES, allow_empty=True, check=check)


def _check_depth(channels: int, depth: int, shape: Shape) -> None:
    if shape[channels] % depth:
        raise ValueError(
            f"to pool channels, ksize's {depth} must divide the {shape[channels]} that input has."
        )


def _describe_max(
    rank: int | None,
    ndim: int,
    _: np.dtype,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: Any,
) -> Pooling:
    layout = _layout(rank, ndim, data_format)
    return _pooling("max", ndim, layout, ksize, strides, padding, plain_max="D" not in layout)


def _describe_average(
    rank: int | None,
    ndim: int,
    _: np.dtype,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: Any,
) -> Pooling:
    return _pooling("mean", ndim, _layout(rank, ndim, data_format), ksize, strides, padding)


def _describe_argmax(
    ndim: int,
    _: np.dtype,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: Any,
    output_dtype: Any,
    include_batch_in_index: Any,
) -> Pooling:
    pooling = _pooling("max", ndim, _layout(2, ndim, data_format), ksize, strides, padding)
    dtype = as_dtype("output_dtype", getattr(output_dtype, "as_numpy_dtype", output_dtype))
    if dtype not in (np.int32, np.int64):
        raise TypeError(f"output_dtype must be int32 or int64, not {dtype.name}.")
    first = 0 if as_flag("include_batch_in_index", include_batch_in_index) else 1
    return replace(pooling, indexed=tuple(range(first, 4)), index_dtype=dtype)


def _describe_pool(
    ndim: int,
    _: np.dtype,
    window_shape: Any,
    pooling_type: Any,
    strides: Any,
    padding: Any,
    data_format: Any,
    dilations: Any,
) -> Pooling:
    operation = choose("pooling_type", pooling_type, _POOLING_TYPES)
    layout = _layout(None, ndim, data_format)
    axes = spatial_axes("input", ndim, layout)
    sizes = per_axis("window_shape", window_shape, len(axes))
    steps = per_axis("strides", 1 if strides is None else strides, len(axes))
    gaps = per_axis("dilations", 1 if dilations is None else dilations, len(axes))
    if any(step > size for step, size in zip(steps, sizes, strict=True)):
        raise ValueError(f"strides={strides!r} must not exceed window_shape={window_shape!r}.")
    explicit = operation == "max" and len(axes) == 2
    padding = _padding(padding, layout, sizes, explicit, "window_shape")
    if max(gaps) > 1 and (max(steps) > 1 or padding != "valid"):
        raise ValueError(f"dilations={dilations!r} needs strides of 1 and padding='VALID'.")
    windows = sliding_rules(axes, sizes, steps, padding, gaps, names=_POOL_NAMES)
    return Pooling(operation, windows, names=_POOL_NAMES, allow_empty=True)


MAX = by_rank("max_pool", _describe_max, "input")
AVERAGE = by_rank("avg_pool", _describe_average, "input")
ANY_MAX = Pooler("max_pool", functools.partial(_describe_max, None), "input")
ANY_AVERAGE = Pooler("avg_pool", functools.partial(_describe_average, None), "input")
ARGMAX = Pooler("max_pool_with_argmax", _describe_argmax, "input")
POOL = Pooler("pool", _describe_pool, "input")
POOLERS = [ANY_MAX, *MAX.values(), ANY_AVERAGE, *AVERAGE.values(), ARGMAX, POOL]
