import copy

import numpy as np
import pytest

from armviz.core.errors import DataError, UsageError
from armviz.core.tensors.tensor import Tensor, TensorInfo
from tests.support.graphs import assert_same

U8 = TensorInfo(None, "QAsymmU8", 0.5, 10)


@pytest.mark.parametrize(
    ("arguments", "dtype", "quantized"),
    [
        ((np.uint8,), "Unsigned8", False),
        ((np.uint8, 0.5), "QAsymmU8", True),
        ((np.int8, 1.0, -3), "QAsymmS8", True),
        ((np.int8, [0.5, 0.25], 0, 0), "QSymmS8", True),
        ((np.int8, [0.5, 0.25], [0, 0], 0), "QSymmS8", True),
        ((np.int8, [0.5, 0.25], [0, 1], 0), "QAsymmS8", True),
        ((np.int16, 0.5), "QSymmS16", True),
        ((np.int32, 0.5), "Signed32", True),
        (("QAsymmU8",), "QAsymmU8", True),
        ((np.float32, 0.5), "Float32", False),
    ],
)
def test_a_scale_makes_an_integer_type_quantized(arguments, dtype, quantized):
    info = TensorInfo((2, 3), *arguments)
    assert (info.dtype, info.is_quantized) == (dtype, quantized)


def test_sizes():
    info = TensorInfo("2x3", "Float16")
    assert (info.shape, info.rank, info.size, info.nbytes) == ((2, 3), 2, 6, 12)
    assert (TensorInfo((-1, 3)).shape, TensorInfo((-1, 3)).nbytes) == ((None, 3), None)
    assert (TensorInfo(()).size, TensorInfo(None).rank) == (1, None)


def test_a_list_of_one_scale_is_per_tensor():
    assert TensorInfo((1,), "QSymmS8", [0.5], [0], 0) == TensorInfo((1,), "QSymmS8", 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((2, -3),), "cannot be negative"),
        (((2.5,),), "not a shape"),
        (((2,), "QSymmS8", [1, 2]), "needs quantization_dim"),
        (((2,), "QSymmS8", []), "scale takes numbers"),
        (((2,), "QSymmS8", 10**400), "scale takes numbers"),
        (((2,), "QAsymmU8", 0.5, 1.5), "whole numbers"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        TensorInfo(*arguments)


def test_scales_are_compared_as_float32():
    tenth = TensorInfo(None, "QAsymmU8", 0.1)
    assert tenth.same_encoding(TensorInfo((2,), "QAsymmU8", np.float32(0.1)))
    assert not tenth.same_encoding(TensorInfo(None, "QAsymmU8", 0.1, 1))
    assert not tenth.same_encoding(TensorInfo(None, "QAsymmS8", 0.1))
    assert TensorInfo(None, scale=2).same_encoding(TensorInfo(None))


def test_text():
    assert str(U8.with_shape((2, None))) == "QAsymmU8 2×?, 0.5·(q − 10)"
    assert TensorInfo((), "QAsymmS8", 2, -3).formula == "2·(q + 3)"
    assert TensorInfo((2,), "QSymmS8", [1, 2], 0, 0).formula == "2 scales along axis 0"
    assert TensorInfo((2,), "QAsymmS8", 1, [1, 2], 0).formula == "2 offsets along axis 0"


def test_an_info_survives_repr_and_copying():
    info = TensorInfo((2, None), "QSymmS8", [1, 2], 0, 0)
    assert eval(repr(info)) == copy.deepcopy(info) == info


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1.5], "Float32"),
        (np.zeros(1), "Float32"),
        ([1], "Signed32"),
        ([2**40], "Signed64"),
        (np.int64([1]), "Signed64"),
        (np.uint8([1]), "Unsigned8"),
        (True, "Boolean"),
    ],
)
def test_bare_data_gets_the_type_that_is_meant(data, dtype):
    assert Tensor.of(data).info == TensorInfo(np.shape(data), dtype)


def test_data_is_copied_and_frozen():
    mine = np.arange(6, dtype=np.float32).reshape(2, 3).T
    array = Tensor.of(mine).array
    mine[0, 0] = 9
    assert_same(array, [[0, 3], [1, 4], [2, 5]], np.float32)
    assert array.flags.c_contiguous
    assert not array.flags.writeable


@pytest.mark.parametrize(
    ("data", "dtype", "stored"),
    [
        ([0, 255], "QAsymmU8", np.uint8([0, 255])),
        ([1, 2], "Float32", np.float32([1, 2])),
        ([0, 1], "Boolean", np.array([False, True])),
        (np.array([1, np.inf], ">f8"), "Float16", np.float16([1, np.inf])),
        ([], "Signed32", np.int32([])),
    ],
)
def test_data_that_fits_is_converted(data, dtype, stored):
    assert_same(Tensor.of(data, TensorInfo(None, dtype)).array, stored, stored.dtype)


@pytest.mark.parametrize(
    ("data", "dtype", "message"),
    [
        ([0, 256], "QAsymmU8", "0..256 is not in 0..255"),
        ([0.5], "QAsymmU8", "av.quantize"),
        ([1.5], "Signed32", "float64, but Signed32"),
        ([2], "Boolean", "not in 0..1"),
        (np.uint8([1]), "Float32", "Scale it"),
        ([1e5], "Float16", "cannot hold"),
        ([[1], [1, 2]], "Float32", "array of numbers"),
        ("cat.png", "Float32", "array of numbers"),
        (None, "Float32", "array of numbers"),
    ],
)
def test_nothing_is_wrapped_or_truncated(data, dtype, message):
    with pytest.raises(DataError, match=message):
        Tensor.of(data, TensorInfo(None, dtype))


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("1, X, 3", (1, "X", 3)),
        ("x1, x2", ("x1", "x2")),
        ("2*x", ("2*x",)),
        ("1 x x x 3", (1, "x", 3)),
        ("None x ?x 2 X3", (None, None, 2, 3)),
    ],
)
def test_a_size_may_be_named_x(text, shape):
    assert TensorInfo(text) == TensorInfo(shape)
