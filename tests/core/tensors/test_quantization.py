import numpy as np
import pytest

from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.quantization import decode, encode, requantize, round_away, saturate
from armviz.core.tensors.tensor import TensorInfo
from tests.support.graphs import assert_same

U8 = TensorInfo(None, "QAsymmU8", 0.5, 10)


def test_decoding_does_not_wrap_below_the_offset():
    assert_same(decode(np.uint8([0, 10, 255]), U8), [-5, 0, 122.5], np.float32)


def test_ties_go_away_from_zero_before_the_offset_is_added():
    assert_same(encode(np.float32([-1.25, -0.25, 0.25, 1.25]), U8), [7, 9, 11, 13], np.uint8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_just_under_a_tie_rounds_toward_zero(dtype):
    under = np.nextafter(dtype(0.5), dtype(0))
    assert_same(round_away(np.array([under, -under, 2.5, 2**23 + 1], dtype)), [0, 0, 3, 2**23 + 1])


def test_quantizing_clamps():
    assert_same(encode([-np.inf, -6, 123, 1e30, np.inf], U8), [0, 0, 255, 255, 255], np.uint8)
    assert_same(encode([-4e4, 4e4], TensorInfo(None, "QSymmS16")), [-32768, 32767], np.int16)


@pytest.mark.parametrize("axis", [0, -2])
def test_per_axis(axis):
    info = TensorInfo((2, 2), "QAsymmS8", [0.5, 2], [0, 1], axis)
    stored, real = np.int8([[1, -2], [3, -4]]), np.float32([[0.5, -1], [4, -10]])
    assert_same(decode(stored, info), real, np.float32)
    assert_same(encode(real, info), stored, np.int8)


def test_scalars_keep_rank_0():
    assert_same(encode(1.0, U8), 12, np.uint8)
    assert_same(decode(np.array(12, np.uint8), U8), 1, np.float32)


def test_encoding_leaves_its_input_alone():
    real = np.float32([1, 2])
    encode(real, U8)
    assert_same(real, [1, 2])


def test_a_bias_is_quantized_in_32_bits():
    bias = TensorInfo(None, "Signed32", 0.25)
    assert_same(encode([-0.625, 1e12], bias), [-3, 2**31 - 1], np.int32)


def test_plain_integers_truncate_and_stay_exact():
    plain = TensorInfo(None, "Signed32")
    assert_same(encode([-2.7, 2.7, np.nan, 1e12], plain), [-2, 2, 0, 2**31 - 1], np.int32)
    assert_same(encode(decode(np.int32([2**24 + 1]), plain), plain), [2**24 + 1], np.int32)


def test_64_bit_limits_are_reached_exactly():
    assert_same(saturate([-1e30, 2.0**63], DataType.Signed64), [-(2**63), 2**63 - 1], np.int64)


@pytest.mark.parametrize(("dtype", "tenth"), [("Float16", 819 / 8192), ("BFloat16", 205 / 2048)])
def test_half_floats_are_storage_only(dtype, tenth):
    info = TensorInfo(None, dtype)
    assert_same(decode(encode([0.1], info), info), [tenth], np.float32)


def test_requantizing():
    stored = np.uint8([0, 11, 255])
    assert requantize(stored, U8, U8) is stored
    assert_same(requantize(stored, U8, TensorInfo(None, "QAsymmS8", 1, 9)), [4, 10, 127], np.int8)
