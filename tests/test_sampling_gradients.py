"""The gradients of sampling, against finite differences and torch's autograd."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sampling_strategies import exhaustive, images, point_clouds, point_shapes
from slopes import assert_slope, noise
from strategies import in_order, random_array, seeds

import fastpool as fp


@pytest.mark.parametrize(
    ("rank", "mode", "padding"),
    [
        (1, "cubic", "border"),
        (2, "linear", "constant"),
        (2, "cubic", "wrap"),
        (3, "linear", "reflection"),
        (1, "nearest", "constant"),
    ],
)
@given(data=st.data(), seed=seeds)
def test_sample(rank, mode, padding, data, seed):
    x = data.draw(images(rank, "f8"))
    points = data.draw(point_clouds((*data.draw(point_shapes), rank), -4, max(x.shape[2:]) + 3))
    points = np.moveaxis(points, -1, 0) + 0.02  # off the kinks
    options = {"mode": mode, "padding_mode": padding, "fill": 3}
    upstream = noise(seed + 2, fp.sample(x, points, **options))
    of_x, of_points = fp.grad.sample(upstream, x, points, **options)
    assert_slope(lambda x: fp.sample(x, points, **options), x, upstream, of_x, seed)
    assert_slope(lambda points: fp.sample(x, points, **options), points, upstream, of_points, seed)


@pytest.mark.parametrize(
    ("rank", "mode", "padding"),
    [
        (2, "bilinear", "zeros"),
        (2, "bilinear", "reflection"),
        exhaustive(2, "bicubic", "reflection"),
        (2, "nearest", "zeros"),
        exhaustive(3, "bilinear", "border"),
    ],
)
@given(data=st.data(), aligned=st.booleans(), reach=st.sampled_from([0.8, 3]))
def test_grids_agree_with_torch(rank, mode, padding, data, aligned, reach):
    torch, x = pytest.importorskip("torch"), data.draw(images(rank, "f4"))
    grid = data.draw(point_clouds((len(x), *[3] * (rank - 1), 11, rank), -reach, reach))
    grid, options = (
        grid.astype("f4"),
        {"mode": mode, "padding_mode": padding, "align_corners": aligned},
    )
    tensors = [torch.tensor(array, requires_grad=True) for array in (x, grid)]
    result = torch.nn.functional.grid_sample(*tensors, **options)
    upstream = random_array(7, result.shape, "f4")
    wanted = torch.autograd.grad(result, tensors, torch.tensor(upstream))
    for got, want in zip(fp.grad.grid_sample(upstream, x, grid, **options), wanted, strict=True):
        assert_allclose(got, want.numpy(), 1e-4, 1e-5 * (1 + want.abs().max().item()), strict=True)


@given(seed=seeds, order=st.permutations(range(3)), count=st.integers(1, 3))
def test_any_memory_order_and_few_points(seed, order, count):
    x = in_order(noise(seed, np.empty((2, 5, 6))), order)
    points, upstream = (
        3 * noise(seed + 2, np.empty((1, count))),
        noise(seed + 3, np.empty((2, 5, count))),
    )
    of_x, of_points = fp.grad.sample(upstream, x, points, fill=3)
    assert of_x.strides == x.strides
    assert_slope(lambda x: fp.sample(x, points, fill=3), x, upstream, of_x, seed)
    assert_slope(lambda points: fp.sample(x, points, fill=3), points, upstream, of_points, seed)


def test_halves_add_up_in_float32():
    x = np.ones(3000, "f2")
    assert fp.grad.sample(x, x, [np.zeros(3000, "f2")], wrt="x")[0] == np.float16(3000)


@pytest.mark.parametrize(("rank", "mode"), [(1, "linear"), exhaustive(3, "cubic")])
def test_grids_that_torch_lacks(rank, mode):
    x = noise(0, np.empty((2, 3, *[5] * rank)))
    grid = np.broadcast_to(noise(1, np.empty((1, 20, rank))), (2, 20, rank))
    upstream = noise(2, np.empty((2, 3, 20)))
    of_x, of_grid = fp.grad.grid_sample(upstream, x, grid, mode=mode)
    assert_slope(lambda x: fp.grid_sample(x, grid, mode=mode), x, upstream, of_x, 3)
    assert_slope(lambda grid: fp.grid_sample(x, grid, mode=mode), grid, upstream, of_grid, 3)
    assert_array_equal(fp.grad.grid_sample(upstream, x, grid, mode=mode, wrt="grid"), of_grid)


def test_warp_sums_over_what_was_broadcast():
    x = noise(0, np.empty((2, 9, 21, 3)))
    upstream, down, across = noise(1, x), noise(2, np.empty(21)), noise(3, np.empty((2, 9, 21, 1)))
    of_x, (of_down, of_across) = fp.grad.warp(upstream, x, (down, across), axis=(1, 2))
    assert_slope(lambda x: fp.warp(x, (down, across), axis=(1, 2)), x, upstream, of_x, 4)
    assert_slope(lambda down: fp.warp(x, (down, across), axis=(1, 2)), down, upstream, of_down, 4)
    assert_slope(
        lambda across: fp.warp(x, (down, across), axis=(1, 2)), across, upstream, of_across, 4
    )


def test_affine_maps():
    x, matrix = noise(0, np.empty((9, 2, 21))), np.eye(2, 3) + 0.1 * noise(1, np.empty((2, 3)))
    upstream = noise(2, fp.warp_affine(x, matrix, (7, 8), axis=(2, 0)))
    of_x, of_matrix = fp.grad.warp_affine(upstream, x, matrix, (7, 8), axis=(2, 0))
    assert_slope(lambda x: fp.warp_affine(x, matrix, (7, 8), axis=(2, 0)), x, upstream, of_x, 3)
    assert_slope(
        lambda m: fp.warp_affine(x, m, (7, 8), axis=(2, 0)), matrix, upstream, of_matrix, 3
    )
    theta, size = noise(4, np.empty((2, 3, 4))), (2, 1, 3, 4, 5)
    upstream = noise(5, fp.affine_grid(theta, size))
    of_theta = fp.grad.affine_grid(upstream, theta, size)
    assert_slope(lambda theta: fp.affine_grid(theta, size), theta, upstream, of_theta, 6)


@pytest.mark.parametrize("size", [(1, 1), (1, 5), (5, 1), (0, 5)])
def test_a_matrix_for_a_thin_result(size):
    x, matrix = noise(0, np.empty((6, 7))), np.array([[0.9, 0.1, 0.3], [0.2, 0.8, 0.45]])
    upstream = noise(1, np.empty(size))
    gradient = fp.grad.warp_affine(upstream, x, matrix + 0.003, size, wrt="matrix")
    assert_slope(lambda m: fp.warp_affine(x, m, size), matrix + 0.003, upstream, gradient, 2)


def test_gradient_of_one_point_in_many_planes():
    of_x = fp.grad.sample(np.ones((5, 1)), np.ones((5, 3)), [[0.25]], wrt="x")
    assert of_x.tolist() == [[0.75, 0.25, 0]] * 5


@pytest.mark.parametrize("projective", [False, True])
@pytest.mark.parametrize("items", [(), (1,), (2,)])
def test_gradient_of_a_matrix(projective, items):
    rng, name = np.random.default_rng(0), "warp_perspective" if projective else "warp_affine"
    x, upstream = rng.random((2, 3, 9, 8)), rng.random((2, 3, 6, 7))
    matrix = (np.eye(3) + rng.uniform(-0.05, 0.05, (*items, 3, 3)))[..., : 2 + projective, :]
    options = {"axis": (3, 2), "mode": "cubic", "fill": [1, 2, 3]}
    of_x, of_matrix = getattr(fp.grad, name)(upstream, x, matrix, (7, 6), **options)

    def loss(x, matrix):
        return (getattr(fp, name)(x, matrix, (7, 6), **options) * upstream).sum()

    way, nudge = rng.random(x.shape), 1e-7 * rng.random(matrix.shape)
    assert_allclose(loss(x + way, matrix) - loss(x, matrix), (of_x * way).sum())
    rise = loss(x, matrix + nudge) - loss(x, matrix - nudge)
    assert_allclose(rise, 2 * (of_matrix * nudge).sum(), rtol=1e-5)
