"""`skipna`, `min_count` and masked arrays, on every reducer and loop order, against numpy.ma."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from strategies import Case, channels_last, in_order, random_array

import fastpool as fp
import fastpool.paddle
import fastpool.torch


def case(shape, size, stride, padding, order=None, dilation=1):
    axes = range(len(shape) - len(size), len(shape))
    windows = {
        axis: reference.sliding(shape[axis], k, stride, padding, padding, dilation, True)
        for axis, k in zip(axes, size, strict=True)
    }
    attributes = {"stride": stride, "padding": padding, "dilation": dilation, "ceil_mode": True}
    return Case(shape, order or range(len(shape)), size, attributes, windows)


# Cases that share a loop order share its kernel too.
CASES = [
    case((2, 25, 75), (6, 6), 6, 1),  # narrow
    case((3, 20, 40), (6, 6), 6, 7, order=(1, 2, 0)),  # few channels, and windows of padding alone
    case((2, 30, 330), (6, 150), 150, 2),  # wide
    case((70, 14, 15), (6, 6), 6, 1, order=(1, 2, 0)),  # many channels
    case((1, 24, 45), (15, 21), 1, 4),  # heavily overlapping
    case((3, 34, 42), (13, 15), 1, 3, order=(1, 2, 0), dilation=2),
]


def with_holes(case, dtype, masked, nan):
    """Give an array with scattered holes and a large one, and the same as a masked reference."""
    x, rng = case.array(0, dtype), np.random.default_rng(1)
    holes = rng.random(x.shape) < 0.3
    holes[..., : 2 * x.shape[-2] // 3, : 2 * x.shape[-1] // 3] = True
    want = np.ma.masked_array(x.copy(), holes)
    if not masked:
        x[holes] = np.nan
        return x, want
    by_nan = holes & (rng.random(x.shape) < 0.5) & nan
    if x.dtype.kind == "f":  # what lies under a mask must not matter
        x[holes], x[by_nan] = np.inf, np.nan
    return np.ma.masked_array(x, in_order(holes & ~by_nan, case.order)), want


def pool_masked(x, windows, reduce):
    """Give ``reduce(masked cells, their indices, padded count)``, and the count of kept cells."""

    def apply(cells, indices, padded):
        if not len(indices):
            return np.zeros(cells.shape[:-1], int)
        return np.ma.filled(reduce(x.ravel()[cells], indices, padded), 0)

    numbers = np.arange(x.size).reshape(x.shape)
    kept = reference.pool(~x.mask, windows, reference.total)
    return reference.pool(numbers, windows, apply), kept


def check(got, want, empty, blank):
    """Compare values. An empty window is masked, or if nothing is masked holds `blank`."""
    assert empty.any()
    assert not empty.all()
    if blank is np.ma.masked:
        assert_array_equal(got.mask, empty, strict=True)
        got, blank = got.filled(0), 0
    assert type(got) is np.ndarray
    assert_allclose(got, np.where(empty, blank, want), rtol=2e-5, atol=1e-6)


def most_frequent(cells, indices, padded):
    lines = cells.reshape(-1, cells.shape[-1])
    modes = [reference.mode(line.compressed(), None, None) for line in lines]
    return np.reshape(modes, cells.shape[:-1])


# Each function's definition, and its result for a window of NaN alone.
REDUCERS = {
    fp.max_pool: (lambda cells, *_: cells.max(-1), np.nan),
    fp.min_pool: (lambda cells, *_: cells.min(-1), np.nan),
    fp.avg_pool: (lambda cells, *_: cells.mean(-1), np.nan),
    fp.sum_pool: (lambda cells, *_: cells.sum(-1), 0),
    fp.lp_pool: (lambda cells, *_: np.ma.sqrt((cells**2).sum(-1)), 0),
    fp.mode_pool: (most_frequent, np.nan),
}


@pytest.mark.parametrize("function", [f for f in REDUCERS if f is not fp.min_pool])
def test_skipna(function):
    reduce, blank = REDUCERS[function]
    for case in CASES:
        x, holed = with_holes(case, "f4", masked=False, nan=True)
        want, kept = pool_masked(holed, case.windows, reduce)
        check(function(x, case.size, skipna=True, **case.attributes), want, kept == 0, blank)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("function", "dtype", "skipna"),
    [(fp.min_pool, "u1", False), (fp.avg_pool, "u1", False), (fp.avg_pool, "f4", True),
     (fp.sum_pool, "i2", False), (fp.lp_pool, "f8", False), (fp.mode_pool, "i4", False)],
)  # fmt: skip
def test_masked(function, dtype, skipna):
    for case in CASES:
        x, holed = with_holes(case, dtype, masked=True, nan=skipna)
        want, kept = pool_masked(holed, case.windows, REDUCERS[function][0])
        got = function(x, case.size, skipna=skipna, **case.attributes)
        check(got, want, kept == 0, np.ma.masked)


@pytest.mark.exhaustive
@pytest.mark.parametrize("masked", [False, True])
def test_indices_pass_over_holes(masked):
    for case in CASES[:: 1 + masked]:
        x, holed = with_holes(case, "f4", masked, nan=False)
        want, kept = pool_masked(
            holed,
            case.windows,
            lambda c, indices, _: indices[c.argmax(-1), np.arange(indices.shape[1])],
        )
        _, got = fp.max_pool(
            x, case.size, skipna=not masked, return_indices=True, **case.attributes
        )
        check(got, want, kept == 0, -1)


def test_min_count():
    for case in CASES:
        x, holed = with_holes(case, "f4", masked=False, nan=True)
        want, kept = pool_masked(holed, case.windows, REDUCERS[fp.avg_pool][0])
        least = int(np.median(kept[kept > 0]))
        got = fp.avg_pool(x, case.size, skipna=True, min_count=least, **case.attributes)
        check(got, want, kept < least, np.nan)


def test_min_count_masks_and_counts_real_cells():
    x = np.ma.masked_equal(np.uint8([1, 3, 0, 5, 7]), 0)
    assert fp.avg_pool(x, 2, ceil_mode=True, min_count=2).tolist() == [2, None, None]
    assert_array_equal(fp.avg_pool(x.data, 2, ceil_mode=True, min_count=2), [2, 2.5, np.nan])


def test_counted_padding_is_not_a_hole():
    x = np.float32([2, np.nan, 4, 6])
    got = fp.avg_pool(x, 3, stride=1, padding=1, count_padding=True, skipna=True)
    assert_allclose(got, [1, 3, 5, 10 / 3], rtol=1e-6)


def test_nan_beside_a_mask_still_propagates():
    x = np.ma.masked_array([np.nan, 1, np.nan, 2, 3, 4], [0, 0, 1, 0, 1, 1], fill_value=-9)
    assert_array_equal(fp.max_pool(x, 2).filled(), [np.nan, 2, -9])


def test_rounded_average_of_a_masked_image():
    x = np.ma.masked_equal(np.uint8([[255, 0, 0, 0], [254, 255, 0, 0]]), 0)
    got = fp.avg_pool(x, 2, dtype=np.uint8)
    assert (got.dtype, got.tolist()) == (np.uint8, [[255, None]])


def test_exact_average_of_masked_64_bit_integers():
    x = np.ma.masked_equal(np.int64([2**62 + 1, 0, 2**62 + 3, 0, 0, 0]), 0)
    assert fp.avg_pool(x, 3, dtype=np.int64).tolist() == [2**62 + 2, None]


@pytest.mark.parametrize("layout", [np.asarray, channels_last])
def test_global_average_of_a_masked_array(layout):
    x = layout(random_array(0, (2, 20, 30, 31), "f4"))
    x = np.ma.masked_array(x, random_array(1, x.shape, bool))
    x[1, 3] = np.ma.masked
    want = x.mean((2, 3), keepdims=True)
    check(fp.global_avg_pool(x), want.data, want.mask, np.ma.masked)


@pytest.mark.parametrize(
    "view",
    [np.transpose, lambda x: x[::-1, 1::2], lambda x: np.ma.masked_array(x.data),
     lambda x: np.ma.masked_array(x.data, np.asfortranarray(x.mask)), list],
)  # fmt: skip
def test_mask_in_any_layout(view):
    x = view(np.ma.masked_array(random_array(0, (36, 72), "u1"), random_array(1, (36, 72), bool)))
    rows, columns = np.shape(x)
    want = np.ma.stack(list(x)).reshape(rows // 6, 6, columns // 6, 6).mean((1, 3))
    assert_allclose(fp.avg_pool(x, 6).filled(-1), want.filled(-1))


def test_masked_out():
    x, out = np.ma.masked_equal(np.uint8([1, 3, 0, 0]), 0), np.ma.masked_array([9.0, 9], [1, 0])
    assert fp.avg_pool(x, 2, out=out) is out
    assert out.tolist() == [2, None]


def test_masked_out_may_be_the_input():
    x = np.ma.masked_equal([1.0, 0, 0, 4], 0)
    assert fp.max_pool(x, 2, stride=1, padding=[(0, 1)], out=x).tolist() == [1, None, 4, 4]


@pytest.mark.parametrize(
    ("dtype", "fill", "call", "kept"),
    [("i2", -9999, lambda x: fp.avg_pool(x, 2), True),
     ("i2", -9999, lambda x: fp.sum_pool(x, 2), True),
     ("i2", -9999, lambda x: fp.block_reduce(x, 2, np.std), True),
     ("i2", -9999, lambda x: fp.block_reduce(x, 2, np.median), True),
     ("i2", -9999, lambda x: fp.avg_pool([x, x], (2,)), True),
     ("f8", np.nan, lambda x: fp.avg_pool(x, 2, dtype="f4"), True),
     ("i2", -9999, lambda x: fp.avg_pool(x, 2, dtype="u1"), False),
     ("f8", np.nan, lambda x: fp.avg_pool(x, 2, dtype="u1"), False)],
)  # fmt: skip
def test_fill_value_is_kept_if_the_result_can_hold_it(dtype, fill, call, kept):
    got = call(np.ma.MaskedArray([1, 3, 5, 7], [0, 0, 1, 1], dtype, fill_value=fill))
    assert_array_equal(got.fill_value, fill if kept else np.ma.zeros(1, got.dtype).fill_value)


@pytest.mark.parametrize("divisor", [1, 2, 7, -3])
def test_masked_cells_leave_a_given_divisor_alone(divisor):
    x = np.ma.masked_equal([[[[1.0, 2, 0, 0], [0, 6, 0, 0]]]], 0)
    got = fastpool.torch.avg_pool2d(x, 2, divisor_override=divisor)
    assert got.ravel().tolist() == [pytest.approx(9 / divisor), None]
    # Paddle rescales the mean, as if the window were whole.
    got = fastpool.paddle.avg_pool2d(x, 2, divisor_override=divisor)
    assert got.ravel().tolist() == [pytest.approx(3 * 4 / divisor), None]
