"""Memory order: of inputs, of new results, and of a caller's `out`."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from .._spec.arguments import Array, Shape

Layout = tuple[Shape, Shape, np.dtype]

NATURAL_ORDERS = [tuple(range(ndim)) for ndim in range(65)]  # C's, by rank

layout_of: Callable[[Array], Layout] = operator.attrgetter("shape", "strides", "dtype")


def memory_order(shape: Shape, strides: Shape) -> list[int]:
    """List the axes from the slowest in memory to the fastest. Broadcast axes come first."""
    long = [axis for axis, length in enumerate(shape) if length > 1]
    order = sorted(long, key=lambda axis: -(abs(strides[axis]) or math.inf))
    # The strides of the others mean nothing, so each stays beside its neighbour.
    last = long[-1] if long else -1
    for axis in range(last + 1, len(shape)):
        order.insert(order.index(axis - 1) + 1 if order else 0, axis)
    for axis in reversed(range(last)):
        if axis not in order:
            order.insert(order.index(axis + 1), axis)
    return order


def dense_steps(shape: Sequence[int], order: Sequence[int]) -> list[int]:
    """Give each axis's step, in elements, in a dense array of this order. Others get 0."""
    steps, step = [0] * len(shape), 1
    for axis in reversed(order):
        steps[axis] = step
        step *= max(shape[axis], 1)
    return steps


def element_steps(shape: Shape, strides: Shape, itemsize: int) -> list[int] | None:
    """Give strides in elements, or None for the likes of a packed record's field."""
    strides = tuple(stride * (length > 1) for stride, length in zip(strides, shape, strict=True))
    if any(stride % itemsize for stride in strides):
        return None
    return [stride // itemsize for stride in strides]


def extent(shape: Sequence[int], steps: Sequence[int]) -> int:
    """Give the offset just past the highest element."""
    return 1 + sum(max(0, (length - 1) * step) for length, step in zip(shape, steps, strict=True))


def allocator(shape: Shape, dtype: np.dtype, order: Sequence[int]) -> Callable[[], Array]:
    """Give a quick way to make an empty array in a memory order."""
    if (math.prod(shape) or math.prod(filter(None, shape))) * dtype.itemsize >= 2**62:
        raise ValueError(f"the result would have shape {shape}, which no array can hold.")
    if order == NATURAL_ORDERS[len(shape)] or list(order) == sorted(order):
        return functools.partial(np.empty, shape, dtype)
    strides = dense_layout(shape, dtype, order)[1]
    make: Callable[..., Array] = np.ndarray
    return functools.partial(make, shape, dtype, None, 0, strides)


def is_dense(layout: Layout, order: Sequence[int]) -> bool:
    """Tell whether an array has no gaps, and its axes in this memory order."""
    shape, strides, dtype = layout
    expected = dtype.itemsize
    for axis in reversed(order):
        if strides[axis] != expected and shape[axis] > 1:
            return False
        expected *= shape[axis]
    return True


def order_of(layout: Layout) -> Shape:
    """Do as `memory_order` does, but sooner for the usual one."""
    natural = NATURAL_ORDERS[len(layout[0])]
    return natural if is_dense(layout, natural) else tuple(memory_order(*layout[:2]))


def dense_layout(shape: Shape, dtype: np.dtype, order: Sequence[int]) -> Layout:
    strides, stride = [0] * len(shape), dtype.itemsize
    for axis in reversed(order):
        strides[axis] = stride
        stride *= shape[axis] or 1
    return shape, tuple(strides), dtype


def has_steps(layout: Layout, steps: Sequence[int]) -> bool:
    shape, strides, dtype = layout
    return all(
        length == 1 or stride == step * dtype.itemsize
        for length, stride, step in zip(shape, strides, steps, strict=True)
    )


def dense(array: Array, order: Sequence[int], dtype: np.dtype | None = None) -> Array:
    """Give an array with this order and dtype, copying only if need be."""
    dtype = array.dtype if dtype is None else dtype
    if array.dtype == dtype and is_dense(layout_of(array), order):
        return array
    copy = allocator(array.shape, dtype, order)()
    copy[...] = array
    return copy


def can_write_into(out: Array, order: Sequence[int], inputs: Sequence[Array]) -> bool:
    """Tell whether a kernel may fill `out` itself, taking it to be dense in `order`."""
    return (
        type(out) in (np.ndarray, np.memmap)
        and out.dtype.isnative
        and is_dense(layout_of(out), order)
        and not any(np.may_share_memory(out, array) for array in inputs)
    )


def divide_round_up(count: int, divisor: int) -> int:
    return -(-count // divisor)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
