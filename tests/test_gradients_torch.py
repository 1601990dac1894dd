"""Gradients against torch's autograd. The data is coarse, so ties and whole pixels are common."""

import numpy as np
import pytest
from harness import exhaustive
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from strategies import adaptive_cases, images, random_array, seeds

import fastpool as fp

torch = pytest.importorskip("torch")
F = torch.nn.functional


def autograd(function, *arrays):
    """Give a random upstream gradient, and what torch makes of it for each array."""
    tensors = [torch.tensor(np.ascontiguousarray(array), requires_grad=True) for array in arrays]
    result = function(*tensors)
    upstream = random_array(7, result.shape, arrays[0].dtype)
    return upstream, [
        g.numpy() for g in torch.autograd.grad(result, tensors, torch.tensor(upstream))
    ]


def assert_close(got, want):
    assert_allclose(got, want, rtol=1e-4, atol=1e-5 * (1 + np.abs(want).max()), strict=True)


@pytest.mark.parametrize("size", [(3, 3), *exhaustive([3], [2, 2, 2])])
@given(
    data=st.data(),
    stride=st.integers(1, 3),
    padding=st.integers(0, 1),
    ceil=st.booleans(),
    counted=st.booleans(),
)
def test_sliding(size, data, stride, padding, ceil, counted):
    x, rank = data.draw(images(len(size), "f4")), len(size)
    assume(min(x.shape[2:]) >= size[0])
    options = {"stride": stride, "padding": padding, "ceil_mode": ceil}
    upstream, (want,) = autograd(lambda x: getattr(F, f"max_pool{rank}d")(x, size, **options), x)
    assert_close(fp.grad.max_pool(upstream, x, size, **options), want)
    average = getattr(F, f"avg_pool{rank}d")
    upstream, (want,) = autograd(
        lambda x: average(x, size, count_include_pad=counted, **options), x
    )
    assert_close(fp.grad.avg_pool(upstream, x, size, count_padding=counted, **options), want)
    x = x * (x > 2)  # so that some windows have a norm of zero
    upstream, (want,) = autograd(lambda x: getattr(F, f"lp_pool{rank}d")(x, 2, size[0], stride), x)
    assert_close(fp.grad.lp_pool(upstream, x, size, stride=stride), want)


@pytest.mark.parametrize("kind", ["avg", "max"])
@given(case=adaptive_cases(), seed=seeds)
def test_adaptive(kind, case, seed):
    x = case.array(seed, "f8")
    theirs = getattr(F, f"adaptive_{kind}_pool{len(case.size)}d")
    upstream, (want,) = autograd(lambda x: theirs(x, case.size), x)
    assert_close(getattr(fp.grad, f"adaptive_{kind}_pool")(upstream, x, case.size), want)
