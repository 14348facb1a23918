"""Each rule of `port` keeps the results of the model's own runtime."""

import numpy as np
import pytest
from onnx import TensorProto

import armviz as av
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.porting import tflite as sweep
from scripts.sweeps.porting.judging import difference, feeds_for
from scripts.sweeps.tflite.seeds import SEEDS
from tests.support.onnx_models import const, one_node, onnxruntime_outputs

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def weights(*shape):
    return const(floats(*shape))


def longs(*values):
    return const(np.int64(values))


def case(operator, *operands, **described):
    return pytest.param(operator, operands, described, id=operator)


X, IMAGE, STEPS = floats(2, 3, 4), floats(1, 4, 5, 6), floats(3, 2, 4)
ODD = np.float32([0, -0.5, 0.5, 1.5, 2.5, -3.5, np.inf, -np.inf, np.nan])
FINITE = np.float32([*ODD[:6], 2**23 - 0.5, 1e9])
WHOLE = np.int64([[-7, 7, 2**30 + 1], [2**30, -1, 0]])
BYTES = RANDOM.integers(200, 256, (2, 601), np.uint8)
TRUTH = X > 0
BOTH_WAYS = {"direction": "bidirectional", "hidden_size": 2}
ACTIVATIONS = ["Celu", "Gelu", "HardSigmoid", "Mish", "Selu", "Shrink", "Softplus", "Softsign"]
FUNCTIONS = ["Cos", "Cosh", "Erf", "Reciprocal", "Sign", "Sinh", "ThresholdedRelu", "Hardmax"]
REDUCTIONS = ["ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceMean", "ReduceSumSquare"]

CASES = [
    *(case(name, X * 3) for name in ACTIVATIONS + FUNCTIONS),
    *(case(name, floats(2, 1, 3, 2, 2), longs(-1, 2)) for name in REDUCTIONS),
    *(case(name, WHOLE, WHOLE[::-1]) for name in ("Equal", "Greater", "LessOrEqual", "Max")),
    case("Gelu", X, approximate="tanh"),
    case("Round", FINITE),
    case("IsNaN", ODD),
    case("IsInf", ODD),
    case("Less", X, floats(4)),
    case("Xor", TRUTH, TRUTH[0]),
    case("Not", TRUTH),
    case("Where", np.arange(9) % 2 == 0, ODD, const(np.float32(7))),
    case("Cast", ODD, to=TensorProto.BOOL),
    case("Cast", WHOLE, to=TensorProto.INT8),
    case("Mod", WHOLE, longs(2, -3, 5)),
    case("Abs", WHOLE),
    case("ReduceMax", WHOLE, longs(1)),
    case("ArgMax", np.int32([[2**30, 2**30 + 1, 2**30 + 1]]), axis=1, select_last_index=1),
    case("CumSum", X, const(np.int64(-1)), reverse=1, exclusive=1),
    case("Mean", X, X[0], X[1, 0]),
    case("Pow", abs(X), const(np.int64(3))),
    case("Add", floats(2, 1, 2, 3, 1, 2), floats(3, 2, 2)),
    case("Softmax", floats(2, 1, 2, 3, 1, 2), axis=-3),
    case("Gemm", floats(3, 2), weights(4, 3), weights(2, 1), transA=1, transB=1, alpha=2.0),
    case("MatMul", floats(2, 1, 3, 4), floats(5, 4, 2)),
    case("MatMul", floats(4), floats(2, 4, 3)),
    case("Einsum", X, floats(2, 4, 5), equation="bij,bjk->kb"),
    case("Conv", X, weights(5, 3, 2), weights(5), pads=[1, 0], strides=[2]),
    case("Conv", IMAGE, weights(6, 2, 3, 3), weights(6), group=2),
    case("Conv", IMAGE, weights(8, 1, 3, 2), weights(8), group=4, dilations=[1, 2]),
    case("ConvTranspose", IMAGE, weights(4, 3, 2, 2), weights(6), group=2, strides=[2, 1]),
    case("MaxPool", X, kernel_shape=[2]),
    case("AveragePool", IMAGE, kernel_shape=[2, 2], dilations=[2, 2], pads=[1, 1, 0, 0]),
    case("GlobalAveragePool", X),
    case("LayerNormalization", X, weights(3, 4), weights(3, 4), axis=1, outputs=3),
    case("InstanceNormalization", X, weights(3), weights(3)),
    case("GroupNormalization", IMAGE, weights(4), weights(4), num_groups=2),
    case("BatchNormalization", X, weights(3), weights(3), weights(3), const(abs(floats(3)))),
    case("LpNormalization", X),
    case("QuantizeLinear", FINITE, const(np.float32(1)), const(np.int8(1))),
    case("DequantizeLinear", np.uint8([[0, 9, 255]]), weights(3), const(np.uint8([1, 2, 3]))),
    case("DynamicQuantizeLinear", X, outputs=3),
    case("MatMulInteger", BYTES, const(BYTES.T), const(np.uint8(1)), const(np.uint8([0, 3]))),
    case("Attention", floats(2, 4, 3, 2), *floats(2, 2, 2, 3, 2), TRUTH[0, :, :3], opset=23),
    case("Attention", X, X, X, q_num_heads=2, kv_num_heads=2, is_causal=1, opset=23),
    case("Resize", IMAGE, None, None, longs(1, 4, 7, 9), mode="linear"),
    case("Resize", IMAGE, None, None, longs(1, 4, 7, 3), mode="cubic"),
    case("Resize", IMAGE, None, None, longs(1, 4, 8, 4), nearest_mode="ceil"),
    case("Transpose", WHOLE),
    case("Transpose", floats(2, 3, 2, 2, 1, 2, 2), perm=[6, 1, 0, 5, 3, 2, 4]),
    case("Squeeze", floats(1, 1)),
    case("Expand", floats(3, 1), longs(2, 1, 4)),
    case("Pad", X, longs(0, 1, 2, 0, -1, 1), mode="edge"),
    case("Pad", WHOLE, longs(1, 0, 0, 2), const(np.int64(-4))),
    case("Slice", floats(2, 2, 2, 2, 5), longs(3), longs(0), longs(-1), longs(-2)),
    case("DepthToSpace", floats(1, 8, 2, 3), blocksize=2, mode="CRD"),
    case("Trilu", X),
    case("ScatterND", X, const(np.int64([[1, 2], [0, 0]])), floats(2, 4)),
    case("Gather", X, np.int64([[-1, 0]]), axis=1),
    case("GatherND", X, np.int64([[[-1]], [[1]]]), batch_dims=1),
    case("GatherElements", X, np.int64([[[-1, 0]]]), axis=2),
    case("OneHot", np.int64([0, -1, 7]), const(np.int64(3)), const(np.float32([2, 5]))),
    case("RNN", STEPS, weights(2, 2, 4), weights(2, 2, 2), outputs=2, **BOTH_WAYS),
    *(
        case("GRU", STEPS, weights(2, 6, 4), weights(2, 6, 2), weights(2, 12), **settings)
        for settings in (BOTH_WAYS, BOTH_WAYS | {"linear_before_reset": 1, "outputs": 2})
    ),
    case(
        "LSTM",
        *(STEPS, weights(2, 8, 4), weights(2, 8, 2), weights(2, 16), None),
        *(floats(2, 2, 2), floats(2, 2, 2), weights(2, 6)),
        outputs=3,
        **BOTH_WAYS,
    ),
]


@pytest.mark.parametrize(("operator", "operands", "described"), CASES)
def test_the_saved_model_gives_onnx_runtimes_results(operator, operands, described):
    model, feeds = one_node(operator, *operands, **described)
    ported = av.port(av.load(model), "armnn")
    assert list(ported.validate("armnn").errors) == []
    saved = av.load(to_bytes(ported.snapshot(), ".armnn", validate))
    results = saved.run(feeds_for(saved, feeds)).outputs
    for name, wanted in onnxruntime_outputs(model, feeds).items():
        tolerance = 2e-6 * (wanted.dtype.kind == "f")
        np.testing.assert_allclose(results[name].ravel(), wanted.ravel(), tolerance, tolerance)


def test_a_slice_of_the_tflite_sweep():
    """With armviz's run of the saved file in place of Arm NN's."""
    cases = [sweep.make_case(np.random.default_rng([3, n]), n) for n in range(0, len(SEEDS), 3)]
    ported = [each for each in cases if not each.obstacle]
    assert len(ported) > len(cases) / 2
    for each in ported:
        results = av.load(each.model).run(each.feeds).outputs
        assert difference(each, each.expected, results) is None, each.about
