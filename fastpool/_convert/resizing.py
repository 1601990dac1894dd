"""Translates a resize, by trying each of the target's methods on the input's lengths."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._frontends.forms import Extent
from .._spec.arguments import Shape
from .._spec.resizing import AxisResize, Resizing
from .._spec.shapes import Unknown
from . import pooling
from .calls import SPELLINGS, op_for, read_resizing
from .disagreements import MARK
from .recipe import NO_HELP, Recipe, least_length
from .resize_axes import IN_PLACE, RULES, difference
from .steps import TITLES, Call, Crop, Framework, Step, transposes
from .tables import MOST_WINDOWS

# What stands for an unknown length. The first has no small factor, and so rules out most.
_LENGTHS = (37, *range(1, 129), 200, 250, 300, 500, 1000, 2000, 10_000, 2**16)
_SHORT = 16  # a recipe for unknown lengths may ask for at least so many cells


class _Case(NamedTuple):
    shape: Shape
    rules: Mapping[int, AxisResize]


class _Source(NamedTuple):
    shape: Shape  # with a batch axis
    axes: range  # the spatial ones
    known: bool  # whether their lengths are
    cases: list[_Case]
    scales: list[float] | None  # if the call has them

    @property
    def channels_last(self) -> bool:
        return self.axes.start == 1


def translate(call: Call, to: Framework, shape: Shape) -> Recipe:
    if call.framework == "tf" and len(shape) == 3:
        recipe = translate(call, to, (1, *shape))
        return replace(recipe, steps=(Crop((None,)), *recipe.steps, Crop((0,))), shape=shape)
    source = _source(call, shape)
    ignores_layout = _is_area(call) or call.attributes.get("recompute_scale_factor")
    if call.framework == "paddle" and source.channels_last and ignores_layout:
        raise ValueError(
            "Paddle ignores data_format with mode='area' or recompute_scale_factor, so this call "
            f"does not do what it says. {NO_HELP}"
        )
    if _is_area(call) and (averaging := _as_pooling(call, source)):
        return pooling.translate(averaging, to, shape)
    found, reason = _search(source, to)
    if found:
        return replace(found, notes=(*notes(call, shape), *found.notes))
    if source.known:
        raise ValueError(f"{reason} There is no recipe for this shape.")
    samples = source.cases[0], *source.cases[16:80:16]
    if any(
        _search(source._replace(shape=case.shape, known=True, cases=[case]), to)[0]
        for case in samples
    ):
        raise ValueError(f"{reason} Known lengths may help: some have a recipe.")
    raise ValueError(f"{reason} {NO_HELP}")


def notes(call: Call, shape: Shape) -> list[str]:
    if call.framework != "onnx":
        return []
    source, reasons = _source(call, shape), []
    for case in source.cases:
        for axis, rule in case.rules.items():
            length, exact = case.shape[axis], rule._replace(precision="float64")
            if source.scales and rule.ratio and int(length * rule.ratio[1]) != rule.outputs:
                reasons.append(
                    "onnxruntime works out the size in float32, and ONNX's evaluator in float64"
                )
            elif _resamples_in_place(rule, length):
                reasons.append(
                    "onnxruntime may copy an axis that keeps its length, whatever its scale"
                )
            elif rule.method.rounding and difference(rule, exact, length):
                reasons.append("rounding error decides the nearest cell of some outputs")
    return [f"{MARK}: {reason}." for reason in dict.fromkeys(reasons)]


def _resamples_in_place(rule: AxisResize | None, length: int) -> bool:
    return (
        rule is not None and rule.outputs == length and difference(rule, None, length) is not None
    )


def _is_area(call: Call) -> bool:
    return str(call.attributes.get("mode", call.attributes.get("method"))).lower() == "area"


def _as_pooling(call: Call, source: _Source) -> Call | None:
    """Restate the "area" of torch or Paddle, and TensorFlow's where it averages whole cells."""
    sizes = _sizes(source, source.cases[0])
    if any(_sizes(source, case) != sizes for case in source.cases):
        raise ValueError(
            "this is adaptive pooling to a size that depends on the input. Known lengths may help."
        )
    if call.framework != "tf":
        return Call(call.framework, f"adaptive_avg_pool{len(sizes)}d", {"output_size": sizes})
    shape, rules = source.shape, source.cases[0].rules.items()
    if not source.known or any(shape[axis] % rule.outputs for axis, rule in rules):
        return None
    window = [shape[axis] // rule.outputs for axis, rule in rules]
    return Call("tf", "avg_pool2d", {"ksize": window, "strides": window, "padding": "VALID"})


def _source(call: Call, shape: Shape) -> _Source:
    resizing = read_resizing(call, len(shape))
    cases = [
        case
        for case in _cases(resizing, shape)
        if all(0 < rule.outputs <= MOST_WINDOWS for rule in case.rules.values())
    ]
    if not cases:
        raise ValueError(f"each axis of the result must have 1 to {MOST_WINDOWS} elements.")
    resized = {axis for case in cases for axis in case.rules}
    axes = range(1, len(shape) - 1) if 1 in resized else range(2, len(shape))
    if not axes or not resized <= {*axes}:
        raise ValueError(
            f"this resizes the axes {sorted(resized)} of {len(shape)}, and the other frameworks "
            f"leave a batch axis and a channel axis alone. {NO_HELP}"
        )
    known = not any(isinstance(shape[axis], Unknown) for axis in axes)
    return _Source(shape, axes, known, cases, _given_scales(call, len(shape), axes))


def _cases(resizing: Resizing, shape: Shape) -> Iterator[_Case]:
    """Give the shapes that stand for `shape`, and the resize's rules on each."""
    order = list(range(len(shape)))
    if not any(isinstance(length, Unknown) for length in shape):
        resizing.result_shape(shape, rules := resizing.axes(shape, order))
        yield _Case(shape, rules)
        return
    # Some rules look at more than one axis, so try equal lengths and then unequal ones.
    for stagger, number in itertools.product((0, 7), range(len(_LENGTHS))):
        lengths = tuple(
            _LENGTHS[(number + stagger * axis) % len(_LENGTHS)] if isinstance(n, Unknown) else n
            for axis, n in enumerate(shape)
        )
        yield _Case(lengths, resizing.axes(lengths, order))


def _given_scales(call: Call, ndim: int, axes: range) -> list[float] | None:
    """Give the scale of each spatial axis, from attributes that the front end has checked."""
    scales = call.attributes.get("scales" if call.framework == "onnx" else "scale_factor")
    if scales is None or not np.size(scales):
        return None
    if call.framework != "onnx":
        return np.broadcast_to(np.asarray(scales, float), len(axes)).tolist()
    listed = call.attributes.get("axes")
    every = np.ones(ndim, np.float32)
    every[slice(None) if listed is None or not len(listed) else list(listed)] = scales
    return every[axes].tolist()


def _sizes(source: _Source, case: _Case) -> list[int]:
    return [case.rules[n].outputs if n in case.rules else case.shape[n] for n in source.axes]


def _search(source: _Source, to: Framework) -> tuple[Recipe | None, str]:
    """Give the shortest recipe, or else the rule in which the nearest candidate differs."""
    best, nearest = None, None
    for call, transposed in _candidates(source, to):
        try:
            resizing = read_resizing(call, len(source.shape))
        except ValueError:
            continue
        rule, least = _compare(source, resizing, transposed, to)
        if rule is not None:
            nearest = max(nearest or rule, rule, key=RULES.index)
            continue
        steps: tuple[Step, ...] = (call,)
        if transposed:
            there, back = transposes(len(source.shape), not source.channels_last)
            steps = there, call, back
        recipe = Recipe(steps, source.shape, tuple(itertools.starmap(least_length, least.items())))
        if not recipe.notes:
            return best if best and len(best.steps) < len(steps) else recipe, ""
        best = best or recipe
    if nearest is None:
        how = "by a scale" if source.scales and not source.known else f"in {len(source.axes)}-D"
        return best, f"{TITLES[to]} has no resize {how}."
    return best, f"the nearest resize that {TITLES[to]} has differs in {nearest}."


def _candidates(source: _Source, to: Framework) -> Iterator[tuple[Call, bool]]:
    """Give the target's calls, each with whether it needs the channels moved."""
    first = source.cases[0]
    slope = next((rule.method.filter.a for rule in first.rules.values()), 0)
    shrinks = any(
        rule.outputs < case.shape[axis]
        for case in source.cases
        for axis, rule in case.rules.items()
    )
    amounts = [source.scales]
    if source.known and source.scales:
        amounts.insert(0, None)  # sizes are plainer, if they come to the same
    for transposed, scales in itertools.product((False, True), amounts):
        extent = Extent(
            _sizes(source, first), scales, source.channels_last != transposed, shrinks, slope
        )
        for attributes in SPELLINGS[to].resizing_calls(extent):
            yield Call(to, op_for(to, "resizing"), attributes), transposed


def _compare(
    source: _Source, resizing: Resizing, transposed: bool, to: Framework
) -> tuple[str | None, dict[int, int]]:
    """Give the rule that differs, or else the least length of any axis that has one."""
    ndim = len(source.shape)
    least: dict[int, int] = {}
    moved = transposes(ndim, not source.channels_last)[0].axes if transposed else range(ndim)
    order = [moved.index(axis) for axis in range(ndim)]
    for case in source.cases:
        theirs = resizing.axes(tuple(case.shape[axis] for axis in moved), order)
        for axis in source.axes:
            length, unknown = case.shape[axis], isinstance(source.shape[axis], Unknown)
            pair = case.rules.get(axis), theirs.get(order[axis])
            rule = difference(*pair, length, unknown and not source.scales)
            if rule is None and to == "onnx" and _resamples_in_place(pair[1], length):
                rule = IN_PLACE
            if rule is None:
                continue
            # Frameworks have special cases for an axis so short that it gives one output, or that
            # a scale does not change it. They would rule out many recipes that suit real images.
            outputs = pair[0].outputs if pair[0] else length
            if not (unknown and source.scales and outputs in (1, length) and length < _SHORT):
                return rule, {}
            least[axis] = max(least.get(axis, 0), length + 1)
    return None, least
