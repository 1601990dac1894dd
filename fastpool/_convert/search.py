"""Searches a target's forms for the fewest steps that give a pooling.

Nothing here knows a framework's rules. A candidate is spelled, read back by the target's front
end, and kept only if its windows have the source's cells.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._frontends.forms import Form, Window, Windows
from .._spec.arguments import Shape
from .._spec.pooling import Pooling
from .._spec.windows import Rule, Sliding
from .calls import SPELLINGS, read_pooling
from .fits import Fit, fit, least_needs
from .goals import Attempt, Goal, adaptive_attempts, goals_of, sliding_attempts
from .steps import Call, Crop, Framework, Pad, Scale, Step, Transpose, transposes
from .tables import divides


class Source(NamedTuple):
    """A pooling as one of a batch of arrays with channels."""

    pooling: Pooling
    rules: list[Rule]  # for each spatial axis
    lengths: Shape  # likewise
    channels_last: bool
    batched: bool  # torch's input need not be

    @property
    def first_axis(self) -> int:
        """Give the first spatial axis of the caller's array."""
        return 1 if self.channels_last or not self.batched else 2


def source_of(call: Call, pooling: Pooling, shape: Shape) -> Source:
    batched = call.framework != "torch" or 1 not in pooling.windows
    channels_last = batched and 1 in pooling.windows
    first = 1 if 1 in pooling.windows else 2
    axes = range(first, len(shape) - channels_last)
    rules = [pooling.windows.get(axis, Sliding(1)) for axis in axes]
    return Source(pooling, rules, tuple(shape[axis] for axis in axes), channels_last, batched)


class Target(NamedTuple):
    """A form of some framework, and what it means before its windows are chosen."""

    framework: Framework
    form: Form
    rank: int
    pooling: Pooling

    @property
    def rule(self) -> Rule:
        return next(iter(self.pooling.windows.values()))


def _call(framework: Framework, form: Form, windows: Sequence[Window]) -> Call:
    return Call(framework, form.op, form.spell(Windows.of(windows)) | form.switches)


def _read(call: Call, rank: int) -> Pooling | None:
    try:
        return read_pooling(call, rank + 2)
    except (TypeError, ValueError):
        return None


def _reduction(pooling: Pooling) -> Pooling:
    """Give a pooling's operation in one spelling of all that mean the same, without windows."""
    exponent = pooling.exponent
    if pooling.operation != "norm":
        return Pooling(pooling.operation, {})
    if not pooling.absolute and exponent in (1, math.inf):
        return Pooling("mean" if exponent == 1 else "max", {})
    return Pooling("norm", {}, exponent=exponent, absolute=pooling.absolute or exponent % 2 == 0)


def offered(source: Source, to: Framework) -> Iterator[Target]:
    """Give the target's forms of the source's operation, or of one that comes to the same."""
    rank, pooling = len(source.rules), source.pooling
    for operation in dict.fromkeys([pooling.operation, _reduction(pooling).operation]):
        for form in SPELLINGS[to].pooling_forms(replace(pooling, operation=operation), rank):
            if meaning := _read(_call(to, form, [Window(outputs=1)] * rank), rank):
                yield Target(to, form, rank, meaning)


def reduces_alike(source: Source, target: Target) -> bool:
    return _reduction(source.pooling) == _reduction(target.pooling)


def _unlikeness(source: Source, target: Target) -> tuple[bool, ...]:
    """Rank the forms, so that of equally short recipes the one most like the source wins."""
    ours, theirs = max(source.rules, key=lambda rule: rule != Sliding(1)), target.rule
    other_operation = source.pooling.operation != target.pooling.operation
    if not (isinstance(ours, Sliding) and isinstance(theirs, Sliding)):
        return other_operation, type(ours) is not type(theirs), True
    return (
        other_operation,
        False,
        source.pooling.counts != target.pooling.counts,
        (source.pooling.divisor is None) != (target.pooling.divisor is None),
        isinstance(ours.padding, str) and ours.padding != theirs.padding,
        ("ceil" in ours.rounding) != ("ceil" in theirs.rounding),
        (ours.counting == "real") != (theirs.counting == "real"),
    )


class Found(NamedTuple):
    steps: list[Step]
    fits: Sequence[Fit]

    @property
    def cost(self) -> tuple[bool, int, bool, bool]:
        """Rank recipes by their steps. Of as many, avoid transposing, then a `Scale`'s rounding.

        Pooling at every position to keep a few multiplies the work, so that comes last of all.
        """
        wasteful = any("waste" in each.needs for each in self.fits)
        kinds = set(map(type, self.steps))
        return wasteful, len(self.steps), Transpose in kinds, Scale in kinds


def fewest_steps(source: Source, targets: Sequence[Target]) -> Found | None:
    goals = [goals_of(*axis) for axis in zip(source.rules, source.lengths, strict=True)]
    attempts = {
        sliding: [[(goal, attempt) for goal in axis for attempt in tried(goal)] for axis in goals]
        for sliding, tried in ((True, sliding_attempts), (False, adaptive_attempts))
    }
    best: Found | None = None
    for target in sorted(targets, key=lambda target: _unlikeness(source, target)):
        if best and best.cost < (False, 3) and target.form.channels_last != source.channels_last:
            continue
        fits = [_fits(source, target, axis) for axis in attempts[isinstance(target.rule, Sliding)]]
        for chosen in itertools.product(*fits):
            steps = _assemble(source, target, chosen)
            if steps and (best is None or Found(steps, chosen).cost < best.cost):
                best = Found(steps, chosen)
        if best and len(best.steps) == 1:
            break
    return best


def _fits(source: Source, target: Target, attempts: Sequence[tuple[Goal, Attempt]]) -> list[Fit]:
    """Give the first attempt that works along one axis, for each set of steps that one needs."""
    found: dict[frozenset[str], Fit] = {}
    counts = divides(source.pooling), divides(target.pooling)
    for goal, attempt in attempts:
        if any(needs <= least_needs(attempt, goal.thinning) for needs in found):
            continue
        rule = _rule_of(target, attempt.window)
        result = fit(goal, attempt, rule, target.form, *counts)
        if not result or any(needs <= result.needs for needs in found):
            continue
        call = _call(target.framework, target.form, [attempt.window] * target.rank)
        if (meaning := _read(call, target.rank)) and rule in meaning.windows.values():
            found[result.needs] = result
    return list(found.values())


def _rule_of(target: Target, window: Window) -> Rule:
    """Give the rule that a form would have with a window, if it can say all of that window."""
    rule = target.rule
    if not isinstance(rule, Sliding):
        return Sliding(1) if window.outputs is None else replace(rule, outputs=window.outputs)
    padding = rule.padding if isinstance(rule.padding, str) else (window.before, window.after)
    return Sliding(
        window.size, window.stride, window.dilation, padding, rule.rounding, rule.counting
    )


def _assemble(source: Source, target: Target, fits: Sequence[Fit]) -> list[Step] | None:
    """Put one fit for each axis together, if the target takes them in one call."""
    call = _call(target.framework, target.form, [each.attempt.window for each in fits])
    meaning = _read(call, target.rank)
    if meaning is None or list(meaning.windows.values()) != [each.rule for each in fits]:
        return None
    call, scale = _rescaled(source, call, meaning, fits)
    before, after = _reshaping(source, target.form.channels_last, fits)
    steps = [*before, call, *after, *scale]
    indexed = source.pooling.indexed
    return steps if indexed is None or (len(steps) == 1 and meaning.indexed == indexed) else None


def _reshaping(
    source: Source, channels_last: bool, fits: Sequence[Fit]
) -> tuple[list[Step], list[Step]]:
    """Give the steps before the call, and those after it that move or drop cells."""
    before: list[Step] = []
    after: list[Step] = []
    whole, trailing = slice(None), int(source.channels_last)
    leading = 2 - trailing
    if not source.batched or any(each.thinning for each in fits):
        batch = [whole] * leading if source.batched else [None, whole]
        before.append(Crop((*batch, *(each.thinning or whole for each in fits))))
    if any("pad" in each.needs for each in fits):
        widths = [(0, 0)] * leading + [each.attempt.widths for each in fits] + [(0, 0)] * trailing
        before.append(Pad(tuple(widths), _neutral(source.pooling)))
    if channels_last != source.channels_last:
        there, back = transposes(len(fits) + 2, channels_last)
        before.append(there)
        after.append(back)
    if not source.batched or any(each.kept != whole for each in fits):
        unbatch = [whole] * leading if source.batched else [0, whole]
        after.append(Crop((*unbatch, *(each.kept for each in fits))))
    return before, after


def _neutral(pooling: Pooling) -> float:
    """Give the value of a cell that changes no window's maximum or sum."""
    if _reduction(pooling).operation == "max":
        return -math.inf
    return math.inf if pooling.operation == "norm" and pooling.exponent < 0 else 0.0


def _rescaled(
    source: Source, call: Call, meaning: Pooling, fits: Sequence[Fit]
) -> tuple[Call, list[Step]]:
    """Mend the divisors: in the call if it has a ``divisor_override``, or else after it."""
    ours = 1 if source.pooling.divisor is None else source.pooling.divisor
    if not ours:  # Paddle takes a divisor_override of 0
        raise ValueError("divisor_override must not be 0.")
    constant = (meaning.divisor or 1) / ours
    parts = []
    for axis, each in enumerate(fits):
        if "vary" in each.needs:
            parts.append(
                each.factors.reshape(-1, *[1] * (len(fits) - 1 - axis + source.channels_last))
            )
        else:
            constant *= float(each.factors[0])
    if "divisor_override" in call.attributes:
        divisor = 1 / constant
        divisor = round(divisor) if math.isclose(divisor, round(divisor)) else divisor
        overridden = replace(call, attributes={**call.attributes, "divisor_override": divisor})
        if _read(overridden, len(fits)):
            call, constant = overridden, 1
    if not math.isclose(constant, 1):
        parts[:1] = [parts[0] * constant if parts else np.array(constant)]
    power = 1 / _reduction(meaning).exponent if _reduction(meaning).operation == "norm" else 1
    return call, [Scale(*(part**power for part in parts))] if parts else []
