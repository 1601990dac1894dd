"""Bad input is refused by name, before anything is compiled or written."""

import inspect
import re

import numpy as np
import pytest

import fastpool as fp
from fastpool._runtime import compiler

X = np.ones((2, 3, 8, 8), "f4")
POINTS = np.ones((2, 8, 8), "f4")

SLIDING = {"x": X, "size": (1, 1)}
GOOD = {
    **dict.fromkeys(
        [fp.max_pool, fp.min_pool, fp.avg_pool, fp.sum_pool, fp.lp_pool, fp.mode_pool], SLIDING
    ),
    **dict.fromkeys([fp.median_pool, fp.var_pool, fp.std_pool], SLIDING),
    fp.quantile_pool: {**SLIDING, "q": 0.5},
    fp.pyramid: {"x": X, "levels": 1, "factor": (2, 2)},
    fp.adaptive_avg_pool: {"x": X, "output_size": (2, 2)},
    fp.adaptive_max_pool: {"x": X, "output_size": (2, 2)},
    fp.global_avg_pool: {"x": X},
    fp.global_max_pool: {"x": X},
    fp.max_unpool: {"values": X, "indices": np.zeros(X.shape, int), "output_size": (9, 9)},
    fp.pool_shape: {"shape": X.shape, "size": (2, 2)},
    fp.block_reduce: {"image": X.astype("u1"), "block_size": 3},
    fp.grid_sample: {"x": X, "grid": np.zeros((2, 8, 8, 2), "f4")},
    fp.affine_grid: {"theta": np.zeros((2, 2, 3)), "size": X.shape},
    fp.sample: {"x": X, "coordinates": POINTS},
    fp.warp: {"x": X, "displacement": POINTS},
    fp.warp_affine: {"x": X, "matrix": np.eye(2, 3)},
    fp.warp_perspective: {"x": X, "matrix": np.eye(3)},
    fp.roi_align: {"x": X, "boxes": np.zeros((2, 5)), "output_size": 8},
    fp.roi_max_pool: {"x": X, "boxes": np.zeros((2, 5)), "output_size": 8},
    fp.resize: {"x": X, "size": (8, 8)},
    fp.set_num_threads: {"count": None},
}

# A gradient takes the forward call's arguments, after an array shaped like its result.
RESULTS = {"adaptive": (2, 3, 2, 2), "global": (2, 3, 1, 1), "max_un": (2, 3, 9, 9)}
RESULTS["affine"] = 2, 8, 8, 2
for name in fp.grad.__all__:
    shape = next((shape for start, shape in RESULTS.items() if name.startswith(start)), X.shape)
    GOOD[getattr(fp.grad, name)] = {"grad_output": np.ones(shape, "f4"), **GOOD[getattr(fp, name)]}

TAKE_COMPLEX = {fp.resize, fp.pyramid, fp.sum_pool, fp.avg_pool}
TAKE_COMPLEX |= {fp.adaptive_avg_pool, fp.global_avg_pool}
TAKE_COMPLEX |= {fp.grid_sample, fp.sample, fp.warp, fp.warp_affine, fp.warp_perspective}

RAGGED = [[1, 2], [3]]
FLAG = {TypeError: ["yes", None, 0.5]}
STEP = {TypeError: [1.5, "2", True], ValueError: [0, -1, (1, 1, 1), 2**31]}

# By parameter: the values that every function with that parameter must refuse, and how.
BAD = {
    "x": {ValueError: [RAGGED]},
    "values": {ValueError: [RAGGED]},
    "image": {ValueError: [RAGGED]},
    "size": {ValueError: [2, (2, -1), (1,) * 5, (2, 2**31)]},
    "stride": STEP,
    "dilation": STEP,
    "block_size": STEP,
    "factor": {TypeError: [(1.5, 2)], ValueError: [2, (0, 2), (2,) * 5]},
    "levels": {TypeError: [1.5, None], ValueError: [0, 65]},
    "reduce": {ValueError: ["sum", None]},
    "q": {TypeError: ["0", None, [0.5]], ValueError: [-0.1, 1.5, np.nan]},
    "ddof": {TypeError: ["1", None], ValueError: [-1, np.inf]},
    "weights": {ValueError: [-1, np.nan, np.inf, np.ones(3), RAGGED]},
    "padding": {
        TypeError: [0.5, None, [(1, 1.5), 0]],
        ValueError: [-1, "SAME", (1, 1, 1), [(1, 2, 3), 0], 2**31 - 1],
    },
    "axis": {TypeError: [1.5, "x"], ValueError: [(1, 4), (-5, 1), (3, -1)]},
    "antialias": FLAG,
    "ceil_mode": FLAG,
    "skipna": FLAG,
    "return_indices": FLAG,
    "count_padding": FLAG,
    "align_corners": FLAG,
    "min_count": {TypeError: [1.5, None], ValueError: [-1]},
    "dtype": {TypeError: ["nonsense", complex, object, str]},
    "p": {TypeError: ["2", None, 1j], ValueError: [0, np.nan]},
    "out": {
        TypeError: [X.tolist(), X.astype("f8")],
        ValueError: [X[:1].copy(), np.broadcast_to(X, X.shape)],
    },
    "output_size": {TypeError: [(1.5, 2), ("2", 2)], ValueError: [(-1, 2), (2,) * 5]},
    "indices": {
        ValueError: [np.zeros(3, int), np.full(X.shape, 81), np.full(X.shape, -2)],
    },
    "shape": {TypeError: [8, (8, 8.5)], ValueError: [(8, -1)]},
    "func": {TypeError: ["mean", None]},
    "cval": {ValueError: [None, "x"]},
    "func_kwargs": {TypeError: [["dtype"], 0]},
    "grid": {ValueError: [np.zeros(s) for s in [(1, 8, 8, 2), (2, 8, 8, 3), (2,), ()]]},
    "mode": {ValueError: ["smooth", 1, None]},
    "padding_mode": {ValueError: ["edge", 0]},
    "channel_axis": {TypeError: [1.5], ValueError: [0, 2, 4]},
    "boxes": {ValueError: [np.zeros((2, 4)), np.zeros(5), np.full((2, 5), 2), RAGGED]},
    "spatial_scale": {TypeError: ["1", None], ValueError: [np.nan]},
    "sampling_ratio": {TypeError: [1.5], ValueError: [1025]},
    "aligned": FLAG,
    "theta": {ValueError: [np.zeros((2, 3)), np.zeros((1, 2, 3))]},
    "coordinates": {TypeError: [1.5], ValueError: [[], np.ones((9, 2)), [[1, 2], [1, 2, 3]]]},
    "displacement": {TypeError: [1.5], ValueError: [[], np.ones((2, 7, 8))]},
    "matrix": {ValueError: [np.ones((3, 2)), np.ones((2, 4)), [1, 0], np.eye(6)]},
    "fill": {TypeError: ["0", None, 1j, [0, "0", 0], np.ma.masked], ValueError: [[0, 0]]},
    "nodata": {TypeError: ["0", 1j]},
    "grad_output": {ValueError: [RAGGED, X[:1]]},
    "wrt": {ValueError: ["y", 0]},
    "count": {TypeError: [1.5, "2", True], ValueError: [0]},
}


def check_refusal(function, error, words, **arguments):
    out = np.full(X.shape, 7, "f4")
    given = {"out": out} if "out" in inspect.signature(function).parameters else {}
    before = len(compiler.kernels)
    with pytest.raises(error, match=rf"^(grad\.)?{function.__name__}: .*\b{words}\b") as caught:
        function(**{**GOOD[function], **given, **arguments})
    assert caught.type is error
    assert len(re.findall(f"{function.__name__}: ", str(caught.value))) == 1
    assert len(compiler.kernels) == before
    assert (out == 7).all()


def test_every_public_function_is_listed():
    public = {f for f in vars(fp).values() if inspect.isfunction(f)}
    assert public - set(GOOD) == {fp.get_num_threads}


@pytest.mark.parametrize(
    ("function", "name"), [(f, name) for f in GOOD for name in inspect.signature(f).parameters]
)
def test_bad_argument(function, name):
    for error, values in BAD[name].items():
        for value in values:
            check_refusal(function, error, name, **{name: value})


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (function, name)
        for function, arguments in GOOD.items()
        for name, value in arguments.items()
        if isinstance(value, np.ndarray) and function is not fp.block_reduce
    ],
)
def test_unsupported_dtype_is_named(function, name):
    for dtype in map(np.dtype, ["c8", "O", "U2", "m8[s]"]):
        if dtype.kind == "c" and name == "x" and function in TAKE_COMPLEX:
            continue
        array = GOOD[function][name].astype(int).astype(dtype)
        check_refusal(
            function, TypeError, rf"{name}\b.*{re.escape(dtype.name[:7])}\w*", **{name: array}
        )


@pytest.mark.parametrize(
    ("function", "arguments", "error", "words"),
    [
        (fp.max_pool, {"size": (2, 9)}, ValueError, "does not fit axis 3"),
        (fp.max_pool, {"size": (2, 3), "dilation": 4}, ValueError, "dilation=4 spans 9"),
        (fp.max_pool, {"size": (2, 2.0)}, TypeError, "size"),
        (fp.max_pool, {"size": (2, 0)}, ValueError, "size"),
        (fp.max_pool, {"x": X[..., :0], "size": (2, 2)}, ValueError, "does not fit"),
        (fp.avg_pool, {"x": np.ma.masked_array(X)}, TypeError, "out must be a masked array"),
        (fp.adaptive_avg_pool, {"x": X[..., :0]}, ValueError, "is empty"),
        (fp.max_unpool, {"indices": X}, TypeError, "indices must hold integers"),
        (fp.grad.max_pool, {"indices": X}, TypeError, "indices must hold integers"),
        (fp.grad.avg_pool, {"x": X.astype(int)}, TypeError, "only floats have a gradient"),
        (fp.global_max_pool, {"x": X[0, 0]}, ValueError, "axis"),
        (fp.grid_sample, {"x": X[0, 0]}, ValueError, "x has 2 axes"),
        (fp.grid_sample, {"x": X[..., :0]}, ValueError, "is empty"),
        (fp.sample, {"x": X.astype("u1"), "fill": 256}, ValueError, "fill=256"),
        (fp.sample, {"axis": 1}, ValueError, "axis=1"),
    ],
)
def test_arguments_that_do_not_go_together(function, arguments, error, words):
    check_refusal(function, error, words, **arguments)


def test_a_cached_plan_lets_no_lookalike_through():
    fp.max_pool(X[:0], (2, 2), stride=1)
    for stride in 1.0, True:
        with pytest.raises(TypeError, match="stride"):
            fp.max_pool(X[:0], (2, 2), stride=stride)
