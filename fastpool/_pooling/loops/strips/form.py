"""What a kernel of strips is specialised on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    """In any field, 0 stands for a number that is known only at run time."""

    layers: int  # of a whole window
    rows: int
    row_stride: int  # known only if windows are carried down the strip
    taps: int
    stride: int
    dilation: int
    channels: int
    centred: bool  # the stride is 1, and the middle taps are exactly the cells of the row
    lanes: int  # a power of two: LLVM takes other vectors apart wherever code branches
    vectors: int  # of outputs, across a strip
    divisor: int  # of every window
    whole_divisor: int  # of a window that is all on the input

    @property
    def width(self) -> int:
        """The elements across a strip."""
        return self.lanes * self.vectors

    @property
    def pixels(self) -> int:
        return self.width // (self.channels or 1)

    @property
    def new_rows(self) -> int:
        """The rows of a window that have not been read for the one above."""
        return self.row_stride or self.rows

    @property
    def carried(self) -> int:
        """The later windows that a window's rows also belong to."""
        return (self.rows - 1) // self.new_rows

    @property
    def reach(self) -> int:
        """At a stride, the elements of an input row from a strip's first tap to its last."""
        return (
            (self.pixels - 1) * self.stride + (self.taps - 1) * self.dilation + 1
        ) * self.channels

    @property
    def loads(self) -> list[int]:
        """At a stride, the elements at which the loads of a row start. The last may overlap."""
        return [min(start, self.reach - self.lanes) for start in range(0, self.reach, self.lanes)]

    @property
    def halves(self) -> bool:
        """Whether windows lie end to end, and can be folded by halving the row again and again."""
        return self.taps == self.stride > 1 and self.dilation == self.stride.bit_count() == 1
