"""Workloads drawn at random, to find the shapes that nobody tuned."""

import contextlib
import math
import random
from dataclasses import replace
from typing import Any

from ..spelling import SPELLINGS
from ..workload import ADAPTIVE, CHOICES, Unsupported, Workload

FEWEST_ELEMENTS = 100
_MOST_TAPS = 2e9  # beyond this a peer that visits every tap takes many seconds a call
_CHANNELS = (1, 3, 10, 32, 100, 384)
_WINDOWS = (2, 2, 2, 3, 3, 3, 4, 5, 7, 9, 15, 25)
_OPERATION_WEIGHTS = {
    "max_pool": 6,
    "avg_pool": 5,
    "lp_pool": 1,
    "adaptive_avg_pool": 2,
    "adaptive_max_pool": 1,
    "grid_sample": 5,
}


def draw_workloads(count: int, seed: int, most_elements: float) -> list[Workload]:
    generator = random.Random(seed)
    workloads: list[Workload] = []
    while len(workloads) < count:
        # Drawn outside the retries, which would otherwise favour what is easiest to satisfy.
        api = generator.choice(CHOICES["api"])
        elements = FEWEST_ELEMENTS * (most_elements / FEWEST_ELEMENTS) ** generator.random()
        workload = None
        while workload is None or math.prod(workload.shape) > most_elements:
            with contextlib.suppress(Unsupported):
                workload = _draw(generator, api, elements)
        workloads.append(replace(workload, name=f"draw-{len(workloads) + 1}"))
    return workloads


def _draw(generator: random.Random, api: str, elements: float) -> Workload:
    (operation,) = generator.choices(list(_OPERATION_WEIGHTS), list(_OPERATION_WEIGHTS.values()))
    samples = operation == "grid_sample"
    rank = generator.choice((2, 2, 3) if samples else (1, 2, 2, 3))
    shape = _draw_shape(generator, rank, elements)
    dtypes = ["float32"] * 4 + ["float64", "float16"]
    if operation in ("max_pool", "grid_sample"):  # the integer calls that a peer has
        dtypes.append("uint8")
    if samples:
        attributes = _draw_sampling(generator, rank)
    elif operation in ADAPTIVE:
        attributes = {"output": min(generator.choice((1, 1, 2, 6, 7, 32)), *shape[2:])}
    else:
        attributes = _draw_window(generator, operation, shape)
    layout = generator.choice(("first", "last"))
    workload = Workload(operation, shape, api, generator.choice(dtypes), layout, **attributes)
    SPELLINGS[api](workload)
    return workload


def _draw_shape(generator: random.Random, rank: int, elements: float) -> tuple[int, ...]:
    batch, channels = generator.choice((1, 1, 1, 2, 8, 32)), generator.choice(_CHANNELS)
    cells, lengths = elements / (batch * channels), []
    for axes_left in range(rank, 0, -1):
        stretch = 2 ** generator.uniform(-1, 1) if axes_left > 1 else 1
        lengths.append(int(cells ** (1 / axes_left) * stretch))
        if lengths[-1] < 2:
            raise Unsupported
        cells /= lengths[-1]
    return (batch, channels, *lengths)


def _draw_window(
    generator: random.Random, operation: str, shape: tuple[int, ...]
) -> dict[str, Any]:
    size = min(generator.choice(_WINDOWS), *shape[2:])
    stride = generator.choice((1, 2, 3, size, size))
    if math.prod(shape) * (size / stride) ** (len(shape) - 2) > _MOST_TAPS:
        raise Unsupported
    padding = generator.choice((0, size // 2))
    return {
        "size": size,
        "stride": stride,
        "padding": padding,
        "count_padding": operation == "avg_pool" and padding > 0 and generator.random() < 0.5,
    }


def _draw_sampling(generator: random.Random, rank: int) -> dict[str, Any]:
    modes = ["linear", "linear", "nearest"] + ["cubic"] * (rank == 2)  # no peer has it in 3D
    return {
        "mode": generator.choice(modes),
        "padding_mode": generator.choice(CHOICES["padding_mode"]),
        "align_corners": generator.random() < 0.5,
        "points": generator.choice(("smooth", "smooth", "random")),
    }
