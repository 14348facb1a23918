"""The Values tab shows every input and output, each in colours that can be read."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.examples import chain, playground, ramp
from armviz.view.colours import Scale
from tests.support.explorers import Driver


def explore_last(graph):
    return Driver(graph, [*graph.snapshot()][-1].name)


def captions(ui):
    return [panel["caption"] for panel in ui.values["panels"] if panel["grid"]]


def stack_of(count):
    graph = av.Graph()
    graph.add(L.Stack(), *(graph.input(f"x{n}", ramp(2, 3) + 10 * n) for n in range(count)))
    return graph


@pytest.mark.parametrize(
    ("layer", "last"),
    [(L.Lstm, "output"), (L.Attention, "scores"), (L.DetectionPostProcess, "count")],
)
def test_all_outputs_are_shown_and_every_input_can_be(layer, last):
    ui = explore_last(playground(layer))
    assert captions(ui)[-4:] == [f"output {n}" for n in range(4)]
    assert ui.panel("output 3")["name"] == last
    for slot in layer.example().inputs:
        ui.do("show_tensor", caption=slot, on=True)
    assert set(captions(ui)[:-4]) == set(layer.example().inputs)


def test_the_text_names_the_panel_that_is_lit():
    ui = explore_last(stack_of(4))
    ui.do("point_at", caption="output", cell=[3, 1, 2])
    assert ui.trace["lines"] == ["out[3,1,2] = input3[1,2] = 36"]
    assert [caption for caption, h in ui.trace["highlights"].items() if h["reads"]] == ["input3"]


def test_any_of_very_many_inputs_can_be_opened():
    ui = explore_last(stack_of(40))
    assert len(ui.values["tensors"]) == 41
    ui.do("show_tensor", caption="input39", on=True)
    assert ui.numbers_of("input39")[0] == "391"


def test_play_walks_the_result_or_the_output_with_the_pinned_cell():
    ui = explore_last(playground(L.Lstm))
    assert ui.values["played"] == "output 3"
    ui.do("pin_cell", caption="output_state_in", cell=[0, 0, 0])
    assert ui.values["played"] == "output 3"
    ui.do("pin_cell", caption="output 2", cell=[0, 0, 0])
    assert ui.values["played"] == "output 2"


def test_play_prefers_the_output_that_is_used():
    graph = av.Graph()
    graph.output(graph.add(L.TopK(k=2), graph.input("x", ramp(5)))[1])
    assert explore_last(graph).values["played"] == "output 1"


def test_an_input_turns_to_the_plane_that_is_read():
    ui = explore_last(chain(ramp(4, 12, 14), turn=L.Transpose(dim_mappings=(2, 0, 1))))
    ui.do("point_at", caption="output", cell=[0, 2, 5])
    assert ui.trace["lines"] == ["out[0,2,5] = in[2,5,0] = 407"]
    assert ui.trace["serial"] == ui.values["serial"]
    assert [read[1:3] for read in ui.trace["highlights"]["input"]["reads"]] == [(5, 0)]
    ui.do("pin_cell", caption="output", cell=[0, 2, 5])
    assert ui.numbers_of("input")[5 * 14] == "407"
    ui.do("set_index", label="0", rank=3, index=0)
    assert ui.numbers_of("input")[0] == "1"


def ends(ui, caption):
    bar = ui.panel(caption)["bar"]
    return bar["low"], bar["high"]


def test_real_values_and_plain_integers_have_their_own_scales():
    ui = explore_last(playground(L.QuantizeLinear))
    assert (ends(ui, "input"), ends(ui, "output")) == (("0", "12"), ("0", "248"))
    pool = L.Pooling2d(pool_height=2, pool_width=2, data_layout="NHWC", indices="RowMajor")
    ui = explore_last(chain(ramp(1, 4, 4, 1) / 16, pool=pool))
    assert ends(ui, "input") == ends(ui, "output 0") == ("0", "1")
    assert ends(ui, "output 1") == ("0", "15")


@pytest.mark.parametrize("size", [6, 64])
@pytest.mark.parametrize("mask", [-1e4, -65504, -1e9, np.finfo(np.float32).min])
def test_a_mask_does_not_flatten_the_colours(mask, size):
    scores = np.linspace(-2, 2, size * size, dtype=np.float32).reshape(size, size)
    scale = Scale.of(scores + np.triu(np.full_like(scores, mask), 1))
    assert (scale.limit, scale.clipped) == (pytest.approx(2, 0.02), True)


def test_large_values_are_not_taken_for_a_mask():
    assert Scale.of(np.float32([-9000, -4000, 300])).low == -9000
    assert Scale.of(np.float32([0, -1e9])).low == -1e9


@pytest.mark.parametrize("name", ["attention_mask", "serving_default_input_mask:0"])
@pytest.mark.parametrize(("shape", "dtype"), [((1, 8), "Signed64"), ((2, 8), "Float32")])
def test_the_sample_of_an_attention_mask_hides_no_token(name, shape, dtype):
    graph = av.Graph()
    graph.input(name, av.TensorInfo(shape, dtype))
    assert set(explore_last(graph).numbers_of("output")) == {"1"}
