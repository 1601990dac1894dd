"""The loops for modes and quantiles, and the variance in every other loop, between guard pages."""

import functools
from unittest import mock

import harness
import numpy as np
import pytest
import statistics_reference as plain
from numpy.testing import assert_allclose, assert_array_equal
from strategies import in_order

import fastpool as fp
from fastpool._pooling import loops
from fastpool._pooling.loops import Rolls, Stacks

FLAT = [(1, 1), (3, 4), (9, 37), (6, 200)]
SAME = {"stride": 1, "padding": 2}
STEM = {"stride": 2, "padding": 1, "ceil_mode": True}
SPARSE = {"stride": (1, 2), "dilation": 3, "padding": [(3, 0), (50, 50)]}
IMAGE = {"axis": (0, 1)}

# The loop, the window's size and other attributes, the shapes, and their memory order.
GEOMETRIES = {
    "stacks, centred": (Stacks, (3, 3), SAME, [*FLAT, (2, 17_000)], None),
    "stacks, strided RGB": (Stacks, (2, 3), STEM | IMAGE, [(*each, 3) for each in FLAT], None),
    "stacks, blocks": (Stacks, (4, 4), {"ceil_mode": True}, [(2, 9, 301), (3, 4, 4)], None),
    "stacks, channels": (Stacks, (2, 2), STEM | IMAGE, [(4, 5, 70), (3, 3, 67)], None),
    "stacks, dilated": (Stacks, (2, 3), {"stride": 3, "dilation": 2, "padding": 4}, FLAT, None),
    "stacks, transposed layers": (Stacks, (2, 3, 2), STEM, [(150, 5, 4), (2, 2, 2)], (2, 1, 0)),
    "rolls, wide": (Rolls, (3, 19), {"stride": 1, "padding": [(1, 1), (20, 9)]}, FLAT, None),
    "rolls, long rows": (Rolls, (17,), SAME, [(2, 4200)], None),
    "rolls, dilated": (Rolls, (2, 33), SPARSE, FLAT, None),
    "rolls, blocks": (Rolls, (5, 14), STEM | IMAGE | {"stride": (5, 14)}, [(9, 37, 70)], None),
    "rolls, transposed layers": (Rolls, (18, 2, 2, 2), SAME, [(40, 2, 3, 2)], (3, 2, 1, 0)),
}  # fmt: skip


def draw(shape, order, dtype, distinct):
    rng = np.random.default_rng(sum(shape))
    if np.dtype(dtype).kind == "f":
        values = rng.standard_normal(distinct).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, distinct, dtype, endpoint=True)
        values[:2] = limits.min, limits.max
    return in_order(rng.choice(values, shape), order or range(len(shape)))


def speckles(shape):
    """Mark scattered cells and a solid stretch, and leave another stretch clean."""
    marks = np.random.default_rng(1).random(shape) < 0.1
    marks[..., : shape[-1] // 8], marks[..., shape[-1] // 3 :] = True, False
    return marks


def median_with_nan(pool, cells, draw):
    x = draw("f4", 1000)
    x[speckles(x.shape)] = np.nan
    want, empty = plain.reduce_windows(x, cells, np.median)
    assert_array_equal(pool(fp.median_pool, x), np.where(empty, np.nan, want), strict=True)


def quantile_skipping_nan(pool, cells, draw):
    x = draw(">f8", 30)
    x[speckles(x.shape)] = np.nan
    want, empty = plain.reduce_windows(x, cells, plain.quantile(0.3), np.isnan(x), least=2)
    got = pool(fp.quantile_pool, x, q=0.3, skipna=True, min_count=2)
    assert_allclose(got, np.where(empty, np.nan, want), atol=1e-15, strict=True)


def median_of_bytes(pool, cells, draw):
    x = draw("i1", 200)
    want, empty = plain.reduce_windows(x, cells, np.median, x == 127)
    want = np.where(empty, 127, np.rint(want)).astype("i1")
    assert_array_equal(pool(fp.median_pool, x, nodata=127, dtype="i1"), want, strict=True)


def masked_quantile(pool, cells, draw):
    x = draw("u2", 1000)
    want, empty = plain.reduce_windows(x, cells, plain.quantile(0.9), speckles(x.shape))
    got = pool(fp.quantile_pool, np.ma.MaskedArray(x, speckles(x.shape)), q=0.9)
    assert_array_equal(got.mask, empty)
    assert_allclose(got.filled(0), want, rtol=1e-14, strict=True)


def mode_of_labels(pool, cells, draw):
    for distinct in 3, 500:
        x = draw("u8", distinct)
        x[..., x.shape[-1] // 2 :] = 7 if distinct == 3 else x[..., x.shape[-1] // 2 :]
        want, _ = plain.reduce_windows(x, cells, plain.mode, x == 0)
        assert_array_equal(pool(fp.mode_pool, x, nodata=0), want, strict=True)


def mode_with_nan(pool, cells, draw):
    x = draw("f4", 5)
    x[speckles(x.shape)] = np.nan
    want, empty = plain.reduce_windows(x, cells, plain.mode)
    assert_array_equal(pool(fp.mode_pool, x), np.where(empty, np.nan, want), strict=True)


CHECKS = (
    *(median_with_nan, mode_of_labels, median_of_bytes),
    *(quantile_skipping_nan, masked_quantile, mode_with_nan),
)


def combinations():
    """Give every check each geometry on this CPU. Other targets take turns."""
    for row, (label, geometry) in enumerate(GEOMETRIES.items()):
        for column, check in enumerate(CHECKS):
            for turn, (name, cpu) in enumerate(harness.TARGETS.items()):
                native = cpu is harness.NATIVE
                if native or (geometry[0] is Stacks and (row + column + turn) % 6 == 0):
                    usual = native and (row + column) % 3 == 0
                    marks = [] if usual else [pytest.mark.exhaustive]
                    yield pytest.param(
                        cpu, geometry, check, id=f"{name}-{label}-{check.__name__}", marks=marks
                    )


def run(check, size, attributes, shape, order=None):
    def pool(function, x, **keywords):
        return function(x, size, **attributes, **keywords)

    check(pool, plain.listed(shape, size, **attributes), functools.partial(draw, shape, order))


@pytest.mark.parametrize(("cpu", "geometry", "check"), list(combinations()))
def test_loop(cpu, geometry, check):
    loop, size, attributes, shapes, order = geometry
    with (
        harness.on_target(cpu),
        harness.guarding(),
        mock.patch.object(loops, "WINDOW_LOOPS", [loop]),
    ):
        for shape in shapes:
            run(check, size, attributes, shape, order)


def test_every_loop_is_forced():
    assert {geometry[0] for geometry in GEOMETRIES.values()} == set(loops.WINDOW_LOOPS)


@pytest.mark.parametrize(
    ("check", "size"),
    [
        (median_of_bytes, (8, 9)),
        pytest.param(median_of_bytes, (15, 17), marks=pytest.mark.exhaustive),
        pytest.param(masked_quantile, (11, 11), marks=pytest.mark.exhaustive),
        pytest.param(median_with_nan, (7, 7), marks=pytest.mark.exhaustive),
    ],
)
def test_tall_stacks(guarded, check, size):
    with mock.patch.object(loops, "WINDOW_LOOPS", [Stacks]):
        run(check, size, {"stride": 1, "padding": 5}, (18, 290))


@pytest.mark.parametrize(
    ("size", "attributes", "shape"),
    [
        ((3, 3), STEM, (9, 37)),
        ((13, 25), {"stride": 1, "padding": 7}, (20, 90)),
        ((50,), {"stride": 1, "padding": 7}, (2, 333)),
        pytest.param((50,), SAME | {"axis": (0,)}, (333, 2), marks=pytest.mark.exhaustive),
        pytest.param((5, 30), {"padding": 4}, (9, 200), marks=pytest.mark.exhaustive),
        pytest.param((3, 2), STEM | IMAGE, (5, 7, 70), marks=pytest.mark.exhaustive),
    ],
)
def test_variance_in_each_loop(guarded, size, attributes, shape):
    x, cells = 290 + draw(shape, None, "f4", 1000) / 20, plain.listed(shape, size, **attributes)
    want, _ = plain.reduce_windows(x.astype("f8"), cells, np.var)
    assert_allclose(fp.var_pool(x, size, **attributes), want.astype("f4"), rtol=2e-7, strict=True)
    x[speckles(shape)] = np.nan
    unbiased = functools.partial(np.std, ddof=1)
    want, empty = plain.reduce_windows(x.astype("f8"), cells, unbiased, np.isnan(x), least=2)
    got = fp.std_pool(x, size, **attributes, skipna=True, ddof=1)
    assert_allclose(got, np.where(empty, np.nan, want), rtol=2e-7)
