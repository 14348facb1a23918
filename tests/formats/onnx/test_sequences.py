"""Sequences are resolved into plain tensors, as PyTorch's exporters write them for a split."""

import numpy as np
import pytest
from onnx.helper import make_node, make_tensor_sequence_value_info

import armviz as av
from tests.support.onnx_models import (
    assert_model_matches,
    assert_refused_alike,
    graph_of,
    model_of,
    onnxruntime_outputs,
    value,
)
from tests.support.oracles import floats

X = floats(2, 5, 3)
FREE = [value("x", np.float32, ["batch", "length", 3])]


def split(sizes=None, **attributes):
    return make_node("SplitToSequence", ["x", sizes or ""], ["parts"], **{"axis": 1, **attributes})


def at(position, sequence="parts", output="y"):
    return make_node("SequenceAt", [sequence, position], [output])


def join(sequence="parts", **attributes):
    return make_node("ConcatFromSequence", [sequence], ["y"], **attributes)


def model(*nodes, inputs=None):
    numbers = {"first": 0, "one": 1, "two": 2, "last": -1, "far": 3, "list": [1, 0, 4]}
    used = {name for node in nodes for name in node.input}
    constants = {name: np.int64(number) for name, number in numbers.items() if name in used}
    return model_of(nodes, inputs or {"x": X}, ["y"], constants)


@pytest.mark.parametrize(
    "nodes",
    [
        (split("two"), at("one")),
        (split("two"), at("last")),
        (split(), at("two")),
        (split(keepdims=0, axis=-2), at("last")),
        (split("two"), make_node("SequenceLength", ["parts"], ["y"])),
        (split(), make_node("SequenceLength", ["parts"], ["y"])),
        (split("two"), join(axis=-2)),
        (split(keepdims=0), join(axis=2, new_axis=1)),
    ],
)
def test_the_number_of_parts_follows_a_free_size(nodes):
    for x in (X, floats(1, 8, 3), floats(3, 3, 3)):
        graph = assert_model_matches(model(*nodes, inputs=FREE), {"x": x})
    assert "StandIn" not in {layer.layer.kind for layer in graph}


def test_a_part_is_one_layer_with_its_size_known():
    graph = av.load(model(split("two"), at("last"), inputs=FREE), input_shapes={"x": (4, 7, 3)})
    assert [layer.layer.kind for layer in graph] == ["Input", "Chunk"]
    assert graph["y"].outputs[0].shape == (4, 1, 3)


@pytest.mark.parametrize(
    "nodes",
    [
        (split("list"), at("last")),
        (split("list"), at("one")),
        (split("list"), join(axis=1)),
        (split(), join(axis=0)),
        (split(keepdims=0), join(axis=1)),
        (
            split("two"),
            make_node("SequenceErase", ["parts"], ["s"]),
            join("s", axis=-1, new_axis=1),
        ),
        (
            make_node("Neg", ["x"], ["negative"]),
            make_node("SequenceEmpty", [], ["empty"]),
            make_node("SequenceInsert", ["empty", "x"], ["single"]),
            make_node("SequenceInsert", ["single", "negative", "last"], ["pair"]),
            join("pair", axis=1),
        ),
        (
            make_node("Abs", ["x"], ["positive"]),
            make_node("SequenceConstruct", ["x", "positive", "x"], ["three"]),
            make_node("SequenceErase", ["three", "first"], ["pair"]),
            at("first", "pair"),
        ),
    ],
)
def test_sequences_of_a_known_length(nodes):
    assert_model_matches(model(*nodes), {"x": X})


def test_sizes_and_the_position_may_come_with_the_data():
    inputs = [*FREE, value("sizes", np.int64, [None]), value("where", np.int64, [])]
    feeds = {"x": X, "sizes": np.int64([1, 3, 1]), "where": np.array(-2)}
    assert_model_matches(model(split("sizes"), at("where"), inputs=inputs), feeds)


def test_a_loop_may_read_the_parts():
    nodes = [at("round", output="part"), make_node("Add", ["sum", "part"], ["next"])]
    inputs = [value("round", np.int64, []), value("going", bool, []), value("sum", np.float32)]
    body = graph_of(nodes, inputs, [value("going", bool, []), value("next", np.float32)])
    count = make_node("SequenceLength", ["parts"], ["count"])
    loop = make_node("Loop", ["count", "", "start"], ["y"], body=body)
    looped = model(split(keepdims=0), count, at("first", output="start"), loop, inputs=FREE)
    assert_model_matches(looped, {"x": X})


def appending_loop(item, *others):
    """It carries a list and a sum, and appends each round's item to the list."""
    nodes = [
        make_node("Add", ["sum", "x"], ["next"]),
        make_node("Add", ["round", "one"], ["count"]),
        make_node("Range", ["first", "count", "one"], ["so_far"]),
        make_node("Gather", ["next", "so_far"], ["growing"], axis=1),
        make_node("SequenceInsert", ["items", item], ["more_items"]),
        *others,
    ]
    listed = [make_tensor_sequence_value_info(n, 1, None) for n in ("items", "more_items")]
    going, sums = value("going", bool, []), [value(n, np.float32) for n in ("sum", "next")]
    inputs = [value("round", np.int64, []), going, listed[0], sums[0]]
    body = graph_of(nodes, inputs, [going, listed[1], sums[1]])
    loop = make_node("Loop", ["far", "", "empty", "x"], ["parts", "total"], body=body)
    return make_node("SequenceEmpty", [], ["empty"]), loop


@pytest.mark.parametrize(
    ("item", "attributes"),
    [("next", {"axis": 0}), ("next", {"axis": -2, "new_axis": 1}), ("growing", {"axis": -2})],
)
def test_a_loop_may_fill_a_list_for_a_concatenation(item, attributes):
    constants = {"first": np.int64(0), "one": np.int64(1), "far": np.int64(3)}
    nodes = [*appending_loop(item), join(**attributes)]
    assert_model_matches(model_of(nodes, FREE, ["y", "total"], constants), {"x": X})


def test_a_loop_that_also_reads_its_list_is_a_stand_in():
    constants = {"first": np.int64(0), "one": np.int64(1), "far": np.int64(3)}
    nodes = [*appending_loop("next", at("first", "more_items", "peek")), join(axis=0)]
    report = av.load(model_of(nodes, FREE, ["y"], constants)).validate()
    assert report.ok
    assert "may only append" in str(report)


def test_keepdims_counts_beside_a_size_as_in_onnxruntime():
    unbind = model(split("one", keepdims=0), at("two"))
    unbind.graph.output[0].CopyFrom(value("y", np.float32, [None] * 3))  # As PyTorch declares it.
    graph = av.load(unbind)
    assert [found.code for found in graph.validate()] == [av.Code.RUNTIME_DEPARTS]
    expected = onnxruntime_outputs(unbind, {"x": X})["y"]
    np.testing.assert_array_equal(graph.run({"x": X})["y"], expected, strict=True)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ((split("two"), at("far")), "one of the ⌈5 / 2⌉ = 3 parts"),
        ((split("list", axis=2), at("first")), "axis 2, 3, but give 1 + 0 + 4 = 5"),
        ((split("first"), join(axis=1)), "split must be at least 1, but is 0"),
        ((split(), make_node("Relu", ["parts"], ["y"])), "X must be a tensor, but parts is a"),
        ((at("first", "x"),), "it reads a sequence, but is given a tensor"),
        ((split(axis=3), at("first")), "3 axes, but is 3"),
        ((split("two"), join(axis=0)), "2×1×3"),
        ((make_node("SequenceConstruct", ["x"], ["parts"]), at("one")), "no position 1"),
        ((make_node("SequenceEmpty", [], ["parts"]), join(axis=0)), "the sequence is empty"),
    ],
)
def test_refusals(nodes, message):
    assert_refused_alike(model(*nodes), {"x": X}, message)


def test_a_sequence_that_the_graph_gives_stays_a_stand_in():
    graph = av.load(
        model_of([split(), at("zero")], {"x": X}, ["parts", "y"], {"zero": np.int64(0)})
    )
    assert [(found.layer, found.is_error) for found in graph.validate()] == [("parts", False)]
    np.testing.assert_array_equal(graph.run({"x": X})["y"], X[:, :1])
