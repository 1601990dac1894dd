"""A function that pools boxes of any kind of array."""

from collections.abc import Callable
from typing import Any

from .. import _dispatch as dispatch
from .._sampling.plan import Kinds
from .._sampling.regions.plan import RegionsPlan
from .._spec.arguments import Array, as_array
from .._spec.dtypes import check_dtype
from .._spec.regions import Regions, check_batch_indices, check_images


class RegionPooler:
    """``describe(*attributes)`` checks those, and gives their `Regions`.

    `input_names` are those of the arguments that hold the features and the batch indices.
    """

    def __init__(
        self, name: str, describe: Callable[..., Regions], input_names: tuple[str, str]
    ) -> None:
        self.describe, self.input_names = describe, input_names
        self._function = dispatch.Function(name, self._plan)

    def _plan(self, kinds: Kinds, *attributes: Any) -> RegionsPlan:
        name, dtype = self.input_names[0], kinds[0][1]
        check_dtype(name, dtype)
        return RegionsPlan(self.describe(*attributes), name, dtype)

    def features(self, x: Any, boxes: Array) -> Array:
        """Give `x` as an array that has an image for each box."""
        x = as_array(self.input_names[0], x)
        check_images(self.input_names[0], x.ndim)
        check_batch_indices(self.input_names[1], boxes, len(x))
        return x

    def run(self, x: Any, boxes: Array, attributes: tuple[Any, ...]) -> Array:
        """`boxes` must come from `as_boxes` or `join_boxes`."""
        return dispatch.run(self._function, (self.features(x, boxes), boxes), attributes)
