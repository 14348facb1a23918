"""Hand-worked cases for what Arm NN's vectors leave out."""

import numpy as np
import pytest

from armviz import Code, TensorInfo, layers as L
from tests.support.graphs import assert_same, compute, only_error, single


@pytest.mark.parametrize(("beta", "expected"), [(1, [1, 0]), (-1, [0, 1]), (0, [0.5, 0.5])])
def test_softmax_does_not_overflow_whatever_beta_is(beta, expected):
    assert_same(compute(L.Softmax(beta=beta), np.float32([1e4, -1e4])), expected)


def test_an_undeclared_quantized_softmax_spans_0_to_1():
    graph = single(L.Softmax(), TensorInfo((4,), "QAsymmS8", 0.3, 5))
    assert graph["layer"].outputs[0] == TensorInfo((4,), "QAsymmS8", 1 / 256, -128)


def test_batch_normalization_reports_wrong_channels_once():
    layer, held = L.BatchNormalization(data_layout="NHWC"), [TensorInfo((4,))] * 4
    error = only_error(single(layer, TensorInfo((1, 2, 2, 3)), *held))
    assert (error.code, error.clashes[-1]) == (Code.CHANNELS, ("input", 3))
    assert "mean, variance, beta and gamma must hold one value for each channel, 3" in error.message


def test_a_window_wider_than_the_tensor_takes_all_of_it():
    layer = L.Normalization(norm_size=10**9, alpha=1, beta=1, k=7, data_layout="NHWC")
    assert_same(compute(layer, np.float32([[[[3, 4]]]])), [[[[3 / 32, 4 / 32]]]])


def test_a_large_mean_does_not_drown_the_variance():
    x, scale = np.float32([[1e6 - 1, 1e6 + 1]]), np.float32([1, 2])
    assert_same(compute(L.LayerNormalization(eps=0), x, scale), [[-1, 2]])


@pytest.mark.parametrize("scale", [(4,), (5, 1, 3), (2, 3)])
def test_a_scale_may_not_grow_the_input(scale):
    graph = single(L.RMSNormalization(), TensorInfo((1, 3)), TensorInfo(scale))
    assert only_error(graph).code is Code.BROADCAST


def test_groups_must_divide_the_channels():
    graph = single(L.GroupNormalization(num_groups=4), TensorInfo((1, 6, 2)), TensorInfo((6,)))
    assert only_error(graph).suggest == ({"num_groups": 3},)


def test_log_softmax_keeps_a_near_certain_winner_below_zero():
    result = compute(L.LogSoftmax(), np.float32([[0, -20], [3, 3]]))
    np.testing.assert_allclose(result, [[-2.0611536e-9, -20], [-0.6931472] * 2], rtol=1e-6)
