"""Absurd attributes, and arrays too long for 32-bit offsets."""

import itertools
import resource
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safety.isolation import isolated

import fastpool as fp

LARGEST = 2**31 - 1
X = np.arange(1, 36, dtype="f4").reshape(5, 7)


def cap_memory():
    """Allow one more gigabyte, so that no table can have a row for each of 2**31 things."""
    fp.set_num_threads(1)
    if (sizes := Path("/proc/self/statm")).exists():
        cap = int(sizes.read_text().split()[0]) * resource.getpagesize() + 2**30
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))


def windows(length, size, stride, dilation, padding):
    """List each window's real positions, without visiting its other taps."""
    span = (size - 1) * dilation + 1
    starts = range(-padding, length + padding - span + 1, stride)
    if not 0 < len(starts) <= 2 * length + 2**20:
        return None
    return [[p for p in range(length) if p in range(s, s + span, dilation)] for s in starts]


@pytest.mark.parametrize("axis", [0, 1])
@isolated
def test_largest_attributes_give_the_answer_or_a_refusal(axis):
    cap_memory()
    answered = 0
    choices = [6, LARGEST], [1, LARGEST], [1, LARGEST // 5, LARGEST], [3, LARGEST // 2, LARGEST]
    for size, stride, dilation, padding in itertools.product(*choices):
        attributes = {"stride": stride, "dilation": dilation, "padding": padding, "axis": axis}
        cells = windows(X.shape[axis], size, stride, dilation, padding)
        if cells is None:
            with pytest.raises(ValueError, match=r"does not fit|would grow"):
                fp.sum_pool(X, size, **attributes)
            continue
        want = np.stack([X.take(np.array(real, int), axis).sum(axis) for real in cells], axis)
        assert_array_equal(fp.sum_pool(X, size, **attributes), want, err_msg=str(attributes))
        answered += 1
    assert answered


@isolated
def test_largest_windows():
    cap_memory()
    same = {"stride": 1, "padding": "same"}
    assert_array_equal(fp.max_pool(X, LARGEST, **same), np.full_like(X, 35))
    assert_array_equal(fp.avg_pool(X, LARGEST, **same), np.full_like(X, 18))
    assert_array_equal(fp.mode_pool(X, LARGEST, **same), np.full_like(X, 1))
    assert_array_equal(fp.max_pool(X, 7, dilation=LARGEST, **same), X)
    assert_array_equal(fp.block_reduce(X, LARGEST, np.min, -1), [[-1]])
    with pytest.raises(ValueError, match=r"2\*\*63 cells"):
        fp.max_pool(X[None], (LARGEST,) * 3, **same)


@isolated
def test_larger_attributes_are_refused():
    cap_memory()
    for value in 2**31, 2**63, 2**64, 10**30:
        for name in "size", "stride", "dilation", "padding":
            with pytest.raises(ValueError, match=f"{name} must be at most {LARGEST}"):
                fp.max_pool(X, **{"size": 2, name: value})
        with pytest.raises(ValueError, match="block_size must be at most"):
            fp.block_reduce(X, value)
    for value in LARGEST, 2**31, 2**63:
        for call in (
            lambda size: fp.adaptive_avg_pool(X, size),
            lambda size: fp.max_unpool(X, np.zeros(X.shape, int), size),
            lambda size: fp.warp_affine(X, np.eye(2, 3), size),
            lambda size: fp.affine_grid([np.eye(2, 3)], (1, 1, size, size)),
        ):
            with pytest.raises(ValueError, match=r"size|no array can hold"):
                call(value)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(2**31 + 4096,), (2**16 + 2, 2**15), (2**16 + 2, 2**9, 64)])
@isolated
def test_pooling_over_2_to_the_31_elements(shape):
    x = np.zeros(shape, "u1")
    x.flat[[5, 2**31 - 1, x.size - 1]] = 1, 2, 3
    axis = tuple(range(min(x.ndim, 2)))

    halved = fp.max_pool(x, 2, axis=axis)
    places = np.unravel_index([5, 2**31 - 1, x.size - 1], shape)
    places = tuple(place // (2 if a in axis else 1) for a, place in enumerate(places))
    assert (halved[places].tolist(), np.count_nonzero(halved)) == ([1, 2, 3], 3)

    dilated = fp.max_pool(x, 15, stride=1, padding="same", axis=axis)
    assert (dilated.flat[0 if x.ndim < 3 else 5], dilated.flat[x.size - 1]) == (1, 3)
    assert np.count_nonzero(dilated == 3) == 8 ** len(axis)

    value, index = fp.global_max_pool(x, axis=range(x.ndim), return_indices=True)
    assert (value.item(), index.item()) == (3, x.size - 1)
    assert fp.global_avg_pool(x, axis=range(x.ndim)).item() == 6 / x.size


@pytest.mark.slow
@isolated
def test_sampling_over_2_to_the_31_elements():
    height, width = 2**16 + 2, 2**15
    x = np.zeros((height, width), "u1")
    x[-2:, -2:] = [[10, 20], [30, 40]]
    corner = [height - 1.5, height - 1, 0], [width - 1.5, width - 1, 0]
    assert fp.sample(x, corner).tolist() == [25, 40, 0]
    assert fp.sample(x.ravel(), [[x.size - 1.5]]).tolist() == [35]
    assert fp.grid_sample(x[None, None], [[[[1, 1]]]], align_corners=True).item() == 40
    shifted = fp.warp_affine(x, [[1, 0, 1], [0, 1, 0]], mode="nearest")
    assert (shifted[-3:-1, -2:].tolist(), np.count_nonzero(shifted)) == ([[10, 20], [30, 40]], 4)
