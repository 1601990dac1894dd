"""Recipes for grid sampling and resizing, in the real frameworks."""

import itertools
import random

import numpy as np
import pytest
from conversions import PAIRS, run_printed, run_real, shape_of
from strategies import random_array

import fastpool.torch as F
from fastpool._convert.calls import read_resizing, run
from fastpool._convert.resize_axes import nearest_cells
from fastpool.convert import Call, Transpose, translate

pairs = pytest.mark.parametrize(("source", "to"), PAIRS)
MODES = {
    "torch": ["bilinear", "nearest", "bicubic"],
    "onnx": ["linear", "nearest", "cubic"],
    "paddle": ["bilinear", "nearest"],
}


@pytest.mark.parametrize(("source", "to"), list(itertools.permutations(MODES, 2)))
def test_every_grid_sampling(source, to):
    x = random_array(0, (1, 2, 4, 8), np.float32)
    # Sixteenths put many points exactly halfway between pixels, outside the image too.
    grid = np.random.default_rng(0).integers(-40, 41, (1, 20, 20, 2)).astype(np.float32) / 16
    borders, corners = ["zeros", "border", "reflection"], [None, False, True]
    for mode, border, aligned in itertools.product(MODES[source], borders, corners):
        attributes = {"mode": mode, "padding_mode": border}
        attributes |= {} if aligned is None else {"align_corners": aligned}
        call = Call(source, "GridSample" if source == "onnx" else "grid_sample", attributes)
        aligned = source == "paddle" if aligned is None else aligned
        if "cubic" in mode and to == "paddle":
            refusal = "Paddle has no cubic grid sampling"
        elif (mode, border, aligned) == ("nearest", "reflection", False) and "onnx" in (source, to):
            refusal = "ONNX rounds a position before it reflects"
        else:
            recipe = translate(call, to, (None,) * 4)
            assert len(recipe.steps) == 1
            expected = run_real(call, x, grid)
            np.testing.assert_allclose(run_printed(recipe, x, grid), expected, 1e-4, 1e-4)
            continue
        with pytest.raises(ValueError, match=refusal):
            translate(call, to, x.shape)


def test_tensorflow_has_no_grid_sampling():
    with pytest.raises(ValueError, match="TensorFlow has no linear grid sampling"):
        translate(Call("torch", "grid_sample"), "tf", (1, 1, 4, 4))


def test_a_recipe_runs_on_a_grid():
    x, grid = random_array(0, (1, 2, 4, 5), "f4"), random_array(1, (1, 3, 3, 2), "f4") / 4
    recipe = translate(Call("torch", "grid_sample"), "paddle", x.shape)
    np.testing.assert_array_equal(recipe.run(x, grid), F.grid_sample(x, grid))
    with pytest.raises(TypeError, match="grid must be given"):
        recipe.run(x)


def draw_resize(draws, framework, rank):
    """Draw a call that the real framework gets right, and tell if its channels are last."""
    sizes = [draws.randint(2, 24) for _ in range(rank)]
    scales = [draws.choice([0.5, 0.75, 1.5, 2, 2, 3, 1.7]) for _ in range(rank)]
    scaled, smooth = draws.random() < 0.5, rank == 2 and draws.random() < 0.3
    kind = draws.choice(["nearest", "linear", "linear", "cubic" if rank == 2 else "nearest"])
    if framework == "tf":
        method = {"linear": "bilinear", "cubic": draws.choice(["bicubic", "lanczos3"])}.get(
            kind, kind
        )
        return Call("tf", "resize", {"size": sizes, "method": method, "antialias": smooth}), True
    if framework == "onnx":
        maps = "half_pixel", "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"
        attributes = {"mode": kind, "coordinate_transformation_mode": draws.choice(maps)}
        attributes |= {"scales": [1, 1, *scales]} if scaled else {"sizes": sizes}
        attributes |= {} if scaled else {"axes": list(range(2, 2 + rank))}
        if kind == "nearest":
            attributes["nearest_mode"] = draws.choice(["floor", "round_prefer_ceil"])
        elif smooth:
            attributes |= {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
        return Call("onnx", "Resize", attributes), False
    attributes = {"scale_factor": scales} if scaled else {"size": sizes}
    if kind == "nearest":
        attributes["mode"] = draws.choice([kind, "nearest-exact" if framework == "torch" else kind])
    else:
        attributes["mode"] = ["", "bi", "tri"][rank - 1] + kind
        attributes |= {"antialias": True} if smooth else {"align_corners": draws.random() < 0.4}
    if framework == "paddle" and kind == "linear":
        attributes["align_mode"] = draws.randint(0, 1)
    if last := framework == "paddle" and draws.random() < 0.3:
        attributes["data_format"] = f"N{'DHW'[-rank:]}C"
    return Call(framework, "interpolate", attributes), last


def check(call, recipe, shape):
    x = random_array(sum(shape), shape, np.float32) / 4
    expected, got = run_real(call, x), run_printed(recipe, x)
    np.testing.assert_allclose(got, expected, 1e-4, 1e-4, err_msg=f"{call}\n{recipe}", strict=True)


def check_resizes(source, to, seeds):
    translated = 0
    for seed in seeds:
        draws = random.Random(f"{source} {to} {seed}")
        rank = 2 if "tf" in (source, to) else draws.choice([1, 2, 2, 2, 3])
        call, last = draw_resize(draws, source, rank)
        if source == "paddle" and (rank, call.attributes["mode"]) == (1, "nearest"):
            continue
        channels, known = draws.choice([1, 5]), seed % 3
        shapes = [shape_of([draws.randint(6, 30) for _ in range(rank)], last, 1, channels)]
        if not known:
            shapes += [shape_of([n, n + 5, 7][:rank], last, 1, channels) for n in (8, 21, 150)]
        try:
            recipe = translate(
                call, to, shapes[0] if known else shape_of([None] * rank, last, 1, channels)
            )
        except ValueError as error:
            assert "differs in" in str(error) or "has no resize" in str(error), call
            continue
        for shape in shapes:
            check(call, recipe, shape)
        translated += 1
    assert translated >= len(seeds) // 8


@pairs
def test_resizes(source, to):
    check_resizes(source, to, range(16))


@pytest.mark.exhaustive
@pairs
def test_many_more_resizes(source, to):
    check_resizes(source, to, range(16, 80))


@pytest.mark.parametrize(
    ("call", "shape", "to"),
    [
        (Call("torch", "interpolate", {"size": [3, 4], "mode": "area"}), (1, 2, 7, 8), "onnx"),
        (Call("paddle", "interpolate", {"size": [3, 5], "mode": "area"}), (1, 2, 7, 8), "torch"),
        (Call("tf", "resize", {"size": [3, 2], "method": "area"}), (1, 6, 8, 3), "paddle"),
        (Call("tf", "resize", {"size": [9, 5]}), (6, 8, 3), "onnx"),
        (Call("onnx", "Upsample", {"scales": [1, 1, 2, 3], "opset": 9}), (1, 2, 4, 5), "torch"),
    ],
)
def test_other_spellings(call, shape, to):
    check(call, translate(call, to, shape), shape)


def test_the_usual_upsampling_holds_for_every_length():
    call = Call("torch", "interpolate", {"scale_factor": 2, "mode": "nearest"})
    recipe = translate(call, "onnx", ("N", "C", None, None))
    switches = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    assert recipe.call.attributes == {"scales": [1, 1, 2, 2], "mode": "nearest"} | switches
    x = random_array(0, (1, 2, 3, 4), np.float32)
    np.testing.assert_array_equal(recipe.run(x), x.repeat(2, 2).repeat(2, 3))
    assert list(map(type, translate(call, "tf", x.shape).steps)) == [Transpose, Call, Transpose]


def test_paddle_is_not_followed_where_it_ignores_the_layout():
    call = Call("paddle", "interpolate", {"size": [2], "mode": "area", "data_format": "NWC"})
    with pytest.raises(ValueError, match="Paddle ignores data_format"):
        translate(call, "torch", (1, 4, 3))


def test_a_special_case_of_short_axes_is_noted():
    attributes = {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"}
    call = Call("onnx", "Resize", attributes | {"scales": [1, 1, 0.5]})
    assert translate(call, "torch", (1, 1, None)).notes == (
        "Axis 2 must have a length of 4 or more.",
    )


@pytest.mark.parametrize(
    ("attributes", "to", "lengths", "words"),
    [
        ({"size": 9, "mode": "bicubic"}, "tf", (5, 5), "differs in the filter"),
        ({"size": 9, "mode": "bilinear", "align_corners": True}, "tf", (5, 5), "positions"),
        ({"size": 22}, "onnx", (26, 26), "nearest cell"),
        ({"size": 8}, "onnx", (None, None), "nearest cell. Known lengths may help"),
        ({"scale_factor": 2}, "tf", (None, None), "no resize by a scale. Known lengths may help"),
        ({"scale_factor": 0.7, "mode": "bilinear"}, "onnx", (None, None), "Known lengths may help"),
        ({"scale_factor": 1.2, "mode": "bicubic"}, "onnx", (4, 4), "onnxruntime may copy"),
        ({"size": 4}, "tf", (5, 5, 5), "no resize in 3-D"),
    ],
)
def test_a_refusal_names_the_rule(attributes, to, lengths, words):
    with pytest.raises(ValueError, match=f"^translate: .*{words}"):
        translate(Call("torch", "interpolate", attributes), to, (1, 1, *lengths))


@pytest.mark.parametrize("framework", ["torch", "onnx", "tf", "paddle"])
def test_nearest_cells_are_those_that_the_kernel_copies(framework):
    draws, checked = random.Random(framework), 0
    while checked < 60:
        call, last = draw_resize(draws, framework, 2)
        shape = shape_of([draws.randint(4, 99), draws.randint(4, 99)], last, 1, 1)
        rule = read_resizing(call, 4).axes(shape, [0, 1, 2, 3]).get(2)
        if rule and rule.method.rounding:
            cells = run(call, np.indices(shape, np.float32)[2])[0, 0, :, 0]
            assert nearest_cells(rule, shape[2]).tolist() == cells.tolist(), (call, shape)
            checked += 1
