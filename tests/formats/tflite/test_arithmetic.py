"""Elementwise operators, conversions, reductions and normalizations against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import armviz as av
from armviz import TensorInfo
from tests.support.tflite_models import (
    assert_matches_litert,
    assert_outputs_match,
    const,
    one_operator,
    options,
    quantized,
)

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(0, 3, (2, 3, 4)).astype(np.float32)
ROW = np.float32([-2.5, 0.5, 1.5, 3])
WHOLE, DIVISORS = np.int32(X * 10), np.int32([-3, 2, 5, 7])


def stored(dtype, real=X):
    """Real values in a quantized type, with a scale that spans about ±12."""
    scale, offset = {"uint8": (0.1, 120), "int8": (0.1, -5), "int16": (0.0004, 0)}[dtype]
    return quantized(np.round(real / scale + offset).astype(dtype), scale, offset)


def wider(tensor, factor):
    info = tensor.info
    return TensorInfo(None, info.dtype, info.scale * factor, info.offset)


each_quantized_type = pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV"])
@pytest.mark.parametrize("activation", ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"])
def test_fused_arithmetic(name, activation):
    fused = options(name.title(), fused_activation_function=activation)
    assert_matches_litert(name, X, ROW, options=fused)
    assert_matches_litert(name, WHOLE, const(DIVISORS), options=fused)


@each_quantized_type
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
def test_quantized_arithmetic(name, dtype):
    x, fused = stored(dtype), options(name.title(), fused_activation_function="RELU6")
    assert_matches_litert(name, x, stored(dtype, ROW), outputs=wider(x, 1.7), options=fused)


@pytest.mark.parametrize(
    "name", ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]
)
def test_binary(name):
    assert_matches_litert(name, X, ROW)
    assert_matches_litert(name, WHOLE, DIVISORS)


@pytest.mark.parametrize(
    ("name", "operands"),
    [
        ("POW", (abs(X), ROW)),
        ("POW", (X, const(np.float32(3)))),
        ("POW", (WHOLE, np.int32([0, 1, 2, 4]))),
        ("ATAN2", (X, X[::-1].copy())),
        ("PRELU", (X, const(ROW))),
        ("ADD_N", (X, X * 2, -X)),
        ("BITWISE_XOR", (WHOLE, DIVISORS)),
        ("RIGHT_SHIFT", (WHOLE, abs(DIVISORS))),
        ("LOGICAL_AND", (X > 0, ROW > 0)),
        ("LOGICAL_OR", (X > 0, ROW > 0)),
        ("LOGICAL_NOT", (X > 0,)),
        ("ROUND", (ROW,)),
        *((name, (X,)) for name in ("ABS", "CEIL", "COS", "EXP", "FLOOR", "NEG", "SIGN", "SIN")),
        *((name, (abs(X),)) for name in ("LOG", "RSQRT", "SQRT", "SQUARE")),
        ("LOG_SOFTMAX", (X,)),
        ("L2_NORMALIZATION", (X,)),
    ],
)
def test_operators_without_options(name, operands):
    assert_matches_litert(name, *operands)


@pytest.mark.parametrize(
    "name", ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]
)
def test_comparisons(name):
    assert_matches_litert(name, WHOLE % 4, np.int32([0, 1, 2, 3]), outputs="Boolean")
    assert_matches_litert(name, stored("int8"), stored("int8", ROW), outputs="Boolean")


@pytest.mark.parametrize(
    ("name", "condition"),
    [("SELECT", X > 0), ("SELECT", np.array([True, False])), ("SELECT_V2", ROW > 0)],
)
def test_select(name, condition):
    assert_matches_litert(name, condition, X, -X, outputs="Float32")


@each_quantized_type
def test_quantize_and_dequantize(dtype):
    x = stored(dtype)
    assert_matches_litert("QUANTIZE", X * 3, outputs=wider(x, 1), steps=0)
    assert_matches_litert("QUANTIZE", x, outputs=wider(stored("int8"), 0.7))
    assert_matches_litert("DEQUANTIZE", x, outputs="Float32")


@each_quantized_type
def test_quantized_prelu(dtype):
    slopes = stored("uint8" if dtype == "uint8" else "int8", ROW / 4)
    assert_matches_litert("PRELU", stored(dtype), const(slopes))


def test_positions_ignore_a_stray_scale():
    output, chosen = TensorInfo(None, "Signed32", 0.1), options("ArgMax", output_type="INT32")
    assert_matches_litert("ARG_MAX", X, const(np.int32(1)), outputs=output, options=chosen)


def test_dequantize_weights():
    per_axis = quantized(np.int8(X * 10), [0.1, 0.2, 0.3], axis=1)
    assert_matches_litert("DEQUANTIZE", const(per_axis), outputs="Float32")
    assert_matches_litert("DEQUANTIZE", const(np.float16(X)), outputs="Float32")


@pytest.mark.parametrize(
    ("x", "to"),
    [(X, "int32"), (X, "bool"), (WHOLE, "uint8"), (X > 0, "float32"), (stored("uint8"), "float32")],
)
def test_cast(x, to):
    assert_matches_litert("CAST", x, outputs=to)


def test_bitcast():
    assert_matches_litert("BITCAST", X, outputs="int32")


@pytest.mark.parametrize("name", ["SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"])
@pytest.mark.parametrize("axes", [1, [0, -1], [2, -1], [0, 1, 2], []], ids=str)
def test_reductions(name, axes):
    assert_matches_litert(name, X, const(np.int32(axes)), options=options("Reducer"))
    kept = options("Reducer", keep_dims=True)
    assert_matches_litert(name, WHOLE % 5 - 2, np.int32(axes), options=kept)


@each_quantized_type
@pytest.mark.parametrize("name", ["SUM", "MEAN"])
def test_quantized_reductions(name, dtype):
    x, axes = stored(dtype), const(np.int32([1]))
    assert_matches_litert(name, x, axes, outputs=wider(x, 1.7), options=options("Reducer"))


@pytest.mark.parametrize("name", ["REDUCE_ANY", "REDUCE_ALL"])
def test_boolean_reductions(name):
    assert_matches_litert(name, X > 0, const(np.int32([0])), options=options("Reducer"))


@pytest.mark.parametrize("table", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize(
    ("axis", "dtype"), [(const(np.int32(1)), "int32"), (np.int64([-1]), "int64")]
)
def test_arg_min_max(table, axis, dtype):
    chosen = options(table, output_type=dtype.upper())
    assert_matches_litert(
        f"ARG_{table[3:].upper()}", WHOLE % 3, axis, outputs=dtype, options=chosen
    )


@pytest.mark.parametrize("k", [const(np.int32(2)), np.array(3, np.int32)])
def test_top_k(k):
    assert_matches_litert("TOPK_V2", np.round(X / 3), k, outputs=["float32", "int32"])


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumsum(exclusive, reverse):
    chosen = options("Cumsum", exclusive=exclusive, reverse=reverse)
    assert_matches_litert("CUMSUM", X, const(np.int32(-2)), options=chosen)


def test_softmax():
    chosen = options("Softmax", beta=0.7)
    assert_matches_litert("SOFTMAX", X, options=chosen)
    output = TensorInfo(None, "QAsymmS8", 1 / 256, -128)
    assert_matches_litert("SOFTMAX", stored("int8"), outputs=output, options=chosen)


@pytest.mark.parametrize(
    ("name", "scale", "offset"), [("LOG_SOFTMAX", 1 / 16, 127), ("L2_NORMALIZATION", 1 / 128, 0)]
)
def test_quantized_normalizations(name, scale, offset):
    assert_matches_litert(name, stored("int8"), outputs=TensorInfo(None, "QAsymmS8", scale, offset))


def test_local_response_normalization():
    chosen = options("LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.75)
    data, feeds = one_operator("LOCAL_RESPONSE_NORMALIZATION", X[None], options=chosen)
    # The default kernel is the oracle here: the reference one drops the window's last channel.
    interpreter = Interpreter(model_content=data)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, X[None])
    interpreter.invoke()
    assert_outputs_match(av.load(data), feeds, {"y0": interpreter.get_tensor(1)})
