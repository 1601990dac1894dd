"""Reads the arguments of Pillow's ``Image.resize``."""

from typing import Any

import numpy as np

from .._containers.resizer import Resizer
from .._spec import filters
from .._spec.arguments import Array, Shape, as_array, as_integer, as_real, is_sequence, per_axis
from .._spec.dtypes import BOOL, FLOAT32, INT32
from .._spec.resizing import AxisResize, Precision, Resizing, filtered, nearest, to_float32

Box = tuple[float, ...]

# By the numbers of ``Image.Resampling``.
_FILTERS = (
    filters.NEAREST,
    filters.lanczos(3),
    filters.LINEAR,
    filters.cubic(-0.5),
    filters.BOX,
    filters.HAMMING,
    filters.MAGIC_2013,
    filters.MAGIC_2021,
)
# The mode that ``Image.fromarray`` gives a dtype, or for bytes, a number of channels.
_GREY_MODES = {"b1": "1", "u1": "L", "u2": "I;16", "f4": "F", "f8": "F"} | dict.fromkeys(
    ("i1", "i2", "u4", "i4"), "I"
)
_COLOUR_MODES = {2: "LA", 3: "RGB", 4: "RGBA"}
_CROP = filtered(filters.BOX, stretch=True, edge="drop")  # not nearest: alpha is still applied
_UNFILTERED_MODES = "1", "P", "PA"


def read_image(image: Any) -> tuple[Array, str]:
    """Give the pixels and the mode of an image, or of an array as ``Image.fromarray`` has them."""
    pixels = as_array("image", image)
    if hasattr(image, "getbands"):
        return pixels, image.mode
    code = f"{pixels.dtype.kind}{pixels.dtype.itemsize}"
    if pixels.ndim == 3 and code == "u1" and pixels.shape[2] in _COLOUR_MODES:
        return pixels, _COLOUR_MODES[pixels.shape[2]]
    if pixels.ndim not in (1, 2) or code not in _GREY_MODES:
        raise TypeError(
            f"image has shape {pixels.shape} and dtype {pixels.dtype.name}, for which Pillow "
            "has no mode. Use fastpool.resize, which takes any array."
        )
    if code in ("i1", "u4"):  # Pillow reads these with the other sign
        pixels = pixels.view(pixels.dtype.str.translate(str.maketrans("iu", "ui")))
    return pixels if pixels.ndim == 2 else pixels[:, None], _GREY_MODES[code]


def describe(
    ndim: int, dtype: np.dtype, size: Any, resample: Any = None, box: Any = None, mode: str = "RGB"
) -> Resizing:
    if not is_sequence(size):
        raise TypeError(f"size must be (width, height), not {size!r}.")
    sizes = per_axis("size", size, 2)[::-1]
    filter = _FILTERS[
        3 if resample is None else as_integer("resample", resample, 0, len(_FILTERS) - 1)
    ]
    corners = None if box is None else _as_box(box)
    copies = filter == filters.NEAREST or mode in _UNFILTERED_MODES or dtype == BOOL
    method = nearest("centre", "floor") if copies else filtered(filter, stretch=True, edge="drop")
    precision: Precision = "running_sum" if copies and not mode.startswith("I;16") else "float64"

    def axes(shape: Shape, _order: list[int]) -> dict[int, AxisResize]:
        left, top, right, bottom = corners or (0, 0, shape[1], shape[0])
        if right > shape[1] or bottom > shape[0]:
            raise ValueError(f"box={box!r} exceeds the image, whose size is {shape[1::-1]}.")
        extents, rules = ((top, bottom), (left, right)), {}
        spans = tuple(to_float32(stop - start) for start, stop in extents)
        crops = spans == sizes and top % 1 == left % 1 == 0 and not copies
        for axis in (0, 1) if _height_first(shape, sizes) else (1, 0):
            (start, stop), outputs = extents[axis], sizes[axis]
            if (start, stop, outputs) != (0, shape[axis], shape[axis]):
                way, ratio = _CROP if crops else method, (spans[axis], outputs)
                rules[axis] = AxisResize(outputs, way, precision, ratio, start=start)
        return rules

    return Resizing(
        axes,
        {"I": INT32, "F": FLOAT32}.get(mode, dtype),
        "pillow",
        alpha=mode in ("LA", "RGBA") and not copies,
        input_name="image",
    )


def _height_first(shape: Shape, sizes: Shape) -> bool:
    return shape[0] - sizes[0] > max(2 * (shape[1] - sizes[1]), 0)


def _as_box(box: Any) -> Box:
    if not is_sequence(box) or len(box) != 4:
        raise TypeError(f"box must be (left, upper, right, lower), not {box!r}.")
    left, top, right, bottom = corners = [as_real("box", each) for each in box]
    if not (0 <= left <= right < 2**31 and 0 <= top <= bottom < 2**31):
        raise ValueError(f"box={box!r} must have 0 <= left <= right and 0 <= upper <= lower.")
    return tuple(map(to_float32, corners))


RESIZE = Resizer("resize", describe, "image")
