"""The keywords that Paddle takes besides those in its signatures."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# The attributes in a model file that change no result.
_HINT = re.compile(r"is_test|(op|use)_\w+|with_quant_attr|(mkl|one)dnn_data_type")


def aliases(**targets: str) -> Callable[[Function], Function]:
    """Let a function take torch's keywords too, where Paddle does."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def renamed(*arguments: Any, **keywords: Any) -> Any:
            if keywords.keys().isdisjoint(targets):
                return function(*arguments, **keywords)
            for alias in keywords.keys() & targets:
                if targets[alias] in keywords:
                    raise TypeError(
                        f"{function.__name__}: give {targets[alias]} or {alias}, not both."
                    )
                keywords[targets[alias]] = keywords.pop(alias)
            return function(*arguments, **keywords)

        return cast(Function, renamed)

    return decorate


def check_hints(names: Iterable[str]) -> None:
    for name in names:
        if not _HINT.fullmatch(name):
            raise TypeError(f"there is no attribute {name!r}.")
