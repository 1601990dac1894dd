"""The gradient of pooling boxes."""

from typing import Any

from numpy.typing import ArrayLike

from ... import _dispatch as dispatch
from ..._sampling.plan import Kinds
from ..._sampling.regions.plan import RegionsGradientPlan
from ..._spec.arguments import Array, PerAxis, as_array, errors_of
from ..._spec.regions import as_boxes
from ..regions import ALIGN
from .checks import check_floats


def _plan(kinds: Kinds, *attributes: Any) -> RegionsGradientPlan:
    check_floats("grad_output", kinds[0][1])
    return RegionsGradientPlan(ALIGN.describe(*attributes), "x", check_floats("x", kinds[1][1]))


_ALIGN = dispatch.Function("grad.roi_align", _plan)


def roi_align(
    grad_output: ArrayLike,
    x: ArrayLike,
    boxes: ArrayLike,
    output_size: PerAxis,
    *,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = True,
    channel_axis: int = 1,
) -> Array:
    """Give the gradient of `fastpool.roi_align` for `x`. The boxes get none."""
    attributes = output_size, spatial_scale, sampling_ratio, aligned, channel_axis
    with errors_of("grad.roi_align"):
        boxes = as_boxes("boxes", boxes)
        arrays = as_array("grad_output", grad_output), ALIGN.features(x, boxes), boxes
        return dispatch.run(_ALIGN, arrays, attributes)
