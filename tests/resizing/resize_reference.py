"""Resizing in plain NumPy: a dense matrix of weights for each axis."""

import numpy as np

MODES = "nearest", "linear", "cubic", "lanczos", "area"


def _cubic(x):
    inner, outer = 1.5 * x**3 - 2.5 * x**2 + 1, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2
    return np.where(x < 1, inner, np.where(x < 2, outer, 0))


_FILTERS = {
    "linear": lambda x: np.maximum(1 - x, 0),
    "cubic": _cubic,
    "lanczos": lambda x: np.where(
        (x < 3) & ((x == 0) | (x % 1 > 0)), np.sinc(x) * np.sinc(x / 3), 0
    ),
}


def matrix(length, outputs, mode, antialias=True):
    """Give the weight of each cell in each output. Distances are ratios of exact integers."""
    output, cell = np.ogrid[:outputs, :length]
    if mode == "nearest":
        weights = cell == (2 * output + 1) * length // (2 * outputs)
    elif mode == "area":
        end = np.minimum((cell + 1) * outputs, (output + 1) * length)
        weights = np.maximum(end - np.maximum(cell * outputs, output * length), 0)
    else:
        apart = abs((2 * cell + 1) * outputs - (2 * output + 1) * length)
        weights = _FILTERS[mode](apart / (2 * (max(length, outputs) if antialias else outputs)))
    return weights / weights.sum(1, keepdims=True)


def apply(x, matrices):
    for axis, weights in matrices.items():
        x = np.moveaxis(np.tensordot(weights, x, (1, axis)), 0, axis)
    return x


def matrices(shape, sizes, mode, antialias=True):
    return {axis: matrix(shape[axis], size, mode, antialias) for axis, size in sizes.items()}


def resize(x, sizes, mode, antialias=True):
    """Give the unrounded result for finite cells. `sizes` are by axis."""
    wide = x.astype(complex if x.dtype.kind == "c" else float)
    return apply(wide, matrices(x.shape, sizes, mode, antialias))


def covered(marks, sizes, mode, antialias=True):
    """Tell which outputs have a marked cell between their first tap and their last."""
    spans = {
        axis: np.maximum.accumulate(used, 1) & np.maximum.accumulate(used[:, ::-1], 1)[:, ::-1]
        for axis, weights in matrices(marks.shape, sizes, mode, antialias).items()
        for used in [weights != 0]
    }
    return apply(marks.astype(float), spans) > 0


def resize_around(x, holes, sizes, mode, antialias=True):
    """Give the result without the holes. It is NaN where no cell is left."""
    filled = np.where(holes, 0, x.astype(float))
    gentle = "linear" if mode in ("cubic", "lanczos") else mode
    with np.errstate(invalid="ignore"):
        beside = resize(filled, sizes, gentle, antialias) / resize(~holes, sizes, gentle, antialias)
    clear = resize(filled, sizes, mode, antialias)
    return np.where(covered(holes, sizes, mode, antialias), beside, clear)


def assert_rounded_from(got, exact):
    """Check a result against unrounded values, to the precision that its dtype is promised."""
    assert got.shape == exact.shape
    if got.dtype.kind in "biu":
        limits = (0, 1) if got.dtype == bool else (np.iinfo(got.dtype).min, np.iinfo(got.dtype).max)
        np.testing.assert_allclose(got.astype(float), exact.clip(*limits), rtol=1e-13, atol=0.55)
        return
    tolerance = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 2e-6, "complex64": 2e-6}
    error = tolerance.get(got.dtype.name, 1e-13) * np.nanmax(abs(exact), initial=4)
    np.testing.assert_allclose(got.astype(exact.dtype), exact, rtol=0, atol=error)
