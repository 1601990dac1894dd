"""Translates a grid sampling."""

from typing import NamedTuple

from .._spec.arguments import Shape
from .._spec.sampling_sources import Grid
from .calls import SPELLINGS, op_for, read_sampling
from .disagreements import MARK
from .recipe import NO_HELP, Recipe
from .steps import TITLES, Call, Framework


class _Effect(NamedTuple):
    """All that decides a sampling of floats."""

    mode: str
    border: str
    align_corners: bool
    rounds_first: bool


def _effect(call: Call, ndim: int) -> _Effect:
    sampling = read_sampling(call, ndim)
    grid, mode, border = sampling.source, sampling.mode, sampling.borders[0]
    assert isinstance(grid, Grid)
    # Rounding and padding commute, except that a mirror between two pixels turns a tie around.
    order_matters = (mode, border, grid.align_corners) == ("nearest", "reflection", False)
    return _Effect(mode, border, grid.align_corners, grid.rounds_first and order_matters)


def notes(call: Call, shape: Shape) -> list[str]:
    if _effect(call, len(shape))[:2] == ("cubic", "border") and call.framework == "onnx":
        return [f"{MARK}: with cubic and border, ONNX's evaluator clamps the point, not its taps."]
    return []


def translate(call: Call, to: Framework, shape: Shape) -> Recipe:
    wanted, title = _effect(call, len(shape)), TITLES[to]
    reason = f"{title} has no {wanted.mode} grid sampling in {len(shape) - 2}-D."
    for attributes in SPELLINGS[to].sampling_calls():
        candidate = Call(to, op_for(to, "sampling"), attributes)
        try:
            effect = _effect(candidate, len(shape))
        except ValueError:
            continue
        if effect == wanted:
            return Recipe((candidate,), shape, tuple(notes(call, shape)))
        if effect._replace(rounds_first=wanted.rounds_first) == wanted:
            reason = (
                "for nearest with reflection, ONNX rounds a position before it reflects it, and "
                "torch and Paddle after. Points halfway between two pixels would differ."
            )
    raise ValueError(f"{reason} {NO_HELP}")
