"""Searches a target's forms for the fewest steps that give a pooling.

Nothing here knows a framework's rules. A candidate is spelled, read back by the target's front
end, and kept only if its windows have the source's cells.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._frontends.forms import AxisRequest, Form, Request
from .._spec.pooling import Pooling
from .._spec.windows import Adaptive, Sliding
from .around import rescaled, reshaping
from .calls import SPELLINGS, read_if_valid
from .fits import Fit, fit, least_needs
from .goals import Attempt, Goal, adaptive_attempts, goals_of, sliding_attempts
from .source import Source, reduction
from .steps import Call, Framework, Scale, Step, Transpose
from .tables import RegularRule, divides, rules_of


class Target(NamedTuple):
    """A form of some framework, and what it means before its windows are chosen."""

    framework: Framework
    form: Form
    rank: int
    pooling: Pooling

    @property
    def rule(self) -> RegularRule:
        return next(iter(rules_of(self.pooling).values()))


def _call(framework: Framework, form: Form, windows: Sequence[AxisRequest]) -> Call:
    return Call(framework, form.op, form.spell(Request.of(windows)) | form.switches)


def offered(source: Source, to: Framework) -> Iterator[Target]:
    """Give the target's forms of the source's operation, or of one that comes to the same."""
    rank, pooling = len(source.rules), source.pooling
    for operation in dict.fromkeys([pooling.operation, reduction(pooling).operation]):
        for form in SPELLINGS[to].pooling_forms(replace(pooling, operation=operation), rank):
            if meaning := read_if_valid(_call(to, form, [AxisRequest(outputs=1)] * rank), rank):
                yield Target(to, form, rank, meaning)


def reduces_alike(source: Source, target: Target) -> bool:
    return reduction(source.pooling) == reduction(target.pooling)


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
    tried = set()
    for goal, attempt in attempts:
        if found and any(needs <= least_needs(attempt, goal.thinning) for needs in found):
            continue
        rule = _rule_of(target, attempt.window)
        if (key := (id(goal), rule, attempt[1:], attempt.window.before)) in tried:
            continue  # a form with named padding makes one rule of many attempts
        tried.add(key)
        result = fit(goal, attempt, rule, target.form, *counts)
        if not result or any(needs <= result.needs for needs in found):
            continue
        call = _call(target.framework, target.form, [attempt.window] * target.rank)
        if (meaning := read_if_valid(call, target.rank)) and rule in meaning.windows.values():
            found[result.needs] = result
    return list(found.values())


def _rule_of(target: Target, window: AxisRequest) -> RegularRule:
    """Give the rule that a form would have with a window, if it can say all of that window."""
    rule = target.rule
    if not isinstance(rule, Sliding):
        return Sliding(1) if window.outputs is None else Adaptive(window.outputs)
    padding = rule.padding if isinstance(rule.padding, str) else (window.before, window.after)
    return Sliding(
        window.size, window.stride, window.dilation, padding, rule.rounding, rule.counting
    )


def _assemble(source: Source, target: Target, fits: Sequence[Fit]) -> list[Step] | None:
    """Put one fit for each axis together, if the target takes them in one call."""
    call = _call(target.framework, target.form, [each.attempt.window for each in fits])
    meaning = read_if_valid(call, target.rank)
    if meaning is None or list(meaning.windows.values()) != [each.rule for each in fits]:
        return None
    call, scale = rescaled(source, call, meaning, fits)
    before, after = reshaping(source, target.form.channels_last, fits)
    steps = [*before, call, *after, *scale]
    indexed = source.pooling.indexed
    return steps if indexed is None or (len(steps) == 1 and meaning.indexed == indexed) else None
