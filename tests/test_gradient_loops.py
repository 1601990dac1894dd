"""The loops of pooling's gradients against the NumPy reference, between guard pages."""

import contextlib
import math
from unittest import mock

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
    planes,
    windows_of,
)
from numpy.testing import assert_array_equal
from strategies import channels_last, random_array

import fastpool as fp
from fastpool._pooling import backward, indexing, loops
from fastpool._pooling.loops import Bands, Channels, Expansions, Strips

SPARSE = {"stride": 500, "dilation": 6, "padding": 4000}
# Each names the loop that spreads the shares.
GEOMETRIES = {
    "overlapping": Geometry(Expansions, (3, 3), STEM, [*planes(*IMAGES), SMALL_PLANES]),
    "RGB": Geometry(
        Expansions, (2, 7), {"stride": (1, 2), "padding": 8}, planes(*IMAGES, channels=3)
    ),
    "gaps": Geometry(Expansions, (2,), {"stride": 5, "padding": 3}, LONG_ROWS),
    "wide": Geometry(Expansions, (3000,), {"stride": 2500, "padding": 1500}, LONG_ROWS),
    "layers": Geometry(Expansions, (3, 3, 3), STEM, planes((6, 5, 70), channels=2)),
    "adaptive": Geometry(Expansions, None, {"output_size": (3, 3)}, planes(*IMAGES, (3, 1300))),
    "global": Geometry(Expansions, None, {"output_size": (1, 1)}, [*planes(*IMAGES), SMALL_PLANES]),
    "global RGB": Geometry(Expansions, None, {"output_size": (1, 1)}, planes(*IMAGES, channels=3)),
    "growing": Geometry(Channels, None, {"output_size": (11, 40)}, planes(*IMAGES[:3])),
    "many channels": Geometry(Channels, (3, 3), STEM, planes((7, 17), (3, 700), channels=37)),
    "dilated and sparse": Geometry(Channels, (900,), SPARSE, [(2, 1, 37)]),
    "stride 1": Geometry(Strips, (5, 5), SAME, planes(*IMAGES)),
    "dilated": Geometry(Strips, (3, 2), {**STEM, "dilation": 2}, planes(*IMAGES[1:])),
    "large": Geometry(Bands, (13, 21), {"stride": 2, "padding": 9}, planes(*IMAGES)),
}


@contextlib.contextmanager
def taking(loop):
    taken, choose = [], loops.choose_loop

    def note(pooling, view):
        chosen = choose(pooling, view)
        taken.extend([type(chosen)] * (pooling.operation != "share"))
        return chosen

    with mock.patch.object(loops, "choose_loop", note), harness.guarding():
        yield
    assert loop in taken


def spread(shares, windows, shape):
    """Give each cell the sum of the shares of the windows that hold it."""
    for axis, each in windows.items():
        owners = np.repeat(np.arange(len(each)), [len(real) for real, _ in each])
        cells = np.array([cell for real, _ in each for cell in real], int)
        total = np.zeros((shape[axis], *np.delete(shares.shape, axis)))
        np.add.at(total, cells, np.moveaxis(shares, axis, 0)[owners])
        shares = np.moveaxis(total, 0, axis)
    return shares


@pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)
def test_mean(target, geometry):
    with taking(geometry.loop):
        for shape in geometry.shapes:
            case, windows = Case(geometry, shape), windows_of(geometry, shape)
            x = case.array("f4")
            counts = case.expect(x, lambda cells, *_: np.ones_like(cells).sum(-1))
            upstream = random_array(1, counts.shape, "f4")
            if geometry.size:
                got = fp.grad.avg_pool(upstream, x, geometry.size, **geometry.attributes)
            else:
                got = fp.grad.adaptive_avg_pool(upstream, x, **geometry.attributes)
            close(got, spread(upstream / np.maximum(counts, 1), windows, shape), "f4")


@pytest.mark.parametrize("layout", [np.asarray, channels_last])
@pytest.mark.parametrize("threads", [1, 5])
def test_moves_through_indices(target, guarded, layout, threads):
    x = layout(random_array(0, (1, 3, 260, 270), "f4"))
    windows = {axis: reference.sliding(x.shape[axis], 3, 2, 1, 1) for axis in (2, 3)}
    winners = reference.pool(x, windows, reference.arg_extreme(True))
    upstream, plane = random_array(1, winners.shape, "f4"), np.arange(3)[:, None, None]
    added, put = np.zeros((2, 3, 260 * 270), "f4")
    np.add.at(added, (plane, winners[0]), upstream[0])
    put[plane, winners[0]] = upstream[0]
    with mock.patch.object(indexing, "get_num_threads", return_value=threads):
        got = fp.grad.max_pool(upstream, x, (3, 3), stride=2, padding=1, indices=winners)
        assert_array_equal(got, added.reshape(x.shape), strict=True)
        got = fp.max_unpool(layout(upstream), winners, x.shape[2:])
        assert_array_equal(got, put.reshape(x.shape), strict=True)
        got = fp.grad.max_unpool(x, layout(upstream), winners, x.shape[2:])
        assert_array_equal(got[0], x.reshape(3, -1)[plane, winners[0]], strict=True)


def to_winners(case, x, upstream, largest):
    winners = case.expect(x, reference.arg_extreme(largest))
    gradient = np.zeros((*x.shape[:2], math.prod(x.shape[2:]) + 1))  # the last is for no winner
    np.add.at(gradient, (*np.indices(winners.shape)[:2], winners), upstream)
    return gradient[..., :-1].reshape(x.shape)


def ties_and_gradient(case, dtype):
    """Give few values, so that most windows have a tie, and whole gradients, which add exactly."""
    x = np.rint(case.array("f4") / 2).astype(dtype)
    shape = (*x.shape[:2], *map(len, windows_of(case.geometry, case.shape).values()))
    return x, np.rint(random_array(1, shape, "f4") * 9)


ROUTED = {
    "stem": Geometry(None, (3, 3), STEM, [*planes(*IMAGES, (40, 700)), SMALL_PLANES]),
    "blocks": Geometry(None, (2, 2), {}, [*planes(*IMAGES), SMALL_PLANES]),
    "centred": Geometry(None, (5, 5), SAME, planes(*IMAGES, (90, 330))),
    "uneven": Geometry(
        None, (7, 4), {"stride": (2, 3), "padding": [(6, 1), (2, 3)]}, planes(*IMAGES)
    ),
    "long rows": Geometry(None, (4,), {"ceil_mode": True}, LONG_ROWS),
    "channels": Geometry(None, (3, 3), STEM, planes((3, 3), (7, 17), (70, 6), channels=37)),
    "channels, blocks": Geometry(None, (2, 5), {}, planes((7, 17), channels=32)),
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("max", "f4"), *harness.exhaustive(("min", "f8"))],
)
@pytest.mark.parametrize("geometry", ROUTED.values(), ids=ROUTED)
def test_routing_to_winners(target, guarded, geometry, name, dtype):
    with mock.patch.object(backward._Winner, "_by_search", side_effect=AssertionError):
        for shape in geometry.shapes:
            case = Case(geometry, shape)
            x, upstream = ties_and_gradient(case, dtype)
            got = getattr(fp.grad, f"{name}_pool")(
                upstream, x, geometry.size, **geometry.attributes
            )
            want = to_winners(case, x, upstream, name == "max")
            assert_array_equal(got, want.astype(dtype), strict=True)


@pytest.mark.parametrize("dtype", ["f4", *harness.exhaustive(">f2")])
@pytest.mark.parametrize("channels", [1, 19])
@pytest.mark.parametrize("special", [0, np.nan, -np.inf, np.inf])
def test_routing_around_special_values(guarded, channels, special, dtype):
    case = Case(ROUTED["stem"], (2, channels, 9, 35))
    x, upstream = ties_and_gradient(case, dtype)
    x[1, :, :2, :4] = x[0, -1, -1, -1] = special
    got = fp.grad.max_pool(upstream, x, (3, 3), **STEM)
    assert_array_equal(got, to_winners(case, x.astype("f4"), upstream, True))
