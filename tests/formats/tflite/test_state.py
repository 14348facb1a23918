"""State that lasts between calls, against LiteRT's second and third invoke."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import armviz as av
from armviz.analysis.costs import costs_of
from armviz.core.ir.constants import constant_layers
from armviz.core.ir.state import has_state, state_layers
from tests.support.models import public_model
from tests.support.oracles import floats
from tests.support.tflite_models import Model, assert_calls_match_litert, litert, options

INFO = av.TensorInfo((2, 3))
X = floats(2, 3)


def handle(model, name="s"):
    tensor = model.tensor("handle", av.TensorInfo(()), type=schema.TensorType.RESOURCE)
    model.operator("VAR_HANDLE", [], [tensor], options("VarHandle", container="", shared_name=name))
    return tensor


def counter():
    """Adds its input to a resource variable, which starts at 10·X."""
    model = Model()
    model.operator("CALL_ONCE", [], [], options("CallOnce", init_subgraph_index=1))
    x, state, total = model.input("x", INFO), handle(model), model.tensor("total", INFO)
    model.operator("READ_VARIABLE", [state], [before := model.output("before", INFO)])
    model.operator("NEG", [before], [negated := model.output("negated", INFO)])
    model.operator("ASSIGN_VARIABLE", [state, negated], [])
    model.operator("ADD", [before, x], [total], options("Add"))
    model.operator("ASSIGN_VARIABLE", [state, total], [])
    model.operator("READ_VARIABLE", [state], [model.output("after", INFO)])
    model.begin_subgraph()
    model.operator("ASSIGN_VARIABLE", [handle(model), model.constant("start", 10 * X)], [])
    return model.to_bytes()


def two_rnns(second="RNN", data=None, is_variable=True):
    model = Model()
    state = model.tensor("h", INFO, data, isVariable=is_variable)
    weights = floats(3, 3), floats(3, 3).T / 2, floats(3)
    cell = [*map(model.constant, "wrb", weights), state]
    first, settings = model.tensor("a", INFO), options("RNN", fused_activation_function="TANH")
    model.operator("RNN", [model.input("x", INFO), *cell], [first], settings)
    model.operator(second, [first, *cell], [model.output("y", INFO)], settings)
    return model.to_bytes()


def accumulator():
    """An ordinary operator writes the variable tensor that an earlier one reads."""
    model = Model()
    state, y = model.tensor("sum", INFO, isVariable=True), model.output("y", INFO)
    model.operator("ADD", [model.input("x", INFO), state], [y], options("Add"))
    model.operator("NEG", [y], [state])
    return model.to_bytes()


@pytest.mark.parametrize("make", [counter, two_rnns, accumulator])
def test_later_calls_match_litert(make, tmp_path):
    data = make()
    graph, script = av.load(data), {}
    graph.save(tmp_path / "saved.armviz")
    exec(graph.to_code(), script)
    for each in (graph, av.load(tmp_path / "saved.armviz"), script["g"]):
        assert [info.shape for info in each.state.values()] == [(2, 3)]
        assert_calls_match_litert(each, data, {"x": X})


def test_later_calls_of_a_public_lstm_match_litert():
    graph = av.load(path := public_model("mnist_lstm_float32.tflite"))
    feeds = {name: floats(*info.shape) / 4 for name, info in graph.inputs.items()}
    assert_calls_match_litert(graph, path.read_bytes(), feeds)


def test_each_variable_of_lyragan_passes_on_the_tensor_that_litert_does():
    """Its int8 layers drift by whole steps, so the values passed on here are LiteRT's own."""
    graph = av.load(path := public_model("lyragan_stateful.tflite"))
    feeds = {name: floats(*info.shape) for name, info in graph.inputs.items()}
    interpreter = litert(path.read_bytes(), feeds, keep_all=True)
    indices = {each["name"]: each["index"] for each in interpreter.get_tensor_details()}
    state = {
        layer.descriptor.variable: interpreter.get_tensor(indices[layer.inputs["input"].layer])
        for layer in graph
        if layer.descriptor.kind == "NextState"
    }
    interpreter.invoke()
    run, reads = graph.run(feeds, state=state), state_layers(graph.snapshot())
    assert len(reads) == len(state) == 18
    for name in reads:
        np.testing.assert_array_equal(run[name], interpreter.get_tensor(indices[name]))


def test_a_run_leaves_the_graph_as_it_was():
    graph = av.load(counter())
    graph.run({"x": X}, state=graph.run({"x": X}).state).outputs["after"]
    np.testing.assert_array_equal(graph.run({"x": X}).outputs["before"], 10 * X)


def test_state_is_neither_a_constant_nor_a_weight():
    network = av.load(counter()).snapshot()
    assert has_state(network)
    assert not {"before", "negated"} & constant_layers(network)
    assert costs_of(network).parameters == 0
    assert not has_state(av.examples.tour().snapshot())


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"hh": X}, "no variable 'hh'. Did you mean 'h'"),
        ({"h": X.T}, "h: The state is 3×2, but 2×3 is needed"),
        ([X], "state takes data by variable name"),
    ],
)
def test_a_wrong_state_is_refused(state, message):
    with pytest.raises(av.ArmvizError, match=message):
        av.load(two_rnns()).run({"x": X}, state=state)


def test_state_that_a_stand_in_may_change_is_not_given():
    run = av.load(two_rnns(second="MyCell")).run({"x": X})
    assert run["a"].shape == (2, 3)
    with pytest.raises(av.ArmvizError, match="cannot compute MyCell"):
        run.state  # noqa: B018


@pytest.mark.parametrize(("is_variable", "message"), [(True, "no data"), (False, "is not one")])
def test_state_must_be_a_variable_tensor_with_no_data(is_variable, message):
    data = two_rnns(data=X, is_variable=is_variable)
    with pytest.raises((ValueError, RuntimeError), match=r"with buffer|hidden_state"):
        litert(data, {"x": X})
    assert message in av.load(data).validate().errors[0].message


def reader(model):
    model.operator("READ_VARIABLE", [handle(model)], [y := model.output("y", INFO)])
    return y


def test_reading_a_variable_that_nothing_sets_is_a_fault():
    reader(model := Model())
    with pytest.raises(RuntimeError, match="variable != nullptr"):
        litert(model.to_bytes(), {})
    (error,) = av.load(model.to_bytes()).validate().errors
    assert "nothing sets s" in error.message


def test_one_signature_sets_what_another_reads():
    model = Model()
    x = model.input("x", INFO)
    model.operator("NEG", [x], [y := model.output("y", INFO)])
    model.operator("ASSIGN_VARIABLE", [handle(model), y], [])
    model.signature("set", {"x": x}, {"y": y})
    model.begin_subgraph()
    model.signature("get", {}, {"y": reader(model)})
    interpreter = Interpreter(model_content=(data := model.to_bytes()))
    interpreter.get_signature_runner("set")(x=X)
    setter, getter = av.load(data), av.load(data, signature="get")
    assert setter.validate().headline == "No problems"
    run = getter.run(state=setter.run({"x": X}).state)
    np.testing.assert_array_equal(run.outputs["y"], interpreter.get_signature_runner("get")()["y"])
    with pytest.raises(av.ArmvizError, match="s has no value yet"):
        getter.run().outputs["y"]
