"""Max pooling over windows that differ from plane to plane, as torch's fractional ones do."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._containers.pooler import Pooler
from .._pooling.indexing import Mover
from .._runtime.layout import layout_of, order_of
from .._spec.arguments import Array, Shape, is_masked
from .._spec.pooling import Pooling, sliding_rules
from .._spec.windows import fractional_starts


def _describe(ndim: int, _: np.dtype, axes: Shape, sizes: Shape, indexed: bool) -> Pooling:
    return Pooling("max", sliding_rules(axes, sizes, 1), indexed=axes if indexed else None)


_EVERY_WINDOW = Pooler("fractional_max_pool", _describe)


def fractional_max_pool(
    x: Array, sizes: Shape, counts: Shape, samples: Sequence[Array], indexed: bool
) -> Any:
    """Pool the last axes. `samples` holds, for each of them, one number in [0, 1) a plane."""
    rank = len(sizes)
    axes = tuple(range(x.ndim - rank, x.ndim))
    # Plans know one set of windows for all planes, so pool at every position and then pick.
    places: Any = 0
    for n, (axis, size, count) in enumerate(zip(axes, sizes, counts, strict=True)):
        starts = fractional_starts(x.shape[axis], size, count, samples[n])
        along = [count if other == n else 1 for other in range(rank)]
        places = places * (x.shape[axis] - size + 1) + starts.reshape(*x.shape[:-rank], *along)

    def pick(every: Array) -> Array:
        if is_masked(every):
            return np.ma.MaskedArray(pick(np.asarray(every)), pick(np.ma.getmaskarray(every)))
        mover = Mover("take", axes, every.dtype, places.dtype)
        return mover.bind(places.shape, every.shape, order_of(layout_of(every)))(every, places)

    pooled = _EVERY_WINDOW.run(x, (axes, sizes, indexed))
    return tuple(map(pick, pooled)) if indexed else pick(pooled)
