"""Chooses the kernels of a sampling and of its gradients."""

from dataclasses import replace

import numpy as np

from ..._kernels import simd
from ..._kernels.compiler import compile_kernel
from ..._kernels.sampling import gradients, interpolate
from ..._kernels.sampling.coordinates import Reader
from ..._kernels.sampling.locate import TAPS, Locator
from ..._kernels.simd import FLOAT32, FLOAT64, INT32, INT64
from ..._runtime.layout import extent
from ..._spec.arguments import Array
from .job import Program, Schedule
from .traversal import Traversal

_INTERLEAVED = 4  # the most channels that are gathered together


def forward_program(traversal: Traversal, fill: Array) -> Program:
    sampling, rows, channels = traversal.sampling, traversal.rows, traversal.channels
    by_points = _has_points_in_lanes(traversal)
    together = channels.length if traversal.side_by_side and by_points else 1
    if traversal.columns.samples != together:  # the result's points do not lie side by side
        by_points, together = False, 1
    if not (by_points or traversal.side_by_side):
        rows, channels = [channels, *rows], channels._replace(length=1)
    elif together > 1:
        channels = channels._replace(length=1)

    image = traversal.image.dtype
    result, nearest = np.dtype(image.type), sampling.mode == "nearest"
    locator = _locator(traversal, FLOAT32 if nearest else _float_for(image), by_points, together)
    if nearest:  # copies bits, so that one kernel serves each width
        result = np.dtype(f"u{image.itemsize}")
        image = result if image.isnative else result.newbyteorder()
    truncate = sampling.truncate and result.kind in "biu"
    choices = interpolate.Interpolator(locator, image, result, truncate), _reader(traversal)
    if by_points:
        kernel = compile_kernel(interpolate.build_by_points, *choices, together)
    else:
        kernel = compile_kernel(interpolate.build_by_channels, *choices)
    schedule = Schedule(traversal, locator, rows, channels, by_points)
    return schedule.program(kernel, fill, least_tasks=16 if by_points else 2)


def image_gradient_program(traversal: Traversal, fill: Array) -> Program:
    by_points = _has_points_in_lanes(traversal)
    locator = replace(_locator(traversal, traversal.image.dtype, by_points), patch_width=0)
    kernel = compile_kernel(gradients.build_image_gradient, locator, _reader(traversal), by_points)
    schedule = Schedule(traversal, locator, traversal.rows, traversal.channels, by_points, True)
    return schedule.program(kernel, fill, least_tasks=4)


def coordinate_gradient_program(traversal: Traversal, fill: Array) -> Program:
    by_points = _has_points_in_lanes(traversal)
    locator = replace(_locator(traversal, traversal.image.dtype, by_points), slopes=True)
    build = gradients.build_coordinate_gradient
    kernel = compile_kernel(build, locator, _reader(traversal), by_points)
    schedule = Schedule(traversal, locator, traversal.rows, traversal.channels, by_points)
    return schedule.program(kernel, fill, least_tasks=1)


def _has_points_in_lanes(traversal: Traversal) -> bool:
    """Lanes hold channels if many lie side by side, and otherwise points."""
    few = _INTERLEAVED if TAPS[traversal.sampling.mode] ** len(traversal.axes) <= 16 else 1
    return not traversal.side_by_side or traversal.channels.length <= few


def _reader(traversal: Traversal) -> Reader:
    source, rank, columns = traversal.sampling.source, len(traversal.axes), traversal.columns
    streams = [coordinate.stream for coordinate in traversal.ordered]
    packed = (
        source == "grid"
        and streams[0].steps[-1] == (rank > 1)
        and (columns.coordinates[0] == rank or columns.length == 1)
    )
    return Reader(source, tuple(stream.dtype for stream in streams), traversal.numbers, packed)


def _locator(traversal: Traversal, weight: np.dtype, gathers: bool, together: int = 1) -> Locator:
    """If the kernel `gathers`, it takes `together` channels at once."""
    sampling, lengths, steps = traversal.sampling, traversal.lengths, traversal.steps
    taps = TAPS[sampling.mode]
    short = max(lengths) <= 2**21  # so that float32 holds twice a length exactly
    floats = {_float_for(coordinate.stream.dtype) for coordinate in traversal.coordinates}
    if sampling.source == "affine" and taps > 1 and sampling.padding in ("constant", "border"):
        floats = {FLOAT32}  # neither a tie nor a far-off pixel needs to be exact
    contiguous = steps[-1] == together and lengths[-1] >= taps
    runs = taps == 1 or (sampling.padding != "wrap" and (contiguous or not gathers))
    rounds_first = sampling.rounds_first and sampling.mode == "nearest"
    locator = Locator(
        rank=len(traversal.axes),
        mode=sampling.mode,
        padding=sampling.padding,
        normalised=sampling.source == "grid",
        pads_first=sampling.source == "grid" and sampling.mode != "cubic" and not rounds_first,
        runs=runs,
        position=weight if short and floats == {FLOAT32} else FLOAT64,
        weight=weight,
        offset=INT32 if short and extent(lengths, np.abs(steps).tolist()) <= 2**31 else INT64,
    )
    # A patch pays only where one instruction permutes two whole registers.
    raw = simd.raw_dtype(traversal.image.dtype)
    width, direct = simd.permute_lanes(raw), simd.permute_shape(raw.itemsize)[0] == 64
    flat = len(steps) == 2 and steps[0] >= 0 and steps[1] == together
    if gathers and runs and flat and direct and together * locator.lanes <= width:
        return replace(locator, patch_width=2 * width // together)
    return locator


def _float_for(dtype: np.dtype) -> np.dtype:
    """Give the narrowest float to compute with elements of `dtype` in."""
    return FLOAT32 if dtype.itemsize <= (4 if simd.is_float(dtype) else 2) else FLOAT64
