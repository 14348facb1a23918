"""Colour by and the Numbers tab show only what holds now, and of one and the same run."""

import json

import numpy as np

import armviz as av
from armviz import examples, layers as L
from tests.support.explorers import Driver
from tests.support.graphs import single


def states_sent(ui, part):
    sent = []
    ui.explorer.children[0].observe(lambda change: sent.append(change.new), part)
    return sent


def test_the_verdict_follows_edits_of_the_other_graph():
    graph, other = examples.tour(), examples.tour()
    ui = Driver(graph, compare_with=other)
    assert "No layer diverges" in ui.overlay["remark"]
    other.edit("resize", method="NearestNeighbor")
    assert ui.overlay["first"] == "resize"


def test_an_edit_takes_the_old_verdict_down_before_the_new_one_is_known():
    ui = Driver(examples.tour(), compare_with=examples.tour())
    assert ui.overlay["rows"]
    sent = states_sent(ui, "overlay")
    ui.graph.edit("resize", method="NearestNeighbor")
    assert ui.overlay["first"] == "resize"
    assert [(state["remark"], state["rows"]) for state in map(json.loads, sent[:-1])] == [
        ("Computing…", [])
    ]


def test_another_layer_never_has_the_old_figures():
    ui = Driver(examples.tour(), "pad")
    ui.do("open_tab", tab="numbers")
    assert ui.numbers["tensors"][0]["layer"] == "pad"
    sent = states_sent(ui, "numbers")
    ui.explorer.select("resize")
    assert ui.numbers["tensors"][0]["layer"] == "resize"
    assert sent[0] is None


def test_numbers_are_those_of_the_run_that_is_compared():
    real = single(L.Identity(), av.TensorInfo((1, 16, 16, 3)))
    quantized = single(L.Identity(), av.TensorInfo((1, 16, 16, 3), "QAsymmS8", 1, -128))
    ui = Driver(real, "layer", compare_with=quantized)
    ui.do("set_sample", layer="x0", sample="Photo")
    assert [row["value"] for row in ui.overlay["rows"]] == [0, 0]
    ui.do("open_tab", tab="numbers")
    photo = quantized.clone()
    photo.edit("x0", sample="Photo")
    assert float(dict(ui.numbers["tensors"][0]["figures"])["max"]) == photo.run().real("x0").max()


def test_a_table_says_which_layers_it_leaves_out():
    graph = single(L.StandIn(operator="Warp"), np.float32([1]), outputs=av.TensorInfo((1,)))
    ui = Driver(graph)
    ui.do("compare_with", name="The model as opened")
    for name in ("NaN and infinity", "Own error"):
        ui.do("colour_by", name=name)
        assert "No verdict" in ui.overlay["remark"]
        assert "cannot compute Warp" in ui.overlay["caveats"][0]


def test_costs_do_not_rest_on_the_sizes_that_a_comparison_guesses():
    graph = single(L.FullyConnected(), av.TensorInfo((None, 4)), weights=np.ones((4, 4), "f"))
    ui = Driver(graph, compare_with=graph.clone())
    assert "with x0 at 1×4" in ui.overlay["remark"]
    ui.do("colour_by", name="MACs")
    assert ui.overlay["remark"] == "The total is not known."


def test_a_comparison_is_started_changed_and_ended_in_the_explorer(tmp_path):
    graph = single(L.Multiplication(), np.float32([1, 300]), input1=np.float32([300]))
    ui = Driver(graph, "layer")
    assert ui.toolbar["references"] == ["The model as opened", "Float16"]
    ui.do("compare_with", name="Float16")
    assert (ui.overlay["name"], ui.overlay["first"]) == ("Own error", "layer")
    assert "overflows" in ui.inspector["errors"]["note"]

    single(L.Multiplication(), np.float32([1, 300]), input1=np.float32([330])).save(
        tmp_path / "m.armviz"
    )
    ui.do("upload_part", (tmp_path / "m.armviz").read_bytes(), start=0)
    ui.do("compare_with_upload", filename="m.armviz")
    ui.do("colour_by", name="Own SNR")
    assert [row["text"] for row in ui.overlay["rows"]] == ["exact", "20.0 dB"]
    assert dict(ui.inspector["errors"]["figures"])["Accumulated"] == "9000, SNR 20.0 dB"

    ui.do("upload_part", b"no model", start=0)
    ui.do("compare_with_upload", filename="notes.txt")
    assert "The file is text" in ui.notice["text"]
    assert ui.toolbar["reference"] == "The file m.armviz"

    ui.do("compare_with", name=None)
    assert (ui.overlay, ui.inspector["errors"]) == (None, None)
    assert "Own SNR" not in ui.toolbar["measures"]
