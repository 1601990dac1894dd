"""Each filter's weight at a distance, in compiled code. Beyond its radius, the caller takes 0."""

import math
from collections.abc import Callable

import numpy as np

from .. import _simd as simd
from .._simd import Vector
from .._spec.filters import FilterName

# Taylor's series of sin(pi x) / x in x**2, which reaches float64's precision up to x = 0.5.
_SINE = [(-1) ** n * math.pi ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(11)]
_EXPONENTIAL = [1 / math.factorial(n) for n in range(13)]


def _sin_pi(x: Vector) -> Vector:
    """Give sin(pi x), which is exactly 0 at whole numbers."""
    x = x - 2 * simd.math("rint", x * 0.5)
    x = simd.where(abs(x) > 0.5, simd.math("copysign", 1, x) - x, x)
    return x * simd.polynomial(x * x, _SINE)


def _area(distance: Vector, covered: Vector) -> Vector:
    return simd.clamp((covered + 1) * 0.5 - abs(distance), 0, simd.minimum(covered, 1))


def _box(distance: Vector, _: Vector) -> Vector:
    return ((distance > -0.5) & (distance <= 0.5)).astype(distance.dtype)


def _linear(distance: Vector, _: Vector) -> Vector:
    return simd.maximum(1 - abs(distance), 0)


def _cubic(distance: Vector, a: Vector) -> Vector:
    x = simd.minimum(abs(distance), 2)
    inner = (x - 1) * ((x * (a + 2) - 1) * x - 1)  # in factors, so that the zeros are exact
    return simd.where(x < 1, inner, (x - 1) * (x - 2) * (x - 2) * a)


def _mitchell(distance: Vector, _: Vector) -> Vector:
    x = simd.minimum(abs(distance), 2)
    return simd.where(x < 1, (x * 21 - 36) * x * x + 16, (x - 2) * (x - 2) * (8 - x * 7)) / 18


def _lanczos(distance: Vector, radius: Vector) -> Vector:
    waves = _sin_pi(distance) * _sin_pi(distance * (1 / radius)) * (radius / math.pi**2)
    inside = simd.where(abs(distance) < radius, waves / (distance * distance), 0)
    return simd.where(distance.equals(0), 1, inside)


def _hamming(distance: Vector, _: Vector) -> Vector:
    level, swing = float(np.float32(0.54)), float(np.float32(0.46))  # as Pillow has them
    window = _sin_pi(distance + 0.5) * swing + level
    inside = simd.where(abs(distance) < 1, _sin_pi(distance) / (distance * math.pi) * window, 0)
    return simd.where(distance.equals(0), 1, inside)


def _gaussian(distance: Vector, _: Vector) -> Vector:
    weight = simd.polynomial(distance * distance * -0.125, _EXPONENTIAL)  # the 16th root
    for _squaring in range(4):
        weight = weight * weight
    return simd.where(abs(distance) < 1.5, weight, 0)


def _sharpened_spline(*sharpening: int) -> Callable[[Vector, Vector], Vector]:
    def weight(distance: Vector, _: Vector) -> Vector:
        total = simd.full(0, distance.dtype, distance.lanes)
        for shift, factor in enumerate(sharpening, -(len(sharpening) // 2)):
            x = simd.minimum(abs(distance - shift), 1.5)
            total += simd.where(x < 0.5, 0.75 - x * x, (x - 1.5) * (x - 1.5) * 0.5) * factor
        return total / sum(sharpening)

    return weight


# ``weight(distance, parameter)``. The parameter is the cubic's `a`, Lanczos' radius, or the number
# of cells that an output of "area" covers.
WEIGHTS: dict[FilterName, Callable[[Vector, Vector], Vector]] = {
    "area": _area,
    "box": _box,
    "linear": _linear,
    "cubic": _cubic,
    "mitchell": _mitchell,
    "lanczos": _lanczos,
    "hamming": _hamming,
    "gaussian": _gaussian,
    "magic_2013": _sharpened_spline(-1, 6, -1),
    "magic_2021": _sharpened_spline(-1, 6, -35, 204, -35, 6, -1),
}
