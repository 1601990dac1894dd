"""No coordinate, however wild, makes a kernel read outside its array."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastpool as fp

WILD = [np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -(2.0**31), 2.0**63, 2.0**24 + 2, 0, 1]


@pytest.mark.exhaustive
@pytest.mark.parametrize("padding_mode", ["constant", "border", "reflection", "mirror", "wrap"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(("shape", "axis"), [((2, 5, 7), (1, 2)), ((5, 7, 40), (0, 1))])
def test_wild_coordinates(guarded, shape, axis, mode, padding_mode):
    points = np.float32(np.meshgrid(WILD, WILD))
    got = fp.sample(
        np.full(shape, 9, "u1"), points, axis=axis, mode=mode, padding_mode=padding_mode, fill=9
    )
    assert_array_equal(got, 9)
