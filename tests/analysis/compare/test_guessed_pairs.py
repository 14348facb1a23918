"""Two exports of one model share no names, so their layers are paired by guesses."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from tests.support.models import CASES

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4, 4)).astype(np.float32)
WEIGHTS = RANDOM.normal(size=(3, 4, 4)).astype(np.float32)
ADD, SUB, MUL = (L.ElementwiseBinary(operation=name) for name in ("Add", "Sub", "Mul"))


def built(prefix, body):
    graph = av.Graph(dialect="ONNX")

    def add(name, layer, *sources, **constants):
        return graph.add(layer, *sources, name=prefix + name, **constants)

    graph.output(body(add, graph.input("x", av.TensorInfo(X.shape))), "y")
    return graph


def scaled_twice(prefix, first, second, weights=WEIGHTS[0]):
    def body(add, x):
        x = add("second", MUL, add("first", MUL, x, np.float32([first])), np.float32([second]))
        return add(
            "dense", L.FullyConnected(), add("relu", L.Activation(function="ReLu"), x), weights
        )

    return built(prefix, body)


def test_another_way_to_the_same_values_is_no_fault():
    assert av.compare(scaled_twice("a_", 2, 4), scaled_twice("b_", 4, 2), {"x": X}).agrees


def test_nor_is_it_blamed_beside_a_real_fault():
    spoilt = scaled_twice("b_", 4, 2, WEIGHTS[1])
    assert av.compare(scaled_twice("a_", 2, 4), spoilt, {"x": X}).diverging == ["a_dense"]


def test_a_guessed_pair_that_changes_the_result_is_blamed():
    found = av.compare(scaled_twice("a_", 2, 4), scaled_twice("b_", 2, 5), {"x": X})
    assert found.diverging == ["a_second"]


def test_a_layer_that_one_export_drops_takes_no_other_layers_twin():
    def body(add, x, has_bias):
        dense = add("dense", L.FullyConnected(), x, WEIGHTS[0])
        dense = add("bias", ADD, dense, np.zeros(4, np.float32)) if has_bias else dense
        return add("residual", ADD, dense, x)

    a, b = built("a_", lambda *at: body(*at, True)), built("b_", lambda *at: body(*at, False))
    found = av.compare(a, b, {"x": X})
    assert found.agrees
    assert ("a_residual", "b_residual") in [(row.layer, row.other) for row in found.rows]


def test_spoilt_weights_take_no_like_branchs_twin():
    def branches(prefix, weights):
        def body(add, x):
            made = {n: add(n, L.FullyConnected(), x, each) for n, each in weights.items()}
            return add("gap", SUB, made["key"], made["value"])

        return built(prefix, body)

    a = branches("a_", {"key": WEIGHTS[0], "value": WEIGHTS[1]})
    b = branches("b_", {"value": WEIGHTS[1], "key": -WEIGHTS[0]})
    assert av.compare(a, b, {"x": X}).diverging == ["a_key"]


def transposed(is_first, factor=2):
    def body(add, x):
        turn, wide = L.Transpose(dim_mappings=(1, 0)), add("wide", L.Concat(concat_axis=0), x, x)
        x = add("turn", turn, wide) if is_first else wide
        x = add("relu", L.Activation(function="ReLu"), add("scale", MUL, x, np.float32([factor])))
        return add("softmax", L.Softmax(), x if is_first else add("moved", turn, x))

    return built("", body)


def test_layers_that_a_transpose_has_moved_past_are_no_fault():
    assert av.compare(transposed(True), transposed(False), {"x": X}).agrees
    assert av.compare(transposed(True), transposed(False, 3), {"x": X}).first_divergence == "scale"


def test_a_set_size_that_breaks_a_condition_is_named():
    graph = av.load(CASES.parent / "exported" / "unet_traced.onnx", sizes={"height": 37})
    with pytest.raises(av.ArmvizError, match="height is a multiple of 8, but height is 37"):
        av.compare(graph, "float16")
