import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from fastpool import pillow

FILTERS = list(Image.Resampling)
CHANNELS = {"L": (), "RGB": (3,), "RGBA": (4,), "LA": (2,)}


def cases(seed, count):
    """Give the height and width of an image, a size, and a box or None."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        shape, size = rng.integers(1, 90, (2, 2)).tolist()
        if rng.random() < 0.2:
            size[0] = shape[1]
        box = np.sort(rng.uniform(0, shape[::-1], (2, 2)), axis=0).ravel()
        box = [None, None, tuple(box.tolist()), tuple(map(int, box))][rng.integers(4)]
        yield rng, tuple(shape), tuple(size), box


def assert_as_pillow(x, size, resample, box=None, tolerance=0):
    image = Image.fromarray(x) if isinstance(x, np.ndarray) else x
    expected = np.asarray(image.resize(size, resample, box))
    got = pillow.resize(x, size, resample, box)
    context = f"{image.size} to {size} in {box}"
    np.testing.assert_allclose(got, expected, 0, tolerance, err_msg=context, strict=True)


@pytest.mark.parametrize(
    "mode", ["L", "RGB", "RGBA", pytest.param("LA", marks=pytest.mark.exhaustive)]
)
@pytest.mark.parametrize("resample", FILTERS, ids=lambda each: each.name)
def test_bytes_are_the_same(mode, resample):
    for rng, shape, size, box in cases(resample, 60):
        x = rng.integers(0, 256, shape + CHANNELS[mode], np.uint8)
        if mode.endswith("A"):
            x[: shape[0] // 3, :, -1], x[:, : shape[1] // 4, -1] = 255, 0
        assert_as_pillow(x, size, resample, box)


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [
        ("f4", 2e-4),
        ("u2", 1),
        *(pytest.param(code, 1, marks=pytest.mark.exhaustive) for code in ("i4", "i2", "i1")),
        pytest.param("f8", 4e-4, marks=pytest.mark.exhaustive),
    ],
)
def test_wider_modes_are_the_same_to_their_precision(dtype, tolerance):
    for number, (rng, shape, size, box) in enumerate(cases(1, 160)):
        x = rng.uniform(0, 65536, shape) if dtype == "u2" else rng.uniform(-1000, 1000, shape)
        x = x.astype(dtype) if dtype[0] == "f" else x.astype(int).astype(dtype)
        assert_as_pillow(x, size, FILTERS[number % len(FILTERS)], box, tolerance)


def test_every_small_pair_of_sizes_breaks_ties_alike():
    for length in range(1, 61):
        row = np.arange(length, dtype=np.uint8)[None] * 4
        for width in range(1, 61):
            for resample in pillow.NEAREST, pillow.BOX:
                assert_as_pillow(row, (width, 1), resample)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "CMYK", "P", "1"])
def test_an_image_keeps_its_own_mode(mode):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 50, 4), np.uint8)
    assert_as_pillow(Image.fromarray(pixels).convert(mode), (33, 21), pillow.BICUBIC)


def test_a_box_of_the_size_is_a_crop():
    x = np.random.default_rng(0).integers(0, 256, (30, 40, 4), np.uint8)
    for resample in pillow.MKS2013, pillow.BICUBIC:
        assert_as_pillow(x, (20, 10), resample, (3, 4, 23, 14))
        assert_as_pillow(x, (40, 30), resample)


def test_any_memory_order_gives_the_same_bytes():
    x = np.random.default_rng(0).integers(0, 256, (45, 60, 4), np.uint8)
    for view in np.asfortranarray(x), x[::-1, ::-1], x[..., ::-1], x[..., 2::-1], x[..., 0].T:
        assert_as_pillow(view, (31, 52), pillow.LANCZOS)


def test_constants_are_pillows():
    assert {name: getattr(pillow, name) for name in pillow.__all__ if name.isupper()} == {
        each.name: each.value for each in FILTERS
    }


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (((0, 4),), "size"),
        (((4, -1),), "size"),
        (((4.5, 4),), "size"),
        ((4,), "size"),
        (((4, 4), 8), "resample"),
        (((4, 4), "bicubic"), "resample"),
        (((4, 4), 3, (-1, 0, 4, 4)), "box"),
        (((4, 4), 3, (0, 0, 9, 4)), "box"),
        (((4, 4), 3, (4, 0, 2, 4)), "box"),
        (((4, 4), 3, (0, 0, 4)), "box"),
    ],
)
def test_both_refuse(arguments, word):
    x = np.zeros((6, 8), np.uint8)
    with pytest.raises((ValueError, TypeError)):
        Image.fromarray(x).resize(*arguments)
    with pytest.raises((ValueError, TypeError), match=f"^resize: {word}"):
        pillow.resize(x, *arguments)


@pytest.mark.parametrize(
    "x", [np.zeros((4, 4, 3), "f4"), np.zeros((4, 4), "i8"), np.zeros((4, 4, 1), "u1")]
)
def test_arrays_without_a_mode_are_refused(x):
    with pytest.raises(TypeError):
        Image.fromarray(x)
    with pytest.raises(TypeError, match="Pillow has no mode"):
        pillow.resize(x, (2, 2))


def test_pillow_is_not_imported():
    code = "import sys, fastpool.pillow; assert 'PIL' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
