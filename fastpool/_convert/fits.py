"""Checks one attempt at one axis's goal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._frontends.forms import Form
from .._spec.arguments import Array
from .._spec.windows import Sliding, SlidingWindows
from .goals import Attempt, Case, Goal
from .tables import RegularRule, RegularWindows


class Fit(NamedTuple):
    """An attempt that gives the source's windows."""

    attempt: Attempt
    rule: RegularRule
    thinning: slice | None  # of the input
    kept: slice  # of the outputs
    factors: Array  # for each output kept, the target's divisor over the source's
    shortest: int  # length of input that the target's framework takes

    @property
    def needs(self) -> frozenset[str]:
        """Name what this asks for besides the call. A factor that is even may yet cancel out."""
        even = (self.factors == self.factors[0]).all()
        needs = {
            "crop": self.kept != slice(None),
            "scale": even and self.factors[0] != 1,
            "vary": not even,
        }
        return least_needs(self.attempt, self.thinning) | _named(needs)


def least_needs(attempt: Attempt, thinning: slice | None) -> frozenset[str]:
    """Name the steps that an attempt needs whatever its windows turn out to be."""
    cropped = attempt.skipped > 0 or attempt.step > 1
    needs = {"thin": thinning is not None, "pad": any(attempt.widths), "crop": cropped}
    return _named(needs | {"waste": attempt.step > 1})


def _named(needs: dict[str, bool]) -> frozenset[str]:
    return frozenset(name for name, needed in needs.items() if needed)


def fit(
    goal: Goal,
    attempt: Attempt,
    rule: RegularRule,
    form: Form,
    source_divides: bool,
    target_divides: bool,
) -> Fit | None:
    """Check the windows that `rule`, the target's reading of an attempt, has on every length."""
    lengths = [case.windows.length + sum(attempt.widths) for case in goal.cases]
    if isinstance(rule, Sliding):
        if attempt.alone and (
            rule.pads(lengths[0])[0] != attempt.window.before
            or rule.count(lengths[0]) != goal.cases[0].windows.outputs
        ):
            return None
        if goal.known and lengths[0] < form.shortest(rule):
            return None
        if not all(form.is_reliable(rule, length) for length in lengths):
            return None
    if (kept := _kept(goal, attempt, [rule.count(length) for length in lengths])) is None:
        return None
    factors = []
    for case, length in zip(goal.cases, lengths, strict=True):
        windows = rule.on(length)
        outputs = attempt.skipped + attempt.step * np.arange(case.windows.outputs)
        if not _has_cells(case, windows, attempt.widths[0], outputs):
            return None
        ones = np.ones(len(outputs))
        ours = case.taps.divisor if source_divides else ones
        theirs = windows.taps(outputs).divisor if target_divides else ones
        if ((theirs == 0) & (ours != 0)).any():
            return None
        # An average of no cells is NaN, whether the target's own or made so by its factor.
        undefined = np.where(theirs == 0, 1, np.nan)
        factors.append(np.divide(theirs, ours, out=undefined, where=ours != 0))
        if not goal.known and (factors[-1] != factors[0][0]).any():
            return None
    least = form.shortest(rule) - sum(attempt.widths) if isinstance(rule, Sliding) else 1
    return Fit(attempt, rule, goal.thinning, kept, factors[0], least)


def _kept(goal: Goal, attempt: Attempt, counts: list[int]) -> slice | None:
    """Give one slice that leaves as many outputs as the source has, on every length."""
    wanted = [case.windows.outputs for case in goal.cases]
    skipped, step = attempt.skipped, attempt.step
    spare = min(c - skipped - (w - 1) * step - 1 for c, w in zip(counts, wanted, strict=True))
    if spare < 0:
        return None
    for dropped in 0, spare:
        kept = slice(skipped or None, -dropped or None, step if step > 1 else None)
        if [len(range(count)[kept]) for count in counts] == wanted:
            return kept
    return None


def _has_cells(case: Case, windows: RegularWindows, padded: int, outputs: Array) -> bool:
    """Tell whether some of the target's windows read just the source's cells of the input."""
    if isinstance(windows, SlidingWindows):
        windows = replace(windows, length=case.windows.length, before=windows.before + padded)
    ours, theirs = case.taps, windows.taps(outputs)
    return bool(
        (ours.taps == theirs.taps).all()
        and ((ours.first == theirs.first) | (ours.taps == 0)).all()
        and (case.windows.dilation == windows.dilation or ours.taps.max() < 2)
    )
