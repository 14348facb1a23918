"""Operators and options that LiteRT's reference kernels lack, or that few models use."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import armviz as av
from tests.support.comparing import relative_error
from tests.support.onnx_models import one_node, onnxruntime_outputs
from tests.support.oracles import uniform_source
from tests.support.tflite_models import (
    assert_matches_litert,
    const,
    litert_outputs,
    one_operator,
    options,
    quantized,
)

RNG = np.random.default_rng(0)
reals = uniform_source(0)


def result(data, feeds):
    graph = av.load(data)
    assert not graph.validate().errors
    return graph.run(feeds).outputs["y0"]


@pytest.mark.parametrize(("padding", "shape"), [(1, (1, 8, 12, 2)), (2, (1, 9, 13, 2))])
def test_mediapipe_transposed_convolution_against_xnnpack(padding, shape):
    operands = reals(1, 4, 6, 3), const(reals(2, 3, 3, 3)), const(reals(2))
    described = {"options": np.int32([padding, 2, 2]).tobytes(), "outputs": av.TensorInfo(shape)}
    data, feeds = one_operator("Convolution2DTransposeBias", *operands, **described)
    interpreter = Interpreter(model_content=data)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], feeds["x0"])
    interpreter.invoke()
    expected = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    np.testing.assert_allclose(result(data, feeds), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["Max", "Average"])
def test_three_dimensional_pools_against_onnx_runtime(kind):
    x, window, strides = reals(1, 2, 4, 5, 6), [2, 3, 2], [1, 2, 2]
    node = one_node(f"{kind}Pool", x, kernel_shape=window, strides=strides, auto_pad="SAME_UPPER")
    settings = {"padding": "SAME", "ksize": [1, *window, 1], "strides": [1, *strides, 1]}
    last = np.moveaxis(x, 1, -1)
    pooled = result(*one_operator(f"{kind}Pool3D", last, options=settings))
    np.testing.assert_allclose(
        np.moveaxis(pooled, -1, 1), onnxruntime_outputs(*node)["y0"], atol=1e-6
    )


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ((np.float32([-1, 2]), np.float32([7])), [0, 2, 6]),
        ([quantized(np.uint8(stored), 0.5, 10) for stored in ([8, 14], [24])], [10, 14, 22]),
    ],
)
def test_a_fused_activation_on_concatenation_runs_once_it_is_a_layer(parts, expected):
    relu6 = options("Concatenation", fused_activation_function="RELU6")
    data, feeds = one_operator("CONCATENATION", *parts, options=relu6)
    graph = av.load(data)
    (error,) = graph.validate().errors
    graph.apply(error.fixes[0])
    assert graph.run(feeds)["y0"].tolist() == expected


@pytest.mark.parametrize("iou", [0.1, 0.5])
@pytest.mark.parametrize("version", [4, 5])
def test_non_max_suppression(version, iou):
    limits = [np.int32(12), np.float32(iou), np.float32(-0.2), np.float32(0)][: version - 1]
    outputs = ["Signed32", "Float32", "Signed32"][:: 6 - version]
    operands = reals(20, 4), reals(20), *map(const, limits)
    assert_matches_litert(f"NON_MAX_SUPPRESSION_V{version}", *operands, outputs=outputs)


def signed_in_uint8(*shape):
    return const(quantized(RNG.integers(0, 255, shape).astype(np.uint8), 0.01))


@pytest.mark.parametrize(
    ("name", "operands", "settings"),
    [
        ("FULLY_CONNECTED", [reals(2, 4), signed_in_uint8(3, 4), const(reals(3))], None),
        (
            "CONV_2D",
            [reals(1, 3, 3, 4), signed_in_uint8(3, 1, 1, 4), const(reals(3))],
            options("Conv2D", stride_w=1, stride_h=1),
        ),
        ("EMBEDDING_LOOKUP", [np.int32([1, 0]), signed_in_uint8(3, 4)], None),
    ],
)
def test_early_dynamic_range_weights_are_signed(name, operands, settings):
    data, feeds = one_operator(name, *operands, options=settings, outputs="Float32")
    assert relative_error(result(data, feeds), litert_outputs(data, feeds)["y0"]) < 2e-2


def test_a_16_bit_softmax_of_8_bit_scores():
    scores = quantized(np.int8([[3, -20, 7]]), 0.05)
    finer = av.TensorInfo(None, "QSymmS16", 1 / 65536, -32768)
    assert_matches_litert("SOFTMAX", scores, options=options("Softmax", beta=1.0), outputs=finer)


def test_a_wide_integer_product_is_no_fault():
    x = quantized(np.int8([[1, 2], [3, 4]]), 0.5)
    report = av.load(one_operator("BATCH_MATMUL", x, x, outputs="Signed32")[0]).validate()
    assert [found.code for found in report] == ["unsupported"]


def test_fake_quantization():
    settings = options("FakeQuant", min=-0.3, max=0.8, num_bits=8)
    assert_matches_litert("FAKE_QUANT", reals(50), options=settings)


def test_tensorflows_erf():
    values = result(*one_operator("FlexErf", np.float32([0, -1]), options=b"not a map"))
    assert values.tolist() == pytest.approx([0, -0.8427008])
