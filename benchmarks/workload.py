"""One call to be timed, and its spelling on a command line."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from operator import add
from typing import Any

STATISTICS = ("median_pool", "quantile_pool", "var_pool", "std_pool", "mode_pool")
SLIDING = ("max_pool", "min_pool", "avg_pool", "sum_pool", "lp_pool", *STATISTICS)
ADAPTIVE = ("adaptive_max_pool", "adaptive_avg_pool")
IN_PIXELS = ("sample", "warp", "warp_affine", "warp_perspective")
SAMPLING = ("grid_sample", *IN_PIXELS)
REGIONS = ("roi_align", "roi_max_pool")
_OTHERS = ("resize", "block_reduce", "pyramid", "fractional_max_pool", "max_unpool", "affine_grid")
CHOICES = {
    "operation": (*SLIDING, *ADAPTIVE, *SAMPLING, *REGIONS, *_OTHERS),
    "api": ("native", "torch", "onnx", "tf", "paddle", "pillow"),
    "dtype": (
        "float16",
        "float32",
        "float64",
        "int8",
        "uint8",
        "int16",
        "uint16",
        "int32",
        "uint32",
        "uint64",
    ),
    "layout": ("first", "last", "fortran"),
    "view": ("whole", "cropped", "stepped"),
    "missing": ("none", "nan", "nodata", "mask", "fortran-mask"),
    "shapes": ("same", "new"),
    "passes": ("forward", "backward", "both"),
    "mode": ("linear", "nearest", "cubic", "lanczos", "area"),
    "padding_mode": ("zeros", "border", "reflection"),
    "points": ("smooth", "random"),
    "points_layout": ("first", "fortran"),
    "func": (
        "mean",
        "sum",
        "max",
        "min",
        "nanmean",
        "nansum",
        "nanmax",
        "nanmin",
        "median",
        "std",
        "mode",
    ),
}
LEVELS = 3  # of a pyramid
QUANTILE = 0.3
NODATA = -9999
_PER_AXIS = ("size", "stride", "padding", "dilation", "output")

PerAxis = int | tuple[int, ...]


class Unsupported(Exception):
    """This library or front end has no such call."""


@dataclass(frozen=True)
class Workload:
    """`shape` is always (N, C, *spatial); `layout` says how that lies in memory."""

    operation: str
    shape: tuple[int, ...]
    api: str = "native"
    dtype: str = "float32"
    layout: str = "first"
    view: str = "whole"  # or how it is cut out of a larger array
    missing: str = "none"  # or what marks the missing cells
    shapes: str = "same"
    passes: str = "forward"
    recompute: bool = False  # a maximum's gradient is not given the indices
    size: PerAxis = 2
    stride: PerAxis | None = None
    padding: PerAxis = 0
    dilation: PerAxis = 1
    ceil_mode: bool = False
    count_padding: bool = False
    indices: bool = False
    output: PerAxis | None = None
    mode: str = "linear"
    antialias: bool = True
    padding_mode: str = "zeros"
    align_corners: bool = False
    points: str = "smooth"
    points_layout: str = "first"
    angle: int | None = None  # of `warp_affine`, in degrees
    boxes: int = 100
    func: str = "mean"
    against: str = ""  # a peer to compare with even when it is not the fastest
    name: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        for key, allowed in CHOICES.items():
            if getattr(self, key) not in allowed:
                raise ValueError(
                    f"{key} must be one of {', '.join(allowed)}, not {getattr(self, key)!r}."
                )
        if not isinstance(self.shape, tuple) or self.rank < 1 or min(self.shape) < 1:
            raise ValueError(f"shape must be N,C and one or more lengths, not {self.shape}.")
        for key in _PER_AXIS:
            if len(self.each(key)) != self.rank:
                raise ValueError(f"{key} must be one number, or {self.rank} for this shape.")
        if self.angle is not None and (self.rank != 2 or not isinstance(self.angle, int)):
            raise ValueError("angle must be one number, and needs two spatial axes.")
        if self.mode in ("lanczos", "area") and self.operation != "resize":
            raise ValueError(f"only resize has the mode {self.mode}.")
        if self.missing != "none" and not self.dtype.startswith("float"):
            raise ValueError("missing cells need a float dtype.")
        if self.shapes == "new" and (self.view, self.missing) != ("whole", "none"):
            raise ValueError("new shapes are whole arrays, with no missing cells.")

    @property
    def rank(self) -> int:
        return len(self.shape) - 2

    @property
    def spatial(self) -> tuple[int, ...]:
        return self.shape[2:]

    @property
    def is_global(self) -> bool:
        return self.operation in ADAPTIVE and set(self.each("output")) == {1}

    @property
    def has_labels(self) -> bool:
        return self.operation == "mode_pool" or self.func == "mode"

    def each(self, key: str) -> tuple[int, ...]:
        """Give an attribute for each spatial axis, with its default filled in."""
        value = getattr(self, key)
        if value is None:
            value = self.size if key == "stride" else self.spatial
        return value if isinstance(value, tuple) else (value,) * self.rank

    def grown(self, extra: Sequence[int]) -> "Workload":
        """Give the same call on one shape, longer by so much along each spatial axis.

        In sampling to a given `output`, it is the output that grows.
        """
        if self.operation in SAMPLING and self.output is not None:
            return replace(self, shapes="same", output=tuple(map(add, self.each("output"), extra)))
        return replace(self, shapes="same", shape=(*self.shape[:2], *map(add, self.spatial, extra)))

    def describe(self) -> str:
        """Give the words that `parse` turns back into this workload."""
        words = [self.operation]
        for attribute in fields(self)[1:]:
            value = getattr(self, attribute.name)
            if attribute.compare and value != attribute.default:
                text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
                words.append(f"{attribute.name}={text.lower()}")
        return " ".join(words)


def parse(words: Sequence[str]) -> Workload:
    """Read a description such as ``max_pool shape=1,64,56,56 size=3 stride=2``."""
    operation, *settings = " ".join(words).split()
    defaults = {attribute.name: attribute.default for attribute in fields(Workload)[1:]}
    given: dict[str, Any] = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        if key not in defaults:
            raise ValueError(f"{setting!r} must set one of {', '.join(defaults)}.")
        given[key] = _parse_value(key, text, defaults[key])
    if "shape" not in given:
        raise ValueError("a described call needs a shape, such as shape=1,64,56,56.")
    return Workload(operation, **given)


def _parse_value(key: str, text: str, default: Any) -> Any:
    if isinstance(default, str):
        return text
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise ValueError(f"{key} must be true or false, not {text!r}.")
        return text.lower() == "true"
    if not all(part.isdecimal() for part in text.split(",")):
        raise ValueError(f"{key} must be whole numbers between commas, not {text!r}.")
    numbers = tuple(map(int, text.split(",")))
    return numbers if len(numbers) > 1 else numbers[0]
