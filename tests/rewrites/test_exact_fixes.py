"""A fix that is marked as not changing results is held to that by value."""

import random
from dataclasses import replace

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.examples import playground
from tests.rewrites.planting import plant
from tests.support.graphs import only_error, single


def two_convolutions():
    generator, graph = np.random.default_rng(0), av.Graph()
    x = graph.input("x", generator.random((1, 5, 5, 2), np.float32))
    for name in ("first", "second"):
        weights, bias = (generator.random(s, np.float32) for s in ((2, 2, 2, 2), 2))
        layer = L.Convolution2d(bias_enabled=True, data_layout="NHWC")
        x = graph.add(layer, x, weights, bias, name=name)
    graph.output(x)
    return graph


@pytest.mark.parametrize("names", [["first"], ["second"], ["first", "second"]])
def test_a_cut_bias_is_reconnected_first(names):
    graph = two_convolutions()
    expected = graph.run()["second"]
    for name in names:
        graph.disconnect(name, "bias")
    for name in reversed(names):
        fixes = graph.validate().errors[-1].fixes
        assert fixes[-1].title == f"Set {name}.bias_enabled to False"
        assert fixes[-1].changes_results
        graph.apply(fixes[0])
    np.testing.assert_array_equal(graph.run()["second"], expected)


def test_a_cut_tensor_that_fed_a_field_is_reconnected_first():
    graph = av.Graph()
    x = graph.input("x", np.ones((2, 3), np.float32))
    graph.add(L.Reshape(target_shape=[1]), x, target_shape=np.int32([3, 2]), name="reshape")
    graph.disconnect("reshape", "target_shape")
    graph.apply(only_error(graph).fixes[0])
    assert graph["reshape"].outputs[0].shape == (3, 2)


@pytest.mark.parametrize(
    ("layer", "inputs"),
    [
        (L.Concat(concat_axis=-3), [np.ones((2, 3), np.float32)] * 2),
        (L.Addition(), [np.float32([1]), np.int32([2**24 + 1])]),
        (L.Addition(), [np.int32([1]), np.float32([2e6 + 0.5])]),
    ],
    ids=["no such axis", "rounded integer", "lost fraction"],
)
def test_what_is_nearly_the_same_changes_results(layer, inputs):
    graph = av.Graph()
    graph.add(layer, graph.input("x", inputs[0]), inputs[1])
    assert all(fix.changes_results for fix in only_error(graph).fixes)


def test_a_dequantize_that_can_round_changes_results():
    quantized = av.Tensor(av.TensorInfo((1,), "QAsymmS8", 0.123, 0), np.int8([77]))
    fix = only_error(single(L.Addition(), np.float16([1]), quantized)).fixes[0]
    assert fix.title == "Insert a Dequantize to Float16 before layer.input1"
    assert fix.changes_results


def outputs_of(graph):
    try:
        return [graph.run().real(output).ravel().tolist() for output in graph.outputs.values()]
    except av.ArmvizError:
        return None


def undeclared(graph):
    """The same graph without declared shapes, on which no value depends."""
    free = graph.clone()
    with free.editing() as network:
        for node in list(network):
            declared = tuple(info and info.with_shape(None) for info in node.declared)
            network.update(replace(node, declared=declared))
    return free


def test_exact_fixes_of_planted_faults_keep_every_value():
    kinds = (L.TransposeConvolution2d, L.Concat, L.Stack, L.Splitter, L.Softmax, L.Gather, L.Reduce)
    generator, checked = random.Random(0), 0
    for model in (two_convolutions(), *map(playground, kinds)):
        for _ in range(25):
            graph, fault = model.clone(), plant(model, generator)
            if (fault.method == "connect" and fault.arguments[0]) or "axis" in fault.fields:
                continue  # That makes another model, whose results nobody knows.
            fault.apply(graph)
            # Where a fault leaves no results to keep, an exact fix must bring back the old ones.
            expected = outputs_of(undeclared(graph)) or outputs_of(model)
            fixes = (fix for error in graph.validate("armnn").errors for fix in error.fixes)
            for fix in (fix for fix in fixes if not fix.changes_results):
                repaired = graph.clone()
                repaired.apply(fix)
                if repaired.validate().ok:
                    assert outputs_of(repaired) == expected, (fault, fix)
                    checked += 1
    assert checked > 50
