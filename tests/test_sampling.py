"""The rules of the native sampling functions, and their agreement with SciPy and OpenCV."""

import cv2
import numpy as np
import pytest
import sampling_reference as reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sampling_strategies import PADDINGS, assert_close, exhaustive, point_clouds, point_shapes
from scipy import ndimage
from strategies import channels_last, in_order, random_array, seeds

import fastpool as fp

MODES = [exhaustive("nearest"), "linear", exhaustive("cubic")]


@given(data=st.data(), seed=seeds, order=st.permutations(range(4)), per_item=st.booleans())
def test_any_memory_order_and_the_shortest_axes(data, seed, order, per_item):
    shape = data.draw(st.tuples(*[st.integers(1, 3)] * 2, *[st.integers(1, 5)] * 2))
    x = in_order(random_array(seed, shape, "f4", special=True), order)
    flow = np.moveaxis(data.draw(point_clouds((len(x), *shape[2:], 2), -2, 2)), -1, 0)
    flow = flow if per_item else flow[:, :1].repeat(len(x), 1)
    got = fp.warp(x, (flow[:, :, None] if per_item else flow[:, 0]).astype("f4"), fill=2)
    own = np.indices(shape[2:])
    want = [
        reference.sample(x[n], own + flow[:, n], "linear", "constant", 2) for n in range(len(x))
    ]
    assert_close(got, np.stack(want), x.dtype)


@pytest.mark.parametrize("padding", [*map(exhaustive, PADDINGS[:-2]), *PADDINGS[-2:]])
@given(data=st.data(), length=st.integers(1, 3))
def test_an_axis_shorter_than_the_taps(padding, data, length):
    x = random_array(0, (2, length), "f4")
    points = data.draw(point_clouds((*data.draw(point_shapes), 1), -9, 9))[..., 0]
    got = fp.sample(x, [points.astype("f4")], mode="cubic", padding_mode=padding, fill=7)
    assert_close(got, reference.sample(x, [points], "cubic", padding, 7), x.dtype)


@pytest.mark.parametrize(
    ("padding", "theirs"),
    list(
        zip(PADDINGS, ["grid-constant", "nearest", "reflect", "mirror", "grid-wrap"], strict=True)
    ),
)
def test_agrees_with_scipy(padding, theirs):
    x = random_array(0, (9, 12, 7), "f8")
    points = np.random.default_rng(0).uniform(-20, 30, (3, 2000))
    want = ndimage.map_coordinates(x, points, order=1, mode=theirs, cval=1.5)
    assert_allclose(fp.sample(x, points, padding_mode=padding, fill=1.5), want, atol=1e-12)


def test_rows_of_several_blocks_and_channel_axis():
    x = random_array(0, (2, 3, 30, 50), "f4")
    grid = np.random.default_rng(0).uniform(-1.1, 1.1, (2, 41, 67, 2)).astype("f4")
    want = reference.grid_sample(x, grid, "linear", "zeros", False)
    assert_allclose(fp.grid_sample(x, grid, mode="bilinear"), want, atol=1e-4)
    last = fp.grid_sample(np.moveaxis(channels_last(x), 1, -1), grid, channel_axis=-1)
    assert last.flags.c_contiguous
    assert_allclose(np.moveaxis(last, -1, 1), want, atol=1e-4)


def test_any_axes_and_broadcast_coordinates():
    x = random_array(0, (2, 9, 3, 11, 5), "f4")
    rows, columns = np.linspace(-1, 9, 21)[:, None], np.linspace(0, 10, 41)
    want = reference.sample(x.transpose(0, 2, 4, 1, 3), [rows, columns], "linear", "constant")
    got = fp.sample(x, (columns, rows), axis=(3, 1))
    assert_close(got, want.transpose(0, 3, 4, 1, 2), x.dtype)


def test_single_point_and_no_points():
    x = np.arange(24.0).reshape(2, 4, 3)
    assert_array_equal(fp.sample(x, (0.5, 1), axis=(0, 1)), [9, 10, 11])
    assert fp.sample(x, ([], []), axis=(0, 1)).shape == (0, 3)


@pytest.mark.parametrize(
    ("dtype", "mode"),
    [
        ("f4", "linear"),
        ("f4", "cubic"),
        ("f2", "linear"),
        ("i8", "linear"),
        ("u8", "nearest"),
        ("?", "linear"),
    ],
)
def test_zero_displacement_returns_the_same_bits(dtype, mode):
    x = random_array(1, (13, 37), dtype, special=True)
    x[0, :2] = -0.0
    got = fp.warp(
        x, np.zeros((2, 13, 37), "f4"), mode=mode, fill=np.nan if x.dtype.kind == "f" else 1
    )
    assert got.tobytes() == x.tobytes()


def test_a_long_axis_costs_a_displacement_no_precision():
    x = np.zeros(3_000_000, "f4")
    x[-1] = 1
    assert fp.warp(x, [np.float32(2**-10)])[-2] == 2**-10


def test_float16_grid_is_located_in_float32():
    x = np.arange(5000, dtype="f4")[None, None]
    grid = np.linspace(-0.9, 0.9, 50).astype("f2").reshape(1, 50, 1)
    assert_allclose(
        fp.grid_sample(x, grid), reference.grid_sample(x, grid, "linear", "zeros", False), atol=2e-3
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("padding", PADDINGS)
def test_wild_pixel_coordinates(mode, padding):
    x = np.float32([1, 2, 3, 4, 5])
    at = np.float32([np.nan, np.inf, -np.inf, 2**100, -(2**40)])
    # 2**100 and 2**40 both end in 6.
    want = {
        "constant": [9] * 5,
        "border": [9, 5, 1, 5, 1],
        "reflection": [9, 9, 9, 4, 5],
        "mirror": [9, 9, 9, 1, 1],
        "wrap": [9, 9, 9, 2, 5],
    }
    assert_array_equal(fp.sample(x, [at], mode=mode, padding_mode=padding, fill=9), want[padding])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("padding", "want"),
    [("zeros", [1, 0, 0, 0]), ("border", [1, 5, 1, 5]), ("reflection", [1, 1, 1, 1])],
)
def test_wild_grids(mode, padding, want):
    grid = np.float32([np.nan, np.inf, -np.inf, 3e38]).reshape(1, 4, 1)
    got = fp.grid_sample(
        np.float32([[[1, 2, 3, 4, 5]]]), grid, mode=mode, padding_mode=padding, align_corners=True
    )
    assert_array_equal(got.ravel(), want)


def test_output_sizes_that_share_a_plan_stay_apart():
    x, matrix = random_array(0, (9, 11), "f4"), [[1, 0, 0.5], [0, 1, 1]]
    whole = fp.warp_affine(x, matrix, (12, 12))
    for size in (3, 4), (12, 1), None, (3, 4), (0, 5):
        rows, columns = size or x.shape
        assert_array_equal(fp.warp_affine(x, matrix, size), whole[:rows, :columns], strict=True)
    with pytest.raises(ValueError, match=r"^warp_affine: output_size"):
        fp.warp_affine(x, matrix, (3, -1))


@pytest.mark.parametrize("padding", ["wrap", exhaustive("reflection"), exhaustive("mirror")])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_huge_displacement_does_not_swallow_the_pixels_own_position(mode, padding):
    x = np.float32([1, 2, 3, 4, 5])
    for periods in 2e7, -2e7, 40 * 2.0**70:
        assert_array_equal(fp.warp(x, [np.float32(periods)], mode=mode, padding_mode=padding), x)


def turn(degrees, shape, dtype="f8", scale=1):
    """Give the matrix of a turn about the centre of a square, worked out in `dtype`."""
    angle, centre = np.radians(np.array(degrees, dtype)), (np.array(shape, dtype) - 1) / 2
    linear = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.c_[linear, centre - linear @ centre]


@pytest.mark.parametrize(
    ("dtype", "mode"), [("f4", "linear"), ("f8", "linear"), exhaustive("f4", "cubic")]
)
@pytest.mark.parametrize("precision", ["f4", "f8"])
def test_quarter_turns_are_exact(dtype, mode, precision):
    x = random_array(0, (301, 301), dtype, special=True)
    for quarters in range(-1, 5):
        matrix, want = turn(90 * quarters, x.shape, precision), np.rot90(x, -quarters)
        assert_array_equal(fp.warp_affine(x, matrix, mode=mode, fill=np.nan), want)
        square = np.vstack([matrix, np.array([0, 0, 1], precision)])
        assert_array_equal(fp.warp_perspective(x, square, mode=mode, fill=np.nan), want)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_zoom_that_ends_on_the_last_pixel_keeps_it(dtype):
    x = np.ones((3, 50), dtype)
    for width in range(51, 400, 7):
        matrix = [[1, 0, 0], [0, 49 / (width - 1), 0]]
        assert_allclose(fp.warp_affine(x, matrix, (3, width), fill=np.nan), 1, rtol=1e-6)


@pytest.mark.parametrize("padding", ["constant", exhaustive(("wrap", "border"))])
@pytest.mark.parametrize("shifts", [(0, 0), (-7, 5), (3, -200), (500, 0)])
def test_whole_pixel_shifts_of_a_large_image(padding, shifts):
    x, size = random_array(0, (150, 170, 3), "u1"), (160, 165)
    matrix, options = np.c_[np.eye(2), shifts], {"padding_mode": padding, "fill": (1, 2, 3)}
    want = reference.sample(
        np.moveaxis(x, -1, 0), reference.mapped(matrix, size), "nearest", padding, (1, 2, 3)
    )
    for warp, form in (fp.warp_affine, matrix), (fp.warp_perspective, [*matrix, [0, 0, 1]]):
        assert_array_equal(warp(x, form, size, axis=(0, 1), **options), np.moveaxis(want, 0, -1))


def test_a_small_shift_is_not_taken_for_rounding():
    got = fp.warp_affine(np.arange(4.0), np.float32([[1, 1e-7]]))
    assert_allclose(got[:3] - np.arange(3), 1e-7, rtol=1e-6)


def test_nearest_rounds_halves_up_except_on_a_grid():
    x, options = np.arange(40), {"mode": "nearest", "padding_mode": "border"}
    want = np.minimum(x + 1, 39)
    assert_array_equal(fp.sample(x, [x + 0.5], **options), want)
    assert_array_equal(fp.warp(x, [np.float32(0.5)], **options), want)
    assert_array_equal(fp.warp(x, [np.float32(-0.5)], **options), x)
    assert_array_equal(fp.warp(x, [np.nextafter(np.float32(0.5), 0)], **options), x)
    assert_array_equal(fp.warp_affine(x, [[1, 0.5]], **options), want)
    grid = np.float32([-0.75, -0.25, 0.25, 0.75]).reshape(1, 4, 1)
    even = fp.grid_sample(x[None, None, :5], grid, mode="nearest", align_corners=True)
    assert even.ravel().tolist() == [0, 2, 2, 4]


def test_a_square_matrix_needs_axis_if_it_has_two_meanings():
    x, matrix = (
        random_array(0, (5, 6, 7), "f8"),
        np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]]),
    )
    with pytest.raises(ValueError, match=r"axis=\(-2, -1\).*axis=\(-3, -2, -1\)"):
        fp.warp_affine(x, matrix)
    scipys = ndimage.affine_transform(x, matrix, order=1, mode="grid-constant")
    assert_allclose(fp.warp_affine(x, matrix, axis=(-3, -2, -1)), scipys, atol=1e-12)
    flat = fp.warp_affine(x, matrix[:2])
    assert_array_equal(fp.warp_affine(x, matrix, axis=(-2, -1)), flat)
    assert_array_equal(fp.warp_affine(x[0], matrix), flat[0])
    assert_array_equal(fp.warp_affine(x, [matrix] * 5), flat)


@pytest.mark.parametrize("padding", ["border", *map(exhaustive, ["constant", "mirror", "wrap"])])
def test_the_horizon_gets_the_fill(padding):
    x, matrix = np.ones((4, 40), "f4"), [[1, 0, 0], [0, 1, 0], [0, 1, -20]]
    got = fp.warp_perspective(x, matrix, padding_mode=padding, fill=7)
    assert (got[:, 20] == 7).all()
    assert_allclose(got[:, 21:], 1, rtol=1e-6)


@given(seed=seeds, projective=st.booleans())
def test_agrees_with_opencv(seed, projective):
    rng = np.random.default_rng(seed)
    x = cv2.GaussianBlur(rng.integers(0, 256, (60, 80, 3), "u1"), (0, 0), 2)
    matrix = np.eye(3) + rng.uniform(-1, 1, (3, 3)) * [[0.4, 0.4, 9]] / [[1], [1], [300]]
    matrix, flags = matrix[: 2 + projective], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    theirs, ours = (
        (cv2.warpPerspective, fp.warp_perspective)
        if projective
        else (cv2.warpAffine, fp.warp_affine)
    )
    want = theirs(x, matrix, (70, 50), flags=flags, borderValue=(120, 130, 140))
    got = ours(x, matrix, (70, 50), axis=(1, 0), fill=(120, 130, 140))
    assert_allclose(got, want, atol=1, rtol=0)


@pytest.mark.parametrize(
    ("source", "result", "mode"),
    [
        ("u1", "f4", "linear"),
        ("u1", "f4", "nearest"),
        ("f4", "u1", "linear"),
        ("i8", "f8", "linear"),
    ],
)
def test_dtype(source, result, mode):
    x = (
        np.random.default_rng(0)
        .uniform(0 if source == "u1" else -99, 255, (9, 30, 3))
        .astype(source)
    )
    points, fill = np.random.default_rng(1).uniform(-2, 11, (2, 99)), np.nan if "f" in result else 9
    got = fp.sample(x, points, axis=(0, 1), mode=mode, fill=fill, dtype=result)
    want = reference.sample(np.moveaxis(x, -1, 0), points, mode, "constant", fill)
    assert_close(got, want.T, result, scale=255)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_holes_do_not_grow(mode):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((200, 200)) < 0.05, np.nan, 1).astype("f4")
    got = fp.warp_affine(x, turn(30, x.shape), mode=mode, padding_mode="border", skipna=True)
    assert 0.04 < np.isnan(got).mean() < 0.06
    assert_allclose(got[~np.isnan(got)], 1, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["c8", exhaustive(">c16")])
def test_complex_numbers(dtype):
    x = (random_array(0, (2, 9, 30), "f8") + 1j * random_array(1, (2, 9, 30), "f8")).astype(dtype)
    points, fill = np.random.default_rng(0).integers(-20, 150, (2, 4, 25)) / 16, np.array([2j, 3])
    real, imaginary = (
        reference.sample(part(x), points, "linear", "constant", part(fill))
        for part in (np.real, np.imag)
    )
    for each in x, np.asfortranarray(x):
        got = fp.sample(each, points, fill=fill)
        assert got.dtype == x.dtype.type
        assert_allclose(got, real + 1j * imaginary, atol=1e-5)
    assert fp.grid_sample(x[None], np.zeros((1, 0, 2))).shape == (1, 2, 0)


def test_a_complex_cell_is_missing_as_a_whole():
    x, shift = np.complex64([1j, complex(5, np.nan), 2, 4j]), [0.25]
    assert_array_equal(fp.warp(x, shift, skipna=True, fill=np.nan), [1j, np.nan, 1.5 + 1j, 4j])
    x[1] = 9
    assert fp.warp(x, shift, nodata=9, fill=9, dtype="c16").tolist() == [1j, 9, 1.5 + 1j, 4j]
    assert fp.warp(np.ma.masked_equal(x, 9), shift).tolist() == [1j, None, 1.5 + 1j, 3j]


def test_a_mask_in_another_order_and_out():
    x = np.ma.MaskedArray(
        np.int16([[1, 2, 3], [4, 5, 6]]), np.eye(3, 2, dtype=bool).T, fill_value=-9
    )
    out = np.ma.zeros((2, 3), "i2")
    for got in fp.warp(x, (0, 0.75)), fp.warp(x, (0, 0.75), out=out):
        assert got.tolist() == [[2, 3, 1], [None, 6, 2]]
    assert got is out
    assert fp.warp(x, (0, 0)).fill_value == -9


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: fp.warp(x[0, 0], np.ones((5, 7, 2))), r"moveaxis\(displacement, -1, 0\)"),
        (lambda x: fp.warp(x, np.ones((5, 7, 2))), r"moveaxis\(displacement, -1, 0\)"),
        (lambda x: fp.warp(x, np.ones((4, 2, 5, 7))), r"moveaxis\(displacement, 1, 0\)"),
        (lambda x: fp.warp(x[:2], np.ones((2, 2, 5, 7))), r"moveaxis\(displacement, 1, 0\)"),
        (lambda x: fp.sample(x, np.ones((10**6, 2))), "last axis to the front"),
        (lambda x: fp.warp_affine(x[0, 0], np.ones((3, 3))), "warp_perspective"),
        (lambda x: fp.warp_perspective(x, np.ones((2, 3))), "warp_affine"),
        (lambda x: fp.warp_affine(x, np.ones((3, 2, 3))), "leading axes"),
        (lambda x: fp.warp_affine(x[0, 0], np.ones((5, 2, 3))), "leading axes"),
        (lambda x: fp.warp(x, (0, 0), fill=[1, 2]), "fill has shape"),
        (lambda x: fp.warp(x, (0, 0), padding_mode=["wrap"]), "1 entries"),
        (lambda x: fp.warp(x, (0, 0), skipna=True, dtype="u1"), "Pass nodata"),
        (lambda x: fp.warp(x, (0, 0), nodata=-9999, dtype="u1"), "nodata=-9999"),
        (lambda x: fp.warp(x.astype("i2"), (0, 0), nodata=0.5), "nodata=0.5"),
    ],
)
def test_errors_help_with_the_usual_slips(call, words):
    with pytest.raises(ValueError, match=words):
        call(np.ones((4, 3, 5, 7), "f4"))


@pytest.mark.parametrize("nodata", [0, 255])
def test_an_overshoot_is_not_clipped_to_nodata(nodata):
    x, points = np.uint8([1, 1, 1, 254, 254, 254, 1, 1]), [np.arange(1, 6, 0.25)]
    expected = fp.sample(x, points, mode="cubic", padding_mode="border")
    assert nodata in expected
    expected[expected == nodata] = 254 if nodata else 1
    assert_array_equal(
        fp.sample(x, points, mode="cubic", padding_mode="border", nodata=nodata), expected
    )
