"""ONNX's pooling, sampling and flattening operators, on NumPy arrays.

Attributes have their ONNX names and defaults, and may be as `onnx.helper.get_attribute_value`
gives them. Only `reference_ops` imports ``onnx``.
"""

from typing import Any

from ._frontends.onnx import table as _table
from ._spec import shapes as _shapes
from ._spec.arguments import Array
from ._spec.arguments import errors_of as _errors_of
from ._spec.shapes import Dimension

__all__ = ["infer_shape", "reference_ops", "run"]


def run(
    op_type: str, *inputs: Any, outputs: int = 1, opset: int | None = None, **attributes: Any
) -> tuple[Array, ...]:
    """Run one operator.

    Parameters
    ----------
    op_type : str
        "MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool",
        "MaxUnpool", "GridSample", "AffineGrid", "RoiAlign", "MaxRoiPool", "Resize", "Upsample"
        or "Flatten".
    *inputs : array_like
        The node's inputs, in order. None stands for an optional one that is left out.
    outputs : int, optional
        How many outputs to give. 2 asks MaxPool for its indices.
    opset : int, optional
        The model's opset, for operators whose meaning depends on it. Defaults to the newest.
    **attributes
        The node's attributes. None stands for the default, and text may be str or bytes.

    Returns
    -------
    tuple of ndarray

    Examples
    --------
    >>> run("MaxPool", [[[1, 5, 2, 0]]], kernel_shape=[2], strides=[2], outputs=2)
    (array([[[5, 2]]]), array([[[1, 2]]]))
    """
    return _table.find_operator(op_type, inputs).run(inputs, (outputs, opset, attributes))


def infer_shape(
    op_type: str, *input_shapes: Any, opset: int | None = None, **attributes: Any
) -> tuple[Dimension, ...]:
    """Give the shape of an operator's first output. This touches no data and compiles nothing.

    A dimension is an integer, a name, or None if it is unknown. Names and None pass through the
    axes that the operator keeps; a length that cannot be known is None.

    Examples
    --------
    >>> infer_shape("MaxPool", ("N", 3, 32, None), kernel_shape=[3, 3], auto_pad="NOTSET")
    ('N', 3, 30, None)
    """
    operator = _table.find_operator(op_type, input_shapes)
    with _errors_of(op_type):
        given = zip(operator.inputs, input_shapes, strict=False)
        shapes = [
            _shapes.as_shape(name, shape)
            for n, (name, shape) in enumerate(given)
            if shape is not None or n < operator.required
        ]
        return _shapes.published(operator.infer(shapes, (1, opset, attributes)))


def reference_ops() -> list[type]:
    """Give an operator class for each operator of `run`, to speed up ONNX's own evaluator.

    Pass them as ``onnx.reference.ReferenceEvaluator(model, new_ops=reference_ops())``.

    Examples
    --------
    >>> [operator.__name__ for operator in reference_ops()][:3]
    ['MaxPool', 'AveragePool', 'LpPool']
    """
    from onnx.reference.op_run import OpRun

    def run_node(self: Any, *inputs: Any, **attributes: Any) -> tuple[Array, ...]:
        node, opset = self.onnx_node, self.run_params["opsets"][""]
        # The evaluator adds the defaults of the newest opset, which need not be the model's.
        given = {attribute.name: attributes[attribute.name] for attribute in node.attribute}
        return run(node.op_type, *inputs, outputs=len(node.output), opset=opset, **given)

    members = {"op_domain": "", "_run": run_node, "__module__": __name__}
    return [type(op_type, (OpRun,), members) for op_type in _table.OPERATORS]
