"""Medians, spreads, borders, weights, nodata, complex numbers and pyramids, as users call them."""

import functools
import math
import warnings

import cv2
import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import statistics_reference as plain
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import filters, measure
from strategies import random_array, seeds, sliding_cases

import fastpool as fp

exhaustive = pytest.mark.exhaustive
SCIPY_MODES = {"border": "nearest", "reflection": "reflect", "mirror": "mirror", "wrap": "wrap"}
RASTER = np.random.default_rng(0).standard_normal((13, 22))


def cells_of(case, modes=None):
    return plain.listed(case.shape, case.size, **case.attributes, modes=modes)


@exhaustive
@given(sliding_cases(ranks=(1, 2)), seeds, st.sampled_from(["f4", "u1", "i4"]), st.floats(0, 1))
def test_any_quantile(case, seed, dtype, q):
    x = case.array(seed, dtype)
    want, empty = plain.reduce_windows(x, cells_of(case), plain.quantile(q))
    got = fp.quantile_pool(x, case.size, q, **case.attributes, dtype="f8")
    assert_allclose(got, np.where(empty, np.nan, want), rtol=1e-12, atol=1e-12)


@exhaustive
@given(sliding_cases(), seeds, st.data())
def test_any_borders(case, seed, data):
    modes = [data.draw(st.sampled_from([None, *SCIPY_MODES])) for _ in case.size]
    x = case.array(seed, "f8")
    want, empty = plain.reduce_windows(x, cells_of(case, modes), np.mean)
    got = fp.avg_pool(x, case.size, **case.attributes, padding_mode=modes)
    assert_allclose(got, np.where(empty, np.nan, want), atol=1e-13)


@pytest.mark.parametrize("mode", SCIPY_MODES)
@pytest.mark.parametrize("size", [(3, 3), pytest.param((4, 50), marks=exhaustive)])
def test_scipys_filters(mode, size):
    window, theirs = {"stride": 1, "padding": "same_lower", "padding_mode": mode}, SCIPY_MODES[mode]
    assert_allclose(
        fp.avg_pool(RASTER, size, **window), ndimage.uniform_filter(RASTER, size, mode=theirs)
    )
    assert_array_equal(
        fp.max_pool(RASTER, size, **window), ndimage.maximum_filter(RASTER, size, mode=theirs)
    )
    cells = math.prod(size)  # of an even count, SciPy takes the upper middle value
    assert_allclose(
        fp.quantile_pool(RASTER, size, cells // 2 / (cells - 1), **window),
        ndimage.median_filter(RASTER, size, mode=theirs),
    )


@exhaustive
def test_the_manuals_equivalents():
    x, window = random_array(0, (13, 22), "u1"), {"stride": 1, "padding": "same_lower"}
    median = fp.median_pool(x, 5, **window, padding_mode="border", dtype=x.dtype)
    assert_array_equal(median, cv2.medianBlur(x, 5), strict=True)
    assert_array_equal(median, filters.median(x, np.ones((5, 5))), strict=True)
    for size in 4, 5:
        largest, square = fp.max_pool(x, size, **window), np.ones((size, size), "u1")
        assert_array_equal(largest, cv2.dilate(x, square))
        assert_array_equal(largest, filters.rank.maximum(x, square))
    blurred = fp.avg_pool(RASTER, 4, **window, padding_mode="mirror")
    assert_allclose(blurred, cv2.blur(RASTER, (4, 4)))
    deviations = fp.std_pool(RASTER, 4, **window, padding_mode="reflection")
    assert_allclose(deviations, ndimage.generic_filter(RASTER, np.std, 4))


@exhaustive
@pytest.mark.parametrize("size", [(2, 3), (6, 17)])
@pytest.mark.parametrize(
    ("pool", "reduce"),
    [(fp.median_pool, np.median), (fp.mode_pool, plain.mode), (fp.var_pool, np.var)],
)
def test_any_array(pool, reduce, size):
    x, window = np.rint(RASTER * 2), {"stride": 1, "padding": 1}
    views = x[::-1], x[:, ::-1], np.broadcast_to(x[0], x.shape), x.T.copy().T, x[:1].repeat(6, 0)
    dtypes = "?", ">i2", "f2", ml_dtypes.bfloat16
    for each in *views, da.from_array(x, (5, 9)), *map(x.astype, dtypes):
        cells = plain.listed(each.shape, size, **window)
        want, _ = plain.reduce_windows(np.asarray(each, "f8"), cells, reduce)
        got = np.asarray(pool(each, size, **window), "f8")
        assert_allclose(got, want, rtol=2**-8 if each.dtype.itemsize == 2 else 1e-13)
    assert pool(np.ones((0, 9, 20)), size, **window).size == 0
    assert np.isnan(pool(np.ones((0, 20)), size, padding=6)).all()


def test_borders_with_masks_indices_and_chunks():
    window = {"stride": (1, 2), "padding": 2, "ceil_mode": True}
    x, modes = np.ma.masked_greater(RASTER, -0.5), ("mirror", "wrap")
    want, empty = plain.reduce_windows(
        x.data, plain.listed(x.shape, (2, 3), **window, modes=modes), np.max, x.mask
    )
    for source in x, da.from_array(x, (5, 8)):
        pooled = fp.max_pool(source, (2, 3), **window, padding_mode=modes, return_indices=True)
        values, indices = da.compute(*pooled)
        assert_array_equal(values.mask, empty)
        assert_array_equal(values.filled(0), want)
        assert_array_equal(np.where(indices < 0, 0, RASTER.ravel()[indices]), want)


def test_a_huge_dilation_gathers_only_its_taps():
    x = np.arange(7.0)
    got = fp.sum_pool(x, 3, stride=1, dilation=10**9, padding="same", padding_mode="wrap")
    assert_array_equal(got, x + np.roll(x, 10**9) + np.roll(x, -(10**9)))


@pytest.mark.parametrize(
    ("name", "reduce"),
    [("max", np.max), ("avg", np.mean), ("sum", np.sum), ("lp", np.linalg.norm), ("std", np.std)],
)
def test_nodata(name, reduce):
    x = np.where(RASTER > -0.5, -9999, RASTER * 100).astype("i2")
    want, empty = plain.reduce_windows(x, plain.listed(x.shape, (2, 2)), reduce, x == -9999)
    got = getattr(fp, f"{name}_pool")(x, 2, nodata=-9999)
    assert empty.any()
    assert_allclose(got, np.where(empty, -9999, want), strict=True)


def test_nodata_is_compared_as_the_dtype_holds_it():
    assert_array_equal(fp.avg_pool(np.float32([1e20, 3]), 2, nodata=1e20), [3])
    huge = np.uint64([2**64 - 1, 2**64 - 1, 2**64 - 2])
    assert fp.mode_pool(huge, 3, nodata=2**64 - 1).tolist() == [2**64 - 2]
    assert_array_equal(fp.avg_pool(np.float32([np.nan, 3]), 2, nodata=np.nan), [3])


def test_adaptive_and_global_options():
    x = np.where(RASTER > 1, np.nan, RASTER)[None, None]
    assert_allclose(fp.global_avg_pool(x, skipna=True), np.nanmean(x, keepdims=True))
    assert_array_equal(fp.global_max_pool(x, skipna=True), np.nanmax(x, keepdims=True))
    got = fp.adaptive_avg_pool(np.uint8([9, 0, 250, 255, 0, 0]), 3, nodata=0, dtype="u1")
    assert_array_equal(got, np.uint8([9, 252, 0]), strict=True)
    gradient = fp.grad.global_avg_pool(np.ones((1, 1, 1, 1)), x, skipna=True)
    assert_allclose(gradient, ~np.isnan(x) / np.count_nonzero(~np.isnan(x)))


def test_spreads_of_extreme_values():
    x = [7e9, 0.5, 1.25, 0.1, 0.1, 0.1, np.inf, 1, 1, 1e200]
    with np.errstate(all="ignore"):
        want = np.std(np.lib.stride_tricks.sliding_window_view(x, 3), -1)
    got = fp.std_pool(x, 3, stride=1)
    assert_allclose(got, want, rtol=1e-14, atol=1e-16)
    assert got[3] == 0


def test_medians_of_extreme_values():
    x = [1, np.inf, -np.inf, np.inf, np.inf, np.inf, -1.7e308, 1.7e308, 1.7e308, 1.5e308]
    assert_allclose(fp.median_pool(x, 2), [np.inf, np.nan, np.inf, 0, 1.6e308])
    assert fp.median_pool(np.int64([2**62 + 1, 0, 2**62 + 3]), 3, dtype="i8").tolist() == [
        2**62 + 1
    ]


@pytest.mark.parametrize(
    ("func", "keywords", "size"),
    [
        (np.median, None, (2, 3)),
        (np.nanstd, {"ddof": 1}, (2, 3)),
        (np.nanpercentile, {"q": 20}, (10, 12)),
        pytest.param(np.quantile, {"q": 0.8}, (2, 3), marks=exhaustive),
        pytest.param(np.nanmedian, None, (2, 3), marks=exhaustive),
        pytest.param(np.var, None, (10, 12), marks=exhaustive),
    ],
)
def test_block_reduce_runs_on_kernels(func, keywords, size, monkeypatch):
    monkeypatch.delattr("fastpool._api.blocks._reduce_with_callable")
    x = np.where(RASTER > 2, np.nan, RASTER).astype("f4")
    for cval in 0.5, np.nan:
        got = fp.block_reduce(x, size, func, cval, keywords)
        with warnings.catch_warnings(action="ignore"):
            want = measure.block_reduce(x, size, func, cval, keywords)
        assert_allclose(got, want, rtol=1e-5, strict=True)


@pytest.mark.parametrize("shape", [(13, 1), (22,), (13, 22), ()])
def test_weights(shape):
    weights, window = np.random.default_rng(1).random(shape), {"stride": 2, "padding": 1}
    cells, holes = plain.listed(RASTER.shape, (3, 3), **window), RASTER > 0

    def expected(holes, least):
        terms = RASTER * weights, np.broadcast_to(weights, RASTER.shape)
        (total, empty), (weight, _) = (
            plain.reduce_windows(each, cells, np.sum, holes, least) for each in terms
        )
        return np.where(empty, np.nan, total / np.where(empty, 1, weight))

    pool = functools.partial(fp.avg_pool, size=3, **window, weights=weights)
    assert_allclose(pool(RASTER), expected(False, 1))
    assert_allclose(pool(RASTER, min_count=5), expected(False, 5))
    want, masked = expected(holes, 3), np.ma.MaskedArray(RASTER, holes)
    assert_allclose(pool(masked.filled(np.nan), skipna=True, min_count=3), want)
    assert_allclose(pool(masked.filled(9), nodata=9, min_count=3), np.nan_to_num(want, nan=9))
    assert_allclose(pool(masked, min_count=3).filled(np.nan), want)
    assert_allclose(pool(da.from_array(masked, 6), min_count=3).compute().filled(np.nan), want)


@exhaustive
def test_weights_with_borders_and_windows_of_padding_alone():
    window, weights = {"stride": 1, "padding": 2}, np.arange(1.0, 14)[:, None]
    cells = plain.listed(RASTER.shape, (2, 2), **window, modes=("mirror", None))
    terms = RASTER * weights, np.broadcast_to(weights, RASTER.shape)
    total, weight = (plain.reduce_windows(each, cells, np.sum)[0] for each in terms)
    got = fp.avg_pool(RASTER, 2, **window, padding_mode=("mirror", None), weights=weights)
    assert_allclose(got, total / np.where(weight > 0, weight, np.nan))


def test_weights_of_zero_and_a_rounded_result():
    out = np.empty(2, "u1")
    assert fp.avg_pool([10, 20, 5, 6], 2, weights=[1, 2, 0, 0], dtype="u1", out=out) is out
    assert_array_equal(out, [17, 0])
    assert_array_equal(fp.avg_pool([1e308, 1e308], 2, weights=1e308), [1e308])


def test_complex_sums_and_means():
    x = (RASTER + 1j * RASTER[::-1]).astype("c8")
    for each in x, x.T, x[::2, ::-1], x.astype(">c8"), da.from_array(x, 5):
        want, _ = plain.reduce_windows(np.asarray(each), plain.listed(each.shape, (2, 2)), np.mean)
        assert_allclose(np.asarray(fp.avg_pool(each, 2)), want, rtol=1e-5, strict=True)
    assert_allclose(fp.sum_pool(x, (13, 22), dtype=complex), [[x.sum(dtype=complex)]], strict=True)
    assert_allclose(fp.global_avg_pool(x, axis=1), x.mean(1, keepdims=True), rtol=1e-5)
    assert_allclose(fp.avg_pool([1j, 4], 2, weights=[3, 1]), [1 + 0.75j])
    holed = np.array([complex(1, np.nan), 2j, np.nan, np.nan])
    assert_array_equal(fp.avg_pool(holed, 2, skipna=True), [2j, np.nan])
    assert fp.avg_pool(np.ma.masked_invalid(holed), 2).tolist() == [2j, None]


@pytest.mark.parametrize(
    "dtype", ["u1", "f8", *(pytest.param(d, marks=exhaustive) for d in ("i2", "f2", "i8"))]
)
def test_each_mean_of_a_pyramid_is_of_the_original_cells(dtype):
    x = random_array(0, (2, 21, 38), dtype)
    levels = fp.pyramid(x, 4, factor=(2, 3))
    assert len(levels) == 4
    for number, level in enumerate(levels, 1):
        cells = plain.listed(
            x.shape, (2**number, 3**number), padding=[(0, 2**number - 1), (0, 3**number - 1)]
        )
        want, _ = plain.reduce_windows(x.astype("f8"), cells, np.mean)
        want = want if x.dtype.kind == "f" else np.rint(want)
        assert_allclose(level, want.astype(dtype), rtol=1e-13, atol=1e-15, strict=True)


def test_a_pyramid_with_holes_is_built_in_slabs(monkeypatch):
    monkeypatch.setattr("fastpool._pooling.pyramids._SLAB_BYTES", 100)
    x = np.ma.masked_greater(RASTER, 0)
    marked = fp.pyramid(x.filled(9), 2, nodata=9)
    for size, masked, plain_level in zip((2, 4), fp.pyramid(x, 2), marked, strict=True):
        cells = plain.listed(x.shape, (size, size), ceil_mode=True)
        want, empty = plain.reduce_windows(x.data, cells, np.mean, x.mask)
        assert_allclose(masked.filled(9), np.where(empty, 9, want))
        assert_allclose(plain_level, np.where(empty, 9, want))


def test_pyramids_of_labels_chunks_and_named_dimensions():
    labels = level = random_array(0, (13, 22), "u4") % 3
    for got in fp.pyramid(labels, 2, reduce="mode", nodata=0):
        cells = plain.listed(level.shape, (2, 2), ceil_mode=True)
        level, _ = plain.reduce_windows(level, cells, plain.mode, level == 0)
        assert_array_equal(got, level, strict=True)
    named = xr.DataArray(da.from_array(RASTER, 8), dims=("y", "x"))
    for got, want in zip(fp.pyramid(named, 3, axis=("y", "x")), fp.pyramid(RASTER, 3), strict=True):
        assert got.chunks
        assert_allclose(got, want)
    assert_array_equal(fp.pyramid(np.full(5, 1.5e308), 2)[1], [1.5e308] * 2)


BYTES, ONES = np.ones((4, 4), "u1"), np.ones((4, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.quantile_pool(ONES, 2, 1.5), "q must lie between 0 and 1"),
        (lambda: fp.quantile_pool(ONES, 2, np.nan), "q must lie between 0 and 1"),
        (lambda: fp.quantile_pool(ONES, 2, [0.5]), "q must be a real number"),
        (lambda: fp.var_pool(ONES, 2, ddof=-1), "ddof must be finite and not negative"),
        (lambda: fp.median_pool(ONES * 1j, 2), "x has dtype complex128"),
        (lambda: fp.avg_pool(ONES * 1j, 2, dtype="f8"), "dtype must be complex"),
        (lambda: fp.avg_pool(ONES, 2, weights=-ONES), "weights must be finite and not negative"),
        (lambda: fp.avg_pool(ONES, 2, weights=np.nan), "weights must be finite"),
        (lambda: fp.avg_pool(ONES, 2, weights=[1, 2]), r"weights has shape \(2,\)"),
        (lambda: fp.avg_pool(ONES, 2, weights=1, count_padding=True), "count_padding"),
        (lambda: fp.max_pool(BYTES, 2, nodata=-1), "nodata=-1 is not a value of dtype uint8"),
        (lambda: fp.max_pool(BYTES, 2, nodata=np.nan), "nodata=nan is not a value of dtype uint8"),
        (lambda: fp.avg_pool(ONES, 2, nodata=0.5, dtype="i2"), "not a value of dtype int16"),
        (lambda: fp.max_pool(ONES.astype("f2"), 2, nodata=1e9), "not a value of dtype float16"),
        (lambda: fp.max_pool(ONES, 2, padding_mode="edge"), "padding_mode must be one of"),
        (lambda: fp.max_pool(ONES, 2, padding_mode=["wrap"]), "padding_mode=.* has 1 entries"),
        (lambda: fp.max_pool(ONES[:0], 2, padding=1, padding_mode="wrap"), "must not be empty"),
        (lambda: fp.pyramid(ONES, 0), "pyramid: levels must be at least 1"),
        (lambda: fp.pyramid(ONES, 1, reduce="sum"), "reduce must be one of"),
        (lambda: fp.pyramid(ONES > 0, 1), "bool, which cannot hold a mean"),
        (lambda: fp.grad.max_pool(ONES, ONES, 1, nodata=0), "nodata has no gradient"),
        (lambda: fp.grad.avg_pool(ONES, ONES, 1, weights=1), "weights has no gradient"),
        (
            lambda: fp.grad.sum_pool(ONES, ONES, 1, padding=1, padding_mode="wrap"),
            "padding_mode has no",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_variance_near_the_largest_float_is_numpys():
    x = np.random.default_rng(0).standard_normal((3, 1000)) * 1e152
    x[2] = 1
    want = x.var(1, keepdims=True)
    assert np.isfinite(want).all()
    np.testing.assert_allclose(fp.var_pool(x, (1, 1000)), want, rtol=1e-12)
