"""A ready call of every public function, native or in a front end."""

import importlib
import re
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

import fastpool

from .inputs import make_inputs, noise
from .workload import SAMPLING, Workload

Shape = tuple[int, ...]

_DIFFERENTIABLE = [
    *("max_pool", "min_pool", "avg_pool", "sum_pool", "lp_pool", "max_unpool"),
    *("adaptive_avg_pool", "adaptive_max_pool", "global_avg_pool", "global_max_pool"),
    *("grid_sample", "affine_grid", "sample", "warp", "warp_affine", "warp_perspective", "resize"),
    "roi_align",
]
FORWARD_FUNCTIONS = [
    *_DIFFERENTIABLE,
    "mode_pool",
    "block_reduce",
    "roi_max_pool",
    "median_pool",
    "quantile_pool",
    "var_pool",
    "std_pool",
    "pyramid",
]
GRADIENT_FUNCTIONS = [f"grad.{name}" for name in _DIFFERENTIABLE]
FEATURE_MAP = (1, 8, 384, 384)
_TINY = (1, 4, 8, 8)
_ONNX_WINDOW = {"kernel_shape": (2, 2), "strides": (2, 2)}
_ONNX_OPERATORS = {
    "MaxPool": ("max_pool", _ONNX_WINDOW),
    "AveragePool": ("avg_pool", _ONNX_WINDOW),
    "LpPool": ("lp_pool", _ONNX_WINDOW),
    "GlobalMaxPool": ("global_max_pool", {}),
    "GlobalAveragePool": ("global_avg_pool", {}),
    "GlobalLpPool": ("global_lp_pool", {}),
    "MaxUnpool": ("max_unpool", _ONNX_WINDOW),
    "GridSample": ("grid_sample", {}),
    "AffineGrid": ("affine_grid", {}),
    "Flatten": ("flatten", {}),
}


def _operands(name: str, shape: Shape) -> list[Any]:
    """Give the leading arguments, on which every API agrees."""
    if name in SAMPLING:
        return make_inputs(Workload(name, shape)).operands
    if name.startswith("roi"):
        return [*make_inputs(Workload("roi_align", shape, boxes=shape[-1] // 4)).operands, (2, 2)]
    if name == "crop_and_resize":
        return [noise(shape), np.float32([[0, 0, 1, 1]]), np.int32([0]), (2, 2)]
    if name == "affine_grid":
        return [noise((shape[0], 2, 3)), shape]
    if "unpool" in name:
        return list(fastpool.max_pool(noise(shape), (2,) * (len(shape) - 2), return_indices=True))
    return [noise(shape, "uint8" if name == "mode_pool" else "float32")]


def native_call(name: str, shape: Shape) -> Callable[[], Any]:
    """Prepare a native function or its gradient on an (N, C, H, W) array."""
    forward = name.removeprefix("grad.")
    arguments = _operands(forward, shape)
    if forward == "block_reduce":
        arguments.append((1, 1, 2, 2))
    elif forward == "pyramid":
        return partial(fastpool.pyramid, *arguments, 2, factor=(2, 2))
    elif forward == "quantile_pool":
        arguments += [(2, 2), 0.3]
    elif forward == "max_unpool":
        arguments.append(shape[2:])
    elif forward.startswith(("adaptive", "resize")):
        arguments.append([length // 3 + 1 for length in shape[2:]])
    elif forward.endswith("pool") and not forward.startswith(("global", "roi")):
        arguments.append((2, 2))
    if forward != name:
        arguments.insert(0, getattr(fastpool, forward)(*arguments))
    return partial(attrgetter(name)(fastpool), *arguments)


def _front_end_call(api: str, name: str, function: Callable[..., Any]) -> Callable[[], Any]:
    rank = int(found[1]) if (found := re.search(r"(\d)d", name)) else 2
    # These share the native kernels, and an empty batch saves compiling more for each rank.
    batch = 0 if rank != 2 or name.startswith("fractional") else _TINY[0]
    arguments = _operands(name, (batch, _TINY[1], *_TINY[-1:] * rank))
    if name in ("resize", "interpolate"):
        arguments.append((4, 4))
    elif name.startswith(("roi", "crop")):
        pass
    elif api == "tf":
        arguments += [(2, 2), "MAX", (2, 2)] if name == "pool" else [2, 2, "VALID"]
    elif name.startswith("fractional"):
        arguments += [2, 4] if api == "torch" else [4, 2]
    elif name.startswith("lp"):
        arguments += [2, 2]
    elif "pool" in name:
        arguments.append(2)
    return partial(function, *arguments)


def tiny_calls(api: str) -> list[Callable[[], Any]]:
    """Prepare every function of an API on so little data that only its overhead is left."""
    if api == "grad":
        return [native_call(name, _TINY) for name in GRADIENT_FUNCTIONS]
    if api == "native":
        return [
            *(native_call(name, _TINY) for name in FORWARD_FUNCTIONS),
            partial(fastpool.pool_shape, _TINY, (2, 2)),
            partial(fastpool.set_num_threads, None),
            fastpool.get_num_threads,
        ]
    module = importlib.import_module(f"fastpool.{api}")
    if api != "onnx":
        return [_front_end_call(api, name, getattr(module, name)) for name in module.__all__]
    return [partial(module.infer_shape, "MaxPool", _TINY, **_ONNX_WINDOW)] + [
        partial(module.run, operator, *map(np.asarray, _operands(name, _TINY)), **attributes)
        for operator, (name, attributes) in _ONNX_OPERATORS.items()
    ]
