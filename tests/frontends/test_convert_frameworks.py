"""A recipe's printed code, run in the real target, gives the real source's result."""

import random

import numpy as np
import pytest
from conversions import PAIRS, draw_pooling, run_printed, run_real, shape_of
from strategies import random_array

from fastpool.convert import Call, translate, windows

pairs = pytest.mark.parametrize(("source", "to"), PAIRS)


def is_stable(call, shape):
    """Tell whether the call has a result, and one on which its framework can be relied."""
    try:
        axes = windows(call, shape).values()
    except ValueError:
        return False
    if call.framework == "torch" and call.op in ("avg_pool3d", "lp_pool3d"):
        sizes = call.attributes["kernel_size"]
        if any(size > axis.length for size, axis in zip(sizes, axes, strict=True)):
            return False
    return all(len(axis.starts) and (axis.stops > axis.starts).all() for axis in axes)


def check(call, recipe, shape):
    x = random_array(sum(shape), shape, np.float32) / 4
    expected, got = run_real(call, x), run_printed(recipe, x)
    np.testing.assert_allclose(got, expected, 1e-4, 1e-5, err_msg=f"{call}\n{recipe}", strict=True)


def check_known_lengths(source, to, seeds):
    translated = 0
    for seed in seeds:
        draws = random.Random(f"{source} {to} {seed}")
        rank = draws.choice([1, 2, 2, 3])
        call, last = draw_pooling(draws, source, rank)
        shape = shape_of([draws.randint(2, 11) for _ in range(rank)], last)
        if not is_stable(call, shape):
            continue
        try:
            recipe = translate(call, to, shape)
        except ValueError as error:
            assert any(word in str(error) for word in ("Lp", "dilation", "adaptive")), call
            continue
        check(call, recipe, shape)
        translated += 1
    assert translated > len(seeds) // 3


def check_unknown_lengths(source, to, seeds):
    translated = 0
    for seed in seeds:
        draws = random.Random(f"{source} {to} unknown {seed}")
        rank = draws.choice([1, 1, 2])
        call, last = draw_pooling(draws, source, rank)
        try:
            recipe = translate(call, to, shape_of([None] * rank, last, "N", None))
        except ValueError as error:
            assert "Known lengths" in str(error), call
            continue
        shortest = 7 if any("must have a length" in note for note in recipe.notes) else 1
        for length in *range(shortest, 13), 64, 101:
            if is_stable(call, shape := shape_of([length, length + 3][:rank], last)):
                check(call, recipe, shape)
        translated += 1
    assert translated


@pairs
def test_known_lengths(source, to):
    check_known_lengths(source, to, range(15))


@pytest.mark.exhaustive
@pairs
def test_unknown_lengths(source, to):
    check_unknown_lengths(source, to, range(6))


@pytest.mark.exhaustive
@pairs
def test_many_more_calls(source, to):
    check_known_lengths(source, to, range(15, 90))
    check_unknown_lengths(source, to, range(6, 16))


@pytest.mark.parametrize("to", ["onnx", "tf", "paddle"])
def test_an_input_without_a_batch_axis(to):
    call = Call("torch", "avg_pool2d", {"kernel_size": 3, "stride": 2, "divisor_override": 4})
    check(call, translate(call, to, (3, 7, 8)), (3, 7, 8))


@pytest.mark.parametrize("to", ["torch", "onnx", "paddle"])
def test_a_window_across_the_channels(to):
    call = Call(
        "tf", "max_pool2d", {"ksize": [1, 1, 1, 3], "strides": [1, 1, 1, 3], "padding": "VALID"}
    )
    check(call, translate(call, to, (2, 4, 5, 6)), (2, 4, 5, 6))


@pytest.mark.parametrize(
    ("power", "to"), [(np.inf, "onnx"), (np.inf, "tf"), (-2, "torch"), (1.5, "torch")]
)
def test_unusual_norms(power, to):
    call = Call("paddle", "lp_pool2d", {"norm_type": power, "kernel_size": 3, "padding": 1})
    x = np.random.default_rng(0).uniform(1, 2, (2, 3, 7, 8)).astype(np.float32)
    np.testing.assert_allclose(
        run_printed(translate(call, to, x.shape), x), run_real(call, x), 1e-5
    )


@pytest.mark.parametrize(("source", "to"), [("torch", "paddle"), ("paddle", "torch")])
def test_indices(source, to):
    wanted = {"return_indices" if source == "torch" else "return_mask": True}
    call = Call(source, "max_pool2d", {"kernel_size": 3, "stride": 2, "padding": 1} | wanted)
    x = random_array(0, (2, 3, 7, 8), np.float32)
    np.testing.assert_array_equal(run_printed(translate(call, to, x.shape), x), run_real(call, x))
