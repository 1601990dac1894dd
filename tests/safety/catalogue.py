"""Calls that between them run every loop, at widths that end in every kind of partial vector."""

import numpy as np
from ml_dtypes import bfloat16
from strategies import channels_last, random_array

import fastpool as fp

WIDTHS = [1, 2, 3, 7, 15, 16, 17, 33, 64, 67, 130]


def image(width, dtype, channels=2, height=9):
    x = random_array(width, (2, channels, height, width), dtype, special=width % 2)
    return channels_last(x) if channels > 2 else x


def wild(shape, reach):
    """Give coordinates in and around the image, some on its very edge and some absurd."""
    rng = np.random.default_rng(shape)
    odd = [np.nan, np.inf, -np.inf, 3e38, -1e30, 2**31, -(2**31), 2**63, reach, -reach, 0]
    tame = rng.integers(-80, 81, shape) / 64 * reach
    return np.where(rng.random(shape) < 0.2, rng.choice(odd, shape), tame).astype("f4")


def pooling(width):
    edges = {"padding": 1, "ceil_mode": True}
    few, many = image(width, "u1", channels=3), image(9, "f2", channels=width + 63)

    # Narrow windows, whose taps are permuted out of two vectors.
    yield fp.max_pool(image(width, "f4"), (3, 3), stride=2, return_indices=True, **edges)
    yield fp.max_pool(image(width, "f4")[:, ::-1, ::-1], (3, 3), return_indices=True, **edges)
    yield fp.avg_pool(few, (2, 2), dtype="u1", **edges)
    yield fp.adaptive_max_pool(image(width, bfloat16), (4, width // 2 + 1))
    yield fp.min_pool(np.ma.masked_greater(image(width, "i2"), 0), (2, 2), **edges)
    yield fp.max_pool(image(width, "f4"), (3, 3), stride=1, padding=((1, 1), (2, 0)))
    yield fp.sum_pool(image(width, "f4", height=24), (5,), stride=6, padding=2)
    yield fp.max_pool(image(width, "f4", height=6), (2, 6, 2), stride=1, padding=1)

    # Vectors across channels.
    yield fp.avg_pool(many, (6, 6), **edges)
    yield fp.max_pool(image(9, "u1", channels=width + 63)[..., ::-1], (2, 2), **edges)

    # Windows wider than a vector.
    yield fp.global_avg_pool(image(width, "f2"))
    yield fp.global_max_pool(few)
    yield fp.block_reduce(image(3 * width, "f8"), (1, 1, 6, 100), np.nansum, 1)

    # Overlapping windows, with and without a stride.
    yield fp.min_pool(image(width, "u1", height=30), (25, 25), stride=1, padding="same")
    yield fp.avg_pool(image(width, bfloat16, height=30), (21, 41), stride=2, padding="same")
    yield fp.max_pool(image(width, "i2", channels=19), (9, 15), stride=2, padding="same")

    yield fp.mode_pool(few, (3, 3), **edges)


def indexing(width):
    for x in image(width, "f2"), image(3, "f2", channels=width):
        cells = x.shape[2] * x.shape[3]
        indices = np.random.default_rng(width).choice([0, cells // 2, cells - 1], x.shape)
        yield fp.max_unpool(x, indices, x.shape[2:])


def sampling(width):
    grid, points = wild((2, 3, width + 1, 2), 1), wild((2, 3, width + 1), width)
    yield fp.grid_sample(image(width, "f4"), grid)
    smooth = fp.affine_grid(np.float32([np.eye(2, 3)] * 2), (2, 2, 9, width), align_corners=True)
    yield fp.grid_sample(image(width, "f4"), smooth, align_corners=True)
    yield fp.grid_sample(image(5, bfloat16, channels=width + 4), grid, padding_mode="reflection")
    yield fp.sample(image(width + 1, "u1", channels=3), points, padding_mode="border")
    yield fp.sample(image(width, "f2"), points[:1], mode="cubic", padding_mode="wrap")
    yield fp.warp(image(width + 1, "u1", height=3), points, mode="nearest", fill=7)
    for scale in 0.75, -1e30, np.nan:
        yield fp.warp_affine(image(width + 1, "f8"), [[1, 0.25, -1], [0.5, scale, 0]])


def gradients(width):
    x, window = image(width, "f4"), {"stride": 2, "padding": 1}
    upstream = random_array(0, fp.pool_shape(x.shape, (3, 3), **window), "f4")
    yield fp.grad.max_pool(upstream, x, (3, 3), **window)
    yield fp.grad.avg_pool(upstream, x, (3, 3), **window)
    yield fp.grad.max_unpool(x, x, np.full(x.shape, 9 * width - 1), x.shape[2:])
    grid = wild((2, 3, width + 1, 2), 1)
    for x in image(width + 1, "f4"), image(5, "f4", channels=width + 4):
        yield fp.grad.grid_sample(random_array(0, (*x.shape[:2], 3, width + 1), "f4"), x, grid)


def results():
    """Give each array that the calls return, under a name that says which it is."""
    found = {}
    for group in pooling, indexing, sampling, gradients:
        for width in WIDTHS:
            for number, result in enumerate(group(width)):
                for part, array in enumerate(result if isinstance(result, tuple) else [result]):
                    found[f"{group.__name__}({width}), call {number}, result {part}"] = array
    return found
