"""ONNX's pooling, sampling and flattening operators, on NumPy arrays.

Attributes have their ONNX names and defaults, and may be as `onnx.helper.get_attribute_value`
gives them. Only `reference_ops` imports ``onnx``.
"""

from typing import Any

from ._onnx.operators import OPERATORS, find_operator
from ._onnx.shapes import Dimension, as_shape, published
from ._spec.arguments import Array, errors_of

__all__ = ["infer_shape", "reference_ops", "run"]


def run(op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> tuple[Array, ...]:
    """Run one operator.

    Parameters
    ----------
    op_type : str
        "MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool",
        "MaxUnpool", "GridSample", "AffineGrid" or "Flatten".
    *inputs : array_like
        The node's inputs, in order. None stands for an optional one that is left out.
    outputs : int, optional
        How many outputs to give. 2 asks MaxPool for its indices.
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
    return find_operator(op_type, inputs).run(inputs, outputs, attributes)


def infer_shape(op_type: str, *input_shapes: Any, **attributes: Any) -> tuple[Dimension, ...]:
    """Give the shape of an operator's first output. This touches no data and compiles nothing.

    A dimension is an integer, a name, or None if it is unknown. Names and None pass through the
    axes that the operator keeps; a length that cannot be known is None.

    Examples
    --------
    >>> infer_shape("MaxPool", ("N", 3, 32, None), kernel_shape=[3, 3], auto_pad="NOTSET")
    ('N', 3, 30, None)
    """
    operator = find_operator(op_type, input_shapes)
    with errors_of(op_type):
        given = zip(operator.inputs, input_shapes, strict=False)
        shapes = [
            as_shape(name, shape)
            for n, (name, shape) in enumerate(given)
            if shape is not None or n < operator.required
        ]
        return published(operator.infer(shapes, attributes))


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
        node = self.onnx_node
        return run(node.op_type, *inputs, outputs=len(node.output), **attributes)

    members = {"op_domain": "", "_run": run_node, "__module__": __name__}
    return [type(op_type, (OpRun,), members) for op_type in OPERATORS]
