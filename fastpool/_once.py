"""A cached property that takes no lock.

Python 3.11's holds one for the whole class, so a child forked while another thread is planning
would wait on it for ever. Two threads may both compute this one, which does no harm.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class once(Generic[Value]):
    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return instance.__dict__.setdefault(self.compute.__name__, self.compute(instance))
