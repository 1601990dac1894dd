import ast
import inspect

import ml_dtypes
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
from strategies import random_array, seeds

import fastpool.torch as F

torch = pytest.importorskip("torch")
peer = Peer(
    F,
    [torch.nn.functional, torch],
    lambda x: torch.from_numpy(x.copy()),
    (RuntimeError, ValueError, TypeError, IndexError, ZeroDivisionError),
)
flags = st.booleans()
NAMES = set(F.__all__) - {"roi_align", "roi_pool"}  # which are torchvision's


def inputs(rank, **options):
    return batches(rank, **options).flatmap(lambda x: st.sampled_from([x, x[0]]))


def halved(window):
    return [min(pad, size // 2) for pad, size in zip(window.before, window.size, strict=True)]


def test_every_pooling_function_is_there():
    theirs = {name for name in dir(torch.nn.functional) if "pool" in name and name[0] != "_"}
    assert theirs | {"grid_sample", "affine_grid", "interpolate", "flatten"} == NAMES


@pytest.mark.parametrize("name", sorted(NAMES))
def test_signature(name):
    theirs = peer.function(name)
    if inspect.isbuiltin(theirs):  # its signature is the first line of its docstring
        line = theirs.__doc__.strip().splitlines()[0].split(" -> ")[0]
        listed = ast.parse(f"def {line}: ...").body[0].args
        defaults = [ast.literal_eval(default) for default in listed.defaults]
        defaults[:0] = [inspect.Parameter.empty] * (len(listed.args) - len(defaults))
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        expected = [(a.arg, kind, d) for a, d in zip(listed.args, defaults, strict=True)]
    else:  # some choose between two functions of one signature
        expected = parameters(inspect.getclosurevars(theirs).nonlocals.get("if_false", theirs))
    assert parameters(getattr(F, name)) == expected


@ranks
@given(st.data(), flags, flags)
def test_max_pool(rank, data, ceil_mode, return_indices):
    x, window = data.draw(inputs(rank, special=True)), data.draw(windows(rank))
    lengths = x.shape[-rank:]
    # A window that steps over the whole input has an index out of range in torch.
    assume(all(n >= d for n, d in zip(lengths, window.dilation, strict=True)))
    stride = data.draw(st.sampled_from([window.stride, None, [], window.stride[:1], 1]))
    attributes = window.size, stride, halved(window), window.dilation, ceil_mode
    peer.same_or_refused(f"max_pool{rank}d", x, *attributes, return_indices=return_indices)


@ranks
@given(st.data(), flags, flags, st.sampled_from([None, None, 5, -2]))
def test_avg_pool(rank, data, ceil_mode, count_include_pad, divisor):
    x, window = data.draw(inputs(rank, least=3 if rank == 3 else 1)), data.draw(windows(rank))
    attributes = window.size, window.stride, halved(window), ceil_mode, count_include_pad
    peer.same_or_refused(f"avg_pool{rank}d", x, *attributes, *[divisor][: rank - 1])


@pytest.mark.exhaustive
@pytest.mark.parametrize("divisor", [None, 3, -3])
@given(st.data(), flags, flags)
def test_int64_average_rounds_toward_zero(divisor, data, ceil_mode, count_include_pad):
    x = np.random.default_rng(data.draw(seeds)).integers(-(2**58), 2**58, (2, 7, 9))
    stride = data.draw(windows(2)).stride
    peer.same("avg_pool2d", x, 3, stride, 1, ceil_mode, count_include_pad, divisor)


@pytest.mark.exhaustive
@ranks
@given(st.data(), flags)
def test_lp_pool(rank, data, ceil_mode):
    x, window = data.draw(inputs(rank, least=3)), data.draw(windows(rank))
    size = window.size[0] if rank == 1 else window.size
    peer.same(f"lp_pool{rank}d", x, 2, size, window.stride, ceil_mode)


@pytest.mark.parametrize("norm_type", [1, 3, 1.5, -1, np.inf, -np.inf])
def test_lp_pool_keeps_signs_and_scales_a_short_window(norm_type):
    x = np.float32([[1, -3, 2, 5, -1, -2, 4]])
    peer.same("lp_pool1d", x, norm_type, 2, ceil_mode=True)


@ranks
@given(st.data())
def test_adaptive_pools(rank, data):
    x = data.draw(inputs(rank, special=True))
    counts = st.integers(1, 8)
    size = data.draw(counts | each(rank, counts if rank == 1 else counts | st.none()))
    peer.same(f"adaptive_max_pool{rank}d", x, size, return_indices=True)
    peer.same(f"adaptive_avg_pool{rank}d", x, size)


@ranks
def test_with_indices_always_gives_both(rank):
    x = random_array(rank, (2, *[6] * rank), np.float32)
    peer.same(f"max_pool{rank}d_with_indices", x, 2)
    peer.same(f"adaptive_max_pool{rank}d_with_indices", x, 3)
    peer.same(f"adaptive_max_pool{rank}d", x, 3)


@pytest.mark.exhaustive
@ranks
@given(st.data())
def test_max_unpool(rank, data):
    x, window = data.draw(inputs(rank, least=3)), data.draw(windows(rank))
    attributes = window.size, window.stride, halved(window)
    values, indices = getattr(F, f"max_pool{rank}d")(x, *attributes, return_indices=True)
    size = data.draw(st.sampled_from([x.shape[-rank:], x.shape, None]))
    # torch checks no index when the default size is empty, and takes no (C, *spatial) size.
    assume(min(values.shape[-rank:]) > 1 if size is None else len(size) != rank + 1)
    peer.same_or_refused(f"max_unpool{rank}d", values, indices, *attributes, size)


@pytest.mark.exhaustive
@pytest.mark.parametrize("rank", [2, 3])
@given(st.data(), flags)
def test_fractional_max_pool(rank, data, return_indices):
    x, size = data.draw(inputs(rank, least=5, special=True)), data.draw(windows(rank)).size
    counts = st.fixed_dictionaries({"output_size": each(rank, st.integers(1, 5))})
    ratios = st.fixed_dictionaries({"output_ratio": each(rank, st.floats(0.2, 0.7))})
    planes = (1, *x.shape[:-rank])[-2:]
    samples = np.random.default_rng(data.draw(seeds)).random((*planes, rank), np.float32)
    options = {"return_indices": return_indices, "_random_samples": samples}
    suffix = data.draw(st.sampled_from(["", "_with_indices"]))
    name = f"fractional_max_pool{rank}d"
    options |= data.draw(counts | ratios)
    try:
        theirs = peer.call(name + suffix, x, size, **options)
    except RuntimeError:
        peer.refused(name, "output_size", x, size, **options)
    else:
        assert_same(getattr(F, name + suffix)(x, size, **options), theirs)


@pytest.mark.parametrize("dtype", ["float16", "float64", "uint8", "int32"])
def test_dtypes(dtype):
    x = random_array(0, (1, 2, 6, 6), dtype)
    peer.same("max_pool2d", x, 2)
    if x.dtype.kind == "f":
        peer.same("avg_pool2d", x, 2, tolerance=1e-3)


def test_bfloat16():
    x = random_array(0, (1, 2, 6, 6), np.float32)
    theirs = torch.nn.functional.avg_pool2d(torch.from_numpy(x).bfloat16(), 2).float().numpy()
    assert_same(F.avg_pool2d(x.astype(ml_dtypes.bfloat16), 2), theirs.astype(ml_dtypes.bfloat16))


def test_tensors_are_taken_as_arrays():
    x = torch.arange(16.0).reshape(1, 4, 4).requires_grad_()
    assert_same(F.max_pool2d(x, 2), torch.nn.functional.max_pool2d(x, 2).detach())


@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [
        ("max_pool2d", (0, 2, 4, 4), [2]),
        ("avg_pool3d", (0, 2, 4, 4, 4), [2]),
        ("adaptive_avg_pool2d", (2, 0, 4, 4), [2]),
        ("adaptive_avg_pool2d", (1, 2, 4, 4), [(0, 2)]),
        ("fractional_max_pool2d", (0, 2, 6, 6), [2, 3]),
    ],
)
def test_empty_results(name, shape, arguments):
    peer.same(name, ones(*shape), *arguments)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("rank", [2, 3])
@given(st.data(), st.sampled_from(PADDING_MODES), flags)
def test_grid_sample(mode, rank, data, padding_mode, align_corners):
    x, grid = data.draw(samplings(rank))
    if (mode, rank) == ("bicubic", 3):
        peer.refused("grid_sample", "mode", x, grid, mode, padding_mode, align_corners)
    else:
        peer.same("grid_sample", x, grid, mode, padding_mode, align_corners, tolerance=2e-4)


@pytest.mark.parametrize("rank", [2, 3])
@given(st.data(), flags)
def test_affine_grid(rank, data, align_corners):
    peer.same("affine_grid", *data.draw(affine_maps(rank)), align_corners)


@pytest.mark.filterwarnings("ignore:Default grid_sample")
def test_corners_are_not_aligned_by_default():
    theta, size = random_array(0, (1, 2, 3), np.float32) / 4, (1, 2, 4, 5)
    peer.same("affine_grid", theta, size)
    peer.same("grid_sample", random_array(1, size, np.float32), F.affine_grid(theta, size))


@given(st.lists(st.integers(0, 3), max_size=4), st.integers(-5, 4), st.integers(-5, 4))
def test_flatten(shape, start_dim, end_dim):
    peer.same_or_refused("flatten", random_array(0, shape, np.float32), start_dim, end_dim)


IMAGE, INDICES, GRID = ones(1, 2, 4, 4), np.zeros((1, 2, 4, 4), np.int64), ones(1, 3, 3, 2)


@pytest.mark.parametrize(
    ("name", "word", "arguments"),
    [
        ("max_pool2d", "input", [ones(4, 4), 2]),
        ("max_pool1d", "input", [IMAGE, 2]),
        ("max_pool2d", "input", [ones(1, 0, 4, 4), 2]),
        ("max_pool2d", "input", [ones(1, 1, 0, 4), 2, 2, 1]),
        ("max_pool2d", "kernel_size", [IMAGE, 0]),
        ("max_pool2d", "kernel_size", [IMAGE, 2.0]),
        ("max_pool2d", "kernel_size", [IMAGE, (2, 2, 2)]),
        ("max_pool2d", "kernel_size", [IMAGE, 5]),
        ("max_pool2d", "stride", [IMAGE, 2, 0]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, -1]),
        ("max_pool2d", "padding", [IMAGE, 3, 1, 2, 2]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, "same"]),
        ("max_pool2d", "padding", [IMAGE, 2, 2, ((0, 1), (0, 1))]),
        ("max_pool2d", "dilation", [IMAGE, 2, 2, 0, 0]),
        ("max_pool1d", "dilation", [ones(1, 4), 2, 5, 0, 4]),
        ("avg_pool2d", "divisor_override", [IMAGE, 2, 2, 0, False, True, 0]),
        ("avg_pool2d", "divisor_override", [IMAGE, 2, 2, 0, False, True, 1.5]),
        ("lp_pool2d", "norm_type", [IMAGE, 0, 2]),
        ("adaptive_avg_pool2d", "output_size", [IMAGE, -1]),
        ("adaptive_avg_pool2d", "output_size", [IMAGE, [2]]),
        ("adaptive_max_pool2d", "output_size", [IMAGE, None]),
        ("max_unpool2d", "indices", [IMAGE, INDICES + 64, 2]),
        ("max_unpool2d", "indices", [IMAGE, INDICES + 2**32, 2]),
        ("max_unpool2d", "indices", [IMAGE, INDICES - 1, 2]),
        ("max_unpool2d", "indices", [IMAGE, INDICES[:, :1], 2]),
        ("max_unpool2d", "indices", [IMAGE, IMAGE, 2]),
        ("max_unpool2d", "output_size", [IMAGE, INDICES, 2, 2, 0, (10, 8)]),
        ("max_unpool2d", "output_size", [IMAGE, INDICES, 2, 2, 0, (2, 8, 8)]),
        ("max_unpool2d", "output_size", [IMAGE, INDICES, 2, 2, 0, 8]),
        ("max_unpool2d", "padding", [IMAGE, INDICES, 2, 2, 5]),
        ("fractional_max_pool2d", "output_ratio", [IMAGE, 2]),
        ("fractional_max_pool2d", "output_ratio", [IMAGE, 2, None, (0.5, 0.5, 0.5)]),
        ("fractional_max_pool2d", "output_size", [IMAGE, 2, 4]),
        ("fractional_max_pool3d", "output_size", [ones(1, 4, 4, 4), 2, 3]),
        ("fractional_max_pool2d", "_random_samples", [IMAGE, 2, 2, None, False, ones(1, 3, 2)]),
        ("grid_sample", "input", [ones(1, 2, 4), ones(1, 3, 1), "bilinear", "zeros", False]),
        ("grid_sample", "input", [ones(1, 2, 0, 4), GRID, "bilinear", "zeros", False]),
        ("grid_sample", "grid", [IMAGE, ones(2, 3, 3, 2), "bilinear", "zeros", False]),
        ("grid_sample", "grid", [IMAGE, ones(1, 3, 3, 3), "bilinear", "zeros", False]),
        ("grid_sample", "grid", [IMAGE, ones(1, 3, 2), "bilinear", "zeros", False]),
        ("grid_sample", "mode", [IMAGE, GRID, "area", "zeros", False]),
        ("grid_sample", "padding_mode", [IMAGE, GRID, "bilinear", "wrap", False]),
        ("affine_grid", "size", [ones(1, 2, 3), (1, 1, 0, 2), False]),
        ("affine_grid", "size", [ones(1, 1, 2), (1, 1, 2), False]),
        ("affine_grid", "theta", [ones(1, 3, 4), (1, 1, 2, 2), False]),
        ("affine_grid", "theta", [ones(2, 2, 3), (1, 1, 2, 2), False]),
        ("flatten", "start_dim", [IMAGE, 2, 1]),
        ("flatten", "end_dim", [IMAGE, 0, 4]),
    ],
)
def test_refusals(name, word, arguments):
    peer.refused(name, word, *arguments)
