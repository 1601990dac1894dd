"""Pooling of boxes against the NumPy reference, between guard pages, and its rules."""

import harness
import ml_dtypes
import numpy as np
import pytest
import regions_reference as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sampling_strategies import assert_close, laid_out
from strategies import random_array, seeds

import fastpool as fp

few = settings(max_examples=settings().max_examples // 3)
# Powers of two keep positions exact, so that the reference puts the same samples outside.
sizes = st.tuples(st.sampled_from([1, 2, 4, 16]), st.sampled_from([1, 2, 8]))


def scene(seed, channels, dtype, layout, special=False, boxes=9):
    """Give features, and boxes that lie inside, across edges, outside and upside down."""
    rng = np.random.default_rng(seed)
    shape = 2, channels, *rng.integers(1, 24, 2)
    corners = np.rint(4 * rng.uniform(-0.3, 1.3, (boxes, 2, 2)) * shape[:1:-1]) / 4
    corners[2:].sort(1)
    x = laid_out(random_array(seed, shape, dtype, special), layout)
    return x, np.c_[rng.integers(2, size=boxes), corners.reshape(-1, 4)]


@pytest.mark.parametrize(
    ("layout", "channels", "dtype", "ratio", "aligned"),
    [
        ("planes", 128, "f4", 2, True),
        ("planes", 19, "f4", 0, False),
        ("planes", 3, "u1", 0, True),
        ("channels", 64, "f8", 0, True),
        ("channels", 21, ml_dtypes.bfloat16, 1, False),
        ("strided planes", 17, ">f4", 4, True),
    ],
)
@few
@given(seed=seeds, size=sizes)
def test_roi_align(target, guarded, layout, channels, dtype, ratio, aligned, seed, size):
    x, boxes = scene(seed, channels, dtype, layout)
    got = fp.roi_align(
        x, boxes * [1, 4, 4, 4, 4], size, spatial_scale=0.25, sampling_ratio=ratio, aligned=aligned
    )
    assert_close(got, reference.roi_align(x, boxes, size, ratio, aligned), dtype)


@pytest.mark.parametrize(
    ("layout", "channels", "dtype"),
    [("planes", 64, "f4"), ("channels", 5, "i8"), ("planes", 17, "u1")],
)
@few
@given(seed=seeds, size=sizes)
def test_roi_max_pool(target, guarded, layout, channels, dtype, seed, size):
    x, boxes = scene(seed, channels, dtype, layout, special=True)
    assert_array_equal(
        fp.roi_max_pool(x, boxes, size), reference.roi_max_pool(x, boxes, size), strict=True
    )


@pytest.mark.parametrize(
    ("layout", "channels", "dtype", "ratio"),
    [("planes", 128, "f4", 2), ("channels", 37, "f8", 0), ("planes", 3, "f2", 0)],
)
@few
@given(seed=seeds, size=sizes)
def test_gradient(target, guarded, layout, channels, dtype, ratio, seed, size):
    x, boxes = scene(seed, channels, dtype, layout)
    upstream = laid_out(random_array(seed, (len(boxes), channels, *size), dtype), layout)
    got = fp.grad.roi_align(upstream, x, boxes, size, sampling_ratio=ratio)
    assert_close(
        got, reference.roi_align_gradient(upstream, x.shape, boxes, ratio, True), dtype, 10
    )


def test_features_of_several_tiles_on_threads():
    x, boxes = random_array(0, (2, 530, 23, 27), "f4"), scene(0, 1, "f4", "planes", boxes=40)[1]
    with harness.guarding():
        alone = fp.roi_align(x, boxes, 4)
        gradient = fp.grad.roi_align(alone, x, boxes, 4)
    with harness.sharing():
        assert_array_equal(fp.roi_align(x, boxes, 4), alone)
        assert_array_equal(fp.grad.roi_align(alone, x, boxes, 4), gradient)
    assert_close(alone, reference.roi_align(x, boxes, (4, 4), 0, True), "f4")
    assert_close(gradient, reference.roi_align_gradient(alone, x.shape, boxes, 0, True), "f4", 10)


def test_few_boxes_of_large_features_are_not_copied(guarded):
    x, boxes = random_array(0, (1, 19, 60, 70), "f4"), np.array([[0, 50, 40, 70, 60]])
    launches = []
    with harness.launching_with(lambda *job: launches.append):
        fp.roi_align(x, boxes, 2)
    assert [arrays[0] is x for arrays in launches] == [True]
    assert_close(fp.roi_align(x, boxes, 2), reference.roi_align(x, boxes, (2, 2), 0, True), "f4")


def test_channel_axis_and_memory_order():
    x, boxes = scene(0, 5, "f4", "planes")
    last = np.ascontiguousarray(np.moveaxis(x, 1, -1))
    for function in fp.roi_align, fp.roi_max_pool:
        first, got = function(x, boxes, (2, 3)), function(last, boxes, (2, 3), channel_axis=-1)
        assert first.flags.c_contiguous
        assert got.flags.c_contiguous
        assert_array_equal(got, np.moveaxis(first, 1, -1))
    gradient = fp.grad.roi_align(got, last, boxes, (2, 3), channel_axis=-1)
    assert_array_equal(np.moveaxis(gradient, -1, 1), fp.grad.roi_align(first, x, boxes, (2, 3)))


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("aligned", [False, True])
def test_wild_boxes_are_safe(guarded, ratio, aligned):
    x, options = np.ones((1, 3, 6, 7), "f4"), {"sampling_ratio": ratio, "aligned": aligned}
    values = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e300, 2e9, -2e9, 1e7, -1e7, 0, 3]
    boxes = np.array([[0, a, a, b, b] for a in values for b in values])
    got = fp.roi_align(x, boxes, 3, **options)
    assert ((got >= 0) & (got <= 1.001)).all()
    assert not got[np.isnan(boxes).any(1)].any()
    assert np.isfinite(fp.grad.roi_align(got, x, boxes, 3, **options)).all()
    assert set(np.unique(fp.roi_max_pool(x, boxes, 3))) == {0, 1}


def test_an_enormous_box_counts_its_samples_outside():
    got = fp.roi_align(np.ones((1, 1, 6, 8)), [[0, -(2**30), -(2**30), 2**30, 2**30]], 1)
    assert_allclose(got.item() * 2.0**62, 8 * 10)  # from -1 to the length, along each axis


def test_no_boxes():
    x = np.ones((2, 3, 4, 5), "f4")
    assert (
        fp.roi_align(x, [], 2).shape
        == fp.roi_max_pool(x, np.empty((0, 5)), 2).shape
        == (0, 3, 2, 2)
    )
    assert_array_equal(fp.grad.roi_align(np.ones((0, 3, 2, 2)), x, [], 2), 0 * x, strict=True)


@pytest.mark.parametrize("index", [2, -1, 0.5, np.nan])
def test_a_bad_batch_index_is_named(index):
    with pytest.raises(ValueError, match=f"roi_align: boxes gives box 1 the batch index {index}"):
        fp.roi_align(np.ones((2, 1, 4, 4)), [[0, 0, 0, 2, 2], [index, 0, 0, 2, 2]], 2)
