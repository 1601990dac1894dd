"""OpenCV, Pillow, SciPy and scikit-image, which take one image at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...calls import Call, as_picture, from_picture
from ...inputs import Array, Inputs
from ...spelling import native, pillow, require
from ...workload import IN_PIXELS, SAMPLING, Workload


def _require_one_image(workload: Workload) -> None:
    require(workload.shape[0] == 1 and workload.passes == "forward" and not workload.indices)
    require(set(workload.each("dilation")) == {1})


def _is_filter(workload: Workload) -> bool:
    """Is there one centred window for each pixel?"""
    centred = tuple(2 * padding + 1 for padding in workload.each("padding"))
    return set(workload.each("stride")) == {1} and workload.each("size") == centred


def _positions(workload: Workload, where: Array) -> Array:
    """Give pixel coordinates in array order, so that no peer is timed converting them."""
    if workload.operation == "warp":
        return where + np.indices(workload.spatial, where.dtype)
    if workload.operation == "warp_perspective":
        outputs = [*np.indices(workload.each("output")), np.ones(workload.each("output"))]
        *positions, divisors = np.tensordot(where, outputs, 1)
        return positions / divisors
    if workload.operation == "sample":
        return where
    lengths = np.array(workload.spatial, where.dtype)
    spans = lengths - 1 if workload.align_corners else lengths
    return np.moveaxis((where[0, ..., ::-1] * spans + lengths - 1) / 2, -1, 0)


def prepare_opencv(workload: Workload, inputs: Inputs, threads: int) -> Call:
    import cv2

    cv2.setNumThreads(threads)
    _require_one_image(workload)
    require(workload.rank == 2 and (workload.layout == "last" or workload.shape[1] == 1))
    image = as_picture(inputs.x)
    if workload.operation in SAMPLING:
        run = _opencv_sampling(workload, image, inputs.where)
    elif workload.operation == "resize":
        names = {"nearest": "NEAREST_EXACT", "lanczos": "LANCZOS4"}
        method = getattr(cv2, f"INTER_{names.get(workload.mode, workload.mode.upper())}")
        run = partial(cv2.resize, image, workload.each("output")[::-1], interpolation=method)
    else:
        run = _opencv_pooling(workload, image)
    return Call(run, from_picture)


def prepare_pillow(workload: Workload, inputs: Inputs, threads: int) -> Call:
    from PIL import Image

    _require_one_image(workload)
    picture = Image.fromarray(as_picture(inputs.x))
    return Call(partial(picture.resize, **pillow(workload)[1]), from_picture)


def _opencv_sampling(workload: Workload, image: Array, where: Array) -> Callable[[], Array]:
    import cv2

    interpolation = getattr(cv2, f"INTER_{workload.mode.upper()}")
    border = {
        "zeros": cv2.BORDER_CONSTANT,
        "border": cv2.BORDER_REPLICATE,
        "reflection": cv2.BORDER_REFLECT_101 if workload.align_corners else cv2.BORDER_REFLECT,
    }[workload.padding_mode]
    if workload.operation == "warp_affine":
        matrix, size = where[::-1, [1, 0, 2]], workload.each("output")[::-1]
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return partial(cv2.warpAffine, image, matrix, size, flags=flags, borderMode=border)
    if workload.operation == "warp_perspective":
        matrix, size = where[np.ix_([1, 0, 2], [1, 0, 2])], workload.each("output")[::-1]
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return partial(cv2.warpPerspective, image, matrix, size, flags=flags, borderMode=border)
    rows, columns = _positions(workload, where)
    pairs = np.stack([columns, rows], -1).astype(np.float32, order="C")
    return partial(cv2.remap, image, pairs, None, interpolation, borderMode=border)


def _opencv_pooling(workload: Workload, image: Array) -> Callable[[], Array]:
    import cv2

    operation, size = workload.operation, workload.each("size")
    if operation in ("max_pool", "min_pool"):
        require(_is_filter(workload))
        morphology = cv2.dilate if operation == "max_pool" else cv2.erode
        return partial(morphology, image, np.ones(size, np.uint8))
    if operation == "median_pool":
        require(_is_filter(workload) and workload.padding_mode == "border" and size[0] == size[1])
        return partial(cv2.medianBlur, image, size[0])
    require(operation == "avg_pool")
    if _is_filter(workload):
        require(workload.count_padding)
        return partial(cv2.blur, image, size[::-1], borderType=cv2.BORDER_CONSTANT)
    require(workload.each("stride") == size and not any(workload.each("padding")))
    height, width = np.floor_divide(workload.spatial, size).tolist()
    whole_blocks = image[: height * size[0], : width * size[1]]
    return partial(cv2.resize, whole_blocks, (width, height), interpolation=cv2.INTER_AREA)


def prepare_scipy(workload: Workload, inputs: Inputs, threads: int) -> Call:
    from scipy import ndimage

    _require_one_image(workload)
    if workload.operation in ("max_pool", "min_pool"):
        require(_is_filter(workload))
        extreme = getattr(ndimage, workload.operation.replace("_pool", "imum_filter"))
        return Call(partial(extreme, inputs.x, (1, 1, *workload.each("size")), mode="nearest"))
    require(workload.operation in IN_PIXELS and workload.mode != "cubic")  # its cubic is a spline
    modes = {"zeros": "grid-constant", "border": "nearest", "reflection": "reflect"}
    settings = {"order": int(workload.mode == "linear"), "mode": modes[workload.padding_mode]}
    if workload.operation == "warp_affine":
        resample = ndimage.affine_transform
        settings |= {"matrix": inputs.where, "output_shape": workload.each("output")}
    else:
        resample = ndimage.map_coordinates
        settings["coordinates"] = _positions(workload, inputs.where)
    return Call(
        lambda: [resample(channel, **settings) for channel in inputs.x[0]],
        lambda channels: [np.stack(channels)[None]],
    )


def prepare_scikit_image(workload: Workload, inputs: Inputs, threads: int) -> Call:
    from skimage.measure import block_reduce

    require(workload.operation == "block_reduce")
    return Call(partial(block_reduce, inputs.x, **native(workload)[1]))
