"""ONNX Runtime's own operators, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper

import armviz as av
from tests.support.comparing import relative_error
from tests.support.onnx_models import const, one_node, onnxruntime_outputs
from tests.support.oracles import uniform_source

RNG = np.random.default_rng(0)
reals = uniform_source(0)


def stored(*shape, dtype=np.uint8):
    return (RNG.integers(0, 120, shape) - (60 if dtype is np.int8 else 0)).astype(dtype)


def coding(scale, zero_point, dtype=np.uint8):
    return const(np.array(scale, np.float32)), const(np.array(zero_point, dtype))


def encoded(*shape):
    return stored(*shape), *coding(0.04, 50)


def both_results(name, *operands, **described):
    model, feeds = one_node(name, *operands, **described)
    model.graph.node[0].domain = "com.microsoft"
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    if len(model.graph.output) == 4:  # The statistics of a normalization serve only training.
        del model.graph.output[1:3]
        model.graph.node[0].output[1:3] = ["", ""]
    graph = av.load(model)
    assert not graph.validate().errors + graph.validate().warnings
    outputs = graph.run(feeds).outputs
    for output, expected in onnxruntime_outputs(model, feeds).items():
        assert (outputs[output].shape, outputs[output].dtype) == (expected.shape, expected.dtype)
        yield outputs[output], expected


OUT, IMAGE = coding(0.05, 100), (1, 3, 5, 6)
WEIGHTS = const(stored(4, 3, dtype=np.int8))
COLUMNS = coding([0.01, 0.02, 0.03], [0, 0, 0], np.int8)
QUANTIZED = [
    ("QLinearAdd", [*encoded(2, 3), *encoded(3), *OUT], {}),
    ("QLinearAdd", [stored(5, dtype=np.int8), *coding(0.1, -3, np.int8)] * 2 + [OUT[0]], {}),
    ("QLinearMul", [*encoded(2, 3), *encoded(2, 1), *OUT], {}),
    ("QLinearSigmoid", [*encoded(9), *coding(1 / 256, 0)], {}),
    ("QLinearLeakyRelu", [*encoded(9), *OUT], {"alpha": 0.3}),
    ("QLinearGlobalAveragePool", [*encoded(*IMAGE), *OUT], {"channels_last": 0}),
    ("QLinearAveragePool", [*encoded(*IMAGE), *OUT], {"kernel_shape": [3, 2], "pads": [1] * 4}),
    (
        "QLinearAveragePool",
        [*encoded(*IMAGE), *OUT],
        {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1},
    ),
    ("QLinearConcat", [*OUT, *encoded(2, 3), *encoded(2, 1)], {"axis": -1}),
    ("QLinearWhere", [reals(6) > 0, *encoded(6), *encoded(6), *OUT], {}),
    ("QGemm", [*encoded(2, 4), WEIGHTS, *COLUMNS, np.int32([900, -900, 5]), *OUT], {"alpha": 0.5}),
]
REAL = [
    ("QGemm", [*encoded(2, 4), stored(3, 4, dtype=np.int8), *COLUMNS], {"transB": 1}),
    ("DynamicQuantizeMatMul", [reals(2, 5, 4), WEIGHTS, *COLUMNS, reals(3)], {}),
    ("MatMulIntegerToFloat", [stored(2, 4), WEIGHTS, OUT[0], COLUMNS[0], OUT[1], COLUMNS[1]], {}),
    ("FusedConv", [reals(*IMAGE), reals(2, 3, 3, 3), reals(2)], {"activation": "Relu"}),
    (
        "FusedConv",
        [reals(*IMAGE), reals(3, 3, 1, 1), reals(3), reals(*IMAGE)],
        {"activation": "Clip", "activation_params": [-1.0, 2.0]},
    ),
    (
        "FusedGemm",
        [reals(2, 4), reals(3, 4), reals(3)],
        {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.3},
    ),
    ("FusedMatMul", [reals(2, 4, 3), reals(2, 4, 5)], {"transA": 1, "alpha": 0.25}),
    ("FusedMatMul", [reals(2, 3, 4), reals(5, 4)], {"transB": 1, "transBatchA": 0}),
    ("Gelu", [reals(2, 3)], {}),
    ("BiasGelu", [reals(2, 3), reals(3)], {}),
    ("FastGelu", [reals(2, 3), reals(3)], {}),
    ("QuickGelu", [reals(2, 3)], {}),
    ("SkipLayerNormalization", [reals(1, 2, 4), reals(1, 2, 4), *reals(3, 4)], {"outputs": 4}),
    ("SkipSimplifiedLayerNormalization", [reals(1, 2, 4), reals(1, 2, 4), *reals(2, 4)], {}),
    (
        "MatMulNBits",
        [reals(2, 40), const(stored(5, 3, 8)), const(reals(15))],
        {"K": 40, "N": 5, "bits": 4, "block_size": 16},
    ),
    (
        "MatMulNBits",
        [reals(2, 40), *map(const, (stored(5, 3, 8), reals(15), stored(10))), None, reals(5)],
        {"K": 40, "N": 5, "bits": 4, "block_size": 16},
    ),
]


@pytest.mark.parametrize(("name", "operands", "attributes"), QUANTIZED)
def test_a_quantized_result_is_within_a_step(name, operands, attributes):
    for actual, expected in both_results(name, *operands, **attributes):
        assert np.abs(actual.astype(int) - expected).max() <= 1


@pytest.mark.parametrize(("name", "operands", "attributes"), REAL)
def test_a_real_result(name, operands, attributes):
    for actual, expected in both_results(name, *operands, **attributes):
        assert relative_error(actual, expected) < 1e-5


def test_a_refused_operator_leaves_none_of_its_steps():
    model, _ = one_node("BiasGelu", reals(3), np.float16([1, 2, 3]))
    model.graph.node[0].domain = "com.microsoft"
    assert [each.layer.kind for each in av.load(model)] == ["Input", "Input", "StandIn"]


def test_qgemm_with_an_output_scale_but_no_zero_point_gives_floats():
    scale, zero = const(np.float32(0.5)), const(np.uint8(1))
    a, b = np.uint8([[1, 2], [30, 4]]), const(np.uint8([[1, 7], [3, 9]]))
    operands = a, scale, zero, b, scale, zero, None, const(np.float32(0.3))
    ((actual, expected),) = both_results("QGemm", *operands)
    np.testing.assert_allclose(actual, expected, rtol=1e-6)
