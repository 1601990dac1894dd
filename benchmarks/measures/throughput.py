"""Nanoseconds for each element: of the output in sampling, and otherwise of the input."""

import math

from ..calls import prepared
from ..catalogue import WORKLOADS
from ..functions import native_call
from ..inputs import output_shape
from ..timing import median_seconds
from ..workload import SAMPLING, Workload

FEATURE_MAP = (1, 8, 384, 384)


def cost_per_element(workload: Workload) -> float:
    shape = output_shape(workload) if workload.operation in SAMPLING else workload.shape
    return 1e9 * median_seconds(prepared(workload)) / math.prod(shape)


def of_workload(name: str) -> float:
    return cost_per_element(WORKLOADS[name])


def of_function(name: str) -> float:
    return 1e9 * median_seconds(native_call(name, FEATURE_MAP)) / math.prod(FEATURE_MAP)
