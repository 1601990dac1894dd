"""Compares a front end with its framework, and draws the cases for that."""

import inspect
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import strategies as st
from strategies import channels_last, random_array, seeds

RANKS = [1, 2, 3]
# Each rank compiles kernels of its own, so the quick tests keep to one.
ranks = pytest.mark.parametrize(
    "rank", [pytest.param(n, marks=() if n == 2 else pytest.mark.exhaustive) for n in RANKS]
)
SIZES = {1: [3], 2: [3, 2], 3: [2, 2, 3]}  # fixed, since each size compiles kernels of its own
PADDING_MODES = ["zeros", "border", "reflection"]


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def assert_same(ours, theirs, tolerance=2e-5):
    """Compare the count of outputs, and each one's type, shape, dtype and values."""
    for got, expected in zip(as_tuple(ours), as_tuple(theirs), strict=True):
        expected = np.asarray(expected)
        assert type(got) is np.ndarray
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, expected)
        else:
            wide = got.astype(float), expected.astype(float)
            np.testing.assert_allclose(*wide, rtol=tolerance, atol=tolerance)


class Peer:
    """Makes each call twice: on a front end, and on its framework with arrays made tensors."""

    def __init__(self, front_end, frameworks, tensor, errors):
        self.front_end, self.frameworks = front_end, frameworks
        self.tensor, self.errors = tensor, errors

    def function(self, name):
        return next(getattr(module, name) for module in self.frameworks if hasattr(module, name))

    def call(self, name, *arguments, **keywords):
        def convert(value):
            return self.tensor(value) if isinstance(value, np.ndarray) else value

        keywords = {key: convert(value) for key, value in keywords.items()}
        return self.function(name)(*map(convert, arguments), **keywords)

    def same(self, name, /, *arguments, tolerance=2e-5, **keywords):
        ours = getattr(self.front_end, name)(*arguments, **keywords)
        assert_same(ours, self.call(name, *arguments, **keywords), tolerance)

    def same_or_refused(self, name, /, *arguments, **keywords):
        try:
            theirs = self.call(name, *arguments, **keywords)
        except self.errors:
            self.refused(name, "", *arguments, **keywords)
        else:
            assert_same(getattr(self.front_end, name)(*arguments, **keywords), theirs)

    def refused(self, name, word, /, *arguments, **keywords):
        """Both refuse, and our message names the function and holds `word`."""
        with pytest.raises(self.errors):
            self.call(name, *arguments, **keywords)
        with pytest.raises((ValueError, TypeError), match=f"^{name}: .*{word}"):
            getattr(self.front_end, name)(*arguments, **keywords)


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def ones(*shape):
    return np.ones(shape, np.float32)


def each(rank, elements):
    return st.lists(elements, min_size=rank, max_size=rank)


@st.composite
def batches(draw, rank, least=1, special=False):
    """Draw a float32 (N, C, *spatial) array in either memory order."""
    lengths = draw(each(rank, st.integers(least, least + {1: 40, 2: 14, 3: 6}[rank])))
    shape = draw(st.integers(1, 2)), draw(st.sampled_from([1, 3, 18])), *lengths
    x = random_array(draw(seeds), shape, np.float32, special)
    return channels_last(x) if draw(st.booleans()) else x


class Window(NamedTuple):
    size: list
    stride: list
    before: list
    after: list
    dilation: list


@st.composite
def windows(draw, rank):
    """Draw window attributes whose padding is less than the size."""
    size = SIZES[rank]
    before, after = ([draw(st.integers(0, k - 1)) for k in size] for _ in range(2))
    dilation = draw(each(rank, st.sampled_from([1, 1, 2])))
    return Window(size, draw(each(rank, st.integers(1, 4))), before, after, dilation)


@st.composite
def samplings(draw, rank):
    """Draw an input, and a grid that reaches well outside it."""
    x = draw(batches(rank, least=2))
    shape = len(x), *draw(each(rank, st.integers(1, 6))), rank
    return x, np.random.default_rng(draw(seeds)).uniform(-2.5, 2.5, shape).astype(np.float32)


@st.composite
def affine_maps(draw, rank):
    """Draw matrices, and a size with no axis of length 1, on which the frameworks disagree."""
    size = [draw(st.integers(1, 3)), 2, *draw(each(rank, st.integers(2, 9)))]
    return random_array(draw(seeds), (size[0], rank, rank + 1), np.float32), size
