"""Every operator, by name."""

from collections.abc import Sequence
from typing import Any

from . import flatten, pooling, regions, resizing, sampling, unpooling
from .operator import Operator

OPERATORS: dict[str, Operator] = {
    operator.name: operator
    for family in (pooling, unpooling, sampling, resizing, regions, flatten)
    for operator in family.OPERATORS
}


def find_operator(op_type: Any, inputs: Sequence[Any]) -> Operator:
    """Give the operator called `op_type`, if it takes as many inputs as these."""
    try:
        operator = OPERATORS[op_type]
    except (KeyError, TypeError):
        raise ValueError(
            f"op_type must be one of {', '.join(OPERATORS)}, not {op_type!r}."
        ) from None
    if not operator.required <= len(inputs) <= len(operator.inputs):
        raise TypeError(
            f"{op_type}: the inputs are ({', '.join(operator.inputs)}), "
            f"but {len(inputs)} were given."
        )
    return operator
