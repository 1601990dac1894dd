"""Shrink a raster with holes, without letting the holes grow.

Run ``python examples/shrink_raster.py [picture.png]``. It needs scikit-image. From left to right
the picture shows the raster, a plain average, an average with ``skipna``, and one that also
wants half of each block to be present. Missing cells are orange.
"""

import sys

import numpy as np
from numpy.typing import NDArray
from skimage import data, draw, io

import fastpool as fp

BLOCK = 4


def raster_with_holes() -> NDArray[np.float32]:
    """Give a photograph with dead pixels, lost scan lines and a cloud."""
    raster = data.camera().astype(np.float32)
    raster[np.random.default_rng(0).random(raster.shape) < 0.05] = np.nan
    raster[30::64] = np.nan
    raster[draw.ellipse(90, 400, 35, 70)] = np.nan
    return raster


def panel(raster: NDArray[np.float32], zoom: int) -> NDArray[np.uint8]:
    """Draw a raster in grey and its holes in orange, with a white margin."""
    cells = raster.repeat(zoom, 0).repeat(zoom, 1)[..., None]
    colours = np.where(np.isnan(cells), (255, 120, 0), cells).astype(np.uint8)
    return np.pad(colours, [(4, 4), (4, 4), (0, 0)], constant_values=255)


def main(path: str = "shrink_raster.png") -> None:
    """Save the raster beside three ways to shrink it."""
    raster = raster_with_holes()
    shrunk = {
        "plain": fp.avg_pool(raster, BLOCK),
        "skipna": fp.avg_pool(raster, BLOCK, skipna=True),
        "skipna and min_count": fp.avg_pool(raster, BLOCK, skipna=True, min_count=BLOCK**2 // 2),
    }
    for name, cells in {"raster": raster, **shrunk}.items():
        print(f"{name}: {np.isnan(cells).mean():.1%} missing")
    io.imsave(path, np.hstack([panel(raster, 1), *(panel(x, BLOCK) for x in shrunk.values())]))
    print(f"Saved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
