"""The kernels that copy, gather and cast arrays, against NumPy, between guard pages."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from strategies import random_array

from fastpool._pooling.slabs import gatherer
from fastpool._runtime.casting import cast
from fastpool._runtime.copying import copier
from fastpool._runtime.layout import layout_of

VIEWS = {
    "whole": np.s_[...],
    "long rows": np.s_[:, :, 1:],
    "short rows": np.s_[:, :, :9],
    "every other pixel": np.s_[:, ::-1, ::2],
    "one channel": np.s_[::2, :, :, 1],
}


@pytest.mark.parametrize("dtype", ["u1", "f4", pytest.param(">f8", marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_copying(guarded, view, dtype):
    source = random_array(0, (3, 61, 1403, 3), dtype)[view]
    for target in np.zeros_like(source, order="C"), np.zeros((3, 61, 1403, 3), dtype)[view]:
        copier(layout_of(source), layout_of(target))(source, target)
        assert_array_equal(target, source)


@pytest.mark.parametrize("dtype", ["?", ">i2", "f8"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_gathering(guarded, order, dtype):
    x = random_array(0, (40, 9, 3), "i2").astype(dtype)[::-1, ::2]
    cells = {0: np.r_[1, 0, 0:40], 1: np.array([4, 4, 0])}
    slab = gatherer(layout_of(x), cells, order)(x)
    assert_array_equal(slab, x[cells[0]][:, cells[1]], strict=True)
    assert slab.transpose(order).flags.c_contiguous


@pytest.mark.parametrize("shape", [(0, 1, 2), (1, 1, 3), (2, 4, 4), (3, 61, 1403)])
def test_casting_to_half(guarded, shape):
    x = np.random.default_rng(0).integers(0, 2**32, shape, "u4").view("f4").transpose(1, 2, 0)
    with np.errstate(all="ignore"):
        assert_array_equal(cast(x, np.dtype("f2")), x.astype("f2"), strict=True)
