"""Spells calls in Paddle's terms."""

import itertools
from collections.abc import Iterator

from ..._spec.pooling import Pooling
from ..._spec.windows import Sliding
from ..forms import Attributes, Extent, Form, Request, changed, grid_switches
from .pooling import LAYOUTS

_KINDS = {"max": "max", "mean": "avg", "norm": "lp"}


def _sliding(request: Request) -> Attributes:
    padding = request.before
    if request.after != padding:
        padding = list(itertools.chain(*zip(request.before, request.after, strict=True)))
    return {
        "kernel_size": request.sizes,
        "stride": request.strides,
        **changed(padding=(padding, 0)),
    }


def _adaptive(request: Request) -> Attributes:
    return {"output_size": request.outputs if len(request.outputs) > 1 else request.outputs[0]}


def pooling_forms(pooling: Pooling, rank: int) -> Iterator[Form]:
    kind, masked = _KINDS[pooling.operation], pooling.indexed is not None
    if rank > (2 if kind == "lp" else 3):
        return

    def is_reliable(rule: Sliding, length: int) -> bool:
        """With a mask, Paddle ignores SAME and fails on uneven padding."""
        return not masked or (not isinstance(rule.padding, str) and len({*rule.padding}) == 1)

    values: list[Attributes] = [changed(return_mask=(masked, False))]
    if kind == "lp":
        values = [{"norm_type": pooling.exponent}]
    elif kind == "avg":
        values = [{}, {"exclusive": False}]
        if rank > 1:
            values += [{**value, "divisor_override": 1} for value in values]
    placings: list[Attributes] = [{}, {"ceil_mode": True}, {"padding": "SAME"}]
    # Where an operator has no data_format, the front end refuses one.
    for last in False, True:
        layout = {"data_format": LAYOUTS[rank][1]} if last else {}
        for placing, value in itertools.product(placings, values):
            yield Form(f"{kind}_pool{rank}d", _sliding, placing | value | layout, last, is_reliable)
        if kind != "lp":
            yield Form(f"adaptive_{kind}_pool{rank}d", _adaptive, values[0] | layout, last)


def sampling_calls() -> Iterator[Attributes]:
    return grid_switches(("bilinear", "nearest"), (False, True))


def resizing_calls(extent: Extent) -> Iterator[Attributes]:
    amounts: list[Attributes] = [{"size": extent.sizes}]
    if extent.scales:
        amounts = [{"scale_factor": extent.scales}]
        if not extent.channels_last:  # which Paddle would ignore as it recomputes
            amounts.append({**amounts[0], "recompute_scale_factor": True})
    layout = {"data_format": f"N{'DHW'[-len(extent.sizes) :]}C"} if extent.channels_last else {}
    modes = "nearest", "linear", "bilinear", "trilinear", "bicubic"
    options: list[Attributes] = [{}, {"align_corners": True}, {"align_mode": 1}]
    options += [{**option, "antialias": True} for option in options[:2]]
    for amount, option, mode in itertools.product(amounts, options, modes):
        yield {**amount, "mode": mode, **option, **layout}
