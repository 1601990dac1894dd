"""Find the brightest galaxies of the Hubble deep field: pixels that win their own window.

Run ``python examples/find_peaks.py [picture.png]``. It needs scikit-image.
"""

import sys

import numpy as np
from numpy.typing import NDArray
from skimage import data, draw, io

import fastpool as fp


def find_peaks(image: NDArray[np.floating], size: int, threshold: float) -> NDArray[np.intp]:
    """Give the (row, column) of each maximum of a `size` by `size` neighbourhood."""
    _, winners = fp.max_pool(image, size, stride=1, padding="same", return_indices=True)
    # Comparing indices rather than values gives a flat top one peak instead of many.
    own = np.arange(image.size).reshape(image.shape)
    return np.argwhere((winners == own) & (image > threshold))


def main(path: str = "find_peaks.png") -> None:
    """Save the photograph with a ring around each peak."""
    picture = data.hubble_deep_field()
    grey = fp.avg_pool(picture, 3, axis=-1, dtype=np.float32)[..., 0]
    smooth = fp.avg_pool(grey, 7, stride=1, padding="same")
    peaks = find_peaks(smooth, size=41, threshold=120)
    for row, column in peaks:
        for radius in (15, 16):
            picture[draw.circle_perimeter(row, column, radius, shape=grey.shape)] = 0, 255, 140
    io.imsave(path, picture)
    print(f"Found {len(peaks)} peaks and saved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
