"""What the kernels of boxes are launched with."""

from typing import Generic, NamedTuple, TypeVar

from ..._runtime.records import Bytes, Count, Real, Record

Item = TypeVar("Item")


class Buffers(NamedTuple, Generic[Item]):
    features: Item  # or their gradient
    boxes: Item  # float64 of (K, 5)
    pooled: Item  # the result, or the upstream gradient


class BinAxis(Record):
    """The rows or the columns."""

    length: Count  # of the features
    step: Bytes  # in the features
    bins: Count
    capacity: Count  # the most entries that a box's list can have
    scratch: Bytes  # where its list starts


class Job(Record):
    """The two axes come first, so that they can be read as a table too."""

    rows: BinAxis
    columns: BinAxis
    channels: Count
    group: Count  # channels in a task of the gradient
    item_step: Bytes  # this and the next two are in the features
    channel_step: Bytes
    chunk_step: Bytes  # from the channels that are taken at once to the next such
    pooled_box_step: Bytes
    pooled_channel_step: Bytes
    pooled_bin_step: Bytes
    scale: Real
    samples: Count
    empty: Real
