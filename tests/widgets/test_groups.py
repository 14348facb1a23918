"""Groups, subgraphs and signatures in the explorer."""

import numpy as np
import pytest
from onnx import helper

import armviz as av
from armviz import layers as L
from armviz.widgets.panes.graph import Mark
from tests.support.explorers import Driver
from tests.support.graphs import BODY, EXPORTED, GATE, residual_chain
from tests.support.models import CASES
from tests.support.onnx_models import graph_of, model_of, value

REPEAT = "/b0…11 ×12"
RUNTIME_CASES = CASES.parent / "runtime_cases"


def titles(ui, mark=None):
    cards = zip(ui.scene["cards"], ui.marks["flags"], strict=True)
    return [card["title"] for card, flags in cards if mark is None or flags & mark]


def open_groups(ui):
    return [card["title"] for card in ui.scene["cards"] if card.get("open")]


def doubling_loop():
    """Three rounds of `x = x + x`, from [1, 2]."""
    nodes = [
        helper.make_node("Add", ["state", "state"], ["doubled"], "double"),
        helper.make_node("Identity", ["go"], ["again"], "again"),
    ]
    inputs = [value("i", np.int64, []), value("go", bool, []), value("state", np.float32, [2])]
    body = graph_of(nodes, inputs, ["again", "doubled"])
    loop = helper.make_node("Loop", ["n", "", "x"], ["y"], "loop", body=body)
    graph = av.load(model_of([loop], {"x": np.float32([1, 2])}, ["y"], {"n": np.int64(3)}))
    graph.set_data("x", np.float32([1, 2]))
    return graph


def test_a_large_graph_opens_closed_with_its_first_layer_selected():
    ui = Driver(residual_chain(12))
    assert titles(ui) == ["x", "b0…11 ×12", "y"]
    assert (ui.explorer.selected, ui.marks["card"]) == ("b0_fc", 1)
    assert [link["text"] for link in ui.place["groups"]] == ["b0…11 ×12", "b0"]


def test_a_group_opens_and_closes_and_grouping_can_be_turned_off():
    ui = Driver(residual_chain(12))
    ui.do("open_group", key=REPEAT, on=True)
    assert (len(titles(ui)), ui.scene["anchor"]) == (3 + 12, REPEAT)
    ui.do("open_group", key=REPEAT, on=False)
    assert len(titles(ui)) == 3
    ui.do("show_groups", on=False)
    assert len(titles(ui)) == 2 + 36
    assert not ui.toolbar["canUndo"]


def test_search_opens_the_way_to_one_match_at_a_time():
    ui = Driver(residual_chain(12))
    ui.do("search", query="b1")
    assert open_groups(ui) == ["b0…11 ×12", "b1"]
    ui.do("search", query="b10")
    assert open_groups(ui) == ["b0…11 ×12", "b10"]
    ui.do("search", query="relu")
    assert len(titles(ui, Mark.MATCH)) == 12


def test_a_closed_group_bears_its_errors_and_a_problem_opens_it():
    ui = Driver(residual_chain(12))
    ui.graph.set_data("b7_fc_y", np.eye(3, dtype=np.float32))
    assert titles(ui, Mark.ERROR) == ["b0…11 ×12"]
    ui.do("open_problem", position=0)
    assert (open_groups(ui), titles(ui, Mark.ERROR)) == (["b0…11 ×12", "b7"], ["BatchMatMul"])
    assert {"b8", "b11"} <= {*titles(ui, Mark.BLOCKED)}


def test_a_cause_links_to_where_it_starts_in_a_closed_group():
    graph = residual_chain(12)
    graph.add(L.Pad(pad_list=[(0, 0), (0, 0)]), "b2_sum", name="b3_pad")
    graph.connect("b3_pad", "b3_fc")
    ui = Driver(graph)
    graph.edit("b3_pad", pad_list=[(0, 3), (0, 0)])
    assert graph.validate().errors[0].layer == "b3_sum"
    assert "b3_pad" in [layer for layer, *_ in ui.problems["roots"]]


def test_a_closed_group_has_values_and_a_trace_from_its_output_to_its_input():
    ui = Driver(residual_chain(12))
    ui.do("select_group", key=f"{REPEAT}/b1")
    # Each block doubles what is positive.
    assert ui.numbers_of("input")[:4] == ["2", "-2", "6", "-4"]
    assert ui.numbers_of("output")[:4] == ["4", "-2", "12", "-4"]
    assert dict(ui.inspector["figures"])["MACs"] == "32"
    assert not ui.form.children
    ui.do("pin_cell", caption="output", cell=[0, 1, 2])
    assert ui.trace["lines"][-1] == "It depends on 4 elements of b0_sum."
    ui.do("open_tab", tab="numbers")
    assert [tensor["caption"] for tensor in ui.numbers["tensors"]] == ["output", "input"]


def test_delete_does_not_remove_a_group_or_a_layer_in_it():
    ui = Driver(graph := residual_chain(12))
    count = len(graph)
    ui.do("select_group", key=REPEAT)
    ui.do("remove")
    assert len(graph) == count
    assert "group cannot be deleted" in ui.notice["text"]


def test_a_closed_group_is_coloured_by_the_sum_of_a_cost_and_the_greatest_range():
    ui = Driver(residual_chain(12))
    ui.do("colour_by", name="MACs")
    assert dict(ui.overlay["cards"])[1]["text"] == f"{12 * 32}"
    ui.do("colour_by", name="Range")
    assert float(dict(ui.overlay["cards"])[1]["text"]) == pytest.approx(3 * 2**12 + 4, rel=0.01)


def test_the_selection_stays_in_view_when_an_edit_regroups_the_graph():
    ui = Driver(residual_chain(12), "b7_relu")
    ui.do("add_layer", kind="Floor")
    assert ui.scene["cards"][ui.marks["card"]]["layer"] == "floor"
    ui.do("undo")
    assert "floor" not in ui.graph


def test_a_loop_s_values_are_shown_for_a_chosen_round():
    ui = Driver(doubling_loop(), (*BODY, "double"))
    assert ui.numbers_of("output") == ["2", "4"]
    assert ui.place["loops"][0]["count"] == 3
    ui.do("choose_round", loop=["loop"], text="2")
    assert ui.numbers_of("output") == ["8", "16"]
    ui.do("choose_round", loop=["loop"], text="3")
    assert "no round 3" in ui.panel("output")["note"]
    ui.do("choose_round", loop=["loop"], text="-1")
    assert "counted from 0" in ui.notice["text"]


def test_a_layer_in_a_loop_is_added_renamed_removed_and_undone():
    ui = Driver(graph := doubling_loop(), (*BODY, "double"))
    ui.do("add_layer", kind="Neg")
    assert graph.run()["loop"].tolist() == [-8, -16]
    ui.do("rename", layer="neg", name="flip")
    assert ui.explorer.selected == (*BODY, "flip")
    ui.do("remove")
    assert graph.run()["loop"].tolist() == [8, 16]
    ui.do("undo")
    assert (*BODY, "flip") in graph
    assert ui.notice is None


def test_an_argument_has_no_form_and_cannot_be_removed():
    ui = Driver(doubling_loop(), (*BODY, "state"))
    assert not ui.form.children
    ui.do("remove")
    assert "is an argument" in ui.notice["text"]
    assert ui.explorer.selected == (*BODY, "state")


def test_the_form_edits_a_layer_in_a_loop():
    ui = Driver(av.load(RUNTIME_CASES / "reshape_inside_loop.onnx"))
    assert ui.explorer.selected == ("decode", "body", "split_heads")
    assert {"x", "state", "BatchMatMul"} <= {*titles(ui, Mark.CAUSE)}
    ui.type("target_shape", "1, 4, 2")
    assert ui.graph["decode", "body", "split_heads"].outputs[0].shape == (1, 4, 2)
    assert ui.toolbar["headline"] == "No problems"


def test_the_selection_leaves_a_subgraph_that_is_removed():
    ui = Driver(graph := doubling_loop(), (*BODY, "double"))
    graph.remove("loop")
    assert (ui.explorer.selected in graph, ui.notice) == (True, None)


def test_every_card_of_an_exported_loop_can_be_selected_under_every_tab():
    ui = Driver(av.load(EXPORTED), (*GATE,))
    for group in ui.graph.groups().walk():
        for name in group.layers[-2:]:
            ui.explorer.select((*group.within, name))
            for tab in ("numbers", "connections", "file", "values"):
                ui.do("open_tab", tab=tab)
                assert (ui.inspector["layer"], ui.notice) == (name, None)
        if group.parent:
            ui.do("select_group", key=group.key)
            assert (bool(ui.values["panels"]), ui.notice) == (True, None)


def test_another_signature_is_searched_and_has_values_without_being_opened():
    ui = Driver(av.load(RUNTIME_CASES / "two_signatures.tflite"))
    ui.do("search", query="centred")
    assert (ui.explorer.selected, ui.graph.signature) == (("decode", "centred"), "encode")
    assert ui.panel("output")["grid"]
