"""Random arrays, layouts and window attributes."""

from typing import NamedTuple

import numpy as np
import reference
from hypothesis import assume, settings
from hypothesis import strategies as st

seeds = st.integers(0, 2**32 - 1)
thorough = settings(max_examples=2 * settings().max_examples)


def in_order(x, order):
    """Copy an array so that `order` lists its axes from the slowest to the fastest."""
    return np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))


def channels_last(x):
    return in_order(x, [0, *range(2, x.ndim), 1])


def random_array(seed, shape, dtype, special=False):
    """Draw values with many ties, and if `special` some NaN and infinities."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.3
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.choice(rng.integers(limits.min, limits.max, 9, dtype, endpoint=True), shape)
    x = np.array(rng.integers(-40, 40, shape) / 8)
    if special:
        odd = rng.random(shape) < 0.04
        x[odd] = rng.choice([np.nan, np.inf, -np.inf], odd.sum())
    return x.astype(dtype)


class Case(NamedTuple):
    shape: tuple
    order: list
    size: tuple
    attributes: dict
    windows: dict

    def array(self, seed, dtype, special=False):
        return in_order(random_array(seed, self.shape, dtype, special), self.order)


@st.composite
def layouts(draw, rank, lengths):
    """Draw (shape, memory order, pooled axes), with few or many channels, first or last."""
    others = [draw(st.integers(1, 3)), draw(st.sampled_from([1, 2, 3, 5, 19, 70]))]
    shape = [*others, *(draw(lengths) for _ in range(rank))]
    usual = [list(range(rank + 2)), [0, *range(2, rank + 2), 1]]
    order = draw(st.sampled_from(usual) | st.permutations(range(rank + 2)))
    return tuple(shape), order, tuple(range(2, rank + 2))


@st.composite
def sliding_cases(draw, sizes=None, ranks=(1, 2, 3)):
    """Draw a pooling. Fixing `sizes` bounds the number of kernels that a test compiles."""
    rank = len(sizes) if sizes else draw(st.sampled_from(ranks))
    longest = {1: 150, 2: 40, 3: 9}.get(rank, 5)
    shape, order, axes = draw(layouts(rank, st.integers(1, longest)))
    size = sizes or tuple(draw(st.integers(1, max(longest // 3, 3))) for _ in axes)
    stride = tuple(draw(st.sampled_from([1, 1, 2, 3, k])) for k in size)
    dilation = tuple(draw(st.sampled_from([1, 1, 1, 2, 3])) for _ in axes)
    padding = [(draw(st.integers(0, k + 1)), draw(st.integers(0, k + 1))) for k in size]
    ceil_mode = draw(st.booleans())
    windows = {
        axis: reference.sliding(shape[axis], k, s, *pads, d, ceil_mode)
        for axis, k, s, pads, d in zip(axes, size, stride, padding, dilation, strict=True)
    }
    assume(all(windows.values()))
    attributes = {
        "stride": stride,
        "dilation": dilation,
        "padding": padding,
        "ceil_mode": ceil_mode,
    }
    return Case(shape, order, size, attributes, windows)


@st.composite
def adaptive_cases(draw):
    rank = draw(st.integers(1, 3))
    longest = {1: 300, 2: 40, 3: 9}[rank]
    shape, order, axes = draw(layouts(rank, st.integers(1, longest)))
    size = tuple(draw(st.integers(1, 3) | st.integers(1, longest)) for _ in axes)
    windows = {axis: reference.adaptive(shape[axis], n) for axis, n in zip(axes, size, strict=True)}
    return Case(shape, order, size, {}, windows)


@st.composite
def images(draw, rank, dtype, special=False):
    """Draw an (N, C, *spatial) array in any memory order."""
    lengths = st.integers(1, 4) | st.integers(4, {1: 99, 2: 40, 3: 7}[rank])
    shape, order, _ = draw(layouts(rank, lengths))
    return in_order(random_array(draw(seeds), shape, dtype, special), order)
