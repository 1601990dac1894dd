"""Translates pooling, grid sampling and resizing between torch, ONNX, TensorFlow and Paddle.

This compiles nothing and imports no framework. ``python -m fastpool.convert model.onnx --to tf``
prints the recipes for a model's nodes, and needs ``onnx`` to read it.
"""

from ._convert.recipe import Recipe
from ._convert.steps import Call, Crop, Pad, Scale, Transpose
from ._convert.tables import AxisWindows, WindowTable
from ._convert.translation import translate, windows

__all__ = [
    "AxisWindows",
    "Call",
    "Crop",
    "Pad",
    "Recipe",
    "Scale",
    "Transpose",
    "WindowTable",
    "translate",
    "windows",
]

if __name__ == "__main__":
    from ._convert.command import main

    raise SystemExit(main())
