"""Hand-worked cases for what Arm NN's vectors leave out."""

import numpy as np
import pytest

import armviz as av
from armviz import Code, TensorInfo, layers as L
from tests.support.graphs import assert_same, compute, only_error, single

TIES = np.float32([-1.25, -0.25, 0.25, 1.25, 500])


def test_arm_nn_takes_ties_away_from_zero_and_onnx_to_even():
    output = TensorInfo(None, "QAsymmS8", 0.5, 1)
    assert_same(compute(L.Quantize(), TIES, outputs=[output]), [-2, 0, 2, 4, 127], np.int8)
    onnx = compute(L.QuantizeLinear(), TIES, np.float32([0.5]), np.int8([1]))
    assert_same(onnx, [-1, 1, 1, 3, 127], np.int8)


def test_quantize_needs_a_declared_output():
    assert "not declared" in only_error(single(L.Quantize(), TIES)).message


def test_dequantize_per_axis():
    x = av.Tensor.of([[1, 2], [3, 4]], TensorInfo(None, "QSymmS8", [0.5, 2], 0, 1))
    assert_same(compute(L.Dequantize(), x), [[0.5, 4], [1.5, 8]], np.float32)


def test_blocks_share_a_scale_and_the_last_may_be_short():
    layer = L.DequantizeLinear(axis=0, block_size=2)
    assert_same(compute(layer, np.int8([1, 2, 3]), np.float32([1, 10])), [1, 2, 30])


def test_scales_along_the_wrong_axis_suggest_the_right_one():
    error = only_error(single(L.QuantizeLinear(), TensorInfo((2, 3)), TensorInfo((2,))))
    assert (error.code, error.suggest) == (Code.CHANNELS, ({"axis": 0},))


@pytest.mark.parametrize(
    ("x", "to", "expected"),
    [
        (np.float32([-2.7, 2.7]), "Signed32", np.int32([-2, 2])),
        (np.float32([-2.7, 2.7]), "QAsymmU8", np.uint8([0, 3])),
        (np.float16([0, 0.1, np.nan]), "Boolean", np.array([False, True, True])),
        (np.int32([2**24 + 1]), "Signed64", np.int64([2**24 + 1])),
        (np.int32([200]), "Signed8", np.int8([-56])),
    ],
)
def test_cast(x, to, expected):
    assert_same(compute(L.Cast(to=to), x), expected, expected.dtype)


def test_bitcast_keeps_the_bits_and_the_width():
    assert_same(compute(L.BitCast(), np.float32([1])), [0x3F800000], np.int32)
    assert only_error(single(L.BitCast(), np.float16([1]))).suggest == ({"to": "Signed16"},)
