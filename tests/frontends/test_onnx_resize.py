import numpy as np
import pytest
from differential import assert_same, ones
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx_models import model_of, run_model

from fastpool.onnx import infer_shape, reference_ops, run

MAPS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def model_for(op_type, inputs, opset, attributes):
    names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    feeds = {name: x for name, x in zip(names, inputs, strict=True) if name}
    node = helper.make_node(op_type, names, ["y"], **attributes)
    return model_of([node], feeds, ["y"], opset), feeds


def evaluate(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def compare(peer, *inputs, op_type="Resize", opset=19, tolerance=3e-5, **attributes):
    expected = peer(*model_for(op_type, inputs, opset, attributes))
    try:
        assert_same(run(op_type, *inputs, opset=opset, **attributes), expected, tolerance)
    except AssertionError as error:
        error.add_note(f"{inputs[0].shape} {inputs[1:]} {attributes}")
        raise


def cases(seed, count, longest=40):
    """Give the inputs of a node that changes the length of both spatial axes."""
    rng = np.random.default_rng(seed)
    while count:
        lengths, size = rng.integers(1, longest, (2, 2))
        scales = rng.uniform(0.2, 2.5, 2).astype(np.float32)
        by_scales = rng.integers(2)
        size = (lengths * scales).astype(int) if by_scales else size
        if all(size) and all(size != lengths):
            count -= 1
            start, stop = rng.uniform(-0.2, 1.2, (2, 2))
            yield (
                rng,
                rng.random((1, 2, *lengths), np.float32),
                np.float32([0, 0, *start, 1, 1, *stop]),
                np.float32([1, 1, *scales]) if by_scales else None,
                None if by_scales else np.int64([1, 2, *size]),
            )


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("map", MAPS)
def test_nearest_is_onnxruntimes(map, rounding):
    for _, *inputs in cases(0, 25):
        keywords = {"coordinate_transformation_mode": map, "nearest_mode": rounding}
        compare(run_model, *inputs, extrapolation_value=7.0, tolerance=0, **keywords)


@pytest.mark.parametrize("antialias", [0, 1])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("map", MAPS)
def test_filters_are_onnxruntimes(map, mode, antialias):
    for rng, *inputs in cases(1, 20):
        compare(
            run_model,
            *inputs,
            mode=mode,
            antialias=antialias,
            coordinate_transformation_mode=map,
            cubic_coeff_a=float(rng.choice([-0.75, -0.5])),
            exclude_outside=int(rng.integers(2)) if antialias or mode == "cubic" else 0,
            extrapolation_value=7.0,
        )


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_any_axes_are_the_references(mode, policy):
    rng = np.random.default_rng(2)
    for _ in range(6):
        x = rng.random(rng.choice([5, 7, 11], 3), np.float32)
        axes = (rng.permutation(3)[: rng.integers(1, 4)] - 3 * rng.integers(2)).tolist()
        keywords = {"axes": axes, "mode": mode, "keep_aspect_ratio_policy": policy}
        compare(evaluate, x, None, None, rng.choice([4, 6, 8], len(axes)), **keywords)


def test_a_policy_that_lands_on_a_half_rounds_up():
    keywords = {"keep_aspect_ratio_policy": "not_smaller", "sizes": [69, 7]}
    assert infer_shape("Resize", (14, 21), **keywords) == (69, 104)


def test_an_axis_that_keeps_its_length_is_still_resampled():
    x, roi = np.float32([[0, 1, 2, 3]]), np.float32([0, 0.25, 1, 0.75])
    compare(evaluate, x, None, np.float32([1, 1.2]), mode="linear")
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
    compare(evaluate, x, roi, np.float32([1, 1]), **crop)


def test_integers_round_once():
    x = np.random.default_rng(0).integers(0, 256, (1, 1, 8, 20), np.uint8)
    compare(evaluate, x, None, np.float32([1, 1, 2, 2]), mode="linear")


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_opsets(mode):
    for _, x, roi, scales, sizes in cases(3, 30):
        if scales is None:
            keywords = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "opset": 11}
            compare(run_model, x, roi, np.float32([]), sizes, **keywords)
            continue
        compare(run_model, x, scales, mode=mode, opset=10)
        scales = np.maximum(scales, 1.5 * (scales != 1)).astype(np.float32)
        compare(run_model, x, scales, mode=mode, op_type="Upsample", opset=9)
        compare(run_model, x, scales=scales.tolist(), mode=mode, op_type="Upsample", opset=7)


@pytest.mark.parametrize(("op_type", "opset"), [("Upsample", 9), ("Resize", 10), ("Resize", 13)])
def test_a_model_gets_its_own_opset(op_type, opset):
    x, scales = (
        np.random.default_rng(0).random((1, 2, 5, 6), np.float32),
        np.float32([1, 1, 2, 1.5]),
    )
    inputs = (x, scales) if opset < 11 else (x, None, scales)
    model, feeds = model_for(op_type, inputs, opset, {"mode": "linear"})
    ours = ReferenceEvaluator(model, new_ops=reference_ops()).run(None, feeds)
    assert_same(ours, run_model(model, feeds))


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({}, (None, None, None, None)),
        ({"axes": [2, 3]}, ("N", 3, None, None)),
        ({"scales": [1, 1, 0.7, 2]}, ("N", 3, 7, None)),
        ({"sizes": [5, 6], "axes": [-2, -1]}, ("N", 3, 5, 6)),
        (
            {"sizes": [5, 6], "axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"},
            ("N", 3, None, None),
        ),
        ({"scales": [1, 1, 2, 1], "opset": 10}, ("N", 3, 20, "W")),
    ],
)
def test_inferred_shapes(keywords, expected):
    assert infer_shape("Resize", ("N", 3, 10, "W"), **keywords) == expected


@pytest.mark.parametrize(
    ("word", "inputs", "attributes"),
    [
        ("neither", (), {}),
        ("both", (None, [1, 2], [4, 4]), {}),
        ("scales", (None, [1, 0]), {}),
        ("scales", (None, [1, -2]), {}),
        ("scales", (None, [1, np.nan]), {}),
        ("scales", (None, [1, np.inf]), {}),
        ("scales", (None, [1, 0.1]), {}),
        ("scales", (None, [1, 1e-60]), {}),
        ("scales", (None, [2]), {}),
        ("sizes", (None, None, [4, 0]), {}),
        ("sizes", (None, None, [4, -1]), {}),
        ("sizes", (None, None, [4.5, 1]), {}),
        ("limit", (None, None, [2**20, 2**20]), {}),
        ("mode", (None, [1, 2]), {"mode": "area"}),
        ("mode", ([1, 2],), {"mode": "cubic", "opset": 10}),
        ("inputs", (None, [1, 2]), {"opset": 10}),
        ("opset", ([1, 2],), {"opset": 9}),
        ("antialias", (None, [1, 2]), {"antialias": 1, "opset": 13}),
        ("axes", (None, [1, 2]), {"axes": [0, 0]}),
        ("coordinate", (None, [1, 2]), {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}),
        ("roi", (None, [1, 2]), {"coordinate_transformation_mode": "tf_crop_and_resize"}),
        ("roi", ([0, 0, 1, np.nan], [1, 2]), {"coordinate_transformation_mode": MAPS[-1]}),
    ],
)
def test_refusals(word, inputs, attributes):
    with pytest.raises((ValueError, TypeError), match=f"^Resize: .*{word}"):
        run("Resize", ones(4, 4), *inputs, **attributes)


def test_upsample_does_not_shrink():
    with pytest.raises(ValueError, match=r"^Upsample: scales must all be at least 1"):
        run("Upsample", ones(4, 4), [1, 0.5])
