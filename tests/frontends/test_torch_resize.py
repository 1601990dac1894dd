import numpy as np
import pytest
from differential import Peer, assert_same, ones, parameters

import fastpool.torch as F

torch = pytest.importorskip("torch")
peer = Peer(
    F,
    [torch.nn.functional],
    torch.from_numpy,
    (ValueError, TypeError, RuntimeError, NotImplementedError),
)
FILTERED = [
    (1, "linear", False),
    (2, "bilinear", False),
    (2, "bilinear", True),
    (2, "bicubic", False),
    (2, "bicubic", True),
    (2, "lanczos", True),
    (3, "trilinear", False),
]


def cases(rank, dtype, count):
    """Give an input in either memory order, and keywords that set the size in any of three ways."""
    rng, longest = np.random.default_rng(rank), {1: 200, 2: 90, 3: 14}[rank]
    for _ in range(count):
        lengths, size = rng.integers(1, longest, (2, rank))
        x = rng.uniform(0, 256, (rng.integers(1, 3), *lengths, rng.choice([1, 3, 5, 40])))
        x = np.moveaxis((x if dtype == "u1" else x / 256).astype(dtype), -1, 1)
        scales = np.maximum(
            rng.choice([0.3, 0.5, 0.77, 1, 1.01, 1.5, 2, 2.02], rank), 1.001 / lengths
        )
        ways = [
            {"size": size.tolist()},
            {"scale_factor": scales.tolist()},
            {"scale_factor": scales.tolist(), "recompute_scale_factor": True},
        ]
        yield rng, x.copy() if rng.integers(2) else x, ways[rng.integers(3)]


def compare_filtered(rank, mode, antialias, dtype, tolerance):
    for rng, x, keywords in cases(rank, dtype, 60):
        corners = mode != "lanczos" and bool(rng.integers(2))
        keywords |= {"mode": mode, "antialias": antialias, "align_corners": corners}
        ours = F.interpolate(x, **keywords)
        if not (antialias and ours.shape[-1] == 1 and dtype != "u1"):  # see the test of that
            assert_same(ours, peer.call("interpolate", x, **keywords), tolerance)


@pytest.mark.parametrize(("rank", "mode", "antialias"), FILTERED)
def test_float32(rank, mode, antialias):
    compare_filtered(rank, mode, antialias, "f4", 2e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("rank", "mode", "antialias"), FILTERED)
def test_float64(rank, mode, antialias):
    compare_filtered(rank, mode, antialias, "f8", 1e-12)


@pytest.mark.parametrize(("rank", "mode", "antialias"), [each for each in FILTERED if each[0] == 2])
def test_bytes_are_the_same(rank, mode, antialias):
    compare_filtered(rank, mode, antialias, "u1", 0)


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_nearest(rank, mode, dtype):
    for _, x, keywords in cases(rank, dtype, 40):
        peer.same("interpolate", x, mode=mode, tolerance=0, **keywords)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("rank", [1, 2])
def test_every_small_pair_of_sizes_breaks_ties_alike(rank, mode, dtype):
    for length in range(1, 31):
        x = np.arange(length, dtype=dtype).reshape(1, *[1] * rank, -1)
        for outputs in range(1, 51):
            size = [1, outputs][-rank:]
            expected = peer.call("interpolate", x, size, mode=mode).numpy()
            assert np.array_equal(F.interpolate(x, size, mode=mode), expected), (length, outputs)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_area_is_adaptive_pooling(rank):
    for _, x, keywords in cases(rank, "f4", 3):
        peer.same("interpolate", x, mode="area", **keywords)


@pytest.mark.parametrize(("rank", "mode", "antialias"), FILTERED[:6])
@pytest.mark.parametrize("corners", [False, True])
def test_nan_spreads_as_far(rank, mode, antialias, corners):
    x = np.random.default_rng(0).random((1, 2, *[9] * rank), np.float32)
    x[0, 0, ..., 1] = x[0, 1, ..., 5] = np.nan
    keywords = {
        "mode": mode,
        "antialias": antialias,
        "align_corners": corners and mode != "lanczos",
    }
    for size in 3, 9, 17, 27:
        peer.same("interpolate", x, size, **keywords)


def test_antialiasing_to_one_column_resizes_the_height():
    """Torch repeats the first row here."""
    x = np.arange(8, dtype=np.float32).reshape(1, 1, 4, 2)
    wide = peer.call("interpolate", x, (2, 2), mode="bilinear", antialias=True).numpy()
    ours = F.interpolate(x, (2, 1), mode="bilinear", antialias=True)
    assert_same(ours, wide.mean(-1, keepdims=True))


def test_an_empty_batch():
    peer.same("interpolate", ones(0, 3, 4, 4), (2, 5), mode="bilinear")


def test_the_signature():
    assert parameters(F.interpolate) == parameters(torch.nn.functional.interpolate)


@pytest.mark.parametrize(
    ("word", "keywords"),
    [
        ("neither", {}),
        ("both", {"size": 2, "scale_factor": 2}),
        ("size", {"size": 0}),
        ("size", {"size": (2, -1)}),
        ("size", {"size": (2, 2, 2)}),
        ("size", {"size": (2.5, 2)}),
        ("scale_factor", {"scale_factor": 0}),
        ("scale_factor", {"scale_factor": -1.0}),
        ("scale_factor", {"scale_factor": np.nan}),
        ("scale_factor", {"scale_factor": np.inf}),
        ("scale_factor", {"scale_factor": 0.1}),
        ("scale_factor", {"scale_factor": (2, 2, 2)}),
        ("recompute_scale_factor", {"size": 2, "recompute_scale_factor": True}),
        ("mode", {"size": 2, "mode": "cubic"}),
        ("dimensions", {"size": 2, "mode": "linear"}),
        ("align_corners", {"size": 2, "align_corners": False}),
        ("align_corners", {"size": 2, "mode": "area", "align_corners": True}),
        ("antialias", {"size": 2, "antialias": True}),
        ("antialias", {"size": 2, "mode": "lanczos"}),
    ],
)
def test_both_refuse(word, keywords):
    peer.refused("interpolate", word, ones(1, 2, 4, 4), **keywords)


@pytest.mark.parametrize("shape", [(4, 4), (1, 0, 4, 4), (1, 2, 0, 4)])
def test_both_refuse_shapes(shape):
    peer.refused("interpolate", "input", ones(*shape), 2)
