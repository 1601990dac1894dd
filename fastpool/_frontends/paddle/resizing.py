"""Reads the arguments of Paddle's `interpolate`."""

from typing import Any, NamedTuple

import numpy as np

from ..._api.pooling import adaptive_avg_pool
from ..._containers.resizer import Resizer
from ..._spec import filters
from ..._spec.arguments import Shape, as_flag, as_integer, choose, errors_of
from ..._spec.resizing import AxisResize, Map, Method, Resizing, check_result, filtered, nearest
from ..flatten import reshapable
from ..layouts import spatial_axes
from ..scaling import Scaling, read_scaling

_RANKS = {
    "nearest": (2, 3),
    "area": (1, 2, 3),
    "linear": (1,),
    "bilinear": (2,),
    "bicubic": (2,),
    "trilinear": (3,),
}
_LAYOUTS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


class _Call(NamedTuple):
    axes: Shape
    scaling: Scaling
    mode: str
    corners: bool
    origin: bool
    recompute: bool
    antialias: bool


def _read(
    ndim: int,
    size: Any = None,
    scale_factor: Any = None,
    mode: Any = "nearest",
    align_corners: Any = False,
    align_mode: Any = 0,
    data_format: Any = None,
    recompute_scale_factor: Any = None,
    antialias: Any = False,
) -> _Call:
    mode = mode.lower() if isinstance(mode, str) else mode
    ranks = choose("mode", mode, _RANKS)
    if ndim - 2 not in ranks:
        wanted = " or ".join(str(rank + 2) for rank in ranks)
        raise ValueError(f"x has {ndim} dimensions, but mode={mode!r} takes {wanted}.")
    layouts = _LAYOUTS[ndim - 2]
    layout = data_format.upper() if isinstance(data_format, str) else data_format
    layout = (
        layouts[0] if layout is None else choose("data_format", layout, {n: n for n in layouts})
    )
    corners, antialias = as_flag("align_corners", align_corners), as_flag("antialias", antialias)
    if corners and mode == "nearest":
        raise ValueError("align_corners must be False with mode='nearest'.")
    if antialias and ranks != (2,):
        raise ValueError(f"antialias goes with bilinear and bicubic, not mode={mode!r}.")
    recompute = recompute_scale_factor is not None and as_flag(
        "recompute_scale_factor", recompute_scale_factor
    )
    scaling = read_scaling(ndim - 2, size, scale_factor, recompute)
    if mode == "area" and size is None:
        raise ValueError("mode='area' needs size, not scale_factor.")
    origin = as_integer("align_mode", align_mode, 0, 1) == 1
    return _Call(
        spatial_axes("x", ndim, layout), scaling, mode, corners, origin, recompute, antialias
    )


def _method(call: _Call) -> Method:
    if call.mode == "nearest":
        return nearest("origin", "floor")
    is_cubic = call.mode == "bicubic"
    if call.antialias:
        return filtered(
            filters.cubic(-0.5) if is_cubic else filters.LINEAR, stretch=True, edge="drop"
        )
    map: Map = "corners" if call.corners else "origin" if call.origin and not is_cubic else "half"
    filter = filters.cubic(-0.75) if is_cubic else filters.LINEAR
    return filtered(filter, map, stretch=False, edge="clamp")


def describe(ndim: int, dtype: np.dtype, *arguments: Any, **keywords: Any) -> Resizing:
    """Describe any mode but "area", which is adaptive pooling. The arguments are Paddle's."""
    call = _read(ndim, *arguments, **keywords)
    method, scales = _method(call), None if call.recompute else call.scaling.scales

    def axes(shape: Shape, _order: list[int]) -> dict[int, AxisResize]:
        lengths = tuple(shape[axis] for axis in call.axes)
        sizes, rules = call.scaling.outputs(lengths), {}
        for n, axis in enumerate(call.axes):
            ratio = None if scales is None or sizes == lengths else (1.0, scales[n])
            if call.corners and call.antialias:  # only the step is that of aligned corners
                ratio = (lengths[n] - 1, sizes[n] - 1) if sizes[n] > 1 else (0, 1)
            elif sizes[n] == 1 and len(sizes) == 2 and not call.antialias:
                ratio = 0, 1
            rules[axis] = AxisResize(sizes[n], method, "float32", ratio)
        return rules

    return Resizing(axes, dtype, size_name=call.scaling.name)


_INTERPOLATE = Resizer("interpolate", describe)


def interpolate(x: Any, attributes: tuple[Any, ...]) -> Any:
    """Run a call whose `attributes` are in the order of Paddle's arguments."""
    if not (isinstance(attributes[2], str) and attributes[2].lower() == "area"):
        return _INTERPOLATE.run(x, attributes)
    with errors_of("interpolate"):
        x = reshapable("x", x)
        call = _read(x.ndim, *attributes)
        sizes = call.scaling.outputs(())
        check_result(x.shape, dict(zip(call.axes, sizes, strict=True)), "x", "size")
    return adaptive_avg_pool(x, sizes, axis=call.axes)
