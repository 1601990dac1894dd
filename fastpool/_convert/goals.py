"""The windows that a translation must give along one axis, and what to try for them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._frontends.forms import AxisRequest
from .._spec.shapes import Unknown
from .._spec.windows import Adaptive, Sliding, SlidingWindows, Taps
from .tables import RegularRule, RegularWindows, all_taps, overhang

LONGEST_PERIOD = 2**10  # of window, padding and stride together, on an axis of unknown length
_SLACK = 8  # how far past the least that would do a size, stride or padding is tried


class Case(NamedTuple):
    """The source's windows on one length."""

    windows: RegularWindows
    taps: Taps


class Attempt(NamedTuple):
    """A window to ask the target for, and the steps around it that it needs."""

    window: AxisRequest
    widths: tuple[int, int] = (0, 0)  # to pad the input by
    skipped: int = 0  # outputs before the first one wanted
    step: int = 1  # between the outputs wanted
    alone: bool = False  # it is of use only if the target's windows start and end just so


@dataclass(frozen=True)
class Goal:
    rule: RegularRule
    cases: list[Case]  # one for a known length, else enough of them to stand for every length
    known: bool
    thinning: slice | None = None  # the cases are on these cells of the input only


def goals_of(rule: RegularRule, length: int) -> list[Goal]:
    """Give a rule's goal, and then any other that comes to the same."""
    known = not isinstance(length, Unknown)
    placed = [rule.on(each) for each in ([length] if known else lengths_for(rule))]
    goal = Goal(rule, [Case(windows, all_taps(windows)) for windows in placed], known)
    return [goal, *_thinned(goal)]


def lengths_for(rule: RegularRule) -> list[int]:
    """Give lengths that stand for all on which a rule has a window, the longest first."""
    if not isinstance(rule, Sliding):
        return [2 * rule.count(0) + 1, rule.count(0), 1]
    # Past its span and padding, a longer axis only repeats the windows of a shorter one.
    period = rule.span + rule.stride + sum(rule.pads(1))
    if period > LONGEST_PERIOD:
        raise ValueError(
            f"with an unknown length, a window's span, stride and padding may add up to "
            f"{LONGEST_PERIOD}, not {period}. Give the length in shape."
        )
    # ONNX and Paddle round a negative count toward zero, and so give one window where none fits.
    # No other framework does, so those lengths would rule out nearly every recipe.
    strict = replace(rule, rounding="ceil" if "ceil" in rule.rounding else "floor")
    return [length for length in range(2 * period, 0, -1) if strict.count(length) > 0]


def _thinned(goal: Goal) -> Iterator[Goal]:
    """If the stride is a multiple of the dilation, take every so many cells and do not dilate."""
    rule, cases = goal.rule, []
    if not isinstance(rule, Sliding) or rule.dilation == 1 or rule.stride % rule.dilation:
        return
    step = rule.dilation
    phase = -rule.pads(goal.cases[0].windows.length)[0] % step
    for windows, taps in goal.cases:
        assert isinstance(windows, SlidingWindows)
        length = len(range(phase, windows.length, step))
        if not length or (windows.before + phase) % step:
            return
        before = (windows.before + phase) // step
        thin = SlidingWindows(length, windows.outputs, rule.size, rule.stride // step, 1, before)
        cases.append(Case(thin, taps._replace(first=(taps.first - phase) // step)))
    yield Goal(rule, cases, goal.known, slice(phase or None, None, step))


def adaptive_attempts(goal: Goal) -> list[Attempt]:
    if goal.known or isinstance(goal.rule, Adaptive):
        return [Attempt(AxisRequest(outputs=goal.cases[0].windows.outputs))]
    return [Attempt(AxisRequest())]


def sliding_attempts(goal: Goal) -> list[Attempt]:
    """Give the attempts at a goal, those most like the source's own first."""
    placed = [case.windows for case in goal.cases if isinstance(case.windows, SlidingWindows)]
    others = list(_equivalents(goal.cases[0])) if goal.known else []
    attempts: list[Attempt] = []
    if placed or others:
        attempts += _with_steps(placed or others[:1], goal.rule)
    for windows in others:
        window = AxisRequest(windows.size, windows.stride, windows.dilation, windows.before)
        afters = windows.before, overhang(windows), *range(min(overhang(windows), _SLACK))
        attempts += (Attempt(window._replace(after=after), alone=True) for after in afters)
    return list(dict.fromkeys(attempts))


def _with_steps(placed: list[SlidingWindows], rule: RegularRule) -> Iterator[Attempt]:
    """Ask for the same windows, with their padding inside the call or before it."""
    first = placed[0]
    before, reach = first.before, max(map(overhang, placed))
    given = rule.pads(first.length)[1] if isinstance(rule, Sliding) else 0
    afters = given, before, first.counted_after, reach, 0
    for stride, step in (first.stride, 1), (1, first.stride):
        bare = AxisRequest(first.size, stride, first.dilation if first.size > 1 else 1)
        for after in afters:
            yield Attempt(bare._replace(before=before, after=after), step=step)
        for after in afters:
            yield Attempt(bare, (before, after), step=step)
            yield Attempt(bare._replace(after=max(reach - after, 0)), (before, after), step=step)
        # Even padding can stand for uneven, if the extra windows at the start are cropped.
        for skipped in range(1, min(_SLACK, reach // stride + 2)):
            wider = before + skipped * stride
            yield Attempt(bare._replace(before=wider, after=wider), (0, 0), skipped, step)


def _equivalents(case: Case) -> Iterator[SlidingWindows]:
    """Give sliding windows that read the same cells as a case's.

    There can be many, where an axis is so short that its ends hide the windows' size or stride.
    """
    source, (first, taps, _) = case
    if not taps.all():
        return
    last = first + (taps - 1) * source.dilation
    gap = int(max(np.diff(first).max(initial=1), np.diff(last).max(initial=1)))
    # The ends of the axis shorten the gap between windows. With dilation they can also widen it.
    strides: Sequence[int | None] = range(
        max(gap - source.dilation + 1, gap - _SLACK, 1), gap + _SLACK
    )
    if source.outputs == 1:
        strides = None, 1  # None is as long as the axis
    dilations = [source.dilation] if taps.max() > 1 else dict.fromkeys([1, source.dilation])
    # The windows at both ends will do to propose some. `fit` checks all of them.
    ends = np.unique(np.clip([0, 1, source.outputs - 2, source.outputs - 1], 0, source.outputs - 1))
    first, last, taps = first[ends], last[ends], taps[ends]
    for dilation, stride, further in itertools.product(dilations, strides, range(_SLACK)):
        # The least padding before, and then the least size, with which every window has its cells.
        offsets = ends * (stride or 0)
        before = int((offsets - first).max())
        before = max(before, before % dilation) + further * dilation
        least = int((last + before - offsets).max()) // dilation + 1
        for size in range(least, least + _SLACK):
            steps = size, stride or source.length + before, dilation, before
            windows = SlidingWindows(source.length, source.outputs, *steps)
            found = windows.taps(ends)
            if (found.first != first).any() or (found.taps != taps).any():
                break
            yield windows
