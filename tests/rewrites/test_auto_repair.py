"""Fixes that are applied together leave what they would leave one at a time."""

import numpy as np

import armviz as av
from armviz.graph import validate
from armviz.rewrites.auto_repair import repaired
from tests.support.models import CASES
from tests.support.tflite_models import Model, litert_outputs, options, resize_chain


def repaired_for_armnn(graph):
    checks = []

    def check(network):
        checks.append(network)
        return validate(network, "armnn")

    network, repairs = repaired(graph.snapshot(), check)
    return av.Graph.of(network), [repair.fault.layer for repair in repairs], len(checks)


def test_separate_faults_take_one_check():
    model, feeds = resize_chain(6), {"x": np.random.default_rng(0).random((1, 4, 4, 2), "f")}
    graph, layers, checks = repaired_for_armnn(av.load(model))
    assert (layers, checks) == ([f"y{number}" for number in range(6)], 2)
    assert graph.validate("armnn").ok
    np.testing.assert_allclose(graph.run(feeds)["y5"], litert_outputs(model, feeds)["y5"], 1e-5)


def test_a_fault_that_an_earlier_fix_removes_is_left_alone():
    """The parser has no FLOOR_MOD. Once a Constant holds its result, the Tile needs no fix."""
    model = Model()
    x, y = model.input("x", av.TensorInfo((4,))), model.tensor("y", av.TensorInfo((8,)))
    times = model.tensor("times", av.TensorInfo((1,), "Signed32"))
    model.operator("FLOOR_MOD", [model.constant(f"c{n}", np.int32([n])) for n in (5, 3)], [times])
    model.operator("TILE", [x, times], [y], options("Tile"))
    model.graph.outputs.append(y)
    graph = av.load(model.to_bytes())
    assert [error.layer for error in graph.validate("armnn").errors] == ["times", "y"]
    graph, layers, _ = repaired_for_armnn(graph)
    assert layers == ["times"]
    assert graph.validate("armnn").ok


def test_no_rewrite_of_a_layer_hides_a_second_subgraph():
    graph = av.load(CASES.with_name("runtime_cases") / "two_signatures.tflite")
    graph, layers, _ = repaired_for_armnn(graph)
    assert layers == []
    assert [error.rule for error in graph.validate("armnn").errors] == ["parser/subgraphs"]
