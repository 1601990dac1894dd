"""A sampling function that takes any kind of array."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _dispatch as dispatch
from .._sampling.plan import Kinds, MaskedSamplingPlan, SamplingPlan
from .._spec.arguments import Array, as_array, errors_of, is_masked
from .._spec.dtypes import check_dtype
from .._spec.sampling import Sampling
from .masked import run_masked


class Sampler:
    """``describe(ndim, *coordinate_ndims, *attributes)`` checks those, and gives a `Sampling`."""

    def __init__(
        self,
        name: str,
        describe: Callable[..., Sampling],
        input_names: tuple[str, str] = ("x", "grid"),
    ) -> None:
        self.name, self._describe, self.input_names = name, describe, input_names
        self._plain = dispatch.Function(name, self._plan)
        self._masked = dispatch.Function(name, self._plan_masked)

    def describe(self, kinds: Kinds, *attributes: Any) -> Sampling:
        """Check the attributes, and the ranks and dtypes of the image and the coordinates."""
        for position, (_, dtype) in enumerate(kinds):
            check_dtype(self.input_names[position > 0], dtype)
        return self._describe(*(ndim for ndim, _ in kinds), *attributes)

    def _plan(self, kinds: Kinds, *attributes: Any) -> SamplingPlan:
        return SamplingPlan(self.describe(kinds, *attributes), kinds)

    def _plan_masked(self, kinds: Kinds, *attributes: Any) -> SamplingPlan:
        return MaskedSamplingPlan(self.describe(kinds[:-1], *attributes), kinds[:-1])

    def run(self, x: Any, grid: Any, attributes: tuple[Any, ...], out: Any = None) -> Array:
        """Sample at one grid. As in the frameworks, no cell can be missing."""
        if not type(x) is type(grid) is np.ndarray:
            with errors_of(self.name):
                x, grid = map(as_array, self.input_names, (x, grid))
        return dispatch.run(self._plain, (x, grid), attributes, out)

    def run_at(
        self, x: Array, coordinates: Sequence[Array], attributes: tuple[Any, ...], out: Any = None
    ) -> Array:
        """Sample a plain or a masked array at some plain ones."""
        if is_masked(x):
            return run_masked(self._masked, x, coordinates, attributes, out)
        return dispatch.run(self._plain, (x, *coordinates), attributes, out)
