"""If and the loops in model files, against LiteRT and ONNX Runtime."""

import numpy as np
import pytest
from onnx.helper import make_function, make_node, make_opsetid

import armviz as av
from tests.support.onnx_models import assert_model_matches, graph_of, model_of, value
from tests.support.oracles import assert_outputs_match
from tests.support.tflite_models import Model, litert_outputs, options

X = np.float32([[1, 2, 3], [4, 5, 6]])


def onnx_if(condition, output, then, otherwise):
    branches = {
        name: graph_of([node], [], [value(node.output[0], np.float32)])
        for name, node in {"then_branch": then, "else_branch": otherwise}.items()
    }
    return make_node("If", [condition], [output], **branches)


@pytest.mark.parametrize(("first", "second"), [(True, True), (True, False), (False, True)])
def test_onnx_branches_capture_tensors_through_two_levels(first, second):
    add, turn = make_node("Add", ["x", "ten"], ["a"]), make_node("Transpose", ["x"], ["b"])
    outer = onnx_if("first", "y", onnx_if("second", "c", add, turn), make_node("Neg", ["x"], ["d"]))
    feeds = {"x": X, "first": np.array(first), "second": np.array(second)}
    graph = assert_model_matches(model_of([outer], feeds, ["y"], {"ten": np.float32(10)}), feeds)
    assert graph["y"].outputs[0].shape == (None, None)


def squeeze_if(condition_nodes, inputs):
    squeeze, keep = make_node("Squeeze", ["x", "zero"], ["a"]), make_node("Neg", ["x"], ["b"])
    nodes = [*condition_nodes, onnx_if("single", "y", squeeze, keep)]
    constants = {"zero": np.int64([0]), "one": np.int64([1])}
    return model_of(nodes, [value("x", np.float32, ["batch", 3]), *inputs], ["y"], constants)


def test_a_branch_that_the_shapes_rule_out_may_be_faulty():
    nodes = [make_node("Shape", ["x"], ["n"], end=1), make_node("Equal", ["n", "one"], ["single"])]
    model = squeeze_if(nodes, [])
    for x, shape in ((X, (2, 3)), (X[:1], (3,))):
        assert_model_matches(model, {"x": x})
        graph = av.load(model, input_shapes={"x": x.shape})
        assert (graph.validate().diagnostics, graph["y"].outputs[0].shape) == ((), shape)


def test_a_branch_that_only_these_sizes_break_is_a_warning_until_it_is_taken():
    graph = av.load(squeeze_if([], [value("single", bool, [])]), input_shapes={"x": (2, 3)})
    (warning,) = graph.validate().diagnostics
    assert (warning.is_error, warning.layer, warning.field_name) == (False, "y", "then_branch")
    assert warning.path == ("y", "then_branch", "a")
    np.testing.assert_array_equal(graph.run({"x": X, "single": False})["y"], -X)
    with pytest.raises(av.ArmvizError, match="y: a has no value"):
        graph.run({"x": X, "single": True})["y"]


def test_a_fault_two_subgraphs_deep_has_a_path():
    bad, good = make_node("MatMul", ["x", "x"], ["a"]), make_node("Neg", ["x"], ["b"])
    outer = onnx_if("c", "y", make_node("Abs", ["x"], ["d"]), onnx_if("c", "e", bad, good))
    graph = av.load(model_of([outer], {"x": X, "c": np.array(True)}, ["y"]))
    (found,) = graph.validate().diagnostics
    assert found.path == ("y", "else_branch", "e", "then_branch", "a")


def test_nesting_has_a_limit():
    node = make_node("Neg", ["x"], ["y0"])
    for depth in range(1, 19):
        node = onnx_if("c", f"y{depth}", node, make_node("Abs", ["x"], [f"other{depth}"]))
        feeds = {"x": X, "c": np.array(True)}
        if depth == 16:
            assert_model_matches(model_of([node], feeds, ["y16"]), feeds)
    with pytest.raises(av.ArmvizError, match="16 deep"):
        av.load(model_of([node], feeds, ["y18"]))


@pytest.mark.parametrize(
    ("trips", "condition"), [(2, None), (9, None), (9, True), (None, True), (0, True), (9, False)]
)
def test_onnx_loop(trips, condition):
    nodes = [
        make_node("Add", ["sum", "x"], ["next"]),
        make_node("Concat", ["grown", "sum"], ["longer"], axis=0),
        make_node("Less", ["round", "three"], ["more"]),
        make_node("Neg", ["sum"], ["seen"]),
    ]
    inputs = [value("round", np.int64, []), value("going", bool, [])]
    inputs += [value("sum", np.float32, [2, 3]), value("grown", np.float32, [None, 3])]
    outputs = [value("more", bool), value("next", np.float32), value("longer", np.float32)]
    body = graph_of(nodes, inputs, [*outputs, value("seen", np.float32, [2, 3])])
    limits = {"trips": trips, "condition": condition}
    feeds = {"x": X} | {name: np.array(n) for name, n in limits.items() if n is not None}
    names = [name if name in feeds else "" for name in limits]
    loop = make_node("Loop", [*names, "x", "x"], ["y", "all", "history"], body=body)
    model = model_of([loop], feeds, loop.output, {"three": np.int64(3)})
    shapes = [info.shape for info in assert_model_matches(model, feeds)["y"].outputs]
    assert shapes == [(2, 3), (None, 3), (None, 2, 3)]


REALS, COUNT, FLAG = av.TensorInfo((2, 3)), av.TensorInfo((), np.int32), av.TensorInfo((), bool)


@pytest.mark.parametrize("condition", [True, False])
def test_tflite_if(condition):
    model = Model()
    inputs = [model.input("c", FLAG), model.input("x", REALS)]
    branches = options("If", then_subgraph_index=1, else_subgraph_index=2)
    model.operator("IF", inputs, [model.output("y", REALS)], branches)
    for name in ("ADD", "MUL"):
        model.begin_subgraph()
        model.operator(name, [model.input("a", REALS)] * 2, [model.output("b", REALS)])
    data, feeds = model.to_bytes(), {"c": np.array(condition), "x": X}
    assert_outputs_match(av.load(data), feeds, litert_outputs(data, feeds))


@pytest.mark.parametrize("start", [0, 5])
def test_tflite_while(start):
    model = Model()
    inputs = [model.input("i", COUNT), model.input("x", REALS)]
    outputs = [model.output("count", COUNT), model.output("y", REALS)]
    loop = options("While", cond_subgraph_index=1, body_subgraph_index=2)
    model.operator("WHILE", inputs, outputs, loop)
    model.begin_subgraph()
    i, _ = model.input("i", COUNT), model.input("x", REALS)
    model.operator("LESS", [i, model.constant("end", np.int32(3))], [model.output("more", FLAG)])
    model.begin_subgraph()
    i, x = model.input("i", COUNT), model.input("x", REALS)
    model.operator("ADD", [i, model.constant("one", np.int32(1))], [model.output("j", COUNT)])
    model.operator("ADD", [x, x], [model.output("doubled", REALS)])
    data, feeds = model.to_bytes(), {"i": np.array(start, np.int32), "x": X}
    assert_outputs_match(av.load(data), feeds, litert_outputs(data, feeds))


def test_a_loop_body_may_leave_its_types_out():
    nodes = [make_node("Identity", ["going"], ["more"]), make_node("Neg", ["v"], ["next"])]
    inputs = [value("round", np.int64, []), value("going", bool, []), value("v")]
    body = graph_of(nodes, inputs, [value("more", bool), "next"])
    loop = make_node("Loop", ["trips", "", "x"], ["y"], body=body)
    assert_model_matches(model_of([loop], {"x": X}, ["y"], {"trips": np.int64(3)}), {"x": X})


@pytest.mark.parametrize("given", [["x", "c"], ["x", "c", ""], ["x", "c", "floor"]])
def test_a_function_may_use_an_omitted_input_two_branches_deep(given):
    clip = make_node("Clip", ["a", "low"], ["clipped"])
    inner = onnx_if("q", "picked", clip, make_node("Abs", ["a"], ["positive"]))
    outer = onnx_if("q", "b", inner, make_node("Neg", ["a"], ["negative"]))
    function = make_function("f", "G", ["a", "q", "low"], ["b"], [outer], [make_opsetid("", 21)])
    feeds, call = {"x": X, "c": np.array(True)}, make_node("G", given, ["y"], domain="f")
    model = model_of([call], feeds, ["y"], {"floor": np.float32(3)}, functions=[function])
    expected = np.maximum(X, 3) if "floor" in given else X
    assert_outputs_match(av.load(model), feeds, {"y": expected})
