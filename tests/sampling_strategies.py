"""Random images and points, and how close a sampling must be."""

import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from strategies import in_order, random_array, seeds

PADDINGS = ["constant", "border", "reflection", "mirror", "wrap"]

# How an (N, C, *spatial) array may lie in memory, and the counts of channels to go with that.
LAYOUTS = {
    "planes": st.integers(1, 5),
    "strided planes": st.integers(1, 3),
    "2 together": st.just(2),
    "3 together": st.just(3),
    "4 together": st.just(4),
    "3 reversed": st.just(3),
    "channels": st.sampled_from([5, 16, 19, 70]),
    "strided channels": st.sampled_from([5, 19]),
    "batch last": st.integers(1, 3),
}


def exhaustive(*values):
    """Leave a case to CI, since it compiles kernels that no other test shares."""
    return pytest.param(*values, marks=pytest.mark.exhaustive)


def laid_out(x, layout):
    spatial = list(range(2, x.ndim))
    if layout == "planes":
        return np.ascontiguousarray(x)
    if layout == "strided planes":
        return np.repeat(x[:, :, ::-1], 2, -1)[:, :, ::-1][..., ::2]
    if layout == "batch last":
        return in_order(x, [1, *spatial, 0])
    if layout == "3 reversed":
        return in_order(x[:, ::-1], [0, *spatial, 1])[:, ::-1]
    if layout == "strided channels":
        return in_order(np.repeat(x, 2, 1), [0, *spatial, 1])[:, ::2]
    return in_order(x, [0, *spatial, 1])


@st.composite
def images(draw, rank, dtype, layout="planes", special=False):
    """Draw an (N, C, *spatial) array. Its last axis has room for all of a point's taps."""
    usual = st.integers(4, {1: 99, 2: 40, 3: 7}[rank])
    spatial = [*(draw(usual | st.integers(2, 4)) for _ in range(rank - 1)), draw(usual)]
    shape = draw(st.integers(1, 2)) + (layout == "batch last"), draw(LAYOUTS[layout]), *spatial
    return laid_out(random_array(draw(seeds), shape, dtype, special), layout)


@st.composite
def point_clouds(draw, shape, low, high):
    """Draw sixteenths, which make ties and whole numbers and which every float holds exactly."""
    rng = np.random.default_rng(draw(seeds))
    if draw(st.booleans()):  # smooth, so that whole vectors lie inside
        start = rng.uniform(low, high, shape[-1])
        ramp = np.linspace(0, 1, np.prod(shape[:-1], dtype=int)).reshape(*shape[:-1], 1)
        return np.rint(16 * (start + ramp * (rng.uniform(low, high, shape[-1]) - start))) / 16
    return np.rint(16 * rng.uniform(low, high, shape)) / 16


def every_kind_of_point(seed, lengths, count=200):
    """Give (rank, points) positions, with whole vectors inside, on pixels, at edges and beyond."""
    rng, last = np.random.default_rng(seed), np.array(lengths) - 1
    shape = count // 4, len(lengths)
    inside = (
        np.floor(rng.uniform(1, np.maximum(last - 2, 1), shape)) + rng.integers(1, 16, shape) / 16
    )
    corner = last - rng.integers(1, 32, shape) / 16  # loads here end at the array's end
    around = np.rint(16 * rng.uniform(-3, last + 3, shape)) / 16
    stretches = inside, corner, np.rint(inside), around, around * 3 - 4 * last - 20
    return np.concatenate(stretches).T.copy()


point_shapes = st.lists(st.integers(1, 3) | st.integers(1, 23), min_size=1, max_size=2).map(tuple)


def assert_close(got, want, dtype, scale=1):
    """`scale` is the size of the cells, if they are large."""
    assert (got.dtype, got.shape) == (np.dtype(np.dtype(dtype).type), want.shape)
    if got.dtype.kind in "iu":
        limits = np.iinfo(got.dtype)
        slack = 0.04 if limits.bits == 8 else limits.max * (1e-6 if limits.bits < 32 else 1e-14)
        assert_allclose(got, np.clip(want, limits.min, limits.max), rtol=0, atol=0.5 + slack)
    else:
        tolerance = {2: 5e-2, 4: 2e-5, 8: 1e-12}[got.itemsize]
        assert_allclose(got.astype("f8"), want, rtol=tolerance, atol=tolerance * scale)
