"""dask and xarray, beside their own `coarsen`."""

import tracemalloc
from functools import partial
from importlib.util import find_spec

import numpy as np

import fastpool

from ..inputs import noise
from ..timing import median_seconds, ratio_in_turns, seconds_once


def _require(module: str) -> None:
    if not find_spec(module):
        raise NotImplementedError  # asv skips the benchmark


class Xarray:
    """The time of a mean of blocks, over that of `coarsen`."""

    params, param_names, unit = (2, 10), ("size",), "ratio"

    def setup(self, size):
        _require("xarray")

    def track_over_coarsen(self, size):
        import xarray as xr

        coordinates = {"time": np.arange(12), "lat": np.arange(720.0), "lon": np.arange(1440.0)}
        x, sizes = xr.DataArray(noise((12, 720, 1440)), coordinates), {"lat": size, "lon": size}
        calls = lambda: fastpool.avg_pool(x, sizes, skipna=True), lambda: x.coarsen(sizes).mean()
        return ratio_in_turns(*(partial(median_seconds, call) for call in calls))


class Dask:
    unit = "ratio"

    def setup(self):
        _require("dask")

    def track_building_over_coarsen(self):
        return ratio_in_turns(*(partial(seconds_once, call) for call in _halving_calls(128)))

    def track_computing_over_coarsen(self):
        return ratio_in_turns(*(partial(seconds_once, f().compute) for f in _halving_calls(32)))

    def track_tenfold_time(self):
        return ratio_in_turns(*(partial(seconds_once, _halvings(count)) for count in (200, 20)))

    def track_tenfold_memory(self):
        peaks = []
        for run in map(_halvings, (200, 20)):
            tracemalloc.start()
            run()
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        return peaks[0] / peaks[1]


def _halving_calls(chunks: int):
    """Give fastpool's call and dask's, on so many small chunks along each of two axes."""
    import dask.array as da

    x = da.ones((10 * chunks, 10 * chunks), chunks=10)
    return partial(fastpool.avg_pool, x, 2), partial(da.coarsen, np.mean, x, {0: 2, 1: 2})


def _halvings(chunks: int):
    """Give a function that halves a volume of 16 MB chunks three times, keeping only its peak."""
    import dask.array as da

    volume = da.full((64 * chunks, 256, 256), 1, chunks=(64, 256, 256), dtype="f4")
    volume = volume.map_blocks(np.copy)
    for _ in range(3):
        volume = fastpool.avg_pool(volume, (2, 2, 2))
    volume[:1].compute()  # compiles
    return volume.max().compute
