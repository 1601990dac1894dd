import numpy as np
import pytest
from differential import Peer, assert_same, ones, parameters

import fastpool.paddle as F

paddle = pytest.importorskip("paddle")
peer = Peer(
    F,
    [paddle.nn.functional],
    lambda x: paddle.to_tensor(x.copy()),
    (ValueError, TypeError, RuntimeError, AssertionError),
)
FORMATS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


@pytest.mark.parametrize(
    ("rank", "mode", "antialias"),
    [
        (2, "nearest", False),
        (3, "nearest", False),
        (1, "linear", False),
        (2, "bilinear", False),
        (2, "bicubic", False),
        (2, "bilinear", True),
        (2, "bicubic", True),
        (3, "trilinear", False),
    ],
)
def test_random_sizes(rank, mode, antialias):
    rng = np.random.default_rng(rank)
    for _ in range(120):
        lengths, size = rng.integers(1, rng.choice([5, {1: 80, 2: 50, 3: 12}[rank]]), (2, rank))
        last = bool(rng.integers(2))
        x = rng.random((2, *lengths, 3) if last else (2, 3, *lengths), np.float32)
        scales = np.maximum(rng.choice([0.3, 0.5, 0.7, 1, 1.01, 1.5, 2], rank), 1.001 / lengths)
        ways = [
            {"size": size.tolist()},
            {"scale_factor": scales.tolist()},
            {"scale_factor": scales.tolist(), "recompute_scale_factor": not last},
        ]
        keywords = ways[rng.integers(3)] | {
            "mode": mode,
            "antialias": antialias,
            "align_corners": mode != "nearest" and bool(rng.integers(2)),
            "align_mode": int(rng.integers(2)),
            "data_format": FORMATS[rank][last],
        }
        try:
            peer.same("interpolate", x, **keywords)
        except AssertionError as error:
            error.add_note(f"{x.shape} {keywords}")
            raise


def test_every_small_pair_of_sizes_breaks_ties_alike():
    for length in range(1, 31):
        x = np.arange(length, dtype=np.float32).reshape(1, 1, 1, -1)
        for outputs in range(1, 45):
            expected = peer.call("interpolate", x, (1, outputs)).numpy()
            assert np.array_equal(F.interpolate(x, (1, outputs)), expected), (length, outputs)


@pytest.mark.parametrize(
    "keywords",
    [
        {"size": (4, 3), "mode": "area"},
        {"scale_factor": 1.5, "mode": "bilinear", "recompute_scale_factor": True},
    ],
)
def test_channels_last_is_the_same_resize(keywords):
    """Paddle takes the channels for a spatial axis in these."""
    x = np.random.default_rng(0).random((2, 3, 9, 7), np.float32)
    expected = peer.call("interpolate", x, **keywords).numpy()
    assert_same(F.interpolate(x, **keywords), expected)
    last = F.interpolate(np.moveaxis(x, 1, -1), data_format="NHWC", **keywords)
    assert_same(np.moveaxis(last, -1, 1), expected)


def test_torchs_spelling():
    x = np.random.default_rng(0).random((1, 2, 9, 7), np.float32)
    peer.same("interpolate", x, None, 0.6, "bilinear", False, True, True)
    peer.same("interpolate", x, None, 0.6, "bilinear", False, None)
    peer.same("interpolate", input=x, size=(3, 4), mode="BILINEAR")


def test_the_signature():
    assert parameters(F.interpolate) == parameters(paddle.nn.functional.interpolate)


@pytest.mark.parametrize(
    ("word", "keywords"),
    [
        ("neither", {}),
        ("both", {"size": (2, 2), "scale_factor": 2}),
        ("size", {"size": (2, 0)}),
        ("size", {"size": (2, 2, 2)}),
        ("scale_factor", {"scale_factor": 0}),
        ("scale_factor", {"scale_factor": (2, -1)}),
        ("scale_factor", {"scale_factor": 2, "mode": "area"}),
        ("mode", {"size": (2, 2), "mode": "lanczos"}),
        ("dimensions", {"size": (2, 2), "mode": "linear"}),
        ("align_corners", {"size": (2, 2), "align_corners": True}),
        ("align_mode", {"size": (2, 2), "align_mode": 2}),
        ("antialias", {"size": (2, 2), "antialias": True}),
        ("data_format", {"size": (2, 2), "data_format": "NCW"}),
    ],
)
def test_both_refuse(word, keywords):
    peer.refused("interpolate", word, ones(1, 2, 4, 4), **keywords)
