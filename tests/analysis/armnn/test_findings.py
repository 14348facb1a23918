"""What a finding about Arm NN says, which fixes it has, and how it follows edits."""

from pathlib import Path

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.analysis.armnn import Rule
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from tests.analysis.armnn.probes import probes
from tests.support.graphs import single
from tests.support.models import public_model
from tests.support.onnx_models import const, one_node
from tests.support.tflite_models import litert_outputs, one_operator

IMAGE = np.ones((1, 2, 7, 7), np.float32)
KERNELS = const(np.ones((2, 1, 3, 3), np.float32))
POOL = {"kernel_shape": [2, 2], "strides": [2, 2]}


def findings(graph):
    return graph.validate(target="armnn").errors


def rules(graph):
    return [error.rule for error in findings(graph)]


@pytest.mark.parametrize(
    ("node", "rule", "numbers", "repair"),
    [
        (one_node("LeakyRelu", IMAGE, alpha=0.2), "activation-fields", "0.2", {"a": 0}),
        (one_node("Tanh", IMAGE), "activation-fields", "result is 0", {"function": "Sigmoid"}),
        (
            one_node("MaxPool", IMAGE, ceil_mode=1, **POOL),
            "ceil-mode",
            "1×2×3×3, not 1×2×4×4",
            {"output_shape_rounding": "Floor"},
        ),
        (
            one_node("Conv", IMAGE, KERNELS, group=2, dilations=[2, 1]),
            "dilation",
            "[2, 1], so it infers 1×2×5×5, not 1×2×3×5",
            {"dilation_y": 1},
        ),
    ],
)
def test_what_the_onnx_parser_ignores(node, rule, numbers, repair):
    graph = av.load(node[0])
    (error,) = findings(graph)
    assert (error.layer, error.code) == ("node", av.Code.ARMNN_MISCOMPUTES)
    assert error.rule == f"parser/{rule}"
    assert numbers in error.message
    assert error.fixes == []
    graph.edit("node", **repair)
    assert findings(graph) == []


def test_ceil_mode_is_harmless_until_a_size_is_odd():
    model, _ = one_node("MaxPool", IMAGE[:, :, :6, :6], ceil_mode=1, **POOL)
    graph = av.load(model)
    assert findings(graph) == []
    graph.edit("x0", shape=(1, 2, 7, 6))
    assert rules(graph) == [Rule.CEIL_MODE]


def test_a_layer_that_an_edit_made_another_is_no_longer_the_files_operator():
    graph = av.load(one_node("Softsign", IMAGE)[0])
    assert rules(graph) == [Rule.OPERATOR]
    graph.edit("node", function="ReLu")
    exec(graph.to_code(), namespace := {})
    assert findings(graph) == findings(namespace["g"]) == []


def test_a_parsers_limit_does_not_bind_arm_nns_own_layers():
    parsed = av.load(probes()["bilinear-half-pixel"][0])
    (error,) = findings(parsed)
    assert Rule(error.rule).startswith("parser/")
    own = single(parsed[error.layer].layer, np.ones((1, 4, 4, 1), np.float32))
    assert findings(own) == []


@pytest.mark.parametrize(
    "name",
    ["bilinear-half-pixel", "mirror-pad-conv", "padv2-int8", "conv-relu-n1-to-1", "conv-groups"],
)
def test_a_fix_keeps_the_results_that_litert_gives(name):
    model, feeds = probes()[name][:2]
    graph = av.load(model)
    graph.apply(findings(graph)[0].fixes[0])
    assert findings(graph) == []
    saved = to_bytes(graph.snapshot(), ".tflite", validate)
    for output, wanted in litert_outputs(model, feeds).items():
        np.testing.assert_allclose(litert_outputs(saved, feeds)[output], wanted, atol=1e-5)


def test_a_layer_that_an_edit_adds_or_retypes_needs_an_operator_of_the_parser():
    graph = av.load(one_operator("ABS", IMAGE)[0])
    graph.output(graph.add(L.Floor(), "y0", name="added"))
    graph.output(graph.add(L.ElementwiseUnary(operation="Neg"), "y0"))
    assert [(error.layer, error.rule) for error in findings(graph)] == [("added", Rule.OPERATOR)]

    graph = av.load(one_node("Add", IMAGE, IMAGE)[0])
    graph.output(graph.add(L.Activation(function="ReLu"), "node"))
    assert findings(graph) == []
    graph.edit("node", operation="Mul")
    assert [error.text for error in findings(graph)] == ["Arm NN's ONNX parser has no Mul operator"]


def test_an_unread_output_spoils_the_next_until_each_view_is_a_slice():
    graph, x = av.Graph(), np.float32([[0, 1, 2], [3, 4, 5]])
    graph.add(L.Splitter(axis=1, split_sizes=[1, 2]), graph.input("x", x), name="split")
    graph.output(av.Handle("split", 0), "first")
    assert findings(graph) == []
    graph.remove_output("first")
    graph.output(av.Handle("split", 1), "second")
    assert rules(graph) == [Rule.UNREAD_OUTPUT]
    graph.apply(findings(graph)[0].fixes[0])
    assert findings(graph) == []
    assert graph.run().outputs["second"].tolist() == [[1, 2], [4, 5]]


def test_a_sequence_lstms_final_states_are_never_written():
    assert Rule.FINAL_STATE in rules(av.examples.playground(L.UnidirectionalSequenceLstm))


def test_layers_that_fixes_leave_dead_get_no_error():
    graph = av.load(public_model("ultraface_slim_float32.tflite"))
    for _ in range(8):
        graph.apply(findings(graph)[0].fixes[0])
    assert findings(graph) == []


def test_a_layer_is_judged_once_an_output_needs_it():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((2, 3), "Signed32"))
    graph.output(x)
    turned = graph.add(L.Transpose(dim_mappings=(1, 0)), x)
    assert findings(graph) == []
    graph.output(turned)
    assert rules(graph) == [Rule.TYPE]


def test_the_docs_list_every_rule():
    page = (Path(__file__).parents[3] / "docs/armnn.md").read_text()
    assert [rule for rule in Rule if f"`{rule}`" not in page] == []
