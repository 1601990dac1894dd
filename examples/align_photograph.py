"""Undo a rotation by gradient descent. Usage: python examples/align_photograph.py [picture.png]"""

import sys

import numpy as np
from skimage import data, io

import fastpool as fp


def rotation(angle, shape):
    """Give the matrix that turns an image about its centre, and its derivative by the angle."""
    cos, sin, centre = np.cos(angle), np.sin(angle), np.subtract(shape, 1) / 2
    turn, slope = np.array([[cos, -sin], [sin, cos]]), np.array([[-sin, -cos], [cos, -sin]])
    return (
        np.column_stack([turn, centre - turn @ centre]),
        np.column_stack([slope, -slope @ centre]),
    )


def rotate(image, angle):
    return fp.warp_affine(image, rotation(angle, image.shape)[0], padding_mode="border")


photograph = data.camera().astype(np.float32) / 255
turned = rotate(photograph, np.radians(20))

# Coarse copies see the way from afar, and fine ones, with their sharper minimum, finish the job.
angle = 0.0
for shrink in (16, 8, 4):
    target, moving = fp.avg_pool(photograph, shrink), fp.avg_pool(turned, shrink)
    for _ in range(60):
        matrix, matrix_slope = rotation(angle, moving.shape)
        error = rotate(moving, angle) - target
        upstream = 2 * error / error.size  # the gradient of the mean squared error
        gradient = fp.grad.warp_affine(
            upstream, moving, matrix, padding_mode="border", wrt="matrix"
        )
        angle -= 0.02 * shrink * np.sum(gradient * matrix_slope)
    print(f"At 1/{shrink} scale the angle is {np.degrees(angle):.2f} degrees; -20 is right.")

path = sys.argv[1] if len(sys.argv) > 1 else "align_photograph.png"
io.imsave(path, np.uint8(255 * np.hstack([photograph, turned, rotate(turned, angle)])))
print(f"Saved {path}: the photograph, its rotated copy, and that copy aligned.")
