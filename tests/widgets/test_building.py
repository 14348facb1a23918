"""A network built from the palette: layers fit where they are put, and made-up weights follow."""

import pickle

import ipywidgets
import numpy as np
import pytest

import armviz as av
from armviz import examples, layers as L
from tests.support.explorers import Driver
from tests.support.models import public_model


def built(shape, *kinds):
    ui = Driver()
    ui.do("add_layer", kind="Input")
    ui.graph.edit("input", shape=shape, sample="Random")
    for kind in kinds:
        ui.do("add_layer", kind=kind)
    assert ui.messages == []
    return ui


def weights(ui, layer):
    return ui.graph[layer].constants["weights"].shape


def test_a_classifier_follows_each_of_its_sizes():
    kinds = "Convolution2d", "BatchNormalization", "Reshape", "FullyConnected"
    ui = built((1, 32, 32, 3), *kinds)
    ui.type("outputs", 10)
    ui.explorer.select("convolution2d")
    for field, size in (("filters", 17), ("kernel_height", 5), ("stride_x", 2)):
        ui.type(field, size)
    ui.explorer.select("input")
    ui.type("shape", "1x28x27x1")
    assert ui.messages == []
    assert weights(ui, "convolution2d") == (17, 5, 3, 1)
    assert weights(ui, "fullyconnected") == (24 * 13 * 17, 10)
    scores = ui.graph.run().outputs["output"]
    assert scores.shape == (1, 10)
    assert len(np.unique(scores)) == 10
    ui.explorer.undo()
    assert weights(ui, "fullyconnected") == (28 * 15 * 17, 10)


@pytest.mark.parametrize(
    ("kind", "size", "expected"),
    [
        ("Convolution2d", "filters", (6, 3, 3, 5)),
        ("TransposeConvolution2d", "filters", (6, 3, 3, 5)),
        ("DepthwiseConvolution2d", "depth_multiplier", (1, 3, 3, 30)),
    ],
)
def test_what_was_chosen_outlasts_a_change_of_channels_and_type(kind, size, expected):
    ui = built((1, 8, 8, 3), kind)
    ui.type(size, 6)
    ui.explorer.select("input")
    ui.type("shape", "1x8x8x5")
    ui.controls("dtype", ipywidgets.Dropdown)[0].value = av.DataType.Float16
    assert (weights(ui, kind.lower()), ui.messages) == (expected, [])


def test_made_up_weights_follow_the_layout():
    ui = built((1, 3, 9, 8), "Convolution2d")
    assert weights(ui, "convolution2d") == (2, 3, 3, 3)
    ui.type("kernel_width", 1)
    ui.controls("data_layout", ipywidgets.ToggleButtons)[0].label = "NHWC"
    assert (weights(ui, "convolution2d"), ui.messages) == ((2, 3, 1, 8), [])


def test_a_playground_has_the_same_controls():
    ui = Driver(L.FullyConnected)
    ui.type("outputs", 7)
    assert ui.inspector["outputs"] == ["2×7"]


@pytest.mark.parametrize(("size", "reason"), [(0, "at least 1"), (10**9, "makes up from 1 to")])
def test_an_impossible_count_is_refused(size, reason):
    ui = built((1, 4), "FullyConnected")
    ui.type("outputs", size)
    assert reason in ui.refusal("outputs")
    assert weights(ui, "fullyconnected") == (4, 2)


def test_weights_that_the_user_gave_are_never_replaced():
    ui = built((1, 4), "FullyConnected")
    ui.graph.set_data("fullyconnected_weights", examples.ramp(4, 2))
    ui.explorer.select("input")
    ui.type("shape", "1x5")
    assert "expect rows of 4" in ui.messages[0]
    np.testing.assert_array_equal(ui.graph["fullyconnected"].constants["weights"][3], [7, 8])


def test_after_an_edit_in_python_the_first_fix_makes_them_up_again_in_a_saved_graph_too():
    graph = pickle.loads(pickle.dumps(built((1, 4), "FullyConnected").graph))
    graph.edit("input", shape=(1, 5))
    graph.apply(graph.validate().errors[0].fixes[0])
    assert graph["fullyconnected"].constants["weights"].shape == (5, 2)
    assert graph["fullyconnected"].constants["weights"].all()


@pytest.mark.parametrize(
    ("shape", "kind", "result"),
    [
        ((1, 8, 8, 2), "Pad", (1, 10, 11, 2)),
        ((1, 3, 8, 8), "Pad", (1, 3, 10, 11)),
        ((1, 20, 6), "Pad", (1, 23, 6)),
        ((1, 10), "Pad", (1, 13)),
        ((4, 5, 5, 18), "Reshape", (4, 450)),
    ],
)
def test_a_new_layer_leaves_the_batch_alone(shape, kind, result):
    assert built(shape, kind).graph[kind.lower()].outputs[0].shape == result


@pytest.mark.parametrize(("branch", "feeds_resize"), [(False, "relu"), (True, "pad")])
def test_a_layer_added_in_the_middle_is_inserted_unless_it_starts_a_branch(branch, feeds_resize):
    ui = Driver(examples.tour(), "pad")
    ui.do("add_layer", kind="ReLu", **({"branch": True} if branch else {}))
    assert ui.graph["relu"].inputs == {"input": av.Handle("pad")}
    assert ui.graph["resize"].inputs["input"] == av.Handle(feeds_resize)


def test_a_layer_put_before_one_output_leaves_the_others():
    ui = Driver(examples.tour())
    ui.graph.output("stack", "copy")
    ui.do("add_layer", kind="ReLu", output="copy")
    assert ui.graph.outputs == {"stack": av.Handle("stack"), "copy": av.Handle("relu")}


@pytest.mark.parametrize("dtype", ["QAsymmU8", "QAsymmS8"])
@pytest.mark.parametrize("kind", ["Convolution2d", "DepthwiseConvolution2d", "FullyConnected"])
def test_a_quantized_tensor_gets_quantized_weights(kind, dtype):
    floats, ui = built((1, 6, 6, 3), kind), built((1, 6, 6, 3))
    ui.graph.edit("input", dtype=dtype, scale=0.0137, offset=31)
    ui.do("add_layer", kind=kind)
    assert ui.messages == []
    run = ui.graph.run()
    expected = floats.graph.run({"input": run.real("input")})[kind.lower()]
    np.testing.assert_allclose(
        run.real(kind.lower()), expected, atol=0.03 * np.ptp(expected) + 0.02
    )
    ui.type({"FullyConnected": "outputs"}.get(kind, "kernel_width"), 5)
    assert ui.messages == []


def test_a_convolution_fits_into_a_quantized_model():
    ui = Driver(av.load(public_model("resnet8_int8.tflite")))
    ui.do("add_layer", kind="Convolution2d", branch=True)
    assert ui.messages == []


def test_a_scale_comes_back_with_its_type_or_its_declaration():
    info = av.TensorInfo((2,), "QAsymmS8", 0.0509, -128)
    graph = examples.chain(av.TensorInfo((2,), "QAsymmS8", 0.5), same=L.Identity())
    graph.declare("same", info)
    ui, output = Driver(graph), {"layer": "same", "index": 0}
    for dtype in ("Float32", "QAsymmS8"):
        ui.do("declare", dtype=dtype, **output)
    for on in (False, True):
        ui.do("pin", on=on, **output)
    assert graph["same"].declared == [info]
