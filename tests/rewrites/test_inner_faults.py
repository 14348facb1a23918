"""Causes and fixes that cross the boundary of a subgraph or a signature."""

import numpy as np
import onnx
import pytest

import armviz as av
from armviz import examples, layers as L
from tests.support.graphs import BODY, EXPORTED, GATE, doubling
from tests.support.models import CASES
from tests.support.onnx_models import onnxruntime_outputs
from tests.support.oracles import floats

RUNTIME_CASES = CASES.with_name("runtime_cases")
CELL = GATE[:2]


def in_onnxruntime(graph, feeds, folder):
    graph.save(path := folder / "model.onnx")
    return onnxruntime_outputs(onnx.load(path), feeds)["y"]


def adding(*shapes):
    """A subgraph that adds its two arguments."""
    graph = av.Graph()
    terms = (
        graph.input(name, av.TensorInfo(shape)) for name, shape in zip("ab", shapes, strict=True)
    )
    graph.output(graph.add(L.Addition(), *terms, name="sum"))
    return L.Subgraph.of(graph.snapshot())


def test_a_reshape_in_a_loop_is_mended(tmp_path):
    graph, x = av.load(RUNTIME_CASES / "reshape_inside_loop.onnx"), floats(1, 8)
    (error,) = graph.validate().errors
    cause = graph.cause(error)
    assert cause.sentences[:2] == [
        "Axis 0 of project is 1 because the input x has 1.",
        "Axis 1 of project is 8 because the constant w has 8.",
    ]
    assert {error.path, ("decode", "body", "state"), ("start",), ("x",)} <= {*cause.paths}
    assert cause.path == ["decode", "start", "x"]
    assert cause.operands[0].path == ("decode", "body", "project")

    assert error.fixes[0].title == "Set split_heads.target_shape to [1, 1, 2, 4] in decode's body"
    graph.apply(error.fixes[0])
    state, w = np.maximum(x, 0), graph["decode", "body", "project"].constants["y"]
    for _ in range(3):
        state = np.tanh(state @ w)
    np.testing.assert_allclose(in_onnxruntime(graph, {"x": x}, tmp_path), -state, atol=1e-5)


def widen(graph, path):
    graph.set_data(path, np.pad(graph[path].constants["layer_output"], ((0, 1), (0, 0))))


@pytest.mark.parametrize(
    "plant",
    [
        lambda g: g.edit((*CELL, "/decoder/cell/Reshape"), target_shape=(-1, 3, 4)),
        lambda g: g.edit((*CELL, "/decoder/cell/Softmax"), axis=5),
        lambda g: g.disconnect((*GATE, "then_branch", "/decoder/cell/gate/Tanh")),
        lambda g: widen(g, (*GATE, "else_branch", "decoder.cell.gate.grow.weight")),
    ],
)
def test_the_first_fix_of_an_inner_fault_restores_the_values(plant, tmp_path):
    graph, feeds = av.load(EXPORTED), {"x": 3 * floats(2, 9, 6)}
    plant(graph)
    graph.apply(next(error for error in graph.validate().errors if error.inner).fixes[0])
    expected = onnxruntime_outputs(onnx.load(EXPORTED), feeds)["y"]
    np.testing.assert_allclose(in_onnxruntime(graph, feeds, tmp_path), expected, atol=1e-6)


def test_two_faults_in_one_subgraph_are_told_apart():
    graph = doubling()
    for name in "ab":
        graph.add(L.Softmax(axis=4), (*BODY, "x"), name=(*BODY, name))
    first, second = graph.validate().errors
    assert first.identity != second.identity
    graph.apply(second.fixes[0])
    assert [error.path for error in graph.validate().errors] == [first.path]


def test_a_constant_that_is_passed_in_is_mended_where_it_is_held():
    graph, branch = av.Graph(), adding((3,), (3,))
    flag, x = graph.input("flag", np.array([True])), graph.input("x", np.float32([1, 2, 3]))
    bias = graph.constant("bias", np.float16([10, 20, 30]))
    graph.add(L.If(then_branch=branch, else_branch=branch), flag, x, bias, name="if")
    error = graph.validate().errors[0]
    assert "b is Float16 because the constant bias is Float16." in graph.cause(error).sentences
    assert error.fixes[0].title == "Convert b to Float32, at its source bias"
    graph.apply(error.fixes[0])
    assert graph.run()["if"].tolist() == [11, 22, 33]


def test_a_field_outside_is_set_to_suit_a_layer_inside():
    graph, branch = av.Graph(), adding((None,), (None,))
    padded = graph.add(L.Pad(pad_list=[(0, 3)]), graph.input("x", np.float32([1, 2])), name="pad")
    layer = L.If(then_branch=branch, else_branch=branch)
    graph.add(layer, np.array([True]), padded, np.float32([10, 20, 30]), name="if")
    (error,) = graph.validate().errors
    graph.apply(next(fix for fix in error.fixes if fix.title == "Set pad.pad_list to [(0, 1)]"))
    assert graph.run()["if"].tolist() == [11, 22, 30]


def test_a_scanned_axis_is_skipped_on_the_way_out_and_in():
    graph = av.Graph()
    total, rows = (graph.input(n, av.TensorInfo(s)) for n, s in (("t", (3,)), ("r", (5, 4))))
    _, sums = graph.add(L.Scan.example().layer, total, rows, name="scan")
    (error,) = graph.validate().errors
    assert "Axis 0 of row is 4 because the input r has 4." in graph.cause(error).sentences

    graph.edit("t", shape=(4,))
    graph.add(L.Addition(), sums, np.ones(7, np.float32))
    (error,) = graph.validate().errors
    assert {("scan", "body", "sum"), ("t",)} <= {*graph.cause(error).paths}


def padding_branches(condition):
    padded = L.Subgraph.of(
        examples.chain(av.TensorInfo((None,)), pad=L.Pad(pad_list=[(1, 1)])).snapshot()
    )
    graph = av.Graph()
    flag, x = condition(graph)("flag", np.array([True])), graph.input("x", np.float32([1, 2]))
    chosen = graph.add(L.If(then_branch=padded, else_branch=padded), flag, x, name="if")
    graph.add(L.Addition(), chosen, np.zeros(6, np.float32), name="sum")
    return graph


def test_a_fault_after_a_holder_is_followed_into_it():
    graph = padding_branches(lambda graph: graph.constant)
    (error,) = graph.validate().errors
    cause = graph.cause(error)
    assert cause.sentences[0].endswith("and pad adds 2 to 2 in if's then_branch.")
    assert (("if", "then_branch", "pad"), "pad_list") in cause.fields
    assert ("if", "then_branch") in cause.settings
    graph.apply(next(fix for fix in error.fixes if "branch" in fix.title))
    assert graph.run()["sum"].tolist() == [0, 0, 1, 2, 0, 0]


def test_no_fix_hides_a_fault_by_making_the_branches_disagree():
    (error,) = padding_branches(lambda graph: graph.input).validate().errors
    assert error.fixes
    assert not any("branch" in fix.title for fix in error.fixes)


def test_another_signatures_cause_and_fix_go_by_its_name():
    graph = av.load(RUNTIME_CASES / "two_signatures_second_broken.tflite")
    (error,) = graph.validate().errors
    assert graph.cause(error).paths == [("decode", x) for x in ("centred", "code", "centre")]
    graph.apply(error.fixes[-1])
    assert graph.validate().ok
    assert graph["decode", "centre"].outputs[0].shape == (1, 2)
