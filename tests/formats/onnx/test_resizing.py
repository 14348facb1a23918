"""An ONNX resize loads as Arm NN's Resize wherever the two agree."""

import numpy as np
import pytest
from onnx import helper

import armviz as av
from tests.support.onnx_models import assert_matches_onnxruntime, const, model_of

X = np.random.default_rng(0).normal(size=(1, 2, 5, 7)).astype(np.float32)


def resize(scales=None, sizes=None, mode="nearest", points="half_pixel", **attributes):
    settings = scales and const(np.float32(scales)), sizes and const(np.int64(sizes))
    return assert_matches_onnxruntime(
        "Resize", X, None, *settings, mode=mode, coordinate_transformation_mode=points, **attributes
    )["node"].layer.kind


@pytest.mark.parametrize(
    "points", ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"]
)
def test_linear(points):
    assert resize([1, 1, 2, 3], mode="linear", points=points) == "Resize"
    assert resize(sizes=[1, 2, 3, 11], mode="linear", points=points) == "Resize"
    assert resize([1, 1, 0.5, 1.5], mode="linear", points=points) == "Interpolate"


@pytest.mark.parametrize(
    ("points", "rounding"),
    [
        ("asymmetric", "floor"),
        ("half_pixel", "round_prefer_floor"),
        ("half_pixel", "round_prefer_ceil"),
    ],
)
def test_nearest(points, rounding):
    assert resize([1, 1, 2, 8], points=points, nearest_mode=rounding) == "Resize"
    by_size = "Interpolate" if rounding == "round_prefer_floor" else "Resize"
    assert resize(sizes=[1, 2, 5, 28], points=points, nearest_mode=rounding) == by_size
    assert resize(sizes=[1, 2, 3, 11], points=points, nearest_mode=rounding) == "Interpolate"
    assert resize([1, 2, 2, 2], points=points, nearest_mode=rounding) == "Interpolate"


def skip_connection():
    nodes = [
        helper.make_node("MaxPool", ["x"], ["pool"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Resize", ["pool", "", "scales"], ["up"]),
        helper.make_node("Add", ["x", "up"], ["sum"]),
    ]
    return model_of(nodes, {"x": X}, ["sum"], {"scales": np.float32([1, 1, 2, 2])})


def test_a_scale_follows_the_input_until_a_target_is_set():
    graph = av.load(skip_connection(), input_shapes={"x": (1, 2, 8, 12)})
    assert graph["up"].outputs[0].shape == (1, 2, 8, 12)
    graph.edit("up", target_height=3)
    assert graph["up"].outputs[0].shape == (1, 2, 3, 12)


def test_a_fix_matches_the_target_to_the_other_branch():
    graph = av.load(skip_connection())
    fix = graph.validate().errors[0].fixes[0]
    assert fix.title == "Set up.target_height to 5 and target_width to 7"
    graph.apply(fix)
    assert graph.run({"x": X})["sum"].shape == X.shape
