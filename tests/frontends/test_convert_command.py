"""``python -m fastpool.convert``."""

import ast
import subprocess
import sys

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx_models import run_model
from strategies import random_array

from fastpool._convert.command import main

NETWORK = """
<ir_version: 10, opset_import: ["" : 19, "local" : 1]>
net (float[N, 3, 5, 5] x) => (float[N, 3, H, W] y) {
    peaks = MaxPool <kernel_shape = [2, 2], strides = [2, 2],
                     pads = [1, 1, 1, 1], ceil_mode = 1> (x)
    active = Relu(peaks)
    y = local.Summary(active)
}
<domain: "local", opset_import: ["" : 19]>
Summary (features) => (mean) { mean = GlobalAveragePool(features) }
"""


@pytest.fixture
def convert(tmp_path, capsys):
    def convert(model, to):
        onnx.save(model, path := tmp_path / "model.onnx")
        return main([str(path), "--to", to]), capsys.readouterr().out

    return convert


def test_the_printed_functions_give_the_models_result(convert):
    model = onnx.parser.parse_model(NETWORK)
    status, text = convert(model, "onnx")
    exec(text, names := {})
    x = random_array(0, (2, 3, 5, 5), np.float32)
    y = names["node_1"](np.maximum(names["node_0"](x), 0))
    np.testing.assert_allclose(y, run_model(model, {"x": x})[0], 1e-6)
    assert status == 0


def test_shapes_follow_onnxruntime_and_disagreements_are_marked(convert):
    _, text = convert(onnx.parser.parse_model(NETWORK), "tf")
    first, second = text.split("# GlobalAveragePool")
    assert "# Runtimes disagree: ceil_mode's last window" in first
    assert "disagree" not in second
    assert "x has shape ('N', 3, 3, 3)" in second  # ONNX's own inference says 4 by 4
    assert "tf.nn.avg_pool2d(y, ksize=[3, 3]" in second


def test_resizing_and_sampling_nodes(convert):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20]>
        net (float[1, 3, 10, 10] x, float[1, 4, 4, 2] grid, float[4] given) => (float[1, 3, H, W] y)
        <float[4] twice = {1, 1, 2, 2}> {
            large = Resize <mode = "linear"> (x, , twice)
            less = Constant <value_floats = [1.0, 1.0, 0.7, 0.7]> ()
            small = Resize <mode = "linear"> (x, , less)
            other = Resize (x, , given)
            y = GridSample <mode = "cubic", padding_mode = "border"> (large, grid)
        }
    """)
    _, large, small, other, sampled = convert(model, "torch")[1].split("\n\n\n")
    assert 'F.interpolate(x, size=[20, 20], mode="bilinear")' in large
    assert "disagree" not in large
    assert "Runtimes disagree: onnxruntime works out the size in float32" in small
    assert "No recipe: scales is computed as the model runs" in other
    assert "def node_3(x, grid):" in sampled
    assert "Runtimes disagree: with cubic and border" in sampled


def test_a_node_without_a_recipe_does_not_stop_the_others(convert):
    status, text = convert(
        onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 19]>
        net (float[1, 3, 9] x, bool which) => (float[1, 3, L] y) {
            y = If (which) <
                then_branch = a () => (float[1, 3, L] p) {
                    p = LpPool <kernel_shape = [2], strides = [2], ceil_mode = 1> (x)
                },
                else_branch = b () => (float[1, 3, L] q) { q = MaxPool <kernel_shape = [2]> (x) }
            >
        }
        """),
        "tf",
    )
    assert status == 1
    assert "# No recipe: TensorFlow has no 1-D Lp pooling" in text
    assert "# Runtimes disagree: OpenVINO rescales" in text
    assert "def node_1(x):" in text


@pytest.mark.parametrize(
    "name", ["a\nraise SystemExit", "a\rb", '"""', "coding: utf-7", "é\u2028\0"]
)
def test_names_stay_text(convert, name):
    model = onnx.parser.parse_model(NETWORK)
    plain = convert(model, "torch")[1]
    model.graph.node[0].name = model.graph.input[0].name = model.graph.node[0].input[0] = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    text = convert(model, "torch")[1]
    assert text.isascii()
    assert ast.dump(ast.parse(text.encode())) == ast.dump(ast.parse(plain))


@pytest.mark.parametrize("content", [None, b"", b"not a model\n", "truncated"])
def test_an_unreadable_file_gets_one_line(tmp_path, capsys, content):
    path = tmp_path / "model.onnx"
    if content == "truncated":
        content = onnx.parser.parse_model(NETWORK).SerializeToString()[:100]
    if content is not None:
        path.write_bytes(content)
    assert main([str(path), "--to", "tf"]) == 2
    out, error = capsys.readouterr()
    assert not out
    assert error.startswith("error: cannot read") and error.count("\n") == 1


def test_it_runs_as_a_module(tmp_path):
    onnx.save(onnx.parser.parse_model(NETWORK), path := tmp_path / "model.onnx")
    command = [sys.executable, "-m", "fastpool.convert", path, "--to", "paddle"]
    assert "F.max_pool2d(x" in subprocess.check_output(command, text=True)
