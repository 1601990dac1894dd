"""Where each output lies, and which cell is nearest to there, in compiled code."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _simd as simd
from .._runtime.arguments import Arguments, Buffer
from .._runtime.compiler import compile_kernel
from .._runtime.launch import launcher
from .._runtime.records import Count, Real, Record
from .._simd import Vector
from .._spec.arguments import Array
from .._spec.dtypes import FLOAT32, FLOAT64, INT64
from .._spec.resizing import TIE, AxisResize, Positions, to_float32
from .store import Store


def narrowed(value: Vector) -> Vector:
    """Round a float64 to the precision of float32."""
    return value.astype(FLOAT32).astype(FLOAT64)


class Placing(Record):
    """The fields of `Positions`."""

    lead: Real
    numerator: Real
    denominator: Real
    start: Real
    lag: Real
    single: Count  # whether each operation rounds to float32
    fused: Count  # whether all but the last are spared that

    def _in_float64(self, output: Vector) -> Vector:
        """Give the position plus `lag`."""
        return (output + self.lead) * self.numerator / self.denominator + self.start

    def _in_float32(self, output: Vector) -> Vector:
        product = narrowed(output + self.lead) * self.numerator
        before_lag = simd.branch(
            self.fused > 0,
            lambda: product / self.denominator + self.start,
            lambda: narrowed(narrowed(narrowed(product) / self.denominator) + self.start),
            likely=None,
        )
        return narrowed(before_lag - self.lag)

    def position(self, output: Vector, shift: float = 0.0) -> Vector:
        """Give the position plus `shift`. In float64, taking `lag` off first would lose a bit."""
        return simd.branch(
            self.single > 0,
            lambda: self._in_float32(output) + shift,
            lambda: self._in_float64(output) + (shift - self.lag),
            likely=None,
        )


def pack_placing(rule: AxisResize, positions: Positions) -> bytes:
    (lead, numerator, denominator, start, lag), is_single = positions, rule.is_single
    return Placing.pack(
        lead=lead,
        numerator=numerator,
        denominator=denominator,
        start=to_float32(start) if is_single else start,
        lag=lag,
        single=is_single,
        fused=rule.precision == "float32_fused" or rule.method.map == "symmetric",
    )


class _Job(Record):
    placing: Placing
    length: Count
    outputs: Count
    first_output: Count
    sums: Count  # whether each position is the one before plus a step
    whole: Count  # whether the cell is that of the centre map in integer arithmetic
    # The cell is ``sign * floor(sign * position + bias)``.
    sign: Real
    bias: Real
    narrows: Count  # whether what goes into `floor` is rounded to float32


class _Arrays(NamedTuple):
    cells: Buffer


def _emit(arguments: Arguments) -> None:
    job = _Job.read(arguments.job)
    placing, cells = job.placing, arguments.buffers(_Arrays).cells.pointer(INT64)
    running = simd.Variable(placing.start + placing.numerator * 0.5)
    for at in simd.loop(0, job.outputs):
        output = at + job.first_output
        position = simd.where(job.sums > 0, running.get(), placing.position(output.astype(FLOAT64)))
        running.set(running.get() + placing.numerator)
        biased = job.sign * position + job.bias
        biased = simd.where(job.narrows > 0, narrowed(biased), biased)
        nearest = job.sign * simd.math("floor", biased)
        cell = simd.clamp(nearest, 0, job.length - 1).astype(INT64)
        # Products past 2**53 can leave that one off. Even if they wrap, the remainder is right.
        divisor = 2 * placing.denominator.astype(INT64)
        remainder = (2 * output + 1) * job.length - cell * divisor
        error = simd.integer(remainder >= divisor) - simd.integer(remainder < 0)
        cells.store(at, cell + error * job.whole)


def _fill(job: bytes, outputs: int) -> Array:
    cells = np.empty(outputs, INT64)
    launcher(compile_kernel(_emit), job, 1, outputs * 3e-9)((cells,))
    return cells


def nearest_cells(
    rule: AxisResize,
    positions: Positions,
    length: int,
    first_output: int,
    outputs: int,
    store: Store,
) -> Callable[[], Array]:
    """Give a function that lists the cell that each of a run of outputs copies."""
    method = rule.method
    half = 0.5 + TIE * (rule.precision == "float32_divide")
    bias = half if method.rounding in ("half_up", "half_down") else 0.0
    is_native = (method.map, method.rounding, rule.precision) == ("centre", "floor", "exact")
    job = _Job.pack(
        placing=pack_placing(rule, positions),
        length=length,
        outputs=outputs,
        first_output=first_output,
        sums=rule.precision == "running_sum",
        whole=is_native and rule.ratio is None,
        sign=-1.0 if method.rounding in ("ceil", "half_down") else 1.0,
        bias=bias,
        narrows=rule.precision in ("float32_fused", "float64_narrowed"),
    )
    return functools.partial(store.table, job, _fill, job, outputs)


def outputs_inside(rule: AxisResize, length: int) -> slice:
    """Give the run of outputs that the map "crop" puts within the axis."""
    _, numerator, denominator, start, _ = rule.positions(length)
    real = FLOAT32 if rule.is_single else FLOAT64
    positions = np.arange(rule.outputs, dtype=real) * numerator / denominator + start
    (inside,) = np.nonzero((positions >= 0) & (positions <= length - 1))
    return slice(inside[0], inside[-1] + 1) if inside.size else slice(0, 0)
