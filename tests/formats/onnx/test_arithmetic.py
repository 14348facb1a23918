"""Against ONNX Runtime: the older opsets and mixed cases that ONNX's backend suite leaves out."""

import numpy as np
import pytest
from onnx import TensorProto

import armviz as av
from tests.support.onnx_models import assert_matches_onnxruntime, const, one_node

X = np.random.default_rng(0).normal(0, 3, (2, 4, 3, 5)).astype(np.float32)
ROW, CHANNELS = np.float32([-2.5, 0.5, 1.5, 3, 1]), np.float32([0.5, 1, 2, 3])
WHOLE, DIVISORS = np.int64(X * 10), np.int64([-3, 2, 5, 7, 1])


@pytest.mark.parametrize("name", ["Add", "Sub", "Mul", "Div", "Greater", "Less", "PRelu"])
def test_binary_in_opset_7(name):
    assert_matches_onnxruntime(name, X, const(ROW), opset=7)


@pytest.mark.parametrize("name", ["Add", "Div", "Mod", "Max", "Equal", "BitwiseXor"])
def test_large_integers_stay_exact(name):
    assert_matches_onnxruntime(name, WHOLE + 2**55, DIVISORS)


@pytest.mark.parametrize("name", ["Sum", "Max", "Min", "Mean"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_variadic_inputs_broadcast(name, count):
    assert_matches_onnxruntime(name, *[ROW, X, CHANNELS.reshape(4, 1, 1)][:count], opset=8)


@pytest.mark.parametrize(
    ("base", "exponent"), [(X, abs(DIVISORS)), (abs(WHOLE), np.float32([0.5])), (X, np.float32(2))]
)
def test_pow_with_mixed_types(base, exponent):
    assert_matches_onnxruntime("Pow", base, const(exponent))


@pytest.mark.parametrize("name", ["Erf", "Round", "Sign", "Reciprocal", "Floor", "IsNaN"])
def test_unary_on_a_scalar_and_a_tensor(name):
    assert_matches_onnxruntime(name, np.array(2.5, np.float32))
    assert_matches_onnxruntime(name, X)


def test_where_broadcasts_all_three():
    assert_matches_onnxruntime("Where", ROW > 0, WHOLE, const(np.int64(-1)))


@pytest.mark.parametrize("to", ["INT32", "INT8", "BOOL", "FLOAT16", "DOUBLE"])
def test_cast(to):
    assert_matches_onnxruntime("Cast", X, to=getattr(TensorProto, to))
    assert_matches_onnxruntime("Cast", WHOLE * 9, to=getattr(TensorProto, to))


@pytest.mark.parametrize(
    ("scale", "zero_point", "opset"),
    [(np.float32(0.5), np.uint8(3), 10), (CHANNELS / 32, np.int8([-9, 0, 1, 9]), 13)],
)
def test_linear_quantization(scale, zero_point, opset):
    held, ties = (const(scale), const(zero_point)), np.round(X * 4) / 4
    assert_matches_onnxruntime("QuantizeLinear", ties, *held, opset=opset)
    stored = WHOLE.astype(zero_point.dtype)
    assert_matches_onnxruntime("DequantizeLinear", stored, *held, opset=opset)


def test_dynamic_quantization():
    assert_matches_onnxruntime("DynamicQuantizeLinear", X, outputs=3)


@pytest.mark.parametrize(
    "name", ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]
)
def test_reductions_with_axes_as_attribute_and_input(name):
    name, x = f"Reduce{name}", abs(X) / 3
    assert_matches_onnxruntime(name, x, axes=[0, -1], keepdims=0, opset=11)
    assert_matches_onnxruntime(name, x, const(np.int64([1, 2])))
    assert_matches_onnxruntime(name, x, np.int64([3]), keepdims=0)


def test_integer_mean_truncates():
    assert_matches_onnxruntime("ReduceMean", np.int32(WHOLE), const(np.int64([2])))


def test_top_k_with_k_as_attribute_and_input():
    assert_matches_onnxruntime("TopK", X, k=2, axis=1, outputs=2, opset=9)
    assert_matches_onnxruntime("TopK", WHOLE % 3, const(np.int64([3])), largest=0, outputs=2)


@pytest.mark.parametrize("name", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [7, 11, 13])
def test_scores_are_flattened_before_opset_13(name, opset):
    assert_matches_onnxruntime(name, X, opset=opset)
    assert_matches_onnxruntime(name, X, axis=2, opset=opset)


@pytest.mark.parametrize(
    "x", [X[:, :, 0, 0].copy(), X[:, :, 0].copy(), X, X[..., None]], ids=np.ndim
)
def test_batch_normalization_of_any_rank(x):
    held = map(const, (CHANNELS, -CHANNELS, CHANNELS[::-1].copy(), CHANNELS**2))
    assert_matches_onnxruntime("BatchNormalization", x, *held, momentum=0.5, opset=9)


@pytest.mark.parametrize("x", [X[:, :, 0, 0].copy(), X[:, :, 0].copy(), X], ids=np.ndim)
def test_batch_normalization_by_the_batchs_own_statistics(x):
    held = map(const, (CHANNELS, -CHANNELS, CHANNELS[::-1].copy(), CHANNELS**2))
    settings = {"momentum": 0.7, "training_mode": 1, "outputs": 3}
    assert_matches_onnxruntime("BatchNormalization", x, *held, **settings)


def test_a_running_mean_does_not_broadcast():
    held = map(const, (CHANNELS, CHANNELS, CHANNELS[:1], CHANNELS))
    model, _ = one_node("BatchNormalization", X, *held, training_mode=1, outputs=3)
    (error,) = av.load(model).validate().errors
    assert f"its mean must be {len(CHANNELS)}, but is 1" in error.message


def test_normalizations():
    scale, bias = const(CHANNELS), const(-CHANNELS)
    assert_matches_onnxruntime("InstanceNormalization", X[:, :, 0].copy(), scale, bias)
    assert_matches_onnxruntime("GroupNormalization", X, scale, bias, num_groups=2)
    assert_matches_onnxruntime("LayerNormalization", X, const(ROW), outputs=3)
    assert_matches_onnxruntime("LayerNormalization", X, const(ROW), stash_type=1, opset=12)
    assert_matches_onnxruntime("SimplifiedLayerNormalization", X, const(ROW))
    assert_matches_onnxruntime("LpNormalization", X, axis=1, p=1)
    assert_matches_onnxruntime("LRN", X, size=3, alpha=0.5)


@pytest.mark.parametrize(
    ("name", "operands", "settings", "named"),
    [
        ("BatchNormalization", (X, *[CHANNELS] * 4), {"training_mode": 1}, "training_mode"),
        ("BatchNormalization", (X, *[X[0]] * 4), {"spatial": 0, "opset": 7}, "spatial"),
        ("Add", (X, CHANNELS), {"broadcast": 1, "axis": 1, "opset": 6}, "axis"),
        ("IsInf", (X,), {"detect_negative": 0, "detect_positive": 0}, "neither"),
    ],
)
def test_what_is_not_implemented_is_named(name, operands, settings, named):
    model, _ = one_node(name, *operands, **settings)
    assert any(named in found.message for found in av.load(model).validate().warnings)


def test_batch_normalization_takes_a_vector_as_one_channel():
    learned = np.float32([[2], [0.5], [-1], [4]])
    assert_matches_onnxruntime("BatchNormalization", np.float32([1, 2, 3]), *learned)
    model, _ = one_node("BatchNormalization", np.float32([1, 2, 3]), *learned.repeat(3, 1))
    assert "one value for each channel, 1" in av.load(model).validate().errors[0].message
