"""An ONNX resize loads as Arm NN's Resize wherever the two agree."""

import numpy as np
import pytest
from onnx import helper

import armviz as av
from tests.support.onnx_models import (
    assert_matches_onnxruntime,
    const,
    model_of,
    one_node,
    onnxruntime_outputs,
)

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


POINTS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


def exact_warnings(model, feeds):
    """The warnings of a model whose values equal ONNX Runtime's to the last bit."""
    graph = av.load(model)
    np.testing.assert_array_equal(
        graph.run(feeds).outputs["y0"], onnxruntime_outputs(model, feeds)["y0"], strict=True
    )
    assert all(found.code is av.Code.RUNTIME_DEPARTS for found in graph.validate())
    return [found.message for found in graph.validate().warnings]


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("points", POINTS)
def test_nearest_breaks_ties_as_onnxruntime_does(points, rounding):
    attributes = {"coordinate_transformation_mode": points, "nearest_mode": rounding}
    for source, target in [((14, 20, 26), (19, 6, 11)), ((2, 28, 22), (41, 38, 15))]:
        x = np.arange(np.prod(source), dtype=np.float32).reshape(source)
        model, feeds = one_node("Resize", x, None, None, const(np.int64(target)), **attributes)
        assert exact_warnings(model, feeds) == []


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32])
@pytest.mark.parametrize(
    "scales", [(2, 1.7), (1.5, 0.6, 3), (1, 1, 2.5, 3), (1, 3, 0.7, 1), (1, 1, 2, 1, 1.5)]
)
def test_linear_cuts_integers_off_and_warns(scales, dtype):
    rng = np.random.default_rng(len(scales))
    x = rng.choice([14, 14, 14, 3, 201], rng.integers(4, 8, len(scales))).astype(dtype)
    model, feeds = one_node("Resize", x, None, const(np.float32(scales)), mode="linear")
    (warning,) = exact_warnings(model, feeds)
    assert "cuts off the fractions" in warning


def test_settings_that_change_no_size_are_ignored_with_a_warning():
    x, region = X[0, 0], const(np.float32([0.5, 0, 1, 1]))
    scaled = one_node("Resize", x, None, const(np.float32([1, 1.1])), mode="linear")
    assert "axis 1 keeps its size" in exact_warnings(*scaled)[0]
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize"}
    cropped = one_node("Resize", x, region, None, const(np.int64([5, 3])), **crop)
    assert "ignores its roi" in exact_warnings(*cropped)[0]


def test_a_crop_without_a_region_takes_the_whole_input():
    assert resize(sizes=[1, 2, 3, 4], mode="linear", points="tf_crop_and_resize") == "Interpolate"


@pytest.mark.parametrize(
    ("x", "sizes", "attributes", "message"),
    [
        (X, [1, 4, 5, 9], {"mode": "linear"}, "no Linear resize of axes [1, 3] among 4"),
        (X[0], [2, 5, 9], {"mode": "cubic"}, "no Cubic resize of axes [2] among 3"),
        (X.astype(np.int8), [1, 2, 5, 9], {"mode": "cubic"}, "no Cubic resize of Signed8"),
        (X, [1, 2, 5, 0], {}, "an axis to 0"),
        (X, [1, 2, 5, 9], {"antialias": 1}, "antialias only with"),
        (X, [1, 2, 5, 9], {"exclude_outside": 1}, "exclude_outside only with"),
    ],
)
def test_what_only_onnxruntime_lacks_is_an_error_for_that_target(x, sizes, attributes, message):
    model, feeds = one_node("Resize", x, None, None, const(np.int64(sizes)), **attributes)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime_outputs(model, feeds)
    graph = av.load(model)
    assert graph.validate().ok
    assert message in graph.validate(target="onnxruntime").errors[0].message
