"""Reads the arguments of torch's `interpolate`."""

from typing import Any

import numpy as np

from ..._containers.resizer import Resizer
from ..._spec import filters
from ..._spec.arguments import Shape, as_flag, choose, errors_of
from ..._spec.dtypes import FLOAT64
from ..._spec.resizing import AxisResize, Precision, Resizing, check_result, filtered, nearest
from ..flatten import reshapable
from ..scaling import Scaling, read_scaling
from .pooling import ADAPTIVE_AVERAGE

_RANKS = {
    "nearest": (1, 2, 3),
    "nearest-exact": (1, 2, 3),
    "area": (1, 2, 3),
    "linear": (1,),
    "bilinear": (2,),
    "bicubic": (2,),
    "lanczos": (2,),
    "trilinear": (3,),
}
_LAYOUTS = {1: "(N, C, L)", 2: "(N, C, H, W)", 3: "(N, C, D, H, W)"}


def _check(
    ndim: int, size: Any, scale: Any, mode: Any, corners: Any, recompute: Any, antialias: Any
) -> Scaling:
    ranks = choose("mode", mode, _RANKS)
    if ndim - 2 not in ranks:
        layouts = " or ".join(_LAYOUTS[rank] for rank in ranks)
        raise ValueError(f"input has {ndim} dimensions, but mode={mode!r} takes {layouts}.")
    if corners is not None:
        as_flag("align_corners", corners)
        if len(ranks) > 1:
            raise ValueError(f"align_corners must be None with mode={mode!r}.")
    if as_flag("antialias", antialias) and ranks != (2,):
        raise ValueError(f"antialias goes with bilinear, bicubic and lanczos, not mode={mode!r}.")
    if mode == "lanczos" and (corners or not antialias):
        raise ValueError("mode='lanczos' needs antialias=True, and refuses align_corners=True.")
    recompute = recompute is not None and as_flag("recompute_scale_factor", recompute)
    return read_scaling(ndim - 2, size, scale, recompute)


def describe(
    ndim: int,
    dtype: np.dtype,
    size: Any = None,
    scale_factor: Any = None,
    mode: Any = "nearest",
    align_corners: Any = None,
    recompute_scale_factor: Any = None,
    antialias: Any = False,
) -> Resizing:
    """Describe any mode but "area", which is adaptive pooling."""
    options = align_corners, recompute_scale_factor, antialias
    scaling = _check(ndim, size, scale_factor, mode, *options)
    scales = None if recompute_scale_factor else scaling.scales
    ratios = [None if scales is None else (1.0, scales[axis]) for axis in range(ndim - 2)]
    in_bytes = dtype == np.uint8 and mode in ("bilinear", "bicubic", "lanczos")

    def axes(shape: Shape, order: list[int]) -> dict[int, AxisResize]:
        if not shape[1]:
            raise ValueError(f"axis 1 of input (shape {shape}) must not be empty.")
        sizes, rules = scaling.outputs(shape[2:]), {}
        for axis in reversed(range(2, ndim)):  # the order matters to bytes
            lengths = shape[axis], sizes[axis - 2], ratios[axis - 2]
            if mode.startswith("nearest"):
                small = _uses_small_kernel(shape, order, sizes)
                rules[axis] = _nearest(*lengths, mode == "nearest-exact", small, dtype)
            else:
                rules[axis] = _filtered(*lengths, mode, align_corners, antialias, dtype, in_bytes)
        return rules

    integers: Any = "torch" if in_bytes else "round_once"
    return Resizing(axes, dtype, integers, input_name="input", size_name=scaling.name)


def _uses_small_kernel(shape: Shape, order: list[int], sizes: Shape) -> bool:
    """Tell which of its two kernels for nearest cells torch takes. They round differently."""
    fastest = [axis for axis in order if shape[axis] > 1][-1:]
    channels_last = len(sizes) > 1 and shape[1] > 3 and fastest == [1]
    return channels_last or (len(sizes) == 2 and sum(sizes) <= 128)


def _nearest(
    length: int,
    outputs: int,
    ratio: tuple[float, float] | None,
    centred: bool,
    small: bool,
    dtype: np.dtype,
) -> AxisResize:
    if small:
        if not centred and outputs in (length, 2 * length):
            ratio = None
        method = nearest("centre" if centred else "origin", "floor")
        return AxisResize(outputs, method, "float32", ratio)
    method = nearest("half", "half_up") if centred else nearest("origin", "floor")
    return AxisResize(
        outputs, method, "float64_narrowed" if dtype == FLOAT64 else "float32_fused", ratio
    )


def _filtered(
    length: int,
    outputs: int,
    ratio: tuple[float, float] | None,
    mode: str,
    corners: bool | None,
    antialias: bool,
    dtype: np.dtype,
    in_bytes: bool,
) -> AxisResize:
    filter = filters.LINEAR
    if mode in ("bicubic", "lanczos"):
        filter = (
            filters.cubic(-0.5 if antialias else -0.75) if mode == "bicubic" else filters.lanczos(3)
        )
    map: Any = "corners" if corners and not antialias else "half"
    method = filtered(filter, map, stretch=bool(antialias), edge="drop" if antialias else "clamp")
    if outputs == length and (mode != "bicubic" or antialias or in_bytes):
        return AxisResize(outputs, method)  # a copy, whatever the scale
    if corners and antialias:  # only the step is that of aligned corners
        ratio = (length - 1, outputs - 1) if outputs > 1 else (0, 1)
    precision: Precision = "float64"
    if dtype.itemsize < 8 and not in_bytes:
        precision = "float32" if antialias else "float32_fused"
    return AxisResize(outputs, method, precision, ratio, zero_taps=not in_bytes)


_INTERPOLATE = Resizer("interpolate", describe, "input")


def interpolate(input: Any, attributes: tuple[Any, ...]) -> Any:
    """Run a call whose `attributes` are in the order of torch's arguments."""
    if not (isinstance(attributes[2], str) and attributes[2] == "area"):
        return _INTERPOLATE.run(input, attributes)
    with errors_of("interpolate"):
        x = reshapable("input", input)
        scaling = _check(x.ndim, *attributes)
        sizes = scaling.outputs(x.shape[2:])
        check_result(x.shape, dict(enumerate(sizes, 2)), "input", scaling.name)
    return ADAPTIVE_AVERAGE[x.ndim - 2].run(x, (sizes,))
