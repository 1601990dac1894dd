import numpy as np
import pytest
from differential import (
    PADDING_MODES,
    Peer,
    affine_maps,
    assert_same,
    batches,
    each,
    ones,
    parameters,
    ranks,
    samplings,
    windows,
)
from hypothesis import assume, given
from hypothesis import strategies as st
from strategies import random_array

import fastpool.paddle as F

paddle = pytest.importorskip("paddle")
peer = Peer(
    F,
    [paddle.nn.functional, paddle],
    lambda x: paddle.to_tensor(x.copy()),
    (ValueError, TypeError, RuntimeError, AssertionError),
)
flags = st.booleans()
GRAPH = {"pool2d", "pool2d_max", "flatten_contiguous_range", "flatten_continuous_range"}
LAST = {1: "NLC", 2: "NHWC", 3: "NDHWC"}


@st.composite
def cases(draw, rank, has_format=True):
    """Draw an input and attributes, in either layout and with any spelling of the padding."""
    x, window = draw(batches(rank, least=2)), draw(windows(rank))
    pairs = [list(pair) for pair in zip(window.before, window.after, strict=True)]
    last = has_format and draw(flags)
    every = [[0, 0], *pairs, [0, 0]] if last else [[0, 0], [0, 0], *pairs]
    flat = [pad for pair in pairs for pad in pair]
    attributes = {
        "kernel_size": window.size,
        "stride": draw(st.sampled_from([window.stride, None])),
        "padding": draw(st.sampled_from([flat, every, window.before, 0, 3, "same", "VALID"])),
        "ceil_mode": draw(flags),
    }
    if last:
        return np.moveaxis(x, 1, -1), attributes | {"data_format": LAST[rank]}
    return x, attributes


def assert_same_maxima(ours, theirs):
    """Paddle gives the lowest finite value for a window with no cell, where we give -inf."""
    values, *rest = ours if isinstance(ours, tuple) else (ours,)
    assert_same((np.maximum(values, np.finfo(np.float32).min), *rest), theirs)


def test_every_pooling_function_is_there():
    theirs = {name for name in paddle.nn.functional.__all__ if "pool" in name}
    assert theirs | {"grid_sample", "affine_grid", "interpolate", "flatten"} == {*F.__all__} - GRAPH


@pytest.mark.parametrize("name", sorted(set(F.__all__) - GRAPH))
def test_signature(name):
    assert parameters(getattr(F, name)) == parameters(peer.function(name))


@ranks
@given(st.data(), flags)
def test_max_pool(rank, data, return_mask):
    (x, attributes), name = data.draw(cases(rank, rank > 1 and not return_mask)), f"max_pool{rank}d"
    if return_mask:  # with a mask, Paddle ignores "SAME" and fails on uneven padding
        attributes |= {"padding": data.draw(each(rank, st.integers(0, 3))), "return_mask": True}
    try:
        theirs = peer.call(name, x, **attributes)
    except ValueError:
        peer.refused(name, "padding", x, **attributes)
    else:
        assert_same_maxima(getattr(F, name)(x, **attributes), theirs)


@ranks
@given(st.data(), flags, st.sampled_from([None, None, 5, 0.5]))
def test_avg_pool(rank, data, exclusive, divisor):
    (x, attributes), name = data.draw(cases(rank, rank > 1)), f"avg_pool{rank}d"
    attributes |= {"exclusive": exclusive} | ({"divisor_override": divisor} if rank > 1 else {})
    try:
        theirs = peer.call(name, x, **attributes).numpy()
    except ValueError:
        peer.refused(name, "padding", x, **attributes)
    else:
        # Where a window counts no cell, Paddle gives NaN or a zero.
        ours = getattr(F, name)(x, **attributes)
        assert_same(np.where(np.isnan(ours) & (theirs == 0), theirs, ours), theirs)


@pytest.mark.exhaustive
@pytest.mark.parametrize("rank", [1, 2])
@given(st.data())
def test_lp_pool(rank, data):
    x, attributes = data.draw(cases(rank))
    peer.same_or_refused(f"lp_pool{rank}d", x, 2.0, **attributes)


@pytest.mark.parametrize("norm_type", [1, 3, 1.5, np.inf])
def test_lp_pool_keeps_signs(norm_type):
    peer.same("lp_pool1d", np.float32([[[1, -3, 2, 5, -1, -2, 4]]]), norm_type, 2, ceil_mode=True)


@ranks
@given(st.data())
def test_adaptive_pools(rank, data):
    x, counts = data.draw(batches(rank)), st.integers(1, 8)
    size = data.draw(counts if rank == 1 else counts | each(rank, counts | st.none()))
    peer.same(f"adaptive_max_pool{rank}d", x, size, True)
    if rank > 1 and data.draw(flags):
        peer.same(f"adaptive_avg_pool{rank}d", np.moveaxis(x, 1, -1), size, LAST[rank])
    else:
        peer.same(f"adaptive_avg_pool{rank}d", x, size)


@ranks
@given(st.data())
def test_max_unpool(rank, data):
    x, window = data.draw(batches(rank, least=3)), data.draw(windows(rank))
    attributes = window.size, window.stride, window.before
    values, mask = getattr(F, f"max_pool{rank}d")(x, *attributes, return_mask=True)
    size = x.shape if rank == 1 else data.draw(st.sampled_from([x.shape, x.shape[2:]]))
    peer.same(f"max_unpool{rank}d", values, mask, *attributes, output_size=size)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("rank", "return_mask"), [(2, False), (3, True)])
@given(st.data(), st.floats(0.001, 0.999))
def test_fractional_max_pool(rank, return_mask, data, random_u):
    x, size = data.draw(batches(rank, least=3)), data.draw(st.none() | windows(rank))
    room = [n + 1 - (size.size[axis] if size else 0) for axis, n in enumerate(x.shape[2:])]
    counts = [data.draw(st.integers(1, most)) for most in room]
    name, arguments = f"fractional_max_pool{rank}d", (counts, size and size.size, random_u)
    ours = getattr(F, name)(x, *arguments, return_mask)
    assert_same_maxima(ours, peer.call(name, x, *arguments, return_mask))


@pytest.mark.filterwarnings("ignore:The 5th positional")
def test_torch_spellings():
    x = random_array(0, (1, 2, 5, 5), np.float32)
    peer.same("adaptive_max_pool2d", input=x, output_size=2, return_indices=True)
    peer.same("adaptive_avg_pool2d", input=x, output_size=2)
    peer.same("lp_pool2d", input=x, norm_type=2, kernel_size=2)
    peer.same("lp_pool2d", x, 2, 2, 2, True)
    peer.same("flatten", input=x, start_dim=1, end_dim=2)
    with pytest.raises(TypeError, match="give x or input, not both"):
        F.flatten(x=x, input=x)


@pytest.mark.parametrize("shape", [(0, 2, 4, 4), (1, 0, 4, 4), (1, 2, 0, 4), (1, 2, 1, 4)])
def test_empty_results(shape):
    peer.same("max_pool2d", ones(*shape), 2, 1 + (0 in shape))


def test_float64_and_a_divisor_of_zero():
    peer.same("avg_pool2d", random_array(0, (1, 2, 6, 6), np.float64), 2, divisor_override=0)


@given(st.data(), st.sampled_from(["max", "avg"]), flags, flags)
def test_pool2d(data, pooling_type, ceil_mode, exclusive):
    x, window = data.draw(batches(2, least=3)), data.draw(windows(2))
    # This operator's adaptive maxima disagree with Paddle's own adaptive_max_pool2d.
    kinds = ["sliding", "sliding", "global", *["adaptive"] * (pooling_type == "avg")]
    kind = data.draw(st.sampled_from(kinds))
    uneven = [pad for pair in zip(window.before, window.after, strict=True) for pad in pair]
    attributes = {
        "ksize": window.size,
        "strides": [min(stride, 2) for stride in window.stride],
        "paddings": data.draw(st.sampled_from([window.before, uneven])),
        "ceil_mode": ceil_mode,
        "exclusive": exclusive,
        "data_format": data.draw(st.sampled_from(["NCHW", "NHWC"])),
        "pooling_type": pooling_type,
        "global_pooling": kind == "global",
        "adaptive": kind == "adaptive",
        "padding_algorithm": data.draw(st.sampled_from(["EXPLICIT", "SAME", "VALID"])),
    }
    x = np.moveaxis(x, 1, -1) if attributes["data_format"] == "NHWC" else x
    theirs = paddle._C_ops.pool2d(peer.tensor(x), *attributes.values()).numpy()
    ours = F.pool2d(x, **attributes)
    assume(np.isfinite(ours).all())  # the functions' tests cover windows with no cell
    assert_same(ours, theirs)
    if pooling_type == "max":
        assert_same(F.pool2d_max(x, **attributes), theirs)


def test_pool2d_takes_every_attribute_and_has_the_same_defaults():
    core, x = paddle.base.core, random_array(0, (1, 2, 7, 5), np.float32)
    every = core.get_op_attrs_default_value(b"pool2d") | core.get_op_extra_attrs("pool2d")
    attributes = {"ksize": [3, 2], "pooling_type": "max"}
    assert_same(F.pool2d(x, **every | attributes), F.pool2d_max(x, [3, 2]))
    for name, _, default in parameters(F.pool2d):
        if name in every and name != "pooling_type":
            assert np.all(np.asarray(every[name]) == default), name
    adaptive = peer.call("adaptive_max_pool2d", x, [3, 2])
    assert_same(F.pool2d(x, adaptive=True, **attributes), adaptive)


@pytest.mark.exhaustive
@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("rank", [2, 3])
@given(st.data(), st.sampled_from(PADDING_MODES), st.sampled_from([(), (False,)]))
def test_grid_sample(mode, rank, data, padding_mode, align_corners):
    x, grid = data.draw(samplings(rank))
    peer.same("grid_sample", x, grid, mode, padding_mode, *align_corners, tolerance=2e-4)


@pytest.mark.parametrize("rank", [2, 3])
@given(st.data(), st.sampled_from([(), (False,)]))
def test_affine_grid(rank, data, align_corners):
    peer.same("affine_grid", *data.draw(affine_maps(rank)), *align_corners)


@given(st.lists(st.integers(0, 3), max_size=4), st.integers(-5, 4), st.integers(-5, 4))
def test_flatten(shape, start_axis, stop_axis):
    peer.same_or_refused("flatten", random_array(0, shape, np.float32), start_axis, stop_axis)


IMAGE, MASK, GRID = ones(1, 2, 4, 4), np.zeros((1, 2, 4, 4), np.int32), ones(1, 3, 3, 2)


@pytest.mark.parametrize(
    ("name", "word", "arguments"),
    [
        ("max_pool2d", "x", [IMAGE[0], 2]),
        ("max_pool2d", "kernel_size", [IMAGE, [2]]),
        ("max_pool2d", "kernel_size", [IMAGE, 6, 1]),
        ("avg_pool2d", "kernel_size", [IMAGE, 0]),
        ("avg_pool2d", "stride", [IMAGE, 2, 0]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, "full"]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, [1, 1, 1]]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, [[1, 1], [1, 1]]]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, [[0, 0], [0, 1], [0, 0], [0, 0]]]),
        ("max_pool2d", "ceil_mode", [IMAGE, 2, 2, "valid", False, True]),
        ("max_pool2d", "return_mask", [IMAGE, 2, 2, 0, True, False, "NHWC"]),
        ("max_pool2d", "data_format", [IMAGE, 2, 2, 0, False, False, "NCL"]),
        ("avg_pool2d", "divisor_override", [IMAGE, 2, 2, 0, False, True, "4"]),
        ("lp_pool2d", "norm_type", [IMAGE, 0, 2]),
        ("adaptive_max_pool1d", "x", [IMAGE, 2]),
        ("max_unpool2d", "data_format", [IMAGE, MASK, 2, 2, 0, "NHWC"]),
        ("max_unpool2d", "output_size", [IMAGE, MASK, 2, 2, 0, "NCHW", (10, 8)]),
        ("max_unpool2d", "indices", [IMAGE, MASK + 64, 2]),
        ("fractional_max_pool2d", "random_u", [IMAGE, 2, None, 1.0]),
        ("fractional_max_pool2d", "output_size", [IMAGE, 4, 2, 0.5]),
        ("fractional_max_pool2d", "output_size", [IMAGE, 6, None, 0.5]),
        ("grid_sample", "mode", [IMAGE, GRID, "bicubic"]),
        ("grid_sample", "padding_mode", [IMAGE, GRID, "bilinear", "wrap"]),
        ("grid_sample", "grid", [IMAGE, ones(2, 3, 3, 2)]),
        ("affine_grid", "out_shape", [ones(1, 2, 3), [1, 1, 2]]),
        ("flatten", "start_axis", [IMAGE, 2, 1]),
    ],
)
def test_refusals(name, word, arguments):
    peer.refused(name, word, *arguments)
