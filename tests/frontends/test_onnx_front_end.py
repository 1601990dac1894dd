import numpy as np
import pytest
from differential import (
    PADDING_MODES,
    RANKS,
    affine_maps,
    assert_same,
    batches,
    ones,
    ranks,
    samplings,
    windows,
)
from hypothesis import given
from hypothesis import strategies as st
from onnx_models import run_node
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from strategies import random_array

from fastpool.onnx import infer_shape, run

bits = st.integers(0, 1)
ERRORS = runtime.Fail, runtime.InvalidArgument, runtime.InvalidGraph, runtime.RuntimeException


def same(op_type, *inputs, outputs=1, opset=20, tolerance=2e-5, **attributes):
    theirs = run_node(op_type, *inputs, outputs=outputs, opset=opset, **attributes)
    assert_same(run(op_type, *inputs, outputs=outputs, **attributes), theirs, tolerance)
    inferred = infer_shape(op_type, *(x.shape for x in inputs), **attributes)
    if op_type != "AffineGrid" and len(inputs) < 3:  # those shapes depend on an input's values
        assert inferred == theirs[0].shape


@st.composite
def attributes_of(draw, rank):
    window = draw(windows(rank))
    auto_pad = draw(st.sampled_from(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    attributes = {"kernel_shape": window.size, "auto_pad": auto_pad, "ceil_mode": draw(bits)}
    if auto_pad.startswith("SAME"):  # onnxruntime misplaces dilated windows, and those with gaps
        return attributes | {"strides": list(map(min, window.stride, window.size))}
    attributes |= {"strides": window.stride, "dilations": window.dilation}
    return attributes | ({"pads": window.before + window.after} if auto_pad == "NOTSET" else {})


@ranks
@given(st.data(), st.integers(1, 2), bits)
def test_max_pool(rank, data, outputs, storage_order):
    x, attributes = data.draw(batches(rank, least=5)), data.draw(attributes_of(rank))
    same("MaxPool", x, outputs=outputs, storage_order=storage_order, **attributes)


@ranks
@given(st.data(), bits)
def test_average_pool(rank, data, count_include_pad):
    x, attributes = data.draw(batches(rank, least=5)), data.draw(attributes_of(rank))
    same("AveragePool", x, count_include_pad=count_include_pad, **attributes)


@pytest.mark.exhaustive
@ranks
@given(st.data())
def test_lp_pool(rank, data):
    same("LpPool", data.draw(batches(rank, least=5)), **data.draw(attributes_of(rank)))


@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("placing", [{}, {"auto_pad": "VALID"}, {"pads": [1, 0, 0, 0]}])
def test_a_window_longer_than_the_input(op_type, placing):
    """By less than a stride it is one partial window, by less than two there is none."""
    counted = {"count_include_pad": 1} if op_type == "AveragePool" else {}
    for height, stride in (1, 3), (2, 3), (1, 1), (2, 1):
        x = random_array(0, (1, 1, height, 4), np.float32)
        attributes = {"kernel_shape": [3, 2], "strides": [stride, 2], **placing, **counted}
        if (height, stride) != (1, 1) or "pads" in placing:
            same(op_type, x, **attributes)
        else:
            with pytest.raises(ValueError, match="does not fit"):
                run(op_type, x, **attributes)


def test_a_partial_window_has_its_index():
    x = random_array(0, (1, 1, 2, 4), np.float32)
    same("MaxPool", x, outputs=2, kernel_shape=[3, 2], strides=[3, 2])
    assert infer_shape("MaxPool", x.shape, kernel_shape=[3, 2], strides=[3, 2]) == (1, 1, 1, 2)


@pytest.mark.parametrize("op_type", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
@given(st.sampled_from(RANKS).flatmap(batches))
def test_global_pools(op_type, x):
    same(op_type, x)


@ranks
@given(st.data())
def test_max_unpool(rank, data):
    x, window = data.draw(batches(rank, least=3)), data.draw(windows(rank))
    attributes = {"kernel_shape": window.size, "strides": window.stride}
    values, indices = run("MaxPool", x, outputs=2, **attributes)
    same("MaxUnpool", values, indices, np.int64(x.shape), **attributes)
    same("MaxUnpool", values, indices % len(x), pads=[1] * rank + [0] * rank, **attributes)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("mode", "rank"), [("linear", 2), ("nearest", 2), ("cubic", 2), ("linear", 3), ("nearest", 3)]
)
@given(st.data(), st.sampled_from(PADDING_MODES), bits)
def test_grid_sample(mode, rank, data, padding_mode, align_corners):
    attributes = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    same("GridSample", *data.draw(samplings(rank)), tolerance=2e-4, **attributes)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_grid_sample_takes_the_mode_names_of_every_opset(mode):
    x, grid = random_array(0, (1, 2, 4, 5), np.float32), random_array(1, (1, 3, 3, 2), "f4") / 4
    same("GridSample", x, grid, mode=f"bi{mode}", opset=16)
    same("GridSample", x, grid, mode=mode.encode(), opset=20)


def test_nearest_rounds_before_it_reflects():
    x, grid = np.float32([[[[1, 2, 3, 4]]]]), np.float32([[[[g / 4, 0] for g in range(-12, 13)]]])
    same("GridSample", x, grid, mode="nearest", padding_mode="reflection")


def test_integer_samples_round_toward_zero():
    (y,) = run("GridSample", np.int32([[[[-3, -4, 7, 8]]]]), np.float32([[[[-0.5, 0], [0.5, 0]]]]))
    assert_same(y, np.int32([[[[-3, 7]]]]))


@pytest.mark.parametrize("rank", [2, 3])
@given(st.data(), bits)
def test_affine_grid(rank, data, align_corners):
    theta, size = data.draw(affine_maps(rank))
    same("AffineGrid", theta, np.int64(size), align_corners=align_corners)


@given(st.lists(st.integers(0, 3), max_size=4), st.data())
def test_flatten(shape, data):
    axis = data.draw(st.integers(-len(shape), len(shape)))
    same("Flatten", random_array(0, shape, np.float32), axis=axis)


@pytest.mark.parametrize("dtype", ["float16", "float64", "uint8"])
def test_dtypes(dtype):
    same("MaxPool", random_array(0, (1, 2, 6, 6), dtype), kernel_shape=[2, 2], strides=[2, 2])


@pytest.mark.parametrize("auto_pad", [None, "", b"", "NOTSET", b"NOTSET"])
def test_an_unset_auto_pad_means_explicit_pads(auto_pad):
    x, attributes = random_array(0, (1, 2, 9), "f4"), {"kernel_shape": [3], "pads": [2, 1]}
    expected = run_node("MaxPool", x, **attributes)
    assert_same(run("MaxPool", x, auto_pad=auto_pad, **attributes), expected)
    assert infer_shape("MaxPool", x.shape, auto_pad=auto_pad, **attributes) == (1, 2, 10)


def test_a_window_with_no_cell_has_no_index_in_either_order():
    attributes = {"kernel_shape": [2, 2], "pads": [2, 0, 0, 0], "storage_order": 1}
    values, indices = run("MaxPool", ones(1, 2, 2, 2), outputs=2, **attributes)
    assert values.ravel().tolist() == [-np.inf, 1, 1] * 2
    assert indices.ravel().tolist() == [-1, 0, 0, -1, 4, 4]


POOL = {"kernel_shape": [2, 2], "strides": [2, 2]}


@pytest.mark.parametrize(
    ("op_type", "shapes", "attributes", "expected"),
    [
        ("MaxPool", [("N", None, 9, "W")], POOL, ("N", None, 4, None)),
        ("LpPool", [(1, "C", None, 9)], POOL | {"auto_pad": b"SAME_LOWER"}, (1, "C", None, 5)),
        ("AveragePool", [(0, 3, 1, 8)], POOL, (0, 3, 1, 4)),
        ("GlobalMaxPool", [("N", "C", "H", None, 7)], {}, ("N", "C", 1, 1, 1)),
        ("MaxUnpool", [("N", 3, "H", 4)] * 2, POOL, ("N", 3, None, 8)),
        ("MaxUnpool", [(1, 3, 4, 4), (1, 3, 4, 4), (4,)], POOL, (None,) * 4),
        ("GridSample", [("N", "C", 8, None), (None, "H", 5, None)], {}, ("N", "C", "H", 5)),
        ("GridSample", [(None, 3, 8, 8), ("N", 4, 5, 2)], {}, ("N", 3, 4, 5)),
        ("GridSample", [("N", 3, 8, 8), (2, 4, 5, 2)], {}, (2, 3, 4, 5)),
        ("AffineGrid", [("N", 2, 3), (4,)], {}, ("N", None, None, 2)),
        ("AffineGrid", [(2, None, None), (5,)], {}, (2, None, None, None, 3)),
        ("Flatten", [("N", 3, 4)], {}, ("N", 12)),
        ("Flatten", [("N", "C", 1, 1)], {}, ("N", "C")),
        ("Flatten", [("N", 3, "L", 0)], {"axis": -2}, (None, 0)),
    ],
)
def test_unknown_dimensions_pass_through(op_type, shapes, attributes, expected):
    inferred = infer_shape(op_type, *shapes, **attributes)
    assert inferred == expected
    assert list(map(type, inferred)) == list(map(type, expected))


def test_an_error_shows_dimensions_by_name():
    with pytest.raises(ValueError, match=r"^MaxPool: .*\('N', None, 1\).*kernel_shape=4"):
        infer_shape("MaxPool", ("N", None, 1), kernel_shape=[4])


IMAGE, INDICES, GRID = ones(1, 2, 4, 4), np.zeros((1, 2, 4, 4), np.int64), ones(1, 3, 3, 2)


@pytest.mark.parametrize(
    ("op_type", "word", "inputs", "attributes"),
    [
        ("MaxPool", "kernel_shape", [IMAGE], {}),
        ("MaxPool", "kernel_shape", [IMAGE], {"kernel_shape": [2]}),
        ("MaxPool", "kernel_shape", [IMAGE], {"kernel_shape": [0, 2]}),
        ("MaxPool", "kernel_shape", [IMAGE], {"kernel_shape": [7, 2]}),
        ("MaxPool", "strides", [IMAGE], POOL | {"strides": [0, 1]}),
        ("MaxPool", "dilations", [IMAGE], POOL | {"dilations": [1]}),
        ("MaxPool", "pads", [IMAGE], POOL | {"pads": [1, 1]}),
        ("MaxPool", "pads", [IMAGE], POOL | {"pads": [0, 0, -1, 0]}),
        ("MaxPool", "auto_pad", [IMAGE], POOL | {"auto_pad": "same_upper"}),
        ("MaxPool", "count_include_pad", [IMAGE], POOL | {"count_include_pad": 1}),
        ("MaxPool", "inputs", [IMAGE, IMAGE], POOL),
        ("GlobalMaxPool", "X", [ones(4, 4)], {}),
        ("GlobalMaxPool", "X", [ones(1, 1, 0)], {}),
        ("GridSample", "inputs", [IMAGE], {}),
        ("GridSample", "mode", [IMAGE, GRID], {"mode": "area"}),
        ("GridSample", "padding_mode", [IMAGE, GRID], {"padding_mode": "wrap"}),
        ("GridSample", "grid", [IMAGE, ones(2, 3, 3, 2)], {}),
        ("GridSample", "grid", [IMAGE, ones(1, 3, 3, 3)], {}),
        ("AffineGrid", "size", [ones(1, 2, 3), np.int64([1, 1, 2, 2, 2, 2])], {}),
        ("Flatten", "axis", [IMAGE], {"axis": 5}),
    ],
)
def test_refusals(op_type, word, inputs, attributes):
    with pytest.raises(ERRORS):
        run_node(op_type, *inputs, **attributes)
    with pytest.raises((ValueError, TypeError), match=f"^{op_type}: .*{word}"):
        run(op_type, *inputs, **attributes)
    with pytest.raises((ValueError, TypeError), match=f"^{op_type}: .*{word}"):
        infer_shape(op_type, *(x.shape for x in inputs), **attributes)


@pytest.mark.parametrize(
    ("op_type", "word", "inputs", "attributes"),
    [
        ("Conv", "op_type", [IMAGE], {}),
        ("MaxPool", "auto_pad", [IMAGE], POOL | {"auto_pad": "VALID", "pads": [1, 0, 0, 0]}),
        ("MaxPool", "storage_order", [IMAGE], POOL | {"storage_order": 2}),
        ("MaxPool", "opset", [IMAGE], POOL | {"opset": 0}),
        ("MaxPool", "opset", [IMAGE], POOL | {"opset": "19"}),
        ("MaxPool", "outputs", [IMAGE], POOL | {"outputs": 3}),
        ("AveragePool", "outputs", [IMAGE], POOL | {"outputs": 2}),
        ("LpPool", "p must", [IMAGE], POOL | {"p": 0}),
        ("MaxUnpool", "I holds 128", [IMAGE, INDICES + 128], POOL),
        ("MaxUnpool", "I has shape", [IMAGE, INDICES[0]], POOL),
        ("MaxUnpool", "output_shape", [IMAGE, INDICES, [8, 8]], POOL),
        ("MaxUnpool", "pads", [IMAGE, INDICES], POOL | {"pads": [5, 0, 5, 0]}),
    ],
)
def test_refusals_of_our_own(op_type, word, inputs, attributes):
    with pytest.raises((ValueError, TypeError), match=word):
        run(op_type, *inputs, **attributes)
