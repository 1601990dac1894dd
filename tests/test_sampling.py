"""The native sampling functions against the NumPy reference, SciPy and their own rules."""

import ml_dtypes
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from strategies import channels_last, images, point_clouds, point_shapes, random_array

import fastpool as fp

MODES = ["nearest", "linear", "cubic"]
PADDINGS = ["constant", "border", "reflection", "wrap"]


def assert_close(got, want, dtype):
    assert (got.dtype, got.shape) == (dtype, want.shape)
    if got.dtype.kind in "iu":
        limits = np.iinfo(dtype)
        want = np.clip(want, limits.min, limits.max)
        assert_allclose(
            got, want, rtol=0, atol=0.5 + limits.max * (1e-6 if limits.bits < 32 else 1e-14)
        )
    else:
        tolerance = {2: 5e-2, 4: 2e-5, 8: 1e-12}[got.itemsize]
        assert_allclose(got.astype("f8"), want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("rank", "mode", "padding", "dtype"),
    [
        (2, "linear", "zeros", "f4"),
        (2, "linear", "border", "f8"),
        (2, "linear", "reflection", "f4"),
        (2, "nearest", "zeros", "f4"),
        (3, "nearest", "reflection", "i2"),
        (1, "nearest", "border", "f8"),
        (2, "cubic", "reflection", "f4"),
        (1, "cubic", "border", "f2"),
        (3, "cubic", "zeros", "f8"),
        (3, "linear", "zeros", "u1"),
    ],
)
@given(data=st.data(), aligned=st.booleans())
def test_grid_sample(rank, mode, padding, dtype, data, aligned):
    x = data.draw(images(rank, dtype, special=mode != "cubic"))
    reach = data.draw(st.sampled_from([0.7, 1.2, 5]))
    grid = data.draw(point_clouds((len(x), *data.draw(point_shapes), rank), -reach, reach))
    got = fp.grid_sample(
        x, grid.astype("f4"), mode=mode, padding_mode=padding, align_corners=aligned
    )
    assert_close(got, reference.grid_sample(x, grid, mode, padding, aligned), x.dtype)


@pytest.mark.parametrize(
    ("rank", "mode", "padding", "dtype", "precision"),
    [
        (2, "linear", "constant", "f4", "f8"),
        (2, "linear", "wrap", "u1", "f4"),
        (1, "linear", "reflection", "i8", "f4"),
        (3, "linear", "border", ml_dtypes.bfloat16, "f4"),
        (2, "cubic", "constant", "i2", "f4"),
        (1, "cubic", "wrap", "u8", "f8"),
        (2, "nearest", "wrap", "f4", "f4"),
        (1, "nearest", "constant", "i4", "f2"),
    ],
)
@given(data=st.data())
def test_sample(rank, mode, padding, dtype, precision, data):
    x = data.draw(images(rank, dtype, special=mode != "cubic"))
    points = data.draw(point_clouds((*data.draw(point_shapes), rank), -6, max(x.shape[2:]) + 5))
    points = np.moveaxis(points.astype(precision), -1, 0)
    got = fp.sample(x, points, mode=mode, padding_mode=padding, fill=7)
    assert_close(got, reference.sample(x, points.astype("f8"), mode, padding, 7), x.dtype)


@pytest.mark.parametrize(("rank", "mode"), [(2, "linear"), (1, "nearest")])
@given(data=st.data(), per_item=st.booleans())
def test_warp(rank, mode, data, per_item):
    x = data.draw(images(rank, "f4", special=True))
    flow = np.moveaxis(data.draw(point_clouds((len(x), *x.shape[2:], rank), -3, 3)), -1, 0)
    flow = flow if per_item else flow[:, :1].repeat(len(x), 1)
    got = fp.warp(x, (flow[:, :, None] if per_item else flow[:, 0]).astype("f4"), mode=mode, fill=2)
    own = np.indices(x.shape[2:])
    want = [
        reference.sample(item, own + flow[:, n], mode, "constant", 2) for n, item in enumerate(x)
    ]
    assert_close(got, np.stack(want), x.dtype)


@pytest.mark.parametrize("rank", [2, 3])
@given(data=st.data())
def test_warp_affine(rank, data):
    x = data.draw(images(rank, "f4"))
    matrix = data.draw(point_clouds((rank, rank + 1), -1.5, 1.5))
    size = data.draw(st.tuples(*[st.integers(1, 20)] * rank))
    positions = np.tensordot(matrix, [*np.indices(size), np.ones(size)], 1)
    got = fp.warp_affine(x, matrix, size, padding_mode="reflection")
    assert_close(got, reference.sample(x, positions, "linear", "reflection"), x.dtype)


@pytest.mark.parametrize(
    ("padding", "theirs"),
    list(zip(PADDINGS, ["grid-constant", "nearest", "reflect", "grid-wrap"], strict=True)),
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


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("spatial", [(5,), (4, 1), (3, 4, 6)])
def test_affine_grid(spatial, aligned):
    rank = len(spatial)
    theta = random_array(0, (2, rank, rank + 1), "f4")
    edges = [1 if aligned and n > 1 else 1 - 1 / n for n in spatial]
    axes = np.meshgrid(
        *(np.linspace(-e, e, n) for e, n in zip(edges, spatial, strict=True)), indexing="ij"
    )
    want = np.einsum("nij,j...->n...i", theta, [*axes[::-1], np.ones(spatial)])
    assert_close(fp.affine_grid(theta, (2, 3, *spatial), align_corners=aligned), want, theta.dtype)


@pytest.mark.parametrize(
    ("dtype", "channels", "mode"),
    [
        ("f4", 1, "linear"),
        ("f8", 1, "cubic"),
        ("u1", 3, "linear"),
        ("u1", 4, "nearest"),
        (">f2", 2, "linear"),
    ],
)
@given(angle=st.floats(-0.15, 0.15), zoom=st.floats(-2.5, 2.5), width=st.integers(4, 150))
def test_smooth_warps_read_patches(dtype, channels, mode, angle, zoom, width):
    x = random_array(0, (12, width, channels), dtype, special=mode == "linear")
    rows, columns = np.indices((9, 70))
    points = (
        np.rint(64 * np.array([rows + angle * columns, width / 2 + zoom * (columns - 35)])) / 64
    )
    got = fp.sample(x, points.astype("f4"), axis=(0, 1), mode=mode, fill=5)
    want = reference.sample(np.moveaxis(x, -1, 0), points, mode, "constant", 5)
    assert_close(got, np.moveaxis(want, 0, -1), x.dtype.newbyteorder("="))
