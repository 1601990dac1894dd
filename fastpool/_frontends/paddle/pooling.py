"""Reads the arguments of Paddle's pooling."""

import functools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._api.pooling import as_exponent
from ..._containers.pooler import Pooler
from ..._spec.arguments import Shape, as_flag, as_real, choose, is_sequence, per_axis
from ..._spec.dtypes import INT32
from ..._spec.operations import OperationName
from ..._spec.pooling import Names, Pooling, adaptive_rules, sliding_rules
from ..._spec.windows import Adaptive, Fractional, Rule, Sliding
from ..layouts import by_rank, spatial_axes, spatial_padding
from ..limits import check_fractional_fit
from .keywords import check_hints

LAYOUTS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
_PADDINGS = {"SAME": "same", "VALID": "valid"}
_POOLING_TYPES: dict[str, OperationName] = {"max": "max", "avg": "mean"}
_NAMES = Names(size="kernel_size")
_GRAPH_NAMES = Names(size="ksize", stride="strides", padding="paddings", output_size="ksize")


def _layout(rank: int, data_format: Any) -> str:
    return choose("data_format", data_format, {layout: layout for layout in LAYOUTS[rank]})


def _padding(padding: Any, layout: str, name: str = "padding") -> Any:
    """Translate each of Paddle's five ways to give padding."""
    rank = len(layout) - 2
    if isinstance(padding, str):
        return choose(name, padding.upper(), _PADDINGS)
    if is_sequence(padding) and any(map(is_sequence, padding)):
        return spatial_padding(padding, layout, name)
    if is_sequence(padding) and len(padding) == 2 * rank:
        return list(zip(padding[::2], padding[1::2], strict=True))
    return per_axis(name, padding, rank, least=0)


def _sliding(
    ndim: int, layout: str, window: tuple[Any, ...], exclusive: Any, names: Names
) -> dict[int, Sliding]:
    size, stride, padding, ceil_mode = window
    return sliding_rules(
        spatial_axes("x", ndim, layout),
        size,
        stride,
        _padding(padding, layout, names.padding),
        rounding="ceil_keep" if as_flag("ceil_mode", ceil_mode) else "truncate",
        counting="real" if as_flag("exclusive", exclusive) else "symmetric",
        names=names,
    )


def _windows(
    rank: int, ndim: int, window: tuple[Any, ...], data_format: Any, exclusive: Any = True
) -> dict[int, Sliding]:
    """Read the (kernel_size, stride, padding, ceil_mode) of a function, not a graph operator."""
    *_, padding, ceil_mode = window
    if isinstance(padding, str) and padding.upper() == "VALID" and as_flag("ceil_mode", ceil_mode):
        raise ValueError(f"padding={padding!r} needs ceil_mode=False.")
    return _sliding(ndim, _layout(rank, data_format), window, exclusive, _NAMES)


def _pooling(operation: OperationName, windows: Mapping[int, Rule], **fields: Any) -> Pooling:
    return Pooling(operation, windows, names=_NAMES, allow_empty=True, **fields)


def _maximum(windows: Mapping[int, Rule], return_mask: Any) -> Pooling:
    if not as_flag("return_mask", return_mask):
        return _pooling("max", windows)
    if 1 in windows:
        raise ValueError("return_mask needs a data_format with the channels first.")
    return _pooling("max", windows, indexed=tuple(windows), index_dtype=INT32)


def _describe_max(
    rank: int,
    ndim: int,
    _: np.dtype,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    return_mask: Any,
    ceil_mode: Any,
    data_format: Any = "NCL",
) -> Pooling:
    window = kernel_size, stride, padding, ceil_mode
    return _maximum(_windows(rank, ndim, window, data_format), return_mask)


def _describe_average(
    rank: int,
    ndim: int,
    _: np.dtype,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: Any,
    exclusive: Any,
    divisor_override: Any = None,
    data_format: Any = "NCL",
) -> Pooling:
    window = kernel_size, stride, padding, ceil_mode
    windows = _windows(rank, ndim, window, data_format, exclusive)
    if divisor_override is None:
        return _pooling("mean", windows)
    # Paddle rescales the average, as if every window were whole.
    cells = math.prod(rule.size for rule in windows.values())
    return _pooling("mean", windows, divisor=as_real("divisor_override", divisor_override) / cells)


def _describe_norm(
    rank: int,
    ndim: int,
    _: np.dtype,
    norm_type: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: Any,
    data_format: Any,
) -> Pooling:
    if isinstance(padding, bool):  # torch has ceil_mode in this position
        padding, ceil_mode = 0, padding or ceil_mode
    if (exponent := as_exponent("norm_type", norm_type)) == -math.inf:
        raise ValueError("norm_type must not be -inf.")
    windows = _windows(rank, ndim, (kernel_size, stride, padding, ceil_mode), data_format)
    return _pooling("norm", windows, exponent=exponent, absolute=False)


def _describe_adaptive_max(
    rank: int, ndim: int, _: np.dtype, output_size: Any, return_mask: Any
) -> Pooling:
    axes = spatial_axes("x", ndim, LAYOUTS[rank][0])
    return _maximum(adaptive_rules(axes, output_size), return_mask)


def _describe_adaptive_average(
    rank: int, ndim: int, _: np.dtype, output_size: Any, data_format: Any = "NCL"
) -> Pooling:
    axes = spatial_axes("x", ndim, _layout(rank, data_format))
    return _pooling("mean", adaptive_rules(axes, output_size))


def _describe_fractional(
    rank: int,
    ndim: int,
    _: np.dtype,
    output_size: Any,
    kernel_size: Any,
    random_u: Any,
    return_mask: Any,
) -> Pooling:
    if not 0 < (shift := as_real("random_u", random_u)) < 1:
        raise ValueError(f"random_u must lie strictly between 0 and 1, not {random_u!r}.")
    even = adaptive_rules(spatial_axes("x", ndim, LAYOUTS[rank][0]), output_size)
    sizes = per_axis("kernel_size", 0 if kernel_size is None else kernel_size, rank, least=0)
    windows = {
        axis: Fractional(rule.outputs if isinstance(rule, Adaptive) else None, size, shift)
        for (axis, rule), size in zip(even.items(), sizes, strict=True)
    }
    check = functools.partial(_check_fractional, windows)
    return replace(_maximum(windows, return_mask), check=check)


def _check_fractional(windows: Mapping[int, Fractional], shape: Shape) -> None:
    for axis, rule in windows.items():
        check_fractional_fit("x", shape, axis, rule.size, rule.count(shape[axis]))


def drawn(random_u: float | None) -> float:
    return np.random.uniform(1e-7, 1) if random_u is None else random_u  # noqa: NPY002 (seedable)


def _describe_graph(
    types: Mapping[str, OperationName],
    ndim: int,
    _: np.dtype,
    ksize: Any,
    strides: Any,
    paddings: Any,
    pooling_type: Any,
    global_pooling: Any,
    adaptive: Any,
    exclusive: Any,
    ceil_mode: Any,
    padding_algorithm: Any,
    data_format: Any,
    hints: Any,
) -> Pooling:
    check_hints(hints)
    operation = choose("pooling_type", pooling_type, types)
    layout = _layout(2, "NCHW" if data_format == "AnyLayout" else data_format)
    axes = spatial_axes("x", ndim, layout)
    windows: Mapping[int, Rule]
    if as_flag("global_pooling", global_pooling):
        windows = adaptive_rules(axes, 1)
    elif as_flag("adaptive", adaptive):
        windows = adaptive_rules(axes, per_axis("ksize", ksize, 2, least=0))
    else:
        paddings_by_algorithm = {"EXPLICIT": paddings, **_PADDINGS}
        padding = choose("padding_algorithm", padding_algorithm, paddings_by_algorithm)
        window = ksize, strides, padding, ceil_mode
        windows = _sliding(ndim, layout, window, exclusive, _GRAPH_NAMES)
    return Pooling(operation, windows, names=_GRAPH_NAMES, allow_empty=True)


MAX = by_rank("max_pool", _describe_max, "x")
AVERAGE = by_rank("avg_pool", _describe_average, "x")
NORM = by_rank("lp_pool", _describe_norm, "x", (1, 2))
ADAPTIVE_MAX = by_rank("adaptive_max_pool", _describe_adaptive_max, "x")
ADAPTIVE_AVERAGE = by_rank("adaptive_avg_pool", _describe_adaptive_average, "x")
FRACTIONAL = by_rank("fractional_max_pool", _describe_fractional, "x", (2, 3))
GRAPH = Pooler("pool2d", functools.partial(_describe_graph, _POOLING_TYPES))
GRAPH_MAX = Pooler("pool2d_max", functools.partial(_describe_graph, {"max": "max"}))
POOLERS = [
    pooler
    for family in (MAX, AVERAGE, NORM, ADAPTIVE_MAX, ADAPTIVE_AVERAGE)
    for pooler in family.values()
] + [GRAPH, GRAPH_MAX]
