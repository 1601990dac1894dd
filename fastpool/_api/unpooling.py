"""Unpooling: putting values back at their indices."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from .. import _dispatch as dispatch
from .._pooling.unpooling import UnpoolingPlan
from .._spec.arguments import Array, PerAxis, Shape, as_array, errors_of, per_axis
from .pooling import pooled_axes


class Unpooler:
    """``lengths(shape, *attributes)`` checks a call, and gives each unpooled axis its length."""

    def __init__(
        self,
        name: str,
        lengths: Callable[..., Mapping[int, int]],
        input_names: tuple[str, str] = ("values", "indices"),
    ) -> None:
        self.lengths, self.input_names = lengths, input_names
        self.function = dispatch.Function(name, self._plan)

    def _plan(self, kinds: Any, *attributes: Any) -> UnpoolingPlan:
        attributes = copy.deepcopy(attributes)  # the plan outlives the caller's lists
        dtypes = [dtype for _, dtype in kinds]
        return UnpoolingPlan(
            lambda shape: self.lengths(shape, *attributes), dtypes, self.input_names
        )

    def run(
        self, values: Any, indices: Any, attributes: tuple[Any, ...], *upstream: Array
    ) -> Array:
        """Unpool, or give the gradient if there is an `upstream` one."""
        with errors_of(self.function.name):
            arrays = *map(as_array, self.input_names, (values, indices)), *upstream
            return dispatch.run(self.function, arrays, attributes)


def unpooled_lengths(shape: Shape, output_size: Any, axis: Any) -> dict[int, int]:
    axes = pooled_axes(len(shape), "output_size", output_size, axis)
    sizes = per_axis("output_size", output_size, len(axes), least=0, most=2**62)
    return dict(zip(axes, sizes, strict=True))


_UNPOOL = Unpooler("max_unpool", unpooled_lengths)


def max_unpool(
    values: ArrayLike, indices: ArrayLike, output_size: PerAxis, *, axis: PerAxis | None = None
) -> Array:
    """Put pooled values back where they came from, among zeros.

    Parameters
    ----------
    values, indices : array_like
        As from ``max_pool(..., return_indices=True)``. Of equal indices the last wins.
    output_size : int or tuple of int
        Result length along each pooled axis.
    axis : int or tuple of int, optional
        The pooled axes. Defaults to the last ``len(output_size)``.

    Examples
    --------
    >>> max_unpool([5, 2], [1, 2], 4)
    array([0, 5, 2, 0])
    """
    return _UNPOOL.run(values, indices, (output_size, axis))
