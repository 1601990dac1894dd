"""xarray's objects go in and come out, and agree with `coarsen` and `rolling`."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import fastpool as fp

RNG = np.random.default_rng(0)
TIMES = np.datetime64("2020-01-01", "ns") + np.arange(7) * np.timedelta64(1, "D")
RAIN = xr.DataArray(
    RNG.random((7, 9, 10)),
    {
        "time": TIMES,
        "lat": ("lat", np.cumsum(RNG.random(9)), {"units": "degrees_north"}),
        "lon": np.arange(100, 0, -10, dtype="u1"),
        "height": (("lon", "lat"), RNG.random((10, 9))),
        "member": 3,
    },
    ("time", "lat", "lon"),
    "rain",
    {"units": "mm"},
)
WEATHER = xr.Dataset(
    {"rain": RAIN, "zonal": RAIN.mean("lon").T, "station": ("time", list("abcdefg")), "run": 5},
    attrs={"title": "A week"},
)


def assert_same(got, want):
    xr.testing.assert_allclose(got, want, rtol=1e-12)
    xr.testing.assert_identical(
        xr.zeros_like(got).drop_vars(got.coords), xr.zeros_like(want).drop_vars(want.coords)
    )
    assert set(got.xindexes) == set(want.xindexes)
    assert all(got[name].attrs == want[name].attrs for name in want.coords)


@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize("sizes", [{"lon": 3, "lat": 2}, {"time": 2}, {"time": 3, "lon": 1}])
@pytest.mark.parametrize(("function", "method"), [(fp.avg_pool, "mean"), (fp.max_pool, "max")])
def test_matches_coarsen(function, method, sizes, ceil_mode):
    blocks = RAIN.coarsen(sizes, boundary="pad" if ceil_mode else "trim")
    assert_same(function(RAIN, sizes, ceil_mode=ceil_mode), getattr(blocks, method)())


def test_matches_rolling():
    want = RAIN.rolling(time=3, lat=5, center=True, min_periods=1).mean()
    assert_same(fp.avg_pool(RAIN, (3, 5), axis=("time", "lat"), stride=1, padding="same"), want)


def test_every_way_to_say_which_dimensions():
    want = fp.avg_pool(RAIN, {"lat": 3, "lon": 2}, stride={"lon": 1, "lat": 2})
    for axis in None, ("lat", "lon"), (1, "lon"), (-2, -1):
        assert_same(fp.avg_pool(RAIN, (3, 2), stride=(2, 1), axis=axis), want)
    assert_array_equal(want, fp.avg_pool(RAIN.values, (3, 2), stride=(2, 1)))


def test_dataset():
    sizes = {"lon": 5, "lat": 3}
    assert_same(fp.avg_pool(WEATHER, sizes), WEATHER.coarsen(sizes).mean())
    values, indices = fp.max_pool(WEATHER, 3, axis="lat", return_indices=True)
    assert list(values) == list(WEATHER)
    assert list(indices) == ["rain", "zonal"]
    assert_array_equal(np.take_along_axis(RAIN.values, indices.rain.values, 1), values.rain)


def test_padded_windows_keep_an_even_spacing():
    got = fp.max_pool(RAIN, {"lon": 4, "time": 2}, stride=2, padding=1)
    assert got.lon.values.tolist() == [95, 75, 55, 35, 15]
    assert_array_equal(got.time, TIMES[::2] - np.timedelta64(12, "h"))


def test_adaptive_global_and_resized_coordinates():
    assert fp.adaptive_avg_pool(RAIN, {"lon": 2}).lon.values.tolist() == [80, 30]
    assert_array_equal(fp.global_max_pool(RAIN, axis="time").time, TIMES[3:4])
    got = fp.resize(RAIN, {"lon": 20})
    assert_array_equal(got.lon, np.arange(102.5, 5, -5))
    assert_array_equal(got, fp.resize(RAIN.values, (20,)))
    assert_same(fp.resize(WEATHER, {"lon": 5}, mode="area"), WEATHER.coarsen(lon=2).mean())


@pytest.mark.exhaustive
def test_labels_and_other_calendars():
    days = xr.date_range("2000-02-29", periods=6, calendar="360_day", use_cftime=True)
    x = xr.DataArray(np.ones(6), {"time": days, "label": ("time", list("abcdef"))}, ["time"])
    assert fp.avg_pool(x, 3).label.values.tolist() == ["b", "e"]
    assert_same(fp.avg_pool(x, 2).drop_vars("label"), x.drop_vars("label").coarsen(time=2).mean())
    stacked = RAIN.stack(cell=("lat", "lon"))
    assert_same(fp.avg_pool(stacked, {"time": 7}), stacked.coarsen(time=7).mean())
    assert fp.avg_pool(stacked, {"cell": 10}).lon.values.tolist() == [55] * 9


@pytest.mark.exhaustive
def test_lazy_stays_lazy():
    for call in fp.avg_pool, fp.resize:
        got = call(WEATHER.chunk(lat=4), {"lat": 3})
        assert all(isinstance(each.data, da.Array) for each in (got.rain, got.height))
        assert_same(got.compute(), call(WEATHER, {"lat": 3}))


def test_weights_line_up_by_name():
    weights, sizes = np.cos(RAIN.lat / 9), {"lat": 3, "lon": 2}
    square = WEATHER.isel(lon=slice(9)).drop_vars(["station", "run"])  # by position, they fit lon
    blocks = (square * weights).coarsen(sizes, boundary="trim").sum()
    want = blocks / (xr.ones_like(square) * weights).coarsen(sizes, boundary="trim").sum()
    xr.testing.assert_allclose(fp.avg_pool(square, sizes, weights=weights), want)
    area = (weights * xr.ones_like(square.lon)).T
    xr.testing.assert_allclose(fp.avg_pool(square.rain, sizes, weights=area), want.rain)


def test_out():
    out = np.empty((7, 9, 5))
    assert fp.max_pool(RAIN, {"lon": 2}, out=out).data is out


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [(lambda: fp.avg_pool(RAIN, {"depth": 2}), ValueError, "x has no dimension 'depth'"),
     (lambda: fp.avg_pool(RAIN, 2, axis=("lat", 1)), ValueError, "names a dimension twice"),
     (lambda: fp.avg_pool(RAIN, {"lat": 2}, stride={"lon": 1}), ValueError, "an entry for each"),
     (lambda: fp.avg_pool(RAIN, {}), ValueError, "name at least one dimension"),
     (lambda: fp.avg_pool(RAIN, (2,), weights=RAIN.lat[::-1]), ValueError, "the coordinates of x"),
     (lambda: fp.avg_pool(RAIN[0], (2,), weights=RAIN), ValueError, "but x has only"),
     (lambda: fp.avg_pool(WEATHER, {"lat": 2}, weights=[1]), TypeError, "must be a DataArray"),
     (lambda: fp.avg_pool(WEATHER, (2, 2)), TypeError, "dimensions have no order"),
     (lambda: fp.avg_pool(WEATHER, {"time": 2}), TypeError, "The variable is 'station'"),
     (lambda: fp.avg_pool(WEATHER, {"lat": 2}, out=RAIN.values), TypeError, "cannot all be")],
)  # fmt: skip
def test_refusals(call, error, message):
    with pytest.raises(error, match=f"^avg_pool: .*{message}"):
        call()


@pytest.mark.exhaustive
def test_neither_xarray_nor_dask_is_imported_for_other_arrays():
    script = (
        "import sys, numpy, fastpool; fastpool.block_reduce([1, 2], 2, numpy.median); "
        "fastpool.max_pool([1, 2], 2); print({'dask', 'xarray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
