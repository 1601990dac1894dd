"""A result that fits its dtype is not lost on the way: to overflow, underflow or drift."""

from decimal import Decimal

import ml_dtypes
import numpy as np
import pytest
from harness import exhaustive
from numpy.testing import assert_allclose, assert_array_equal
from strategies import channels_last

import fastpool as fp
import fastpool.torch as F


@pytest.mark.parametrize("dtype", ["f4", *exhaustive("f8", ml_dtypes.bfloat16)])
def test_mean_of_the_lowest_value(dtype):
    lowest = ml_dtypes.finfo(dtype).min
    x = np.full((1, 2, 30, 30), lowest, dtype)
    for got in (
        fp.avg_pool(x, (3, 3), stride=1, padding=1),
        fp.avg_pool(x, (11, 11), stride=1, skipna=True),
        fp.avg_pool(np.ma.MaskedArray(x), (2, 2)).filled(0),
        fp.adaptive_avg_pool(x, (7, 7)),
        fp.global_avg_pool(x),
        fp.block_reduce(x, (1, 1, 4, 4), np.mean, lowest),
    ):
        assert_allclose(got.astype("f8"), float(lowest), rtol=1e-15 if dtype == "f8" else 0)


def test_an_overflow_changes_no_other_window():
    x = np.random.default_rng(0).standard_normal((40, 50), np.float32)
    want = fp.avg_pool(x, 3, stride=1)
    x[:2, :2] = 3e38
    assert_array_equal(fp.avg_pool(x, 3, stride=1)[2:], want[2:])


def test_a_sum_that_comes_back_into_range():
    assert fp.sum_pool(np.float32([3e38, 3e38, 3e38, -3e38, -3e38]), 5).item() == np.float32(3e38)
    assert fp.sum_pool(np.float32([3e38, 3e38]), 2).item() == np.inf


def exact_norm(cells, p):
    return sum(abs(Decimal(float(cell))) ** Decimal(p) for cell in cells) ** (1 / Decimal(p))


CASES = [
    ("f4", 2, 1e30), ("f4", 2, 1e-30), ("f4", 2, 1e-21), ("f4", 1, 1e37), ("f4", 200, 255),
    ("f4", 128, 1e-3), ("f8", 2, 1e300), ("f8", 2, 1e-300), ("f8", 3, 1e-200), ("f8", 4.5, 1e200),
    ("f8", -3, 1e200), ("f8", -200, 1e-3), ("f8", 0.5, 1e300),
]  # fmt: skip


@pytest.mark.parametrize(("dtype", "p", "scale"), [*CASES[:2], *exhaustive(*CASES[2:])])
def test_norm_and_its_gradient(dtype, p, scale):
    x = (np.array([0.4, -1, 0.99, 0.5, 1e-3, 2e-3, -2.1e-3]) * scale).astype(dtype)
    upstream, tolerance = np.array([1, -2, 0, 3, 0.5], dtype), 1e-4 if dtype == "f4" else 1e-11
    norms = [exact_norm(x[start : start + 3], p) for start in range(5)]
    got = fp.lp_pool(x, 3, p=p, stride=1)
    assert_allclose(got, np.array(norms, dtype), rtol=tolerance, strict=True)
    want = np.zeros(7)
    for start, norm in enumerate(norms):
        for at in range(start, start + 3):
            slope = (abs(Decimal(float(x[at]))) / norm) ** Decimal(p - 1)
            want[at] += upstream[start] * float(slope) * np.sign(x[at])
    got = fp.grad.lp_pool(upstream, x, 3, p=p, stride=1)
    assert_allclose(got, want.astype(dtype), rtol=tolerance, atol=1e-30, strict=True)


def test_norms_of_integers_zeros_and_signed_cells():
    assert_allclose(fp.lp_pool([100, 255], 2, p=200), [255])
    assert fp.lp_pool(np.float32([0, 0, 1e-30, 0]), 2).tolist() == [0, np.float32(1e-30)]
    assert_allclose(F.lp_pool1d([[2e200, -1e200]], 3, 2), [[7 ** (1 / 3) * 1e200]])


def test_gradient_of_a_norm_that_itself_overflows():
    got = fp.grad.lp_pool(np.float32([1]), np.float32([3e38, 3e38]), 2)
    assert_allclose(got, np.float32([0.5**0.5] * 2), rtol=1e-6, strict=True)


@pytest.mark.parametrize("layout", [np.asarray, *exhaustive(channels_last)])
@pytest.mark.parametrize("channels", [3, *exhaustive(20)])
def test_mean_of_a_million_equal_values_is_that_value(layout, channels):
    rng = np.random.default_rng(0)
    for _ in range(3):
        values = rng.random((1, channels, 1, 1), np.float32)
        x = layout(np.tile(values, (1000, 1000)))
        for got in (
            fp.global_avg_pool(x),
            fp.adaptive_avg_pool(x, (1, 1)),
            fp.avg_pool(x, (1000, 1000)),
            fp.avg_pool(x, (999, 999), stride=1),
            fp.avg_pool(x, (999, 999)),
            fp.avg_pool(x.reshape(1, channels, -1), (10**6 - 5,), stride=1)[..., None],
        ):
            assert_array_equal(got, np.broadcast_to(values, got.shape), strict=True)


@pytest.mark.parametrize("shape", [(3, 1, 700_001), (40, 2, 20_001), (1, 70, 40_001)])
def test_long_float32_sums_are_exact_on_equal_cells_and_never_overflow(shape):
    x = np.full((shape[0], shape[2], shape[1]), 0.1, "f4")
    for value in 0.1, 3e38, -1e-42:
        x[:] = value
        assert (fp.global_avg_pool(x, axis=1) == np.float32(value)).all()
    x[:, 1:] = np.float32(3e38) * np.where(np.arange(shape[2] - 1) % 800 < 400, 1, -1)[:, None]
    x[:, 0] = 0
    assert (abs(fp.global_avg_pool(x, axis=1)) < 1e31).all()
