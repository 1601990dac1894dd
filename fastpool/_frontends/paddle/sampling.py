"""Reads the arguments of Paddle's grid sampling."""

import functools

from ..._containers.sampler import Sampler
from ..grids import BASIC_MODES, ImageGrids, describe_images

_MODES = {2: BASIC_MODES, 3: BASIC_MODES}

GRID = Sampler("grid_sample", functools.partial(describe_images, "x", _MODES))
AFFINE_GRID = ImageGrids("affine_grid", "out_shape")
