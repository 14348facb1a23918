"""What is typed into the form, and what the explorer says of the result."""

import math

import ipywidgets
import numpy as np
import pytest

import armviz as av
from armviz import examples, layers as L
from armviz.widgets.panes.graph import Mark
from tests.support.explorers import Driver
from tests.support.models import CASES


@pytest.mark.parametrize(
    ("text", "number"),
    [("1e9", 10**9), (" +7 ", 7), ("−3", -3), ("224.0", 224), ("9007199254740993", 2**53 + 1)],
)
def test_a_whole_number_in_any_notation(text, number):
    ui = Driver(examples.tour(), "resize")
    ui.type("target_height", text)
    assert ui.graph["resize"].descriptor.target_height == number


@pytest.mark.parametrize(
    ("layer", "field", "text", "reason"),
    [
        ("stack", "axis", "1e-1", "1e-1 is not a whole number."),
        ("stack", "axis", "inf", "inf is not a whole number."),
        ("stack", "axis", "1e999999999", "1e999999999 is too large."),
        ("stack", "axis", "1 2", "'1 2' is not a number."),
        ("grey", "value", "0,5", "'0,5' is ambiguous"),
        ("grey", "value", "1e999", "1e999 is too large."),
        ("grey", "value", "1e-999", "1e-999 is too small."),
        ("grey", "value", " ", "A number is needed."),
        ("grey", "shape", "1x?", "A constant needs a number for each element."),
    ],
)
def test_what_cannot_arrive_exactly_is_refused(layer, field, text, reason):
    ui = Driver(examples.tour(), layer)
    ui.type(field, text)
    assert ui.refusal(field).startswith(reason)
    assert not ui.toolbar["canUndo"]


@pytest.mark.parametrize("value", [-math.inf, math.nan, 1e300, 5e-324, 0.1 + 0.2, 2**63 - 1])
def test_an_extreme_value_is_shown_and_can_be_typed_back(value):
    ui = Driver(examples.tour(), "grey")
    ui.graph.edit("grey", value=value)
    text = ui.boxes("value")[0].value
    ui.graph.edit("grey", value=1)
    ui.type("value", text)
    assert repr(ui.graph["grey"].descriptor.value) == repr(value)


def test_a_files_float32_reads_as_its_author_wrote_it():
    ui = Driver(L.Activation(function="LeakyReLu", a=float(np.float32(0.01))))
    assert ui.boxes("a")[0].value == "0.01"


def test_a_slider_gives_decimals_as_they_are_written():
    ui = Driver(examples.tour(), "grey")
    ui.controls("value", ipywidgets.IntSlider)[0].value = 35
    assert ui.graph["grey"].descriptor.value == 0.35  # 35 * 0.01 is not.


def test_typing_the_present_value_again_keeps_what_can_be_redone():
    ui = Driver(examples.tour(), "grey")
    ui.type("value", "0.7")
    ui.explorer.undo()
    ui.type("value", "5e-1")
    assert ui.toolbar["canRedo"]


def test_a_change_to_one_part_of_a_declaration_keeps_the_others_exactly():
    graph = examples.chain(av.TensorInfo((2,), "QAsymmU8", 6 / 255, 7), same=L.Identity())
    ui = Driver(graph)
    ui.do("pin", layer="same", index=0, on=True)
    ui.do("declare", layer="same", index=0, offset="9")
    assert graph["same"].declared[0] == av.TensorInfo((2,), "QAsymmU8", 6 / 255, 9)


def test_search_finds_outputs_and_a_files_tensors():
    graph = av.load(CASES / "three_faults_channels_broadcast_reshape.tflite")
    graph.rename("conv", "first")
    graph.output("merged", "logits")
    ui = Driver(graph)
    for query, layer in (("logits", "merged"), ("conv", "first")):
        ui.do("search", query=query)
        assert ui.explorer.selected == layer


def test_a_first_search_that_finds_nothing_is_answered():
    ui = Driver(examples.tour())
    before = ui.toolbar
    ui.do("search", query="absent")
    assert ui.toolbar != before
    assert ui.toolbar["matches"] == 0


def test_a_workload_that_raises_is_a_problem_wherever_the_selection_is():
    class Reciprocal(av.Layer):
        of: int = 0

        def compute(self, site, x):
            return x * np.float32(1 / self.of)

    ui = Driver(examples.chain(examples.ramp(2), own=Reciprocal(), floor=L.Floor()), "x")
    assert ui.toolbar["headline"] == "1 error"
    assert "ZeroDivisionError" in ui.messages[0]
    assert ui.marked(Mark.ERROR) == ["own"]
    ui.graph.edit("own", of=4)
    assert ui._surface.toolbar["headline"] == "Running…"
    assert ui.toolbar["headline"] == "No problems"


def test_a_list_of_names_keeps_its_gaps():
    ui = Driver(L.Input(shape=(1, 3, 8), size_names=["batch", "", "width"]))
    ui.form.children[-1].click()  # "more fields"
    ui.type("size_names", ui.controls("size_names", ipywidgets.Text)[0].value + " + 1")
    assert ui.graph["input"].descriptor.size_names == ("batch", "", "width + 1")
