"""The figures that asv tracks and that `benchmarks.behaviour` prints. Lower is better in all.

asv starts a process to read each value, so this module must not import NumPy or fastpool.
"""

import importlib
import os
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from .catalogue import GROUPS, WORKLOADS


class Figure(NamedTuple):
    title: str
    unit: str
    function: str  # in `benchmarks.measures`; it takes a case
    cases: Sequence[str]

    def measure(self) -> dict[str, float]:
        module, name = self.function.split(".")
        function = getattr(importlib.import_module(f".measures.{module}", __package__), name)
        return {case: function(case) for case in self.cases}


_DIFFERENTIABLE = [
    *("max_pool", "min_pool", "avg_pool", "sum_pool", "lp_pool", "max_unpool"),
    *("adaptive_avg_pool", "adaptive_max_pool", "global_avg_pool", "global_max_pool"),
    *("grid_sample", "affine_grid", "sample", "warp", "warp_affine"),
]
FORWARD_FUNCTIONS = [*_DIFFERENTIABLE, "mode_pool", "block_reduce"]
GRADIENT_FUNCTIONS = [f"grad.{name}" for name in _DIFFERENTIABLE]
_DISTURBANCES = product(("tbb", "omp", "workqueue"), ("paused", "busy"), ("short", "long"))
# Most workloads need a kernel of their own, and compiling them all would slow down a quick run.
_TRACKED = (
    list(WORKLOADS.values())
    if os.environ.get("FASTPOOL_ALL_WORKLOADS")
    else [*GROUPS["core"], WORKLOADS["vgg-both"], WORKLOADS["warp-frame-both"]]
)

WORKLOAD_THROUGHPUT = Figure(
    "Throughput of the named workloads",
    "ns/element",
    "throughput.of_workload",
    [workload.name for workload in _TRACKED],
)
FUNCTIONS = Figure(
    "Throughput of each function",
    "ns/element",
    "throughput.of_function",
    FORWARD_FUNCTIONS + GRADIENT_FUNCTIONS,
)
SCRATCH = Figure(
    "Peak memory beyond the output",
    "bytes",
    "memory.beyond_output",
    [*FORWARD_FUNCTIONS, "worst gradient", "memory-mapped file"],
)
START_UP = Figure(
    "A whole script",
    "seconds",
    "start_up.script_seconds",
    ["import numba", "import fastpool", "trivial jit", "cold call", "cached call"],
)
START_UP_RATIO = Figure(
    "A script that pools once, over one that jits a trivial function",
    "ratio",
    "start_up.over_trivial_jit",
    ["cold call", "cached call"],
)
COMPILES = Figure(
    "Kernels compiled",
    "kernels",
    "compiles.count",
    ["new pooling shapes", "new sampling shapes", "sizes 1 to 100"],
)
DISTURBED = Figure(
    "After a 20 ms pause or on busy cores, over the same on one thread",
    "ratio",
    "threads.disturbed",
    [" ".join(words) for words in _DISTURBANCES],
)
TWO_THREADS = Figure(
    "Time on two threads, over that on one",
    "ratio",
    "threads.two_over_one",
    ["centernet-peaks", "inception-avg", "box-blur", "warp-features"],
)
TENFOLD = Figure(
    "Time for ten times the data, over that for the original",
    "ratio",
    "scaling.tenfold",
    ["halve-rgb", "box-blur", "blocks-nanmean"],
)
WINDOW_COST = Figure(
    "Cost of a square window at stride 1",
    "ns/element",
    "scaling.window_cost",
    [f"{name} size={size}" for name in ("max_pool", "avg_pool") for size in (3, 9, 25, 101)],
)
