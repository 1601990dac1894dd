import numpy as np
import pytest
from differential import SIZES, Peer, assert_same, batches, ones, parameters, ranks, windows
from hypothesis import assume, given
from hypothesis import strategies as st
from strategies import random_array

import fastpool.tf as nn

tf = pytest.importorskip("tensorflow")
peer = Peer(nn, [tf.nn, tf.image], tf.constant, (tf.errors.OpError, ValueError, TypeError))
paddings = st.sampled_from(["SAME", "VALID"])
FIRST = {1: "NCW", 2: "NCHW", 3: "NCDHW"}


def inputs(rank):
    """Draw arrays that every window fits: TensorFlow's builds disagree on the others."""
    return batches(rank, least=5).map(lambda x: np.moveaxis(x, 1, -1))


def spellings(values):
    return st.sampled_from([values, [1, *values, 1], values[0], values[:1]])


@pytest.mark.parametrize("name", nn.__all__)
def test_signature(name):
    assert parameters(peer.function(name)) == parameters(getattr(nn, name))


@ranks
@pytest.mark.parametrize("kind", ["max_pool", "avg_pool"])
@given(st.data(), paddings, st.booleans())
def test_pools(kind, rank, data, padding, any_rank):
    x, window = data.draw(inputs(rank)), data.draw(windows(rank))
    if rank == 3:  # without oneDNN, TensorFlow shifts windows that are shorter than their stride
        window = window._replace(stride=[min(stride, 2) for stride in window.stride])
    ksize = data.draw(st.sampled_from([window.size, [1, *window.size, 1]]))
    strides = data.draw(spellings(window.stride))
    peer.same(kind if any_rank else f"{kind}{rank}d", x, ksize, strides, padding)


@ranks
@pytest.mark.parametrize("kind", ["max_pool", "avg_pool"])
def test_channels_first(kind, rank):
    x, size = random_array(rank, (2, 3, 7, 6, 5)[: rank + 2], np.float32), SIZES[rank]
    theirs = peer.call(kind, np.moveaxis(x, 1, -1), size, 2, "SAME")
    for ksize in (size, [1, 1, *size]):
        ours = getattr(nn, kind)(x, ksize, 2, "SAME", FIRST[rank])
        assert_same(np.moveaxis(ours, 1, -1), theirs)


@pytest.mark.parametrize("rank", [1, 2])
@given(st.data())
def test_explicit_padding(rank, data):
    x, window = data.draw(inputs(rank)), data.draw(windows(rank))
    padding = [(0, 0), *zip(window.before, window.after, strict=True), (0, 0)]
    peer.same("max_pool", x, window.size, window.stride, padding)


def test_channel_window():
    x = random_array(0, (2, 3, 4, 6), np.float32)
    peer.same("max_pool2d", x, [1, 1, 1, 3], [1, 1, 1, 3], "VALID")
    peer.same("max_pool1d", x[0], [1, 1, 2], [1, 1, 2], "SAME")


@given(st.data(), paddings, st.sampled_from([tf.int64, tf.int32]), st.booleans())
def test_argmax(data, padding, dtype, include_batch):
    x, window = data.draw(inputs(2)), data.draw(windows(2))
    attributes = window.size, window.stride, padding, "NHWC", dtype, include_batch
    peer.same("max_pool_with_argmax", x, *attributes)


def test_argmax_with_channels_first_indexes_the_input_as_it_is():
    x = random_array(0, (2, 3, 4, 6), np.float32)
    values, indices = nn.max_pool_with_argmax(x, 2, 2, "VALID", "NCHW", np.int64, True)
    assert_same(values, nn.max_pool2d(x, 2, 2, "VALID", "NCHW"))
    assert_same(values, x.ravel()[indices])


@ranks
@given(st.data(), st.sampled_from(["MAX", "AVG"]), paddings)
def test_pool(rank, data, pooling_type, padding):
    x, window = data.draw(inputs(rank)), data.draw(windows(rank))
    strides = data.draw(st.sampled_from([None, window.stride]))
    dilations = data.draw(st.sampled_from([None, window.dilation]))
    peer.same_or_refused("pool", x, window.size, pooling_type, strides, padding, None, dilations)


@given(st.sampled_from([(0, 4, 4, 2), (1, 4, 4, 0), (1, 0, 4, 2)]), paddings)
def test_empty_input(shape, padding):
    assume(padding == "SAME" or shape[1])
    peer.same("max_pool2d", ones(*shape), 2, None, padding)


@pytest.mark.parametrize("dtype", ["float16", "float64", "uint8", "int32"])
def test_dtypes(dtype):
    peer.same("max_pool2d", random_array(0, (2, 6, 6, 1), dtype), 2, 2, "VALID")


IMAGE, VOLUME, NONE = ones(2, 4, 4, 4), ones(1, 4, 4, 4, 1), (0, 0)


@pytest.mark.parametrize(
    ("name", "word", "arguments"),
    [
        ("max_pool", "input", [ones(4, 4), 2, 2, "SAME"]),
        ("max_pool2d", "ksize", [IMAGE, 0, 2, "SAME"]),
        ("max_pool2d", "ksize", [IMAGE, [2, 2, 2], 2, "SAME"]),
        ("max_pool2d", "ksize", [IMAGE, [2, 1, 1, 1], 1, "SAME"]),
        ("max_pool2d", "ksize", [IMAGE, 7, 1, "VALID"]),
        ("max_pool2d", "ksize", [IMAGE, [1, 1, 1, 3], [1, 1, 1, 3], "VALID"]),
        ("max_pool2d", "ksize", [IMAGE, [1, 1, 1, 2], 1, "VALID"]),
        ("max_pool2d", "ksize", [IMAGE, [1, 2, 2, 2], [1, 1, 1, 2], "VALID"]),
        ("max_pool2d", "strides", [IMAGE, 2, 0, "SAME"]),
        ("max_pool2d", "strides", [IMAGE, 2, [2, 1, 1, 1], "SAME"]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, "same"]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, 1]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, [(1, 1), (1, 1)]]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, [(1, 0), NONE, NONE, NONE]]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, [NONE, (2, 0), NONE, NONE]]),
        ("avg_pool2d", "padding", [IMAGE, 2, 2, [NONE] * 4]),
        ("max_pool3d", "padding", [VOLUME, 2, 2, [NONE] * 5]),
        ("max_pool2d", "data_format", [IMAGE, 2, 2, "SAME", "HWNC"]),
        ("max_pool_with_argmax", "output_dtype", [IMAGE, 2, 2, "SAME", "NHWC", tf.float32]),
        ("pool", "pooling_type", [IMAGE, [2, 2], "max"]),
        ("pool", "window_shape", [IMAGE, [2], "MAX"]),
        ("pool", "strides", [IMAGE, [2, 2], "MAX", [3, 1]]),
        ("pool", "dilations", [IMAGE, [2, 2], "MAX", [2, 1], "VALID", None, [1, 2]]),
        ("pool", "dilations", [IMAGE, [2, 2], "MAX", None, "SAME", None, [2, 2]]),
    ],
)
def test_refusals(name, word, arguments):
    peer.refused(name, word, *arguments)


def test_the_wrong_rank_is_refused():
    """TensorFlow is not asked, since with oneDNN it aborts the process."""
    with pytest.raises(ValueError, match=r"^max_pool3d: input has 4 dimensions"):
        nn.max_pool3d(IMAGE, 2, 2, "SAME")
