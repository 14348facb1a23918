"""A model goes back to .onnx with all that its edits leave."""

import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

import armviz as av
from armviz import layers as L
from armviz.formats.onnx.checks.opsets import header_of
from armviz.formats.onnx.writer import output
from scripts.sweeps.editing import random_feeds
from scripts.sweeps.saving import onnx as sweep
from tests.formats.onnx.writer.judging import after_a_stop, assert_runs_alike, saved
from tests.support.models import CASES, PUBLIC_NAMES, public_model
from tests.support.onnx_models import graph_of, model_of, onnxruntime_outputs, value
from tests.support.oracles import uniform_source

reals = uniform_source(0)
X = reals(2, 20)
FREE = [value("x", np.float32, ["rows", 20])]
FAULTY = [
    pytest.param(folder / case["file"], case.get("input_shapes"), id=case["file"])
    for folder in (CASES, CASES.with_name("runtime_cases"))
    for case in json.loads((folder / "cases.json").read_text())
    if case["file"].endswith(".onnx") and not case["valid"]
]


def kinds(graph):
    return [node.op_type for node in graph.node]


def rich_model():
    """One of each thing that no layer shows."""
    body = [
        make_node("MatMul", ["a", "b"], ["p"], "product"),
        make_node("Elu", ["p"], ["c"], "elu"),
    ]
    body[1].attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    opsets = [helper.make_opsetid("", 21)]
    dense = helper.make_function("own", "Dense", ["a", "b"], ["c"], body, opsets, ["alpha"])
    result = [value("branch", np.float32, ["rows", 20])]
    branches = {
        "then_branch": graph_of([make_node("MatMul", ["d2", "w"], ["branch"], "mix")], [], result),
        "else_branch": graph_of([make_node("Elu", ["d2"], ["branch"], "curve")], [], result),
    }
    nodes = [
        make_node("Constant", [], ["k"], "held", value=numpy_helper.from_array(reals(20, 20))),
        make_node("Dense", ["x", "w"], ["d1"], "first", domain="own", alpha=0.5),
        make_node("Dense", ["d1", "k"], ["d2"], "second", domain="own", alpha=2.0),
        make_node("If", ["flag"], ["picked"], "choice", **branches),
        make_node("BiasGelu", ["picked", "sparse"], ["gelu"], "fused", domain="com.microsoft"),
        make_node("SplitToSequence", ["gelu", "ten"], ["parts"], axis=1),
        make_node("SequenceAt", ["parts", "one"], ["part"], "take"),
        make_node("Clip", ["part", "low"], ["clipped"], "clip", doc_string="Keeps it in range."),
        make_node("Softmax", ["clipped"], ["y"], "scores"),
    ]
    constants = {"w": reals(20, 20), "unused": reals(30, 30), "low": np.float32(-0.1)}
    constants |= {"ten": np.int64(10), "one": np.int64(1)}
    entries = (
        numpy_helper.from_array(reals(2), "sparse"),
        numpy_helper.from_array(np.int64([3, 12])),
    )
    model = model_of(
        nodes,
        [*FREE, value("flag", bool, [])],
        [value("y", np.float32, ["rows", 10])],
        constants,
        functions=[dense],
        value_info=[value("d2", np.float32, ["rows", 20])],
        sparse_initializer=[helper.make_sparse_tensor(*entries, [20])],
        doc_string="A graph.",
    )
    model.graph.initializer.append(helper.make_tensor("packed", TensorProto.INT4, [3], [1, -2, 3]))
    model.producer_name, model.doc_string = "a test", "A model."
    helper.set_model_props(model, {"labels": "cat,dog"})
    return model


def assert_both_branches_run_alike(graph):
    for flag in (True, False):
        model = saved(graph)
        feeds = {name: X if info.rank else np.array(flag) for name, info in graph.inputs.items()}
        actual = onnxruntime_outputs(model, feeds)
        for name, expected in graph.run(feeds).outputs.items():
            np.testing.assert_allclose(actual[name], expected, 1e-4, 1e-5)
    return model


@pytest.mark.parametrize("name", [name for name in PUBLIC_NAMES if name.endswith(".onnx")])
def test_an_unedited_public_model_is_the_same_model(name):
    graph = av.load(path := public_model(name))
    assert saved(graph) == saved(av.load(onnx.load(path))) == onnx.load(path)


def test_a_stop_keeps_everything_and_holds_the_weights_once(tmp_path):
    model = rich_model()
    av.load(model).save(tmp_path / "m.armviz")
    assert saved(av.load(tmp_path / "m.armviz")) == model
    data = (tmp_path / "m.armviz").read_bytes()
    assert [data.count(each.raw_data) for each in model.graph.initializer[:2]] == [1, 1]
    assert len(av.load(model).options.header) < model.ByteSize() - 6000


def test_an_edit_changes_only_its_own_node():
    model = rich_model()
    graph = after_a_stop(av.load(model))
    graph.edit("scores", axis=0)
    model.graph.node[-1].attribute.append(helper.make_attribute("axis", 0))
    assert saved(graph) == model


def test_an_edited_node_keeps_its_description():
    graph = av.load(rich_model())
    graph.edit("clip", a=0.25)
    model = assert_both_branches_run_alike(graph)
    assert (model.graph.node[-2].name, model.graph.node[-2].doc_string) == (
        "clip",
        "Keeps it in range.",
    )
    assert "low" not in {each.name for each in model.graph.initializer}


def test_an_edit_in_a_function_writes_out_only_that_call():
    graph = av.load(rich_model())
    graph.edit("second", a=3.0)
    assert kinds(assert_both_branches_run_alike(graph).graph)[1:4] == ["Dense", "MatMul", "Elu"]
    graph.edit("first", a=3.0)
    assert not assert_both_branches_run_alike(graph).functions


def test_a_weight_that_a_branch_captures_is_edited_apart():
    graph = av.load(rich_model())
    graph.set_data("w", reals(20, 20))
    assert kinds(assert_both_branches_run_alike(graph).graph) == kinds(rich_model().graph)
    graph.set_data(("choice", "then_branch", "w"), reals(20, 20))
    graph.edit(("choice", "else_branch", "curve"), a=0.1)
    assert_both_branches_run_alike(after_a_stop(graph))


@pytest.mark.parametrize(
    ("layer", "fields"), [("take", {"position": 0}), ("fused", {"function": "Mish"})]
)
def test_an_operator_of_several_layers_is_written_out(layer, fields):
    graph = av.load(rich_model())
    graph.edit(layer, **fields)
    assert_both_branches_run_alike(graph)


def test_renamed_layers():
    graph = av.load(rich_model())
    for name in ("x", "w", "choice", "scores", "held", "second"):
        graph.rename(name, f"new {name}")
    model = assert_both_branches_run_alike(graph)
    assert [model.graph.input[0].name, model.graph.output[0].name] == ["new x", "y"]
    assert {"new choice", "new scores", "new second"} <= {node.name for node in model.graph.node}
    assert kinds(model.graph) == kinds(rich_model().graph)


def test_a_new_last_layer_takes_the_output_and_a_captured_tensor_may_move():
    graph = av.load(rich_model())
    for name in ("scores", "second"):
        added = graph.add(L.Activation(function="TanH"), name)
        with graph.editing() as network:
            network.replace_uses(av.Handle(name), added)
    assert assert_both_branches_run_alike(graph).graph.output[0].name == "y"


def test_a_size_that_is_set_keeps_its_name_and_a_resized_one_does_not():
    graph = av.load(model := rich_model(), sizes={"rows": 2})
    assert saved(graph) == model
    fixed = assert_both_branches_run_alike(av.resize_inputs(graph, {"x": (2, 20)})).graph
    for entry in (fixed.input[0], fixed.output[0], fixed.value_info[0]):
        assert entry.type.tensor_type.shape.dim[0].dim_value == 2


def test_an_unknown_operator_keeps_its_attributes_when_rewired():
    odd = make_node("Odd", ["r", "", "x"], ["y"], "odd", domain="own", mode="fast", taps=[1, 2])
    model = model_of([make_node("Relu", ["x"], ["r"], "relu"), odd], FREE, [value("y", "f4", [2])])
    graph = av.load(model)
    graph.connect("x", "odd", 0)
    graph.remove("relu")
    odd.input[0] = "x"
    assert [*saved(graph).graph.node] == [odd]


def test_an_unknown_operator_is_written_from_its_record_alone():
    odd = make_node("Odd", ["x", "", "x"], ["y"], "odd", domain="own", mode="fast")
    graph = av.load(model := model_of([odd], FREE, [value("y", "f4", [2])]))
    with graph.editing() as network:
        network.set_options(replace(network.options, header=header_of(model)))
    assert [*saved(graph).graph.node] == [odd]


def test_other_weights_change_the_kernel_shape():
    conv = make_node("Conv", ["x", "w"], ["y"], kernel_shape=[3, 3])
    feeds = {"x": reals(1, 2, 5, 5)}
    graph = av.load(model_of([conv], feeds, ["y"], {"w": reals(4, 2, 3, 3)}))
    graph.set_data("w", reals(4, 2, 1, 2))
    assert_runs_alike(graph, feeds)


def test_the_opset_rises_only_for_a_layer_that_needs_it_and_old_nodes_keep_their_meaning():
    nodes = [
        make_node("Softmax", ["x"], ["s"], axis=1),
        make_node("Squeeze", ["s"], ["y"], axes=[0]),
    ]
    feeds = {"x": reals(1, 3, 4)}
    graph = av.load(model_of(nodes, feeds, ["y"], opset=11))
    graph.output(graph.add(L.Activation(function="Gelu"), "y"), "gelu")
    assert assert_runs_alike(graph, feeds).opset_import[0].version == 11
    graph.output(graph.add(L.Trilu(), "y"), "upper")
    assert assert_runs_alike(graph, feeds).opset_import[0].version == 14


@pytest.mark.parametrize(("path", "shapes"), FAULTY)
def test_a_faulty_case_runs_once_repaired(path, shapes):
    graph = av.load(path, shapes)
    with pytest.raises(av.SaveError) if graph.validate().errors else nullcontext():
        saved(graph)
    for _ in range(8):
        if fixes := [fix for error in graph.validate().errors for fix in error.fixes]:
            graph.apply(fixes[0])
    assert_runs_alike(graph, random_feeds(graph, np.random.default_rng(0)), 1e-4)
    assert saved(av.load(path), force=True) == onnx.load(path)


@pytest.mark.parametrize("seed", range(6))
def test_a_slice_of_the_sweep(seed):
    name = ("mnist.onnx", "dtln_lstm.onnx")[seed % 2]
    rng = np.random.default_rng(seed)
    case = sweep.edited_case(name, av.load(public_model(name)), rng, stops=seed > 2)
    answer = sweep.ask_runtime(case)
    assert (answer.refusal, case.change != "none") == (None, True)
    assert sweep.difference(case, case.expected, answer.outputs) is None


# External data


@pytest.fixture
def external(tmp_path):
    model = rich_model()
    path = tmp_path / "m.onnx"
    options = {"location": "m.onnx.data", "size_threshold": 100, "convert_attribute": True}
    onnx.save(model, path, save_as_external_data=True, **options)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_external_data_stays_external_and_no_data_file_is_replaced(external):
    model, before = onnx.load(external), contents(external.parent)["m.onnx.data"]
    after_a_stop(av.load(external)).save(external)
    assert onnx.load(external) == model
    files = contents(external.parent)
    assert (files["m.onnx.data"], len(files["m.onnx.2.data"]) >= len(before)) == (before, True)
    assert len(saved(av.load(external)).graph.initializer[1].raw_data) == 3600


def test_a_failed_write_leaves_the_model_and_its_data(external, monkeypatch):
    before = contents(external.parent)
    monkeypatch.setattr(output, "_spliced", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        av.load(external).save(external)
    assert contents(external.parent) == before


def test_weights_that_outgrow_one_file_go_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "MOST_IN_ONE_FILE", 4000)
    av.load(model := rich_model()).save(tmp_path / "big.onnx")
    assert (tmp_path / "big.onnx").stat().st_size < 4000
    assert (
        onnx.load(tmp_path / "big.onnx").graph.initializer[0].raw_data
        == model.graph.initializer[0].raw_data
    )
