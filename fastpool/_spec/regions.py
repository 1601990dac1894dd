"""What a pooling of boxes means. Each box is cut into bins, and a rule gives each bin its cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .arguments import (
    Array,
    Shape,
    as_array,
    as_axes,
    as_flag,
    as_integer,
    as_real,
    is_sequence,
    per_axis,
)
from .dtypes import check_dtype

MOST_SAMPLES = 1024  # along one axis of a bin, if the caller says how many


@dataclass(frozen=True)
class Align:
    """The average of evenly spaced linear samples. One that lies outside counts as zero."""

    aligned: bool  # pixels' centres are at halves, and a box may be smaller than a pixel
    adaptive: bool  # a bin has as many samples along an axis as it has pixels, rounded up
    largest: bool = False  # ONNX's "max": the largest weighted cell of any sample


@dataclass(frozen=True)
class WholeCells:
    """The largest of the cells that a bin touches, in a box whose corners are rounded."""

    ignores_nan: bool = False  # and starts from the lowest finite value, as torchvision does


@dataclass(frozen=True)
class Crop:
    """One sample for each bin, from corner to corner of a box that is normalised to 0..1."""

    nearest: bool


Rule = Align | WholeCells | Crop


@dataclass(frozen=True)
class Regions:
    rule: Rule
    size: Shape  # bins down and across
    channels_last: bool
    scale: float = 1.0  # from the boxes' units to pixels
    samples: int = 1  # along each axis of a bin, unless the rule adapts
    empty: float = 0.0  # the result of a bin without cells
    dtype: np.dtype | None = None  # of the result, if it is not that of the features

    @property
    def axes(self) -> Shape:
        """Give the features' axes of channels, rows and columns."""
        return (3, 1, 2) if self.channels_last else (1, 2, 3)

    def result_shape(self, name: str, shape: Shape, boxes: int) -> Shape:
        """Check the shape of the features, which the caller calls `name`."""
        channels, *lengths = (shape[axis] for axis in self.axes)
        if 0 in lengths:
            raise ValueError(f"{name} has shape {shape}: its images are empty.")
        return (
            (boxes, *self.size, channels) if self.channels_last else (boxes, channels, *self.size)
        )


def check_images(name: str, ndim: int) -> None:
    if ndim != 4:
        raise ValueError(f"{name} has {ndim} axes, but must be a batch of images, which has 4.")


def describe_bins(
    rule: Rule, output_size: Any, spatial_scale: Any, channel_axis: Any, samples: int = 1
) -> Regions:
    channel = () if is_sequence(channel_axis) else as_axes("channel_axis", channel_axis, 4)
    if channel not in ((1,), (3,)):
        raise ValueError(f"channel_axis must be 1 or -1, not {channel_axis!r}.")
    scale = as_real("spatial_scale", spatial_scale)
    if not np.isfinite(scale):
        raise ValueError(f"spatial_scale must be finite, not {spatial_scale!r}.")
    return Regions(rule, per_axis("output_size", output_size, 2), channel == (3,), scale, samples)


def describe_align(
    output_size: Any,
    spatial_scale: Any,
    sampling_ratio: Any,
    aligned: Any,
    channel_axis: Any = 1,
    largest: bool = False,
) -> Regions:
    samples = as_integer("sampling_ratio", sampling_ratio, most=MOST_SAMPLES)
    rule = Align(as_flag("aligned", aligned), samples <= 0, largest)
    return describe_bins(rule, output_size, spatial_scale, channel_axis, max(samples, 0))


def describe_whole_cells(
    output_size: Any, spatial_scale: Any, channel_axis: Any = 1, ignores_nan: bool = False
) -> Regions:
    return describe_bins(WholeCells(ignores_nan), output_size, spatial_scale, channel_axis)


def as_rows(name: str, value: Any, columns: str) -> Array:
    """Give an array with a row for each box, and the named `columns`."""
    array, width = as_array(name, value), columns.count(",") + 1
    check_dtype(name, array.dtype)
    if array.shape == (0,):
        return array.reshape(0, width)
    if array.ndim != 2 or array.shape[1] != width:
        raise ValueError(f"{name} has shape {array.shape}, but must be (K, {width}): {columns}.")
    return array


def as_boxes(name: str, value: Any) -> Array:
    """Give boxes as kernels take them: a fresh float64 array of (K, 5)."""
    return np.array(as_rows(name, value, "batch index, x1, y1, x2, y2"), np.float64, order="C")


def join_boxes(name: str, indices: Any, corners: Array) -> Array:
    """Do as `as_boxes` does, for batch indices that are an argument of their own."""
    indices = as_array(name, indices)
    if indices.size and check_dtype(name, indices.dtype).kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {indices.dtype.name}.")
    if indices.shape != corners.shape[:1]:
        raise ValueError(f"{name} has shape {indices.shape}, but there are {len(corners)} boxes.")
    boxes = np.empty((len(corners), 5))
    boxes[:, 0], boxes[:, 1:] = indices, corners
    return boxes


def check_batch_indices(name: str, boxes: Array, items: int) -> None:
    indices = boxes[:, 0]
    valid = (indices >= 0) & (indices < items) & (indices == np.floor(indices))
    if not valid.all():
        box = valid.argmin()
        raise ValueError(
            f"{name} gives box {box} the batch index {indices[box]:g}, but that must be a whole "
            f"number from 0 up to the batch's length, {items}."
        )
