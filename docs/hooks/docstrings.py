"""Gives the reference each docstring as Python has it, with the shared parameters filled in."""

import inspect
from typing import Any

import griffe


class RunTimeDocstrings(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        if func.docstring and func.parent and func.parent.is_module:
            func.docstring.value = inspect.getdoc(griffe.dynamic_import(func.path)) or ""
