"""Pool and warp a photograph. Usage: python examples/quickstart.py [picture.png]"""

import sys

import numpy as np
from skimage import data, io

import fastpool as fp

photograph = data.astronaut()  # (512, 512, 3) uint8
picture_axes = (0, 1)  # the remaining axis holds the colours

half = fp.avg_pool(photograph, 2, axis=picture_axes, dtype=np.uint8)
brightest = fp.max_pool(half, 7, stride=1, padding="same", axis=picture_axes)

# Each output pixel is read from matrix @ (row, column, 1).
cos, sin = np.cos(np.pi / 6), np.sin(np.pi / 6)
rotation, centre = np.array([[cos, -sin], [sin, cos]]), np.divide(half.shape[:2], 2)
matrix = np.column_stack([rotation, centre - rotation @ centre])
rotated = fp.warp_affine(half, matrix, axis=picture_axes)

# Each output pixel is read from its own position plus a displacement.
rows, columns = np.indices(half.shape[:2], sparse=True)
waves = 4 * np.sin(columns / 8), 4 * np.sin(rows / 8)
rippled = fp.warp(half, waves, axis=picture_axes, padding_mode="reflection")

path = sys.argv[1] if len(sys.argv) > 1 else "quickstart.png"
io.imsave(path, np.hstack([half, brightest, rotated, rippled]))
print(f"Saved {path}: the photograph halved, max-pooled, rotated and rippled.")
