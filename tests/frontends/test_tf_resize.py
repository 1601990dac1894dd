import numpy as np
import pytest
from differential import Peer, ones, parameters

import fastpool.tf as ours

tf = pytest.importorskip("tensorflow")
peer = Peer(ours, [tf.image], tf.constant, (ValueError, TypeError, tf.errors.OpError))
METHODS = [value for name, value in vars(tf.image.ResizeMethod).items() if name.isupper()]


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_random_sizes(method, antialias):
    rng = np.random.default_rng(METHODS.index(method))
    for _ in range(40):
        shape, size = rng.integers(1, 60, (2, 2)).tolist()
        size = shape if rng.random() < 0.1 else size
        x = rng.random((2, *shape, rng.choice([1, 3])), np.float32)
        keeps_aspect = bool(min(*size, *shape) > 8 and rng.integers(2))
        x = x[0] if rng.integers(2) else x
        peer.same("resize", x, size, method, keeps_aspect, antialias, tolerance=3e-5)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(11, 50), (30, 40)])
def test_bytes_become_floats_unless_they_are_copied(method, size):
    x = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    peer.same("resize", x, size, method, tolerance=1e-3)


def test_every_small_pair_of_sizes_breaks_ties_alike():
    for length in range(1, 31):
        x = np.arange(length, dtype=np.float32).reshape(1, -1, 1)
        for outputs in range(1, 45):
            expected = peer.call("resize", x, (1, outputs), "nearest").numpy()
            assert np.array_equal(ours.resize(x, (1, outputs), "nearest"), expected)


def test_the_signature():
    assert parameters(ours.resize) == parameters(tf.image.resize)


@pytest.mark.parametrize(
    ("word", "arguments"),
    [
        ("size", (ones(4, 4, 1), 2)),
        ("size", (ones(4, 4, 1), (2, 0))),
        ("size", (ones(4, 4, 1), (2, -1))),
        ("size", (ones(4, 4, 1), (2, 2, 2))),
        ("size", (ones(4, 4, 1), (2.5, 2))),
        ("size", (ones(1, 40, 1), (9, 9), "bilinear", True)),
        ("method", (ones(4, 4, 1), (2, 2), "linear")),
        ("images", (ones(4, 4), (2, 2))),
        ("images", (ones(0, 4, 1), (2, 2))),
    ],
)
def test_both_refuse(word, arguments):
    peer.refused("resize", word, *arguments)
