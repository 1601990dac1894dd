"""Shuffles that stay within blocks of 16 bytes, which every CPU does cheaply."""

import numpy as np

from .. import _simd as simd
from .._simd import Vector

BLOCK_BYTES = 16


def zip_blocks(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """Interleave the first halves of each block of two vectors, and likewise the second halves."""
    half = BLOCK_BYTES // a.dtype.itemsize // 2
    low, high = np.arange(2 * a.lanes).reshape(2, -1, 2, half).transpose(2, 1, 3, 0)
    return simd.shuffle(a, low.ravel().tolist(), b), simd.shuffle(a, high.ravel().tolist(), b)


def transpose_blocks(vectors: list[Vector]) -> list[Vector]:
    """Transpose the squares that are made of the same block of every vector."""
    half = len(vectors) // 2
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [zipped for a, b in pairs for zipped in zip_blocks(a, b)]
    return vectors
