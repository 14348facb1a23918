"""The primitives that rewrites are made of, checked by value."""

import numpy as np
import pytest

import armviz as av
from armviz import examples, layers as L
from armviz.core.ir.edits import Add, Remove, ReplaceUses
from armviz.core.layer.node import Node

X, FLOOR, ABS = map(av.Handle, ("x", "floor", "abs"))


def forked():
    """floor feeds a Pad and the output z."""
    graph = examples.chain(np.float32([-1.5, 2.5]), floor=L.Floor(), pad=L.Pad(pad_list=[(1, 0)]))
    graph.output("floor", "z")
    return graph


def results(graph):
    return {name: values.tolist() for name, values in graph.run().outputs.items()}


def absolute(source):
    return Add(Node("abs", L.ElementwiseUnary(operation="Abs"), {"input": source}))


def test_one_layer_is_swapped_for_another():
    graph = forked()
    graph.apply(av.Fix("", (absolute(X), ReplaceUses(FLOOR, ABS), Remove(("floor",)))))
    assert results(graph) == {"y": [0, 1.5, 2.5], "z": [1.5, 2.5]}
    assert [layer.name for layer in graph] == ["x", "abs", "pad"]


def test_a_layer_that_takes_over_its_own_inputs_uses_keeps_that_input():
    graph = forked()
    graph.apply(av.Fix("", (absolute(FLOOR), ReplaceUses(FLOOR, ABS))))
    assert results(graph) == {"y": [0, 2, 2], "z": [2, 2]}


@pytest.mark.parametrize("wrong", [ReplaceUses(FLOOR, av.Handle("absent")), Remove(("absent",))])
def test_an_edit_that_does_not_apply_undoes_those_before_it(wrong):
    graph = forked()
    graph.remove("pad")
    with pytest.raises(av.ArmvizError, match="no layer 'absent'"):
        graph.apply(av.Fix("", (absolute(X), wrong)))
    assert ("abs" in graph, results(graph)) == (False, {"z": [-2, 2]})
