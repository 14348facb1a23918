"""Paths to the layers in subgraphs."""

import numpy as np
import onnx
import pytest

import armviz as av
from armviz import examples, layers as L
from armviz.core.execution.paths import Inside, edit_in
from armviz.core.ir.edits import Fix, Remove, ReplaceUses
from tests.formats.tflite.test_writer import loop
from tests.support.graphs import BODY, EXPORTED, GATE, doubling
from tests.support.onnx_models import onnxruntime_outputs
from tests.support.oracles import assert_outputs_match, floats
from tests.support.tflite_models import litert_outputs

PAD = ("outer", "then_branch", "inner", "else_branch", "pad")


def choosing(name, flag, then_branch, else_branch):
    graph = av.Graph()
    x = graph.input("x", np.float32([1, 2]))
    branches = (L.Subgraph.of(each.snapshot()) for each in (then_branch, else_branch))
    layer = L.If(**dict(zip(("then_branch", "else_branch"), branches, strict=True)))
    graph.output(graph.add(layer, graph.constant("flag", [flag]), x, name=name))
    return graph


def nested():
    """The outer If takes its first branch, in which the inner takes its second: a Pad."""
    unknown = av.TensorInfo((None,))
    same = examples.chain(unknown, same=L.Identity())
    padded = examples.chain(unknown, pad=L.Pad(pad_list=[(1, 0)]))
    return choosing("outer", True, choosing("inner", False, same, padded), same)


def test_a_path_gives_the_layer_with_the_shapes_of_its_call():
    graph = nested()
    assert graph[PAD].outputs[0].shape == (3,)
    assert "3" in str(graph.explain(PAD))
    assert PAD in graph
    assert ("outer", "then_branch", "absent") not in graph


def test_an_edit_by_path_changes_the_result_and_no_clone():
    graph = nested()
    clone = graph.clone()
    graph.edit(PAD, pad_list=[(0, 2)], pad_value=7)
    assert graph.run()["outer"].tolist() == [1, 2, 7, 7]
    assert clone.run()["outer"].tolist() == [0, 1, 2]
    graph.set_data(("outer", "then_branch", "flag"), [True])
    assert graph.run()["outer"].tolist() == [1, 2]


def test_a_diagnostic_has_the_path_to_its_fault():
    graph = nested()
    graph.declare(PAD, av.TensorInfo((9,)))
    (error,) = graph.validate().errors
    assert (error.layer, error.path) == ("outer", PAD)
    graph.declare(error.path, None)
    graph.edit("x", shape=(-1,))
    assert graph.validate().errors[0].path == ("x",)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (("outer", "then", "inner"), "no subgraph 'then'. Choose from then_branch or else_branch"),
        (("outer", "then_branch"), "A path goes layer, field, layer"),
        (("outer", "then_branch", "iner"), "Did you mean 'inner'"),
    ],
)
def test_a_wrong_path_is_explained(path, reason):
    with pytest.raises(av.ArmvizError, match=reason):
        nested()[path]


def test_arguments_and_results_follow_their_layers():
    graph = doubling()
    graph.rename((*BODY, "x"), "state")
    graph.rename((*BODY, "doubled"), "twice")
    less = graph.add(L.Subtraction(), (*BODY, "twice"), np.float32([1]))
    graph.output(less, "result1")
    assert less == (*BODY, "sub")
    assert graph.run().outputs["last"].tolist() == [1, 9, 17]

    bypass = ReplaceUses(av.Handle("sub"), av.Handle("twice"))
    graph.apply(Fix("Bypass", (Inside(BODY, bypass), Inside(BODY, Remove(("sub",))))))
    assert graph.run().outputs["stack"].tolist() == [[1, 2, 3], [2, 4, 6], [4, 8, 12]]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda g: g.remove((*BODY, "round")), "round is an argument of loop's body, so it cannot"),
        (lambda g: g.remove((*BODY, "doubled")), "doubled is a result of loop's body"),
        (lambda g: g.edit((*BODY, "x"), shape=(4,)), "Edit what feeds loop"),
        (lambda g: g.add(L.Input(shape=(1,)), name=(*BODY, "y")), "only what it is passed"),
        (lambda g: g.output((*BODY, "x"), "extra"), "no result 'extra', only result0"),
        (lambda g: g.connect("x", (*BODY, "doubled")), "must be in one subgraph"),
    ],
)
def test_an_edit_that_would_break_the_call_is_refused(edit, reason):
    before = (graph := doubling()).snapshot()
    with pytest.raises(av.ArmvizError, match=reason):
        edit(graph)
    assert graph.snapshot().is_clone_of(before)


def test_an_edit_sees_the_shapes_of_the_call():
    seen = []
    edit_in(nested().snapshot(), PAD[:-1], lambda inner: seen.append(inner.site("pad").output))
    assert seen[0].shape == (3,)


@pytest.mark.parametrize("suffix", [".onnx", ".armviz"])
def test_edits_deep_in_an_exported_model_are_saved(suffix, tmp_path):
    graph, feeds = av.load(EXPORTED), {"x": floats(2, 5, 6)}
    before = graph.run(feeds).outputs["y"]
    for branch, name in (("then_branch", "Tanh"), ("else_branch", "Relu")):
        graph.edit((*GATE, branch, f"/decoder/cell/gate/{name}"), function="Sigmoid")
    softmax = (*GATE[:2], "/decoder/cell/Softmax")
    halved = graph.add(L.Multiplication(), softmax, np.float32([0.5]))
    graph.connect(halved, (*GATE[:2], "/decoder/cell/Flatten"))
    graph.rename((*GATE[:2], "h.11"), "state")
    graph.save(path := tmp_path / f"edited{suffix}")
    av.load(path).save(path := tmp_path / "again.onnx")
    expected = onnxruntime_outputs(onnx.load(path), feeds)
    assert_outputs_match(graph, feeds, expected)
    assert not np.allclose(expected["y"], before, atol=1e-3)


def test_edits_in_a_tflite_loop_are_saved(tmp_path):
    graph, feeds = av.load(loop()), {"i": np.int32(0), "x": floats(2, 3)}
    holder = next(layer.name for layer in graph if isinstance(layer.layer, L.While))
    graph.set_data((holder, "condition", "end"), np.int32(2))
    graph.rename((holder, "body", "x"), "state")
    graph.connect(
        graph.add(L.Activation(function="Abs"), (holder, "body", "state")),
        (holder, "body", "doubled"),
    )
    graph.save(path := tmp_path / "edited.tflite")
    y = litert_outputs(path.read_bytes(), feeds)["y"]
    np.testing.assert_allclose(y, 4 * np.maximum(feeds["x"], 0))
