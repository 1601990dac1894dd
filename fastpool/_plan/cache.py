"""A bounded cache of plans, so that a repeated call checks and builds nothing."""

import contextlib
import functools
import pickle
from collections.abc import Hashable
from marshal import dumps
from typing import Any, cast

from .._spec.arguments import Function

CAPACITY = 512

plans: dict[Hashable, Any] = {}


def fingerprint(attributes: tuple[Any, ...]) -> Hashable:
    """Give a key that takes lists, and tells 2 from 2.0 and 1 from True at any depth."""
    try:
        return pickle.dumps(attributes)
    except Exception:
        return object()  # equal to nothing, so the checks get to see these attributes


def is_plain(value: Any) -> bool:
    """Tell whether the quicker ``marshal`` keys a value exactly. It drops NumPy's types."""
    if type(value) is dict:
        value = list(value.items())
    if type(value) in (tuple, list):
        return all(map(is_plain, value))
    return value is None or type(value) in (bool, int, float, str, bytes)


def remember(key: Hashable, plan: Any, cache: dict[Any, Any] = plans) -> Any:
    if len(cache) >= CAPACITY:
        with contextlib.suppress(KeyError, RuntimeError):  # another thread is evicting too
            del cache[next(iter(cache))]
    cache[key] = plan
    return plan


def memoised(function: Function) -> Function:
    """Keep the results of a function of shapes and attributes. Nobody may change those."""
    results: dict[bytes, Any] = {}

    @functools.wraps(function)
    def recall(*arguments: Any) -> Any:
        try:
            return results[dumps(arguments, 2)]
        except (KeyError, ValueError):
            pass
        result = function(*arguments)
        return remember(dumps(arguments, 2), result, results) if is_plain(arguments) else result

    return cast(Function, recall)
