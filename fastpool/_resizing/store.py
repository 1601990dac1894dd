"""The latest tables of taps, which a plan keeps from one shape to the next."""

from collections.abc import Callable, Hashable

from .._spec.arguments import Array

_TABLE_BYTES = 2**18  # in all. The dispatcher may hold hundreds of plans


class Store:
    def __init__(self) -> None:
        self._tables: dict[Hashable, Array] = {}
        self._table_bytes = 0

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
