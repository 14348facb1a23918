"""The graph's data, its incremental inference and its lazy runs, through av.Graph."""

import pickle
from collections import Counter

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.execution.subgraph import Subgraph
from armviz.core.registry import LAYERS
from tests.support.graphs import assert_same, only_error
from tests.support.onnx_models import const, one_node

X = np.float32([[1, 2, 3], [4, 5, 6]])
INFERRED, COMPUTED = Counter(), Counter()


class Counted(av.Layer):
    """Adds a number, and counts the calls of its rule and its workload."""

    amount: float = av.param(1.0)

    def output_shape(self, site):
        INFERRED[site.node.name] += 1
        return site.input().sizes

    def compute(self, site, x):
        COMPUTED[site.node.name] += 1
        return x + self.amount


@pytest.fixture
def graph():
    """x → a → b → c, and x → side; inferred, with the counts at zero."""
    graph = av.Graph()
    last = graph.input("x", X)
    for name in "abc":
        last = graph.add(Counted(), last, name=name)
    graph.output(last)
    graph.add(Counted(), "x", name="side")
    graph.validate()
    INFERRED.clear()
    COMPUTED.clear()
    return graph


def names(graph):
    return [layer.name for layer in graph]


def faults(graph):
    return [(error.layer, error.code) for error in graph.validate().errors]


def pad(rows):
    return L.Pad(pad_list=[(rows, 0), (0, 0)])


def test_add_picks_free_names(graph):
    assert [graph.add(pad(1), "x").layer for _ in range(3)] == ["pad", "pad_2", "pad_3"]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda g: g.add(Counted(), X, name="a"), "already has a layer"),
        (lambda g: g.add(Counted(), X, name=""), "not empty"),
        (lambda g: g.add(Counted(), "sid"), "Did you mean 'side'"),
        (lambda g: g.add(Counted(), "x", "x"), "at most 1 input"),
        (lambda g: g.add(Counted, "x"), "takes a layer"),
        (lambda g: g.edit("a", amout=2), "Did you mean 'amount'"),
        (lambda g: g.connect("x", "a", "inptu"), "no input slot"),
        (lambda g: g.connect(av.Handle("x", 1), "a"), "no output 1"),
        (lambda g: g.remove("nothing"), "no layer"),
        (lambda g: g.rename("a", "b"), "already has a layer"),
        (lambda g: g.output("a", name="c"), "no other has"),
    ],
)
def test_python_mistake_raises_and_changes_nothing(graph, mistake, cause):
    before = repr(graph)
    with pytest.raises(av.ArmvizError, match=cause):
        mistake(graph)
    assert repr(graph) == before


def test_connecting_backwards_reorders(graph):
    graph.connect(graph.add(pad(2), "x", name="late"), "b")
    assert names(graph) == ["x", "a", "late", "b", "c", "side"]
    assert graph["c"].outputs[0].shape == (4, 3)
    assert_same(graph.run()["c"], np.vstack([np.zeros((2, 3)), X]) + 2)


def test_unconnected_slot_is_one_fault_and_blocks_only_its_branch(graph):
    graph.disconnect("b")
    assert faults(graph) == [("b", "unconnected")]
    assert_same(graph.run()["side"], X + 1)
    with pytest.raises(av.ArmvizError, match="b: the slot input is not connected"):
        graph.run()["c"]
    graph.connect("x", "b")
    assert_same(graph.run()["c"], X + 2)


def test_remove_leaves_consumers_unconnected_and_drops_outputs(graph):
    graph.remove("a")
    assert faults(graph) == [("b", "unconnected")]
    graph.remove("c")
    assert (names(graph), graph.outputs) == (["x", "b", "side"], {})


def test_rename_keeps_place_wiring_and_outputs(graph):
    graph.rename("b", "middle")
    graph.rename("c", "end")
    assert names(graph) == ["x", "a", "middle", "end", "side"]
    assert_same(graph.run().outputs["c"], X + 3)


@pytest.mark.parametrize("source", ["a", "c"])
@pytest.mark.parametrize("undo", [lambda g: g.connect("x", "a"), lambda g: g.remove("a")])
def test_cycle_is_one_fault_until_it_is_broken(graph, source, undo):
    graph.connect(source, "a")
    assert faults(graph) == [("a", "cycle")]
    assert_same(graph.run()["side"], X + 1)
    with pytest.raises(av.ArmvizError, match="cycle"):
        graph.run()["c"]
    undo(graph)
    assert faults(graph) == ([] if "a" in graph else [("b", "unconnected")])


def test_layer_in_a_cycle_can_be_renamed(graph):
    graph.connect("a", "a")
    graph.rename("a", "loop")
    assert faults(graph) == [("loop", "cycle")]
    assert graph["loop"].inputs == {"input": av.Handle("loop")}


def test_one_pass_finds_every_independent_fault_and_none_that_follows(graph):
    short = graph.add(L.Pad(pad_list=[(1, 1)]), "x", name="short")
    graph.add(L.Stack(), graph.add(pad(1), short), "x", name="follows")
    graph.add(L.Stack(), graph.add(pad(1), "x"), "x", name="unequal")
    graph.add(pad(-1), short, name="negative")
    assert [layer for layer, _ in faults(graph)] == ["short", "unequal", "negative"]


def test_edit_infers_only_while_facts_change(graph):
    graph.edit("a", amount=5)
    graph.validate()
    assert dict(INFERRED) == {"a": 1}
    graph.connect(graph.add(pad(1), "x"), "b")
    graph.validate()
    assert dict(INFERRED) == {"a": 1, "b": 1, "c": 1}


def test_values_are_computed_when_read_and_again_only_after_an_edit(graph):
    run = graph.run()
    assert not COMPUTED
    run["b"]
    assert dict(COMPUTED) == {"a": 1, "b": 1}
    graph.edit("b", amount=10)
    assert_same(graph.run()["c"], X + 12)
    assert dict(COMPUTED) == {"a": 1, "b": 2, "c": 1}
    assert_same(run["c"], X + 3)


def test_clone_shares_values_and_is_independent(graph):
    graph.run()["c"]
    clone = graph.clone()
    clone.edit("c", amount=0)
    clone.remove("side")
    graph.output("a")
    assert_same(clone.run()["c"], X + 2)
    assert_same(graph.run()["c"], X + 3)
    assert dict(COMPUTED) == {"a": 1, "b": 1, "c": 2}
    assert ("side" in graph, list(clone.outputs)) == (True, ["c"])


def test_consumer_added_to_a_clone_stays_there(graph):
    clone = graph.clone()
    clone.add(Counted(), "a", name="extra")
    graph.add(Counted(), "a", name="other")
    for each in (graph, clone):
        each.edit("x", shape=(4, 3))
        assert {layer.outputs[0].shape for layer in each} == {(4, 3)}


def test_memory_budget_evicts_and_refuses_but_shapes_still_come(graph):
    graph.add(pad(10**9), "x", name="huge")
    before = av.set_memory_budget(2 * X.nbytes)
    try:
        assert_same(graph.run()["c"], X + 3)
        assert_same(graph.run()["a"], X + 1)
        assert COMPUTED["a"] == 2
        assert graph["huge"].outputs[0].shape == (10**9 + 2, 3)
        with pytest.raises(av.ArmvizError, match="memory budget"):
            graph.run()["huge"]
    finally:
        av.set_memory_budget(before)


def test_deep_chain_needs_no_recursion(graph):
    last = "x"
    for _ in range(3000):
        last = graph.add(Counted(), last)
    assert_same(graph.run()[last], X + 3000)


def test_declared_shape_stays_pinned(graph):
    graph.declare("b", av.TensorInfo((2, 3)))
    graph.edit("x", shape=(4, 3))
    assert faults(graph) == [("b", "declared-shape")]


def test_claim_of_a_file_binds_only_while_its_premises_stand():
    model, _ = one_node("Pad", X, const(np.int64([1, 0, 0, 0])))
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    graph = av.load(model)
    assert only_error(graph).code == "declared-shape"
    graph.edit("x0", shape=(7, 3))
    assert (faults(graph), graph["node"].outputs[0].shape) == ([], (8, 3))
    graph.edit("x0", shape=(2, 3))
    assert only_error(graph).code == "declared-shape"
    graph.edit("node", pad_list=[(5, 0), (0, 0)])
    assert graph.validate().ok
    assert graph.snapshot()["node"].claim.descriptor.pad_list == ((1, 0), (0, 0))


def test_a_long_list_of_faults_is_cut_short_but_counted_in_full():
    graph = av.Graph()
    for _ in range(45):
        graph.add(L.Floor())
    assert repr(graph).endswith("is not connected.\n  … 5 more")
    html = graph._repr_html_()
    assert (html.count("45 errors"), html.count("<li>✖")) == (2, 40)
    assert "<li>… 5 more" in html


def test_a_slot_is_a_name_or_any_whole_number():
    graph = av.Graph()
    graph.add(L.Floor(), name="floor")
    graph.connect(graph.input("x", X), "floor", np.int64(0))
    assert graph["floor"].inputs == {"input": av.Handle("x")}
    with pytest.raises(av.ArmvizError, match="no input slot None"):
        graph.connect("x", "floor", None)


def test_an_input_refuses_a_second_info():
    with pytest.raises(av.ArmvizError, match="one info"):
        av.Graph().input("x", av.TensorInfo((2,)), av.TensorInfo(None, "Signed32"))


def test_the_memory_budget_may_be_a_numpy_number():
    usual = av.set_memory_budget(np.int64(10**9))
    assert av.set_memory_budget(usual) == 10**9


def test_a_pickle_brings_the_users_layers_in_its_subgraphs(monkeypatch):
    body = av.Graph()
    body.output(body.add(Counted(), body.input("x", av.TensorInfo((2, 3)))))
    branch = Subgraph.of(body.snapshot())
    graph = av.Graph(dialect="ONNX")
    choice = L.If(then_branch=branch, else_branch=branch)
    graph.add(choice, graph.input("flag", True), graph.input("x", X), name="if")
    monkeypatch.setitem(LAYERS, "Counted", Counted)
    data = pickle.dumps(graph)
    del LAYERS["Counted"]  # As in another process.
    assert_same(pickle.loads(data).run()["if"], X + 1)
