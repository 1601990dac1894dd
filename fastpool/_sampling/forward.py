"""The choices that both forward loops make alike."""

from typing import Any

import numpy as np

from .._spec.dtypes import is_float
from . import fixed_point
from .blend import Blender
from .planning import Geometry, Planner


def blends_in_fixed_point(planner: Planner) -> bool:
    sampling, values = planner.sampling, planner.values
    return (
        planner.image == values.result == fixed_point.UINT8
        and (sampling.mode, planner.rank) == ("linear", 2)
        and not (sampling.truncate or any(values.holes))
    )


def choose_blender(planner: Planner, geometry: Geometry, **options: Any) -> Blender:
    """`options` are the locator's."""
    sampling, values = planner.sampling, planner.values
    image, result, fill, has_holes = planner.image, values.result, values.fill, any(values.holes)
    if sampling.mode == "nearest" and image.type is result.type and not has_holes:
        # This copies bits, so one kernel serves each width.
        fill = result = np.dtype(f"u{image.itemsize}")
        image = result if image.isnative else result.newbyteorder()
    exact = is_float(image) and sampling.mode != "nearest" and not planner.normalised
    locator = planner.locator(geometry, skips_zeros=exact, has_holes=has_holes, **options)
    truncate = sampling.truncate and not is_float(result)
    in_fixed_point = blends_in_fixed_point(planner)
    return Blender(locator, image, result, fill, truncate, values.holes, in_fixed_point)
