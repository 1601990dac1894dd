"""Reads the arguments of ``tf.image.resize``."""

from typing import Any

import numpy as np

from ..._containers.resizer import Resizer
from ..._spec import filters
from ..._spec.arguments import Shape, as_flag, choose, is_sequence, per_axis
from ..._spec.dtypes import FLOAT32, check_dtype
from ..._spec.resizing import AxisResize, Resizing, check_has_cells, filtered, nearest, to_float32

_FILTERS = {
    "bilinear": filters.LINEAR,
    "nearest": filters.NEAREST,
    "bicubic": filters.cubic(-0.5),
    "area": filters.AREA,
    "lanczos3": filters.lanczos(3),
    "lanczos5": filters.lanczos(5),
    "gaussian": filters.GAUSSIAN,
    "mitchellcubic": filters.MITCHELL,
}
_CUBIC_PHASES = 1024  # the length of TensorFlow's table of cubic weights


def describe(
    ndim: int,
    dtype: np.dtype,
    size: Any,
    method: Any = "bilinear",
    preserve_aspect_ratio: Any = False,
    antialias: Any = False,
) -> Resizing:
    check_dtype("images", dtype)
    if ndim not in (3, 4):
        raise ValueError(f"images has {ndim} dimensions, but must be (N, H, W, C) or (H, W, C).")
    if not is_sequence(size):
        raise ValueError(f"size must be (height, width), not {size!r}.")
    wanted, keeps_aspect = (
        per_axis("size", size, 2),
        as_flag("preserve_aspect_ratio", preserve_aspect_ratio),
    )
    filter, antialias = choose("method", method, _FILTERS), as_flag("antialias", antialias)
    way = nearest("centre", "floor")
    if method != "nearest":
        way = filtered(filter, stretch=antialias, edge="drop")
    # The other methods go through ScaleAndTranslate, which is given the step's reciprocal.
    direct = method in ("nearest", "area") or (method in ("bilinear", "bicubic") and not antialias)
    phases = _CUBIC_PHASES if direct and method == "bicubic" else 0

    def axes(shape: Shape, _order: list[int]) -> dict[int, AxisResize]:
        lengths = {axis: shape[axis] for axis in (ndim - 3, ndim - 2)}
        for axis in lengths:
            check_has_cells("images", shape, axis)
        sizes = _fitted(wanted, tuple(lengths.values())) if keeps_aspect else wanted
        return {
            axis: AxisResize(
                outputs,
                way,
                "float32",
                None if direct else (1.0, to_float32(outputs / length)),
                phases=phases,
            )
            for (axis, length), outputs in zip(lengths.items(), sizes, strict=True)
        }

    return Resizing(axes, dtype if method == "nearest" else FLOAT32, input_name="images")


def _fitted(sizes: Shape, lengths: Shape) -> Shape:
    scale = min(to_float32(size / length) for size, length in zip(sizes, lengths, strict=True))
    return tuple(round(to_float32(scale * length)) for length in lengths)


RESIZE = Resizer("resize", describe, "images")
