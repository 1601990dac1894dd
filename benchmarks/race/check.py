"""Whether a result is the expected one."""

import numpy as np

from ..inputs import Array
from ..workload import NODATA, REGIONS, SAMPLING, Workload

_STRAY_SHARE, _STRAY_PIXELS = 1e-3, 2


class WrongResult(Exception):
    """fastpool's result is not the reference's."""


def agrees(workload: Workload, found: list[Array], expected: list[Array], lenient: bool) -> bool:
    """`lenient` admits a peer that samples with coarse fixed-point weights."""
    return len(found) == len(expected) and all(
        _is_close(workload, one, other, lenient) for one, other in zip(found, expected, strict=True)
    )


def _is_close(workload: Workload, found: Array, expected: Array, lenient: bool) -> bool:
    if found.shape != expected.shape:
        return False
    samples = workload.operation in (*SAMPLING, "resize", *REGIONS)
    selects = "max" in workload.operation or "min" in workload.operation
    if selects and workload.passes == "forward":
        return np.array_equal(found, expected, equal_nan=True)
    relative = 1e-2 if workload.dtype == "float16" else 1e-4
    if samples:  # float32 coordinates are coarser on a longer axis
        relative += 0.1 if lenient else 1e-6 * max(workload.spatial)
    rounding = 1 if found.dtype.kind in "iu" and not workload.has_labels else 0
    if rounding and samples:  # a cubic overshoots, and integers saturate
        expected = expected.clip(np.iinfo(found.dtype).min, np.iinfo(found.dtype).max)
    tolerance = rounding + relative * max(
        1.0, float(np.nanmax(np.abs(expected) * (expected != NODATA)))
    )
    strays = np.count_nonzero(~np.isclose(found, expected, 0, tolerance, equal_nan=True))
    # These jump at the edge of a pixel, so the last bit of a coordinate can decide them.
    jumps = samples and (workload.mode == "nearest" or workload.passes != "forward")
    allowed = max(_STRAY_SHARE * found.size, _STRAY_PIXELS * workload.shape[1])
    return strays <= (allowed if jumps else 0)
