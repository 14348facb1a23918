"""Hand-worked cases for what Arm NN's vectors leave out."""

import numpy as np
import pytest

from armviz import Code, TensorInfo, layers as L
from tests.support.graphs import assert_same, compute, only_error, single


def test_only_arm_nn_keeps_an_axis_after_reducing_all():
    x = np.float32([[1, 2], [3, 4]])
    assert_same(compute(L.Reduce(), x), [10])
    assert_same(compute(L.Reduce(), x, dialect="ONNX"), 10)
    assert_same(compute(L.Reduce(empty_means_none=True), x), x)


def test_only_arm_nn_refuses_negative_and_repeated_axes():
    x = np.float32([[1, 2], [3, 4]])
    assert {"axis": [1]} in only_error(single(L.Mean(axis=[-1]), x)).suggest
    assert_same(compute(L.Mean(axis=[-1, 1]), x, dialect="TFLite"), [1.5, 3.5])


def test_integers_are_exact_and_their_mean_does_not_overflow():
    assert_same(compute(L.Reduce(), np.int32([2**24, 1])), [2**24 + 1], np.int32)
    x = np.int32([[2**31 - 1, 2**31 - 1], [-3, -4]])
    assert_same(compute(L.Mean(axis=[1]), x), [2**31 - 1, -3], np.int32)


@pytest.mark.parametrize(
    ("operation", "value"), [("Sum", 0), ("Prod", 1), ("Max", -np.inf), ("Min", np.inf)]
)
def test_no_elements_reduce_to_the_identity(operation, value):
    layer = L.Reduce(v_axis=[1], reduce_operation=operation)
    assert_same(compute(layer, np.zeros((2, 0), np.float32)), [value, value])


def test_log_sum_exp_does_not_overflow():
    layer = L.MathReduce(v_axis=[1], reduce_operation="LogSumExp")
    assert_same(compute(layer, np.float32([[1000, 0], [-np.inf, -np.inf]])), [1000, -np.inf])


def test_ties_in_arg_max():
    x = np.float32([1, 5, 5, 2])
    assert_same(compute(L.ArgMinMax(function="Max"), x), [1], np.int32)
    last = L.ArgMinMax(function="Max", last_wins=True, output_type="Signed64")
    assert_same(compute(last, x), [2], np.int64)


def test_arg_max_needs_an_element():
    assert only_error(single(L.ArgMinMax(), TensorInfo((2, 0)))).code is Code.AXIS


def test_top_k_orders_the_ends_of_an_integer_type():
    assert_same(compute(L.TopK(k=3), np.int8([-128, 127, 0])), [127, 0, -128], np.int8)


def test_top_k_cannot_keep_more_than_there_is():
    graph = single(L.TopK(k=5), TensorInfo((2, 3)))
    assert only_error(graph).suggest == ({"k": 3},)
    assert graph["layer"].outputs[1].shape == (2, None)


def test_exclusive_reverse_product():
    layer = L.Cumulative(operation="Prod", exclusive=True, reverse=True)
    assert_same(compute(layer, np.int32([2, 3, 4])), [12, 4, 1], np.int32)
