"""The explorer's named sizes, as the browser is told of them."""

import ipywidgets
import pytest

import armviz as av
from armviz import layers as L
from armviz.widgets.panes.graph import Mark
from tests.support.explorers import Driver
from tests.support.graphs import pyramid


def row(ui, name):
    return next(each for each in ui.sizes["rows"] if each["name"] == name)


def patched(ui, labels):
    """The cards' labels once a view has applied the last patch."""
    changed = {int(index): card["label"] for index, card in ui.patch["cards"].items()}
    return [changed.get(index, label) for index, label in enumerate(labels)]


def test_it_opens_with_values_at_a_layer_that_computes():
    ui = Driver(pyramid())
    assert ui.explorer.selected == "masked"
    assert ui.panel("output")["info"] == "Float32 1×64×64×1"
    assert "only for looking" in ui.panel("output")["note"]
    assert ui.sizes["caveat"] == "Values are at N = 1, H = 64, W = 64, only for looking."
    assert ui.inspector["outputs"] == ["N×H×W×1"]
    assert not ui.toolbar["canUndo"]


def test_a_graph_without_names_has_no_sliders():
    assert Driver(av.examples.tour()).sizes is None


def test_one_size_reaches_every_input_and_can_be_released_and_undone():
    ui = Driver(pyramid(), "quarter")
    ui.do("set_size", name="H", text="8")
    assert [info.shape[1] for info in ui.graph.inputs.values()] == [8, 8]
    assert ui.inspector["outputs"] == ["N×2×⌊W/4⌋×16"]
    assert ui.inspector["general"] == "N×⌊H/4⌋×⌊W/4⌋×16"
    ui.do("set_size", name="H", text=" ")
    assert row(ui, "H")["text"] == ""
    ui.do("undo")
    assert row(ui, "H")["text"] == "8"


@pytest.mark.parametrize("text", ["-4", "2.5", "four", "1e30"])
def test_what_is_no_size_is_refused(text):
    ui = Driver(pyramid())
    ui.do("set_size", name="H", text=text, box="Size of H")
    assert ui.notice["beside"] == "Size of H"
    assert ui.graph.sizes["H"] is None


@pytest.mark.parametrize("action", ["set_size", "preview_size"])
@pytest.mark.parametrize(("size", "layer"), [("7", "half"), ("6", "quarter")])
def test_a_broken_condition_lights_the_layer_that_fails(action, size, layer):
    ui = Driver(pyramid())
    ui.do(action, name="H", text=size)
    (condition,) = row(ui, "H")["conditions"]
    assert (condition["text"], condition["holds"]) == ("H is a multiple of 4", False)
    assert ui.marked(Mark.ERROR) == [layer] == [condition["layer"]]


def test_a_preview_shows_what_the_edit_will_and_changes_nothing():
    ui = Driver(pyramid())
    formulas = [card["label"] for card in ui.scene["cards"]]
    ui.do("preview_size", name="H", text="6")
    broken = patched(ui, formulas)
    assert broken[3:5] == ["N×3×⌊W/2⌋×4", "?×?×?×16"]
    ui.do("select", layer="half")
    assert patched(ui, broken) == formulas
    ui.do("preview_size", name="H", text="20")
    previewed = patched(ui, formulas)
    assert (ui.sizes["isPreview"], ui.graph.sizes["H"]) == (True, None)
    ui.do("set_size", name="H", text="20")
    assert not ui.sizes["isPreview"]
    assert previewed == [card["label"] for card in Driver(ui.graph).scene["cards"]] != formulas


def test_a_slider_keeps_its_end_until_a_size_is_beyond_it_or_released():
    ui, ends = Driver(pyramid()), []
    for text in ("", "200", "8", "1000", ""):
        ui.do("set_size", name="H", text=text)
        ends.append(row(ui, "H")["end"])
    assert ends == [256, 256, 256, 4000, 256]


def test_a_baked_size_is_a_problem_on_its_card():
    g = av.Graph(dialect="ONNX")
    g.add(L.Reshape(target_shape=[5, 2]), g.input("x", av.TensorInfo("seq x 2")), name="baked")
    ui = Driver(g)
    assert [item["code"] for item in ui.problems["items"]] == ["baked-size"]
    assert ui.marked(Mark.WARNING) == ["baked"]
    assert ui.panel("input")["info"] == "Float32 5×2"


def test_the_form_shows_names_and_keeps_shared_ones_in_step():
    ui = Driver(pyramid(), "image")
    assert ui.controls("shape", ipywidgets.Text)[0].value == "N, H, W, 1"
    ui.type("shape", "2, 8, 12, 1")
    assert ui.graph.inputs["mask"].shape == (2, 8, 12, 1)
    ui.type("shape", "N x H x H x 1")
    assert ui.graph.inputs["image"].shape == (2, 8, 8, 1)


def test_naming_an_input_brings_sliders():
    ui = Driver(av.examples.tour(), "image")
    ui.type("shape", "N x H x W x 3")
    assert [each["name"] for each in ui.sizes["rows"]] == ["N", "H", "W"]
    assert ui.scene["cards"][0]["label"] == "N×H×W×3"


def test_a_pinned_output_follows_the_sizes():
    ui = Driver(pyramid(), "half")
    ui.do("set_size", name="H", text="8")
    ui.do("pin", layer="half", index=0, on=True)
    ui.do("set_size", name="H", text="12")
    assert ui.messages == []
    assert ui.graph["half"].outputs[0].shape[1] == 6


def test_an_overlay_names_the_sizes_that_it_guessed():
    ui = Driver(pyramid())
    ui.do("colour_by", name="Activation memory")
    assert ui.overlay["rows"][0]["value"] == 4 * 64 * 64
    assert "N = 1, H = 64, W = 64" in ui.overlay["caveats"][0]
