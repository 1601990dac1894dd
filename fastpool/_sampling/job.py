"""What a sampling kernel is launched with.

A job names axes, and the kernel reads their lengths and strides from the arrays. So only `Job`
itself has to be packed anew for a new shape. It is followed by:

- `Setup`;
- a `SampledAxis` for each, in memory order;
- the dimensions (channels, columns, rows, then the outer ones), each a `RunAxes` and then an
  `OwnAxis` for each array of coordinates;
- the fill's values, and then their validity.
"""

from typing import Generic, NamedTuple, TypeVar

from .._runtime.records import Bits, Bytes, Count, Record

Item = TypeVar("Item")


class Buffers(NamedTuple, Generic[Item]):
    """The arrays of coordinates follow these."""

    image: Item  # the sampled array, or its gradient
    samples: Item  # the result, or the upstream gradient, which is dense
    slopes: Item | None = None  # the gradient of the coordinates, with the samples' axes first
    mask: Item | None = None  # laid out as the image is
    result_mask: Item | None = None  # laid out as the samples are


class Job(Record):
    tile_width: Count
    tile_height: Count
    tiles_in_task: Count
    group: Count  # channels in a task
    image_end: Bytes  # from the image's origin to just past its highest element, if it is needed
    plane_bytes: Bytes  # of a plane that is to be prefetched whole, or a gradient's cleared; or 0


class Setup(Record):
    outer_dimensions: Count  # the fastest comes first
    component_axis: Count  # of a grid, along which a point's coordinates lie; or else -1
    fill_validity: Bytes  # from a fill to the number that is 0 if it counts as missing
    nodata: Bits  # as the image stores it, in the machine's byte order
    missing_result: Bits


class SampledAxis(Record):
    image: Count  # its number there
    aligned: Count  # 1 if mirrors and a grid's ends stand on the outer pixels, 0 if on their edges


class RunAxes(Record):
    """Numbers of axes, or -1 where there is none."""

    fastest: Count  # of the samples' axes that are merged
    slowest: Count
    image: Count  # that goes with the fastest
    counted: Count  # the coordinate whose index it counts
    fill_step: Bytes


class OwnAxis(Record):
    axis: Count  # that goes with a run's fastest, or -1
