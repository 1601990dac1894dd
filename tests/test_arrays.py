"""Every kind of array gives the result of its clean copy. A mistake here could crash."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safety.isolation import isolated
from strategies import channels_last, random_array

import fastpool as fp

X = random_array(0, (2, 2, 12, 20), "f4")
GRID = random_array(1, (2, 12, 20, 2), "f4") / 4
PIXELS = np.moveaxis(GRID[0], -1, 0).copy() * 8
INDICES = np.random.default_rng(0).integers(0, 300, X.shape)

# Each function, and its array arguments.
CALLS = {
    "max_pool": (lambda x, **out: fp.max_pool(x, (3, 3), stride=2, padding=1, **out), [X]),
    "global_avg_pool": (fp.global_avg_pool, [X]),
    "mode_pool": (lambda x, **out: fp.mode_pool(x, (2, 2), **out), [X]),
    "block_reduce": (lambda x: fp.block_reduce(x, (1, 1, 6, 7), np.sum, 1), [X]),
    "max_unpool": (lambda x, indices: fp.max_unpool(x, indices, (15, 20)), [X, INDICES]),
    "grid_sample": (fp.grid_sample, [X, GRID]),
    "warp": (fp.warp, [X, PIXELS]),
    "resize": (lambda x, **out: fp.resize(x, (6, 40), **out), [X]),
    "grad.avg_pool": (lambda g, x: fp.grad.avg_pool(g, x, (2, 2)), [X[..., 6:, 10:].copy(), X]),
    "grad.grid_sample": (lambda *a: fp.grad.grid_sample(*a, wrt="grid"), [-X, X, GRID]),
}


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(bytearray(b"\0" + x.tobytes()), x.dtype, offset=1).reshape(x.shape)


def field_of_a_packed_record(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def sliced(x):
    wide = np.full([2 * n + 1 for n in x.shape], 99, x.dtype)[(slice(1, None, 2),) * x.ndim]
    wide[...] = x
    return wide


def cropped(x):
    return np.pad(x, 1, constant_values=99)[(slice(1, -1),) * x.ndim]


def reversed_(x):
    return np.flip(np.flip(x).copy())


def swapped(x):
    return x.astype(x.dtype.newbyteorder())


WRITABLE = [unaligned, field_of_a_packed_record, sliced, cropped, reversed_, swapped]


def check(disguise):
    """Compare each call on disguised arrays with the same on their clean copies."""
    for name, (function, arrays) in CALLS.items():
        odd = [disguise(array) for array in arrays]
        want = function(
            *(np.array(a, b.dtype, order="C") for a, b in zip(odd, arrays, strict=True))
        )
        got = function(*odd)
        assert type(got) is np.ndarray, name
        assert_array_equal(got, want, err_msg=f"{name}, {disguise.__name__}", strict=True)


@isolated
def test_common_layouts():
    for disguise in read_only, memoryview, unaligned, cropped:
        check(disguise)


@pytest.mark.exhaustive
@isolated
def test_any_layout():
    for disguise in np.asfortranarray, *WRITABLE:
        check(disguise)


@pytest.mark.exhaustive
@isolated
def test_broadcast_arrays():
    for axis in 0, -2, -1:
        check(lambda x, axis=axis: np.broadcast_to(x.take([0], axis), x.shape))


@pytest.mark.exhaustive
@isolated
def test_memory_mapped_files(tmp_path):
    def mapped(x):
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", x)
        return np.load(path, mmap_mode="r")

    check(mapped)
    out = np.memmap(tmp_path / "out", "f4", "w+", shape=(2, 2, 6, 10))
    assert CALLS["max_pool"][0](mapped(X), out=out) is out
    assert_array_equal(out, CALLS["max_pool"][0](X))


@pytest.mark.exhaustive
@isolated
def test_lists():
    for name in "max_pool", "max_unpool", "grid_sample":
        function, arrays = CALLS[name]
        assert_array_equal(function(*(a.tolist() for a in arrays)), function(*arrays))


@isolated
def check_tensors():
    import torch

    check(torch.tensor)
    function, _ = CALLS["max_pool"]
    assert_array_equal(function(torch.tensor(X, requires_grad=True)), function(X), strict=True)
    assert_array_equal(function(torch.tensor(channels_last(X))), function(X), strict=True)


@pytest.mark.exhaustive
def test_torch_tensors():
    pytest.importorskip("torch")
    check_tensors()


@pytest.mark.exhaustive
@isolated
def test_empty_batches():
    for name, (function, arrays) in CALLS.items():
        want = function(*arrays)
        got = function(*(array if array is PIXELS else array[:0] for array in arrays))
        assert_array_equal(got, want[:0], err_msg=name, strict=True)
    assert fp.sample(X, np.empty((2, 0))).shape == (2, 2, 0)
    assert fp.max_pool(X[:, :0], (2, 2), return_indices=True)[1].shape == (2, 0, 6, 10)


@isolated
def test_out_in_any_layout():
    for name in "max_pool", "grid_sample":
        function, arrays = CALLS[name]
        want = function(*arrays)
        for disguise in np.asfortranarray, *WRITABLE:
            out = disguise(np.zeros_like(want))
            assert function(*arrays, out=out) is out
            assert_array_equal(out, want, err_msg=f"{name}, {disguise.__name__}")


@isolated
def test_out_that_overlaps_an_input():
    calls = [
        (lambda x, **out: fp.max_pool(x, (3, 3), stride=1, padding=1, **out), [X]),
        (lambda x, **out: fp.warp_affine(x, [[0, 1, 0], [1, 0, 0]], **out), [X]),
        *(CALLS[name] for name in ("max_pool", "mode_pool", "grid_sample", "warp")),
    ]
    for function, arrays in calls:
        want = function(*arrays)
        for number, array in enumerate(arrays):
            for shift in 0, 25, -25:
                memory = np.zeros(X.size + 50, "f4")
                shared = memory[25 : 25 + array.size].reshape(array.shape)
                shared[...] = array
                out = memory[25 + shift :][: want.size].reshape(want.shape)
                function(*arrays[:number], shared, *arrays[number + 1 :], out=out)
                assert_array_equal(out, want)


@isolated
def test_a_mask_is_honoured_or_refused_even_after_a_plain_call():
    for name, (function, arrays) in CALLS.items():
        function(*arrays)
        for number, array in enumerate(arrays):
            hidden = np.ma.masked_array(array, True)
            for masked in hidden, list(hidden):
                given = [*arrays[:number], masked, *arrays[number + 1 :]]
                if len(arrays) == 1 or (name, number) == ("warp", 0):
                    holes = function(*given).mask  # but not where the fill takes part
                    assert holes.any() if name == "warp" else holes[..., 0].all(), name
                else:
                    with pytest.raises(TypeError, match="masked array"):
                        function(*given)


def test_repeated_calls_tell_like_arrays_apart():
    base = np.arange(64, dtype="f4").reshape(8, 8)
    alike = [
        base,
        base.T,
        base[::-1],
        base.view("i4"),
        base.view("u4"),
        base.astype(">f4"),
        base[:6],
        base[None],
        pickle.loads(pickle.dumps(base)),  # an equal dtype that is another object
    ]
    for x in alike * 2:
        want = np.maximum(x[..., ::2], x[..., 1::2])
        assert_array_equal(fp.max_pool(x, (2,)), want, strict=True)


def test_repeated_calls_tell_like_grids_apart():
    x = np.arange(16, dtype="f4").reshape(1, 1, 4, 4)
    grid = np.random.default_rng(0).uniform(-1, 1, (1, 2, 2, 2)).astype("f4")
    for each in [grid, grid.swapaxes(1, 2), grid[..., ::-1], grid.astype(">f4"), grid[:, :1]] * 2:
        want = fp.grid_sample(x, each.astype("f4", order="C"))
        assert_array_equal(fp.grid_sample(x, each), want, strict=True)
