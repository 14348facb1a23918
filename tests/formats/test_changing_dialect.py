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
        ("TFLite", "ArmNN", L.Transpose(dim_mappings=[-1]), None, "by ArmNN's rules"),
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


def test_a_fault_that_no_file_can_hold_is_refused_even_with_force():
    graph = av.Graph()
    graph.add(L.Transpose(dim_mappings=(0, 7)), graph.input("x", np.ones((2, 3))), name="turn")
    with pytest.raises(av.SaveError, match="can hold one of these faults") as refusal:
        to_bytes(graph.snapshot(), ".tflite", validate, force=True)
    assert refusal.value.layers == ("turn",)
