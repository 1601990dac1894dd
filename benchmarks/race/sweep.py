"""Workloads drawn at random, to find the shapes that nobody tuned."""

import contextlib
import math
import random
from dataclasses import replace
from typing import Any

import fastpool

from ..spelling import SPELLINGS, require
from ..workload import (
    ADAPTIVE,
    CHOICES,
    IN_PIXELS,
    LEVELS,
    REGIONS,
    SAMPLING,
    SLIDING,
    STATISTICS,
    Unsupported,
    Workload,
)

Settings = dict[str, Any]

FEWEST_ELEMENTS = 100
# Beyond these, a peer that visits every tap takes many seconds a call.
_MOST_TAPS, _MOST_SORTED_TAPS = 5e8, 2e7
_CHANNELS = (1, 1, 3, 3, 10, 32, 100, 384)
_WINDOWS = (2, 2, 2, 3, 3, 3, 4, 5, 7, 9, 15, 25)
_WEIGHTS = dict.fromkeys(CHOICES["operation"], 1) | {
    "max_pool": 6,
    "avg_pool": 5,
    "adaptive_avg_pool": 2,
    "grid_sample": 4,
    "warp_affine": 2,
    "resize": 5,
}
_TAKE_BYTES = ("max_pool", "min_pool", "median_pool", "resize", "pyramid", *SAMPLING)
_PLACED_BY_DTYPE = (*REGIONS, "fractional_max_pool")  # so that float32 is no reference for halves


def draw_workloads(count: int, seed: int, most_elements: float) -> list[Workload]:
    generator = random.Random(seed)
    workloads: list[Workload] = []
    while len(workloads) < count:
        # Drawn outside the retries, which would otherwise favour what is easiest to satisfy.
        (operation,) = generator.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        elements = FEWEST_ELEMENTS * (most_elements / FEWEST_ELEMENTS) ** generator.random()
        for _ in range(1000):
            with contextlib.suppress(Unsupported):
                workload = _draw(generator, operation, elements)
                require(math.prod(workload.shape) <= most_elements)
                workloads.append(replace(workload, name=f"draw-{len(workloads) + 1}"))
                break
    return workloads


def _draw(generator: random.Random, operation: str, elements: float) -> Workload:
    shape = _draw_shape(generator, _draw_rank(generator, operation), elements, operation)
    dtypes = ["float32"] * 4 + ["float64"] + ["float16"] * (operation not in _PLACED_BY_DTYPE)
    dtypes += ["uint8"] * 2 * (operation in _TAKE_BYTES)
    workload = Workload(
        operation,
        shape,
        dtype="uint32" if operation == "mode_pool" else generator.choice(dtypes),
        layout=generator.choice(("first", "last")),
        **_draw_attributes(generator, operation, shape),
    )
    return _with_api(generator, _with_twist(generator, workload))


def _draw_rank(generator: random.Random, operation: str) -> int:
    if operation in (*REGIONS, "warp_perspective"):
        return 2
    if operation in (*SAMPLING, "affine_grid", "fractional_max_pool"):
        return generator.choice((2, 2, 2, 3))
    return generator.choice((1, 2, 2, 2, 3))


def _draw_shape(
    generator: random.Random, rank: int, elements: float, operation: str
) -> tuple[int, ...]:
    batch = 1 if operation in IN_PIXELS else generator.choice((1, 1, 1, 2, 8, 32))
    channels = 1 if operation == "affine_grid" else generator.choice(_CHANNELS)
    cells, lengths = elements / (batch * channels), []
    for axes_left in range(rank, 0, -1):
        stretch = 2 ** generator.uniform(-1, 1) if axes_left > 1 else 1
        lengths.append(int(cells ** (1 / axes_left) * stretch))
        require(lengths[-1] >= 2)
        cells /= lengths[-1]
    if operation == "pyramid":  # which the peer can halve evenly
        lengths = [length + -length % 2**LEVELS for length in lengths]
    return (batch, channels, *lengths)


def _draw_attributes(generator: random.Random, operation: str, shape: tuple[int, ...]) -> Settings:
    spatial, choice = shape[2:], generator.choice
    if operation in SLIDING:
        return _draw_window(generator, operation, shape)
    if operation in SAMPLING:
        return _draw_sampling(generator, operation, len(spatial))
    if operation in ADAPTIVE:
        return {"output": min(choice((1, 1, 2, 6, 7, 32)), *spatial)}
    if operation in REGIONS:
        return {"output": choice((2, 7, 7, 14)), "boxes": choice((1, 10, 100))}
    if operation == "resize":
        scale = 2 ** generator.uniform(-3, 3 / len(spatial))
        output = tuple(max(round(length * scale), 2) for length in spatial)
        mode = choice(("linear", "linear", "linear", *CHOICES["mode"]))
        return {"output": output, "mode": mode, "antialias": choice((False, True))}
    if operation == "fractional_max_pool":
        size, scale = choice((2, 3)), generator.uniform(0.1, 0.8)
        require(min(spatial) > size)
        return {"size": size, "output": tuple(max(int((n - size) * scale), 1) for n in spatial)}
    if operation == "block_reduce":
        return {"size": choice((2, 2, 3, 4, 10)), "func": choice(CHOICES["func"][:-1])}
    return {}


def _draw_window(generator: random.Random, operation: str, shape: tuple[int, ...]) -> Settings:
    size = min(generator.choice(_WINDOWS), *shape[2:])
    stride = generator.choice((1, 2, 3, size, size))
    taps = math.prod(shape) * (size / stride) ** (len(shape) - 2)
    require(taps <= (_MOST_SORTED_TAPS if operation in STATISTICS else _MOST_TAPS))
    padding = generator.choice((0, size // 2))
    return {
        "size": size,
        "stride": stride,
        "padding": padding,
        "padding_mode": "border" if padding and operation in STATISTICS else "zeros",
        "count_padding": operation == "avg_pool" and padding > 0 and generator.random() < 0.5,
        "indices": operation == "max_pool" and generator.random() < 0.15,
    }


def _draw_sampling(generator: random.Random, operation: str, rank: int) -> Settings:
    modes = ["linear", "linear", "nearest"] + ["cubic"] * (rank == 2)  # no peer has it in 3D
    settings: Settings = {
        "mode": generator.choice(modes),
        "padding_mode": generator.choice(CHOICES["padding_mode"]),
    }
    if operation == "grid_sample":
        settings["align_corners"] = generator.random() < 0.5
    if operation == "warp_affine" and rank == 2:
        settings["angle"] = generator.randrange(180)
    elif not operation.startswith("warp_"):
        settings["points"] = generator.choice(("smooth", "smooth", "random"))
    return settings


def _with_twist(generator: random.Random, workload: Workload) -> Workload:
    """Give half of the workloads a gradient, new shapes, a strided view or missing cells."""
    twist, is_float = generator.randrange(8), workload.dtype.startswith("float")
    if twist == 0:
        require(is_float and not workload.indices and hasattr(fastpool.grad, workload.operation))
        return replace(workload, passes=generator.choice(("backward", "both")))
    if twist == 1:
        grown = workload.grown([math.ceil(1600 ** (1 / workload.rank))] * workload.rank)
        require(math.prod(grown.shape) <= 1e6 and workload.operation not in STATISTICS)
        require(workload.operation != "pyramid")
        return replace(workload, shapes="new")
    if twist == 2:
        return replace(workload, view=generator.choice(CHOICES["view"][1:]))
    if twist == 3:
        require(is_float and workload.dtype != "float16" and not workload.indices)
        return replace(workload, missing=generator.choice(CHOICES["missing"][1:]))
    return workload


def _with_api(generator: random.Random, workload: Workload) -> Workload:
    """Choose evenly among the APIs that can spell a workload."""
    only_native = workload.passes != "forward" or workload.missing != "none"
    able = []
    for api in ["native"] if only_native else CHOICES["api"]:
        with contextlib.suppress(Unsupported):
            SPELLINGS[api](workload)
            able.append(api)
    require(able)
    return replace(workload, api=generator.choice(able))
