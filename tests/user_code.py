"""Code as a user would write it. CI checks it with ``mypy --strict``, and never runs it.

Strict mode reports an ``ignore`` that is not needed, so each one asserts that a mistake is caught.
"""

from typing import Any, assert_type

import dask.array
import numpy as np
import xarray
from numpy.typing import NDArray

import fastpool as fp
import fastpool.paddle
import fastpool.tf
import fastpool.torch as F
from fastpool.convert import Call, Recipe, translate, windows

Array = NDArray[Any]
Indexed = tuple[Array, NDArray[np.int64]]


def native(x: NDArray[np.float32], flag: bool) -> None:
    assert_type(fp.__version__, str)
    assert_type(fp.max_pool(x, (3, 3), stride=2, padding="same"), Array)
    assert_type(fp.max_pool(x, np.int64(2), return_indices=True), Indexed)
    assert_type(fp.min_pool(x, (np.int32(2), 2), return_indices=flag), Array | Indexed)
    assert_type(fp.avg_pool([1, 2], 2, padding=[(0, 1)], dtype=np.float32), Array)
    assert_type(fp.adaptive_max_pool(x, (None, 4), return_indices=True), Indexed)
    assert_type(fp.global_avg_pool(x, axis=(-2, -1)), Array)
    assert_type(fp.pool_shape(x.shape, (2, 2)), tuple[int, ...])
    assert_type(fp.pool_shape((None, 8), (2,)), tuple[int | None, ...])
    assert_type(fp.grad.max_pool(x, x, 2), Array)
    assert_type(fp.resize(x, (4, 4), mode="cubic", nodata=0), Array)
    assert_type(fp.warp_affine(x, np.eye(2, 3), padding_mode=("wrap", "mirror")), Array)
    assert_type(fp.grad.grid_sample(x, x, x), tuple[Array, Array])
    assert_type(fp.grad.sample(x, x, [x, x], wrt="x"), Array)
    assert_type(fp.roi_align(x, x, 7), Array)
    fp.sample(x, [x], padding_mode="zeros")  # type: ignore[arg-type]
    fp.resize(x, 4, mode="bicubic")  # type: ignore[call-overload]
    fp.max_pool(x, 2, padding="SAME")  # type: ignore[arg-type]
    fp.avg_pool(x, 2, strides=2)  # type: ignore[call-overload]
    fp.sum_pool(x, 2.0)  # type: ignore[call-overload]


def containers(
    masked: np.ma.MaskedArray[Any, Any],
    lazy: dask.array.Array,
    labelled: xarray.DataArray,
    dataset: xarray.Dataset,
) -> None:
    fp.avg_pool(masked, 2).filled(0)
    fp.warp(masked, (0.5, 0.5)).filled(0)
    assert_type(fp.max_pool(lazy, 2), dask.array.Array)
    assert_type(fp.max_pool(lazy, 2, return_indices=True)[0], dask.array.Array)
    assert_type(fp.avg_pool(labelled, {"lat": 4, "lon": 4}), xarray.DataArray)
    assert_type(fp.std_pool(labelled, {"lon": 5}, padding_mode="wrap"), xarray.DataArray)
    assert_type(fp.pyramid(lazy, 3, reduce="mode", nodata=0), list[dask.array.Array])
    assert_type(fp.block_reduce(lazy, 2, np.median), dask.array.Array)
    assert_type(fp.resize(labelled, {"lat": 4}), xarray.DataArray)
    assert_type(fp.global_max_pool(dataset, axis="time"), xarray.Dataset)


def front_ends(x: NDArray[np.float32], flag: bool) -> None:
    assert_type(F.max_pool2d(x, 3, 2, 1), Array)
    assert_type(F.max_pool2d(x, 3, return_indices=True), Indexed)
    assert_type(F.adaptive_max_pool2d(x, 3, flag), Array | Indexed)
    assert_type(F.avg_pool2d(x, np.int64(2)), Array)
    assert_type(fastpool.tf.avg_pool2d(x, 2, 2, "SAME"), Array)
    assert_type(fastpool.paddle.max_pool2d(x, 2, return_mask=True)[1], NDArray[np.int32])
    F.grid_sample(x, x, mode="area")  # type: ignore[arg-type]
    fastpool.tf.max_pool2d(x, 2, 2, "same")  # type: ignore[arg-type]


def converter() -> None:
    call = Call("torch", "max_pool2d", {"kernel_size": 2})
    assert_type(translate(call, "onnx", ("N", 3, None, 8)), Recipe)
    assert_type(windows(call, (1, 3, 8, 8))[2].starts, NDArray[np.int64])
    translate(call, "jax", (1, 3, 8, 8))  # type: ignore[arg-type]
