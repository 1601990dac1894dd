"""Plain NumPy definitions that every loop is tested against. They share no code with fastpool."""

import itertools
import math
from collections import Counter

import numpy as np


def sliding(length, size, stride, before, after, dilation=1, ceil_mode=False):
    """List each window as (real positions, taps on the input or its padding)."""
    room = length + before + after - (size - 1) * dilation - 1
    count = (-(-room // stride) if ceil_mode else room // stride) + 1
    if ceil_mode and (count - 1) * stride >= length + before:
        count -= 1
    windows = []
    for output in range(count):
        taps = [output * stride - before + tap * dilation for tap in range(size)]
        windows.append(
            ([t for t in taps if 0 <= t < length], sum(t < length + after for t in taps))
        )
    return windows


def adaptive(length, count):
    spans = [range(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
    return [(list(span), len(span)) for span in spans]


def pool(x, windows, reduce):
    """Apply ``reduce(cells, their indices, padded count)`` to each window, along a last axis.

    `windows` maps axes to lists from `sliding` or `adaptive`. Windows with as many cells go
    together, along the last axis but one of `cells`, and along the last of the indices.
    """
    axes = sorted(windows)
    moved = x.transpose([*(a for a in range(x.ndim) if a not in axes), *axes])
    batch, spatial = moved.shape[: x.ndim - len(axes)], moved.shape[x.ndim - len(axes) :]
    flat, counts = moved.reshape(*batch, math.prod(spatial)), [len(windows[a]) for a in axes]
    result = None
    for alike in itertools.product(*(_alike(windows[axis]) for axis in axes)):
        outputs, indices = np.zeros(1, int), np.zeros((1, 1), int)
        for (numbers, real, _), length, count in zip(alike, spatial, counts, strict=True):
            outputs = (outputs[:, None] * count + numbers).ravel()
            indices = indices[:, None, :, None] * length + real[:, None, :]
            indices = indices.reshape(len(outputs), indices.shape[2] * indices.shape[3])
        with np.errstate(all="ignore"):
            found = reduce(flat[..., indices], indices.T, math.prod(n for _, _, n in alike))
        result = np.zeros((*batch, math.prod(counts)), found.dtype) if result is None else result
        result = result.astype(np.result_type(result, found), copy=False)
        result[..., outputs] = found
    return np.moveaxis(result.reshape(*batch, *counts), range(len(batch), x.ndim), axes)


def _alike(windows):
    """Group an axis's windows by their counts, as (numbers, positions, padded count)."""
    groups = {}
    for number, (real, padded) in enumerate(windows):
        groups.setdefault((len(real), padded), []).append(number)
    return [
        (np.array(numbers), np.array([windows[n][0] for n in numbers], int), padded)
        for (_, padded), numbers in groups.items()
    ]


def worst(dtype, largest):
    if dtype.kind == "b":
        return not largest
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if largest else np.iinfo(dtype).max
    return -np.inf if largest else np.inf


def extreme(largest):
    def reduce(cells, indices, padded):
        start = np.full((*cells.shape[:-1], 1), worst(cells.dtype, largest), cells.dtype)
        return (np.max if largest else np.min)(np.concatenate([start, cells], -1), -1)

    return reduce


def arg_extreme(largest):
    def reduce(cells, indices, padded):
        if not len(indices):
            return np.full(cells.shape[:-1], -1)
        nan = cells != cells
        first = (np.argmax if largest else np.argmin)(cells, -1)
        winner = np.where(nan.any(-1), len(indices) - 1 - nan[..., ::-1].argmax(-1), first)
        return indices[winner, np.arange(indices.shape[1])]

    return reduce


def total(cells, indices, padded):
    return cells.astype(np.float64).sum(-1)


def mean(count_padding=False):
    def reduce(cells, indices, padded):
        return total(cells, indices, padded) / np.float64(padded if count_padding else len(indices))

    return reduce


def norm(p):
    def reduce(cells, indices, padded):
        sizes = np.abs(cells.astype(np.float64))
        if np.isinf(p):
            return sizes.max(-1, initial=0) if p > 0 else sizes.min(-1, initial=np.inf)
        return (sizes**p).sum(-1) ** (1 / p)

    return reduce


def mode(cells, indices, padded):
    def most_frequent(line):
        if (line != line).any() or not len(line):
            return np.nan if line.dtype.kind == "f" else 0
        return Counter(line.tolist()).most_common(1)[0][0]  # the first of a tie

    lines = cells.reshape(math.prod(cells.shape[:-1]), cells.shape[-1])
    return np.array([most_frequent(line) for line in lines], cells.dtype).reshape(cells.shape[:-1])
