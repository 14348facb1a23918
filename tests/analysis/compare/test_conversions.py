"""A model against its conversion, which has other names and another layout."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from tests.support.converting import TO_LAST, channels_last

GENERATOR = np.random.default_rng(0)
CUBE = GENERATOR.standard_normal((1, 4, 4, 4), np.float32)
"""No shape in these graphs tells a layout."""
KERNELS = GENERATOR.standard_normal((2, 4, 4, 1, 1), np.float32)
MATRIX = GENERATOR.standard_normal((64, 3), np.float32)


@pytest.fixture
def original():
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", av.TensorInfo(CUBE.shape))
    graph.add(L.Convolution2d(data_layout="NCHW"), x, KERNELS[0], name="first")
    graph.add(L.Activation(function="ReLu"), "first", name="relu")
    graph.add(L.Convolution2d(data_layout="NCHW"), "relu", KERNELS[1], name="second")
    graph.output(graph.add(L.Addition(), "relu", "second", name="sum"), "y")
    return graph


def test_a_sound_conversion_agrees_on_data_in_either_layout(original):
    converted, names = channels_last(original)
    expected = original.run({"x": CUBE})["sum"].transpose(TO_LAST)
    turned = {names["x"]: CUBE.transpose(TO_LAST)}
    np.testing.assert_allclose(converted.run(turned)[names["sum"]], expected, atol=1e-5)
    for data in (None, {"x": CUBE}, turned):
        found = av.compare(original, converted, data)
        assert [row.other for row in found.rows] == [
            names[n] for n in ("x", "first", "second", "sum")
        ]
        assert (found.first_divergence, found.rows[1].note) == (None, "with relu")
        assert found.outputs["y"].max_error < 1e-5
        assert av.compare(converted, original, data).first_divergence is None


def test_wrong_weights_are_blamed_on_their_layer(original):
    converted, names = channels_last(original)
    weights = converted[names["second"]].inputs["weights"]
    converted.set_data(weights, KERNELS[1].transpose(1, 2, 3, 0))  # Inputs and outputs swapped.
    assert av.compare(original, converted).diverging == ["second"]


def test_a_stray_transpose_of_a_square_map_is_blamed(original):
    converted, names = channels_last(original)
    stray = converted.add(L.Transpose(dim_mappings=(0, 2, 1, 3)), names["second"], name="stray")
    converted.connect(stray, names["sum"], "input1")
    assert av.compare(original, converted).diverging == ["stray"]
    assert av.compare(converted, original).diverging == ["stray"]


@pytest.mark.parametrize(("is_reordered", "blamed"), [(True, []), (False, ["flat"])])
def test_a_flattened_map_may_be_in_another_order_if_the_weights_are(original, is_reordered, blamed):
    converted, names = channels_last(original)
    reordered = MATRIX.reshape(4, 4, 4, 3).transpose(1, 2, 0, 3).reshape(64, 3)
    for graph, last, matrix, suffix in (
        (original, "sum", MATRIX, ""),
        (converted, names["sum"], reordered if is_reordered else MATRIX, "_2"),
    ):
        flat = graph.add(L.Reshape(target_shape=(1, 64)), last, name=f"flat{suffix}")
        graph.add(L.FullyConnected(), flat, matrix, name=f"dense{suffix}")
    assert av.compare(original, converted).diverging == blamed
