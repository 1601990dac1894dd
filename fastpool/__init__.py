"""Fast pooling and grid sampling for NumPy arrays."""

from ._kernels.runtime import get_num_threads, set_num_threads
from ._pooling import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    global_avg_pool,
    global_max_pool,
    lp_pool,
    max_pool,
    max_unpool,
    min_pool,
    mode_pool,
    pool_shape,
    sum_pool,
)
