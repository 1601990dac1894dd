"""Prepare a photograph for a network, and scale its logits up to a picture of labels.

Usage: python examples/label_photograph.py [picture.png]
scikit-image only supplies the photograph and saves the picture.
"""

import sys

import numpy as np
from skimage import data, io

import fastpool as fp

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
PALETTE = np.uint8([[35, 15, 10], [150, 35, 15], [190, 110, 55], [235, 215, 195]])


def normalised(pixels):
    return (pixels.astype(np.float32) / 255 - MEAN) / DEVIATION


def prepare(photograph, shorter_side=256, crop=224):
    """Give the (1, 3, crop, crop) batch of an ImageNet classifier, and the part that it shows."""
    shape = np.array(photograph.shape[:2])
    size = shape * shorter_side // shape.min()
    small = fp.resize(photograph, size, axis=(0, 1))  # antialiased, and still uint8
    top, left = (size - crop) // 2
    batch = normalised(small[top : top + crop, left : left + crop]).transpose(2, 0, 1)[None]
    side, (top, left) = crop * shape.min() // shorter_side, (top, left) * shape // size
    return batch, photograph[top : top + side, left : left + side]


def network(batch):
    """Stand in for a model of stride 8: each class scores by its nearness to a colour."""
    features = fp.avg_pool(batch, (8, 8))
    return -np.square(features[:, None] - normalised(PALETTE)[:, :, None, None]).sum(axis=2)


batch, shown = prepare(data.coffee())
logits = network(batch)

# Scaling the logits gives smooth outlines. Scaling the labels would give blocks.
labels = fp.resize(logits[0], shown.shape[:2]).argmax(axis=0)
blocks = fp.resize(logits[0].argmax(axis=0), shown.shape[:2], mode="nearest")
print(f"The batch is {batch.shape}, the logits {logits.shape} and the labels {labels.shape}.")

path = sys.argv[1] if len(sys.argv) > 1 else "label_photograph.png"
io.imsave(path, np.hstack([shown, PALETTE[labels], PALETTE[blocks]]))
print(f"Saved {path}: the crop, labels from scaled logits, and scaled labels.")
