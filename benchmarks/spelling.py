"""How each API spells a workload. A front end and its framework share one spelling."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .inputs import Array, output_shape
from .workload import (
    ADAPTIVE,
    IN_PIXELS,
    LEVELS,
    NODATA,
    QUANTILE,
    REGIONS,
    STATISTICS,
    Unsupported,
    Workload,
)

Spelling = tuple[str, dict[str, Any]]  # a function's name and its keyword arguments

_TWO_AXIS_MODES = {"linear": "bilinear", "nearest": "nearest", "cubic": "bicubic"}


def require(condition: object) -> None:
    if not condition:
        raise Unsupported


def _window(workload: Workload, **names: str) -> dict[str, Any]:
    return {name: workload.each(key) for key, name in names.items()}


def _grid(workload: Workload, mode: str) -> dict[str, Any]:
    return {
        "mode": mode,
        "padding_mode": workload.padding_mode,
        "align_corners": workload.align_corners,
    }


def _undilated(workload: Workload) -> bool:
    return set(workload.each("dilation")) == {1}


def _unpadded(workload: Workload) -> bool:
    return not any(workload.each("padding"))


def native(workload: Workload) -> Spelling:
    name, arguments = _native(workload)
    if workload.missing != "none":
        require(name not in ("grid_sample", "affine_grid", "max_unpool", "block_reduce", *REGIONS))
        arguments |= {"nan": {"skipna": True}, "nodata": {"nodata": NODATA}}.get(
            workload.missing, {}
        )
    return name, arguments


def _native(workload: Workload) -> Spelling:
    operation = workload.operation
    require(operation != "fractional_max_pool")
    if operation == "affine_grid":
        return operation, {"size": workload.shape, "align_corners": workload.align_corners}
    if operation == "max_unpool":
        return operation, {"output_size": output_shape(workload)[2:]}
    if operation == "grid_sample":
        return operation, _grid(workload, workload.mode)
    if operation in IN_PIXELS:
        padding_mode = workload.padding_mode.replace("zeros", "constant")
        arguments = {"mode": workload.mode, "padding_mode": padding_mode}
        if operation.startswith("warp_"):
            arguments["output_size"] = workload.each("output")
        return operation, arguments
    if operation in REGIONS:
        return operation, _window(workload, output="output_size")
    if operation == "resize":
        filtering = {"mode": workload.mode, "antialias": workload.antialias}
        return operation, _window(workload, output="size") | filtering
    if operation == "pyramid":
        return operation, {
            "levels": LEVELS,
            "factor": workload.each("size"),
            "reduce": workload.func,
        }
    if operation == "block_reduce":
        require(hasattr(np, workload.func))
        blocks = (1, 1, *workload.each("size"))
        return operation, {"block_size": blocks, "func": getattr(np, workload.func)}
    arguments = {"return_indices": True} if workload.indices else {}
    if workload.is_global:
        return operation.replace("adaptive", "global"), arguments
    if operation in ADAPTIVE:
        return operation, arguments | _window(workload, output="output_size")
    arguments |= {key: workload.each(key) for key in ("size", "stride", "padding", "dilation")}
    arguments["ceil_mode"] = workload.ceil_mode
    if operation == "avg_pool":
        arguments["count_padding"] = workload.count_padding
    if operation == "quantile_pool":
        arguments["q"] = QUANTILE
    if operation in ("avg_pool", "median_pool") and np.dtype(workload.dtype).kind != "f":
        arguments["dtype"] = np.dtype(workload.dtype)
    if workload.padding_mode != "zeros":
        require(operation in STATISTICS)  # no peer has the others
        arguments["padding_mode"] = workload.padding_mode
    return operation, arguments


def _functional(workload: Workload, indices: str, counting: dict[str, bool]) -> Spelling:
    """What torch and Paddle have in common."""
    operation = workload.operation
    if operation == "grid_sample":
        require(workload.rank == 2 or (workload.rank == 3 and workload.mode != "cubic"))
        return operation, _grid(workload, _TWO_AXIS_MODES[workload.mode])
    if operation == "max_unpool":
        return f"{operation}{workload.rank}d", _window(workload, size="kernel_size")
    require(operation in ("max_pool", "avg_pool", "lp_pool", *ADAPTIVE) and workload.rank <= 3)
    arguments: dict[str, Any] = {indices: True} if workload.indices else {}
    if operation in ADAPTIVE:
        arguments |= _window(workload, output="output_size")
    else:
        arguments |= _window(workload, size="kernel_size", stride="stride")
        arguments["ceil_mode"] = workload.ceil_mode
    if not _unpadded(workload):
        arguments["padding"] = workload.each("padding")
    if operation == "avg_pool":
        arguments |= counting
    if operation == "lp_pool":
        arguments["norm_type"] = 2
    if workload.rank == 1:
        arguments = {k: v[0] if isinstance(v, tuple) else v for k, v in arguments.items()}
    return f"{operation}{workload.rank}d", arguments


def _interpolate(workload: Workload, modes: dict[str, str]) -> Spelling:
    """`modes` has the names for two axes."""
    require(workload.mode in modes and (workload.rank == 2 or workload.mode != "cubic"))
    mode, antialias = modes[workload.mode], workload.antialias and workload.mode != "nearest"
    require(workload.rank == 2 or not antialias)
    if workload.mode == "linear":
        mode = ("linear", "bilinear", "trilinear")[workload.rank - 1]
    return "interpolate", _window(workload, output="size") | {"mode": mode, "antialias": antialias}


def torch(workload: Workload) -> Spelling:
    if workload.operation == "affine_grid":
        return _native(workload)
    if workload.operation in REGIONS:
        name, arguments = _native(workload)
        return (name, arguments | {"aligned": True}) if "align" in name else ("roi_pool", arguments)
    if workload.operation == "fractional_max_pool":
        samples = np.random.default_rng(0).random((*workload.shape[:2], workload.rank))
        window = _window(workload, size="kernel_size", output="output_size")
        name = f"fractional_max_pool{workload.rank}d"
        return name, window | {"_random_samples": samples.astype(workload.dtype)}
    if workload.operation == "resize":
        # Without antialiasing, torch's cubic is another than the native one.
        modes = {"linear": "bilinear", "nearest": "nearest-exact"}
        modes |= {"cubic": "bicubic"} if workload.antialias else {}
        return _interpolate(workload, modes)
    counting = {"count_include_pad": workload.count_padding}
    name, arguments = _functional(workload, "return_indices", counting)
    require(workload.operation != "lp_pool" or _unpadded(workload))
    if not _undilated(workload):
        require(workload.operation == "max_pool")
        arguments["dilation"] = workload.each("dilation")
    return name, arguments


def paddle(workload: Workload) -> Spelling:
    if workload.operation == "affine_grid":
        return "affine_grid", {"out_shape": workload.shape, "align_corners": workload.align_corners}
    if workload.operation == "resize":
        require(not workload.antialias)
        return _interpolate(workload, {"linear": "bilinear"})
    name, arguments = _functional(
        workload, "return_mask", {"exclusive": not workload.count_padding}
    )
    require(_undilated(workload) and name != "lp_pool3d" and workload.mode != "cubic")
    return name, arguments


def onnx(workload: Workload) -> Spelling:
    require(not workload.indices)  # ONNX counts them over the whole tensor: another result
    if workload.operation == "grid_sample":
        aligned = {"align_corners": int(workload.align_corners)}
        return "GridSample", _grid(workload, workload.mode) | aligned
    if workload.operation == "roi_align":
        return "RoiAlign", {"coordinate_transformation_mode": "half_pixel"} | dict(
            zip(("output_height", "output_width"), workload.each("output"), strict=True)
        )
    if workload.operation == "roi_max_pool":
        return "MaxRoiPool", _window(workload, output="pooled_shape")
    if workload.operation == "affine_grid":
        return "AffineGrid", {"align_corners": int(workload.align_corners)}
    if workload.operation == "resize":
        require(workload.mode in ("nearest", "linear", "cubic"))
        if workload.mode == "nearest":
            return "Resize", {"nearest_mode": "round_prefer_ceil"}
        filtering = {"antialias": int(workload.antialias), "exclude_outside": 1}
        return "Resize", {"mode": workload.mode, "cubic_coeff_a": -0.5} | filtering
    if workload.is_global:
        return "GlobalMaxPool" if "max" in workload.operation else "GlobalAveragePool", {}
    operators = {
        "max_pool": ("MaxPool", {}),
        "avg_pool": ("AveragePool", {"count_include_pad": int(workload.count_padding)}),
        "lp_pool": ("LpPool", {"p": 2}),
    }
    require(workload.operation in operators)
    name, own = operators[workload.operation]
    attributes = _window(workload, size="kernel_shape", stride="strides")
    attributes |= {"pads": workload.each("padding") * 2, "ceil_mode": int(workload.ceil_mode)}
    if not _undilated(workload):
        attributes["dilations"] = workload.each("dilation")
    return name, attributes | own


def onnx_inputs(workload: Workload, operands: list[Array]) -> list[Array | None]:
    """Give an operator's inputs, some of which are other APIs' attributes."""
    if workload.operation == "roi_align":
        x, boxes = operands
        return [x, np.ascontiguousarray(boxes[:, 1:]), boxes[:, 0].astype(np.int64)]
    if workload.operation == "resize":
        return [*operands, None, None, np.array(output_shape(workload))]
    if workload.operation == "affine_grid":
        return [*operands, np.array(workload.shape)]
    return list(operands)


def tf(workload: Workload) -> Spelling:
    if workload.operation == "resize":
        require(workload.rank == 2 and workload.layout == "last" and workload.dtype == "float32")
        method = {**_TWO_AXIS_MODES, "lanczos": "lanczos3", "area": "area"}[workload.mode]
        filtering = {"method": method, "antialias": workload.antialias}
        return "resize", _window(workload, output="size") | filtering
    require(workload.operation in ("max_pool", "avg_pool") and workload.rank <= 3)
    require(_undilated(workload) and not (workload.ceil_mode or workload.indices))
    if not _unpadded(workload):
        require(not workload.count_padding)
        window = map(workload.each, ("size", "stride", "padding"))
        for length, size, stride, padding in zip(workload.spatial, *window, strict=True):
            require(2 * padding == size - 1 - (length - 1) % stride)  # what "SAME" would add
    spatial = "DHW"[-workload.rank :]
    return workload.operation, {
        **_window(workload, size="ksize", stride="strides"),
        "padding": "VALID" if _unpadded(workload) else "SAME",
        "data_format": f"N{spatial}C" if workload.layout == "last" else f"NC{spatial}",
    }


def pillow(workload: Workload) -> Spelling:
    require(workload.operation == "resize" and workload.rank == 2 and workload.antialias)
    require(workload.shape[0] == 1 and workload.mode != "area")
    require((workload.shape[1], workload.dtype) in ((1, "uint8"), (3, "uint8"), (1, "float32")))
    resample = ("nearest", "lanczos", "linear", "cubic").index(workload.mode)
    return "resize", {"size": workload.each("output")[::-1], "resample": resample}


SPELLINGS: dict[str, Callable[[Workload], Spelling]] = {
    "native": native,
    "torch": torch,
    "onnx": onnx,
    "tf": tf,
    "paddle": paddle,
    "pillow": pillow,
}
