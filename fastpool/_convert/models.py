"""Finds an ONNX model's nodes that can be translated. Only the command line imports this."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import onnx
from onnx import helper, inliner, numpy_helper, shape_inference

from .. import onnx as front_end
from .._frontends.onnx.table import OPERATORS
from .._spec.shapes import Dimension
from .calls import READERS
from .steps import Call

_DOMAINS = "", "ai.onnx"
_CONSTANTS = "value", "value_floats", "value_ints"  # attributes of a Constant
Dimensions = tuple[Dimension, ...]


class Node(NamedTuple):
    """A node, with what its graph knows of the values that it reads."""

    proto: Any
    opset: int
    shapes: Mapping[str, Dimensions]
    constants: Mapping[str, Any]  # tensors, or a Constant's lists

    def call(self) -> Call:
        proto = self.proto
        attributes = {each.name: helper.get_attribute_value(each) for each in proto.attribute}
        if not proto.op_type.startswith("Grid"):
            for role, name in zip(self._roles()[1:], proto.input[1:], strict=False):
                if name:
                    attributes[role] = self._constant(role, name)
        outputs = sum(map(bool, proto.output))
        return Call("onnx", proto.op_type, {**attributes, "opset": self.opset, "outputs": outputs})

    def _roles(self) -> tuple[str, ...]:
        if self.opset < 11 and self.proto.op_type in ("Resize", "Upsample"):
            return "X", "scales"
        return OPERATORS[self.proto.op_type].inputs

    def _constant(self, role: str, name: str) -> Any:
        if name not in self.constants:
            raise ValueError(f"{role} is computed as the model runs, and a recipe needs its value.")
        value = self.constants[name]
        if isinstance(value, list):
            return value
        if value.data_location == onnx.TensorProto.EXTERNAL:
            raise ValueError(f"{role} is stored outside the model's file.")
        return numpy_helper.to_array(value).tolist()

    def shape(self) -> Dimensions:
        """Give the shape of the first input. A window's rank will do where none is known."""
        if self.proto.input and self.proto.input[0] in self.shapes:
            return self.shapes[self.proto.input[0]]
        for attribute in self.proto.attribute:
            if attribute.name == "kernel_shape":
                return (None,) * (2 + len(attribute.ints))
        raise ValueError("the model does not tell how many axes the input has.")


def read_nodes(path: str) -> list[Node]:
    """Give the nodes in order, those of local functions and of branches and loops included."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    opsets = [each.version for each in model.opset_import if each.domain in _DOMAINS]
    if not (model.HasField("graph") and opsets):
        raise ValueError("it has no graph, or imports no opset of ONNX")
    if model.functions:
        model = inliner.inline_local_functions(model)
    corrected: dict[str, Any] = {}
    while True:
        inferred = shape_inference.infer_shapes(model, data_prop=True)
        nodes = list(_walk(inferred.graph, opsets[0], {}, {}))
        name, shape = next(
            (pair for pair in _corrections(nodes) if pair[0] not in corrected), ("", ())
        )
        if not name:
            return nodes
        types = {info.name: info.type.tensor_type.elem_type for info in inferred.graph.value_info}
        # What was inferred from the wrong shape is wrong too. Inference keeps a shape it is given.
        corrected[name] = helper.make_tensor_value_info(name, types.get(name, 0), shape)
        del model.graph.value_info[:]
        model.graph.value_info.extend(corrected.values())


def _corrections(nodes: list[Node]) -> Iterator[tuple[str, Dimensions]]:
    """Give the shapes that ONNX infers wrongly: below opset 22, it miscounts under ceil_mode."""
    for node in nodes:
        op_type, outputs = node.proto.op_type, node.proto.output
        if READERS["onnx"][op_type][0] != "pooling" or not outputs or outputs[0] not in node.shapes:
            continue
        try:
            attributes = dict(node.call().attributes)
            del attributes["outputs"]
            ours = front_end.infer_shape(op_type, node.shape(), **attributes)
        except (TypeError, ValueError):
            continue  # its translation will report this
        pairs = zip(ours, node.shapes[outputs[0]], strict=False)
        if any(isinstance(one, int) and isinstance(two, int) and one != two for one, two in pairs):
            yield outputs[0], ours


def _walk(
    graph: Any, opset: int, shapes: Mapping[str, Dimensions], constants: Mapping[str, Any]
) -> Iterator[Node]:
    """A graph sees the values of those around it."""
    shapes = {**shapes, **{tensor.name: tuple(tensor.dims) for tensor in graph.initializer}}
    constants = {**constants, **{tensor.name: tensor for tensor in graph.initializer}}
    for info in *graph.input, *graph.output, *graph.value_info:
        if info.type.tensor_type.HasField("shape"):
            shapes[info.name] = tuple(map(_dimension, info.type.tensor_type.shape.dim))
    for proto in graph.node:
        if proto.domain in _DOMAINS and proto.op_type in READERS["onnx"]:
            yield Node(proto, opset, shapes, constants)
        for attribute in proto.attribute:
            if attribute.HasField("g"):
                yield from _walk(attribute.g, opset, shapes, constants)
            elif proto.op_type == "Constant" and attribute.name in _CONSTANTS and proto.output:
                constants[proto.output[0]] = helper.get_attribute_value(attribute)


def _dimension(dimension: Any) -> Dimension:
    known = dimension.HasField("dim_value") and dimension.dim_value >= 0
    return dimension.dim_value if known else dimension.dim_param or None
