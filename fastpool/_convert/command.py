"""``python -m fastpool.convert``: prints a Python module with a function for each node."""

import argparse
import sys
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .calls import takes_grid
from .code import Code
from .steps import TITLES, Framework
from .translation import disagreements, translate

if TYPE_CHECKING:
    from .models import Node


def main(arguments: Sequence[str] | None = None) -> int:
    """Give 0 if every node has a recipe, 1 if some has none, and 2 if the model is unreadable."""
    parser = argparse.ArgumentParser(
        prog="python -m fastpool.convert",
        description="Print another framework's code for each pooling, grid sampling and resizing "
        "node of an ONNX model, and mark the nodes on which runtimes disagree.",
    )
    parser.add_argument("model", help="an .onnx file")
    parser.add_argument("--to", required=True, choices=list(TITLES), help="the target framework")
    options = parser.parse_args(arguments)
    try:
        from .models import read_nodes

        nodes = read_nodes(options.model)
    except Exception as error:  # protobuf and onnx each have errors of their own
        reason = error.strerror if isinstance(error, OSError) else error
        print(_one_line(f"error: cannot read {options.model!r}: {reason}"), file=sys.stderr)
        return 2
    codes = [_code(n, node, options.to) for n, node in enumerate(nodes)]
    # Python would read an encoding from a comment in the first two lines, so these hold no names.
    print(
        f'"""The model\'s nodes, for {TITLES[options.to]}. It has {len(nodes)} to translate."""\n'
    )
    print(*sorted({line for code in codes for line in code.imports}, reverse=True), sep="\n")
    for code in codes:
        print("", "", *code.lines, sep="\n")
    return int(not all(code.imports for code in codes))


def _code(number: int, node: "Node", to: Framework) -> Code:
    """Give a node's function, or else a comment that says why there is none, and no imports."""
    proto = node.proto
    lines = [_comment(f"{proto.op_type} {proto.name!r}: {[*proto.input]} -> {[*proto.output]}")]
    notes: Sequence[str] = ()
    try:
        call, shape = node.call(), node.shape()
        lines.append(_comment(f"x has shape {shape}"))
        notes = disagreements(call, shape)
        recipe = translate(call, to, shape)
    except (TypeError, ValueError) as error:
        reason = str(error).removeprefix("translate: ")
        return Code([], [*lines, *map(_comment, notes), _comment(f"No recipe: {reason}")])
    imports, body = recipe.code()
    heading = f"def node_{number}({'x, grid' if takes_grid(call) else 'x'}):"
    return Code(imports, [*lines, heading, textwrap.indent("\n".join([*body, "return y"]), "    ")])


def _comment(text: str) -> str:
    return f"# {_one_line(text)}"


def _one_line(text: str) -> str:
    """Escape all but printable ASCII, so that no name from a model can end a line."""
    return "".join(char if " " <= char <= "~" else ascii(char)[1:-1] for char in text)
