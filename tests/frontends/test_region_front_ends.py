"""The front ends that pool boxes, against onnxruntime and TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import run_node
from strategies import random_array, seeds

import fastpool.tf
import fastpool.torch as F
from fastpool.onnx import infer_shape, run

sizes = st.tuples(st.integers(1, 7), st.integers(1, 7))


def scene(seed, dtype="f4"):
    """Give features, corners in units of half a pixel, and batch indices."""
    rng = np.random.default_rng(seed)
    x = random_array(seed, (2, 3, *rng.integers(1, 20, 2)), dtype)
    corners = rng.uniform(-0.3, 1.3, (20, 2, 2)) * x.shape[:1:-1] * 2
    corners[:10] = np.rint(corners[:10])
    corners[2:].sort(1)
    return x, corners.reshape(-1, 4).astype("f4"), rng.integers(2, size=20)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("transformation", ["half_pixel", "output_half_pixel"])
@given(seed=seeds, size=sizes, ratio=st.integers(0, 3))
def test_roi_align(mode, transformation, seed, size, ratio):
    x, rois, indices = scene(seed)
    rois[:2] = np.sort(rois[:2].reshape(2, 2, 2), 1).reshape(2, 4)  # onnxruntime would throw
    attributes = {"output_height": size[0], "output_width": size[1], "sampling_ratio": ratio}
    attributes |= {
        "spatial_scale": 0.5,
        "mode": mode,
        "coordinate_transformation_mode": transformation,
    }
    (want,) = run_node("RoiAlign", x, rois, indices, **attributes)
    (got,) = run("RoiAlign", x, rois, indices, **attributes)
    assert_allclose(got, want, atol=2e-5, strict=True)
    if mode == "avg":
        aligned = transformation == "half_pixel"
        assert_array_equal(
            F.roi_align(x, np.c_[indices, rois], size, 0.5, ratio or -1, aligned), got
        )


def test_roi_align_before_opset_16_is_not_aligned():
    inputs, attributes = scene(0), {"output_height": 2, "output_width": 3}
    (want,) = run_node("RoiAlign", *inputs, opset=10, **attributes)
    assert_allclose(run("RoiAlign", *inputs, opset=10, **attributes)[0], want, atol=2e-5)


@given(seed=seeds, size=sizes)
def test_max_roi_pool(seed, size):
    x, rois, indices = scene(seed)
    boxes = np.c_[indices, rois].astype("f4")
    (want,) = run_node("MaxRoiPool", x, boxes, pooled_shape=size, spatial_scale=0.5)
    (got,) = run("MaxRoiPool", x, boxes, pooled_shape=size, spatial_scale=0.5)
    assert_array_equal(got, want, strict=True)
    assert_array_equal(F.roi_pool(x, boxes, size, 0.5), want)


def test_only_torchvision_ignores_nan():
    x, boxes = np.float32([[[[1, np.nan, 2]]]]), [[0, 0, 0, 2, 0]]
    assert F.roi_pool(x, boxes, 1) == 2
    assert np.isnan(run("MaxRoiPool", x, boxes, pooled_shape=[1, 1])[0])


def test_torchvision_takes_a_list_of_boxes_for_each_image():
    x, rois, _ = scene(0)
    for function in F.roi_align, F.roi_pool:
        want = function(x, np.c_[np.ones(20), rois], 2)
        assert_array_equal(function(x, [rois[:0], rois], 2), want)


@pytest.mark.parametrize(
    ("method", "dtype"), [("bilinear", "f4"), ("bilinear", "u1"), ("nearest", "f8")]
)
@given(seed=seeds, size=sizes)
def test_crop_and_resize(method, dtype, seed, size):
    x, _, indices = scene(seed, dtype)
    boxes = np.random.default_rng(seed).uniform(-0.2, 1.2, (20, 4)).astype("f4")
    boxes[:8] = np.rint(4 * boxes[:8]) / 4
    arguments = np.moveaxis(x, 1, -1).copy(), boxes, indices.astype("i4"), size, method, -7.0
    want = tf.image.crop_and_resize(*arguments).numpy()
    assert_allclose(fastpool.tf.crop_and_resize(*arguments), want, atol=1e-4, strict=True)


def test_inferred_shapes():
    assert infer_shape("RoiAlign", ("N", "C", None, 9), (None, 4), ("K",), output_width=3) == (
        "K",
        "C",
        1,
        3,
    )
    assert infer_shape("MaxRoiPool", (1, 2, 9, 9), (6, None), pooled_shape=[2, 3]) == (6, 2, 2, 3)


X, ROIS = np.ones((2, 3, 4, 4), "f4"), np.ones((1, 4), "f4")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: run("RoiAlign", X, ROIS, [2]), "RoiAlign: batch_indices gives box 0"),
        (lambda: run("RoiAlign", X, ROIS, [0, 0]), "batch_indices has shape"),
        (lambda: run("RoiAlign", X, ROIS, [0.0]), "batch_indices must hold integers"),
        (lambda: run("RoiAlign", X, ROIS.T, [0]), "rois has shape"),
        (lambda: run("RoiAlign", X, ROIS, [0], output_width=0), "output_width"),
        (lambda: run("MaxRoiPool", X, ROIS, pooled_shape=[1, 1]), r"must be \(K, 5\)"),
        (lambda: infer_shape("RoiAlign", X.shape, (3, 4), (2,)), "batch_indices has shape"),
        (lambda: F.roi_align(X[0], [ROIS], 2), "roi_align: input has 3 axes"),
        (lambda: F.roi_pool(X, [ROIS] * 3, 2), "batch index 2"),
        (lambda: fastpool.tf.crop_and_resize(X, ROIS, [-1], (2, 2)), "box_indices gives"),
        (lambda: fastpool.tf.crop_and_resize(X, ROIS, [0], (2, 2), "area"), "method"),
    ],
)
def test_refusals(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()
