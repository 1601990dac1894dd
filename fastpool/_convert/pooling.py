"""Translates a pooling, or says why it cannot be done."""

from collections.abc import Iterator, Sequence

from .._spec.arguments import Shape
from .._spec.pooling import Pooling
from .._spec.shapes import Unknown
from .._spec.windows import Sliding
from .calls import read_pooling
from .disagreements import about_pooling
from .goals import lengths_for
from .recipe import NO_HELP, Recipe, least_length
from .search import Found, Target, fewest_steps, offered, reduces_alike
from .source import Source, source_of
from .steps import TITLES, Call, Framework

_OPERATIONS = {"max": "max pooling", "mean": "average pooling", "norm": "Lp pooling"}


def notes(call: Call, shape: Shape) -> list[str]:
    pooling = read_pooling(call, len(shape))
    pooling.result_shape(shape)
    return about_pooling(call, pooling, shape)


def translate(call: Call, to: Framework, shape: Shape) -> Recipe:
    pooling = read_pooling(call, len(shape))
    if 0 in (result := pooling.result_shape(shape)):
        raise ValueError(f"shape {shape} gives an empty result, of shape {result}.")
    source = source_of(call, pooling, shape)
    targets = _targets(source, to)
    if (found := fewest_steps(source, targets)) is None:
        raise ValueError(f"{_differing_rule(source, targets)} {_advice(source, targets)}")
    return Recipe(tuple(found.steps), shape, (*notes(call, shape), *_least_lengths(source, found)))


def _targets(source: Source, to: Framework) -> list[Target]:
    pooling, title = source.pooling, TITLES[to]
    if not (targets := list(offered(source, to))):
        operation = _OPERATIONS[pooling.operation]
        power = f" with p={pooling.exponent:g}" if pooling.operation == "norm" else ""
        raise ValueError(f"{title} has no {len(source.rules)}-D {operation}{power}. {NO_HELP}")
    if not (targets := [target for target in targets if reduces_alike(source, target)]):
        ours, theirs = ("drops", "keeps") if pooling.absolute else ("keeps", "drops")
        raise ValueError(
            f"with p={pooling.exponent:g} this call {ours} the cells' signs, and {title}'s Lp "
            f"pooling {theirs} them. {NO_HELP}"
        )
    return targets


def _without_indices(source: Source) -> Source:
    pooling = source.pooling
    return source._replace(pooling=Pooling(pooling.operation, pooling.windows))


def _differing_rule(source: Source, targets: Sequence[Target]) -> str:
    """Find the axis that stands in the way, and name the rule that the target lacks."""
    title = TITLES[targets[0].framework]
    if source.pooling.indexed is not None and fewest_steps(_without_indices(source), targets):
        return (
            f"no one call of {title} gives these windows with indices that count the same cells. "
            "The values alone can be translated."
        )
    for number, rule in enumerate(source.rules):
        alone = [rule if other == number else Sliding(1) for other in range(len(source.rules))]
        if fewest_steps(source._replace(rules=alone), targets):
            continue
        axis = f"axis {source.first_axis + number}"
        if not isinstance(rule, Sliding):
            if isinstance(source.lengths[number], Unknown):
                return f"the windows of {axis} grow with its length, and {title}'s have one size."
            return f"the adaptive windows of {axis} are uneven, and {title} has none like them."
        if rule.dilation > 1 and not _dilates(source, targets):
            return f"{axis} has a dilation, and {title} has none for this operation."
        if len({rule.pads(length)[0] for length in lengths_for(rule)}) > 1:
            return (
                f"the padding before {axis} depends on its length, and {title} has no such rule "
                "for these windows."
            )
        return (
            f"the windows at the edges of {axis} have divisors that {title} does not give, and "
            "which windows those are depends on the length."
        )
    return f"the axes need rules that {title} does not have together in one call."


def _dilates(source: Source, targets: Sequence[Target]) -> bool:
    """Tell whether the target has dilation at all."""
    plain = Pooling(
        source.pooling.operation, source.pooling.windows, exponent=source.pooling.exponent
    )
    rank = len(source.rules)
    dilated = source._replace(pooling=plain, rules=[Sliding(2, 1, 2)] * rank, lengths=(9,) * rank)
    return fewest_steps(dilated, targets) is not None


def _advice(source: Source, targets: Sequence[Target]) -> str:
    """Try some lengths in place of the unknown ones."""
    if not any(isinstance(length, Unknown) for length in source.lengths):
        return "There is no recipe for this shape."
    works = []
    for extra in range(-1, 3):
        lengths = tuple(
            lengths_for(rule)[0] + extra if isinstance(length, Unknown) else length
            for rule, length in zip(source.rules, source.lengths, strict=True)
        )
        works.append(fewest_steps(source._replace(lengths=lengths), targets) is not None)
    if not any(works):
        return NO_HELP
    if all(isinstance(rule, Sliding) or rule.count(0) == 1 for rule in source.rules) and all(works):
        return "Known lengths would help."
    return "Known lengths may help: some have a recipe."


def _least_lengths(source: Source, found: Found) -> Iterator[str]:
    """Name the short lengths that the source takes, but that a recipe does not cover."""
    for number, rule in enumerate(source.rules):
        if isinstance(source.lengths[number], Unknown):
            least = max(lengths_for(rule)[-1], found.fits[number].shortest)
            if least > 1 and rule.count(least - 1) > 0:
                yield least_length(source.first_axis + number, least)
