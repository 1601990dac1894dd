"""onnxruntime and OpenVINO, each with a one-operator model that is compiled beforehand."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ... import spelling
from ...calls import Call, as_arrays, channels_last, from_channels_last
from ...inputs import Array, Inputs
from ...workload import Workload


class _Model(NamedTuple):
    serialised: bytes
    feeds: dict[str, Array]
    read: Callable[[Any], list[Array]]


def _build_model(workload: Workload, inputs: Inputs) -> _Model:
    from onnx import helper, numpy_helper

    spelling.require(workload.passes == "forward" and workload.layout != "fortran")
    operator, attributes = spelling.onnx(workload)
    operands = spelling.onnx_inputs(workload, inputs.operands)
    names = ["" if each is None else f"input{n}" for n, each in enumerate(operands[1:])]
    others = {name: each for name, each in zip(names, operands[1:], strict=True) if name}
    # Sizes are constants of the model, which lets a runtime prepare for them.
    sizes = others if operator in ("Resize", "AffineGrid") else {}
    feeds = {"x": inputs.x} | ({} if sizes else others)
    steps, read = [(operator, names, attributes)], as_arrays
    if workload.layout == "last" and operator != "AffineGrid":
        # ONNX has one layout. A runtime with channels-last kernels folds these transposes away.
        last = workload.rank + 1
        steps.insert(0, ("Transpose", [], {"perm": [0, last, *range(1, last)]}))
        steps.append(("Transpose", [], {"perm": [0, *range(2, last + 1), 1]}))
        feeds["x"], read = channels_last(inputs.x), from_channels_last
    values = ["x", *(f"step{number}" for number in range(len(steps)))]
    nodes = [
        helper.make_node(kind, [values[number], *others], [values[number + 1]], **settings)
        for number, (kind, others, settings) in enumerate(steps)
    ]

    def declare(name: str, like: Array, shape: tuple[int, ...] | None) -> Any:
        element = helper.np_dtype_to_tensor_dtype(like.dtype)
        return helper.make_tensor_value_info(name, element, shape)

    declared = [declare(name, array, array.shape) for name, array in feeds.items()]
    constants = [numpy_helper.from_array(array, name) for name, array in sizes.items()]
    results = [declare(values[-1], inputs.x, None)]
    graph = helper.make_graph(nodes, operator, declared, results, constants)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
    return _Model(model.SerializeToString(), feeds, read)


def prepare_onnxruntime(workload: Workload, inputs: Inputs, threads: int) -> Call:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    model, options = _build_model(workload, inputs), onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.serialised, options, ["CPUExecutionProvider"])
    return Call(partial(session.run, None, model.feeds), lambda outputs: model.read(outputs[0]))


def prepare_openvino(workload: Workload, inputs: Inputs, threads: int) -> Call:
    import openvino

    spelling.require(workload.dtype != "float64")  # it would quietly work in float32
    model, core = _build_model(workload, inputs), openvino.Core()
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,  # pinning would outlast its turn
    }
    compiled = core.compile_model(core.read_model(model.serialised), "CPU", settings)
    request = compiled.create_infer_request()
    for name, array in model.feeds.items():
        request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
    # The base class skips the Python wrapper's handling of inputs; the flags avoid output copies.
    run = partial(super(openvino.InferRequest, request).infer, {}, True, True)
    return Call(run, lambda outputs: model.read(outputs[request.model_outputs[0]]))
