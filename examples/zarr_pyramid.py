"""Build the pyramids of a zarr volume and of its labels, on a local dask cluster.

Usage: python examples/zarr_pyramid.py [picture.png]. It needs zarr and dask[distributed].
"""

import sys
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster, progress
from skimage import color, io

import fastpool as fp

SIDE, CHUNK, LEVELS = 256, 128, 3


def write_volumes(folder: Path) -> None:
    """Stand in for a microscope: a lattice of bright cells, each with a label of its own."""
    z, y, x = (axis / 32 for axis in da.indices((SIDE,) * 3, np.float32, chunks=CHUNK))
    brightness = abs(np.sin(np.pi * z) * np.sin(np.pi * y) * np.sin(np.pi * x))
    cell = 1 + np.floor(x) + 8 * np.floor(y) + 64 * np.floor(z)
    (255 * brightness).astype(np.uint8).to_zarr(folder / "image/0")
    da.where(brightness > 0.3, cell, 0).astype(np.uint32).to_zarr(folder / "labels/0")


def write_pyramids(client: Client, folder: Path) -> None:
    writes = []
    # The mean of two labels would be a third label, so they take the commonest.
    for name, reduce in ("image", "mean"), ("labels", "mode"):
        volume = da.from_zarr(folder / name / "0")
        levels = fp.pyramid(volume, LEVELS, axis=(0, 1, 2), reduce=reduce)
        for number, level in enumerate(levels, 1):
            writes.append(level.to_zarr(folder / name / str(number), compute=False))
    running = client.compute(writes)  # together, so that each chunk is read once
    progress(running)
    client.gather(running)


def section(folder: Path, level: int) -> np.ndarray:
    """Show one plane of a level with its labels in colour, at the full size."""
    plane = 16 >> level  # through the middles of the first cells
    image, labels = (
        da.from_zarr(folder / name / str(level))[plane] for name in ("image", "labels")
    )
    picture = color.label2rgb(labels.compute(), image.compute())
    return fp.resize(np.uint8(255 * picture), (SIDE, SIDE), axis=(0, 1), mode="nearest")


if __name__ == "__main__":  # the cluster's workers import this file too
    path = sys.argv[1] if len(sys.argv) > 1 else "zarr_pyramid.png"
    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with tempfile.TemporaryDirectory() as name, cluster, Client(cluster) as client:
        write_volumes(folder := Path(name))
        write_pyramids(client, folder)
        io.imsave(path, np.hstack([section(folder, level) for level in range(LEVELS + 1)]))
    print(f"Saved {path}: a section of the volume and its labels, at each level.")
