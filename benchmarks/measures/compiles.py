"""How many kernels a series of calls needs, whether compiled or loaded from disk."""

from collections.abc import Iterable

from fastpool._kernels.compiler import compile_kernel

from ..calls import prepared
from ..workload import Workload
from .processes import call_afresh

_SHAPES = [
    (1, 64, 112, 112),
    (2, 24, 13, 19),
    (1, 200, 57, 31),
    (5, 3, 224, 225),
    (1, 1, 601, 1003),
    (3, 10, 7, 7),
]


def count(case: str) -> int:
    return call_afresh(_count_here, case)


def _count_here(case: str) -> int:
    if case.startswith("sizes"):
        return _kernels_added(
            Workload("max_pool", (1, 2, 200, 200), size=size) for size in range(1, 101)
        )
    operation = "max_pool" if "pooling" in case else "grid_sample"
    first, *others = (Workload(operation, shape, size=3, stride=2, padding=1) for shape in _SHAPES)
    prepared(first)
    return _kernels_added(others)


def _kernels_added(workloads: Iterable[Workload]) -> int:
    before = compile_kernel.cache_info().currsize
    for workload in workloads:
        prepared(workload)
    return compile_kernel.cache_info().currsize - before
