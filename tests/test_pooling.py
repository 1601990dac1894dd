"""The native pooling functions against the NumPy reference."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import reference
from harness import exhaustive
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import (
    Case,
    adaptive_cases,
    channels_last,
    random_array,
    seeds,
    sliding_cases,
    thorough,
)

import fastpool as fp
from fastpool._pooling import passes

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
TOLERANCE = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1e-2}
# Sizes too long to unroll share their kernels, so that these draws compile little.
SHARED = st.sampled_from([(8,), (40,), (8, 9), (13, 8)]).flatmap(sliding_cases)


def assert_close(got, want, dtype):
    assert got.dtype == dtype
    tolerance = TOLERANCE[got.dtype.name]
    with np.errstate(over="ignore"):
        want = want.astype(dtype).astype("f8")
    assert_allclose(got.astype("f8"), want, rtol=tolerance, atol=tolerance, strict=True)


def check_extreme(case, x, largest=True, indices=False):
    function = fp.max_pool if largest else fp.min_pool
    got = function(x, case.size, return_indices=indices, **case.attributes)
    plain = x.astype("f4") if x.dtype == BFLOAT16 else x
    if indices:
        got, places = got
        want = reference.pool(plain, case.windows, reference.arg_extreme(largest))
        assert_array_equal(places, want, strict=True)
    assert got.dtype == x.dtype
    want = reference.pool(plain, case.windows, reference.extreme(largest))
    assert_array_equal(got.astype(plain.dtype), want, strict=True)


@thorough
@given(sliding_cases(), seeds)
def test_max(case, seed):
    check_extreme(case, case.array(seed, "f4", special=True))


@thorough
@given(sliding_cases(), seeds, st.booleans())
def test_average(case, seed, count_padding):
    x = case.array(seed, "f4", special=seed % 2)
    got = fp.avg_pool(x, case.size, count_padding=count_padding, **case.attributes)
    assert_close(got, reference.pool(x, case.windows, reference.mean(count_padding)), x.dtype)


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (2, 2, 2)])
@given(data=st.data(), seed=seeds)
def test_indices_of_small_windows(sizes, data, seed):
    case = data.draw(sliding_cases(sizes))
    check_extreme(case, case.array(seed, "f4", special=True), indices=True)


@pytest.mark.parametrize(
    ("dtype", "largest"), [("f4", True), ("f8", False), ("u1", True), ("i8", False)]
)
@given(case=SHARED, seed=seeds)
def test_indices(dtype, largest, case, seed):
    check_extreme(case, case.array(seed, dtype, special=True), largest, indices=True)


@pytest.mark.parametrize(
    ("dtype", "largest"),
    [("?", True), ("?", False), ("i1", False), ("u1", True), ("i2", True), ("u4", False),
     ("u8", True), ("f2", False), (BFLOAT16, True), ("f8", True)],
)  # fmt: skip
@given(case=SHARED, seed=seeds)
def test_extremes_of_each_dtype(dtype, largest, case, seed):
    check_extreme(case, case.array(seed, dtype, special=True), largest)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i8", "f2", BFLOAT16, "f8"])
@given(case=SHARED, seed=seeds)
def test_average_of_each_dtype(dtype, case, seed):
    x = case.array(seed, dtype)
    x = x // 2**40 if x.dtype == "i8" else x
    want = reference.pool(x, case.windows, reference.mean())
    result = np.dtype("f8") if x.dtype.kind in "biu" else x.dtype
    assert_close(fp.avg_pool(x, case.size, **case.attributes), want, result)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f4"])
@given(case=SHARED, seed=seeds)
def test_sum(dtype, case, seed):
    x = case.array(seed, dtype)  # the floats are eighths, so their sums are exact
    want = reference.pool(x, case.windows, lambda cells, *_: cells.sum(-1))
    assert_array_equal(fp.sum_pool(x, case.size, **case.attributes), want, strict=True)


@pytest.mark.parametrize(
    ("average", "source", "result"),
    [(True, "u1", "u1"), *exhaustive((True, "i4", "i2"), (True, "i8", "i8"), (True, "u8", "u8"),
     (False, "i1", "u1"), (False, "i8", "i8"))],
)  # fmt: skip
@given(case=sliding_cases((8,)), seed=seeds)
def test_integer_results_round_and_saturate(average, source, result, case, seed):

    limits = np.iinfo(result)

    def exact(cells, indices, padded):
        totals = np.asarray(cells.astype(object).sum(-1))
        count = max(len(indices), 1) if average else 1
        rounded = [min(max(round(Fraction(t, count)), limits.min), limits.max) for t in totals.flat]
        return np.array(rounded, result).reshape(totals.shape)

    x = case.array(seed, source)
    got = (fp.avg_pool if average else fp.sum_pool)(x, case.size, dtype=result, **case.attributes)
    assert_array_equal(got, reference.pool(x, case.windows, exact), strict=True)


@pytest.mark.parametrize(
    ("p", "dtype"), [(2, "f4"), *exhaustive((1, "f4"), (3, "f2"), (np.inf, "f4"), (-np.inf, "i1"))]
)
@given(case=SHARED, seed=seeds)
def test_norm(p, dtype, case, seed):
    x = case.array(seed, dtype, special=seed % 2)
    want = reference.pool(x, case.windows, reference.norm(p))
    result = x.dtype if x.dtype.kind == "f" else np.dtype("f8")
    assert_close(fp.lp_pool(x, case.size, p=p, **case.attributes), want, result)


@pytest.mark.exhaustive
@given(SHARED, seeds, st.sampled_from([0.3, 1.5, 7, 60.25, -1, -2.5]))
def test_norm_of_any_exponent(case, seed, p):
    x = case.array(seed, "f8", special=seed % 2)
    want = reference.pool(x, case.windows, reference.norm(p))
    assert_close(fp.lp_pool(x, case.size, p=p, **case.attributes), want, x.dtype)


@pytest.mark.parametrize("dtype", ["u1", *exhaustive("i8", "u8", "f4")])
@given(case=sliding_cases(), seed=seeds)
def test_mode(dtype, case, seed):
    x = case.array(seed, dtype, special=True)[:1, :3]
    want = reference.pool(x, case.windows, reference.mode)
    assert_array_equal(fp.mode_pool(x, case.size, **case.attributes), want, strict=True)


@thorough
@given(adaptive_cases(), seeds)
def test_adaptive(case, seed):
    x = case.array(seed, "f4", special=seed % 2)
    want = reference.pool(x, case.windows, reference.mean())
    assert_close(fp.adaptive_avg_pool(x, case.size), want, x.dtype)
    values, indices = fp.adaptive_max_pool(x, case.size, return_indices=True)
    assert_array_equal(values, reference.pool(x, case.windows, reference.extreme(True)))
    assert_array_equal(indices, reference.pool(x, case.windows, reference.arg_extreme(True)))


@given(adaptive_cases(), seeds, st.data())
def test_global_on_any_axes(case, seed, data):
    x = case.array(seed, "f4", special=seed % 2)
    axis = tuple(data.draw(st.sets(st.integers(0, x.ndim - 1), min_size=1)))
    with np.errstate(invalid="ignore"):
        assert_close(fp.global_avg_pool(x, axis=axis), x.mean(axis, "f8", keepdims=True), x.dtype)
    assert_array_equal(fp.global_max_pool(x, axis=axis), x.max(axis, keepdims=True), strict=True)


@pytest.mark.exhaustive
@given(sliding_cases((2, 3, 2, 2)), seeds)
def test_four_pooled_axes(case, seed):
    check_extreme(case, case.array(seed, "f4", special=True), indices=True)


@pytest.mark.parametrize(
    ("shape", "size", "stride", "padding"),
    [((30_011,), (3,), 2, 1), ((20_000,), (301,), 1, 150), ((9000,), (64,), 7, 30),
     ((3, 9001), (3, 3), 1, 1), ((40, 5000), (9, 2), (1, 2), 1), ((6000,), (50,), 50, 0)],
)  # fmt: skip
def test_rows_of_several_tiles(shape, size, stride, padding):
    x = random_array(0, shape, "f4")
    padded = np.pad(x, padding, constant_values=np.nan)
    steps = tuple(slice(None, None, s) for s in np.broadcast_to(stride, x.ndim))
    cells = np.lib.stride_tricks.sliding_window_view(padded, size)[steps]
    cells = cells.reshape(*cells.shape[: x.ndim], -1)
    values, indices = fp.max_pool(x, size, stride=stride, padding=padding, return_indices=True)
    assert_array_equal(values, np.nanmax(cells, -1))
    assert_array_equal(x.ravel()[indices], values)
    got = fp.avg_pool(x, size, stride=stride, padding=padding)
    assert_close(got, np.nanmean(cells, -1, "f8"), x.dtype)


@pytest.mark.parametrize(("size", "stride"), [(2, 2), (9, 1)])
def test_first_axis_of_a_wide_array(size, stride):
    x = random_array(0, (40, 3001), "f4")
    want = reference.pool(x, {0: reference.sliding(40, size, stride, 1, 1)}, reference.mean())
    assert_close(fp.avg_pool(x, size, stride=stride, padding=1, axis=0), want, x.dtype)


def test_long_strided_windows_of_many_channels_do_not_drift():
    x = np.full((12, 60_000, 8), 0.7, "f4")  # ten rows would add up to an exact 7
    assert_allclose(fp.avg_pool(x, (12, 20_000), stride=(1, 4000), axis=(0, 1)), 0.7, rtol=1e-5)


def test_large_values_leave_no_residue():
    x = np.zeros((60, 90), "f4")
    x[3, 5], x[4, 4] = 3e30, np.nan
    got = fp.sum_pool(x, 15, stride=1)
    assert not got[5:].any()
    assert not got[:, 6:].any()
    assert np.isnan(got[:5, :5]).all()
    assert_array_equal(got[:4, 5], np.float32(3e30))


@pytest.mark.parametrize("padding", ["same", "same_lower"])
@given(st.integers(1, 30), st.integers(8, 10), st.integers(1, 12), st.integers(1, 3))
def test_same_padding(padding, length, size, stride, dilation):
    x = random_array(0, (length,), "f4")
    total = max(0, (-(-length // stride) - 1) * stride + (size - 1) * dilation + 1 - length)
    pads = sorted([total // 2, total - total // 2], reverse=padding == "same_lower")
    windows = {0: reference.sliding(length, size, stride, *pads, dilation)}
    got = fp.avg_pool(x, size, stride=stride, dilation=dilation, padding=padding)
    assert got.shape == (-(-length // stride),)
    assert_close(got, reference.pool(x, windows, reference.mean()), x.dtype)


@given(sliding_cases())
def test_pool_shape(case):
    want = tuple(len(case.windows.get(a, range(n))) for a, n in enumerate(case.shape))
    assert fp.pool_shape(case.shape, case.size, **case.attributes) == want


@given(sliding_cases((2, 2)), seeds)
def test_result_keeps_the_memory_order(case, seed):
    got = fp.max_pool(case.array(seed, "f4"), case.size, **case.attributes)
    order = [axis for axis in case.order if case.shape[axis] > 1 and got.shape[axis] > 1]
    assert order == sorted(order, key=lambda axis: -got.strides[axis])


@pytest.mark.parametrize("dtype", ["f2", "f4", "i8"])
@given(case=adaptive_cases(), seed=seeds)
def test_unpool(dtype, case, seed):
    values = case.array(seed, dtype)
    indices = np.random.default_rng(seed).integers(0, np.prod(case.size), values.shape)
    want = np.zeros((*values.shape[:2], np.prod(case.size)), dtype)
    for plane in np.ndindex(values.shape[:2]):
        want[plane][indices[plane].ravel()] = values[plane].ravel()
    got = fp.max_unpool(values, indices, case.size)
    assert_array_equal(got, want.reshape(*values.shape[:2], *case.size), strict=True)


@pytest.mark.parametrize(
    "shape", [(1, 1, 640, 500), (1, 3, 1009, 90), (2, 1, 300_000), (1, 1, 262_147)]
)
@pytest.mark.parametrize("layout", [np.asarray, channels_last])
def test_a_few_huge_windows(monkeypatch, shape, layout):
    monkeypatch.setattr(passes, "_LEAST_SHARED_CELLS", 2**18)
    x = layout(np.random.default_rng(0).standard_normal(shape).astype("f4"))
    axes = tuple(range(2, x.ndim))
    assert_array_equal(fp.global_max_pool(x), x.max(axes, keepdims=True), strict=True)
    assert_close(fp.global_avg_pool(x), x.mean(axes, "f8", keepdims=True), x.dtype)


def test_a_few_huge_windows_of_many_channels_in_a_crop():
    whole = channels_last(np.random.default_rng(0).standard_normal((1, 70, 200, 210), "f4"))
    x = whole[..., 3:-4]
    windows = {2: reference.adaptive(200, 1), 3: reference.adaptive(203, 2)}
    assert_array_equal(
        fp.adaptive_max_pool(x, (1, 2)), reference.pool(x, windows, reference.extreme(True))
    )
    assert_close(
        fp.adaptive_avg_pool(x, (1, 2)), reference.pool(x, windows, reference.mean()), x.dtype
    )
    whole[...] = 0.1
    assert (fp.global_avg_pool(x) == np.float32(0.1)).all()


@pytest.mark.parametrize("layout", [np.asarray, channels_last])
def test_thick_windows_at_a_stride(layout):
    x = layout(random_array(0, (1, 6, 13, 11, 12), "f4", special=True))
    windows = {axis: reference.sliding(x.shape[axis], 5, 2, 2, 2) for axis in (2, 3, 4)}
    got = fp.avg_pool(x, (5, 5, 5), stride=2, padding=2)
    assert_close(got, reference.pool(x, windows, reference.mean()), x.dtype)


@pytest.mark.parametrize("count_padding", [False, True])
def test_deep_windows(count_padding):
    x = random_array(0, (20, 9, 11), "f4", special=True)
    size, padding = (13, 3, 3), [(6, 14), (1, 1), (4, 0)]
    windows = {a: reference.sliding(x.shape[a], size[a], 1, *padding[a]) for a in range(3)}
    got = fp.avg_pool(x, size, stride=1, padding=padding, count_padding=count_padding)
    assert_close(got, reference.pool(x, windows, reference.mean(count_padding)), x.dtype)
    got = fp.min_pool(x, size, stride=1, padding=padding, out=got)
    assert_array_equal(got, reference.pool(x, windows, reference.extreme(False)))


@pytest.mark.parametrize("order", "CF")
def test_a_tie_of_modes_goes_to_the_first_value(order):
    x = np.array([[5, 0, 0, 7], [0, 5, 7, 0], [3, 9, 1, 2], [2, 1, 2, 1]], order=order)
    assert fp.mode_pool(x, 2).tolist() == [[5, 0], [3, 1]]
    assert fp.mode_pool(x, (2, 2), axis=(1, 0)).tolist() == [[5, 0], [3, 1]]


@pytest.mark.parametrize(("columns", "size"), [(2, 2), (3, 2), (5, 5)])
def test_long_windows_down_short_rows(columns, size):
    x = random_array(0, (3000, columns), "f4")
    windows = {
        0: reference.sliding(3000, 21, 1, 0, 0),
        1: reference.sliding(columns, size, 1, 0, 0),
    }
    got = fp.avg_pool(x, (21, size), stride=1)
    assert_close(got, reference.pool(x, windows, reference.mean()), x.dtype)


@pytest.mark.parametrize("shape", [(70, 301), (2, 3, 50, 41), (2, 40, 9, 17)])
def test_a_mask_in_another_order_than_its_data(shape, guarded):
    data, mask = random_array(0, shape, "i2"), random_array(1, shape, "?")
    want = fp.max_pool(np.ma.MaskedArray(data, mask), (2, 2))
    other = channels_last if len(shape) > 2 else np.asfortranarray
    for x in np.ma.MaskedArray(data, other(mask)), np.ma.MaskedArray(other(data), mask):
        got = fp.max_pool(x, (2, 2))
        assert_array_equal(got.filled(0), want.filled(0))
        assert_array_equal(got.mask, want.mask)


@pytest.mark.parametrize("dtype", ["u1", "i8"])
def test_an_integer_average_short_of_min_count_is_zero(dtype):
    got = fp.avg_pool(np.full(11, 7, dtype), 8, ceil_mode=True, min_count=4, dtype=dtype)
    assert_array_equal(got, np.array([7, 0], dtype), strict=True)


@pytest.mark.parametrize(
    "shape", [(70, 13, 19), *exhaustive([90, 8, 8], [40, 5, 6, 7], [30, 35, 35])]
)
@pytest.mark.parametrize("stride", [1, 2])
def test_many_small_planes(shape, stride):
    x, size = random_array(0, shape, "f4", special=True), (3,) * (len(shape) - 1)
    windows = {a: reference.sliding(n, 3, stride, 1, 1) for a, n in enumerate(shape) if a}
    case = Case(shape, None, size, {"stride": stride, "padding": 1}, windows)
    check_extreme(case, x, indices=True)
    got = fp.avg_pool(x, size, **case.attributes)
    assert_close(got, reference.pool(x, windows, reference.mean()), x.dtype)


@pytest.mark.parametrize(
    ("shape", "size", "stride", "padding"),
    [((96, 3), (2,), 1, 1), ((35, 9), (3,), 2, 1),  # several rows in a vector
     ((7, 300), (5,), 5, 2), ((7, 300), (9,), 11, 4),  # several taps in a permutation
     ((3, 9, 11, 7), (4, 4, 4), 3, 2), ((2, 9, 6, 40), (4, 4, 4), 3, 1),  # a loop over layers
     ((5, 37, 45), (25, 25), 1, 12), ((70, 90), (25,), 1, 3)],  # overlapping rows in batches
)  # fmt: skip
def test_short_rows_and_sparse_outputs(shape, size, stride, padding):
    x = random_array(0, shape, "f4", special=True)
    windows = {
        a: reference.sliding(n, k, stride, padding, padding)
        for a, (n, k) in enumerate(zip(shape[1:], size, strict=True), 1)
    }
    case = Case(shape, None, size, {"stride": stride, "padding": padding}, windows)
    check_extreme(case, x)
    x = random_array(0, shape, "f4")
    got = fp.avg_pool(x, size, **case.attributes)
    assert_close(got, reference.pool(x, windows, reference.mean()), x.dtype)


@pytest.mark.parametrize("channels", [5, 32, 70])
@pytest.mark.parametrize(("size", "stride"), [(9, 2), (15, 2), (25, 3)])
def test_strided_overlapping_windows_of_many_channels(channels, size, stride):
    x = channels_last(random_array(0, (2, channels, 26, 140), "f4"))
    windows = {a: reference.sliding(x.shape[a], size, stride, 3, 3) for a in (2, 3)}
    case = Case(x.shape, None, (size, size), {"stride": stride, "padding": 3}, windows)
    check_extreme(case, x, indices=True)
    got = fp.avg_pool(x, case.size, **case.attributes)
    assert_close(got, reference.pool(x, windows, reference.mean()), x.dtype)


@pytest.mark.parametrize(("length", "count"), [(4608, 1024), (4000, 1500), (1000, 1500)])
def test_long_rows_of_uneven_windows(length, count):
    x = random_array(0, (2, length), "f4")
    want = reference.pool(x, {1: reference.adaptive(length, count)}, reference.mean())
    assert_close(fp.adaptive_avg_pool(x, count, axis=1), want, x.dtype)
