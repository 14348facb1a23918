"""A graph goes to another dialect only where its values stay the same."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.formats.dialects import dialect_named
from armviz.formats.exporter.dialects import in_dialect
from armviz.formats.exporter.refusals import Refusals
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from tests.support.onnx_models import one_node
from tests.support.tflite_models import litert_outputs

FEEDS = {"x": np.float32([4, 5, 6]), "z": np.float32([0, 0])}
BYTES = av.TensorInfo((4,), "QAsymmS8", 0.5)


def converted(graph, dialect):
    refusals = Refusals(".x")
    network = in_dialect(graph.snapshot(), dialect_named(dialect), refusals)
    return av.Graph.of(network), refusals.reasons


@pytest.mark.parametrize(
    ("source", "target", "expected"), [("ArmNN", "ONNX", [[6], [6]]), ("ONNX", "ArmNN", [6, 6])]
)
def test_a_full_reduction_keeps_its_rank(source, target, expected):
    g = av.Graph(dialect=source)
    total = g.add(L.Reduce(v_axis=[0]), g.input("x", np.float32([1, 2, 3])))
    g.output(g.add(L.Stack(), total, total), "y")
    h, reasons = converted(g, target)
    assert (reasons, h.dialect, h.run().outputs["y"].tolist()) == ({}, target, expected)


@pytest.mark.parametrize(
    ("source", "target", "layer", "outputs", "reason"),
    [
        ("TFLite", "ArmNN", L.Transpose(dim_mappings=[-1]), None, "in ArmNN, "),
        ("ArmNN", "TFLite", L.Cast(), BYTES, "TFLite"),
        (
            "ArmNN",
            "TFLite",
            L.Splitter(split_sizes=(2, 2)),
            [av.TensorInfo(None, "QAsymmS8", 1.0)] * 2,
            "scale",
        ),
    ],
)
def test_a_layer_that_would_change_is_named(source, target, layer, outputs, reason):
    g = av.Graph(dialect=source)
    g.add(layer, g.input("x", BYTES), name="layer", outputs=outputs)
    assert g.validate().ok
    _, reasons = converted(g, target)
    assert list(reasons) == ["layer"]
    assert reason in reasons["layer"]


def test_a_size_that_is_narrowed_for_tflite_hides_no_refusal():
    model, _ = one_node("TopK", np.float32([3, 1, 2]), np.int64([2]), outputs=2)
    with pytest.raises(av.SaveError, match="the indices of TOPK_V2 must be"):
        to_bytes(av.load(model).snapshot(), ".tflite", validate)


def sliced_by_a_free_size(dialect, layer, field):
    graph = av.Graph(dialect=dialect)
    size = graph.add(L.Shape(), graph.input("z", av.TensorInfo("n")))
    graph.output(graph.add(layer, graph.input("x", np.float32([4, 5, 6])), **{field: size}), "y")
    return graph


def test_a_bound_that_is_a_formula_is_refused_by_name_until_its_size_is_set():
    graph = sliced_by_a_free_size("ONNX", L.StridedSlice(begin=[0], end=[1], axes=[0]), "end")
    with pytest.raises(av.SaveError, match="needs its end to be constant"):
        to_bytes(graph.snapshot(), ".tflite", validate)
    graph.set_sizes(n=2)
    model = to_bytes(graph.snapshot(), ".tflite", validate)
    assert litert_outputs(model, FEEDS)["y"].tolist() == [4, 5]


def test_a_forward_slice_may_start_at_a_formula():
    graph = sliced_by_a_free_size("ONNX", L.StridedSlice(begin=[0], end=[3]), "begin")
    model = to_bytes(graph.snapshot(), ".tflite", validate)
    assert litert_outputs(model, FEEDS)["y"].tolist() == [6]


def test_tflite_finds_nans_by_comparing():
    model, feeds = one_node("IsNaN", np.float32([1, np.nan, np.inf]))
    model = to_bytes(av.load(model).snapshot(), ".tflite", validate)
    assert litert_outputs(model, feeds)["y0"].tolist() == [False, True, False]


def test_a_fault_that_no_file_can_hold_is_refused_even_with_force():
    graph = av.Graph()
    graph.add(L.Transpose(dim_mappings=(0, 7)), graph.input("x", np.ones((2, 3))), name="turn")
    with pytest.raises(av.SaveError, match="can hold one of these faults") as refusal:
        to_bytes(graph.snapshot(), ".tflite", validate, force=True)
    assert refusal.value.layers == ("turn",)
