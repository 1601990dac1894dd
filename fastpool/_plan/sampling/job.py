"""Cuts a sampling into tasks, and lays out the record that its kernel reads."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..._kernels import simd
from ..._kernels.compiler import Kernel
from ..._kernels.records import Tables, float_bits, heap_bytes
from ..._kernels.runtime import Launch
from ..._kernels.sampling.locate import Axis, Locator
from ..._kernels.sampling.walk import Dimension, Job
from ..._runtime.layout import dense_steps, extent
from ..._spec.arguments import Array
from .traversal import Run, Traversal

_BLOCK_BYTES = 12288  # of located points, which must stay in the first-level cache
_SHORTEST_TASK = 4e-6  # seconds, below which it does not pay to locate the same points twice


class Program(NamedTuple):
    job: Array
    launch: Launch
    clears: bool  # it zeroes the image's gradient itself


@dataclass
class Schedule:
    """A task is a block of the columns, for a group of the channels."""

    traversal: Traversal
    locator: Locator
    rows: list[Run]
    channels: Run
    by_points: bool
    owns_cells: bool = False  # a task has all the points that can reach its cells
    tables: Tables = field(default_factory=Tables)

    def program(self, kernel: Kernel, fill: Array, least_tasks: int) -> Program:
        """Split the channels into groups until there are `least_tasks`."""
        traversal, channels, tables = self.traversal, self.channels, self.tables
        lanes, rank, seconds = self.locator.lanes, self.locator.rank, self._seconds()
        vectors = max(_BLOCK_BYTES // self.locator.record_bytes, 4)
        block = min(vectors, -(-traversal.columns.length // lanes)) * lanes
        blocks = self._row_count() * -(-traversal.columns.length // block)
        tasks = math.prod(r.length for r in self.rows if r.carried) if self.owns_cells else blocks
        wanted = -(-min(least_tasks, math.ceil(seconds / _SHORTEST_TASK)) // tasks)
        multiple = 1 if self.by_points and not traversal.side_by_side else 2 * lanes
        group = -(-channels.length // (wanted * multiple)) * multiple
        groups = -(-channels.length // group)
        dimensions = self._dimensions(block, group, groups)
        whole = not traversal.side_by_side or (groups == 1 and not self.by_points)
        starts = [(start, extent(*stream[:2])) for stream, _, start in traversal.ordered]
        job = Job(
            dimensions=tables.add_records(dimensions),
            rank=len(dimensions),
            columns=self._dimension(traversal.columns, rank),
            block=block,
            batch=blocks // tasks,
            channels=channels.length,
            group=group,
            image_channel_step=channels.image,
            samples_channel_step=channels.samples,
            image_limit=extent(*traversal.image[:2]),
            clears=self._plane_size() if self.owns_cells and whole else 0,
            axes=tables.add_records(map(self._axis, traversal.axes)),
            starts=tables.add_records(starts or [(0, 0)] * rank),
            fill=tables.add(fill),
            scratch=block // lanes * self.locator.record_bytes,
        )
        launch = Launch(kernel, tasks * groups, seconds, heap_bytes(job.scratch))
        return Program(tables.job(job), launch, bool(job.clears))

    def _row_count(self) -> int:
        return math.prod(run.length for run in self.rows)

    def _seconds(self) -> float:
        points, rank = self._row_count() * self.traversal.columns.length, self.locator.rank
        cells = self.locator.taps**rank * math.prod(self.traversal.sampling.shape)
        return 2e-10 * points * rank + cells * (8e-11 if self.by_points else 3e-11)

    def _dimensions(self, block: int, group: int, groups: int) -> list[Dimension]:
        """List what tasks run over, fastest first: points, groups of channels, then images."""
        columns, rank = self.traversal.columns, self.locator.rank
        lengths = [*(run.length for run in self.rows), columns.length, rank]
        levels = list(zip(self.rows, dense_steps(lengths, range(len(lengths))), strict=False))[::-1]
        dimensions = [self._dimension(run, slopes) for run, slopes in levels if not run.carried]
        if columns.length > block or not levels:
            blocks = Run(-(-columns.length // block), 0, 0, (0,) * rank)
            dimensions.insert(0, self._dimension(blocks, 0, columns=block))
        if groups > 1:
            grouped = self.channels._replace(
                length=groups,
                image=self.channels.image * group,
                samples=self.channels.samples * group,
            )
            dimensions.append(self._dimension(grouped, 0, group))
        return dimensions + [self._dimension(run, slopes) for run, slopes in levels if run.carried]

    def _dimension(self, run: Run, slopes: int, channels: int = 0, columns: int = 0) -> Dimension:
        stored = self.traversal.coordinates
        steps = [run.coordinates[number] if stored else 0 for number in self.traversal.numbers]
        table = self.tables.add(np.array(steps))
        return Dimension(
            run.length, run.image, run.samples, slopes, channels, columns, run.column, table
        )

    def _axis(self, axis: int) -> Axis:
        image, sampling = self.traversal.image, self.traversal.sampling
        length, aligned = image.shape[axis], sampling.align_corners
        span = length - 1 if aligned else length
        period = length if sampling.padding == "wrap" else max(2 * span, 1)
        reals = span / 2, 0 if aligned else -0.5, period
        return Axis(length, image.steps[axis], *map(float_bits, reals))

    def _plane_size(self) -> int:
        """Count the elements under the sampled axes, or give 0 if others lie among them."""
        lengths, steps = self.traversal.lengths, self.traversal.steps
        channels = self.channels.length if self.traversal.side_by_side else 1
        size = math.prod(lengths) * channels
        return size if extent(lengths, steps) + channels - 1 == size and min(steps) >= 0 else 0


def fill_table(fill: int | float, dtype: np.dtype) -> Array:
    """Give a fill's bits as the dtype stores them, then the parts that are blended."""
    parts = [fill, 0]
    if not simd.is_float(dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not low <= fill <= high:
            raise ValueError(f"fill={fill!r} is outside the range of {dtype.name}, the dtype of x.")
        parts = list(divmod(fill, 2**32)) if dtype.itemsize == 8 else parts
        fill = round(fill)
    with np.errstate(over="ignore"):
        bits = np.array(fill, dtype).view(f"i{dtype.itemsize}")
    return np.array([int(bits), *map(float_bits, parts)], np.int64)
