"""The explorer's behaviour, through its controls and the state that it sends to the browser."""

import io

import ipywidgets
import numpy as np
import pytest
from PIL import Image

import armviz as av
from armviz import examples, layers as L
from armviz.widgets.panes.graph import Mark
from tests.support.explorers import Driver
from tests.support.graphs import single
from tests.support.models import CASES, public_model

SQUARE = np.float32([[1, 2], [3, 4]])


def padded_square():
    return Driver(single(L.Pad(pad_list=[(0, 0), (0, 0)]), SQUARE))


def test_a_control_edits_the_graph_and_the_values():
    ui = padded_square()
    ui.type("pad_list", 1, position=2)
    assert ui.graph["layer"].descriptor.pad_list == ((0, 0), (1, 0))
    assert ui.inspector["outputs"] == ["2×3"]
    assert ui.numbers_of("output") == ["0", "1", "2", "0", "3", "4"]
    assert list(ui.panel("output")["grid"]["kinds"]) == [1, 0, 0, 1, 0, 0]


def test_an_edit_in_python_reaches_the_controls():
    ui = padded_square()
    ui.graph.edit("layer", pad_list=[(30, 0), (0, 2)])
    assert [box.value for box in ui.boxes("pad_list")] == ["30", "0", "0", "2"]
    assert [s.value for s in ui.controls("pad_list", ipywidgets.IntSlider)] == [30, 0, 0, 2]
    assert ui.inspector["outputs"] == ["32×4"]


def test_invalid_values_can_be_reached():
    ui = padded_square()
    ui.type("pad_list", -1)
    assert ui.messages == ["layer: pad_list[0][0] must be at least 0, but is -1."]
    ui.type("pad_list", 0)
    ui.controls("pad_list", ipywidgets.Button)[1].click()
    assert "pad_list needs one entry for each axis, but has 3" in ui.messages[0]


def test_pad_rows_are_labelled_by_a_later_layers_layout():
    ui = Driver(examples.tour(), "pad")
    labels = [label.value for label in ui.controls("pad_list", ipywidgets.HTML)]
    assert labels[-4:] == ["N", "H", "W", "C"]


def test_a_quantized_pad_value_shows_both_readings():
    tensor = av.Tensor.of(np.uint8([130]), av.TensorInfo(None, "QAsymmU8", 0.5, 128))
    ui = Driver(single(L.Pad(pad_list=[(1, 0)]), tensor))
    assert ui.controls("pad_value", ipywidgets.HTML)[-1].value == "stored 128 = real 0"
    ui.type("pad_value", 2.0)
    assert ui.controls("pad_value", ipywidgets.HTML)[-1].value == "stored 2 = real -63"
    assert ui.numbers_of("output") == ["-63", "1"]
    ui.do("show_stored", on=True)
    assert ui.numbers_of("output") == ["2", "130"]


@pytest.mark.parametrize("text", ["1x8x6x3", "1, 8, 6, 3", "[1 8 6 3]", " (1,8,6,3) ", "1×8×6×3"])
def test_an_input_shape_in_any_spelling(text):
    ui = Driver(examples.tour(), "image")
    ui.type("shape", text)
    assert ui.graph["pad"].outputs[0].shape == (1, 16, 14, 3)


def test_text_that_is_no_shape_is_explained_and_changes_nothing():
    ui = Driver(examples.tour(), "image")
    ui.type("shape", "1 x 2.5")
    assert "'2.5' is not a size, a name or a formula" in ui.refusal("shape")
    assert ui.graph["image"].descriptor.shape == (1, 24, 24, 3)
    ui.type("shape", "1x9x9x3")
    assert ui.refusal("shape") is None


def test_fills_sizes_are_edited_in_its_form():
    ui = Driver(examples.tour(), "grey")
    ui.type("shape", "2x3")
    assert ui.inspector["outputs"] == ["2×3"]


def test_a_drag_is_one_step_to_undo_and_python_edits_are_steps_too():
    ui = padded_square()
    slider = ui.controls("pad_list", ipywidgets.IntSlider)[0]
    for width in (1, 2, 3):
        slider.value = width
    ui.graph.edit("layer", pad_value=7)
    ui.explorer.undo()
    assert ui.graph["layer"].descriptor == L.Pad(pad_list=[(3, 0), (0, 0)])
    ui.explorer.undo()
    assert (slider.value, ui.toolbar["canUndo"]) == (0, False)
    ui.explorer.redo()
    assert ui.inspector["outputs"] == ["5×2"]


def test_a_problem_selects_its_layer_and_its_fix_repairs_it():
    ui = Driver(examples.tour(), "resize")
    ui.type("target_height", 9)
    assert ui.marked(Mark.ERROR) == ["stack"]
    assert [operand["clashing"] for operand in ui.problems["operands"]] == [[1], [1]]
    ui.do("open_problem", position=0)
    assert ui.explorer.selected == "stack"
    assert ui.panel("output")["note"] == "No value until the fault in stack is repaired."
    assert ui.panel("input0")["grid"] is not None
    ui.do("apply_fix", title=ui.problems["fixes"][0]["title"])
    assert ui.graph["resize"].descriptor.target_height == 20
    assert ui.messages == []


def test_a_faulty_model_opens_at_its_first_error_and_dims_what_follows():
    ui = Driver(av.load(CASES / "three_faults_channels_broadcast_reshape.tflite"))
    assert ui.explorer.selected == "conv"
    assert ui.marked(Mark.ERROR) == ["conv", "merged", "flat"]
    assert "act_conv" in ui.marked(Mark.BLOCKED)
    assert "act_skip" not in ui.marked(Mark.BLOCKED)


def test_a_slip_of_the_hand_gives_shapes_and_a_message():
    ui = Driver(examples.tour(), "resize")
    ui.type("target_height", 100_000)
    ui.type("target_width", 100_000)
    assert ui.inspector["outputs"] == ["1×100000×100000×3"]
    assert "memory budget" in ui.panel("output")["note"]


def test_an_input_without_data_is_shown_with_a_sample_but_run_still_refuses():
    ui = Driver(single(L.Pad(pad_list=[(1, 0)]), av.TensorInfo((2,))))
    assert ui.numbers_of("output") == ["0", "1", "2"]
    with pytest.raises(av.ArmvizError, match="no data"):
        ui.graph.run()["layer"]


def test_a_model_with_open_sizes_opens_where_they_are_set():
    ui = Driver(single(L.Floor(), av.TensorInfo((None, 2))))
    assert ui.explorer.selected == "x0"
    ui.type("shape", "1x2")
    assert (ui.numbers_of("output"), ui.panel("output")["note"]) == (["1", "2"], "made-up sample")


def test_two_explorers_share_the_graph_and_keep_their_own_selection():
    graph = examples.tour()
    first, second = Driver(graph, "pad"), Driver(graph, "resize")
    first.type("pad_list", 0, position=2)
    assert second.inspector["inputs"][0]["sizes"] == ["1", "28", "32", "3"]
    assert (first.explorer.selected, second.explorer.selected) == ("pad", "resize")


def test_search_by_name_type_and_pattern():
    ui = Driver(examples.tour())
    for query, found in (("GREY", ["grey"]), ("fill", ["grey"]), ("^(pad|res)", ["pad", "resize"])):
        ui.do("search", query=query)
        assert ui.marked(Mark.MATCH) == found
    ui.do("step_match", query=query, by=1)
    assert (ui.explorer.selected, ui.toolbar["match"]) == ("resize", 2)
    ui.do("search", query="(")
    assert ui.toolbar["matches"] == 0


def test_building_inserting_removing_and_declaring():
    ui = Driver()
    for kind in ("Input", "Pad", "Convolution2d"):
        ui.do("add_layer", kind=kind)
    assert ui.messages == []
    assert ui.graph["convolution2d"].constants["weights"].shape[-1] == 3
    ui.do("add_layer", kind="Floor", before="pad", slot="input")
    assert [card["layer"] for card in ui.scene["cards"]][:3] == ["input", "floor", "pad"]
    ui.do("remove", layer="convolution2d")
    assert [layer.name for layer in ui.graph] == ["input", "floor", "pad"]
    assert ui.graph.outputs == {"output": av.Handle("pad")}
    ui.do("pin", layer="pad", index=0, on=True)
    ui.do("declare", layer="pad", index=0, shape="1x2", dtype="Float32", scale="1", offset="0")
    assert "declared 1×2" in ui.messages[0]
    ui.do("pin", layer="pad", index=0, on=False)
    ui.do("rename", layer="pad", name="border")
    assert (ui.messages, ui.explorer.selected) == ([], "border")


@pytest.mark.parametrize("kind", ["FullyConnected", "Slice", "Gather", "Reshape", "ReLu", "Mean"])
def test_a_layer_from_the_palette_fits_its_input(kind):
    ui = Driver()
    ui.do("add_layer", kind="Input")
    ui.do("add_layer", kind=kind)
    assert (ui.inspector["title"], ui.messages) == (kind, [])
    assert ui.graph["input"].outputs[0].shape == (1, 32, 32, 3)


def test_each_edit_of_a_loop_in_python_is_one_step_to_undo():
    ui = padded_square()
    for _ in range(300):
        ui.graph.add(L.Floor(), "layer")
    ui.do("show_groups", on=False)
    assert len(ui.scene["cards"]) == 302
    ui.explorer.undo()
    assert len(ui.graph) == 301


def test_an_uploaded_picture_becomes_the_input():
    picture = io.BytesIO()
    Image.new("RGB", (5, 7), (255, 0, 0)).save(picture, "png")
    content, ui = picture.getvalue(), Driver(examples.tour())
    ui.do("upload_part", content[:20], start=0)
    ui.do("upload_part", content[20:], start=20)
    ui.do("finish_upload", layer="image", filename="red.png")
    np.testing.assert_array_equal(ui.graph.run()["image"], np.tile([1, 0, 0], (1, 24, 24, 1)))


def test_numbers_and_the_first_nan():
    graph = single(L.Activation(function="Sqrt"), np.float32([-1, 0, 4, 16]))
    graph.add(L.Floor(), "layer", name="later")
    ui = Driver(graph, "later")
    ui.do("open_tab", tab="numbers")
    figures = dict(ui.numbers["tensors"][0]["figures"])
    assert [figures[name] for name in ("min", "max", "NaN", "zeros")] == ["0", "4", "1", "25%"]
    assert ui.numbers["firstNan"] == "layer"


def test_a_comparison_is_an_overlay_that_leads_to_the_first_difference():
    before = examples.tour()
    after = before.clone()
    after.edit("resize", method="NearestNeighbor")
    ui = Driver(after, compare_with=before)
    errors = {row["layer"]: row["value"] for row in ui.overlay["rows"]}
    assert ui.overlay["first"] == "resize"
    assert errors["pad"] == 0 < errors["resize"]


def test_blazeface_breaks_at_one_add_and_undo_clears_it():
    graph = av.load(public_model("blazeface_back_float16.tflite"))
    pad = next(layer.name for layer in graph if isinstance(layer.descriptor, L.Pad))
    (add,) = graph.to_networkx().successors(pad)
    ui = Driver(graph, pad)
    ui.do("show_groups", on=False)
    assert len(ui.scene["cards"]) == 282 - 138 + 3  # Operators less Dequantizes, plus the ends
    first_map = ui.panel("input")["grid"]["rgba"]
    ui.do("set_index", label="C", rank=4, index=5)
    assert ui.panel("input")["grid"]["rgba"] != first_map
    ui.do("set_role", label="C", rank=4, role="All")
    assert ui.panel("output")["grid"]["shape"][0] == 48
    ui.type("pad_list", 20, position=7)
    assert ui.marked(Mark.ERROR) == [add]
    assert graph[add].descriptor.title == "Add"
    ui.explorer.undo()
    assert ui.messages == []


def test_an_input_is_shown_though_a_fault_in_the_data_stops_its_layer():
    graph = single(L.Reshape(target_shape=()), SQUARE)
    graph.connect(graph.input("sizes", np.int32([3, 3])), "layer", "target_shape")
    ui = Driver(graph, "layer")
    assert (ui.numbers_of("input"), ui.notice) == (["1", "2", "3", "4"], None)
    assert "layer" in ui.panel("output")["note"]
