"""The `size` or `scale_factor` that torch and Paddle take."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._spec.arguments import Shape, is_sequence, per_axis
from .._spec.resizing import as_scale


class Scaling(NamedTuple):
    """One of the two is None."""

    sizes: Shape | None
    scales: tuple[float, ...] | None

    def outputs(self, lengths: Sequence[int]) -> Shape:
        if self.scales is None:
            return self.sizes or ()
        return tuple(int(n * scale) for n, scale in zip(lengths, self.scales, strict=True))

    @property
    def name(self) -> str:
        return "size" if self.scales is None else "scale_factor"


def read_scaling(rank: int, size: Any, scale_factor: Any, recompute: Any) -> Scaling:
    if (size is None) == (scale_factor is None):
        given = "neither was" if size is None else "both were"
        raise ValueError(f"give one of size and scale_factor, but {given} given.")
    if size is not None:
        if recompute:
            raise ValueError("recompute_scale_factor goes with scale_factor, not with size.")
        return Scaling(per_axis("size", size, rank), None)
    scales = scale_factor if is_sequence(scale_factor) else [scale_factor] * rank
    if len(scales) != rank:
        raise ValueError(
            f"scale_factor={scale_factor!r} has {len(scales)} entries, but there are {rank} axes."
        )
    return Scaling(None, tuple(as_scale("scale_factor", scale) for scale in scales))
