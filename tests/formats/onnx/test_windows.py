"""What ONNX's own node cases leave out of convolutions, pools and resizes, against ONNX Runtime."""

import numpy as np
import pytest

import armviz as av
from tests.support.onnx_models import (
    assert_matches_onnxruntime,
    assert_refused_alike,
    const,
    one_node,
    onnxruntime_outputs,
)
from tests.support.oracles import floats

ranks = pytest.mark.parametrize("spatial", [1, 2, 3])
SAME = [{"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"auto_pad": "VALID"}]


def integers(dtype, *shape):
    return np.random.default_rng(shape).integers(0, 60, shape).astype(dtype)


def geometries(spatial):
    pads = [1, 0, 1][:spatial] + [0, 1, 1][:spatial]
    explicit = [{"pads": pads}, {"pads": pads, "dilations": [2, 1, 2][:spatial]}]
    for strides in ([1, 1, 1], [2, 2, 1]):
        yield from ({"strides": strides[:spatial], **each} for each in (*explicit, *SAME))


@ranks
@pytest.mark.parametrize("group", [1, 2, 4])
def test_conv(spatial, group):
    x, weights = floats(2, 4, *(7, 6, 5)[:spatial]), floats(8, 4 // group, *(3, 2, 2)[:spatial])
    for geometry in geometries(spatial):
        assert_matches_onnxruntime("Conv", x, const(weights), floats(8), group=group, **geometry)


@ranks
@pytest.mark.parametrize("group", [1, 2, 4])
def test_conv_transpose(spatial, group):
    x, weights = floats(2, 4, *(4, 3, 2)[:spatial]), floats(4, 3, *(3, 2, 2)[:spatial])
    twos = {"strides": [2] * spatial}
    for geometry in (
        *geometries(spatial),
        {"output_padding": [1] * spatial, "pads": [1] * 2 * spatial, **twos},
        {"output_shape": [8, 5, 4][:spatial], **twos},
        {"output_shape": [8, 5, 4][:spatial], "auto_pad": "SAME_UPPER", **twos},
    ):
        bias = floats(3 * group)
        assert_matches_onnxruntime("ConvTranspose", x, weights, bias, group=group, **geometry)


@ranks
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("MaxPool", {"outputs": 2}),
        ("MaxPool", {"outputs": 2, "storage_order": 1}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
    ],
)
def test_pool(spatial, ceil_mode, name, settings):
    x, kernel = floats(2, 3, *(7, 6, 5)[:spatial]).round(), [3, 2, 2][:spatial]
    for geometry in geometries(spatial):
        if not (ceil_mode and "dilations" in geometry and "count_include_pad" in settings):
            assert_matches_onnxruntime(
                name, x, kernel_shape=kernel, ceil_mode=ceil_mode, **settings, **geometry
            )


@pytest.mark.parametrize(
    "coordinates",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "linear"},
        {"mode": "cubic", "exclude_outside": 1},
        *({"nearest_mode": mode} for mode in ("floor", "ceil", "round_prefer_ceil")),
        {},
    ],
)
def test_resize(coordinates, settings):
    x, settings = floats(1, 2, 10, 6), {"coordinate_transformation_mode": coordinates, **settings}
    for targets in (
        (const(np.float32([1, 1, 0.7, 2])),),
        (np.float32([1, 1, 1.25, 0.6]),),
        (None, const(np.int64([1, 2, 23, 1]))),
        (None, np.int64([1, 2, 15, 14])),
    ):
        assert_matches_onnxruntime("Resize", x, None, *targets, **settings)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_older_resizes(mode):
    x = floats(1, 2, 7, 5)
    assert_matches_onnxruntime("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7)
    assert_matches_onnxruntime("Resize", x, np.float32([1, 1, 0.6, 2.5]), mode=mode, opset=10)


def test_clip():
    assert_matches_onnxruntime("Clip", floats(9), min=-0.5, opset=7)
    assert_matches_onnxruntime("Clip", floats(9), None, const(np.float32(0.5)))
    assert_matches_onnxruntime("Clip", np.int64([-4, 2**53 + 1]), const(np.int64(0)))


@pytest.mark.parametrize("spatial", [1, 2])
def test_qlinear_conv_with_per_channel_scales(spatial):
    x = integers(np.uint8, 1, 4, *[6] * spatial), np.float32(0.125), np.uint8(20)
    scales = np.float32([0.03, 0.02, 0.01, 0.04])
    weights = integers(np.uint8, 4, 2, *[3] * spatial), scales, np.uint8([30] * 4)
    output = np.float32(0.37), np.uint8(128)
    bias = integers(np.int32, 4)
    assert_matches_onnxruntime(
        "QLinearConv", *x, *weights, *output, bias, group=2, pads=[1] * 2 * spatial
    )


def test_matmul_integer_is_exact_past_float32():
    x, y = np.full((2, 3, 1001), 255, np.uint8), np.full((1001, 2), 253, np.uint8)
    assert_matches_onnxruntime("MatMulInteger", x, y, None, np.uint8([0, 4]))


@pytest.mark.parametrize("channels", [28, 29], ids=["within float32", "past it"])
def test_conv_integer_is_exact_on_either_side_of_float32(channels):
    full = np.full((1, channels, 3, 3), 255, np.uint8)
    model, feeds = one_node("ConvInteger", full, full)
    (sums,) = av.load(model).run(feeds).outputs.values()
    assert sums.item() == 255 * 255 * 9 * channels


def test_matmul_integer_stays_exact_when_only_a_zero_point_changes():
    graph = av.Graph(dialect="ONNX")
    x, y = np.full((1, 1001), 255, np.uint8), np.full((1001, 1), 255, np.uint8)
    zero = graph.input("zero", av.TensorInfo((1,), "Unsigned8"))
    graph.add(av.layers.IntegerMatMul(), x, y, weights_zero_point=zero, name="sums")
    sums = [graph.run({"zero": [point]})["sums"].item() for point in (254, 0)]
    assert sums == [255 * 1001, 255 * 255 * 1001]


def test_the_average_that_the_oracles_dispute_is_refused():
    settings = {"kernel_shape": [3], "dilations": [2], "ceil_mode": 1, "count_include_pad": 1}
    model, _ = one_node("AveragePool", floats(1, 1, 8), strides=[2], **settings)
    (warning,) = av.load(model).validate().warnings
    assert "divide by different counts" in warning.message


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_a_stride_longer_than_the_transposed_kernel_gives_the_runtimes_size_and_a_warning(auto_pad):
    operands = floats(1, 1, 3, 4), const(floats(1, 2, 2, 3))
    model, feeds = one_node("ConvTranspose", *operands, strides=[3, 2], auto_pad=auto_pad)
    graph, expected = av.load(model), onnxruntime_outputs(model, feeds)["y0"]
    np.testing.assert_allclose(graph.run(feeds).outputs["y0"], expected, atol=1e-6, strict=True)
    assert [found.code for found in graph.validate()] == ["runtime-departs"]


def test_output_padding_as_long_as_the_stride_is_refused():
    operands = floats(1, 1, 3), const(floats(1, 1, 3))
    described = one_node("ConvTranspose", *operands, strides=[2], output_padding=[2])
    assert_refused_alike(*described, "less than the stride")


def test_a_global_lp_pool_takes_a_negative_power():
    assert_matches_onnxruntime("GlobalLpPool", floats(1, 2, 3), p=-2)


def test_onnx_runtime_mishandles_dilations_with_same():
    x, window = np.ones((1, 1, 7), np.float32), {"dilations": [2], "auto_pad": "SAME_UPPER"}
    model, feeds = one_node("MaxPool", x, kernel_shape=[3], **window)
    assert onnxruntime_outputs(model, feeds)["y0"].shape == (1, 1, 5)
    assert [found.code for found in av.load(model).validate()] == ["runtime-departs"]
    model, feeds = one_node("Conv", x, x[..., :3], **window)
    with pytest.raises(Exception, match="Dilation not supported"):
        onnxruntime_outputs(model, feeds)
    assert [found.code for found in av.load(model).validate("onnxruntime")] == ["no-kernel"]
