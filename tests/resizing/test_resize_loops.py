"""Every loop of resizing, forced, on every target and between guard pages."""

import contextlib
import itertools
from unittest import mock

import numpy as np
import pytest
import resize_reference as reference
from hypothesis import given, settings
from hypothesis import strategies as st

import fastpool as fp
import fastpool.onnx
import fastpool.pillow
import fastpool.torch
from fastpool import _dispatch
from fastpool._resizing import copying, ordering, plan, program, tiling

pytestmark = pytest.mark.usefixtures("target", "guarded")
seeds = st.integers(0, 2**32 - 1)
VIEWS = {
    "dense": lambda x: x,
    "cropped": lambda x: np.pad(x, [(1, 2)] * (x.ndim - 1) + [(0, 0)])[
        (slice(1, -2),) * (x.ndim - 1)
    ],
    "backward": lambda x: np.flip(np.flip(x, range(x.ndim - 1)).copy(), range(x.ndim - 1)),
    "channels backward": lambda x: x[..., ::-1].copy()[..., ::-1],
    "a channel dropped": lambda x: np.concatenate([x, x[..., :1]], -1)[..., :-1],
}
CHANNELS = {
    "pixels": [1, 3, 17, 70, 130],
    "small_pixels": [1, 2, 3, 4],
    "columns": [1, 2, 3],
    "lookups": [2, 3, 4],
}
views = st.sampled_from(list(VIEWS.values()))


@contextlib.contextmanager
def forcing(way, across_first=False, small=False):
    """Make plans go one way, and check that they did. `small` cuts rows into many pieces."""
    taken, choose_way = set(), program.choose_way

    def forced_way(chain, passes, rows):
        chosen = "pixels" if way == "pixels" else choose_way(chain, passes, rows)
        taken.add(chosen)
        return chosen

    patches = [
        mock.patch.object(program, "choose_way", forced_way),
        mock.patch.object(ordering, "_across_first", lambda *_: across_first),
        mock.patch.object(plan, "_LARGEST_BLOCK", 1),
    ]
    if way == "columns":
        patches.append(mock.patch.multiple(tiling, can_look_up=_never, SMALL_PIXEL=0))
    if way == "small_pixels":
        patches.append(mock.patch.object(tiling, "_can_turn", _never))
    if small:
        patches += [
            mock.patch.multiple(tiling, _STRIP_BYTES=1, _TILE_BYTES=1),
            mock.patch.object(copying, "_TILE_BYTES", 100),
            mock.patch.object(program, "_TABLE_BYTES", 6000 if way else 400),
        ]
    _dispatch.cache.clear()
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        yield
    _dispatch.cache.clear()
    assert not way or way in taken


def _never(*_):
    return False


def draw_case(seed, way, rank, dtype, growth=(0.3, 3)):
    """Give (batch, *resized axes, channels) and new lengths, which suit a way of going across."""
    rng = np.random.default_rng(seed)
    channels = CHANNELS[way]
    outer = rng.integers(5, 40 if rank < 3 else 9, rank - 1)
    lengths = [*outer, rng.integers(1, 12) if way == "pixels" else rng.integers(60, 150)]
    growths = np.exp(rng.uniform(*np.log(growth), rank))
    sizes = np.maximum(lengths * growths, 3 if way != "pixels" else 1).astype(int)
    sizes[-1] = max(sizes[-1], 20 if way != "pixels" else 1)
    sizes += sizes == lengths
    shape = rng.integers(5, 40) if rank == 1 else 2, *lengths, rng.choice(channels)
    x = rng.uniform(0, 128 if dtype == "i1" else 256, shape).astype(dtype)
    return x, dict(enumerate(sizes.tolist(), 1))


def resize(x, sizes, mode, antialias=True, **keywords):
    size, axis = list(sizes.values()), list(sizes)
    return fp.resize(x, size, axis=axis, mode=mode, antialias=antialias, **keywords)


@pytest.mark.parametrize(
    ("dtype", "way"),
    [*itertools.product(["f4", "u1"], ["pixels", "columns"]), ("f4", "small_pixels")],
)
@pytest.mark.parametrize(("rank", "across_first"), [(1, False), (2, False), (2, True), (3, False)])
@given(seeds, st.sampled_from(reference.MODES[1:]), st.booleans(), st.booleans(), views)
def test_filtering(dtype, way, rank, across_first, seed, mode, antialias, small, view):
    x, sizes = draw_case(seed, way, rank, dtype, (0.15, 3) if rank < 3 else (0.6, 1.8))
    with forcing(way, across_first, small):
        got = resize(view(x), sizes, mode, antialias)
    reference.assert_rounded_from(got, reference.resize(x, sizes, mode, antialias))


@given(seeds, st.booleans(), views.filter(lambda view: view is not VIEWS["backward"]))
def test_lookups(seed, small, view):
    x, sizes = draw_case(seed, "lookups", 2, "u1", (0.1, 3))
    with forcing("lookups", True, small):
        got = resize(view(x), sizes, "linear", False)
    reference.assert_rounded_from(got, reference.resize(x, sizes, "linear", False))


@pytest.mark.parametrize(
    ("dtype", "way"),
    [("f8", "columns"), ("u2", "columns"), ("f2", "pixels"), ("i1", "small_pixels")],
)
@settings(max_examples=5)
@given(seeds, st.booleans())
def test_other_widths(dtype, way, seed, small):
    x, sizes = draw_case(seed, way, 2, dtype)
    with forcing(way, small=small):
        got = resize(x, sizes, "cubic")
    reference.assert_rounded_from(got, reference.resize(x, sizes, "cubic"))


@pytest.mark.parametrize(
    ("way", "across_first"), [("pixels", True), ("small_pixels", False), ("columns", False)]
)
@given(seeds, st.sampled_from(["linear", "cubic"]), st.booleans())
def test_holes(way, across_first, seed, mode, small):
    x, sizes = draw_case(seed, way, 2, "f4")
    x = x[..., :2] if way == "small_pixels" else x  # each cell becomes two elements
    holes = np.random.default_rng(seed).random(x.shape) < [0.02, 0.7][seed % 2]
    with forcing(way, across_first, small):
        got = resize(np.ma.MaskedArray(np.where(holes, np.inf, x), holes), sizes, mode)
    expected = reference.resize_around(x, holes, sizes, mode)
    np.testing.assert_array_equal(got.mask, np.isnan(expected))
    reference.assert_rounded_from(got.data, expected)


def rounded_after_each_axis(x, matrices, most_bits, ceiling):
    for axis, weights in matrices.items():
        bits = min(most_bits, int(np.log2(ceiling / weights.max())))
        whole = np.trunc(weights * 2**bits + np.copysign(0.5, weights))
        x = np.floor(reference.apply(x, {axis: whole}) / 2**bits + 0.5).clip(0, 255)
    return x


@pytest.mark.parametrize("way", ["pixels", "columns", "lookups"])
@settings(max_examples=5)
@given(seeds, st.booleans())
def test_torchs_bytes(way, seed, small):
    x, sizes = draw_case(seed, way, 2, "u1", (0.3, 3) if way != "lookups" else (1.1, 3))
    with forcing(way, small=small):
        size = list(sizes.values())
        got = fastpool.torch.interpolate(
            x.transpose(0, 3, 1, 2), size, None, "bilinear", antialias=True
        )
    matrices = reference.matrices(x.shape, dict(reversed(sizes.items())), "linear")
    expected = rounded_after_each_axis(x, matrices, 22, 32767.5)
    np.testing.assert_array_equal(got.transpose(0, 2, 3, 1), expected)


@pytest.mark.parametrize("way", ["pixels", "columns"])
@settings(max_examples=5)
@given(seeds, st.booleans())
def test_pillows_bytes_with_alpha(way, seed, small):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 256, (rng.integers(5, 40), rng.integers(90, 150), 4), np.uint8)
    sizes = {1: int(rng.integers(20, 60)), 0: int(rng.integers(41, 60))}
    with forcing(way, small=small):
        got = fastpool.pillow.resize(x, list(sizes.values()))
    weighed = x.astype(float)
    weighed[..., :3] = np.floor(weighed[..., :3] * x[..., 3:] / 255 + 0.5)
    expected = rounded_after_each_axis(
        weighed, reference.matrices(x.shape, sizes, "cubic"), 22, 2**30
    )
    alpha = np.where(expected[..., 3:] == 0, 255, expected[..., 3:])
    expected[..., :3] = np.minimum(expected[..., :3] * 255 // alpha, 255)
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 6, 8, 12, 16, 24, 64, 100, 300])
@settings(max_examples=6)
@given(seeds, st.integers(1, 4), st.booleans(), views)
def test_copying(channels, seed, rank, small, view):
    rng = np.random.default_rng(seed)
    longest = 200 if channels < 16 else 12
    lengths, sizes = np.c_[rng.integers(1, 6, (2, rank - 1)), rng.integers(1, longest, 2)].tolist()
    x, sizes = rng.integers(0, 256, (2, *lengths, channels), np.uint8), dict(enumerate(sizes, 1))
    for stretch in 1, 3:  # so that permutes both shrink and enlarge
        sizes[rank] *= stretch
        with forcing(None, small=small):
            got = resize(view(x), sizes, "nearest")
        np.testing.assert_array_equal(got, reference.resize(x, sizes, "nearest"))


@given(seeds, st.sampled_from(reference.MODES), st.booleans(), st.booleans())
def test_the_adjoint(seed, mode, antialias, small):
    x, sizes = draw_case(seed, "columns", 2, "f4", (0.15, 6))
    upstream = np.random.default_rng(seed).random((2, *sizes.values(), x.shape[-1]), np.float32)
    keywords = {"axis": (1, 2), "mode": mode, "antialias": antialias}
    with forcing("columns", seed % 2, small):
        got = fp.grad.resize(upstream, x, list(sizes.values()), **keywords)
    matrices = reference.matrices(x.shape, sizes, mode, antialias)
    expected = reference.apply(upstream, {axis: each.T for axis, each in matrices.items()})
    reference.assert_rounded_from(got, expected)


@given(seeds, st.booleans())
def test_a_box_that_runs_backward_or_lies_outside(seed, small):
    rng = np.random.default_rng(seed)
    x, size = rng.random((30, 70), np.float32), rng.integers(20, 90, 2)
    box = rng.uniform(-0.5, 1.5, (2, 2)).astype(np.float32)
    keywords = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
    with forcing(None, seed % 2, small):
        (got,) = fastpool.onnx.run("Resize", x, box.ravel(), None, size, **keywords)
    matrices = {}
    for axis, length in enumerate(x.shape):
        at = np.linspace(*box[:, axis], size[axis], dtype=float)[:, None] * (length - 1)
        inside = (at >= 0) & (at <= length - 1)
        matrices[axis] = np.maximum(1 - abs(at - np.arange(length)), 0) * inside
    np.testing.assert_allclose(got, reference.apply(x, matrices), atol=1e-4)
