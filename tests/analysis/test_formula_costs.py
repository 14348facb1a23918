"""Costs of graphs with free sizes, against hand-worked counts."""

import numpy as np

import armviz as av
from armviz import layers as L
from armviz.analysis.costs import costs_of, uncounted


def scores():
    """Every position against every other: seq×4 times 4×seq, summed over the last axis."""
    g = av.Graph(dialect="ONNX")
    x = g.input("x", av.TensorInfo("seq x 4"))
    wide = g.add(L.BatchMatMul(), x, np.ones((4, 64), np.float32), name="wide")
    narrow = g.add(L.BatchMatMul(), wide, np.ones((64, 1), np.float32), name="narrow")
    g.output(g.add(L.BatchMatMul(transpose_y=True), narrow, narrow, name="scores"))
    return g


def test_macs_and_memory_are_formulas():
    costs = costs_of(scores().snapshot())
    assert costs.complete
    assert costs.macs.evaluate({"seq": 10}) == 10 * 4 * 64 + 10 * 64 + 10 * 10
    assert costs.activation_bytes.evaluate({"seq": 10}) == 4 * (40 + 640 + 10 + 100)


def test_the_peak_moves_to_another_step_as_the_size_grows():
    costs = costs_of(scores().snapshot())
    assert len(costs.peaks) == 2
    assert costs.peak_bytes.evaluate({"seq": 10}) == 4 * (10 * 4 + 10 * 64)
    assert costs.peak_bytes.evaluate({"seq": 100}) == 4 * (100 + 100 * 100)


def test_a_count_that_is_written_for_numbers_waits_for_the_sizes():
    class Squares(av.Layer):
        def macs(self, site):
            return site.input().shape[0] * 4

    class SquaresOfAnySize(av.Layer):
        def macs(self, site):
            return site.input().known_dims[0] * 4

    g = av.Graph()
    x = g.input("x", av.TensorInfo("seq x 4"))
    g.add(Squares(), x, name="numbers")
    g.add(SquaresOfAnySize(), x, name="formula")
    costs = costs_of(network := g.snapshot())
    assert str(costs.layers["formula"].macs) == "4·seq"
    assert "once the named sizes are set" in uncounted(network, costs, "macs")["numbers"]
    g.set_sizes(seq=3)
    assert costs_of(g.snapshot()).macs == 24
