"""One answer to which layers are constants and weights, and what rests on it."""

import numpy as np

import armviz as av
from armviz import layers as L
from armviz.analysis.costs import costs_of
from armviz.core.ir.constants import constant_layers, holder_of, weight_layers
from armviz.rewrites.fitting import remove_from_chain

ONES = np.ones((2, 3), np.float32)


def test_weights_are_the_constants_that_only_hold_or_convert_data():
    g = av.Graph()
    x, half = g.input("x", ONES), g.constant("half", ONES.astype(np.float16))
    wide = g.add(L.Cast(), half, name="wide", outputs=av.TensorInfo(None, "Float32"))
    squared = g.add(L.Multiplication(), wide, wide, name="squared")
    g.output(g.add(L.Addition(), x, squared, name="sum"))
    g.constant("unused", ONES)
    network = g.snapshot()
    assert constant_layers(network) == {"half", "wide", "squared", "unused"}
    assert weight_layers(network) == {"half", "wide"}
    assert [holder_of(network, each) for each in (x, wide, None)] == [None] * 3
    assert holder_of(network, half).data.array.dtype == np.float16


def test_constant_that_is_fed_by_an_input_is_not_constant():
    g = av.Graph()
    fed = g.constant("fed", ONES)
    g.connect(g.input("x", ONES), fed)
    g.output(g.add(L.Addition(), fed, fed, name="sum"))
    assert list(costs_of(g.snapshot()).layers) == ["x", "fed", "sum"]
    assert g["sum"].constants == {}


def test_comparison_sees_other_values_behind_a_constant_that_passes_them_on():
    def graph(values):
        g = av.Graph()
        passed_on = g.add(L.Constant(), values, name="passed_on")
        g.output(g.add(L.Addition(), g.input("x", ONES), passed_on, name="sum"))
        return g

    assert av.compare(graph(ONES), graph(2 * ONES)).changed == ["passed_on"]


def test_removing_a_layer_keeps_a_producer_that_is_only_unconnected():
    g = av.Graph()
    g.add(L.Addition(), g.add(L.Softmax(), name="unconnected"), ONES, name="sum")
    network = g.snapshot()
    remove_from_chain(network, "sum")
    assert [node.name for node in network] == ["unconnected"]
