"""The filters of resizing: how a cell's weight falls with its distance from an output."""

from typing import Literal, NamedTuple

FilterName = Literal[
    "nearest",
    "area",  # the share of the cell that the output covers
    "box",  # 1 for a distance in (-0.5, 0.5]
    "linear",
    "cubic",  # Keys'
    "mitchell",  # with B = C = 1/3
    "lanczos",
    "hamming",  # sinc under a Hamming window
    "gaussian",  # with a deviation of 0.5, cut off at 1.5
    "magic_2013",  # Magic Kernel Sharp: a quadratic B-spline, sharpened
    "magic_2021",
]


class Filter(NamedTuple):
    name: FilterName
    radius: float  # in cells, beyond which the weight is 0
    a: float = 0.0  # the slope of a cubic at a distance of 1

    @property
    def interpolates(self) -> bool:
        """Tell whether an output that lies on a cell is that cell."""
        return self.name not in ("mitchell", "gaussian", "magic_2013", "magic_2021")


def cubic(a: float) -> Filter:
    return Filter("cubic", 2.0, a)


def lanczos(radius: int) -> Filter:
    return Filter("lanczos", float(radius))


NEAREST = Filter("nearest", 0.5)
AREA = Filter("area", 0.5)
BOX = Filter("box", 0.5)
LINEAR = Filter("linear", 1.0)
MITCHELL = Filter("mitchell", 2.0)
HAMMING = Filter("hamming", 1.0)
GAUSSIAN = Filter("gaussian", 1.5)
MAGIC_2013 = Filter("magic_2013", 2.5)
MAGIC_2021 = Filter("magic_2021", 4.5)
