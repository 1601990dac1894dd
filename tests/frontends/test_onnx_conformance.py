"""ONNX's own node tests, and its evaluator running on our operators."""

import warnings

import numpy as np
import onnx
import pytest
from differential import assert_same
from onnx import helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator
from onnx_models import model_of, run_model
from strategies import random_array

from fastpool.onnx import infer_shape, reference_ops, run

OP_TYPES = [operator.__name__ for operator in reference_ops()]
# Its expected values count the overhang of ceil_mode in the divisor, against the specification.
WRONG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


@pytest.fixture(scope="module")
def node_tests():
    with warnings.catch_warnings(action="ignore"):  # other operators' cases overflow on purpose
        cases = collect_testcases(None)
    return [case for case in cases if case.model and len(case.model.graph.node) == 1]


@pytest.mark.parametrize("op_type", sorted(set(OP_TYPES) - {"MaxRoiPool"}))  # ONNX has none for it
@pytest.mark.exhaustive
def test_node_tests(op_type, node_tests):
    cases = [case for case in node_tests if case.model.graph.node[0].op_type == op_type]
    assert cases
    for case in cases:
        (node,), ((inputs, expected),) = case.model.graph.node, case.data_sets
        if case.name == WRONG:
            expected = run_model(case.model, dict(zip(node.input, inputs, strict=True)))
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        given = iter(inputs)
        inputs = [next(given) if name else None for name in node.input]
        attributes["opset"] = case.model.opset_import[0].version
        results = run(op_type, *inputs, outputs=len(expected), **attributes)
        for got, wanted in zip(results, expected, strict=True):
            tolerances = case.rtol, case.atol
            np.testing.assert_allclose(got, wanted, *tolerances, err_msg=case.name, strict=True)
        inferred = infer_shape(op_type, *(getattr(x, "shape", None) for x in inputs), **attributes)
        assert all(n in (None, m) for n, m in zip(inferred, results[0].shape, strict=True))


@pytest.mark.parametrize("op_type", OP_TYPES)
def test_attributes_are_those_of_the_schema(op_type):
    schema = onnx.defs.get_schema(op_type)
    with pytest.raises(TypeError, match="no attribute 'other'") as refusal:
        infer_shape(op_type, *[(1, 1, 4, 2)] * schema.min_input, other=1)
    listed = str(refusal.value).split("has: ")[1].rstrip(".").split(", ")
    assert set(listed) == (set(schema.attributes) or {"none"})


def test_a_network_runs_on_our_operators():
    node, pool = helper.make_node, {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [
        node("AffineGrid", ["theta", "size"], ["grid"]),
        node("GridSample", ["image", "grid"], ["warped"], padding_mode="border"),
        node("Conv", ["warped", "weights"], ["features"], pads=[1, 1, 1, 1]),
        node("MaxPool", ["features"], ["peaks", "where"], **pool),
        node("MaxUnpool", ["peaks", "where"], ["sparse"], **pool),
        node("AveragePool", ["sparse"], ["smooth"], kernel_shape=[3, 3], auto_pad="SAME_UPPER"),
        node("LpPool", ["smooth"], ["energy"], **pool),
        node("MaxPool", ["energy"], ["top"], ceil_mode=1, **pool),
        node("Resize", ["top", "", "scales"], ["large"], mode="cubic"),
        node("GlobalAveragePool", ["top"], ["mean"]),
        node("GlobalMaxPool", ["large"], ["most"]),
        node("GlobalLpPool", ["top"], ["norm"]),
        node("Concat", ["mean", "most", "norm"], ["summary"], axis=1),
        node("Flatten", ["summary"], ["scores"]),
    ]
    feeds = {
        "image": random_array(0, (2, 3, 12, 16), np.float32),
        "theta": np.float32([[[0.9, 0.1, 0], [-0.1, 0.9, 0]], [[0.7, 0, 0.1], [0.2, 0.6, 0]]]),
        "size": np.int64([2, 3, 10, 14]),
        "scales": np.float32([1, 1, 2, 1.5]),
        "weights": random_array(1, (4, 3, 3, 3), np.float32) / 16,
    }
    model = model_of(nodes, feeds, ["scores", "where"], opset=20)
    evaluator = ReferenceEvaluator(model, new_ops=reference_ops())
    ours = {type(op).__name__ for op in evaluator.rt_nodes_ if op.__module__ == "fastpool.onnx"}
    assert ours == {each.op_type for each in nodes} & set(OP_TYPES)
    assert_same(evaluator.run(None, feeds), run_model(model, feeds), 1e-4)
