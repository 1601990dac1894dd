"""Reads the arguments of torch's grid sampling."""

import functools

from ..._containers.sampler import Sampler
from ..grids import BASIC_MODES, ImageGrids, describe_images

_MODES = {2: (*BASIC_MODES, "bicubic", "cubic"), 3: BASIC_MODES}

GRID = Sampler(
    "grid_sample", functools.partial(describe_images, "input", _MODES), ("input", "grid")
)
AFFINE_GRID = ImageGrids("affine_grid", least=1)
