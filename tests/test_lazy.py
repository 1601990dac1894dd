"""A dask array gives a lazy result that equals the one in memory, however it is chunked."""

import os
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.distributed import Client, LocalCluster
from harness import exhaustive
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import random_array, seeds, sliding_cases

import fastpool as fp
import fastpool.torch

# Sizes too long to unroll share their kernels, so that these draws compile little.
CASES = st.sampled_from([(8,), (8, 9)]).flatmap(sliding_cases)


@st.composite
def chunkings(draw, shape):
    """Draw uneven chunks, some of them empty or shorter than a window."""
    cuts = [sorted(draw(st.lists(st.integers(0, n), max_size=3 if n > 5 else 1))) for n in shape]
    return tuple(tuple(np.diff([0, *c, n]).tolist()) for c, n in zip(cuts, shape, strict=True))


def assert_lazy_equal(lazy, want):
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype, type(lazy._meta)) == (want.shape, want.dtype, type(want))
    last = lazy[tuple(slice(sum(sizes[:-1]), None) for sizes in lazy.chunks)]
    got, corner = dask.compute(lazy, last, scheduler="synchronous")
    assert (got.dtype, corner.shape) == (want.dtype, last.shape)
    assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(want))
    if want.dtype.kind == "f":
        assert_allclose(
            np.ma.filled(got, 0), np.ma.filled(want, 0), rtol=1e-6, atol=1e-5, strict=True
        )
    else:
        assert_array_equal(np.ma.filled(got, 0), np.ma.filled(want, 0), strict=True)


def check(function, x, chunks, *arguments, **keywords):
    got = function(da.from_array(x, chunks), *arguments, **keywords)
    want = function(x, *arguments, **keywords)
    for pair in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
        assert_lazy_equal(*pair)


def unreadable(shape, chunks):
    """Give an array that fails the test if anything computes it."""

    def fail(block):
        raise AssertionError("the array was loaded")

    return da.zeros(shape, chunks=chunks, dtype="f4").map_blocks(fail, meta=np.empty(0, "f4"))


@pytest.mark.parametrize(
    ("function", "dtype", "keywords"),
    [(fp.avg_pool, "f4", {"count_padding": True}),
     *exhaustive((fp.max_pool, "f4", {"return_indices": True}), (fp.min_pool, "u1", {}),
                 (fp.avg_pool, "f4", {}), (fp.avg_pool, "f4", {"skipna": True, "min_count": 5}),
                 (fp.sum_pool, "u1", {}), (fp.lp_pool, "f4", {}), (fp.mode_pool, "i8", {}))],
)  # fmt: skip
@given(case=CASES, seed=seeds, data=st.data())
def test_sliding_windows(function, dtype, keywords, case, seed, data):
    x, chunks = case.array(seed, dtype, special=seed % 2), data.draw(chunkings(case.shape))
    check(function, x, chunks, case.size, **case.attributes, **keywords)


@pytest.mark.exhaustive
@given(CASES, seeds, st.data())
def test_masked_chunks(case, seed, data):
    x = np.ma.masked_array(case.array(seed, "u1"), ~case.array(seed + 1, bool))
    check(fp.avg_pool, x, data.draw(chunkings(case.shape)), case.size, **case.attributes)


@pytest.mark.exhaustive
def test_masked_chunks_with_indices():
    x = np.ma.masked_less(random_array(0, (20, 30), "f4"), 4.5)
    check(fp.max_pool, x, (7, 4), 6, padding=2, return_indices=True)


def test_chunks_of_padding_alone_and_of_single_cells():
    x = random_array(0, (5, 9), "f4")
    check(fp.max_pool, x, 1, 6, stride=1, padding=[(20, 0), (0, 20)], return_indices=True)


@pytest.mark.parametrize(
    ("func", "keywords"), [(np.sum, None), (np.sum, {"dtype": "u2"}), (np.percentile, {"q": 30})]
)
@given(shape=st.lists(st.integers(1, 30), min_size=1, max_size=3), data=st.data())
def test_block_reduce(func, keywords, shape, data):
    sizes = tuple(data.draw(st.integers(8, 10)) for _ in shape)
    x, chunks = random_array(0, shape, "u1"), data.draw(chunkings(shape))
    check(fp.block_reduce, x, chunks, sizes, func, 3, keywords)


def test_block_reduce_of_masked_chunks_with_a_callable():
    x = np.ma.masked_less(random_array(0, (20, 31), "f8"), 3)
    check(fp.block_reduce, x, (7, 4), (2, 3), np.median)


def test_adaptive_and_global_pools_of_whole_planes():
    x = random_array(0, (3, 4, 9, 10), "f4")
    check(fp.global_avg_pool, x, (2, 3, -1, -1))
    check(fp.adaptive_max_pool, x, (2, 3, -1, -1), (4, 3), return_indices=True)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("function", "keywords", "masked"),
    [(fp.adaptive_avg_pool, {}, False), (fp.adaptive_avg_pool, {}, True),
     (fp.adaptive_avg_pool, {"skipna": True, "nodata": 1, "dtype": "f8"}, False),
     (fp.adaptive_max_pool, {"skipna": True}, False), (fp.adaptive_max_pool, {}, True),
     (fp.adaptive_max_pool, {"return_indices": True}, False)],
)  # fmt: skip
@given(sizes=st.tuples(*[st.sampled_from([1, 2, 3, 7, 30, None])] * 2), data=st.data())
def test_adaptive_windows_across_chunks(function, keywords, masked, sizes, data):
    x = random_array(0, (2, 17, 23), "f4", special=not masked)
    x[0, :9], x[1, :, :12] = np.nan if keywords.get("skipna") else 2, 1
    x = np.ma.masked_less(x, 3) if masked else x
    check(function, x, data.draw(chunkings(x.shape)), sizes, **keywords)


def test_global_pooling_never_gathers_a_window():
    x, sizes = da.full((1, 1, 40, 40), 1e308, chunks=10), []
    pooled = fp.global_avg_pool(x, skipna=True), fp.global_max_pool(x)
    with Callback(posttask=lambda key, result, *_: sizes.append(np.size(result))):
        got = dask.compute(*pooled, scheduler="synchronous", optimize_graph=False)
    assert_allclose(np.ravel(got), 1e308, rtol=1e-15)
    assert max(sizes) == 100


@pytest.mark.parametrize("mode", ["linear", *exhaustive("nearest", "cubic", "lanczos", "area")])
@given(st.tuples(*[st.sampled_from([1, 5, 12, 24, 31, 48, 93])] * 2), st.booleans(), st.data())
def test_resize(mode, sizes, antialias, data):
    x = random_array(0, (2, 24, 31), "f4")
    x[0, 7, 9] = x[1, 23, 15] = np.nan
    check(fp.resize, x, data.draw(chunkings(x.shape)), sizes, mode=mode, antialias=antialias)


@pytest.mark.exhaustive
def test_resize_of_masked_chunks():
    x = np.ma.masked_less(random_array(0, (40, 50), "f4"), 2)
    check(fp.resize, x, 10, (33, 21), mode="cubic")


BORDERS = st.sampled_from(["constant", "border", "reflection", "mirror", "wrap"])
SIXTEENTHS = st.integers(-24, 24).map(lambda n: n / 16)


@pytest.mark.parametrize("mode", ["nearest", *exhaustive("cubic")])
@given(BORDERS, st.lists(SIXTEENTHS, min_size=12, max_size=12))
def test_warp_affine(mode, border, entries):
    x, matrices = random_array(0, (2, 30, 40), "f8"), np.reshape(entries, (2, 2, 3)) * [1, 1, 31]
    keywords = {"mode": mode, "padding_mode": border, "fill": [7, 8]}
    check(fp.warp_affine, x, (1, 16, 15), matrices, (25, 20), **keywords)


@pytest.mark.exhaustive
@pytest.mark.parametrize("tilt", [0.01, -0.037])  # the second has a horizon
def test_warp_perspective_of_masked_chunks(tilt):
    x = np.ma.masked_less(random_array(0, (30, 40, 2), "f8"), -3)
    matrix = [[0.913, 0.107, 1.03], [-0.211, 1.107, 3.01], [tilt, 0.003, 1]]
    check(fp.warp_perspective, x, (16, 15, 1), matrix, axis=(0, 1))


@pytest.mark.exhaustive
@given(BORDERS, st.sampled_from([(), (9,), (3, 4)]), seeds)
def test_sample(border, shape, seed):
    x, rng = random_array(0, (20, 2, 30), "f8"), np.random.default_rng(seed)
    points = rng.uniform(-8, 35, (2, *shape))
    points[rng.random(points.shape) < 0.1] = rng.choice([np.nan, np.inf, -1e30])
    check(fp.sample, x, (7, 1, 16), points, axis=(2, 0), mode="cubic", padding_mode=border)


def test_empty_batch():
    check(fp.avg_pool, np.empty((0, 20), "f4"), 5, (7,))
    check(fp.block_reduce, np.empty((0, 20), "f4"), 5, 7)
    check(fp.resize, np.empty((0, 20), "f4"), 5, (7,))
    check(fp.sample, np.ones(20, "f4"), 5, [[]])


def test_nothing_is_computed_and_chunks_are_kept():
    x = unreadable((10**6, 10**6), (10**5, 4 * 10**5))
    assert fp.max_pool(x, 25, stride=1, padding="same").chunks == x.chunks
    assert fp.block_reduce(x, 10, np.median).chunks[1] == (40_000, 40_000, 20_000)


def test_an_output_chunk_reads_only_its_own_input():
    x = da.concatenate([da.ones(14, dtype="f4"), unreadable(14, 7)])
    assert fp.avg_pool(x, 7)[:2].compute().tolist() == [1, 1]
    x = da.concatenate([da.ones(20, chunks=10, dtype="f4"), unreadable(20, 10)])
    assert fp.resize(x, 8)[:2].compute().tolist() == [1, 1]
    assert fp.warp_affine(x, [[-1, 39]])[30:].compute().tolist() == [1] * 10
    assert fp.sample(x, [[15, 2.5]]).compute().tolist() == [1, 1]


@pytest.mark.parametrize("size", [(2, 5), (10, 1)])
def test_windows_that_fit_the_chunks_take_one_task_each(size):
    x = da.from_array(random_array(0, (40, 57), "f4"), 10)
    for pooled in fp.avg_pool(x, size, ceil_mode=True), fp.block_reduce(x, size, np.median):
        assert len(pooled.__dask_graph__()) <= 2 * len(x.__dask_graph__())
    check(fp.avg_pool, x.compute(), 10, size, ceil_mode=True)


@pytest.mark.exhaustive
def test_with_query_planning():
    """dask reads this setting as it is imported."""
    others = "not query_planning and not cluster and not refusals"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-m",
        "",
        __file__,
        "-k",
        others,
    ]
    subprocess.run(command, env=os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}, check=True)


def test_names_tell_calls_apart():
    x = unreadable(20, 5)
    calls = [
        lambda: fp.max_pool(x, 2),
        lambda: fp.max_pool(x + 1, 2),
        lambda: fp.max_pool(x, 2, skipna=True),
        lambda: fp.max_pool(x, 2, padding=(1,)),
        lambda: fp.block_reduce(x, 3, np.std),
        lambda: fp.block_reduce(x, 3, np.var),
        lambda: fp.block_reduce(x, 3, np.var, 1),
    ]
    names = [call().name for call in calls]
    assert len(set(names)) == len(calls)
    assert names == [call().name for call in calls]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [(lambda x: fp.max_pool(x, 2, out=np.empty((4, 4), "f4")), TypeError, "cannot stay lazy"),
     (lambda x: fp.warp(x, [1, 1]), TypeError, "cannot stay lazy"),
     (lambda x: fp.sample(np.ones(3), [x]), TypeError, "cannot stay lazy"),
     (lambda x: fp.sample(x, [1], out=np.ones(8, "f4")), TypeError, "cannot stay lazy"),
     (lambda x: fp.warp_affine(x, np.eye(2, 3), mode="best"), ValueError, "mode must be"),
     (lambda x: fp.resize(x, 0), ValueError, "size must be"),
     (lambda x: fastpool.torch.interpolate(x[None, :], 4), TypeError, "cannot stay lazy"),
     (lambda x: fp.max_unpool(x, x, 16), TypeError, "cannot stay lazy"),
     (lambda x: fp.block_reduce(x, 2, np.sum, 0, {"keepdims": True}), ValueError, "stay lazy"),
     (lambda x: fp.max_pool(x[x > 0], 2), ValueError, "compute_chunk_sizes"),
     (lambda x: fp.block_reduce(dask.delayed(x)), TypeError, "image is a lazy Delayed"),
     (lambda x: fp.max_pool(x, 9), ValueError, "does not fit"),
     (lambda x: fp.max_pool(x.astype(complex), 2), TypeError, "complex128")],
)  # fmt: skip
def test_refusals_come_before_anything_is_loaded(call, error, message):
    with pytest.raises(error, match=message):
        call(unreadable((8, 8), 4))


@pytest.mark.exhaustive
def test_on_a_cluster_of_processes():
    x = random_array(0, (50, 60), "f4", special=True)

    def calls(x):
        values, indices = fp.max_pool(x, 7, stride=6, padding=3, return_indices=True)
        return values, indices, fp.block_reduce(x, 7, lambda cells, axis: (cells > 0).sum(axis))

    want = calls(x)
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster, Client(cluster):
        got = dask.compute(*calls(da.from_array(x, (13, 17))))
    for pair in zip(got, want, strict=True):
        assert_array_equal(*pair, strict=True)
