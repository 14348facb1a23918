"""The public models against LiteRT and ONNX Runtime."""

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from matplotlib import cbook

import armviz as av
from tests.support.comparing import (
    layer_by_layer,
    random_inputs,
    relative_error,
    runtime_tensors,
    wrong_shapes,
)
from tests.support.models import public_model
from tests.support.tflite_models import Model, litert_outputs

FLOAT = {
    "resnet8_float32.tflite": 1e-3,
    "blazeface_back_float16.tflite": 2e-2,
    "ultraface_slim_float32.tflite": 1e-3,
    "style_transfer_float16.tflite": 2e-2,
    "slimnet_portrait_float32.tflite": 1e-3,
    "mnist_lstm_float32.tflite": 1e-3,
    "keyword_transformer_float32.tflite": 1e-3,
    "mnist.onnx": 1e-3,
    "squeezenet_float16.onnx": 2e-2,
    "resnet50_light.onnx": 1e-3,
    "ultraface_rfb_320.onnx": 1e-3,
    "yunet_dynamic.onnx": 1e-3,
    "fastestdet.onnx": 1e-3,
    "dtln_lstm.onnx": 1e-3,
    "gtcrn_gru.onnx": 1e-3,
}
SLOW = {"style_transfer_float16.tflite", "resnet50_light.onnx", "slimnet_portrait_float32.tflite"}
TAKE_PIXELS = {"yunet_dynamic.onnx"}
"""Given -1..1, its scores all lie below 1e-5, where ONNX Runtime's Sigmoid is off by 1e-7."""
QUANTIZED = {
    "resnet8_int8.tflite": 1e-3,
    "ds_cnn_kws_int8.tflite": 1e-3,
    "ds_cnn_kws_int16.tflite": 1e-3,
    "mobilenet_v1_025_128_uint8.tflite": 1e-3,
    "ssd_mobilenet_v3_int8.tflite": 1e-3,
    "ssd_mobilenet_v1_postprocess_uint8.tflite": 1e-3,
    "deeplabv3_mnv2_dm05_uint8.tflite": 1e-3,
    "movenet_lightning_int8.tflite": 1e-3,
    "basic_lstm_kws_int8.tflite": 1e-3,
    "lyragan_stateful.tflite": 1e-3,
    "dtln_dynamic_range.tflite": 2e-2,
}
"""The tolerance is that of their float layers."""
COARSE_IN_LITERT = {("SOFTMAX", "int16"): 22}
"""How many steps LiteRT's approximation may be off, as test_tflite_approximations.py shows."""


def opened(name):
    path = public_model(name)
    graph = av.load(path, {"input": (1, 3, 320, 320)} if name == "yunet_dynamic.onnx" else None)
    assert not graph.validate().diagnostics
    return graph, path.read_bytes()


@pytest.mark.parametrize("name", FLOAT)
def test_float_model_matches_its_runtime(name):
    graph, data = opened(name)
    for seed in range(1 if name in SLOW else 3):
        feeds = random_inputs(graph, seed, (0, 255) if name in TAKE_PIXELS else (-1, 1))
        expected, run = runtime_tensors(graph, data, feeds), graph.run(feeds)
        for handle in graph.outputs.values():
            assert relative_error(run[handle], expected[handle]) <= FLOAT[name], handle
    assert wrong_shapes(graph, expected) == {}


@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_model_matches_litert_layer_by_layer(name):
    graph, data = opened(name)
    feeds = random_inputs(graph)
    expected = runtime_tensors(graph, data, feeds)
    assert wrong_shapes(graph, expected) == {}
    for handle, actual in layer_by_layer(graph, feeds, expected).items():
        layer = graph[handle]
        if actual.dtype.kind == "f":
            assert relative_error(actual, expected[handle]) <= QUANTIZED[name], handle
        else:
            steps = COARSE_IN_LITERT.get((layer.origin.operator, actual.dtype.name), 1)
            allowed = steps if layer.outputs[handle.index].is_quantized else 0
            assert np.abs(actual.astype(int) - expected[handle]).max() <= allowed, handle


def test_blazeface_finds_the_face_in_a_photo_as_litert_does():
    graph, data = opened("blazeface_back_float16.tflite")
    photo = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    feeds = {"input": av.read_input(photo, graph.inputs["input"], "-1..1")}
    outputs = graph.run(feeds).outputs
    for name, expected in litert_outputs(data, feeds).items():
        assert relative_error(outputs[name], expected) <= 1e-3
    assert outputs["classificators"].max() > 0  # The logit of a face.


def test_all_but_the_unknown_decoder_of_posenet_runs():
    graph = av.load(public_model("posenet_custom_decoder_int8.tflite"))
    (warning,) = graph.validate()
    assert not warning.is_error
    assert "PosenetDecoderOp" in warning.message
    run = graph.run(random_inputs(graph))
    for source in graph[warning.layer].inputs.values():
        assert run[source].shape == graph[source].outputs[source.index].shape
    with pytest.raises(av.ArmvizError, match="PosenetDecoderOp"):
        run[warning.layer]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("ultraface_slim_float32.tflite", (2, 120, 200, 3)),
        ("resnet8_float32.tflite", (3, 32, 32, 3)),
        ("yunet_dynamic.onnx", (2, 3, 96, 160)),
    ],
)
def test_shapes_follow_a_new_input_size(name, shape):
    path = public_model(name)
    graph = av.load(path, dict.fromkeys(av.load(path).inputs, shape))
    assert not graph.validate().diagnostics
    expected = runtime_tensors(graph, path.read_bytes(), random_inputs(graph))
    assert wrong_shapes(graph, expected) == {}


def test_shapes_follow_the_stride_of_a_same_convolution_in_tflite():
    graph, data = opened("ultraface_slim_float32.tflite")
    conv = next(x for x in graph if getattr(x.descriptor, "padding", None) == "Same")
    graph.edit(conv.name, stride_x=3)
    model = Model()
    model.root = schema.ModelT.InitFromPackedBuf(data)
    model.root.subgraphs[0].operators[conv.origin.index].builtinOptions.strideW = 3
    expected = runtime_tensors(graph, model.to_bytes(), random_inputs(graph))
    assert expected[av.Handle(conv.name)].shape != conv.outputs[0].shape
    assert wrong_shapes(graph, expected) == {}


def test_shapes_follow_the_stride_of_a_same_convolution_in_onnx():
    graph, data = opened("mnist.onnx")
    model = onnx.load_from_string(data)
    conv = next(node for node in model.graph.node if node.op_type == "Conv")
    next(each for each in conv.attribute if each.name == "strides").ints[:] = [1, 3]
    del model.graph.node[list(model.graph.node).index(conv) + 4 :]  # The rest needs 28×28.
    graph.edit(conv.name, stride_x=3)
    expected = runtime_tensors(graph, model.SerializeToString(), random_inputs(graph))
    assert expected[av.Handle(conv.name)].shape == (1, 8, 28, 10)
    assert wrong_shapes(graph, expected) == {}
