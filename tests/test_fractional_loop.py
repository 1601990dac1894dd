"""The loop of torch's fractional pooling against the NumPy reference, between guard pages."""

import harness
import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from strategies import channels_last, random_array

import fastpool.torch as F


def windows_along(length, size, count, sample):
    ratio = sample.dtype.type(length - size) / sample.dtype.type(max(count - 1, 1))
    starts = [int((n + sample) * ratio) - int(sample * ratio) for n in range(count - 1)]
    return [(list(range(start, start + size)), size) for start in [*starts, length - size]]


def expect(x, sizes, counts, samples, reduce):
    result = []
    for plane in np.ndindex(x.shape[:2]):
        own = samples[plane][::-1] if len(sizes) == 2 else samples[plane]
        windows = dict(enumerate(map(windows_along, x.shape[2:], sizes, counts, own)))
        result.append(reference.pool(x[plane], windows, reduce))
    return np.reshape(result, (*x.shape[:2], *counts))


def backwards(x):
    return np.repeat(x[..., ::-1], 2, -1)[..., ::-2]


@pytest.mark.parametrize(
    ("sizes", "dtype", "sample_dtype"),
    [((2, 3), "f4", "f4"), *harness.exhaustive(((2, 1, 3), ">f8", "f8"), ((3, 2), "u1", "f2"))],
)
def test_values_and_indices(target, guarded, sizes, dtype, sample_dtype):
    rank = len(sizes)
    pool = getattr(F, f"fractional_max_pool{rank}d_with_indices")
    for lengths, counts in ((4, 4, 5), (1, 1, 1)), ((7, 9, 40), (3, 5, 27)):
        x = random_array(0, (2, 3, *lengths[-rank:]), dtype, special=dtype != "u1")
        samples = np.random.default_rng(0).random((2, 3, rank)).astype(sample_dtype)
        windows = sizes, counts[-rank:], samples
        for layout in np.asarray, channels_last, backwards:
            values, indices = pool(layout(x), *windows[:2], _random_samples=samples)
            assert_array_equal(values, expect(x, *windows, reference.extreme(True)))
            assert_array_equal(indices, expect(x, *windows, reference.arg_extreme(True)))
