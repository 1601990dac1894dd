"""Windows as plain lists of cells, and NumPy's statistics of those."""

from collections import Counter

import numpy as np
import reference

NUMPY_MODES = {"border": "edge", "reflection": "symmetric", "mirror": "reflect", "wrap": "wrap"}


def listed(shape, size, stride=None, padding=0, dilation=1, ceil_mode=False, axis=None, modes=None):
    """List each window's flat indices along a last axis, in row-major order. -1 is no cell."""
    rank = len(size)
    axes = range(len(shape) - rank, len(shape)) if axis is None else axis
    strides, dilations = (np.broadcast_to(each, rank) for each in (stride or size, dilation))
    pads, cells = np.broadcast_to(padding, (rank, 2)), np.arange(np.prod(shape)).reshape(shape)
    for a, k, s, d, pad, mode in zip(
        axes, size, strides, dilations, pads, modes or [None] * rank, strict=True
    ):
        count = len(reference.sliding(shape[a], k, s, *pad, d, ceil_mode))
        line = np.arange(shape[a])
        line = (
            np.pad(line, pad, NUMPY_MODES[mode]) if mode else np.pad(line, pad, constant_values=-1)
        )
        taps = np.pad(line, (0, s + k * d), constant_values=-1)[
            np.arange(count)[:, None] * s + np.arange(k) * d
        ]
        ends = [(0, int(n == a)) for n in range(cells.ndim)]
        cells = np.moveaxis(np.pad(cells, ends, constant_values=-1).take(taps, a), a + 1, -1)
    return cells.reshape(*cells.shape[: len(shape)], -1)


def reduce_windows(x, cells, reduce, holes=False, least=1):
    """Give ``reduce(cells, axis=1)`` of each window, and whether it has too few cells for that."""
    present = (cells >= 0) & ~np.broadcast_to(holes, x.shape).ravel()[cells]
    values, counts = x.ravel()[cells], present.sum(-1)
    result = np.zeros(counts.shape, reduce(np.ones((1, 2), x.dtype), axis=1).dtype)
    for count in np.unique(counts[counts >= least]):
        chosen = counts == count
        with np.errstate(all="ignore"):
            result[chosen] = reduce(values[chosen][present[chosen]].reshape(-1, count), axis=1)
    return result, counts < least


def mode(cells, axis):
    """Give the first of the most frequent values of each row. NaN wins."""
    firsts = [Counter(row).most_common(1)[0][0] for row in cells.tolist()]
    modes = np.array(firsts, cells.dtype)
    return np.where((cells != cells).any(axis), np.nan, modes) if cells.dtype.kind == "f" else modes


def quantile(q):
    return lambda cells, axis: np.quantile(cells.astype("f8"), q, axis)
