"""A recipe is one call whenever trying every call of the target finds one that would do."""

import functools
import itertools

import pytest
from conversions import FRAMEWORKS

from fastpool.convert import Call, translate, windows


def every_call(framework, kind, most):
    """Give the 1-D calls with attributes up to `most` that the real framework gets right."""
    steps, flags = range(1, most + 1), (False, True)
    if framework in ("torch", "paddle"):
        for size in steps:
            yield f"adaptive_{kind}_pool1d", {"output_size": size}
    for size, stride, ceil, counted in itertools.product(
        steps, steps, flags, flags if kind == "avg" else [False]
    ):
        pairs = list(itertools.product(range(size), repeat=2))
        if framework == "torch":
            for padding, dilation in itertools.product(range(size // 2 + 1), (1, 2)):
                other = {"count_include_pad": counted} if kind == "avg" else {"dilation": dilation}
                window = {"kernel_size": size, "stride": stride, "padding": padding}
                yield f"{kind}_pool1d", window | {"ceil_mode": ceil} | other
        elif framework == "paddle":
            for padding in [*map(list, pairs), "SAME"]:
                other = {"exclusive": not counted} if kind == "avg" else {}
                window = {"kernel_size": size, "stride": stride, "padding": padding}
                yield f"{kind}_pool1d", window | {"ceil_mode": ceil} | other
        elif framework == "onnx":
            op = "AveragePool" if kind == "avg" else "MaxPool"
            for pads, dilation in itertools.product(pairs, (1, 2)):
                other = {"count_include_pad": counted} if kind == "avg" else {}
                window = {"kernel_shape": [size], "strides": [stride], "dilations": [dilation]}
                yield op, window | {"pads": pads, "ceil_mode": ceil} | other
                if pads == (0, 0) and dilation == 1 and stride <= size:
                    for auto_pad in "SAME_UPPER", "SAME_LOWER":
                        yield op, window | {"auto_pad": auto_pad} | other
        elif not (ceil or counted):
            explicit = [[(0, 0), (0, 0), pair] for pair in pairs if kind == "max"]
            for padding in "SAME", "VALID", *explicit:
                window = {"ksize": size, "strides": stride, "padding": padding}
                yield f"{kind}_pool1d", window | {"data_format": "NCW"}
            window = {"window_shape": [size], "dilations": [stride], "data_format": "NCW"}
            yield "pool", window | {"pooling_type": kind.upper()}


def effect_of(call, length):
    """Give the cells and the divisor of each window, or None unless each has some cells."""
    try:
        (axis,) = windows(call, (1, 1, length)).values()
    except ValueError:
        return None
    ends = zip(axis.starts, axis.stops, strict=True)
    cells = tuple(tuple(range(start, stop, axis.dilation)) for start, stop in ends)
    divisors = () if axis.divisors is None else tuple(axis.divisors)
    return (cells, divisors) if cells and all(cells) else None


@functools.cache
def calls_by_effect(framework, kind, length, most):
    effects = {}
    for op, attributes in every_call(framework, kind, most):
        call = Call(framework, op, attributes)
        effect = tuple(effect_of(call, n) for n in ([length] if length else range(11, 17)))
        if all(effect):
            effects.setdefault(effect, []).append(call)
    return effects


def check_one_step(to, kind, length, most):
    possible, tried = calls_by_effect(to, kind, length, most + 1), 0
    for source in set(FRAMEWORKS) - {to}:
        for effect, calls in calls_by_effect(source, kind, length, most).items():
            for call in (calls[0], calls[-1]) if effect in possible else ():
                steps = translate(call, to, (1, 1, length)).steps
                assert len(steps) == 1, (call, possible[effect][0])
                tried += 1
    assert tried > 5


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize("to", FRAMEWORKS)
def test_one_step_wherever_a_search_finds_one(to, kind):
    check_one_step(to, kind, length=4, most=3)


@pytest.mark.exhaustive
@pytest.mark.parametrize("length", [1, 2, 3, 5, 7, None])
@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize("to", FRAMEWORKS)
def test_one_step_on_other_lengths(to, kind, length):
    check_one_step(to, kind, length, most=4)
