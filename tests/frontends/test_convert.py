"""What `fastpool.convert` promises, with no framework installed."""

import subprocess
import sys

import numpy as np
import pytest
from strategies import random_array

import fastpool.paddle
import fastpool.torch as F
from fastpool.convert import Call, Crop, Pad, Scale, Transpose, translate, windows


def ragged_average(padding):
    attributes = {"kernel_size": 3, "stride": 2, "padding": padding, "ceil_mode": True}
    return Call("torch", "avg_pool1d", attributes)


def kinds(recipe):
    return [type(step) for step in recipe.steps]


def test_windows_give_cells_padding_and_divisors():
    ((number, axis),) = windows(ragged_average(1), (1, 1, 6)).items()
    assert (number, axis.length, axis.dilation, axis.padding) == (2, 6, 1, (1, 2))
    assert axis.starts.tolist() == [0, 1, 3, 5]
    assert axis.stops.tolist() == [2, 4, 6, 6]
    assert axis.divisors.tolist() == [3, 3, 3, 2]


def test_windows_of_other_kinds():
    dilated = Call("onnx", "MaxPool", {"kernel_shape": [2], "dilations": [3], "pads": [1, 0]})
    axis = windows(dilated, ("N", None, 4))[2]
    assert (axis.starts.tolist(), axis.stops.tolist(), axis.divisors) == ([2, 0], [3, 4], None)
    axis = windows(Call("paddle", "adaptive_avg_pool1d", {"output_size": 3}), (1, 1, 5))[2]
    assert (axis.starts.tolist(), axis.divisors.tolist()) == ([0, 1, 3], [2, 3, 2])
    channels_last = Call("tf", "max_pool2d", {"ksize": 2, "strides": 2, "padding": "SAME"})
    assert list(windows(channels_last, (1, 5, 5, 3))) == [1, 2]


def test_a_long_table_prints_its_ends():
    call = Call("torch", "avg_pool2d", {"kernel_size": (1, 2), "divisor_override": 3})
    assert str(windows(call, (1, 1, 1, 99))).splitlines()[4:] == [
        "axis 3: length 99, padding (0, 0)",
        "  window     0    1    2    3    4  ...   44   45   46   47   48",
        "  start      0    2    4    6    8  ...   88   90   92   94   96",
        "  stop       2    4    6    8   10  ...   90   92   94   96   98",
        "every sum is also divided by 3",
    ]


def test_a_ragged_average_goes_to_onnx_as_it_is():
    attributes = {"kernel_shape": [3], "strides": [2], "pads": [1, 1]}
    expected = Call("onnx", "AveragePool", attributes | {"ceil_mode": 1, "count_include_pad": 1})
    assert translate(ragged_average(1), "onnx", (1, 1, None)).steps == (expected,)


@pytest.mark.parametrize(
    ("padding", "length", "expected"),
    [(0, 7, [Call]), (0, 6, [Call]), (1, 7, [Pad, Call]), (1, 6, [Pad, Call])],
)
def test_a_ragged_average_in_tensorflow(padding, length, expected):
    assert kinds(translate(ragged_average(padding), "tf", (1, 1, length))) == expected


@pytest.mark.parametrize("to", ["onnx", "paddle"])
@pytest.mark.parametrize("size", [3, 5, 8])
def test_same_padding_stays_so_for_unknown_lengths(to, size):
    attributes = {"ksize": size, "strides": 2, "padding": "SAME", "data_format": "NCW"}
    (call,) = translate(Call("tf", "avg_pool1d", attributes), to, (1, 1, None)).steps
    assert call.attributes.get("auto_pad", call.attributes.get("padding")) in ("SAME_UPPER", "SAME")


def test_only_the_last_window_gets_a_factor():
    call = Call("torch", "avg_pool1d", {"kernel_size": 4, "stride": 3, "ceil_mode": True})
    pad, _, scale = translate(call, "tf", (1, 1, 8)).steps
    assert pad == Pad(((0, 0), (0, 0), (0, 2)), 0)
    assert scale.factors.tolist() == [1, 1, 2]


def test_pooling_at_every_position_is_the_last_resort():
    call = Call("onnx", "AveragePool", {"kernel_shape": [3], "strides": [2], "pads": [1, 1]})
    assert kinds(translate(call, "tf", (1, 1, 8))) == [Pad, Call, Scale]
    pool, crop = translate(call, "tf", (1, 1, None)).steps
    assert (pool.attributes["strides"], crop.slices[-1]) == ([1], slice(None, None, 2))


def test_run_applies_every_kind_of_step():
    attributes = {"kernel_size": 2, "stride": 3, "padding": [0, 1], "ceil_mode": True}
    x = random_array(0, (2, 7, 8, 3), np.float32)
    call = Call("paddle", "lp_pool2d", attributes | {"norm_type": 2, "data_format": "NHWC"})
    recipe = translate(call, "torch", x.shape)
    assert kinds(recipe) == [Pad, Transpose, Call, Transpose]
    np.testing.assert_allclose(recipe.run(x), fastpool.paddle.lp_pool2d(x, **call.attributes), 1e-6)
    call = Call("torch", "avg_pool2d", {"kernel_size": 2, "divisor_override": 3})
    recipe = translate(call, "onnx", x.shape[1:])
    assert kinds(recipe) == [Crop, Call, Crop, Scale]
    expected = F.avg_pool2d(x[0], **call.attributes)
    np.testing.assert_allclose(recipe.run(x[0]), expected, 1e-6, strict=True)


def test_a_window_with_no_cell_is_translated_and_noted():
    call = Call("paddle", "avg_pool1d", {"kernel_size": 1, "stride": 2, "ceil_mode": True})
    recipe = translate(call, "torch", (1, 1, 4))
    np.testing.assert_array_equal(recipe.run([[[1.0, 2, 3, 4]]]), [[[1, 3, np.nan]]])
    assert "no cell of the input" in recipe.notes[0]


def test_lengths_that_no_window_fits_are_noted():
    call = Call("onnx", "MaxPool", {"kernel_shape": [3], "strides": [2]})
    recipe = translate(call, "torch", (1, 1, None))
    assert (kinds(recipe), recipe.notes) == ([Call], ("Axis 2 must have a length of 3 or more.",))
    assert translate(call, "torch", (1, 1, 2)).run([[[1.0, 2.0]]]).tolist() == [[[2]]]


SAME = Call("tf", "max_pool1d", {"ksize": 3, "strides": 2, "padding": "SAME", "data_format": "NCW"})
ADAPTIVE = Call("torch", "adaptive_avg_pool1d", {"output_size": 4})
INDEXED = Call("torch", "max_pool1d", {"kernel_size": 2, "return_indices": True})
OVERHANG = Call(
    "torch", "avg_pool1d", {"kernel_size": 3, "padding": 1, "ceil_mode": True, "stride": 3}
)


@pytest.mark.parametrize(
    ("call", "to", "length", "words"),
    [
        (SAME, "torch", None, "padding before axis 2 depends on its length.*lengths would help"),
        (OVERHANG, "tf", None, "divisors that TensorFlow does not give.*lengths would help"),
        (ADAPTIVE, "onnx", None, "grow with its length.*lengths may help"),
        (ADAPTIVE, "onnx", 10, "adaptive windows of axis 2 are uneven"),
        (Call("onnx", "GlobalMaxPool"), "tf", None, "grow with its length.*lengths would help"),
        (Call("onnx", "GlobalLpPool"), "tf", 4, "TensorFlow has no 1-D Lp.*would not help"),
        (
            Call("onnx", "GlobalLpPool", {"p": 3}),
            "torch",
            4,
            "p=3 this call drops the cells' signs",
        ),
        (
            Call("torch", "max_pool1d", {"kernel_size": 3, "dilation": 2}),
            "paddle",
            None,
            "dilation",
        ),
        (INDEXED, "onnx", 8, "indices"),
        (SAME, "jax", 8, "to must be one of"),
        (SAME, "torch", -1, "at least 0"),
        (SAME, "torch", 0, "empty result"),
        (SAME, "torch", 2**40, "the limit is 4194304"),
        (Call("torch", "max_pool1d", {"kernel_size": 2**20}), "tf", None, "Give the length"),
        (Call("torch", "max_pool1d", {"kernel_size": 9}), "tf", 8, "does not fit axis 2"),
        (Call("torch", "conv1d"), "tf", 8, "op must be one of torch's max_pool1d"),
    ],
)
def test_a_refusal_gives_its_cause(call, to, length, words):
    with pytest.raises(ValueError, match=f"^translate: .*{words}"):
        translate(call, to, (1, 1, length))


def test_bad_arguments():
    with pytest.raises(ValueError, match="framework must be one of"):
        Call("jax", "max_pool")
    with pytest.raises(TypeError, match="attributes must be a mapping"):
        Call("torch", "max_pool1d", [2])
    with pytest.raises(TypeError, match=r"^translate: .*'size'"):
        translate(Call("torch", "max_pool1d", {"kernel_size": 2, "size": 2}), "tf", (1, 1, 4))
    with pytest.raises(TypeError, match=r"^windows: call must be"):
        windows("max_pool1d", (1, 1, 4))
    with pytest.raises(ValueError, match=r"^windows: shape must give the length of axis 2"):
        windows(SAME, (1, 1, None))
    recipe = translate(SAME, "torch", (1, 1, 4))
    with pytest.raises(ValueError, match=r"the recipe is for \(1, 1, 4\)"):
        recipe.run(np.ones((1, 1, 5)))
    with pytest.raises(TypeError, match="is for floats"):
        recipe.run(np.ones((1, 1, 4), int))
    with pytest.raises(TypeError, match="masked"):
        recipe.run(np.ma.ones((1, 1, 4)))


def test_translating_imports_no_framework_and_compiles_nothing():
    script = """
import sys
from numba.core import event
from fastpool.convert import Call, translate
call = Call("torch", "avg_pool2d", {"kernel_size": 3, "padding": 1})
with event.install_recorder("numba:compile") as compiles:
    for to in "onnx", "tf", "paddle":
        str(translate(call, to, (1, 1, 8, 8)))
print(compiles.buffer, {"onnx", "onnxruntime", "paddle", "tensorflow", "torch"} & {*sys.modules})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[] set()\n"
