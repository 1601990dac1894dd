"""Flatten a photographed page: find the homography of its four corners, and warp by it."""

import numpy as np
from skimage import data, io

import fastpool as fp


def homography(sources, targets):
    """Give the matrix that takes four (row, column) points to four others."""
    equations = []
    for (row, column), (to_row, to_column) in zip(sources, targets, strict=True):
        equations.append([row, column, 1, 0, 0, 0, -to_row * row, -to_row * column])
        equations.append([0, 0, 0, row, column, 1, -to_column * row, -to_column * column])
    return np.append(np.linalg.solve(equations, np.ravel(targets)), 1).reshape(3, 3)


page = data.page()
height, width = page.shape
upright = [(0, 0), (0, width - 1), (height - 1, width - 1), (height - 1, 0)]
corners = [(60, 70), (15, 330), (215, 420), (270, 25)]  # of the page in the photograph

# Stand in for a camera. A warp's matrix goes from its result to its input.
photograph = fp.warp_perspective(page, homography(corners, upright), (290, 440), fill=40)

flat = fp.warp_perspective(
    photograph, homography(upright, corners), page.shape, mode="cubic", padding_mode="border"
)

picture = np.full((290 + height, 440), 255, np.uint8)
picture[:290], picture[290:, :width] = photograph, flat
io.imsave("flatten_page.png", picture)
print(f"mean difference from the page: {np.abs(flat - page.astype(int)).mean():.1f} of 255")
