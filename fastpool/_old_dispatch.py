"""The one path from any public function to its plan.

A public function passes its attributes untouched, with a function that checks them and describes
the call. That function runs only when the plan is not yet cached. A repeated call on plain arrays
with plain attributes takes a shortcut: one look-up, which gives the function that runs it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from marshal import dumps
from typing import Any

from numpy import ndarray

from ._kernels import keys
from ._plan.cache import fingerprint, is_plain, plans, remember
from ._plan.description import Pooling, Sampling
from ._plan.pooling import PoolingPlan
from ._plan.sampling import SamplingPlan
from ._runtime.layout import layout_of
from ._spec.arguments import Array, as_array, check_dtype, errors_of, is_lazy, is_masked

Shortcuts = dict[bytes, Callable[..., Any]]


def _add_shortcut(
    shortcuts: Shortcuts, plan: PoolingPlan | SamplingPlan, attributes: Any, arrays: Any
) -> None:
    if is_plain(attributes) and not plan.empty:  # an empty result must compile nothing
        keys.prepare()
        remember(keys.call_key(dumps(attributes, 2), arrays), plan.shortcut(), shortcuts)


@dataclass(frozen=True, eq=False, slots=True)
class Pooler:
    """A pooling function: ``describe(shape, dtype, *attributes)`` gives its `Pooling`."""

    name: str
    describe: Callable[..., Pooling]
    input_name: str = "x"
    shortcuts: Shortcuts = field(default_factory=dict, init=False, repr=False)

    def run(self, x: Any, attributes: tuple[Any, ...], out: Array | None = None) -> Any:
        """Give the values, or (values, indices)."""
        if plain := type(x) is ndarray and out is None:
            try:
                shortcut = self.shortcuts[keys.call_key(dumps(attributes, 2), (x,))]
            except (KeyError, ValueError):
                pass
            else:
                return shortcut(x)
        with errors_of(self.name):
            if is_lazy(x):
                from ._containers.lazy import pool_lazily

                return pool_lazily(self, x, attributes, out)
            x = as_array(self.input_name, x, allow_masked=True)
            plan = self.plan(x, attributes)
            result = plan.run(x, out)
        if plain:
            _add_shortcut(self.shortcuts, plan, attributes, (x,))
        return result

    def plan(self, x: Array, attributes: tuple[Any, ...]) -> PoolingPlan:
        masked = is_masked(x)
        key = self, layout_of(x), masked, fingerprint(attributes)
        if (plan := plans.get(key)) is None:
            pooling = self.describe(x.shape, check_dtype(self.input_name, x.dtype), *attributes)
            plan = remember(key, PoolingPlan(pooling, x.shape, x.strides, x.dtype, masked))
        return plan


@dataclass(frozen=True, eq=False, slots=True)
class Sampler:
    """A sampling function: ``describe(x.shape, *coordinate_shapes, *attributes)`` describes it."""

    name: str
    describe: Callable[..., Sampling]
    input_names: tuple[str, str] = ("x", "grid")
    shortcuts: Shortcuts = field(default_factory=dict, init=False, repr=False)

    def run(
        self, x: Any, grid: Any, attributes: tuple[Any, ...], out: Array | None = None
    ) -> Array:
        """Sample at one grid."""
        if plain := type(x) is type(grid) is ndarray and out is None:
            try:
                shortcut = self.shortcuts[keys.call_key(dumps(attributes, 2), (x, grid))]
            except (KeyError, ValueError):
                pass
            else:
                return shortcut(x, grid)
        with errors_of(self.name):
            x, grid = map(as_array, self.input_names, (x, grid))
            plan = self.plan(x, [grid], attributes)
            result = plan.run(x, [grid], out)
        if plain:
            _add_shortcut(self.shortcuts, plan, attributes, (x, grid))
        return result

    def plan(
        self, x: Array, coordinates: Sequence[Array], attributes: tuple[Any, ...]
    ) -> SamplingPlan:
        layouts = tuple(map(layout_of, (x, *coordinates)))
        key = self, layouts, fingerprint(attributes)
        if (plan := plans.get(key)) is None:
            check_dtype(self.input_names[0], x.dtype)
            for array in coordinates:
                check_dtype(self.input_names[1], array.dtype)
            sampling = self.describe(x.shape, *(array.shape for array in coordinates), *attributes)
            plan = remember(key, SamplingPlan(sampling, layouts))
        return plan


# Runs a description that is already made: ``run_pooling(x, (pooling,))``.
run_pooling = Pooler("fastpool", lambda shape, dtype, pooling: pooling).run
