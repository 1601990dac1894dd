"""An array as a list of rows, for a loop that resizes up to three axes.

A row is the resized axis that is fastest in memory, the one `across`, with the channels inside it.
The other axes, called levels, tell rows apart. Two of them may be resized too: one `before` the
axis across, and one `after` it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .. import _simd as simd
from .._runtime.records import Count, Elements, Record
from .._simd import Variable, Vector
from .._spec.arguments import Shape


class Axes(NamedTuple):
    """The axes that one launch resizes, in the order of its passes."""

    before: int | None
    across: int
    after: int | None


class Level(Record):
    length: Count  # in the result
    source_step: Elements  # 0 for the axis before
    result_step: Elements
    before_step: Count  # 1 for the axis before, and otherwise 0


class Walk(Record):
    """A job starts with this. Its levels follow the job, the fastest first."""

    levels: Count
    before_step: Elements  # in the source
    pixel_step: Elements  # in the source, along the axis across
    channel_step: Elements  # in the source
    channels: Count
    result_start: Elements


class Rows(NamedTuple):
    """What a planner knows of the rows. The fastest level is the axis after, if there is one."""

    number: int  # in the result
    channels: int
    pixel_step: int
    channel_step: int
    before_step: int
    levels: list[tuple[int, int, int, int]]

    def pack_walk(self, first_output: int) -> bytes:
        return Walk.pack(
            levels=len(self.levels),
            before_step=self.before_step,
            pixel_step=self.pixel_step,
            channel_step=self.channel_step,
            channels=self.channels,
            result_start=first_output * self.channels,
        )

    def pack_levels(self) -> bytes:
        packed = b""
        for length, source, result, before in self.levels:
            packed += Level.pack(
                length=length, source_step=source, result_step=result, before_step=before
            )
        return packed

    def elements(self, pixels: int) -> int:
        """Count the elements of the source from the lowest of some pixels to the highest."""
        return (
            1 + (pixels - 1) * abs(self.pixel_step) + abs(self.channel_step) * (self.channels - 1)
        )


def rows_of(
    steps: Sequence[int], result: Shape, order: Sequence[int], axes: Axes, parts: int = 1
) -> Rows | None:
    """Describe the rows of a source with these steps, or give None if its channels lie unevenly.

    Each cell has `parts` elements.
    """
    if parts > 1:
        steps = [step * parts for step in steps]
    split = order.index(axes.across)
    channels, channel_step = parts, 1
    for axis in reversed(order[split + 1 :]):
        if result[axis] > 1:
            if channels == 1:
                channel_step = steps[axis]
            elif steps[axis] != channel_step * channels:
                return None
            channels *= result[axis]
    row_elements, count = result[axes.across] * channels, 1
    levels: list[tuple[int, int, int, int]] = []
    merges = False  # whether the last level may take in the next
    for axis in reversed(order[:split]):
        length, resized, result_step = result[axis], axis in axes, count * row_elements
        count *= length
        if axis == axes.after:
            levels.insert(0, (length, steps[axis], result_step, 0))
        elif resized:
            levels.append((length, 0, result_step, 1))
        elif length == 1:
            continue
        elif merges and steps[axis] == levels[-1][0] * levels[-1][1]:
            levels[-1] = levels[-1][0] * length, *levels[-1][1:]
        else:
            levels.append((length, steps[axis], result_step, 0))
        merges = not resized
    before_step = 0 if axes.before is None else steps[axes.before]
    pixel_step = steps[axes.across]
    return Rows(count, channels, pixel_step, channel_step, before_step, levels or [(1, 0, 0, 0)])


class Place(NamedTuple):
    """Where a row is. `source` leaves out the axis before, along which it is output `before`."""

    source: Vector
    result: Vector
    before: Vector


class Cursor:
    """Goes through rows in a kernel. A plane is the `length` rows of the fastest level."""

    def __init__(self, walk: Walk, levels: Vector, row: Vector, length: Vector | None = None):
        self._walk, self._levels, self._fastest = walk, levels, Level.read(levels)
        self._length = self._fastest.length if length is None else length
        self._plane, self._index = Variable(row / self._length), Variable(row % self._length)
        self._start = Variable(self._locate(self.plane))

    @property
    def plane(self) -> Vector:
        return self._plane.get()

    @property
    def index(self) -> Vector:
        return self._index.get()

    def _locate(self, plane: Vector) -> Place:
        zero = simd.integer(0)
        rest, place = Variable(plane), Variable(Place(zero, self._walk.result_start, zero))
        for number in simd.loop(1, self._walk.levels):
            level = Level.read(self._levels, number)
            place.set(_moved(place.get(), level, rest.get() % level.length))
            rest.set(rest.get() / level.length)
        return place.get()

    def place(self, index: Vector | None = None) -> Place:
        """Locate the present row, or another one of its plane."""
        return _moved(self._start.get(), self._fastest, self.index if index is None else index)

    def advance(self) -> None:
        self._index.set(self.index + 1)
        with simd.when(self.index.equals(self._length), likely=False):
            self._index.set(simd.integer(0))
            self._plane.set(self.plane + 1)
            self._start.set(self._locate(self.plane))


def _moved(place: Place, level: Level, count: Vector) -> Place:
    return Place(
        place.source + count * level.source_step,
        place.result + count * level.result_step,
        place.before + count * level.before_step,
    )
