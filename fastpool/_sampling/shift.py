"""A warp that only shifts by whole pixels: a copy, and the margins around it."""

from collections.abc import Callable

from .._spec.arguments import Array, Shape


def whole_shift(matrix: Array) -> list[int] | None:
    """Give the shift along each axis, if that is all that a matrix does."""
    rows, rank = matrix.tolist(), matrix.shape[1] - 1
    for number, row in enumerate(rows):
        whole = row[rank].is_integer() if number < rank else row[rank] == 1
        if not whole or row[:rank] != [number == column for column in range(rank)]:
            return None
    return [int(row[rank]) for row in rows[:rank]]


def copy_shifted(
    x: Array,
    matrix: Array,
    samples: Array,
    axes: Shape,
    warp: Callable[[Shape, Array], Array],
    copy: Callable[[Array, Array], object],
) -> bool:
    """Fill `samples` by copying, if that can be done, and tell whether it was.

    ``warp(shape, matrix)`` gives a margin, so that the rules for borders stay the kernel's.
    """
    if (shifts := whole_shift(matrix)) is None:
        return False
    spans = [
        (max(-shift, 0), min(x.shape[axis] - shift, samples.shape[axis]))
        for axis, shift in zip(axes, shifts, strict=True)
    ]
    if any(start >= stop for start, stop in spans):
        return False
    matrix = matrix.copy()
    for number, (axis, shift, (start, stop)) in enumerate(zip(axes, shifts, spans, strict=True)):
        before = (slice(None),) * axis
        for first, end in (0, start), (stop, samples.shape[axis]):
            if first < end:
                margin, matrix[number, -1] = samples[(*before, slice(first, end))], shift + first
                margin[...] = warp(margin.shape, matrix)
        samples = samples[(*before, slice(start, stop))]
        x, matrix[number, -1] = x[(*before, slice(start + shift, stop + shift))], start + shift
    copy(x, samples)
    return True
