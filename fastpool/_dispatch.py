"""The one path from every function to its kernels, and the one cache of plans.

A public function hands over its attributes untouched. Only the first call with those attributes,
ranks and dtypes checks them and makes a `Plan`. A plan knows no lengths. Binding it to shapes and
strides takes some microseconds, and gives the `Call` that runs it.
"""

import contextlib
import operator
import pickle
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from marshal import dumps
from typing import Any

from ._runtime.call import Call, Plan
from ._runtime.layout import Layout, can_write_into
from ._spec.arguments import Array, check_out, errors_of

CAPACITY = 512  # sets of attributes, over all functions
_RECENT_CALLS = 32  # layouts for one set of attributes, so that new shapes evict nothing else

_kind_of = operator.attrgetter("ndim", "dtype")


@dataclass(frozen=True, eq=False, slots=True)
class Function:
    """A function of some arrays, under the name that its errors are to carry.

    ``plan(kinds, *attributes)`` checks the attributes. `kinds` has each array's (ndim, dtype).
    """

    name: str
    plan: Callable[..., Plan]


@dataclass(frozen=True, slots=True)
class _Entry:
    plans: dict[Hashable, Plan]  # by the arrays' ranks and dtypes
    calls: dict[tuple[Layout, ...], Call]


cache: dict[Hashable, _Entry] = {}


def run(
    function: Function, arrays: Sequence[Array], attributes: tuple[Any, ...], out: Any = None
) -> Any:
    """Run a function on plain NumPy arrays. Its first or only result goes to `out`, if given."""
    call = bind(function, arrays, attributes)
    if out is None:
        return call.run(*arrays)
    with errors_of(function.name):
        check_out(out, call.shape, call.dtype)
    if can_write_into(out, call.order, arrays):
        return call.run(*arrays, out=out)
    results = call.run(*arrays)
    values, *others = results if isinstance(results, tuple) else (results,)
    out[...] = values
    return (out, *others) if others else out


def bind(function: Function, arrays: Sequence[Any], attributes: tuple[Any, ...]) -> Call:
    """Check a call, and give what runs it. Of each array this reads only its layout and rank."""
    try:
        entry = cache[function, dumps(attributes, 2)]
    except (KeyError, ValueError):
        entry = _entry(function, attributes)
    layouts: tuple[Layout, ...] = ()
    for array in arrays:  # spelt out, since this is much of a tiny call's time
        layouts += ((array.shape, array.strides, array.dtype),)
    if (call := entry.calls.get(layouts)) is not None:
        return call
    try:
        kinds = (*map(_kind_of, arrays),)
        plan = entry.plans.get(kinds) or _add_plan(entry, function, kinds, attributes)
        call = plan.bind(*layouts)
    except (TypeError, ValueError):
        with errors_of(function.name):
            raise
    if len(entry.calls) >= _RECENT_CALLS:
        entry.calls.clear()  # a shape that does come again is soon bound anew
    entry.calls[layouts] = call
    return call


def plan_of(function: Function, kinds: Hashable, attributes: tuple[Any, ...]) -> Plan:
    """Find or make a plan, from which one for other attributes can be made sooner."""
    try:
        return cache[function, dumps(attributes, 2)].plans[kinds]
    except (KeyError, ValueError):
        entry = _entry(function, attributes)
    return entry.plans.get(kinds) or _add_plan(entry, function, kinds, attributes)


def _add_plan(
    entry: _Entry, function: Function, kinds: Hashable, attributes: Sequence[Any]
) -> Plan:
    plan = entry.plans[kinds] = function.plan(kinds, *attributes)
    return plan


def _entry(function: Function, attributes: tuple[Any, ...]) -> _Entry:
    """Find or make the entry of attributes that are new, or that ``marshal`` cannot key."""
    try:  # pickle is slower, but also tells 2 from 2.0 and 1 from True at any depth
        key = function, b"pickle", pickle.dumps(attributes)
    except Exception:
        return _Entry({}, {})  # the checks will have something to say about these
    if (entry := cache.get(key)) is None:
        if len(cache) >= CAPACITY:
            with contextlib.suppress(KeyError, RuntimeError, StopIteration):  # another thread did
                del cache[next(iter(cache))]
        exact = (function, dumps(attributes, 2)) if _is_plain(attributes) else key
        entry = cache.setdefault(exact, _Entry({}, {}))
    return entry


def _is_plain(value: Any) -> bool:
    """Tell whether ``marshal`` keys a value exactly. It takes NumPy's scalars for bytes."""
    if type(value) is dict:
        value = list(value.items())
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str, bytes)
