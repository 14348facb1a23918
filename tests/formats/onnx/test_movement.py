"""ONNX's moving and measuring operators, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import numpy_helper

import armviz as av
from armviz import layers as L
from tests.support.onnx_models import assert_matches_onnxruntime, const, one_node

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 5
MAX, MIN = 2**63 - 1, -(2**63)


def case(name, *operands, **described):
    """An operand given as a list is int64, and is tried both as a constant and as an input."""
    return pytest.param(name, operands, described, id=name)


CASES = [
    case("Reshape", X, [0, -1, 2]),
    case("Reshape", X[:0], [3, 0], allowzero=1),
    case("Squeeze", X[:1, :1], [-3]),
    case("Squeeze", X[:1, :1], []),
    case("Squeeze", X[:1, :1], axes=[1], opset=11),
    case("Unsqueeze", X, [-1, 0]),
    case("Flatten", X, axis=3),
    case("Flatten", X, axis=-1),
    case("Identity", X > 0),
    case("Dropout", X, ratio=0.3, opset=7),
    case("Dropout", X, np.float32(0.3), const(np.False_), outputs=2),
    case("Shape", X, start=-2, end=9),
    case("Size", X),
    case("ConstantOfShape", [2, 0]),
    case("ConstantOfShape", [2], value=numpy_helper.from_array(np.int64([MIN]))),
    case("EyeLike", X[0], k=1, dtype=7),
    case("Range", np.int64(2**40), np.int64(2**40 + 7), np.int64(3)),
    case("Range", np.float32(0), np.float32(0.3), np.float32(0.1)),
    case("OneHot", np.int64([[-1, 7], [0, 2]]), [3], [5, 9], axis=1),
    case("NonZero", X % 4),
    case("Pad", X, pads=[0, 1, 0, 1, 0, 2], value=1.5, opset=7),
    case("Pad", X, [0, 1, 0, 1, 0, 2], np.float32(2)),
    case("Pad", X > 0, [0, 1, 0, 1, 0, 2], const(np.True_)),
    case("Pad", X, [0, 2, 1, 0, 0, 3], mode="reflect"),
    case("Pad", X, [-1, 2], None, [-1], mode="edge"),
    case("Pad", X, [-5, 3], None, [2]),
    case("Pad", X, [2, 1], None, [1], mode="wrap"),
    case("Concat", X, X[:, :0], X[:, :1], axis=-2),
    case("Split", X, [1, 0, 3], axis=2, outputs=3),
    case("Split", X, axis=1, num_outputs=2, outputs=2),
    case("Split", X, axis=2, split=[3, 1], outputs=2, opset=11),
    case("Transpose", X),
    case("ReverseSequence", X, [2, 1, 2]),
    case("Slice", X, starts=[1], ends=[MAX], opset=9),
    case("Slice", X, [-1, 1], [MIN, MAX], [2, -2], [-2, 1]),
    case("Slice", X, [-9], [-9], [2], [-1]),
    case("Gather", X, [[-1], [0]], axis=1),
    case("GatherElements", X, [[[2, -1]]], axis=1),
    case("GatherND", X, [[[2], [0]], [[-1], [1]]], batch_dims=1),
    case("ScatterND", X, [[1, -1], [1, 2]], X[0, :2], reduction="add"),
    case("ScatterElements", X[0], [[1, 1]], X[1, :1, :2], axis=1, reduction="mul"),
    case("Compress", X, np.bool_([0, 1]), axis=-1),
    case("Trilu", X, np.int64(1)),
    case("Trilu", X, const(np.int64(-1)), upper=0),
    case("Tile", X, [2, 1, 0]),
    case("Expand", X[:, :1], [5, 1]),
    case("SpaceToDepth", X.reshape(1, 3, 2, 4), blocksize=2),
    case("DepthToSpace", X.reshape(1, 8, 1, 3), blocksize=2),
    case("DepthToSpace", X.reshape(1, 8, 1, 3), blocksize=2, mode="CRD"),
]


@pytest.mark.parametrize("held", [const, np.asarray], ids=["constant", "fed"])
@pytest.mark.parametrize(("name", "operands", "described"), CASES)
def test_matches_onnxruntime(name, operands, described, held):
    given = [held(np.int64(each)) if isinstance(each, list) else each for each in operands]
    assert_matches_onnxruntime(name, *given, tolerance=1e-7, **described)


def loaded(*arguments, **described):
    return av.load(one_node(*arguments, **described)[0])


def test_a_plain_pad_is_arm_nn_s_pad():
    graph = loaded("Pad", X[0], const(np.int64([1, 2, 3, 4])))
    assert graph["node"].descriptor == L.Pad(pad_list=[(1, 3), (2, 4)])


def test_an_open_end_becomes_a_mask():
    graph = loaded("Slice", X, const(np.int64([0, 1])), const(np.int64([1, MAX])))
    assert graph["node"].descriptor == L.StridedSlice(begin=(0, 1), end=(1, 0), end_mask=2)


def test_what_is_not_implemented_is_a_stand_in():
    (warning,) = loaded("Dropout", X, None, const(np.True_)).validate().warnings
    assert "training_mode" in warning.message


def test_a_long_integer_stays_exact_as_a_fill_pad_or_one_hot_value():
    value, pair = np.int64([MAX]), np.int64([MIN + 1, MAX])
    assert_matches_onnxruntime(
        "ConstantOfShape", np.int64([2]), value=numpy_helper.from_array(value)
    )
    for held in (np.asarray, const):
        assert_matches_onnxruntime("Pad", pair, np.int64([1, 0]), held(value[0]))
        assert_matches_onnxruntime("OneHot", np.int64([1]), const(np.int64(3)), held(pair))
