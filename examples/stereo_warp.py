"""Rebuild a stereo pair's left view. Usage: python examples/stereo_warp.py [picture.png]"""

import sys

import numpy as np
from skimage import data, io

import fastpool as fp

left, right, disparity = data.stereo_motorcycle()

# A point in column c of the left view is in column c - disparity of the right one. An unknown
# disparity is infinite, which is outside the picture like any other far point and gives `fill`.
rebuilt = fp.warp(right, (0, -disparity), axis=(0, 1), fill=0)

known = np.isfinite(disparity)
before, after = (np.abs(view.astype(int) - left).astype(np.uint8) for view in (right, rebuilt))
after[~known] = 0
print(f"{1 - known.mean():.0%} of the disparities are unknown. Elsewhere, the mean difference")
print(f"from the left view falls from {before[known].mean():.1f} to {after[known].mean():.1f}.")

path = sys.argv[1] if len(sys.argv) > 1 else "stereo_warp.png"
io.imsave(path, np.vstack([np.hstack([left, rebuilt]), np.hstack([before, after])]))
print(f"Saved {path}: the left view and the rebuilt one, over the differences before and after.")
