"""What every front end promises, with no framework installed."""

import importlib
import inspect
import subprocess
import sys

import dask.array
import numpy as np
import pytest
from differential import assert_same, ones
from strategies import channels_last, in_order, random_array

import fastpool as fp
import fastpool.paddle
import fastpool.tf
import fastpool.torch as F
from fastpool.onnx import infer_shape, run

MAX_POOLS = {
    "torch": lambda x: F.max_pool1d(x, 3),
    "onnx": lambda x: run("MaxPool", x, kernel_shape=[3], strides=[3])[0],
    "tf": lambda x: fastpool.tf.max_pool1d(x, 3, 3, "VALID", "NCW"),
    "paddle": lambda x: fastpool.paddle.max_pool1d(x, 3),
}
front_ends = pytest.mark.parametrize("pool", MAX_POOLS.values(), ids=MAX_POOLS)


def row(*values, dtype=np.float32):
    return np.array([[values]], dtype)


def test_no_front_end_imports_its_framework():
    script = """
import sys, fastpool.onnx, fastpool.paddle, fastpool.tf, fastpool.torch
fastpool.onnx.infer_shape("GlobalMaxPool", (1, 2, 3))
print(sorted({"onnx", "onnxruntime", "paddle", "tensorflow", "torch"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    "name", ["", ".grad", ".convert", ".onnx", ".paddle", ".pillow", ".tf", ".torch"]
)
def test_no_helper_is_public_by_accident(name):
    module = importlib.import_module(f"fastpool{name}")
    functions = inspect.getmembers(module, inspect.isfunction)
    ours = {name for name, value in functions if value.__module__.startswith("fastpool")}
    assert {name for name in ours if not name.startswith("_")} <= set(module.__all__)


@front_ends
def test_lists_and_masked_arrays(pool):
    assert_same(pool([[[1, 7, 2, 0, 4, 3]]]), row(7, 4, dtype=np.int64))
    masked = np.ma.MaskedArray(row(1, 7, 2, 0, 4, 3), row(0, 1, 0, 1, 1, 1))
    assert pool(masked).tolist() == [[[2, None]]]


@front_ends
def test_dask_arrays_stay_lazy(pool):
    x = random_array(0, (1, 2, 20), np.float32)
    assert_same(pool(dask.array.from_array(x, chunks=7)).compute(), pool(x))


@front_ends
def test_nan_propagates_and_minus_infinity_survives(pool):
    x = np.tile(row(np.nan, 1, 2, 1, np.nan, 2, 1, 2, np.nan, *[-np.inf] * 3), (1, 21, 1))
    expected = np.tile(row(np.nan, np.nan, np.nan, -np.inf), (1, 21, 1))
    assert_same(pool(x), expected)
    assert_same(pool(channels_last(x)), expected)


@front_ends
def test_unsupported_dtypes_are_named(pool):
    with pytest.raises(TypeError, match=r"^\w+: (input|X|x) has dtype complex64"):
        pool(row(1, 2, 3, dtype=np.complex64))


def test_a_cached_plan_does_not_let_a_wrong_attribute_through():
    x = ones(1, 1, 6)
    assert F.max_pool1d(x, 3).shape == run("MaxPool", x, kernel_shape=[3], strides=[3])[0].shape
    with pytest.raises(TypeError, match="kernel_size"):
        F.max_pool1d(x, 3.0)
    with pytest.raises(TypeError, match="strides"):
        run("MaxPool", x, kernel_shape=[3], strides=[3.0])


def test_no_window_starts_in_the_end_padding():
    attributes = {"kernel_shape": [3], "strides": [3], "pads": [1, 2], "ceil_mode": 1}
    assert_same(run("MaxPool", row(-5, -4, -3, -2, -9), **attributes), row(-4, -2))
    assert infer_shape("MaxPool", (1, 1, 5), **attributes) == (1, 1, 2)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        # The overhang of ceil_mode does not count, though padding does.
        ({"strides": [3], "pads": [1, 0], "ceil_mode": 1, "count_include_pad": 1}, [3, 12, 19.5]),
        # A stride that leaves gaps does not make the padding negative.
        ({"strides": [7], "auto_pad": "SAME_LOWER"}, [6]),
        # Only the taps that land on the input count.
        ({"dilations": [3], "pads": [2, 0]}, [10.5, 13.5, 12]),
    ],
)
def test_divisors(attributes, expected):
    x = row(3, 6, 9, 12, 15, 18, 21)
    assert_same(run("AveragePool", x, kernel_shape=[3], **attributes), row(*expected))


def test_a_window_of_minus_infinity_points_at_its_first_cell():
    values, indices = F.max_pool1d(row(1, 2, 0, *[-np.inf] * 3), 3, return_indices=True)
    assert (values.tolist(), indices.tolist()) == ([[[2, -np.inf]]], [[[1, 3]]])


def test_ties_and_indices_ignore_the_memory_order():
    x = in_order(np.float32([[[[0, 9], [9, 0], [9, 9]], [[1, 1], [1, 4], [4, 1]]]]), [0, 1, 3, 2])
    assert F.max_pool2d(x, (3, 2), return_indices=True)[1].ravel().tolist() == [1, 3]
    for order, expected in enumerate([[1, 9], [3, 10]]):
        indices = run("MaxPool", x, kernel_shape=[3, 2], storage_order=order, outputs=2)[1]
        assert indices.ravel().tolist() == expected


def test_a_maximum_of_negative_integers_is_negative():
    x = channels_last(-np.arange(1, 31, dtype=np.int32).reshape(1, 5, 6))
    assert_same(F.max_pool1d(x, 3), x[..., ::3])


def test_unpooling_restores_an_odd_size():
    x, attributes = row(1, 8, 2, 3, 0, 9, 5) * ones(2, 1, 1), {"kernel_shape": [3], "strides": [3]}
    pooled = run("MaxPool", x, outputs=2, **attributes)
    assert_same(run("MaxUnpool", *pooled, x.shape, **attributes), x * (x > 7))
    assert run("MaxUnpool", *pooled, None, **attributes | {"strides": [4]})[0].shape == (2, 1, 7)


def test_an_index_is_checked_before_it_is_narrowed():
    with pytest.raises(ValueError, match="indices holds 8589934593"):
        F.max_unpool1d(row(1), row(2**33 + 1, dtype=np.int64), 2)


def test_indices_too_large_for_int32_are_refused():
    x = np.broadcast_to(np.float32(0), (1, 1, 2**16, 2**16))
    with pytest.raises(ValueError, match="do not fit int32"):
        fastpool.paddle.max_pool2d(x, 2**16, return_mask=True)


def test_sums_neither_drift_nor_overflow_nor_leave_a_residue():
    assert_same(run("GlobalAveragePool", ones(1, 1, 1_500_000) * 0.3), row(0.3), 1e-6)
    halves = np.full((1, 900, 1), 500, np.float16)
    assert_same(fastpool.tf.avg_pool1d(halves, 900, 1, "VALID"), halves[:, :1])
    assert F.avg_pool1d(row(1e20, 1, 3e19, 0, 0, 0, 3), 3, 1)[0, 0, -2:].tolist() == [0, 1]
    extremes = np.float16([[[3000, 4000], [3 * 2**-14, 4 * 2**-14]]])
    assert run("GlobalLpPool", extremes)[0].ravel().tolist() == [5000, 5 * 2**-14]


def test_adaptive_windows_overlap_and_repeat():
    values, indices = F.adaptive_max_pool1d(row(5, 1, 4), 5, return_indices=True)
    assert (values.tolist(), indices.tolist()) == ([[[5, 5, 1, 4, 4]]], [[[0, 0, 1, 2, 2]]])


def test_a_window_slightly_too_long_is_refused():
    with pytest.raises(ValueError, match="kernel_size=2 with dilation=5"):
        F.max_pool1d(ones(1, 1, 5), 2, 3, 0, 5)


def test_an_empty_batch_keeps_the_pooled_shape():
    assert F.avg_pool1d(ones(0, 3, 7), 3).shape == (0, 3, 2)


def test_four_spatial_axes():
    x = random_array(0, (1, 2, 3, 3, 3, 3), np.float32)
    assert_same(run("GlobalMaxPool", x), x.max((2, 3, 4, 5), keepdims=True))


def test_fractional_windows_follow_the_numpy_seed():
    x, results = np.arange(800, dtype=np.float32).reshape(1, 2, 20, 20), []
    for seed in (1, 1, 2):
        np.random.seed(seed)  # noqa: NPY002
        results.append(
            [
                F.fractional_max_pool2d(x, (3, 2), 13).tolist(),
                fastpool.paddle.fractional_max_pool2d(x, 13, (3, 2)).tolist(),
            ]
        )
    assert results[0] == results[1]
    assert all(first != other for first, other in zip(results[0], results[2], strict=True))


def test_an_empty_last_window_hides_no_cell():
    x = np.arange(27, dtype=np.float32).reshape(1, 1, 3, 3, 3)
    maxima = fastpool.paddle.fractional_max_pool3d(x, (1, 1, 4), random_u=0.75)
    assert maxima.ravel().tolist() == [24, 25, 26, -np.inf]


def test_fractional_pooling_leaves_masked_cells_out():
    x = np.ma.masked_greater(np.float32([[[1, 9, 9, 9, 2, 3]]]), 5)
    values, indices = F.fractional_max_pool2d_with_indices(
        x, (1, 2), (1, 3), None, True, [[[0, 0]]]
    )
    assert (values.tolist(), indices.tolist()) == ([[[1, None, 3]]], [[[0, -1, 5]]])


@pytest.mark.parametrize("name", ["flatten_contiguous_range", "flatten_continuous_range"])
def test_the_graph_flatten_copies(name):
    x = random_array(0, (2, 3, 4), np.float32)
    flat = getattr(fastpool.paddle, name)(x, start_axis=1, stop_axis=-1, axis=1, op_role=0)
    assert_same(flat, x.reshape(2, 12))
    assert not np.shares_memory(flat, x)
    assert np.shares_memory(fastpool.paddle.flatten(x), x)


def test_graph_pooling_takes_the_height_first_and_starts_below_zero():
    x = -np.arange(1, 7, dtype=np.float32).reshape(1, 1, 3, 2)
    assert fastpool.paddle.pool2d_max(x, ksize=[3, 2]).tolist() == [[[[-1]]]]
    with pytest.raises(TypeError, match=r"^pool2d: there is no attribute 'stride'"):
        fastpool.paddle.pool2d(x, ksize=[3, 2], stride=2)
    with pytest.raises(ValueError, match=r"^pool2d_max: .*ksize=5"):
        fastpool.paddle.pool2d_max(x, ksize=[5, 2])


def points(*xs):
    return np.float32([[[[x, 0] for x in xs]]])


IMAGE = np.float32([[[[2, 6, 3, 8]]]])


def test_far_coordinates():
    far = points(np.inf, -np.inf, 1e38, -5e12)
    assert F.grid_sample(IMAGE, far).ravel().tolist() == [0, 0, 0, 0]
    assert F.grid_sample(IMAGE, far, padding_mode="border").ravel().tolist() == [8, 2, 8, 2]
    mirrored = F.grid_sample(IMAGE, points(np.nan, np.inf, 1e38), padding_mode="reflection")
    assert ((mirrored >= 2) & (mirrored <= 8)).all()


def test_cubic_clamps_each_tap_and_not_the_point():
    # Half a pixel outside, only the tap on the second pixel differs from the edge.
    (y,) = run("GridSample", IMAGE, points(-1), mode="cubic", padding_mode="border")
    assert y.item() == pytest.approx(2 - 0.09375 * 4)


def test_nearest_rounds_half_to_even_along_the_depth():
    grid = np.float32([[[[[0, 0, z] for z in (-0.5, 0, 0.5)]]]])
    assert F.grid_sample(IMAGE.reshape(1, 1, 4, 1, 1), grid, "nearest").ravel().tolist() == [
        2,
        3,
        3,
    ]


def test_an_aligned_axis_of_one_pixel():
    grid = np.float32([[[[-1, 7.5], [1, -3.25]]]])
    (y,) = run("GridSample", IMAGE, grid, padding_mode="reflection", align_corners=1)
    assert y.ravel().tolist() == [2, 8]


@pytest.mark.parametrize(("align_corners", "edge"), [(0, 0.5), (1, 1)])
def test_an_affine_grid_centres_an_axis_of_one_pixel(align_corners, edge):
    theta = np.eye(2, 3, dtype=np.float32)[None]
    (grid,) = run("AffineGrid", theta, [1, 1, 2, 1], align_corners=align_corners)
    assert grid.ravel().tolist() == [0, -edge, 0, edge]


def test_front_ends_keep_the_memory_order_like_the_native_functions():
    x = channels_last(random_array(0, (2, 18, 6, 6), np.float32))
    assert F.max_pool2d(x, (3, 2)).strides == fp.max_pool(x, (3, 2)).strides
