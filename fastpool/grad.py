"""Gradients. Each takes the upstream gradient, then the arguments of the forward call.

A gradient has the shape, dtype and memory order of the argument that it is for, and the same
bits on any number of threads.

>>> max_pool([10.0, 20.0], [1.0, 5.0, 7.0, 7.0], 2)
array([ 0., 10., 20.,  0.])
"""

from ._api.grad.pooling import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    global_avg_pool,
    global_max_pool,
    lp_pool,
    max_pool,
    max_unpool,
    min_pool,
    sum_pool,
)
from ._api.grad.regions import roi_align
from ._api.grad.resizing import resize
from ._api.grad.sampling import (
    affine_grid,
    grid_sample,
    sample,
    warp,
    warp_affine,
    warp_perspective,
)

__all__ = [
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "affine_grid",
    "avg_pool",
    "global_avg_pool",
    "global_max_pool",
    "grid_sample",
    "lp_pool",
    "max_pool",
    "max_unpool",
    "min_pool",
    "resize",
    "roi_align",
    "sample",
    "sum_pool",
    "warp",
    "warp_affine",
    "warp_perspective",
]
