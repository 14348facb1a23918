"""Nodes that are spelt alike share their entry's work, but only where nothing tells them apart."""

import numpy as np
import pytest
from onnx.helper import make_node as node

import armviz as av
from armviz.formats.onnx.operator import operator
from tests.support.onnx_models import assert_model_matches, model_of, value

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 9
FEEDS = {"x": X, "rows": X[0]}
CONSTANTS = {"first": np.int64([0]), "last": np.int64([-1]), "low": X[0, 0, 2], "high": X[1, 0, 0]}


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("Unsqueeze", (["x", "first"], {}), (["x", "last"], {})),
        ("Transpose", (["x"], {"perm": [0, 2, 1]}), (["x"], {"perm": [1, 0, 2]})),
        ("Softmax", (["rows"], {"axis": 1}), (["x"], {"axis": 1})),
        ("Clip", (["x", "low", ""], {}), (["x", "", "low"], {})),
        ("Clip", (["x", "low"], {}), (["x", "high"], {})),
        ("Sub", (["x", "rows"], {}), (["rows", "x"], {})),
    ],
)
def test_nodes_that_differ_a_little(kind, first, second):
    spelt = enumerate([first, second, first, second])
    nodes = [node(kind, inputs, [f"y{n}"], **attributes) for n, (inputs, attributes) in spelt]
    outputs = [each.output[0] for each in nodes]
    opset = 11 if kind == "Softmax" else 21  # There, the rank decides whether it flattens.
    assert_model_matches(model_of(nodes, FEEDS, outputs, CONSTANTS, opset=opset), FEEDS)


def test_an_entry_runs_once_for_like_nodes(monkeypatch):
    entry, seen = operator.table["Abs"], []
    monkeypatch.setitem(operator.table, "Abs", lambda op: seen.append(op.name) or entry(op))
    nodes = [node("Abs", [a], [b], b) for a, b in ("xa", "ab", "bc")]
    graph = av.load(model_of(nodes, FEEDS, ["c"]))
    assert seen == ["a"]
    assert (graph["c"].origin.index, graph["c"].origin.tensors) == (2, ("c",))


@pytest.mark.parametrize(
    ("second", "declared"),
    [
        (node("Abs", ["lost"], ["b"], "b"), "b"),
        (node("Abs", ["x"], ["b"], "b"), value("b", "f4", [5])),
    ],
)
def test_a_repeat_keeps_its_own_fault(second, declared):
    graph = av.load(model_of([node("Abs", ["x"], ["a"], "a"), second], FEEDS, ["a", declared]))
    assert [error.layer for error in graph.validate().errors] == ["b"]


def test_like_nodes_get_noise_of_their_own():
    nodes = [node("RandomNormalLike", ["x"], [name]) for name in "ab"]
    run = av.load(model_of(nodes, {"x": X}, ["a", "b"])).run({"x": X})
    assert not np.array_equal(run.outputs["a"], run.outputs["b"])
