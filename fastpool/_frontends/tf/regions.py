"""Reads the arguments of ``tf.image.crop_and_resize``."""

from typing import Any

from ..._containers.region_pooler import RegionPooler
from ..._spec.arguments import Array, as_real, choose, is_sequence, per_axis
from ..._spec.dtypes import FLOAT32
from ..._spec.regions import Crop, Regions, as_rows, join_boxes


def describe_crop(crop_size: Any, method: Any, extrapolation_value: Any) -> Regions:
    if not is_sequence(crop_size):
        raise ValueError(f"crop_size must be (height, width), not {crop_size!r}.")
    return Regions(
        Crop(choose("method", method, {"bilinear": False, "nearest": True})),
        per_axis("crop_size", crop_size, 2),
        channels_last=True,
        empty=as_real("extrapolation_value", extrapolation_value),
        dtype=FLOAT32,
    )


CROP = RegionPooler("crop_and_resize", describe_crop, ("image", "box_indices"))


def read_boxes(boxes: Any, box_indices: Any) -> Array:
    corners = as_rows("boxes", boxes, "y1, x1, y2, x2")
    return join_boxes("box_indices", box_indices, corners[:, [1, 0, 3, 2]])
