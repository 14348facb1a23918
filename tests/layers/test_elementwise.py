"""Hand-worked cases for what Arm NN's vectors leave out."""

import numpy as np
import pytest

import armviz as av
from armviz import Code, TensorInfo, layers as L
from armviz.core.errors import DataError
from tests.support.graphs import assert_same, compute, only_error, single


@pytest.mark.parametrize(
    ("a", "b", "shape"),
    [
        ((3, 1), (4,), (3, 4)),
        ((), (2,), (2,)),
        ((0, 1), (1, 5), (0, 5)),
        ((None, None), (1, 3), (None, 3)),
        (None, (3,), None),
    ],
)
def test_broadcasting(a, b, shape):
    graph = single(L.Addition(), TensorInfo(a), TensorInfo(b))
    assert graph.validate().ok
    assert graph["layer"].outputs[0].shape == shape


def test_a_clash_names_both_axes_and_hides_only_its_own():
    graph = single(L.Addition(), TensorInfo((5, 2, 3)), TensorInfo((4, 3)))
    error = only_error(graph)
    assert (error.code, error.clashes) == (Code.BROADCAST, (("input0", 1), ("input1", 0)))
    assert "x0 gives 5×2×3 and x1 gives 4×3 (2 against 4)" in error.message
    assert graph["layer"].outputs[0].shape == (5, None, 3)


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (L.Division(), [-2, -2, 2**24 + 1]),
        (L.ElementwiseBinary(operation="FloorDiv"), [-3, -3, 2**24 + 1]),
        (L.MathBinary(operation="FloorMod"), [2, -2, 0]),
        (L.MathBinary(operation="TruncateMod"), [-1, 1, 0]),
        (L.Addition(fused_activation="ReLu"), [0, 4, 2**24 + 2]),
        (L.ElementwiseVariadic(operation="Mean"), [-2, 2, 2**23 + 1]),
    ],
    ids=repr,
)
def test_integers_are_exact(layer, expected):
    assert_same(compute(layer, np.int32([-7, 7, 2**24 + 1]), np.int32([3, -3, 1])), expected, "i4")


def test_integer_division_by_zero_is_a_fault_in_the_data():
    with pytest.raises(DataError, match="layer: an integer cannot be divided by zero"):
        compute(L.Division(), np.int32([1]), np.int32([0]))


def test_negative_integer_powers_truncate():
    power = L.ElementwiseBinary(operation="Power")
    assert_same(compute(power, np.int32([2, 1, -1, 3]), np.int32([-1, -5, -3, 4])), [0, 1, -1, 81])


def test_floor_div_rounds_the_quotient_first():
    layer = L.ElementwiseBinary(operation="FloorDiv")
    assert_same(compute(layer, np.float32([1, -1]), np.float32([0.1, 3])), [10, -1])


def test_the_operation_is_the_title():
    assert L.Multiplication().title == "Mul"


def test_partly_known_sizes_pass_through_casts_and_arithmetic():
    graph = av.Graph()
    sizes = graph.add(L.Shape(), graph.input("x", TensorInfo((None, 6))))
    real = graph.add(L.Cast(to="Float32"), sizes)
    scaled = graph.add(L.Multiplication(), real, graph.constant("by", np.float32([0.75])))
    graph.add(L.Fill(), graph.add(L.Cast(to="Signed64"), scaled), name="fill")
    assert graph["fill"].outputs[0].shape == (None, 4)
    assert graph.run({"x": np.zeros((4, 6), np.float32)})["fill"].shape == (3, 4)


def test_select_needs_a_boolean_condition():
    x = TensorInfo((2,))
    assert only_error(single(L.Select(), x, x, x)).slot == "condition"
