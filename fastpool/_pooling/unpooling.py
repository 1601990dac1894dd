"""Plans an unpooling, and its gradient."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .._runtime.call import Call
from .._runtime.layout import Layout, memory_order
from .._spec.arguments import Array, Shape
from .._spec.dtypes import check_dtype
from .backward import check_upstream
from .indexing import Move, Mover, check_indices

# Gives the result's length along each unpooled axis, from the shape of the values.
Lengths = Callable[[Shape], Mapping[int, int]]


class UnpoolingPlan:
    """Takes ``(values, indices)``. With `grad_output` after those, it gives the gradient."""

    def __init__(
        self, lengths: Lengths, dtypes: Sequence[np.dtype], names: tuple[str, str]
    ) -> None:
        self.lengths, self.names = lengths, names
        self.dtype, self.index_dtype = check_dtype(names[0], dtypes[0]), dtypes[1]
        self.move: Move = "take" if dtypes[2:] else "put"
        self._mover: Mover | None = None

    def bind(self, *layouts: Layout) -> Call:
        (shape, strides, _), (index_shape, _, _), *upstream = layouts
        lengths, names = self.lengths(shape), self.names
        if index_shape != shape:
            raise ValueError(
                f"{names[1]} has shape {index_shape}, but {names[0]} has shape {shape}."
            )
        full = tuple(map(lengths.get, range(len(shape)), shape))
        for upstream_shape, _, _ in upstream:
            check_upstream(upstream_shape, full)
        if self._mover is None:
            self._mover = Mover(self.move, tuple(sorted(lengths)), self.dtype, self.index_dtype)
        order, volume = tuple(memory_order(shape, strides)), math.prod(lengths.values())
        move = self._mover.bind(shape, full, order)

        def run(values: Array, indices: Array, grad_output: Array | None = None) -> Array:
            check_indices(names[1], indices, volume)
            return move(values if grad_output is None else grad_output, indices)

        return Call(run, shape if upstream else full, self.dtype, order)
