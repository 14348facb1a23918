"""Operators and options that LiteRT's reference kernels lack, or that few models use."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import armviz as av
from tests.support.onnx_models import one_node, onnxruntime_outputs
from tests.support.tflite_models import (
    assert_matches_litert,
    const,
    one_operator,
    options,
    quantized,
)

RNG = np.random.default_rng(0)


def reals(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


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


def test_a_fused_activation_on_concatenation():
    relu6 = options("Concatenation", fused_activation_function="RELU6")
    parts = np.float32([-1, 2]), np.float32([7])
    assert result(*one_operator("CONCATENATION", *parts, options=relu6)).tolist() == [0, 2, 6]
    parts = (quantized(np.uint8(stored), 0.5, 10) for stored in ([8, 14], [24]))
    assert result(*one_operator("CONCATENATION", *parts, options=relu6)).tolist() == [10, 14, 22]


@pytest.mark.parametrize("iou", [0.1, 0.5])
@pytest.mark.parametrize("version", [4, 5])
def test_non_max_suppression(version, iou):
    limits = [np.int32(12), np.float32(iou), np.float32(-0.2), np.float32(0)][: version - 1]
    outputs = ["Signed32", "Float32", "Signed32"][:: 6 - version]
    operands = reals(20, 4), reals(20), *map(const, limits)
    assert_matches_litert(f"NON_MAX_SUPPRESSION_V{version}", *operands, outputs=outputs)
