"""Parameters, MACs and memory, against figures worked out by hand."""

import numpy as np

import armviz as av
from armviz import layers as L
from armviz.analysis.costs import LayerCost, costs_of
from tests.support.graphs import single


def test_shared_and_prepared_weights_count_once():
    g = av.Graph()
    x = g.input("x", av.TensorInfo((2, 4)))
    weights = g.add(L.Dequantize(), g.constant("w", np.ones((4, 4), np.float16)))
    first = g.add(L.FullyConnected(), x, weights, name="first")
    g.output(g.add(L.FullyConnected(), first, weights, name="second"))
    costs = costs_of(g.snapshot())
    assert costs.layers == {
        "x": LayerCost(0, 0, 32),
        "first": LayerCost(16, 2 * 4 * 4, 32),
        "second": LayerCost(16, 2 * 4 * 4, 32),
    }
    assert (costs.parameters, costs.constant_bytes, costs.macs) == (16, 32, 64)
    assert (costs.activation_bytes, costs.peak_bytes, costs.complete) == (96, 64, True)


def test_a_skip_connection_stays_alive():
    g = av.Graph()
    x = tail = g.input("x", av.TensorInfo((10,)))
    for pad in (10, 0):
        tail = g.add(L.Pad(pad_list=[(pad, 0)]), tail)
    assert costs_of(g.snapshot()).peak_bytes == 4 * (20 + 20)
    g.output(x)
    assert costs_of(g.snapshot()).peak_bytes == 4 * (10 + 20 + 20)


def test_sizes_are_not_parameters_and_unknown_sizes_stay_unknown():
    graph = single(L.Pad(pad_list=[]), av.TensorInfo((None,)), pad_list=np.int32([[1, 1]]))
    costs = costs_of(graph.snapshot())
    assert (costs.layers["layer"], costs.complete) == (LayerCost(0, None, None), False)


def test_a_cycle_has_costs():
    graph = single(L.Pad(pad_list=[(1, 1)]))
    graph.connect("layer", "layer")
    assert not costs_of(graph.snapshot()).complete
