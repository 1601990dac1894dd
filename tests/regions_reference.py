"""Pooling of boxes in plain NumPy. It shares no code with fastpool."""

import math

import numpy as np


def align_weights(low, high, bins, length, ratio, aligned):
    """Give the (bins, length) matrix that averages each bin's samples along one axis."""
    low, size = (low - 0.5, high - low) if aligned else (low, max(high - low, 1))
    samples, weights = ratio or math.ceil(size / bins), np.zeros((bins, length))
    for number in range(bins):
        for sample in range(samples):
            position = low + (number + (sample + 0.5) / samples) * size / bins
            if -1 <= position <= length:
                distance = np.abs(np.arange(length) - np.clip(position, 0, length - 1))
                weights[number] += np.maximum(1 - distance, 0) / samples
    return weights


def _both_weights(shape, box, size, *rule):
    _, x1, y1, x2, y2 = box
    down = align_weights(y1, y2, size[0], shape[2], *rule)
    return down, align_weights(x1, x2, size[1], shape[3], *rule)


def roi_align(x, boxes, size, ratio, aligned):
    results = []
    for box in boxes:
        down, across = _both_weights(x.shape, box, size, ratio, aligned)
        results.append(down @ x[int(box[0])].astype(np.float64) @ across.T)
    return np.stack(results)


def roi_align_gradient(upstream, shape, boxes, ratio, aligned):
    gradient = np.zeros(shape)
    for box, each in zip(boxes, upstream.astype(np.float64), strict=True):
        down, across = _both_weights(shape, box, upstream.shape[2:], ratio, aligned)
        gradient[int(box[0])] += down.T @ each @ across
    return gradient


def _whole_bins(low, high, bins, length):
    low, high = (int(math.copysign(math.floor(abs(v) + 0.5), v)) for v in (low, high))
    edges = np.arange(bins + 1) * max(high - low + 1, 1) / bins
    starts, ends = (
        np.clip(low + each, 0, length).astype(int) for each in (np.floor(edges), np.ceil(edges))
    )
    return list(map(slice, starts[:-1], ends[1:]))


def roi_max_pool(x, boxes, size):
    result = np.zeros((len(boxes), x.shape[1], *size), x.dtype.type)
    for pooled, (item, x1, y1, x2, y2) in zip(result, boxes, strict=True):
        for row, rows in enumerate(_whole_bins(y1, y2, size[0], x.shape[2])):
            for column, columns in enumerate(_whole_bins(x1, x2, size[1], x.shape[3])):
                if (cells := x[int(item), :, rows, columns]).size:
                    pooled[:, row, column] = cells.max((1, 2))
    return result
