"""Activations, convolutions, pools, resizes and matrix products, against LiteRT."""

import numpy as np
import pytest

import armviz as av
from tests.support.oracles import floats
from tests.support.tflite_models import (
    assert_matches_litert,
    const,
    litert_outputs,
    one_operator,
    options,
    quantized,
)

paddings = pytest.mark.parametrize("padding", ["SAME", "VALID"])


def integers(dtype, *shape, most=100):
    return np.random.default_rng(shape).integers(-most, most, shape).astype(dtype)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, None) for name in ("LOGISTIC", "TANH", "RELU", "ELU", "HARD_SWISH")),
        *((name, None) for name in ("RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")),
        *(("LEAKY_RELU", options("LeakyRelu", alpha=alpha)) for alpha in (0.2, 0, -1, 3)),
        *(("GELU", options("Gelu", approximate=flag)) for flag in (False, True)),
    ],
)
def test_activation(name, settings):
    assert_matches_litert(name, floats(5, 40) * 4, options=settings)


@paddings
@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (3, 1), (1, 2), (2, 2)])
@pytest.mark.parametrize(
    ("name", "table", "weights"),
    [
        ("CONV_2D", "Conv2D", (8, 3, 2, 4)),
        ("CONV_2D", "Conv2D", (8, 1, 1, 4)),
        ("CONV_2D", "Conv2D", (8, 2, 3, 2)),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 4, 8)),
    ],
)
def test_convolution(name, table, weights, stride, dilation, padding):
    settings = options(
        table,
        padding=padding,
        stride_w=stride,
        stride_h=2,
        dilation_w_factor=dilation,
        dilation_h_factor=3 - dilation,
        fused_activation_function="RELU6",
        **({"depth_multiplier": 2} if "Depth" in table else {}),
    )
    operands = floats(2, 9, 10, 4), const(floats(*weights)), const(floats(8))
    assert_matches_litert(name, *operands, options=settings)


@pytest.mark.parametrize(("dtype", "bias_type"), [(np.int8, np.int32), (np.int16, np.int64)])
def test_convolution_with_per_channel_weights(dtype, bias_type):
    scales = np.float32([0.01, 0.02, 0.005])
    x = quantized(integers(dtype, 1, 6, 5, 2), 0.5, -7 if dtype is np.int8 else 0)
    weights = quantized(integers(np.int8, 3, 3, 3, 2), scales, axis=0)
    bias = quantized(integers(bias_type, 3, most=5000), scales * 0.5, axis=0)
    settings = options("Conv2D", padding="SAME", stride_w=1, stride_h=1)
    output = av.TensorInfo(None, x.info.dtype, 2.0, x.info.offset)
    assert_matches_litert(
        "CONV_2D", x, const(weights), const(bias), options=settings, outputs=output
    )


def test_same_convolution_follows_an_edit_of_its_stride():
    def model(stride):
        settings = options("Conv2D", padding="SAME", stride_w=stride, stride_h=1)
        operands = floats(1, 5, 8, 2), const(floats(3, 3, 3, 2)), const(floats(3))
        return one_operator("CONV_2D", *operands, options=settings)

    data, feeds = model(1)
    graph = av.load(data)
    graph.edit("y0", stride_x=3)
    expected = litert_outputs(*model(3))["y0"]
    np.testing.assert_allclose(graph.run(feeds).outputs["y0"], expected, atol=1e-5)


@paddings
def test_convolution_3d(padding):
    settings = options(
        "Conv3D", padding=padding, stride_d=2, stride_h=1, stride_w=3, dilation_h_factor=2
    )
    operands = floats(1, 5, 6, 7, 2), const(floats(2, 3, 2, 2, 3)), const(floats(3))
    assert_matches_litert("CONV_3D", *operands, options=settings)


@pytest.mark.parametrize("held", [const, np.asarray])
@pytest.mark.parametrize(
    ("padding", "size"),
    [("SAME", (6, 12)), ("SAME", (5, 10)), ("VALID", (7, 11)), ("VALID", (8, 13))],
)
def test_transposed_convolution(padding, size, held):
    settings = options("TransposeConv", padding=padding, stride_h=2, stride_w=3)
    operands = held(np.int32([1, *size, 5])), const(floats(5, 3, 2, 2)), floats(1, 3, 4, 2)
    assert_matches_litert(
        "TRANSPOSE_CONV", *operands, const(floats(5)), options=settings, outputs=np.float32
    )


def test_transposed_convolution_3d():
    settings = options("Conv3D", padding="SAME", stride_d=1, stride_h=2, stride_w=2)
    operands = const(np.int32([1, 2, 6, 7, 3])), const(floats(2, 3, 3, 3, 2)), floats(1, 2, 3, 4, 2)
    assert_matches_litert("CONV_3D_TRANSPOSE", *operands, options=settings, outputs=np.float32)


@paddings
@pytest.mark.parametrize(
    ("name", "x"),
    [
        *((name, floats(2, 7, 8, 3)) for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")),
        ("MAX_POOL_2D", quantized(integers(np.int8, 1, 7, 8, 3), 0.1, 5)),
        ("AVERAGE_POOL_2D", quantized(integers(np.int8, 1, 7, 8, 3), 0.1, 5)),
    ],
)
def test_pool(name, x, padding):
    settings = options(
        "Pool2D",
        padding=padding,
        stride_h=2,
        stride_w=3,
        filter_height=2,
        filter_width=5,
        fused_activation_function="RELU_N1_TO_1",
    )
    assert_matches_litert(name, x, options=settings)


@pytest.mark.parametrize("flags", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
@pytest.mark.parametrize("held", [const, np.asarray])
@pytest.mark.parametrize(
    ("name", "table"),
    [("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")],
)
def test_resize(name, table, held, flags):
    size = held(np.int32([9, 4]))
    assert_matches_litert(name, floats(1, 4, 7, 2), size, options=options(table, **flags))


@pytest.mark.parametrize(
    ("shape", "keep"), [((2, 3, 6), True), ((2, 3, 6), False), ((4, 3), False), ((6,), False)]
)
def test_fully_connected(shape, keep):
    settings = options("FullyConnected", keep_num_dims=keep, fused_activation_function="RELU")
    operands = floats(*shape), const(floats(5, 6)), const(floats(5))
    assert_matches_litert("FULLY_CONNECTED", *operands, options=settings)


def test_batch_matmul_adjoint_means_transpose():
    settings = options("BatchMatMul", adj_x=True, adj_y=True)
    assert_matches_litert("BATCH_MATMUL", floats(2, 1, 4, 3), floats(3, 5, 4), options=settings)
