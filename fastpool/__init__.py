"""Fast pooling and grid sampling for NumPy arrays."""

from . import grad
from ._api.affine_grid import affine_grid
from ._api.blocks import block_reduce
from ._api.pooling import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    global_avg_pool,
    global_max_pool,
    lp_pool,
    max_pool,
    min_pool,
    mode_pool,
    pool_shape,
    sum_pool,
)
from ._api.pyramid import pyramid
from ._api.regions import roi_align, roi_max_pool
from ._api.resizing import resize
from ._api.sampling import grid_sample, sample, warp, warp_affine, warp_perspective
from ._api.statistics import median_pool, quantile_pool, std_pool, var_pool
from ._api.unpooling import max_unpool
from ._runtime.threads import get_num_threads, set_num_threads

__version__ = "0.2.0"

__all__ = [
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "affine_grid",
    "avg_pool",
    "block_reduce",
    "get_num_threads",
    "global_avg_pool",
    "global_max_pool",
    "grad",
    "grid_sample",
    "lp_pool",
    "max_pool",
    "max_unpool",
    "median_pool",
    "min_pool",
    "mode_pool",
    "pool_shape",
    "pyramid",
    "quantile_pool",
    "resize",
    "roi_align",
    "roi_max_pool",
    "sample",
    "set_num_threads",
    "std_pool",
    "sum_pool",
    "var_pool",
    "warp",
    "warp_affine",
    "warp_perspective",
]
