"""What a plan keeps from one shape to the next: its kernels, and its latest tables."""

from collections.abc import Callable, Hashable

from .._runtime.compiler import Emit, Kernel, compile_kernel
from .._spec.arguments import Array

_TABLE_BYTES = 2**18  # in all. The dispatcher may hold hundreds of plans


class Store:
    def __init__(self) -> None:
        self._kernels: dict[Hashable, Kernel] = {}
        self._tables: dict[Hashable, Array] = {}
        self._table_bytes = 0

    def kernel(self, emit: Emit, *choices: Hashable) -> Kernel:
        """Do as `compile_kernel` does, but sooner. Choices that are equal must mean the same."""
        if (kernel := self._kernels.get((emit, choices))) is None:
            kernel = self._kernels[emit, choices] = compile_kernel(emit, *choices)
        return kernel

    def table(self, key: Hashable, fill: Callable[..., Array], *arguments: object) -> Array:
        """Give ``fill(*arguments)``, unless the table that `key` describes is among the latest."""
        if (table := self._tables.get(key)) is None:
            table = fill(*arguments)
            if table.nbytes <= _TABLE_BYTES:
                if self._table_bytes + table.nbytes > _TABLE_BYTES:
                    self._tables, self._table_bytes = {}, 0
                self._tables[key] = table
                self._table_bytes += table.nbytes
        return table
