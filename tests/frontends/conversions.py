"""Draws calls to translate, and runs calls and printed code in the real frameworks."""

import importlib

import numpy as np
import pytest
from onnx_models import run_node

from fastpool.convert import Call

FRAMEWORKS = ["torch", "onnx", "tf", "paddle"]
PAIRS = [(source, to) for source in FRAMEWORKS for to in FRAMEWORKS if source != to]
_FUNCTIONS = {"torch": "torch.nn.functional", "paddle": "paddle.nn.functional"}
_MAKERS = {"torch": "tensor", "tf": "constant", "paddle": "to_tensor"}


def as_tensor(framework, x):
    if framework == "onnx":
        return x
    pytest.importorskip("paddle")  # first, since it crashes if it is imported after TensorFlow
    module = pytest.importorskip("tensorflow" if framework == "tf" else framework)
    return getattr(module, _MAKERS[framework])(x)


def run_real(call, *inputs):
    """Run a call in its own framework."""
    tensors = [as_tensor(call.framework, x) for x in inputs]
    if call.framework == "onnx":
        attributes = dict(call.attributes)
        if call.op in ("Resize", "Upsample"):
            inputs += () if call.op == "Upsample" else (None,)
            if "scales" in attributes:
                inputs += (np.float32(attributes.pop("scales")),)
            else:
                inputs += None, np.int64(attributes.pop("sizes"))
        return run_node(call.op, *inputs, **attributes)[0]
    if call.framework == "tf":
        tf = importlib.import_module("tensorflow")
        module = tf.image if call.op == "resize" else tf.nn
    else:
        module = importlib.import_module(_FUNCTIONS[call.framework])
    return np.asarray(getattr(module, call.op)(*tensors, **call.attributes))


def run_printed(recipe, *inputs):
    """Run a recipe's code in the target framework."""
    tensors = [as_tensor(recipe.call.framework, x) for x in inputs]
    names = dict(zip(["x", "grid"], tensors, strict=False))
    exec(str(recipe), names)
    return np.asarray(names["y"])


def draw_pooling(random, framework, rank):
    """Draw a call that the real framework gets right, and tell if its channels are last."""

    def each(low, high):
        return [random.randint(low, high) for _ in range(rank)]

    def flag():
        return random.random() < 0.5

    kind = random.choice(["max", "avg", "avg", "lp", "adaptive_max", "adaptive_avg"])
    sizes, strides = each(1, 4), each(1, 3)
    before, after = ([random.randint(0, size - 1) for size in sizes] for _ in range(2))
    dilations = each(1, 2) if random.random() < 0.3 else [1] * rank
    dense = list(map(min, strides, sizes))  # some runtimes shift SAME windows that leave gaps
    power = random.choice([1, 2, 2, 4])
    if framework == "onnx":
        op = {"max": "MaxPool", "avg": "AveragePool", "lp": "LpPool"}[kind.split("_")[-1]]
        attributes = {"p": power} if kind == "lp" else {}
        if kind.startswith("adaptive") or random.random() < 0.1:
            return Call("onnx", f"Global{op}", attributes), False
        attributes |= {"kernel_shape": sizes, "strides": strides, "ceil_mode": int(flag())}
        if kind == "avg":
            attributes["count_include_pad"] = int(flag())
        if random.random() < 0.3:
            attributes |= {
                "auto_pad": random.choice(["SAME_UPPER", "SAME_LOWER"]),
                "strides": dense,
            }
        else:
            attributes |= {"pads": before + after, "dilations": dilations}
        return Call("onnx", op, attributes), False
    if framework == "tf":
        kind = random.choice(["max", "avg"])
        if max(dilations) > 1:
            attributes = {
                "window_shape": sizes,
                "pooling_type": kind.upper(),
                "dilations": dilations,
            }
            return Call("tf", "pool", attributes), True
        padding = random.choice(["SAME", "VALID"])
        if kind == "max" and rank < 3 and flag():
            padding = [[0, 0], *map(list, zip(before, after, strict=True)), [0, 0]]
        attributes = {
            "ksize": sizes,
            "strides": dense if rank == 3 else strides,
            "padding": padding,
        }
        return Call("tf", f"{kind}_pool{rank}d", attributes), True
    if framework == "paddle" and kind == "lp" and rank == 3:
        kind = "avg"
    op = f"{kind}_pool{rank}d"
    if kind.startswith("adaptive"):
        return Call(
            framework, op, {"output_size": each(1, 4) if rank > 1 else each(1, 4)[0]}
        ), False
    attributes = {"kernel_size": sizes, "stride": strides, "ceil_mode": flag()}
    if kind == "lp":
        attributes["norm_type"] = power
    if kind == "avg":
        attributes["count_include_pad" if framework == "torch" else "exclusive"] = flag()
        if rank > 1 and random.random() < 0.2:
            attributes["divisor_override"] = random.randint(1, 5)
    if framework == "torch":
        if kind != "lp":
            attributes["padding"] = [random.randint(0, size // 2) for size in sizes]
        elif rank == 1:
            attributes["kernel_size"] = sizes[0]
        if kind == "max":
            attributes["dilation"] = dilations
        return Call("torch", op, attributes), False
    uneven = [width for pair in zip(before, after, strict=True) for width in pair]
    attributes["padding"] = random.choice([before, before, uneven, "SAME"])
    if last := rank > 1 and random.random() < 0.3:
        attributes["data_format"] = f"N{'DHW'[-rank:]}C"
    return Call("paddle", op, attributes), last


def shape_of(lengths, channels_last, batch=2, channels=3):
    return (batch, *lengths, channels) if channels_last else (batch, channels, *lengths)
