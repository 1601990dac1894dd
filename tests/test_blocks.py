"""`block_reduce` against scikit-image's, and large windows against SciPy's filters."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data, measure
from strategies import in_order, random_array, seeds

import fastpool as fp
from fastpool._api import blocks as _blocks

# NumPy warns about blocks of NaN alone, and about inf - inf.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# (shape, block size): ragged in every loop order, with blocks too large to get their own kernels.
RAGGED = [
    ((23, 101), (6, 7)),  # narrow
    ((13, 333), (6, 100)),  # wide
    ((13, 15, 70), (6, 7, 1)),  # many channels
    ((20, 50, 3), (7, 6, 1)),  # few channels
    ((4, 5), (9, 9)),  # larger than the image
]


def assert_same(got, want):
    if want.dtype.kind not in "fc":
        assert_array_equal(got, want, strict=True)
    else:
        tolerance = 8 * np.finfo(want.dtype).resolution
        assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)


def check(image, *arguments, **keywords):
    want = measure.block_reduce(image, *arguments, **keywords)
    assert_same(fp.block_reduce(image, *arguments, **keywords), want)


@pytest.fixture
def kernels_only(monkeypatch):
    monkeypatch.delattr(_blocks, "_reduce_with_callable")


@pytest.mark.exhaustive
@pytest.mark.usefixtures("kernels_only")
@pytest.mark.parametrize(
    ("func", "dtype", "cvals"),
    [(np.sum, "u1", [0, 255, 2.7]), (np.mean, "i2", [0, -300]), (np.max, "f4", [0, 9, np.nan]),
     (np.nanmean, "f4", [0, np.nan, np.inf]), (np.amin, "u8", [0, 2**64 - 1])],
)  # fmt: skip
def test_ragged_edges_in_every_loop(func, dtype, cvals):
    for shape, block_size in RAGGED:
        for cval in cvals:
            check(random_array(1, shape, dtype, special=func is np.nanmean), block_size, func, cval)


@pytest.mark.usefixtures("kernels_only")
@pytest.mark.parametrize(
    ("func", "dtype", "cval"),
    [(np.sum, "?", 5), (np.sum, "i8", -2**63), (np.mean, "?", 1), (np.mean, "f2", 0.1),
     (np.amax, "i1", -7), (np.min, "?", 0), (np.any, "f4", 0), (np.any, "?", 1), (np.all, "i2", 0),
     (np.all, "f8", np.nan), (np.nansum, "f8", np.nan), (np.nanmax, "f4", np.nan),
     (np.nanmin, "f8", -1.5), (np.nanmean, "u1", 9), (np.max, ">i2", 77)],
)  # fmt: skip
def test_each_function_and_kind_of_dtype(func, dtype, cval):
    image = random_array(2, (25, 101), np.dtype(dtype).newbyteorder("="), special=True)
    image[:6, :14], image[6:12, :14] = 0, 1
    image[18:, 90:] = np.nan if image.dtype.kind == "f" else 0
    check(image.astype(dtype), (6, 7), func, cval)


@given(st.data(), seeds)
def test_any_rank_and_memory_order(data, seed):
    shape = data.draw(st.lists(st.integers(1, 20), min_size=1, max_size=4))
    block_size = tuple(data.draw(st.sampled_from([1, 6, 7, 25])) for _ in shape)
    order = data.draw(st.permutations(range(len(shape))))
    check(in_order(random_array(seed, shape, "u1"), order), block_size, np.sum, 3)


@pytest.mark.usefixtures("kernels_only")
def test_photograph_and_volume():
    check(data.astronaut(), (2, 2, 1), np.mean)
    check(data.astronaut()[:-1, :-1], (2, 2, 1), np.mean)
    check(np.asfortranarray(random_array(0, (21, 30, 17), "i2")))


@pytest.mark.usefixtures("kernels_only")
def test_one_missing_cell_of_a_huge_block_counts():
    assert fp.block_reduce(np.ones(2**25 - 1, "u1"), 2**25, np.min).tolist() == [0]
    assert fp.block_reduce(np.ones(3, "f4"), 2**25, np.mean).tolist() == [3 / 2**25]


@pytest.mark.parametrize(
    ("func", "dtype", "keywords"),
    [(np.mean, "u1", {"dtype": np.float32}), (np.sum, "f4", {"dtype": float}),
     (np.sum, "u1", {"dtype": "i1"}), (np.sum, "u1", {}), (np.sum, "u1", {"dtype": None}),
     (np.mean, "u1", {"dtype": np.uint8}), (np.mean, "u1", {"dtype": np.float16}),
     (np.sum, "f4", {"dtype": int}), (np.sum, "u1", {"dtype": bool}),
     (np.max, "u1", {"initial": 200}), (np.sum, "u1", {"keepdims": True}),
     (np.std, "f8", {"ddof": 1}), (np.percentile, "f8", {"q": [10, 90]})],
)  # fmt: skip
def test_func_kwargs(func, dtype, keywords):
    check(random_array(3, (23, 101), dtype), (6, 7), func, 1, keywords)


@pytest.mark.parametrize(
    "func",
    [np.median, np.ptp, functools.partial(np.quantile, q=0.3), lambda x, axis: x[..., 1, 0]],
)
@pytest.mark.parametrize("shape", [(8, 9), (7, 10)])
def test_any_callable(func, shape):
    check(random_array(4, shape, "i2")[::-1], (2, 3), func, 5)


@pytest.mark.parametrize("dtype", [complex, np.longdouble, object, "m8[s]"])
def test_dtypes_that_the_kernels_lack(dtype):
    check(np.arange(35).reshape(5, 7).astype(dtype), 2, np.sum, 1)


def test_cval_for_each_axis():
    check(random_array(5, (5, 7), "i2"), 2, np.sum, ((0, 1), (0, 2)))


def test_unused_cval_is_not_checked():
    check(random_array(5, (12, 14), "u1"), (6, 7), np.sum, np.nan)


@pytest.mark.parametrize("func", [np.sum, np.std])
def test_empty_image(func):
    check(np.empty((0, 5), "f4"), 2, func)


@pytest.mark.parametrize(
    ("func", "masked_func"),
    [(np.mean, np.ma.mean), (np.min, np.ma.min), (np.all, np.ma.all), (np.median, np.ma.median),
     (np.std, np.ma.std)],
)  # fmt: skip
def test_masked_image(func, masked_func):
    image = np.ma.masked_array(
        random_array(6, (23, 101), "i2"), random_array(7, (23, 101), bool), fill_value=-99
    )
    image[:6, :7] = image[18:, :7] = np.ma.masked
    padded = np.ma.masked_array(np.full((24, 105), 4, "i2"))
    padded[:23, :101] = image
    want = masked_func(padded.reshape(4, 6, 15, 7), axis=(1, 3))
    got = fp.block_reduce(image, (6, 7), func, 4)
    assert np.argwhere(got.mask).tolist() == [[0, 0]]
    assert_same(got.filled(0), want.filled(0))


@pytest.mark.parametrize(
    ("func", "keywords"),
    [(np.ptp, {}), (np.nanmedian, {}), (np.percentile, {"q": [10, 90]}),
     (np.median, {"keepdims": True}), (functools.partial(np.quantile, q=0.3), {"method": "lower"})],
)  # fmt: skip
def test_order_statistics_leave_masked_cells_out(func, keywords):
    image = np.ma.masked_array(random_array(6, (6, 9), "i2"), random_array(7, (6, 9), bool))
    image[:2, :3] = np.ma.masked
    got = fp.block_reduce(image, (2, 3), func, 0, keywords)
    plain = measure.block_reduce(image.data, (2, 3), func, 0, keywords)
    assert (got.shape, got.dtype) == (plain.shape, plain.dtype)
    for i, j in np.ndindex(3, 3):
        cells = image[2 * i : 2 * i + 2, 3 * j : 3 * j + 3].compressed()
        want = np.ravel(func(cells, **keywords)).tolist() if cells.size else None
        found = got.reshape(-1, 3, 3)[:, i, j].tolist()
        assert found == (want or [None] * len(found))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "c8"])
@pytest.mark.parametrize(
    "func",
    [lambda x, axis: np.asarray(x).sum(axis), lambda x, axis: np.ma.array(np.ptp(x.data, axis)),
     lambda x, axis: np.ma.array(np.median(x.data, axis)),
     lambda x, axis: np.ma.array(x.data.all(axis))],
)  # fmt: skip
def test_callable_that_sees_past_a_mask_is_refused(func, dtype):
    image = np.ma.masked_array([100, 155, 120], [0, 0, 1], dtype)
    with pytest.raises(TypeError, match="may have ignored the mask"):
        fp.block_reduce(image, 3, func)


@pytest.mark.parametrize("func", [np.mean, np.median])
@pytest.mark.parametrize(
    ("dtype", "cval"),
    [("u1", np.nan), ("u1", np.float32("nan")), ("u1", -1), ("u1", np.int64(256)), ("i4", np.inf),
     ("?", np.nan), ("f4", 1e300), ("u1", ((0, np.nan),)), ("f4", "x")],
)  # fmt: skip
def test_cval_that_the_image_cannot_hold_is_refused(func, dtype, cval):
    with pytest.raises(ValueError, match="cannot fill an image"):
        fp.block_reduce(np.ones(3, dtype), 2, func, cval)


@pytest.mark.parametrize("size", [7, 25, 101])
def test_large_windows_match_scipy(size):
    image, window = data.camera()[:150, 100:400], {"stride": 1, "padding": "same"}
    want = ndimage.minimum_filter(image, size, mode="nearest")
    assert_array_equal(fp.min_pool(image, size, **window), want, strict=True)
    want = ndimage.uniform_filter(image.astype("f8"), size, mode="constant")
    assert_allclose(fp.avg_pool(image, size, count_padding=True, **window), want, rtol=1e-10)


def test_nan_reaches_only_the_windows_that_hold_it():
    image = data.camera()[:150, :300].astype("f4")
    image[np.random.default_rng(0).random(image.shape) < 0.001] = np.nan
    got = fp.avg_pool(image, 15, stride=1, padding="same")
    assert_array_equal(np.isnan(got), ndimage.maximum_filter(np.isnan(image), 15, mode="constant"))
