"""The data that an Input gives."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from tests.support.graphs import assert_same, compute


def retyped(data, **fields):
    graph = av.Graph()
    graph.input("x", data)
    graph.edit("x", **fields)
    return graph.run()["x"]


@pytest.mark.parametrize(
    ("data", "dtype", "lost"),
    [
        (np.int32([1, 300]), "Unsigned8", "300"),
        (np.int32([1, -1]), "Unsigned64", "-1"),
        (np.float32([1, 2.5]), "Signed32", "2.5"),
        (np.float32([np.nan]), "Signed32", "nan"),
        (np.float32(2), "Boolean", "2.0"),
        (np.float32([70000]), "Float16", "70000"),
    ],
)
def test_given_data_is_never_wrapped_or_truncated(data, dtype, lost):
    with pytest.raises(av.ArmvizError, match=f"holds {lost}.*which {dtype} cannot"):
        retyped(data, dtype=dtype)


def test_given_data_keeps_its_real_values_in_another_type():
    assert_same(retyped(np.float32([1, 200]), dtype="Unsigned8"), [1, 200], np.uint8)
    assert_same(retyped(np.float32([-1, 0.3]), dtype="QAsymmU8", scale=0.1, offset=10), [0, 13])


@pytest.mark.parametrize("dtype", av.DataType)
@pytest.mark.parametrize("sample", ["Ramp", "Random", "Checkerboard", "Ones"])
def test_every_pattern_fits_every_type_and_rank(sample, dtype):
    for shape in [(), (0, 3), (5,), (1, 20, 20, 3)]:
        values = compute(L.Input(shape=shape, dtype=dtype, sample=sample))
        assert (values.shape, values.dtype) == (shape, dtype.numpy)


def test_patterns():
    assert_same(compute(L.Input(shape=(2, 2), sample="Ramp")), [[1, 2], [3, 4]])
    assert_same(compute(L.Input(shape=(2, 2), sample="Checkerboard")), [[0, 1], [1, 0]])
    long = compute(L.Input(shape=(300,), dtype="QAsymmS8", sample="Ramp")).astype(int)
    assert (long[0], long[-1], np.diff(long).min()) == (-128, 127, 0)


def test_a_scale_that_is_in_effect_is_not_hidden():
    assert "scale" not in L.Input(shape=(1,), dtype="Signed32", scale=0.5).idle_fields()
    assert "scale" in L.Input(shape=(1,), dtype="Float32", scale=0.5).idle_fields()
