"""Every sampling loop against the NumPy reference, between guard pages, on each target.

The memory layout alone picks a loop, and each test checks that it got the one that it is for.
"""

import contextlib
from dataclasses import dataclass
from unittest import mock

import harness
import ml_dtypes
import numpy as np
import pytest
import sampling_reference as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sampling_strategies import assert_close, every_kind_of_point, images, laid_out, point_clouds
from strategies import in_order, random_array, seeds

import fastpool as fp
from fastpool import _dispatch
from fastpool import _simd as simd
from fastpool._sampling import planning
from fastpool._sampling.loops import by_channels, by_points, coordinate_gradient, image_gradient
from fastpool._sampling.patches import PatchShape
from fastpool._spec.sampling import TAPS

few = settings(max_examples=settings().max_examples // 3)


@contextlib.contextmanager
def reaching(*loops):
    with contextlib.ExitStack() as stack:
        spies = [stack.enter_context(mock.patch.object(m, "plan", wraps=m.plan)) for m in loops]
        _dispatch.cache.clear()
        yield
    assert all(spy.called for spy in spies)


@dataclass(frozen=True)
class BlankPatches(PatchShape):
    """Gives zeros for cells, so that the results show where a patch was read."""

    version: str = harness.source_digest(__file__)

    def read(self, *arguments):
        return [simd.full(0, cell.dtype, cell.lanes) for cell in super().read(*arguments)]


@contextlib.contextmanager
def reading_zeros_from_patches():
    _dispatch.cache.clear()
    with mock.patch.object(planning, "PatchShape", BlankPatches):
        yield
    _dispatch.cache.clear()


def forward_loop(layout):
    return by_channels if layout.endswith("channels") else by_points


def fills(x):
    return np.arange(x.shape[1]) % 7 + 1


@pytest.mark.parametrize(
    ("layout", "rank", "mode", "padding", "dtype"),
    [
        ("planes", 2, "linear", "constant", "f4"),
        ("planes", 2, "linear", ("mirror", "wrap"), "u1"),
        ("planes", 1, "cubic", "wrap", "u8"),
        ("planes", 3, "linear", "border", ml_dtypes.bfloat16),
        ("planes", 2, "nearest", "constant", ">f8"),
        ("strided planes", 2, "linear", "reflection", "f8"),
        ("2 together", 2, "linear", "border", "u1"),
        ("2 together", 1, "cubic", "constant", ">f2"),
        ("3 together", 2, "linear", "constant", "u1"),
        ("3 together", 2, "linear", ("wrap", "constant"), "f4"),
        ("3 together", 2, "nearest", "mirror", "u1"),
        ("4 together", 2, "cubic", "constant", "f4"),
        ("3 reversed", 2, "linear", "constant", "u1"),
        ("4 together", 2, "linear", "constant", "u1"),
        ("channels", 2, "linear", "constant", "f4"),
        ("channels", 2, "linear", "wrap", "u1"),
        ("channels", 2, "cubic", "mirror", "i2"),
        ("channels", 3, "nearest", "constant", "u1"),
        ("strided channels", 1, "linear", "constant", "i8"),
    ],
)
@few
@given(data=st.data(), seed=seeds)
def test_points(target, guarded, layout, rank, mode, padding, dtype, data, seed):
    x = data.draw(images(rank, dtype, layout, special=mode != "cubic"))
    points = every_kind_of_point(seed, x.shape[2:], data.draw(st.integers(150, 250)))
    with reaching(forward_loop(layout)):
        got = fp.sample(x, points.astype("f4"), mode=mode, padding_mode=padding, fill=fills(x))
    assert_close(got, reference.sample(x, points, mode, padding, fills(x)), dtype)


@pytest.mark.parametrize(
    ("layout", "rank", "mode", "padding", "dtype"),
    [
        ("planes", 2, "linear", "zeros", "f4"),
        ("planes", 3, "nearest", "reflection", "i2"),
        ("batch last", 2, "linear", "border", "f8"),
        ("3 together", 2, "linear", "zeros", "u1"),
        ("planes", 1, "cubic", "reflection", "f4"),
        ("channels", 2, "linear", "reflection", "f4"),
    ],
)
@few
@given(data=st.data(), aligned=st.booleans(), width=st.integers(1, 70), strided=st.booleans())
def test_grids(target, guarded, layout, rank, mode, padding, dtype, data, aligned, width, strided):
    x = data.draw(images(rank, dtype, layout, special=mode != "cubic"))
    reach = data.draw(st.sampled_from([0.7, 1.2, 5]))
    grid = data.draw(point_clouds((len(x), 3, width, rank), -reach, reach))
    stored = grid.astype("f4", order="F" if strided else "C")
    with reaching(forward_loop(layout)):
        got = fp.grid_sample(x, stored, mode=mode, padding_mode=padding, align_corners=aligned)
    assert_close(got, reference.grid_sample(x, grid, mode, padding, aligned), dtype)


@pytest.mark.parametrize(
    ("layout", "mode", "padding", "dtype", "projective"),
    [
        ("planes", "linear", "constant", "f4", False),
        ("3 together", "linear", "border", "u1", True),
        ("planes", "nearest", "wrap", "f4", False),
        ("channels", "linear", "reflection", "f8", True),
    ],
)
@few
@given(data=st.data(), seed=seeds)
def test_matrices_over_several_tiles(
    target, guarded, layout, mode, padding, dtype, projective, data, seed
):
    x, size = data.draw(images(2, dtype, layout)), (35, 131)
    rng = np.random.default_rng(seed)
    matrices = rng.uniform(-1, 1, (len(x), 3, 3)) * [[0.4, 0.2, 9], [0.4, 0.2, 9], [5e-3, 3e-3, 0]]
    matrices = (matrices + np.diag([0, 0, 1]))[:, : 2 + projective]
    warp = fp.warp_perspective if projective else fp.warp_affine
    with reaching(forward_loop(layout)):
        got = warp(x, matrices, size, mode=mode, padding_mode=padding, fill=3)
    pairs = zip(x, matrices, strict=True)
    want = [
        reference.sample(item, reference.mapped(m, size), mode, padding, 3) for item, m in pairs
    ]
    assert_close(got, np.stack(want), dtype)


@pytest.mark.parametrize(
    ("mode", "dtype"), [("linear", "f4"), ("linear", "f8"), ("nearest", "f4"), ("cubic", "f4")]
)
@few
@given(slope=st.floats(-0.1, 0.1), zoom=st.floats(0.9, 1.1), width=st.integers(36, 90))
def test_smooth_warps_read_patches(target, guarded, mode, dtype, slope, zoom, width):
    x = random_array(0, (3, 12, width), dtype, special=mode == "linear")
    shape = PatchShape.best(x.dtype, TAPS[mode])
    if shape and shape.lanes > 8 and not shape.permutes:  # its points may drift by one cell only
        slope, zoom = slope / 4, 1 + (zoom - 1) / 4
    rows, columns = np.indices((14, 96)) - 1
    points = np.rint(64 * np.array([rows + slope * columns, zoom * columns])) / 64
    want = reference.sample(x, points, mode, "constant", 5)
    assert_close(fp.sample(x, points.astype("f4"), mode=mode, fill=5), want, dtype)
    if shape and shape.pays(len(x)):
        with reading_zeros_from_patches():
            blank = fp.sample(np.ones_like(x), points.astype("f4"), mode=mode, fill=1) == 0
        assert blank.mean() > 0.05


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 1, 3, 2), (3, 2, 1, 0)])
def test_displacements_over_several_tiles(target, guarded, order):
    x = random_array(0, (2, 3, 37, 150), "f4", special=True)
    flow = np.random.default_rng(0).integers(-40, 40, (2, 2, 1, 37, 150)) / 16
    got = fp.warp(x, [in_order(each.astype("f4"), order) for each in flow], fill=2)
    positions = np.indices((37, 150))[:, None] + flow[:, :, 0]
    want = [reference.sample(x[n], positions[:, n], "linear", "constant", 2) for n in range(2)]
    assert_close(got, np.stack(want), "f4")


@pytest.mark.parametrize(
    ("layout", "mode", "padding", "dtype", "kind"),
    [
        ("planes", "linear", "constant", "f4", "nan"),
        ("planes", "cubic", "border", "f4", "mask"),
        ("3 together", "linear", "wrap", "u1", "mask"),
        ("2 together", "nearest", "constant", "i2", "nodata"),
        ("channels", "linear", "constant", "i8", "nodata"),
        ("strided channels", "linear", "constant", "f8", "mask"),
    ],
)
@few
@given(data=st.data(), seed=seeds)
def test_holes(target, guarded, layout, mode, padding, dtype, kind, data, seed):
    x = data.draw(images(2, dtype, layout))
    holes = laid_out(np.random.default_rng(seed).random(x.shape) < 0.15, layout)
    points, marker = every_kind_of_point(seed, x.shape[2:]), -9999 if kind == "nodata" else np.nan
    fill = np.where(np.arange(x.shape[1]) % 2 | (kind == "mask"), 3, marker)
    want = reference.sample_around_holes(x, holes, points, mode, padding, fill, fill != 3)
    options = {"nan": {"skipna": True}, "nodata": {"nodata": marker}}.get(kind, {})
    if options or x.dtype.kind == "f":
        x[holes] = marker
    x = x if options else np.ma.MaskedArray(x, holes)
    with reaching(forward_loop(layout)):
        got = fp.sample(
            x, points.astype("f4"), mode=mode, padding_mode=padding, fill=fill, **options
        )
    missing = np.isnan(want)
    assert_array_equal(np.isnan(got) | (got == marker) if options else got.mask, missing)
    assert_close(np.asarray(got)[~missing], want[~missing], dtype)


@pytest.mark.parametrize(
    ("layout", "rank", "mode", "padding", "dtype"),
    [
        ("planes", 2, "linear", "constant", "f4"),
        ("strided planes", 1, "cubic", "wrap", "f8"),
        ("3 together", 2, "linear", "mirror", "f4"),
        ("channels", 2, "linear", "constant", "f4"),
        ("strided channels", 1, "cubic", "border", "f8"),
        ("planes", 3, "nearest", "constant", "f4"),
    ],
)
@few
@given(data=st.data(), seed=seeds)
def test_gradients(target, guarded, layout, rank, mode, padding, dtype, data, seed):
    x = data.draw(images(rank, dtype, layout))
    points = every_kind_of_point(seed, x.shape[2:], data.draw(st.integers(150, 250)))
    upstream = random_array(seed, (*x.shape[:2], points.shape[1]), dtype)
    with reaching(image_gradient, *[coordinate_gradient] * (mode != "nearest")):
        got = fp.grad.sample(
            upstream, x, points.astype(dtype), mode=mode, padding_mode=padding, fill=fills(x)
        )
    wanted = reference.gradients(upstream, x, points, mode, padding, fills(x))
    for each, want in zip(got, wanted, strict=True):
        assert_close(each, want, dtype, scale=100)


@pytest.mark.parametrize(("layout", "channels", "rows"), [("planes", 2, 3), ("channels", 5, 2)])
def test_gradient_of_a_matrix_over_several_tiles(target, guarded, layout, channels, rows):
    x, size = laid_out(random_array(0, (2, channels, 20, 30), "f4"), layout), (35, 131)
    upstream = random_array(1, (2, channels, *size), "f4")
    matrix = np.array([[0.513, 0.0317, -1.0037], [0.1103, 0.2371, -2.0011], [1e-3, 2e-3, 1]])[:rows]
    pull_back = fp.grad.warp_affine if rows == 2 else fp.grad.warp_perspective
    with reaching(coordinate_gradient):
        got = pull_back(upstream, x, matrix, size, wrt="matrix")
    positions, index = reference.mapped(matrix, size), np.array([*np.indices(size), np.ones(size)])
    _, slopes = reference.gradients(upstream, x, positions, "linear", "constant")
    if rows == 3:
        slopes = [*slopes, -(slopes * positions).sum(0)] / np.tensordot(matrix[2], index, 1)
    want = np.einsum("iyx,jyx->ij", slopes, index)
    assert_allclose(got, want, atol=1e-5 * np.abs(want).max())


@pytest.mark.parametrize(("layout", "dtype"), [("planes", "f4"), ("3 together", "u1")])
def test_wild_coordinates_stay_inside(target, guarded, layout, dtype):
    x, rng = laid_out(np.full((1, 3, 9, 40), 5, dtype), layout), np.random.default_rng(0)
    wild = [
        np.nan,
        np.inf,
        -np.inf,
        3e38,
        -3e38,
        2**31,
        -(2**31),
        2**20,
        -(2**19),
        2**16,
        0,
        1,
        0.3,
    ]
    points, options = rng.choice(wild, (2, 300)).astype("f4"), {"fill": 5}
    assert_allclose(fp.sample(x, points, **options), 5, rtol=1e-6)
    for matrix in rng.choice(wild, (20, 3, 3)):
        assert_allclose(fp.warp_affine(x, matrix[:2], **options), 5, rtol=1e-6)
        assert_allclose(fp.warp_perspective(x, matrix, **options), 5, rtol=1e-6)


@pytest.mark.parametrize("layout", ["planes", "channels"])
def test_threads_change_no_bit(layout):
    x = laid_out(random_array(0, (2, 70, 20, 30), "f4"), layout)
    grid = np.random.default_rng(0).uniform(-1.1, 1.1, (2, 41, 67, 2)).astype("f4")

    def results():
        values = fp.grid_sample(x, grid)
        return values, *fp.grad.grid_sample(values, x, grid)

    with harness.guarding():
        alone = results()
    with harness.sharing():
        for got, want in zip(results(), alone, strict=True):
            assert_array_equal(got, want)
    assert_allclose(alone[0], reference.grid_sample(x, grid, "linear", "zeros", False), atol=1e-4)


@pytest.mark.parametrize("layout", ["planes", "3 together", "3 reversed"])
def test_bytes_are_close_and_alike_in_any_layout(layout):
    rng = np.random.default_rng(0)
    x, points = 255 * rng.integers(0, 2, (1, 3, 30, 40), "u1"), rng.uniform(1, 28, (2, 9000))
    got = fp.sample(laid_out(x, layout), points.astype("f4"))
    assert_close(got, reference.sample(x, points.astype("f4"), "linear", "constant"), "u1")
    assert_array_equal(got, fp.sample(np.asfortranarray(x), points.astype("f4")))


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("spatial", [(5,), (4, 1), (3, 4, 6), (7, 35), (2, 9000)])
def test_affine_grid(target, guarded, spatial, aligned):
    rank = len(spatial)
    theta = random_array(0, (2, rank, rank + 1), "f4")
    edges = [1 if aligned and n > 1 else 1 - 1 / n for n in spatial]
    axes = np.meshgrid(
        *(np.linspace(-e, e, n) for e, n in zip(edges, spatial, strict=True)), indexing="ij"
    )
    want = np.einsum("nij,j...->n...i", theta, [*axes[::-1], np.ones(spatial)])
    got = fp.affine_grid(np.asfortranarray(theta), (2, 3, *spatial), align_corners=aligned)
    assert_close(got, want, theta.dtype)


@pytest.mark.parametrize("layout", ["planes", "3 together"])
def test_points_on_whole_pixels_copy_their_cells(target, guarded, layout):
    x = laid_out(random_array(0, (1, 3, 70, 70), "f4", special=True), layout)
    quarter_turn = [[0, 1, 0], [-1, 0, 69]]
    with reaching(by_points):
        assert_array_equal(fp.warp_affine(x, quarter_turn), np.rot90(x, axes=(2, 3)))
        widened = fp.warp_affine(x[0, 0], quarter_turn, dtype="f8")
    assert_array_equal(widened, np.rot90(x[0, 0]).astype("f8"), strict=True)
