import numpy as np
import pytest

import armviz as av
from tests.support.tflite_models import const, litert_outputs, one_operator, options, quantized

POOL = options("Pool2D", padding="VALID", stride_w=1, stride_h=1, filter_width=2, filter_height=1)
WINDOW = options("Conv2D", padding="VALID", stride_w=1, stride_h=1)


def activations(dtype):
    return quantized(np.arange(10, 90, 10, dtype).reshape(1, 2, 2, 2), 1 / 16)


def rescaled(name, dtype, scale=1 / 32):
    x = activations(dtype)
    operands, settings = {
        "CONCATENATION": ([x, x], options("Concatenation")),
        "PACK": ([x, x], options("Pack", values_count=2)),
        "PAD": ([x, const(np.ones((4, 2), np.int32))], None),
        "REDUCE_MAX": ([x, const(np.int32([1]))], options("Reducer")),
        "MEAN": ([x, const(np.int32([1]))], options("Reducer")),
        "MAXIMUM": ([x, x], None),
        "MAX_POOL_2D": ([x], POOL),
        "AVERAGE_POOL_2D": ([x], POOL),
        "SOFTMAX": ([x], options("Softmax", beta=1)),
        "L2_NORMALIZATION": ([x], options("L2Norm")),
    }.get(name, ([x], None))
    output = av.TensorInfo(None, x.info.dtype, scale)
    return one_operator(name, *operands, options=settings, outputs=output)


def biased(name, bias_scale):
    x, bias = activations("int8"), quantized(np.int32([300, -200]), bias_scale)
    shape, settings = ((2, 1, 1, 2), WINDOW) if name == "CONV_2D" else ((2, 2), None)
    weights = quantized(np.int8([1, 2, -3, 4]).reshape(shape), 0.25)
    output = av.TensorInfo(None, "QAsymmS8", 0.1)
    return one_operator(name, x, const(weights), const(bias), options=settings, outputs=output)


def assert_runs_as_litert(data, feeds, warnings):
    graph = av.load(data)
    assert [found.severity for found in graph.validate()] == ["Warning"] * warnings
    expected = litert_outputs(data, feeds)["y0"]
    np.testing.assert_allclose(graph.run(feeds)["y0"].astype(int), expected, rtol=0, atol=1)


@pytest.mark.parametrize(
    "model",
    [
        rescaled("CONCATENATION", "int8"),
        rescaled("PACK", "uint8"),
        rescaled("REDUCE_MAX", "uint8"),
        rescaled("SOFTMAX", "int8"),
        rescaled("SOFTMAX", "int16"),
        rescaled("LOG_SOFTMAX", "uint8"),
        rescaled("LOGISTIC", "int8"),
        rescaled("TANH", "int16"),
        rescaled("L2_NORMALIZATION", "int8"),
        biased("FULLY_CONNECTED", 0.1),
    ],
    ids=lambda _: "",
)
def test_what_litert_refuses_is_an_error(model):
    with pytest.raises(RuntimeError, match=r"scale|zero_point"):
        litert_outputs(*model)
    (error,) = av.load(model[0]).validate().errors
    assert error.code == "quantization"
    assert "in TFLite" in error.message


@pytest.mark.parametrize("name", ["CONCATENATION", "MEAN", "RELU", "SOFTMAX"])
def test_operators_that_may_change_a_uint8_scale(name):
    assert_runs_as_litert(*rescaled(name, "uint8", 1 / 256 if name == "SOFTMAX" else 1 / 8), 0)


@pytest.mark.parametrize("name", ["PAD", "MAX_POOL_2D", "AVERAGE_POOL_2D", "MAXIMUM"])
def test_uint8_scale_that_litert_ignores_is_a_warning_and_is_ignored(name):
    assert_runs_as_litert(*rescaled(name, "uint8"), warnings=1)


def test_int8_scale_that_litert_ignores_is_an_error_if_it_matters():
    assert not av.load(rescaled("MAX_POOL_2D", "int8")[0]).validate().ok
    assert_runs_as_litert(*rescaled("MAX_POOL_2D", "int8", 1.001 / 16), warnings=1)


def test_bias_without_a_scale_has_that_of_the_products():
    assert_runs_as_litert(*biased("CONV_2D", 1.0), warnings=0)


def test_rules_hold_after_an_edit_and_in_a_clone():
    graph = av.load(biased("CONV_2D", 1 / 64)[0]).clone()
    assert graph.validate().ok
    graph.edit("x0", scale=1 / 8)
    (error,) = graph.validate().errors
    assert "0.125 × 0.25 = 0.03125, but c2 has 0.015625" in error.message
