"""Inlines the parts of a kernel into it.

Numba's ``inline="always"`` does the same, but copies a part's IR at every level of nesting. That
took half of a kernel's compile time.
"""

from collections.abc import Callable
from typing import Any

from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.inline_closurecall import inline_closure_call
from numba.core.ir_utils import get_definition, guard
from numba.core.untyped_passes import IRProcessing


def inline(function: Callable[..., Any]) -> Any:
    """Mark a Python function as a part of a kernel."""
    return _Part(function)


class _Part:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


@register_pass(mutates_CFG=True, analysis_only=False)
class _InlineParts(FunctionPass):
    _name = "fastpool_inline_parts"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        pending = list(code.blocks.items())
        while pending:
            _, block = pending.pop()
            for number, statement in enumerate(block.body):
                call = statement.value if isinstance(statement, ir.Assign) else None
                if not isinstance(call, ir.Expr) or call.op != "call":
                    continue
                callee = guard(get_definition, code, call.func)
                if isinstance(callee, ir.Global | ir.FreeVar | ir.Const) and isinstance(
                    callee.value, _Part
                ):
                    part, callee.value = callee.value.function, None  # Numba cannot type a part
                    inline_closure_call(
                        code, part.__globals__, block, number, part, work_list=pending
                    )
                    break
        return True


class Pipeline(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_InlineParts, IRProcessing)
        passes.finalize()
        return [passes]
