"""What `fastpool.resize` and its gradient promise."""

import harness
import ml_dtypes
import numpy as np
import pytest
import resize_reference as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from resize_reference import MODES, assert_rounded_from

import fastpool as fp
from fastpool import _dispatch
from fastpool._resizing import program, store
from fastpool._runtime import compiler

modes = pytest.mark.parametrize("mode", MODES)
exhaustive = pytest.mark.exhaustive


def noise(shape, dtype="f4", seed=0):
    return np.random.default_rng(seed).uniform(0, 256, shape).astype(dtype)


def resize(x, sizes, mode="linear", **keywords):
    return fp.resize(x, list(sizes.values()), axis=list(sizes), mode=mode, **keywords)


@st.composite
def cases(draw):
    """Draw a shape, an order of its axes in memory, and new lengths for some of them."""
    rank = draw(st.integers(1, 5))
    lengths = st.sampled_from([1, 2, 3, 5, 8] + [19, 40] * (rank < 4))
    shape = tuple(draw(lengths) for _ in range(rank))
    axes = draw(st.lists(st.integers(0, rank - 1), min_size=1, unique=True))
    return shape, draw(st.permutations(range(rank))), {axis: draw(lengths) for axis in axes}


@pytest.mark.parametrize("dtype", ["f4", pytest.param("u1", marks=exhaustive)])
@settings(max_examples=150)
@given(cases(), st.sampled_from(MODES), st.booleans())
def test_any_rank_axes_and_order(dtype, case, mode, antialias):
    shape, order, sizes = case
    x = noise(shape, dtype).transpose(order).copy().transpose(np.argsort(order))
    got = resize(x, sizes, mode, antialias=antialias)
    assert got.dtype == x.dtype
    assert_rounded_from(got, reference.resize(x, sizes, mode, antialias))


@pytest.mark.parametrize(
    "dtype",
    [
        *["?", "i2", "i8", "c8", ml_dtypes.bfloat16],
        *(pytest.param(code, marks=exhaustive) for code in ["i1", "i4", "u4", "u8", "c16"]),
    ],
)
def test_every_dtype_is_kept(dtype):
    dtype, x = np.dtype(dtype), np.sign(noise((9, 30)) - 128)
    if dtype.kind in "iu":  # near both ends of the range, so that the overshoot must be clipped
        limits = np.iinfo(dtype)
        x = np.where(x > 0, dtype.type(limits.max), dtype.type(limits.min))
    x = (x > 0 if dtype.kind == "b" else x + 2j * x[::-1] if dtype.kind == "c" else x).astype(dtype)
    got, exact = resize(x, {1: 47}, "cubic"), reference.resize(x, {1: 47}, "cubic")
    assert got.dtype == dtype
    if dtype.itemsize == 8 and dtype.kind in "iu":  # float64 has only 53 bits
        np.testing.assert_allclose(got, exact.clip(limits.min, limits.max), atol=2**16)
    else:
        assert_rounded_from(got, exact)


@pytest.mark.parametrize(("source", "result"), [("u1", "f4"), ("f4", "u1"), ("c8", "c16")])
@pytest.mark.parametrize(("mode", "size"), [("lanczos", 47), ("nearest", 47), ("linear", 30)])
def test_another_dtype(source, result, mode, size):
    x = noise((9, 30), source)
    got = resize(x, {1: size}, mode, dtype=result)
    assert got.dtype == result
    assert_rounded_from(got, reference.resize(x, {1: size}, mode))


@pytest.mark.parametrize("dtype", ["i8", ">f8", "c16", "?"])
def test_nearest_and_the_same_size_copy_the_bits(dtype):
    dtype = np.dtype(dtype)
    x = np.random.default_rng(0).integers(0, 256, (6, 20 * dtype.itemsize), np.uint8).view(dtype)
    native = x.astype(dtype.newbyteorder("="))
    assert (
        fp.resize(x, (12, 40), mode="nearest").tobytes()
        == native.repeat(2, 0).repeat(2, 1).tobytes()
    )
    same = fp.resize(x, x.shape, mode="lanczos")
    assert same.tobytes() == native.tobytes()
    assert not np.shares_memory(same, x)


def test_nearest_is_exact_for_every_small_pair_of_sizes():
    for length in range(1, 50):
        for size in range(1, 50):
            expected = (2 * np.arange(size) + 1) * length // (2 * size)
            assert np.array_equal(fp.resize(np.arange(length), size, mode="nearest"), expected)


@modes
@pytest.mark.parametrize("size", [(7, 9), (31, 200), (130, 41)])
def test_flat_bytes_stay_flat(mode, size):
    for level in 1, 127, 255:
        assert (fp.resize(np.full((100, 140), level, np.uint8), size, mode=mode) == level).all()


@pytest.mark.parametrize("mode", MODES[:4])
def test_bytes_at_whole_pixels_are_kept(mode):
    x = noise((20, 30), "u1")
    assert np.array_equal(fp.resize(x, (60, 90), mode=mode)[1::3, 1::3], x)


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("size", [(11, 13), (19, 61), (150, 180), (301, 333)])
def test_bytes_of_the_greatest_contrast_are_within_the_bound(mode, size):
    x = (noise((211, 223)) > 128).astype(np.uint8) * 255
    sizes = dict(enumerate(size))
    assert_rounded_from(resize(x, sizes, mode), reference.resize(x, sizes, mode))


@pytest.mark.parametrize("dtype", ["f4", "u1"])
@pytest.mark.parametrize("size", [(17, 23), (60, 99)])
def test_no_layout_changes_a_bit(dtype, size, tmp_path):
    x = noise((40, 50, 3), dtype)
    np.save(tmp_path / "x.npy", x)
    packed = np.zeros(x.shape, [("pad", "u1"), ("value", dtype)])
    packed["value"] = x
    layouts = [
        np.asfortranarray(x),
        x.transpose(2, 0, 1).copy().transpose(1, 2, 0),
        x[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
        x.repeat(9, 1)[:, ::9],
        packed["value"],
        np.load(tmp_path / "x.npy", mmap_mode="r"),
    ]
    expected = fp.resize(x, size, axis=(0, 1), mode="cubic")
    for each in layouts:
        assert np.array_equal(fp.resize(each, size, axis=(0, 1), mode="cubic"), expected)
    with harness.sharing():
        assert np.array_equal(fp.resize(x, size, axis=(0, 1), mode="cubic"), expected)


def test_the_other_byte_order_lists_and_broadcasts():
    x = noise((9, 30))
    expected = fp.resize(x, 47, axis=1)
    assert np.array_equal(fp.resize(x.astype(">f4"), 47, axis=1), expected)
    assert np.array_equal(fp.resize(np.broadcast_to(x, (2, 9, 30)), 47, axis=2)[1], expected)
    assert fp.resize([[1, 3], [5, 7]], 1).tolist() == [[4]]


def test_the_result_has_the_order_of_x():
    x = noise((6, 7, 8)).transpose(2, 0, 1)
    assert fp.resize(x, (4, 5)).transpose(1, 2, 0).flags.c_contiguous


def test_out():
    x = noise((9, 30))
    expected = fp.resize(x, 20, axis=1)
    for out in np.empty((9, 20), "f4"), np.empty((20, 9), "f4").T, x[:, :20]:
        assert fp.resize(x, 20, axis=1, out=out) is out
        assert np.array_equal(out, expected)


def test_an_empty_batch():
    x = np.ones((0, 4, 5), "f4")
    assert fp.resize(x, (2, 3)).shape == (0, 2, 3)
    assert fp.grad.resize(np.ones((0, 2, 3)), x, (2, 3)).shape == x.shape


@modes
@pytest.mark.parametrize("size", [10, 15, 21, 45, 90])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_nan_reaches_only_the_outputs_that_cover_it(mode, size, value):
    x = np.where(np.eye(30), value, 1).astype("f4")
    got = fp.resize(x, size, axis=1, mode=mode)
    assert np.array_equal(~np.isfinite(got), reference.covered(np.eye(30), {1: size}, mode))


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_a_long_sum_does_not_drift(dtype):
    x = noise(300_000, dtype) // 16 + 200
    assert_rounded_from(fp.resize(x, 3, mode="area"), x.reshape(3, -1).mean(1, dtype=float))


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_filter_longer_than_the_axis(size):
    x, upstream = noise(2000), noise(size)
    weights = reference.matrix(2000, size, "lanczos")
    assert_rounded_from(fp.resize(x, size, mode="lanczos"), weights @ x)
    assert_rounded_from(fp.grad.resize(upstream, x, size, mode="lanczos"), upstream @ weights)


def test_a_long_axis_is_done_in_parts(monkeypatch):
    monkeypatch.setattr(program, "_TABLE_BYTES", 1000)
    x = noise(501)
    for mode in "nearest", "lanczos":
        assert_rounded_from(fp.resize(x, 777, mode=mode), reference.resize(x, {0: 777}, mode))


def test_an_axis_that_grows_waits_for_one_that_shrinks():
    x, sizes = noise((2, 2, 900)), {0: 50, 1: 50, 2: 2}
    assert_rounded_from(resize(x, sizes), reference.resize(x, sizes, "linear"))


def with_holes(shape=(24, 30)):
    holes = noise(shape, seed=1) < 8
    holes[4:15, 6:20] = True
    return noise(shape) + 1, holes


@modes
@pytest.mark.parametrize("sizes", [{0: 9, 1: 13}, {0: 50, 1: 41}])
def test_skipna(mode, sizes):
    x, holes = with_holes()
    got = resize(np.where(holes, np.nan, x), sizes, mode, skipna=True)
    assert np.isnan(got).any()
    assert_rounded_from(got, reference.resize_around(x, holes, sizes, mode))


@modes
@pytest.mark.parametrize(("dtype", "nodata"), [("i2", -9999), (">f4", -9999.9)])
def test_nodata(mode, dtype, nodata):
    x, holes = with_holes()
    x, sizes = x.astype(dtype), {0: 9, 1: 13}
    got = resize(np.where(holes, nodata, x).astype(dtype), sizes, mode, nodata=nodata)
    expected = reference.resize_around(x, holes, sizes, mode)
    assert np.array_equal(got == got.dtype.type(nodata), np.isnan(expected))
    assert_rounded_from(got[~np.isnan(expected)], expected[~np.isnan(expected)])


@pytest.mark.parametrize("mode", ["nearest", "cubic"])
def test_a_mask_skipna_and_nodata_together(mode):
    x, holes = with_holes()
    kind, sizes = np.arange(x.size).reshape(x.shape) % 3, {0: 9, 1: 13}
    marked = np.where(holes, np.choose(kind, [np.nan, -1, 1e30]), x).astype("f4")
    masked = np.ma.MaskedArray(marked, np.asfortranarray(holes & (kind == 2)), fill_value=-5)
    got = resize(masked, sizes, mode, skipna=True, nodata=-1)
    expected = reference.resize_around(x, holes, sizes, mode)
    assert got.fill_value == -5
    assert np.array_equal(got.mask, np.isnan(expected))
    assert_rounded_from(got.filled(np.nan), expected)


def test_nodata_keeps_its_digits_in_a_wider_result():
    x = np.full((9, 30), -9999.9, "f4")
    assert (fp.resize(x, 20, axis=1, nodata=-9999.9, dtype="f8") == -9999.9).all()


def test_nearest_moves_a_mask():
    x, holes = with_holes()
    got = fp.resize(np.ma.MaskedArray(x, holes), (48, 30), mode="nearest")
    assert np.array_equal(got.mask, holes.repeat(2, 0))
    assert np.array_equal(got.data, x.repeat(2, 0))


def test_a_nan_that_is_not_skipped_spreads_beside_nodata():
    x = np.ones((24, 30), "f4")
    x[10, 10] = np.nan
    got = fp.resize(x, (9, 13), mode="cubic", nodata=-1)
    assert np.array_equal(np.isnan(got), reference.covered(np.isnan(x), {0: 9, 1: 13}, "cubic"))


@exhaustive
def test_holes_along_four_axes():
    x, sizes = noise((5, 6, 7, 8)), {0: 3, 1: 9, 2: 4, 3: 11}
    got = resize(np.where(x < 30, np.nan, x), sizes, "cubic", skipna=True)
    assert_rounded_from(got, reference.resize_around(x, x < 30, sizes, "cubic"))


@settings(max_examples=60)
@given(cases(), st.sampled_from(MODES), st.booleans())
def test_the_gradient_is_the_transpose(case, mode, antialias):
    shape, order, sizes = case
    x = noise(shape).transpose(order).copy().transpose(np.argsort(order))
    upstream = noise([sizes.get(axis, length) for axis, length in enumerate(shape)])
    keywords = {"axis": list(sizes), "mode": mode, "antialias": antialias}
    got = fp.grad.resize(upstream, x, list(sizes.values()), **keywords)
    matrices = reference.matrices(shape, sizes, mode, antialias)
    assert got.dtype == x.dtype
    assert got.transpose(order).flags.c_contiguous
    assert_rounded_from(got, reference.apply(upstream, {a: m.T for a, m in matrices.items()}))


@modes
@pytest.mark.parametrize("keywords", [{"skipna": True}, {"nodata": -1}])
def test_the_gradient_around_holes(mode, keywords):
    x, holes = with_holes()
    sizes, upstream, change = {0: 9, 1: 41}, noise((9, 41), seed=2), noise(x.shape, seed=3) - 128
    marked = np.where(holes, keywords.get("nodata", np.nan), x)
    gradient = fp.grad.resize(upstream, marked, (9, 41), mode=mode, **keywords)
    effect = reference.resize_around(change, holes, sizes, mode)  # which is linear in the cells
    assert not gradient[holes].any()
    assert np.sum(gradient * change, dtype=float) == pytest.approx(
        np.nansum(effect * upstream), 1e-4
    )


X = np.ones((4, 6), "f4")


@pytest.mark.parametrize(
    ("words", "x", "size", "keywords"),
    [
        ("size must be at least 1", X, 0, {}),
        ("size must be at least 1", X, (2, -1), {}),
        ("size must be an integer", X, (2, np.nan), {}),
        ("size must be an integer", X, 2.5, {}),
        ("size must be at most", X, (2, 2**31), {}),
        (r"The limit is 2\*\*32 elements", X, (2**17, 2**17), {}),
        ("no axis", X, (), {}),
        ("does not say which", np.ones((2, 3, 4)), 2, {}),
        ("axis", X, 2, {"axis": 2}),
        ("axis 0 of x .* is empty", X[:0], 2, {}),
        ("mode must be one of", X, 2, {"mode": "bilinear"}),
        ("antialias", X, 2, {"antialias": "yes"}),
        ("nodata=300 is not a value of dtype uint8", X.astype("u1"), 2, {"nodata": 300}),
        ("nodata=0.5 is not", X.astype("u1"), 2, {"nodata": 0.5}),
        ("nodata=nan is not", X.astype("u1"), 2, {"nodata": np.nan}),
        ("nodata=-1 is not a value of dtype uint8", X, 2, {"nodata": -1, "dtype": "u1"}),
        ("nodata=1e.60 is not", X, 2, {"nodata": 1e60}),
        ("dtype", X, 2, {"dtype": "U3"}),
        ("dtype must be complex", X.astype("c8"), 2, {"dtype": "f4"}),
        ("complex, so it can have no missing", X.astype("c8"), 2, {"skipna": True}),
        ("x has dtype", X.astype(object), 2, {}),
        ("out has shape", X.astype(">i4"), 2, {"out": X}),
    ],
)
def test_refusals_compile_nothing(words, x, size, keywords):
    before = len(compiler.kernels)
    with pytest.raises((ValueError, TypeError), match=f"^resize: .*{words}"):
        fp.resize(x, size, **keywords)
    assert len(compiler.kernels) == before


@pytest.mark.parametrize("mode", ["nearest", "cubic"])
@pytest.mark.parametrize("x", [X, np.ma.MaskedArray(X, True)], ids=["plain", "masked"])
@pytest.mark.parametrize("out", [np.empty((3, 2), X.dtype), np.empty((2, 3), "i1"), [[0] * 3] * 2])
def test_a_bad_out_is_refused_before_any_kernel_is_sought(monkeypatch, mode, x, out):
    _dispatch.cache.clear()
    monkeypatch.delattr(compiler, "kernels")
    with pytest.raises((ValueError, TypeError), match=r"^resize: .*out"):
        fp.resize(x, (2, 3), mode=mode, out=out)


def test_a_plan_that_drops_its_tables_fills_them_again(monkeypatch):
    monkeypatch.setattr(store, "_TABLE_BYTES", 1000)
    for length in 40, 41, 42, 40, 400, 41:
        x = noise(length)
        assert_rounded_from(fp.resize(x, 13), reference.resize(x, {0: 13}, "linear"))


@pytest.mark.parametrize(
    ("words", "upstream", "x"),
    [
        ("grad_output has shape", X, X),
        ("only floats", X[:2, :2], X.astype(int)),
        ("only floats", X[:2, :2].astype(int), X),
        ("masked", X[:2, :2], np.ma.MaskedArray(X)),
    ],
)
def test_the_gradients_refusals(words, upstream, x):
    with pytest.raises((ValueError, TypeError), match=f"^grad.resize: .*{words}"):
        fp.grad.resize(upstream, x, 2)


@pytest.mark.parametrize(
    ("mode", "factors", "pooled"),
    [
        ("area", (2, 3), True),
        ("linear", (2, 2), True),
        ("area", (1, 4), True),
        ("linear", (2, 4), False),
        ("cubic", (2, 2), False),
    ],
)
def test_whole_blocks_of_integers_are_pooled(monkeypatch, mode, factors, pooled):
    x, sizes = noise((12, 36, 3), "u1"), {0: 12 // factors[0], 1: 36 // factors[1]}
    if pooled:
        monkeypatch.delattr(program.Filterer, "program")
    for view in x, np.asfortranarray(x):
        got = resize(view, sizes, mode, antialias=False)
        assert_rounded_from(got, reference.resize(x, sizes, mode, antialias=False))


@pytest.mark.parametrize("nodata", [0, 255])
def test_an_overshoot_is_not_clipped_to_nodata(nodata):
    x = np.uint8([1, 1, 1, 254, 254, 254, 1, 1])
    expected = fp.resize(x, 29, mode="cubic")
    assert nodata in expected
    expected[expected == nodata] = 254 if nodata else 1
    assert np.array_equal(fp.resize(x, 29, mode="cubic", nodata=nodata), expected)
