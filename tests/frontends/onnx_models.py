"""Builds small ONNX models, and runs them in onnxruntime."""

import onnxruntime
from onnx import helper


def model_of(nodes, feeds, outputs, opset=19):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", inputs, results)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def run_model(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return session.run(None, feeds)


def run_node(op_type, *inputs, outputs=1, opset=20, **attributes):
    feeds = {f"x{n}": x.copy() for n, x in enumerate(inputs) if x is not None}
    reads = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    names = [f"y{n}" for n in range(outputs)]
    node = helper.make_node(op_type, reads, names, **attributes)
    return run_model(model_of([node], feeds, names, opset), feeds)
