"""Gradients against finite differences and the forward call's transpose."""

import numpy as np
import pytest
from harness import exhaustive
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from slopes import assert_slope, noise
from strategies import adaptive_cases, in_order, seeds, sliding_cases

import fastpool as fp

SHARED = st.sampled_from([(8,), (2, 2), (3, 3), (8, 9), (2, 3, 2)]).flatmap(sliding_cases)


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("max_pool", {}),
        ("avg_pool", {}),
        *exhaustive(
            ("min_pool", {"skipna": True}),
            ("sum_pool", {}),
            ("avg_pool", {"count_padding": True}),
            ("avg_pool", {"skipna": True, "min_count": 2}),
            ("lp_pool", {}),
            ("lp_pool", {"p": 1}),
            ("lp_pool", {"p": 2.5}),
            ("lp_pool", {"p": np.inf}),
        ),
    ],
)
@given(data=st.data(), seed=seeds)
def test_sliding(name, extra, data, seed):
    case = data.draw(SHARED if name == "avg_pool" and not extra else sliding_cases((24,)))
    x = in_order(noise(seed, np.empty(case.shape)), case.order)
    if "skipna" in extra:
        x[x > 1] = np.nan

    def forward(x):
        return getattr(fp, name)(x, case.size, **case.attributes, **extra)

    upstream = noise(seed + 2, forward(x))
    gradient = getattr(fp.grad, name)(upstream, x, case.size, **case.attributes, **extra)
    assert_slope(forward, x, upstream, gradient, seed)


@pytest.mark.parametrize(
    "name",
    ["adaptive_avg_pool", *exhaustive("adaptive_max_pool", "global_avg_pool", "global_max_pool")],
)
@given(case=adaptive_cases(), seed=seeds)
def test_adaptive(name, case, seed):
    x = in_order(noise(seed, np.empty(case.shape)), case.order)
    size = [case.size] if name.startswith("adaptive") else []
    upstream = noise(seed + 2, getattr(fp, name)(x, *size))
    gradient = getattr(fp.grad, name)(upstream, x, *size)
    assert_slope(lambda x: getattr(fp, name)(x, *size), x, upstream, gradient, seed)
    assert all(
        a == b for a, b, n in zip(gradient.strides, x.strides, x.shape, strict=True) if n > 1
    )


def test_max_takes_the_indices_that_it_is_given():
    x, upstream = np.float32([[9, 1, 9, 1]]), np.float32([[10, 20, 30]])
    got = fp.grad.max_pool(upstream, x, (2,), stride=1, indices=[[1, 1, -1]])
    assert_array_equal(got, np.float32([[0, 30, 0, 0]]), strict=True)


def test_unpool_gives_each_duplicate_the_gradient():
    got = fp.grad.max_unpool([[1.0, 2.0, 3.0]], np.float32([[5, 6, 7]]), [[2, 0, 2]], (3,))
    assert_array_equal(got, np.float32([[3, 1, 3]]), strict=True)


def test_halves_add_up_in_float32():
    x = np.ones(3000, "f2")
    assert fp.grad.sample(x, x, [np.zeros(3000, "f2")], wrt="x")[0] == np.float16(3000)
    assert fp.grad.sum_pool(np.ones(5999, "f2"), x, 3000, stride=1, padding=2999)[0] == np.float16(
        3000
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("max_pool", [(2, 2)]),
        ("avg_pool", [(2, 2)]),
        ("global_avg_pool", []),
        ("warp", [(0.5, 0.5)]),
        ("grid_sample", [np.zeros((1, 3, 3, 2))]),
        ("warp_affine", [np.eye(2, 3)]),
    ],
)
def test_refusals(name, arguments):
    x, gradient = np.zeros((1, 2, 4, 4)), getattr(fp.grad, name)
    with pytest.raises(ValueError, match=rf"grad.{name}: grad_output has shape \(5,\)"):
        gradient(np.zeros(5), x, *arguments)
    with pytest.raises(TypeError, match="x has dtype int64, but only floats"):
        gradient(np.zeros(5), x.astype("i8"), *arguments)


def test_windows_of_padding_alone_pass_nothing_to_a_lone_cell():
    got = fp.grad.sum_pool([1.0, 2.0, 4.0, 8.0], [0.0], 2, stride=1, padding=2)
    assert_array_equal(got, [6])
