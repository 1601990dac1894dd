"""Checks a gradient against finite differences."""

import numpy as np
from numpy.testing import assert_allclose


def noise(seed, like):
    return np.random.default_rng(seed).standard_normal(np.shape(like))


def assert_slope(function, at, upstream, gradient, seed):
    """Compare a gradient with a central difference along a random direction."""
    assert (gradient.shape, gradient.dtype) == (at.shape, at.dtype)
    step = 1e-7 * noise(seed + 1, at)
    ahead, behind = np.empty_like(at), np.empty_like(at)
    ahead[...], behind[...] = at + step, at - step
    with np.errstate(invalid="ignore"):
        change = np.nan_to_num(function(ahead) - function(behind)) * upstream
    scale = np.abs(change).sum() + 1e-7
    assert_allclose(2 * (gradient * step).sum() / scale, change.sum() / scale, rtol=0, atol=2e-6)
