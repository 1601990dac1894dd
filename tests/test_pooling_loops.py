"""Every pooling loop, forced, with every kind of reducer, against the NumPy reference.

Each launch runs between guard pages, and again with its tasks singly and backwards.
"""

import harness
import numpy as np
import pytest
import reference
from forced_pooling import (
    IMAGES,
    LONG_ROWS,
    SAME,
    SMALL_PLANES,
    STEM,
    Case,
    Geometry,
    close,
    forcing,
    planes,
)
from numpy.testing import assert_array_equal

from fastpool._pooling import loops
from fastpool._pooling.loops import Bands, Channels, Expansions, Runs, Scans, Strips

GEOMETRIES = {
    "strips, carried at a stride": Geometry(Strips, (3, 3), STEM, [*planes(*IMAGES), SMALL_PLANES]),
    "strips, centred": Geometry(Strips, (5, 5), SAME, [*planes(*IMAGES), SMALL_PLANES]),
    "strips, blocks of RGB": Geometry(Strips, (2, 2), {}, planes(*IMAGES, (2, 700), channels=3)),
    "strips, ragged blocks": Geometry(
        Strips, (4, 4), {"ceil_mode": True}, planes(*IMAGES, channels=2)
    ),
    "strips, dilated": Geometry(
        Strips,
        (3, 2),
        {"stride": 1, "dilation": 3, "padding": [(2, 5), (4, 0)]},
        planes(*IMAGES, channels=4),
    ),
    "strips, with gaps": Geometry(
        Strips, (2, 2), {"stride": 3, "dilation": (2, 1), "padding": 3}, planes(*IMAGES)
    ),
    "strips, long rows": Geometry(Strips, (3,), STEM, LONG_ROWS),
    "strips, layers": Geometry(Strips, (3, 3, 3), STEM, planes((3, 3, 3), (6, 5, 70), (4, 40, 9))),
    "bands, tall": Geometry(
        Bands, (13, 9), {"stride": 1, "padding": 6}, [*planes(*IMAGES, (14, 4500)), SMALL_PLANES]
    ),
    "bands, strided": Geometry(
        Bands,
        (12, 25),
        {"stride": 2, "padding": 13, "dilation": (1, 2)},
        planes((9, 35), (60, 90), (3, 2000), channels=3),
    ),
    "bands, many channels": Geometry(Bands, (3, 9), STEM, planes((5, 40), (9, 300), channels=19)),
    "bands, long rows": Geometry(
        Bands, (37,), {"stride": 1, "padding": 40}, [(2, 1, 5), (2, 1, 9001)]
    ),
    "bands, layers": Geometry(Bands, (2, 7, 8), SAME, planes((3, 20, 30))),
    "scans": Geometry(Scans, (75,), {"stride": 1, "padding": 80}, [(2, 1, 5), (2, 1, 4301)]),
    "scans, RGB": Geometry(Scans, (40,), SAME, planes((37,), (333,), channels=3)),
    "runs, blocks": Geometry(
        Runs,
        (5, 10),
        {"padding": 4, "ceil_mode": True},
        [*planes(*IMAGES, (6, 9000)), SMALL_PLANES],
    ),
    "runs, long rows": Geometry(Runs, (70,), {"stride": 33, "padding": 71}, LONG_ROWS),
    "runs, adaptive": Geometry(
        Runs, None, {"output_size": (7, 11)}, planes(*IMAGES, (8, 3000), channels=3)
    ),
    "runs, adaptive rows": Geometry(Runs, None, {"output_size": (300,)}, LONG_ROWS),
    "runs, global": Geometry(Runs, None, {"output_size": (1, 1)}, [*planes(*IMAGES), SMALL_PLANES]),
    "runs, layers": Geometry(
        Runs, None, {"output_size": (2, 3, 4)}, planes((5, 7, 50), channels=2)
    ),
    "channels, unrolled": Geometry(Channels, (3, 3), STEM, planes((3, 3), (7, 17), channels=70)),
    "channels, few": Geometry(
        Channels, (3, 2), {**STEM, "dilation": 2}, planes(*IMAGES[1:], channels=5)
    ),
    "channels, large": Geometry(
        Channels, (2, 5, 40), {"padding": 2}, planes((3, 9, 90), channels=33)
    ),
    "channels, global": Geometry(
        Channels, None, {"output_size": (1, 1)}, [(1, 601, 7, 7), (3, 530, 1, 70)]
    ),
    "channels, adaptive": Geometry(
        Channels, None, {"output_size": (2, 300)}, [(1, 4500, 3, 5), (2, 70, 50, 1000)]
    ),
}


def maximum(case):
    for special in False, True:  # with NaN, the careful kernel runs too
        x = case.array("f4", special)
        assert_array_equal(
            case.pool("max", x), case.expect(x, reference.extreme(True)), strict=True
        )


def minimum_of_bytes(case):
    x = case.array("i1")
    assert_array_equal(case.pool("min", x), case.expect(x, reference.extreme(False)), strict=True)


def indices(case):
    for special in False, True:
        x = case.array("f4", special)
        values, places = case.pool("max", x, return_indices=True)
        assert_array_equal(values, case.expect(x, reference.extreme(True)), strict=True)
        assert_array_equal(places, case.expect(x, reference.arg_extreme(True)), strict=True)


def mean(case):
    x = case.array("f4")
    close(case.pool("avg", x), case.expect(x, reference.mean()), "f4")


def mean_that_overflows(case):
    x = case.array("f4", special=True) * np.float32(6e37)
    close(case.pool("avg", x), case.expect(x, reference.mean()), "f4", 6e37)


def mean_of_halves_counting_padding(case):
    x = case.array(">f2")
    close(case.pool("avg", x, count_padding=True), case.expect(x, reference.mean(True)), "f2")


def rounded_mean(case):
    x = case.array("u1")
    want = np.rint(np.nan_to_num(case.expect(x, reference.mean()))).astype("u1")
    assert_array_equal(case.pool("avg", x, dtype="u1"), want, strict=True)


def saturated_sum(case):
    def exact(cells, indices, padded):
        return np.clip(cells.astype(object).sum(-1), -(2**63), 2**63 - 1).astype("i8")

    x = case.array("i8")
    assert_array_equal(case.pool("sum", x, dtype="i8"), case.expect(x, exact), strict=True)


def norm(case):
    x = case.array("f8")
    want = case.expect(x, reference.norm(2))
    close(case.pool("lp", x), want, "f8")
    close(case.pool("lp", x * 2.0**-600), want * 2.0**-600, "f8", 0)


def mean_skipping_nan(case):
    def nanmean(cells, indices, padded):
        return np.nansum(cells, -1, "f8") / (cells == cells).sum(-1)

    x = case.array("f4")
    x[x > 3] = np.nan
    close(case.pool("avg", x, skipna=True), case.expect(x, nanmean), "f4")


def masked_maximum(case):
    x = np.ma.masked_greater(case.array("i2") // 2, 4000)
    got, want = case.pool("max", x), case.expect(x.filled(-(2**15)), reference.extreme(True))
    assert_array_equal(got.filled(-(2**15)), want, strict=True)
    assert_array_equal(got.mask, want == -(2**15))


QUICK = maximum, mean, rounded_mean
OTHERS = (
    minimum_of_bytes,
    indices,
    mean_that_overflows,
    mean_of_halves_counting_padding,
    saturated_sum,
    norm,
    mean_skipping_nan,
    masked_maximum,
)


def combinations():
    """Run each loop with each check on each target. The loop's geometries take turns at that.

    On this CPU, every geometry gets the quick checks.
    """
    for turn, (name, target) in enumerate(harness.TARGETS.items()):
        for label, geometry in GEOMETRIES.items():
            siblings = [each for each in GEOMETRIES.values() if each.loop is geometry.loop]
            for number, check in enumerate((*QUICK, *OTHERS)):
                has_turn = siblings[(turn + number) % len(siblings)] is geometry
                native = target is harness.NATIVE
                if has_turn or (check in QUICK and (native or check is QUICK[turn % 3])):
                    usual = native and (has_turn or check is maximum)
                    marks = [] if usual else [pytest.mark.exhaustive]
                    title = f"{name}-{label}-{check.__name__}"
                    yield pytest.param(target, geometry, check, id=title, marks=marks)


@pytest.mark.parametrize(("cpu", "geometry", "check"), list(combinations()))
def test_loop(cpu, geometry, check):
    with harness.on_target(cpu), forcing(geometry.loop):
        for shape in geometry.shapes:
            check(Case(geometry, shape))


def test_every_loop_is_forced():
    forced = {geometry.loop for geometry in GEOMETRIES.values()}
    assert forced | {Expansions} == set(loops.REDUCING_LOOPS)  # only gradients take that one


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["u1", pytest.param("i2", marks=pytest.mark.exhaustive)])
def test_halving_pictures(target, channels, dtype):
    case = Case(Geometry(Strips, (2, 2), {}, []), (1, channels, 9, 301))
    x = case.array(dtype)
    with forcing(Strips):
        got = case.pool("avg", x, dtype=dtype)
    assert_array_equal(got, np.rint(case.expect(x, reference.mean())).astype(dtype), strict=True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(("size", "stride"), [(4, 4), (8, 8), (3, 2), (3, 3)])
@pytest.mark.parametrize("cpu", [name for name in harness.TARGETS if "generic" not in name])
def test_shuffles_of_strips(cpu, size, stride, channels):
    """They are worked out anew for each width of register, pixel and window."""
    case = Case(Geometry(Strips, (size,), {"stride": stride}, []), (1, channels, 1101))
    with harness.on_target(harness.TARGETS[cpu]), forcing(Strips):
        for dtype in "f4", "f8", "u1":
            x = case.array(dtype)
            assert_array_equal(case.pool("max", x), case.expect(x, reference.extreme(True)))
        assert_array_equal(case.pool("sum", x), case.expect(x, reference.total))
