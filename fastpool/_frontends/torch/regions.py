"""Reads the arguments of torchvision's pooling of boxes."""

import functools
from typing import Any

import numpy as np

from ..._containers.region_pooler import RegionPooler
from ..._spec.arguments import Array
from ..._spec.regions import as_boxes, as_rows, describe_align, describe_whole_cells, join_boxes

ALIGN = RegionPooler("roi_align", describe_align, ("input", "boxes"))
POOL = RegionPooler(
    "roi_pool", functools.partial(describe_whole_cells, ignores_nan=True), ("input", "boxes")
)


def read_boxes(boxes: Any) -> Array:
    """Take one array of (K, 5), or a list with an array of (L, 4) for each image."""
    if not (isinstance(boxes, list | tuple) and any(np.ndim(each) == 2 for each in boxes)):
        return as_boxes("boxes", boxes)
    lists = [as_rows(f"boxes[{n}]", each, "x1, y1, x2, y2") for n, each in enumerate(boxes)]
    indices = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return join_boxes("boxes", indices, np.concatenate(lists))
