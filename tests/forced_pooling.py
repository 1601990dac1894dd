"""Makes a pooling take one loop, on windows and shapes that reach that loop's corners."""

import contextlib
import math
from typing import NamedTuple
from unittest import mock

import harness
import numpy as np
import reference
from numpy.testing import assert_allclose
from strategies import channels_last, random_array

import fastpool as fp
from fastpool._api import pooling as native
from fastpool._pooling import loops
from fastpool._pooling.passes import Passes
from fastpool._spec.pooling import adaptive_rules


class Geometry(NamedTuple):
    """Windows that one kernel serves, and the (planes, channels, *spatial) shapes to try it on."""

    loop: type
    size: tuple | None  # None for adaptive windows
    attributes: dict
    shapes: list


def planes(*spatial_shapes, channels=1):
    return [(3, channels, *each) for each in spatial_shapes]


# Narrower than a vector, about one, several, and more than a block holds. Then many small planes.
IMAGES = (3, 3), (4, 9), (7, 17), (9, 35), (5, 131), (70, 67)
SMALL_PLANES = (150, 1, 6, 7)
LONG_ROWS = [(2, 1, 5), (40, 1, 37), (2, 1, 70_001)]  # the last has several tiles
STEM = {"stride": 2, "padding": 1, "ceil_mode": True}
SAME = {"stride": 1, "padding": 2}


@contextlib.contextmanager
def forcing(loop):
    """Make every plan take one loop, in one pass."""
    taken = []

    def choose(pooling, view):
        taken.append(loop(pooling, view))
        assert taken[-1].applies()
        return taken[-1]

    one_pass = mock.patch.object(Passes, "split", return_value=None)
    with mock.patch.object(loops, "choose_loop", choose), one_pass, harness.guarding():
        yield
    assert taken


def windows_of(geometry, shape):
    attributes, axes = geometry.attributes, range(2, len(shape))
    if geometry.size is None:
        counts = zip(axes, attributes["output_size"], strict=True)
        return {axis: reference.adaptive(shape[axis], count) for axis, count in counts}
    strides = np.broadcast_to(attributes.get("stride", geometry.size), len(axes)).tolist()
    dilations = np.broadcast_to(attributes.get("dilation", 1), len(axes)).tolist()
    pads = np.broadcast_to(attributes.get("padding", 0), (len(axes), 2)).tolist()
    ceil_mode = attributes.get("ceil_mode", False)
    return {
        axis: reference.sliding(shape[axis], size, stride, *pad, dilation, ceil_mode)
        for axis, size, stride, pad, dilation in zip(
            axes, geometry.size, strides, pads, dilations, strict=True
        )
    }


class Case(NamedTuple):
    geometry: Geometry
    shape: tuple

    def array(self, dtype, special=False):
        return channels_last(random_array(math.prod(self.shape), self.shape, dtype, special))

    def pool(self, name, x, **keywords):
        """Call a sliding window's function, or the same description with adaptive windows."""
        function = getattr(fp, f"{name}_pool")
        if self.geometry.size is not None:
            return function(x, self.geometry.size, **self.geometry.attributes, **keywords)
        rules = adaptive_rules(tuple(range(2, x.ndim)), self.geometry.attributes["output_size"])
        with mock.patch.object(native, "sliding_rules", return_value=rules):
            return function(x, (1,) * len(rules), **keywords)

    def expect(self, x, reduce):
        return reference.pool(x, windows_of(self.geometry, self.shape), reduce)


def close(got, want, dtype, scale=1.0):
    assert got.dtype == dtype
    tolerance = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3}[got.dtype.name]
    assert_allclose(got.astype("f8"), want, rtol=tolerance, atol=tolerance * scale, strict=True)
