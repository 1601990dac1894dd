"""Sampling in plain NumPy, which every loop is tested against. It shares no code with fastpool.

The last axes of `x` are sampled, at finite positions. Results are float64.
"""

import itertools

import numpy as np


def pad(x, length, padding):
    """Move positions into an axis. "constant" leaves them."""
    if padding in ("reflection", "mirror"):
        low, span = (0, length - 1) if padding == "mirror" else (-0.5, length)
        phase = np.abs(x - low) % max(2 * span, 1)
        return np.clip(np.minimum(phase, 2 * span - phase) + low, 0, length - 1)
    return {"border": np.clip(x, 0, length - 1), "wrap": x % length}.get(padding, x)


def _keys(offset):
    """Give the weight of a tap that a position lies `offset` past, and its slope."""
    d, a = np.abs(offset), -0.75
    near = (a + 2) * d**3 - (a + 3) * d**2 + 1, 3 * (a + 2) * d**2 - 2 * (a + 3) * d
    far = a * (d**3 - 5 * d**2 + 8 * d - 4), a * (3 * d**2 - 10 * d + 8)
    weight, slope = np.where(d <= 1, near, far)
    return weight, slope * np.sign(offset)


def _axis_taps(position, mode):
    """List (cell, weight, slope)."""
    floor = np.floor(position)
    if mode == "nearest":
        return [(np.floor(position + 0.5), 1.0, 0.0)]
    if mode == "linear":
        return [(floor, 1 - (position - floor), -1.0), (floor + 1, position - floor, 1.0)]
    return [(floor + k, *_keys(position - floor - k)) for k in (-1, 0, 1, 2)]


def taps(shape, positions, mode, padding, slope_along=None):
    """Yield (index, inside, weight) for each tap. `padding` is one name, or one for each axis."""
    lengths = shape[len(shape) - len(positions) :]
    paddings = [padding] * len(lengths) if isinstance(padding, str) else padding
    positions = np.broadcast_arrays(*positions)
    for choice in itertools.product(*(_axis_taps(position, mode) for position in positions)):
        inside, weight, index = True, 1.0, []
        for axis, (cell, share, slope) in enumerate(choice):
            cell = pad(cell, lengths[axis], paddings[axis])
            inside = inside & (cell >= 0) & (cell < lengths[axis])
            weight = weight * (slope if axis == slope_along else share)
            index.append(np.clip(cell, 0, lengths[axis] - 1).astype(int))
        yield (..., *index), inside, weight


def sample(x, positions, mode, padding, fill=0, skip_zero=True, slope_along=None):
    """Pad each tap. `fill` broadcasts to the leading axes."""
    result, x = 0.0, x.astype(np.float64)
    for index, inside, weight in taps(x.shape, positions, mode, padding, slope_along):
        outside = np.reshape(fill, np.shape(fill) + (1,) * np.ndim(inside))
        with np.errstate(invalid="ignore"):
            term = np.where(inside, x[index], outside) * weight
            result = result + np.where((weight == 0) & skip_zero, 0, term)
    return result


def sample_around_holes(x, holes, positions, mode, padding, fill=0, fill_is_hole=False):
    """Give the values, which are NaN where they are missing."""

    def blend(cells, outside, mode):
        return sample(cells, positions, mode, padding, outside)

    x, fill = np.where(holes, 0, x.astype(np.float64)), np.where(fill_is_hole, 0, fill)
    beside = False
    for index, inside, weight in taps(x.shape, positions, mode, padding):
        outside = np.reshape(fill_is_hole, np.shape(fill_is_hole) + (1,) * np.ndim(inside))
        beside = beside | (np.where(inside, holes[index], outside) & (weight != 0))
    with np.errstate(all="ignore"):
        rescaled = blend(x, fill, "linear") / blend(~holes, ~np.array(fill_is_hole), "linear")
    values = np.where(beside, rescaled, blend(x, fill, mode))
    return np.where(blend(holes, fill_is_hole, "nearest") > 0, np.nan, values)


def gradients(upstream, x, positions, mode, padding, fill=0):
    """Give the gradients of `sample` for `x`, and for each axis's positions."""
    of_x, channels = np.zeros(x.shape), tuple(range(x.ndim - len(positions)))
    for index, inside, weight in taps(x.shape, positions, mode, padding):
        np.add.at(of_x, index, upstream * weight * inside)
    slopes = (
        sample(x, positions, mode, padding, fill, slope_along=axis)
        for axis in range(len(positions))
    )
    return of_x, np.stack([(upstream * slope).sum(channels) for slope in slopes])


def grid_sample(x, grid, mode, padding, aligned):
    padding = {"zeros": "constant", "reflection": "mirror" if aligned else padding}.get(
        padding, padding
    )
    results = []
    for item, points in zip(x, grid.astype(np.float64), strict=True):
        positions = []
        for g, length in zip(np.moveaxis(points, -1, 0)[::-1], item.shape[1:], strict=True):
            position = (g + 1) / 2 * (length - 1) if aligned else ((g + 1) * length - 1) / 2
            position = position if mode == "cubic" else pad(position, length, padding)
            positions.append(np.rint(position) if mode == "nearest" else position)
        of_taps = padding if mode == "cubic" else "constant"
        results.append(sample(item, positions, mode, of_taps, skip_zero=False))
    return np.stack(results)


def mapped(matrix, size):
    """Give the positions at which an affine or a projective matrix samples."""
    found = np.tensordot(matrix, [*np.indices(size), np.ones(size)], 1)
    return found if len(matrix) == len(size) else found[:-1] / found[-1]
